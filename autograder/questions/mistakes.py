"""The reference with one known mistake in it, fragment by fragment beside the right code."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autograder.checks import Exercise, Mistake
from autograder.checks.editing import apply_edits, source_of
from autograder.questions.fragments import Fragment, fragments_of
from autograder.questions.listing import Listing, listings_of
from autograder.questions.question import Unfit
from autograder.questions.subject import Subject

MOST_CHANGED = 2  # statements


@dataclass(frozen=True)
class Fault:
    """A known mistake: each statement that it changes, with the right one, and the right code."""

    mistake: Mistake
    changes: tuple[tuple[ast.stmt, ast.stmt], ...]
    right: Fragment

    @property
    def lines(self) -> list[int]:
        return [line for wrong, _ in self.changes for line in lines_of(wrong)]


def known_edits(exercise: Exercise) -> list[tuple[Mistake, Mapping[str, str]]]:
    """The known mistakes that are small edits to the reference."""
    codes = [(mistake, code) for mistake in exercise.mistakes for code in mistake.code]
    return [(m, c) for m, c in codes if isinstance(c, Mapping) and len(c) <= MOST_CHANGED]


def faulty_fragments(
    subject: Subject, mistake: Mistake, edits: Mapping[str, str]
) -> Iterator[tuple[Fragment, Fault]]:
    """Each fragment that holds a mistake. It must change statements, and add none."""
    exercise, right = subject.exercise, {listing.title: listing for listing in subject.listings}
    source = "\n".join(map(source_of, [*exercise.helpers, exercise.reference]))
    try:
        listings = listings_of(apply_edits(source, edits))
    except (ValueError, SyntaxError, Unfit):
        return
    changed = [x for x in listings if x.title not in right or x.lines != right[x.title].lines]
    if len(changed) == 1 and changed[0].title in right:
        yield from _beside(changed[0], right[changed[0].title], mistake)


def _beside(wrong: Listing, right: Listing, mistake: Mistake) -> Iterator[tuple[Fragment, Fault]]:
    ours, theirs = _statements(wrong), _statements(right)
    if [each.col_offset for each in ours] != [each.col_offset for each in theirs]:
        return
    pairs = list(zip(ours, theirs, strict=True))
    changes = tuple((a, b) for a, b in pairs if own_line(a) != own_line(b))
    if not 0 < len(changes) <= MOST_CHANGED:
        return
    if any(re.search(r"\bif (True|False)\b", own_line(changed)) for changed, _ in changes):
        return  # it behaves as a mistake does, but nobody would write it
    twin: dict[ast.AST, ast.AST] = {}
    for pair in changes:
        _match(*pair, twin)
    partner = dict(pairs)
    for fragment in fragments_of(wrong):
        if any(fragment.first <= changed.lineno <= fragment.last for changed, _ in changes):
            is_in_a_change = any(fragment.at is changed for changed, _ in changes)
            asked = twin.get(fragment.asked) if is_in_a_change else fragment.asked
            if isinstance(asked, ast.expr):
                statements = tuple(partner[each] for each in fragment.statements)
                other = Fragment(right, statements, asked, fragment.at and partner[fragment.at])
                yield fragment, Fault(mistake, changes, other)


def lines_of(statement: ast.stmt) -> range:
    """Those of an `if` or a loop are without its body."""
    body = getattr(statement, "body", None)
    return range(statement.lineno, body[0].lineno if body else (statement.end_lineno or 0) + 1)


def own_line(statement: ast.stmt) -> str:
    """A statement on one line: of an `if` or a loop, without the body."""
    return ast.unparse(statement).partition("\n")[0]


def _statements(listing: Listing) -> list[ast.stmt]:
    found = [node for node in ast.walk(listing.node) if isinstance(node, ast.stmt)]
    return sorted(found, key=lambda node: node.lineno)


def _match(wrong: ast.AST, right: ast.AST, twin: dict[ast.AST, ast.AST]) -> None:
    """Pair the nodes that play the same part, down to where the two trees differ in form."""
    twin[wrong] = right
    ours, theirs = list(ast.iter_child_nodes(wrong)), list(ast.iter_child_nodes(right))
    if type(wrong) is type(right) and len(ours) == len(theirs):
        pairs = list(zip(ours, theirs, strict=True))
        differing = sum(ast.dump(a) != ast.dump(b) for a, b in pairs)
        if isinstance(wrong, ast.stmt) or differing <= 1:
            for a, b in pairs:
                _match(a, b, twin)
