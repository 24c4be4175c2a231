"""The only module that reads onnxruntime's error messages.

It turns them into fields, and into sentences about the user's own nodes.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from foldlight_passes.ort.exports import NODE_TAG
from foldlight_passes.ort.packed import Feeds, Packed
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, shorten

_PREAMBLE = r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from \S+ failed:"
_SOURCE_LINE = r"/\S+\.(?:cc|h|cpp):\d+ [^\n]*?\) (?:const )?(?=[\w(!]+[^:])"
# It is greedy because the complaint is repeated for each If around the node that failed.
_FAILED_NODE = (
    r"(?s).*Non-zero status code returned while running (\S+) node. Name:'(.*?)' Status Message: "
)
_MISSING_INPUTS = r"Required inputs \(\[(.*?)\]\) are missing from input feed \(.*\)"
_NO_KERNEL_SIGNS = (
    "NOT_IMPLEMENTED",
    "Could not find an impl",
    "No Op registered",
    "not a registered",
    "under development",
    "Unsupported model",
)


class EvaluationFailed(FoldlightError):
    """onnxruntime could not compute a node on its constant inputs."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.lacks_kernel = any(sign in message for sign in _NO_KERNEL_SIGNS)

    @property
    def detail(self) -> str:
        """The kernel's own words, without the status code, the source line or a full stop."""
        last_part = re.split(r"Status Message: |\[\w+Error\] ", str(self))[-1].rstrip(". \n")
        return shorten(re.sub(r"^/\S+:\d+ .*?\) (const )?", "", last_part), 240)


class RunFailed(FoldlightError):
    """The model does not load, or does not run on these inputs."""

    def __init__(self, message: str, complaint: str = "") -> None:
        super().__init__(message)
        self.complaint = complaint or message  # the runtime's own part of the message


class Crashed(RunFailed):
    """onnxruntime's process died, which says nothing sure about the model."""


def complaint(message: str, label: Callable[[int], str]) -> str:
    """Trim a message to what a user needs. `label` gives the name of the node with an id."""
    text = NODE_TAG.sub(lambda tag: label(int(tag[1])), message)
    text = re.sub(_PREAMBLE, "", text)
    text = re.sub(_SOURCE_LINE, "", text)
    text = re.sub(_FAILED_NODE, r"\1 `\2` failed: ", text, count=1)
    text = re.sub(_MISSING_INPUTS, r"it takes other inputs, and needs \1", text)
    return shorten(text, 600).rstrip(". ")


def shapes_given(feeds: Feeds) -> str:
    """A sentence to follow a complaint, if there were any tensors."""
    shapes = [
        f"{shorten(name, 30)}{list(value.shape)}"
        for name, value in feeds.items()
        if isinstance(value, np.ndarray | Packed)
    ]
    return f" It was given {listing(shapes, 6)}." if shapes else ""
