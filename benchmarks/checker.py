"""The checker's accuracy and speed: `python -m benchmarks.checker [--tuned] [--part N]`.

It judges the held-out answers, or with `--tuned` those that the checks are tuned against.
"""

import argparse
import statistics
import time

from autograder import Report, evaluate
from autograder.catalogue import exercises
from autograder.checks.editing import edited
from course import material, routes
from tests.bank.labels import Labelled, answers

Judged = list[tuple[Labelled, Report]]


def timed(exercise: str, piece: object) -> tuple[float, Report]:
    start = time.perf_counter()
    report = evaluate(exercise, piece)
    return time.perf_counter() - start, report


def share(title: str, hits: Judged, among: Judged, show_misses: bool = False) -> None:
    print(f"{title}: {len(hits)} of {len(among)} ({len(hits) / len(among):.1%})")
    for answer, report in (item for item in among if show_misses and item not in hits):
        print(f"    {answer}, line {report.line}: {answer.mistakes or answer.unlisted}")


def speed(title: str, seconds: dict[object, float]) -> None:
    slowest, median = max(seconds, key=seconds.__getitem__), statistics.median(seconds.values())
    print(f"Seconds for {title}: median {median:.3f}, worst {seconds[slowest]:.2f} ({slowest})")


def main(tuned: bool, part: int | None) -> None:
    lessons = material.lesson_names()
    lessons = list(routes.parts(lessons).values())[part - 1] if part else lessons
    chosen = {name: each for name, each in exercises().items() if each.lesson in lessons}
    retyped = {name: edited(each.reference, {}) for name, each in chosen.items()}
    for name, piece in retyped.items():  # torch loads some of itself on first use
        evaluate(name, piece)
    speed("a passing check", {name: timed(name, piece)[0] for name, piece in retyped.items()})
    bank = [answer for answer in answers(not tuned) if answer.exercise in chosen]
    results = {answer: timed(answer.exercise, answer.piece) for answer in bank}
    speed("a failing check", {a: s for a, (s, report) in results.items() if not report.passed})

    right = [(a, report) for a, (_, report) in results.items() if a.is_right]
    wrong = [(a, report) for a, (_, report) in results.items() if not a.is_right]
    lined = [(a, r) for a, r in wrong if r.line]
    named = [(a, r) for a, r in wrong if r.proven]
    share("Right answers accepted", [(a, r) for a, r in right if r.passed], right, True)
    share("Wrong answers caught", [(a, r) for a, r in wrong if not r.passed], wrong, True)
    share("With a line", lined, wrong)
    share("True lines", [(a, r) for a, r in lined if a.is_marked_at(r.line)], lined, True)
    share("With a name as a fact", named, wrong)
    either = [(a, r) for a, r in wrong if r.proven or a.is_marked_at(r.line)]
    share("With a true line, or a name as a fact", either, wrong, True)
    print("Whether a name is true takes reading. Each label, and then what was said:")
    for answer, report in named:
        said = [mistake.says for mistake in report.diagnoses if mistake.id in report.proven]
        print(f"    {answer}: {answer.mistakes or answer.unlisted}", *said, sep="\n        ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--part", type=int, choices=[1, 2])
    main(**vars(parser.parse_args()))
