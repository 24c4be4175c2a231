"""Runs a model at any position of its history, and checks it against the original."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foldlight_passes.data.devices import CPU, Device
from foldlight_passes.data.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Culprit,
    FileInputs,
    InputForm,
    InputSpec,
    RunOptions,
    RunResult,
)
from foldlight_passes.data.steps import Effect
from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.runs import arrays, parts
from foldlight_passes.runs.baseline import NO_BASELINE, find_baseline
from foldlight_passes.runs.checks import bisection
from foldlight_passes.runs.checks.bisection import Evidence
from foldlight_passes.runs.checks.checking import Check
from foldlight_passes.runs.checks.precision import lost_precision
from foldlight_passes.runs.correspondence import Correspondence
from foldlight_passes.runs.inputs.given import fixed_lengths, input_form, read_given
from foldlight_passes.runs.model_copies import ModelCopies
from foldlight_passes.runs.sessions import Subject
from foldlight_passes.steps.saver import Saver
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import FoldlightError


class Runner:
    """The runs of one model, with their temporary files and last outputs. A Workspace owns it."""

    def __init__(self, stepper: Stepper, saver: Saver) -> None:
        self.stepper = stepper
        self._saver = saver
        self._copies = ModelCopies(stepper, saver)
        self._inputs_file: Path | None = None  # of the last run; saving its outputs must spare it
        self._evidence: Evidence | None = None
        self.last_outputs: Outputs = {}

    def close(self) -> None:
        """Remove the temporary files."""
        self._copies.close()

    def devices(self) -> list[Device]:
        return self.stepper.driver.evaluator.devices()

    def device(self, name: str) -> Device:
        return self.stepper.driver.evaluator.device(name)

    def subject(self, position: int | None = None, options: RunOptions = RunOptions()) -> Subject:
        """Name what is to run: the model at this position, by default the present one."""
        if position is None:
            position = self.stepper.position
        device = self.device(options.device)
        return Subject(self.stepper, self._copies, position, device, options.optimize)

    def input_form(self) -> InputForm:
        """List the inputs and the open dimensions that a user can give."""
        return input_form(self.stepper.facts)

    def file_inputs(self, file: Path) -> FileInputs:
        """Read a file of inputs. Raises FoldlightError if it does not suit the model."""
        facts = self.stepper.facts
        given = read_given(InputSpec(file=file), facts)
        shapes = {name: tensor.shape for name, tensor in given.tensors.items()}
        return FileInputs(shapes, fixed_lengths(given, facts))

    # Runs and checks

    def run(self, inputs: InputSpec, options: RunOptions, position: int | None = None) -> RunResult:
        """Run the model. Inputs that are not given are generated."""
        baseline = find_baseline(self.subject(position, options), inputs, options)
        self.last_outputs = baseline.cases[0].outputs
        self._inputs_file = inputs.file
        return baseline.result

    def check(
        self, inputs: InputSpec, options: RunOptions, position: int | None = None
    ) -> Comparison:
        """Compare the outputs with the reference's: the original, or its last change of meaning."""
        present = self.subject(position, options)
        end = present.position
        *exact_parts, (reference, _) = self._parts_to_check(present)
        for first, last in exact_parts:
            comparison = self.compare(first, first.at(last), inputs, options, suited=end)
            if comparison.verdict == DIFFERENT:
                steps = "The rewrites beside the lower precision should lose no accuracy."
                return replace(comparison, reason=f"{steps} {comparison.reason}".strip())
        comparison = self.compare(reference, reference.at(end), inputs, options)
        return _with_reference(comparison, reference, end)

    def reference_of(self, present: Subject, start: int | None = None) -> Subject:
        """Give what a model is compared with. It takes inputs by the names of `present`."""
        if start is None:
            start = self.stepper.history.reference(present.position)
        names = Correspondence.between(self.stepper, start, present.position)
        return present._replace(position=start, names=names)

    def _parts_to_check(self, present: Subject) -> list[tuple[Subject, int]]:
        """List the ranges of steps to check, each by its start and its end. The last is the whole.

        The wide tolerance of a lower precision must not cover a wrong rewrite. So the rewrites
        before and after such a step are checked by themselves too.
        """
        records = self.stepper.history.records
        whole = self.reference_of(present)
        positions = range(whole.position + 1, present.position + 1)
        lossy = [at for at in positions if records[at - 1].effect is Effect.PRECISION]
        parts = []
        if lossy:
            ends = [*(at - 1 for at in lossy), present.position]
            for start, end in zip([whole.position, *lossy], ends, strict=True):
                if any(record.replaced for record in records[start:end]):
                    parts.append((self.reference_of(present, start), end))
        return [*parts, (whole, present.position)]

    def check_device(self, inputs: InputSpec, options: RunOptions) -> Comparison:
        """Compare the present model's outputs on the chosen device with those on the CPU."""
        on_device = self.subject(options=options)
        return self.compare(on_device._replace(device=CPU), on_device, inputs, options)

    def compare(
        self,
        first: Subject,
        second: Subject,
        inputs: InputSpec,
        options: RunOptions,
        suited: int | None = None,
    ) -> Comparison:
        """Judge `second` by the outputs of `first`. The second may be another workspace's."""
        # Pins and binds narrow what a model takes, so the inputs must suit its later position.
        if suited is None:
            suited = second.position if second.stepper is first.stepper else first.position
        is_lossy = lost_precision(first, second) is not None
        try:
            baseline = find_baseline(
                first, inputs, options, suited, thorough=True, ordinary=is_lossy
            )
        except NO_BASELINE as error:
            return Comparison(NOT_CHECKED, str(error))
        self._inputs_file = inputs.file
        check = Check(first, baseline)
        comparison = check.against(second, options)
        if check.last_outputs is not None:
            self.last_outputs = check.last_outputs
        return comparison

    def value_in_run(
        self, value: Value, inputs: InputSpec, options: RunOptions
    ) -> tuple[Array, str]:
        """Give what a value holds in a run, and words for where that is from."""
        return parts.value_in_run(self._unoptimized(options), value, inputs)

    def _unoptimized(self, options: RunOptions) -> Subject:
        """The present model on the chosen device, with every value still there to look at."""
        return self.subject(options=options._replace(optimize=False))

    # Finding the culprit

    def first_bad_step(self, inputs: InputSpec, options: RunOptions) -> Culprit:
        """Bisect the history to the one step that changed the outputs."""
        present = self.subject(options=options)
        if present.position and self.reference_of(present).position == present.position:
            return Culprit(f"There is no step to search. {_new_reference(present)}")
        for first, end in self._parts_to_check(present):
            search = bisection.first_bad_step(first, end, inputs, present.position)
            if search.culprit.position:
                break
        if first.position and not search.culprit.position:
            sentence = f"{search.culprit.sentence} {_new_reference(first)}"
            search = search._replace(culprit=Culprit(sentence))
        return self._remember(search)

    def first_divergence(self, inputs: InputSpec, options: RunOptions) -> Culprit:
        """Find the first node on which the chosen device and the CPU differ."""
        return self._remember(bisection.first_divergence(self._unoptimized(options), inputs))

    def _remember(self, search: bisection.SearchResult) -> Culprit:
        if search.evidence is not None:
            self._evidence = search.evidence
        if search.outputs is not None:
            self.last_outputs = search.outputs
        return search.culprit

    def _telling_feeds(self, nodes: Sequence[Node], inputs: InputSpec) -> Feeds | None:
        """If a search has just blamed one of the nodes, give the inputs that showed its fault."""
        evidence = self._evidence
        if evidence is None or evidence.state is not self.stepper.history.state:
            return None
        is_blamed = any(node.id == evidence.node for node in nodes)
        if is_blamed and evidence.inputs == repr(inputs):
            return evidence.feeds
        return None

    # Files. A save gives a sentence for each array that had to change its form.

    def save_outputs(self, path: Path) -> list[str]:
        """Write the outputs of the last run as .npz."""
        self._saver.protected.also(self._inputs_file).check(path)
        if not self.last_outputs:
            raise FoldlightError("There are no outputs to save: run the model first.")
        return arrays.save_arrays(path, self.last_outputs)

    def save_part(
        self, nodes: Sequence[int], path: Path, inputs: InputSpec | None = None
    ) -> list[str]:
        """Save nodes as a model of their own.

        With `inputs` it is a reproducer: a single node comes with its neighbours, and what they
        get in a real run goes beside the model as .npz.
        """
        saver = self._saver
        chosen = [self.stepper.node(key) for key in nodes]
        if inputs and len(chosen) == 1:
            chosen = parts.neighbourhood(chosen[0])
        output = saver.model_output(path)
        saver.protected.check(output)
        if inputs:
            saver.protected.also(inputs.file).check(output, path.with_suffix(".npz"))
        feeds = self._telling_feeds(chosen, inputs or InputSpec())
        part = parts.cut_out(self.subject(), chosen, inputs, feeds)
        saver.write(path, lambda store: Serializer(part.model, store).model())
        saver.saved_work.overwritten(path)
        if not inputs:
            return []
        return arrays.save_arrays(path.with_suffix(".npz"), part.feeds)


def _new_reference(reference: Subject) -> str:
    step = reference.stepper.history.records[reference.position - 1].step
    return (
        f"Step {reference.position:,}, {step.name}, changed what the model computes, so it is the "
        "reference in place of the original."
    )


def _with_reference(comparison: Comparison, reference: Subject, end: int) -> Comparison:
    """Say so if the reference is not the original. A model cannot vouch for itself."""
    if not reference.position:
        return comparison
    sentence = _new_reference(reference)
    if reference.position == end and comparison.after:
        sentence += " It runs, and there is no later step to check."
        return replace(comparison, verdict=NOT_CHECKED, reason=sentence, differences=(), cases=())
    return replace(comparison, reason=f"{sentence} {comparison.reason}".strip())
