"""A whole term gives the marks of an independent calculation, in whatever order it is run."""

# ruff: noqa: E501  (one case a line)
import random
from contextlib import suppress
from datetime import timedelta

import pytest

from course.term import kept, outputs
from course.term.gradebook import database, filing
from tests.support import made_term, term
from tests.support.made_term import Term, a_usual_class, judge
from tests.support.term import Root, rows_of

pytestmark = pytest.mark.slow


def numbers(path, column):
    rows = rows_of(path).items()
    return {int(who[1:-12]): float(row[column]) if row[column] else None for who, row in rows}


def test_120_students_four_homeworks_and_three_markers(root):
    made = Term(120)
    for name, homework in made.homeworks.items():
        rng = a_usual_class(made, name)
        made.write_settings(root)
        root.grade(*made.download(root, name), homework=name)
        term.mark(out := root / "marks" / name, judge)
        assert {path.name.partition(".")[0] for path in out.glob("marking/*.csv")} == {
            *made_term.MARKERS
        }
        for student in rng.sample(made.students, 8):  # resubmissions, and work that was missing
            homework.hand_in(rng, student, days_late=rng.randint(0, 2))
        root.grade(*made.download(root, name), homework=name)
        term.mark(out, judge, delimiter=";")
    made.homeworks["hw2"].skip = ["padding_mask", "softmax-stable"]
    made.homeworks["hw3"].adjust = {7: 1.5, 9: -2}
    made.homeworks["hw4"].extended[11] = made.homeworks["hw4"].due + timedelta(days=5)
    made.write_settings(root)

    assert "Unfinished" not in term.run("totals", "--course", root.path)
    totals = {student: made.total(student) for student in made.students}
    assert numbers(root / "marks/totals.csv", "total") == pytest.approx(totals, abs=0.0051)
    assert len(set(totals.values())) > 100
    for name, homework in made.homeworks.items():
        root.grade(homework=name)
        scores = {student: homework.score(student) for student in made.students}
        assert numbers(root / f"marks/{name}/grades.csv", "score") == pytest.approx(
            scores, abs=1e-4
        )
        sheet = rows_of(root / f"marks/{name}/worksheet-filled.csv", "Identifier").values()
        uploaded = [float(row["Grade"]) if row["Grade"] else None for row in sheet]
        scaled = [s and min(100, float(100 * s / homework.max_score)) for s in scores.values()]
        assert uploaded == pytest.approx(scaled, abs=0.0051)


class Killed(BaseException):
    """Nothing that a run does after this is stored, as after kill -9."""


def grade_until_killed(root, arguments, steps):
    """The run ends before its write number `steps`, to any file or database."""
    left = [steps]

    def dying(write):
        def write_or_die(*arguments):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return write(*arguments)

        return write_or_die

    places = [
        (kept.Kept, "save"),
        (database.Changes, "write"),
        (outputs, "write_whole"),
        (filing, "write_whole"),
    ]
    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for owner, name in places:
            patch.setattr(owner, name, dying(getattr(owner, name)))
        root.grade(*arguments, homework="hw2")


def state(root):
    """All that is written, but for history: changes, and the marks of answers since rewritten."""
    out = root / "marks/hw2"
    term.run("totals", "--course", root.path)
    files = [
        *out.glob("feedback*/*"),
        *out.glob("results/*/*"),
        out / "grades.csv",
        out / "feedback.zip",
    ]
    files += [
        out / "worksheet-filled.csv",
        root / "marks/totals.csv",
        *root.path.glob("autograded/*/*/*"),
    ]
    found = {path.relative_to(root.path).as_posix(): path.read_bytes() for path in files}
    with root.gradebook() as book:
        for own in book.assignment_submissions("05_masks"):
            [paper] = own.notebooks
            grades = {g.name: (g.score, g.max_score, g.needs_manual_grade) for g in paper.grades}
            found[own.student_id] = (
                grades,
                {c.name: c.comment for c in paper.comments},
                paper.late_submission_penalty,
            )
    rows = {
        (p.name, *row.values())
        for p in out.glob("marking/*.csv")
        for row in rows_of(p, "key").values()
    }
    return found | {"unmarked": {row for row in rows if not row[-1]}}


@pytest.mark.parametrize("seed", range(8))
def test_any_order_ends_as_a_fresh_run_on_the_final_facts_does(root, tmp_path, seed):
    made, marked = Term(6, {"hw2": ["05_masks"]}), set()
    homework, rng = made.homeworks["hw2"], random.Random(seed)
    pristine = Root(tmp_path / "fresh")
    homework.hand_in(rng, 1)

    def mark(answer):
        marked.update([answer] if rng.random() < 0.6 else [])
        return judge(answer) if answer in marked else None

    def change_the_source():
        points = rng.randint(1, 3)
        for one in (root, pristine):
            one.change_source(
                lambda s: term.cell(s, "causal_mask-past").metadata.nbgrader.update(points=points)
            )

    operations = {
        "grade": lambda: root.grade(*made.download(root, "hw2"), homework="hw2"),
        "kill": lambda: grade_until_killed(root, made.download(root, "hw2"), rng.randrange(30)),
        "mark": lambda: term.mark(root / "marks/hw2", mark),
        "hand in": lambda: homework.hand_in(rng, rng.choice(made.students), rng.randint(0, 4)),
        "extend": lambda: homework.extended.update({rng.choice(made.students): homework.due + timedelta(days=rng.randint(1, 3))}),
        "adjust": lambda: homework.adjust.update({rng.choice(made.students): rng.choice([-1, 2])}),
        "written": lambda: setattr(homework, "written", rng.randint(1, 5)),
        "skip": lambda: setattr(homework, "skip", rng.sample(["padding_mask", "decoder_mask-future"], rng.randint(0, 2))),
        "source": change_the_source,
    }  # fmt: skip
    names = [*operations, *["hand in"] * 8, *["grade", "kill", "mark"] * 3]
    for name in ["written", *rng.sample(names, len(names)), "grade"]:
        operations[name]()
        made.write_settings(root)

    made.write_settings(pristine)
    pristine.grade(*made.download(pristine, "hw2"), homework="hw2")
    term.mark(pristine / "marks/hw2", lambda answer: judge(answer) if answer in marked else None)
    pristine.grade(homework="hw2")
    assert state(root) == state(pristine)
    assert not list(root.path.rglob("*-edited-*"))
