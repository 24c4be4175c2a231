from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QKeySequence, QTextCursor
from PySide6.QtWidgets import QApplication

Keys = QKeySequence.StandardKey


def begin(user):
    user.window.activateWindow()
    user.do("new_scratchpad")
    return user.window.scratchpad


def marked_lines(editor):
    document = editor.document()
    starts = [mark.cursor.selectionStart() for mark in editor.extraSelections()]
    return sorted(document.findBlock(start).blockNumber() + 1 for start in starts)


def selected(user):
    return [node.op for node in user.session.selected_nodes]


def test_lines_and_nodes_select_each_other(user):
    scratchpad = begin(user)
    editor = scratchpad.editor
    user.type("# Add", "# " + "🙂" * 30)  # Qt counts each as two characters
    user.type("Conv(x, w)", "Conv(x, w)  z = Relu(c)")
    assert selected(user) == ["Relu"]
    user.qtbot.keyClick(editor, Qt.Key.Key_Home)
    assert (selected(user), marked_lines(editor)) == (["Conv"], [10])
    assert QApplication.focusWidget() is editor

    user.click("BatchNormalization")
    assert marked_lines(editor) == [11]
    assert editor.textCursor().blockNumber() + 1 == 11
    assert selected(user) == ["BatchNormalization"]

    user.type("  z = Relu(c)", "")
    user.do("optimize")
    user.session.select([])
    user.click("Conv")
    assert marked_lines(editor) == [10, 11]

    size = editor.font().pointSizeF()
    scratchpad.magnify(QFont(), 2)
    assert editor.font().pointSizeF() == 2 * size
    user.do("dark_theme")
    assert user.session.status.position > 0


def test_errors_dim_the_graph_and_warnings_do_not(user):
    scratchpad = begin(user)
    veil = user.window.graph.veil
    user.type("Conv(x, w)", "Conv(Neg(x), w)")
    assert scratchpad.message.text().endswith("neg = Neg(x)\n  c = Conv(neg, w)")
    assert (veil.isVisible(), veil.size()) == (True, user.canvas.size())
    user.type("c = Conv(Neg(x), w)", "c = Conv(x, w)\n  h = Constant<value = float16 {1}>()")
    assert "write {15360}" in scratchpad.message.text()
    assert (veil.isVisible(), marked_lines(scratchpad.editor)) == (False, [11])


def test_undo_takes_back_whichever_came_last(user):
    editor = begin(user).editor

    def press(keys):
        user.qtbot.keySequence(editor, QKeySequence(keys))
        user.wait()
        return user.session.status.position > 0, user.text.splitlines()[-1]

    editor.moveCursor(QTextCursor.MoveOperation.End)
    user.qtbot.keyClicks(editor, "#a")
    user.wait()
    user.do("run_pass")
    assert press(Keys.Undo) == (False, "#a")
    assert press(Keys.Redo) == (True, "#a")
    editor.insertPlainText("\n(")  # it does not parse, so the history stays
    user.wait()
    assert press(Keys.Undo) == (True, "#a")
    assert press(Keys.Undo) == (False, "#a")
    assert press(Keys.Undo) == (False, "}")
    assert press(Keys.Redo) == (False, "#a")
