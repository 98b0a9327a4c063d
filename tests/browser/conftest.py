import shutil
import tempfile
from pathlib import Path

import pytest
from lab import Lab, serve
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
    with serve(root, tmp_path_factory.mktemp("jupyter")) as address:
        yield address, root


@pytest.fixture
def lab(chromium, server):
    address, root = server
    page = chromium.new_context(viewport={"width": 1400, "height": 1100}).new_page()
    lab = Lab(page, address, root, Path(tempfile.mkdtemp(dir=root)))
    yield lab
    lab.close()
    assert not lab.outside
