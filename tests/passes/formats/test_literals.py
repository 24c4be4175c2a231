import numpy as np
import pytest
from onnx import TensorProto

from foldlight_passes import FoldlightError
from foldlight_passes.formats.literals import conform, parse_tensor


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("1.10", TensorProto.STRING, "1.10"),
        ("true", TensorProto.STRING, "true"),
        ("null", TensorProto.STRING, "null"),
        ('"a b"', TensorProto.STRING, "a b"),
        ("[half", TensorProto.STRING, "[half"),
        ('[1e3, "x", 7]', TensorProto.STRING, ["1e3", "x", "7"]),
        ("[9007199254740993, 1.0]", TensorProto.INT64, [2**53 + 1, 1]),
        ("100000000000000000000", TensorProto.FLOAT, float(np.float32(1e20))),
        ("[1e30, -inf]", TensorProto.DOUBLE, [1e30, -np.inf]),
        ("(3,)", TensorProto.INT64, [3]),
        ("[[1, 2,], [3, 4],]", TensorProto.INT32, [[1, 2], [3, 4]]),
    ],
)
def test_typed_text_keeps_its_value(text, dtype, expected):
    assert parse_tensor("x", text, dtype, None).tolist() == expected


@pytest.mark.parametrize(
    ("text", "dtype", "message"),
    [
        ("1e999", TensorProto.DOUBLE, "is not a value"),
        ("[,]", TensorProto.INT64, "is not a value"),
        ("[1, 100000000000000000000]", TensorProto.INT64, r"hold 100000000000000000000, at \[1\]"),
        ("[9007199254740993, 1.5]", TensorProto.INT64, r"hold 1.5, at \[1\]"),
        ("1" + "0" * 400, TensorProto.DOUBLE, "cannot hold"),
    ],
)
def test_a_number_that_does_not_fit_is_refused(text, dtype, message):
    with pytest.raises(FoldlightError, match=message):
        parse_tensor("x", text, dtype, None)


def test_a_list_from_a_file_keeps_its_large_integers():
    assert conform("x", [[2**62 + 1, 2.0]], TensorProto.INT64, None).tolist() == [[2**62 + 1, 2]]
