"""A homework's rules: its lessons, points, late work and exceptions, and what goes back."""

# ruff: noqa: E501  (one case a line)
from datetime import datetime, timedelta

import pytest

from autograder.grading import read_results
from decoder_course.files import locked
from tests.support import classroom, term
from tests.support.classroom import FILE, LESSON, saved
from tests.support.notebooks import points, untouched
from tests.support.term import DUE, notebook, people, rows_of, wrong, zipped

ROSTER = 'roster = "roster.csv"'
LATE = f"{ROSTER}\nlate = {{ percent_per_day = 10, max_days = 3 }}"
RIGHT, WRONG, ATTENTION = notebook(), wrong(), saved(classroom.solved("04_attention"))
OF_ATTENTION = sum(points("04_attention").values())


def scores(root):
    return list(root.column("score").values())


def set_up(root, class_, top=ROSTER, **settings):
    root.enrol(class_)
    root.settings(top, **settings)
    return class_


def test_a_homework_is_a_sum_over_lessons_that_are_known_by_content(root):
    class_ = set_up(root, people(*[None] * 6), lessons=["4", "05_masks"])
    class_[0].files = {FILE: ATTENTION, "b.ipynb": RIGHT}
    class_[1].files = {"all.zip": classroom.zipped({"a/x.ipynb": ATTENTION, "b/x.ipynb": WRONG})}
    class_[2].files = {FILE: RIGHT, "notes.docx": b"PK\x03\x04"}
    class_[3].files = {FILE: RIGHT, "04.ipynb": ATTENTION[:500]}
    class_[4].files = {FILE: saved(untouched(LESSON)), "04.ipynb": saved(untouched("04_attention"))}
    root.from_moodle(class_)
    assert scores(root) == [f"{OF_ATTENTION + 10}", f"{OF_ATTENTION + 8}", "10", "", "0", ""]
    assert list(root.column("status").values())[3::2] == ["could not grade", "missing"]
    assert "04_attention was not handed in" in root.column("note")["s3"]
    assert [bool(grade) for grade in root.filled()] == [True, True, True, False, False, False]
    assert len(read_results(root / "marks/hw1")) == 10

    class_[1].files = {FILE: RIGHT}  # only the notebook that was mended
    root.from_moodle(class_, when=datetime(2020, 10, 21))
    assert scores(root)[1] == f"{OF_ATTENTION + 10}"
    assert list(rows_of(root / "marks/hw1/changes.csv")) == ["s2"]


def test_loose_notebooks_of_several_lessons_are_one_students(root):
    root.settings(lessons=[4, 5])
    root.grade(
        root.write("a.zip", zipped({"ana_04_attention.ipynb": ATTENTION, f"ana_{FILE}": RIGHT}))
    )
    assert root.column("score") == {"ana": f"{OF_ATTENTION + 10}"}


def test_skip_voids_a_test_afterwards_with_no_replay(root, replays):
    root.from_moodle(set_up(root, people(RIGHT, WRONG)))
    root.settings(ROSTER, 'skip = ["padding_mask", "causal_mask-past"]')
    root.grade()
    assert scores(root) == ["7", "7"] and set(root.column("max_score").values()) == {"7"}
    assert len(replays) == 2 and "not for marks" in root.page("s2")
    assert "the maximum went from 10 to 7" in root.column("why", "changes.csv")["s2"]
    with root.gradebook() as book:
        assert (
            book.find_submission(LESSON, "s1").score,
            book.find_assignment(LESSON).max_score,
        ) == (7, 7)


def test_penalties_are_derived_on_every_run(root):
    class_ = set_up(root, people(*[RIGHT] * 6), LATE)
    for person, minutes in zip(class_, [0, 1, 24 * 60 + 1, 72 * 60, 72 * 60 + 1, 50], strict=True):
        person.when = DUE + timedelta(minutes=minutes)
    class_[5].extension = DUE + timedelta(days=1)
    root.from_moodle(class_)
    assert scores(root) == ["10", "9", "8", "7", "0", "10"]
    root.in_formgrader("s2", "padding_mask-keys", 0)
    lines = [
        "s5,hw1,2020-10-15,,,illness",
        "Student 03,HW1,,+1.5,,regrade",
        "s3,hw1,,-0.5,,",
        "s4@example.org,hw1,,,yes,",
    ]
    root.write("exceptions.csv", "\n".join(["student,homework,due,adjust,excused,reason", *lines]))
    root.grade()
    assert scores(root) == ["10", "7.2", "9", "", "9", "10"]
    assert root.column("status")["s4"] == "excused" and "illness" not in root.page("s5")
    root.settings(ROSTER)
    root.grade()
    assert scores(root) == ["10", "8", "11", "", "10", "10"]


