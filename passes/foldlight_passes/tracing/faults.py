"""Finds the transformer of onnxruntime, and the rule in it, that breaks a model."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.data.results import DIFFERENT, Difference
from foldlight_passes.formats.load import load
from foldlight_passes.model.graph import Node
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.ort.packed import Deployment, Feeds, Outputs
from foldlight_passes.runs.compare import difference
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.tracing.workbench import Workbench

# The log names no rule within a RuleBasedTransformer. A name that onnxruntime lacks does no harm.
RULES = (
    "EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout",
    "ExpandElimination", "CastElimination", "CastChainElimination", "PreShapeNodeElimination",
    "NoopElimination", "DivMulFusion", "FuseReluClip", "GemmSumFusion", "GemmTransposeFusion",
    "NotWhereFusion", "ConvAddFusion", "ConvMulFusion", "ConvBNFusion", "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion", "LabelEncoderFusion", "ClipQuantRewrite",
    "ReluQuantRewrite",
)  # fmt: skip
_MOST_DISABLED = 8


class Sample(NamedTuple):
    """Inputs, and the right values of the outputs that go wrong."""

    feeds: Feeds
    expected: Outputs


class Suspect(NamedTuple):
    """The first transformer after which the model is broken."""

    transformer: str
    rule: str  # empty unless switching this one rule off is enough
    others: frozenset[str]  # the transformers that were off when it showed


class WrongValue(NamedTuple):
    name: str
    maker: Node | None  # in onnxruntime's graph
    difference: Difference


class Judge:
    """Tells whether one model is right with some transformers off."""

    def __init__(self, bench: Workbench, samples: Sequence[Sample], monitor: Monitor) -> None:
        self.bench = bench
        self.samples = samples
        self._monitor = monitor
        self._verdicts: dict[frozenset[str], bool] = {}

    def is_broken(self, disabled: Collection[str] = ()) -> bool:
        key = frozenset(disabled)
        if key not in self._verdicts:
            self._monitor.report(f"Switching optimizers off: attempt {len(self._verdicts) + 1}")
            self._verdicts[key] = self._fails(self.bench.deployment(sorted(key)))
        return self._verdicts[key]

    def _fails(self, model: Deployment) -> bool:
        try:
            runs = self.bench.run(model, (sample.feeds for sample in self.samples))
        except RunFailed:
            return True
        return any(
            difference(name, right, outputs[name]).verdict == DIFFERENT
            for sample, outputs in zip(self.samples, runs, strict=True)
            for name, right in sample.expected.items()
        )

    def suspect(self, disabled: Collection[str]) -> Suspect | None:
        """Bisect the transformers that change the model while these are off."""
        log = self.bench.attempt(self.bench.deployment(disabled), saved=False, logged=True).log
        if log.unfinished:
            return self._narrowed(log.unfinished, frozenset(disabled))
        active = [name for name in log.active if name not in disabled]

        def off_after(count: int) -> frozenset[str]:
            return frozenset({*log.ran, *disabled}.difference(active[:count]))

        if not active or self.is_broken(off_after(0)):
            return None
        good = 0
        bad = len(active)
        while bad - good > 1:
            middle = (good + bad) // 2
            if self.is_broken(off_after(middle)):
                bad = middle
            else:
                good = middle
        return self._narrowed(active[bad - 1], off_after(bad))

    def _narrowed(self, transformer: str, others: frozenset[str]) -> Suspect:
        rules = [rule for rule in RULES if rule not in others] if "RuleBased" in transformer else []
        if not rules or self.is_broken(others.union(rules)):
            return Suspect(transformer, "", others)
        while len(rules) > 1:
            half = rules[: len(rules) // 2]
            rules = rules[len(half) :] if self.is_broken(others.union(half)) else half
        is_enough = not self.is_broken(others.union(rules))
        return Suspect(transformer, rules[0] if is_enough else "", others)

    def smallest_cure(self) -> list[str]:
        """Switch suspects off until the model is right: another may step in for one that is off.

        Then drop those that are not needed. It gives none if no set was found.
        """
        disabled: list[str] = []
        while self.is_broken(disabled):
            suspect = self.suspect(disabled)
            name = suspect and (suspect.rule or suspect.transformer)
            if not name or name in disabled or len(disabled) == _MOST_DISABLED:
                return []
            disabled.append(name)
        for name in list(disabled):
            fewer = [other for other in disabled if other != name]
            if not self.is_broken(fewer):
                disabled = fewer
        return disabled

    def first_difference(self, suspect: Suspect, names: Sequence[str]) -> WrongValue | None:
        """Of these values, in their order, find the first that the suspect makes wrong.

        Its graph is saved first and tapped then, since an output would keep a fusion from applying.
        """
        bench = self.bench
        graph = bench.attempt(bench.deployment(sorted(suspect.others))).graph
        if graph is None:
            return None
        feeds = [sample.feeds for sample in self.samples]
        try:
            wrong = bench.run(bench.with_outputs(graph, names), feeds)
            right = bench.run(bench.with_outputs(bench.source, wrong[0]), feeds)
        except RunFailed:
            return None
        for name in names:
            for before, after in zip(right, wrong, strict=True):
                if name not in before or name not in after:
                    continue
                found = difference(name, before[name], after[name])
                if found.verdict == DIFFERENT:
                    return WrongValue(name, _maker_of(name, graph), found)
        return None


def _maker_of(name: str, graph: Path) -> Node | None:
    return next(value.producer for value in load(graph).graph.values() if value.name == name)
