"""Whose work is whose, with a roster: in Moodle's and Canvas's downloads, and in plain folders."""

# ruff: noqa: E501  (one case a line)
import re
import shutil
import zipfile

import pytest

from course.term.roster import read_roster
from tests.support import term
from tests.support.classroom import FILE, WRITTEN
from tests.support.notebooks import nbgrader
from tests.support.term import Person, notebook, people, rows_of, to_csv, wrong, zipped

ROSTER = 'roster = "roster.csv"'
RIGHT, WRONG = notebook(), wrong()


def enrolled(root, class_, own=""):
    root.enrol(class_)
    root.settings(ROSTER, own)
    return class_


def names_in(path):
    with zipfile.ZipFile(path) as archive:
        return sorted(archive.namelist())


@pytest.mark.parametrize("flat", [False, True])
def test_moodles_twins_are_told_apart_by_the_worksheet_and_else_held(root, flat):
    class_ = people(RIGHT, WRONG, RIGHT, None)
    class_[0].name = class_[1].name = "Student Twin"
    class_[2].name = "Student O'Three"
    enrolled(root, class_)
    said = root.grade(root.write("hw1.zip", zipped(term.moodle_files(class_, flat=flat))))
    assert root.column("status") == {"s1": "held", "s2": "held", "s3": "graded", "s4": "missing"}
    assert list(root.column("score", "held.csv", "work").values()) == ["10", "8"]
    assert "--sheet" in said and len(names_in(root / "marks/hw1/feedback.zip")) == 1

    root.grade("--sheet", root.write("worksheet.csv", term.worksheet(class_)))
    assert root.column("score") == {"s1": "10", "s2": "8", "s3": "10", "s4": ""}
    assert root.filled() == ["100.00", "80.00", "100.00", ""]
    assert not (root / "marks/hw1/held.csv").exists()
    assert sorted(path.stem for path in root.path.glob("marks/hw1/feedback/*")) == [
        "s1",
        "s2",
        "s3",
    ]
    assert names_in(root / "marks/hw1/feedback.zip") == [
        f"{start}_assignsubmission_file/feedback.html"
        for start in ("Student OThree_103", "Student Twin_101", "Student Twin_102")
    ]


def in_teams(root):
    class_ = people(WRONG, RIGHT, None, None, None)
    for person, team in zip(class_, ["Red", "Blue", "Red", "Blue", "Red"], strict=True):
        person.team = team
    return enrolled(root, class_)


def test_a_teams_mark_goes_to_each_member_whatever_the_teams_number(root, replays):
    class_ = in_teams(root)
    download = root.write("hw1.zip", zipped(term.moodle_files(class_)))
    root.grade(download, "--sheet", root.write("w.csv", term.worksheet(class_, first=0)))
    assert root.filled() == ["80.00", "100.00", "80.00", "100.00", "80.00"] and len(replays) == 2
    assert names_in(root / "marks/hw1/feedback.zip") == [
        "Blue_1_assignsubmission_file/feedback.html",
        "Red_2_assignsubmission_file/feedback.html",
    ]
    class_[4].team = "Blue"
    root.in_formgrader("s3", "padding_mask-keys", 1)
    root.write("exceptions.csv", "student,homework,adjust,reason\ns1,hw1,-3,a private matter")
    root.grade("--sheet", root.write("w.csv", term.worksheet(class_, first=0)))
    assert root.filled() == ["60.00", "100.00", "90.00", "100.00", "100.00"]
    with zipfile.ZipFile(root / "marks/hw1/feedback.zip") as archive:
        page = archive.read("Red_2_assignsubmission_file/feedback.html").decode()
    assert "9 of 10" in page and not re.search(
        "private matter|Student 01|from your instructor", page
    )


def test_fill_gives_teams_their_marks_with_no_root_and_no_roster(root, tmp_path):
    class_ = in_teams(root)
    (tmp_path / "in.zip").write_bytes(zipped(term.moodle_files(class_)))
    (tmp_path / "w.csv").write_bytes(term.worksheet(class_, first=0))
    term.run("grade", "5", "in.zip", "--out", "out")
    term.run("fill", "w.csv", "out", "--scale")
    grades = [row["Grade"] for row in rows_of("w-filled.csv", "Identifier").values()]
    assert grades == ["80.00", "100.00", "80.00", "100.00", "80.00"]


