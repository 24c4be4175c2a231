import random
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings

from foldlight_passes.data.view import Dominance, Highlight, Region, Role, TypeView, View
from foldlight_resources import ROOT
from foldlight_viewer.layout import dot
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.paint.export import Picture
from foldlight_viewer.paint.labelling import labels_of, outlines_of
from foldlight_viewer.paint.lettering import lettering
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.room import Room
from foldlight_viewer.paint.theme import measure, theme
from tests.models import model
from tests.seeds import numbers
from tests.viewer.paint.overprints import holds, overlap, overprints, placed
from tests.viewer.scenes import PLACERS, layout, tangle, view_of

pytestmark = pytest.mark.usefixtures("qapp")

DIMENSIONS = ("batch_size", "past_length+sequence_length", "12", "?", "min(512, sequence_length)")


def with_types(view, rng):
    values = {}
    for key, value in view.values.items():
        dimensions = tuple(rng.choices(DIMENSIONS, k=rng.randrange(5)))
        values[key] = value._replace(type=TypeView(rng.choice(["float32", "int64"]), dimensions))
    values[9] = values[9]._replace(type=TypeView("float32", DIMENSIONS))
    return replace(view, values=values)


def groups_in(view, rng):
    nodes = sorted(view.nodes)
    runs = [nodes[start : start + rng.randrange(2, 5)] for start in range(0, len(nodes), 5)]
    regions = [Region("_".join(["Unsqueeze"] * len(run)) + " · 32 B", tuple(run)) for run in runs]
    return Highlight(
        roles=dict.fromkeys(nodes, Role.GROUP),
        regions=tuple(regions),
        kinds=dict.fromkeys(nodes, "elementwise"),
        dominance=Dominance(nodes[0], rng.choice(nodes)),
    )


def drawn(workspace, display=None):
    view = View().updated(workspace.presenter.view_update())
    return Layout(measure(), dot.place).scene(view, display or Display())


def texts(scene, highlight):
    return ["".join(label.lines) for label, _, _ in placed(scene, Marks(highlight, scene.view))]


def left_out(scene, marks):
    return [text for part in scene.parts for text in labels_of(scene, part, marks).left_out]


@PLACERS
@pytest.mark.parametrize("in_frames", [False, True], ids=["flat", "in frames"])
@settings(max_examples=3)
@given(seed=numbers)
def test_no_label_covers_a_label_or_a_box(placer, in_frames, seed):
    rng = random.Random(seed)
    view = view_of(tangle(rng, 130), lambda index: ("encoder", f"layer.{index // 22}"))
    view = with_types(view, rng)
    paths = frozenset(node.scope[:length] for node in view.nodes.values() for length in (1, 2))
    display = Display(overview=in_frames, opened=paths, listed=paths)
    scene = layout(placer).scene(view, display)
    assert sum(bool(part.band.boxes) for part in scene.parts) > 1
    assert any(part.band.module_frame for part in scene.parts) == in_frames
    for highlight in (Highlight(), groups_in(view, rng)):
        marks = Marks(highlight, view)
        assert overprints(scene, marks) == []
        assert len(left_out(scene, marks)) < len(placed(scene, marks)) / 10


def test_the_check_finds_labels_that_cover_things(monkeypatch):
    monkeypatch.setattr(Room, "is_free", lambda room, rect: True)
    rng = random.Random(0)
    view = with_types(view_of(tangle(rng, 60)), rng)
    assert overprints(layout().scene(view, Display()), Marks(groups_in(view, rng), view))


def test_an_outline_holds_its_members_and_meets_nothing_else():
    rng = random.Random(0)
    view = with_types(view_of(tangle(rng, 60)), rng)
    scene = layout().scene(view, Display())
    marks = Marks(groups_in(view, rng), view)
    for part in scene.parts:
        for index, outline in outlines_of(scene, part, marks).items():
            for card, rect in part.band.boxes:
                if card.id in marks.highlight.regions[index].nodes:
                    assert any(holds(piece, rect) for piece in outline)
                else:
                    assert not any(overlap(piece, rect) for piece in outline)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").iterdir()), ids=lambda path: path.stem)
def test_every_label_of_an_example_finds_room(open_model, path):
    workspace = open_model(path)
    for passes in ([], ["inline-functions"], ["fuse-groups"]):
        workspace.optimize(passes)
        view = View().updated(workspace.presenter.view_at(workspace.stepper.position))
        scene = Layout(measure(), dot.place).scene(view, Display(unfolded=frozenset(view.nodes)))
        for highlight in (Highlight(), workspace.preview("fuse-groups").highlight):
            marks = Marks(highlight, view)
            assert (overprints(scene, marks), left_out(scene, marks)) == ([], [])


def test_the_labels_of_groups_are_whole(open_model):
    workspace = open_model(ROOT / "examples" / "4-fusion.onnxtxt")
    highlight = workspace.preview("fuse-groups").highlight
    written = texts(drawn(workspace), highlight)
    assert "Conv_Sigmoid_Mul_Add · 1.5 KiB" in written
    assert (written.count("anchor"), written.count("1×2×8×8")) == (3, 8)


def test_a_picture_has_short_symbols_and_their_key(open_model):
    source = model("s = Shape(x)  y = Reshape(x, s)", x="float[batch_size,sequence_length,8]")
    svg = Picture(drawn(open_model(source)), Highlight(), theme("light")).data(".svg")
    written = {element.text for element in ElementTree.fromstring(svg).iter()}
    assert {"batch×seq×8", "[batch, seq, 8]", "seq", "= sequence_length"} <= written


def test_new_types_move_labels_but_no_box():
    view = view_of([[-1], [0]])
    maker = layout()
    before = maker.scene(view, Display())
    after = maker.scene(with_types(view, random.Random(0)), Display())
    assert after.parts == before.parts
    assert (len(texts(before, Highlight())), len(texts(after, Highlight()))) == (0, 3)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("batch×12×seq×384", ("batch×12×", "seq×384")),
        ("[batch, seq, -1, 32]", ("[batch,", "seq, -1, 32]")),
        ("Conv_Relu · 1.0 KiB", ("Conv_Relu", "1.0 KiB")),
        ("sequence", ("sequence",)),
    ],
)
def test_a_label_is_broken_only_between_its_words(text, lines):
    assert lettering(text, 2).lines == lines
