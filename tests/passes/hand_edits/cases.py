"""One helper for every hand edit: it also checks validity, and exact undo, redo and replay."""

import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.steps import replay
from tests.models import assert_valid, saved


def edited(workspace, name, *values):
    """Apply the edit, and give the resulting proto."""
    before = saved(workspace)
    start = workspace.position
    workspace.edit(name, *values)
    after = saved(workspace)
    assert_valid(workspace.to_proto())
    workspace.undo()
    assert (workspace.position, saved(workspace)) == (start, before)
    workspace.redo()
    assert saved(workspace) == after
    return workspace.to_proto()


def refused(workspace, words, name, *values):
    before = saved(workspace), workspace.changes(), workspace.stepper.model.last_id
    with pytest.raises(FoldlightError, match=words):
        workspace.edit(name, *values)
    assert (saved(workspace), workspace.changes(), workspace.stepper.model.last_id) == before


def replayed(source, target):
    """Apply the history of one workspace to another. Gives what did not apply."""
    return replay.replay(target.stepper, replay.describe(source.stepper.history, None, "", None))


def interface(proto):
    """The inputs and outputs, as in `x[N,4] => y[N,4]`."""

    def side(infos):
        shapes = {info.name: info.type.tensor_type.shape.dim for info in infos}
        return " ".join(
            f"{name}[{','.join(str(dim.dim_param or dim.dim_value or '?') for dim in dims)}]"
            for name, dims in shapes.items()
        )

    return f"{side(proto.graph.input)} => {side(proto.graph.output)}"
