"""The one guard against an output that would overwrite an input, or another output.

Call it before the work that makes the outputs, so that a refusal comes at once:

    workspace.protected.also(inputs_file).check(outputs_file)
    Protected(model=path).check(screenshot)  # where only the path is known
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.data_file import data_file, data_path
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import real_path, require_writable


class Output(NamedTuple):
    """A file that is about to be written, where a plain path does not say enough."""

    path: Path
    replaces: Path | None = None  # a protected file that it may overwrite, on purpose
    with_data: bool = False  # it is a model that writes its weights to NAME.data

    def files(self) -> Iterator[Path]:
        """All that writing it makes or replaces. The first must be found writable first."""
        yield self.path
        if self.with_data:
            yield data_path(self.path)
            if link := data_file(self.path).link:
                yield link


class Protected(NamedTuple):
    """The files that some work reads. It is plain data, so it can be sent to the window."""

    model: Path | None = None
    weights: frozenset[Path] = frozenset()
    others: frozenset[Path] = frozenset()  # inputs, rules, histories; a folder means its files

    def also(self, *paths: Path | None) -> Protected:
        """With more files that were read. None stands for an option that was not given."""
        return self._replace(others=self.others.union(filter(None, paths)))

    def check(self, *outputs: Path | Output | None) -> None:
        """Raise FoldlightError unless all these can be written, and nothing is lost by it.

        Give all outputs of a command in one call. None stands for one that was not asked for.
        """
        written: set[Hashable] = set()
        for given in filter(None, outputs):
            output = given if isinstance(given, Output) else Output(given)
            for path in output.files():
                self._require_unread(path, output.replaces if path == output.path else None)
                require_writable(path)
                if _identity(path) in written:
                    raise FoldlightError(
                        f"Two outputs would be written to {path}. Give each a file of its own."
                    )
                written.add(_identity(path))

    def _require_unread(self, path: Path, on_purpose: Path | None) -> None:
        identity = _identity(path)
        for source, role in self._roles():
            if source != on_purpose and _identity(source) == identity:
                raise FoldlightError(f"Cannot write {path}: it {role}. Choose another name.")

    def _roles(self) -> Iterator[tuple[Path, str]]:
        if self.model:
            yield self.model, "is the open model"
        for path in self.weights:
            yield path, "holds the weights of the open model, and undo would break without them"
        for path in self.others:
            for file in _files_of(path):
                yield file, "is also being read as an input"


def _files_of(path: Path) -> list[Path]:
    with contextlib.suppress(OSError, ValueError):
        return list(path.iterdir())
    return [path]


def _identity(path: Path) -> Hashable:
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(real_path(path))
    except ValueError:  # no file can have such a name
        return path
    return status.st_dev, status.st_ino


def same_file(first: Path, second: Path) -> bool:
    """Whether two paths lead to one file, by any kind of link. It need not exist yet."""
    return _identity(first) == _identity(second)
