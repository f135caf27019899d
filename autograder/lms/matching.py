"""Whose row is whose. Where there is any doubt, nobody's: a mark in the wrong row is worse."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from autograder.grading.results import Result
from autograder.lms.sheet import Entry, Sheet


@dataclass
class Matches:
    """Each result is in `pairs` or in `unplaced`."""

    pairs: list[tuple[Result, Entry]] = field(default_factory=list)
    unplaced: list[tuple[Result, list[Entry]]] = field(default_factory=list)  # with its candidates
    by_name: set[Entry] = field(default_factory=set)


def match(results: list[Result], sheet: Sheet) -> Matches:
    """Match by the id in an LMS download's file names; without one, by login, then by name."""
    ids, logins, names = (defaultdict[str, list[Entry]](list) for _ in range(3))
    for entry in sheet.entries:
        ids[entry.id].append(entry)
        spellings = [*entry.logins, *(login.partition("@")[0] for login in entry.logins)]
        for key in {_login(login) for login in spellings} - {""}:
            logins[key].append(entry)
        for key in _spellings(entry.name):
            names[key].append(entry)

    matches = Matches()
    candidates = []
    for result in results:
        if result.lms == sheet.lms:
            found = ids[_login(result.lms_id)]
        elif not (found := logins[_login(result.student)]):
            found = names["".join(_words(result.name))]
            matches.by_name.update(found)
        candidates.append(found)
    claims = Counter(found[0] for found in candidates if len(found) == 1)
    for result, found in zip(results, candidates, strict=True):
        if len(found) == 1 and claims[found[0]] == 1:
            matches.pairs.append((result, found[0]))
        else:
            matches.unplaced.append((result, found))
    return matches


def _login(text: str) -> str:
    """A spreadsheet drops the zeros at the start of a student number."""
    return text.lstrip("0") if text.isdecimal() else unicodedata.normalize("NFC", text).casefold()


def _spellings(name: str) -> set[str]:
    """A name with no spaces or signs, starting from any of its words: family name first or last."""
    words = _words(name)
    return {"".join(words[start:] + words[:start]) for start in range(len(words))}


def _words(name: str) -> list[str]:
    """Latin letters lose their accents. The vowel signs of other scripts stay."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name).casefold())
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split()
