"""What the commands print: results, warnings, tables and progress."""

from __future__ import annotations

import json
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from foldlight_app.cli.streams import is_terminal, write_error, write_out
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.support.wording import printable


def say(*lines: str) -> None:
    write_out(printable("\n".join(lines)) + "\n")


def say_json(data: object) -> None:
    write_out(json.dumps(data, indent=1 if is_terminal(sys.stdout) else None) + "\n")


def warn(*messages: str) -> None:
    for message in messages:
        line = f"foldlight: warning: {printable(message)}"
        if is_terminal(sys.stderr):
            from tqdm import tqdm

            tqdm.write(line, file=sys.stderr)  # above the line of progress
        else:
            write_error(f"{line}\n")


@contextmanager
def showing_progress(monitor: Monitor) -> Iterator[None]:
    """On a terminal, show what the monitor reports on one line, and clear that at the end."""
    if not is_terminal(sys.stderr):
        yield
        return
    from tqdm import tqdm  # slow to import, and of no use to a script

    tqdm.set_lock(threading.RLock())  # its own lock would start a helper process on macOS
    size = shutil.get_terminal_size()  # left to itself, tqdm shows nothing where that is 0 by 0
    line = tqdm(
        file=sys.stderr,
        bar_format="{elapsed} {desc}",
        leave=False,
        ncols=size.columns - 1,
        nrows=size.lines,
        miniters=1,
    )

    def show(progress: str) -> None:
        line.set_description_str(printable(progress), refresh=False)
        line.update()

    monitor.on_progress = show
    with line:
        yield


def table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    """Align the cells. The first columns are text, set to the left; the others are numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = []
        for index, cell in enumerate(row):
            pad = cell.ljust if index < text_columns else cell.rjust
            cells.append(pad(widths[index]))
        lines.append("  ".join(cells).rstrip())
    return lines


def indented(lines: Sequence[str]) -> list[str]:
    return [f"  {line}" for line in lines]
