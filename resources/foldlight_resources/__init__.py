"""Icons, themes, examples and lessons."""

from pathlib import Path

__all__: list[str] = []

ROOT = Path(__file__).parent


def bundled(folder: str) -> list[tuple[Path, str, str]]:
    """The examples or the lessons, each with its first two lines: a title and what it shows."""
    found = []
    for path in sorted((ROOT / folder).iterdir()):
        lines = [
            line.lstrip("# ") for line in path.read_text(encoding="utf-8").splitlines() if line
        ]
        found.append((path, lines[0], lines[1]))
    return found
