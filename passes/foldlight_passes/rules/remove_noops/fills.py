"""Recognizes a tensor that holds one number throughout."""

from __future__ import annotations

import numpy as np

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import FLOAT, STRING, Array, Tensor
from foldlight_passes.rewrite.rule import producer


def fill_of(value: Value) -> Array | None:
    """Give the one number that every element holds, as a scalar, if that is evident."""
    while spreading := producer(value, "Expand", "Tile", *schemas.RESHAPING):
        value = spreading.operand()
    if filling := producer(value, "ConstantOfShape"):
        proto = filling.attr("value")
        if proto is None:
            return Tensor.of(0, FLOAT).array()
        return Tensor(proto).array().reshape(())
    if value.tensor is None or not value.tensor.size or value.tensor.dtype == STRING:
        return None
    elements = value.tensor.array().reshape(-1)
    first = elements[0]
    # The last element is compared first, which rules out nearly every large weight at once.
    if first == elements[-1] and (elements == first).all():
        return np.asarray(first)
    return None
