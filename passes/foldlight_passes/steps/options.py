"""Options as steps. Each changes the model through the journal, so each can be undone."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ValueInfoProto

from foldlight_passes.data.options import TARGETS
from foldlight_passes.data.reports import Setting
from foldlight_passes.formats.literals import parse_tensor
from foldlight_passes.model.graph import Origin, Value
from foldlight_passes.model.tensor import Tensor, dtype_name
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.driver import Driver, record_of
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.transaction import Transaction, transaction
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.shapes.type_protos import of_type
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import (
    format_bytes,
    listing,
    parse_size,
    plural,
    quote,
    shorten,
    split_names,
    suggest,
)

_ON = ("", "on", "true", "yes", "1")
_OFF = ("off", "false", "no", "0")


def _option(work: Transaction, **changes: Any) -> None:
    work.journal.assign(work.model, "options", replace(work.model.options, **changes))


def _assignment(text: str, form: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals or not name.strip():
        raise FoldlightError(f"'{text}' should have the form {form}.")
    return name.strip(), value.strip()


def _target(work: Transaction, text: str) -> str:
    if text not in TARGETS:
        raise FoldlightError(f"'{text}' is not a target.{suggest(text, TARGETS)}")
    _option(work, target=text)
    return f"The target is now {text}."


def _max_growth(work: Transaction, text: str) -> str:
    _option(work, max_growth=None if text == "default" else parse_size(text))
    limit = work.model.options.growth_limit(work.model.original_bytes)
    return f"Folds may now add {'any amount' if math.isinf(limit) else format_bytes(limit)}."


def _switch(text: str) -> bool:
    """An option with no value is switched on."""
    word = text.strip().lower()
    if word not in (*_ON, *_OFF):
        raise FoldlightError(f"'{text}' does not switch an option on or off. Write true or false.")
    return word in _ON


def _fold_quantized(work: Transaction, text: str) -> str:
    is_on = _switch(text)
    _option(work, fold_quantized=is_on)
    return f"Quantized weights {'may now be folded' if is_on else 'stay quantized'}."


def _trust_stored_shapes(work: Transaction, text: str) -> str:
    is_on = _switch(text)
    _option(work, trust_stored_shapes=is_on)
    work.journal.touch(work.model.graph.walk())
    return f"The shapes stored in the file are {'now' if is_on else 'no longer'} trusted."


def _exact(work: Transaction, text: str) -> str:
    is_on = _switch(text)
    _option(work, exact=is_on)
    if is_on:
        return "Only rewrites that keep every bit of the results are allowed from here on."
    return "Rewrites may round differently again."


def _protect(work: Transaction, text: str) -> str:
    node = work.model.find_node(text)
    _option(work, protected=work.model.options.protected | {node.id})
    return f"No pass may change {node}."


def _hold(work: Transaction, text: str) -> str:
    """`optimize` makes this step by itself. The text is a node's name, and on a last line why."""
    name, _, complaint = text.rpartition("\n")
    node, options = work.model.find_node(name), work.model.options
    held = (*options.held, (node.id, complaint))
    _option(work, protected=options.protected | {node.id}, held=held)
    return f"{node} stays, since {work.model.options.protection(node.id, 'it')}."


def _unprotect(work: Transaction, text: str) -> str:
    node, options = work.model.find_node(text), work.model.options
    held = tuple(entry for entry in options.held if entry[0] != node.id)
    _option(work, protected=options.protected - {node.id}, held=held)
    return f"Passes may change {node} again."


def _disable(work: Transaction, text: str) -> str:
    _option(work, disabled=work.model.options.disabled.union(split_names(text)))
    return f"Switched {listing(split_names(text))} off."


def _enable(work: Transaction, text: str) -> str:
    _option(work, disabled=work.model.options.disabled.difference(split_names(text)))
    return f"Switched {listing(split_names(text))} on."


def _order(work: Transaction, text: str) -> str:
    _option(work, order=tuple(split_names(text)))
    return f"The passes now run in the order {', '.join(split_names(text))}."


