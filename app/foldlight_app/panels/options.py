"""The options of the passes. Each change is a step of the history."""

from __future__ import annotations

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QFrame,
    QLineEdit,
    QScrollArea,
)

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Panel, button, column, holder, label, row
from foldlight_passes.data.options import TARGETS
from foldlight_passes.data.reports import Setting
from foldlight_passes.data.results import InputForm
from foldlight_passes.support.wording import format_bytes
from foldlight_viewer.wording import clip


class OptionsPanel(Panel):
    title = "Options"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.target, self.growth = QComboBox(), QLineEdit(placeholderText="Automatic")
        self.target.addItems(TARGETS)
        self.growth.setToolTip(
            "What all folds together may add. Type a size such as 2MB, or none for no limit.\n"
            "Left empty, it is 1 MiB or a hundredth of the model, whichever is more."
        )
        self.exact = QCheckBox("Exact rewrites only")
        self.exact.setToolTip("Allow only the rewrites that keep every bit of the results")
        self.quantized = QCheckBox("Fold quantized weights")
        self.trusting = QCheckBox("Trust stored shapes")
        self.subject, self.value = QComboBox(), QLineEdit(placeholderText="Its value")
        self.subject.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.subject.setAccessibleName("Dimension or input to fix")
        self.value.setAccessibleName("Its value")
        freeze = button(
            "Freeze Initializers",
            lambda: session.apply(Setting("freeze-initializers")),
            "Treat initializers that are also inputs as constants",
        )
        form = QFormLayout()
        form.addRow("Target", self.target)
        form.addRow("Growth limit", self.growth)
        fixing = (
            label("Pin a dimension or bind an input:"),
            self.subject,
            row(self.value, button("Apply", self._fix)),
        )
        hint = label("Each change is a step that can be undone.", wrap=True, muted=True)
        body = holder(
            column(
                form,
                self.exact,
                self.quantized,
                self.trusting,
                freeze,
                *fixing,
                hint,
                None,
                margin=8,
                spacing=7,
            )
        )
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setWidget(body)
        self.setLayout(column(area))
        self.target.textActivated.connect(lambda text: session.apply(Setting("target", text)))
        self.growth.editingFinished.connect(self._limit)
        self.value.returnPressed.connect(self._fix)
        # `clicked` may or may not pass its argument, so each box is asked for its state.
        self.exact.clicked.connect(lambda: self._flag("exact", self.exact))
        self.quantized.clicked.connect(lambda: self._flag("fold-quantized", self.quantized))
        self.trusting.clicked.connect(lambda: self._flag("trust-stored-shapes", self.trusting))

    def _flag(self, name: str, box: QCheckBox) -> None:
        self.session.apply(Setting(name, "" if box.isChecked() else "off"))

    def _limit(self) -> None:
        if self.growth.isModified():
            self.growth.setModified(False)
            self.session.apply(Setting("max-growth", self.growth.text().strip() or "default"))

    def _fix(self) -> None:
        if self.subject.count():
            option, _, name = self.subject.currentData().partition(" ")
            self.session.apply(Setting(option, f"{name}={self.value.text()}"))

    def refresh(self) -> None:
        options = self.session.status.options
        self.setEnabled(self.session.status.editable)
        self.target.setCurrentText(options.target)
        limit = options.max_growth
        self.growth.setText(
            "" if limit is None else "none" if limit == float("inf") else format_bytes(limit)
        )
        self.exact.setChecked(options.exact)
        self.quantized.setChecked(options.fold_quantized)
        self.trusting.setChecked(options.trust_stored_shapes)
        self.engine.ask("model subjects", "input_form", then=self._list_subjects)

    def _list_subjects(self, form: InputForm) -> None:
        chosen = self.subject.currentData()
        self.subject.clear()
        for name in form.sizes:
            self.subject.addItem(f"Dimension {clip(name, 40)}", f"pin {name}")
        for field in form.fields:
            self.subject.addItem(f"Input {clip(field.name, 40)}", f"bind {field.name}")
        self.subject.setCurrentIndex(max(self.subject.findData(chosen), 0))
