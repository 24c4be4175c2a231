import pytest

from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.scene import Hit
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets import picking
from tests.viewer.scenes import layout, view_of

TOP, ONE_SIDE, OTHER_SIDE, BOTTOM = 10, 12, 14, 16


@pytest.fixture
def diamond():
    return layout().scene(view_of([[-1], [0], [0], [1, 2]]), Display())


def test_up_and_down_follow_the_edges(diamond):
    index = Index(diamond.view)
    side = diamond.locate(ONE_SIDE)
    assert picking.along_edges(diamond, index, side, downward=True).card.id == BOTTOM
    assert picking.along_edges(diamond, index, side, downward=False).card.id == TOP


def test_left_and_right_stop_at_the_end_of_a_row(diamond):
    left, right = sorted(diamond.locate_all([ONE_SIDE, OTHER_SIDE]), key=lambda box: box.rect.x)
    assert picking.beside(diamond, left, direction=1) == right
    assert picking.beside(diamond, left, direction=-1) is None


def test_a_wire_leads_to_its_far_end(diamond):
    wire = next(wire for wire in diamond.parts[0].band.wires if wire.target == ONE_SIDE)
    hit = Hit(wire.value, wire=wire)
    index = Index(diamond.view)
    assert picking.far_end(diamond, index, hit, wire.curve[0]).card.id == ONE_SIDE
    assert picking.far_end(diamond, index, hit, wire.curve[-1]).card.id == TOP


def test_an_area_selects_nodes_and_no_inputs_or_outputs(diamond):
    assert picking.nodes_in(diamond, diamond.bounds) == [TOP, ONE_SIDE, OTHER_SIDE, BOTTOM]
