"""What the passes may do, and the one table of the options that change it.

The command line, the Options panel, the remedies of Why and docs/command-line.md are all made from
`OPTIONS`. Setting an option is a step of the history; `steps/options.py` applies it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import SetOption
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest

TARGETS = ("onnx", "onnxruntime")
_DEFAULT_GROWTH_BYTES = 2**20


@dataclass(frozen=True)
class Options:
    """The present value of every option. The model owns it, so undo restores it."""

    target: str = "onnx"
    target_device: str = "cpu"  # where the target onnxruntime is to run, as a device's id
    max_growth: float | None = None  # bytes; None is 1 MiB or 1% of the model, whichever is more
    fold_quantized: bool = False
    trust_stored_shapes: bool = False
    exact: bool = False  # allow only the rewrites that keep every bit of every result
    protected: frozenset[int] = frozenset()  # ids of nodes
    held: tuple[tuple[int, str], ...] = ()  # of those, the ones that would break the model, and how
    disabled: frozenset[str] = frozenset()  # names of passes and rules
    skipped: frozenset[tuple[str, int]] = frozenset()  # a rule's name, and the id of a site
    order: tuple[str, ...] = ()  # names of passes; those left out keep their usual place after

    def protection(self, node: int, subject: str) -> str:
        """Say why no pass may change a protected node, which is called `subject`."""
        if complaint := dict(self.held).get(node):
            return f"rewriting {subject} would leave a model that is not valid ({complaint})"
        return f"{subject} is protected"

    def growth_limit(self, model_bytes: int) -> float:
        """How many bytes all folds together may add to a model of this size."""
        if self.max_growth is None:
            return max(_DEFAULT_GROWTH_BYTES, model_bytes // 100)
        return self.max_growth


class Switch(NamedTuple):
    """Makes an option one that is on or off. It needs no code of its own, and gets a checkbox."""

    field: str  # of `Options`
    when_on: str  # the step's summary
    when_off: str
    changes_facts: bool = False  # shapes must be inferred again

    def is_on(self, options: Options) -> bool:
        return bool(getattr(options, self.field))


class Cure(NamedTuple):
    """Makes an option a remedy that Why tries. The texts may hold `{subject}` and `{value}`."""

    cause: Cause
    action: str  # what the user would do
    price: str = ""  # what the user would lose
    shared_price: str = ""  # in place of `price`, if a remedy sets the option several times


@dataclass(frozen=True)
class Option:
    """One row of the table of options."""

    name: str  # its flag, without the dashes
    help: str
    value_form: str = ""  # such as DIM=N; empty if it takes no value
    label: str = ""  # of its control in the Options panel
    is_flag: bool = True  # False if only the window and `Workspace.set` offer it
    narrows_inputs: bool = False  # the model accepts fewer inputs afterwards
    switch: Switch | None = None
    cure: Cure | None = None

    def set_to(self, value: str = "") -> SetOption:
        """Make the step. With no value, a switch is turned on."""
        return SetOption(self.name, value)


TARGET = Option(
    "target",
    "Which operators the result may use: the standard ones of its opset (the default), or "
    "onnxruntime's own too",
    value_form="|".join(TARGETS),
    label="Target",
    cure=Cure(
        Cause.TARGET,
        action="set the target to {value}",
        price="only onnxruntime then runs the model",
    ),
)
TARGET_DEVICE = Option(
    "target-device",
    "The device whose kernels the target onnxruntime may use",
    value_form="ID",
    is_flag=False,
)
PIN = Option(
    "pin",
    "Fix a symbolic dimension. INPUT:AXIS names one that has no symbol",
    value_form="DIM=N",
    narrows_inputs=True,
    cure=Cure(
        Cause.SYMBOLIC_DIM,
        action="pin {subject} to {value}",
        price="the model then accepts only that length",
        shared_price="the model then accepts only those lengths",
    ),
)
BIND = Option(
    "bind",
    "Make an input a constant",
    value_form="INPUT=VALUE",
    narrows_inputs=True,
    cure=Cure(
        Cause.RUNTIME_INPUT,
        action="bind {subject} to {value}",
        price="{subject} is then no longer an input",
    ),
)
PROTECT = Option("protect", "Let no pass change this node", value_form="NODE")
UNPROTECT = Option(
    "unprotect",
    "Let passes change a protected node again",
    value_form="NODE",
    cure=Cure(Cause.PROTECTED, action="unprotect {subject}", price="every pass may then change it"),
)
MAX_GROWTH = Option(
    "max-growth",
    "How much all folds together may add to the file, such as 2MB or 2 MiB. The default is 1 MiB "
    "or 1% of the model, whichever is more",
    value_form="SIZE|none",
    label="Growth limit",
    cure=Cure(Cause.TOO_LARGE, action="set the growth limit to {value}"),
)
FREEZE_INITIALIZERS = Option(
    "freeze-initializers",
    "Treat initializers that are also inputs as constants",
    label="Freeze Initializers",
    narrows_inputs=True,
    cure=Cure(
        Cause.OVERRIDABLE_INITIALIZER,
        action="freeze the initializers",
        price="callers can then no longer override them",
    ),
)
EXACT = Option(
    "exact",
    "Allow only the rewrites that keep every bit of the results",
    label="Exact rewrites only",
    switch=Switch(
        "exact",
        when_on="Only rewrites that keep every bit of the results are allowed from here on.",
        when_off="Rewrites may round differently again.",
    ),
)
FOLD_QUANTIZED = Option(
    "fold-quantized",
    "Fold DequantizeLinear of weights, which stores them as floats",
    label="Fold quantized weights",
    switch=Switch(
        "fold_quantized",
        when_on="Quantized weights may now be folded.",
        when_off="Quantized weights stay quantized.",
    ),
    cure=Cure(
        Cause.QUANTIZATION, action="fold quantized weights", price="they are then stored as floats"
    ),
)
TRUST_STORED_SHAPES = Option(
    "trust-stored-shapes",
    "Rely on the shapes that are stored in the file, though they are often out of date",
    label="Trust stored shapes",
    switch=Switch(
        "trust_stored_shapes",
        when_on="The shapes stored in the file are now trusted.",
        when_off="The shapes stored in the file are no longer trusted.",
        changes_facts=True,
    ),
    cure=Cure(
        Cause.UNKNOWN_SHAPE,
        action="trust the stored shapes",
        price="the model is then wrong wherever they are stale",
    ),
)
DISABLE = Option("disable", "Switch off these passes or rules", value_form="A,B")
ENABLE = Option("enable", "Switch these passes or rules on again", value_form="A,B", is_flag=False)
ORDER = Option("order", "Run these passes first, in this order", value_form="A,B", is_flag=False)
SKIP = Option(
    "skip",
    "Leave out one rewrite: that of this rule at this node, constant or function",
    value_form="RULE=NAME",
    is_flag=False,
)
UNSKIP = Option("unskip", "Offer all skipped rewrites again", is_flag=False)

OPTIONS = (
    TARGET, TARGET_DEVICE, PIN, BIND, PROTECT, UNPROTECT, MAX_GROWTH, FREEZE_INITIALIZERS,
    EXACT, FOLD_QUANTIZED, TRUST_STORED_SHAPES, DISABLE, ENABLE, ORDER, SKIP, UNSKIP,
)  # fmt: skip
_BY_NAME = {option.name: option for option in OPTIONS}


def find_option(name: str) -> Option:
    if name not in _BY_NAME:
        raise FoldlightError(f"There is no option '{name}'.{suggest(name, _BY_NAME)}")
    return _BY_NAME[name]


def subject_and_value(step: SetOption) -> tuple[str, str]:
    """Split `batch=1` into its two sides. A node's name is all subject, and a size all value."""
    option = find_option(step.name)
    if "=" in option.value_form:
        subject, _, value = step.value.rpartition("=")
        return subject, value
    if option.value_form == "NODE":
        return step.value, ""
    return "", step.value
