"""Marks that people give: in the markers' sheets, and in formgrader."""

# ruff: noqa: E501  (one case a line)
import base64
import copy
import csv
import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograder.grading.written import find_answer
from autograder.notebooks import parse_notebook, read_notebook
from course import material
from course.term.markup import markdown
from tests.support import classroom, term
from tests.support.classroom import FILE, HOSTILE, LESSON, WRITTEN
from tests.support.notebooks import cell, nbgrader, untouched
from tests.support.term import mark, notebook, people, rows_of, wrong

PNG = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==")  # fmt: skip
TICKS = {"One.": [1, 1, 1, 1], "Two.": [1, 0, 1, 0], "=3+3 हम": [0, 0, 0, 1]}
PADDING = "padding_mask-keys"


def by_ticks(answer):
    return TICKS[answer.lstrip("'")], f"**Well**, é: {answer[:3]}"


@pytest.fixture
def class_(root):
    made = people(notebook("One."), wrong("Two."), notebook("=3+3 हम"), notebook())
    root.enrol(made)
    root.settings('roster = "roster.csv"', "written = 4")
    root.from_moodle(made)
    return made


@pytest.fixture
def out(root, class_):
    return root / "marks/hw1"


def sheet(out):
    [path] = out.glob("marking/*.csv")
    return path


def scores(root):
    return list(root.column("score").values())


def test_a_sheet_has_no_names_and_its_marks_reach_everything(root, out):
    header, *rows = csv.reader(sheet(out).read_text("utf-8-sig").splitlines())
    assert [heading[:2] for heading in header] == ["ke", "an", "1.", "2.", "3.", "4.", "co"]
    assert sorted(row[1] for row in rows) == ["'=3+3 हम", "One.", "Two."]
    assert root.filled() == ["", "", "", "71.43"]
    mark(out, by_ticks)
    assert "Marks moved: 3" in root.grade()
    assert scores(root) == ["14", "10", "11", "10"] and root.column(WRITTEN)["s2"] == "2"
    assert root.filled() == ["100.00", "71.43", "78.57", "71.43"]
    page = root.page("s2")
    assert [item[3:] in page.replace("&#39;", "'") for item in header[2:6]] == [0, 1, 0, 1]
    assert "<strong>Well</strong>, é" in page and "A friend says" in page and "Rubric" not in page
    with root.gradebook() as book:
        assert book.find_submission(LESSON, "s2").score == 10
        assert "Missed: " in book.find_comment(WRITTEN, LESSON, LESSON, "s2").comment
        assert not book.find_assignment(LESSON).notebooks[0].needs_manual_grade


@pytest.mark.parametrize(
    "saving",
    [{"delimiter": ";"}, {"delimiter": "\t", "encoding": "utf-16"}, {"quoting": csv.QUOTE_ALL}],
)
def test_late_work_adds_rows_and_keeps_the_filled_ones(root, out, class_, saving):
    mark(out, lambda answer: by_ticks(answer) if answer == "Two." else None, **saving)
    class_[3].files = {FILE: notebook("Late.")}
    class_[0].files = {FILE: notebook("Rewritten.")}
    root.from_moodle(class_)
    text = sheet(out).read_text("utf-8-sig")
    assert "Late." in text and "Rewritten." in text and "One." not in text
    assert list(root.column("awaiting").values()) == ["4", "0", "4", "4"] and "é" in root.page("s2")


def test_a_mark_never_passes_to_a_rewritten_answer(root, out, class_):
    mark(out, by_ticks)
    root.grade()
    class_[0].files = {FILE: notebook("Another.")}
    root.from_moodle(class_)
    root.settings('roster = "roster.csv"', "written = 2")
    root.grade()
    assert scores(root) == ["10", "9", "10.5", "10"] and root.column("awaiting")["s1"] == "2"
    assert "One.,1,1,1,1" in sheet(out).read_text("utf-8") and root.filled()[0] == ""


def test_sheets_that_are_lost_come_back_from_the_gradebook(root, out, class_):
    mark(out, by_ticks)
    root.grade()
    shutil.rmtree(out)
    root.from_moodle(class_)
    assert scores(root) == ["14", "10", "11", "10"] and "Two.,1,0,1,0" in sheet(out).read_text(
        "utf-8"
    )


