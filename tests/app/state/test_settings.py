"""The settings of the first release load whole, and a damaged field loses only itself."""

import json
import shutil
from pathlib import Path

from foldlight_app.state.settings import Settings, ThemeChoice

FIXTURES = Path(__file__).parents[2] / "fixtures"


def test_the_settings_of_version_1_load_whole():
    assert Settings.load(FIXTURES / "settings-1.json") == Settings(
        theme=ThemeChoice.DARK,
        animate=False,
        minimap=False,
        python="python3",
        recent=["models/a.onnx"],
    )


def test_the_layout_that_version_1_saved_is_restored(start_user, tmp_path):
    """The user had closed History, and made the panels on the right 410 pixels wide."""
    (tmp_path / "home").mkdir()
    shutil.copy(FIXTURES / "settings-1-layout.json", tmp_path / "home" / "settings.json")
    user = start_user()
    user.open("examples/1-folding.onnxtxt")
    assert (user.docks.passes.isVisible(), user.docks.history.isVisible()) == (True, False)
    assert (user.docks.inspector.width(), user.canvas.theme.name) == (410, "dark")


def test_what_is_damaged_takes_its_default_and_what_is_unknown_is_kept(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text('{"theme": 3, "recent": [1], "later": true')
    assert Settings.load(path) == Settings()
    stored = {"theme": "pink", "animate": 0, "minimap": False, "recent": [1, "a"], "later": True}
    path.write_text(json.dumps(stored))
    settings = Settings.load(path)
    assert settings == Settings(minimap=False, recent=["a"])
    settings.save(path)
    saved = json.loads(path.read_text())
    assert (saved["theme"], saved["later"]) == ("system", True)
