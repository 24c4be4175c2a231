"""The one table of hand edits, and what their forms and previews show.

The flags, `Workspace.edit` and the table in docs/editing.md are all made from `EDITS`. The folder
`hand_edits/` carries them out.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from foldlight_passes.data.steps import Effect, HandEdit
from foldlight_passes.data.view import Highlight
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest


@dataclass(frozen=True)
class EditKind:
    """One row of the table of hand edits."""

    name: str  # its flag, without the dashes
    value_form: str  # such as OLD=NEW; empty if the flag takes no value
    effect: Effect
    help: str
    gathers: bool = False  # several of these flags in a row make one step
    needs_inlining: bool = False  # it cannot look into functions, so they are inlined first

    def of(self, *values: str) -> HandEdit:
        """Make the step."""
        return HandEdit(self.name, values, self.effect)


ADD_OUTPUT = EditKind(
    "add-output", "VALUE", Effect.INTERFACE, "Make a value an output too", gathers=True
)
DROP_OUTPUT = EditKind(
    "drop-output",
    "NAME",
    Effect.INTERFACE,
    "Drop an output, with the nodes and inputs that only it needs",
    gathers=True,
)
START_AT = EditKind(
    "start-at",
    "VALUE",
    Effect.MEANING,
    "Make a value an input, and remove what only served to compute it",
    gathers=True,
)
END_AT = EditKind(
    "end-at",
    "VALUE",
    Effect.MEANING,
    "Make these values the only outputs, and remove what they do not need",
    gathers=True,
)
RENAME = EditKind(
    "rename",
    "OLD=NEW",
    Effect.INTERFACE,
    "Rename an input, an output or another value; if none has that name, a node or a symbol",
)
RENAME_NODE = EditKind("rename-node", "OLD=NEW", Effect.NONE, "Rename a node")
RENAME_SYMBOL = EditKind(
    "rename-symbol", "OLD=NEW", Effect.INTERFACE, "Rename a symbolic dimension"
)
OPEN_DIM = EditKind(
    "open-dim",
    "INPUT:AXIS=SYMBOL",
    Effect.MEANING,
    "Let a fixed dimension have any length, and follow it through the graph",
    gathers=True,
    needs_inlining=True,
)
BYPASS = EditKind(
    "bypass",
    "NODE",
    Effect.MEANING,
    "Remove a node, and let its readers read its input. Of several, it is the first that has the "
    "result's type and is no constant",
    gathers=True,
)
DELETE = EditKind(
    "delete",
    "NODE",
    Effect.MEANING,
    "Remove a node, with all nodes and outputs that depend on it",
    gathers=True,
)
CONNECT = EditKind(
    "connect",
    "NODE:INPUT=VALUE",
    Effect.MEANING,
    "Let an input of a node read another value. INPUT counts from 0, or is the operator's name "
    "for it. With no VALUE it is left out",
)
SET = EditKind(
    "set",
    "NODE:ATTRIBUTE=VALUE",
    Effect.MEANING,
    "Set an attribute. With no VALUE it goes back to its default",
)
CONSTANT = EditKind(
    "constant",
    "NAME=VALUE",
    Effect.MEANING,
    "Give a constant other data: typed, such as [1, 2], or from a FILE.npy",
)
REPLACE = EditKind(
    "replace",
    "TEXT [NODE …]",
    Effect.MEANING,
    "Replace nodes by statements in ONNX text; by default the nodes whose results it defines",
)
METADATA = EditKind(
    "metadata",
    "KEY=VALUE",
    Effect.NONE,
    "Set an entry of the model's metadata, or its doc_string, producer_name, producer_version, "
    "domain or model_version. With no VALUE it is removed",
    gathers=True,
)
OPSET = EditKind("opset", "N", Effect.NONE, "Raise the opset, and convert the nodes that differ")
FP16 = EditKind(
    "fp16",
    "",
    Effect.PRECISION,
    "Compute in float16 where that is safe. It loses accuracy",
    needs_inlining=True,
)
INT8 = EditKind(
    "int8",
    "",
    Effect.PRECISION,
    "Quantize the matrix products with constant weights to 8 bits, dynamically. It loses accuracy",
    needs_inlining=True,
)

EDITS = (
    ADD_OUTPUT, DROP_OUTPUT, START_AT, END_AT, RENAME, RENAME_NODE, RENAME_SYMBOL, OPEN_DIM,
    BYPASS, DELETE, CONNECT, SET, CONSTANT, REPLACE, METADATA, OPSET, FP16, INT8,
)  # fmt: skip
_BY_NAME = {kind.name: kind for kind in EDITS}

# These are fields of the model itself, and no entries of its metadata.
MODEL_FIELDS = ("doc_string", "producer_name", "producer_version", "domain", "model_version")


def find_edit(name: str) -> EditKind:
    if name not in _BY_NAME:
        raise FoldlightError(f"There is no edit '{name}'.{suggest(name, _BY_NAME)}")
    return _BY_NAME[name]


@dataclass(frozen=True)
class EditPreview:
    """What hand edits would do."""

    summary: str
    effect: Effect
    highlight: Highlight


class Named(NamedTuple):
    """A node or a value, as an edit's form offers it."""

    reference: str  # by which an edit finds it: its name, or `#id` if that is not its alone
    label: str  # its name
    detail: str = ""  # its type or its operator


class AttributeField(NamedTuple):
    """An attribute that can be edited."""

    name: str
    type: str  # such as "int" or "list of floats"
    text: str  # its present value, as it would be typed; empty if it is not set
    default: str
    help: str = ""
    choices: tuple[str, ...] = ()


class InputSlot(NamedTuple):
    """An input of a node, which can be connected to another value."""

    position: int
    name: str
    value: str  # the name of what it reads; empty if it is left out


class ConstantField(NamedTuple):
    """A constant that can be replaced."""

    constant: Named
    text: str  # its elements, if they are few


class FixedLength(NamedTuple):
    """A dimension of one of the model's inputs that can be opened."""

    input: Named
    axis: int
    length: int
    rank: int


@dataclass(frozen=True)
class EditSubject:
    """All that the forms of the hand edits need to know of a selection and its model."""

    nodes: tuple[Named, ...] = ()
    values: tuple[Named, ...] = ()  # that are selected themselves
    entering: tuple[Named, ...] = ()  # the data that the nodes read, but for the model's inputs
    leaving: tuple[Named, ...] = ()  # the data that they compute for others
    attributes: tuple[AttributeField, ...] = ()  # of a single node
    slots: tuple[InputSlot, ...] = ()
    constants: tuple[ConstantField, ...] = ()
    inputs: tuple[Named, ...] = ()  # from here on: of the model
    outputs: tuple[Named, ...] = ()
    symbols: tuple[str, ...] = ()
    fixed_lengths: tuple[FixedLength, ...] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    opset: int = 0
    newest_opset: int = 0
