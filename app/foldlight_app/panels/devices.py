"""The device picker."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data.devices import Device


class DevicePicker(QComboBox):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setAccessibleName("Device")
        self.setMinimumContentsLength(26)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.devices: list[Device] = []
        self.addItem("CPU" if session.run_options.device == "cpu" else session.run_options.device)
        self.activated.connect(self._choose)
        session.settled.connect(self._ask)

    def _ask(self) -> None:
        if not self.devices:
            self._session.engine.query(
                Topic.DEVICES, lambda api: api.devices(), then=self._fill, idle=True
            )

    def _fill(self, devices: list[Device]) -> None:
        self.devices, wanted = devices, self._session.run_options.device.lower()
        self.clear()
        for index, device in enumerate(devices):
            self.addItem(f"{device.name} (unavailable)" if device.missing else device.name)
            self.setItemData(
                index, tooltip(device.missing or device.id), Qt.ItemDataRole.ToolTipRole
            )
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        found = next(
            (i for i, d in enumerate(devices) if wanted in (d.id, d.id.removesuffix(":0"))), None
        )
        if found is None:
            self._session.notify(
                f"There is no device '{wanted}', so the CPU is selected.", "warning"
            )
        self._choose(found or 0)

    def _choose(self, index: int) -> None:
        session, usable = (
            self._session,
            [device.id for device in self.devices if not device.missing],
        )
        if not usable:
            return
        device = self.devices[index]
        chosen = (
            device.id
            if device.id in usable
            else session.run_options.device
            if session.run_options.device in usable
            else usable[0]
        )
        if device.missing:
            session.notify(
                f"{device.name} is unavailable: {device.missing}. Runs stay on {chosen}.", "warning"
            )
        session.run_options = session.run_options._replace(device=chosen)
        self.setCurrentIndex([device.id for device in self.devices].index(chosen))
        session.measured.emit()
