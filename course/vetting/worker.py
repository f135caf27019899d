"""The process that checks saved answers. It notes each one as it starts, then its verdict."""

import faulthandler
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import psutil
import torch

from autograder import evaluate, warm_up
from autograder.notebooks import Answer, AnswerError, load
from autograder.notebooks.pieces import earlier_pieces
from course.vetting import FAILED, NOT_ATTEMPTED, PASSED


def main(job_file: Path, results_file: Path, alarm_file: Path) -> None:
    job = json.loads(job_file.read_text(encoding="utf-8"))
    torch.set_num_threads(1)
    warm_up()
    threading.Thread(target=_watch_memory, args=[job["memory"]], daemon=True).start()
    own: dict[str, Any] = {}
    with results_file.open("a", 1, encoding="utf-8") as results, alarm_file.open("wb") as alarm:
        for answer in map(Answer.from_dict, job["answers"]):
            print(json.dumps([answer.name, ""]), file=results)
            # This timer runs outside Python, where no `except` and no long call into C can stop it.
            faulthandler.dump_traceback_later(job["seconds"], file=alarm, exit=True)
            verdict = _verdict(answer, own, known_to_pass=answer.name in job["verdicts"])
            print(json.dumps([answer.name, verdict]), file=results)
    os._exit(0)  # without waiting for any thread that an answer started


def _verdict(answer: Answer, own: dict[str, Any], known_to_pass: bool) -> str:
    try:
        candidate = load(answer, earlier_pieces(answer.name, own))
    except AnswerError as error:
        return str(error)
    if not known_to_pass and not (report := evaluate(answer.name, candidate)).passed:
        return FAILED if report.attempted else NOT_ATTEMPTED
    own[answer.name] = candidate
    return PASSED


def _watch_memory(allowance: int) -> None:
    process = psutil.Process()
    limit = process.memory_info().rss + allowance
    while process.memory_info().rss < limit:
        time.sleep(0.05)
    os._exit(1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
