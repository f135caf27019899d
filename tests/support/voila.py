"""Serve notebooks on loopback, with Voilà or JupyterLab, for a browser to open."""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import psutil

ROOT = Path(__file__).parents[2]
ADDRESS = re.compile(r"http://127\.0\.0\.1:[1-9]\d*/\S*")

# Voilà's own template takes two stylesheets from a CDN, and these extensions log errors in it.
NEED_JUPYTERLAB = ["@jupyter/nbgrader", "@jupyter-notebook/lab-extension", "jupyterlab-jupytext"]
OFFLINE_TEMPLATE = """{% extends "voila/templates/lab/index.html.j2" %}
{% block notebook_css %}
{{ resources.include_js("static/voila-style.js") }}{{ super.super() }}
{% endblock %}
"""


def write_notebook(path, *sources):
    """A notebook with a code cell for each source."""
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


@contextmanager
def serving(arguments, folder, patience=120):
    """Run `python -m ARGUMENTS` in a folder, and give the first address that it prints.

    The user's Jupyter settings are kept out. The server and its kernels end with the block.
    """
    private = Path(folder) / ".jupyter"
    private.mkdir(exist_ok=True)
    homes = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    env = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    env |= {name: str(private / name.lower()) for name in homes}
    log = private / "server.log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", *map(str, arguments)]
        server = psutil.Popen(command, cwd=folder, env=env, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + patience
        while not (found := ADDRESS.search(said := log.read_text("utf-8", "replace"))):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{said}")
            time.sleep(0.1)
        yield found.group()
    finally:
        _end(server)


def voila(notebook, *options):
    """Voilà on one notebook. Each visit to the address starts a kernel."""
    template = notebook.parent / ".jupyter/jupyter_data_dir/voila/templates/offline"
    template.mkdir(parents=True, exist_ok=True)
    (template / "conf.json").write_text('{"base_template": "lab"}', encoding="utf-8")
    (template / "index.html.j2").write_text(OFFLINE_TEMPLATE, encoding="utf-8")
    loopback = ["--no-browser", "--Voila.ip=127.0.0.1", f"--port={_free_port()}"]
    offline = ["--template=offline"]
    offline += [f"--VoilaConfiguration.extension_denylist={name}" for name in NEED_JUPYTERLAB]
    return serving(["voila", notebook.name, *loopback, *offline, *options], notebook.parent)


def jupyterlab(folder, *options):
    """JupyterLab on a folder. The address ends in /lab?token=..."""
    loopback = ["--no-browser", "--ip=127.0.0.1", f"--port={_free_port()}", "--allow-root"]
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    return serving(["jupyterlab", *loopback, *offline, *options], folder)


@contextmanager
def watched_page(browser, width=1280, height=720):
    """A page, and a list that collects its console errors and its requests to other machines."""
    complaints = []

    def stop(route):
        complaints.append(f"request to {route.request.url}")
        route.abort()

    context = browser.new_context(viewport={"width": width, "height": height})
    context.set_default_timeout(60_000)
    context.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), stop)
    page = context.new_page()
    page.on("console", lambda said: said.type == "error" and complaints.append(said.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    try:
        yield page, complaints
    finally:
        context.close()


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _end(server):
    with suppress(psutil.NoSuchProcess):
        family = [server, *server.children(recursive=True)]
        server.terminate()
        for process in psutil.wait_procs(family, timeout=5)[1]:
            process.kill()
