"""Cuts a model down to the few nodes on which a fault of onnxruntime still shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing

from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.data.trace import TraceOptions
from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.model.graph import Node
from foldlight_passes.runs.parts import Part, cut_out
from foldlight_passes.runs.runner import Runner
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.tracing.checking import Checked
from foldlight_passes.tracing.faults import Judge, Sample
from foldlight_passes.tracing.workbench import Workbench

_FIRST_WINDOW = 8
_MOST_DROPPED_SINGLY = 40


def shrink(runner: Runner, checked: Checked, options: TraceOptions) -> Part:
    """A part gets the values that its inputs had in the run of the whole model.

    It counts only if it has the same fault: it is broken, and the same switches mend it.
    """
    stepper = runner.stepper
    subject = runner.subject(options=RunOptions(options.device))
    assert checked.sample is not None
    feeds = checked.sample.feeds
    smallest: list[Part] = []

    def shows_fault(nodes: Sequence[Node]) -> bool:
        stepper.monitor.report(f"Trying {len(nodes):,} nodes by themselves")
        try:
            part = cut_out(subject, nodes, InputSpec(), feeds)
            bench = Workbench(
                stepper,
                lambda store: Serializer(part.model, store).model(),
                subject.device,
                options.level,
            )
            with closing(bench):
                (expected,) = bench.run(bench.unoptimized(), [part.feeds])
                judge = Judge(bench, [Sample(part.feeds, expected)], stepper.monitor)
                cure = checked.report.disable
                if not judge.is_broken() or (cure and judge.is_broken(cure)):
                    return False
        except Cancelled:
            raise
        except FoldlightError:
            return False
        smallest[:] = [part]
        return True

    nodes = stepper.model.graph.ordered()
    ids = [node.id for node in nodes]
    end = ids.index(checked.report.node) + 1 if checked.report.node in ids else 0
    _reduce(_window(nodes, end, shows_fault), shows_fault)
    return smallest[0]


def _window(nodes: list[Node], end: int, shows_fault: Callable[[list[Node]], bool]) -> list[Node]:
    """Look at the nodes just before the first wrong tensor, and then at ever more."""
    size = _FIRST_WINDOW
    while end and size < 2 * end:
        window = nodes[max(end - size, 0) : end]
        if shows_fault(window):
            return window
        size *= 2
    if not shows_fault(nodes):
        raise FoldlightError("The fault does not show again, so there is nothing to save.")
    return nodes


def _reduce(nodes: list[Node], shows_fault: Callable[[list[Node]], bool]) -> None:
    """Delta debugging: drop ever smaller chunks, as long as the fault still shows."""
    size = len(nodes) // 2
    while size and len(nodes) // size <= _MOST_DROPPED_SINGLY:
        start = 0
        while start < len(nodes):
            rest = nodes[:start] + nodes[start + size :]
            if rest and shows_fault(rest):
                nodes = rest
            else:
                start += size
        size = min(size // 2, len(nodes) // 2) if size > 3 else size - 1
