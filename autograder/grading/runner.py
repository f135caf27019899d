"""The grader's end of a worker process: it sends jobs, and replaces a worker that is lost."""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict
from pathlib import Path
from typing import Any

from autograder.grading.jobs import Job, Verdict, read_verdicts
from autograder.grading.limits import MOST_REPORTED, Limits, family_of, kill, supervise
from autograder.grading.results import GradingError
from autograder.grading.sandbox import Isolation
from autograder.grading.scheme import Scheme
from autograder.notebooks import extract

STARTING_SECONDS = 300  # torch's first import from a slow disk can take minutes


class Runner:
    """Runs jobs one after another. `expected` is about how many submissions it will see."""

    def __init__(self, scheme: Scheme, limits: Limits, isolation: Isolation, expected: int) -> None:
        self.limits, self.isolation = limits, isolation
        checked = {name: tests for name, tests in scheme.by_exercise.items() if not tests[0].code}
        answers = extract(scheme.lesson, scheme.lesson).answers
        self._rehearsal = [Job(answers[name], tests) for name, tests in checked.items()]
        self._setup = {
            "names": list(checked),
            "private": {k: base64.b64encode(v).decode() for k, v in scheme.private.items()},
            "rehearsal": [job.line().decode() for job in self._rehearsal if isolation.fork],
            "thoroughly": expected >= 10,
            "fork": isolation.fork,
            "limits": asdict(limits),
        }
        self._worker: _Worker | None = None
        self._closed = False
        self._lock = threading.Lock()

    def run(self, job: Job) -> list[Verdict]:
        """A verdict for each of the job's tests, whatever the answer does."""
        for _ in range(2):  # a worker that is lost may have been lost through no fault of this job
            worker = self._ready_worker()
            ending, report, is_fit = worker.run(job)
            if not is_fit:
                self._retire()
            if ending is not None:
                break
        found = {verdict.grade_id: verdict for verdict in read_verdicts(report, job)}
        words = self.limits.explain(ending or "")
        names = [test.grade_id for test in job.tests]
        return [found.get(name) or Verdict.saying(name, words, stopped=True) for name in names]

    def next_student(self) -> None:
        """Without fork, only a new process is sure to hold nothing of the last student's."""
        if not self.isolation.fork:
            self._retire()

    def close(self) -> None:
        """End the worker. Another thread may call this, and `run` then raises."""
        self._closed = True
        self._retire()

    def _ready_worker(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise GradingError("Grading was stopped.")
            if self._worker:
                return self._worker
            worker = self._worker = _Worker(self.isolation, self.limits)
        worker.set_up(self._setup)
        for job in self._rehearsal[:1]:  # a machine that can check nothing must not give zeros
            ending, report, _ = worker.run(job)
            if ending or not any(read_verdicts(report, job)):
                words = self.limits.explain(ending or "")
                raise GradingError(f"The lesson's own {job.answer.name} cannot be checked. {words}")
        return worker

    def _retire(self) -> None:
        with self._lock:
            worker, self._worker = self._worker, None
        if worker:
            worker.close()


class _Worker:
    """One process, and the pipes to it."""

    def __init__(self, isolation: Isolation, limits: Limits) -> None:
        self.limits, self.fork = limits, isolation.fork
        self.scratch = tempfile.TemporaryDirectory(prefix="grading-", ignore_cleanup_errors=True)
        self.process: Any = subprocess.Popen(
            [*isolation.bwrap, sys.executable, "-m", "autograder.grading.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.scratch.name,
            env=isolation.environment(self.scratch.name),
            start_new_session=True,  # Ctrl+C is for the grader, which then ends its workers
        )
        if isolation.bwrap:
            self.scratch.cleanup()  # the sandbox has its own
        self.reader = ThreadPoolExecutor(2)

    def set_up(self, setup: dict[str, Any]) -> None:
        errors = self.reader.submit(self.process.stderr.read)
        if not self._ask(json.dumps(setup).encode() + b"\n", STARTING_SECONDS):
            self._kill()
            last = errors.result().decode(errors="replace").strip()[-1500:]
            raise GradingError(f"The process that runs the checks could not start.\n{last}")
        self.baseline = max(process.memory_info().rss for process in family_of(self.process.pid))

    def run(self, job: Job) -> tuple[str | None, bytes, bool]:
        """How it ended (None if the worker was lost), its report, and if another can follow."""
        return self._run_in_a_fork(job) if self.fork else self._run_in_place(job)

    def _run_in_a_fork(self, job: Job) -> tuple[str | None, bytes, bool]:
        if line := self._ask(job.line(), 2 * self.limits.seconds + 30):
            ending, size, is_clean = json.loads(line)
            return ending, self.process.stdout.read(size), is_clean
        return None, b"", False

    def _run_in_place(self, job: Job) -> tuple[str | None, bytes, bool]:
        with Path(self.scratch.name, "report").open("rb") as report:
            report.seek(0, os.SEEK_END)
            reply = self.reader.submit(self._ask, job.line(), 2 * self.limits.seconds + 30)

            def is_over(seconds: float) -> bool:
                return bool(wait([reply], seconds).done)

            ending = supervise(self.process.pid, is_over, self.limits, self.baseline)
            return ending, report.read(MOST_REPORTED), not ending and bool(reply.result())

    def close(self) -> None:
        if self.fork:  # at the end of its input, it ends whatever it runs, and then itself
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self.process.stdin.close()
                self.process.wait(0.5)
        self._kill()
        self.process.wait()
        self.reader.shutdown(wait=False)
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            with contextlib.suppress(OSError):
                pipe.close()
        self.scratch.cleanup()

    def _ask(self, line: bytes, seconds: float) -> bytes:
        """The worker's answer to a line, or nothing if it is lost or takes longer than this."""
        watchdog = threading.Timer(seconds, self._kill)
        watchdog.start()
        try:
            self.process.stdin.write(line)
            self.process.stdin.flush()
            return self.process.stdout.readline()
        except (OSError, ValueError):
            return b""
        finally:
            watchdog.cancel()

    def _kill(self) -> None:
        if self.process.returncode is None:
            kill(family_of(self.process.pid))
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # those whose parent has gone
                os.killpg(self.process.pid, signal.SIGKILL)
