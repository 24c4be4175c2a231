"""Matches typed regular expressions in a child process.

Python's `re` can backtrack for years, and no other thread runs meanwhile. A process can be killed.
"""

from __future__ import annotations

import faulthandler
import re
from collections.abc import Callable

from foldlight_passes.data.search import matching
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.process import TimedOut, Worker, serve

SECONDS = 4.0


class Matcher:
    """The search bar's line to that process, which starts when it is first needed."""

    def __init__(self, cancelled: Callable[[], bool]) -> None:
        self._worker = Worker[MatchHost]("foldlight_app.workers.matcher", "The search")
        self._cancelled = cancelled

    def __call__(self, expression: str, texts: set[str]) -> set[str]:
        try:
            return self._worker.call(
                lambda host: host.match(expression, texts),
                seconds=SECONDS,
                cancelled=self._cancelled,
            )
        except TimedOut:
            raise FoldlightError(
                f"The expression took more than {SECONDS:g} s and was stopped. "
                "The usual cause is a repeat inside a repeat, as in (\\w+)+."
            ) from None

    def close(self) -> None:
        self._worker.close()


class MatchHost:
    """What the child process serves."""

    def match(self, expression: str, texts: set[str]) -> set[str]:
        # If the window is killed meanwhile, only a watchdog that needs no GIL can end this process.
        faulthandler.dump_traceback_later(3 * SECONDS, exit=True)
        try:
            return matching(expression, texts)
        except (re.error, OverflowError, RecursionError) as error:
            raise FoldlightError(f"The expression is not valid: {error}.") from error
        finally:
            faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    serve(MatchHost())
