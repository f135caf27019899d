"""Quiz questions for a reader who runs no code, and that reader's score.

python -m benchmarks.questions --out DIR --seed 1        # questions.txt, and key.txt apart
python -m benchmarks.questions --out DIR --score ANSWERS  # a file of `number: answer` lines
"""

import argparse
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from random import Random

from autograder.questions.notation import is_right
from autograder.questions.question import Question

INTRODUCTION = """\
Answer each question with a pencil, and run no code. `>` marks the lines that a question is about.
Write one line for each, as in `7: [[1, 2], [3, 4]]` or `8: (2, 5, 3)`.
"""


def drawn(count: int, seed: int) -> Iterator[Question]:
    """The lessons take turns. Every other trace question is on a right answer from the bank."""
    from autograder import catalogue
    from autograder.questions.asking import ask, can_ask
    from tests.bank.labels import answers

    rng, by_lesson, bank = Random(seed), defaultdict(list), defaultdict(list)
    for exercise in catalogue.exercises().values():
        by_lesson[exercise.lesson].append(exercise)
    for answer in answers():
        bank[answer.exercise] += [answer.piece] * answer.is_right
    lessons = cycle(rng.sample(list(by_lesson), len(by_lesson)))
    for number in range(count):
        kind, exercises = ("trace", "mistake")[number % 2], by_lesson[next(lessons)]
        exercise = next(e for e in rng.sample(exercises, len(exercises)) if can_ask(e, kind))
        piece = rng.choice(bank[exercise.name] or [None]) if number % 4 == 0 else None
        yield ask(exercise.name, kind, f"{seed} {number}", piece)


def printed(number: int, question: Question) -> str:
    whose = "your code" if question.is_own else "the course's code"
    lines = [f"Question {number}. {question.exercise}: {whose}", "", *question.numbered_code()]
    lines += ["", "Given:", *(f"      {line}" for line in question.given), ""]
    return "\n".join([*lines, textwrap.fill(question.text, 100, break_on_hyphens=False), ""])


def write(folder: Path, count: int, seed: int) -> None:
    questions = dict(enumerate(drawn(count, seed), 1))
    pages = [INTRODUCTION, *(printed(*each) for each in questions.items())]
    key = "".join(f"{number}: {question.answer}\n" for number, question in questions.items())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "questions.txt").write_text(f"\n{'-' * 100}\n".join(pages), encoding="utf-8")
    (folder / "key.txt").write_text(key, encoding="utf-8")
    own = sum(question.is_own for question in questions.values())
    print(f"{count} questions in {folder}, of which {own} are on answers from the bank.")


def score(key_file: Path, answers_file: Path) -> None:
    key, given = numbered_lines(key_file), numbered_lines(answers_file)
    differing = [number for number in key if not is_right(given.get(number, ""), key[number])]
    for number in differing:
        print(f"{number}: the key has {key[number]}, and the reader {given.get(number, 'nothing')}")
    print(f"{len(key) - len(differing)} of {len(key)} agree with the key.")


def numbered_lines(path: Path) -> dict[int, str]:
    found = re.findall(r"^[ \t]*(\d+)[ \t]*:(.*)$", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {int(number): text.strip() for number, text in found}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, required=True, help="the folder of questions and key")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--score", type=Path, metavar="ANSWERS", help="compare with DIR/key.txt")
    options = parser.parse_args(arguments)
    if options.score is None:
        write(options.out, options.count, options.seed)
    elif missing := [p for p in (options.out / "key.txt", options.score) if not p.is_file()]:
        parser.error(f"{missing[0]} is not a file")
    else:
        score(options.out / "key.txt", options.score)


if __name__ == "__main__":
    main()
