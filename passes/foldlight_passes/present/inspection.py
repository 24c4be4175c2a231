"""The inspector's pages for a node, a value and the model."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from foldlight_passes.data.families import families
from foldlight_passes.data.reports import Details, Row, Section
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.explain.pairs import blocker_id
from foldlight_passes.hand_edits.attributes import fields_of
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.model.model import Function, Model
from foldlight_passes.present.labels import attribute_text, constant_view, type_view
from foldlight_passes.present.signatures import signature
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Pass, Refusal
from foldlight_passes.rules.fuse_groups.grouping import Grouping
from foldlight_passes.rules.fuse_groups.kinds import kind_of
from foldlight_passes.shapes.fact import Fact, describe_type
from foldlight_passes.steps.history import History
from foldlight_passes.support.wording import format_bytes, plural, shorten

_MOST_ROWS = 60  # in a section
_MOST_FOLDED_ROWS = 400
_LONGEST_TEXT = 400
_MOST_BYTES_SHOWN = 2**24  # a larger tensor is not read just to show its corners
_DEEPEST_CALL = 64


def sections_of(rows_by_title: Mapping[str, Iterable[Row]]) -> tuple[Section, ...]:
    """Leave out the sections that are empty, and shorten those that are long."""
    sections = []
    for title, all_rows in rows_by_title.items():
        if rows := _at_most(list(all_rows), _MOST_ROWS):
            sections.append(Section(title, rows))
    return tuple(sections)


def _at_most(rows: Sequence[Row], most: int) -> tuple[Row, ...]:
    if len(rows) <= most:
        return tuple(rows)
    return (*rows[:most], Row("", f"and {len(rows) - most:,} more"))


def value_row(label: str, value: Value | None, facts: Facts) -> Row:
    if value is None:
        return Row(label, "omitted")
    fact = facts[value]
    description = f"constant {fact}" if value.tensor else type_view(value, fact).text
    constant = constant_view(value.tensor) if value.tensor else None
    if constant and constant.shows_elements:
        description += f" {constant.label}"
    elif fact.elements_text:
        description += " " + shorten(f"= {fact.elements_text}", 80)
    return Row(label, f"`{shorten(value.name, 200)}`", value.id, detail=description.strip())


def interface_rows(values: Sequence[Value], facts: Facts) -> list[Row]:
    """List values by their names. A family, such as the tensors of a cache, is one row."""
    rows = []
    for family in families([value.name for value in values]):
        members = [value_row("", values[position], facts) for position in family.members]
        if len(members) == 1:
            rows += members
            continue
        types = {member.detail for member in members}
        detail = f"{len(members):,} values of {len(types):,} types"
        if len(types) == 1:
            detail = f"{len(members):,} × {members[0].detail}"
        title = f"`{shorten(family.title, 200)}`"
        rows.append(Row("", title, detail=detail, folded=_at_most(members, _MOST_FOLDED_ROWS)))
    return rows


# A node


def node_details(node: Node, facts: Facts, history: History) -> Details:
    input_names, output_names, _ = signature(node)
    sections = sections_of(
        {
            "Node": _node_rows(node, facts.model),
            "Attributes": _attribute_rows(node),
            "Inputs": _slot_rows(node.inputs, input_names, facts),
            "Captures": interface_rows(node.captures(), facts),
            "Outputs": _slot_rows(node.outputs, output_names, facts),
            "Origin": origin_rows(history, node),
        }
    )
    return Details(
        id=node.id,
        title=node.op,
        subtitle=node.label,
        sections=sections,
        documentation=_documentation(node, facts.model),
        is_markdown=node.schema is not None,
    )


def _node_rows(node: Node, model: Model) -> list[Row]:
    rows = []
    if node.name:
        rows.append(Row("Name", shorten(node.name, _LONGEST_TEXT)))
    rows.append(Row("Operator", f"{node.domain or 'ai.onnx'}, opset {node.opset}; {kind_of(node)}"))
    if node.id in model.options.protected:
        rows.append(Row("Protected", model.options.protection(node.id, "it")))
    return rows


def _attribute_rows(node: Node) -> list[Row]:
    rows = [Row(name, attribute_text(node, name, _LONGEST_TEXT)) for name in node.attributes]
    for name, default in signature(node).defaults.items():
        if name not in node.attributes:
            rows.append(Row(name, f"{default} (default)"))
    editable = {field.name for field in fields_of(node)}
    return [row._replace(is_attribute=row.label in editable) for row in rows]


def _slot_rows(values: Sequence[Value | None], names: Sequence[str], facts: Facts) -> list[Row]:
    """Label the values by the operator's names for them, or by number if it has too few."""
    if len(values) > len(names):
        names = [str(index) for index in range(len(values))]
    return [value_row(name, value, facts) for name, value in zip(names, values, strict=False)]


def _documentation(node: Node, model: Model) -> str:
    if node.schema:
        return inspect.cleandoc(node.schema.doc or "")
    if function := model.callee(node):
        return inspect.cleandoc(function.proto.doc_string)
    return ""


