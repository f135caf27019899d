"""A question, as it is printed."""

from dataclasses import dataclass

KINDS = ("trace", "mistake", "explain")
MOST_LINES = 16
MOST_GIVEN = 8
WIDEST = 90  # characters in a line of code or of input


@dataclass(frozen=True)
class Question:
    """It holds only text, numbers and tuples, so that it can leave a process as JSON."""

    exercise: str
    kind: str  # one of KINDS
    code: tuple[str, ...]  # the lines to print, numbered from 1
    marked: tuple[int, ...]  # the lines that the question speaks of
    given: tuple[str, ...]  # the inputs, as monospace lines
    text: str  # plain text, in which `backticks` mark code
    answer: str  # one line; for "explain", what a marker should look for
    working: tuple[str, ...]
    is_own: bool  # the code is the student's, and not the reference's

    def numbered_code(self) -> list[str]:
        """The code with its line numbers, and a `>` before each marked line."""
        return [
            f"{'>' if number in self.marked else ' '}{number:>3}  {line}"
            for number, line in enumerate(self.code, 1)
        ]


class NoQuestion(ValueError):
    """The code gives no question of this kind that a pencil can answer."""


class Unfit(Exception):
    """These inputs make no fair question. Others may."""


class NeverFit(Unfit):
    """These lines make no fair question, whatever the inputs."""
