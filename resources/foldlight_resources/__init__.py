"""Icons, themes, examples, lessons and the manual."""

from pathlib import Path

__all__: list[str] = []

ROOT = Path(__file__).parent
# The wheel has a copy of the folder `docs`. In a checkout, it is read where it is.
MANUAL = ROOT / "manual" if (ROOT / "manual").is_dir() else ROOT.parents[1] / "docs"


def bundled(folder: str) -> list[tuple[Path, str, str]]:
    """The examples or the lessons, each with its first two lines: a title and what it shows."""
    found = []
    for path in sorted((ROOT / folder).glob("[0-9]*")):
        lines = [
            line.lstrip("# ") for line in path.read_text(encoding="utf-8").splitlines() if line
        ]
        found.append((path, lines[0], lines[1]))
    return found
