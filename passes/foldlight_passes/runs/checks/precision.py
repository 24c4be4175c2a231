"""Judges a model that computes with shorter numbers than the one that it is compared with."""

from __future__ import annotations

import numpy as np

from foldlight_passes.data.devices import CPU
from foldlight_passes.data.hand_edits import FP16, INT8
from foldlight_passes.data.precision import OVERFLOW, PRECISIONS, Precision
from foldlight_passes.data.results import DIFFERENT, IDENTICAL, NOT_CHECKED, ROUNDING, Difference
from foldlight_passes.data.steps import Effect
from foldlight_passes.model.tensor import FLOAT16, Array
from foldlight_passes.runs.compare import as_array, difference, ordinary_magnitudes
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.support.wording import format_bytes, format_error


def lost_precision(first: Subject, second: Subject) -> Precision | None:
    """In one history, only a step that says so may lose accuracy. Two files show it themselves."""
    if first.stepper is second.stepper:
        records = first.stepper.history.records[first.position : second.position]
        names = {record.step.name for record in records if record.effect is Effect.PRECISION}
    else:
        names = short_numbers(first) ^ short_numbers(second)
    return coarsest(names)


def coarsest(names: set[str]) -> Precision | None:
    return max((PRECISIONS[name] for name in names), key=lambda each: each.tolerance, default=None)


def short_numbers(subject: Subject) -> set[str]:
    """Name the lower precisions that a model computes in, by their edits."""
    with subject.stepper.visiting(subject.position):
        facts = subject.stepper.facts
        names = set()
        for node in facts.model.nodes():
            if "DynamicQuantize" in node.op:
                names.add(INT8.name)
            elif any(facts[value].dtype == FLOAT16 for value in node.results):
                names.add(FP16.name)
        return names


def relative_error(expected: Array, found: Array) -> float:
    """Give the length of the difference, divided by that of `expected`, and at most OVERFLOW.

    Outliers, such as a mask's -1e9, would hide all other errors, so they are measured apart. Of
    integers, it is the share that differs.
    """
    if expected.shape != found.shape:
        return OVERFLOW
    if "float" not in expected.dtype.name:
        return float(np.mean(expected != found)) if expected.size else 0.0
    old = expected.astype(np.float64)
    new = found.astype(np.float64)
    is_finite = np.isfinite(old)
    if not np.array_equal(old[~is_finite], new[~is_finite], equal_nan=True):
        return OVERFLOW
    old = old[is_finite]
    new = new[is_finite]
    is_ordinary = np.abs(old) <= ordinary_magnitudes(np.abs(old)).max(initial=0)
    return max(_length_ratio(old[part], new[part]) for part in (is_ordinary, ~is_ordinary))


def _length_ratio(old: Array, new: Array) -> float:
    gap = float(np.linalg.norm(old - new))
    length = float(np.linalg.norm(old))
    if gap == 0:
        return 0.0
    return gap / length if gap < length else OVERFLOW


def lossy_difference(name: str, before: object, after: object, precision: Precision) -> Difference:
    """Compare two results as a whole: single elements may be far off with such short numbers."""
    found = difference(name, before, after)
    if found.has_other_form or found.verdict in (IDENTICAL, NOT_CHECKED):
        return found
    error = relative_error(as_array(before), as_array(after))
    verdict = ROUNDING if error <= precision.tolerance else DIFFERENT
    return found._replace(verdict=verdict, relative=error, note=f"in {precision.title}")


def loss_sentence(first: Subject, second: Subject, precision: Precision, error: float) -> str:
    sizes = []
    for subject in (first, second):
        with subject.stepper.visiting(subject.position):
            sizes.append(format_bytes(subject.stepper.model.constant_bytes))
    sentence = (
        f"The relative error is {format_error(error)}, and {precision.title} is allowed "
        f"{format_error(precision.tolerance)}. Weights: {' → '.join(sizes)}."
    )
    if precision is PRECISIONS[FP16.name] and second.device == CPU:
        sentence += " A GPU rounds more often than the CPU does."
    if error > precision.tolerance and first.stepper is second.stepper:
        sentence += " An error budget would keep the worst nodes in float32."
    return sentence
