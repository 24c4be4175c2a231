"""Reads MatMul, FusedMatMul and Einsum as one kind of batched matrix product."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.helpers.transposing import Permutation

PRODUCTS = frozenset({"MatMul", f"{MICROSOFT}::FusedMatMul", "Einsum"})
_RANKS = (3, 4)


class Term(NamedTuple):
    """An operand or the result. Its axis i is axis `perm[i]` of what a plain MatMul would have."""

    value: Value
    perm: Permutation

    @property
    def is_plain(self) -> bool:
        return list(self.perm) == sorted(self.perm)


class Product(NamedTuple):
    """result = factor * left @ right"""

    left: Term
    right: Term
    result: Term
    factor: float = 1.0


def read_product(node: Node, facts: Facts, left: Value | None = None) -> Product | None:
    """Give None unless all three tensors have three axes, or all have four.

    An Einsum has no left and right. Its left is `left`, or else the operand that does not give
    the result its last axis.
    """
    if len(node.operands) != 2:
        return None
    first, second = node.operands
    rank = facts[first].rank
    if rank not in _RANKS or facts[second].rank != rank:
        return None
    if node.op == "Einsum":
        return _read_einsum(node, rank, left)
    if node.attr("transBatchA") or node.attr("transBatchB"):
        return None
    plain = tuple(range(rank))
    swapped = (*plain[:-2], rank - 1, rank - 2)
    return Product(
        left=Term(first, swapped if node.attr("transA") else plain),
        right=Term(second, swapped if node.attr("transB") else plain),
        result=Term(node.output, plain),
        factor=node.attr("alpha", 1.0),
    )


def _read_einsum(node: Node, rank: int, left: Value | None) -> Product | None:
    equation = node.attr("equation").replace(" ", "")
    # Digits are not allowed in an equation, so they can stand for the axes of an ellipsis.
    terms = [
        term.replace("...", "0123"[: rank - len(term.replace("...", ""))])
        for term in equation.replace("->", ",").split(",")
    ]
    if len(terms) != 3 or any(len(set(term)) != rank or len(term) != rank for term in terms):
        return None
    of_left, of_right, of_result = terms
    first, second = node.operands
    is_swapped = second is left if left else of_result[-1] in of_left
    if is_swapped:
        first, second = second, first
        of_left, of_right = of_right, of_left
    batch = [letter for letter in of_left if letter in of_right and letter in of_result]
    if left is None:  # the scores decide the order of the batch and the heads
        batch.sort(key=of_result.index)
    rows = [letter for letter in of_left if letter not in of_right and letter in of_result]
    inner = [letter for letter in of_left if letter in of_right and letter not in of_result]
    columns = [letter for letter in of_right if letter not in of_left and letter in of_result]
    if not len(rows) == len(inner) == len(columns) == 1 or len(batch) != rank - 2:
        return None
    return Product(
        left=_term(first, of_left, batch + rows + inner),
        right=_term(second, of_right, batch + inner + columns),
        result=_term(node.output, of_result, batch + rows + columns),
    )


def _term(value: Value, letters: str, plain: list[str]) -> Term:
    return Term(value, tuple(plain.index(letter) for letter in letters))
