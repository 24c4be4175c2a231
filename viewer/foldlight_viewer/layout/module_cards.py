"""What the box of a closed module says, and the title of an open one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from foldlight_passes.data.modules import ModuleChoice, stack_title
from foldlight_passes.data.view import Category, NodeView, call_of
from foldlight_viewer.layout.cards import CardMaker
from foldlight_viewer.layout.places import Holder, Places
from foldlight_viewer.layout.runs import Run, made_by, nodes_of
from foldlight_viewer.layout.scene import COST_STRIP, Card, Kind, Line
from foldlight_viewer.layout.visible import Visible
from foldlight_viewer.wording import clip

_LEAST_WIDTH = 224  # for two costs and a share
_LONGEST_LINE = 32  # in characters
_LONGEST_TITLE = 44
_MOST_NAMES = 4
_PLUMBING = (Category.SHAPE, Category.MOVEMENT)  # these say least about what a module is for
_READ_ONLY_SIZES = ("Shape", "Size")


class ClosedModule(NamedTuple):
    """All that decides the card of a closed module. A Layout keeps the card while this is equal."""

    module: ModuleChoice
    lines: tuple[Line, ...]
    needs: tuple[int, ...]
    makes: tuple[int, ...]


def describe(holder: Holder, runs: Sequence[Run], places: Places, visible: Visible) -> ClosedModule:
    """Describe the box that hides these runs."""
    makes = made_by(runs)
    made_inside = set(makes)
    needs = [value for value in visible.read_by(runs) if value not in made_inside]
    module = choice(holder, runs, places, visible)
    in_bodies = [key for run in runs for owner in run.owners for key in visible.hidden_by(owner)]
    nodes = len(module.nodes) - sum(1 for key in in_bodies if call_of(key))  # a group is one node
    count = f"{nodes:,} nodes: " if nodes > 1 else ""
    lines = [_listing(count, _main_operators(runs))]
    if len(module.paths) > 1 and (parts := _parts_of_a_layer(module, runs)):
        lines.insert(0, _listing("", parts))
    return ClosedModule(module, tuple(lines), tuple(dict.fromkeys(needs)), makes)


def choice(holder: Holder, runs: Sequence[Run], places: Places, visible: Visible) -> ModuleChoice:
    """Name a box or a frame, and list all that lies in it, with the nodes in bodies."""
    paths = holder.paths
    if len(paths) > 1:  # a piece of a stack may hold only some of its layers
        present = {run.scope[: len(paths[0])] for run in runs}
        paths = tuple(path for path in paths if path in present)
    name = stack_title(paths)
    if holder.is_for_other_nodes and _computes_only_sizes(nodes_of(runs)):
        name = "shape arithmetic"
    title = clip("/".join([*places.prefix_of(paths[0]), name]), _LONGEST_TITLE)
    ids: list[int] = []
    for run in runs:
        ids += run.ids
        for owner in run.owners:
            ids += visible.hidden_by(owner)
    return ModuleChoice(title, paths, tuple(ids))


def closed_card(maker: CardMaker, closed: ClosedModule) -> Card:
    """Make the card of a closed module, with a free strip for its costs."""
    module = closed.module
    title = f"▸ {module.title}"
    width, height = maker.size(title, closed.lines, _LEAST_WIDTH)
    return Card(
        key=(module.paths[0], module.nodes[0]),
        id=module.id,
        kind=Kind.MODULE,
        title=title,
        colour="layer" if len(module.paths) > 1 else "module",
        lines=closed.lines,
        needs=closed.needs,
        makes=closed.makes,
        size=(width, height + COST_STRIP),
        hidden=module.nodes,
        module=module,
    )


def frame_card(maker: CardMaker, module: ModuleChoice) -> Card:
    """Make the card of an open module. Its size is that of its title alone."""
    title = f"▾ {module.title}"
    return Card(
        key=module.paths[0],
        id=module.id,
        kind=Kind.FRAME,
        title=title,
        colour="module",
        lines=(),
        needs=(),
        makes=(),
        size=maker.size(title, (), least_width=0),
        module=module,
    )


def _computes_only_sizes(nodes: Sequence[NodeView]) -> bool:
    """Tell whether nodes read only the shapes of other values, and put numbers together."""
    made = {value for node in nodes for value in node.outputs}
    for node in nodes:
        reads_outside = any(not port.constant and port.value not in made for port in node.inputs)
        if reads_outside and node.op not in _READ_ONLY_SIZES:
            return False
    return any(node.op in _READ_ONLY_SIZES for node in nodes)


def _main_operators(runs: Sequence[Run]) -> list[str]:
    """Name the operators that tell most: matrix products first, and plumbing last."""
    counts = Counter(chain.from_iterable(run.operators for run in runs))

    def telling(entry: tuple[str, Category]) -> tuple[bool, bool, int]:
        _, category = entry
        return category == Category.LAYER, category not in _PLUMBING, counts[entry]

    return [op for op, _ in sorted(counts, key=telling, reverse=True)]


def _parts_of_a_layer(module: ModuleChoice, runs: Sequence[Run]) -> list[str]:
    """Name the children of the last repeat. The first often has some extra part."""
    path = module.paths[-1]
    depth = len(path)
    scopes = [run.scope for run in runs]
    names = dict.fromkeys(scope[depth] for scope in scopes if scope[:-1][:depth] == path)
    number = f".{path[-1].rpartition('.')[2]}"
    if all(name.endswith(number) for name in names):  # as in `layer.5/attention.5`
        names = dict.fromkeys(name.removesuffix(number) for name in names)
    # Every layer has normalizations, so they are named last.
    return sorted(names, key=lambda name: "norm" in name.lower())


def _listing(start: str, names: Sequence[str]) -> Line:
    """Write those of the first few names that fit on a line."""
    shown = [clip(names[0])]
    for name in names[1:_MOST_NAMES]:
        if len(start + ", ".join([*shown, name])) <= _LONGEST_LINE:
            shown.append(clip(name))
    if len(shown) < len(names):
        shown.append("…")
    return Line(start + ", ".join(shown))
