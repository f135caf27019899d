"""Places in a student's source, and the variables that each reads and sets."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

_COMPUTED = (
    ast.Call | ast.BinOp | ast.UnaryOp | ast.Compare | ast.BoolOp | ast.IfExp | ast.Subscript
    | ast.Attribute | ast.ListComp | ast.SetComp | ast.DictComp | ast.List | ast.Tuple | ast.Dict
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Site:
    """An expression or a statement. A method's `function` is "Class.method"."""

    node: ast.expr | ast.stmt
    statement: ast.stmt
    function: str
    reads: tuple[str, ...] = ()  # the variables that it takes directly

    @property
    def line(self) -> int:
        """In a chain of methods over several lines, the line of the last one's name."""
        node = self.node.func if isinstance(self.node, ast.Call) else self.node
        return (isinstance(node, ast.Attribute) and node.end_lineno) or self.node.lineno

    @property
    def operation(self) -> str:
        """The function's name or the operator, however it was spelt."""
        match self.node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
                return {"bmm": "matmul", "view": "reshape"}.get(name, name)
            case ast.BinOp(op=op) | ast.AugAssign(op=op):
                return "matmul" if isinstance(op, ast.MatMult) else type(op).__name__
        return type(self.node).__name__

    @property
    def lines(self) -> range:
        """Those of its statement: of an `if` or a loop, without the body."""
        first, body = self.statement.lineno, getattr(self.statement, "body", None)
        last = body[0].lineno - 1 if body else self.statement.end_lineno
        return range(first, max(first, last or first) + 1)


def variable(node: ast.AST) -> str:
    """The name in `x` or `self.x`, and "" for any other node."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return f"self.{name}"
    return ""


def is_read(node: ast.AST) -> bool:
    """False for what is assigned to or deleted."""
    return isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def is_step(node: ast.AST, parent: ast.AST) -> bool:
    """Whether an expression computes a value that is worth keeping."""
    is_method = isinstance(node, ast.Attribute) and node is getattr(parent, "func", None)
    is_index = isinstance(node, ast.Tuple) and node is getattr(parent, "slice", None)
    is_part = is_method or is_index or variable(node)
    return isinstance(node, _COMPUTED) and is_read(node) and not is_part


def reads(node: ast.AST) -> Iterator[str]:
    """The variables in a node, but not those inside a part that is a step of its own."""
    for child in ast.iter_child_nodes(node):
        if name := variable(child):
            yield from [name] * is_read(child)
        elif not (is_step(child, node) or isinstance(child, ast.stmt)):
            yield from reads(child)


def stores(statement: ast.stmt) -> Iterator[tuple[str, bool]]:
    """The variables that a statement sets, and whether it changes each in place."""
    match statement:
        case ast.Assign(targets=targets):
            for target in targets:
                yield from _within(target, False)
        case ast.AnnAssign(value=ast.expr()) | ast.For():
            yield from _within(statement.target, False)
        case ast.Expr(
            ast.Call(ast.Attribute(attr="register_buffer"), [ast.Constant(str(name)), *_])
        ):
            yield from [(f"self.{name}", False)] * name.isidentifier()
        case ast.AugAssign(target=target) | ast.Expr(ast.Call(ast.Attribute(value=target))):
            yield from _within(target, True)


def _within(target: ast.AST, is_changed: bool) -> Iterator[tuple[str, bool]]:
    if name := variable(target):
        yield from [(name, is_changed)] * (name != "self")
    elif isinstance(target, ast.Tuple | ast.List):
        for item in target.elts:
            yield from _within(item, is_changed)
    elif isinstance(target, ast.Subscript | ast.Attribute | ast.Starred):
        yield from _within(target.value, not isinstance(target, ast.Starred))
