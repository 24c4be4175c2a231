"""The part of a walkthrough that someone needs who must decide whether to use the result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from foldlight_app.panels.compare_totals import Total, interface_rows, operator_rows, size_rows
from foldlight_app.panels.run_text import details_html, verdict_html
from foldlight_app.panels.speed_text import benchmark_html, headline_html
from foldlight_app.widgets.markup import escape, paragraph
from foldlight_passes.data.reports import Handover
from foldlight_passes.data.view import View


def findings_html(
    handover: Handover, original: View, result: View, answers: Mapping[str, Sequence[str]]
) -> list[str]:
    """Give the sections. `answers` are those that the user picked in Why, by title."""
    comparison = handover.comparison
    changed = [row for row in interface_rows(original, result) if row.change]
    unchanged = paragraph("The inputs and outputs are as they were.")
    operators = operator_rows(handover.before.operators, handover.after.operators)
    sizes = size_rows(handover.before, handover.after)
    sections = {
        "Verdict": verdict_html(comparison) + details_html(comparison),
        "Run time": _times(handover),
        "Inputs and outputs": _table("Name", changed) if changed else unchanged,
        "Sizes and operators": _table("Size", sizes) + _table("Operator", operators),
        "Why": "".join(_answer(title, sentences) for title, sentences in answers.items()),
        "Versions": paragraph(", ".join(map(" ".join, handover.versions.items())) + "."),
    }
    return [
        f"<section><h2>{title}</h2>{body}</section>" for title, body in sections.items() if body
    ]


def _times(handover: Handover) -> str:
    benchmark = handover.benchmark
    if isinstance(benchmark, str):
        return paragraph(benchmark)
    names = ["The original", "The result"][: len(benchmark.models)]
    return headline_html(benchmark) + benchmark_html(benchmark, names)


def _table(subject: str, rows: Iterable[Total]) -> str:
    lines = [f"<tr><th>{subject}</th><th>Original</th><th>Result</th><th>Change</th></tr>"]
    for row in rows:
        cells = (row.subject, row.left, row.right, row.change)
        lines.append(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>")
    return f"<table>{''.join(lines)}</table>"


def _answer(title: str, sentences: Sequence[str]) -> str:
    return f"<h3>{escape(title)}</h3>{''.join(map(paragraph, sentences))}"
