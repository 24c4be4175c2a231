"""What the legend lists, in the window and in exported pictures."""

from __future__ import annotations

from functools import partial
from operator import itemgetter

from foldlight_passes.data.modules import layer_in
from foldlight_passes.data.view import Role
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.branches import Use, paint_branch_sample, paint_use_sample, wire_uses
from foldlight_viewer.paint.census import Census, Tally
from foldlight_viewer.paint.costs import cost_entries
from foldlight_viewer.paint.dominance import paint_dominator_sample, paint_path_sample
from foldlight_viewer.paint.heat import Heat
from foldlight_viewer.paint.highlights import paint_role_sample
from foldlight_viewer.paint.legend import Entry, Sample
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.upcoming import paint_upcoming_sample
from foldlight_viewer.paint.zone_painting import paint_cut_sample
from foldlight_viewer.symbols import symbols_of
from foldlight_viewer.wording import clip

_LONGEST_TITLE = 60  # in characters


def legend_entries(marks: Marks, scene: Scene, census: Census, heat: Heat) -> list[Entry]:
    """List all entries. A new kind of entry gets a function of its own, and a line here."""
    entries = _title_entries(marks, census)
    entries += _upcoming_entries(marks)
    entries += [_role_entry(role, tally) for role, tally in census.tallies.items()]
    entries += _dominance_entries(marks)
    entries += _whereabouts_entries(census)
    entries += _wire_entries(scene)
    entries += cost_entries(heat, symbols_of(scene.view))
    entries += _symbol_entries(scene)
    return entries


def _title_entries(marks: Marks, census: Census) -> list[Entry]:
    highlight = marks.highlight
    if not highlight.title or not census.total:
        return []
    return [Entry(term=clip(highlight.title, _LONGEST_TITLE))]


def _upcoming_entries(marks: Marks) -> list[Entry]:
    upcoming = marks.highlight.upcoming
    if upcoming is None:
        return []
    text = f"next: {clip(upcoming.rule)}"
    root = marks.view.nodes.get(upcoming.nodes[0]) if upcoming.nodes else None
    if root and (layer := layer_in(root.scope)):
        text += f" in {clip(layer)}"  # layers look alike
    return [
        Entry(
            text,
            sample=paint_upcoming_sample,
            sample_width=14,
            tip="The rewrite that Step will apply. Click to go to it",
            goal=upcoming.nodes[0] if upcoming.nodes else 0,
        )
    ]


def _sample_of(role: Role) -> Sample:
    if role == Role.FRONTIER:
        return paint_cut_sample
    if role in (Role.TAKEN, Role.DEAD_BRANCH):
        return partial(paint_branch_sample, role)
    return partial(paint_role_sample, role)


def _wire_entries(scene: Scene) -> list[Entry]:
    uses = {use for part in scene.parts for use in wire_uses(part.band, scene.view).values()}
    return [Entry(use.value, sample=partial(paint_use_sample, use)) for use in Use if use in uses]


def _role_entry(role: Role, tally: Tally) -> Entry:
    count = f"{len(tally.keys):,}"
    if tally.places > len(tally.drawn):
        count += f", in {tally.places:,} places"
    return Entry(
        f"{role.value} ({count})",
        sample=_sample_of(role),
        tip="Click to go to the next one",
        role=role,
    )


def _dominance_entries(marks: Marks) -> list[Entry]:
    dominance = marks.highlight.dominance
    if dominance is None:
        return []
    if not dominance.dominator:
        tip = "No single later node lies on all paths from it to the outputs of its graph"
        return [Entry("the selected node has no post-dominator", is_muted=True, tip=tip)]
    tip = "The first node that every path from the selected node passes through. Click to go there"
    return [
        Entry("post-dominator", sample=paint_dominator_sample, tip=tip, goal=dominance.dominator),
        Entry("paths to it", sample=paint_path_sample),
    ]


def _symbol_entries(scene: Scene) -> list[Entry]:
    """The key to the short names in the labels of wires."""
    entries = []
    for name, short in sorted(symbols_of(scene.view).short_names.items(), key=itemgetter(1)):
        entries.append(Entry(f"= {clip(name, _LONGEST_TITLE)}", term=short, is_muted=True))
    return entries


def _whereabouts_entries(census: Census) -> list[Entry]:
    """Account for the marks that no scrolling would show."""
    entries = []
    if census.closed_in:
        tip = "The badges of those boxes count them"
        entries.append(Entry(f"{census.closed_in:,} inside closed boxes", is_muted=True, tip=tip))
    if census.not_drawn:
        tip = "They lie in another graph or function, or among nodes that are left out"
        entries.append(Entry(f"{census.not_drawn:,} not drawn here", is_muted=True, tip=tip))
    return entries
