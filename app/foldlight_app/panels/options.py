"""The Options panel. Each change in it is a step of the history."""

from __future__ import annotations

import math
from functools import partial

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QFrame, QLineEdit, QScrollArea

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, holder, label, row
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data.options import (
    BIND,
    FREEZE_INITIALIZERS,
    MAX_GROWTH,
    OPTIONS,
    PIN,
    TARGET,
    TARGET_DEVICE,
    Option,
)
from foldlight_passes.data.results import InputForm
from foldlight_passes.support.wording import format_bytes
from foldlight_viewer.wording import clip


class OptionsPanel(Panel):
    """Controls for the options. Every switch in the table of options gets a checkbox here."""

    id = PanelId.OPTIONS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.target = QComboBox()
        self.target.setToolTip(
            tooltip(f"{TARGET.help}. To aim at another device, first select it in the toolbar.")
        )
        self.target.activated.connect(self._set_target)
        self._targets: list[tuple[str, str]] = []  # the target and the device of each row
        session.runs_changed.connect(self._list_targets)

        self.growth = QLineEdit(placeholderText="Automatic")
        self.growth.setToolTip(f"{MAX_GROWTH.help}.\nType “none” for no limit.")
        self.growth.editingFinished.connect(self._set_growth_limit)

        self.switches = {option: self._checkbox(option) for option in OPTIONS if option.switch}

        # A dimension to pin or an input to bind: the option and the name for each row of the list.
        self._subjects: list[tuple[Option, str]] = []
        self.subject = QComboBox()
        self.subject.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.subject.setAccessibleName("Dimension to pin or input to bind")
        self.value = QLineEdit(placeholderText="Value")
        self.value.setAccessibleName("Value")
        self.value.returnPressed.connect(self._pin_or_bind)
        self._lay_out()

    def _checkbox(self, option: Option) -> QCheckBox:
        box = QCheckBox(option.label)
        box.setToolTip(option.help)
        box.clicked.connect(partial(self._switch, option))
        return box

    def _lay_out(self) -> None:
        form = QFormLayout()
        form.addRow(TARGET.label, self.target)
        form.addRow(MAX_GROWTH.label, self.growth)
        freeze = button(
            FREEZE_INITIALIZERS.label,
            lambda: self.session.set_options(FREEZE_INITIALIZERS.set_to()),
            FREEZE_INITIALIZERS.help,
        )
        controls = column(
            form,
            *self.switches.values(),
            freeze,
            label("Pin a dimension or bind an input:"),
            self.subject,
            row(self.value, button("Apply", self._pin_or_bind)),
            label("Each change is a step that can be undone.", wrap=True, muted=True),
            STRETCH,
            margin=8,
            spacing=7,
        )
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setWidget(holder(controls))
        self.setLayout(column(area))

    def _switch(self, option: Option, *_: object) -> None:
        # `clicked` may or may not pass its argument, so the box is asked for its state.
        is_on = self.switches[option].isChecked()
        self.session.set_options(option.set_to("" if is_on else "off"))

    def _list_targets(self) -> None:
        """Offer onnxruntime on the device that the passes aim at, and on the selected one."""
        options = self.session.status.options
        devices = dict.fromkeys([options.target_device, self.session.run_options.device])
        self._targets = [("onnx", options.target_device)]
        self._targets += [("onnxruntime", device) for device in devices]
        self.target.clear()
        self.target.addItems(["onnx", *(f"onnxruntime on {device}" for device in devices)])
        self.target.setCurrentIndex(self._targets.index((options.target, options.target_device)))

    def _set_target(self, index: int) -> None:
        target, device = self._targets[index]
        options = self.session.status.options
        steps = []
        if target != options.target:
            steps.append(TARGET.set_to(target))
        if device != options.target_device:
            steps.append(TARGET_DEVICE.set_to(device))
        if steps:
            self.session.set_options(*steps)

    def _set_growth_limit(self) -> None:
        if self.growth.isModified():
            self.growth.setModified(False)
            self.session.set_options(MAX_GROWTH.set_to(self.growth.text().strip() or "default"))

    def _pin_or_bind(self) -> None:
        if self._subjects:
            option, name = self._subjects[self.subject.currentIndex()]
            self.session.set_options(option.set_to(f"{name}={self.value.text()}"))

    def refresh(self) -> None:
        options = self.session.status.options
        self.setEnabled(self.session.status.editable)
        self._list_targets()
        self.growth.setText(_limit_text(options.max_growth))
        for option, box in self.switches.items():
            assert option.switch is not None
            box.setChecked(option.switch.is_on(options))
        self.engine.query(
            Topic.OPTION_SUBJECTS, lambda api: api.runner.input_form(), then=self._list_subjects
        )

    def _list_subjects(self, form: InputForm) -> None:
        chosen = self._subjects[self.subject.currentIndex()] if self._subjects else None
        self._subjects = [(PIN, name) for name in form.sizes]
        self._subjects += [(BIND, field.name) for field in form.fields]
        self.subject.clear()
        for option, name in self._subjects:
            noun = "Dimension" if option is PIN else "Input"
            self.subject.addItem(f"{noun} {clip(name, 40)}")
        if chosen is not None and chosen in self._subjects:
            self.subject.setCurrentIndex(self._subjects.index(chosen))


def _limit_text(limit: float | None) -> str:
    if limit is None:
        return ""
    return "none" if math.isinf(limit) else format_bytes(limit)
