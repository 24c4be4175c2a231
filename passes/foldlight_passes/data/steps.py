"""The kinds of step that a history can hold.

A step says what to do, in enough detail to do it again in another process. Once it is applied it
becomes a `Record`. Code that treats the kinds differently uses `match` and ends with
`assert_never`, so mypy lists every place that a new kind needs.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar


class Accuracy(Enum):
    """What a step promises about the model's outputs."""

    EXACT = "exact"  # every bit stays the same
    ROUNDING = "within rounding"  # the same in real arithmetic, but floats may round differently
    LOSSY = "loses accuracy"  # the model computes with shorter numbers
    NONE = "no promise"  # the outputs may change, as they may with a user's own rule


class Effect(Enum):
    """What a hand edit does to the model's meaning, and so to checks."""

    NONE = auto()
    INTERFACE = auto()  # names, and which values are outputs; checks see through it
    PRECISION = auto()  # checks allow for the error of the shorter numbers
    MEANING = auto()  # the edited model becomes the reference for checks


_ACCURACY_OF = {
    Effect.NONE: Accuracy.EXACT,
    Effect.INTERFACE: Accuracy.EXACT,
    Effect.PRECISION: Accuracy.LOSSY,
    Effect.MEANING: Accuracy.NONE,
}


@dataclass(frozen=True, slots=True)
class ApplyRule:
    """One rewrite: a rule applied at one site, which is a node, a constant or a function."""

    pass_name: str
    rule: str
    site_name: str
    site_id: int  # decides between sites of one name, which different branches may hold
    starts_sweep: bool = False  # the pass looked at the whole model again just before it
    accuracy: Accuracy = Accuracy.NONE  # known once the rule has answered; files do not store it

    @property
    def name(self) -> str:
        return self.rule


@dataclass(frozen=True, slots=True, order=True)
class SetOption:
    """An option and its value, as the command line gives them but without the dashes."""

    name: str
    value: str = ""

    @property
    def accuracy(self) -> Accuracy:
        """An option may narrow the inputs, but for those that remain the outputs are the same."""
        # onnxruntime sums a matrix product in another order once its weight is a constant.
        makes_constants = self.name in ("bind", "freeze-initializers")
        return Accuracy.ROUNDING if makes_constants else Accuracy.EXACT

    @property
    def flags(self) -> list[str]:
        if self.value:
            return [f"--{self.name}", self.value]
        return [f"--{self.name}"]


@dataclass(frozen=True, slots=True)
class HandEdit:
    """A change that the user asks for. `EditKind.of` in `hand_edits.py` makes one."""

    name: str  # its flag, without the dashes
    values: tuple[str, ...]  # as the command line gives them
    effect: Effect
    file: Path | None = None  # that holds the data of a constant
    sha256: str = ""  # of that data, once it has been read

    @property
    def accuracy(self) -> Accuracy:
        return _ACCURACY_OF[self.effect]

    @property
    def flags(self) -> list[str]:
        flag = f"--{self.name}"
        if self.file:
            return _flag_words(flag, [f"{self.values[0]}={self.file}"])
        if self.effect is Effect.PRECISION:
            return [flag, *_flag_words("--keep-float32", self.values)]
        if self.name == "replace":
            return [flag, *self.values]
        return _flag_words(flag, self.values)


def _flag_words(flag: str, values: Iterable[str]) -> list[str]:
    """Repeat a flag for each value. One that starts with a dash would be taken for a flag."""
    words = []
    for value in values:
        words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words


@dataclass(frozen=True, slots=True)
class HoldNode:
    """Protects a node because rewriting it made the model invalid. `optimize` adds this step."""

    node: str
    complaint: str  # what the test of validity said

    name: ClassVar[str] = "hold"
    accuracy: ClassVar[Accuracy] = Accuracy.EXACT


@dataclass(frozen=True, slots=True)
class ChangeModel:
    """A change of the whole model that no rule makes, such as turning weights into inputs."""

    name: str
    accuracy: Accuracy


@dataclass(frozen=True, slots=True)
class RuntimeStep:
    """What one of onnxruntime's transformers does. It is only shown, and no file stores it."""

    name: str

    accuracy: ClassVar[Accuracy] = Accuracy.NONE


Step = ApplyRule | SetOption | HandEdit | HoldNode | ChangeModel | RuntimeStep
Request = SetOption | HandEdit  # the steps that a flag asks for
