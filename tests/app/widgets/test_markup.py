"""Only ONNX's own documentation is read as Markdown, and that loses no formula."""

import inspect
import re

import onnx
from PySide6.QtGui import QTextDocument

from foldlight_app.widgets.markup import markdown
from tests.models import model


def shown(html):
    document = QTextDocument()
    document.setHtml(html)
    return document.toPlainText()


def test_markdown_is_rendered_without_links_or_html(qapp):
    html = markdown("See **this** and [the doc](Broadcasting.md): x[i](j) <img src=x> a*b*c.")
    assert shown(html) == "See this and the doc: x[i](j) <img src=x> a*b*c."
    assert "href" not in html


def test_no_operator_loses_a_product(qapp):
    for schema in onnx.defs.get_all_schemas():
        doc = inspect.cleandoc(schema.doc or "")
        text = shown(markdown(doc))
        assert [found for found in re.findall(r"\w\*+\w", doc) if found not in text] == []


def test_the_documentation_of_a_model_stays_text(user):
    proto = model("y = Add(x, x)", x="float[2]")
    proto.doc_string = "**bold** ![picture](x.png) <b>tag</b>"
    user.open(proto)
    page = user.docks.inspector.page
    assert proto.doc_string in page.toPlainText()
    user.click("Add")
    assert "supports multidirectional" in page.toPlainText()
