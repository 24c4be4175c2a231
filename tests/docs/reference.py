"""Writes docs/passes.md from the docstrings of the passes and rules."""

import re
from pathlib import Path

from foldlight_passes.rules import PASSES

PAGE = Path(__file__).parents[2] / "docs" / "passes.md"
_OPENING = """<!-- Written by `make docs` from the rules' docstrings. -->
# Passes

They run in this order, at any depth of If, Loop and Scan bodies. None changes the names, order or
types of the model's inputs and outputs. A rule that is unsure refuses, and the inspector says why.
"""


def page():
    parts = [_OPENING]
    for pass_ in PASSES:
        parts.append(f"## {pass_.name}\n\n{pass_.doc}\n\n| Rule | What it does |\n| --- | --- |")
        for rule in pass_.rules:
            text = re.sub(r"([*|<\[])", r"\\\1", " ".join(rule.doc.split()))
            parts.append(f"| `{rule.name}` | {text} |")
        parts.append("")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
