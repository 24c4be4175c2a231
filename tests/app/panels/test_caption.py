from PySide6.QtCore import Qt

from tests.models import model


def test_the_caption_and_the_history_tell_each_step(user):
    text = "a = Identity(x)  b = Relu(a)  c = Relu(a)  d = Identity(b)  y = Add(d, c)"
    user.open(model(text, x="float[2]"))
    caption = user.window.graph.caption
    user.do("step", "step", "step")
    assert "Step 3: Removed Relu: the earlier Relu computes the same." in user.caption
    user.click_link(caption, "Relu", after="earlier")
    assert user.session.selection == (user.node("Relu").id,)
    user.do("show_names")
    assert "Removed Relu c: the earlier Relu b computes" in user.caption

    rows = [user.docks.history.tree.topLevelItem(index) for index in (1, 2)]
    below = Qt.ItemDataRole.AccessibleDescriptionRole
    assert [(row.text(0), row.data(0, below)) for row in rows] == [
        ("1  remove-noops", "Identity a"),
        ("2  remove-noops", "Identity d"),
    ]

    user.window.resize(760, 720)
    user.click_link(caption, "More")
    assert "Random operators are never merged" in user.caption
    assert caption.verticalScrollBar().maximum() == 0

    user.session.jump(0)
    user.session.jump(3)
    user.wait()
    assert "Steps 1 to 3, by remove-noops and merge-duplicates: 5 → 2 nodes." in user.caption