def _pin(work: Transaction, text: str) -> str:
    name, number = _assignment(text, "DIM=N")
    graph = work.model.graph
    dims = open_dims(graph.inputs)
    by_axis = {
        f"{value.name}:{axis}": key for key, places in dims.items() for value, axis in places
    }
    name = name if name in dims else by_axis.get(name, name)
    if name not in dims:
        raise FoldlightError(f"No input has an open dimension '{name}'.{suggest(name, dims)}")
    if not (number.isascii() and number.isdigit()) or int(number) >= 2**31:
        raise FoldlightError(f"'{number}' is not a length for '{name}': give a whole number.")
    places = set(dims[name])
    for value in [v for inner in graph.graphs() for v in inner.values() if v.info]:
        assert value.info is not None
        shape = value.info.type.tensor_type.shape.dim
        axes = [i for i, dim in enumerate(shape) if dim.dim_param == name or (value, i) in places]
        if axes:
            info = ValueInfoProto()
            info.CopyFrom(value.info)
            for axis in axes:
                info.type.tensor_type.shape.dim[axis].dim_value = int(number)
            work.journal.assign(value, "info", info)
    work.journal.assign(work.model, "rewritten", True)  # stored shapes may have become false
    return f"Pinned {quote(name)} to {number}: the model now accepts only that length."


def _make_constant(work: Transaction, data: dict[Value, Tensor]) -> None:
    graph = work.model.graph
    work.journal.assign(graph, "inputs", tuple(v for v in graph.inputs if v not in data))
    bound = {value.name: tensor for value, tensor in data.items() if tensor is not value.default}
    work.journal.assign(work.model, "bound", work.model.bound | bound)
    defaults = sum(value.default.nbytes for value in data if value.default)
    work.journal.assign(work.model, "constant_bytes", work.model.constant_bytes - defaults)
    work.journal.assign(work.model, "rewritten", True)
    work.journal.touch([graph.entry])
    work.apply([Replace(value, constant(tensor)) for value, tensor in data.items()])


def _bind(work: Transaction, text: str) -> str:
    inputs = {value.name: value for value in work.model.graph.inputs}
    name, written = _assignment(text, "INPUT=VALUE")
    if name not in inputs:
        raise FoldlightError(f"The model has no input '{name}'.{suggest(name, inputs)}")
    value = inputs[name]
    declared = of_type(value.info.type) if value.info else None
    if declared is None or not declared.dtype:
        raise FoldlightError(f"The input '{name}' is not a tensor, so it cannot be bound.")
    array = parse_tensor(name, written, declared.dtype, declared.shape)
    _make_constant(work, {value: Tensor.of(array)})
    shown = shorten(json.dumps(np.asarray(array).tolist(), default=str), 40)
    return f"Bound {value} to {shown} ({dtype_name(declared.dtype)}): it is no longer an input."


def _freeze_initializers(work: Transaction, text: str) -> str:
    if not _switch(text):
        return "The initializers stay as they are."
    model = work.model
    data = {
        value: value.default
        for value in model.graph.inputs
        if value.default and value.name not in model.trained and value.name not in model.referrers
    }
    _make_constant(work, data)
    return f"Froze {plural(len(data), 'initializer')}: callers can no longer override them."


SETTINGS: dict[str, Callable[[Transaction, str], str]] = {
    function.__name__.strip("_").replace("_", "-"): function
    for function in (
        _target, _max_growth, _fold_quantized, _trust_stored_shapes, _exact, _protect,
        _hold, _unprotect, _disable, _enable, _order, _pin, _bind, _freeze_initializers,
    )
}  # fmt: skip


def apply_setting(driver: Driver, setting: Setting) -> Record:
    if setting.name not in SETTINGS:
        raise FoldlightError(
            f"There is no option '{setting.name}'.{suggest(setting.name, SETTINGS)}"
        )
    with transaction(driver.model, Origin(setting.name, ())) as work:
        summary = SETTINGS[setting.name](work, setting.value)
    return record_of(work, {"set": setting.name, "value": setting.value}, summary)
