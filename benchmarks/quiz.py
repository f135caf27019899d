"""A class's quiz papers, beside `grade` of the same homework: `python -m benchmarks.quiz`.

Each time is that of a whole command. Every notebook differs from every other.
"""

import argparse
import tempfile
from pathlib import Path

import psutil

from benchmarks.common import COMMAND, print_header, print_row
from benchmarks.grading import timed
from benchmarks.term import HOMEWORKS, SETTINGS, course_root
from decoder_course.sandbox import Sandbox
from tests.support import quiz


def measure(folder: Path, lessons: list[str], size: int) -> bool:
    """Whether the papers took no longer than grading."""
    root = course_root(folder / str(len(lessons)), lessons, size)
    root.settings(SETTINGS, "written = 4\nquiz = 6", lessons)
    root.write("quiz-secret.txt", "the same exercises in every run")
    graded = timed([*COMMAND, "grade", "hw1", "hw1.zip", "--sheet", "worksheet.csv"], root.path)
    made, again = (timed([*COMMAND, "quiz", "hw1"], root.path) for _ in range(2))
    papers = [paper for paper in quiz.papers(root).values() if not paper.is_spare]
    if len(papers) != size:
        raise SystemExit(f"There are {len(papers)} papers for {size} students.")
    own = sum(any(item.is_own for item in paper.items) for paper in papers)
    share = f"{made.seconds:.1f} ({made.seconds / graded.seconds:.2f}x)"
    cells = [len(lessons), size, f"{graded.seconds:.1f}", share, f"{again.seconds:.1f}", own]
    keys = len({paper.answers for paper in papers})
    print_row([*cells, keys, f"{graded.other_load}; {made.other_load}"])
    return made.seconds <= graded.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--homeworks", nargs="*", choices=HOMEWORKS, default=list(HOMEWORKS))
    parser.add_argument("--students", type=int, default=300)
    options = parser.parse_args()
    print(f"{psutil.cpu_count()} cores; sandbox: {Sandbox.best().name}")
    times = ["`grade`, s", "`quiz`, s", "`quiz` again, s"]
    print_header("Lessons", "Students", *times, "With own code", "Different keys", "Other load")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(Path(folder), HOMEWORKS[n], options.students) for n in options.homeworks]
    if not all(met):
        raise SystemExit("The papers took longer than grading.")


if __name__ == "__main__":
    main()
