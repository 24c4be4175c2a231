"""The command line. Exit 0 on success, 1 when a check finds a difference, 2 on any error."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from foldlight_app.cli.streams import write_error, write_out
from foldlight_passes.data.options import OPTIONS
from foldlight_passes.support import log, scratch
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.process import environment
from foldlight_passes.support.wording import printable, shorten, suggest


class _Parser(argparse.ArgumentParser):
    """A parser that reports its errors, and a stdout that fails, as the commands do."""

    def print_help(self, file: object = None) -> None:
        write_out(self.format_help())

    def error(self, message: str) -> NoReturn:
        raise FoldlightError(f"{message}. See `{self.prog} --help`.")


class _AddOptionStep(argparse.Action):
    """Options keep their order, since each is a step."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        namespace.option_steps = [*namespace.option_steps, self.const.set_to(values or "")]


def _output_path(text: str) -> Path:
    """`Path` would turn "" into "." and "out/" into "out"."""
    if not text:
        raise argparse.ArgumentTypeError("the name is empty")
    if text.endswith(("/", os.sep)):
        raise argparse.ArgumentTypeError(f"{text} names a folder, not a file")
    return Path(text)


def _add_rules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rules",
        type=Path,
        action="append",
        default=[],
        metavar="FILE.py",
        help="add your own rules as a pass",
    )


def _add_options(parser: argparse.ArgumentParser, passes: str) -> None:
    parser.add_argument("--passes", metavar="A,B", help=passes)
    _add_rules(parser)
    group = parser.add_argument_group("options of the passes")
    for option in OPTIONS:
        if option.is_flag:
            group.add_argument(
                f"--{option.name}",
                action=_AddOptionStep,
                nargs=None if option.value_form else 0,
                const=option,
                metavar=option.value_form or None,
                help=option.help[0].lower() + option.help[1:].replace("%", "%%"),
            )
    parser.set_defaults(option_steps=[])


def _add_inputs(parser: argparse.ArgumentParser) -> None:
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


def _commands() -> tuple[_Parser, list[str]]:
    parser = _Parser(prog="foldlight")
    commands = parser.add_subparsers(dest="command", parser_class=_Parser)

    def command(name: str, text: str, *paths: str, json: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, description=text)
        for path in paths:
            sub.add_argument(path, type=Path, metavar=path.upper())
        if json:
            sub.add_argument("--json", action="store_true", help="print the result as JSON")
        return sub

    sub = command("optimize", "Apply passes until nothing changes, and save the result.", "model")
    sub.add_argument("-o", "--output", type=_output_path, required=True, metavar="OUT")
    sub.add_argument("--check", action="store_true", help="compare the outputs with the original's")
    sub.add_argument(
        "--require-check", action="store_true", help='check, and exit with 1 on "not checked" too'
    )
    sub.add_argument(
        "--strip-origins", action="store_true", help="drop the records of where nodes came from"
    )
    sub.add_argument(
        "--split-folder", type=_output_path, metavar="FOLDER.onnx", help="fold in two stages"
    )
    sub.add_argument(
        "--parameter",
        action="append",
        default=[],
        metavar="NAME",
        help="an initializer for the folder",
    )
    sub.add_argument(
        "--record",
        type=_output_path,
        metavar="FILE",
        help="also save the history, as a .foldlight file",
    )
    sub.add_argument(
        "--replay",
        type=Path,
        metavar="FILE",
        help="apply a saved history; passes then run only if given",
    )
    _add_options(sub, "default: all, which is every pass but fuse-groups")
    _add_inputs(sub)
    sub = command("explain", "Say why a node is not folded, or what holds the model back.", "model")
    sub.add_argument("node", nargs="?", metavar="NODE", help="its name, or that of an output")
    _add_options(sub, "apply these first; default: none")
    sub = command("run", "Execute a model with onnxruntime.", "model")
    sub.add_argument("--save-outputs", type=_output_path, metavar="FILE.npz")
    sub.add_argument("--profile", action="store_true", help="list the slowest nodes")
    sub.add_argument("--ort-optimizations", action="store_true", help="switch onnxruntime's own on")
    _add_inputs(sub)
    sub = command("devices", "List the devices that can run a model.")
    builds = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml")
    sub.add_argument(
        "--use", choices=builds, metavar="PACKAGE", help=f"swap the build: {', '.join(builds)}"
    )
    sub = command("render", "Draw a model as SVG, PNG, PDF or DOT.", "model", json=False)
    sub.add_argument("-o", "--output", type=_output_path, required=True, metavar="FILE")
    sub.add_argument("--preview", metavar="PASS", help="highlight what this pass would do")
    sub.add_argument("--theme", choices=("light", "dark"), default="light")
    _add_options(sub, "apply these first; default: none")
    _add_inputs(command("diff", "Compare two models by structure, weights and outputs.", "a", "b"))
    return parser, list(commands.choices)


def _window_parser(commands: list[str]) -> _Parser:
    parser = _Parser(
        prog="foldlight",
        description="A debugger for ONNX graph optimization. Without a command, opens the window.",
        epilog=f"Commands: {', '.join(commands)}. See `foldlight COMMAND --help`.",
    )
    parser.add_argument("model", nargs="?", type=Path, metavar="MODEL")
    parser.add_argument(
        "--screenshot",
        type=_output_path,
        metavar="PNG",
        help="save the window once the graph is drawn, and exit",
    )
    parser.add_argument("--device", default="cpu", metavar="ID", help="the device to start with")
    _add_rules(parser)
    parser.set_defaults(command="window")
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser, commands = _commands()
    if not arguments or arguments[0] not in commands:
        parser = _window_parser(commands)
    parsed, rest = parser.parse_known_args(arguments)
    node_follows_options = len(rest) == 1 and not rest[0].startswith("-")
    if parsed.command == "explain" and parsed.node is None and node_follows_options:
        parsed.node = rest.pop()
    if rest and parsed.command == "window" and parsed.model and not os.path.lexists(parsed.model):
        name = str(parsed.model)
        raise FoldlightError(f"There is no command or file '{name}'.{suggest(name, commands)}")
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return parsed


def _prepare_process() -> None:
    """For a process that is ours alone, and not a script that calls `main`."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so temporary files are removed
    os.environ.update(environment())  # a rules file may import onnxruntime, or start a program


def _run(arguments: list[str]) -> int:
    scratch.sweep()
    parsed = _parse(arguments)
    is_window = parsed.command == "window"
    if not is_window:  # the window does it once its engine is starting
        log.note_versions()
    code: int = importlib.import_module(f"foldlight_app.cli.commands.{parsed.command}").main(parsed)
    if not is_window:
        write_out("")  # what was printed by other means may still be in the buffer
    return code


def _fail(message: str) -> int:
    write_error(f"foldlight: {printable(message)}\n")
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, by default that of `sys.argv`. Gives the exit code, and never a traceback."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a model's names may be in any script
    gc.set_threshold(200_000, 20, 100)  # a graph is many small objects that all stay
    if argv is None:
        _prepare_process()
    try:
        log.start(arguments)
        return _run(arguments)
    except FoldlightError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        log.logger.exception("Out of memory")
        return _fail("There is not enough memory.")
    except Exception as error:
        log.logger.exception("Unexpected error")
        cause = shorten(f"{type(error).__name__}: {error}", 200)
        return _fail(f"Unexpected error ({cause}). Please report it, with {log.log_path()}.")
