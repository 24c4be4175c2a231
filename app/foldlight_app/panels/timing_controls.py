"""The controls of the Run panel that say how models are timed."""

from __future__ import annotations

import os

from PySide6.QtWidgets import QCheckBox, QSpinBox

from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data.speed import TUNE_SECONDS

_LONGEST_SECONDS = 3600


class TimingControls:
    """They edit the session's `speed_options`. The Run panel owns them, and lays them out."""

    def __init__(self, session: Session) -> None:
        options = session.speed_options
        self.seconds = _seconds("How long to time the models", options.seconds or 1)
        self.budget = _seconds("How long tuning may take", TUNE_SECONDS)
        self.threads = QSpinBox(prefix="Threads: ", maximum=os.cpu_count() or 1)
        self.threads.setSpecialValueText("Threads: all")
        self.threads.setAccessibleName("Threads")
        self.threads.setToolTip("Time the models with as many threads as they get in production.")
        self.optimizing = QCheckBox("onnxruntime's optimizations")
        self.optimizing.setChecked(options.optimize)
        self.optimizing.setToolTip(
            tooltip(
                "When on, the models are timed as they run in production. When off, the times show "
                "the effect of Foldlight's rewrites alone. Outputs are always compared with it off."
            )
        )
        self.seconds.valueChanged.connect(
            lambda seconds: session.set_speed_options(
                session.speed_options._replace(seconds=seconds)
            )
        )
        self.threads.valueChanged.connect(
            lambda threads: session.set_speed_options(
                session.speed_options._replace(threads=threads)
            )
        )
        self.optimizing.toggled.connect(
            lambda is_on: session.set_speed_options(session.speed_options._replace(optimize=is_on))
        )


def _seconds(name: str, value: float) -> QSpinBox:
    box = QSpinBox(prefix="for ", suffix=" s", minimum=1, maximum=_LONGEST_SECONDS)
    box.setValue(round(value))
    box.setAccessibleName(name)
    box.setToolTip(name)
    return box
