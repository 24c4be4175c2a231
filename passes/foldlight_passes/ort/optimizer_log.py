"""The only module that reads onnxruntime's log. No API lists its transformers, but the log does."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from foldlight_passes.ort.exports import node_id

_LINE = re.compile(
    r"\[[VIWEF]:onnxruntime:[^\]\n]*? (?P<file>\w+)\.\w+:\d+ [^\]\n]*\] (?P<text>.*)"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_STARTED = re.compile(r"Applying graph transformer (\w+) ")
_FINISHED = re.compile(r"GraphTransformer (\w+) modified: ([01])")
_OVERRIDABLE = re.compile(r"Initializer (.*) appears in graph inputs")
_NOT_FOLDED = re.compile(r"(?i)(can't|skipping|unable to|during) constant fold")
# These only say that a test began or passed, or are about a pattern for one model alone.
_CHATTER = re.compile(r"(Start|Pass|MobileClip|Total fused)|.* return false$")


class FoldWarning(NamedTuple):
    text: str
    lacks_kernel: bool


@dataclass
class OptimizerLog:
    """What the log of one session says."""

    ran: list[str] = field(default_factory=list)  # the transformers, in their order
    active: list[str] = field(default_factory=list)  # in the order of their first change
    unfinished: str = ""  # the transformer that was running when the log ended
    overridable: set[str] = field(default_factory=set)  # initializers that it warned of
    not_folded: dict[int, FoldWarning] = field(default_factory=dict)  # by the node's id
    complaints: dict[str, Counter[str]] = field(default_factory=dict)  # by transformer


def read_log(data: bytes) -> OptimizerLog:
    """In a format that is not recognised, the log names no transformer."""
    text = data.replace(b"\0", b"").decode(errors="replace")  # on Windows it is in UTF-16
    log = OptimizerLog()
    said: Counter[str] = Counter()
    for line in _LINE.finditer(_COLOUR.sub("", text)):
        message = line["text"].strip()
        if started := _STARTED.match(message):
            log.unfinished = started[1]
        elif finished := _FINISHED.match(message):
            name = finished[1]
            if name not in log.ran:  # later rounds repeat the first
                log.ran.append(name)
                log.complaints[name] = said
            if finished[2] == "1" and name not in log.active:
                log.active.append(name)
            log.unfinished = ""
            said = Counter()
        elif overridable := _OVERRIDABLE.match(message):
            log.overridable.add(overridable[1])
        elif _NOT_FOLDED.search(message):
            log.not_folded[node_id(message)] = FoldWarning(message, "CPU kernel" in message)
        elif "fusion" in line["file"] and not _CHATTER.match(message):
            said[message] += 1
    return log
