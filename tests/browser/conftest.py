import shutil
import tempfile
from pathlib import Path

import pytest
from lab import Lab, serve
from notebook_runs import ONE_CORE
from playwright.sync_api import expect, sync_playwright
from support import unavailable

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def server(chromium, tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    home = tmp_path_factory.mktemp("jupyter")
    with serve(root, home, **ONE_CORE) as address:
        yield address, root, home / "log"


@pytest.fixture
def lab(chromium, server):
    address, root, log = server
    logged = len(log.read_text())
    page = chromium.new_context(viewport={"width": 1400, "height": 1100}).new_page()
    lab = Lab(page, address, root, Path(tempfile.mkdtemp(dir=root)))
    lab.log = lambda: log.read_text()[logged:]
    yield lab
    lab.close()
    assert not lab.outside
