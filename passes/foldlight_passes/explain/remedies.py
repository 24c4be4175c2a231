"""The smallest sets of options that let a node fold. Each is tried before it is offered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import islice, product
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Remedy, Setting
from foldlight_passes.explain.control_inputs import likely_values
from foldlight_passes.explain.fold_forecast import Outlook, lineage
from foldlight_passes.explain.root_causes import Blame, Root, Tracer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rules import FOLD, INLINE_IFS
from foldlight_passes.shapes.open_dims import open_dims, usual_length
from foldlight_passes.steps import pins
from foldlight_passes.steps.options import apply_setting
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import format_bytes, listing, plural, quote

_ROUNDS, _MAX_REMEDIES = 4, 4
_MOST_SETTINGS = 32  # in one remedy; each is tried for whether it is needed
_FLAGS = {
    Cause.OVERRIDABLE_INITIALIZER: Setting("freeze-initializers"),
    Cause.QUANTIZATION: Setting("fold-quantized"),
    Cause.UNKNOWN_SHAPE: Setting("trust-stored-shapes"),
}


class _Attempt(NamedTuple):
    works: bool
    nodes: int = 0
    growth: int = 0
    further: Sequence[list[Setting]] = ()  # choices for each cause that is left


def _choices(root: Root, driver: Driver, tracer: Tracer) -> list[Setting]:
    model, source = driver.model, root.source
    if root.code == Cause.SYMBOLIC_DIM:
        value, axis = open_dims(model.graph.inputs)[root.subject][0]
        return [Setting("pin", f"{root.subject}={usual_length(root.subject, value, axis, 128)}")]
    if root.code == Cause.RUNTIME_INPUT and not root.is_data and isinstance(source, Value):
        values = likely_values(source, driver.facts())
        return [Setting("bind", f"{root.subject}={str(value).lower()}") for value in values]
    if root.code == Cause.TOO_LARGE and isinstance(source, Node) and source in tracer.plan.growths:
        needed = model.growth + tracer.plan.growths[source] + 1024
        unit, size = ("MiB", 2**20) if needed > 2**19 else ("KiB", 2**10)
        return [Setting("max-growth", f"{math.ceil(needed / size)}{unit}")]
    if root.code == Cause.PROTECTED and source.id not in dict(model.options.held):
        return [Setting("unprotect", root.subject)]
    return [_FLAGS[root.code]] if root.code in _FLAGS else []


def _try(node: Node, settings: Sequence[Setting], driver: Driver) -> _Attempt:
    model = driver.model
    with driver.trial() as records:
        flaws = len(driver.analysis.current_errors())
        try:
            for setting in settings:
                records.append(apply_setting(driver, setting))
        except Cancelled:
            raise
        except FoldlightError:
            return _Attempt(False)
        records.extend(driver.run(FOLD))
        folded = not node.alive
        records.extend(record for _, record in driver.settle([INLINE_IFS, FOLD]))
        if any(n.graph is model.graph for n in driver.analysis.current_errors()) and not flaws:
            return _Attempt(False)  # the model no longer fits together at these sizes
        names = {value.name for value in node.results}
        heirs = [
            other
            for other in model.nodes()
            if node in lineage(other)
            or (
                other.kind == node.kind
                and other.origin
                and any(v.name in names for v in other.results)
            )
        ]
        if not heirs:  # a node that merely goes with a dead branch has not folded
            return _Attempt(folded or node.kind == "If", model.node_count, model.growth)
        tracer = Tracer(driver.facts())
        blame: Blame = tracer.of_node.get(heirs[0], {})
        if any(root.is_data for root in blame):
            return _Attempt(False)
        return _Attempt(False, further=[_choices(root, driver, tracer) for root in blame])


def _search(
    node: Node, settings: tuple[Setting, ...], driver: Driver, rounds: int
) -> list[tuple[Setting, ...]]:
    """Fixing one cause can uncover the next: quantized weights that are then too large, say."""
    attempt = _try(node, settings, driver)
    if attempt.works or not rounds:
        return [settings] * attempt.works
    found = []
    for extra in islice(product(*filter(None, attempt.further)), _MAX_REMEDIES):
        kept = [
            s for s in settings if s.name != "max-growth" or all(e.name != s.name for e in extra)
        ]
        limits = [setting for setting in extra if setting.name == "max-growth"]
        if len(set(limits)) > 1:
            extra = (*(s for s in extra if s not in limits), Setting("max-growth", "none"))
        wider = tuple(sorted({*kept, *extra}))
        if wider != settings and len(wider) <= _MOST_SETTINGS:
            found += _search(node, wider, driver, rounds - 1)
    return found


def remedies(node: Node, outlook: Outlook, driver: Driver) -> list[Remedy]:
    roots = outlook.roots(node)
    if not roots or any(root.is_data for root in roots):
        return []
    found: dict[tuple[Setting, ...], Remedy] = {}
    for settings in _search(node, (), driver, _ROUNDS)[:_MAX_REMEDIES]:
        for spare in settings if len(settings) > 1 else ():
            fewer = tuple(setting for setting in settings if setting != spare)
            if fewer and _try(node, fewer, driver).works:
                settings = fewer
        # With no settings, it is another pass that the node waits for.
        if settings and not pins.fault_after(settings, driver):
            attempt = _try(node, settings, driver)
            folds, growth = outlook.nodes_left - attempt.nodes, attempt.growth - outlook.growth
            found[settings] = Remedy(_describe(settings, folds, growth), settings, folds)
    return sorted(found.values(), key=lambda remedy: len(remedy.settings))


def _describe(settings: Sequence[Setting], folds: int, growth: int) -> str:
    actions, prices = [], []
    pins = sum(setting.name == "pin" for setting in settings)
    for name, text in settings:
        subject, _, value = text.rpartition("=")
        action, price = {
            "pin": (
                f"pin {quote(subject)} to {value}",
                f"the model then accepts only {'that length' if pins == 1 else 'those lengths'}",
            ),
            "bind": (
                f"bind {quote(subject)} to {value}",
                f"{quote(subject)} is then no longer an input",
            ),
            "freeze-initializers": (
                "freeze the initializers",
                "callers can then no longer override them",
            ),
            "fold-quantized": ("fold quantized weights", "they are then stored as floats"),
            "trust-stored-shapes": (
                "trust the stored shapes",
                "the model is then wrong wherever they are stale",
            ),
            "max-growth": (
                "allow any growth" if text == "none" else f"allow a growth of {text}",
                "",
            ),
            "unprotect": (f"unprotect {quote(text)}", "every pass may then change it"),
        }[name]
        actions.append(action)
        prices += [price] if price else []
    if growth >= 1024 or not prices:
        prices.append(f"the file grows by {format_bytes(max(growth, 0))}")
    gain = plural(folds, "more node folds", "more nodes fold")
    sentence = f"{listing(actions, 8)}: {gain}; {listing(dict.fromkeys(prices), 8)}."
    return sentence[0].upper() + sentence[1:]
