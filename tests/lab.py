"""A real JupyterLab on loopback, under a URL prefix, driven in Chromium."""

import io
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlparse

import nbformat
import numpy as np
from matplotlib.image import imread
from notebook_runs import prepared

from lyatoolkit.launch import find_notebook

PREFIX = "/user/someone/"
# Every cell stays in the page, so that tests see outputs that are scrolled out of view.
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
# Whatever in an output scrolls sideways, and each figure that reaches past its output's edge.
TOO_WIDE = """() => {
    const scrolls = part => part.scrollWidth > part.clientWidth + 1
        && /auto|scroll/.test(getComputedStyle(part).overflowX);
    const parts = [...document.querySelectorAll(".jp-OutputArea-output, .jp-OutputArea-output *:not(select)")];
    const edge = document.querySelector(".jp-CodeCell .jp-InputArea-editor").getBoundingClientRect().right;
    const figures = [...Bokeh.index.all_views()].filter(view => view.model.type.endsWith("Figure"));
    const cut = figures.filter(view => view.el.getBoundingClientRect().right > edge + 2);
    const titles = cut.map(view => view.model.title?.text);
    return [...parts.filter(scrolls).map(part => part.innerText.slice(0, 80)), ...titles];
}"""


@contextmanager
def serve(root, home, **environment):
    """Yields the address of a path, with the server's token."""
    for name, values in SETTINGS.items():
        path = home / "settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    environment |= {"JUPYTER_TOKEN": token, "JUPYTERLAB_SETTINGS_DIR": str(home / "settings")}
    environment |= {f"JUPYTER{name}_DIR": str(home / name) for name in ("_CONFIG", "_RUNTIME", "LAB_WORKSPACES")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--expose-app-in-browser"]
    command += [f"--port={port}", f"--ServerApp.base_url={PREFIX}", f"--ServerApp.root_dir={root}"]
    command += ["--LabApp.extension_manager=readonly", "--LabApp.news_url=None"]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env=os.environ | environment, stderr=log) as server,
    ):
        try:
            for _ in range(600):
                if list((home / "_RUNTIME").glob("jpserver-*.json")):
                    break
                time.sleep(0.1)
            yield lambda path: f"http://127.0.0.1:{port}{PREFIX}lab/tree/{path}?token={token}&reset"
        finally:
            server.terminate()


class Lab:
    """One browser tab. Requests that would leave this machine are stopped and recorded."""

    def __init__(self, page, address, root, folder):
        self.page, self.address, self.root, self.folder = page, address, root, folder
        self.outside = []
        page.set_default_timeout(60_000)
        page.route(lambda url: urlparse(url).hostname not in ("127.0.0.1", None), self._refuse)
        page.on("dialog", lambda dialog: dialog.accept())

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def open(self, name, **parameters):
        """One of the project's notebooks, with other parameters."""
        self._show(prepared(name, **parameters), name)

    def run_on_a_laptop(self, number, **parameters):
        """A whole notebook, at 1280 × 720 with the file browser open. It must be quiet, and fit in either theme."""
        self.page.set_viewport_size({"width": 1280, "height": 720})
        self.open(find_notebook(number).name, **parameters)
        self.page.evaluate("jupyterapp.shell.expandLeft()")
        self.command("notebook:run-all-cells")
        assert not self.error_outputs()
        self.page.wait_for_function("window.Bokeh?.documents.every(document => document.is_idle)")
        self.assert_fits()

    def assert_fits(self):
        for theme, is_light in (("Dark", "false"), ("Light", "true")):
            self.page.evaluate(f"jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {theme}'}})")
            self.page.wait_for_selector(f"body[data-jp-theme-light='{is_light}']", state="attached")
            self.page.wait_for_selector("#jupyterlab-splash", state="detached")
            assert self.page.evaluate(TOO_WIDE) == []
            plot = self.page.locator(".bk-Figure:visible").first
            brightness = np.median(imread(io.BytesIO(plot.screenshot()))[..., :3])
            assert (brightness > 0.5) == (is_light == "true")

    def run_cell(self, text):
        """Run the one cell whose source holds that text, and return its output."""
        script = """text => {
            const notebook = jupyterapp.shell.currentWidget.content;
            const holds = cell => cell.model.type === "code" && cell.model.sharedModel.source.includes(text);
            notebook.deselectAll();
            return notebook.activeCellIndex = notebook.widgets.findIndex(holds);
        }"""
        place = self.page.evaluate(script, text)
        assert place >= 0
        self.command("notebook:run-cell")
        return self.page.locator(".jp-Notebook .jp-Cell").nth(place).locator(".jp-OutputArea")

    def add_cell(self, source):
        script = """source => {
            const {sharedModel} = jupyterapp.shell.currentWidget.content.model;
            sharedModel.addCell({cell_type: "code", source});
        }"""
        self.page.evaluate(script, source)
        return self.run_cell(source)

    def button(self, name):
        return self.page.locator(".jp-OutputArea").get_by_role("button", name=name)

    def open_cells(self, *sources):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        self._show(nbformat.v4.new_notebook(cells=cells, metadata=kernel), "cells.ipynb")

    def _show(self, notebook, name):
        nbformat.write(notebook, self.folder / name)
        self.page.goto(self.address((self.folder / name).relative_to(self.root)))
        self.wait_for_kernel()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def in_another_tab(self, name):
        """The same notebook, and so the same kernel."""
        other = Lab(self.page.context.new_page(), self.address, self.root, self.folder)
        other.outside = self.outside
        other.page.goto(
            self.address((self.folder / name).relative_to(self.root)).replace("/tree/", "/workspaces/b/tree/")
        )
        other.wait_for_kernel()
        return other

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'"
        )

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)

    def run_all(self):
        self.command("notebook:run-all-cells")
        assert not [error for error in self.error_outputs() if "Traceback" in error]

    def error_outputs(self):
        return self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts()

    def evaluate(self, expression):
        """The JSON value of a Python expression in the notebook's kernel."""
        script = """async code => {
            const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
            const reply = await kernel.requestExecute({code: "", silent: true, user_expressions: {value: code}}).done;
            return reply.content.user_expressions.value;
        }"""
        result = self.page.evaluate(script, f"__import__('json').dumps({expression}).encode().hex()")
        assert result["status"] == "ok", result
        return json.loads(bytes.fromhex(result["data"]["text/plain"].strip("'")))

    def restart_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self.wait_for_kernel()

    def close(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        self.page.context.close()
