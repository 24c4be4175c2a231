from xml.etree import ElementTree

import pygraphviz
import pytest

from foldlight_passes.data.view import Highlight, Role, ViewUpdate
from foldlight_viewer.layout.display import Display
from foldlight_viewer.paint.export import Picture
from foldlight_viewer.paint.theme import theme
from tests.viewer.scenes import layout, view_of


def texts_in(svg):
    return {element.text for element in ElementTree.fromstring(svg).iter()}


@pytest.mark.parametrize(
    "text", ["<b>x</b>", 'a"b', 'a\\"b', "ends\\", "\\N\\l", "&lt;", "a:b", "a|{b}", "node"]
)
def test_text_from_a_model_stays_text(qapp, text):
    view = view_of([[-1]])
    renamed = view.nodes[10]._replace(op=text)
    scene = layout().scene(view.updated(ViewUpdate(1, 1, {10: renamed}, {}, {})), Display())
    picture = Picture(scene, Highlight("Title", {10: Role.NEW}), theme("light"))
    graph = pygraphviz.AGraph(string=picture.data(".dot").decode())
    assert (graph.number_of_nodes(), graph.number_of_edges()) == (3, 2)
    assert text in texts_in(graph.draw(format="svg", prog="dot"))
    assert text in texts_in(picture.data(".svg"))
