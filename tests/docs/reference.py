"""Writes docs/passes.md from the rules' docstrings, and the tables of options and of edits."""

import re
from pathlib import Path

from foldlight_passes.data.hand_edits import EDITS
from foldlight_passes.data.options import OPTIONS
from foldlight_passes.rules import PASSES

PAGE = Path(__file__).parents[2] / "docs" / "passes.md"
COMMAND_LINE = PAGE.with_name("command-line.md")
EDITING = PAGE.with_name("editing.md")
_EDITS_MARK = "<!-- `make docs` writes this table from data/hand_edits.py. -->\n"
_OPTIONS_MARK = "<!-- `make docs` writes this table from data/options.py. -->\n"
_OPENING = """<!-- Written by `make docs` from the rules' docstrings. -->
# Passes

They run in this order, at any depth of If, Loop and Scan bodies. None changes the names, order or
types of the model's inputs and outputs.

A rule that has found its nodes but may not rewrite them refuses, and the inspector says why. It
also refuses if it lacks a shape or a type that it needs. A rule says nothing where its pattern is
not there. For some rules a known number is part of the pattern, such as the zero of `x + 0`, an
empty input of a Concat, or the sizes that `share-sizes` compares. If that number is not known, they
say nothing either. `read-sizes-directly` speaks only where it saves a node.

## What holds for every rewrite

| Subject | Condition |
| --- | --- |
| Rounding | A fusion that rounds differently is refused if its result reaches Floor, Ceil, Round, Mod, a Cast to an integer, a quantizer, the limits of a Range, the depth or indices of a OneHot, the scales of a Resize, or a comparison, ArgMax or TopK of numbers that are computed from sizes. So is a fold in float16 |
| `--exact` | No such fusion or fold applies anywhere. `x + 0` stays, since it turns −0 into 0. No Transpose moves through Sigmoid, Exp and the like or through a reduction of floats, a zero state of a recurrent layer stays, and the exponent of a Pow stays expanded. A computed weight of a matrix product does not become a constant, since onnxruntime would then sum in another order. Without `--exact`, each of these steps has the accuracy "within rounding" |
| New nodes | Each must be allowed by the model's opset, with its attributes and the types of its inputs. No new Split has more than seven outputs, unless it replaces a wider one |
| Shapes | A rewrite rests only on inference that is tested against real runs. Behind any other operator, the shape counts as unknown |
| Branches | No rewrite may show a runtime a [fault in a branch that never runs](causes.md#untaken-branch) |
| Other operators with bodies | The passes work inside BeamSearch and the like too, but their inputs, outputs and other values keep their names |
| Training and annotations | A value that `training_info` or a quantization annotation names stays. An initializer that training updates is not a constant |
"""  # noqa: E501


def page():
    parts = [_OPENING]
    for pass_ in PASSES:
        parts.append(f"## {pass_.name}\n\n{pass_.doc}\n\n| Rule | What it does |\n| --- | --- |")
        for rule in pass_.rules:
            text = re.sub(r"([*|<\[])", r"\\\1", " ".join(rule.doc.split()))
            parts.append(f"| `{rule.name}` | {text} |")
        parts.append("")
    return "\n".join(parts)


def with_options(text):
    """The page about the command line, with its table of options made anew."""
    rows = ["| Option | Effect |", "| --- | --- |"]
    for option in OPTIONS:
        if option.is_flag:
            usage = f"--{option.name} {option.value_form}".strip().replace("|", "\\|")
            rows.append(f"| `{usage}` | {option.help} |")
    return _with_table(text, _OPTIONS_MARK, rows)


def with_edits(text):
    """The page about editing, with its table of edits made anew."""
    rows = ["| Flag | Effect |", "| --- | --- |"]
    rows += [f"| `{f'--{kind.name} {kind.value_form}'.strip()}` | {kind.help} |" for kind in EDITS]
    return _with_table(text, _EDITS_MARK, rows)


def _with_table(text, mark, rows):
    before, _, rest = text.partition(mark)
    _, _, after = rest.partition("\n\n")
    return before + mark + "\n".join(rows) + "\n\n" + after


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    COMMAND_LINE.write_text(with_options(COMMAND_LINE.read_text("utf-8")), encoding="utf-8")
    EDITING.write_text(with_edits(EDITING.read_text("utf-8")), encoding="utf-8")
