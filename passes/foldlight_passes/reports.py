"""What a Workspace answers about passes, history and nodes. Plain data, like `view`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from foldlight_passes.options import Options
from foldlight_passes.view import Highlight


class Setting(NamedTuple):
    """An option of the command line, without its dashes."""

    name: str
    value: str = ""

    @property
    def flags(self) -> list[str]:
        return [f"--{self.name}", self.value] if self.value else [f"--{self.name}"]


class RuleInfo(NamedTuple):
    name: str
    doc: str


class PassInfo(NamedTuple):
    name: str
    doc: str
    rules: tuple[RuleInfo, ...]
    default: bool


@dataclass(frozen=True)
class Preview:
    count: int  # of the rewrites that the pass would make
    first: str  # what the first of them would do
    highlight: Highlight


@dataclass(frozen=True)
class Change:
    """One rewrite or setting of the history."""

    position: int  # of the history, once it is applied
    rule: str
    summary: str
    nodes: int
    bytes: int  # of constants


class StepInfo(NamedTuple):
    title: str
    start: int
    end: int
    nodes: int
    bytes: int
    summary: str
    note: str


class BranchInfo(NamedTuple):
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
    position: int = 0
    nodes: int = 0
    bytes: int = 0
    steps: tuple[StepInfo, ...] = ()  # the first stands for the file
    branches: tuple[BranchInfo, ...] = ()
    options: Options = field(default_factory=Options)
    passes: tuple[PassInfo, ...] = ()
    problems: tuple[Link, ...] = ()
    editable: bool = True
    saved: bool = True
    faults: tuple[str, ...] = ()


class Row(NamedTuple):
    label: str
    text: str
    target: int = 0  # what a click on it selects


class Section(NamedTuple):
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


@dataclass(frozen=True)
class RootCause:
    code: str
    subject: str
    message: str
    path: tuple[Link, ...]  # nodes, from the cause to the node asked about
    source: int = 0  # the input or node that it is about


@dataclass(frozen=True)
class Remedy:
    message: str
    settings: tuple[Setting, ...]
    folds: int

    @property
    def flags(self) -> list[str]:
        return [flag for setting in self.settings for flag in setting.flags]


@dataclass(frozen=True)
class Explanation:
    id: int
    node: str
    op: str
    outputs: tuple[str, ...]
    verdict: str  # "foldable" or "blocked"
    sentence: str
    causes: tuple[RootCause, ...]
    inputs: tuple[Row, ...]  # what each input is
    later: str = ""  # what another pass would do about it
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True)
class Blocker:
    code: str
    subject: str
    nodes: tuple[int, ...]
    source: int


class Departure(NamedTuple):
    """A node that is gone."""

    name: str
    sentence: str
    position: int  # the last at which it was there
    id: int
