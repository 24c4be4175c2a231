"""Decides what is written between the boxes of a scene, and where.

Types arrive after the layout, and must not cause another. So the layout only leaves gaps, and the
labels of a band are placed when it is first painted: those of the wires, then the tags of regions.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from foldlight_passes.data.view import Region
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Band, Kind, Part, Scene
from foldlight_viewer.paint.lettering import Label, text_width
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.outlines import Outline, holds, outlines_in, with_margin
from foldlight_viewer.paint.room import Room
from foldlight_viewer.paint.spots import beside_wires, on_outline
from foldlight_viewer.paint.surroundings import Surroundings, surroundings_of
from foldlight_viewer.paint.wire_texts import WireText, wire_texts
from foldlight_viewer.paint.zones import zones_in
from foldlight_viewer.symbols import Symbols, symbols_of
from foldlight_viewer.wording import clip

KIND_PIXELS = 9  # the size of the font
POST_DOMINATOR = "post-dominator"

_KIND_HEIGHT = 12
_KIND_RISE = 2  # how far it lies over its box
_KIND_PADDING = 4
_LONGEST_TAG = 120  # in characters
_BELOW_SOURCE = 1
_RINGS = 5  # below a box, for the ring of a selection or a role
_BADGES = 7  # on its other sides


class Labels(NamedTuple):
    """All that is written between the boxes of one band, in its coordinates."""

    of_wires: tuple[Label, ...] = ()
    tags: tuple[Label, ...] = ()  # of its regions
    kinds: tuple[Label, ...] = ()  # of its nodes, in a preview of groups
    of_dominator: tuple[Label, ...] = ()
    left_out: tuple[str, ...] = ()  # the texts that found no room

    @property
    def all(self) -> tuple[Label, ...]:
        return (*self.of_wires, *self.tags, *self.kinds, *self.of_dominator)


class _Tag(NamedTuple):
    """What is to be written on the outline of one region."""

    texts: tuple[str, ...]  # the fullest first
    outline: Outline


class _Task(NamedTuple):
    """All that the labels of a band depend on, besides the band."""

    surroundings: Surroundings
    wire_texts: tuple[WireText, ...]
    regions: tuple[_Tag, ...]
    kinds: tuple[tuple[str, Rect], ...]
    dominator: Rect | None
    cuts: tuple[Rect, ...]  # of the frontier


# A band's last labels. Most outlive a step or a new highlight, which leaves their task as it was.
_last_placed: WeakKeyDictionary[Band, tuple[_Task, Labels]] = WeakKeyDictionary()


@dataclass
class _Known:
    """What has been worked out for one scene under one highlight, so that a frame need not."""

    scene: Scene
    symbols: Symbols
    labels: dict[Part, Labels] = field(default_factory=dict)
    outlines: dict[Part, dict[int, Outline]] = field(default_factory=dict)


_known: WeakKeyDictionary[Marks, _Known] = WeakKeyDictionary()


def _known_of(scene: Scene, marks: Marks) -> _Known:
    if marks not in _known or _known[marks].scene is not scene:
        _known[marks] = _Known(scene, symbols_of(scene.view))
    return _known[marks]


def labels_of(scene: Scene, part: Part, marks: Marks) -> Labels:
    """Place the labels of one part of a scene. None covers a box or a label, of any part."""
    band = part.band
    if band.is_seam or not (band.boxes or any(wire.bundle for wire in band.wires)):
        return Labels()
    known = _known_of(scene, marks)
    if part not in known.labels:
        task = _task(scene, part, marks)
        if band not in _last_placed or _last_placed[band][0] != task:
            _last_placed[band] = task, _place(band, task)
        _, known.labels[part] = _last_placed[band]
    return known.labels[part]


def outlines_of(scene: Scene, part: Part, marks: Marks) -> dict[int, Outline]:
    """Make the outlines of the regions in one part of a scene, by their index in the highlight."""
    band = part.band
    regions = marks[band].regions
    if not regions:
        return {}
    known = _known_of(scene, marks)
    if part in known.outlines:
        return known.outlines[part]
    texts = wire_texts(band, scene.view, known.symbols)
    known.outlines[part] = outlines_in(band, regions, texts, surroundings_of(scene, part).limits)
    return known.outlines[part]


def _task(scene: Scene, part: Part, marks: Marks) -> _Task:
    band = part.band
    highlight = marks.highlight
    outlines = outlines_of(scene, part, marks)
    nodes = {box.card.id: box.rect for box in band.boxes if box.card.kind == Kind.NODE}
    kinds = highlight.kinds
    return _Task(
        surroundings=surroundings_of(scene, part),
        wire_texts=tuple(wire_texts(band, scene.view, _known_of(scene, marks).symbols)),
        regions=tuple(_tag(highlight.regions[index], outlines[index]) for index in outlines),
        kinds=tuple((kinds[node], rect) for node, rect in nodes.items() if node in kinds),
        dominator=nodes.get(highlight.dominance.dominator) if highlight.dominance else None,
        cuts=tuple(cut.rect for zone in zones_in(band, marks) for cut in zone.cuts),
    )


def _tag(region: Region, outline: Outline) -> _Tag:
    return _Tag((clip(region.label, _LONGEST_TAG), f"{len(region.nodes):,} nodes"), outline)


def _place(band: Band, task: _Task) -> Labels:
    if not (task.wire_texts or task.regions or task.kinds):
        return Labels()
    room = _room(band, task)
    left_out = []

    def kept(label: Label | None, text: str) -> list[Label]:
        if label is None:
            left_out.append(text)
            return []
        return [label]

    of_wires = []
    for texts, wires, source in task.wire_texts:
        _, top = band.wires[wires[0]].curve[0]
        if source:
            top = _taken_by(source, task).bottom
        of_wires += kept(beside_wires(room, texts, wires, top + _BELOW_SOURCE), texts[0])
    pieces = [piece for _, outline in task.regions for piece in outline]
    for index, label in enumerate(of_wires):
        if label.covers_a_line and any(holds(piece, label.rect) for piece in pieces):
            of_wires[index] = label._replace(is_in_region=True)
    tags = []
    for texts, outline in task.regions:
        others = [piece for piece in pieces if piece not in outline]
        tags += kept(on_outline(room, texts, outline, others), texts[0])
    of_dominator = []
    if task.dominator:
        anchors = [_taken_by(task.dominator, task)]
        of_dominator = kept(on_outline(room, [POST_DOMINATOR], anchors, ()), POST_DOMINATOR)
    return Labels(
        of_wires=tuple(of_wires),
        tags=tuple(tags),
        kinds=tuple(_kind_label(kind, rect) for kind, rect in task.kinds),
        of_dominator=tuple(of_dominator),
        left_out=tuple(left_out),
    )


def _room(band: Band, task: _Task) -> Room:
    limits, lanes = task.surroundings
    room = Room(limits)
    for box in band.boxes:
        room.add_solid(_taken_by(box.rect, task))
    for cut in task.cuts:
        room.add_solid(cut)
    for index, wire in enumerate(band.wires):
        room.add_curve(index, wire.curve)
    for x in lanes:
        room.add_line(("lane", x), [(x, limits.y), (x, limits.bottom)])
    for _, outline in task.regions:
        for piece in outline:
            room.add_border(piece)
    return room


def _taken_by(box: Rect, task: _Task) -> Rect:
    """Give the room of a box, with all that may be painted around it."""
    if task.regions or task.kinds:
        return with_margin(box)
    x, y, width, height = box
    return Rect(x - _BADGES, y - _BADGES, width + 2 * _BADGES, height + _BADGES + _RINGS)


def _kind_label(kind: str, box: Rect) -> Label:
    """A kind lies on the lower border of its box, where there is always room."""
    width = text_width(kind, KIND_PIXELS) + 2 * _KIND_PADDING
    top = box.bottom - _KIND_RISE
    return Label((kind,), Rect(box.centre_x - width / 2, top, width, _KIND_HEIGHT))
