"""The errors that are meant for people."""

import textwrap


class FoldlightError(Exception):
    """Something that the user can put right. The message names the cause."""


class Cancelled(FoldlightError):
    """The work was stopped on request, and the model is whole."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


class TextError(FoldlightError):
    """A fault in typed text. `line` counts from 1, and is 0 if unknown.

    `form` is the text to write in place of the statement that starts on that line.
    """

    def __init__(self, reason: str, line: int = 0, form: str = "") -> None:
        super().__init__(reason, line, form)
        self.reason = reason
        self.line = line
        self.form = form

    def __str__(self) -> str:
        text = f"line {self.line}: {self.reason}" if self.line else self.reason
        if self.form:
            text += f" Write:\n{textwrap.indent(self.form, '  ')}"
        return text
