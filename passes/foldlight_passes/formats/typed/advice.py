"""Says what to write in place of text that does not parse, or that reads a literal as a name."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

import onnx

from foldlight_passes.formats.typed import bit_patterns, constants
from foldlight_passes.formats.typed.expressions import Call, Word
from foldlight_passes.formats.typed.flattening import Flattener, Form
from foldlight_passes.formats.typed.outline import Outline, Statement
from foldlight_passes.formats.typed.tokens import Kind, Lost, Token
from foldlight_passes.model.model import Model, ProblemKind
from foldlight_passes.support.errors import TextError

_LONGEST_ADVISED = 1_000_000  # characters; nobody has typed a longer text
_LONGEST_FORM = 4000


def with_advice(error: TextError, text: str, outer: Mapping[str, int]) -> TextError:
    """Replace onnx's complaint by one that shows the right form, if the mistake is a known one.

    `outer` has the element types of the values that the text may read without defining them.
    """
    if not error.line or len(text) > _LONGEST_ADVISED:
        return error
    outline = Outline(text)
    for statement, form in _forms(outline, outer):
        line = statement.span.first_line
        if form.mistakes and line <= error.line and _can_be_shown(statement, form):
            mistakes = ", or ".join(mistake.value for mistake in form.mistakes)
            reason = f"ONNX text does not allow {mistakes}."
            return TextError(reason, line, form="\n".join(form.lines))
    return bit_patterns.fraction_error(text, error.line) or error


def _forms(
    outline: Outline, outer: Mapping[str, int], undefined: frozenset[str] = frozenset()
) -> Iterator[tuple[Statement, Form]]:
    flattener = Flattener(outline, outer)
    for statement in outline.statements:
        with contextlib.suppress(Lost, RecursionError):
            yield statement, flattener.rewrite(statement, strings=undefined)


def _can_be_shown(statement: Statement, form: Form) -> bool:
    """A form must parse. A body in it is the user's own text, and may have mistakes of its own."""
    text = "\n".join(form.lines)
    if len(text) > _LONGEST_FORM:
        return False
    if statement.bodies:
        return True
    try:
        onnx.parser.parse_graph(f"form () => () {{ {text}\n}}")
    except onnx.parser.ParseError:
        return False
    return True


def explain_literal_names(model: Model, text: str) -> None:
    """Add to the problems of a model that was just read from this text.

    `Equal(a, "cat")` and `Max(a, inf)` parse, but as reading values of those names.
    """
    missing = {
        index: problem.value.name
        for index, problem in enumerate(model.problems)
        if problem.kind is ProblemKind.MISSING_VALUE and problem.value
    }
    if not missing or len(text) > _LONGEST_ADVISED:
        return
    forms: dict[str, tuple[Token, Form]] = {}
    for statement, form in _forms(Outline(text), {}, frozenset(missing.values())):
        for word in _literal_words(statement):
            if word.unquoted in missing.values() and _can_be_shown(statement, form):
                forms.setdefault(word.unquoted, (word, form))
    for index, name in missing.items():
        if name in forms:
            word, form = forms[name]
            problem = model.problems[index]
            lines = "".join(f"\n  {line}" for line in form.lines)
            advice = f"An input is always a name. If {word.text} is meant as a literal, write:"
            model.problems[index] = problem._replace(message=f"{problem.message} {advice}{lines}")


def _literal_words(statement: Statement) -> list[Token]:
    if not isinstance(statement.right, Call):
        return []
    words = [given.token for given in statement.right.inputs if isinstance(given, Word)]
    return [word for word in words if word.kind is Kind.STRING or word.text in constants.WORDS]
