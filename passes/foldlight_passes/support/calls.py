"""Calls that are written in one process and run in another, and that mypy can still check.

The caller writes `lambda api: api.runner.run(inputs=inputs)`, where `api` has the type of a
protocol. `record_call` runs that function on a stand-in, which notes the names and the arguments.
The other process makes the same call on a real object that implements the protocol.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple


class Call(NamedTuple):
    """One call of a method, in a form that can be sent."""

    path: tuple[str, ...]  # the attributes that lead to the method
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def run_on(self, target: object) -> Any:
        method: Any = reduce(getattr, self.path, target)
        return method(*self.arguments, **self.keywords)


class _Recorder:
    """Stands in for the object in the other process. Calling a method of it gives a Call."""

    def __init__(self, path: tuple[str, ...] = ()) -> None:
        self._path = path

    def __getattr__(self, name: str) -> _Recorder:
        return _Recorder((*self._path, name))

    def __call__(self, *arguments: Any, **keywords: Any) -> Call:
        return Call(self._path, arguments, keywords)


def record_call(use: Callable[[Any], object]) -> Call:
    """Find the call that `use` makes. It must make one, and return the result untouched."""
    call = use(_Recorder())
    if not isinstance(call, Call):
        raise TypeError(f"A remote call must return the method's result, not {call!r}.")
    return call
