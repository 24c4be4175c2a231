"""The errors that are meant for people."""


class FoldlightError(Exception):
    """Something that the user can put right. The message names the cause."""


class Cancelled(FoldlightError):
    """The work was stopped on request, and the model is whole."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


class TextError(FoldlightError):
    """A fault in typed text. `line` counts from 1, and is 0 if unknown."""

    def __init__(self, reason: str, line: int = 0) -> None:
        super().__init__(reason, line)
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}" if self.line else self.reason
