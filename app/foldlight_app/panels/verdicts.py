"""The results of runs, as HTML."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_app.widgets.markup import escape
from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Comparison, Difference, RunResult
from foldlight_passes.support.wording import plural
from foldlight_viewer.wording import clip

_MOST_OUTPUTS = 60


def _tone(verdict: str) -> str:
    return {DIFFERENT: "bad", NOT_CHECKED: "warning"}.get(verdict, "good")


def _cells(*cells: str, kind: str = "plain") -> str:
    return f"<tr>{''.join(f'<td class={kind}>{cell}&nbsp;&nbsp;</td>' for cell in cells)}</tr>"


def _table(rows: Iterable[str]) -> str:
    return f"<table cellspacing=0 style='margin-bottom: 6px'>{''.join(rows)}</table>"


def comparison_html(comparison: Comparison, names: tuple[str, str], offers: Sequence[str]) -> str:
    """The verdict and its reason, the times, each output, and the inputs that were tried."""
    headline = f"{comparison.headline} "
    parts = [
        f"<p><span class={_tone(comparison.verdict)}><b>{escape(headline)}</b></span>"
        f"{escape(comparison.reason)}</p>",
        f"<p>{' · '.join(offers)}</p>",
        _times_html(comparison, names),
        _outputs_html(comparison.differences),
        _cases_html(comparison.cases),
    ]
    return "".join(parts)


def _outputs_html(differences: Sequence[Difference]) -> str:
    if not differences:
        return ""
    rows = [_cells("Output", "Verdict", "Absolute", "Relative", "NaNs", kind="muted")]
    ordered = sorted(differences, key=lambda d: (d.verdict != DIFFERENT, d.verdict != NOT_CHECKED))
    for entry in ordered[:_MOST_OUTPUTS]:
        verdict = f"<span class={_tone(entry.verdict)}>{entry.verdict}</span>"
        if entry.note:
            verdict += f" ({escape(entry.note)})"
        rows.append(
            _cells(
                escape(clip(entry.output, 44)),
                verdict,
                f"{entry.absolute:.2g}",
                f"{entry.relative:.2g}",
                "{} → {}".format(*entry.nans),
            )
        )
    if len(ordered) > _MOST_OUTPUTS:
        rows.append(_cells(f"and {len(ordered) - _MOST_OUTPUTS:,} more", kind="muted"))
    return _table(rows)


def _cases_html(cases: Sequence[str]) -> str:
    if not cases:
        return ""
    described = "; ".join(dict.fromkeys(filter(None, cases)))
    text = f"Compared on {plural(len(cases), 'set')} of inputs"
    if described:
        text += f": {described}"
    return f"<p class=muted>{escape(text)}.</p>"


def _times_html(comparison: Comparison, names: tuple[str, str]) -> str:
    before, after = comparison.before, comparison.after
    results = zip(names, (before, after), strict=True)
    html = _table(_cells(name, escape(str(result.timing))) for name, result in results if result)
    if not before or not after or not before.timing.median or not after.timing.median:
        return html
    old, new = before.timing.median, after.timing.median
    if abs(old - new) <= before.timing.spread + after.timing.spread:
        ratio = "The times are within their spread."
    elif new < old:
        ratio = f"{names[1]} is {old / new:.2f}× faster."
    else:
        ratio = f"{names[1]} is {new / old:.2f}× slower."
    if len(comparison.cases) > 1:
        ratio += " Only the first set of inputs is timed."
    return (
        f"{html}<p class=muted>{ratio} Device: {escape(after.device.name)}. "
        f"{escape(after.placement_text)}</p>"
    )


def run_html(result: RunResult, offer: str) -> str:
    rows = (
        _cells(escape(clip(output.name, 60)), output.dtype, str(list(output.shape)))
        for output in result.outputs[:_MOST_OUTPUTS]
    )
    return (
        f"<p><b>Ran on {escape(result.device.name)} in {result.timing}.</b></p>"
        f"<p class=muted>{escape(result.lengths_text)} {escape(result.placement_text)} "
        f"After a step, Run compares with this original. {offer}</p>{_table(rows)}"
    )
