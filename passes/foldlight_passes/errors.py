"""The errors that are meant for people."""


class FoldlightError(Exception):
    """Something that the user can put right. The message names the cause."""


class Cancelled(FoldlightError):
    """The work was stopped on request, and the model is whole."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)
