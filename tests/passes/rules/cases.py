"""A rule's test is its graph before and after, as text; or the refusal that it gives."""

import re
from typing import NamedTuple

import pytest

from foldlight_passes import Refusal
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.formats.load import load
from foldlight_passes.present.labels import attribute_text
from foldlight_passes.rules import PASSES
from tests.models import assert_equivalent, feeds, model, run, saved

PASS_OF = {rule.name: (pass_, rule) for pass_ in PASSES for rule in pass_.rules}


def _expression(value, graph):
    """What a value is, with no name in it but those of the model's inputs."""
    if value is None:
        return ""
    if value.tensor:
        data = value.tensor.array()
        return (
            f"«{data.dtype}{list(data.shape)} "
            f"{[float(f'{x:.5g}') for x in data.ravel()[:12].tolist()]}»"
        )
    node = value.producer
    if node is None:
        return value.name if value.graph is graph else f"argument{value.graph.inputs.index(value)}"
    bodies = {body.slot: [_expression(v, graph) for v in body.outputs] for body in node.bodies}
    attributes = ",".join(
        f"{name}={bodies.get(name) or attribute_text(node, name)}"
        for name in sorted(node.attributes)
    )
    return (
        f"{node.kind}<{attributes}>({','.join(_expression(v, graph) for v in node.inputs)}"
        f")#{node.outputs.index(value)}"
    )


def _form(loaded):
    return f"{loaded.node_count} nodes: " + "; ".join(
        _expression(v, loaded.graph) for v in loaded.graph.outputs
    )


def _prepare(open_model, before, given):
    named = {"x": "float[2,3,4]", **given}
    options = named.pop("options", {})
    proto = model(before, **named)
    workspace = open_model(proto)
    for option, value in options.items():
        workspace.set(option, value)
    return proto, workspace, named


def _assert_nodes_are_mentions(summary, mentions):
    """The caption must know each node that a summary names, to show it as the picture does."""
    named = re.findall(r"(?<= )([A-Z]\w*) `[^`]*`", summary)
    assert set(named) <= {mention.op for mention in mentions}


class Rewrites(NamedTuple):
    rule: str
    before: str
    after: str  # K stands for any constant
    given: dict

    def check(self, open_model):
        proto, workspace, named = _prepare(open_model, self.before, self.given)
        name, start, original = PASS_OF[self.rule][0].name, workspace.position, saved(workspace)
        preview = workspace.preview(name)
        assert saved(workspace) == original
        changes = workspace.run_pass(name)
        assert self.rule in [change.rule for change in changes]
        assert (preview.count, preview.first) == (len(changes), changes[0].summary)
        assert not workspace.stepper.driver.faults
        _assert_nodes_are_mentions(changes[-1].summary, workspace.presenter.status().mentions)
        results = ", ".join(output.name for output in proto.graph.output)
        expected = _form(load(model(self.after, **named | {"K": "float", "outputs": results})))
        found = _form(workspace.stepper.model)
        assert re.fullmatch(re.sub(r"\bK\b", "«[^»]*»", re.escape(expected)), found), (
            f"\n{found}\n{expected}"
        )
        assert_equivalent(proto, workspace.to_proto())
        result = saved(workspace)
        workspace.undo()
        assert (workspace.position, saved(workspace)) == (start, original)
        workspace.redo()
        assert saved(workspace) == result
        self._check_accuracy(open_model, changes, workspace.to_proto())

    def _check_accuracy(self, open_model, changes, result):
        """A step calls itself exact just if --exact allows it, and it then keeps every bit."""
        proto, workspace, _ = _prepare(open_model, self.before, self.given)
        workspace.set("exact")
        allowed = workspace.run_pass(PASS_OF[self.rule][0].name)
        assert {change.accuracy for change in allowed} <= {Accuracy.EXACT}
        assert {change.accuracy for change in changes} <= {Accuracy.EXACT, Accuracy.ROUNDING}
        all_exact = all(change.accuracy is Accuracy.EXACT for change in changes)
        assert (workspace.to_proto() == result) == all_exact
        inputs = feeds(proto)
        for old, new in zip(run(proto, inputs), run(workspace.to_proto(), inputs), strict=True):
            assert repr(old.tolist()) == repr(new.tolist())  # which tells -0.0 from 0.0


class Refuses(NamedTuple):
    rule: str
    before: str  # the rule is asked about the node that makes y
    words: str  # of its code or message; none if it does not even match
    given: dict

    def check(self, open_model):
        _, workspace, _ = _prepare(open_model, self.before, self.given)
        pass_, rule = PASS_OF[self.rule]
        outcome = workspace.stepper.driver.consult(
            pass_, rule, workspace.stepper.node("y"), workspace.stepper.facts
        )
        if self.words:
            assert isinstance(outcome, Refusal), outcome
            assert self.words in f"{outcome.code}: {outcome.message}"
        else:
            assert outcome is None
        assert not workspace.stepper.driver.faults


def rewrites(rule, before, after, **given):
    return Rewrites(rule, before, after, given)


def refuses(rule, before, words, **given):
    return Refuses(rule, before, words, given)


def each(cases):
    return pytest.mark.parametrize(
        "case", cases, ids=lambda case: f"{case.rule} {type(case).__name__.lower()}"
    )
