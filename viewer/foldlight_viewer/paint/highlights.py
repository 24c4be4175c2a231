"""Paints the roles of a highlight over the boxes, with their badges."""

from __future__ import annotations

from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QFontMetricsF, QPainter, QPen

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.geometry import Point, Rect
from foldlight_viewer.layout.scene import Band, Box
from foldlight_viewer.paint.boxes import line_rect
from foldlight_viewer.paint.marks import ZONE_OF, MarkedBox, Marks
from foldlight_viewer.paint.surface import CENTRED, NO_BRUSH, NO_PEN, Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, LOOKS, Theme, font
from foldlight_viewer.paint.zone_painting import paint_zone_sample
from foldlight_viewer.paint.zoom import DETAILS

_BADGE_SIZE = 15
_BADGE_GAP = 3
_COUNT_LIFT = 4  # a row of counts is long, and must stay clear of the title


def paint_badge(painter: QPainter, theme: Theme, role: Role, centre: Point, text: str = "") -> None:
    """Paint the sign of a role on a disc. With a text in its place, the disc is widened."""
    look = LOOKS[role]
    text = text or look.sign
    width = _badge_width(text)
    radius = _BADGE_SIZE / 2
    x, y = centre
    rect = QRectF(x - width / 2, y - radius, width, _BADGE_SIZE)
    painter.setPen(NO_PEN)
    painter.setBrush(theme[look.colour])
    painter.drawRoundedRect(rect, radius, radius)
    painter.setPen(theme["base"])
    painter.setFont(font(LABEL_PIXELS, bold=True))
    painter.drawText(rect, CENTRED, text)


def _badge_width(text: str) -> float:
    if len(text) == 1:
        return _BADGE_SIZE
    return QFontMetricsF(font(LABEL_PIXELS, bold=True)).horizontalAdvance(text) + 10


def paint_role_sample(role: Role, painter: QPainter, theme: Theme, area: QRectF) -> None:
    """Paint a small box with a role, for the legend."""
    look = LOOKS[role]
    y = area.center().y()
    if role in ZONE_OF:
        paint_zone_sample(role, painter, theme, area)
    elif role == Role.REWIRED:
        painter.setPen(QPen(theme[look.colour], 2))
        painter.drawLine(QLineF(area.left(), y, area.center().x(), y))
    else:
        painter.setPen(QPen(theme[look.colour], 1.5, look.line))
        painter.setBrush(theme.tint(look.colour, 0.1))
        painter.drawRoundedRect(area.adjusted(0, 1, -_BADGE_SIZE / 2, -1), 3, 3)
    if role != Role.FOLDABLE:
        paint_badge(painter, theme, role, centre=(area.right() - _BADGE_SIZE / 2, y))


def paint_roles(surface: Surface, band: Band, area: Rect) -> None:
    """Outline each box that has a role, and tint each line whose constant has one."""
    painter = surface.painter
    theme = surface.theme
    marks = surface.marks[band]
    for marked in marks.boxes:
        if marked.box.rect.meets(area):
            if marked.box.rect not in marks.upcoming:  # a ring takes the place of its outline
                _paint_outline(surface, marked)
            _paint_badges(surface, marked)
    for box, index, role in marks.lines:
        if box.rect.meets(area):
            line = line_rect(box.rect, index)
            painter.fillRect(line, theme.tint(LOOKS[role].colour, 0.25))
            paint_badge(painter, theme, role, centre=(line.x() - 4, line.center().y()))


def _paint_outline(surface: Surface, marked: MarkedBox) -> None:
    """A box that only hides marks has none: it is not marked as a whole."""
    card, rect = marked.box
    if marked.own == Role.FOLDABLE:
        _tint_constants(surface, marked.box)
    if not marked.own or marked.own == Role.REWIRED:  # that is shown by the wire which is new
        return
    look = LOOKS[marked.own]
    if marked.own in ZONE_OF:  # its zone marks it, and this only sets it off from that
        surface.painter.setPen(surface.pen(surface.theme.tint(look.colour, 0.6)))
        surface.painter.setBrush(NO_BRUSH)
        surface.painter.drawRoundedRect(QRectF(*rect), 5, 5)
        return
    surface.painter.setPen(surface.pen(look.colour, 2, look.line))
    surface.painter.setBrush(NO_BRUSH if card.panes else surface.theme.tint(look.colour, 0.1))
    surface.painter.drawRoundedRect(QRectF(*rect.grown(1.5)), 6, 6)


def _tint_constants(surface: Surface, box: Box) -> None:
    """The constants that feed a foldable node belong to its zone."""
    tint = surface.theme.tint(LOOKS[Role.FOLDABLE].colour, 0.15)
    for index, line in enumerate(box.card.lines):
        if line.value and line.value not in surface.marks.counted:
            surface.painter.fillRect(line_rect(box.rect, index), tint)


def _has_sign(marked: MarkedBox, marks: Marks) -> bool:
    """Foldable nodes have no sign. Of inlined ones, those with the results of their zone do."""
    card = marked.box.card
    if marked.own == Role.INLINED:
        members = marks.zones[Role.INLINED]
        return card.id in members.nodes and members.inner_values.isdisjoint(card.makes)
    return marked.own != Role.FOLDABLE


def _count_badges(marked: MarkedBox) -> list[tuple[Role, str]]:
    """Count each role that a box hides: in words if the box is wide enough, or else by signs."""
    counts = [(role, marked.inside[role]) for role in reversed(Role) if role in marked.inside]
    in_words = [(role, f"{count:,} {LOOKS[role].word}") for role, count in counts]
    room = marked.box.rect.width / 2  # wires arrive in the middle
    if sum(_badge_width(text) + _BADGE_GAP for _, text in in_words) <= room:
        return in_words
    return [(role, f"{LOOKS[role].sign} {count:,}") for role, count in counts]


def _paint_badges(surface: Surface, marked: MarkedBox) -> None:
    """From its right corner leftwards: a box's own sign, and a count of each role that it hides."""
    badges = []
    if marked.own and surface.zoom >= DETAILS and _has_sign(marked, surface.marks):
        badges.append((marked.own, LOOKS[marked.own].sign))
    if marked.inside:
        badges += _count_badges(marked)
    rect = marked.box.rect
    right = rect.right + _BADGE_SIZE / 2
    y = rect.y - _COUNT_LIFT if marked.inside else rect.y
    for role, text in badges:
        width = _badge_width(text)
        paint_badge(surface.painter, surface.theme, role, (right - width / 2, y), text)
        right -= width + _BADGE_GAP
