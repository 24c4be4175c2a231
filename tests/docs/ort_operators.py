"""Writes the table of onnxruntime's own operators, from the installed onnxruntime."""

import json

import onnx

from foldlight_passes.model.schemas import MICROSOFT, decode
from foldlight_passes.present.signatures import TABLE

DOMAINS = (MICROSOFT, f"{MICROSOFT}.nchwc")
# onnxruntime runs these in the standard domain, also in opsets that lack them.
GUESTS = ("LayerNormalization", "SimplifiedLayerNormalization")


def installed():
    from onnxruntime.capi._pybind_state import get_all_operator_schema

    table = {}
    for schema in get_all_operator_schema():
        is_guest = schema.name in GUESTS and not schema.domain and schema.since_version == 1
        if schema.domain in DOMAINS or is_guest:
            table[f"{schema.domain}::{schema.name}"] = {
                "inputs": [formal.name for formal in schema.inputs],
                "outputs": [formal.name for formal in schema.outputs],
                "defaults": defaults_of(schema),
            }
    return table


def defaults_of(schema):
    defaults = {}
    for name, attribute in sorted(schema.attributes.items()):
        default = onnx.AttributeProto.FromString(attribute._default_value)
        if default.type in (default.INT, default.FLOAT, default.STRING):
            defaults[name] = decode(default)
    return defaults


if __name__ == "__main__":
    lines = [f'"{kind}": {json.dumps(entry)}' for kind, entry in sorted(installed().items())]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
