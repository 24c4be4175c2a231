"""Puts the window together."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QMimeData, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QMainWindow

from foldlight_app.actions.aiming import Aiming
from foldlight_app.actions.appearance import Appearance
from foldlight_app.actions.collapsing import Collapsing
from foldlight_app.actions.colouring import Colouring
from foldlight_app.actions.comparing import Comparing, stand_ins
from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.editing import Editing
from foldlight_app.actions.exporting import Exporting
from foldlight_app.actions.help import Help
from foldlight_app.actions.navigation import Navigation
from foldlight_app.actions.opening import Opening
from foldlight_app.actions.other_windows import OtherWindows
from foldlight_app.actions.registry import Commands, Keys, Menu, command
from foldlight_app.actions.restoring import Restoring
from foldlight_app.actions.running import Running
from foldlight_app.actions.save_paths import SavePaths
from foldlight_app.actions.saving import Saving
from foldlight_app.actions.stepping import Stepping
from foldlight_app.actions.tracing import Tracing
from foldlight_app.actions.unsaved import Unsaved
from foldlight_app.panels.compare_page import ComparePage
from foldlight_app.panels.editing.bar import EditBar
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.panels.kernels.pane import KernelPane
from foldlight_app.panels.lesson import LessonPanel
from foldlight_app.panels.lookahead import Lookahead
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.background import Background
from foldlight_app.state.dominance import DominanceFollower
from foldlight_app.state.file_watch import FileWatch
from foldlight_app.state.recent_files import RecentFiles
from foldlight_app.state.recovery import Recovery
from foldlight_app.state.revival import Revival
from foldlight_app.state.session import Session
from foldlight_app.state.settings import FILE_NAME, Settings
from foldlight_app.widgets.layouts import column, holder
from foldlight_app.widgets.style import application_icon
from foldlight_app.window import menus
from foldlight_app.window.activity import Activity
from foldlight_app.window.banner import Banner
from foldlight_app.window.device_picker import DevicePicker
from foldlight_app.window.docks import Docks
from foldlight_app.window.escape import Escape
from foldlight_app.window.fitting import fit_to_screen
from foldlight_app.window.model_size import ModelSize
from foldlight_app.window.pages import Pages
from foldlight_app.window.paging import Paging
from foldlight_app.window.presentation import Presentation
from foldlight_app.window.stage import Stage
from foldlight_app.window.trace_bar import TraceBar
from foldlight_app.window.welcome import Welcome
from foldlight_viewer.wording import clip


class MainWindow(QMainWindow):
    """Builds every part of the window, hands each what it needs, and closes them at the end.

    No part holds this class. One that needs a parent for its dialogs sees only a QWidget.
    """

    def __init__(self, session: Session, home: Path, rule_files: Sequence[Path] = ()) -> None:
        """`home` is the folder of the settings and the recovery files."""
        super().__init__()
        self.session = session
        self._settings_path = home / FILE_NAME
        self.settings = Settings.load(self._settings_path)
        self._saved_settings = deepcopy(self.settings)
        self._may_close = False
        self._build_file_handling(home, rule_files)
        self._build_widgets()
        self._build_commands()
        self._build_bars()

        self.setWindowTitle("Foldlight")
        self.setWindowIcon(application_icon())
        self.setAcceptDrops(True)
        self._restore_layout()
        self.appearance.apply_settings()
        session.changed.connect(self._describe_model)
        session.noticed.connect(self._describe_model)  # a history was set aside, or saved
        self.scratchpad.drafted.connect(self._describe_model)

    # Building

    def _build_file_handling(self, home: Path, rule_files: Sequence[Path]) -> None:
        """Build all that opens, saves and recovers the work."""
        session = self.session
        self._recent = RecentFiles(self.settings)
        self._paths = SavePaths(self, session, self._recent)
        self.recovery = Recovery(session, home / "recovery")
        revival = Revival(session, self.recovery, rule_files, self._paths.save_closed_history)
        watch = FileWatch(session, self)
        scratchpad = Scratchpad(session)
        self.scratchpad = scratchpad
        self._saving = Saving(
            self,
            session,
            paths=self._paths,
            recent=self._recent,
            watch=watch,
            revival=revival,
            scratchpad=scratchpad,
        )
        self._unsaved = Unsaved(
            self, session, saving=self._saving, revival=revival, scratchpad=scratchpad
        )
        self.opening = Opening(
            self,
            session,
            settings=self.settings,
            recent=self._recent,
            revival=revival,
            saving=self._saving,
            unsaved=self._unsaved,
            scratchpad=scratchpad,
        )
        self.restoring = Restoring(
            self,
            session,
            files=self.recovery,
            paths=self._paths,
            unsaved=self._unsaved,
            scratchpad=scratchpad,
        )
        watch.changed.connect(self.opening.offer_reload)
        scratchpad.drafted.connect(self.recovery.keep_draft)

    def _build_widgets(self) -> None:
        session = self.session
        self.banner = Banner(session)
        self.sticky_banner = Banner(session, sticky=True)
        self.welcome = Welcome(session, self._recent.paths)
        self.graph = GraphPage(session)
        DominanceFollower(session)
        self.comparison = ComparePage(session)
        self.lesson = LessonPanel(session, self.scratchpad, self._unsaved.ask_about_text)
        self.docks = Docks(self, session)
        self.activity = Activity(session, self.graph.drawing)
        self.lookahead = Lookahead(session, self.graph)
        self.docks.passes.previewed.connect(self.lookahead.show_next)
        self._stepping = Stepping(session, self.docks.passes, self.docks.history, self.lookahead)
        self.aiming = Aiming(session, self.graph.canvas, self.docks.passes, self.lookahead)
        self.kernels = KernelPane(session)
        self.pages = Pages(
            session,
            welcome=self.welcome,
            graph=self.graph,
            comparison=self.comparison,
            lesson=self.lesson,
            scratchpad=self.scratchpad,
            docks=self.docks,
            kernels=self.kernels,
        )
        stage = Stage(session, self.lesson, self.graph, self.docks, self.kernels, self.scratchpad)
        self.lesson.turned.connect(stage.show_page)
        self.lesson.file_wanted.connect(self.opening.open)
        self.trace_bar = TraceBar(session, self.docks.run.check_optimizer)
        self.edit_bar = EditBar(session)
        self.edit_bar.lowered.connect(self.docks.run.check)
        bars = (self.sticky_banner, self.banner, self.trace_bar, self.edit_bar)
        paging = Paging(session, stage, self._stepping)
        self._presentation = Presentation(self, self.pages, paging, bars)
        self.setCentralWidget(holder(column(*bars, self.pages)))
        self.welcome.file_chosen.connect(self.opening.open)
        self.welcome.open_wanted.connect(self.opening.open_file)
        self.welcome.scratchpad_wanted.connect(self.opening.new_scratchpad)

    def _build_commands(self) -> None:
        session = self.session
        self.commands = Commands(self, session)
        comparing = Comparing(session, self.comparison)
        self.docks.history.comparison_wanted.connect(comparing.compare_positions)
        self.appearance = Appearance(
            self,
            session,
            settings=self.settings,
            graph=self.graph,
            scratchpad=self.scratchpad,
            blockers=self.docks.blockers,
        )
        escape = Escape(
            session,
            activity=self.activity,
            pages=self.pages,
            searches=(self.graph.search, self.comparison.search),
            presentation=self._presentation,
            banner=self.banner,
            edit_bar=self.edit_bar,
        )
        self._editing = Editing(session, self.edit_bar, self._paths)
        self.help = Help(self, session, self.commands)
        self.lesson.manual_wanted.connect(self.help.open_manual)
        # In each menu, the entries come in this order.
        self.commands.collect(
            self.opening,
            OtherWindows(self, session, self._save_settings),
            self._saving,
            Exporting(session, self._paths, self.graph.canvas),
            self,
            self._stepping,
            self.aiming,
            Navigation(session, self.graph),
            self._editing,
            escape,
            self.pages,
            Collapsing(session, self.graph, self.settings),
            Colouring(session),
            comparing,
            Running(self.docks.run, self.kernels),
            Tracing(session, self.docks.run),
            self.appearance,
            self._presentation,
            self.help,
        )
        menus.add_recent_files(self.commands, self.opening, self._recent)
        menus.add_bundled_files(self.commands, self.opening)
        self.docks.add_menu(self.commands)
        self.pages.currentChanged.connect(self._follow_page)
        self.graph.canvas.menu_wanted.connect(
            partial(menus.pop_up_graph_menu, self, self.commands, session)
        )
        session.edit_wanted.connect(self._begin_edit)

    def _build_bars(self) -> None:
        self.devices = DevicePicker(self.session)
        self.toolbar = menus.make_toolbar(self.commands)
        self.toolbar.addWidget(self.devices)
        self.addToolBar(self.toolbar)
        self.model_size = ModelSize(self.session)
        self.statusBar().addPermanentWidget(self.activity)
        self.statusBar().addPermanentWidget(self.model_size)

    # While it is open

    def _begin_edit(self, attribute: str) -> None:
        if attribute:
            self._editing.edit_attribute(attribute)
        else:
            menus.pop_up_edit_menu(self, self.commands, self.session)

    def _follow_page(self) -> None:
        """No key may act on the model while a comparison or the welcome page hides it."""
        is_hidden = self.pages.hides_the_model
        replacements = stand_ins(self.comparison) if self.pages.is_comparing else {}
        self.commands.cover_model(replacements if is_hidden else None)
        self.trace_bar.cover(is_hidden)
        if is_hidden:
            self.edit_bar.dismiss()

    def _describe_model(self) -> None:
        """Bring the title up to date."""
        source = self.session.source
        if source is None:
            return
        # Qt shows [*] as the mark of unsaved work, and [*][*] as those three characters.
        title = clip(source.title, 80).replace("[*]", "[*][*]")
        self.setWindowTitle(f"{title}[*] – Foldlight")
        self.setWindowModified(self._unsaved.exists)

    @property
    def quiet(self) -> bool:
        """Whether all that was asked for has been done and drawn."""
        timers = (
            self.session.settling,
            self.graph.search.typing,
            self.comparison.search.typing,
            self.scratchpad.typing,
            self.edit_bar.typing,
        )
        return (
            self.session.engine.idle
            and not any(timer.isActive() for timer in timers)
            and not any(thread.busy for thread in self._threads)
        )

    @property
    def _threads(self) -> list[Background]:
        return [
            self.graph.drawing,
            self.graph.search.finder,
            self.comparison.drawing,
            self.comparison.search.finder,
            self.session.exports,
            self.docks.outline.reader,
        ]

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _first_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        path = _first_file(event.mimeData())
        if path:
            self.opening.open(path)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.pages.make_room()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.ActivationChange:
            self._describe_model()  # another program may have changed a file that held the work

    # Closing

    @command(Menu.FILE, "&Quit", Keys.Quit, "Ctrl+Q", needs=nothing, starts_section=True)
    def quit(self) -> None:
        """Close this window. Other windows of Foldlight stay open"""
        self.close()

    def close_now(self) -> None:
        """Close without asking about unsaved work."""
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._unsaved.exists and not self._may_close:
            event.ignore()
            # Qt ignores a `close` that comes while this event is being handled.
            self._unsaved.ask_about_all(lambda: QTimer.singleShot(0, self, self.close_now))
            return
        self._remember_layout()
        self._save_settings()
        self.session.settling.stop()
        self.session.placer.close()
        for thread in self._threads:
            thread.close()
        self.graph.search.matcher.close()
        self.comparison.search.matcher.close()
        self.session.engine.close()
        self.recovery.close()

    # The saved layout

    def _save_settings(self) -> None:
        self.settings.save(self._settings_path, since=self._saved_settings)
        self._saved_settings = deepcopy(self.settings)

    def _remember_layout(self) -> None:
        """What is kept is the layout beside a plain graph, whatever is shown now."""
        self._presentation.end()
        self.docks.bring_back()
        self.docks.set_one_sided(False)
        self.settings.geometry = _to_text(self.saveGeometry())
        self.settings.docks = _to_text(self.saveState())

    def _restore_layout(self) -> None:
        fit_to_screen(self, _from_text(self.settings.geometry))
        self.docks.is_sized = self.restoreState(_from_text(self.settings.docks))
        self.docks.put_away()  # the welcome page has no panels


def _first_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)


def _to_text(data: QByteArray) -> str:
    return bytes(data.toBase64().data()).decode()


def _from_text(text: str) -> QByteArray:
    return QByteArray.fromBase64(text.encode())
