"""The ways in which inference for one node can fail."""


class InvalidInputs(ValueError):
    """A node cannot run on its inputs. The message says why, and is shown to the user."""


class TooComplex(Exception):
    """An expression has outgrown what is worth tracking, so its value counts as unknown."""


# Inference functions assume a well-formed node. This is what they raise on any other.
MALFORMED = (ValueError, IndexError, TypeError, ZeroDivisionError, OverflowError, KeyError)
