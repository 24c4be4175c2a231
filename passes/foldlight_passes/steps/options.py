"""Applies the options of `data/options.py`. Each goes through the journal, so it can be undone.

A function here takes the value as the user wrote it, and gives the summary of the step.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import ValueInfoProto

from foldlight_passes.data import options
from foldlight_passes.data.devices import FAMILIES, device_family
from foldlight_passes.data.options import TARGETS
from foldlight_passes.data.steps import HandEdit, HoldNode, Request, SetOption
from foldlight_passes.formats.literals import parse_tensor
from foldlight_passes.hand_edits.applying import apply_edit
from foldlight_passes.model.graph import Origin, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import Tensor, dtype_name
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.record import Record, record_of
from foldlight_passes.rewrite.sites import Site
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

_ON_WORDS = ("", "on", "true", "yes", "1")
_OFF_WORDS = ("off", "false", "no", "0")


def apply_option(model: Model, step: SetOption) -> Record:
    option = options.find_option(step.name)
    with transaction(model, Origin(step.name, ())) as work:
        if option.switch:
            summary = _set_switch(work, option.switch, step.value)
        else:
            summary = _APPLIERS[option](work, step.value)
    return record_of(work, step, summary)


def apply_request(driver: Driver, step: Request) -> Record:
    """Apply an option or a hand edit for a trial, where a quick test of the result is enough."""
    if isinstance(step, HandEdit):
        return apply_edit(driver, step, thorough=False)
    return apply_option(driver.model, step)


def apply_hold(model: Model, step: HoldNode) -> Record:
    node = model.find_node(step.node)
    with transaction(model, Origin(step.name, ())) as work:
        _change_options(
            work,
            protected=model.options.protected | {node.id},
            held=(*model.options.held, (node.id, step.complaint)),
        )
    return record_of(work, step, f"{node} stays, since {model.options.protection(node.id, 'it')}.")


def _change_options(work: Transaction, **changes: Any) -> None:
    work.journal.assign(work.model, "options", replace(work.model.options, **changes))


def _is_on(text: str) -> bool:
    """An option with no value is switched on."""
    word = text.strip().lower()
    if word not in (*_ON_WORDS, *_OFF_WORDS):
        raise FoldlightError(f"'{text}' does not switch an option on or off. Write true or false.")
    return word in _ON_WORDS


def _set_switch(work: Transaction, switch: options.Switch, text: str) -> str:
    is_on = _is_on(text)
    _change_options(work, **{switch.field: is_on})
    if switch.changes_facts:
        work.journal.touch(work.model.graph.walk())
    return switch.when_on if is_on else switch.when_off


def _assignment(text: str, form: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals or not name.strip():
        raise FoldlightError(f"'{text}' should have the form {form}.")
    return name.strip(), value.strip()


def _target(work: Transaction, text: str) -> str:
    if text not in TARGETS:
        raise FoldlightError(f"'{text}' is not a target.{suggest(text, TARGETS)}")
    _change_options(work, target=text)
    return f"The target is now {text}."


def _target_device(work: Transaction, text: str) -> str:
    """The device need not be there, since a history may be opened on another machine."""
    device = text.strip().lower()
    if device_family(device) not in FAMILIES:
        raise FoldlightError(f"There is no device '{text}'.{suggest(device, FAMILIES)}")
    _change_options(work, target_device=device)
    return f"The target onnxruntime now chooses its operators for the device {device}."


def _max_growth(work: Transaction, text: str) -> str:
    _change_options(work, max_growth=None if text == "default" else parse_size(text))
    limit = work.model.options.growth_limit(work.model.original_bytes)
    if math.isinf(limit):
        return "Folds may now add any amount."
    return f"Folds may now add {format_bytes(limit)}."


def _protect(work: Transaction, text: str) -> str:
    node = work.model.find_node(text)
    _change_options(work, protected=work.model.options.protected | {node.id})
    return f"No pass may change {node}."


def _unprotect(work: Transaction, text: str) -> str:
    node = work.model.find_node(text)
    before = work.model.options
    held = tuple((key, complaint) for key, complaint in before.held if key != node.id)
    _change_options(work, protected=before.protected - {node.id}, held=held)
    return f"Passes may change {node} again."


def _disable(work: Transaction, text: str) -> str:
    _change_options(work, disabled=work.model.options.disabled.union(split_names(text)))
    return f"Switched {listing(split_names(text))} off."


def _enable(work: Transaction, text: str) -> str:
    _change_options(work, disabled=work.model.options.disabled.difference(split_names(text)))
    return f"Switched {listing(split_names(text))} on."


def _order(work: Transaction, text: str) -> str:
    _change_options(work, order=tuple(split_names(text)))
    return f"The passes now run in the order {', '.join(split_names(text))}."


def _skip(work: Transaction, text: str) -> str:
    rule, _, name = text.partition("=")  # a name may hold "=", and a rule cannot
    if not rule or not name:
        raise FoldlightError(f"'{text}' should have the form {options.SKIP.value_form}.")
    sites = _sites_called(work.model, name)
    skipped = work.model.options.skipped.union((rule, site.id) for site in sites)
    _change_options(work, skipped=skipped)
    return f"Skipped `{rule}` at {sites[0]}."


def _sites_called(model: Model, name: str) -> list[Site]:
    """A node, a constant and a function may share a name. A rule is about only one of them."""
    sites: list[Site] = [each for each in model.functions.values() if each.name == name]
    for graph in model.graphs():
        sites += [value for value in graph.constants if value.name == name]
    try:
        return [model.find_node(name), *sites]
    except FoldlightError:
        if not sites:
            raise
        return sites


def _unskip(work: Transaction, text: str) -> str:
    if not _is_on(text):
        return "The skipped rewrites stay skipped."
    _change_options(work, skipped=frozenset())
    return "The skipped rewrites are offered again."


def _pin(work: Transaction, text: str) -> str:
    written_name, length = _assignment(text, options.PIN.value_form)
    dims = open_dims(work.model.graph.inputs)
    name = _dimension_named(written_name, dims)
    if not (length.isascii() and length.isdigit()) or int(length) >= 2**31:
        raise FoldlightError(f"'{length}' is not a length for '{name}': give a whole number.")
    places = set(dims[name])
    for graph in work.model.graph.graphs():
        for value in graph.values():
            _store_length(work, value, name, places, int(length))
    work.journal.assign(work.model, "rewritten", True)  # stored shapes may have become false
    return f"Pinned {quote(name)} to {length}: the model now accepts only that length."


def _dimension_named(name: str, dims: Mapping[str, Sequence[tuple[Value, int]]]) -> str:
    """Find an open dimension by its symbol, or by its place as in `input:0`."""
    if name in dims:
        return name
    for symbol, places in dims.items():
        if any(name == f"{value.name}:{axis}" for value, axis in places):
            return symbol
    raise FoldlightError(f"No input has an open dimension '{name}'.{suggest(name, dims)}")


def _store_length(
    work: Transaction, value: Value, symbol: str, places: set[tuple[Value, int]], length: int
) -> None:
    """Write the length into the value's stored shape, at the symbol and at these places."""
    if not value.info:
        return
    axes = [
        axis
        for axis, dim in enumerate(value.info.type.tensor_type.shape.dim)
        if dim.dim_param == symbol or (value, axis) in places
    ]
    if not axes:
        return
    info = ValueInfoProto()
    info.CopyFrom(value.info)
    for axis in axes:
        info.type.tensor_type.shape.dim[axis].dim_value = length
    work.journal.assign(value, "info", info)


