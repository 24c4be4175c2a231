import pytest

_RULE = """
import numpy as np
from foldlight_passes import NO_MATCH, constant, op, producer, replace, rule

f32 = np.float32

@rule("{kind}")
def {name}(node, facts):
    "A rule of a test."
    if node.origin and node.origin.rule.startswith("mine"):
        return NO_MATCH
    a, b = [*node.inputs, None][:2]
    return replace(node, {result})
"""


@pytest.fixture
def apply_rule(tmp_path):
    """Replaces each node of a kind. In `result`, a and b are the node's inputs."""

    def apply(workspace, kind, result):
        name = "mine" + "_too" * len(workspace.stepper.passes.rule_files)
        path = tmp_path / f"{name}.py"
        path.write_text(_RULE.format(name=name, kind=kind, result=result))
        assert workspace.run_pass(workspace.load_rules(path))

    return apply


@pytest.fixture
def rewritten(open_model, apply_rule):
    def open_(source, kind="Add", result="op.Sub(a, b)"):
        workspace = open_model(source)
        apply_rule(workspace, kind, result)
        return workspace

    return open_
