"""Calls that are written in one process and made in another."""

import pickle
from types import SimpleNamespace

import pytest

from foldlight_passes.support.calls import record_call


def test_a_call_is_made_later_with_its_path_and_arguments():
    call = pickle.loads(pickle.dumps(record_call(lambda api: api.text.split(",", maxsplit=1))))
    assert call.name == "text.split"
    assert call.run_on(SimpleNamespace(text="a,b,c")) == ["a", "b,c"]


@pytest.mark.parametrize("use", [lambda api: api.undo, lambda api: [api.undo(), api.redo()]])
def test_anything_but_one_call_is_refused(use):
    with pytest.raises(TypeError):
        record_call(use)
