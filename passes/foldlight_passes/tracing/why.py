"""Says what onnxruntime does with one node, and for one that it keeps, why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import RootCause, RuntimeExplanation
from foldlight_passes.data.trace import LOADING
from foldlight_passes.explain.explainer import Explainer
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.wording import capitalized, plural, quote
from foldlight_passes.tracing.habits import HABITS, Obstacle, Scene, Shape
from foldlight_passes.tracing.recording import End, Recording
from foldlight_passes.tracing.regions import Kind
from foldlight_passes.tracing.sentences import in_a_row

_MOST_COMPLAINTS = 2
_LONGEST_PATH = 64


class Answer(NamedTuple):
    explanation: RuntimeExplanation
    needs_shapes: bool = False  # fixed lengths may let onnxruntime take the node


def fate_of(node: Node, recording: Recording) -> RuntimeExplanation:
    """Give the fate alone, which takes no time."""

    def answer(
        fate: Literal["folded", "fused", "removed", "kept"], sentence: str, end: End | None = None
    ) -> RuntimeExplanation:
        optimizer = recording.records[end.step - 1].step.name if end else ""
        step = end.step if end else 0
        return RuntimeExplanation(node.id, node.label, node.op, fate, sentence, optimizer, step)

    if recording.is_kept(node):
        return answer("kept", f"onnxruntime keeps this {node.op}.")
    end = recording.end_of(node)
    if end is None:
        return answer("removed", "onnxruntime drops it with its function, which nothing calls.")
    name = recording.records[end.step - 1].step.name
    by = "onnxruntime, while it loads the model," if name == LOADING else f"onnxruntime's {name}"
    region = end.region
    if region.kind is Kind.FUSED:
        change = f"{in_a_row(region.old)} becomes {in_a_row(region.new)}"
        return answer("fused", f"{by} fuses it: {change}.", end)
    if region.kind is Kind.FOLDED:
        return answer("folded", f"{by} folds it into a constant.", end)
    if region.kind is Kind.INLINED:
        body = "the branch that is taken" if node.kind == "If" else "the nodes of its function"
        return answer("removed", f"{by} puts {body} in its place.", end)
    return answer("removed", f"{by} removes it.", end)


def kept_by_level(node: Node, recording: Recording, highest: Recording) -> RuntimeExplanation:
    """For a node that only a higher level takes away."""
    there = fate_of(node, highest)
    message = f"At the level all, {there.sentence}"
    cause = RootCause(Cause.RUNTIME_LEVEL, there.optimizer, message, (), node.id, is_observed=True)
    sentence = f"onnxruntime keeps this {node.op}: the level {recording.options.level} is too low."
    return replace(fate_of(node, recording), sentence=sentence, causes=(cause,))


def explain(node: Node, recording: Recording, stepper: Stepper, explainer: Explainer) -> Answer:
    """The model must be in the state that was traced."""
    fate = fate_of(node, recording)
    if fate.fate != "kept":
        return Answer(fate)
    found = list(_obstacles(node, recording, stepper))
    causes = [
        cause
        for transformer, obstacle in found
        for cause in _of_habit(transformer, obstacle, recording)
    ]
    causes += _of_folding(node, recording, explainer)
    if not found:
        causes += _of_our_rules(node, explainer)
    inferred = [cause for cause in causes if not cause.is_observed]
    if inferred:
        lead = inferred[0]
        causes[causes.index(lead)] = replace(lead, is_in_sentence=True)
        reason = lead.message[:1].lower() + lead.message[1:]
    else:
        reason = "it works on real data, and no rewrite that we know of would remove it."
    explanation = replace(
        fate,
        sentence=f"onnxruntime keeps this {node.op}: {reason}",
        causes=tuple(causes),
        may_go=bool(causes),
    )
    return Answer(explanation, any(obstacle.needs_shapes for _, obstacle in found))


def _obstacles(
    node: Node, recording: Recording, stepper: Stepper
) -> Iterator[tuple[str, Obstacle]]:
    """Look at the graph as each transformer finds it: earlier ones may have cleared the way."""
    ran = recording.log.ran
    for habit in HABITS:
        transformer = next((name for name in ran[::-1] if name.startswith(habit.transformer)), "")
        earlier = {LOADING, *ran[: ran.index(transformer) if transformer else None]}
        names = [record.step.name for record in recording.records]
        steps = max((count for count, name in enumerate(names, 1) if name in earlier), default=0)

        def shapes_of(values: Sequence[Value], steps: int = steps) -> list[Shape] | None:
            return _known_shapes(values, recording, steps)

        with recording.after(steps):
            form = next((form for form in recording.forms(node) if form.alive), None)
            scene = Scene(stepper.driver.facts(), shapes_of)
            obstacle = habit.obstacle(form, scene) if form else None
        if obstacle:
            *_, original = lineage(obstacle.source)
            source = original if original.alive else node
            yield transformer or habit.transformer, obstacle._replace(source=source)


def _known_shapes(values: Sequence[Value], recording: Recording, steps: int) -> list[Shape] | None:
    graph = recording.stages[steps - 1].graph if steps else recording.bench.source
    names = [recording.runtime_names.get(value, value.name) for value in values]
    try:
        shapes = recording.bench.known_shapes(graph, names)
    except RunFailed:
        return None
    return [shapes[name] for name in names] if shapes.keys() >= set(names) else None


def _of_habit(transformer: str, obstacle: Obstacle, recording: Recording) -> Iterator[RootCause]:
    def cause(code: Cause, message: str, is_observed: bool = True) -> RootCause:
        return RootCause(code, transformer, message, (), obstacle.source.id, False, is_observed)

    log = recording.log
    yield cause(Cause.RUNTIME_PATTERN, capitalized(f"{obstacle.reason}."), is_observed=False)
    if obstacle.remark:
        yield cause(Cause.RUNTIME_PATTERN, obstacle.remark, is_observed=False)
    if obstacle.observed:
        yield cause(Cause.RUNTIME_PATTERN, obstacle.observed)
    if transformer not in log.ran:
        if log.ran:
            level = recording.options.level
            yield cause(Cause.RUNTIME_LEVEL, f"{transformer} does not run at the level {level}.")
        return
    outcome = "changed only other nodes" if transformer in log.active else "changed nothing"
    message = f"{transformer} ran, and {outcome}."
    for complaint, count in log.complaints[transformer].most_common(_MOST_COMPLAINTS):
        said = recording.bench.readable(complaint)
        message += f' Its log says "{said}", {plural(count, "time")}.'
    yield cause(Cause.RUNTIME_PATTERN, message)


def _of_folding(node: Node, recording: Recording, explainer: Explainer) -> Iterator[RootCause]:
    """Our own root causes hold for any folder. Its warnings confirm some of them."""
    forecast = explainer.forecast
    log = recording.log
    if warning := log.not_folded.get(node.id):
        message = f'It warns: "{recording.bench.readable(warning)}".'
        yield RootCause(Cause.NO_KERNEL, node.label, message, (), node.id, is_observed=True)
    ours = forecast.explain(node, _LONGEST_PATH)
    if forecast.folds_from_shapes(node):
        message = (
            "Its result follows from shapes that are known in part, and onnxruntime folds a Shape "
            "only if it knows every dimension."
        )
        yield RootCause(Cause.RUNTIME_LACKS_REWRITE, "ConstantFolding", message, (), node.id)
    elif forecast.is_foldable(node):
        message = "It could be folded, but ConstantFolding leaves it."
        yield RootCause(Cause.RUNTIME_LACKS_REWRITE, "ConstantFolding", message, (), node.id)
    if ours.works_on_data:
        return
    for cause in ours.causes:
        yield replace(cause, is_in_sentence=False)
        if cause.code == Cause.OVERRIDABLE_INITIALIZER and cause.subject in log.overridable:
            message = (
                f"It warns that the initializer {quote(cause.subject)} is among the graph's "
                "inputs, and so is not treated as a constant."
            )
            yield replace(cause, message=message, path=(), is_in_sentence=False, is_observed=True)


def _of_our_rules(node: Node, explainer: Explainer) -> Iterator[RootCause]:
    if explainer.forecast.is_foldable(node):
        return
    if later := explainer.fates.get(node):
        ours = f"the pass {later.pass_name} has one" if later.pass_name else "our passes have one"
        message = f"It finds no rewrite for it, though {ours}."
        yield RootCause(Cause.RUNTIME_LACKS_REWRITE, later.pass_name, message, (), node.id)
        return
    obstacles = explainer.obstacles(node)
    for row in obstacles.patterns:
        refusal = obstacles.reasons[row]
        message = f"The nearest pattern is {quote(row.label)}, but {refusal.message}."
        yield RootCause(refusal.code, row.label, message, (), row.target or node.id)