@pytest.mark.parametrize(
    "typed", ["2020-10-14", "14/10/2020 23:59", "10/14/20 11:59 PM", "14.10.2020", "14-Oct-20", "44118", "2020-10-14T18:29:00Z", "11/10/2020 10:00", "1/11/2020"]
)  # fmt: skip
def test_an_extension_as_excel_saves_it(root, typed):
    class_ = set_up(root, people(RIGHT), LATE)
    class_[0].when = datetime(2020, 10, 14, 23, 59)
    root.write("Exceptions.csv", f"Extensions\r\n\r\nHomework;Student;Due\r\nhw1;S1;{typed}\r\n;;")
    root.from_moodle(class_)
    assert scores(root) == ["10"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("due\ns9,hw1,2020-10-14", "row 2: No student has"),
        ("due\ns1,hw9,2020-10-14", "row 2: There is no homework or lesson 'hw9'"),
        ("due\ns1,05_masks,2020-10-14", "row 2: 05_masks is a lesson"),
        ("due\n\ns1,hw1,Friday", "row 3: due 'Friday' is not a whole date"),
        ("due\ns1,hw1,3/4/2021", "could be 4 March 2021 or 3 April 2021"),
        ("due\ns1,1,2020-10-14", "row 2: There is no homework or lesson '1'"),
        ("score\ns1,hw1,85", "row 2: score must be a number of points from 0 to 10"),
        ("adjust\ns1,hw1,10%", "row 2: adjust must be a number"),
        ("adjust\ns1,hw1,1,5", "row 2: It has more cells"),
        ("excused\ns1,hw1,maybe", "row 2: excused must be yes or no"),
        ("adjustment\ns1,hw1,1", "row 1: There is no column 'adjustment'"),
        ("until\ns1,hw1,2020-10-14", "row 2: It changes nothing"),
        ("adjust\ns1,,1", "row 2: homework is empty"),
    ],
)
def test_a_bad_exception_is_named(root, text, says):
    root.write("exceptions.csv", f"student,homework,{text}")
    said = root.from_moodle(set_up(root, people(RIGHT)), status=1)
    assert said.startswith("exceptions.csv, row ") and says in said


@pytest.mark.parametrize(
    ("top", "own", "says"),
    [
        ("", "wieght = 3", "homework.hw1.wieght means nothing. Did you mean weight?"),
        ("", "written = -1", "written must be a number"),
        ("", 'skip = ["padding"]', "Did you mean padding_mask?"),
        ("", "[homework.hw2]\nlessons = [5]", "05_masks is set twice"),
        ("", "[homework.hw2]", "hw2 needs its lessons"),
        ("late = { percent = 10 }", "", "late.percent means nothing"),
        ('markers = ["a/b"]', "", "a plain name"),
        ("roster = roster.csv", "", "line 3"),
        ('roster = "nowhere.csv"', "", "Cannot read"),
    ],
)
def test_bad_settings_are_named(root, top, own, says):
    root.settings(top, own)
    assert says in root.grade(root.write("a.ipynb", RIGHT), status=1)


def test_a_time_that_is_not_known_gives_no_final_mark(root):
    class_ = set_up(root, people(RIGHT, RIGHT, None), LATE)
    assert "--sheet" in root.grade(root.write("a.zip", zipped(term.moodle_files(class_))))
    assert set(root.column("final").values()) == {"no", ""}
    root.from_moodle(class_)
    assert root.filled() == ["100.00", "100.00", ""]

    class_[0].when, class_[0].files = DUE + timedelta(hours=5), {FILE: WRONG}
    root.grade("--sheet", root.write("w.csv", term.worksheet(class_)))
    assert "Download the submissions again" in root.column("note")["s1"]
    root.grade(root.write("s3.ipynb", RIGHT))
    assert root.filled() == ["", "100.00", ""]
    root.write("exceptions.csv", "student,homework,handed_in\ns3,hw1,14 Oct 2020 9:00")
    root.from_moodle(class_)
    assert root.filled() == ["72.00", "100.00", "80.00"]


