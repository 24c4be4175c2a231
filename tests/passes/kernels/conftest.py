import pytest

from foldlight_passes.kernels import host
from tests.seeds import SEARCH


class InThisProcess:
    """Stands in for the kernel process, which takes seconds to start."""

    def __init__(self):
        self.host = host.Host()

    def call(self, use, cancelled):
        return use(self.host)


@pytest.fixture
def lab_for(open_model, monkeypatch):
    """Groups a model. Its code runs as plain Python, which is quick to start and checks bounds.

    With `compiled`, and in a long search, Numba compiles it.
    """

    def open_(source, compiled=bool(SEARCH)):
        if not compiled:
            monkeypatch.setattr(host.numba, "njit", lambda function, **options: function)
        monkeypatch.setattr(host, "time_in_turn", _run_once)
        monkeypatch.setattr(host, "_bandwidth", lambda: 1e9)
        workspace = open_model(source)
        workspace.run_pass("fuse-groups")
        workspace.kernels._worker = InThisProcess()
        return workspace.kernels

    return open_


def _run_once(calls, seconds):
    for call in calls:
        call()
    return [1.0] * len(calls)
