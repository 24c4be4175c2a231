"""The window's own settings, which are kept between runs as versioned JSON."""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write, read_text

VERSION = 1
FILE_NAME = "settings.json"
MOST_RECENT = 10


class ThemeChoice(StrEnum):
    """What the user chose in View › Theme. LIGHT and DARK are the names of the theme files."""

    SYSTEM = "system"
    LIGHT = "light"
    DARK = "dark"


@dataclass
class Settings:
    """What the user has set up. The main window loads it at the start and saves it at the end."""

    theme: ThemeChoice = ThemeChoice.SYSTEM
    animate: bool = True
    minimap: bool = True
    overview: bool = True  # large models open as one column of modules
    python: str = ""  # the interpreter that has PyTorch
    recent: list[str] = field(default_factory=list)
    geometry: str = ""  # Qt's own record of the window's place, in base 64
    docks: str = ""  # the same for the panels

    @classmethod
    def load(cls, path: Path) -> Settings:
        """Read the file. A field that is missing or damaged takes its default."""
        stored = _read(path)
        fields = {}
        for name, kind in get_type_hints(cls).items():
            with contextlib.suppress(KeyError, msgspec.ValidationError):
                fields[name] = _convert(stored[name], kind)
        return cls(**fields)

    def save(self, path: Path, since: Settings | None = None) -> None:
        """Write the file, and keep the fields that a newer Foldlight put in it.

        Another window may have written it too. So if `since` is how the settings were when the
        file was last read or written here, only what has changed since then is written.
        """
        fields = asdict(self)
        if since is not None:
            stored = Settings.load(path)
            known = asdict(since)
            changed = {name: value for name, value in fields.items() if value != known[name]}
            fields = asdict(stored) | changed
            if "recent" in changed:
                added = _put_first(self.recent, since.recent)
                fields["recent"] = list(dict.fromkeys([*added, *stored.recent]))[:MOST_RECENT]
        data = {"version": VERSION} | _read(path) | fields
        with contextlib.suppress(OSError, FoldlightError):  # not worth stopping the user for
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path, durable=False) as file:
                file.write(json.dumps(data, indent=1).encode())


def _put_first(recent: list[str], before: list[str]) -> list[str]:
    """Find the files that were opened since the list was `before`. The rest kept their order."""
    for count in range(len(recent)):
        added = recent[:count]
        rest = recent[count:]
        if rest == [name for name in before if name not in added][: len(rest)]:
            return added
    return recent


def _convert(value: Any, kind: Any) -> Any:
    """Check a stored value against its type. A list loses only its damaged entries."""
    if isinstance(value, list):
        value = [entry for entry in value if isinstance(entry, str)]
    return msgspec.convert(value, kind)


def _read(path: Path) -> dict[str, Any]:
    try:
        data = json.loads(read_text(path))
    except (FoldlightError, ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}
