"""The child process in which Graphviz runs."""

from __future__ import annotations

from foldlight_app.workers.placer import DotApi
from foldlight_passes.support.process import serve
from foldlight_viewer.layout import dot
from foldlight_viewer.layout.placement import Geometry, Structure


class DotHost:
    """What the process serves. `DotPlacer` calls it."""

    def place(self, structure: Structure) -> Geometry | None:
        return dot.place(structure)


if __name__ == "__main__":
    api: DotApi = DotHost()
    serve(api)