def test_markers_share_the_questions_evenly_and_rows_follow_a_change_of_markers(root):
    root.settings('markers = ["gone"]', "written = 4")
    root.from_moodle(people(*(notebook(f"Answer {number}.") for number in range(60))))
    mark(root / "marks/hw1", lambda answer: ([1, 1, 1, 1], "") if answer == "Answer 7." else None)
    root.settings('markers = ["a", "b"]', "written = 4")
    root.grade()
    sizes = {
        p.name.partition(".")[0]: len(rows_of(p, "key"))
        for p in root.path.glob("marks/hw1/marking/*.csv")
    }
    assert sizes["gone"] == 1 and sizes["a"] + sizes["b"] == 59 and 20 < sizes["a"] < 40


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda text: text.replace("Two.,1,0", "Two.,1,2"), r"csv, row \d: '2\. .* needs 0 or 1, not '2'"),
        (lambda text: text.replace("Two.,1,0", "Two.,1,?"), "needs 0 or 1"),
        (lambda text: re.sub(r"k\w{10}(?=,Two)", "", text), r"row \d: '' is no key"),
        (lambda text: text.replace("One.,", "@").replace("Two.,", "One.,").replace("@", "Two.,"), "Undo the sorting"),
        (lambda text: text.replace("2. Says", "Says"), "row 1: A column for marks is lost"),
        (lambda text: text.replace("4. Says", "Says"), "row 1: A column for marks is lost"),
    ],
)  # fmt: skip
def test_a_bad_cell_is_named_and_nothing_is_lost(root, out, spoil, says):
    mark(out, by_ticks)
    root.grade()
    good, grades = sheet(out).read_bytes(), (out / "grades.csv").read_bytes()
    sheet(out).write_bytes(bad := spoil(good.decode()).encode())
    assert re.search(says, root.grade(status=1))
    assert (sheet(out).read_bytes(), (out / "grades.csv").read_bytes()) == (bad, grades)
    assert "hw1: marking/" in term.run("totals", "--course", root.path)
    sheet(out).write_bytes(good)
    assert "moved" not in root.grade()


def test_a_copy_that_comes_back_counts_and_one_that_differs_is_reported(root, out):
    blank = (home := sheet(out)).read_bytes()
    mark(out, by_ticks)
    filled = home.read_bytes()
    home.write_bytes(blank)
    home.with_name("from a marker (1).CSV").write_bytes(filled)
    root.grade()
    assert scores(root) == ["14", "10", "11", "10"]
    home.with_name("second.csv").write_bytes(filled.replace(b"Two.,1,0", b"Two.,0,0"))
    assert "mark one answer differently" in root.grade() and root.filled()[1] == ""
    home.with_name("third.xlsx").write_bytes(b"PK\x03\x04")
    assert "third.xlsx is a workbook" in root.grade(status=1)


def test_a_conflict_with_formgrader_is_reported_and_neither_mark_is_lost(root, out):
    mark(out, by_ticks)
    root.in_formgrader("s1", WRITTEN, 4)
    root.in_formgrader("s2", WRITTEN, 3)
    said = root.grade()
    assert said.count("conflict") == 1 and root.filled()[:2] == ["100.00", ""]
    with root.gradebook() as book:
        given = book.find_grade(WRITTEN, LESSON, LESSON, "s2")
        assert (given.auto_score, given.manual_score, given.needs_manual_grade) == (2, 3, True)
    root.in_formgrader("s2", WRITTEN, None)
    assert "conflict" not in root.grade() and root.filled()[1] == "71.43"


def worth(root, points):
    root.settings('roster = "roster.csv"', f"written = {points}")


def test_a_mark_in_formgrader_is_tied_to_its_maximum(root, class_):
    worth(root, 0)
    root.grade()
    worth(root, 3)
    root.in_formgrader("s1", WRITTEN, 2)  # which its page cuts to the 0 that it still shows
    assert "that was 0 of 0" in root.grade() and root.column("awaiting")["s1"] == "3"
    root.in_formgrader("s1", WRITTEN, 3)
    root.grade()
    assert (root.column("score")["s1"], root.column("final")["s1"]) == ("13", "yes")
    worth(root, 2)
    assert "that was 3 of 3" in root.grade()
    assert (root.column("score")["s1"], root.column("final")["s1"]) == ("10", "no")
    worth(root, 3)
    root.grade()
    assert (root.column("score")["s1"], root.column("final")["s1"]) == ("13", "yes")


