"""What one exercise may use, and the watch that holds a process to it."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil

from autograder.checks.isolation import TIME_LIMIT

GLANCE = 0.05  # seconds between two looks at a running answer
MOST_REPORTED = 1_000_000  # bytes of verdicts; what an answer prints is dropped

# How a job ended, if not by itself.
TOO_SLOW, TOO_BIG, TOO_MANY = "time", "memory", "processes"


@dataclass(frozen=True)
class Limits:
    """For each exercise of each student. A right answer needs about a hundredth of the time."""

    seconds: float = TIME_LIMIT
    memory: int = 2_000  # MB, beyond what Python and torch take
    processes: int = 16
    scratch: int = 200  # MB of files

    def explain(self, ending: str) -> str:
        """Why an answer has no verdict, for the student."""
        return {
            TOO_SLOW: f"It was stopped after {self.seconds:g} s. Is there a loop that never ends?",
            TOO_BIG: f"It was stopped for using more than {self.memory:,} MB of memory.",
            TOO_MANY: f"It was stopped for starting more than {self.processes} processes.",
        }.get(ending, "It ended or crashed the Python process that was checking it.")


def supervise(pid: int, wait: Callable[[float], bool], limits: Limits, baseline: int) -> str:
    """Watch a process until `wait(seconds)` says that its job is over, or it breaks a limit.

    `baseline` is the bytes of memory that a process has before it runs any of a student's code.
    """
    deadline = time.monotonic() + limits.seconds
    while not wait(GLANCE):
        if time.monotonic() > deadline:
            return TOO_SLOW
        with contextlib.suppress(psutil.Error):  # one of them has just ended
            family = family_of(pid)
            if len(family) > limits.processes + 1:
                return TOO_MANY
            grown = sum(max(0, process.memory_info().rss - baseline) for process in family)
            if grown > limits.memory * 10**6:
                return TOO_BIG
    return ""


def family_of(pid: int) -> list[psutil.Process]:
    """A process and all that descend from it, or nothing if it has gone."""
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
