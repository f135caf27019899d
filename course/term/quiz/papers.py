"""The papers, as they were printed. They are in `DIR/quiz/kept.db`, and none is ever removed."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from autograder.errors import GradingError
from course.term.kept import kept_in

FORMAT = 1  # of a stored paper, and of key.csv. Each paper's code starts with it.
FOLDER = "quiz"
LETTERS = "ACDEFHJKMNPRTUVWXY34679"  # none of them looks like another


@dataclass(frozen=True)
class Item:
    """One question of a paper. `autograder.questions.Question` describes the first fields."""

    exercise: str
    kind: str
    code: tuple[str, ...]
    marked: tuple[int, ...]
    given: tuple[str, ...]
    text: str
    answer: str
    working: tuple[str, ...]
    is_own: bool
    why: str  # the code is the reference's, where it could have been the student's
    max_points: float


@dataclass(frozen=True)
class Paper:
    student: str  # their id, or "spare 1"
    name: str
    items: tuple[Item, ...]
    basis: str = ""  # a fingerprint of what it was made from
    is_spare: bool = False

    @cached_property
    def code(self) -> str:
        """It is on the paper and in the key. A spreadsheet takes it for no number and no date."""
        about = ascii([self.student, self.basis, *map(asdict, self.items)])
        digest = hashlib.sha256(about.encode()).digest()
        return f"Q{FORMAT}-" + "".join(LETTERS[byte % len(LETTERS)] for byte in digest[:6])

    @property
    def max_points(self) -> float:
        return round(sum(item.max_points for item in self.items), 6)

    @property
    def answers(self) -> tuple[str, ...]:
        return computed_answers(self.items)


def computed_answers(items: Iterable[Item]) -> tuple[str, ...]:
    """What a neighbour could copy. An explanation has no one wording."""
    return tuple(item.answer for item in items if item.kind != "explain")


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists."""
    return {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}


def read_papers(folder: Path) -> dict[str, Paper]:
    """By their codes, from the oldest to the newest."""
    with kept_in(folder, create=False) as kept:
        stored = kept.all("paper").values()
    papers: dict[str, Paper] = {}
    for fields in stored:
        if fields.pop("format") > FORMAT:
            raise GradingError(f"The papers in {folder} need a later release of decoder-course.")
        items = (Item(**_with_tuples(item)) for item in fields.pop("items"))
        code, paper = fields.pop("code"), Paper(**fields, items=tuple(items))
        vars(paper)["code"] = code  # as printed, however a later release would work it out
        papers.pop(code, None)  # one that was made again is the newest
        papers[code] = paper
    return papers


def add_papers(folder: Path, papers: list[Paper]) -> None:
    """Store all of them, or none."""
    with kept_in(folder) as kept:
        for number, paper in enumerate(papers, len(kept.all("paper"))):
            kept.put(
                "paper", f"{number:08}", {"format": FORMAT, "code": paper.code} | asdict(paper)
            )
        kept.save()


def shares(total: float, count: int) -> list[float]:
    """The points of each question: whole ones if possible, such as 7, 7 and 6 of 20."""
    unit = 1 if total >= count and total == int(total) else 0.01
    each, left = divmod(max(count, round(total / unit)), count)
    return [round((each + (place < left)) * unit, 2) for place in range(count)]
