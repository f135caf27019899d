"""A function as a paper prints it: with no comment, docstring or annotation to give help."""

import ast
import io
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from autograder.questions.question import WIDEST, NeverFit

GAP = "    ..."


@dataclass(frozen=True, eq=False)
class Listing:
    """The lines of one function. A method's `title` is "Class.method"."""

    title: str
    lines: tuple[str, ...]

    @cached_property
    def node(self) -> ast.FunctionDef:
        return self.parsed()

    def parsed(self) -> ast.FunctionDef:
        """A new tree of the printed lines, so that what runs is what is read."""
        (node,) = ast.parse("\n".join(self.lines)).body
        assert isinstance(node, ast.FunctionDef)
        return node

    def excerpt(self, first: int, last: int, room: int) -> dict[int, str]:
        """Lines `first` to `last`, with as many around them as fit, by their old numbers."""
        lines = dict(enumerate(self.lines, 1))
        if len(lines) <= room:
            return lines
        if (span := _best_span(self, first, last, room)) is None:
            raise NeverFit
        kept = {n: lines[n] for n in [*range(1, self.node.body[0].lineno), *span]}
        kept |= {n: GAP for n in (span[0] - 1, span[-1] + 1) if n in lines and n not in kept}
        return dict(sorted(kept.items()))


@lru_cache(maxsize=1024)
def _best_span(listing: Listing, first: int, last: int, room: int) -> range | None:
    """Whole statements, which start no deeper than those that follow, and leave room for gaps."""
    body, end = listing.node.body[0].lineno, len(listing.lines)
    depth = {n.lineno: n.col_offset for n in ast.walk(listing.node) if isinstance(n, ast.stmt)}
    above = {line: column for line, column in depth.items() if body <= line <= first}
    tops = [top for top in above if all(above[top] <= above[n] for n in above if n > top)]
    spans = [
        range(top, after)
        for top in sorted(tops)
        for after in sorted([*depth, end + 1])
        if after > last and body - 1 + after - top + (top > body) + (after <= end) <= room
    ]
    return max(spans, key=lambda span: len(span) + min(span[-1] - last, 2), default=None)


def functions_of(tree: ast.Module) -> Iterator[tuple[str, ast.FunctionDef]]:
    """Each function and method, with its title."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, node
        elif isinstance(node, ast.ClassDef):
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef)]
            yield from ((f"{node.name}.{method.name}", method) for method in methods)


def listings_of(source: str) -> list[Listing]:
    """The functions and methods in a source, each with one statement on a line."""
    listings = []
    for title, node in functions_of(ast.parse(source)):
        lines = filter(str.strip, unparsed(_Bare().visit(node)))
        listings.append(Listing(title, tuple(part for line in lines for part in wrapped(line))))
    return listings


def unparsed(tree: ast.AST) -> list[str]:
    """Without the brackets that `ast.unparse` adds, as in `return (a, b)` and `sum((...))`."""
    text = ast.unparse(tree)
    spare: list[ast.expr] = []
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Return(ast.Tuple([_, _, *_]) as inner) | ast.Assign(
                _, ast.Tuple([_, _, *_]) as inner
            ):
                spare.append(inner)
            case ast.Call(_, [ast.GeneratorExp() as inner], []):
                spare.append(inner)
    lines = [bytearray(line.encode()) for line in text.split("\n")]
    places = [(n.lineno, n.col_offset) for n in spare]
    places += [(n.end_lineno or 0, (n.end_col_offset or 0) - 1) for n in spare]
    for number, column in sorted(places, reverse=True):
        del lines[number - 1][column]
    return [line.decode() for line in lines]


def wrapped(line: str) -> list[str]:
    """A line of code as lines that fit, broken inside brackets where that is possible."""
    if len(line) <= WIDEST:
        return [line]
    indent = " " * (len(line) - len(line.lstrip()) + 8)
    breaks = list(_breaks(line))
    lines, start, lead = [], 0, ""
    while len(lead) + len(line) - start > WIDEST:
        end = start + WIDEST - len(lead) - 1
        if not (near := [each for each in breaks if start < each[-1] <= end]):
            raise NeverFit
        is_inside, *_, column = max([b for b in near if b[-1] > end - 50] or near)
        lines.append(lead + line[start:column].rstrip() + ("" if is_inside else " \\"))
        start, lead = column, indent
    return [*lines, lead + line[start:]]


def _breaks(line: str) -> Iterator[tuple[bool, int, int, int]]:
    """The columns at which a line can break. The greater a tuple, the better its place."""
    depth, before, in_a_string = 0, "", 0
    for token in tokenize.generate_tokens(io.StringIO(line).readline):
        column, kind = token.start[1], tokenize.tok_name[token.type]
        if before.strip() and token.string and line[column - 1] in " (" and not in_a_string:
            is_a_clause = token.string in ("for", "if") or (before == ":" and depth == 0)
            yield depth > 0, (before == ",") + 2 * is_a_clause, -depth, column
        in_a_string += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if kind == "OP":
            depth += (token.string in "([{") - (token.string in ")]}")
        before = token.string


class _Bare(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.generic_visit(node)
        node.returns, node.decorator_list, node.body = None, [], node.body or [ast.Pass()]
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_text = isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        return None if is_text else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Call):  # its message is long, and may tell the answer
            node.exc.args, node.exc.keywords = [ast.Constant(...)], []
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)
