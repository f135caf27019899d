"""Finding a student's submission in the gradebook, and the entries that are about their work."""

from collections import defaultdict
from collections.abc import Mapping

from course.term.gradebook.database import Assignment, Submission
from course.term.gradebook.hand_marks import MARK, hand_marks, subjects, tie_new_entries, ties_in
from course.term.gradebook.places import Places, usable_id
from course.term.identity import Claim
from course.term.standing import Part


def look_up(
    parts: list[tuple[Claim, Part]],
    assignment: Assignment,
    places: Places,
    points: Mapping[str, float],
) -> None:
    """Give each student's part of one lesson its submission and its hand marks."""
    taken = {usable_id(claim.filed_as) for claim, _ in parts}
    unclaimed: dict[str, Submission] = {}
    for student in sorted(assignment.submissions.keys() - taken):
        own = assignment.submissions[student]
        unclaimed |= {student: own, own.note.get("work", student): own}

    about = {}
    for claim, part in parts:
        earlier = (unclaimed[name] for name in _earlier_ids(claim) if name in unclaimed)
        own_id = usable_id(claim.filed_as)
        found = part.submission = assignment.submissions.get(own_id) or next(earlier, None)
        about[claim] = subjects(part.result)
        if found and not part.result.cause:
            notebook = places.notebook(found.record.student_id, part.result.lesson)
            key = part.work.origin.key
            about[claim] = tie_new_entries(found, part.result, key, assignment.maxima, notebook)

    by_work = defaultdict(list)
    for tie in (tie for own in assignment.submissions.values() for tie in ties_in(own)):
        by_work[tie.work].append(tie)
    for claim, part in parts:
        keys = dict.fromkeys(work.origin.key for work in claim.works)
        part.hand = hand_marks((tie for key in keys for tie in by_work[key]), about[claim], points)
        own_ties = ties_in(part.submission) if part.submission else []
        part.for_other_work = [t.cell for t in own_ties if t.work not in keys and t.kind == MARK]


def _earlier_ids(claim: Claim) -> list[str]:
    """What a student's work may have been filed under, before it was known to be theirs."""
    found = []
    for origin in (work.origin for work in claim.works):
        flat = f"{origin.name}_{origin.lms_id}"
        labels = [
            origin.label,
            flat,
            f"{flat}_assignsubmission_file",
            f"{flat}_assignsubmission_file_",
        ]
        found += [origin.key, *map(usable_id, labels)]
    return found
