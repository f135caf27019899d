"""The question that a person marks: explain one line."""

import ast
import inspect
from random import Random

from autograder.checks.editing import source_of
from autograder.questions.listing import Listing, unparsed
from autograder.questions.mistakes import own_line
from autograder.questions.question import MOST_LINES, NoQuestion, Question
from autograder.questions.subject import Subject
from autograder.questions.wording import lines_in_words

CHOICES = 3  # the line is one of so many that do the most


def explain(subject: Subject, rng: Random) -> Question:
    """A line that computes something, and that the lesson did not give."""
    exercise = subject.exercise
    given = _given_lines(source_of(exercise.reference))
    lines = [
        (listing, node)
        for listing in subject.listings
        for node in ast.walk(listing.node)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Return | ast.Expr)
        and _substance(listing, node)
        and own_line(node) not in given
    ]
    if not lines:
        raise NoQuestion(f"{exercise.name} has no line to explain.")
    lines.sort(key=lambda line: -_substance(*line))
    best = [line for line in lines[:CHOICES] if 2 * _substance(*line) >= _substance(*lines[0])]
    listing, node = rng.choice(best)
    last = node.end_lineno or node.lineno
    shown = listing.excerpt(node.lineno, last, MOST_LINES)
    marked = tuple(new for new, old in enumerate(shown, 1) if node.lineno <= old <= last)
    text = (
        f"Explain {lines_in_words(marked[0], marked[-1])} in one or two sentences. "
        f"Say what happens there, and why `{exercise.name}` needs it."
    )
    purpose = " ".join((inspect.getdoc(exercise.reference) or "").partition("\n\n")[0].split())
    answer = (
        f"Says what `{unparsed(node)[0]}` does, in words and not as code read aloud, "
        f"and how that serves the task: {purpose}"
    )
    code, working = tuple(shown.values()), exercise.hints[1:]
    return Question(
        exercise.name, "explain", code, marked, (), text, answer, working, subject.is_own
    )


def _substance(listing: Listing, statement: ast.stmt) -> float:
    """How much a statement does. Making layers counts for little, and printing for nothing."""
    if own_line(statement).startswith(("print(", "super(")):
        return 0
    kinds = ast.Call | ast.BinOp | ast.AugAssign | ast.Subscript | ast.Compare | ast.comprehension
    count = min(4, sum(isinstance(node, kinds) for node in ast.walk(statement)))
    return count / 10 if listing.node.name == "__init__" else count


def _given_lines(source: str) -> set[str]:
    marked = {n for n, line in enumerate(source.split("\n"), 1) if line.endswith("# given")}
    given = [
        n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.stmt) and n.lineno in marked
    ]
    return {own_line(n) for top in given for n in ast.walk(top) if isinstance(n, ast.stmt)}
