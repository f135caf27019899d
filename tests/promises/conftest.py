"""The two promises, tested on what the first release itself makes.

1. A program that follows a release's user docs keeps working, and so does a released notebook.
2. What users stored with a release opens, whole, in every later one.

When one of these tests fails, mend the code: the files that users hold cannot be changed.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import pytest
from typer.testing import CliRunner

from autograder import catalogue
from course.cli import app
from tests.support.notebooks import ROOT

COMMIT = "a3adf4e"
MAKER = Path(__file__).with_name("made_by_the_release.py")


@dataclass
class Release:
    files: Path

    def make(self, what, folder):
        """Run a function of made_by_the_release.py in `folder`, and give what it returned."""
        done = subprocess.run(
            [sys.executable, "-P", MAKER, what],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(self.files)},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads((folder / "made.json").read_bytes())


def git(*arguments):
    """Its output, or nothing if it fails or this is no clone."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        return b""
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    return b"" if done.returncode else done.stdout


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The first release's files, from this repository's history."""
    if not (archive := git("archive", "--format=zip", "-0", COMMIT)):
        is_a_full_clone = git("rev-parse", "--is-shallow-repository").strip() == b"false"
        stop = pytest.fail if os.environ.get("CI") and is_a_full_clone else pytest.skip
        stop(f"the first release, commit {COMMIT}, is not in this copy's git history")
    folder = tmp_path_factory.mktemp("release")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return Release(folder.resolve())


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    """Commands and kernels keep their verdicts out of the user's cache folder."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        patch.setattr(platformdirs, "user_cache_path", lambda name: folder / name)
        yield


@pytest.fixture
def run():
    """Today's `decoder-course`, which must succeed. In this process, torch is already loaded."""

    def invoke(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    yield invoke
    catalogue.reset()  # a course root's private files add to it
