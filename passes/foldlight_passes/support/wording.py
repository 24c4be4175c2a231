"""Numbers and names as people read and type them."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterable

from foldlight_passes.support.errors import FoldlightError

_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(count) < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"


def format_count(count: float) -> str:
    """Write a count with three digits, as in `384`, `21.3 M` or `1.40 G`."""
    if count < 1000:
        return f"{count:.0f}"
    for prefix in "kMGTPE":
        count /= 1000
        if count < 999.5:
            return f"{count:#.3g}".rstrip(".") + f" {prefix}"
    return f"{count:,.0f} E"


def format_seconds(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:.0f} µs"


def format_error(error: float) -> str:
    """Write a relative error as a percentage with two digits."""
    if error >= 1:
        return "100% or more"
    if 0 < error < 1e-6:
        return "<0.0001%"
    return f"{float(f'{error * 100:.2g}'):g}%"


def parse_size(text: str) -> float:
    """Bytes in `2MB`, `2 MiB` or `2048`; `none` is no limit."""
    if text.strip().lower() == "none":
        return float("inf")
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise FoldlightError(f"'{text}' is not a size. Write it like 4096, 2MB, 2 MiB or none.")
    number, prefix, is_binary = match.groups(default="")
    base: int = 1024 if is_binary else 1000
    return float(round(float(number) * base ** _POWERS[prefix]))


def parse_share(text: str) -> float:
    """Read `0.001` or `0.1%`."""
    try:
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise FoldlightError(f"'{text}' is no error budget. Write it like 0.001 or 0.1%.")
    return share


def split_names(text: str) -> list[str]:
    """The names in a list such as `a, b`."""
    return [name.strip() for name in text.split(",") if name.strip()]


def plural(count: int, noun: str, many: str = "") -> str:
    """Write `1 node` or `1,200 nodes`. `many` is for a plural that is not made with an s."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {many or noun + 's'}"


def shorten(text: str, limit: int = 60) -> str:
    """One line of at most `limit` characters. Names differ at their ends, so the middle goes."""
    text = " ".join(text.split()) if "\n" in text else text
    if len(text) <= limit:
        return text
    head = (limit - 1) // 3
    return f"{text[:head]}…{text[head + 1 - limit :]}"


def printable(text: str) -> str:
    """Replace control characters: those in a model's names must not reach a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def capitalized(text: str) -> str:
    """Make the first letter a capital. Unlike `str.capitalize`, it leaves the others alone."""
    return text[:1].upper() + text[1:]


def quote(name: str) -> str:
    return f"`{shorten(name)}`"


def listing(items: Iterable[str], most: int = 4) -> str:
    """Write `a, b and c`, or `a, b and 7 more`, with no more than `most` parts."""
    words = list(items)
    if len(words) > most:
        left_out = words[most - 1 :]
        words[most - 1 :] = [f"{len(left_out)} more"]
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def counted(words: Iterable[str], most: int = 5) -> str:
    """Write `6 Shape, 2 Gather and 1 Concat`, with no more than `most` parts."""
    counts = Counter(words).most_common()
    parts = [f"{count:,} {word}" for word, count in counts]
    if len(parts) > most:
        parts[most - 1 :] = [f"{sum(count for _, count in counts[most - 1 :]):,} others"]
    return listing(parts, most)


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence with the nearest names, to follow a complaint about `name`."""
    names = list(dict.fromkeys(known))
    containing = sorted((other for other in names if name.lower() in other.lower()), key=len)
    nearest = containing[:3] or difflib.get_close_matches(name, names, n=3, cutoff=0.5)
    if nearest:
        return f" Nearest: {', '.join(nearest)}."
    return f" Known: {listing(names, 12)}." if names else ""
