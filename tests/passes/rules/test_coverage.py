import importlib
from pathlib import Path

from tests.passes.rules.cases import PASS_OF, Rewrites


def test_every_rule_has_a_case_and_a_docstring():
    names = (path.stem for path in Path(__file__).parent.glob("test_*.py"))
    modules = [importlib.import_module(f"tests.passes.rules.{name}") for name in names]
    cases = [case for module in modules for case in getattr(module, "CASES", [])]
    assert set(PASS_OF) - {case.rule for case in cases if isinstance(case, Rewrites)} == {
        "fuse-group"
    }  # see test_groups
    assert all(rule.doc for _, rule in PASS_OF.values())
