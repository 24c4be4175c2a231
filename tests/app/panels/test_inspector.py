from tests.models import model


def test_a_cache_is_one_row_that_opens(user):
    names = [f"past_{layer}_key" for layer in range(6)]
    user.open(model(f"y = Sum({', '.join(names)})", **dict.fromkeys(names, "float[2]")))
    page = user.docks.inspector.page
    assert "past_*\n6 × float32[2]" in page.toPlainText()
    assert "past_3_key" not in page.toPlainText()
    user.click_link(page, "past_*")
    user.click_link(page, "past_3_key")
    assert [user.session.view.values[key].name for key in user.session.selection] == ["past_3_key"]
    assert "One of\n▾ past_*" in page.toPlainText()
