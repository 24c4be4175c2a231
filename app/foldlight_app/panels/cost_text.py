"""The inspector's section on what a node, a module or the model costs."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from foldlight_app.state.notices import Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Links
from foldlight_passes.data.costs import Cost, Costs, Metric, format_share
from foldlight_passes.data.view import call_of
from foldlight_passes.support.wording import format_count


def cost_html(session: Session, key: int, links: Links) -> str:
    """Describe the node or the selected module with this id, or the model for 0."""
    module = session.module
    if key and key not in session.view.nodes and not (module and module.id == key):
        return ""
    if call_of(key):
        return ""  # a fused group is counted as a whole
    costing = session.costing
    costs = costing.costs
    outline = partial(session.show_panel, PanelId.OUTLINE)
    heading = "<h4>Cost</h4>"
    if costs is None:
        link = links.add("Change the sizes", outline) if costing.error else ""
        return f"{heading}<p>{toned(costing.error or 'Counting…', Tone.MUTED)} {link}</p>"

    if not key:
        table = _table(costs.total, costs, with_shares=False)
        notes = list(costs.remarks)
    else:
        nodes = module.nodes if module and module.id == key else (key,)
        cost = costs.of(nodes)
        table = _table(cost, costs, with_shares=True)
        notes = _notes(nodes, cost, costs, layers=len(module.paths) if module else 1)
    sizes = f"{toned(f'At {costs.sizes_text}.', Tone.MUTED)} " if costs.sizes_text else ""
    footer = f"<p>{sizes}{links.add('Outline', outline)}</p>"
    return heading + table + "".join(paragraph(note, Tone.MUTED) for note in notes) + footer


def _table(cost: Cost, costs: Costs, with_shares: bool) -> str:
    lines = []
    for metric in costs.metrics:
        if not cost.has(metric):
            continue
        share = cost.share(metric, costs.total)
        percentage = format_share(share) if with_shares and share else ""
        last_cell = f"<td class=label align=right>&nbsp;{escape(percentage)}</td>"
        lines.append(
            f"<tr><td class=label>{metric}&nbsp;&nbsp;</td>"
            f"<td class=figure width='100%'>{escape(_figure(cost, metric))}</td>"
            f"{last_cell}</tr>"
        )
    if not lines:
        return paragraph(
            "None: it has no weights, and computes nothing from the inputs.", Tone.MUTED
        )
    return f"<table width='100%' cellspacing=0 cellpadding=2>{''.join(lines)}</table>"


def _figure(cost: Cost, metric: Metric) -> str:
    """Here there is room for the exact count."""
    amount = cost.amount(metric)
    if metric in (Metric.PARAMETERS, Metric.MACS) and amount:
        return f"≥ {amount:,}" if metric in cost.unknown else f"{amount:,}"
    return cost.text(metric) if amount else "not known"


def _notes(nodes: Collection[int], cost: Cost, costs: Costs, layers: int) -> list[str]:
    notes = []
    if layers > 1 and not cost.unknown:
        parameters = format_count(cost.parameters / layers)
        macs = format_count(cost.macs / layers)
        notes.append(f"A layer has {parameters} parameters and {macs} MACs on average.")
    if shared := costs.shared_parameters(nodes):
        notes.append(f"Other nodes use {format_count(shared)} of these parameters too.")
    if len(nodes) == 1:
        [node] = nodes
        if node in costs.notes:
            notes.append(costs.notes[node])
        if node in costs.in_functions and not call_of(node):
            notes.append("These are the sums over all calls of its function.")
    elif cost.unknown:
        notes += costs.remarks
    return notes
