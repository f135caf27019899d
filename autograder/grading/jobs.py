"""What goes to the process that runs a student's code, and what comes back. Both are JSON."""

import json
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from autograder.grading.scheme import Test
from autograder.notebooks import Answer

MOST_BLOCKS, MOST_CHARACTERS, MOST_CELLS = 20, 3_000, 10


@dataclass(frozen=True)
class Job:
    """One exercise's answer, and the test cells to try it on."""

    answer: Answer
    tests: list[Test]
    as_written: bool = False  # built on the student's own earlier answers, not on the reference's
    private: bool = False  # with the private cases; nothing that it says is shown to anyone
    token: str = field(default_factory=lambda: secrets.token_hex(8))  # each verdict repeats it

    def line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "Job":
        fields = json.loads(line)
        answer, tests = Answer.from_dict(fields["answer"]), [Test(**t) for t in fields["tests"]]
        return cls(**fields | {"answer": answer, "tests": tests})


@dataclass
class Verdict:
    """One test cell's outcome.

    A block has a `kind` (text, strong, code or tables) and its `text`. One of tables also has
    `tables`: a title and rows for each, where a cell is its text and whether it differs.
    """

    grade_id: str
    share: float = 0  # of the cell's points
    attempted: bool = True
    mistakes: list[str] = field(default_factory=list)
    blocks: list[dict[str, Any]] = field(default_factory=list)
    flag: str = ""  # a key of marking.FLAGS
    stopped: bool = False  # the process that was to give it broke a limit, or crashed

    @classmethod
    def saying(cls, grade_id: str, words: str, **fields: Any) -> "Verdict":
        return cls(grade_id, blocks=[{"kind": "text", "text": words}], **fields)


def read_verdicts(report: bytes, job: Job) -> Iterator[Verdict]:
    """The verdicts in a job's report. A student's code may have written it, so none is trusted."""
    for line in report.splitlines():
        try:
            token, fields = json.loads(line)
            verdict = Verdict(
                str(fields["grade_id"]),
                float(fields["share"]),
                bool(fields["attempted"]),
                [_text(mistake) for mistake in fields["mistakes"][:MOST_BLOCKS]],
                [_block(block) for block in fields["blocks"][:MOST_BLOCKS]],
                str(fields["flag"]),
            )
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            continue
        if token == job.token and 0 <= verdict.share <= 1:
            yield verdict


def _block(block: dict[str, Any]) -> dict[str, Any]:
    clean: dict[str, Any] = {"kind": _text(block["kind"]), "text": _text(block["text"])}
    if clean["kind"] == "tables":
        clean["tables"] = [[_text(title), _rows(rows)] for title, rows in block["tables"][:2]]
    return clean


def _rows(rows: list[Any]) -> list[Any]:
    return [[[_text(v), bool(mark)] for v, mark in row[:MOST_CELLS]] for row in rows[:MOST_CELLS]]


def _text(value: object) -> str:
    """Text of a bounded length, without the control characters that a terminal would obey."""
    text = str(value)[:MOST_CHARACTERS]
    return "".join(c if c.isprintable() or c in "\n\t\u200c\u200d" else " " for c in text)
