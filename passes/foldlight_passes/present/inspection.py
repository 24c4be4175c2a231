"""The inspector's pages for a node, a value and the model."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from foldlight_passes.data.reports import Details, Row, Section
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.present.labels import attribute_text, constant_view
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Pass, Refusal
from foldlight_passes.rules.fuse_groups.grouping import Grouping
from foldlight_passes.rules.fuse_groups.kinds import kind_of
from foldlight_passes.shapes.fact import describe_type
from foldlight_passes.steps.history import History
from foldlight_passes.support.wording import format_bytes, plural, shorten

_MAX_ROWS = 60


def _sections(**sections: Iterable[Row]) -> tuple[Section, ...]:
    found = []
    for title, entries in sections.items():
        rows = list(entries)
        if len(rows) > _MAX_ROWS:
            rows[_MAX_ROWS:] = [Row("", f"and {len(rows) - _MAX_ROWS:,} more")]
        found += [Section(title.replace("_", " ").capitalize(), tuple(rows))] if rows else []
    return tuple(found)


def _value_row(label: str, value: Value | None, facts: Facts) -> Row:
    if value is None:
        return Row(label, "omitted")
    fact = facts[value]
    constant = constant_view(value.tensor) if value.tensor else None
    shown = ""
    if constant and constant.shows_elements:
        shown = constant.label
    elif fact.elements and "?" not in str(fact.elements):
        shown = shorten(f"= {list(fact.elements)}", 80)
    kind = "constant " if value.tensor else ""
    detail = f"{kind}{fact} {shown}".strip()
    return Row(label, f"`{shorten(value.name, 200)}`", value.id, detail=detail)


def _slot(names: Sequence[str], index: int, count: int) -> str:
    return names[index] if count <= len(names) else str(index)


def node_details(node: Node, facts: Facts, history: History) -> Details:
    schema = node.schema
    inputs = schemas.input_names(node.domain, node.op, node.opset)
    outputs = [formal.name for formal in schema.outputs] if schema else []
    defaults = schemas.defaults(node.domain, node.op, node.opset)
    attributes = [Row(name, attribute_text(node, name, 400)) for name in node.attributes]
    attributes += [
        Row(n, f"{v} (default)") for n, v in defaults.items() if n not in node.attributes
    ]
    notes = [Row("Name", shorten(node.name, 400))] if node.name else []
    notes.append(
        Row("Operator", f"{node.domain or 'ai.onnx'}, opset {node.opset}; {kind_of(node)}")
    )
    if node.id in facts.model.options.protected:
        notes.append(Row("Protected", facts.model.options.protection(node.id, "it")))
    sections = _sections(
        node=notes,
        attributes=attributes,
        inputs=(
            _value_row(_slot(inputs, i, len(node.inputs)), v, facts)
            for i, v in enumerate(node.inputs)
        ),
        captures=(_value_row("", value, facts) for value in node.captures()),
        outputs=(
            _value_row(_slot(outputs, i, len(node.outputs)), v, facts)
            for i, v in enumerate(node.outputs)
        ),
        origin=origin_rows(history, node),
    )
    function = facts.model.callee(node)
    doc = schema.doc if schema else function.proto.doc_string if function else ""
    doc = inspect.cleandoc(doc or "")
    return Details(node.id, node.op, node.label, sections, doc, is_markdown=schema is not None)


def rule_rows(node: Node, passes: Sequence[Pass], driver: Driver, facts: Facts) -> list[Row]:
    """What each rule that has anything to say about the node says."""
    rows = []
    for pass_ in passes:
        if node.graph.function and not pass_.in_functions:
            continue
        for rule in pass_.rules_for(node.kind):
            outcome = driver.consult(pass_, rule, node, facts)
            if isinstance(outcome, Refusal):
                blocker = next((item.id for item in outcome.blockers if item), 0)
                rows.append(Row(rule.name, f"Refused: {outcome.message}.", blocker))
            elif outcome is not None:
                rows.append(Row(rule.name, f"Would apply: {outcome.summary}"))
    if not node.graph.function and (end := facts.shared(Grouping, node.graph).dominator[node]):
        rows.append(Row("post-dominator", str(end), end.id))
    return rows


def value_details(value: Value, facts: Facts, history: History) -> Details:
    fact, tensor = facts[value], value.tensor or value.default
    notes = [Row("Name", shorten(value.name, 400)), Row("Type", str(fact) or "unknown")]
    stored = describe_type(value.info.type) if value.info else ""
    if stored and stored != str(fact):
        notes.append(Row("Stored type", stored))
    if tensor and tensor.readable:
        notes.append(
            Row("Size", f"{plural(tensor.size, 'element')}, {format_bytes(tensor.nbytes)}")
        )
        if tensor.nbytes < 1 << 24:
            notes.append(
                Row("Data", np.array2string(tensor.array(), 44, 5, threshold=64, edgeitems=2))
            )
    elif fact.elements:
        notes.append(Row("Elements", shorten(str(list(fact.elements)), 400)))
    sections = _sections(
        value=notes,
        made_by=[Row("", str(value.producer), value.producer.id)] if value.producer else [],
        read_by=(Row("", str(user), 0 if user.kind == EXIT else user.id) for user in value.users()),
        origin=origin_rows(history, value) if value.tensor else [],
    )
    title = "Constant" if value.tensor else "Input" if value.is_input else "Value"
    return Details(value.id, title, value.name, sections)


def operator_counts(model: Model) -> Counter[str]:
    """In all subgraphs. A call counts as the body of its function, unless that is a fused group."""
    bodies: dict[object, Counter[str]] = {}

    def count(nodes: Iterable[Node], depth: int) -> Counter[str]:
        total: Counter[str] = Counter()
        for node in nodes:
            function = model.callee(node)
            if function is None or node.domain == schemas.GROUP_DOMAIN or depth > 64:
                total[node.op] += 1
                continue
            if function not in bodies:
                bodies[function] = Counter([node.op])  # what a recursive call finds
                bodies[function] = count(function.body.walk(), depth + 1)
            total.update(bodies[function])
        return total

    return count(model.graph.walk(), 0)


def model_details(facts: Facts) -> Details:
    model, proto = facts.model, facts.model.proto
    graph = model.graph
    tensors = [
        t for g in model.graphs() for v in (*g.constants, *g.inputs) if (t := v.tensor or v.default)
    ]
    parameters = sum(t.size for t in tensors if t.dtype in FLOATS or t.size > 64)
    notes = [
        Row("Nodes", f"{model.node_count:,}"),
        Row("Functions", f"{len(model.functions):,}" if model.functions else ""),
        Row("Parameters", f"{parameters:,}"),
        Row("Constants", format_bytes(model.constant_bytes)),
        Row("Producer", f"{proto.producer_name} {proto.producer_version}".strip()),
        Row("IR version", str(proto.ir_version)),
        Row(
            "Opsets", "\n".join(f"{domain or 'ai.onnx'} {n}" for domain, n in graph.opsets.items())
        ),
    ]
    sections = _sections(
        model=(row for row in notes if row.text),
        inputs=(_value_row("", value, facts) for value in graph.inputs if not value.default),
        outputs=(_value_row("", value, facts) for value in graph.outputs),
        metadata=(
            Row(shorten(entry.key), shorten(entry.value, 400)) for entry in proto.metadata_props
        ),
        operators=(
            Row(shorten(op, 30), f"{n:,}") for op, n in operator_counts(model).most_common()
        ),
    )
    return Details(
        0, "Model", model.path.name if model.path else graph.name, sections, proto.doc_string
    )
