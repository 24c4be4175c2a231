"""Reads the Python stack that an exporter stored with a node."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

# PyTorch's newer exporter writes a traceback. A frame may have no line of code.
_TRACEBACK_FRAME = re.compile(
    r'File "([^"]+)", line (\d+)(?:, in (\S+))?(?:\n(?!\s*File ")[ \t]*(.*))?'
)
_TORCHSCRIPT_FRAME = re.compile(r"^(\S.*)\((\d+)\): (\S+)$", re.MULTILINE)
# PyTorch itself, and the helpers that libraries of models keep beside their `models` folder.
_LIBRARY_FILE = re.compile(r"(^|/)(torch/|(transformers|diffusers|timm)/(?!(.*/)?models/))")
_PASSES_THE_CALL_ON = "(*args, **kwargs)"


class StackFrame(NamedTuple):
    """One call that was under way when a node was traced."""

    file: str  # with forward slashes
    line: str
    function: str
    code: str = ""

    @property
    def place(self) -> str:
        """Where it is, with only the name of its file."""
        place = f"{self.file.rpartition('/')[2]}:{self.line}"
        return f"{place} in {self.function}" if self.function else place


def read_stack(text: str) -> list[StackFrame]:
    """List the frames of either exporter's stack, innermost first."""
    # A saved TorchScript module has both forms, and its traceback is of generated code.
    found = _TORCHSCRIPT_FRAME.findall(text) or _TRACEBACK_FRAME.findall(text)[::-1]
    return [StackFrame(file.replace("\\", "/"), *rest) for file, *rest in found]


def own_frame(stack: Sequence[StackFrame]) -> StackFrame:
    """Find the innermost frame of the model's own code, or else the innermost of all."""
    for frame in stack:
        if not _LIBRARY_FILE.search(frame.file) and _PASSES_THE_CALL_ON not in frame.code:
            return frame
    return stack[0]
