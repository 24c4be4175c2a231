"""Remembers placements, so that a repeated layer or an undone step needs no new one."""

from __future__ import annotations

from foldlight_viewer.layout.layered import layered
from foldlight_viewer.layout.placement import Geometry, Placer, Structure

_MOST_EDGES = 700  # with more than this in a band, dot would only run out of time
_KEPT_EDGES = 12_000  # in all the placements that are remembered: about 12 MB


class PlacementCache:
    """The placements that a Layout has used most recently."""

    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        self._placements: dict[Structure, Geometry] = {}  # the least recently used comes first
        self._edge_count = 0

    def place(self, structure: Structure) -> Geometry:
        """Return the placement of a band. If the placer gives up, the simple one is used."""
        geometry = self._placements.pop(structure, None)
        if geometry is None:
            geometry = self._place_anew(structure)
            self._edge_count += len(structure.edges)
        self._placements[structure] = geometry
        while self._edge_count > _KEPT_EDGES:
            oldest = next(iter(self._placements))
            del self._placements[oldest]
            self._edge_count -= len(oldest.edges)
        return geometry

    def _place_anew(self, structure: Structure) -> Geometry:
        if len(structure.sizes) > 1 and len(structure.edges) <= _MOST_EDGES:
            geometry = self._placer(structure)
            if geometry is not None:
                return geometry
        return layered(structure)
