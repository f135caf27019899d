"""Jupyter's "Run All", in one kernel for many notebooks, because torch is slow to load."""

import os
from contextlib import contextmanager

import nbformat
from nbclient import NotebookClient

AFRESH = """import os
os.environ.pop("NBGRADER_EXECUTION", None)
{}
%reset -f"""


@contextmanager
def kernel_in(folder, env=None):
    """Gives a function that runs a notebook, and stops where JupyterLab would."""
    replies = []
    client = NotebookClient(
        nbformat.v4.new_notebook(),
        timeout=300,
        allow_errors=True,
        shutdown_kernel="immediate",
        on_cell_executed=lambda execute_reply, **_: replies.append(execute_reply["content"]),
    )

    def run_all(notebook, grading=False):
        marker = "os.environ['NBGRADER_EXECUTION'] = 'validate'" if grading else ""
        notebook.cells.insert(0, nbformat.v4.new_code_cell(AFRESH.format(marker)))
        client.nb = notebook
        client.reset_execution_trackers()
        for index, each in enumerate(notebook.cells):
            client.execute_cell(each, index)
            if replies[-1]["status"] != "ok":
                break
        return notebook

    with client.setup_kernel(cwd=folder, env=os.environ | (env or {})):
        yield run_all


def said(cell):
    """All that a cell shows, as text."""
    text = ""
    for output in cell.get("outputs", []):
        if output.output_type == "stream":  # a kernel may send one line in several parts
            text += output.text
        else:
            text += "\n".join(output.get("traceback") or [output.data.get("text/plain", "")]) + "\n"
    return text.removesuffix("\n")


def errors(notebook):
    outputs = [(cell.id, output) for cell in notebook.cells for output in cell.get("outputs", [])]
    return [(name, output) for name, output in outputs if output.output_type == "error"]


def ran_to_its_end(notebook):
    return all(each.execution_count for each in notebook.cells if each.cell_type == "code")
