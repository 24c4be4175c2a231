import random

import pytest

from foldlight_passes.data.families import families
from foldlight_passes.data.modules import ModuleChoice, module_tree
from foldlight_passes.data.view import View
from foldlight_passes.present.repetition import Repetition, repetitions
from tests.models import model


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("xabcabcabcy", [Repetition(1, 10, 3)]),
        ("abababab", [Repetition(0, 8, 2)]),  # and not "abab" twice
        ("aabaabaab", [Repetition(0, 9, 3)]),
        ("abab-cdecdec", [Repetition(0, 4, 2), Repetition(5, 12, 3)]),
        ("abcdefg", []),
        ("", []),
    ],
)
def test_repetitions(text, expected):
    assert repetitions(text, least_covered=4) == expected


def test_names_form_a_family_if_they_are_many_and_differ_from_a_number_on():
    cache = [f"past.{layer}.{part}" for layer in range(3) for part in ("key", "value")]
    found = families(["ids", *cache, "x1", "x2", "10", "11", "12", "13", "14", "15"])
    assert [(title, len(members)) for title, members in found[:4]] == [
        ("ids", 1),
        ("past.*", 6),
        ("x1", 1),
        ("x2", 1),
    ]
    assert len(found) == 10


def residual_network(layers):
    lines = ["mask = Sigmoid(m)  s = Abs(x)  h0 = Tanh(s)"]
    for n in range(layers):
        lines.append(
            f"a{n} = MatMul(h{n}, w)  b{n} = Mul(a{n}, mask)  i{n} = Identity(b{n})"
            f"  c{n} = Relu(i{n})  t{n} = Transpose(w)  d{n} = MatMul(c{n}, t{n})"
            f"  h{n + 1} = Add(d{n}, h{n})"
        )
    lines.append(f"y = Softmax(h{layers})")
    return model("  ".join(lines), x="float[4,4]", m="float[4,4]", w="float[4,4]")


def view_of(workspace, before=None):
    return (before or View()).updated(workspace.presenter.view_update())


def stacks(view):
    return [ModuleChoice.of(stack).title for stack in module_tree(view).stacks()]


def scopes_by_output(view):
    return {view.values[node.outputs[0]].name: node.scope for node in view.nodes.values()}


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_layers_are_found_in_a_file_without_modules(open_model, is_shuffled):
    proto = residual_network(5)
    if is_shuffled:
        nodes = list(proto.graph.node)
        random.Random(0).shuffle(nodes)
        del proto.graph.node[:]
        proto.graph.node.extend(nodes)
    view = view_of(open_model(proto))
    scopes = scopes_by_output(view)
    assert stacks(view) == ["block ×5"]
    assert {name for name, scope in scopes.items() if scope == ("block.2",)} == {
        "a2",
        "b2",
        "i2",
        "c2",
        "t2",
        "d2",
        "h3",
    }
    assert [scopes[name] for name in ("h0", "y", "mask")] == [("stem",), ("head",), ()]


def test_found_layers_outlive_steps_and_undo(open_model):
    workspace = open_model(residual_network(5))
    first = view_of(workspace)
    workspace.run_pass("remove-noops")
    workspace.run_pass("fuse-groups")
    fused = view_of(workspace, first)
    assert len(fused.graphs) > 1
    main = [node.scope for node in fused.nodes.values() if node.graph == fused.main]
    assert {f"block.{n}" for n in range(5)} <= {scope[0] for scope in main if scope}
    workspace.stepper.jump(0)
    assert scopes_by_output(view_of(workspace, fused)) == scopes_by_output(first)


def named_chain(names):
    text = " ".join(f"t{n + 1} = Sin(t{n})" for n in range(len(names) - 1))
    proto = model(f"{text} y = Sin(t{len(names) - 1})", t0="float[2]")
    for number, (node, name) in enumerate(zip(proto.graph.node, names, strict=True)):
        node.name = f"/{name}/Sin_{number}"
    return proto


def test_a_chain_without_any_product_has_no_layers(open_model):
    view = view_of(open_model(named_chain([""] * 40)))
    assert module_tree(view).children == {}


def test_interleaved_lists_become_layers(open_model):
    parts = ["net/attention.{}", "net", "net/norm_1.{}", "net/mlp.{}", "net/norm_2.{}"]
    names = [part.format(layer) for layer in range(6) for part in parts]
    view = view_of(open_model(named_chain([*names, "net"])))
    scopes = scopes_by_output(view)
    assert stacks(view) == ["layer ×6"]
    assert [scopes[name] for name in ("t6", "t7", "y")] == [
        ("net", "layer.1", "attention.1"),
        ("net", "layer.1"),
        ("net",),
    ]


def test_stages_of_different_lengths_are_no_repeats(open_model):
    names = [
        f"stages.{stage}/layers.{n}" for stage, count in enumerate([3, 4]) for n in range(count)
    ]
    view = view_of(open_model(named_chain([name for name in names for _ in range(3)])))
    assert stacks(view) == ["layers ×3", "layers ×4"]


def test_the_placeholder_of_pytorch_is_no_module(open_model):
    proto = named_chain(["a", "b"])
    proto.graph.node[0].metadata_props.add(
        key="namespace",
        value="_empty_nn_module_stack_from_metadata_hook: Hook/sym_size: aten.sym_size",
    )
    assert scopes_by_output(view_of(open_model(proto))) == {"t1": (), "y": ("b",)}
