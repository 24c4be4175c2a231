"""What reading and writing protos have in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from google.protobuf.message import Message
from onnx import OperatorSetIdProto

Proto = TypeVar("Proto", bound=Message)

# The versions of the file format that brought something that Foldlight uses.
IR_WITH_FREE_INITIALIZERS = 4  # an initializer need not be listed as an input
IR_WITH_FUNCTIONS = 8
IR_WITH_NODE_METADATA = 10


def without(proto: Proto, *dropped: str) -> Proto:
    """Copy a proto, leaving some fields out. Their data is never touched, however large it is."""
    kept = {field.name: value for field, value in proto.ListFields() if field.name not in dropped}
    return type(proto)(**kept)


def read_domain(domain: str) -> str:
    """Return "" for the standard domain, which a file may also call "ai.onnx"."""
    return "" if domain == "ai.onnx" else domain


def read_opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    """Return the version of each imported domain."""
    return {read_domain(entry.domain): entry.version for entry in imports}


def write_opsets(imports: Sequence[OperatorSetIdProto], opsets: Mapping[str, int]) -> None:
    """Bring a file's imports up to a graph's versions. Their order and spelling stay."""
    in_file = read_opsets(imports)
    for entry in imports:
        (domain,) = read_opsets([entry])
        if opsets[domain] != in_file[domain]:
            entry.version = opsets[domain]
