"""The flags that several commands share."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from foldlight_passes.data.hand_edits import EDITS, REPLACE
from foldlight_passes.data.options import OPTIONS
from foldlight_passes.data.trace import LEVELS
from foldlight_passes.support.wording import parse_share


class _AddOptionStep(argparse.Action):
    """Options keep their order, since each is a step."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.option_steps = [*namespace.option_steps, self.const.set_to(values or "")]


class _AddEditStep(argparse.Action):
    """Edits keep their order among the options. Some gather the values of equal flags in a row."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        kind = self.const
        steps = list(namespace.option_steps)
        values = [values] if isinstance(values, str) else values
        if kind.gathers and steps and steps[-1].name == kind.name:
            values = [*steps.pop().values, *values]
        namespace.option_steps = [*steps, kind.of(*values)]


def output_path(text: str) -> Path:
    """`Path` would turn "" into "." and "out/" into "out"."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    if text.endswith(("/", os.sep)):
        raise argparse.ArgumentTypeError(f"{text} names a folder, not a file")
    return Path(text)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_rules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rules",
        type=Path,
        action="append",
        default=[],
        metavar="FILE.py",
        help="add your own rules as a pass",
    )


def add_options(parser: argparse.ArgumentParser, passes_help: str) -> None:
    parser.add_argument("--passes", metavar="A,B", help=passes_help)
    add_rules(parser)
    add_steps(parser)


def _as_help(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].replace("%", "%%")


def add_steps(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("options of the passes")
    for option in OPTIONS:
        if option.is_flag:
            group.add_argument(
                f"--{option.name}",
                action=_AddOptionStep,
                nargs=None if option.value_form else 0,
                const=option,
                metavar=option.value_form or None,
                help=_as_help(option.help),
            )
    group = parser.add_argument_group("edits")
    for kind in EDITS:
        form: dict[str, Any] = {"metavar": kind.value_form} if kind.value_form else {"nargs": 0}
        if kind is REPLACE:
            form = {"nargs": "+", "metavar": ("TEXT", "NODE")}
        flag = f"--{kind.name}"
        group.add_argument(flag, action=_AddEditStep, const=kind, help=_as_help(kind.help), **form)
    group.add_argument(
        "--keep-float32",
        action="append",
        default=[],
        metavar="NODE|MODULE",
        help="with --fp16 or --int8, leave this as it is",
    )
    group.add_argument(
        "--error-budget",
        type=parse_share,
        metavar="E",
        help="with --fp16 or --int8, keep as few nodes as hold the outputs' relative error below E",
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running (inputs that are not given are generated)")
    group.add_argument("--device", default="cpu", metavar="ID", help="see `foldlight devices`")
    group.add_argument(
        "--inputs", type=Path, metavar="FILE", help=".npz, .npy, .json or a test_data_set folder"
    )
    group.add_argument(
        "--input", action="append", default=[], metavar="NAME=VALUE", help="such as sr=16000"
    )
    group.add_argument(
        "--dim", action="append", default=[], metavar="DIM=N", help="length of an open dimension"
    )
    group.add_argument("--seed", type=int, default=0, metavar="N")


def add_timing(parser: argparse.ArgumentParser, seconds: float, seconds_help: str) -> None:
    parser.add_argument(
        "--threads", type=int, default=0, metavar="N", help="default: one for each core"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=seconds,
        metavar="S",
        help=f"{seconds_help}; default: {seconds:g}",
    )


def add_level(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--level",
        choices=LEVELS,
        default="all",
        help="of onnxruntime's optimizations; default: all",
    )


def add_record(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--record",
        type=output_path,
        metavar="FILE",
        help="also save the history, as a .foldlight file",
    )
