"""Writes benchmarks and the result of tuning as HTML, for the Run panel."""

from __future__ import annotations

import html
from collections.abc import Sequence

from foldlight_app.panels.run_text import table_html, verdict_html
from foldlight_app.state.notices import Tone
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_passes.data.speed import FASTER, SLOWER, Benchmark, Finding, Ratio, Tuning
from foldlight_passes.support.wording import capitalized, format_seconds, plural

_TONES = {FASTER: Tone.GOOD, SLOWER: Tone.BAD}


def _effect(text: str, ratio: Ratio | None) -> str:
    if ratio is None:
        return toned(text, Tone.MUTED)
    tone = _TONES.get(ratio.verdict)
    return toned(text, tone) if tone else escape(text)


def _titles(*titles: str) -> list[str]:
    return [toned(title, Tone.MUTED) for title in titles]


def _caveat(text: str) -> str:
    return paragraph(text, Tone.WARNING) if text else ""


def headline_html(benchmark: Benchmark) -> str:
    """Say how the last model compares with the first."""
    last = benchmark.models[-1]
    if len(benchmark.models) == 1:
        headline = escape(f"Runs in {format_seconds(last.median)}")
    else:
        headline = _effect(capitalized(last.ratio.headline), last.ratio)
    return f"<h3>{headline}</h3>{_caveat(benchmark.caveat)}"


def benchmark_html(benchmark: Benchmark, names: Sequence[str]) -> str:
    rows = [_titles("", "Median", "Kernels", "Ratio (95% interval)" if len(names) > 1 else "")]
    for index, (name, model) in enumerate(zip(names, benchmark.models, strict=True)):
        kernels = "" if model.kernels is None else f"{model.kernels:,}"
        ratio = str(model.ratio) if index else ""
        rows.append([escape(name), format_seconds(model.median), kernels, ratio])
    setup = f"{plural(benchmark.rounds, 'round')} on {benchmark.setup}"
    return table_html(rows) + paragraph(setup, Tone.MUTED)


def tuning_html(tuning: Tuning, code: str, copy_link: str) -> str:
    """`copy_link` is HTML."""
    if tuning.helped:
        summary = (
            f"The tuned model takes {tuning.ratio} of the original's time. Its steps are in the "
            "history, and one Undo takes them back."
        )
        if tuning.disabled_optimizers:
            summary += " It needs the session below, which Run and Compare does not use."
        headline = _effect(tuning.ratio.headline, tuning.ratio)
    else:
        summary = tuning.sentence
        headline = "No faster model found"
    rows = [_titles("", "Alternative", "Its effect")]
    rows += [_finding_cells("Kept", finding) for finding in tuning.kept]
    rows += [_finding_cells("Dropped", finding) for finding in tuning.dropped]
    parts = [
        f"<h3>{headline}</h3>",
        _caveat(tuning.caveat),
        paragraph(summary),
        verdict_html(tuning.check) if tuning.check else "",
        table_html(rows) if len(rows) > 1 else "",
        paragraph(f"Measured on {tuning.setup}", Tone.MUTED),
        f"<p>This opens the saved model as it was measured. {copy_link}</p>",
        f"<pre>{html.escape(code)}</pre>",
    ]
    return "".join(parts)


def _finding_cells(fate: str, finding: Finding) -> list[str]:
    return [fate, escape(finding.description), _effect(finding.effect, finding.ratio)]
