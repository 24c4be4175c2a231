"""Writes the outputs of runs and checks as HTML, for the Run panel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_app.state.notices import Tone
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_passes.data.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Difference,
    RunResult,
    Verdict,
)
from foldlight_passes.data.trace import OptimizerCheck
from foldlight_passes.support.wording import plural
from foldlight_viewer.wording import clip

_MOST_OUTPUTS = 60
_TONES = {DIFFERENT: Tone.BAD, NOT_CHECKED: Tone.WARNING}  # any other verdict is good
_OUTPUT_COLUMNS = ("Output", "Verdict", "Absolute error", "Relative error", "NaNs")


def run_html(result: RunResult, link: str) -> str:
    """Describe a run of the original model. `link` is HTML."""
    remarks = f"{result.placement_text} After a step, Run compares the model with this original."
    rows = [
        [escape(clip(output.name, 60)), output.dtype, str(list(output.shape))]
        for output in result.outputs[:_MOST_OUTPUTS]
    ]
    return f"<p>{toned(remarks, Tone.MUTED)} {link}</p>{table_html(rows)}"


def verdict_html(comparison: Comparison, links: Sequence[str] = ()) -> str:
    """Give the verdict on the outputs. The links are HTML."""
    headline = toned(comparison.headline, _tone(comparison.verdict))
    return f"<p><strong>{headline}</strong> {escape(comparison.reason)} {' · '.join(links)}</p>"


def details_html(comparison: Comparison) -> str:
    """List each output, the inputs that were tried, and where the nodes ran."""
    html = _outputs_html(comparison.differences) + _cases_html(comparison.cases)
    if comparison.after:
        html += paragraph(comparison.after.placement_text, Tone.MUTED)
    return html


def optimizer_check_html(check: OptimizerCheck, copy_link: str, offers: Sequence[str]) -> str:
    """The links are HTML."""
    parts = [verdict_html(check.comparison), paragraph(check.sentence)]
    if check.session_code:
        parts.append(f"<p><code>{escape(check.session_code)}</code> {copy_link}</p>")
    if check.culprit:
        parts.append(f"<p>{' · '.join(offers)}</p>")
    parts += [_outputs_html(check.comparison.differences), _cases_html(check.comparison.cases)]
    return "".join(parts)


def _tone(verdict: Verdict) -> Tone:
    return _TONES.get(verdict, Tone.GOOD)


def table_html(rows: Iterable[Sequence[str]]) -> str:
    """Each cell is HTML."""
    lines = []
    for cells in rows:
        line = "".join(f"<td>{cell}&nbsp;&nbsp;</td>" for cell in cells)
        lines.append(f"<tr>{line}</tr>")
    return f"<table cellspacing=0 style='margin-bottom: 6px'>{''.join(lines)}</table>"


def _outputs_html(differences: Sequence[Difference]) -> str:
    if not differences:
        return ""
    rows = [[toned(title, Tone.MUTED) for title in _OUTPUT_COLUMNS]]
    for difference in sorted(differences, key=_worst_first)[:_MOST_OUTPUTS]:
        rows.append(_output_cells(difference))
    if len(differences) > _MOST_OUTPUTS:
        rows.append([toned(f"and {len(differences) - _MOST_OUTPUTS:,} more", Tone.MUTED)])
    return table_html(rows)


def _worst_first(difference: Difference) -> int:
    return {DIFFERENT: 0, NOT_CHECKED: 1}.get(difference.verdict, 2)


def _output_cells(difference: Difference) -> list[str]:
    verdict = toned(difference.verdict, _tone(difference.verdict))
    if difference.note:
        verdict += f" ({escape(difference.note)})"
    nans_before, nans_after = difference.nans
    return [
        escape(clip(difference.output, 44)),
        verdict,
        f"{difference.absolute:.2g}",
        f"{difference.relative:.2g}",
        f"{nans_before} → {nans_after}",
    ]


def _cases_html(cases: Sequence[str]) -> str:
    if not cases:
        return ""
    text = f"Compared on {plural(len(cases), 'set')} of inputs"
    descriptions = dict.fromkeys(case for case in cases if case)
    if descriptions:
        text += f": {'; '.join(descriptions)}"
    return paragraph(f"{text}.", Tone.MUTED)
