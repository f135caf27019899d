"""What a test cell earned. It comes from a process that ran a student's code, so it is checked."""

from dataclasses import dataclass, field
from typing import Any

MOST_BLOCKS, MOST_CHARACTERS, MOST_CELLS = 20, 3_000, 10
TOO_SLOW, KILLED = "TooSlow", "Killed"  # the errors of an answer that broke a limit


@dataclass
class Verdict:
    """One test cell's outcome.

    A block has a `kind` (text, strong, code or tables) and its `text`. One of tables also has
    `tables`: a title and rows for each, where a cell is its text and whether it differs.
    """

    share: float = 0  # of the cell's points
    attempted: bool = True
    mistakes: list[str] = field(default_factory=list)
    blocks: list[dict[str, Any]] = field(default_factory=list)
    error: str = ""  # the kind of exception that stopped the answer, or of limit that it broke
    stood_in: list[str] = field(default_factory=list)  # failed answers that the reference replaced

    @property
    def passed(self) -> bool:
        return self.share == 1

    @classmethod
    def saying(cls, words: str, **fields: Any) -> "Verdict":
        return cls(blocks=[{"kind": "text", "text": words}], **fields)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Verdict":
        """The inverse of `vars`. It raises, or else each field has its type and a bounded size."""
        if not 0 <= (share := float(fields["share"])) <= 1:
            raise ValueError(share)
        return cls(
            share,
            bool(fields["attempted"]),
            [plain_text(mistake) for mistake in fields["mistakes"][:MOST_BLOCKS]],
            [_block(block) for block in fields["blocks"][:MOST_BLOCKS]],
            plain_text(fields["error"]),
            [plain_text(name) for name in fields["stood_in"][:MOST_BLOCKS]],
        )


def plain_text(value: object) -> str:
    """Text of a bounded length, without the control characters that a terminal would obey."""
    text = str(value)[:MOST_CHARACTERS]
    return "".join(c if c.isprintable() or c in "\n\t\u200c\u200d" else " " for c in text)


def _block(block: dict[str, Any]) -> dict[str, Any]:
    clean: dict[str, Any] = {key: plain_text(block[key]) for key in ("kind", "text")}
    if clean["kind"] == "tables":
        clean["tables"] = [[plain_text(title), _rows(rows)] for title, rows in block["tables"][:2]]
    return clean


def _rows(rows: list[Any]) -> list[Any]:
    corner = (row[:MOST_CELLS] for row in rows[:MOST_CELLS])
    return [[[plain_text(value), bool(mark)] for value, mark in row] for row in corner]
