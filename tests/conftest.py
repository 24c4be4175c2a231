import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from foldlight_passes.ort.api import ort_worker
from foldlight_passes.workspace import Workspace
from tests.seeds import EXAMPLES, SEARCH

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or its threads spin as each child starts
pytest.register_assert_rewrite("tests.models", "tests.passes.rules.cases")

settings.register_profile(
    "seeded",
    max_examples=EXAMPLES,
    derandomize=not SEARCH,
    database=None,
    phases=[Phase.generate],
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test writes its log or settings into the real home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOLDLIGHT_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def shared_worker():
    worker = ort_worker()
    yield worker
    worker.close()


@pytest.fixture
def open_model(shared_worker):
    """Makes Workspaces that share one onnxruntime process, since starting it takes the longest."""
    opened = []

    def open_(source):
        workspace = Workspace.from_text(source) if isinstance(source, str) else Workspace(source)
        workspace.stepper.driver.evaluator.worker = shared_worker
        opened.append(workspace.runner)
        return workspace

    yield open_
    for runs in opened:
        runs.close()


@pytest.fixture
def pretended_gpu(monkeypatch):
    """Any device exists, and has the kernels of the CPU."""
    from foldlight_passes.data.devices import CPU
    from foldlight_passes.ort.evaluate import Evaluator

    monkeypatch.setattr(Evaluator, "device", lambda self, name: CPU)
