"""Choose, from all of a notebook's statements, the few that one answer needs."""

import bisect
import builtins
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from autograder.notebooks.statements import Statement


@dataclass(frozen=True)
class Step:
    """A statement to run, as plain data that can be sent to another process."""

    source: str
    gives: tuple[str, ...]  # the names that it is run for
    is_import: bool
    cell: int  # 0 for set-up code from the course's own notebook
    line: int
    cell_source: str


class Program:
    """A notebook's statements in order. A statement is known by its place in that order."""

    def __init__(self, statements: list[Statement]) -> None:
        self.statements = statements
        self.binders: dict[str, list[int]] = defaultdict(list)
        self.changers: dict[str, list[int]] = defaultdict(list)
        for place, statement in enumerate(statements):
            for name in statement.binds:
                self.binders[name].append(place)
            for name in statement.changes:
                self.changers[name].append(place)

    def definition(self, name: str, seen_from: int) -> int | None:
        """The statement that binds a name at some place, if the notebook runs from the top.

        That is the last one above. In a reordered notebook there may be none, and then it is the
        last one of all. A cell with a syntax error, and then an untouched stub, are last resorts.
        """

        def rank(place: int) -> tuple[bool, bool, bool, int]:
            statement = self.statements[place]
            return not statement.is_stub, not statement.error, place < seen_from, place

        places = self.binders[name]
        above = bisect.bisect_left(places, seen_from)
        if above and all(rank(places[above - 1])[:3]):  # the usual case, found without a search
            return places[above - 1]
        return max(places, key=rank, default=None)

    def steps(
        self, name: str, tested_at: int, supplied: Collection[str]
    ) -> tuple[tuple[Step, ...], tuple[str, ...]]:
        """What to run so that `name` works as at `tested_at`, and the supplied names it needs."""
        gives: dict[int, set[str]] = defaultdict(set)
        after: dict[int, set[int]] = defaultdict(set)
        needs = set()
        # Each entry is a name, the place that it is seen from, and the statement that waits for it.
        wanted: list[tuple[str, int, int | None]] = [(name, tested_at, None)]
        wanted.append(("annotations", tested_at, None))  # `from __future__ import annotations`
        while wanted:
            used, seen_from, waiting = wanted.pop()
            if used in supplied:
                needs.add(used)
                continue
            for place, given in self._sources(used, seen_from):
                if waiting is not None:
                    after[waiting].add(place)
                if place not in gives:
                    statement = self.statements[place]
                    wanted += [(n, place, place) for n in statement.uses]
                    wanted += [(n, tested_at, None) for n in statement.uses_later]
                gives[place] |= given
        steps = tuple(self._step(place, gives[place]) for place in self._in_order(gives, after))
        return steps, tuple(sorted(needs))

    def _sources(self, name: str, seen_from: int) -> Iterator[tuple[int, set[str]]]:
        """The statements that a name's value comes from, each with the names that it must bind."""
        start = self.definition(name, seen_from)
        if start is None:
            if not hasattr(builtins, name):
                yield from ((place, set()) for place in self.binders["*"])
            return
        if start >= seen_from and name in self.statements[seen_from].binds:
            return  # a loop's own variable, say: it builds on nothing
        yield start, {name}
        if self.statements[start].is_import:
            # `import os.path` adds to `import os`. Changes to a module are global state: left out.
            yield from ((p, set()) for p in self.binders[name] if self._imports_under(p, name))
        else:
            yield from ((p, set()) for p in self.changers[name] if start < p < seen_from)

    def _imports_under(self, place: int, package: str) -> bool:
        return self.statements[place].source.startswith(f"import {package}.")

    def _in_order(self, places: Collection[int], after: dict[int, set[int]]) -> list[int]:
        """Imports first, then the notebook's order, except where a statement needs a later one."""
        order: dict[int, None] = {}
        entered = set()
        stack = sorted(places, key=lambda p: (not self.statements[p].is_import, p), reverse=True)
        while stack:
            place = stack[-1]
            if place in entered:
                order.setdefault(stack.pop())
            else:
                entered.add(place)
                stack += sorted(after[place] - entered, reverse=True)
        return list(order)

    def _step(self, place: int, gives: set[str]) -> Step:
        statement = self.statements[place]
        return Step(
            statement.source,
            tuple(sorted(gives)),
            statement.is_import,
            statement.cell.number,
            statement.line,
            statement.cell.source,
        )
