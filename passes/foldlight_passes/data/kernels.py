"""The loops of a fused group, and what they measure. Plain data, like `view`."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.data.results import DIFFERENT, Difference

INSTALL_NUMBA = "pip install 'foldlight[kernels]'"
CLEAR_GAIN = 1.15  # smaller differences come and go from one measurement to the next
_SHORTEST_TELLING = 3e-6  # seconds; a call from Python takes about a third of that


class CodeLine(NamedTuple):
    """A line of generated Python."""

    text: str
    node: int = 0  # the member of the group that it computes


class Form(NamedTuple):
    """One way to compute a group: a Python function, and the bytes that it reads and writes."""

    lines: tuple[CodeLine, ...] = ()
    nests: int = 0
    bytes_moved: int = 0

    @property
    def source(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)


class Loops(NamedTuple):
    """The code of one group, at one set of sizes. If there is none, `obstacle` says why."""

    group: int
    operators: str  # as in "MatMul, Add, Relu"
    name: str
    separate: Form = Form()
    fused: Form = Form()
    obstacle: str = ""
    remark: str = ""  # on the library call, if there is one
    has_numba: bool = True


class Seconds(NamedTuple):
    """The best time of one call, on one thread."""

    separate: float  # the loops alone
    fused: float
    onnxruntime: float  # the whole group
    library: float = 0.0  # the anchor, which both forms call first

    @property
    def gain(self) -> float:
        """How many times faster the fused loops are than the separate ones."""
        return self.separate / self.fused

    @property
    def saved(self) -> float:
        return self.separate - self.fused

    @property
    def is_too_short(self) -> bool:
        return self.separate < _SHORTEST_TELLING


class Gain(NamedTuple):
    """The two forms at one size of their tensors."""

    tensor_bytes: int  # of the largest tensor
    gain: float


class KernelRun(NamedTuple):
    """What a group's code did with the tensors of a run. With an obstacle, nothing was measured."""

    loops: Loops
    seconds: Seconds | None = None
    difference: Difference | None = None  # the worst of both forms, from onnxruntime's results
    bandwidth: float = 0.0  # of the machine's memory, in bytes a second
    findings: tuple[str, ...] = ()  # sentences: whether fusion pays, and why
    gains: tuple[Gain, ...] = ()

    @property
    def is_wrong(self) -> bool:
        return self.difference is not None and self.difference.verdict == DIFFERENT

    @property
    def saved(self) -> float:
        """The seconds that fusion saves. It is 0 unless the code is right and clearly faster."""
        if self.seconds is None or self.is_wrong or self.seconds.gain < CLEAR_GAIN:
            return 0.0
        saves_a_loop = self.loops.fused.nests < self.loops.separate.nests
        return self.seconds.saved if saves_a_loop and not self.seconds.is_too_short else 0.0


class Traffic(NamedTuple):
    """What one run asks of a runtime that does not optimize. A fused group is one kernel."""

    kernels: int = 0
    bytes_moved: int = 0
    is_complete: bool = True  # all shapes and numbers of iterations were known

    def plus(self, other: Traffic) -> Traffic:
        return Traffic(
            kernels=self.kernels + other.kernels,
            bytes_moved=self.bytes_moved + other.bytes_moved,
            is_complete=self.is_complete and other.is_complete,
        )

    def times(self, count: int | None) -> Traffic:
        """Give the traffic of so many runs. If their number is unknown, that of one."""
        if count is None:
            return self._replace(is_complete=False)
        return Traffic(
            count * self.kernels, count * self.bytes_moved, self.is_complete or not count
        )
