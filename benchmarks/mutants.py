"""Change the reference in one small way at a time, and list the mutants that still pass.

`python -m benchmarks.mutants [EXERCISE...]`. A survivor is either as right as the reference, or
a gap in the checks, and only reading it tells which.
"""

import ast
import copy
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from autograder import evaluate
from autograder.catalogue import exercises
from autograder.checks.editing import edited

OPERATORS = {
    ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult,
    ast.BitOr: ast.BitAnd, ast.BitAnd: ast.BitOr, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq,
    ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.In: ast.NotIn,
    ast.NotIn: ast.In, ast.Is: ast.IsNot, ast.IsNot: ast.Is,
}  # fmt: skip


def changed(node: ast.AST, **fields: Any) -> ast.AST:
    node = copy.copy(node)
    vars(node).update(fields)
    return node


def replacements(node: ast.AST) -> Iterator[ast.AST]:
    """Swap a constant, an axis, an operator or two arguments; drop a keyword or a line."""
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=float(value)):
            yield ast.Constant(2 * value or 0.5)
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.BinOp(op=op) if type(op) in OPERATORS:
            yield changed(node, op=OPERATORS[type(op)]())
        case ast.Compare(ops=[op]):
            yield changed(node, ops=[OPERATORS[type(op)]()])
        case ast.Call(args=args, keywords=keywords):
            for at in range(len(args) - 1):
                yield changed(node, args=[*args[:at], args[at + 1], args[at], *args[at + 2 :]])
            for dropped in keywords:
                yield changed(node, keywords=[kept for kept in keywords if kept is not dropped])
        case ast.Assign() | ast.AugAssign() | ast.Expr(value=ast.Call()) | ast.Break():
            yield ast.Pass()


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """Each mutant's source, with a line that says what changed."""
    tree = ast.parse(source)
    for node in ast.walk(tree):  # annotations do nothing, so they are not mutated
        for field in ("annotation", "returns"):
            if getattr(node, field, None):
                setattr(node, field, ast.Name("object"))
    seen = {ast.unparse(tree)}
    for parent in list(ast.walk(tree)):
        for field, value in ast.iter_fields(parent):
            for child in value if isinstance(value, list) else [value]:
                for new in replacements(child):
                    in_list = isinstance(value, list)
                    setattr(
                        parent, field, [new if c is child else c for c in value] if in_list else new
                    )
                    text = ast.unparse(tree)
                    setattr(parent, field, value)
                    if text not in seen:
                        seen.add(text)
                        yield (
                            text,
                            f"line {child.lineno}: {ast.unparse(child)} -> {ast.unparse(new)}",
                        )


def main(names: list[str]) -> None:
    count = survivors = 0
    for name in names or exercises():
        piece = exercises()[name].reference
        source = inspect.getsource(piece)
        for text, change in mutants(source):
            count += 1
            if evaluate(name, edited(piece, {source: text}), brief=True).passed:
                survivors += 1
                print(f"{name}, {change}", flush=True)
    print(f"{count - survivors} of {count} mutants caught")


if __name__ == "__main__":
    main(sys.argv[1:])