def rule_rows(node: Node, passes: Sequence[Pass], driver: Driver, facts: Facts) -> list[Row]:
    """Give the answer of each rule that has a rewrite for the node, or refuses it."""
    in_function = node.graph.function is not None
    rows = []
    for pass_ in passes:
        if in_function and not pass_.in_functions:
            continue
        for rule in pass_.rules_for(node.kind):
            outcome = driver.consult(pass_, rule, node, facts)
            if isinstance(outcome, Refusal):
                rows.append(Row(rule.name, f"Refused: {outcome.message}.", blocker_id(outcome)))
            elif outcome is not None:
                rows.append(Row(rule.name, f"Would apply: {outcome.summary}"))
    if not in_function:
        dominator = facts.shared(Grouping, node.graph).dominator[node]
        if dominator:
            rows.append(Row("post-dominator", str(dominator), dominator.id))
    return rows


# A value


def value_details(value: Value, facts: Facts, history: History) -> Details:
    sections = sections_of(
        {
            "Value": _content_rows(value, facts),
            "One of": _family_rows(value, facts),
            "Made by": [_link_row(value.producer)] if value.producer else [],
            "Read by": map(_link_row, value.users()),
            "Origin": origin_rows(history, value) if value.tensor else [],
        }
    )
    if value.tensor:
        title = "Constant"
    elif value.is_input:
        title = "Input"
    else:
        title = "Value"
    return Details(value.id, title, value.name, sections)


def _family_rows(value: Value, facts: Facts) -> list[Row]:
    """The picture has one box for a family, so a click on that must lead to all its members."""
    graph = facts.model.graph
    for values in (graph.required_inputs, graph.outputs):
        if value in values:
            rows = interface_rows(values, facts)
            return [row for row in rows if any(member.target == value.id for member in row.folded)]
    return []


def _link_row(node: Node) -> Row:
    return Row("", str(node), 0 if node.kind == EXIT else node.id)


def _type_rows(value: Value, fact: Fact) -> list[Row]:
    """Tell what the analysis has found from what the file only says."""
    if value.tensor:
        return [Row("Type", str(fact))]
    declared = describe_type(value.info.type) if value.info else ""
    if value.is_input and value.graph.owner is None and declared:
        return [Row("Declared type", declared)]
    has_shape = fact.shape is not None or fact.container
    inferred = str(fact) if has_shape else f"{fact}, of unknown shape"
    rows = [Row("Inferred type", inferred if str(fact) else "unknown")]
    if declared:
        rows.append(Row("Declared type", "the same" if declared == str(fact) else declared))
    return rows


def _content_rows(value: Value, facts: Facts) -> list[Row]:
    fact = facts[value]
    rows = [Row("Name", shorten(value.name, _LONGEST_TEXT)), *_type_rows(value, fact)]
    tensor = value.stored_tensor
    if tensor and tensor.readable:
        rows.append(Row("Size", f"{plural(tensor.size, 'element')}, {format_bytes(tensor.nbytes)}"))
        if tensor.nbytes < _MOST_BYTES_SHOWN:
            corners = np.array2string(
                tensor.array(), max_line_width=44, precision=5, threshold=64, edgeitems=2
            )
            rows.append(Row("Data", corners))
    elif fact.elements:
        rows.append(Row("Elements", shorten(str(list(fact.elements)), _LONGEST_TEXT)))
    return rows


# The model


def model_details(facts: Facts) -> Details:
    model = facts.model
    metadata = [
        Row(shorten(entry.key), shorten(entry.value, _LONGEST_TEXT))
        for entry in model.proto.metadata_props
    ]
    operators = [
        Row(shorten(op, 30), f"{count:,}") for op, count in operator_counts(model).most_common()
    ]
    sections = sections_of(
        {
            "Model": _model_rows(model),
            "Inputs": interface_rows(model.graph.required_inputs, facts),
            "Outputs": interface_rows(model.graph.outputs, facts),
            "Metadata": metadata,
            "Operators": operators,
        }
    )
    name = model.path.name if model.path else model.graph.name
    return Details(0, "Model", name, sections, model.proto.doc_string)


def _model_rows(model: Model) -> list[Row]:
    proto = model.proto
    opsets = [f"{domain or 'ai.onnx'} {version}" for domain, version in model.graph.opsets.items()]
    rows = [
        Row("Nodes", f"{model.node_count:,}"),
        Row("Functions", f"{len(model.functions):,}" if model.functions else ""),
        Row("Constants", format_bytes(model.constant_bytes)),
        Row("Producer", f"{proto.producer_name} {proto.producer_version}".strip()),
        Row("IR version", str(proto.ir_version)),
        Row("Opsets", "\n".join(opsets)),
    ]
    return [row for row in rows if row.text]


def operator_counts(model: Model, nodes: Iterable[Node] | None = None) -> Counter[str]:
    """Count the nodes of each operator: among these, or else in the model and its bodies.

    A call counts as the nodes of its function, unless that is a fused group.
    """
    of_function: dict[Function, Counter[str]] = {}

    def count(nodes: Iterable[Node], depth: int) -> Counter[str]:
        total: Counter[str] = Counter()
        for node in nodes:
            function = model.callee(node)
            if function is None or node.domain == schemas.GROUP_DOMAIN or depth > _DEEPEST_CALL:
                total[node.op] += 1
                continue
            if function not in of_function:
                of_function[function] = Counter([node.op])  # what a recursive call will find
                of_function[function] = count(function.body.walk(), depth + 1)
            total.update(of_function[function])
        return total

    return count(model.graph.walk() if nodes is None else nodes, 0)
