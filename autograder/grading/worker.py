"""The worker process: it loads torch and the checks once, and then takes jobs from a pipe.

Its first line of input sets it up, and it answers with a line when it is ready. With `fork`, it
gives each job to a copy of itself, and answers with a line `[ending, size, is_clean]` and the
report. It reads neither job nor report, so a copy finds no other student's work in its memory.
Without, it runs each job itself, appends to the file `report`, and answers with an empty line.
"""

import base64
import contextlib
import ctypes
import faulthandler
import gc
import json
import os
import select
import shutil
import signal
from pathlib import Path
from typing import BinaryIO

import psutil
import torch

from autograder.grading.jobs import Job
from autograder.grading.judging import Judge
from autograder.grading.limits import MOST_REPORTED, Limits, family_of, kill, supervise

PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER = 4, 36  # from Linux's prctl.h


def main() -> None:
    # The pipes move out of the way, so that `input()` and `print()` never touch them.
    jobs, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    torch.set_num_threads(1)  # a fork hangs if its parent ever ran a threaded operation

    setup = json.loads(jobs.readline())
    private = {name: base64.b64decode(text) for name, text in setup.pop("private").items()}
    judge = Judge(setup["names"], private, Path.cwd())
    if setup["rehearsal"]:
        judge.rehearse([Job.from_line(line) for line in setup["rehearsal"]], setup["thoroughly"])
    os.dup2(nowhere, 2)  # until here, the runner reports what is written there
    serve = _serve_by_forking if setup["fork"] else _serve_in_place
    serve(judge, Limits(**setup["limits"]), jobs, replies)


def _reply(replies: BinaryIO, *values: object) -> None:
    replies.write(json.dumps(values).encode() + b"\n")
    replies.flush()


def _serve_in_place(judge: Judge, limits: Limits, jobs: BinaryIO, replies: BinaryIO) -> None:
    with Path("report").open("ab") as report:
        _reply(replies)
        for line in jobs:
            # The runner keeps the time. This ends an endless loop if the runner has been killed.
            faulthandler.dump_traceback_later(limits.seconds + 5, exit=True)
            judge.run(Job.from_line(line), report)
            faulthandler.cancel_dump_traceback_later()
            _reply(replies)
    os._exit(0)  # without waiting for any thread that an answer started


def _serve_by_forking(judge: Judge, limits: Limits, jobs: BinaryIO, replies: BinaryIO) -> None:
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)  # a copy may not reach this process's memory or pipes
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # a process that an answer leaves behind is ours
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.collect()
    gc.freeze()  # a copy's collector would touch, and so copy, every page
    scratch, memory = Path.cwd(), psutil.Process().memory_info()
    pipe = select.poll()
    pipe.register(jobs, select.POLLIN)
    _reply(replies)
    while pipe.poll() == [(jobs.fileno(), select.POLLIN)]:
        with os.fdopen(os.memfd_create("report"), "wb") as report:
            if (pid := os.fork()) == 0:
                try:
                    job = Job.from_line(jobs.readline())
                    jobs.close()
                    replies.close()
                    _confine(limits, memory.vms)
                    judge.run(job, report)
                finally:
                    os._exit(0)
            ending = _wait_for(pid, jobs, limits, memory.rss)
            _end_all_children()
            size = min(os.fstat(report.fileno()).st_size, MOST_REPORTED)
            is_clean = _empty(scratch)
            _reply(replies, ending, size, is_clean)
            sent = 0
            while sent < size:
                sent += os.sendfile(replies.fileno(), report.fileno(), sent, size - sent)
    os._exit(0)


def _confine(limits: Limits, address_space: int) -> None:
    """The kernel's own limits: a backstop for what happens between two glances of `supervise`."""
    import resource

    for kind, most in [
        (resource.RLIMIT_AS, address_space + 2 * limits.memory * 10**6),
        (resource.RLIMIT_FSIZE, limits.scratch * 10**6),
        (resource.RLIMIT_CORE, 0),
    ]:
        with contextlib.suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(kind, (most, most))


def _wait_for(pid: int, jobs: BinaryIO, limits: Limits, baseline: int) -> str:
    """Wait until a copy ends, breaks a limit, or has nobody left to work for."""
    events = select.poll()
    events.register(jobs, select.POLLHUP)

    def wait(seconds: float) -> bool:
        for _ in range(int(seconds * 1000)):
            if os.waitpid(pid, os.WNOHANG)[0] or events.poll(1):
                return True
        return False

    return supervise(os.getpid(), wait, limits, baseline)


def _end_all_children() -> None:
    with contextlib.suppress(ChildProcessError):  # there is none left
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                if os.getpid() == 1:  # in the sandbox, one call reaches them all at once
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(-1, signal.SIGKILL)
                else:
                    kill(family_of(os.getpid())[1:])
                os.waitpid(-1, 0)


def _empty(scratch: Path) -> bool:
    """Remove all that a job left. Where that fails, the runner starts a new worker."""
    try:
        scratch.chmod(0o700)
        for path in scratch.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    except (OSError, RecursionError):
        return False
    return True


if __name__ == "__main__":
    main()