def test_moodles_default_group_is_one_students_or_is_held(root):
    class_ = in_teams(root)
    class_[2].team, class_[2].files = "Default group", {FILE: RIGHT}
    assert "can take no feedback file for Student 03" in root.from_moodle(class_)
    assert root.column("score")["s3"] == "10"
    class_[3].team = "Default group"
    root.from_moodle(class_)
    assert root.filled() == ["80.00", "100.00", "", "", "80.00"]


def test_anonymous_work_is_marked_and_goes_back_and_gets_its_owners_later(root):
    class_ = enrolled(root, people(notebook("One."), wrong("Two."), None), "written = 4")
    files = {
        re.sub(r"Student \d+", "Participant", k): v for k, v in term.moodle_files(class_).items()
    }
    blind = re.sub(
        rb"Full name,Email address,|Student \d+,s\d@example.org,",
        b"",
        term.worksheet(class_, most=14),
    )
    root.grade(root.write("hw1.zip", zipped(files)), "--sheet", root.write("w.csv", blind))
    term.mark(root / "marks/hw1", lambda answer: ([1, 1, 1, answer == "One."], ""))
    root.grade()
    assert root.filled() == ["14.00", "11.00", ""] and set(root.column("score").values()) == {""}
    assert names_in(root / "marks/hw1/feedback.zip")[0].startswith("Participant_101_assign")
    root.grade("--sheet", root.write("w.csv", term.worksheet(class_)))
    assert root.column("score") == {"s1": "14", "s2": "11", "s3": ""}


def test_another_assignments_worksheet_or_download_is_refused_and_not_kept(root):
    class_ = enrolled(root, people(RIGHT, WRONG, RIGHT))
    root.from_moodle(class_)
    before = (root / "marks/hw1/grades.csv").read_bytes()
    other = root.write("other.csv", term.worksheet(class_, first=200))
    assert "same assignment" in root.grade("--sheet", other, status=1)
    download = root.write("other.zip", zipped(term.moodle_files(class_, first=200)))
    assert "same assignment" in root.grade(download, status=1)
    attention = term.classroom.saved(term.classroom.solved("04_attention"))
    assert "04_attention" in root.from_moodle(people(*[attention] * 3), status=1)
    root.grade()
    assert (root / "marks/hw1/grades.csv").read_bytes() == before and root.filled()[1] == "80.00"


def test_one_line_settles_held_work_for_the_term_and_its_marks_follow_it(root):
    enrolled(root, people(None, None, None), "written = 4")
    files = {"S1/a.ipynb": WRONG, "nickname.ipynb": notebook("Mine."), "junk.ipynb": WRONG}
    root.grade(root.write("in.zip", zipped(files)))
    assert list(root.column("score", "held.csv", "work")) == ["junk", "nickname"]
    assert root.column("score") == {"s1": "8", "s2": "", "s3": ""}

    root.write("identities.csv", "work,student\nNickname,s3\njunk,nobody")
    root.grade()
    root.in_formgrader("s3", WRITTEN, 2.5)
    root.write("identities.csv", "work,student\nNickname,S2@example.org\njunk,nobody")
    root.grade()
    assert root.column("score") == {"s1": "8", "s2": "12.5", "s3": ""}
    assert sorted(path.name for path in (root / "autograded").iterdir()) == ["s1", "s2"]
    root.write("identities.csv", "work,student\nnickname,s9")
    assert "identities.csv, row 2: No student" in root.grade(status=1)


def test_two_names_that_fit_one_student_are_held_unless_one_came_later(root):
    enrolled(root, people(None, None))
    root.grade(
        root.write(
            "a.zip", zipped({"s1.ipynb": RIGHT, "student 01.ipynb": WRONG, "s2.ipynb": WRONG})
        )
    )
    root.grade(root.write("s2@example.org.ipynb", RIGHT))
    assert root.column("score") == {"s1": "", "s2": "10"}
    assert "two names" in root.column("note")["s2"]


