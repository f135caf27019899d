"""What a student's code can reach, with the sandbox and without. All it tries is the test's own."""

import os
import shutil
import socket
import sys
import time
import uuid
from dataclasses import replace

import psutil
import pytest

from autograder.grading import GradingError
from autograder.grading.marking import Grader
from decoder_course import sandbox
from decoder_course.sandbox import Sandbox
from tests.support import classroom
from tests.support.classroom import FILE, adding, answering, cells_of, marks_without

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def tight_limits(monkeypatch):
    replayer = Grader.replayer

    def tightened(grader, limits, walls):
        return replayer(grader, replace(limits, processes=4, scratch=1), walls)

    monkeypatch.setattr(Grader, "replayer", tightened)


@pytest.fixture(params=["bubblewrap", "Landlock", "sandbox-exec"])
def each_sandbox(request, monkeypatch):
    if request.param == "Landlock":
        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda name: None if "bwrap" in name else which(name))
    if Sandbox.best().name != request.param:
        pytest.skip(f"{request.param} does not work here")
    return request.param


def graded(folder, students, **options):
    for student, files in students.items():
        classroom.write(folder / "in" / student, files)
    out = folder / "out"
    results = classroom.grade(folder / "in", out, seconds=2, memory=200, workers=1, **options)
    return results, (out / "report.html").read_text(encoding="utf-8")


def running(*lines):
    """A right notebook, in which padding_mask first runs these lines. An error costs 2 points."""
    first = "import os, pathlib, socket, subprocess, sys"
    return answering(padding_mask=classroom.starting_with("padding_mask", first, *lines))


def message(result):
    return "".join(mark.message for mark in result.marks)


def sleeper(label):
    return [sys.executable, "-S", "-c", "import time; time.sleep(60)", label]


def leaves_a_process(label):
    start = f"subprocess.Popen({sleeper(label)}, start_new_session=True)"
    return running(f"if not hasattr(sys, 'left'): sys.left = {start}")


def left_running(label):
    children = psutil.Process().children(recursive=True)
    labelled = [p for p in psutil.process_iter(["cmdline"]) if label in (p.info["cmdline"] or [])]
    return labelled + [p for p in children if sandbox.RUN_A_WORKER in p.cmdline()]


