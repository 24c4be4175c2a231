"""Says what onnxruntime does with one node, and for one that it keeps, why."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Explanation, RootCause, RuntimeExplanation
from foldlight_passes.data.trace import LOADING
from foldlight_passes.explain.explainer import Explainer
from foldlight_passes.explain.fold_forecast import FoldForecast
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.explain.other_passes import pass_of
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.wording import capitalized, plural, quote
from foldlight_passes.tracing.habits import HABITS, Obstacle, Scene, Shape
from foldlight_passes.tracing.recording import End, Recording
from foldlight_passes.tracing.regions import Kind
from foldlight_passes.tracing.remedies import Plan, helps
from foldlight_passes.tracing.sentences import in_a_row

_MOST_COMPLAINTS = 2
_LONGEST_PATH = 64
_LEAST_MATCHED = 5  # of a pattern that has a wrong part
_FOLDER = "ConstantFolding"
# These keep our passes from folding a node, and mean nothing to onnxruntime.
_OUR_OWN_CHOICES = {
    Cause.CONTROL_FLOW,
    Cause.EVALUATORS_DISAGREE,
    Cause.FUNCTION_PARAMETER,
    Cause.PROTECTED,
    Cause.ROUNDING,
    Cause.SWITCHED_OFF,
    Cause.TOO_LARGE,
    Cause.UNTAKEN_BRANCH,
}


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
    if region.kind is Kind.REPLACED:
        return answer("removed", f"{by} replaces it by {in_a_row(region.new)}.", end)
    if region.kind is Kind.FOLDED:
        return answer("folded", f"{by} folds it into a constant.", end)
    if region.kind is Kind.INLINED:
        body = "the branch that is taken" if node.kind == "If" else "the nodes of its function"
        return answer("removed", f"{by} puts {body} in its place.", end)
    return answer("removed", f"{by} removes it.", end)


def kept_by_level(node: Node, recording: Recording, higher: Recording) -> RuntimeExplanation:
    """For a node that only a higher level takes away."""
    there = fate_of(node, higher)
    message = f"At the level {higher.options.level}, {there.sentence}"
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
    folding = _folding(node, recording, stepper)
    causes += _of_folding(node, folding, recording)
    if not found and folding.explanation.causes:
        causes += _of_our_rules(node, recording, stepper, explainer)
    inferred = [cause for cause in causes if not cause.is_observed]
    if inferred:
        lead = inferred[0]
        causes[causes.index(lead)] = replace(lead, is_in_sentence=True)
        reason = _continuing(lead.message)
    elif folding.explanation.works_on_data:
        reason = "it works on real data, and no rewrite that we know of would spare a kernel."
    else:
        reason = "we found no reason for that."
    explanation = replace(
        fate,
        sentence=f"onnxruntime keeps this {node.op}: {reason}",
        causes=tuple(causes),
        may_go=bool(causes),
    )
    return Answer(explanation, any(obstacle.needs_shapes for _, obstacle in found))


def _continuing(sentence: str) -> str:
    """Let a sentence follow a colon. The name of an operator keeps its capital."""
    first, space, rest = sentence.partition(" ")
    is_ordinary = first in ("It", "Its", "The", "A")
    return first.lower() + space + rest if is_ordinary else sentence


def _obstacles(
    node: Node, recording: Recording, stepper: Stepper
) -> Iterator[tuple[str, Obstacle]]:
    """Look at the graph as each transformer finds it: earlier ones may have cleared the way."""
    ran = recording.log.ran
    for habit in HABITS:
        transformer = next((name for name in ran[::-1] if name.startswith(habit.transformer)), "")
        earlier = {LOADING, *ran[: ran.index(transformer) if transformer else None]}
        steps = recording.steps_through(earlier)

        def shapes_of(values: Sequence[Value], steps: int = steps) -> list[Shape] | None:
            return _known_shapes(values, recording, steps)

        with recording.after(steps):
            form = recording.present_form(node)
            scene = Scene(stepper.driver.facts(), shapes_of)
            obstacle = habit.obstacle(form, scene) if form else None
        if obstacle:
            *_, original = lineage(obstacle.source)
            source = original if original.alive else node
            yield transformer or habit.transformer, obstacle._replace(source=source)


def _known_shapes(values: Sequence[Value], recording: Recording, steps: int) -> list[Shape] | None:
    graph = recording.stages[steps - 1].graph if steps else recording.bench.source
    names = [recording.memory.name(value) for value in values]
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


class _Folding(NamedTuple):
    """What our own folder says of a node."""

    explanation: Explanation
    follows_from_shapes: bool


def _folding(node: Node, recording: Recording, stepper: Stepper) -> _Folding:
    """Ask in onnxruntime's graph, in which the functions and the constant Ifs are inlined."""
    with recording.after(recording.steps_through((LOADING, _FOLDER))):
        form = recording.present_form(node) or node
        forecast = stepper.cache.get(
            ("forecast for onnxruntime", recording), lambda: FoldForecast(stepper.driver)
        )
        return _Folding(forecast.explain(form, _LONGEST_PATH), forecast.folds_from_shapes(form))


def _of_folding(node: Node, folding: _Folding, recording: Recording) -> Iterator[RootCause]:
    """Most of our root causes hold for any folder. Its warnings confirm some of them."""
    log = recording.log
    ours = folding.explanation
    if warning := log.not_folded.get(node.id):
        message = f'It warns: "{recording.bench.readable(warning.text)}".'
        code = Cause.NO_KERNEL if warning.lacks_kernel else Cause.EVALUATION_FAILED
        yield RootCause(code, node.label, message, (), node.id, is_observed=True)
    if not ours.causes:
        message = f"It could be folded, but {_FOLDER} leaves it."
        if folding.follows_from_shapes:
            message = (
                "Its result follows from shapes that are known in part, and onnxruntime folds a "
                "Shape only if it knows every dimension."
            )
        yield RootCause(Cause.RUNTIME_LACKS_REWRITE, _FOLDER, message, (), node.id)
    if ours.works_on_data:
        return
    for cause in ours.causes:
        if cause.code in _OUR_OWN_CHOICES:
            continue
        yield replace(cause, is_in_sentence=False)
        if cause.code == Cause.OVERRIDABLE_INITIALIZER and cause.subject in log.overridable:
            message = (
                f"It warns that the initializer {quote(cause.subject)} is among the graph's "
                "inputs, and so is not treated as a constant."
            )
            yield replace(cause, message=message, path=(), is_in_sentence=False, is_observed=True)


def _of_our_rules(
    node: Node, recording: Recording, stepper: Stepper, explainer: Explainer
) -> Iterator[RootCause]:
    if node in explainer.fates:
        # onnxruntime may make the same rewrite, and merely keep the other one of two equal nodes.
        result = helps(Plan(()), node, recording, stepper)
        if result and (removal := result.removed_by.get(node)):
            name = pass_of(removal)
            message = f"It finds no rewrite for it, though the pass {name} has one."
            yield RootCause(Cause.RUNTIME_LACKS_REWRITE, name, message, (), node.id)
        return
    obstacles = explainer.obstacles(node)
    for row in obstacles.patterns:
        refusal = obstacles.reasons[row]
        if refusal.code is not Cause.MISMATCH or len(refusal.matched) >= _LEAST_MATCHED:
            message = f"The nearest pattern is {quote(row.label)}, but {refusal.message}."
            yield RootCause(refusal.code, row.label, message, (), row.target or node.id)
