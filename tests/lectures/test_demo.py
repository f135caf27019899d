"""The `demo` command, up to the moment that it serves."""

import re
import socket
import webbrowser
from pathlib import Path
from queue import Queue
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from typer.testing import CliRunner

from course.cli import app
from course.commands import demo as command
from course.lecturing import find, lectures, server


@pytest.fixture
def demo(monkeypatch):
    """Run the command. Its result gains `served`: the notebooks, and the socket's address."""

    def run(*arguments):
        served = []
        monkeypatch.setattr(server, "serve", lambda n, s, _: served.extend([n, s.getsockname()]))
        result = CliRunner().invoke(app, ["demo", "--no-launch", *map(str, arguments)])
        result.served = served
        return result

    return run


@pytest.fixture
def taken():
    with socket.create_server(("127.0.0.1", 0)) as other:
        yield other.getsockname()[1]


@pytest.mark.parametrize(
    "name",
    [
        "3",
        "03",
        "teacher_forcing",
        "Teacher-Forcing",
        " teacher forcing",
        "3_teacher_forcing.ipynb",
    ],
)
def test_a_lecture_is_found_as_people_type_it(name):
    assert find(name).stem == "3_teacher_forcing"


def test_the_browser_is_sent_to_the_lecture_on_loopback(demo, monkeypatch):
    opened = Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    result = demo("masks", "--port=0", "--launch")
    notebooks, (host, port) = result.served
    assert (notebooks, host) == (lectures(), "127.0.0.1")
    address = re.search(rf"http://127.0.0.1:{port}/lecture/4_masks\?token=\w{{48}}", result.output)
    link = Path(url2pathname(urlsplit(opened.get(timeout=30)).path))  # no token on a command line
    assert address[0] in link.read_text("utf-8") and link.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["mask", "10", "0", "missing.ipynb"])
def test_a_wrong_name_lists_the_right_ones(demo, name):
    result = demo(name, "--port=0")
    assert (result.exit_code, result.served) == (1, [])
    assert repr(name) in result.output and "4  masks" in result.output


@pytest.mark.parametrize("content", [b"", b"# %%\n", b"[]", b"{}", b"\xff\xfe{"])
def test_a_file_that_is_no_notebook_is_refused(demo, tmp_path, content):
    (tmp_path / "talk.ipynb").write_bytes(content)
    result = demo(tmp_path / "talk.ipynb", "--port=0")
    assert (result.exit_code, result.served) == (1, [])
    assert "talk.ipynb as a notebook" in result.output


def test_a_taken_port_is_named_if_it_was_asked_for(demo, taken):
    result = demo("--port", taken)
    assert (result.exit_code, result.served) == (1, [])
    assert f"Port {taken} is taken" in result.output


def test_the_usual_port_gives_way_if_it_is_taken(demo, taken, monkeypatch):
    monkeypatch.setattr(command, "USUAL_PORT", taken)
    result = demo()
    port = result.served[1][1]
    assert port != taken and f"Open http://127.0.0.1:{port}/?token=" in result.output
