"""Opens fixed dimensions of the inputs, and follows them through the graph.

An export at one size has that size written into Reshape targets, constants and the like. The inputs
get their symbols, and then the nodes are visited in order, each with its shapes from before and
those that are inferred now. `follower.py` mends the nodes that still hold the old length.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from foldlight_passes.data.hand_edits import OPEN_DIM
from foldlight_passes.hand_edits.directory import Directory, wrong_form
from foldlight_passes.hand_edits.labels import require_symbol
from foldlight_passes.hand_edits.open_dim.follower import Follower
from foldlight_passes.hand_edits.open_dim.lengths import Lengths, Place
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.model import Model
from foldlight_passes.model.schemas import RESHAPING
from foldlight_passes.shapes.type_protos import declared
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import counted, listing, plural, quote, suggest

_MOST_REMARKS = 4


def open_dims(work: Surgery, texts: Sequence[str], poll: Callable[[], None]) -> str:
    places = read_places(work.model, texts)
    lengths = Lengths(work)
    for place in places:
        lengths.open(place)
    Follower(work, lengths, poll).follow()
    sentence = f"Opened {listing(f'{place} as {quote(place.symbol)}' for place in places)}."
    if others := [place for place in lengths.opened if place not in places]:
        sentence += f" Also opened {listing(map(str, others))}, which must have the same length."
    mended = [
        *dict.fromkeys(work.edited),
        *(node for node in work.removed if node.kind in RESHAPING),
    ]
    if mended:
        operators = counted(node.op for node in mended)
        sentence += f" Rewrote {plural(len(mended), 'node')} that held the old length: {operators}."
    remarks = [*dict.fromkeys(lengths.remarks), left_fixed(work.model, places[0])]
    return " ".join(filter(None, [sentence, *remarks[-_MOST_REMARKS:]]))


def read_places(model: Model, texts: Sequence[str]) -> list[Place]:
    """Read each INPUT:AXIS=SYMBOL. Raises FoldlightError unless all name fixed dimensions."""
    places: list[Place] = []
    for text in texts:
        place = _read_place(model, text)
        for other in places:
            if (other.input, other.axis) == (place.input, place.axis):
                raise FoldlightError(f"Axis {place.axis} of {place.input} is opened twice.")
            if other.symbol == place.symbol and other.length != place.length:
                raise FoldlightError(
                    f"{quote(place.symbol)} cannot be both {other.length} and {place.length}."
                )
        places.append(place)
    return places


def _read_place(model: Model, text: str) -> Place:
    parts = re.fullmatch(r"(.+):\s*(-?[0-9]{1,6})\s*=(.*)", text, re.DOTALL)
    if parts is None:
        raise wrong_form(text, OPEN_DIM.value_form)
    name = parts[1]
    axis = int(parts[2])
    symbol = parts[3].strip()
    require_symbol(symbol)
    value = Directory(model).values.get(name)
    inputs = model.graph.required_inputs
    if value is None or value not in inputs:
        names = (each.name for each in inputs)
        raise FoldlightError(f"The model has no input '{name}'.{suggest(name, names)}")
    shape = declared(value).shape
    if shape is None or not -len(shape) <= axis < len(shape):
        has = "no declared shape" if shape is None else plural(len(shape), "axis", "axes")
        raise FoldlightError(f"{value} has {has}, so it has no axis {axis}.")
    length = shape[axis]
    if not isinstance(length, int):
        raise FoldlightError(f"Axis {axis} of {value} is open already.")
    if length == 0:
        raise FoldlightError(f"Axis {axis} of {value} is empty, so it cannot be followed.")
    return Place(value, axis % len(shape), symbol, length)


def left_fixed(model: Model, place: Place) -> str:
    """Other inputs often have the same batch. A length of 1 broadcasts, so nothing forces them."""
    fixed = []
    for value in model.graph.required_inputs:
        shape = declared(value).shape or ()
        if len(shape) > max(place.axis, 1) and shape[place.axis] == place.length:
            fixed.append(str(value))
    if not fixed:
        return ""
    return f"Axis {place.axis} of {listing(fixed)} is still fixed at {place.length}."
