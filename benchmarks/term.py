"""A homework from Moodle's download, graded and then graded again: `python -m benchmarks.term`.

Each time is that of a whole command. Every notebook differs from every other, and is replayed.
"""

import argparse
import tempfile
from pathlib import Path

import psutil

from benchmarks.common import COMMAND, print_header, print_row
from benchmarks.grading import timed
from decoder_course.sandbox import Sandbox
from tests.support import classroom, term

HOMEWORKS = {"one": ["05_masks"], "three": ["04_attention", "05_masks", "06_multi_head"]}
SETTINGS = 'roster = "roster.csv"\nmarkers = ["a", "b", "c"]\nlate = { percent_per_day = 10 }'


def course_root(folder: Path, lessons: list[str], size: int) -> term.Root:
    root, class_ = term.Root(folder), term.people(*[None] * size)
    for person in class_:
        for lesson in lessons:
            notebook, _ = classroom.ordinary(person.number, lesson)
            for cell in notebook.cells:
                if cell.metadata.decoder_course.role == "written":
                    cell.source = f"Student {person.number} has **this** to say of $e^x$. " * 8
            person.files[f"{lesson}.ipynb"] = classroom.saved(notebook)
    root.enrol(class_)
    root.settings(SETTINGS, "written = 4", lessons)
    root.write("hw1.zip", term.zipped(term.moodle_files(class_)))
    root.write("worksheet.csv", term.worksheet(class_))
    return root


def measure(folder: Path, lessons: list[str], size: int) -> None:
    root = course_root(folder / f"{len(lessons)}-{size}", lessons, size)
    command = [*COMMAND, "grade", "hw1"]
    whole = [*command, "hw1.zip", "--sheet", "worksheet.csv"]
    first, again = timed(whole, root.path, weigh=True), timed(whole, root.path)
    term.mark(root / "marks/hw1", lambda answer: ([1, 1, 0, 1], "Read."))
    marked = timed(command, root.path)
    if set(root.column("final").values()) != {"yes"}:
        raise SystemExit("Some marks are not final.")
    share = f"{again.seconds:.1f} (1/{first.seconds / again.seconds:.0f})"
    cells = [len(lessons), size, f"{first.seconds:.1f}", share, f"{marked.seconds:.1f}"]
    print_row([*cells, f"{first.megabytes:.0f}", first.other_load])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homeworks", nargs="*", choices=HOMEWORKS, default=list(HOMEWORKS))
    parser.add_argument("--sizes", type=int, nargs="*", default=[120, 1_200])
    options = parser.parse_args()
    print(f"{psutil.cpu_count()} cores; sandbox: {Sandbox.best().name}")
    times = ["First run, s", "Again, s", "After marking, s"]
    print_header("Lessons", "Students", *times, "Peak MB", "Other load")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.homeworks:
            for size in options.sizes:
                measure(Path(folder), HOMEWORKS[name], size)


if __name__ == "__main__":
    main()
