"""Run by the peers' Python: netron_page.py MODEL [PNG] prints the seconds that Netron takes."""

import os
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

import netron
from playwright.sync_api import sync_playwright

_FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")
_DRAWN = """() => {
    const button = document.getElementById('message-button');
    if (button && button.offsetParent && button.textContent === 'Accept') button.click();
    return document.body.classList.contains('default') && document.querySelector('.graph-node');
}"""

with socket.create_server(("127.0.0.1", 0)) as free:
    address = free.getsockname()

with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
    host, port = netron.start(
        str(shutil.copy(sys.argv[1], Path(folder, "model.onnx"))), browse=False, address=address
    )
    browser = driver.chromium.launch(
        executable_path=shutil.which("chromium"),
        chromium_sandbox=hasattr(os, "geteuid") and os.geteuid() != 0,
        args=["--no-first-run", *(f"--disable-{flag}" for flag in _FLAGS)],
    )
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    page.route(
        lambda url: url.startswith("http") and f"//{host}:" not in url, lambda route: route.abort()
    )
    start = time.perf_counter()
    page.goto(f"http://{host}:{port}/")
    page.wait_for_function(_DRAWN, polling=50, timeout=90_000)
    print(time.perf_counter() - start)
    if sys.argv[2:]:
        page.wait_for_timeout(1000)
        page.screenshot(path=sys.argv[2])
    netron.stop()
