import json
import sys

from foldlight_app.actions import other_windows
from foldlight_app.state.settings import Settings, ThemeChoice


def test_a_new_window_gets_the_model_and_the_settings(user, tmp_path, monkeypatch):
    seen = tmp_path / "arguments.json"
    script = f"import json, sys; json.dump(sys.argv[1:], open({str(seen)!r}, 'w'))"
    monkeypatch.setattr(other_windows, "own_command", lambda: [sys.executable, "-c", script])
    user.answer(file_to_open=tmp_path / "other.onnx")
    user.do("dark_theme", "open_in_new_window")
    user.qtbot.waitUntil(lambda: seen.exists() and seen.read_text().endswith("]"))
    assert json.loads(seen.read_text()) == ["--device=cpu", str(tmp_path / "other.onnx")]
    assert Settings.load(tmp_path / "home" / "settings.json").theme is ThemeChoice.DARK

    monkeypatch.setattr(other_windows, "own_command", lambda: [str(tmp_path / "missing")])
    user.do("open_in_new_window")
    assert "could not be started" in user.banner


def test_the_window_that_closes_last_keeps_what_the_other_changed(tmp_path):
    path = tmp_path / "settings.json"
    start = Settings(recent=["a", "b"])
    start.save(path)
    Settings(theme=ThemeChoice.DARK, recent=["c", "a", "b"]).save(path, since=start)
    Settings(minimap=False, recent=["d", "b", "a"]).save(path, since=start)
    assert Settings.load(path) == Settings(
        theme=ThemeChoice.DARK, minimap=False, recent=["d", "b", "c", "a"]
    )
