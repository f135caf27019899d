"""`quiz`: the papers that it makes, and how a marker's points reach the marks."""

import io
import shutil
import sys
import zipfile
from dataclasses import replace

import pytest

from autograder import questions
from autograder.errors import GradingError
from autograder.grading import read_results
from course.term.quiz import key, own_code
from course.term.quiz.marks import Quiz
from course.term.quiz.papers import add_papers, read_papers, shares
from course.term.roster import Roster, Student
from tests.support import quiz, term
from tests.support.quiz import FOLDER, type_in

ROSTER = 'roster = "roster.csv"'


@pytest.fixture
def class_(root):
    """Two hand in right work, one wrong work, and two nothing. The papers were made before."""
    people = term.people(term.notebook(), term.notebook(), term.wrong(), None, None)
    root.enrol(people)
    root.settings(ROSTER, "quiz = 6")
    quiz.make(root, "--spares", 1)
    return people


def files(root):
    return {name: (root / FOLDER / name).read_bytes() for name in ("key.csv", "papers.html")}


def totals(root):
    term.run("totals", "--course", root.path)
    return {who: row["total"] for who, row in term.rows_of(root / "marks/totals.csv").items()}


def test_before_any_work_everyone_gets_the_reference_with_numbers_of_their_own(root):
    root.enrol(term.people(*[None] * 30))
    root.settings(ROSTER, 'quiz = 20\nskip = ["masked_softmax"]')
    assert "30 for students, 0 of them with the student's own code, and 5 spare" in quiz.make(root)
    papers, rows = quiz.papers(root), quiz.key(root)
    assert len({paper.answers for paper in papers.values()}) == 35
    [asked] = {tuple((i.exercise, i.kind, i.max_points) for i in p.items) for p in papers.values()}
    assert [points for *_, points in asked] == [7, 7, 6]
    assert "masked_softmax" not in [exercise for exercise, *_ in asked]
    assert {i.why for i in papers["s1"].items if i.kind != "mistake"} == {own_code.NO_WORK}
    assert list(rows[0])[:4] == ["student", "question", "answer", "points"]
    assert len(rows) == 105
    page = (root / FOLDER / "papers.html").read_text("utf-8")
    for row in rows:
        paper = papers[row["student"]]
        assert row["answer"].removeprefix("'") == paper.items[int(row["question"]) - 1].answer
        assert row["paper"] == paper.code and page.count(paper.code) == 1


def test_the_same_secret_gives_the_same_papers_and_another_gives_others(root, class_):
    first = files(root)
    assert "0 papers to make, 6 already made" in quiz.make(root, "--spares", 0)
    assert files(root) == first
    shutil.rmtree(root / "marks")
    quiz.make(root, "--spares", 1)
    assert files(root) == first
    assert (root / "quiz-secret.txt").read_bytes().strip() not in b"".join(first.values())

    before = quiz.papers(root)
    shutil.rmtree(root / "marks")
    quiz.make(root, "--spares", 1, secret="another")
    assert all(paper.items != before[who].items for who, paper in quiz.papers(root).items())


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such permissions")
def test_only_the_instructor_or_their_staff_can_read_papers_key_and_secret(root, class_):
    (root / "quiz-secret.txt").unlink()
    quiz.make(root, "--spares", 1, secret=None)
    assert len((root / "quiz-secret.txt").read_bytes()) > 60
    paths = [root / "quiz-secret.txt", root / FOLDER, *(root / FOLDER).iterdir()]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}
    root.path.chmod(0o2770)
    quiz.make(root)
    assert {path.stat().st_mode & 0o067 for path in paths} == {0o060}


def test_one_more_student_changes_no_paper_and_nothing_that_was_typed(root, class_):
    type_in(root, "s2", "1,5", 0)
    type_in(root, "s2", "अच्छा; =1", column="comment")
    rows = [row | {"marker": "a"} for row in reversed(quiz.key(root))]
    quiz.save(root, rows, delimiter=";")
    before = quiz.papers(root)
    root.enrol([term.Person(0, "Student 00"), *class_])
    root.settings(ROSTER, f'quiz = 6\nskip = ["{before["s1"].items[0].exercise}"]')
    said = quiz.make(root, "--spares", 1)
    assert "The new pages are: 1." in said and "s1, s3, s4, s5, spare 1. If nobody has sat" in said
    after = quiz.papers(root)
    assert [i.exercise for i in after.pop("s0").items] == [i.exercise for i in before["s1"].items]
    assert after == before
    assert quiz.key(root)[:-3] == rows
    assert [row["student"] for row in quiz.key(root)[-3:]] == ["s0"] * 3


