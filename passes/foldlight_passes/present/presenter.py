"""Turns the model and its history into the plain data that a window or a terminal shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from foldlight_passes.cost.counting import count_costs
from foldlight_passes.data.costs import Costs
from foldlight_passes.data.kernels import Traffic
from foldlight_passes.data.modules import ModuleChoice
from foldlight_passes.data.reports import (
    BeforeAndAfter,
    Details,
    Frame,
    Inventory,
    Link,
    PassInfo,
    Preview,
    Row,
    RuleInfo,
    Status,
)
from foldlight_passes.data.results import InputSpec, RunOptions, RunResult, TensorReport
from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.data.text_map import TextMap
from foldlight_passes.data.view import Dominance, Highlight, Role, ViewUpdate, call_of
from foldlight_passes.explain.near_misses import near_miss
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.present import grouping, inspection, tensors, timeline
from foldlight_passes.present.highlights import (
    branch_roles,
    preview_highlight,
    result_highlight,
    upcoming_of,
)
from foldlight_passes.present.inventory import take_inventory
from foldlight_passes.present.member_pages import member_details
from foldlight_passes.present.mentions import mention_of, mentions_after
from foldlight_passes.present.module_details import module_details
from foldlight_passes.present.snapshots import ViewSource
from foldlight_passes.present.text_links import TextLinks
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rewrite.sites import original_ids
from foldlight_passes.rules.fuse_groups import fuse_group
from foldlight_passes.runs.runner import Runner
from foldlight_passes.shapes.problems import shape_problems
from foldlight_passes.steps.saver import Saver
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import quote

_MOST_RULES_IN_A_FRAME = 3


class Presenter:
    """Makes views, highlights and reports. A Workspace owns it. It changes nothing."""

    def __init__(self, stepper: Stepper, saver: Saver, runner: Runner) -> None:
        self._stepper = stepper
        self._saver = saver
        self._runner = runner
        model = stepper.model
        self._original = timeline.original_entry(model.node_count, model.constant_bytes)
        self._views: ViewSource | None = None
        self._links: TextLinks | None = None

    def status(self) -> Status:
        stepper = self._stepper
        model = stepper.model
        problems = [*model.problems, *shape_problems(stepper.driver.analysis)]
        last = stepper.history.state
        detour = stepper.history.detour
        is_sound = not any(problem.fatal for problem in model.problems)
        return Status(
            position=stepper.position,
            nodes=model.node_count,
            bytes=model.constant_bytes,
            entries=timeline.entries(stepper.history, self._original),
            branches=timeline.branches(stepper.history),
            options=model.options,
            passes=tuple(_describe_pass(pass_) for pass_ in stepper.passes.all),
            problems=tuple(
                Link(problem.node.id if problem.node else 0, problem.message)
                for problem in problems
            ),
            editable=is_sound and not stepper.history.is_on_detour,
            saved=self._saver.saved_work.is_saved,
            faults=tuple(stepper.driver.faults.values()),
            mentions=mentions_after(last) if last else (),
            trace=detour.trace if detour else None,
            trace_start=detour.start if detour else 0,
        )

    # Highlights

    def preview(self, pass_name: str) -> Preview:
        """Say what running the pass would do. It is found by a trial."""
        self._stepper.require_sound()
        pass_ = self._stepper.passes.find(pass_name)
        return self._stepper.cache.get(("preview", pass_name), lambda: self._preview(pass_))

    def _preview(self, pass_: Pass) -> Preview:
        preview = self._try_pass(pass_)
        if fuse_group not in pass_.rules:
            return preview
        highlight = replace(preview.highlight, kinds=grouping.kinds(self._stepper.model))
        return replace(preview, highlight=highlight)

    def _try_pass(self, pass_: Pass) -> Preview:
        driver = self._stepper.driver
        with driver.trial() as records:
            records.extend(driver.run(pass_))
        title = f"Preview of {pass_.name}"
        if not records:
            return near_miss(driver, pass_, title)
        return self._preview_of(title, records)

    def _preview_of(self, title: str, records: Sequence[Record]) -> Preview:
        first = records[0]
        highlight = preview_highlight(title, records, self._stepper.model.last_id)
        return _announcing(Preview(len(records), first.summary, highlight), first)

    def look_ahead(self, pass_name: str | None) -> Preview:
        """Preview a pass, with the rewrite that a step would apply and those that were skipped.

        With no pass, only the rewrite of that step is previewed.
        """
        stepper = self._stepper
        stepper.require_sound()
        passes = stepper.passes_to_step(pass_name)
        if pass_name is None:
            record = stepper.cursor.peek(passes)
            preview = self._preview_of("", [record]) if record else Preview(0, "", Highlight())
        else:
            preview = self.preview(pass_name)
            # A preview starts a new sweep, but a step goes on with the one in hand.
            record = stepper.cursor.peek(passes) if stepper.cursor.sweep_in_hand(passes) else None
            if record:
                preview = _announcing(preview, record)
        if skipped := self._skipped_nodes(passes):
            roles = dict(preview.highlight.roles)
            for node in skipped:
                if roles.get(node) in (None, Role.HELD):  # another rewrite may still take it
                    roles[node] = Role.SKIPPED
            preview = replace(preview, highlight=replace(preview.highlight, roles=roles))
        return preview

    def preview_next(self, pass_name: str | None) -> Preview:
        """Preview the step that comes next: an undone one if there is any, or else a new one."""
        stepper = self._stepper
        stepper.require_sound()
        undone = stepper.history.records[stepper.position : stepper.position + 1]
        record = undone[0] if undone else stepper.cursor.peek(stepper.passes_to_step(pass_name))
        if record is None:
            return Preview(0, "", Highlight())
        if isinstance(record.step, ApplyRule):
            return self._preview_of("Next step", [record])
        return Preview(1, record.summary, Highlight(), next=record.entry.title)

    def _skipped_nodes(self, passes: Sequence[Pass]) -> list[int]:
        rules = {rule.name for pass_ in passes for rule in pass_.rules}
        keys = [key for rule, key in self._stepper.model.options.skipped if rule in rules]
        return [key for key in keys if isinstance(self._stepper.item(key), Node)]

    def rewrite_count(self, pass_name: str) -> int:
        """Count a preview's rewrites, for those who do not need its large highlight."""
        return self.preview(pass_name).count

    def dominance(self, node: int) -> Dominance:
        """Find a node's post-dominator and the paths to it, for the preview of groups."""
        stepper = self._stepper
        stepper.require_sound()
        return grouping.dominance(stepper.node(node), stepper.facts)

    def marks(self) -> Highlight:
        """Mark what the last command made."""
        history = self._stepper.history
        records = history.records[history.undo_position() : history.position]
        titles = {record.entry.title for record in records}
        cause = titles.pop() if len(titles) == 1 else "the passes"
        return result_highlight(f"After {cause}", records)

    # Views of the graph

    def view_update(self, with_types: bool = True) -> ViewUpdate:
        """Give what has changed since the last call; the first time, the whole graph."""
        if self._views is None:
            self._views = ViewSource(self._stepper.driver.analysis)
        return self._views.update(with_types)

    def view_at(self, position: int) -> ViewUpdate:
        """Give the whole graph at any position. It has no effect on `view_update`."""
        driver = self._stepper.driver
        with driver.trial(), self._stepper.visiting(position):
            return ViewSource(driver.analysis).update()

    def before_and_after(self, start: int, end: int) -> BeforeAndAfter:
        """Give two whole graphs, and what only the steps between them can tell."""
        stepper = self._stepper
        records = stepper.history.records[start:end]
        with stepper.visiting(start):
            before = self.view_at(start)
            roles = branch_roles(records, stepper.model.last_id)
        with stepper.visiting(end):
            after = self.view_at(end)
            made = result_highlight("", records).roles
            inlined = [key for key, role in made.items() if role == Role.INLINED]
            copies = {
                source: key for key in inlined for source in original_ids(stepper.node(key))[1:]
            }
        roles.update(dict.fromkeys(inlined, Role.INLINED))
        return BeforeAndAfter(before, after, roles, copies)

    def inventory(self, inputs: InputSpec, position: int) -> Inventory:
        """Sum up the model as it is at any position."""
        with self._stepper.driver.trial(), self._stepper.visiting(position):
            return take_inventory(self._stepper, inputs)

    def walkthrough(self) -> list[Frame]:
        """Give a frame for each entry of the history. Each view updates the one before."""
        stepper = self._stepper
        here = stepper.position
        entries = timeline.entries(stepper.history, self._original)
        frames = []
        with stepper.driver.trial():
            try:
                stepper.jump(0)
                views = ViewSource(stepper.driver.analysis)
                for entry in entries:
                    stepper.monitor.poll()
                    records = stepper.history.records[entry.start : entry.end]
                    before = preview_highlight("Before", records, stepper.model.last_id)
                    stepper.jump(entry.end)
                    after = result_highlight("After", records)
                    doc = self._docs_of_rules(records)
                    frames.append(Frame(entry, views.update(), before, after, doc))
            finally:
                stepper.jump(here)
        return frames

    def _docs_of_rules(self, records: Sequence[Record]) -> str:
        docs = {rule.name: rule.doc for pass_ in self._stepper.passes.all for rule in pass_.rules}
        steps = [record.step for record in records]
        used = dict.fromkeys(step.rule for step in steps if isinstance(step, ApplyRule))
        paragraphs = [f"`{rule}`: {docs[rule]}" for rule in used if rule in docs]
        return "\n\n".join(paragraphs[:_MOST_RULES_IN_A_FRAME])

    def costs(self, inputs: InputSpec, run: RunResult | None = None) -> Costs:
        """Count what each node costs with these inputs. A profiled `run` adds its times."""
        return count_costs(self._stepper, inputs, run)

    def traffic(self, inputs: InputSpec, position: int) -> Traffic:
        """Count the kernels and the bytes of one run, at any position."""
        with self._stepper.driver.trial(), self._stepper.visiting(position):
            return count_costs(self._stepper, inputs).traffic

    def text_map(self, text: str) -> TextMap:
        """Say where the nodes and values stand in the text that the original was read from."""
        if self._links is None or self._links.text != text:
            self._links = TextLinks(text, self._stepper)
        return self._links.map_to(self._stepper.model)

    # The inspector

    def details(self, key: int) -> Details:
        """Describe the node or value with this id, or the whole model if there is none."""
        stepper = self._stepper
        call = stepper.item(call_of(key))
        if isinstance(call, Node) and (page := member_details(key, call, stepper.driver.analysis)):
            return page
        item = stepper.item(key)
        if item is None:
            return inspection.model_details(stepper.facts)
        if isinstance(item, Node):
            return inspection.node_details(item, stepper.facts, stepper.history)
        return inspection.value_details(item, stepper.facts, stepper.history)

    def module_details(self, module: ModuleChoice) -> Details:
        items = map(self._stepper.item, module.nodes)
        nodes = [item for item in items if isinstance(item, Node)]
        return module_details(module, nodes, self._stepper.facts)

    def rule_answers(self, node: str | int) -> list[Row]:
        """List what each rule says about the node: its rewrite, or why it refuses."""
        stepper = self._stepper
        stepper.require_sound()
        if isinstance(node, int) and call_of(node):
            return []  # no rule is asked about the inside of a fused group
        return inspection.rule_rows(
            stepper.node(node), stepper.passes.all, stepper.driver, stepper.facts
        )

    def tensor(
        self, key: int, inputs: InputSpec, options: RunOptions, index: Sequence[int] = ()
    ) -> TensorReport:
        """Describe a constant's data, or what a value holds in a run."""
        if call_of(key):
            raise FoldlightError("A run keeps no value inside a fused group. Ungroup it first.")
        value = self._stepper.item(key)
        if not isinstance(value, Value):
            raise FoldlightError("That value is no longer in the model.")
        if stored := value.stored_tensor:
            return tensors.describe(value.name, stored.array(), "stored in the model", index)
        array, source = self._stepper.cache.get(
            ("tensor", key, repr(inputs), options.device),
            lambda: self._runner.value_in_run(value, inputs, options),
        )
        return tensors.describe(value.name, array, source, index)


def _announcing(preview: Preview, record: Record) -> Preview:
    """Make a rewrite that has been tried the next one of a preview."""
    step = record.step
    assert isinstance(step, ApplyRule)
    site = record.matched[-1] if record.matched else quote(step.site_name)
    return replace(
        preview,
        highlight=replace(preview.highlight, upcoming=upcoming_of(record)),
        next=f"apply `{step.rule}` to {site}",
        mentions=tuple(mention_of(node) for node in record.matched[-1:]),
    )


def _describe_pass(pass_: Pass) -> PassInfo:
    rules = tuple(RuleInfo(rule.name, rule.doc) for rule in pass_.rules)
    return PassInfo(pass_.name, pass_.doc, rules, pass_.default)
