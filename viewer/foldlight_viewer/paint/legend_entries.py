"""What the legend lists, in the window and in exported pictures."""

from __future__ import annotations

from functools import partial

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.census import Census, Tally
from foldlight_viewer.paint.costs import cost_entries
from foldlight_viewer.paint.heat import Heat
from foldlight_viewer.paint.highlights import paint_role_sample
from foldlight_viewer.paint.legend import Entry
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.wording import clip

_LONGEST_TITLE = 60  # in characters


def legend_entries(marks: Marks, scene: Scene, census: Census, heat: Heat) -> list[Entry]:
    """List all entries. A new kind of entry gets a function of its own, and a line here."""
    entries = _title_entries(marks, census)
    entries += [_role_entry(role, tally) for role, tally in census.tallies.items()]
    entries += _whereabouts_entries(census)
    entries += cost_entries(heat)
    return entries


def _title_entries(marks: Marks, census: Census) -> list[Entry]:
    highlight = marks.highlight
    if not highlight.title or not census.total:
        return []
    return [Entry(term=clip(highlight.title, _LONGEST_TITLE))]


def _role_entry(role: Role, tally: Tally) -> Entry:
    count = f"{len(tally.keys):,}"
    if tally.places > len(tally.drawn):
        count += f", in {tally.places:,} places"
    return Entry(
        f"{role.value} ({count})",
        sample=partial(paint_role_sample, role),
        tip="Click to go to the next one",
        role=role,
    )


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
