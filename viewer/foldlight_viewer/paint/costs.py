"""Paints costs: the figures and the bar of a closed module, a colouring, and their legend."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QLinearGradient, QPainter

from foldlight_passes.data.costs import Cost, Metric, format_amount, format_share, sizes_text
from foldlight_viewer.layout.scene import Band, Box, Card, Kind
from foldlight_viewer.paint.heat import Heat
from foldlight_viewer.paint.legend import Entry
from foldlight_viewer.paint.surface import CENTRED, NO_PEN, Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, LINE_PIXELS, Theme, font, measure
from foldlight_viewer.paint.zoom import DETAILS
from foldlight_viewer.symbols import FULL_NAMES, Symbols

HEAT_COLOUR = "heat"

_FAINTEST = 0.08  # opacities; the strongest leaves the text readable
_STRONGEST = 0.55
_HALO = 2  # in pixels of the screen
_RADIUS = 5
_BASELINE = 11.5
_BAR_HEIGHT = 4
_BAR_TOP = 16
_LEAST_BAR = 2
_GAP = 8
_TAG_HEIGHT = 12
_TAG_RISE = 7  # a tag sits on the upper edge of its box, where labels leave room for badges
_SCALE_WIDTH = 56

_UNITS = {
    Metric.PARAMETERS: " params",
    Metric.BYTES: " of weights",
    Metric.MACS: " MACs",
    Metric.ACTIVATIONS: " of activations",
    Metric.TIME: "",
    Metric.ERROR: " error",
}
_NOUNS = {
    Metric.PARAMETERS: "parameters",
    Metric.BYTES: "bytes of weights",
    Metric.MACS: "MACs",
    Metric.ACTIVATIONS: "activations",
    Metric.TIME: "time",
    Metric.ERROR: "error",
}


def paint_tint(surface: Surface, box: Box) -> None:
    """Colour a box whose text is still to come."""
    if strength := surface.heat.strength(box.card):
        surface.painter.setPen(NO_PEN)
        surface.painter.setBrush(_tint(surface.theme, strength))
        surface.painter.drawRoundedRect(QRectF(*box.rect), _RADIUS, _RADIUS)


def _tint(theme: Theme, strength: float) -> QColor:
    return theme.tint(HEAT_COLOUR, _FAINTEST + (_STRONGEST - _FAINTEST) * strength)


def paint_hot_spots(surface: Surface, band: Band) -> None:
    """Colour a band from afar, where there is no text to spare and a box is a few pixels."""
    for rect, strength in surface.heat.spots(band):
        spot = rect.grown(_HALO * strength / surface.zoom)
        surface.painter.fillRect(QRectF(*spot), surface.theme.tint(HEAT_COLOUR, strength))


def paint_costs(surface: Surface, boxes: Sequence[Box]) -> None:
    """Write the costs of closed modules, and with a colouring those of all other boxes too."""
    heat = surface.heat
    if heat.costs is None:
        return
    for box in boxes:
        if box.card.kind == Kind.MODULE:
            _paint_strip(surface, box)
        elif heat.colouring and surface.zoom >= DETAILS:
            cost = heat.of(box.card)
            if cost.has(heat.colouring):
                _paint_tag(surface, box, cost, heat.colouring)


def _paint_tag(surface: Surface, box: Box, cost: Cost, metric: Metric) -> None:
    """Write the figure too, so that nothing depends on the colour. The share comes if it fits."""
    text = cost.text(metric)
    if share := surface.heat.share(cost, metric):
        longer = f"{text} · {format_share(share)}"
        if _tag_width(longer) <= box.rect.width / 2:
            text = longer
    tag = QRectF(box.rect.x - 3, box.rect.y - _TAG_RISE, _tag_width(text), _TAG_HEIGHT)
    painter = surface.painter
    painter.setPen(surface.pen(HEAT_COLOUR))
    painter.setBrush(surface.theme["base"])
    painter.drawRoundedRect(tag, 3, 3)
    painter.setPen(surface.theme["text"])
    painter.setFont(font(LABEL_PIXELS))
    painter.drawText(tag, CENTRED, text)


def _line_width(text: str) -> float:
    return measure()(text, False)


def _tag_width(text: str) -> float:
    return _line_width(text) * LABEL_PIXELS / LINE_PIXELS + _GAP


def _strip_text(cost: Cost, colouring: Metric | None) -> str:
    """Write a module's main figures, as in `21.3 M params · 1.40 G MACs`."""
    metrics = [Metric.PARAMETERS, Metric.MACS]
    if colouring and colouring not in metrics:
        metrics = [colouring]
    figures = [cost.text(metric) + _UNITS[metric] for metric in metrics if cost.has(metric)]
    return " · ".join(figures) or f"no {' or '.join(_NOUNS[metric] for metric in metrics)}"


