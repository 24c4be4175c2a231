"""View › Colour by Cost."""

from __future__ import annotations

from foldlight_app.actions.registry import Menu, command
from foldlight_app.state.session import Session
from foldlight_passes.data.costs import Metric


def _times(session: Session) -> bool:
    costs = session.costing.costs
    return costs is not None and Metric.TIME in costs.metrics


class Colouring:
    """The commands that tint each box by one of its costs. Choosing it again turns that off."""

    def __init__(self, session: Session) -> None:
        self._costing = session.costing

    def _toggle(self, metric: Metric) -> None:
        self._costing.colour_by(None if self._costing.colouring is metric else metric)

    def _is_by_parameters(self) -> bool:
        return self._costing.colouring is Metric.PARAMETERS

    @command(Menu.COLOURING, "&Parameters", checked=_is_by_parameters)
    def colour_by_parameters(self) -> None:
        self._toggle(Metric.PARAMETERS)

    def _is_by_bytes(self) -> bool:
        return self._costing.colouring is Metric.BYTES

    @command(Menu.COLOURING, "&Bytes of Weights", checked=_is_by_bytes)
    def colour_by_bytes(self) -> None:
        self._toggle(Metric.BYTES)

    def _is_by_macs(self) -> bool:
        return self._costing.colouring is Metric.MACS

    @command(Menu.COLOURING, "&Multiply-Accumulates", checked=_is_by_macs)
    def colour_by_macs(self) -> None:
        self._toggle(Metric.MACS)

    def _is_by_activations(self) -> bool:
        return self._costing.colouring is Metric.ACTIVATIONS

    @command(Menu.COLOURING, "&Activations", checked=_is_by_activations)
    def colour_by_activations(self) -> None:
        self._toggle(Metric.ACTIVATIONS)

    def _is_by_time(self) -> bool:
        return self._costing.colouring is Metric.TIME

    @command(Menu.COLOURING, "&Time", needs=_times, checked=_is_by_time)
    def colour_by_time(self) -> None:
        """Colour the graph by the times of the last profile"""
        self._toggle(Metric.TIME)
