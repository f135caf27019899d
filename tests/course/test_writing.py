"""Every writer leaves the old file or the new one, and names the file that it could not write."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from typer.testing import CliRunner

from course import material
from course.cli import app
from course.term.gradebook.places import Places
from decoder_course.files import write_whole
from tests.support.notebooks import save, solved

resource = pytest.importorskip("resource", reason="needs POSIX limits, pipes and permissions")
LESSON = "05_masks"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def no_room():
    """The system itself refuses to let any file grow past 10 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_link_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_whole(link, "हम")
    assert link.is_symlink() and real.read_text("utf-8") == "हम"
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_whole(pipe, b"through")
        assert reader.read() == b"through" and pipe.is_fifo()


def test_standard_output_that_is_a_file_is_added_to(tmp_path):
    # Not /dev/stdout, which a broken writer that runs as root would replace.
    code = "from decoder_course.files import *; write_whole(Path('/dev/fd/1'), 'new')"
    (log := tmp_path / "log").write_bytes(b"old ")
    with log.open("ab") as output:
        subprocess.run([sys.executable, "-c", code], stdout=output, cwd=material.ROOT, check=True)
    assert log.read_bytes() == b"old new"


def test_a_file_is_not_replaced_where_that_is_promised(tmp_path):
    write_whole(path := tmp_path / "file", "first", replace=False)
    with pytest.raises(FileExistsError):
        write_whole(path, "second", replace=False)
    with pytest.raises(NotADirectoryError):
        write_whole(path / "below", "third", replace=False)
    assert files(tmp_path) == {path: b"first"}


def translating(folder):
    (out := folder / "out.txt").write_bytes(b"older")
    return out, ["translate", "--to", "hindi", "We are friends", "--output", out, "--overwrite"]


def starting(folder):
    return folder / "00_tour/00_tour.ipynb", ["start", folder, "--no-launch"]


def updating(folder):
    run("start", folder, "--no-launch")
    notebook = solved(LESSON)
    notebook.metadata.decoder_course.version = "0123456789"
    kept = save(notebook, folder).parent / "before-update" / f"{LESSON}-1.ipynb"
    return kept, ["start", folder, "--no-launch", "--update"]


def grade_ana(folder):
    save(solved(LESSON), folder / "submitted/ana")
    return run("grade", LESSON, folder / "submitted", "--out", folder / "out")


def filling(folder):
    grade_ana(folder)
    (sheet := folder / "sheet.csv").write_bytes(b"Student,ID,SIS Login ID,Masks (7)\nA,1,ana,\n")
    return folder / "sheet-filled.csv", ["fill", sheet, folder / "out", "--no-scale", "--overwrite"]


@pytest.mark.parametrize(
    "prepare", [translating, starting, updating, pytest.param(filling, marks=pytest.mark.slow)]
)
def test_a_full_disk_is_named_costs_nothing_and_allows_a_retry(tmp_path, prepare):
    target, arguments = prepare(tmp_path)
    before = files(tmp_path)
    with no_room():
        done = run(*arguments)
    assert done.exit_code == 1 and files(tmp_path) == before
    assert str(target) in done.stderr and os.strerror(errno.EFBIG) in done.stderr
    assert run(*arguments).exit_code == 0 and target.stat().st_size > 10


@pytest.mark.slow
def test_a_first_gradebook_that_finds_no_room_does_not_block_the_retry(tmp_path, monkeypatch):
    def register_with_no_room(*arguments, register=Places.register):
        with no_room():
            return register(*arguments)

    run("start", tmp_path, "--instructor", "--no-launch")
    with monkeypatch.context() as patch:
        patch.setattr(Places, "register", register_with_no_room)
        assert f"Cannot use {tmp_path / 'gradebook.db'}" in grade_ana(tmp_path).output
    assert grade_ana(tmp_path).exit_code == 0 and (tmp_path / "gradebook.db").stat().st_size > 0


@pytest.mark.slow
def test_a_sheet_that_is_open_in_excel_is_named_and_the_report_is_written(tmp_path, monkeypatch):
    replace = Path.replace

    def as_on_windows(draft, target):
        if target.name == "grades.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(draft))
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    done = grade_ana(tmp_path)
    assert done.exit_code == 1 and "grades.csv: Access is denied. If it is open in" in done.output
    assert "ana" in (tmp_path / "out/report.html").read_text("utf-8")
    assert list(tmp_path.rglob("*.part")) == []
