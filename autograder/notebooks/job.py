"""One run of a plan, as seen from outside: what it reports, and whether it keeps to its limits."""

import contextlib
import json
import os
import secrets
import time
from collections import Counter
from pathlib import Path
from typing import IO, Any

import psutil

from autograder.checks.isolation import Stopwatch, patience
from autograder.explanation import STOPPED_AFTER
from autograder.notebooks.plan import BRIEF, Plan, Turn
from autograder.notebooks.settings import Limits

MOST_REPORTED = 50 * 10**6  # bytes of events
MB = 10**6


class Job:
    """`seconds_left` is for the whole notebook, and counts both computing and waiting."""

    def __init__(self, plan: Plan, limits: Limits, seconds_left: float) -> None:
        self.plan, self.limits, self.seconds_left = plan, limits, seconds_left
        self.token = secrets.token_hex(8)  # each event repeats it
        self.events: list[list[Any]] = []
        self.turn: Turn | None = None  # the one that is running, or that is to blame for `ending`
        self.ending = "It ended or crashed the Python process."  # "" once it has finished
        self.was_slow = False
        self._used, self._clock, self._cpu = Stopwatch(), 0.0, 0.0
        self._growth: Counter[Turn | None] = Counter()  # of memory, in each turn
        self._memory, self._unfinished_line = 0, b""

    def start(self, worker: list[psutil.Process]) -> None:
        self._clock, self._cpu = time.monotonic(), sum(map(_cpu_seconds, worker))

    def read(self, file: IO[bytes]) -> None:
        """Take the new events. A student's code may have written anything there."""
        new = file.read(max(0, MOST_REPORTED - file.tell()))
        *lines, self._unfinished_line = (self._unfinished_line + new).split(b"\n")
        for line in filter(None, lines):
            with contextlib.suppress(ValueError, RecursionError):
                match json.loads(line):
                    case [self.token, int(memory), "turn", int(index), bool(again)]:
                        self._grew_to(memory)
                        self.turn, self._used = (index, again), Stopwatch()
                    case [self.token, _, "done"]:
                        self.ending = ""
                    case [self.token, _, *event]:
                        self.events.append(event)

    def too_slow(self, family: list[psutil.Process]) -> str:
        """The worker stops slow code itself where it can, so this allows a little more."""
        wall, cpu = time.monotonic() - self._clock, sum(map(_cpu_seconds, family)) - self._cpu
        self._clock, self._cpu = self._clock + wall, self._cpu + cpu
        before = self._used.computing + self._used.waiting
        self._used.add(cpu, wall)
        self.seconds_left -= self._used.computing + self._used.waiting - before
        is_brief = self.turn is not None and self.turn[0] in self.plan.brief
        computing = BRIEF if is_brief else self.limits.seconds
        waiting = BRIEF if is_brief else patience(computing)
        if self._used.computing > 1.25 * computing + 1 or self.seconds_left < 0:
            return STOPPED_AFTER.format(computing)
        is_asleep = self._used.waiting > waiting + 1
        return f"It was stopped after {waiting:g} s of sleeping or waiting." if is_asleep else ""

    def too_big(self, started: int, memory: int, baseline: int, folder: Path) -> str:
        """Given the processes that it has started, and its bytes of memory beyond `baseline`."""
        if started > self.limits.processes:
            return f"It was stopped for starting more than {self.limits.processes} processes."
        if memory > self.limits.memory * MB:
            self._grew_to(baseline + memory)
            [(self.turn, _)] = self._growth.most_common(1)  # and not the one that tipped it over
            return f"It was stopped for using more than {self.limits.memory:,} MB of memory."
        is_full = _bytes_in(folder) > 2 * self.limits.scratch * MB
        return f"It was stopped for writing {2 * self.limits.scratch:,} MB." if is_full else ""

    def _grew_to(self, memory: int) -> None:
        self._growth[self.turn] += memory - (self._memory or memory)
        self._memory = memory


def _cpu_seconds(process: psutil.Process) -> float:
    with contextlib.suppress(psutil.Error):
        return sum(process.cpu_times()[:4])  # its own, and that of its children that have ended
    return 0


def _bytes_in(folder: Path) -> int:
    with contextlib.suppress(OSError, RecursionError):  # a file has just gone
        return sum(Path(top, n).lstat().st_size for top, _, names in os.walk(folder) for n in names)
    return 0
