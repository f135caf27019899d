"""Take a download and an LMS's sheet in, unless they are plainly of another homework."""

import contextlib
from pathlib import Path

from autograder.errors import GradingError
from autograder.notebooks import Notebook, UnreadableNotebook, parse_notebook, recognise
from course.term.facts import Facts
from course.term.intake import Layout, uploads_in
from course.term.lms.filenames import MOODLE
from course.term.lms.sheet import Entry
from course.term.works import Work

A_CLASS = 3  # so many works, of which none is of this homework, are the wrong download


def receive(facts: Facts, submissions: Path, replace_newer: bool) -> tuple[list[Work], list[str]]:
    """Add a download to the facts. This gives its works, and what to remark on."""
    homework, works = facts.homework, facts.works
    lessons = {name: scheme.lesson for name, scheme in facts.schemes.items()}
    layout = Layout(lessons, facts.course.sources.keys() - lessons.keys(), facts.roster or None)
    with uploads_in(submissions, facts.out) as uploads:
        hand_ins, strays = layout.hand_ins(uploads, submissions)
        if not any(hand_in.files for hand_in in hand_ins):
            raise GradingError(f"There are no submissions of {homework.name} in {submissions}.")
        received = works.receive(hand_ins, submissions.suffix.lower() == ".zip", replace_newer)
    if len(received) >= A_CLASS and (other := _other_lesson(facts, received, [*lessons.values()])):
        raise GradingError(f"{submissions} has notebooks of {other}, and none of {homework.name}.")

    facts.settle()
    remarks = [f"Left out, as no student's work: {', '.join(strays[:20])}."] if strays else []
    if older := [w.origin.label for w in received if w is not works.versions[w.origin.key][0]]:
        remarks.append(
            f"Older than what an earlier download had, so the newer work still counts: "
            f"{', '.join(older[:20])}. To take these all the same, add --replace."
        )
    return received, remarks


def refuse_another_assignment(facts: Facts, received: list[Work]) -> None:
    """Moodle numbers participants anew for each, so a worksheet fits only its own download."""
    rows = _moodles_rows(facts)
    came = [work for work in received if work in rows] or list(rows)
    if facts.sheet and came and not any(rows[work] for work in came):
        raise GradingError(
            f"No submission, such as {came[0].origin.label!r}, fits a row of "
            f"{facts.sheet.table.name}. Are both from the same assignment in Moodle?"
        )


def note_moodles_times(facts: Facts) -> list[Work]:
    """A new worksheet's times belong to the works that have none yet, and those are given."""
    rows = _moodles_rows(facts)
    timed = [work for work in rows if rows[work] and work.submitted is None]
    for work in timed:
        work.submitted = rows[work][0].submitted
    return timed


def _moodles_rows(facts: Facts) -> dict[Work, list[Entry]]:
    if not facts.sheet or facts.sheet.lms != MOODLE:
        return {}
    newest = (works[0] for works in facts.works.versions.values())
    return {w: facts.identities.rows_for(w.origin) for w in newest if w.origin.lms == MOODLE}


def _other_lesson(facts: Facts, received: list[Work], lessons: list[Notebook]) -> str:
    """A lesson that the works hold, if they hold none of these."""
    other = ""
    for upload in (u for work in received for u in facts.works.uploads(work) if u.is_notebook):
        with contextlib.suppress(UnreadableNotebook):
            other = (notebook := parse_notebook(upload.read())).lesson or other
            recognise(notebook, lessons)
            return ""
    return other
