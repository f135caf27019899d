"""How often a failed check points at the true line: `python -m benchmarks.lines [COUNT]`.

Each of the bank's right answers is changed in one line. The true line is the changed one.
"""

import ast
import inspect
import linecache
import random
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from autograder import evaluate
from benchmarks.mutants import mutants
from tests.bank.labels import Labelled, answers

SECONDS = 2  # after which a mutant is taken to hang


def one_line_mutants(answer: Labelled) -> Iterator[tuple[str, int]]:
    """Each mutant's source, and its changed line. A dropped line leaves none to point at."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(answer.piece)))
    definition: Any = tree.body[0]
    definition.decorator_list = [
        d for d in definition.decorator_list if "right(" not in ast.unparse(d)
    ]
    source = ast.unparse(tree)
    for text, change in mutants(source):
        pairs = enumerate(zip(source.splitlines(), text.splitlines(), strict=False), 1)
        differing = [
            n for n, (old, new) in pairs if old != new and not new.lstrip().startswith("def ")
        ]
        if len(differing) == 1 and not change.endswith("-> pass"):
            yield text, differing[0]


def defined(source: str, like: Any, filename: str) -> Any:
    """The function or class in `source`, made in a file of its own among the names of `like`'s."""
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    scope = dict(vars(sys.modules[like.__module__]))
    exec(compile(source, filename, "exec"), scope)
    return scope[ast.parse(source).body[0].name]  # type: ignore[attr-defined]


def main(count: int = 600) -> None:
    right = [
        a
        for a in answers()
        if a.is_right and (inspect.isfunction(a.piece) or inspect.isclass(a.piece))
    ]
    every = [(answer, *mutant) for answer in right for mutant in one_line_mutants(answer)]
    failed = lines = true = 0
    for index, (answer, source, line) in enumerate(random.Random(0).sample(every, count)):
        report = evaluate(
            answer.exercise, defined(source, answer.piece, f"<mutant {index}>"), seconds=SECONDS
        )
        failed += not report.passed
        lines += report.line is not None
        true += report.line == line
        if report.line not in (None, line):
            print(
                f"{answer}: line {report.line}, for {line}: {source.splitlines()[line - 1].strip()}"
            )
    print(f"{count} of {len(every)} mutants were tried, and {failed} failed their check")
    print(f"With a line: {lines} of {failed} ({lines / failed:.1%})")
    print(f"True lines: {true} of {lines} ({true / lines:.1%})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