def from_canvas(root, class_, files):
    root.write("roster.csv", term.canvas_gradebook(class_))
    return root.grade(root.write("hw1.zip", zipped(files)), "--sheet", root / "roster.csv")


def uploaded(root):
    return root.column("Homework 1 (71)", "gradebook-filled.csv", "ID")


def test_canvass_single_late_and_older_downloads(root):
    root.settings(ROSTER)
    class_ = people(None, None, None)
    files = {f"01student_101_9001_{FILE}": RIGHT, f"02student_LATE_102_9002_{FILE}": WRONG}
    assert "Late: 1. Missing: 1." in from_canvas(root, class_, files)
    assert uploaded(root) == {"": "10.00", "101": "10.00", "102": "8.00"}
    assert "Quiz" not in (root / "marks/hw1/gradebook-filled.csv").read_text("utf-8")
    assert names_in(root / "marks/hw1/feedback.zip") == [
        "01student_101_9001_feedback.html",
        "02student_102_9002_feedback.html",
    ]
    older = root.write("older.zip", zipped({f"01student_101_8000_{FILE}": WRONG}))
    assert "--replace" in root.grade(older) and root.column("score")["101"] == "10"
    root.grade(older, "--replace")
    change = rows_of(root / "marks/hw1/changes.csv")["101"]
    assert (change["old"], change["new"]) == ("10", "8") and "New work" in change["why"]


def test_canvass_groups(root):
    root.settings(ROSTER)
    class_ = people(None, None, None)
    files = {f"group_1_101_9001_{FILE}": WRONG, f"student03_103_9002_{FILE}": RIGHT}
    assert "If that is a team" in from_canvas(root, class_, files)
    term.run("totals", "--course", root.path)
    assert rows_of(root / "marks/totals.csv")["102"]["total"] == ""
    assert names_in(root / "marks/hw1/feedback.zip")[0] == "group-1_101_9001_feedback.html"

    root.write("identities.csv", "work,student\ngroup_1,101\ngroup_1,102")
    root.grade()
    assert uploaded(root) == {"": "10.00", "101": "8.00", "102": "8.00", "103": "10.00"}
    (root / "identities.csv").unlink()
    header = "name,canvas_user_id,login_id,sections,group_name"
    root.write(
        "roster.csv",
        f'{header}\n"01, Student",101,a,A,Group_1\nB,102,b,A,Group_1\nStudent 03,103,c,A,',
    )
    root.grade()
    assert root.column("score") == {"101": "8", "102": "8", "103": "10"}


def test_canvass_anonymous_download(root):
    root.settings(ROSTER)
    from_canvas(root, people(None, None), {f"LATE_anon_aB3xZ_9001_{FILE}": WRONG})
    assert root.column("score", "held.csv", "work") == {"anon_aB3xZ": "8"}
    assert names_in(root / "marks/hw1/feedback.zip") == ["anon_aB3xZ_9001_feedback.html"]
    from_canvas(root, people(None, None), {f"01student_LATE_101_9001_{FILE}": WRONG})
    assert uploaded(root) == {"": "10.00", "101": "8.00"}
    assert root.column("status") == {"101": "graded", "102": "missing"}


def test_a_canvas_id_is_not_taken_for_another_students_own_id(root):
    root.settings(ROSTER)
    root.write("roster.csv", "id,name\n101,Student Two\n102,Student One")
    root.grade(root.write("a.zip", zipped({f"onestudent_101_9001_{FILE}": RIGHT})))
    assert root.column("score") == {"101": "", "102": "10"}


@pytest.mark.slow
def test_with_no_roster_the_gradebook_still_has_each_student_once(root):
    (root / "course.toml").unlink()
    with root.gradebook() as book:
        book.add_student("AB1234")
    class_ = [Person(1, "Comma, =Name", {FILE: RIGHT}), Person(2, "=1+1", {FILE: b"{"})]
    attention = term.classroom.saved(term.classroom.solved("04_attention"))
    root.grade(
        root.write("a.zip", zipped(term.moodle_files(class_) | {f"ab1234/{FILE}": WRONG})),
        homework="5",
    )
    class_[0].files = class_[1].files = {"a.ipynb": attention}
    root.grade(root.write("b.zip", zipped(term.moodle_files(class_, first=200))), homework="4")
    nbgrader(root.path, "export", "--assignment", "05_masks")
    exported = {
        name: row["score"] for name, row in rows_of(root / "grades.csv", "student_id").items()
    }
    assert exported == {"AB1234": "8.0", "Comma, =Name": "10.0", "'=1+1": ""}


