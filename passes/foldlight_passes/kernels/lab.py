"""Shows the loops of fused groups, and measures them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import NamedTuple, TypeVar

from onnx import helper

from foldlight_passes.cost.sizes import choose_sizes
from foldlight_passes.cost.walk import Walk
from foldlight_passes.data.kernels import INSTALL_NUMBA, Gain, KernelRun, Loops
from foldlight_passes.data.results import Difference, InputSpec
from foldlight_passes.kernels import code, packing, scaling
from foldlight_passes.kernels.arguments import arguments_in_run
from foldlight_passes.kernels.findings import findings, library_remark, mismatch
from foldlight_passes.kernels.jobs import KernelApi, Outcome, kernel_worker
from foldlight_passes.kernels.plan import Obstacle, Plan, make_plan
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import GROUP_DOMAIN
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.present.members import Members, group_body
from foldlight_passes.runs import compare
from foldlight_passes.runs.runner import Runner
from foldlight_passes.shapes.fact import MAX_ELEMENTS, Fact, of_tensor
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import suggest

T = TypeVar("T")

_SECONDS_FOR_ONE = 0.5
_SECONDS_IN_A_TABLE = 0.05
_SECONDS_FOR_A_SIZE = 0.15


class _Code(NamedTuple):
    """A group's plan, and the functions that were written from it."""

    plan: Plan
    separate: code.Function
    fused: code.Function


