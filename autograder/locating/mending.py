"""Small changes to a copy of an answer. The place of one that mends it is the faulty line."""

import ast
import copy
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, is_dataclass
from functools import partial
from typing import Any

from autograder.locating.edits import Context, common_edits, rare_edits
from autograder.locating.program import Definition, Program, names_in
from autograder.locating.sites import Site, is_read, stores, variable
from autograder.locating.steps import Step
from autograder.locating.tracing import Trace

LOOP_SECONDS = 0.25  # for which a changed copy may go round its loops, since they may never end
# Code that may reach beyond its own process is never run with changes.
OUTSIDE = {"open", "os", "shutil", "subprocess", "pathlib", "Path", "socket", "save", "input"}


class _Endless(BaseException):
    pass


@dataclass
class _Place:
    """A node, and what it takes to put another in its place."""

    site: Site
    holder: Any  # the list, or the fields of the parent, that holds it
    key: Any


def changed_pieces(
    program: Program, trace: Trace, suspects: list[Step], right: Program | None, deadline: float
) -> Generator[tuple[Site, Any], None, None]:
    """Copies of the answer with one change each, at the `suspects` first, until a CPU time."""
    if _reaches_outside(program):
        return
    with _loops_limited(program.tree), _growth_limited(program.tree):
        for place, source in _candidates(program, trace, suspects, right):
            if time.process_time() > deadline:
                return
            with suppress(SyntaxError, NameError):
                with _replaced(place, source):
                    tick = partial(_tick, time.process_time() + LOOP_SECONDS)
                    piece = program.build(_tick=tick, _ticking=partial(_ticking, tick))
                yield place.site, piece


def forgetful_pieces(program: Program) -> Iterator[tuple[Site, Any]]:
    """For each global container that a function fills: a copy that empties it before each call."""
    if _reaches_outside(program) or not isinstance(program.tree.body[-1], ast.FunctionDef):
        return
    for name, container in program.containers().items():
        places = _places(program.tree, None, "")
        fills = (p.site for p in places if (name, True) in stores(p.site.statement))
        if site := next(fills, None):
            own: Any = copy.copy(container)
            yield site, partial(_after_emptying, own, program.build(**{name: own}))


def _after_emptying(container: Any, piece: Any, /, *arguments: Any, **options: Any) -> Any:
    container.clear()
    return piece(*arguments, **options)


def _reaches_outside(program: Program) -> bool:
    attributes = {n.attr for n in ast.walk(program.tree) if isinstance(n, ast.Attribute)}
    return bool(OUTSIDE & (names_in(program.tree) | attributes))


def _tick(deadline: float) -> bool:
    if time.process_time() > deadline:
        raise _Endless
    return True


def _ticking(tick: Callable[[], bool], items: Any) -> Any:
    return (item for item in items if tick()) if isinstance(items, Iterator) else items


def _candidates(
    program: Program, trace: Trace, suspects: list[Step], right: Program | None
) -> Iterator[tuple[_Place, str]]:
    steps, skipped = trace.steps, trace.skipped
    values = {step.site.node: step.value for step in steps if not step.variable}
    contexts = _contexts(program, steps, right)
    in_order = (each for step in suspects for each in (*step.conditions, step))
    rank = list(dict.fromkeys(step.site.statement.lineno for step in in_order))
    ran = [p for p in _places(program.tree, None, "") if p.site.statement not in skipped]
    # A statement that the reference has too, such as a given one, is the least likely.
    theirs = {ast.dump(n) for n in ast.walk(right.tree) if isinstance(n, ast.stmt)} if right else ()
    shared = {each for each in {p.site.statement for p in ran} if ast.dump(each) in theirs}
    places = [place for place in ran if place.site.statement not in shared]
    last = [place for place in ran if place.site.statement in shared]
    suspected = [p for p in places if p.site.statement.lineno in rank]
    suspected.sort(key=lambda place: rank.index(place.site.statement.lineno))
    others = [p for p in places if p.site.statement.lineno not in rank]
    feeding = {each.site.statement for step in suspects for each in step.inputs}
    others.sort(
        key=lambda p: (p.site.statement not in feeding, p.site.function.endswith("__init__"))
    )

    def common(place: _Place) -> Iterator[str]:
        return common_edits(place.site.node, contexts[place.site.function])

    def rare(place: _Place) -> Iterator[str]:
        node, context = place.site.node, contexts[place.site.function]
        value = context.variables.get(variable(node), values.get(node))
        return rare_edits(node, value, context) if isinstance(node, ast.expr) else iter(())

    tiers = [(suspected, common), (others, common), (suspected, rare), (others, rare)]
    tiers += [(last, common), (last, rare)]
    return (
        (place, source)
        for tier, edits in tiers
        for place in tier
        for source in dict.fromkeys(edits(place))
        if source != ast.unparse(place.site.node)
    )


