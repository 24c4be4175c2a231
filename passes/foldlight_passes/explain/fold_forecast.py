"""What folding would do to each node. A trial finds it out, so it agrees with the pass."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Blocker, Explanation, InputRow, Link, RootCause
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.explain.blame import Blame, Root, has_data, starting_at
from foldlight_passes.explain.lineage import lineage, survivors
from foldlight_passes.explain.root_causes import Tracer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import input_names
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rules import FOLD, INLINE_IFS
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.wording import capitalized, listing, quote

_MOST_NAMED = 3  # root causes in one sentence


class FoldForecast:
    """For one state of a model: the nodes that would fold, and the root causes of the others.

    Making it folds the model, traces the root causes of what is left, and undoes the folding.
    The Explainer owns it, and makes a new one after every step.
    """

    def __init__(self, driver: Driver) -> None:
        model = driver.model
        self.nodes = list(model.nodes())
        self._last_id = model.last_id
        rules = {rule.name for rule in (*FOLD.rules, *INLINE_IFS.rules)}
        self._skips_a_fold = any(rule in rules for rule, _ in model.options.skipped)
        # For each node that would go, the step that removes it. A node of a function has none
        # if it goes because the function is no longer called.
        self._removed: dict[Node, Record | None] = {}
        self._replacements: dict[Value, Value] = {}
        with driver.trial() as records:
            records.extend(driver.run(FOLD))
            self._note_folds(records)
            self._tracer = Tracer(driver.facts())
            self._facts = {value: driver.analysis[value] for value in self._tracer.of_value}
            self._try_inlining_ifs(driver, records)
            self.nodes_left = model.node_count
            self.growth = model.growth

    def _note_folds(self, records: list[Record]) -> None:
        self._removed = {node: None for node in self.nodes if not node.alive}
        for record in records:
            self._removed.update(dict.fromkeys(record.removed, record))
            self._replacements.update(record.replaced)

    def _try_inlining_ifs(self, driver: Driver, records: list[Record]) -> None:
        """An If counts as foldable if fold-constants and inline-ifs together remove it."""
        ifs = [node for node in self.nodes if node.kind == "If" and node.alive]
        if not ifs:
            return
        records.extend(driver.settle([INLINE_IFS, FOLD]))
        removed_by: dict[Node, Record] = {}
        for record in records:
            for node in record.removed:
                removed_by.update(dict.fromkeys(lineage(node), record))
        left = survivors(driver.model)
        for node in ifs:
            if node not in left:
                self._removed[node] = removed_by.get(node)

    def is_foldable(self, node: Node) -> bool:
        return node in self._removed

    def folds_from_shapes(self, node: Node) -> bool:
        record = self._removed.get(node)
        return record is not None and record.from_shapes

    def roots_of_value(self, value: Value) -> Blame:
        return self._tracer.of_value.get(value, {})

    def roots(self, node: Node) -> Blame:
        """Give the node's root causes. It has none exactly if it is foldable."""
        if self.is_foldable(node):
            return {}
        if blame := self._tracer.of_node.get(node):
            return blame
        reason = "fold-constants, or one of its rules, is switched off or has failed"
        if self._skips_a_fold:
            reason = "the rewrite that would remove it was skipped, or else is switched off"
        root = Root(Cause.SWITCHED_OFF, node.label, reason, node, own_message=reason)
        return starting_at(root, node)

    # One node

    def explain(self, node: Node, longest_path: int | None = None) -> Explanation:
        """Say whether the node folds, and why. The node's own root cause comes first."""
        blame = self.roots(node)
        roots = sorted(blame, key=lambda root: (root.source is not node, *_data_first(root)))
        causes = [
            RootCause(
                code=root.code.value,
                subject=root.subject,
                message=_sentence_of(root, node),
                path=tuple(self._link(link) for link in blame[root].nodes(longest_path)),
                source=root.source.id,
                is_in_sentence=len(roots) == 1,
            )
            for root in roots
        ]
        return Explanation(
            id=node.id,
            node=node.label,
            op=node.op,
            outputs=tuple(value.name for value in node.results),
            verdict="blocked" if roots else "foldable",
            sentence=_why_blocked(node, roots) if roots else self._why_foldable(node),
            causes=tuple(causes),
            inputs=self._input_rows(node),
            works_on_data=has_data(roots) and not node.bodies,
        )

    def _link(self, node: Node) -> Link:
        """A node that only the trial made is shown as the node that it was made from."""
        while node.id > self._last_id and node.origin:
            node = node.origin.sources[-1]
        return Link(node.id, node.label)

    def _why_foldable(self, node: Node) -> str:
        record = self._removed[node]
        if record is None:
            return "Foldable: its function is removed, since nothing calls it after folding."
        rewritten = record.matched[-1]
        is_rewritten = node in lineage(rewritten)
        if record.step.name == "inline-if":
            if is_rewritten:
                reason = "its condition is constant"
            else:
                reason = "it lies in a branch that is never taken"
            return f"Foldable: {reason}, so fold-constants and inline-ifs together remove it."
        if not is_rewritten:
            return f"Foldable: only nodes that fold need it, so it goes with {rewritten}."
        if record.step.name == "cast-like-to-cast":
            return (
                "Foldable in part: the type is known, so fold-constants turns it into a plain Cast."
            )
        if record.from_shapes:
            reason = "it follows from shapes that are known"
        else:
            reason = "all that it reads is constant"
        return f"Foldable: {reason}, so fold-constants replaces it by a constant."

    def _input_rows(self, node: Node) -> tuple[InputRow, ...]:
        names = input_names(node.domain, node.op, node.opset)
        is_variadic = len(node.inputs) > len(names)
        return tuple(
            InputRow(
                label=f"input {index}" if is_variadic else names[index],
                text=f"{value} {self._describe_input(value)}",
                target=(value.producer or value).id,
                is_constant=value.tensor is not None,
            )
            for index, value in enumerate(node.inputs)
            if value is not None
        )

    def _describe_input(self, value: Value) -> str:
        """Continue a sentence that starts with the name of the value."""
        if value.tensor:
            return "is a constant."
        while value in self._replacements:
            value = self._replacements[value]
        if value.tensor:
            return "folds to a constant."
        blame = self._tracer.of_value.get(value)
        if not blame:
            return "is not needed once it is folded."
        roots = sorted(blame, key=lambda root: (not root.own_message, *_data_first(root)))
        if roots[0].is_data:
            return f"is real data, from {_subjects(roots)}."
        needs = "; and ".join(root.message for root in roots[:_MOST_NAMED])
        if elements := self._facts.get(value, Fact()).elements_text:
            return f"is {elements}, so it needs {needs}."
        return f"needs {needs}."

    # The whole model

    def blockers(self) -> list[Blocker]:
        """List the root causes, first the one that holds back the most nodes."""
        held: dict[tuple[Cause, str], list[int]] = {}
        roots: dict[tuple[Cause, str], Root] = {}
        for node in self.nodes:
            for root in self.roots(node):
                key = (root.code, root.subject)
                ids = held.setdefault(key, [])
                if not ids or ids[-1] != node.id:
                    ids.append(node.id)
                roots[key] = root
        blockers = [
            Blocker(root.code.value, root.subject, tuple(held[key]), root.source.id, root.message)
            for key, root in roots.items()
        ]
        blockers.sort(key=lambda blocker: (-len(blocker.nodes), blocker.code, blocker.subject))
        return blockers

    def foldability(self) -> Highlight:
        """Mark every node by what folding would do to it."""
        return Highlight("Foldability", {node.id: _role(self.roots(node)) for node in self.nodes})


