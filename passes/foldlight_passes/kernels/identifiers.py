"""Names for generated code. Nothing else of a model's text gets into that code."""

from __future__ import annotations

import builtins
import keyword
import re

from foldlight_passes.model.schemas import names

# The generated code calls these, from numpy.
NUMPY_NAMES = names(
    "arccos arccosh arcsin arcsinh arctan arctanh bool_ ceil cos cosh exp expm1 float32 float64 "
    "floor fmod inf int8 int16 int32 int64 isnan log logaddexp maximum minimum nan rint sign "
    "sin sinh sqrt tan tanh uint8 uint16"
)
LOOP_VARIABLES = ("i", "j", "k", "l", "i5", "i6", "i7", "i8")
_OUR_NAMES = ("copies", "copy", "erf", "fused", "separate")
_RESERVED = frozenset([*NUMPY_NAMES, *LOOP_VARIABLES, *_OUR_NAMES, *keyword.kwlist, *dir(builtins)])
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,11}")
_TELLING_WORDS = ("bias", "weight", "scale", "mask", "ids")


class Identifiers:
    """Hands out names that differ from each other, and from all that Python and our code use."""

    def __init__(self, taken: frozenset[str] = frozenset()) -> None:
        self.taken = set(taken)

    def for_value(self, name: str, fallback: str) -> str:
        """Keep a model's name if it is short and plain. `fallback` must be a word of our own."""
        if _PLAIN.fullmatch(name):
            return self.fresh(name)
        telling = [word for word in _TELLING_WORDS if name.lower().endswith(word)]
        return self.fresh(telling[0] if telling else fallback)

    def fresh(self, wanted: str) -> str:
        name = wanted
        number = 0
        while name in self.taken or name in _RESERVED:
            number += 1
            name = f"{wanted}_{number}"
        self.taken.add(name)
        return name
