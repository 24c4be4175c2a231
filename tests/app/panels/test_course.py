"""Lessons in the window: turning pages, presenting, links, reloading, handouts and rules."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QDesktopServices

from foldlight_app.widgets.manual import is_in_manual
from foldlight_passes.data.view import Role
from foldlight_resources import MANUAL, bundled

MODEL = "```onnx\ng (float[2] x) => (float[2] y) { a = Neg(x) b = Neg(a) y = Exp(b) }\n```\n"
RULES = """
@rule("Exp")
def to_tanh(node, facts):
    return replace(node, op.Tanh(node.inputs[0]))
"""


def write(user, text, name="mine.lesson"):
    path = user.folder / name
    path.write_text(f"# Mine\n{MODEL}{text}")
    return path


def press(user, key, times=1):
    user.window.activateWindow()
    user.qtbot.waitUntil(user.window.isActiveWindow)
    user.canvas.setFocus()
    for _ in range(times):
        user.qtbot.keyClick(user.canvas, key)
        user.wait()


def test_keys_turn_the_pages_and_go_on_to_the_next_lesson(user):
    write(user, "", "2.lesson")
    user.open(write(user, "## Second\ndo: run remove-noops", "1.lesson"))
    lesson = user.window.lesson
    press(user, Qt.Key.Key_PageDown)
    assert (lesson.shown.title, user.drawn, lesson.next.text()) == (
        "Second",
        ["Exp"],
        "Next Lesson ›",
    )
    press(user, Qt.Key.Key_Left)
    assert (lesson.shown.number, len(user.drawn)) == (0, 3)
    press(user, Qt.Key.Key_Right, times=3)
    assert (user.session.source.file.name, lesson.next.isEnabled()) == ("2.lesson", False)


def test_a_presentation_shows_what_each_page_talks_about_and_leaves_the_layout(user):
    window, docks = user.window, user.docks
    pages = {
        "do: why y": docks.why,
        "do: select y": docks.inspector,
        "do: show run": docks.run,
        "do: show text": window.scratchpad,
        "do: run fuse-groups\ndo: select y\ndo: show loops": window.kernels,
        "do: show history": docks.history,
    }
    user.open("examples/1-folding.onnxtxt")
    places = {panel: panel.parent() for panel in (docks.why, docks.inspector, docks.run)}
    user.open(write(user, "".join(f"## Page\n{lines}\n" for lines in pages)))
    assert user.canvas.width() > 0.65 * window.width()
    usual_size = docks.why.page.font().pointSizeF()
    user.do("present")
    assert window.isFullScreen()
    for wanted in pages.values():
        press(user, Qt.Key.Key_Right)
        assert [widget for widget in pages.values() if widget.isVisible()] == [wanted]
        if wanted is docks.why:
            assert "Not folded" in docks.why.page.toPlainText()
            assert docks.why.page.font().pointSizeF() > 1.3 * usual_size
    user.do("dismiss")
    user.open("examples/1-folding.onnxtxt")
    assert {panel: panel.parent() for panel in places} == places
    assert (window.isFullScreen(), docks.passes.isVisible()) == (False, True)
    assert docks.why.page.font().pointSizeF() == usual_size


def test_outside_a_lesson_right_previews_a_step_and_then_applies_it(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("present")
    for _ in ("a new step", "an undone step"):
        press(user, Qt.Key.Key_Right)
        assert (user.session.status.position, user.caption[:5]) == (0, "Next:")
        assert Role.FOLDABLE in user.session.highlight.roles.values()
        press(user, Qt.Key.Key_PageDown)
        assert user.session.status.position == 1
        press(user, Qt.Key.Key_PageUp)


def test_markdown_is_shown_and_its_links_lead_somewhere(user, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    text = (
        "**bold** <b>tag</b> [web](https://example.org) [words](glossary.md) [end](#the-end) "
        "[shell](file:///bin/sh)\n\n- item\n\n```python\n# comment\n```\n## The end\n"
    )
    user.open(write(user, text))
    page = user.window.lesson.page
    assert "bold <b>tag</b> web" in page.toPlainText()
    assert "item\n# comment" in page.toPlainText()
    for link in ("web", "shell", "words", "end"):
        user.click_link(page, link)
    assert [url.host() for url in opened] == ["example.org"]
    assert "post-dominator" in user.window.help.manual.page.toPlainText()
    assert user.window.lesson.shown.title == "The end"


def test_reload_reads_the_lesson_again_and_a_bad_one_changes_nothing(user):
    user.open(write(user, "## Second\nold"))
    lesson = user.window.lesson
    lesson.turn(1)
    user.wait()
    write(user, "## Second\nnew\n## Third")
    user.do("reload")
    assert (lesson.shown.number, lesson.shown.text, lesson.shown.pages) == (1, "new", 3)
    write(user, "expcet: nodes 3")
    user.do("reload")
    assert "should begin with 'expect:'" in user.banner
    assert lesson.shown.text == "new"


def test_rules_can_be_loaded_for_a_lesson_and_unloaded(user):
    user.open(write(user, "## Yours\ndo: run student\nexpect: ops Neg Neg Tanh"))
    lesson = user.window.lesson
    lesson.turn(1)
    user.wait()
    assert "There is no pass 'student'" in lesson.page.toPlainText()
    user.load_rules("student.py", RULES)
    user.do("reload")
    assert lesson.shown.faults == ()
    user.do("unload_rules")
    assert "student" not in user.docks.passes.rows
    assert "Tanh" in user.drawn
    user.open("examples/1-folding.onnxtxt")
    user.kill_engine()
    assert "student" not in user.docks.passes.rows


def test_the_welcome_page_starts_the_course_and_can_be_reached_again(user):
    window = user.window
    user.click_link(window.welcome.lessons, "Start here")
    assert user.session.source.file == bundled("lessons")[0][0]
    user.do("show_welcome")
    assert (window.welcome.isVisible(), user.action("optimize").isEnabled()) == (True, False)
    window.welcome.back.click()
    assert (window.lesson.isVisible(), user.action("optimize").isEnabled()) == (True, True)


def test_a_handout_has_the_prose_the_pictures_and_the_loops(user):
    text = "## One <i>\n**Look** [up](glossary.md)\ndo: run fuse-groups\n"
    text += "do: select y\ndo: show loops\n## Same\n"
    user.open(write(user, text))
    html = user.save("export_handout", "handout.html").read_text()
    for part in ("One &lt;i&gt;", "<strong>Look</strong> up", "b = Neg(a)", "def fused(x, y):"):
        assert part in html
    assert html.count("<img") == 2
    assert user.session.status.position == 0


def test_the_manual_has_every_page_of_the_docs(user):
    assert all(is_in_manual(page.name) for page in MANUAL.glob("*.md"))
    user.do("show_glossary", "show_manual")
    manual = user.window.help.manual
    assert manual.page.toPlainText().startswith("Tour")
    user.click_link(manual.page, "course")
    assert manual.contents.currentItem().text() == "Teaching"
    assert manual.contents.findItems("Passes", Qt.MatchFlag.MatchExactly)