def _paint_strip(surface: Surface, box: Box) -> None:
    """Write the figures, and below them a bar and a percentage for the module's share."""
    painter = surface.painter
    heat = surface.heat
    cost = heat.of(box.card)
    area = box.cost_rect
    share = heat.share(cost, heat.bar_metric)
    percentage = format_share(share) if share else ""
    painter.setPen(NO_PEN)
    bar = QRectF(area.x, area.y + _BAR_TOP, area.width, _BAR_HEIGHT)
    _paint_bar(painter, surface.theme, bar, share)
    if surface.zoom < DETAILS:
        return
    text = _strip_text(cost, heat.colouring)
    painter.setPen(surface.theme["text" if cost.parameters or share else "muted"])
    painter.setFont(font(LINE_PIXELS))
    painter.drawText(QPointF(area.x, area.y + _BASELINE), text)
    left = area.right - _line_width(percentage)
    if left >= area.x + _line_width(text) + _GAP:
        painter.drawText(QPointF(left, area.y + _BASELINE), percentage)


def _paint_bar(painter: QPainter, theme: Theme, bar: QRectF, share: float) -> None:
    painter.fillRect(bar, theme.tint("wire", 0.2))
    if share:
        width = max(bar.width() * min(share, 1), _LEAST_BAR)
        painter.fillRect(QRectF(bar.x(), bar.y(), width, bar.height()), theme[HEAT_COLOUR])


# For DOT files, and for the legend


def cost_line(heat: Heat, card: Card) -> str:
    """Say in plain text what a picture shows of a box's cost."""
    cost = heat.of(card)
    if heat.costs and card.kind == Kind.MODULE:
        return _strip_text(cost, heat.colouring)
    if heat.colouring and cost.has(heat.colouring):
        return cost.text(heat.colouring) + _UNITS[heat.colouring]
    return ""


def cost_entries(heat: Heat, symbols: Symbols = FULL_NAMES) -> list[Entry]:
    """Explain the colouring or the bars, and state the sizes that they assume."""
    costs = heat.costs
    if costs is None or not (heat.colouring or heat.has_closed_modules):
        return []
    metric = heat.bar_metric
    if not (heat.colouring or costs.total.has(metric)):
        return []
    whole = costs.total.text(metric)
    if heat.colouring:
        scale = f"0 to {format_amount(heat.hottest, metric)} a box"
        if metric is not Metric.ERROR:  # errors do not add up
            scale += f"; {whole} in all"
        entry = Entry(scale, metric.value, _paint_scale, _SCALE_WIDTH, tip=metric.meaning)
    else:
        entry = Entry(
            f"share of {whole}{_UNITS[metric]}", sample=_paint_sample_bar, tip=metric.meaning
        )
    entries = [entry]
    if costs.sizes_text:
        lengths = {symbols.shorten(name): length for name, length in costs.lengths.items()}
        tip = f"At {costs.sizes_text}.\nThe Outline panel changes the sizes."
        entries.append(Entry(f"at {sizes_text(lengths, costs.controls)}", is_muted=True, tip=tip))
    if costs.total.unknown & {metric, Metric.MACS}:
        tip = "\n".join(costs.remarks)
        entries.append(Entry("not fully known", term="≥ ?", is_muted=True, tip=tip))
    return entries


def _paint_scale(painter: QPainter, theme: Theme, area: QRectF) -> None:
    gradient = QLinearGradient(area.topLeft(), area.topRight())
    gradient.setColorAt(0, _tint(theme, 0))
    gradient.setColorAt(1, _tint(theme, 1))
    painter.fillRect(area, theme["base"])
    painter.fillRect(area, gradient)


def _paint_sample_bar(painter: QPainter, theme: Theme, area: QRectF) -> None:
    top = area.center().y() - _BAR_HEIGHT / 2
    _paint_bar(painter, theme, QRectF(area.x(), top, area.width(), _BAR_HEIGHT), share=0.6)
