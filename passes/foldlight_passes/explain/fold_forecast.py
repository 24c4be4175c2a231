"""What folding would do to each node. It is found by folding and undoing, so it cannot disagree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Blocker, Explanation, InputRow, Link, RootCause
from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.explain.root_causes import Blame, Root, Tracer, Trail
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.schemas import input_names
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import FOLD, INLINE_IFS
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.wording import listing, quote


def lineage(node: Node | None) -> Iterable[Node]:
    """A node, and those that it is a copy of."""
    while node is not None:
        yield node
        node = node.template


def survivors(model: Model) -> set[Node]:
    return {original for node in model.nodes() for original in lineage(node)}


def _order(root: Root) -> tuple[bool, bool, int, str]:
    return not root.own, not root.is_data, root.source.id, root.subject


class FoldForecast:
    def __init__(self, driver: Driver) -> None:
        self._driver, model = driver, driver.model
        self.nodes = list(model.nodes())
        self._last_id = model.last_id
        self._later: dict[Node, str] | None = None
        with driver.trial() as records:
            records.extend(driver.run(FOLD))
            # A node with no record went with its function, when the last call of that did.
            self._removed: dict[Node, Record | None] = {n: None for n in self.nodes if not n.alive}
            self._removed |= {node: record for record in records for node in record.removed}
            self._became = {old: new for record in records for old, new in record.replaced}
            self._tracer = Tracer(driver.facts())
            self._facts = {v: driver.analysis[v] for v in self._tracer.of_value}
            ifs = [node for node in self.nodes if node.kind == "If" and node.alive]
            if ifs:
                records.extend(driver.settle([INLINE_IFS, FOLD]))
                left = survivors(model)
                fates = {o: r for r in records for node in r.removed for o in lineage(node)}
                self._removed |= {node: fates.get(node) for node in ifs if node not in left}
            self.nodes_left, self.growth = model.node_count, model.growth

    def is_foldable(self, node: Node) -> bool:
        return node in self._removed

    def roots(self, node: Node) -> Blame:
        if node in self._removed:
            return {}
        blame = self._tracer.of_node.get(node)
        if blame:
            return blame
        reason = "fold-constants, or one of its rules, is switched off or has failed"
        return {Root(Cause.SWITCHED_OFF, node.label, reason, node, own=reason): Trail().then(node)}

    def explain(self, node: Node, longest_path: int | None = None) -> Explanation:
        blame = self.roots(node)
        roots = sorted(blame, key=lambda root: (root.source is not node, *_order(root)[1:]))
        causes = tuple(
            RootCause(
                root.code.value,
                root.subject,
                _sentence(
                    root.own if root.source is node and root.own else f"it needs {root.message}"
                ),
                tuple(self._link(link) for link in blame[root].nodes(longest_path)),
                root.source.id,
                is_in_sentence=len(roots) == 1,
            )
            for root in roots
        )
        verdict = "blocked" if roots else "foldable"
        sentence = self._why_blocked(node, roots) if roots else self._why_foldable(node)
        outputs = tuple(value.name for value in node.results)
        return Explanation(
            node.id, node.label, node.op, outputs, verdict, sentence, causes, self._inputs(node)
        )

    def _link(self, node: Node) -> Link:
        while node.id > self._last_id and node.origin:  # made by the trial
            node = node.origin.sources[-1]
        return Link(node.id, node.label)

    def _why_blocked(self, node: Node, roots: list[Root]) -> str:
        first, data = roots[0], [quote(root.subject) for root in roots if root.is_data]
        start, subject = (
            ("Not inlined", "its condition") if node.kind == "If" else ("Not folded", "it")
        )
        if first.source is node and first.own:
            return f"{start}: {first.own}."
        if data:
            inputs = "input" if len(data) == 1 else "inputs"
            return f"{start}: {subject} works on real data, from the {inputs} {listing(data, 3)}."
        more = (
            ""
            if len(roots) == 1
            else f", and {listing((quote(r.subject) for r in roots[1:]), 3)} as well"
        )
        return f"{start}: {subject} needs {first.message}{more}."

    def _why_foldable(self, node: Node) -> str:
        record = self._removed[node]
        if record is None:
            return "Foldable: once folding is done nothing calls its function, which then goes."
        rule, direct = record.step.name, node in lineage(record.matched[-1])
        if rule == "inline-if":
            how = (
                "its condition is constant" if direct else "it lies in a branch that is never taken"
            )
            return f"Foldable: {how}, so fold-constants and inline-ifs together remove it."
        if rule == "cast-like-to-cast" and direct:
            return (
                "Foldable in part: the type is known, so fold-constants turns it into a plain Cast."
            )
        if direct:
            return f"Foldable: {_fold_reason(record)}, so fold-constants replaces it by a constant."
        return f"Foldable: only nodes that fold need it, so it goes with {record.matched[-1]}."

    def _inputs(self, node: Node) -> tuple[InputRow, ...]:
        slots = input_names(node.domain, node.op, node.opset)
        rows = []
        for index, value in enumerate(node.inputs):
            if value is not None:
                named = len(node.inputs) <= len(slots)
                label = slots[index] if named else f"input {index}"
                rows.append(
                    InputRow(
                        label,
                        f"{value} {self._state(value)}",
                        (value.producer or value).id,
                        is_constant=value.tensor is not None,
                    )
                )
        return tuple(rows)

    def _state(self, value: Value) -> str:
        if value.tensor:
            return "is a constant."
        while value in self._became:
            value = self._became[value]
        roots = sorted(self._tracer.of_value.get(value, {}), key=_order)
        if value.tensor or not roots:
            return (
                "is not needed once it is folded." if not value.tensor else "folds to a constant."
            )
        fact = self._facts.get(value, Fact())
        shown = ", ".join(map(str, fact.elements or ()))
        holds = f"is [{shown}], so it " if shown and "?" not in shown else ""
        if roots[0].is_data:
            return f"is real data, from {listing((quote(root.subject) for root in roots), 3)}."
        return f"{holds}needs {'; and '.join(root.message for root in roots[:3])}."

    def later(self, node: Node, passes: Sequence[Pass]) -> str:
        """What the other passes would do about a node that does not fold now."""
        if self._later is None:
            self._later = _fates(self._driver, passes)
        return "" if node in self._removed else self._later.get(node, "")

    def blockers(self) -> list[Blocker]:
        held: dict[tuple[str, str], list[int]] = {}
        sources: dict[tuple[str, str], int] = {}
        for node in self.nodes:
            for root in self.roots(node):
                key = (root.code.value, root.subject)
                ids = held.setdefault(key, [])
                if not ids or ids[-1] != node.id:
                    ids.append(node.id)
                sources[key] = root.source.id
        ranked = sorted(held, key=lambda key: (-len(held[key]), key))
        return [Blocker(*key, tuple(held[key]), sources[key]) for key in ranked]

    def foldability(self) -> Highlight:
        def role(node: Node) -> Role:
            roots = self.roots(node)
            if any(root.is_data for root in roots):
                return Role.DATA
            sizes = all(root.code == Cause.SYMBOLIC_DIM for root in roots)
            return Role.FOLDABLE if not roots else Role.SIZES if sizes else Role.HELD

        return Highlight("Verdicts", {node.id: role(node) for node in self.nodes})


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _fold_reason(record: Record) -> str:
    if record.from_shapes:
        return "it follows from shapes that are known"
    return "all that it reads is constant"


def _fates(driver: Driver, passes: Sequence[Pass]) -> dict[Node, str]:
    """Runs each other pass in turn, then folds, and notes what each newly removes."""
    fates: dict[Node, str] = {}
    with driver.trial() as records:
        enablers: list[str] = []
        for record in driver.settle([FOLD, *(p for p in passes if p.default and p is not FOLD)]):
            records.append(record)
            copied = {added.template for top in record.added for added in (top, *top.nested())}
            assert isinstance(record.step, ApplyRule)
            pass_name = record.step.pass_name
            if pass_name != FOLD.name and pass_name not in enablers:
                enablers.append(pass_name)
            for node in record.removed:
                if node in copied:
                    continue
                if pass_name != FOLD.name:
                    fate = f"The pass {pass_name} can rewrite it: {record.summary}"
                else:
                    first = [n for n in enablers if n.startswith("inline")] or enablers
                    fate = (
                        f"It will fold once {listing(first, 5)} "
                        f"{'has' if len(first) == 1 else 'have'} run."
                    )
                for original in lineage(node):
                    fates.setdefault(original, fate)
    return fates
