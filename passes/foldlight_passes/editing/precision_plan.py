"""Decides which nodes a lower precision leaves in float32, and says why."""

from __future__ import annotations

from functools import cached_property

from foldlight_passes.data.devices import CPU
from foldlight_passes.data.hand_edits import FP16, find_edit
from foldlight_passes.data.precision import (
    Holdout,
    NodeName,
    PrecisionOptions,
    PrecisionPlan,
)
from foldlight_passes.data.results import InputSpec
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.editing import error_budget, node_errors
from foldlight_passes.hand_edits.applying import apply_edit
from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.precision import LOWERINGS, float16
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import FLOAT16
from foldlight_passes.present.layers import ModulePaths
from foldlight_passes.runs.baseline import NO_BASELINE, Baseline, find_baseline
from foldlight_passes.runs.runner import Runner
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import format_error, suggest

_HEADROOM = 2  # other inputs may give larger numbers than those that were measured
_ON_THE_CPU = (
    "On most CPUs onnxruntime computes float16 in float32, so the file gets smaller, and no faster."
)


class Planner:
    """Makes one plan, for a model whose functions have been inlined.

    `last_shown_id` is the highest id that the model had before that.
    """

    def __init__(
        self, runner: Runner, options: PrecisionOptions, inputs: InputSpec, last_shown_id: int
    ) -> None:
        self._stepper = runner.stepper
        self._subject = runner.subject()
        self._device = runner.device(options.device)
        self._options = options
        self._inputs = inputs
        self._last_shown_id = last_shown_id
        self._facts = runner.stepper.driver.analysis
        self._lowering = LOWERINGS[options.precision]
        self._candidates = self._lowering.candidates(self._facts)
        self._remarks: list[str] = []

    def plan(self) -> PrecisionPlan:
        options = self._options
        shown = self._lowering.holdouts(self._facts, self._candidates)
        # These come from outside the graph, so the step must name them.
        named = dict.fromkeys(self._asked_for(), "you chose to keep it")
        if options.precision == FP16.name:
            named = self._without_kernel(shown | named) | self._overflowing() | named
            if self._device == CPU:
                self._remarks.append(_ON_THE_CPU)
        errors: dict[Node, float] = {}
        error = None
        if options.by_node or options.budget is not None:
            errors, error = self._measure(shown, named)
        reasons = {node: why for node, why in (named | shown).items() if node in self._candidates}
        directory = Directory(self._stepper.model)
        kept = [directory.reference(node) for node in reasons if node not in shown]
        step = find_edit(options.precision).of(*kept)
        converted = [node for node in self._candidates if node not in reasons]
        bytes_before = self._stepper.model.constant_bytes
        with self._stepper.driver.trial() as records:
            if converted:
                records.append(apply_edit(self._stepper.driver, step, thorough=False))
            bytes_after = self._stepper.model.constant_bytes
        roles = {node.id: Role.MATCH for node in converted} | {
            node.id: Role.STAYS for node in reasons
        }
        worst_first = sorted(errors, key=lambda node: -errors[node])
        return PrecisionPlan(
            step=step,
            converted=len(converted),
            holdouts=self._holdouts(reasons),
            bytes_before=bytes_before,
            bytes_after=bytes_after,
            highlight=Highlight(
                f"Preview of {step.name}",
                {key: role for key, role in roles.items() if key <= self._last_shown_id},
            ),
            remarks=tuple(self._remarks),
            error=error,
            node_errors={self._name(node): errors[node] for node in worst_first},
        )

    def _name(self, node: Node) -> NodeName:
        return NodeName(node.id if node.id <= self._last_shown_id else 0, node.label, node.op)

    def _holdouts(self, reasons: dict[Node, str]) -> tuple[Holdout, ...]:
        groups: dict[str, list[NodeName]] = {}
        for node in self._candidates:
            if node in reasons:
                groups.setdefault(reasons[node], []).append(self._name(node))
        return tuple(Holdout(reason, tuple(nodes)) for reason, nodes in groups.items())

    # What the user names

    def _asked_for(self) -> list[Node]:
        if not self._options.keep:
            return []
        model = self._stepper.model
        directory = Directory(model)
        paths = ModulePaths(model.graphs())
        modules = {node: ".".join(paths.of(node)) for node in model.graph.walk()}
        nodes: list[Node] = []
        for name in self._options.keep:
            part = f".{name.replace('/', '.').strip('.')}."
            found = [directory.nodes[name]] if name in directory.nodes else self._successors(name)
            found = found or [node for node, path in modules.items() if part in f".{path}."]
            if not found:
                known = [*filter(None, modules.values()), *(node.label for node in modules)]
                raise FoldlightError(
                    f"The model has no node or module '{name}'.{suggest(name, known)}"
                )
            nodes += found
        return nodes

    def _successors(self, name: str) -> list[Node]:
        """A node of the file may have been fused since. Find what took its place."""
        heirs: set[Node] = set()
        for record in self._stepper.history.applied:
            if any(node in heirs or name in (node.name, node.label) for node in record.removed):
                heirs.update(record.added)
        return [node for node in heirs if node.alive]

    # What the device and the runs show

    def _without_kernel(self, kept: dict[Node, str]) -> dict[Node, str]:
        """A node that the device leaves to the CPU in either precision may as well be converted."""
        evaluator = self._stepper.driver.evaluator
        model = self._stepper.model
        reasons = {}
        for node in self._candidates:
            self._stepper.monitor.poll()
            if node in kept:
                continue
            full = list(self._facts.inputs(node))
            slots = float16.half_inputs(node, self._facts)
            half = [
                fact._replace(dtype=FLOAT16) if slot in slots else fact
                for slot, fact in enumerate(full)
            ]
            if evaluator.has_kernel(model, node, half, self._device):
                continue
            is_in_doubt = node.schema is None and not evaluator.has_kernel(model, node, half)
            if is_in_doubt or evaluator.has_kernel(model, node, full, self._device):
                reasons[node] = f"{self._device.name} has no {node.op} for float16"
        return reasons

    @cached_property
    def _baseline(self) -> Baseline:
        """The inputs that a check will use, so that what is planned on them passes it."""
        return find_baseline(self._subject, self._inputs, thorough=True, ordinary=True)

    def _overflowing(self) -> dict[Node, str]:
        halves: dict[Node, list[Value]] = {}
        for node in self._candidates:
            inputs = [node.operand(slot) for slot in float16.half_inputs(node, self._facts)]
            halves[node] = inputs + float16.half_results(node, self._facts)
        values = [value for each in halves.values() for value in each if not value.tensor]
        try:
            peaks = self._stepper.cache.get(
                ("peaks", repr(self._inputs)),
                lambda: node_errors.peaks(
                    self._subject, list(dict.fromkeys(values)), self._baseline.feeds
                ),
            )
        except NO_BASELINE as error:
            self._remarks.append(f"The activations were not measured, and may overflow. {error}")
            return {}
        if not (self._inputs.file or self._inputs.typed):
            self._remarks.append(
                "The activations were measured on generated inputs. Real ones may be larger."
            )
        reason = "a run shows activations near or beyond 65,504, the largest float16"
        return {
            node: reason
            for node, each in halves.items()
            if any(peaks.get(value, 0) * _HEADROOM > float16.LARGEST for value in each)
        }

    def _measure(
        self, shown: dict[Node, str], named: dict[Node, str]
    ) -> tuple[dict[Node, float], float]:
        """Give each node's error, and that of the outputs. What a budget keeps joins `named`."""
        options = self._options
        is_fp16 = options.precision == FP16.name
        measured = [node for node in self._candidates if is_fp16 or node not in shown]
        errors = self._stepper.cache.get(
            ("node errors", options.precision, repr(self._inputs)),
            lambda: node_errors.node_errors(
                self._subject, options.precision, measured, self._baseline.feeds
            ),
        )
        nodes = [node for node in self._candidates if node not in shown and node not in named]
        error_with = error_budget.simulated_error(
            self._subject, self._baseline, self._lowering, nodes
        )
        kept: frozenset[Node] = frozenset()
        if options.budget is not None:
            kept = error_budget.nodes_to_keep(nodes, errors, error_with, options.budget)
            reason = f"the error budget of {format_error(options.budget)} needs it"
            named.update({node: reason for node in nodes if node in kept})
        return errors, error_with(kept)
