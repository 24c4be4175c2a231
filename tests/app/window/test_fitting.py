from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QApplication, QWidget

from foldlight_app.state.panel_ids import PanelId
from foldlight_app.window.fitting import fit_to_screen


def test_the_first_window_is_maximized_on_a_small_screen(qtbot):
    window = QWidget()
    qtbot.addWidget(window)
    fit_to_screen(window, QByteArray())
    screen = window.screen().availableSize()
    assert window.isMaximized()
    assert window.height() < screen.height() - 30


def test_a_saved_size_that_fits_is_kept(qtbot):
    earlier, window = QWidget(), QWidget()
    qtbot.addWidget(earlier)
    qtbot.addWidget(window)
    earlier.resize(500, 400)
    fit_to_screen(window, earlier.saveGeometry())
    assert (window.width(), window.height(), window.isMaximized()) == (500, 400, False)


def test_the_graph_gets_most_of_any_window_and_shortcuts_move_the_keyboard(user, qtbot):
    window = user.window
    user.open("examples/1-folding.onnxtxt")
    for width, height in ((683, 360), (960, 515), (1366, 740)):  # the first two are at scale 2
        window.resize(width, height)
        user.wait()
        assert (window.width(), window.height()) == (width, height)
        assert window.graph.width() > 0.6 * width

    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    for number, panel in enumerate(list(PanelId)[:9], 1):
        qtbot.keyClick(window, str(number), Qt.KeyboardModifier.AltModifier)
        assert user.docks._panels[panel].isAncestorOf(QApplication.focusWidget())
    user.do("focus_graph")
    assert user.canvas.hasFocus()
