"""Counts the labels that cover something, or find no room, in the pictures of real models."""

from PySide6.QtWidgets import QApplication

from foldlight_passes import Workspace
from foldlight_passes.data.view import Highlight, View
from foldlight_viewer.layout import dot
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.paint.labelling import labels_of
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.theme import measure
from tests.benchmarks.measuring import heading, line
from tests.benchmarks.models import ALL
from tests.viewer.paint.overprints import overprints, placed


def pictures(workspace):
    view = View().updated(workspace.presenter.view_update())
    layout = Layout(measure(), dot.place)
    yield layout.scene(view, Display(overview=True)), Marks(Highlight(), view)
    flat = layout.scene(view, Display())
    yield flat, Marks(Highlight(), view)
    yield flat, Marks(workspace.preview("fuse-groups").highlight, view)


def main(path_of):
    _application = QApplication.instance() or QApplication([])
    heading("Overview, all nodes and groups", "Labels", "Over something", "Left out")
    for path in map(path_of, ALL):
        labels = covering = left_out = 0
        with Workspace(path) as workspace:
            for scene, marks in pictures(workspace):
                labels += len(placed(scene, marks))
                covering += len(overprints(scene, marks))
                left_out += sum(len(labels_of(scene, p, marks).left_out) for p in scene.parts)
        line(path.stem, labels, covering, left_out)
