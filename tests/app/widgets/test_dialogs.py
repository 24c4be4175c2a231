from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from foldlight_app.widgets.dialogs import FileType, file_to_save


def test_the_suffix_follows_the_chosen_type(qapp, tmp_path):
    types = [FileType("SVG", ".svg"), FileType("PNG", ".png")]

    def choose_png():
        dialog = QApplication.activeModalWidget()
        dialog.filterSelected.emit(types[1].name_filter)
        dialog.accept()

    def type_a_bare_name():
        dialog = QApplication.activeModalWidget()
        dialog.selectFile("bare")
        dialog.accept()

    for act, expected in ((choose_png, "graph.png"), (type_a_bare_name, "bare.svg")):
        QTimer.singleShot(0, act)
        assert file_to_save(None, "Save", tmp_path / "graph.svg", types) == Path(tmp_path, expected)
