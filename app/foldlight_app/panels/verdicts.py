"""The results of runs, as HTML."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_app.markup import escape
from foldlight_passes.runtime.results import DIFFERENT, NOT_CHECKED, Comparison, RunResult
from foldlight_viewer.cards import clip

_MOST_OUTPUTS = 60


def _tone(verdict: str) -> str:
    return {DIFFERENT: "bad", NOT_CHECKED: "warning"}.get(verdict, "good")


def _cells(*cells: str, kind: str = "plain") -> str:
    return f"<tr>{''.join(f'<td class={kind}>{cell}&nbsp;&nbsp;</td>' for cell in cells)}</tr>"


def comparison_html(comparison: Comparison, names: tuple[str, str], offers: Sequence[str]) -> str:
    before, after = comparison.before, comparison.after
    headline = str(comparison).removesuffix(comparison.reason)
    parts = [
        (
            f"<p class={_tone(comparison.verdict)}><b>{escape(headline)}</b>"
            f"<span class=warning>{escape(comparison.reason)}</span></p><p>"
            f"{' · '.join(offers)}</p><table cellspacing=0 style='margin-bottom: 6px'>"
        )
    ]
    for name, result in zip(names, (before, after), strict=True):
        if result:
            parts.append(_cells(name, escape(str(result.timing))))
    parts.append("</table>")
    if before and after and before.timing.median and after.timing.median:
        noise = (
            abs(before.timing.median - after.timing.median)
            <= before.timing.spread + after.timing.spread
        )
        ratio = (
            "The times are within their spread."
            if noise
            else f"{names[1]} takes {after.timing.median / before.timing.median:.2f} times as long."
        )
        parts.append(
            f"<p class=muted>{ratio} Device: {escape(after.device.name)}. "
            f"{escape(after.placement_text)}</p>"
        )
    if comparison.differences:
        parts.append(
            "<table cellspacing=0>"
            + _cells("Output", "Verdict", "Absolute", "Relative", "NaNs", kind="muted")
        )
        for d in sorted(comparison.differences, key=lambda d: d.verdict != DIFFERENT)[
            :_MOST_OUTPUTS
        ]:
            verdict = f"<span class={_tone(d.verdict)}>{d.verdict}</span> {escape(d.note)}"
            parts.append(
                _cells(
                    escape(clip(d.output, 44)),
                    verdict,
                    f"{d.absolute:.2g}",
                    f"{d.relative:.2g}",
                    "{} → {}".format(*d.nans),
                )
            )
        parts.append("</table>")
    return "".join(parts)


def run_html(result: RunResult, offer: str) -> str:
    rows = (
        _cells(escape(clip(o.name, 60)), o.dtype, str(list(o.shape)))
        for o in result.outputs[:_MOST_OUTPUTS]
    )
    return (
        f"<p><b>Ran on {escape(result.device.name)} in {result.timing}.</b></p>"
        f"<p class=muted>{escape(result.placement_text)} "
        f"After a step, Run compares with this original. {offer}</p>"
        f"<table cellspacing=0>{''.join(rows)}</table>"
    )
