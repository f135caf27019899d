"""The evidence for a line, strongest first. No line is better than a wrong one."""

import ast
import linecache
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType
from typing import Any

import reference
from autograder.checks import Afterwards, Exercise, KeepsInputs, Refusal
from autograder.checks.answer import Answer
from autograder.checks.editing import apply_edits, edited, source_of
from autograder.checks.finding import Finding, first_finding
from autograder.locating.comparison import Comparison
from autograder.locating.conventions import first_to_break
from autograder.locating.culprits import culprit, odd_size, unused
from autograder.locating.likeness import like_the_mistake
from autograder.locating.mending import changed_pieces, forgetful_pieces
from autograder.locating.program import NoSource, Program, functions_in
from autograder.locating.sites import Site
from autograder.locating.steps import Step
from autograder.locating.tracing import Trace
from autograder.rebind import functions_of

MENDABLE = "A small change there gets past this failure."
STOPS = "It stops there."
LEADS_NOWHERE = "The first wrong value appears there. The mistake is in that line, or above it."
KEEPS = "What it stores there is still there at the next call."
AS_NAMED = "It computes the same wrong values there as code with this mistake does."
WRONG_KIND = "It returns the wrong kind of thing."
OF_SIZES = ("RuntimeError", "IndexError", "ValueError")  # errors whose cause is often above

Evidence = tuple[Site, str] | None


@dataclass
class Line:
    """A line of the student's, why it is singled out, and the variables there."""

    filename: str
    number: int
    function: str
    says: str
    statement: range
    values: dict[str, Any]


def find_line(
    answer: Answer[Exercise],
    finding: Finding,
    shown: Finding,
    seconds: float,
    is_named: bool,
    edits: Mapping[str, str] | None = None,
) -> Line | None:
    """`finding` is the failure that tells the most, and `shown` the one that the student reads.

    `seconds` is the CPU time for trying small changes. A mistake that `is_named` needs no guess
    beside it. `edits` give the reference that mistake.
    """
    deadline = time.process_time() + seconds
    try:
        search = _Search(answer, finding, shown, may_guess=not is_named)
        found = search.misbuilt() or search.broken_convention() or search.kept_state()
        if not found and not (is_named and search.has_one_suspect):
            found = search.mended(deadline)
        found = found or search.as_named(edits) or search.traced()
        line = search.line_at(*found) if found else None
        return None if line and _is_given(line, answer.exercise) else line
    except Exception:  # such as no source to read. Odd code costs its line, never its verdict.
        return None


