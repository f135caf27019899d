"""A student's passing answers as one Python file, which needs nothing of the course to run."""

import ast
import inspect
import itertools
import re
import sys
import textwrap
from collections.abc import Collection, Sequence

from autograder.notebooks import Answer, Cell
from autograder.notebooks.pieces import originals
from autograder.notebooks.slicing import Program, Step
from autograder.notebooks.statements import statements_of
from course.exporting.rewriting import only_aliases_pieces, pieces_used, rewrite, single_imports


def module_text(answers: dict[str, Answer], passing: Collection[str]) -> str:
    """The file. Where a passing answer needs a piece that is not one, it holds the reference's."""
    module = _Module({name: answers[name] for name in passing})
    for name in passing:
        module.add(name)
    lists = {
        "My own": list(passing),
        "From the course's reference": module.borrowed,
        "Left out, since they do not pass yet": [
            name for name in answers if name not in passing and name not in module.borrowed
        ],
    }
    about = [textwrap.fill(f"{title}: {', '.join(ns)}.", 96) for title, ns in lists.items() if ns]
    docstring = "\n\n".join(['"""My answers from decoder-course.', *about]) + '\n"""'
    imports = sorted(module.imports, key=lambda s: ("__future__" not in s, s.startswith("from"), s))
    return "\n\n\n".join([f"{docstring}\n\n" + "\n".join(imports), *module.blocks]) + "\n"


class _Module:
    """Pieces from many notebooks in one namespace. Helpers that share a name are renamed."""

    def __init__(self, own: dict[str, Answer]) -> None:
        self.own = own
        self.library = originals()
        self.imports: set[str] = set()
        self.blocks: dict[str, None] = {}  # in order, each once
        self.borrowed: list[str] = []
        self._added: set[str] = set()
        self._aliases: dict[tuple[str, ...], str] = {}

    def add(self, name: str) -> None:
        """Add a piece, after the pieces that it needs."""
        if name in self._added or name not in self.library:
            return
        self._added.add(name)
        if answer := self.own.get(name):
            steps, needs = answer.steps, answer.needs
        else:
            steps, needs = self._reference_steps(name)
            self.borrowed.append(name)
        aliased = [step for step in steps if only_aliases_pieces(step.source)]
        steps = tuple(step for step in steps if step not in aliased)
        for need in itertools.chain(
            needs, *(step.gives for step in aliased), *(pieces_used(step.source) for step in steps)
        ):
            self.add(need)
        self._write(name, steps)

    def _reference_steps(self, name: str) -> tuple[tuple[Step, ...], tuple[str, ...]]:
        piece = self.library[name]
        source = inspect.getsource(sys.modules[piece.__module__])
        statements = statements_of(Cell(1, "code", source))
        return Program(statements).steps(name, len(statements), self.library.keys() - {name})

    def _write(self, piece: str, steps: Sequence[Step]) -> None:
        renames = {}
        for step in steps:
            for name, single in single_imports(step).items():
                # `import torch` and `import torch.nn` give the name the same meaning.
                meaning = re.sub(r"^(import \w+)[.\w]*$", r"\1", ast.unparse(single))
                renames[name] = self._alias(name, meaning, piece=piece)
                if renames[name] != name:
                    single.names[0].asname = renames[name]
                self.imports.add(ast.unparse(single))
        code = [step for step in steps if not step.is_import]
        binds = {step: statements_of(Cell(1, "code", step.source))[0].binds for step in code}
        for name in sorted(set().union(*binds.values())):
            cells = (step.cell_source for step in code if name in binds[step])
            renames[name] = self._alias(name, *cells, piece=piece)
        for step in code:
            self.blocks[rewrite(step.source, renames)] = None

    def _alias(self, name: str, *meaning: str, piece: str) -> str:
        """The name that a helper has in the file: its own, unless that means something else."""
        if name in (piece, "*"):
            return name
        if (name, *meaning) not in self._aliases:
            taken = {*self.library, *self._aliases.values()}
            choices = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
            self._aliases[name, *meaning] = next(c for c in choices if c not in taken)
        return self._aliases[name, *meaning]
