"""What the user has chosen to see of a model."""

from __future__ import annotations

from dataclasses import dataclass

from foldlight_passes.data.modules import ModulePath


@dataclass(frozen=True)
class Display:
    """How the user wants the model shown. The window keeps one for the open model."""

    root: int = 0  # the graph of the function to draw, or 0 for the main graph
    only: frozenset[int] | None = None  # the nodes in focus, or None for all
    hide_sizes: bool = False  # leave out the shape arithmetic
    names: bool = False  # show the names of nodes
    attributes: bool = False  # show all attributes, and not only where they are few

    # Bodies. A fused group starts closed, and so does a very large If.
    closed: frozenset[int] = frozenset()  # the nodes whose bodies the user has closed
    unfolded: frozenset[int] = frozenset()  # and those whose bodies the user has opened

    # Modules. In the overview, those of a graph with repeated layers start closed.
    overview: bool = False
    opened: frozenset[ModulePath] = frozenset()  # the modules that the overview shows as frames
    listed: frozenset[ModulePath] = frozenset()  # the layers that have a box each, not one for all
    collapsed: frozenset[ModulePath] = frozenset()  # closed by hand, where they would start open