class _Search:
    """One traced run of the answer, and what can be read from it."""

    def __init__(
        self, answer: Answer[Exercise], finding: Finding, shown: Finding, may_guess: bool
    ) -> None:
        self.may_guess = may_guess
        self.exercise, self.finding, self.shown = answer.exercise, finding, shown
        self.program = Program(answer.piece, _is_beside(answer.piece))
        self.trace = Trace(self.program, watches_arguments=isinstance(finding.rule, KeepsInputs))
        again = finding.recurs_in(self._answer(self.trace.piece))
        if not again or again.manner != finding.failure.manner:
            raise NoSource  # the copy is not the answer that was judged
        if not (again.outcome.crash or isinstance(self.trace.error, Refusal)):
            self.trace.stopped_at = None  # the check expected that error, and caught it
        self.comparison = None
        right = right_trace(self.exercise)
        if right and isinstance(finding.rule, Afterwards | None):
            right.clear()
            self._answer(right.piece).outcome(finding.failure.case, finding.failure.seed)
            if self.trace.is_whole and right.is_whole:
                self.comparison = Comparison(self.trace, right.steps)

    @property
    def has_one_suspect(self) -> bool:
        suspects = self.comparison.suspects if self.comparison else []
        # A branch, a loop or a result that is thrown away can be the cause, and not be a suspect.
        statements = {step.site.statement for step in self.trace.steps if not step.is_argument}
        is_plain = all(isinstance(each, ast.Assign | ast.Return) for each in statements)
        return is_plain and bool(self._traced) and len({s.site.lines for s in suspects}) == 1

    def misbuilt(self) -> Evidence:
        """A module's parameters are not the exercise's: the line that set the odd one."""
        odd = {f"self.{name.partition('.')[0]}" for name in self.finding.failure.outcome.attributes}
        steps = [step for step in self.trace.steps if step.variable in odd]
        if steps and self.comparison and (size := odd_size(self.comparison, steps[-1])):
            return size.site, f"It sets `{size.variable}`, from which a layer gets its size."
        if len({step.site.line for step in steps}) != 1:
            return None
        return steps[-1].site, f"It sets `{steps[-1].variable}`."

    def broken_convention(self) -> Evidence:
        step, says = first_to_break(self.finding.rule, self.trace)
        return (step.site, says) if step else None

    def kept_state(self) -> Evidence:
        for site, piece in forgetful_pieces(self.program):
            if self._gets_past(self._answer(piece)):
                return site, KEEPS
        return None

    def as_named(self, edits: Mapping[str, str] | None) -> Evidence:
        right, piece = _right_program(self.exercise), self.exercise.reference
        if not (edits and right and self.comparison) or self.trace.stopped_at:
            return None
        scope = next(iter(functions_of(edited(piece, edits)))).__globals__
        wrong = right.with_definition(apply_edits(source_of(piece), edits), scope)
        trace, failure = Trace(wrong), self.finding.failure
        self._answer(trace.piece).outcome(failure.case, failure.seed)
        definitions = right.tree.body[-1], wrong.tree.body[-1]
        step = like_the_mistake(self.comparison, *definitions, trace.steps)
        return (step.site, AS_NAMED) if step else None

    def mended(self, deadline: float) -> Evidence:
        """A change that mends the whole answer beats one that only gets past this failure."""
        suspects = [self._traced[0]] if self._traced else []
        suspects += self.comparison.suspects if self.comparison else []
        suspects += filter(None, [self.trace.stopped_at])
        right, found = _right_program(self.exercise), None
        with closing(
            changed_pieces(self.program, self.trace, suspects, right, deadline)
        ) as changes:
            for site, piece in changes:
                if self._gets_past(changed := self._answer(piece)):
                    if not any(map(changed.failure, self.exercise.cases())):
                        return site, MENDABLE
                    found = found or (site, MENDABLE)
        return found

    def traced(self) -> Evidence:
        return (self._traced[0].site, self._traced[1]) if self._traced else None

    @cached_property
    def _traced(self) -> tuple[Step, str] | None:
        manner, stopped_at = self.finding.failure.manner, self.trace.stopped_at
        returned = [step for step in self.trace.steps if step.is_returned]
        if " should be " in manner and "None" not in manner and len(returned) == 1:
            return returned[0], WRONG_KIND
        if self.comparison and "dtype" not in manner and "NameError" not in manner:
            if step := unused(self.comparison):
                return step, f"`{step.variable}` is right there, and is then never used."
            if step := culprit(self.comparison, self.may_guess):
                return step, STOPS if step is stopped_at else LEADS_NOWHERE
        if stopped_at and (manner not in OF_SIZES or self.finding.rule):
            return stopped_at, STOPS
        return None

    def line_at(self, site: Site, says: str) -> Line:
        self.trace.clear()
        self.shown.recurs_in(self._answer(self.trace.piece))
        values = self.trace.variables_at(site.statement)
        return Line(self.program.filename, site.line, site.function, says, site.lines, values)

    def _gets_past(self, changed: Answer[Exercise]) -> bool:
        """Right values are enough where they were wrong: a rule may be broken elsewhere too."""
        finding = self.finding
        if self.shown.recurs_in(changed) or finding.recurs_in(changed):
            return False
        left = first_finding(changed, finding.part)
        return left is None or (left.rule is not None and finding.rule is None)

    def _answer(self, piece: Any) -> Answer[Exercise]:
        return Answer(piece, self.exercise, trusted=True)


def _is_given(line: Line, exercise: Exercise) -> bool:
    """Whether the line is still as the answer cell gave it. The student need not change it."""
    source = source_of(exercise.reference)
    lines, given = source.splitlines(), set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt) and lines[node.lineno - 1].endswith("# given"):
            whole = lines[node.lineno - 1 : node.end_lineno]
            given |= {text.removesuffix("# given").strip() for text in whole}
    return linecache.getline(line.filename, line.number).strip() in given


def _is_beside(piece: Any) -> Any:
    """A test of whether a helper is in the piece's own cell or file."""
    filename = functions_in(piece)[0].__code__.co_filename
    return lambda _, code: code.co_filename == filename


@cache
def _right_program(exercise: Exercise) -> Program | None:
    """The reference with the functions that it calls, since a student may write those out."""

    def belongs(helper: Any, code: CodeType) -> bool:
        is_ours = Path(code.co_filename).parent == Path(reference.__file__).parent
        return not isinstance(helper, type) and (
            is_ours or _is_beside(exercise.reference)(helper, code)
        )

    try:
        return Program(exercise.reference, belongs)
    except NoSource:
        return None


@cache
def right_trace(exercise: Exercise) -> Trace | None:
    program = _right_program(exercise)
    return Trace(program) if program else None