def test_remake_keeps_marked_papers_and_an_old_sheet_can_still_be_marked(root, class_):
    type_in(root, "s1", 2)
    before = quiz.papers(root)
    assert "0 papers to make" in quiz.make(root, "--spares", 1, "--remake")
    root.settings(ROSTER, "quiz = 12")
    assert "Replaced: 5." in quiz.make(root, "--spares", 1, "--remake")
    after = quiz.papers(root)
    assert [who for who in before if before[who] == after[who]] == ["s1"]
    assert {row["paper"] for row in quiz.key(root)} == {paper.code for paper in after.values()}

    type_in(root, "s2", 2, 1, 0, name=key.REPLACED)
    assert "Papers out of 6 were scaled to the quiz's 12 points" in root.from_moodle(class_)
    assert root.column("quiz") == {"s1": "4", "s2": "6", "s3": "", "s4": "", "s5": ""}
    assert before["s2"].code in root.page("s2")


def test_a_clash_is_drawn_again_and_one_that_cannot_be_avoided_is_told(root, monkeypatch):
    def few_answers(exercise, kind, seed, answer=None):
        value = str(int(seed, 16) % 4)
        return questions.Question(exercise, kind, ("x",), (), (), "Which?", value, (), False)

    kinds = ("trace", "mistake", "explain")
    monkeypatch.setattr(questions, "ask", few_answers)
    monkeypatch.setattr(questions, "choose", lambda *_: [("causal_mask", kind) for kind in kinds])
    root.settings(ROSTER, "quiz = 3")
    root.enrol(term.people(*[None] * 12))
    assert "few possible" not in quiz.make(root, "--spares", 0)
    before = quiz.papers(root)
    assert len({paper.answers for paper in before.values()}) == 12
    root.enrol(term.people(*[None] * 20))
    assert "few possible answers" in quiz.make(root, "--spares", 0)
    assert before.items() <= quiz.papers(root).items()


def test_points_reach_grades_feedback_the_lms_and_totals(root, class_):
    root.settings(f"{ROSTER}\nlate = {{ percent_per_day = 10 }}", "quiz = 6")
    class_[1].when = term.DUE + term.timedelta(hours=1)
    assert "key.csv (5 papers left)" in root.from_moodle(class_)
    assert root.column("awaiting")["s1"] == "6" and root.filled() == [""] * 5
    assert set(totals(root).values()) == {""}

    type_in(root, "s1", 2, 1.5, 0)
    type_in(root, "s1", "", "See <b>line</b> 2", column="comment")
    type_in(root, "s2", 2, 2, 2)  # the penalty is on the notebook's 10 points alone
    type_in(root, "s3", 2, 0)  # a blank is not a 0
    type_in(root, "s4", 1, 1, 2)  # with no notebook
    type_in(root, "s5", "Absent")
    assert totals(root) == {"s1": "84.38", "s2": "93.75", "s3": "", "s4": "25", "s5": ""}
    filled = root / "filled.csv"
    term.run("fill", root / "worksheet.csv", root / "marks/hw1", "--out", filled, "--scale")
    root.grade()
    by_fill = [row["Grade"] for row in term.rows_of(filled, "Identifier").values()]
    assert root.filled() == by_fill == ["84.38", "93.75", "", "25.00", ""]
    assert list(root.column("score").values()) == ["13.5", "15", "10", "4", ""]
    assert list(root.column("final").values()) == ["yes", "yes", "no", "yes", ""]
    assert root.column("status")["s5"] == "missing"
    assert root.column("why", "changes.csv")["s1"] == "The quiz's points went from none to 3.5."
    assert "3.5 of 6" in root.page("s1") and "See &lt;b&gt;line" in root.page("s1")
    assert "not marked yet" in root.page("s3") and "all but the quiz earns 0" in root.page("s4")
    assert [result.score for result in read_results(root / "marks/hw1")] == [10, 9, 8]


def test_absent_excused_and_a_spare_paper(root, class_):
    type_in(root, "s1", "absent")
    type_in(root, "s2", "absent")
    type_in(root, "spare 1", 2, 2, 1)
    type_in(root, "s3", "excused")
    assert "spare 1 has points. Type its student's id" in root.from_moodle(class_, status=1)
    type_in(root, "spare 1", "S2@example.org", column="student")
    root.from_moodle(class_)
    assert list(root.column("score").values()) == ["10", "15", "12.8", "", ""]
    assert list(root.column("final").values())[:3] == ["yes"] * 3
    assert "You were absent" in root.page("s1")
    assert quiz.papers(root)["spare 1"].code in root.page("s2")

    root.settings(ROSTER)
    assert "its papers do not count" in root.grade()
    assert list(root.column("score").values()) == ["10", "10", "8", "", ""]


def test_each_member_of_a_team_has_their_own_points_and_the_teams_page_has_none(root, class_):
    class_[0].team = class_[3].team = "Team A"
    class_[1].team = class_[2].team = class_[4].team = "Team B"
    class_[2].files = {}
    type_in(root, "s1", 2, 2, 2)
    type_in(root, "s4", 1, 0, 0)
    root.from_moodle(class_)
    assert [root.column("score")[who] for who in ("s1", "s4")] == ["16", "11"]
    with zipfile.ZipFile(io.BytesIO((root / "marks/hw1/feedback.zip").read_bytes())) as archive:
        page = archive.read(next(n for n in archive.namelist() if "Team A" in n)).decode()
    assert "10 of 10" in page and quiz.papers(root)["s1"].code not in page


