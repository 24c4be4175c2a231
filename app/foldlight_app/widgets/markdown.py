"""Turns the documentation of an ONNX operator into HTML. Never give it text from a model."""

from __future__ import annotations

import re

from PySide6.QtGui import QTextDocument

_Feature = QTextDocument.MarkdownFeature
# Links lead to files that the user does not have. Not all that looks like one is one: x[i](j).
_LINK = re.compile(r"!?\[([^\]]*)\]\((?:http|#|[^)\s]*\.(?:md|png|svg|jpg))[^)\s]*\)")
_LATEX = re.compile(r"\$+([^$`]+)\$+")
# Qt sees no table that follows a line of text directly.
_START_OF_TABLE = re.compile(r"^(?=.*\|.*\n *\|? *:?--+:? *\|)", re.MULTILINE)
# Markdown would read a*b*c and keys_* as emphasis, and x[i](j) as a link, and drop their signs.
_FORMULA_SIGNS = re.compile(r"(?<=\w)\*+(?=\w)|(?<=_)\*|(?<=\])\(|~")
_HIDE = str.maketrans("*(~", "\ue000\ue001\ue002")  # characters for private use
_UNHIDE = str.maketrans("\ue000\ue001\ue002", "*(~")
_LINE_BREAK = "\ue003"
# What Qt writes, and what suits a narrow panel better. A wide table scrolls sideways.
_RESTYLED = {
    r"</?a\b[^>]*>|<img\b[^>]*>": "",
    r"font-size:[a-z-]*large;|color:#\w+;|text-decoration: underline;": "",
    r"(</?)h[1-6]\b": r"\1h5",
    r"<table\b[^>]*>": "<table class=grid border=1 cellspacing=0 cellpadding=3>",
    _LINE_BREAK: "<br>",
}


def markdown(text: str) -> str:
    text = _LINK.sub(r"\1", text)
    text = _LATEX.sub(lambda formula: f"`{formula[1].strip()}`", text)
    text = _START_OF_TABLE.sub("\n", text)
    text = re.sub(r"<br ?/?>", _LINE_BREAK, text)
    text = _FORMULA_SIGNS.sub(lambda signs: signs[0].translate(_HIDE), text)
    document = QTextDocument()
    document.setMarkdown(text, _Feature.MarkdownDialectGitHub | _Feature.MarkdownNoHTML)
    _, body, _ = re.split(r"</?body[^>]*>", document.toHtml())
    for written, wanted in _RESTYLED.items():
        body = re.sub(written, wanted, body)
    return body.translate(_UNHIDE)
