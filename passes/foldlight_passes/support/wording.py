"""Numbers and names as people read and type them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from foldlight_passes.support.errors import FoldlightError

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(count) < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"


def format_seconds(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.0f} µs"


def parse_size(text: str) -> float:
    """Bytes in `2MB`, `2 MiB` or `2048`; `none` is no limit."""
    if text.strip().lower() == "none":
        return float("inf")
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise FoldlightError(f"'{text}' is not a size. Write it like 4096, 2MB, 2 MiB or none.")
    base: int = 1024 if match[3] else 1000
    return float(round(float(match[1]) * base ** _POWERS[match[2] or ""]))


def split_names(text: str) -> list[str]:
    """The names in a list such as `a, b`."""
    return [name.strip() for name in text.split(",") if name.strip()]


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def shorten(text: str, limit: int = 60) -> str:
    """One line of at most `limit` characters. Names differ at their ends, so the middle goes."""
    text = " ".join(text.split()) if "\n" in text else text
    if len(text) <= limit:
        return text
    head = (limit - 1) // 3
    return f"{text[:head]}…{text[head + 1 - limit :]}"


def printable(text: str) -> str:
    """Control characters in a model's names must not reach a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def capitalized(text: str) -> str:
    """Make the first letter a capital. Unlike `str.capitalize`, it leaves the others alone."""
    return text[:1].upper() + text[1:]


def quote(name: str) -> str:
    return f"`{shorten(name)}`"


def listing(items: Iterable[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    words = list(items)
    if len(words) <= min(2, most):
        return " and ".join(words)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest names, to follow a complaint about `name`."""
    names = list(dict.fromkeys(known))
    holding = sorted((n for n in names if name.lower() in n.lower()), key=len)[:3]
    nearest = holding or difflib.get_close_matches(name, names, 3, 0.5)
    if nearest:
        return f" Nearest: {', '.join(nearest)}."
    return f" Known: {listing(names, 12)}." if names else ""
