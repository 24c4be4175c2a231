"""Text as HTML. Everything from a model or a lesson goes through `escape`, so it stays text."""

from __future__ import annotations

import html
import re


def escape(text: str) -> str:
    """`Quoted` names are set as code."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", html.escape(text)).replace("\n", "<br>")


def paragraphs(text: str) -> str:
    """Blank lines part paragraphs, and an indented block keeps its shape."""
    blocks = []
    for block in re.split(r"\n\s*\n", text.strip("\n")):
        if block.startswith(("  ", "```")):
            blocks.append(f"<pre>{html.escape(block.replace('```', '').strip(chr(10)))}</pre>")
        elif block:
            blocks.append(f"<p>{escape(re.sub(chr(10) + '(?![-*] )', ' ', block))}</p>")
    return "".join(blocks)


def link(target: int | str, text: str) -> str:
    return f'<a href="{target}">{escape(text)}</a>' if target else escape(text)


def tooltip(text: str) -> str:
    return f"<qt>{paragraphs(text[:2000])}</qt>" if text else ""
