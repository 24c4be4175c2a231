"""Puts the window together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QMainWindow, QMenu, QSplitter, QStackedWidget, QToolBar

from foldlight_app.actions.appearance import Appearance
from foldlight_app.actions.comparing import Comparing
from foldlight_app.actions.files import Files
from foldlight_app.actions.navigation import Navigation
from foldlight_app.actions.registry import Commands
from foldlight_app.actions.saving import Saving
from foldlight_app.actions.stepping import Stepping
from foldlight_app.actions.unsaved import Unsaved
from foldlight_app.panels.devices import DevicePicker
from foldlight_app.panels.lesson import LessonPanel
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.background import Background
from foldlight_app.state.preferences import Preferences
from foldlight_app.state.recovery import Recovery
from foldlight_app.state.revival import Revival
from foldlight_app.state.session import Session
from foldlight_app.widgets import style
from foldlight_app.widgets.common import column, holder, label
from foldlight_app.window.activity import Activity
from foldlight_app.window.banner import Banner
from foldlight_app.window.compare_page import PairView
from foldlight_app.window.docks import Docks
from foldlight_app.window.graph_page import Stage
from foldlight_app.window.welcome import Welcome
from foldlight_passes.support.wording import format_bytes, plural
from foldlight_viewer.wording import clip

_TOOLBAR = (
    {"open_file": "Open", "save_model": "Save"},
    {"undo": "Undo", "redo": "Redo"},
    {"step": "Step", "run_pass": "Pass", "optimize": "All"},
    {"find": "Find", "fit": "Fit"},
    {"check": "Run"},
)
_CONTEXT_MENU = (
    ("ask_why", "show_data", "toggle_box", "collapse_module"),
    ("focus_around", "focus_above", "focus_below", "show_all"),
    ("protect", "ungroup", "copy_name", "save_selection", "export_picture"),
)


class MainWindow(QMainWindow):
    def __init__(self, session: Session, home: Path, rule_files: Sequence[Path] = ()) -> None:
        """`home` holds the preferences and the recovery files."""
        super().__init__()
        self.session, self._home, self._may_close = session, home, False
        self.preferences = Preferences.load(home / "settings.json")
        self.saving = Saving(self)
        self.unsaved = Unsaved(self)
        self.recovery = Recovery(session, home / "recovery")
        self.revival = Revival(session, self.recovery, rule_files, self.saving.save_document)
        self.banner = Banner(session)
        self.sticky_banner = Banner(session, sticky=True)
        self.welcome = Welcome(session)
        self.stage = Stage(session)
        self.pair = PairView(session)
        self.scratchpad = Scratchpad(session)
        self.lesson = LessonPanel(session, self.scratchpad, self.unsaved.settle_text)
        self.desk, self.pages = QSplitter(childrenCollapsible=False), QStackedWidget()
        self._texts = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        for splitter, widgets in (
            (self._texts, (self.lesson, self.scratchpad)),
            (self.desk, (self._texts, self.stage)),
        ):
            for widget in widgets:
                splitter.addWidget(widget)
        self.desk.setStretchFactor(1, 1)
        for page in (self.welcome, self.desk, self.pair):
            self.pages.addWidget(page)
        self.setCentralWidget(holder(column(self.sticky_banner, self.banner, self.pages)))
        self.docks = Docks(self, session)
        self.files = Files(self)
        self.appearance = Appearance(self)
        self._owners = [
            self.files,
            self.saving,
            Stepping(self),
            Navigation(self),
            Comparing(self),
            self.docks.run,
            self.appearance,
        ]
        self.commands = Commands(self, session)
        self.commands.collect(*self._owners)
        self.files.add_menus(self.commands)
        self.docks.add_menu(self.commands)
        self.devices, self.activity = DevicePicker(session), Activity(session, self.stage.drawing)
        self.toolbar = self._make_toolbar()
        self._size = label(muted=True)
        self.statusBar().addPermanentWidget(self.activity)
        self.statusBar().addPermanentWidget(self._size)
        self.setWindowTitle("Foldlight")
        self.setWindowIcon(style.application_icon())
        self.setAcceptDrops(True)
        self._restore_geometry()
        session.opened.connect(self.show_graph)
        session.opened.connect(self.make_room)
        session.changed.connect(self._describe)
        self.scratchpad.drafted.connect(self.recovery.keep_draft)
        self.scratchpad.drafted.connect(self._describe)
        session.noticed.connect(self._describe)  # a history was set aside, or saved
        self.pair.closed.connect(self.show_graph)
        self.stage.canvas.menu_wanted.connect(partial(self.pop_up, _CONTEXT_MENU))
        self.appearance.restyle()
        self.welcome.list_files(self.preferences.recent)

    def _make_toolbar(self) -> QToolBar:
        toolbar = self.addToolBar("Toolbar")
        toolbar.setObjectName("toolbar")
        toolbar.setMovable(False)
        toolbar.setIconSize(QSize(18, 18))
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        toolbar.toggleViewAction().setVisible(False)
        for group in _TOOLBAR:
            if toolbar.actions():
                toolbar.addSeparator()
            for name, text in group.items():
                self.commands[name].setIconText(text)
                toolbar.addAction(self.commands[name])
        toolbar.addWidget(self.devices)
        return toolbar

    def _restore_geometry(self) -> None:
        if not self.restoreGeometry(QByteArray.fromBase64(self.preferences.geometry.encode())):
            self.resize(
                QSize(1600, 1000).boundedTo(
                    QGuiApplication.primaryScreen().availableSize().expandedTo(QSize(1280, 720))
                )
            )
        self.docks.sized = self.restoreState(QByteArray.fromBase64(self.preferences.docks.encode()))
        self.docks.put_away()

    def show_graph(self) -> None:
        self.pair.drawing.cancel()
        self.pages.setCurrentWidget(self.desk)
        if not self.appearance.presenting:
            self.docks.bring_back()
        source = self.session.source
        if not (source and (source.edited or source.revived)):
            self.stage.canvas.setFocus()

    def make_room(self) -> None:
        beside = not (self.lesson.isHidden() and self.scratchpad.isHidden())
        self._texts.setVisible(beside)
        if not self.appearance.presenting:
            self.docks.make_room(beside and self.width() < 1550)

    def follow_system_theme(self) -> None:
        self.appearance.restyle()

    def show_pair(self) -> None:
        self.docks.put_away()
        self.pages.setCurrentWidget(self.pair)

    def _describe(self) -> None:
        source, status = self.session.source, self.session.status
        if source is None:
            return
        self.setWindowTitle(f"{clip(source.title, 80).replace('[*]', '[*][*]')}[*] – Foldlight")
        self.setWindowModified(bool(self.unsaved))
        self._size.setText(
            f"{plural(status.nodes, 'node')} · {format_bytes(status.bytes)} of constants "
        )

    def pop_up(self, groups: Sequence[Sequence[str]], at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for group in groups:
            menu.addActions(
                [self.commands[name] for name in group if self.commands[name].isEnabled()]
            )
            menu.addSeparator()
        menu.popup(at)

    @property
    def quiet(self) -> bool:
        """Whether all that was asked for has been done and drawn."""
        timers = (self.session.settling, self.stage.search.typing, self.scratchpad.typing)
        return (
            self.session.engine.idle
            and not any(t.isActive() for t in timers)
            and not any(w.busy for w in self._workers)
        )

    @property
    def _workers(self) -> list[Background]:
        return [
            self.stage.drawing,
            self.stage.search.finder,
            self.pair.drawing,
            self.session.exports,
            self.docks.outline.reader,
        ]

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open(
            Path(next(url for url in event.mimeData().urls() if url.isLocalFile()).toLocalFile())
        )

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange:
            self._describe()  # another program may have changed a file that held the work

    def close_now(self) -> None:
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.unsaved and not self._may_close:
            event.ignore()
            self.unsaved.settle_all(lambda: QTimer.singleShot(0, self, self.close_now))
            return
        if self.appearance.presenting:
            self.appearance.present()
        self.docks.bring_back()
        self.docks.make_room(False)
        self.preferences.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self.preferences.docks = bytes(self.saveState().toBase64().data()).decode()
        self.preferences.save(self._home / "settings.json")
        self.session.settling.stop()
        self.session.placer.close()
        for worker in self._workers:
            worker.close()
        self.stage.search.matcher.close()
        self.session.engine.close()
        self.recovery.close()
