"""Which of the statements that a notebook ran go into the file for an answer."""

import ast
import builtins
import contextlib
import symtable
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property


@dataclass(eq=False)
class Statement:
    """`binds` and `alters` are the names that it gave a new value, and whose value it changed."""

    source: str
    binds: Collection[str]
    alters: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.is_import:  # a second import of a module changes no name, but may load more of it
            self.binds = {*self.binds, *bound_by(self.node)}

    @cached_property
    def node(self) -> ast.stmt:
        body = ast.parse(self.source).body  # %%time makes one statement of several
        return body[0] if len(body) == 1 else ast.Pass()

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @cached_property
    def reads(self) -> set[str]:
        """The global names in it, inside its functions too."""
        with contextlib.suppress(SyntaxError):  # such as `await`, which only IPython allows here
            return set(_globals(symtable.symtable(self.source, "", "exec")))
        return set()


def needed(
    name: str, ran: list[Statement], supplied: Collection[str]
) -> tuple[list[Statement], set[str]]:
    """The statements that made a name's value what it is, in order, and all names that they use."""
    chosen: set[Statement] = set()
    names, waiting = {name}, [name]
    while waiting:
        if (wanted := waiting.pop()) not in supplied:
            for statement in set(_makers(wanted, ran)) - chosen:
                chosen.add(statement)
                waiting += statement.reads - names
                names |= statement.reads
    return [statement for statement in ran if statement in chosen], names


def _makers(name: str, ran: list[Statement]) -> list[Statement]:
    makers = [statement for statement in ran if name in statement.binds or name in statement.alters]
    if makers and isinstance(makers[-1].node, ast.Delete) and hasattr(builtins, name):
        return []
    return makers


def bound_by(node: ast.stmt) -> list[str]:
    """The names that an import, a definition or a plain assignment binds."""
    match node:
        case ast.Import(aliases) | ast.ImportFrom(_, aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        case ast.FunctionDef(name) | ast.ClassDef(name):
            return [name]
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def _globals(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and (symbol.is_referenced() or symbol.is_declared_global()):
            yield symbol.get_name()
    for inner in table.get_children():
        yield from _globals(inner)