def _contexts(program: Program, steps: list[Step], right: Program | None) -> dict[str, Context]:
    nodes = list(ast.walk(right.tree.body[-1])) if right else []
    numbers = (n for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, int | float))
    constants = list(dict.fromkeys(map(ast.unparse, numbers)))
    keywords: dict[str, list[str]] = defaultdict(list)
    arguments: dict[str, list[list[str]]] = defaultdict(list)
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        keywords[name] += map(ast.unparse, call.keywords)
        arguments[name].append(list(map(ast.unparse, call.args)))
    used = names_in(program.tree)
    attributes: dict[str, Any] = {}
    contexts: dict[str, Context] = defaultdict(
        lambda: Context({}, [], constants, keywords, arguments)
    )
    for step in (step for step in steps if step.variable):
        context = contexts[step.site.function]
        (attributes if "." in step.variable else context.variables)[step.variable] = step.value
        if step.is_argument and is_dataclass(step.value):  # a config
            context.variables |= {f"{step.variable}.{n}": v for n, v in vars(step.value).items()}
        context.parameters += [step.variable] * (step.is_argument and step.variable not in used)
    for function, context in contexts.items():
        context.variables |= attributes if "." in function else {}
    return contexts


def _places(node: ast.AST, statement: Any, function: str) -> Iterator[_Place]:
    """Each statement and each expression that is read, outermost first."""
    for name, value in ast.iter_fields(node):
        holder: Any = value if isinstance(value, list) else vars(node)
        keys = range(len(value)) if isinstance(value, list) else [name]
        for key in keys if name not in ("annotation", "returns", "decorator_list", "bases") else ():
            child = holder[key]
            if not isinstance(child, ast.AST) or _is_inert(child):
                continue
            own, inside = child if isinstance(child, ast.stmt) else statement, function
            if isinstance(child, Definition) and isinstance(node, ast.Module | ast.ClassDef):
                inside = f"{function}.{child.name}".lstrip(".")
            elif isinstance(child, ast.stmt | ast.expr) and is_read(child):
                yield _Place(Site(child, own, inside), holder, key)
            yield from () if variable(child) else _places(child, own, inside)


def _is_inert(node: ast.AST) -> bool:
    """A docstring, a message, or the limit on a loop."""
    match node:
        case ast.Expr(ast.Constant() | ast.Call(ast.Name("_tick" | "print"))):
            return True
        case ast.Call(ast.Name("_tick")):
            return True
    return isinstance(node, ast.Raise | ast.JoinedStr)


@contextmanager
def _replaced(place: _Place, source: str) -> Iterator[None]:
    old, new = place.site.node, ast.parse(source).body[0]
    place.holder[place.key] = new if isinstance(old, ast.stmt) else new.value  # type: ignore[attr-defined]
    try:
        yield
    finally:
        place.holder[place.key] = old


@contextmanager
def _loops_limited(tree: ast.AST) -> Iterator[None]:
    """Each loop and each comprehension calls `_tick` each time round."""
    tick: Any = ast.parse("_tick()").body[0]
    bodies: list[tuple[list, Any]] = [
        (n.body, tick) for n in ast.walk(tree) if isinstance(n, ast.For | ast.While)
    ]
    bodies += [(n.ifs, tick.value) for n in ast.walk(tree) if isinstance(n, ast.comprehension)]
    for body, call in bodies:
        body.insert(0, call)
    try:
        yield
    finally:
        for body, _ in bodies:
            del body[0]


@contextmanager
def _growth_limited(tree: ast.AST) -> Iterator[None]:
    """`ids.extend(map(f, ids))` fills the memory in one call, which no time limit can stop."""
    slots: list[tuple[Any, Any]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(attr="extend"), [ast.Call() | ast.Name()]):
                slots.append((node.args, 0))
            case ast.AugAssign(op=ast.Add(), value=ast.Call() | ast.Name()):
                slots.append((vars(node), "value"))
    for holder, key in slots:
        call = ast.Call(ast.Name("_ticking", ast.Load()), [holder[key]], [])
        holder[key] = ast.fix_missing_locations(ast.copy_location(call, holder[key]))
    try:
        yield
    finally:
        for holder, key in slots:
            holder[key] = holder[key].args[0]
