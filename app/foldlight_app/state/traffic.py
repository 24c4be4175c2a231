"""The kernels launched and the bytes moved, along the history."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_passes.data.kernels import Traffic


class TrafficLog(QObject):
    """Keeps the traffic of each position that has been counted. The Docks own it.

    The present one comes with the costs. Any other is asked for by the panel that shows it.
    """

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._inputs = session.inputs
        session.costing.changed.connect(self._take_from_costs)

    @property
    def known(self) -> dict[int, Traffic]:
        return self._session.measurements.traffic

    def _take_from_costs(self) -> None:
        session = self._session
        if session.inputs != self._inputs:
            self._inputs = session.inputs
            self.known.clear()
            session.engine.forget(Topic.TRAFFIC)
        if session.costing.is_current and session.costing.costs:
            self._note(session.status.position, session.costing.costs.traffic)

    def ask_for(self, positions: Iterable[int]) -> None:
        for position in set(positions) - self.known.keys():
            self._ask(position)

    def _ask(self, position: int) -> None:
        self._session.engine.query(
            Topic.TRAFFIC,
            lambda api: api.presenter.traffic(inputs=self._inputs, position=position),
            then=partial(self._note, position),
            subject=position,
            idle=True,
        )

    def _note(self, position: int, traffic: Traffic) -> None:
        if self.known.get(position) != traffic:
            self.known[position] = traffic
            self.changed.emit()
