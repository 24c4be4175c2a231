"""Paints a scene on any QPainter, in as much detail as the zoom lets one see.

Only the bands that meet the area are touched, so the time does not grow with the graph.
"""

from __future__ import annotations

from collections.abc import Iterable

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Kind, Part, Scene
from foldlight_viewer.paint.boxes import paint_box
from foldlight_viewer.paint.branches import paint_dead_branches
from foldlight_viewer.paint.costs import paint_costs
from foldlight_viewer.paint.dominance import paint_dominator, paint_paths
from foldlight_viewer.paint.highlights import paint_roles
from foldlight_viewer.paint.labelling import Labels, labels_of, outlines_of
from foldlight_viewer.paint.labels import paint_labels, shows_labels
from foldlight_viewer.paint.modules import paint_module_frame, paint_stub
from foldlight_viewer.paint.overview import paint_overview
from foldlight_viewer.paint.regions import paint_regions
from foldlight_viewer.paint.selection import Selection, paint_selection
from foldlight_viewer.paint.surface import ANTIALIASING, Surface
from foldlight_viewer.paint.surroundings import REACH
from foldlight_viewer.paint.upcoming import paint_pointer, paint_rings
from foldlight_viewer.paint.wires import paint_wires
from foldlight_viewer.paint.zone_painting import paint_cuts, paint_zones
from foldlight_viewer.paint.zoom import SMOOTH, TITLES

_OVERHANG = 16  # how far rings and badges reach beyond their boxes


def paint_scene(surface: Surface, scene: Scene, area: Rect, selected: Iterable[int] = ()) -> None:
    """Paint an area of a scene. The painter must already be set to the scene's coordinates."""
    painter = surface.painter
    selection = Selection(selected, scene.view)
    area = area.grown(_OVERHANG)
    painter.setRenderHint(ANTIALIASING, surface.zoom >= SMOOTH)
    scene_transform = painter.transform()
    # Labels stand out at the sides of their bands.
    parts = scene.parts_in(Rect(area.x - REACH, area.y, area.width + 2 * REACH, area.height))
    for part in parts:
        x, y, band = part
        painter.setTransform(scene_transform)
        painter.translate(x, y)
        if band.module_frame:
            paint_module_frame(surface, band.module_frame, selection)
        elif surface.zoom >= TITLES:
            _paint_band(surface, scene, part, area.moved(-x, -y), selection)
        else:
            paint_overview(surface, band, selection)
    # These two lie over the bodies of a frame, which are later parts.
    for x, y, band in parts:
        marks = surface.marks[band]
        if marks.dead_panes or marks.upcoming_root:
            painter.setTransform(scene_transform)
            painter.translate(x, y)
            paint_dead_branches(surface, marks.dead_panes, area.moved(-x, -y))
            if marks.upcoming_root:
                paint_pointer(surface, marks.upcoming_root, left_edge=area.x + _OVERHANG - x)
    painter.setTransform(scene_transform)


def _paint_band(
    surface: Surface, scene: Scene, part: Part, area: Rect, selection: Selection
) -> None:
    """Paint the layers of a band from back to front. `area` is in the band's coordinates."""
    band = part.band
    boxes = [box for box in band.boxes if box.rect.meets(area)]
    labels = labels_of(scene, part, surface.marks) if shows_labels(surface) else Labels()
    paint_zones(surface, band, area, [label.rect for label in labels.of_wires])
    paint_regions(surface, band, outlines_of(scene, part, surface.marks).values(), area)
    paint_paths(surface, scene.view, band, area)
    paint_rings(surface, surface.marks[band])
    paint_wires(surface, band, area, selection)
    paint_cuts(surface, band)
    for box in boxes:
        if box.card.kind == Kind.STUB:
            paint_stub(surface, box)
        else:
            paint_box(surface, box, left_edge=area.x + _OVERHANG)
    paint_roles(surface, band, area)
    paint_dominator(surface, boxes)
    paint_selection(surface, selection, boxes)
    paint_costs(surface, boxes)
    paint_labels(surface, labels, area)