def _data_first(root: Root) -> tuple[bool, int, str]:
    return not root.is_data, root.source.id, root.subject


def _subjects(roots: list[Root]) -> str:
    return listing((quote(root.subject) for root in roots), _MOST_NAMED)


def _sentence_of(root: Root, node: Node) -> str:
    if root.source is node and root.own_message:
        return f"{capitalized(root.own_message)}."
    return f"It needs {root.message}."


def _why_blocked(node: Node, roots: list[Root]) -> str:
    outcome = "Not inlined" if node.kind == "If" else "Not folded"
    subject = "its condition" if node.kind == "If" else "it"
    first, *others = roots
    if first.source is node and first.own_message:
        return f"{outcome}: {first.own_message}."
    if data := [root for root in roots if root.is_data]:
        inputs = "input" if len(data) == 1 else "inputs"
        return f"{outcome}: {subject} works on real data, from the {inputs} {_subjects(data)}."
    if others:
        return f"{outcome}: {subject} needs {first.message}, and {_subjects(others)} as well."
    return f"{outcome}: {subject} needs {first.message}."


def _role(roots: Blame) -> Role:
    if not roots:
        return Role.FOLDABLE
    if has_data(roots):
        return Role.DATA
    if all(root.code == Cause.SYMBOLIC_DIM for root in roots):
        return Role.SIZES
    return Role.HELD
