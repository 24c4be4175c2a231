"""The real scheduler, with the test in the place of the engine's process."""

from collections import defaultdict
from operator import methodcaller

from PySide6.QtCore import QCoreApplication

from foldlight_app.engine.client import Engine
from foldlight_app.engine.messages import CANCEL, Reply
from foldlight_app.engine.topics import Topic
from foldlight_passes.support.errors import Cancelled
from foldlight_passes.support.process import Exit


class FakeLink:
    """Stands for an EngineLink and its process. It notes what it is sent, and answers nothing."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.process = self
        self.receive = None
        self.messages = []
        self.killed = False
        self.closed = False

    def send(self, message):
        self.messages.append(message)

    def stop(self):
        self.killed = True

    def successor(self):
        return FakeLink(self.scratch)

    def close(self):
        self.closed = True


class Bench:
    """An Engine on a FakeLink. Only `command`, `query` and `sent` know the form of a request.

    A request is known by a tag. What its callbacks get is in `answers` and `errors`.
    """

    def __init__(self, scratch):
        self.engine = Engine(FakeLink(scratch))
        self.answers = []
        self.errors = []
        self.signals = defaultdict(list)
        for name in ("updated", "progressed", "failed", "recorded", "died"):
            getattr(self.engine, name).connect(lambda x, name=name: self.signals[name].append(x))

    def _callbacks(self, tag):
        return {
            "then": lambda value: self.answers.append((tag, value)),
            "failed": lambda error: self.errors.append((tag, error)),
        }

    def command(self, tag, **options):
        """Its label is its tag with a capital."""
        self.engine.command(tag.capitalize(), methodcaller(tag), **(self._callbacks(tag) | options))

    def query(self, tag, topic=None, **options):
        """With no topic, it is the subject of its own and replaces no other."""
        key = {"topic": topic} if topic else {"topic": Topic.INSPECTOR, "subject": tag}
        self.engine.query(request=methodcaller(tag), **key, **(self._callbacks(tag) | options))

    @property
    def sent(self):
        """What the present process was sent: the tags of requests, and CANCEL."""
        return [CANCEL if sent == CANCEL else sent.name for sent in self.engine.link.messages]

    def deliver(self, message, link=None):
        (link or self.engine.link).receive(message)
        QCoreApplication.processEvents()

    def reply(self, *values):
        """Answer as many requests, one after the other."""
        for value in values:
            self.deliver(Reply(value))

    def fail(self, error):
        self.deliver(Reply(error=error))

    def heed_cancel(self):
        self.fail(Cancelled())

    def die(self, code=3):
        self.deliver(Exit(code))
