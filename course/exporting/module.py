"""Pieces from many notebooks in one namespace. Helpers that share a name are renamed."""

import ast
import builtins
import inspect
import itertools
import re
import sys
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache

from autograder.linking import originals
from autograder.notebooks.tracing import as_typed
from course.exporting.rewriting import rewrite
from course.exporting.selection import Statement, bound_by, needed

# What a notebook has without an import, and what stands in for it in the file.
STAND_INS = {
    "display": "display = print",
    "pieces": '''class _Pieces:
    """As in the lessons, `pieces.attention` is `attention`."""

    grading = False

    def __getattr__(self, name):
        return globals()[name]


pieces = _Pieces()''',
}
LOAD_MODULES = '''def _load_modules(sources):
    """Make the files that were beside a notebook ready to import."""
    import sys
    import types

    for name in sources:
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = []
    for name, source in sources.items():
        package, _, last = name.rpartition(".")
        is_package = any(other.startswith(f"{name}.") for other in sources)
        sys.modules[name].__package__ = name if is_package else package
        exec(source, vars(sys.modules[name]))
        if package:
            setattr(sys.modules[package], last, sys.modules[name])'''


@dataclass
class Origin:
    """Where a piece comes from."""

    ran: list[Statement]  # all that had run when it passed
    supplied: set[str]  # the names in those that mean other pieces
    modules: dict[str, str] = field(default_factory=dict)  # the student's own, with their source


class Module:
    """Add pieces, and then take the `text`. One that is not in `own` comes from the reference."""

    def __init__(self, own: dict[str, Origin]) -> None:
        self.own, self.library = own, originals()
        self.added: list[str] = []
        self._imports: set[str] = set()
        self._blocks: dict[Hashable, str] = {}  # in order, each once
        self._aliases: dict[tuple[str, Hashable], str] = {}

    @property
    def text(self) -> str:
        imports = sorted(self._imports, key=lambda s: ("__future__" not in s, s[0] == "f", s))
        return "\n\n\n".join(["\n".join(imports), *self._blocks.values()]) + "\n"

    def add(self, piece: str) -> None:
        """Add a piece, after the pieces that it needs."""
        if piece in self.added or piece not in self.library:
            return
        self.added.append(piece)
        origin = self.own.get(piece) or self._from_reference(piece)
        supplied = {*origin.supplied, "pieces"}
        statements, names = needed(piece, origin.ran, supplied)
        source = "\n".join(statement.source for statement in statements)
        for other in sorted({*names & supplied, *re.findall(r"\bpieces\.(\w+)", source)}):
            self.add(other)

        bound = names & {name for statement in statements for name in statement.binds} - supplied
        self._blocks |= {name: STAND_INS[name] for name in sorted(STAND_INS.keys() & names - bound)}
        self._imports |= {s.source for s in origin.ran if s.source.startswith("from __future__")}
        tops = {name.partition(".")[0] for name in origin.modules}
        if any(re.search(rf"\b{top}\b", source) for top in tops):
            self._blocks[LOAD_MODULES] = LOAD_MODULES
            self._blocks[id(origin.modules)] = f"_load_modules({origin.modules!r})"

        renames = {}
        for name in sorted(bound - {piece}):
            makers, _ = needed(name, origin.ran, supplied)
            lines = {line for statement in makers for line in _single_imports(statement, {name})}
            # `import torch` and `import torch.nn` give the name the same meaning in every lesson.
            meanings = {re.sub(r"^(import \w+)[.\w]*$", r"\1", line) for line in lines}
            is_shared = len(meanings) == 1 and tops.isdisjoint(map(_top, lines))
            if is_shared and all(statement.is_import for statement in makers):
                renames[name] = self._alias(name, meanings.pop())
                self._imports |= {rewrite(line, renames) for line in lines}
                bound.remove(name)
            else:
                renames[name] = self._alias(name, frozenset(makers))
        for s in statements:
            for line in _single_imports(s, bound) if s.is_import else [s.source]:
                self._blocks.setdefault((s, text := rewrite(line, renames)), text)

    def _from_reference(self, piece: str) -> Origin:
        statements = _statements_of(self.library[piece].__module__)
        return Origin(statements, self.library.keys() - {piece})

    def _alias(self, name: str, meaning: Hashable) -> str:
        """The name that a helper has in the file: its own, unless that means something else."""
        if (name, meaning) not in self._aliases:
            taken = {*self.library, *self._aliases.values(), *vars(builtins), *STAND_INS}
            choices = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
            self._aliases[name, meaning] = next(c for c in choices if c not in taken)
        return self._aliases[name, meaning]


def _single_imports(statement: Statement, names: Collection[str]) -> Iterator[str]:
    """An import as one line for each of these names that it binds, even by a `*`."""
    match statement.node:
        case ast.ImportFrom(module, [ast.alias("*")]):
            yield from (f"from {module} import {n}" for n in sorted(names) if n in statement.binds)
        case ast.Import(aliases) | ast.ImportFrom(_, aliases) as node:
            start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
            for alias, name in zip(aliases, bound_by(node), strict=True):
                yield from [f"{start} {ast.unparse(alias)}"] * (name in names)


def _top(import_line: str) -> str:
    return import_line.split()[1].partition(".")[0]


@cache
def _statements_of(module: str) -> list[Statement]:
    source = inspect.getsource(sys.modules[module])
    return [Statement(as_typed(node, source), bound_by(node)) for node in ast.parse(source).body]
