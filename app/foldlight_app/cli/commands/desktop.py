"""`foldlight desktop`: adds Foldlight to a Linux desktop's menu and file types, or removes it.

The files follow the specifications of freedesktop.org, and go to the user's own data folder.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from foldlight_app.cli.terminal import say
from foldlight_app.workers.own_command import own_command
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write
from foldlight_resources import ROOT

_ENTRY = "applications/foldlight.desktop"
# Each file in the data folder, and the resource that it is made from.
_FILES = {
    _ENTRY: "desktop/foldlight.desktop",
    "mime/packages/foldlight.xml": "desktop/file-types.xml",
    "icons/hicolor/scalable/apps/foldlight.svg": "icons/foldlight.svg",
}
# The desktop's own tools, and the folders whose caches they make.
_CACHES = {"update-mime-database": "mime", "update-desktop-database": "applications"}


def _data_home() -> Path:
    chosen = Path(os.environ.get("XDG_DATA_HOME", ""))
    return chosen if chosen.is_absolute() else Path.home() / ".local" / "share"


def _exec_word(word: str) -> str:
    """Quote one word of the Exec key. It is unescaped twice: as a string, then as a command."""
    if not re.fullmatch(r"[\w/.+-]+", word):
        word = '"' + re.sub(r'["`$\\]', r"\\\g<0>", word) + '"'
    return word.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%")


def _add(home: Path) -> None:
    for name, resource in _FILES.items():
        text = (ROOT / resource).read_text(encoding="utf-8")
        if name == _ENTRY:
            text = text.format(command=" ".join(map(_exec_word, own_command())))
        path = home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(os.fsencode(text))


def _remove(home: Path) -> bool:
    """Tell whether there was anything to remove."""
    present = [home / name for name in _FILES if (home / name).exists()]
    for path in present:
        path.unlink()
    return bool(present)


def _update_caches(home: Path) -> None:
    for tool, folder in _CACHES.items():
        program = shutil.which(tool)
        if program is None:
            say(f"{tool} is not installed, so the desktop may not know the file types yet.")
        elif (home / folder).is_dir():
            done = subprocess.run([program, str(home / folder)], capture_output=True, check=False)
            if done.returncode:
                say(f"{tool} failed: {done.stderr.decode(errors='replace').strip()}")


def main(arguments: Namespace) -> int:
    if sys.platform in ("win32", "darwin"):
        raise FoldlightError(
            "This command is for Linux desktops. On Windows, make a shortcut to "
            "foldlight-window.exe, or choose it in Open With."
        )
    home = _data_home()
    try:
        if not arguments.remove:
            _add(home)
            outcome = f"Added Foldlight to the menu and to the file types, in {home}."
        elif _remove(home):
            outcome = f"Removed Foldlight from the menu and from the file types, in {home}."
        else:
            say(f"Foldlight is not in {home}.")
            return 0
    except OSError as error:
        raise FoldlightError(f"Cannot change {error.filename}: {error.strerror}.") from error
    _update_caches(home)
    say(outcome)
    return 0
