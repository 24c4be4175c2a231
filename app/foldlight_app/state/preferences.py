"""What is remembered between runs, as versioned JSON."""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write, read_text

VERSION = 1
THEMES = ("system", "light", "dark")
_MOST_RECENT = 10


@dataclass
class Preferences:
    theme: str = "system"
    animate: bool = True
    minimap: bool = True
    python: str = ""  # the interpreter that has PyTorch
    recent: list[str] = field(default_factory=list)
    geometry: str = ""  # Qt's own records, in base 64
    docks: str = ""

    @classmethod
    def load(cls, path: Path) -> Preferences:
        """Whatever is missing or damaged takes its default."""
        stored, defaults = _stored(path), asdict(cls())
        loaded = cls(
            **{k: v for k, v in stored.items() if k in defaults and type(v) is type(defaults[k])}
        )
        loaded.theme = loaded.theme if loaded.theme in THEMES else "system"
        loaded.recent = [entry for entry in loaded.recent if isinstance(entry, str)]
        return loaded

    def save(self, path: Path) -> None:
        """Fields that a newer Foldlight wrote are kept."""
        data = {"version": VERSION} | _stored(path) | asdict(self)
        with contextlib.suppress(OSError, FoldlightError):  # not worth stopping the user for
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path, durable=False) as file:
                file.write(json.dumps(data, indent=1).encode())

    def note_recent(self, path: Path) -> None:
        self.recent = list(dict.fromkeys([str(path), *self.recent]))[:_MOST_RECENT]


def _stored(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path))
    except (FoldlightError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
