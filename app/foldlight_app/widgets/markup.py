"""Turns text into HTML.

Whatever comes from a model, a lesson or a rule goes through `escape` or `paragraphs`, so that it
stays text. Only ONNX's own documentation goes through `markdown.py`.
"""

from __future__ import annotations

import html
import re

from foldlight_app.state.notices import Tone
from foldlight_viewer.wording import clip

_LONGEST_TOOLTIP = 2000
_MOST_LINES = 14


def escape(text: str) -> str:
    """Show a text as it is, but set `quoted` names as code."""
    escaped = html.escape(text)
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escaped).replace("\n", "<br>")


def without_quotes(text: str) -> str:
    """Drop the marks around `quoted` names, for a widget that cannot set them as code."""
    return text.replace("`", "")


def clip_lines(message: str, width: int = 300) -> str:
    """Shorten a message for a label, but keep its line breaks: it may show text to be copied."""
    lines = message.split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["…"]
    return "\n".join(clip(line, width) for line in lines)


def without_mnemonic(text: str) -> str:
    """Keep a menu or a button from reading & as the mark of a shortcut."""
    return text.replace("&", "&&")


def toned(text: str, tone: Tone) -> str:
    """Show a text in the colour of a tone."""
    return f"<span class={tone}>{escape(text)}</span>"


def paragraph(text: str, tone: Tone | None = None) -> str:
    return f"<p>{toned(text, tone) if tone else escape(text)}</p>"


def paragraphs(text: str) -> str:
    """Show plain text. A blank line ends a paragraph, and an indented block keeps its layout."""
    blocks = []
    for block in re.split(r"\n\s*\n", text.strip("\n")):
        if block.startswith(("  ", "```")):
            code = block.replace("```", "").strip("\n")
            blocks.append(f"<pre>{html.escape(code)}</pre>")
        elif block:
            joined = re.sub(r"\n(?![-*] )", " ", block)  # only an item of a list starts a line
            blocks.append(paragraph(joined))
    return "".join(blocks)


def tooltip(text: str) -> str:
    if not text:
        return ""
    return f"<qt>{paragraphs(text[:_LONGEST_TOOLTIP])}</qt>"
