"""The kernel process. Compiled code checks no bounds, so it runs where a crash does no harm."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numba
import numpy as np
import onnxruntime as ort

from foldlight_passes.data.kernels import Seconds
from foldlight_passes.kernels.identifiers import NUMPY_NAMES
from foldlight_passes.kernels.jobs import Job, KernelApi, Outcome, Program, Slot
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.sessions import LEVELS, ONLY_FATAL, accepted, named_outputs, plain_options
from foldlight_passes.support.process import serve

_SHORTEST_SAMPLE = 5e-4  # seconds; a quicker function is called several times for one sample
_FEWEST_ROUNDS = 9
_BANDWIDTH_BYTES = 128 << 20  # of each of two arrays
_BANDWIDTH_SECONDS = 0.3
_ALIGNMENT = 64

Call = Callable[[], Any]


class Host:
    """Answers the requests of `KernelApi`, and keeps what it has compiled."""

    def __init__(self) -> None:
        self._compiled: dict[Hashable, Any] = {}
        self._tensors: dict[str, Array] = {}  # of the last job

    def measure(self, job: Job, seconds: float) -> Outcome:
        self._tensors = dict(job.tensors)
        library = []
        if job.anchor_model:
            anchor = _session(job.anchor_model, optimize=True)
            self._tensors |= named_outputs(anchor, job.tensors)
            library = [partial(anchor.run, None, accepted(anchor, job.tensors))]
        expected = named_outputs(_session(job.model, optimize=False), job.tensors)
        deployed = _session(job.model, optimize=True)
        runtime = partial(deployed.run, None, accepted(deployed, job.tensors))
        separate = self._bound(job.separate)
        fused = self._bound(job.fused)
        return Outcome(
            expected=list(expected.values()),
            separate=_as_list(separate()),
            fused=_as_list(fused()),
            seconds=Seconds(*time_in_turn([separate, fused, runtime, *library], seconds)),
        )

    def gain(self, separate: Program, fused: Program, copies: int, seconds: float) -> float:
        calls = [self._bound(separate, copies), self._bound(fused, copies)]
        separate_seconds, fused_seconds = time_in_turn(calls, seconds)
        return separate_seconds / fused_seconds

    def bandwidth(self) -> float:
        return _bandwidth()

    def _bound(self, program: Program, copies: int | None = None) -> Call:
        arguments: list[Any] = []
        for slot in program.inputs:
            arguments.append(_allocate(slot, copies))
            arguments[-1][...] = _cut(self._tensors, slot)
        arguments += [_allocate(slot, copies) for slot in program.outputs]
        if copies is not None:
            arguments.append(copies)
        return partial(self._compile(program.source), *arguments)

    def _compile(self, source: str) -> Any:
        """The groups of repeated layers differ only in names, so they have the same bytecode."""
        defined: dict[str, Any] = {}
        exec(source, {name: getattr(np, name) for name in NUMPY_NAMES} | {"erf": math.erf}, defined)
        (function,) = defined.values()
        code = function.__code__
        key = (code.co_code, code.co_argcount, repr(code.co_consts), code.co_names)
        if key not in self._compiled:
            # With numpy's errors a division by zero gives infinity, as it does in ONNX.
            self._compiled[key] = numba.njit(function, error_model="numpy")
        return self._compiled[key]


def _session(model: bytes, optimize: bool) -> Any:
    options = plain_options()
    options.intra_op_num_threads = 1
    if optimize:  # the highest level would change the layout, which pays only over many groups
        options.graph_optimization_level = LEVELS.ORT_ENABLE_EXTENDED
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def _allocate(slot: Slot, copies: int | None) -> Array:
    """Align it as onnxruntime does, or the luck of an address would decide small timings."""
    shape = slot.shape if copies is None or slot.is_constant else (copies, *slot.shape)
    size = math.prod(shape) * np.dtype(slot.dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(slot.dtype).reshape(shape)


def _cut(tensors: Mapping[str, Array], slot: Slot) -> Array:
    return np.atleast_1d(tensors[slot.key])[tuple(map(slice, slot.shape))]


def _as_list(returned: Array | tuple[Array, ...]) -> list[Array]:
    return list(returned) if isinstance(returned, tuple) else [returned]


def time_in_turn(calls: Sequence[Call], seconds: float) -> list[float]:
    """Give the best time of each, since other programs can only add to it. They take turns."""
    for call in calls:
        call()  # which compiles it
    repeats = [math.ceil(_SHORTEST_SAMPLE / _sample(call, 1)) for call in calls]
    rounds: list[list[float]] = []
    end = time.perf_counter() + seconds
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < end:
        rounds.append(list(map(_sample, calls, repeats)))
    return [min(samples) for samples in zip(*rounds, strict=True)]


def _sample(call: Call, repeats: int) -> float:
    call()  # so that the caches hold its tensors, if they fit, and not those of the last call
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _add_one(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index] + np.float32(1)


@cache
def _bandwidth() -> float:
    source = np.ones(_BANDWIDTH_BYTES // 4, np.float32)
    call = partial(numba.njit(_add_one), source, np.empty_like(source))
    (seconds,) = time_in_turn([call], _BANDWIDTH_SECONDS)
    return 2 * source.nbytes / seconds


if __name__ == "__main__":
    ort.set_default_logger_severity(ONLY_FATAL)
    api: KernelApi = Host()
    serve(api)
