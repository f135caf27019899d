"""Run lesson 10's own training cells on several seeds. The target: 95% of the validation set.

The code and the settings are read from the solution notebook, so there is no second copy of them.
"""

import argparse
import contextlib
import io
import tempfile
import time
from collections.abc import Callable
from typing import Any

import nbformat
from nbformat import NotebookNode

from benchmarks.common import Stopwatch, print_header, print_row
from course import material
from decoder_models import hardware


def run(cells: list[NotebookNode], wanted: Callable[[Any], bool], names: dict[str, Any]) -> None:
    """Run the cells whose metadata is wanted, quietly, and away from any student's notebooks."""
    with (
        tempfile.TemporaryDirectory() as empty,
        contextlib.chdir(empty),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        for cell in cells:
            if wanted(cell.metadata):
                exec(cell.source, names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="in place of the lesson's own number")
    arguments = parser.parse_args()

    cells = nbformat.read(material.solution_path("10_training"), as_version=4).cells
    lesson: dict[str, Any] = {}
    run(cells, lambda cell: cell.decoder_course.role in ("setup", "answer"), lesson)
    run(cells, lambda cell: "settings" in cell.get("tags", []), lesson)
    lesson["STEPS"] = arguments.steps or lesson["STEPS"]

    print(hardware.describe(hardware.choose_device(), hardware.PRECISIONS["float32"]))
    print_header("seed", "steps", "seconds", "CPU seconds", "other load", "validation", "test")
    for seed in range(arguments.seeds):
        lesson["SEED"] = seed
        watch, cpu_started = Stopwatch(), time.process_time()
        run(cells, lambda cell: "training" in cell.get("tags", []), lesson)
        cost = f"{watch.seconds():.1f}", f"{time.process_time() - cpu_started:.1f}"
        load = watch.other_load()
        data, model = lesson["data"], lesson["model"]
        right = (data.accuracy(model, pairs) for pairs in (data.validation, data.held_out))
        print_row([seed, lesson["STEPS"], *cost, load, *(f"{share:.1%}" for share in right)])


if __name__ == "__main__":
    main()
