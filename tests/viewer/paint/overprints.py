"""Finds the labels of a scene that cover something, by comparing them with all else in it."""

from collections import defaultdict

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import HEADER, PANE_HEADER
from foldlight_viewer.paint.labelling import labels_of


def overlap(one, other):
    return one.grown(-0.01).meets(other)


def holds(outer, inner):
    outer = outer.grown(0.01)
    return (
        outer.x <= inner.x
        and outer.y <= inner.y
        and outer.right >= inner.right
        and outer.bottom >= inner.bottom
    )


def placed(scene, marks):
    """Each label with its rectangle in the scene, and whether it is a kind."""
    found = []
    for part in scene.parts:
        labels = labels_of(scene, part, marks)
        for label in labels.all:
            found.append((label, label.rect.moved(part.x, part.y), label in labels.kinds))
    return found


def overprints(scene, marks):
    """The texts of the labels that cover a box, a label, or the title or border of a frame."""
    by_height = defaultdict(list)

    def note(rect, interiors=()):
        for cell in range(int(rect.y // 100), int(rect.bottom // 100) + 1):
            by_height[cell].append((rect, interiors))

    for x, y, band in scene.parts:
        for card, local in band.boxes:
            rect = local.moved(x, y)
            panes = [pane.rect.moved(rect.x, rect.y) for pane in card.panes]
            note(rect, [below_title(pane, PANE_HEADER) for pane in panes])
        if band.module_frame:
            frame = band.module_frame.rect.moved(x, y)
            note(frame, [below_title(frame, HEADER)])

    faults = []
    for label, rect, is_kind in placed(scene, marks):
        near = by_height[int(rect.y // 100)] + by_height[int(rect.bottom // 100)]
        for other, interiors in near:
            is_its_own_box = is_kind and abs(other.centre_x - rect.centre_x) < 0.01
            is_its_own_box = is_its_own_box and 0 < other.bottom - rect.y <= 3.01
            is_inside = any(holds(interior, rect) for interior in interiors)
            if overlap(rect, other) and not is_inside and not is_its_own_box:
                faults.append(" ".join(label.lines))
        note(rect)
    return faults


def below_title(rect, title_height):
    return Rect(rect.x, rect.y + title_height, rect.width, rect.height - title_height)
