"""The baseline of a model: some sets of inputs that it runs on, and its outputs for each."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from foldlight_passes.data.options import PIN
from foldlight_passes.data.results import InputSpec, RunOptions, RunResult
from foldlight_passes.data.steps import SetOption
from foldlight_passes.ort.failures import RunFailed
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.case_search import Case, CaseSearch
from foldlight_passes.runs.inputs.flags import (
    flag_choices,
    flag_combinations,
    untried_combinations,
)
from foldlight_passes.runs.inputs.generating import (
    CannotGenerate,
)
from foldlight_passes.runs.inputs.given import (
    Places,
    fixed_lengths,
    read_given,
)
from foldlight_passes.runs.inputs.lengths import (
    Solver,
)
from foldlight_passes.runs.sessions import Session, Subject
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.steps.history import History
from foldlight_passes.steps.stepper import Stepper

# What `find_baseline` raises if the model runs on nothing that was tried.
NO_BASELINE = (CannotGenerate, RunFailed)


class Baseline(NamedTuple):
    """The cases on which a model ran. The first is the one that is timed and shown."""

    cases: list[Case]
    result: RunResult
    limits: list[str]  # a sentence for each kind of input that a check wanted, and did not get

    @property
    def feeds(self) -> list[Feeds]:
        return [case.feeds for case in self.cases]


def find_baseline(
    subject: Subject,
    inputs: InputSpec,
    options: RunOptions = RunOptions(),
    suited_position: int | None = None,
    thorough: bool = False,
    ordinary: bool = False,
) -> Baseline:
    """Run the subject on inputs that also suit the pins and binds at `suited_position`.

    A `thorough` baseline is for a check: it has more cases, with other lengths and values. For a
    lower precision those must be `ordinary`, since it is not meant for extreme numbers. What the
    user gave wrongly raises FoldlightError; what the model refuses, one of `NO_BASELINE`.
    """
    stepper = subject.stepper
    stepper.require_sound()
    once_open = once_open_dims(stepper, inputs)
    with stepper.visiting(subject.position if suited_position is None else suited_position):
        given = read_given(inputs, stepper.facts, once_open)
    if subject.names:
        given = subject.names.as_at_start(given)
    if suited_position in (None, subject.position):
        # The other model may be a file whose initializers are frozen.
        given = given._replace(overridable=frozenset())
    # The subject itself says how its inputs are used: a wrong rewrite may have dropped a use.
    with stepper.visiting(subject.position):
        facts = stepper.facts
        fixed = fixed_lengths(given, facts)
        _require_inlinable(facts)
        solver = Solver(facts, stepper.monitor.poll)
        choices = flag_choices(given, facts, thorough)
        with ExitStack() as stack:

            def load() -> Session:
                return stack.enter_context(subject.loaded(profile=options.profile))

            session = load()
            searches = [
                CaseSearch(session, load, solver, given, fixed, flags)
                for flags in flag_combinations(choices)
            ]
            cases, limits = _run_searches(searches, thorough, ordinary)
            first = cases[0]
            result = session.report(first.feeds, first.outputs, first.lengths, options.repeats)
    return Baseline(cases, result, limits + untried_combinations(choices))


def once_open_dims(stepper: Stepper, inputs: InputSpec) -> Places:
    """Find the dimensions that were open before any pin, if `inputs` may name a pinned one."""
    if not inputs.sizes or not _has_pins(stepper.history):
        return {}
    with stepper.visiting(0):
        return open_dims(stepper.model.graph.inputs)


def _has_pins(history: History) -> bool:
    steps = (record.step for record in history.records)
    return any(isinstance(step, SetOption) and step.name == PIN.name for step in steps)


def _run_searches(
    searches: Sequence[CaseSearch], thorough: bool, ordinary: bool
) -> tuple[list[Case], list[str]]:
    cases: list[Case] = []
    limits: list[str] = []
    for search in searches:
        first = search.first_case()
        if first is None:
            continue  # the verdict names the branch that these flags would have run
        cases.append(first)
        if thorough:
            further = search.further_cases(first, ordinary)
            cases += further
            limits += search.limits([first, *further])
    if not cases:
        raise searches[0].failure()
    return cases, list(dict.fromkeys(limits))


def _require_inlinable(facts: Facts) -> None:
    model = facts.model
    if not model.functions:
        return
    if sum(map(facts.analysis.inlined_size, model.graph.walk())) > model.node_limit:
        raise RunFailed(
            f"Not run: its functions call themselves, or come to more than {model.node_limit:,} "
            "nodes."
        )
