"""What a Workspace answers about passes, history and nodes. Plain data, like `view`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from foldlight_passes.data.costs import Cost
from foldlight_passes.data.options import Options
from foldlight_passes.data.results import DIFFERENT, Comparison
from foldlight_passes.data.speed import Benchmark
from foldlight_passes.data.steps import Accuracy, Effect, Request
from foldlight_passes.data.trace import Trace
from foldlight_passes.data.view import Highlight, Role, ViewUpdate
from foldlight_passes.support.wording import plural


class RuleInfo(NamedTuple):
    """A rule's name and its entry in the manual."""

    name: str
    doc: str


class PassInfo(NamedTuple):
    """A pass and its rules. One that is not `default` runs only when it is asked for."""

    name: str
    doc: str
    rules: tuple[RuleInfo, ...]
    default: bool


class Mention(NamedTuple):
    """A node that a sentence names. The window shows it as the picture does."""

    text: str  # as it stands in the sentence
    op: str
    name: str
    id: int  # 0 if the node is gone, and nothing like it has taken its place


@dataclass(frozen=True)
class Preview:
    """What a pass would do if it ran now."""

    count: int  # of the rewrites that the pass would make
    first: str  # what the first of them would do
    highlight: Highlight
    refusal: str = ""  # if it would make none: what stops the rule that came nearest
    next: str = ""  # the rule and the site of the first, as in "apply `fold` to Sqrt `root`"
    mentions: tuple[Mention, ...] = ()  # the node that `next` names


@dataclass(frozen=True)
class Change:
    """One step of the history, as scripts and the window see it."""

    position: int  # of the history, once it is applied
    rule: str
    summary: str
    nodes: int
    bytes: int  # of constants
    is_rewrite: bool  # False for an option or a hand edit
    accuracy: Accuracy
    subject: str = ""  # where a rule was applied: a node's operator and name, or another name


class EntryInfo(NamedTuple):
    """One row of the history: the steps from `start` to `end`, and the model after them."""

    title: str
    start: int
    end: int
    nodes: int
    bytes: int
    summary: str
    note: str
    subject: str = ""  # a few words that tell it from other entries of the same title
    effect: Effect = Effect.NONE


class BranchInfo(NamedTuple):
    """A line of steps that was left by an undo, and can be returned to."""

    fork: int  # the position at which it leaves the present line
    title: str
    nodes: int
    bytes: int


class Link(NamedTuple):
    """Something to click."""

    id: int
    text: str


@dataclass(frozen=True)
class Status:
    """All that the panels show of the present step. The engine sends it after each command."""

    position: int = 0
    nodes: int = 0
    bytes: int = 0
    entries: tuple[EntryInfo, ...] = ()  # the first stands for the file
    branches: tuple[BranchInfo, ...] = ()
    options: Options = field(default_factory=Options)
    passes: tuple[PassInfo, ...] = ()
    problems: tuple[Link, ...] = ()
    editable: bool = True  # False with a problem that stops the passes, and within a trace
    saved: bool = True
    faults: tuple[str, ...] = ()  # a sentence for each rule that failed
    mentions: tuple[Mention, ...] = ()  # in the summary of the last step
    trace: Trace | None = None  # of onnxruntime, while its steps are the end of the history
    trace_start: int = 0

    @property
    def reference(self) -> int:
        """The position that checks compare with: the original, or the last change of meaning."""
        ends = (entry.end for entry in self.entries if entry.effect is Effect.MEANING)
        return max((end for end in ends if end <= self.position), default=0)

    @property
    def is_in_trace(self) -> bool:
        return self.trace is not None and self.position > self.trace_start


class Row(NamedTuple):
    """One line of an answer. A click on it selects `target`, or else goes to `position`.

    With both, the step at `position` removed the target, and a click goes to just before that.
    """

    label: str
    text: str
    target: int = 0  # the id of a node or value
    position: int = 0  # of the history
    detail: str = ""  # a second line, such as the type of a value
    folded: tuple[Row, ...] = ()  # shown below it once the user opens it
    is_attribute: bool = False  # a click edits the attribute that the label names


class InputRow(NamedTuple):
    """What an explanation says of one input of its node."""

    label: str
    text: str
    target: int  # what a click on it selects
    is_constant: bool


class Section(NamedTuple):
    """A titled group of rows in the inspector."""

    title: str
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Details:
    """What the inspector shows of a node, a value or the whole model."""

    id: int
    title: str
    subtitle: str
    sections: tuple[Section, ...]
    documentation: str = ""
    is_markdown: bool = False  # ONNX wrote the documentation; that of a model is plain text


@dataclass(frozen=True)
class RootCause:
    """One reason why a node does not fold. docs/causes.md lists the codes."""

    code: str
    subject: str
    message: str
    path: tuple[Link, ...]  # nodes, from the cause to the node asked about
    source: int = 0  # the input or node that it is about
    is_in_sentence: bool = False  # the explanation's sentence already says what `message` does
    is_observed: bool = False  # onnxruntime said so itself; all else about it is inferred


@dataclass(frozen=True)
class Remedy:
    """Options, and perhaps passes, that remove a node. They were tried before they were offered."""

    message: str
    steps: tuple[Request, ...]
    folds: int  # how many more nodes go with it
    passes: tuple[str, ...] = ()  # to run afterwards, if the default ones are not meant

    @property
    def option_flags(self) -> list[str]:
        return [flag for step in self.steps for flag in step.flags]

    @property
    def flags(self) -> list[str]:
        flags = self.option_flags
        return [*flags, "--passes", ",".join(self.passes)] if self.passes else flags