ROSTERS = {
    "plain": "id,name,email\n7,Élève Un,a@x.org\n8,Student Two,b@x.org",
    "as Excel saves it": "Class list;;\n\nEmail;ID;Name\na@x.org;7,00;Élève Un\n;;\nb@x.org;8; Student  Two\nTotal;2;",
    "Moodle's": '"First name","Last name","ID number","Email address"\nÉlève,Un,7,a@x.org\nStudent,Two,8,b@x.org',
    "nbgrader's": "id,last_name,first_name,email\n7,Un,Élève,a@x.org\n8,Two,Student,b@x.org",
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("text", ROSTERS.values(), ids=ROSTERS)
def test_rosters(tmp_path, text, encoding):
    (tmp_path / "r.csv").write_text(text, encoding=encoding)
    found = [(s.id, s.name, s.email) for s in read_roster(tmp_path / "r.csv").students]
    assert found == [("7", "Élève Un", "a@x.org"), ("8", "Student Two", "b@x.org")]


def test_moodles_participants_in_another_language_and_with_few_id_numbers(tmp_path):
    for header in (
        ["Vorname", "Nachname", "E-Mail-Adresse", "ID-Nummer"],
        ["First name", "Surname", "Email", "ID number"],
    ):
        (tmp_path / "r.csv").write_bytes(
            to_csv([header, ["A", "B", "a@x.org", ""], ["C", "D", "c@x.org", "4"]])
        )
        found = [(s.id, s.name) for s in read_roster(tmp_path / "r.csv").students]
        assert found == [("a@x.org", "A B"), ("4" if "ID number" in header else "c@x.org", "C D")]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("id,name\n1,A\n1,B", "roster.csv, row 3: 1 is the id of A too"),
        ("id,name\n1,A\n,B", "roster.csv, row 3: The student has no id"),
        ("id,name\n1.2E+11,A", "row 2: A spreadsheet has rounded"),
        ("id,name\n1,A,B", "row 2: It has more cells"),
        ("a,b\n1,2", "is not a roster"),
    ],
)
def test_a_bad_roster_is_named(root, text, says):
    root.settings(ROSTER)
    root.write("roster.csv", text)
    assert says in root.grade(root.write("1.ipynb", RIGHT), status=1)
    assert not (root / "marks/hw1").exists()


REAL = {  # each worksheet's download, and whose work the students 1 to 6 have a mark for
    "ordinary1": ("ordinary1", "12-456"),
    "ordinary2": ("ordinary2", "-23456"),
    "anonymous": ("anonymous", "12-456"),
    "team": ("team", "121212"),
    "team2": ("team2", "121212"),
    "team-after-move": ("team", "121222"),
    "team2-defaultgroup": ("team2-defaultgroup", "121216"),
}


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["folders", "flat"])
@pytest.mark.parametrize("case", REAL)
def test_a_real_moodles_downloads(root, shared, case, layout):
    """Each notebook there holds only its student's number, so a real one takes its place."""
    data, (download, authors) = shared / "data/moodle", REAL[case]
    layout = "folders" if "defaultgroup" in case else layout
    with zipfile.ZipFile(data / f"{download}-{layout}.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files |= {
        k: notebook(f"{v[2:].decode()} wrote this.") for k, v in files.items() if v[:2] == b"{}"
    }
    shutil.copy(data / "participants.csv", root / "roster.csv")
    root.settings(f"{ROSTER}\nlate = {{ percent_per_day = 10 }}", "written = 90")
    settings = (
        (root / "course.toml")
        .read_text("utf-8")
        .replace(term.DUE.isoformat(), "2026-12-24T19:45:00")
    )
    root.write("course.toml", settings)
    root.change_source(lambda source: term.cell(source, WRITTEN).update(source="No rubric."))
    sheet = data / ("team-worksheet-after-move.csv" if "move" in case else f"{case}-worksheet.csv")
    root.grade(root.write("hw1.zip", zipped(files)), "--sheet", sheet)
    term.mark(root / "marks/hw1", lambda answer: ([10 * int(answer[0])], ""))
    root.grade("--overwrite")

    before, after = (
        rows_of(p, "Identifier") for p in (sheet, root / "marks/hw1/worksheet-filled.csv")
    )
    order = [1, 2, 4, 5, 6, 3] if case == "anonymous" else range(1, 7)
    for number, (name, row) in zip(order, before.items(), strict=True):
        author, share = authors[number - 1], 0.9 if "late" in row["Status"] else 1
        share = 0.8 if "7:49" in row["Last modified (submission)"] else share  # a second day begun
        grade = "" if author == "-" else f"{(10 + 10 * int(author)) * share:.2f}"
        assert after[name] == row | {"Grade": grade}
    if (accepted := data / f"{case}-feedback-accepted.zip").exists():
        assert names_in(root / "marks/hw1/feedback.zip") == names_in(accepted)
    assert len(root.column("score")) == 6


