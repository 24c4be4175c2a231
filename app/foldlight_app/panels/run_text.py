"""Writes the results of runs as HTML, for the Run panel."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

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
from foldlight_passes.support.wording import plural
from foldlight_viewer.wording import clip

_MOST_OUTPUTS = 60
_TONES = {DIFFERENT: Tone.BAD, NOT_CHECKED: Tone.WARNING}  # any other verdict is good
_OUTPUT_COLUMNS = ("Output", "Verdict", "Absolute error", "Relative error", "NaNs")


class Sides(NamedTuple):
    """What the two runs of a comparison are called."""

    before: str
    after: str


def run_html(result: RunResult, link: str) -> str:
    """Describe a run of the original model. `link` is HTML."""
    heading = f"Ran on {result.device.name} in {result.timing}."
    remarks = (
        f"{result.lengths_text} {result.placement_text} "
        "After a step, Run compares the model with this original."
    )
    rows = [
        [escape(clip(output.name, 60)), output.dtype, str(list(output.shape))]
        for output in result.outputs[:_MOST_OUTPUTS]
    ]
    return (
        f"<p><b>{escape(heading)}</b></p><p>{toned(remarks, Tone.MUTED)} {link}</p>{_table(rows)}"
    )


def comparison_html(comparison: Comparison, sides: Sides, links: Sequence[str]) -> str:
    """Give the verdict, the links, the times, each output, and the inputs that were tried."""
    headline = toned(comparison.headline, _tone(comparison.verdict))
    parts = [
        f"<p><b>{headline}</b> {escape(comparison.reason)}</p>",
        f"<p>{' · '.join(links)}</p>",
        _times_html(comparison, sides),
        _speed_html(comparison, sides),
        _outputs_html(comparison.differences),
        _cases_html(comparison.cases),
    ]
    return "".join(parts)


def _tone(verdict: Verdict) -> Tone:
    return _TONES.get(verdict, Tone.GOOD)


def _table(rows: Iterable[Sequence[str]]) -> str:
    """Each cell is HTML."""
    lines = []
    for cells in rows:
        line = "".join(f"<td>{cell}&nbsp;&nbsp;</td>" for cell in cells)
        lines.append(f"<tr>{line}</tr>")
    return f"<table cellspacing=0 style='margin-bottom: 6px'>{''.join(lines)}</table>"


def _times_html(comparison: Comparison, sides: Sides) -> str:
    rows = []
    if comparison.before:
        rows.append([sides.before, escape(str(comparison.before.timing))])
    if comparison.after:
        rows.append([sides.after, escape(str(comparison.after.timing))])
    return _table(rows)


def _speed_html(comparison: Comparison, sides: Sides) -> str:
    before = comparison.before
    after = comparison.after
    if before is None or after is None:
        return ""
    old = before.timing.median
    new = after.timing.median
    if not old or not new:
        return ""
    if abs(old - new) <= before.timing.spread + after.timing.spread:
        text = "The difference in time is too small to measure."
    elif new < old:
        text = f"{sides.after} is {old / new:.2f}× faster."
    else:
        text = f"{sides.after} is {new / old:.2f}× slower."
    if len(comparison.cases) > 1:
        text += " Only the first set of inputs is timed."
    return paragraph(f"{text} Device: {after.device.name}. {after.placement_text}", Tone.MUTED)


def _outputs_html(differences: Sequence[Difference]) -> str:
    if not differences:
        return ""
    rows = [[toned(title, Tone.MUTED) for title in _OUTPUT_COLUMNS]]
    for difference in sorted(differences, key=_worst_first)[:_MOST_OUTPUTS]:
        rows.append(_output_cells(difference))
    if len(differences) > _MOST_OUTPUTS:
        rows.append([toned(f"and {len(differences) - _MOST_OUTPUTS:,} more", Tone.MUTED)])
    return _table(rows)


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
