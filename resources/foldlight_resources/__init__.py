"""Icons, themes, examples and lessons."""

from pathlib import Path

__all__: list[str] = []

ROOT = Path(__file__).parent