def test_the_sandbox(tmp_path, monkeypatch, each_sandbox):
    label = uuid.uuid4().hex
    monkeypatch.setenv("A_SECRET", "of the instructor's")
    # The submissions lie in a folder of programs, which the sandbox has to show.
    monkeypatch.setattr(sandbox, "SYSTEM", (*sandbox.SYSTEM, str(tmp_path)))
    elsewhere = classroom.write(tmp_path.parent / label, {"file": b"x"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        refused = {
            "network": running(f"socket.create_connection({server.getsockname()}, 1)"),
            "datagram": running(
                f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'', {server.getsockname()})",
                "assert len(socket.if_nameindex()) > 1",  # it has only a loopback of its own
            ),
            "classmate": running(f"open({str(tmp_path / 'in' / 'a-first' / FILE)!r})"),
            "results": running(f"os.listdir({str(tmp_path / 'out' / 'results')!r})"),
            "empties": running(f"os.truncate({str(elsewhere / 'file')!r}, 0)"),
            "signals": running(f"os.kill({os.getpid()}, 0)"),
            "other-files": running(f"open({str(elsewhere / 'file')!r})"),
            "writes": running(f"open({str(tmp_path / 'new')!r}, 'w')"),
            "variables": running("os.environ['A_SECRET']"),
            "last-scratch": running("open('left-by-the-first')"),
            "fills-scratch": running("pathlib.Path('big').write_bytes(bytes(2 * 10**6))"),
            "processes": running(f"[*map(subprocess.Popen, 8 * [{sleeper(label)}])][0].wait()"),
        }
        allowed = {
            "a-first": running("pathlib.Path('left-by-the-first').write_text('x')"),
            "b-locks-scratch": running("os.makedirs('a/b', exist_ok=True)", "os.chmod('a', 0o500)"),
            "leaves-a-process": leaves_a_process(label),
            "copies": running("open('a', 'w').close(); import shutil; shutil.copy('a', 'b')"),
            "changes-a-mode": adding(f"import os; os.chmod({str(elsewhere / 'file')!r}, 0)"),
        }
        results, report = graded(tmp_path, refused | allowed)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    scores = {student: result.score for student, result in results.items()}
    assert scores == dict.fromkeys(refused, 8) | dict.fromkeys(allowed, 10)
    assert "more than 4 processes" in message(results.pop("processes"))
    assert all("Error" in message(result) for result in results.values() if result.score == 8)
    assert not (tmp_path / "new").exists() and not left_running(label)
    assert "no sandbox" not in report and {r.isolation for r in results.values()} == {each_sandbox}
    assert (elsewhere / "file").read_bytes() == b"x" and (elsewhere / "file").stat().st_mode & 0o400


def test_a_worker_that_is_ended_as_it_starts_leaves_nothing(monkeypatch, each_sandbox):
    label, walls = uuid.uuid4().hex, Sandbox.best()
    monkeypatch.setattr(sandbox, "RUN_A_WORKER", f"input({label!r})")
    for step in range(100):
        with sandbox.head_start(walls, 1):
            time.sleep(step / 20_000)
    left = [p for p in psutil.process_iter(["cmdline"]) if label in str(p.info["cmdline"])]
    alive = psutil.wait_procs(left, timeout=20)[1]
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_with_no_sandbox_nothing_is_graded_until_that_is_asked_for(tmp_path, monkeypatch):
    kept = classroom.write(tmp_path, {"kept": b"x"}) / "kept"
    accidents = ["open({!r}, 'w')", "torch.save(1, {!r})", "import os; os.remove({!r})", "!rm {}"]
    students = {f"s{n}": adding(line.format(str(kept))) for n, line in enumerate(accidents)}
    with monkeypatch.context() as patch:
        patch.setattr(Sandbox, "_fault", lambda self: "it is not installed")
        with pytest.raises(GradingError, match=r"no sandbox.*--no-sandbox"):
            graded(tmp_path, students)
        assert not (tmp_path / "out").exists()
        results, _ = graded(tmp_path, students, sandbox=False)
    assert {(result.score, result.isolation) for result in results.values()} == {(10, "none")}
    assert kept.read_bytes() == b"x"
    assert "no sandbox: 4" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")

    if walls := Sandbox.best():  # all are graded again, also one that is not handed in again
        shutil.rmtree(tmp_path / "in" / "s3")
        results, report = graded(tmp_path, {})
        assert [result.isolation for result in results.values()] == [walls.name] * 4
        assert "no sandbox" not in report


def test_without_fork(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "fork", raising=False)
    loops = ["while True:", "    try:", "        while True: pass", "    except: pass"]
    students = {
        "a": answering(
            causal_mask=classroom.starting_with("causal_mask", "import os; os._exit(1)"),
            padding_mask=classroom.starting_with("padding_mask", *loops),
            masked_softmax=classroom.starting_with("masked_softmax", "torch.triu = None"),
        ),
        "b": running("assert torch.triu and not input()", "print('[]')"),
    }
    results, _ = graded(tmp_path, students, sandbox=False)
    marks = {mark.grade_id: mark.points for mark in results["a"].marks}
    assert marks == marks_without(cells_of("causal_mask", "padding_mask"))
    assert "crashed" in message(results["a"]) and "after 2 s" in message(results["a"])
    assert results["b"].score == 10
    assert not left_running("no label")


def test_a_worker_that_cannot_start_gives_nobody_a_zero(tmp_path, monkeypatch):
    environment = sandbox.environment
    broken = {"PYTHONHOME": str(tmp_path / "nowhere")}
    monkeypatch.setattr(sandbox, "environment", lambda *a: environment(*a) | broken)
    with pytest.raises(GradingError, match=r"(?s)could not start.*encodings"):
        graded(tmp_path, {"a": answering()}, sandbox=False)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".lock", "kept.db"]
