"""What onnxruntime's own optimizer does to a model. It runs in the onnxruntime process."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnxruntime as ort

from foldlight_passes.ort import providers
from foldlight_passes.ort.packed import Deployment
from foldlight_passes.ort.sessions import ONLY_FATAL, deployed_options

_VERBOSE = 0  # onnxruntime's log severity
_STDERR = 2


def optimize(model: Deployment, target: Path | None, log: Path | None, with_data: bool) -> None:
    options = deployed_options(model)
    options.add_session_config_entry("session.disable_prepacking", "1")  # it will not run
    if target:
        options.optimized_model_filepath = str(target)
    if target and with_data:
        entry = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(entry, f"{target.name}.data")
    if log is None:
        providers.open_session(model.path, options, model.device, model.disabled_optimizers)
        return
    options.log_severity_level = _VERBOSE
    with _logging_into(log):
        providers.open_session(model.path, options, model.device, model.disabled_optimizers)


@contextmanager
def _logging_into(path: Path) -> Iterator[None]:
    """The log goes to a file, so that it outlives a crash."""
    stderr = os.dup(_STDERR)
    with path.open("wb") as file:
        os.dup2(file.fileno(), _STDERR)
    ort.set_default_logger_severity(_VERBOSE)
    try:
        yield
    finally:
        ort.set_default_logger_severity(ONLY_FATAL)
        os.dup2(stderr, _STDERR)
        os.close(stderr)


def output_shapes(model: Deployment) -> dict[str, list[int | str | None]]:
    session = providers.open_session(model.path, deployed_options(model), model.device)
    return {each.name: each.shape for each in (*session.get_inputs(), *session.get_outputs())}