def test_what_is_refused(root):
    assert "add a line such as quiz = 6 under [homework.hw1]" in quiz.make(root, status=1)
    root.settings(own="quiz = 6")
    assert "Name its homework, hw1" in term.run("quiz", "05", "--course", root.path, status=1)
    mine = root.write(f"{FOLDER}/papers.html", "mine")
    assert "would be lost" in quiz.make(root, status=1) and mine.read_text("utf-8") == "mine"
    mine.unlink()
    assert "only spare papers" in quiz.make(root)


class Marking:
    """Two papers and their key, with no course."""

    def __init__(self, folder):
        self.out, self.path = folder, folder / "quiz/key.csv"
        self.path.parent.mkdir()
        ids = ("007", "123456789012345")
        self.roster = Roster([Student(ids[0], "Élève"), Student(ids[1], "छात्र")])
        self.papers = [replace(quiz.paper(), student=student) for student in ids]
        add_papers(self.path.parent, self.papers)
        lines = key.updated(self.path, self.papers).decode("utf-8-sig").splitlines()
        self.rows = [line.split(",") for line in lines]

    def save(self, name="key.csv", encoding="utf-8", delimiter=",", **typed):
        """`points={1: 2}` types 2 under points, in the first row below the header."""
        rows = [row.copy() for row in self.rows]
        for heading, cells in typed.items():
            for number, cell in cells.items():
                rows[number][self.rows[0].index(heading)] = cell
        self.path.with_name(name).write_bytes(term.to_csv(rows, encoding, delimiter=delimiter))

    def points(self):
        return {who: m.points for who, m in Quiz(self.out, 6, self.roster, True).marks.items()}


@pytest.mark.parametrize(
    ("typed", "says"),
    [
        ({"points": {2: "2.5"}}, "row 3: points must be a number from 0 to 2, absent or excused"),
        ({"points": {1: "-1"}}, "not '-1'"),
        ({"points": {1: "1/2"}}, "not '1/2'"),
        ({"points": {1: "nan"}}, "not 'nan'"),
        ({"points": {1: "absent", 3: "1"}}, "row 2 and quiz/key.csv, row 4 disagree"),
        ({"points": {1: "1"}, "paper": {1: ""}}, "No paper of this homework has the code ''"),
        ({"points": {1: "1"}, "paper": {1: "Q2-AAAAAA"}}, "later release"),
        ({"question": {1: "4"}}, "question must be 1 to 3"),
        ({"points": {1: "1"}, "student": {1: "008"}}, "No student has the id"),
        ({"points": {1: "1", 4: "1"}, "student": {4: "007"}}, "mark two papers of 007"),
        ({"points": {0: "marks"}}, "needs the columns"),
        ({"max": {0: "points"}}, "two columns named points"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, typed, says):
    (marking := Marking(tmp_path)).save(**typed)
    with pytest.raises(GradingError, match=says):
        marking.points()


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")]
)
def test_the_key_is_read_as_a_spreadsheet_saves_it(tmp_path, encoding, delimiter):
    ids = dict.fromkeys((1, 2, 3), "7") | dict.fromkeys((4, 5, 6), "1,23457E+14")
    marking = Marking(tmp_path)
    marking.save("key.csv", encoding, delimiter, student=ids, points={1: "0,5", 2: " 2", 6: "1.00"})
    assert marking.points() == {"007": 2.5, "123456789012345": 1}
    assert key.updated(marking.path, marking.papers) is None


def test_markers_copies_add_up_unless_they_differ(tmp_path):
    marking = Marking(tmp_path)
    marking.save(points={1: "1"})
    marking.save("key-b.csv", points={1: "1", 2: "2"})
    assert marking.points() == {"007": 3}
    marking.save("key-b.csv", points={1: "2"})
    with pytest.raises(GradingError, match=r"key-b\.csv, row 2 and quiz/key\.csv, row 2 disagree"):
        marking.points()


def test_papers_are_stored_whole(tmp_path):
    marking = Marking(tmp_path)
    assert read_papers(tmp_path / "quiz") == {paper.code: paper for paper in marking.papers}


@pytest.mark.parametrize("answer", ["(2, 3)", "-1", "1/2", "=x", "@a", "1e3", "True", "May 1"])
def test_an_answer_stays_text_in_a_spreadsheet(answer):
    assert key.as_text(answer) == f"'{answer}"


def test_shares():
    assert [shares(total, 3) for total in (6, 20, 1, 4.5)] == [
        [2, 2, 2],
        [7, 7, 6],
        [0.34, 0.33, 0.33],
        [1.5, 1.5, 1.5],
    ]
