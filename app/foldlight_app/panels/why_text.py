"""Writes the answers of Why: as HTML for a page, and as plain sentences for a walkthrough."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from foldlight_app.state.notices import Tone
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Links
from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Explanation, InputRow, RootCause, Row, RuntimeExplanation
from foldlight_passes.data.view import View
from foldlight_viewer.wording import clip

MOST_CAUSES = 8
_MOST_INPUTS = 30
_CHAIN_END = 4  # of a long chain, so many nodes are named at each end

Answer = Explanation | RuntimeExplanation


def plain_sentences(answer: Answer) -> list[str]:
    sentences = [answer.sentence]
    if isinstance(answer, Explanation):
        rules = [row.text for row in (*answer.refusals, *answer.patterns)]
        sentences = [answer.lead, answer.sentence, answer.later, *rules]
    for cause in answer.causes[:MOST_CAUSES]:
        if not cause.is_in_sentence:
            sentences.append(f"Observed: {cause.message}" if cause.is_observed else cause.message)
    sentences += [f"Remedy: {each.message} `{' '.join(each.flags)}`" for each in answer.remedies]
    return list(filter(None, dict.fromkeys(sentences)))


class AnswerWriter:
    """Writes one answer, and collects its links."""

    def __init__(
        self, view: View, select: Callable[[int], None], visit: Callable[[RootCause, int], None]
    ) -> None:
        """`visit` scrolls to a member of a cause's chain, and leaves the selection as it is."""
        self._view = view
        self._select = select
        self._visit = visit
        self.links = Links()

    def title(self, answer: Answer) -> str:
        return (
            f"<h3>{escape(clip(answer.op, 60))}</h3>{paragraph(clip(answer.node, 200), Tone.MUTED)}"
        )

    def lead(self, answer: Explanation) -> str:
        """The answer that matters most, and then the others in one sentence each."""
        rows = {row.text: row for row in (*answer.refusals, *answer.patterns)}
        link = self._show_link(rows[answer.lead]) if answer.lead in rows else ""
        parts = [f"<p><b>{escape(answer.lead)}</b> {link}</p>"]
        if answer.sentence != answer.lead:
            parts.append(paragraph(answer.sentence))
        if answer.later and answer.later != answer.lead:
            parts.append(paragraph(answer.later, Tone.GOOD))
        return "".join(parts)

    def details(self, answer: Explanation) -> str:
        parts = []
        for title, rows in (("Other rules", answer.refusals), ("Fusion", answer.patterns)):
            if others := [row for row in rows if row.text != answer.lead]:
                parts.append(f"<h4>{title}</h4>")
                parts += [f"<p>{escape(row.text)} {self._show_link(row)}</p>" for row in others]
        if len(answer.inputs) > 1:
            parts.append(self._inputs(answer.inputs))
        title = "Root cause" if len(answer.causes) == 1 else "Root causes"
        return "".join(parts) + self._causes(title, answer.causes)

    def evidence(self, answer: RuntimeExplanation) -> str:
        observed = [cause for cause in answer.causes if cause.is_observed]
        inferred = [cause for cause in answer.causes if not cause.is_observed]
        others = [cause for cause in inferred if cause.path or not cause.is_in_sentence]
        remark = paragraph("That reason is inferred by Foldlight.", Tone.MUTED) if inferred else ""
        seen = self._causes("Observed in onnxruntime", observed)
        return remark + seen + self._causes("Also inferred", others)

    def _show_link(self, row: Row) -> str:
        return self.links.add("Show", partial(self._select, row.target)) if row.target else ""

    def _inputs(self, inputs: Sequence[InputRow]) -> str:
        def link(row: InputRow) -> str:
            return self.links.add(row.label, partial(self._select, row.target))

        constants = [row for row in inputs if row.is_constant]
        others = [row for row in inputs if not row.is_constant]
        parts = ["<h4>Its inputs</h4>"]
        for row in others[:_MOST_INPUTS]:
            parts.append(f"<p>{link(row)}: {escape(row.text)}</p>")
        if constants:
            names = ", ".join(link(row) for row in constants[:_MOST_INPUTS])
            parts.append(f"<p>{names}: constant.</p>")
        return "".join(parts)

    def _causes(self, title: str, causes: Sequence[RootCause]) -> str:
        if not causes:
            return ""
        parts = [f"<h4>{title}</h4>"]
        parts += [f"<p>{self._cause(cause)}</p>" for cause in causes[:MOST_CAUSES]]
        if len(causes) > MOST_CAUSES:
            parts.append(paragraph(f"and {len(causes) - MOST_CAUSES:,} more", Tone.MUTED))
        return "".join(parts)

    def _cause(self, cause: RootCause) -> str:
        if cause.is_observed:
            return escape(cause.message)
        chain = f"{self._chain(cause)} {toned(f'({cause.code})', Tone.MUTED)}"
        # The chain from an input of the model needs no more words.
        if cause.is_in_sentence or cause.code == Cause.RUNTIME_INPUT:
            return chain
        return f"{escape(cause.message)}<br>{chain}"

    def _chain(self, cause: RootCause) -> str:
        """Write the nodes that lead from a cause to the selected node."""

        def link(text: str, key: int) -> str:
            return self.links.add(clip(text), partial(self._visit, cause, key))

        nodes = self._view.nodes
        chain = []
        for member in cause.path:
            text = nodes[member.id].op if member.id in nodes else member.text
            chain.append(link(text, member.id))
        left_out = len(chain) - 2 * _CHAIN_END
        if left_out > 1:
            chain[_CHAIN_END:-_CHAIN_END] = [f"{left_out:,} more"]
        if not cause.path or cause.path[0].id != cause.source:
            chain.insert(0, link(cause.subject, cause.source))
        return " → ".join(chain)
