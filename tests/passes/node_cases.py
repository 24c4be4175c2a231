"""onnx's own node test cases."""

import warnings
from functools import cache

import numpy as np
import onnx
from onnx import numpy_helper


@cache
def node_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.loader import load_model_tests

        return sorted(load_model_tests(kind="node"), key=lambda case: case.name)


def as_array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data


def is_tensor(data):
    return isinstance(as_array(data), np.ndarray | np.generic)
