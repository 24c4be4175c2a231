"""The list of devices in the toolbar."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox

from foldlight_app.engine.topics import Topic
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data.devices import Device


class DevicePicker(QComboBox):
    """Chooses the device of all runs. The main window owns it.

    Finding the devices is slow, so at first it shows only the one that the command line named.
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._devices: list[Device] = []
        self.setAccessibleName("Device")
        self.setMinimumContentsLength(26)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        wanted = session.run_options.device
        self.addItem("CPU" if wanted == "cpu" else wanted)
        self.activated.connect(self._choose)
        session.settled.connect(self._ask)

    def _ask(self) -> None:
        if not self._devices:
            self._session.engine.query(
                Topic.DEVICES, lambda api: api.devices(), then=self._fill, idle=True
            )

    def _fill(self, devices: list[Device]) -> None:
        self._devices = devices
        self.clear()
        for index, device in enumerate(devices):
            self.addItem(f"{device.name} (unavailable)" if device.missing else device.name)
            tip = tooltip(device.missing or device.id)
            self.setItemData(index, tip, Qt.ItemDataRole.ToolTipRole)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        self._choose(self._index_of_wanted())

    def _index_of_wanted(self) -> int:
        wanted = self._session.run_options.device.lower()
        for index, device in enumerate(self._devices):
            if wanted in (device.id, device.id.removesuffix(":0")):
                return index
        text = f"There is no device '{wanted}', so the CPU is selected."
        self._session.notify(text, Tone.WARNING)
        return 0

    def _choose(self, index: int) -> None:
        """Use this device. If it is unavailable, say why and stay with one that works."""
        options = self._session.run_options
        usable = [device.id for device in self._devices if not device.missing]
        if not usable:
            return
        device = self._devices[index]
        chosen = device.id
        if device.missing:
            chosen = options.device if options.device in usable else usable[0]
            text = f"{device.name} is unavailable: {device.missing}. Runs stay on {chosen}."
            self._session.notify(text, Tone.WARNING)
        self.setCurrentIndex([device.id for device in self._devices].index(chosen))
        self._session.set_run_options(options._replace(device=chosen))