@pytest.mark.slow
def test_a_mark_in_formgrader_is_tied_to_its_answer_until_it_is_resolved(root, class_):
    root.in_formgrader("s2", PADDING, 2, "Close enough.")
    root.in_formgrader("s2", WRITTEN, 1)
    class_[1].files = {FILE: notebook("Two.", padding_mask="def padding_mask(*a): return None")}
    root.from_moodle(class_)
    root.change_source(
        lambda source: cell(source, "causal_mask-past").metadata.nbgrader.update(points=2)
    )
    assert "does not count" in root.grade()
    assert (root.column("score")["s2"], root.filled()[1]) == ("10", "")
    assert "On an earlier answer: Close enough." in root.page("s2")
    nbgrader(root.path, "export")
    assert rows_of(root / "grades.csv", "student_id")["s2"]["score"] == ""
    root.in_formgrader("s2", PADDING, 2)
    root.grade()
    assert (root.column("score")["s2"], root.filled()[1]) == ("12", "80.00")


def test_the_sign_on_a_test_goes_by_the_points_that_count(root, class_):
    root.in_formgrader("s1", PADDING, 0)
    root.in_formgrader("s2", PADDING, 2)
    root.grade()
    signs = [re.search(rf">(.)</span> {PADDING}", root.page(s))[1] for s in ("s1", "s2")]
    assert signs == ["✗", "✓"]


def test_hand_marks_stay_when_the_root_is_not_named(root, out, monkeypatch, tmp_path):
    root.in_formgrader("s1", WRITTEN, 3, "Good.")
    root.grade(root / "hw1.zip", "--out", tmp_path / "elsewhere", homework="5")
    root.in_formgrader("s1", WRITTEN, 2)
    term.run("grade", "5", root / "hw1.zip", "--out", "elsewhere")
    monkeypatch.chdir(root / "source")
    term.run("grade", "hw1")
    for folder in (tmp_path / "elsewhere", out):
        assert rows_of(folder / "grades.csv")["s1"]["score"] == "12"
        assert "Good." in (folder / "feedback/s1.html").read_text("utf-8")


ANSWER = "The mask hides the future, the shift moves the labels, and forcing feeds the truth in."
SOLVED = read_notebook(material.solution_path(LESSON))


def place(cells):
    return cells.index(next(c for c in cells if c.id == WRITTEN))


def without_ids(cells):
    for number, one in enumerate(cells):
        one.id, one.metadata = f"new-{number}", {}


PLACES = {
    "under the placeholder": lambda c: c[place(c)].update(source=f"YOUR ANSWER HERE\n\n{ANSWER}"),
    "a new cell below": lambda c: c.insert(place(c) + 1, new_markdown_cell(ANSWER)),
    "a new cell above": lambda c: c.insert(place(c), new_markdown_cell(ANSWER)),
    "the question's cell": lambda c: c[place(c) - 1].update(source=c[place(c) - 1].source + f"\n\n{ANSWER}"),
    "the question's last line": lambda c: c[place(c) - 1].update(source=c[place(c) - 1].source + f" {ANSWER}"),
    "the next cell": lambda c: c[place(c) + 1].update(source=f"{ANSWER}\n\n" + c[place(c) + 1].source),
    "a comment": lambda c: c.insert(place(c) + 1, new_code_cell(f"# {ANSWER}")),
    "bare in a code cell": lambda c: c.insert(place(c) + 1, new_code_cell(ANSWER)),
    "printed": lambda c: c.insert(place(c) + 1, new_code_cell(f"print({ANSWER!r})")),
    "a comment above code": lambda c: c.insert(place(c) + 1, new_code_cell(f"# {ANSWER}\nx = f(1)\ny = g(x, a=2)")),
    "a comment in an exercise": lambda c: (own := next(x for x in c if x.id == "masked_softmax")).update(source=f"{own.source}\n# {ANSWER}"),
    "a variable": lambda c: c.append(new_code_cell(f"answer = {ANSWER!r}")),
    "the end": lambda c: c.append(new_markdown_cell(ANSWER)),
    "the top": lambda c: c.insert(0, new_markdown_cell(ANSWER)),
    "in place of its cell": lambda c: c.__setitem__(place(c), new_markdown_cell(ANSWER)),
    "see below": lambda c: (c[place(c)].update(source="See below."), c.append(new_markdown_cell(ANSWER))),
}  # fmt: skip


