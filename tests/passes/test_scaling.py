import cProfile
import gc
import tracemalloc

import numpy as np
import pytest

from tests.growing import LINKS, SIDE_BY_SIDE, chain, wide
from tests.models import assert_equivalent, model, ops, run, weights
from tests.seeds import only_in_a_search


@pytest.fixture(autouse=True)
def no_collection():
    """Finalizers of earlier tests' garbage would count as calls."""
    gc.disable()
    yield
    gc.enable()


def calls_to_optimize(workspace):
    with cProfile.Profile() as profile:
        workspace.optimize()
        workspace.optimize(["fuse-groups"])
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("form", LINKS)
def test_each_further_link_takes_no_more_work(open_model, form):
    """Counted in calls, which unlike time are the same on every machine."""
    small = open_model(chain(form, 4))
    calls_to_optimize(small)  # fills the caches
    assert_equivalent(chain(form, 4), small.to_proto())
    first, second, third = (calls_to_optimize(open_model(chain(form, n))) for n in (40, 80, 120))
    assert third - second < 1.03 * (second - first)


@only_in_a_search
@pytest.mark.parametrize("form", SIDE_BY_SIDE)
def test_each_further_part_of_a_wide_graph_takes_no_more_work(open_model, form):
    small = open_model(wide(form, 20))
    calls_to_optimize(small)
    assert_equivalent(wide(form, 20), small.to_proto())
    first, second, third = (calls_to_optimize(open_model(wide(form, n))) for n in (300, 600, 900))
    assert third - second < 1.03 * (second - first)


@only_in_a_search
@pytest.mark.parametrize("form", ["a chain of Concats", "a sum of symbols"])
def test_each_further_part_takes_no_more_work_to_explain(open_model, form):
    def calls(width):
        workspace = open_model(wide(form, width))
        with cProfile.Profile() as profile:
            workspace.explainer.blockers()
            workspace.explain("y")
        return sum(entry.callcount for entry in profile.getstats())

    first, second, third = map(calls, (240, 480, 720))
    assert third - second < 1.03 * (second - first)


def test_the_history_of_a_wide_graph_holds_no_copy_of_its_inputs_for_each_step(open_model):
    def bytes_held(width):
        workspace = open_model(wide("identities", width))
        tracemalloc.start()
        workspace.run_pass("remove-noops")
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return held

    assert bytes_held(1200) < 6 * bytes_held(300)


def test_a_long_chain_that_fuses_link_by_link_is_not_endless(open_model, monkeypatch):
    monkeypatch.setattr("foldlight_passes.rewrite.driver.MAX_ROUNDS", 10)
    adds = " ".join(f"c{n + 1} = Add(c{n}, 1.0)" for n in range(25))
    workspace = open_model(
        model(f"c0 = Conv(x, w)  {adds}  y = Neg(c25)", x="float[1,1,1]", w=weights(1, 1, 1))
    )
    workspace.optimize()
    assert ops(workspace) == ["Conv", "Neg"]
    assert run(workspace.to_proto(), {"x": np.zeros((1, 1, 1), np.float32)})[0].item() == -25
