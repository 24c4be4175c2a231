"""One trace of a model: onnxruntime's stages as records, and what became of each node."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from foldlight_passes.data.trace import Trace, TraceOptions, TraceStep
from foldlight_passes.model.graph import Node
from foldlight_passes.model.model import Model
from foldlight_passes.ort.exports import for_running
from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.wording import quote
from foldlight_passes.tracing.following import Follower
from foldlight_passes.tracing.habits import is_in_attention, residual_of
from foldlight_passes.tracing.regions import Kind, Region
from foldlight_passes.tracing.stages import Stage, Stages
from foldlight_passes.tracing.workbench import Workbench


class End(NamedTuple):
    """How a node left the graph."""

    step: int  # counted from 1
    region: Region


class Recording:
    """What onnxruntime does to one state of a model. The OrtTracer owns it.

    Its records were applied in a trial. They can be redone whenever the model is in that state.
    They read weights from the workbench's folder, which lasts as long as this object.
    """

    def __init__(self, stepper: Stepper, options: TraceOptions) -> None:
        options.require_valid()
        stepper.require_sound()
        self._stepper = stepper
        self.state = stepper.history.state
        self.options = options
        self.records: list[Record] = []
        self.stages: list[Stage] = []  # one for each record
        self._ends: dict[Node, End] = {}
        self._copies: dict[Node, list[Node]] = {}
        driver = stepper.driver
        device = driver.evaluator.device(options.device)
        self.bench = Workbench(stepper, for_running(driver.analysis), device, options.level)
        stages = Stages(self.bench, stepper.monitor)
        self.log = stages.log
        before = _operators(stepper.model)
        self._in_called_functions = _in_called_functions(stepper.model)
        with driver.trial() as applied:
            steps = list(self._follow(stages, applied))
            after = _operators(stepper.model)
            self.kept = set(stepper.model.graph.walk())
            not_made = _not_made(stepper.model)
        version = stepper.ort.call(lambda ort: ort.machine()).onnxruntime
        self.trace = Trace(
            tuple(steps),
            before,
            after,
            options,
            version,
            not_made,
            (*_about_names(stepper.model), *stages.remarks),
        )

    def _follow(self, stages: Stages, applied: list[Record]) -> Iterator[TraceStep]:
        model = self._stepper.model
        follower = Follower(model, self.bench)
        self.memory = follower.memory
        for stage in stages:
            self._stepper.monitor.poll()
            change = _operators(model)
            followed = follower.follow(stage)
            if followed is None:
                continue
            record, regions = followed
            applied.append(record)
            self.records.append(record)
            self.stages.append(stage)
            self._note(record, regions)
            change.subtract(_operators(model))
            gained = {op: -lost for op, lost in sorted(change.items()) if lost}
            yield TraceStep(stage.optimizer, model.node_count, gained, record.summary)

    def _note(self, record: Record, regions: list[Region]) -> None:
        for region in regions:
            end = End(len(self.records), region)
            self._ends.update(dict.fromkeys(region.old, end))
            inside = [part for node in region.old for part in node.nested()]
            self._ends.update(
                dict.fromkeys(inside, end._replace(region=Region(Kind.REMOVED, [], [])))
            )
        for node in record.added:
            for part in (node, *node.nested()):
                if part.template:
                    self._copies.setdefault(part.template, []).append(part)

    def forms(self, node: Node) -> list[Node]:
        """List a node, and all the copies that inlining and rebuilding make of it."""
        found = [node]
        for each in found:  # the list grows
            found += self._copies.get(each, [])
        return found

    def is_kept(self, node: Node) -> bool:
        """Whether onnxruntime runs it, or at least one of its copies."""
        return not self.kept.isdisjoint(self.forms(node))

    def end_of(self, node: Node) -> End | None:
        """Say how a node that is not kept went. One in a function that nothing calls has no end."""
        if node in self._in_called_functions and node not in self._copies and self.records:
            is_call = self._in_called_functions[node]
            return End(1, Region(Kind.INLINED if is_call else Kind.REMOVED, [node], []))
        last_forms = [form for form in self.forms(node) if form not in self._copies]
        ends = [self._ends[form] for form in last_forms if form in self._ends]
        return max(ends, key=lambda end: end.step, default=None)

    def steps_through(self, optimizers: Collection[str]) -> int:
        """Count the steps up to the last of these transformers."""
        names = (record.step.name for record in self.records)
        return max((count for count, name in enumerate(names, 1) if name in optimizers), default=0)

    def present_form(self, node: Node) -> Node | None:
        """Within `after`, give the node or a copy of it, at best one that is kept to the end."""
        present = [form for form in self.forms(node) if form.alive]
        return max(present, key=self.is_kept, default=None)

    @contextmanager
    def after(self, steps: int) -> Iterator[None]:
        """Let the model be as onnxruntime has it after so many steps, for a while."""
        with self._stepper.driver.trial() as applied:
            for record in self.records[:steps]:
                record.journal.redo()
                applied.append(record)
            yield


def _in_called_functions(model: Model) -> dict[Node, bool]:
    """List their nodes, each with whether it is a call itself."""
    called = {each for node in model.graph.nodes for each in model.functions_behind(node)}
    nodes = (node for function in called for node in function.body.walk())
    return {node: model.callee(node) is not None for node in nodes}


def _about_names(model: Model) -> Iterator[str]:
    """The copy that is traced names its nodes by id, which hides this fault."""
    for graph in model.graph.graphs():
        counts = Counter(node.name for node in graph.ordered() if node.name)
        for name, count in counts.most_common(1):
            if count > 1:
                yield (
                    f"onnxruntime refuses the file itself, since {count} nodes are named "
                    f"{quote(name)}. The steps are those for a copy with other names."
                )
                return


def _feeds_an_add(node: Node) -> bool:
    return any(user.kind == "Add" for user in node.output.uses)


def _not_made(model: Model) -> tuple[str, ...]:
    """Name the fusions that people look for, if the model has their parts and none was made."""
    nodes = model.graph.walk()
    has_parts = {
        "Attention": any(node.kind == "Softmax" and is_in_attention(node) for node in nodes),
        "SkipLayerNormalization": any(map(residual_of, nodes)),
        "Gelu": any(node.kind == "Erf" and _feeds_an_add(node) for node in nodes),
    }
    ops = {node.op for node in nodes}
    return tuple(
        fused
        for fused, is_due in has_parts.items()
        if is_due and not any(fused in op for op in ops)
    )


def _operators(model: Model) -> Counter[str]:
    return Counter(node.op for node in model.graph.walk())
