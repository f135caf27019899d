"""Small changes to code, each the undoing of a slip that people make. None is ever shown."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from autograder.locating.sites import variable

OPERATORS = ["+ -", "* / // % **", "* @", "+ *", "| &"]
COMPARISONS = ["< <= > >= == !=", "in|not in", "is|is not"]
SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitOr: "|", ast.BitAnd: "&", ast.Lt: "<", ast.LtE: "<=",
    ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=", ast.In: "in", ast.NotIn: "not in",
    ast.Is: "is", ast.IsNot: "is not",
}  # fmt: skip
CONFUSED = [
    "sum mean", "any all", "min max", "amin amax", "argmin argmax", "minimum maximum", "triu tril",
    "sin cos", "view reshape", "softmax log_softmax", "exp log", "sqrt rsqrt", "var std",
    "zeros ones", "zeros_like ones_like", "cat stack", "append extend", "train eval",
    "repeat repeat_interleave expand", "squeeze unsqueeze", "keys values indices",
    "copy deepcopy", "chunk split", "detach clone", "log log2", "floor ceil",
]  # fmt: skip
USUAL_KEYWORDS = {
    "sum mean max min amax norm any all logsumexp": "keepdim=True dim=-1",
    "var std var_mean std_mean": "keepdim=True dim=-1 correction=0",
    "cat stack softmax log_softmax squeeze argmax": "dim=-1 dim=1 dim=0",
    "sort argsort sorted": "descending=True reverse=True",
    "allclose isclose": "rtol=0",
}
MAKERS = {"zeros", "ones", "empty", "full", "tensor", "arange", "eye"}


@dataclass
class Context:
    """What a function had at hand when it ran, and what the reference is spelt with."""

    variables: dict[str, Any]
    parameters: list[str]  # those that it never reads
    constants: list[str]
    keywords: Mapping[str, list[str]]  # by the name of the function, such as "keepdim=True"
    arguments: Mapping[str, list[list[str]]]  # likewise, those given by position


def common_edits(node: ast.AST, context: Context) -> Iterator[str]:
    """Another number, operator, variable or function; a part left out, or put in another order."""
    text = ast.unparse
    match node:
        case ast.Constant(value=bool(value)):
            yield repr(not value)
        case ast.Constant(value=int(value)):
            yield from map(repr, (value - 1, value + 1, -value, 0, -1, -2))
        case ast.Constant(value=float(value)):
            yield from map(repr, (value / 2, value * 2, -value, 0.0))
        case ast.UnaryOp(operand=operand):
            yield text(operand)
        case ast.BinOp(left, op, right):
            yield from (f"({text(left)}) {new} ({text(right)})" for new in _others(op, OPERATORS))
            yield from (text(left), text(right))
            if not isinstance(op, ast.Pow):  # the other power may be enormous
                yield text(ast.BinOp(right, op, left))
            if isinstance(op, ast.FloorDiv):
                yield f"-(-({text(left)}) // ({text(right)}))"  # rounded up
        case ast.Slice(lower, upper, None) if lower or upper:
            start, stop = (text(end) if end else "None" for end in (lower, upper))
            yield from (f"slice({start}, None)", f"slice({stop})", f"slice({stop}, {start})")
            yield f"slice(None, -({start}))" if lower else f"slice(-({stop}), None)"
        case ast.Compare(left, [op], [right]):
            yield from (f"({text(left)}) {new} ({text(right)})" for new in _others(op, COMPARISONS))
        case ast.BoolOp(op, values):
            yield text(ast.BoolOp(ast.Or() if isinstance(op, ast.And) else ast.And(), values))
            yield from map(text, values)
        case ast.IfExp(test, body, orelse):
            yield text(ast.IfExp(test, orelse, body))
        case ast.Call():
            yield from _call_edits(node, context)
        case ast.Subscript(value=value):
            yield text(value)
        case ast.Tuple(elts=items) | ast.List(elts=items) if isinstance(node.ctx, ast.Load):
            yield from (text(type(node)(order, node.ctx)) for order in _swaps(items))
        case ast.AugAssign(target, op, value):
            yield f"{text(target)} = {text(ast.BinOp(target, op, value))}"
            yield f"{text(target)} = {text(value)}"
            yield from (f"{text(target)} {new}= {text(value)}" for new in _others(op, OPERATORS))
        case ast.Assign([ast.Tuple(elts=items)], value):
            yield from (f"{', '.join(map(text, order))} = {text(value)}" for order in _swaps(items))
        case ast.Expr(value):
            yield f"return {text(value)}"
            names = dict.fromkeys(filter(None, map(variable, ast.walk(value))))
            yield from (f"{name} = {text(value)}" for name in names if name in context.variables)
            if len(given := getattr(value, "args", [])) > 1 and all(map(variable, given)):
                yield f"{', '.join(map(text, given))} = {text(value)}"
        case ast.Break() | ast.Continue():
            yield from ("break", "continue")
    if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.If | ast.Break | ast.Continue):
        yield "pass"
    if isinstance(node, ast.Attribute) and not variable(node):
        yield from (f"({text(node.value)}).{name}" for name in _confused_with(node.attr))
    elif isinstance(node, ast.Name):
        yield from _confused_with(node.id)
    if (name := variable(node)) in context.variables:
        yield from _like(context.variables[name], context)


def rare_edits(node: ast.AST, value: Any, context: Context) -> Iterator[str]:
    """A step that was left out, or a number written where a variable belongs."""
    text = f"({ast.unparse(node)})"
    if isinstance(node, ast.Constant):
        yield from [*_like(node.value, context), *context.constants]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant):
        yield from ["float('-inf')", *_like(value, context)]
    elif isinstance(value, bool):
        yield f"not {text}"
    elif isinstance(value, int | float):
        yield from (f"{text} + 1", f"{text} - 1", f"-{text}", f"{text} ** 0.5", f"int{text}")
        yield f"max(0, {text})"
        yield from _like(value, context)
        yield from (f"{text} {op} {name}" for name in _like(0, context) for op in "+-*")
    elif isinstance(value, Tensor):
        yield f"-{text}" if value.is_floating_point() else f"~{text}"
        steps = ["transpose(-2, -1)", "transpose(1, 2)", "unsqueeze(-1)", "unsqueeze(1)", "clone()"]
        steps += ["float()", "abs()"] if value.is_floating_point() else ["clamp(min=0)"]
        yield from (f"{text}.{step}" for step in steps)
        yield from () if variable(node) else _like(value, context)
    elif isinstance(value, tuple):
        yield f"{text}[0]"
    elif isinstance(value, list):
        yield f"list{text}"


def _call_edits(call: ast.Call, context: Context) -> Iterator[str]:
    function, arguments = ast.unparse(call.func), list(map(ast.unparse, call.args))
    keywords = list(map(ast.unparse, call.keywords))
    name = function.rpartition(".")[2]
    wanted = [*context.keywords.get(name, []), *_usual_keywords(name, context)]
    lists = [[*order, *keywords] for order in _swaps(arguments)]
    lists += [[*arguments, *(k for k in keywords if k != dropped)] for dropped in keywords]
    lists += [[*arguments[:-1], *keywords]]
    lists += [[*arguments[:-2], axes] for axes in ("-2, -1", "1, 2") if name == "transpose"]
    longer = (right for right in context.arguments.get(name, []) if len(right) > len(arguments))
    lists += [[*arguments, *right[len(arguments) :], *keywords] for right in longer]
    for new in dict.fromkeys(wanted):
        kept = [k for k in keywords if k.partition("=")[0] != new.partition("=")[0]]
        lists.append([*arguments, *kept, new])
    yield from (f"{function}({', '.join(items)})" for items in lists)
    yield from arguments[:1]
    if isinstance(call.func, ast.Attribute):
        yield ast.unparse(call.func.value)
    parameters = (name for name in context.parameters if name not in arguments)
    yield from (f"{function}({', '.join([*arguments, name, *keywords])})" for name in parameters)


def _usual_keywords(function: str, context: Context) -> Iterator[str]:
    for functions, keywords in USUAL_KEYWORDS.items():
        yield from keywords.split() if function in functions.split() else ()
    yield from (f"{name}={name}" for name in ("device", "dtype") if name in context.variables)
    tensors = [name for name, value in context.variables.items() if isinstance(value, Tensor)]
    if function in MAKERS and tensors:
        yield from (f"{name}={tensors[0]}.{name}" for name in ("device", "dtype"))


def _like(value: Any, context: Context) -> list[str]:
    """The variables that could stand where this value does."""
    kinds: list[Any] = [Tensor | None, nn.Module, int | float, list | tuple, str, dict]
    kind = next((kind for kind in kinds if isinstance(value, kind)), type(value))
    alike = {name: other for name, other in context.variables.items() if isinstance(other, kind)}
    if isinstance(value, Tensor):  # ids are not taken for vectors
        return [
            n
            for n, t in alike.items()
            if t is None or t.is_floating_point() == value.is_floating_point()
        ]
    return list(alike)


def _others(op: ast.AST, groups: list[str]) -> list[str]:
    symbol = SYMBOLS.get(type(op))
    split = [group.split("|" if "not" in group else " ") for group in groups]
    return [new for group in split if symbol in group for new in group if new not in (symbol, "**")]


def _confused_with(name: str) -> list[str]:
    others = [other for group in map(str.split, CONFUSED) if name in group for other in group]
    in_place = [name[:-1]] if name.endswith("_") and not name.startswith("_") else []
    return [other for other in [*others, *in_place] if other != name]


def _swaps(items: list[Any]) -> Iterator[list[Any]]:
    for at in range(len(items) - 1):
        yield [*items[:at], items[at + 1], items[at], *items[at + 2 :]]