def test_a_wrong_due_date_or_zone_is_found_out_by_moodles_own_word(root):
    class_ = set_up(root, people(RIGHT), LATE)
    class_[0].when = DUE + timedelta(hours=5)
    sheet = root.write("w.csv", term.worksheet(class_, due=DUE + timedelta(days=1)))
    said = root.grade(root.write("a.zip", zipped(term.moodle_files(class_))), "--sheet", sheet)
    assert "Moodle says that it is on time" in said and root.filled() == [""]


def test_canvas_does_not_say_how_late(root):
    set_up(root, people(None), LATE)
    root.grade(root.write("a.zip", zipped({f"01student_LATE_7_9001_{FILE}": RIGHT})))
    assert root.column("final") == {"s1": "no"}
    root.write("exceptions.csv", "student,homework,due\ns1,hw1,2020-10-21")
    root.grade()
    assert (root.column("final"), scores(root)) == ({"s1": "yes"}, ["10"])


def test_nbgraders_own_late_policy_from_the_users_settings_follows_an_extension(root, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(root / "home"))
    root.write("home/nbgrader_config.py", 'c.LateSubmissionPlugin.penalty_method = "zero"')
    (root / "course.toml").unlink()
    root.write(f"submitted/ana/{LESSON}/{FILE}", RIGHT)
    root.write(f"submitted/ana/{LESSON}/timestamp.txt", "2020-01-02 09:00:00.000000 UTC")
    with root.gradebook() as book:
        book.add_assignment(LESSON, duedate=datetime(2020, 1, 1))

    def score():
        root.grade(root.path, homework=LESSON)
        with root.gradebook() as book:
            penalty = book.find_submission(LESSON, "ana").late_submission_penalty
        return read_results(root / "marks" / LESSON)[0].score, penalty

    assert score() == (0, 10)
    with root.gradebook() as book:
        book.grant_extension(LESSON, "ana", days=2)
    assert score() == (10, 0)


def test_drafts_locked_rows_and_marks_entered_in_moodle_are_left(root):
    class_ = set_up(root, people(*[WRONG] * 4))
    class_[0].status = "Draft (not submitted)"
    class_[1].grade, class_[1].may_change = "30.00", "No"
    said = root.from_moodle(class_, "--overwrite")
    assert root.filled() == ["", "30.00", "80.00", "80.00"]
    assert "Draft (not submitted)" in said and "does not let the grade be changed" in said

    class_[2].grade, class_[3].grade = "80.00", "85.00"  # as uploaded, and as edited since
    root.settings(ROSTER, 'skip = ["padding_mask"]')
    root.write("exceptions.csv", "student,homework,score\ns1,hw1,4")
    assert "entered in the LMS" in root.from_moodle(class_)
    assert root.filled() == ["50.00", "30.00", "100.00", "85.00"]
    root.settings(ROSTER, "written = 1")
    class_[2].files = {FILE: wrong("New.")}
    assert "an earlier mark of ours" in root.from_moodle(class_)


def test_fill_writes_final_and_current_marks_and_replaces_only_its_own(root):
    class_ = people(notebook("One."), WRONG)
    root.settings(own="written = 4")
    root.grade(root.write("a.zip", zipped(term.moodle_files(class_))), "--out", "out", homework="5")

    def fill(status=0):
        said = term.run(
            "fill", root.write("w.csv", term.worksheet(class_, most=14)), "out", status=status
        )
        return (
            said
            if status
            else [r["Grade"] for r in rows_of(root / "w-filled.csv", "Identifier").values()]
        )

    assert fill() == ["", "8.00"]
    class_[1].grade = "8.00"
    root.in_formgrader("Student 01", classroom.WRITTEN, 3)
    root.in_formgrader("Student 02", "padding_mask-keys", 1)
    assert fill() == ["13.00", "9.00"]
    root.write("w-filled.csv", "my own")
    assert "exists" in fill(status=1)


