"""The commands and flags of the command line. It imports little, so `--help` is quick."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import NoReturn

from foldlight_app.cli.flags import (
    add_inputs,
    add_json,
    add_level,
    add_model,
    add_options,
    add_record,
    add_rules,
    add_steps,
    add_timing,
    output_path,
)
from foldlight_app.cli.streams import write_out
from foldlight_passes.data.speed import BENCH_SECONDS, TUNE_SECONDS
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest

_SWAPPABLE_BUILDS = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml")


class _Parser(argparse.ArgumentParser):
    """A parser that reports its errors, and a stdout that fails, as the commands do."""

    def print_help(self, file: object = None) -> None:
        write_out(self.format_help())

    def error(self, message: str) -> NoReturn:
        raise FoldlightError(f"{message}. See `{self.prog} --help`.")


# The commands. Each has a module of the same name in `commands`, whose `main` gets the flags.


def _optimize(parser: _Parser) -> None:
    parser.description = "Apply passes until nothing changes, and save the result."
    add_model(parser)
    add_json(parser)
    parser.add_argument("-o", "--output", type=output_path, required=True, metavar="OUT")
    parser.add_argument(
        "--check", action="store_true", help="compare the outputs with the original's"
    )
    parser.add_argument(
        "--require-check", action="store_true", help='check, and exit with 1 on "not checked" too'
    )
    parser.add_argument("--strip-origins", action="store_true", help="save without origin metadata")
    parser.add_argument(
        "--split-folder", type=output_path, metavar="FOLDER.onnx", help="fold in two stages"
    )
    parser.add_argument(
        "--parameter",
        action="append",
        default=[],
        metavar="NAME",
        help="with --split-folder, an initializer that becomes an input of the first stage",
    )
    parser.add_argument(
        "--kernels", action="store_true", help="also count the kernels that onnxruntime would run"
    )
    add_record(parser)
    parser.add_argument(
        "--replay",
        type=Path,
        metavar="FILE",
        help="apply a saved history; passes then run only if given",
    )
    add_options(parser, "default: all, which stands for the default passes")
    add_inputs(parser)


def _edit(parser: _Parser) -> None:
    parser.description = "Apply edits in their order, and save the result. No pass runs."
    add_model(parser)
    add_json(parser)
    parser.add_argument("-o", "--output", type=output_path, metavar="OUT")
    parser.add_argument(
        "--dry-run", action="store_true", help="say what the edits would do, and write no model"
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="compare the outputs with the original's; after --fp16 or --int8, the times too",
    )
    parser.add_argument(
        "--node-errors",
        action="store_true",
        help="with --fp16 or --int8, list the nodes that add the most error",
    )
    parser.add_argument(
        "--save-constant",
        action="append",
        default=[],
        metavar="NAME=FILE.npy",
        help="write a constant of the result",
    )
    add_record(parser)
    parser.add_argument("--replay", type=Path, metavar="FILE", help="first apply a saved history")
    add_steps(parser)
    add_inputs(parser)


def _explain(parser: _Parser) -> None:
    parser.description = "Say why a node is not folded, or what holds the model back."
    add_model(parser)
    add_json(parser)
    parser.add_argument("node", nargs="?", metavar="NODE", help="its name, or that of an output")
    parser.add_argument(
        "--by",
        choices=("foldlight", "onnxruntime"),
        default="foldlight",
        help="whose optimizer the question is about",
    )
    add_level(parser)
    add_options(parser, "apply these first; default: none")
    add_inputs(parser)


def _trace(parser: _Parser) -> None:
    parser.description = "List the transformers of onnxruntime that change a model, in their order."
    add_model(parser)
    add_json(parser)
    add_level(parser)
    parser.add_argument(
        "--check", action="store_true", help="find the one that changes the outputs, if any does"
    )
    parser.add_argument(
        "--reproducer",
        type=output_path,
        metavar="FILE.zip",
        help="check, and save the few nodes that show the fault, for a bug report",
    )
    add_options(parser, "apply these first; default: none")
    add_inputs(parser)


def _run(parser: _Parser) -> None:
    parser.description = "Run a model with onnxruntime."
    add_model(parser)
    add_json(parser)
    parser.add_argument("--save-outputs", type=output_path, metavar="FILE.npz")
    parser.add_argument("--profile", action="store_true", help="list the slowest nodes")
    parser.add_argument(
        "--ort-optimizations", action="store_true", help="let onnxruntime optimize the graph too"
    )
    add_inputs(parser)


def _bench(parser: _Parser) -> None:
    parser.description = (
        "Time models in turn, and say whether the others are faster than the first."
    )
    add_model(parser)
    parser.add_argument("others", nargs="*", type=Path, metavar="OTHER")
    add_json(parser)
    add_timing(parser, BENCH_SECONDS, "how long to measure")
    parser.add_argument(
        "--no-ort-optimizations", action="store_true", help="run the graphs just as they are"
    )
    add_inputs(parser)


def _tune(parser: _Parser) -> None:
    parser.description = "Try the ways to optimize a model, and save the one that measures fastest."
    add_model(parser)
    add_json(parser)
    parser.add_argument("-o", "--output", type=output_path, required=True, metavar="OUT")
    add_timing(parser, TUNE_SECONDS, "the time that it may take")
    add_record(parser)
    add_options(parser, "default: all, which stands for the default passes")
    add_inputs(parser)


def _kernels(parser: _Parser) -> None:
    parser.description = "Fuse a model's groups, compile them as loops, and check and time those."
    add_model(parser)
    add_json(parser)
    parser.add_argument(
        "--group", metavar="NAME", help="show the code of one group, named by its result"
    )
    add_options(parser, "apply these before fuse-groups; default: all")
    add_inputs(parser)


def _lesson(parser: _Parser) -> None:
    parser.description = "Check the claims of lessons, with no window."
    parser.add_argument("lessons", nargs="+", type=Path, metavar="FILE")
    add_json(parser)
    add_rules(parser)


def _summary(parser: _Parser) -> None:
    parser.description = "Count parameters, multiply-accumulates and activations, by module."
    add_model(parser)
    add_json(parser)
    parser.add_argument("--profile", action="store_true", help="also run it, and add the times")
    add_options(parser, "apply these first; default: none")
    add_inputs(parser)


def _devices(parser: _Parser) -> None:
    parser.description = "List the devices that can run a model."
    add_json(parser)
    parser.add_argument(
        "--use",
        choices=_SWAPPABLE_BUILDS,
        metavar="PACKAGE",
        help=f"install this build in place of the present one: {', '.join(_SWAPPABLE_BUILDS)}",
    )


def _render(parser: _Parser) -> None:
    parser.description = "Draw a model as SVG, PNG, PDF or DOT."
    add_model(parser)
    parser.add_argument("-o", "--output", type=output_path, required=True, metavar="FILE")
    parser.add_argument("--preview", metavar="PASS", help="highlight what this pass would do")
    parser.add_argument(
        "--collapse", action="store_true", help="draw the overview of modules, not every node"
    )
    parser.add_argument("--theme", choices=("light", "dark"), default="light")
    add_options(parser, "apply these first; default: none")


def _diff(parser: _Parser) -> None:
    parser.description = "Compare two models by structure, weights and outputs."
    parser.add_argument("a", type=Path, metavar="A")
    parser.add_argument("b", type=Path, metavar="B")
    parser.add_argument(
        "--why",
        action="store_true",
        help="also list what we would remove from B, and why the rest stays",
    )
    add_json(parser)
    add_inputs(parser)


def _desktop(parser: _Parser) -> None:
    parser.description = "Add Foldlight to the menu and the file types of a Linux desktop."
    parser.add_argument("--remove", action="store_true", help="take it out again")


_COMMANDS = {
    "optimize": _optimize,
    "edit": _edit,
    "explain": _explain,
    "trace": _trace,
    "run": _run,
    "bench": _bench,
    "tune": _tune,
    "kernels": _kernels,
    "lesson": _lesson,
    "summary": _summary,
    "devices": _devices,
    "render": _render,
    "diff": _diff,
    "desktop": _desktop,
}


def _window(parser: _Parser) -> None:
    parser.description = (
        "A debugger for ONNX graph optimization. Without a command, opens the window."
    )
    parser.epilog = f"Commands: {', '.join(_COMMANDS)}. See `foldlight COMMAND --help`."
    parser.add_argument("model", nargs="?", type=Path, metavar="MODEL")
    parser.add_argument(
        "--screenshot",
        type=output_path,
        metavar="PNG",
        help="save the window once the graph is drawn, and exit",
    )
    parser.add_argument("--device", default="cpu", metavar="ID", help="the device to start with")
    add_rules(parser)


def parse(words: list[str]) -> argparse.Namespace:
    """Read a command line. Its `command` is "window" if the first word names no other."""
    if words and words[0] in _COMMANDS:
        command, *words = words
        parser = _Parser(prog=f"foldlight {command}")
        _COMMANDS[command](parser)
    else:
        command = "window"
        parser = _Parser(prog="foldlight")
        _window(parser)
    # Every command finds these, whether it has the flag or not.
    parser.set_defaults(
        command=command,
        rules=[],
        option_steps=[],
        keep_float32=[],
        error_budget=None,
        node_errors=False,
        inputs=None,
        input=[],
        dim=[],
        seed=0,
        replay=None,
        device="cpu",
    )
    parsed, rest = parser.parse_known_args(words)

    # argparse gives up on an optional positional once it has seen a flag.
    node_follows_flags = len(rest) == 1 and not rest[0].startswith("-")
    if command == "explain" and parsed.node is None and node_follows_flags:
        parsed.node = rest.pop()
    if command == "bench" and not any(word.startswith("-") for word in rest):
        parsed.others += map(Path, rest)
        rest = []
    if rest and command == "window" and parsed.model and not os.path.lexists(parsed.model):
        name = str(parsed.model)
        raise FoldlightError(f"There is no command or file '{name}'.{suggest(name, _COMMANDS)}")
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return parsed
