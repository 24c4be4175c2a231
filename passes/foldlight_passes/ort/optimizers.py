"""What onnxruntime's own optimizer does to a model. It runs in the onnxruntime process."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import onnxruntime as ort

from foldlight_passes.ort import providers
from foldlight_passes.ort.packed import Deployment
from foldlight_passes.ort.sessions import ONLY_FATAL, deployed_options

_INFO = 1  # onnxruntime's log severity
_STDERR = 2
_MODIFIED = re.compile(rb"GraphTransformer (\w+) modified: 1")


def active_optimizers(model: Deployment) -> list[str]:
    """No API lists the transformers, but the log names each one that runs."""
    options = deployed_options(model)
    options.log_severity_level = _INFO
    with tempfile.TemporaryFile() as log:
        with _logging_into(log):
            providers.open_session(model.path, options, model.device, model.disabled_optimizers)
        log.seek(0)
        text = log.read().replace(b"\0", b"")  # on Windows it is written in UTF-16
    return list(dict.fromkeys(name.decode() for name in _MODIFIED.findall(text)))


@contextmanager
def _logging_into(file: IO[bytes]) -> Iterator[None]:
    stderr = os.dup(_STDERR)
    os.dup2(file.fileno(), _STDERR)
    ort.set_default_logger_severity(_INFO)
    try:
        yield
    finally:
        ort.set_default_logger_severity(ONLY_FATAL)
        os.dup2(stderr, _STDERR)
        os.close(stderr)


def write_kernels(model: Deployment, target: Path) -> None:
    options = deployed_options(model)
    options.optimized_model_filepath = str(target)
    entry = "session.optimized_model_external_initializers_file_name"
    options.add_session_config_entry(entry, f"{target.name}.data")
    options.add_session_config_entry("session.disable_prepacking", "1")  # it will not run
    providers.open_session(model.path, options, model.device, model.disabled_optimizers)
