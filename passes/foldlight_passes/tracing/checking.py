"""Whether onnxruntime's optimizations change a model's outputs, and which one is to blame."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Comparison, InputSpec, RunOptions
from foldlight_passes.data.trace import OptimizerCheck, TraceOptions
from foldlight_passes.explain.patterns import nearest, sources
from foldlight_passes.model.graph import Node
from foldlight_passes.ort.exports import for_running, tag_of
from foldlight_passes.runs.baseline import NO_BASELINE, Baseline, find_baseline
from foldlight_passes.runs.checks.checking import Check
from foldlight_passes.runs.runner import Runner
from foldlight_passes.support.wording import listing, quote
from foldlight_passes.tracing.faults import Judge, Sample, WrongValue
from foldlight_passes.tracing.workbench import Workbench

_NEARBY_NODES = 12
_FEW_STEPS = 0.03  # of a tensor's largest value, with 8 bits


class Checked(NamedTuple):
    report: OptimizerCheck
    sample: Sample | None = None  # one on which the fault shows


def check_optimizer(runner: Runner, inputs: InputSpec, options: TraceOptions) -> Checked:
    options.require_valid()
    stepper = runner.stepper
    plain = runner.subject(options=RunOptions(options.device))
    try:
        baseline = find_baseline(plain, inputs, thorough=True)
    except NO_BASELINE as error:
        sentence = "The model does not run even with onnxruntime's optimizations off."
        return Checked(OptimizerCheck(Comparison(NOT_CHECKED, str(error)), sentence))
    comparison = Check(plain, baseline).against(plain._replace(optimize=True, level=options.level))
    if comparison.after is None:  # the plain model ran, so this is the optimizer's doing
        comparison = replace(comparison, verdict=DIFFERENT)
    if comparison.verdict != DIFFERENT:
        sentence = "This check found no output that onnxruntime's optimizations change."
        return Checked(OptimizerCheck(comparison, sentence))
    serialize = for_running(stepper.driver.analysis)
    with closing(Workbench(stepper, serialize, plain.device, options.level)) as bench:
        return _blame(runner, bench, _samples(baseline, comparison), comparison)


def _samples(baseline: Baseline, comparison: Comparison) -> list[Sample]:
    """Keep only the outputs that differ: a random one would fail every test."""
    wrong = {each.output for each in comparison.differences if each.verdict == DIFFERENT}
    return [
        Sample(case.feeds, {name: case.outputs[name] for name in wrong}) for case in baseline.cases
    ]


def _blame(
    runner: Runner, bench: Workbench, samples: list[Sample], comparison: Comparison
) -> Checked:
    stepper = runner.stepper
    judge = Judge(bench, samples, stepper.monitor)
    suspect = judge.suspect(()) if judge.is_broken() else None
    if suspect is None:
        sentence = "No transformer that can be switched off is to blame."
        return Checked(OptimizerCheck(comparison, sentence))
    culprit = suspect.transformer
    if suspect.rule:
        culprit = f"The rule {suspect.rule} of {suspect.transformer}"
    harm = "changes the outputs" if comparison.after else "keeps the model from loading or running"
    sentences = [f"{culprit} {harm}."]
    results = {
        value.name: value for node in stepper.model.graph.ordered() for value in node.results
    }
    wrong = judge.first_difference(suspect, list(results))
    producer = results[wrong.name].producer if wrong else None
    if wrong and producer:
        sentences.append(_where(wrong, producer))
        if _may_be_rounding(wrong, producer):
            sentences.append(
                f"It differs by only {wrong.difference.absolute:.2g}, just behind a quantizer. So "
                "this is probably no fault, but rounding that the quantizer amplifies."
            )
    disable = judge.smallest_cure()
    if disable:
        sentences.append(f"With {listing(disable, 8)} off, the outputs agree.")
    else:
        sentences.append("Switching it off is not enough. Try a lower optimization level.")
    report = OptimizerCheck(
        comparison,
        " ".join(sentences),
        culprit=suspect.transformer,
        rule=suspect.rule,
        tensor=wrong.name if wrong else "",
        node=producer.id if producer else 0,
        disable=tuple(disable),
    )
    telling = (each for each in samples if Judge(bench, [each], stepper.monitor).is_broken())
    return Checked(report, next(telling, None))


def _where(wrong: WrongValue, producer: Node) -> str:
    sentence = f"The first tensor that differs is {quote(wrong.name)}"
    maker = wrong.maker
    if maker is None:
        return f"{sentence}, which is folded into a constant."
    if maker.kind != producer.kind or maker.name != tag_of(producer):
        return f"{sentence}, where onnxruntime has {maker.op} in place of {producer}."
    if producer.bodies:
        return f"{sentence}, from {producer}: look in its body."
    return f"{sentence}, from {producer}, which is still there."


def _may_be_rounding(wrong: WrongValue, producer: Node) -> bool:
    """A number near the middle of two steps of a quantizer can land on either."""
    is_quantized = any("Quantize" in node.op for node in nearest(producer, sources, _NEARBY_NODES))
    found = wrong.difference
    is_small = found.relative <= _FEW_STEPS or found.absolute == 1
    return is_quantized and is_small and not found.has_other_form
