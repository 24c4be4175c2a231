import gc
import threading

import onnx
import psutil
import pytest
from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QApplication, QPushButton

from foldlight_app.engine.link import EngineLink
from foldlight_app.widgets import dialogs
from foldlight_app.window.launch import Start, make_window
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes.data.speed import SpeedOptions
from foldlight_passes.data.view import call_of
from foldlight_resources import ROOT
from tests.driving import action_named

REAL_CHOICE = dialogs.choice


def pick(label, offers):
    return {offer.label: offer for offer in offers}[label] if label else None


class User:
    """Drives the real window, with its real engine."""

    def __init__(self, qtbot, folder, monkeypatch):
        self.qtbot, self.folder, self._monkeypatch = qtbot, folder, monkeypatch
        self.window = make_window(EngineLink(), DotPlacer(), Start(), folder / "home")
        self.window.resize(1280, 720)
        self.session = self.window.session
        self.canvas = self.window.graph.canvas
        self.docks = self.window.docks
        self.session.settling.setInterval(20)
        self.session.set_speed_options(SpeedOptions(seconds=0.01))
        self.window.model_size.pause.setInterval(10**8)  # a test that wants counts asks for them
        self.notices = []
        self.session.noticed.connect(self.notices.append)
        self.questions = []
        monkeypatch.setattr(dialogs, "choice", lambda _, text, *offers: offers[-1])  # Discard

    def answer(self, **answers):
        """What the user will say in these dialogs."""
        for name, answer in answers.items():
            self._monkeypatch.setattr(dialogs, name, lambda *_, answer=answer: answer)

    def always_reply(self, button):
        """Press this button in every question. "" is Cancel."""
        self._monkeypatch.setattr(dialogs, "choice", lambda _, text, *offers: pick(button, offers))

    def reply(self, *buttons):
        """Press these buttons in the next questions, one in each. "" is Cancel."""
        waiting = list(buttons)

        def choice(parent, text, *offers):
            self.questions.append(text)
            return pick(waiting.pop(0), offers)

        self._monkeypatch.setattr(dialogs, "choice", choice)

    def click_answers(self, *buttons):
        """Like `reply`, with the mouse on the real dialogs. `offered` has the last answers."""
        waiting = list(buttons)

        def click():
            box = QApplication.activeModalWidget()
            found = {button.text().replace("&", ""): button for button in box.buttons()}
            try:
                self.qtbot.mouseClick(found[waiting.pop(0)], Qt.MouseButton.LeftButton)
            finally:
                box.close()

        def choice(parent, text, *offers):
            self.questions.append(text)
            self.offered = tuple(offer.label for offer in offers)
            QTimer.singleShot(0, click)
            return REAL_CHOICE(parent, text, *offers)

        self._monkeypatch.setattr(dialogs, "choice", choice)

    def press(self, text):
        """A button of the banner."""
        buttons = self.window.banner.findChildren(QPushButton)
        next(b for b in buttons if b.text() == text and b.isVisible()).click()
        self.wait()

    @property
    def banner(self):
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""

    def type(self, old, new):
        """Replace some text in the scratchpad."""
        editor = self.window.scratchpad.editor
        editor.moveCursor(QTextCursor.MoveOperation.Start)
        assert editor.find(old)
        editor.insertPlainText(new)
        self.wait()

    @property
    def text(self):
        return self.window.scratchpad.editor.toPlainText()

    def kill_engine(self):
        with self.qtbot.waitSignal(self.session.engine.died):
            psutil.Process(self.session.engine.link.process.pid).kill()
        self.wait()

    def crash(self):
        """End the window, and leave its recovery files as a kill would."""
        folder = self.window.recovery.path.parent
        files = {path: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}
        self.window.close_now()
        for path, data in files.items():
            path.write_bytes(data)

    def wait(self):
        self.qtbot.wait(1)
        self.qtbot.waitUntil(lambda: self.window.quiet, timeout=60_000)

    def open(self, source):
        if isinstance(source, onnx.ModelProto):
            onnx.save(source, source := self.folder / "model.onnx")
        self.window.opening.open(ROOT / source)
        self.wait()

    def action(self, name):
        return action_named(self.window, name)

    def do(self, *names):
        for name in names:
            assert self.action(name).isEnabled(), name
            self.action(name).trigger()
            self.wait()

    def load_rules(self, name, source):
        path = self.folder / name
        path.write_text(f"from foldlight_passes import *\n{source}")
        self.answer(file_to_open=path)
        self.do("load_rules")
        return path

    def save(self, command, name):
        self.answer(file_to_save=self.folder / name)
        self.do(command)
        return self.folder / name

    def node(self, op):
        return min(
            (n for n in self.session.view.nodes.values() if n.op == op), key=lambda n: n.rank
        )

    @property
    def drawn(self):
        """The operators on the canvas, without the members of fused groups."""
        view = self.canvas.scene.view
        nodes = [node for node in view.nodes.values() if not call_of(node.id)]
        return sorted(node.op for node in nodes if self.canvas.scene.locate(node.id))

    @property
    def caption(self):
        return self.window.graph.caption.toPlainText()

    def point_at(self, op, down=12):
        rect = self.canvas.scene.locate(self.node(op).id).rect
        return self.canvas.to_widget(rect.centre[0], rect.y + down).toPoint()

    def click(self, op, modifier=Qt.KeyboardModifier.NoModifier, down=12):
        self.canvas.reveal([self.node(op).id])
        self.qtbot.mouseClick(
            self.canvas, Qt.MouseButton.LeftButton, modifier, self.point_at(op, down)
        )
        self.wait()

    def click_row(self, tree, entry):
        tree.scrollToItem(entry)
        self.qtbot.mouseClick(
            tree.viewport(), Qt.MouseButton.LeftButton, pos=tree.visualItemRect(entry).center()
        )
        self.wait()

    def click_table(self, table, row):
        table.scrollTo(table.model().index(row, 0))
        place = table.visualRect(table.model().index(row, 0)).center()
        self.qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=place)
        self.wait()

    def click_link(self, page, text, after=""):
        """Click on the first place where a page has this text, after any other that is given."""
        cursor = page.document().find(text, page.document().find(after))
        assert not cursor.isNull(), text
        cursor.setPosition(cursor.selectionStart() + 1)
        page.setTextCursor(cursor)  # scrolls to it
        place = page.cursorRect(cursor).center()
        self.qtbot.mouseClick(page.viewport(), Qt.MouseButton.LeftButton, pos=place)
        self.wait()

    def choose(self, name):
        self.click_row(self.docks.passes.tree, self.docks.passes.rows[name])

    def show(self, panel):
        self.session.show_panel(panel)
        self.wait()

    def close(self):
        self.window.close_now()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def start_user(qtbot, tmp_path, monkeypatch):
    """Afterwards no unexpected error may have shown, and no process or thread be left."""
    children, threads, users = set(psutil.Process().children(True)), set(threading.enumerate()), []

    def start():
        users.append(User(qtbot, tmp_path, monkeypatch))
        return users[-1]

    yield start
    descendants = set(psutil.Process().children(True)) - children
    for user in users:
        user.close()
    gc.collect()
    assert [notice.report for user in users for notice in user.notices if notice.report] == []
    qtbot.waitUntil(lambda: not any(is_running(process) for process in descendants))
    assert set(threading.enumerate()) <= threads


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def user(start_user):
    return start_user()