@dataclass(frozen=True)
class Explanation:
    """Whether one node folds, and why."""

    id: int
    node: str
    op: str
    outputs: tuple[str, ...]
    verdict: Literal["foldable", "blocked"]
    sentence: str
    causes: tuple[RootCause, ...]
    inputs: tuple[InputRow, ...]
    works_on_data: bool = False
    later: str = ""  # what another pass would do about it
    remedies: tuple[Remedy, ...] = ()
    patterns: tuple[Row, ...] = ()  # the fusions that it is nearly part of, by their rules
    later_pass: str = ""  # the one that `later` names, if it rewrites this very node
    refusals: tuple[Row, ...] = ()  # of the other rules that are about this node
    nearest_refusal: str = ""  # the text of the row among all those that came nearest to a rewrite

    @property
    def lead(self) -> str:
        """The most useful answer. That a Transpose works on real data is none."""
        if not self.works_on_data:
            return self.sentence
        return self.later or self.nearest_refusal or self.sentence


@dataclass(frozen=True)
class RuntimeExplanation:
    """What onnxruntime does with one node, and why."""

    id: int
    node: str
    op: str
    fate: Literal["folded", "fused", "removed", "kept"]
    sentence: str
    optimizer: str = ""  # the transformer that takes the node away
    step: int = 0  # of the trace, counted from 1
    causes: tuple[RootCause, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    replaces: tuple[Row, ...] = ()  # if onnxruntime made the node
    may_go: bool = False  # remedies are worth trying


class Leftover(NamedTuple):
    """Nodes that another optimizer leaves, and one of our rules removes."""

    rule: str
    operators: str  # such as "24 Reshape and 12 Transpose"
    nodes: tuple[int, ...]
    remedy: Remedy


class ControlFlow(NamedTuple):
    """An If, a Loop or a Scan that the passes leave."""

    id: int
    op: str
    name: str
    cause: str
    remedy: Remedy | None


@dataclass(frozen=True)
class Blocker:
    """One root cause, with the ids of all the nodes that it holds back."""

    code: str
    subject: str
    nodes: tuple[int, ...]
    source: int
    needs: str = ""  # continues "they need ..."
    remedy: Remedy | None = None  # only once the blockers have been ranked

    @property
    def sentence(self) -> str:
        return f"To fold, {plural(len(self.nodes), 'node needs', 'nodes need')} {self.needs}."


class BeforeAndAfter(NamedTuple):
    """The model at two positions of its history."""

    before: ViewUpdate
    after: ViewUpdate
    roles: Mapping[int, Role]  # the taken and dead branches before, and the inlined nodes after
    copies: Mapping[int, int]  # from a node of a branch to the copy that inlining made of it


class Departure(NamedTuple):
    """A node that is gone."""

    op: str
    name: str
    fate: str  # such as "step 3 (fold) replaced it by the constant `c`"
    position: int  # the last at which it was there
    id: int


class DiffKind(StrEnum):
    """How a node differs. The values are fields of the JSON of `foldlight diff`."""

    REMOVED = "removed"
    ADDED = "added"
    CHANGED = "changed"


class DiffEntry(NamedTuple):
    """A node that differs between two models."""

    kind: DiffKind
    op: str
    name: str
    note: str = ""  # what changed
    left: int = 0  # its id in each model, or 0
    right: int = 0


@dataclass(frozen=True)
class ModelDiff:
    """All that differs between two models."""

    matches: Mapping[int, int]  # of nodes, from the first model to the second
    entries: tuple[DiffEntry, ...]
    interface: tuple[str, ...]  # a sentence for each input, output or opset that differs
    weights: tuple[str, ...]
    outputs: Comparison

    @property
    def differs(self) -> bool:
        has_other_structure = bool(self.entries or self.interface or self.weights)
        return has_other_structure or self.outputs.verdict == DIFFERENT

    def __str__(self) -> str:
        kinds = Counter(entry.kind for entry in self.entries)
        same = len(self.matches) - kinds[DiffKind.CHANGED]
        counts = ", ".join(f"{kinds[kind]:,} {kind}" for kind in DiffKind)
        return f"Nodes: {same:,} the same, {counts}. {self.outputs}"


class Inventory(NamedTuple):
    """What a model is made of, for the table of a comparison."""

    nodes: int
    functions: int
    bytes: int  # of its constants
    opsets: Mapping[str, int]
    operators: Mapping[str, int]
    cost: Cost | None  # None if the sizes of its inputs cannot be found
    sizes: str  # those that the cost assumes


class Frame(NamedTuple):
    """One entry of the history, as a walkthrough shows it."""

    entry: EntryInfo
    view: ViewUpdate
    before: Highlight
    after: Highlight
    doc: str


class Handover(NamedTuple):
    """All that a walkthrough says of a history, for someone who was not there."""

    frames: list[Frame]
    position: int  # the end of the user's own steps, which the rest is about
    before: Inventory
    after: Inventory
    comparison: Comparison
    benchmark: Benchmark | str  # or why there is none
    versions: Mapping[str, str]
