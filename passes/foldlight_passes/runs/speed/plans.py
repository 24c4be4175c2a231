"""The ways to optimize a model that tuning chooses among."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldlight_passes.data import options
from foldlight_passes.data.steps import SetOption
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import MERGE_MATMULS, PACK_ATTENTION
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.wording import split_names


class Family(NamedTuple):
    """Fusions that are switched on or off together. They are on unless that measures slower."""

    name: str
    description: str
    rules: frozenset[str]


def _family(name: str, description: str, rules: str) -> Family:
    return Family(name, description, frozenset(split_names(rules)))


# Those that are likely to matter most come first, in case the time runs out.
FAMILIES = (
    _family("attention", "Attention as one operator", "attention, grouped-attention"),
    _family("grouped-attention", "Grouped heads without copies", "grouped-attention"),
    _family("residuals", "Residual additions", "skip-normalization, residual-as-sum"),
    _family("rotary", "Rotary embeddings as one operator", "rotary-embedding"),
    _family(
        "normalizations", "Normalizations as one operator", "layer-normalization, rms-normalization"
    ),
    _family(
        "activations",
        "Activations as one operator",
        "gelu, tanh-gelu, bias-gelu, swish, hard-swish, hard-sigmoid",
    ),
    _family(
        "layers", "Activations and biases inside layers", "activation-into-layer, add-into-gemm"
    ),
    _family(
        "products",
        "Transposes and factors inside products",
        "transpose-into-product, factor-into-product, dequantize-product",
    ),
)


class Extra(NamedTuple):
    """A pass that is off unless it measures faster."""

    pass_: Pass
    description: str
    needs: str  # an operator, without which it has nothing to do


EXTRAS = (
    Extra(PACK_ATTENTION, "Attention with its projections", "MultiHeadAttention"),
    Extra(MERGE_MATMULS, "Sibling MatMuls merged", "MatMul"),
)


class Plan(NamedTuple):
    """The options and the passes that lead from the present model to one candidate."""

    setup: tuple[SetOption, ...]
    disabled: frozenset[str] = frozenset()  # rules
    extras: tuple[Pass, ...] = ()

    @property
    def options(self) -> list[SetOption]:
        if not self.disabled:
            return list(self.setup)
        return [*self.setup, options.DISABLE.set_to(",".join(sorted(self.disabled)))]

    def without(self, family: Family) -> Plan:
        return self._replace(disabled=self.disabled | family.rules)

    def including(self, extra: Extra) -> Plan:
        return self._replace(extras=(*self.extras, extra.pass_))


def first_plan(stepper: Stepper, device: str) -> Plan:
    """Aim at onnxruntime on this device, unless the user has chosen the standard operators."""
    return Plan(tuple(_aiming(stepper, device)))


def _aiming(stepper: Stepper, device: str) -> Iterator[SetOption]:
    present = stepper.model.options
    steps = [record.step for record in stepper.history.applied]
    has_chosen = any(
        isinstance(step, SetOption) and step.name == options.TARGET.name for step in steps
    )
    if present.target != "onnxruntime":
        if has_chosen:
            return
        yield options.TARGET.set_to("onnxruntime")
    if present.target_device != device:
        yield options.TARGET_DEVICE.set_to(device)