def found_in(made, files=None):
    question = SOLVED.with_role("written")[0]
    return find_answer(question, parse_notebook(classroom.saved(made)), SOLVED, files or {})


@pytest.mark.parametrize("ids", ["kept", "lost"])
@pytest.mark.parametrize("where", PLACES)
def test_an_answer_is_found_wherever_it_was_typed(where, ids):
    PLACES[where]((made := classroom.solved()).cells)
    if ids == "lost":
        without_ids(made.cells)
    text, _ = found_in(made)
    assert text.count(ANSWER) == 1 and len(text) < len(ANSWER) + 200


@pytest.mark.parametrize("lesson", material.lesson_names())
def test_the_lessons_own_words_and_code_are_no_answer(lesson):
    source = read_notebook(material.solution_path(lesson))
    for made in (untouched(lesson), classroom.solved(lesson)):
        without_ids((bare := copy.deepcopy(made)).cells)
        for own in (parse_notebook(classroom.saved(one)) for one in (made, bare)):
            assert find_answer(source.with_role("written")[0], own, source, {}) == ("", {})


def test_an_answer_in_another_file_is_passed_on():
    files = {
        ("a", "onlinetext.html"): b"<p>Typed &amp; sent</p>",
        ("a", "Essay.PDF"): b"%PDF",
        ("README.md",): b"x",
    }
    text, enclosures = found_in(classroom.solved(), files)
    assert "Typed & sent" in text and list(enclosures.values()) == [b"%PDF"]


@pytest.mark.parametrize("editor", ["JupyterLab", "Colab"])
def test_a_pasted_picture_reaches_the_marker_formgrader_and_the_feedback(root, editor):
    made, data = classroom.solved(), base64.b64encode(PNG).decode()
    cell(made, WRITTEN).source = f"![image.png](data:image/png;base64,{data})"
    if editor == "JupyterLab":
        cell(made, WRITTEN).update(
            source="![a](attachment:a.png)", attachments={"a.png": {"image/png": data}}
        )
    root.settings(own="written = 4")
    root.grade(root.write("ana.ipynb", classroom.saved(made)))
    [row] = rows_of(sheet(root / "marks/hw1"), "key").values()
    [picture] = root.path.glob("marks/hw1/marking/files/*")
    assert picture.name in row["answer"] and picture.read_bytes() == PNG
    assert data in root.page("ana") and root.column("awaiting") == {"ana": "4"}
    shown = nbformat.read(root / f"autograded/ana/{LESSON}/{FILE}", 4)
    assert shown.cells[place(shown.cells) + 1].outputs[0].data["image/png"] == data


def test_an_answer_too_long_for_a_cell_is_whole_in_a_file(root):
    root.settings(own="written = 4")
    root.grade(root.write("ana.ipynb", notebook(long := "word " * 10_000 + "end")))
    [row] = rows_of(sheet(root / "marks/hw1"), "key").values()
    assert len(row["answer"]) < 32_767
    assert (root / f"marks/hw1/marking/files/{row['key']}.txt").read_text("utf-8") == long


@pytest.mark.parametrize(
    "text",
    [HOSTILE, r"$\text{<script>x</script>}$", r"$\href{javascript:x}{a}$", "[a](javascript:x) <http://a.invalid>", r"$\style{position:fixed}{a}$", r'$\mathbf{"><img src=x>}$', "$$\\frac{$$"],
)  # fmt: skip
def test_markdown_is_drawn_and_can_do_nothing_else(text):
    assert not re.search(r"<(script|img|a\b|[^>]*(href|style|src)=)", markdown(text))
    assert "<msup>" in markdown("$e^0$") and "<em>" in markdown("*a*")
    assert "$5 and $6" in markdown("$5 and $6")


def test_a_blank_copy_loses_no_marks_and_one_cleared_row_waits_again(root, out):
    blank = sheet(out).read_bytes()
    mark(out, by_ticks)
    root.grade()
    sheet(out).write_bytes(blank)
    root.grade()
    assert scores(root) == ["14", "10", "11", "10"] and b"Two.,1,0,1,0" in sheet(out).read_bytes()
    mark(out, lambda answer: ([""] * 4, "") if answer == "Two." else None)
    root.grade()
    assert list(root.column("awaiting").values()) == ["0", "4", "0", "0"]
