"""What is written beside the wires of a band."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from foldlight_passes.data.view import View
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Kind
from foldlight_viewer.symbols import Symbols
from foldlight_viewer.wording import edge_texts

_START_SLACK = 3  # a wire starts this near to its box


class WireText(NamedTuple):
    """What is to be written beside the wires of one value, or beside one bundle."""

    texts: tuple[str, ...]  # the fullest first
    wires: tuple[int, ...]  # their indices in the band
    source: Rect | None  # the box that they leave, if it is in the band


def wire_texts(band: Band, view: View, symbols: Symbols) -> Iterator[WireText]:
    """Give each value its type where it is made, and each bundle the count of its values.

    The wire of a stub gets nothing, since the stub names what it brings.
    """
    makers = {value: box.rect for box in band.boxes for value in box.card.makes}
    stubs = [box.rect.grown(_START_SLACK) for box in band.boxes if box.card.kind == Kind.STUB]
    leaving: dict[int, list[int]] = {}
    bundles = []
    for index, wire in enumerate(band.wires):
        if stubs and any(stub.meets(Rect.at(*wire.curve[0])) for stub in stubs):
            continue
        if wire.bundle:
            bundles.append(index)
        elif wire.value in makers:
            leaving.setdefault(wire.value, []).append(index)
    for value, wires in leaving.items():
        if value in view.values and (texts := edge_texts(view.values[value].type, symbols)):
            yield WireText(texts, tuple(wires), makers[value])
    for index in bundles:
        bundle = band.wires[index].bundle
        source = makers.get(next(iter(bundle))) if makers else None
        noun = "value" if len(bundle) == 1 else "values"
        yield WireText((f"{len(bundle):,} {noun}",), (index,), source)
