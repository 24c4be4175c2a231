"""The model as a user's rule sees it: everything can be read, and nothing can be changed.

`protect` wraps all that goes to the rule in proxies, and `release` unwraps all that comes back.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from types import GeneratorType, MappingProxyType, MethodType
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import numpy as np
from google.protobuf.message import Message

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.support.errors import FoldlightError

_PARTS = (Node, Value, Graph, Function, Tensor, Model, Facts, Analysis)
_CHANGING_METHODS = ("set_input", "fill")
# One proxy for each part, so that `a is b` means in a rule what it means outside.
_proxies: WeakValueDictionary[int, _Proxy] = WeakValueDictionary()


class _Proxy:
    """Stands for one part of the model. What it hands out is a proxy or a copy in turn."""

    __slots__ = ("__weakref__", "_part")

    def __init__(self, part: object) -> None:
        object.__setattr__(self, "_part", part)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._part)  # for isinstance

    def __getattr__(self, name: str) -> Any:
        return protect(getattr(self._part, name))

    def __getitem__(self, key: object) -> Any:
        return protect(self._part[release(key)])

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise FoldlightError(f"it sets .{name}, but a rule may only return replace(...)")

    __delattr__ = __setattr__

    def __str__(self) -> str:
        return str(self._part)


def protect(item: Any) -> Any:
    """Give a read-only form: a proxy for a part of the model, a copy of an array or proto."""
    kind = type(item)  # `isinstance` would take a proxy for its part
    if issubclass(kind, _PARTS):
        return _proxies.setdefault(id(item), _Proxy(item))
    if kind is MethodType:
        return _protected_method(item)
    if issubclass(kind, np.ndarray | Message):
        return copy.deepcopy(item)
    if issubclass(kind, dict):
        return MappingProxyType({protect(key): protect(value) for key, value in item.items()})
    if kind is GeneratorType:
        return map(protect, item)
    if kind is memoryview:
        return item.toreadonly()
    return _with_each(item, protect)


def _protected_method(method: MethodType) -> Any:
    def call(*arguments: object, **keywords: object) -> Any:
        if method.__name__ in _CHANGING_METHODS:
            raise FoldlightError(f"it calls .{method.__name__}, which would change the model")
        named = {name: release(value) for name, value in keywords.items()}
        return protect(method(*release(arguments), **named))

    return call


def release(item: Any) -> Any:
    """Give what a rule has built, with the real parts in place of the proxies."""
    if type(item) is Value and not item.id:
        _release_new(item)
    return _real(_with_each(item, release))


def _real(item: Any) -> Any:
    return item._part if type(item) is _Proxy else item


def _release_new(value: Value) -> None:
    """Take the proxies out of the new nodes and constants behind a value, in place."""
    waiting = [value]
    seen = {value}
    while waiting:
        value = waiting.pop()
        if value.tensor is not None:
            value.tensor = _real(value.tensor)
            if isinstance(value.tensor.payload, memoryview):  # the rule may still hold the array
                value.tensor = Tensor(value.tensor.proto, bytes(value.tensor.payload))
        if node := value.producer:
            node.inputs = tuple(map(_real, node.inputs))
            for operand in node.operands:
                if not operand.id and operand not in seen:
                    seen.add(operand)
                    waiting.append(operand)


def _with_each(item: Any, change: Callable[[Any], Any]) -> Any:
    """Copy a plain collection with each of its items changed. Anything else stays as it is."""
    kind = type(item)
    if issubclass(kind, tuple) and hasattr(kind, "_make"):  # a NamedTuple
        return kind._make(map(change, item))
    if issubclass(kind, tuple | list | set | frozenset):
        return kind(map(change, item))
    return item
