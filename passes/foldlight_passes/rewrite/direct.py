"""Applies edits that come from no rule, such as a change that a user makes by hand.

Unlike a rewrite, such edits may change what the model computes, and may leave a node invalid. That
then shows among the model's problems. They must still leave a graph: see `BrokenGraph`.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx import TypeProto

from foldlight_passes.data.steps import Step
from foldlight_passes.model.graph import Origin
from foldlight_passes.rewrite import in_place, interface, safeguards
from foldlight_passes.rewrite.edits import BrokenGraph, Edit
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.rewrite.record import Record, record_of
from foldlight_passes.rewrite.transaction import transaction
from foldlight_passes.shapes.analysis import Analysis


def apply_edits(analysis: Analysis, edits: Sequence[Edit], step: Step, summary: str) -> Record:
    """Make the edits as one step, and give its record for `Stepper.record`.

    If it raises BrokenGraph, the model is as it was.
    """
    model = analysis.model
    with transaction(model, Origin(step.name, ())) as work:
        work.apply(edits)
        if refusal := safeguards.harm_to_names(work):
            raise BrokenGraph(refusal.message)
        work.update_problems(work.added)  # no safeguard has checked them
        readers = [user for edit in work.replaced for user in edit.new.uses]
        for graph in {reader.graph for reader in readers}:
            in_place.note_new_meaning(work.journal, graph)
        work.journal.assign(model, "rewritten", True)
        _correct_element_types(work.journal, analysis)
    return record_of(work, step, summary)


def _correct_element_types(journal: Journal, analysis: Analysis) -> None:
    """A runtime refuses a model that stores a wrong element type. Saving corrects only shapes."""
    for graph in journal.model.graph.graphs():
        for value in graph.values():
            if value.info is None or not value.info.type.HasField("tensor_type"):
                continue
            inferred = analysis[value].dtype
            if inferred and inferred != value.info.type.tensor_type.elem_type:
                corrected = TypeProto()
                corrected.CopyFrom(value.info.type)
                corrected.tensor_type.elem_type = inferred
                interface.store_type(journal, value, corrected)