def test_a_namesake_with_another_id_or_address_is_held(root):
    class_ = enrolled(root, people(None, RIGHT))
    root.from_moodle([Person(9, "Student 01", {FILE: RIGHT}), class_[1]])
    assert root.column("score") == {"s1": "", "s2": "10"}
    root.write("roster.csv", term.canvas_gradebook(class_))
    root.grade(root.write("a.zip", zipped({f"01student_777_9001_{FILE}": RIGHT})), "--out", "out")
    assert rows_of("out/grades.csv")["101"]["score"] == ""


def test_what_comes_by_email_is_known_by_its_name(root):
    class_ = enrolled(root, people(WRONG, None, None))
    root.from_moodle(class_)
    root.grade(root.write("s1.ipynb", RIGHT))
    root.grade(root.write("s2.zip", zipped({FILE: WRONG})))
    root.grade(root.write(f"mail/s3/{FILE}", RIGHT).parent)
    root.grade(root.write("flat.zip", zipped(term.moodle_files(class_, flat=True))))
    assert root.column("score") == {"s1": "10", "s2": "8", "s3": "10"}
    assert "Name it by the student's id" in root.grade(root.write(FILE, RIGHT), status=1)


@pytest.mark.parametrize(
    "names",
    [
        "04_attention/s1 05_masks/s1 05_masks/s2",
        "04_attention/s1/04 05_masks/s1/05 05_masks/s2/05",
        "s1_04 s1_05 s2_05",
        "secA/s1/04 secA/s1/05 secB/s2/05",
        "s1/04 s1/05 late/s2/05",
    ],
)
def test_with_a_roster_students_are_found_at_any_level(root, names):
    root.enrol(people(None, None))
    root.settings(ROSTER, lessons=[4, 5])
    attention = term.classroom.saved(term.classroom.solved("04_attention"))
    files = dict(zip((f"{n}.ipynb" for n in names.split()), [attention, RIGHT, WRONG], strict=True))
    root.grade(root.write("all.zip", zipped(files)))
    assert root.column("score") == {"s1": root.column("max_score")["s1"], "s2": "8"}


def test_held_work_never_takes_a_students_page(root):
    class_ = enrolled(root, people(RIGHT))
    files = term.moodle_files(class_) | {"s1.ipynb": wrong("Other words.")}
    root.grade(
        root.write("a.zip", zipped(files)), "--sheet", root.write("w.csv", term.worksheet(class_))
    )
    assert "Other words" not in root.page("s1") and "Other words" in root.page("held+s1")


def test_a_mistaken_owner_keeps_nothing_of_anothers_work(root):
    enrolled(root, people(None, None))
    root.write("identities.csv", "work,student\nnick,s1")
    root.grade(root.write("nick.ipynb", WRONG))
    root.in_formgrader("s1", "padding_mask-keys", 1, "Words for its author.")
    root.write("identities.csv", "work,student\nnick,s2")
    root.grade(root.write("s1.ipynb", RIGHT))
    assert root.column("score") == {"s1": "10", "s2": "9"}
    assert ["its author" in root.page(student) for student in ("s1", "s2")] == [False, True]