def test_a_persons_own_files_and_edits_are_never_lost(root):
    download = root.write("ana.ipynb", RIGHT)
    for name in ("grades.csv", "report.html", "feedback/ana.html", "results/mine.json"):
        own = root.write(f"{len(name)}/{name}", "mine")
        assert "is not from `grade`" in root.grade(
            download, "--out", root / f"{len(name)}", status=1
        )
        assert own.read_bytes() == b"mine"
    root.grade(download)
    root.write("marks/hw1/grades.csv", "my notes")
    assert "grades-edited-1.csv" in root.grade() and scores(root) == ["10"]
    assert (root / "marks/hw1/grades-edited-1.csv").read_bytes() == b"my notes"
    assert "edited" not in root.grade()


def test_a_folder_that_is_in_use_is_left_alone(root):
    root.grade(root.write("ana.ipynb", RIGHT))
    with locked(root / "marks/hw1"):
        assert "another decoder-course command" in root.grade(status=1)
        assert "another decoder-course command" in term.run(
            "totals", "--course", root.path, status=1
        )


def test_totals(root):
    class_ = people(RIGHT, wrong("Two."), None, None, b"{")
    set_up(root, class_, own="weight = 3\nwritten = 10\n[homework.hw2]\nlessons = [4]\nweight = 1")
    root.from_moodle(class_)

    def totals():
        said = term.run("totals", "--course", root.path)
        return [row["total"] for row in rows_of(root / "marks/totals.csv").values()], said

    found, said = totals()
    assert found == [""] * 5 and "hw2 is not graded yet" in said and "awaits a marker: s2" in said
    download = root.write("b.zip", zipped({f"s{n}.ipynb": ATTENTION for n in (1, 2, 3, 5)}))
    root.grade(download, "--out", "elsewhere", homework="hw2")
    assert totals()[0] == ["62.5", "", "25", "", ""]
    term.mark(root / "marks/hw1", lambda answer: ([1, 1, 0, 0], ""))
    root.write("exceptions.csv", "student,homework,excused\ns3,hw1,yes\ns5,hw1,yes")
    found, said = totals()  # with no `grade` in between
    assert found == ["62.5", "73.75", "100", "", "100"] and "Unfinished" not in said
    root.change_source(lambda source: source.cells.pop())
    assert totals()[0] == [""] * 5


def test_grading_again_loads_neither_torch_nor_nbgrader_and_changes_no_file(root, cli):
    root.from_moodle(set_up(root, people(notebook("One."), WRONG), own="written = 2"))

    def stamps():
        files = (path for path in root.path.rglob("*") if path.is_file())
        return {p: p.stat().st_mtime_ns for p in files if p.name not in ("kept.db", ".lock")}

    before = stamps()
    done = cli("grade", "hw1", "hw1.zip", cwd=root.path, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (
        done.returncode == 0 and " torch\n" not in done.stderr and " nbgrader\n" not in done.stderr
    )
    assert stamps() == before


def test_a_trial_into_another_folder_does_not_change_the_totals(root):
    root.from_moodle(set_up(root, people(RIGHT, WRONG)))
    root.grade(root.write("s2.ipynb", RIGHT), "--out", "trial")
    term.run("totals", "--course", root.path)
    assert [row["total"] for row in rows_of(root / "marks/totals.csv").values()] == ["100", "80"]


def test_an_extension_never_makes_work_due_sooner(root):
    root.write("exceptions.csv", "student,homework,due\ns1,hw1,2020-10-09")
    root.from_moodle(set_up(root, people(RIGHT), LATE))
    assert scores(root) == ["10"]


def test_a_time_is_never_taken_for_other_files_than_its_own(root):
    class_ = set_up(root, people(WRONG), LATE)
    root.from_moodle(class_)
    class_[0].files, class_[0].when = {FILE: RIGHT}, DUE + timedelta(days=2)
    root.grade(root / "hw1.zip", "--sheet", root.write("w.csv", term.worksheet(class_)))
    assert (scores(root), root.filled()) == (["8"], [""])
    root.grade(root.write("new.zip", zipped(term.moodle_files(class_))))
    assert "in doubt: s1" in term.run("totals", "--course", root.path)


def test_a_timestamp_that_came_through_an_lms_is_the_students_own_word(root):
    set_up(root, people(None), LATE)
    files = {
        f"01student_LATE_7_901_{FILE}": RIGHT,
        "01student_LATE_7_902_timestamp.txt": b"2020-01-01",
    }
    root.grade(root.write("a.zip", zipped(files)))
    assert root.column("final") == {"s1": "no"}
