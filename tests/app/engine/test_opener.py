import threading
from contextlib import closing

import pytest

from foldlight_app.engine.rule_note import RuleNote
from foldlight_app.engine.service import Service
from foldlight_passes import FoldlightError

RULE = "from foldlight_passes import *\n@rule('Mul')\ndef mine(node, facts): return NO_MATCH\n"


def test_a_broken_rule_file_does_not_keep_the_next_from_loading(tmp_path):
    (tmp_path / "broken.py").write_text("def (")
    (tmp_path / "good.py").write_text(RULE)
    with closing(RuleNote(tmp_path)) as note:
        service = Service(lambda message: None, threading.Event(), note)
        service.opener.open_text("g (float x) => (float y) {y = Neg(x)}", "Text", edited=False)
        with closing(service.opener.workspace) as workspace:
            with pytest.raises(FoldlightError, match=r"broken\.py"):
                service.configure(None, [tmp_path / "broken.py", tmp_path / "good.py"])
            assert "good" in workspace.passes
