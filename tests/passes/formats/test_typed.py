import pickle

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.formats.model_file import parse_text
from foldlight_passes.formats.typed.bit_patterns import cautions
from foldlight_passes.formats.typed.tokens import DTYPES
from foldlight_passes.support.errors import TextError

A = np.array([[1, -2, 3], [-4, 5, 6]], np.float32)
B = A[::-1] + 0.5
H = A.astype(np.float16)


def graph(statement):
    heading = "g (float[2,3] a, float[2,3] k, float16[2,3] h) => (y)"
    return f"# Mul(a, 2) + 'x\n{heading} {{\n  {statement}\n}}"


def error_of(text):
    with pytest.raises(TextError) as raised:
        parse_text(text)
    return raised.value


@pytest.mark.parametrize(
    ("typed", "mistake", "expected"),
    [
        ("Mul(a, 2.0)", "literal", A * 2),
        ("Mul(-1e1, a)", "literal", A * -10),
        ("Mul(h, .5)", "literal", H / 2),
        ("Add(a, [1, 2, 3])", "literal", A + np.float32([1, 2, 3])),
        ("Add(a, float[1] {2})", "literal", A + 2),
        ("Reshape(a, (-1, 2))", "literal", A.reshape(-1, 2)),
        ("Clip(a, , 2)", "literal", np.minimum(A, 2)),
        ("Equal('a#', 'a#')", "literal", np.True_),
        ("Relu(Neg(a))", "nested", np.maximum(-A, 0)),
        ("Sub(abs(Neg(a)),\n Neg(Abs(k)))", "nested", abs(A) + abs(B)),
        ("Transpose<perm = [1, 0]>(Neg(a))", "nested", -A.T),
        ("a + k", "sign", A + B),
        ("a - k - 1", "sign", A - B - 1),
        ("-(a + 1) ** 2 / k * 2", "sign", -((A + 1) ** 2) / B * 2),
        ("Where(a < k, 0, 0.5)", "sign", np.where(A < B, 0, 0.5).astype(np.float32)),
        ("ArgMax(a, axis=1, keepdims=False)", "name=value", A.argmax(1)),
        ("LeakyRelu(a, alpha=2)", "name=value", np.where(A < 0, 2 * A, A)),
        ("ReduceSum(a, axes=[1])", "name=value", A.sum(1, keepdims=True)),
        ("Cast(a, to=float16)", "name=value", H),
        ("Concat([a, k], axis=0)", "brackets", np.concatenate([A, B])),
        ("a", "no operator", A),
    ],
)
def test_the_form_that_an_error_shows_computes_what_was_meant(typed, mistake, expected):
    error = pickle.loads(pickle.dumps(error_of(graph(f"y = {typed}"))))
    assert error.line == 3
    assert mistake in error.reason
    model = parse_text(graph(str(error).partition("Write:")[2]))
    (result,) = ReferenceEvaluator(model).run(None, {"a": A, "k": B, "h": H})
    np.testing.assert_allclose(result, expected, rtol=1e-6, strict=True)


def test_a_mistake_in_a_body_is_shown_on_its_own_line():
    branches = "then_branch = t () => (r) {\n r = Neg(Abs(a)) }, else_branch = e () => (a) {}"
    error = error_of(graph(f"y = If(c) <{branches}>"))
    assert (error.line, error.form) == (4, "abs = Abs(a)\nr = Neg(abs)")


@pytest.mark.parametrize(
    "statement",
    [
        "y = Relu(a  # Mul(a, 2)",
        't = Foo<s = "Mul(a, 2) + b">(a)  y = Relu(t',
        "y = Relu",
        "y = a != k",
        "y = Add(a, [[1, 2], [3]])",
        "t = Relu<alpha = >(a)\n y = Mul(t, 2)",
        "y = " + "-" * 2000 + "a",
    ],
)
def test_other_mistakes_get_no_wrong_advice(statement):
    assert error_of(graph(statement)).form == ""


@pytest.mark.parametrize(("word", "tensor"), [('"cat"', 'string {"cat"}'), ("inf", "float {inf}")])
def test_a_literal_that_parses_as_a_name_is_explained(word, tensor, tmp_path):
    path = tmp_path / "model.onnxtxt"
    path.write_text(graph(f"y = Equal(a, {word})"))
    for workspace in (Workspace(path), Workspace.from_text(path.read_text())):
        with workspace:
            (problem,) = workspace.stepper.model.problems
        assert problem.message.endswith(f"k2 = Constant<value = {tensor}>()\n  y = Equal(a, k2)")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("relu", "Relu"), ("Sigmod", "Sigmoid"), ("BatchNorm", "BatchNormalization")],
)
def test_an_unknown_operator_suggests_the_nearest(typed, meant):
    with Workspace.from_text(graph(f"y = {typed}(a)")) as workspace:
        assert f"Did you mean `{meant}`?" in workspace.stepper.model.problems[0].message


def test_the_advice_for_a_hand_edit_knows_the_names_and_types_of_the_model():
    text = "g (double[2] k) => (double[2] y) { t = Neg(k)  y = Abs(t) }"
    with Workspace.from_text(text) as workspace:
        with pytest.raises(FoldlightError) as raised:
            workspace.edit("replace", "y = t * 2")
        form = str(raised.value).partition("Write:")[2]
        assert "k2 = Constant<value = double {2}>()" in form
        workspace.edit("replace", form)
        assert workspace.to_proto().graph.node[-1].op_type == "Mul"


def with_tensor(type_name, numbers):
    return f"g () => (y)\n<{type_name}[2] w = {numbers}> {{ y = Identity(w) }}"


@pytest.mark.parametrize("name", sorted(DTYPES.keys() - {"string", "complex64", "complex128"}))
def test_every_type_that_is_misread_gets_a_warning_whose_remedy_works(name):
    def read(numbers):
        (tensor,) = parse_text(with_tensor(name, numbers)).graph.initializer
        return numpy_helper.to_array(tensor).astype(float).tolist()

    found = cautions(with_tensor(name, "{1, 1}"))
    assert [caution.line for caution in found] == ([] if read("{1, 1}") == [1, 1] else [2])
    for caution in found:
        remedy = caution.message.partition("write ")[2].partition(", or")[0]
        assert read(remedy) == [1, 1]
        assert cautions(with_tensor(name, remedy)) == []


def test_bit_patterns_in_attributes_and_with_fractions():
    (caution,) = cautions(graph("y = Constant<value = float16[2] {1, 2}>()"))
    assert "{1, 2} became {5.96e-08, 1.19e-07}" in caution.message
    assert "{14336}" in error_of(graph("y = Constant<value = float16 {0.5}>()")).reason
    assert cautions(graph('y = Foo<s = "float16 {1}">(a)  # float16 {1}')) == []


def test_saved_text_gets_no_warning_until_numbers_are_typed_into_it(tmp_path):
    model = parse_text(with_tensor("float16", "{0, 0}"))
    tiny = helper.make_tensor("w", onnx.TensorProto.FLOAT16, [2], [6e-8, 1.2e-7])
    model.graph.initializer[0].CopyFrom(tiny)
    with Workspace(model) as workspace:
        workspace.save(tmp_path / "saved.onnxtxt")
    saved = (tmp_path / "saved.onnxtxt").read_text()
    assert cautions(saved) == []
    assert len(cautions(saved.replace("{1,2}", "{1, 2}"))) == 1
