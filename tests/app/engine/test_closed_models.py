"""Neither the engine nor the window keeps anything of a model that was closed."""

import contextlib
import gc
import threading
import weakref

import onnx
import pytest

from foldlight_app.engine.messages import StepsDoNotApply
from foldlight_app.engine.rule_note import RuleNote
from foldlight_app.engine.service import Service
from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.model.graph import Graph
from foldlight_passes.support.calls import record_call
from tests.models import model

# The length of NonZero's result is a symbol of the analysis, which refers to the graph.
GRAPH = "a = Identity(x)  n = NonZero(a)  s = Shape(n)  y = Neg(s)"


@pytest.fixture
def no_automatic_collection():
    gc.disable()
    yield
    gc.enable()


def test_the_engine_frees_them(tmp_path, monkeypatch, no_automatic_collection):
    graphs = weakref.WeakSet()
    make = Graph.__init__
    monkeypatch.setattr(Graph, "__init__", lambda self, *a: graphs.add(self) or make(self, *a))
    service = Service(lambda message: None, threading.Event(), note := RuleNote(tmp_path))

    def ask(request):
        with contextlib.suppress(StepsDoNotApply):
            service.handle(record_call(request))
        service.release_closed()

    def assert_only_the_open_one():
        assert set(graphs) == {service.opener.workspace.stepper.model.graph}

    onnx.save(model(GRAPH, x="float[n]"), path := tmp_path / "m.onnx")
    with contextlib.closing(note):
        for _ in range(2):
            ask(lambda api: api.opener.open(path=path))
            assert_only_the_open_one()
            ask(lambda api: api.stepper.optimize())
            ask(lambda api: api.explainer.blockers())
        ask(lambda api: api.compare_with(path=path, inputs=InputSpec(), options=RunOptions()))
        ask(lambda api: api.other_explainer.leftovers())
        ask(lambda api: api.close_other())
        assert_only_the_open_one()
        onnx.save(model("y = NonZero(x)", x="float[n]"), path)
        ask(lambda api: api.opener.reload(allowed_loss=0))  # refused
        assert_only_the_open_one()
        service.opener.workspace.close()


def test_the_window_frees_them(user, no_automatic_collection):
    user.open("examples/4-fusion.onnxtxt")
    user.choose("fuse-groups")
    views = [user.session.view]
    bands = [part.band for part in user.canvas.scene.parts]
    user.do("step", "before_and_after")
    views += [
        user.session.view,
        *(
            canvas.scene.view
            for canvas in (user.window.comparison.left.canvas, user.window.comparison.right.canvas)
        ),
    ]
    kept = [weakref.ref(item) for item in (*views, *bands)]
    del views, bands
    user.open("examples/1-folding.onnxtxt")
    user.qtbot.waitUntil(lambda: not any(ref() for ref in kept))  # legends follow a moment later
