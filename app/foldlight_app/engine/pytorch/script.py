"""Run by the user's Python, so it imports nothing of ours: script.py SOURCE TARGET INPUTS"""

import importlib
import os
import re
import sys
import threading
from typing import Any


def example_inputs(torch: Any, text: str) -> Any:
    """Make tensors of ones from a text such as "float32[1,3,224,224] int64[1]"."""
    found = re.findall(r"(\w+)\s*\[([\d\s,]*)\]", text)
    if not found:
        sys.exit(
            "a TorchScript file does not say what it takes. Give its inputs, such as "
            "float32[1,3,224,224]"
        )
    tensors = []
    for dtype, shape in found:
        lengths = [int(length) for length in re.findall(r"\d+", shape)]
        tensors.append(torch.ones(lengths, dtype=getattr(torch, dtype)))
    return tuple(tensors)


def convert(source: str, target: str, inputs: str) -> None:
    torch = importlib.import_module("torch")
    with open(source, "rb") as file:  # noqa: PTH123 (PyTorch itself minds the suffix's case)
        if source.lower().endswith(".pt2"):
            torch.onnx.export(torch.export.load(file), dynamo=True, optimize=False).save(target)
        else:
            module = torch.jit.load(file, map_location="cpu")
            torch.onnx.export(
                module,
                example_inputs(torch, inputs),
                target,
                dynamo=False,
                do_constant_folding=False,
                verbose=True,
            )


def exit_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


if __name__ == "__main__":
    sys.path.pop(0)  # our folder must not shadow the user's packages
    threading.Thread(target=exit_with_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        convert(*sys.argv[1:])
    except ModuleNotFoundError as error:
        sys.exit(
            f"that Python has no '{error.name}'. Install torch and onnxscript in it, or "
            "choose another"
        )
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split())[:400])
