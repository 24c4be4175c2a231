"""Only ONNX's own documentation is read as Markdown, and that loses no formula."""

import inspect
import re

import onnx
from PySide6.QtCore import QUrl
from PySide6.QtGui import QImage, QTextDocument

from foldlight_app.widgets.markdown import markdown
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


def test_every_table_of_an_operator_is_a_table(qapp):
    for schema in onnx.defs.get_all_schemas():
        doc = inspect.cleandoc(schema.doc or "")
        html = markdown(doc)
        prose = re.sub("```.*?```", "", doc, flags=re.DOTALL)
        assert html.count("<table") == len(re.findall(r"^ *\| ?:?--", prose, re.MULTILINE)), doc
        assert "<br>" not in shown(html)
        assert not re.search("<img|<a ", html)


def test_a_page_reads_no_picture(user, tmp_path):
    QImage(40, 40, QImage.Format.Format_RGB32).save(str(tmp_path / "x.png"))
    page = user.docks.inspector.page
    address = QUrl.fromLocalFile(tmp_path / "x.png")
    assert not page.document().resource(QTextDocument.ResourceType.ImageResource.value, address)


def test_the_documentation_of_a_model_stays_text(user):
    proto = model("y = Add(x, x)", x="float[2]")
    proto.doc_string = "**bold** ![picture](x.png) <b>tag</b>"
    user.open(proto)
    page = user.docks.inspector.page
    assert proto.doc_string in page.toPlainText()
    user.click("Add")
    assert "supports multidirectional" in page.toPlainText()