class KernelLab:
    """Writes the code of groups, and has the kernel process run it. A Workspace owns it."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._stepper = runner.stepper
        self._worker = kernel_worker()

    def close(self) -> None:
        self._worker.close()

    def groups(self) -> list[Node]:
        return [node for node in self._stepper.model.graph.walk() if node.domain == GROUP_DOMAIN]

    def loops(self, group: str | int, inputs: InputSpec) -> Loops:
        """Write a group's code for the sizes of these inputs. Nothing runs."""
        call = self._group(group)
        walk = self._stepper.cache.get(("sized walk", repr(inputs)), lambda: self._walk(inputs))
        try:
            return self._describe(call, self._write(call, walk.fact))
        except Obstacle as obstacle:
            return self._refuse(call, str(obstacle))

    def measure(self, group: str | int, inputs: InputSpec) -> KernelRun:
        """Check and time one group on the tensors of a run, and then at other sizes."""
        _require_numba()
        call = self._group(group)
        (arguments,) = arguments_in_run(self._runner.subject(), [call], inputs)
        self._stepper.monitor.report("Compiling and timing the loops")
        run, plan = self._run(call, arguments, _SECONDS_FOR_ONE)
        if plan is None or run.is_wrong:
            return run
        self._stepper.monitor.report("Measuring the memory's bandwidth")
        bandwidth = self._ask(lambda kernels: kernels.bandwidth())
        return run._replace(bandwidth=bandwidth, gains=self._gains(plan))

    def measure_all(self, inputs: InputSpec) -> list[KernelRun]:
        """Check and time every group. Those that save the most come first."""
        calls = self.groups()
        if not calls:
            return []
        _require_numba()
        all_arguments = arguments_in_run(self._runner.subject(), calls, inputs)
        runs: list[KernelRun] = []
        for call, arguments in zip(calls, all_arguments, strict=True):
            self._stepper.monitor.report(f"Timing group {len(runs) + 1:,} of {len(calls):,}")
            run, _ = self._run(call, arguments, _SECONDS_IN_A_TABLE)
            runs.append(run)
        return sorted(runs, key=lambda run: (run.seconds is None, -run.saved))

    # Writing

    def _group(self, key: str | int) -> Node:
        self._stepper.require_sound()
        if isinstance(key, str):
            by_name = {call.output.name: call for call in self.groups()}
            if key not in by_name:
                raise FoldlightError(f"No fused group makes '{key}'.{suggest(key, by_name)}")
            return by_name[key]
        call = self._stepper.node(key)
        if call.domain != GROUP_DOMAIN:
            raise FoldlightError(f"{call} is not a fused group. The pass fuse-groups makes them.")
        return call

    def _walk(self, inputs: InputSpec) -> Walk:
        stepper = self._stepper
        walk = Walk(stepper.model, choose_sizes(stepper, inputs), stepper.monitor.poll)
        walk.tallies()
        return walk

    def _members(self, call: Node) -> Members:
        body = group_body(call, self._stepper.model)
        if body is None:
            raise Obstacle("Its function is not one that fuse-groups makes.")
        return Members(call, body)

    def _write(self, call: Node, fact: Callable[[Value], Fact]) -> _Code:
        members = self._members(call)
        plan = make_plan(members, members.facts_from(self._stepper.driver.analysis, fact))
        return _Code(plan, code.separate(plan), code.fused(plan))

    def _heading(self, call: Node) -> Loops:
        function = self._stepper.model.callee(call)
        operators = ", ".join(node.op for node in function.body.ordered()) if function else call.op
        return Loops(call.id, operators, call.output.name, has_numba=_has_numba())

    def _describe(self, call: Node, written: _Code) -> Loops:
        return self._heading(call)._replace(
            separate=written.separate.form,
            fused=written.fused.form,
            remark=library_remark(written.plan),
        )

    def _refuse(self, call: Node, reason: str) -> Loops:
        return self._heading(call)._replace(obstacle=reason)

    # Running

    def _ask(self, use: Callable[[KernelApi], T]) -> T:
        return self._worker.call(use, cancelled=self._stepper.monitor.is_stopped)

    def _run(
        self, call: Node, arguments: Mapping[Value, Array] | None, seconds: float
    ) -> tuple[KernelRun, Plan | None]:
        """A group that fails is reported as such, so that the others are still measured."""
        if arguments is None:
            return KernelRun(self._refuse(call, "No run with these inputs reaches it.")), None
        try:
            written = self._write(call, lambda value: _fact_of(arguments[value]))
            formals = self._members(call).arguments
            tensors = {formal.name: arguments[value] for formal, value in formals.items()}
            job = packing.job(self._stepper.model, *written, tensors)
            outcome = self._ask(lambda kernels: kernels.measure(job=job, seconds=seconds))
        except Cancelled:
            raise
        except FoldlightError as error:
            return KernelRun(self._refuse(call, str(error))), None
        difference = _worst_difference(call, outcome)
        run = KernelRun(self._describe(call, written), outcome.seconds, difference)
        if run.is_wrong:
            sentences = mismatch(written.plan, difference)
        else:
            sentences = findings(*written, outcome.seconds)
        return run._replace(findings=tuple(sentences)), written.plan

    def _gains(self, plan: Plan) -> tuple[Gain, ...]:
        """It must follow the group's own run, whose tensors the kernel process still has."""
        scalable = scaling.scalable(plan)
        separate = packing.program(code.separate(scalable))
        fused = packing.program(code.fused(scalable))

        def gain_with(copies: int) -> Gain:
            size = copies * max(scaling.copied_bytes(scalable))
            self._stepper.monitor.report("Timing the loops at other sizes")
            gain = self._ask(
                lambda kernels: kernels.gain(
                    separate=separate, fused=fused, copies=copies, seconds=_SECONDS_FOR_A_SIZE
                )
            )
            return Gain(size, gain)

        return tuple(map(gain_with, scaling.numbers_of_copies(scalable)))


def _has_numba() -> bool:
    return find_spec("numba") is not None


def _require_numba() -> None:
    if not _has_numba():
        raise FoldlightError(f"Running the loops needs Numba. Install it with: {INSTALL_NUMBA}")


def _fact_of(array: Array) -> Fact:
    if array.size <= MAX_ELEMENTS:
        return of_tensor(Tensor.of(array))
    return Fact(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def _worst_difference(call: Node, outcome: Outcome) -> Difference:
    differences: list[Difference] = []
    for results in (outcome.separate, outcome.fused):
        for value, expected, found in zip(call.results, outcome.expected, results, strict=True):
            shaped = found if expected.shape else found.reshape(())
            differences.append(compare.difference(value.name, expected, shaped))
    verdict = compare.worst(differences)
    worst = [entry for entry in differences if entry.verdict == verdict]
    return max(worst, key=lambda entry: entry.absolute)
