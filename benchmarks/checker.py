"""The checker's accuracy and speed on the bank: `python -m benchmarks.checker`."""

import statistics
import time

from autograder import Report, evaluate
from autograder.catalogue import exercises
from tests.bank.labels import Labelled, answers

Judged = list[tuple[Labelled, Report]]


def share(title: str, hits: Judged, among: Judged, show: Judged) -> None:
    print(f"{title}: {len(hits)} of {len(among)} ({len(hits) / len(among):.1%})")
    for answer, report in show:
        print(f"    {answer}: labelled {answer.mistakes or answer.unlisted!r}, {report.mistakes}")


def main() -> None:
    for name, exercise in exercises().items():  # torch loads some of itself on first use
        evaluate(name, exercise.reference)
    judged: Judged = []
    seconds = {}
    for answer in answers():
        start = time.perf_counter()
        judged.append((answer, evaluate(answer.exercise, answer.piece)))
        seconds[answer] = time.perf_counter() - start

    right = [(a, r) for a, r in judged if a.is_right]
    wrong = [(a, r) for a, r in judged if not a.is_right]
    listed = [(a, r) for a, r in wrong if a.mistakes]
    found = [(a, r) for a, r in listed if set(a.mistakes) & set(r.mistakes[:2])]
    for title, hits, among in [
        ("Right answers accepted", [(a, r) for a, r in right if r.passed], right),
        ("Wrong answers caught", [(a, r) for a, r in wrong if not r.passed], wrong),
        ("A listed mistake among the first two ids", found, listed),
    ]:
        share(title, hits, among, show=[item for item in among if item not in hits])
    # The labels know only the listed ids, so whether another name is true takes reading.
    other = [(a, r) for a, r in wrong if r.mistakes and r.mistakes[0] not in a.mistakes]
    share("A first id that is not in the label, to be read", other, wrong, show=other)

    slowest = max(seconds, key=seconds.__getitem__)
    median = statistics.median(seconds.values())
    print(f"Seconds a check: median {median:.3f}, worst {seconds[slowest]:.2f} ({slowest})")


if __name__ == "__main__":
    main()
