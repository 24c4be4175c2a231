"""The names by which users know the symbols in a model's shapes."""

from __future__ import annotations

from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Atom
from foldlight_passes.shapes.open_dims import open_dims


def dimension_names(facts: Facts) -> dict[Atom, str]:
    """For each symbol in the inputs' shapes, the name under which its length is chosen."""
    names = {}
    for name, places in open_dims(facts.model.graph.required_inputs).items():
        for value, axis in places:
            shape = facts[value].shape
            if shape and (atom := dims.as_atom(shape[axis])):
                names[atom] = name
    return names
