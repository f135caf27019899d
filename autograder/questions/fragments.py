"""The places in a function that a question can ask about."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import CodeType

from autograder.locating.sites import stores
from autograder.questions.listing import Listing

PAGE = "<page>"
MOST_STATEMENTS = 5
MOST_IDLE = 1  # of those
MOST_OPERATIONS = 24
LONGEST_EXPRESSION = 60  # characters, where the question quotes one
REMEMBERED = 4096  # statements, of which many fragments share each
COMPREHENSIONS = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_OPERATIONS = ast.Call | ast.BinOp | ast.AugAssign | ast.Subscript | ast.Compare | COMPREHENSIONS
_JUMPS = ast.Return | ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal | ast.Import
#: From the first line with one of these on, a value can differ from one process to the next.
_UNSTEADY = re.compile(r"\b(set|frozenset|id|hash|(new_)?empty\w*)\(")


@dataclass(frozen=True, eq=False)
class Fragment:
    """Some statements in a row, and what is asked for once they have run.

    That is a variable, or else all or part of what the next statement, `at`, computes.
    """

    listing: Listing
    statements: tuple[ast.stmt, ...]
    asked: ast.expr
    at: ast.stmt | None = None
    idle: int = 0  # how many of the statements do not matter to what is asked

    @property
    def first(self) -> int:
        return self.statements[0].lineno if self.statements else self._last_statement.lineno

    @property
    def last(self) -> int:
        if hasattr(self.at, "body"):
            return self.asked.end_lineno or 0
        return self._last_statement.end_lineno or 0

    @property
    def _last_statement(self) -> ast.stmt:
        return self.at or self.statements[-1]

    @property
    def is_returned(self) -> bool:
        return isinstance(self.at, ast.Return) and self.at.value is self.asked

    @property
    def is_whole(self) -> bool:
        """It asks for a variable or the result, and not for a part of a line."""
        return self.at is None or self.is_returned

    @cached_property
    def operations(self) -> int:
        return sum(map(_operations_in, (*self.statements, self.asked)))

    @cached_property
    def reads(self) -> list[str]:
        return free_names([*self.statements, self.asked])

    @cached_property
    def codes(self) -> list[CodeType]:
        """Each statement, and then what is asked."""
        codes = [compile(ast.Module([each], []), PAGE, "exec") for each in self.statements]
        return [*codes, compile(ast.Expression(self.asked), PAGE, "eval")]


@lru_cache(maxsize=REMEMBERED)
def _operations_in(top: ast.AST) -> int:
    return sum(isinstance(node, _OPERATIONS | ast.For) for node in ast.walk(top))


def fragments_of(listing: Listing) -> Iterator[Fragment]:
    """Every fragment whose first statement matters to what is asked."""
    if listing.node.name == "__init__":
        return
    sets = [n.lineno for n in ast.walk(listing.node) if isinstance(n, ast.Set | ast.SetComp)]
    sets += [number for number, line in enumerate(listing.lines, 1) if _UNSTEADY.search(line)]
    steady_until = min(sets, default=len(listing.lines) + 1)
    for block in _blocks(listing.node):
        for end, last in enumerate(block):
            for asked, is_after in _asked_at(last):
                for run, idle in _runs_before(block[:end], [last] * is_after, asked):
                    fragment = Fragment(listing, run, asked, None if is_after else last, idle)
                    if fragment.last < steady_until:
                        yield fragment


def _runs_before(
    earlier: list[ast.stmt], run: list[ast.stmt], asked: ast.expr
) -> Iterator[tuple[tuple[ast.stmt, ...], int]]:
    """Longer and longer runs, with few statements that do not matter to what is asked."""
    if any(map(_jumps, run)):
        return
    yield tuple(run), 0
    needed, idle = set(free_names([*run, asked])), 0
    for statement in reversed(earlier[-MOST_STATEMENTS + 1 :]):
        if _jumps(statement) or idle > MOST_IDLE:
            return
        run = [statement, *run]
        made = variables_set(statement)
        if any(_is_among(path, made) for path in needed):
            needed.update(free_names([statement]))
            yield tuple(run), idle
        else:
            idle += 1


@lru_cache(maxsize=REMEMBERED)
def _jumps(node: ast.AST, in_a_loop: bool = False) -> bool:
    if isinstance(node, ast.FunctionDef):
        return False
    if isinstance(node, _JUMPS) or (isinstance(node, ast.Break | ast.Continue) and not in_a_loop):
        return True
    in_a_loop |= isinstance(node, ast.For | ast.While)
    return any(_jumps(child, in_a_loop) for child in ast.iter_child_nodes(node))


def _blocks(function: ast.FunctionDef) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(function):
        if isinstance(node, ast.stmt) and hasattr(node, "body"):
            yield node.body
            other = getattr(node, "orelse", [])
            if other and other[0].col_offset > node.col_offset:  # not an `elif`
                yield other


def _asked_at(statement: ast.stmt) -> Iterator[tuple[ast.expr, bool]]:
    """What can be asked for, and whether that is after the statement has run."""
    for name in variables_set(statement) if not isinstance(statement, ast.FunctionDef) else ():
        yield ast.parse(name, mode="eval").body, True
    match statement:
        case ast.Return(ast.expr() as value):
            yield from ((part, False) for part in [value, *parts_of(value)])
        case ast.Assign([ast.Subscript()], value) if _is_short(value):
            yield from ((part, False) for part in [value, *parts_of(value)])
        case (
            ast.Assign(_, value) | ast.AugAssign(_, _, value) | ast.Expr(value) | ast.For(_, value)
        ):
            yield from ((part, False) for part in parts_of(value) if not _jumps(value))


def _is_short(node: ast.AST) -> bool:
    return len(ast.unparse(node)) <= LONGEST_EXPRESSION


def parts_of(node: ast.AST) -> Iterator[ast.expr]:
    """The parts of an expression that are always worked out exactly once, innermost first."""
    if isinstance(node, COMPREHENSIONS | ast.Lambda | ast.IfExp | ast.BoolOp | ast.JoinedStr):
        return
    for child in ast.iter_child_nodes(node):
        yield from parts_of(child)
        is_a_value = isinstance(child, _OPERATIONS) and not isinstance(child, ast.GeneratorExp)
        if is_a_value and isinstance(child, ast.expr) and _is_short(child):
            yield child


@lru_cache(maxsize=REMEMBERED)
def variables_set(statement: ast.stmt) -> list[str]:
    """Those that it sets or changes, but for the variables of its loops."""
    if isinstance(statement, ast.FunctionDef):
        return [statement.name]
    inside = [n for n in ast.walk(statement) if isinstance(n, ast.stmt) and not hasattr(n, "body")]
    return list(dict.fromkeys(name for each in inside for name, _ in stores(each) if name != "_"))


def path_of(node: ast.AST) -> str:
    """`a.b.c` as text, or "" for a node that is no chain of names."""
    if isinstance(node, ast.Attribute) and (owner := path_of(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def free_names(nodes: Iterable[ast.AST]) -> list[str]:
    """The names, such as `x` or `self.heads`, that these may read before they set them."""
    found: list[str] = []
    known: set[str] = set()
    for reads, sets in map(_reads_and_sets, nodes):
        found += [path for path in reads if not _is_among(path, known)]
        known |= sets
    return list(dict.fromkeys(found))


def _is_among(path: str, names: Collection[str]) -> bool:
    """Whether the path is one of these, or an attribute of one."""
    return path in names or ("." in path and _is_among(path.rpartition(".")[0], names))


@lru_cache(maxsize=REMEMBERED)
def _reads_and_sets(top: ast.AST) -> tuple[list[str], set[str]]:
    """What a node may read before it sets it, and what it is sure to set."""
    found: dict[str, None] = {}

    def visit(node: ast.AST | None, known: set[str]) -> None:
        if node is None:
            return
        if path := path_of(node):
            if isinstance(getattr(node, "ctx", None), ast.Store):
                known.add(path)
            elif not _is_among(path, known):
                found[path] = None
        elif isinstance(node, ast.AugAssign) and path_of(node.target):
            visit(ast.parse(path_of(node.target), mode="eval").body, known)
            visit(node.value, known)
        elif isinstance(node, ast.Assign | ast.NamedExpr | ast.comprehension):
            late = ("targets", "target", "ifs")
            visit_all([*_children(node, "value", "iter"), *_children(node, *late)], known)
        elif isinstance(node, COMPREHENSIONS):
            visit_all(_children(node, "generators", "elt", "key", "value"), set(known))
        elif isinstance(node, ast.FunctionDef | ast.Lambda):
            visit_all([*node.args.defaults, *node.args.kw_defaults], known)
            known.update([node.name] if isinstance(node, ast.FunctionDef) else [])
            taken = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
            visit_all(_children(node, "body"), known | taken)
        elif isinstance(node, ast.If | ast.While | ast.For):  # a branch may not be taken
            visit_all(_children(node, "test", "iter"), known)
            visit_all(_children(node, "target", "body"), set(known))
            visit_all(node.orelse, set(known))
        else:
            visit_all(list(ast.iter_child_nodes(node)), known)

    def visit_all(some: list, known: set[str]) -> None:
        for node in some:
            visit(node, known)

    sets: set[str] = set()
    visit(top, sets)
    return list(found), sets


def _children(node: ast.AST, *fields: str) -> list[ast.AST]:
    values = [getattr(node, field, []) for field in fields]
    return [each for value in values for each in (value if isinstance(value, list) else [value])]
