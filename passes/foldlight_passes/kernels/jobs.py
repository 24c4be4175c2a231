"""What the kernel process is asked, and what it answers. `host.Host` implements the requests."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from foldlight_passes.data.kernels import Seconds
from foldlight_passes.model.tensor import Array
from foldlight_passes.support.process import Worker


class Slot(NamedTuple):
    """A tensor that a function takes."""

    key: str  # its name in the group's function
    dtype: str
    shape: tuple[int, ...]
    is_constant: bool


class Program(NamedTuple):
    """The source of one generated function, and what to call it with."""

    source: str
    inputs: list[Slot]
    outputs: list[Slot]


class Job(NamedTuple):
    """A group in three forms, with the tensors that it got in a run."""

    separate: Program
    fused: Program
    model: bytes  # the group's nodes, for onnxruntime
    anchor_model: bytes | None
    tensors: dict[str, Array]  # by key


class Outcome(NamedTuple):
    """The results of the three forms, and their times."""

    expected: list[Array]
    separate: list[Array]
    fused: list[Array]
    seconds: Seconds


class KernelApi(Protocol):
    """The requests of the kernel process."""

    def measure(self, *, job: Job, seconds: float) -> Outcome:
        """Compile the job, run each form once, and then time them in turn for this long."""

    def gain(self, *, separate: Program, fused: Program, copies: int, seconds: float) -> float:
        """Time two programs on so many copies of the last job's tensors, cut to their slots."""

    def bandwidth(self) -> float:
        """Give the bytes a second that one thread reads and writes, beyond all caches."""


def kernel_worker() -> Worker[KernelApi]:
    """Make a worker. Its process starts with the first call."""
    return Worker("foldlight_passes.kernels.host", "The compiled kernel")
