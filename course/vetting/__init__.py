"""Find out which saved answers pass, in a process that an endless loop or a crash can take down.

Verdicts are remembered in the user's cache folder, so that a set-up cell checks only what changed.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import platformdirs

import autograder
import reference
from autograder.notebooks import Answer
from autograder.notebooks.format import digest

SECONDS = 10  # for one answer; a right one takes about a hundredth of that
MEMORY = 2 * 1024**3  # bytes that the checking process may grow by

# A verdict is one of these, or a sentence that says why the answer cannot be run.
PASSED = "passed"
NOT_ATTEMPTED = "not attempted yet"
FAILED = "does not pass its check yet"
HUNG = f"was still running after {SECONDS} s"
CRASHED = "crashed Python, or ran out of memory"
UNCHECKED = "could not be checked"


def vet(
    answers: dict[str, Answer],
    *,
    afresh: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> dict[str, str]:
    """A verdict for each answer, given in course order. `meanwhile` is work to do while waiting."""
    verdicts = {n: a.problem or NOT_ATTEMPTED for n, a in answers.items() if a.problem or a.is_stub}
    files = _cache_files([answer for answer in answers.values() if answer.name not in verdicts])
    for name, file in files.items():
        with contextlib.suppress(OSError):
            if not afresh and (verdict := file.read_text(encoding="utf-8")):
                verdicts[name] = verdict

    while len(verdicts) < len(answers):
        found = _run_worker(answers, verdicts, meanwhile)
        if not found:
            break
        verdicts |= found
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            for name, verdict in found.items():
                files[name].parent.mkdir(parents=True, exist_ok=True)
                files[name].write_text(verdict, encoding="utf-8")
    return {name: verdicts.get(name, UNCHECKED) for name in answers}


def _cache_files(answers: list[Answer]) -> dict[str, Path]:
    """A verdict depends on the answer, on every answer before it, and on the checker."""
    packages = [Path(package.__path__[0]) for package in (autograder, reference)]
    sources = sorted(path for package in packages for path in package.rglob("*.py"))
    key = digest(repr([version("torch"), *(path.stat().st_mtime_ns for path in sources)]))
    folder = platformdirs.user_cache_path("decoder-course") / "verdicts"
    files = {}
    for answer in answers:
        key = digest(repr([key, answer.name, *(step.source for step in answer.steps)]))
        files[answer.name] = folder / key
    return files


def _run_worker(
    answers: dict[str, Answer], verdicts: dict[str, str], meanwhile: Callable[[], None]
) -> dict[str, str]:
    """New verdicts, up to and including that of an answer which ends the worker."""
    wanted = [a for name, a in answers.items() if verdicts.get(name, PASSED) == PASSED]
    job: dict[str, object] = {
        "answers": [asdict(answer) for answer in wanted],
        "verdicts": verdicts,
    }
    job |= {"seconds": SECONDS, "memory": MEMORY}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        job_file, results, alarm = (Path(scratch, name) for name in ("job", "results", "alarm"))
        job_file.write_text(json.dumps(job), encoding="utf-8")
        results.touch()
        alarm.touch()
        command = [sys.executable, "-m", "course.vetting.worker", job_file, results, alarm]
        nowhere = subprocess.DEVNULL
        worker = subprocess.Popen(
            list(map(str, command)), cwd=scratch, stdin=nowhere, stdout=nowhere, stderr=nowhere
        )
        try:
            meanwhile()
            worker.wait()  # it keeps its own time, so that it also ends if this process is killed
        except BaseException:  # such as an interrupted kernel
            worker.kill()
            raise
        found = dict(map(json.loads, results.read_text(encoding="utf-8").splitlines()))
        ending = HUNG if alarm.stat().st_size else CRASHED
    return {name: verdict or ending for name, verdict in found.items()}
