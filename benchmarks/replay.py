"""Whether marks can be trusted, and what a set-up cell costs: `python -m benchmarks.replay`."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.common import ROOT, Stopwatch, print_header, print_row
from course import material
from tests.support import classroom, habits
from tests.support.notebooks import cell, insert, save, solved

RIGHT = tuple(name for name, habit in habits.HABITS.items() if habit.works)
SET_UP = """import time
{imports}
started = time.perf_counter()
pieces = begin("11_generation")
print(time.perf_counter() - started, len(pieces.mine), len(pieces.from_reference))"""


def marks(folder: Path, lesson: str) -> dict[str, list[tuple[float, float]]]:
    out = Path(tempfile.mkdtemp(dir=folder.parent))
    results = classroom.grade(folder, out, lesson).values()
    return {r.student: [(m.points, m.max_points) for m in r.marks] for r in results}


def right_notebooks(folder: Path) -> None:
    """Each habit that works in a kernel, alone and in seeded mixes."""
    students = {f"alone-{n}": {classroom.ALL[n % 4]: [name]} for n, name in enumerate(RIGHT)}
    students |= {f"mix-{seed}": habits.mix(seed, RIGHT) for seed in range(90 - len(RIGHT))}
    for student, chosen in students.items():
        classroom.write(folder / student, habits.with_habits(chosen))
    found = marks(folder, classroom.LESSON)
    lost = [name for name, own in found.items() if any(got < most for got, most in own)]
    print(f"\nRight notebooks that lose a point: {len(lost)} of {len(found)}.", *lost)


def steadiness(folder: Path, times: int, load: int) -> None:
    """A class of lesson 05 with a sleeper in it, and answers to lesson 13 that are nearly right."""
    for number in range(10):
        notebook, _ = classroom.ordinary(number)
        classroom.write(folder / "05" / f"s{number}", {"a.ipynb": classroom.saved(notebook)})
    naps = classroom.starting_with("causal_mask", "time.sleep(NAPS.pop() if NAPS else 0)")
    sleeper = insert(classroom.solved(causal_mask=naps), "import time\nNAPS = [11]", after="setup")
    classroom.write(folder / "05" / "sleeper", {"a.ipynb": classroom.saved(sleeper)})
    for tolerance in ("1e-1", "1e-2", "1e-3", "1e-6"):
        notebook = solved("13_break_it")
        answer = cell(notebook, "ignores_source")
        answer.source = answer.source.replace("1e-4", tolerance)
        classroom.write(folder / "13" / tolerance, {"a.ipynb": classroom.saved(notebook)})

    def both() -> str:
        return repr([marks(folder / "05", classroom.LESSON), marks(folder / "13", "13_break_it")])

    runs = [both() for _ in range(times)]
    print(f"\nOf {times} runs on 15 notebooks, {runs.count(runs[0])} gave the first run's marks.")
    with ExitStack() as stack:
        for _ in range(load):
            spinner = subprocess.Popen(
                [sys.executable, "-c", "while True: pass"], start_new_session=True
            )
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        watch, busy = Stopwatch(), both()
        how = f"in {watch.seconds():.0f} s, at a load of {os.getloadavg()[0]:.0f}"
    print(
        f"Beside {load} endless loops, {how}: {'the same' if busy == runs[0] else 'OTHER'} marks."
    )


def set_up_cell(folder: Path) -> None:
    for lesson in material.lesson_names():
        save(solved(lesson), folder)
    source = cell(solved("11_generation"), "setup").source
    code = SET_UP.format(imports=source[: source.index("pieces = ")])
    env = os.environ | {"XDG_CACHE_HOME": str(folder / ".cache"), "PYTHONPATH": str(ROOT)}
    print_header("Lesson 11's set-up cell", "Seconds beyond its imports", "Own", "The reference's")
    for run in ("First", "Second", "Third"):
        command = [sys.executable, "-c", code]
        said = subprocess.check_output(command, cwd=folder / "11_generation", env=env, text=True)
        seconds, *counts = said.split()
        print_row([run, f"{float(seconds):.2f}", *counts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=20)
    parser.add_argument("--load", type=int, default=14)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        set_up_cell(Path(folder, "course"))
        right_notebooks(Path(folder, "right"))
        steadiness(Path(folder, "steady"), options.times, options.load)


if __name__ == "__main__":
    main()