def _make_constant(work: Transaction, data: dict[Value, Tensor]) -> None:
    """Turn these inputs of the model into constants."""
    graph = work.model.graph
    work.journal.assign(
        graph, "inputs", tuple(value for value in graph.inputs if value not in data)
    )
    bound = {value.name: tensor for value, tensor in data.items() if tensor is not value.default}
    work.journal.assign(work.model, "bound", work.model.bound | bound)
    defaults = sum(value.default.nbytes for value in data if value.default)
    work.journal.assign(work.model, "constant_bytes", work.model.constant_bytes - defaults)
    work.journal.assign(work.model, "rewritten", True)
    work.journal.touch([graph.entry])
    work.apply([Replace(value, constant(tensor)) for value, tensor in data.items()])


def _bind(work: Transaction, text: str) -> str:
    inputs = {value.name: value for value in work.model.graph.inputs}
    name, written = _assignment(text, options.BIND.value_form)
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
    if not _is_on(text):
        return "The initializers stay as they are."
    model = work.model
    data = {
        value: value.default
        for value in model.graph.inputs
        if value.default and value.name not in model.trained and value.name not in model.referrers
    }
    _make_constant(work, data)
    return f"Froze {plural(len(data), 'initializer')}: callers can no longer override them."


# Every option but the switches.
_APPLIERS: dict[options.Option, Callable[[Transaction, str], str]] = {
    options.TARGET: _target,
    options.TARGET_DEVICE: _target_device,
    options.PIN: _pin,
    options.BIND: _bind,
    options.PROTECT: _protect,
    options.UNPROTECT: _unprotect,
    options.MAX_GROWTH: _max_growth,
    options.FREEZE_INITIALIZERS: _freeze_initializers,
    options.DISABLE: _disable,
    options.ENABLE: _enable,
    options.ORDER: _order,
    options.SKIP: _skip,
    options.UNSKIP: _unskip,
}
