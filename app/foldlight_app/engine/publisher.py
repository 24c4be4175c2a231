"""Tells the window of each change of the model, and keeps the recovery file up to date."""

from __future__ import annotations

import contextlib
import os
import pickle
from pathlib import Path
from typing import NamedTuple

from foldlight_app.engine.messages import Checkpoint, Opened, Recorded, Update
from foldlight_app.engine.opener import OpenWork
from foldlight_passes.data.reports import Status
from foldlight_passes.formats import history_file
from foldlight_passes.rewrite.record import Record
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.process import Receive
from foldlight_passes.support.stamps import Holders
from foldlight_passes.workspace import Workspace

_ANALYSED_AT_ONCE = 200  # nodes; a larger model is drawn first, and gets its shapes afterwards


class _Shown(NamedTuple):
    """What the window was last told."""

    state: Record | None
    status: Status
    holders: Holders


class Publisher:
    """Sends an Update whenever the window is out of date. The Service owns it."""

    def __init__(self, send: Receive) -> None:
        self._send = send
        self._shown: _Shown | None = None
        self.recovery_file: Path | None = None

    def publish_opened(self, work: OpenWork) -> None:
        """Send a model that has just been opened."""
        with_types = work.workspace.node_count < _ANALYSED_AT_ONCE
        self._publish(work, work.opened, with_types)

    def publish_changes(self, work: OpenWork) -> None:
        if not self._is_shown(work.workspace):
            self._publish(work, opened=None, with_types=True)

    def _is_shown(self, workspace: Workspace) -> bool:
        shown = self._shown
        return (
            shown is not None
            and shown.state is workspace.stepper.history.state
            and shown.holders == workspace.saver.saved_work.holders
            and shown.status == workspace.presenter.status()
        )

    def _publish(self, work: OpenWork, opened: Opened | None, with_types: bool) -> None:
        workspace = work.workspace
        view = workspace.presenter.view_update(with_types)
        status = workspace.presenter.status()
        holders = workspace.saver.saved_work.holders
        history = workspace.saver.describe_history(hashed=False)
        last = None
        if status.position:
            (last,) = workspace.changes(status.position - 1, status.position)
        self._send(
            Update(
                view=view,
                status=status,
                marks=workspace.presenter.marks(),
                last=last,
                checkpoint=Checkpoint(work.opened, work.stamp, pickle.dumps(history)),
                protected=workspace.saver.protected.also(work.opened.file),
                holders=holders,
                opened=opened,
            )
        )
        # Without its types the view is not whole, so another update must follow.
        self._shown = (
            _Shown(workspace.stepper.history.state, status, holders) if with_types else None
        )
        self._write_recovery_file(workspace, has_steps=bool(history.entries))

    def _write_recovery_file(self, workspace: Workspace, has_steps: bool) -> None:
        """If it cannot be written, it must not keep an earlier state."""
        if self.recovery_file is None:
            return
        history = workspace.saver.describe_history(hashed=has_steps)
        try:
            history_file.write(history, self.recovery_file, durable=False)
        except FoldlightError as error:
            with contextlib.suppress(OSError):
                os.truncate(self.recovery_file, 0)  # works even where the folder cannot be changed
            if has_steps:
                self._send(Recorded.failed(error))
        else:
            self._send(Recorded())
