"""`decoder-course fill`, on files as Canvas and Moodle write them and as spreadsheets save them."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from autograder.grading.results import Mark, Result, Written, to_json
from course.cli import app
from course.term import tables as table
from tests.support.classroom import write

LESSON = "05_masks"


def canvas(*marks, points="10.00"):
    one, two, three = [*marks, "", "", ""][:3]
    header = "Student,ID,SIS User ID,SIS Login ID,Section,Attention (70),Masks (71),Final Score"
    return [
        header.split(","),
        ["", "", "", "", "", "", "Manual Posting", ""],
        ["    Points Possible", "", "", "", "", "8.00", points, "(read only)"],
        ["One, Élève", "101", "0071", "student-01", "A", "7.50", one, "93.75"],
        ["Two, Student", "102", "0072", "student-02", "A", "EX", two, ""],
        ['Three, "Student"', "103", "0073", "s3@example.org", "B", "N/A", three, ""],
    ]


ENGLISH = (
    "Identifier|Full name|Email address|Status|Grade|Maximum Grade|Grade can be changed"
    "|Last modified (submission)|Last modified (grade)|Feedback comments"
)
GERMAN = (
    "ID|Vollständiger Name|E-Mail-Adresse|Status|Bewertung|Bestwertung|Änderbar"
    "|Zuletzt geändert (Abgabe)|Zuletzt geändert (Bewertung)|Feedback als Kommentar"
)
UNKNOWN = "識別子|氏名|メール|状態|評点|最大|変更可|更新 (提出)|更新 (評定)|コメント"


def moodle(*marks, header=ENGLISH, word="Participant ", points="10.00"):
    statuses = ["Submitted for grading", "Submitted for grading - 2 hours late", "No submission"]
    rows = [header.split("|")]
    for n, (status, mark) in enumerate(zip(statuses, [*marks, "", "", ""], strict=False), 1):
        who = [f"{word}10{n}", f"Student 0{n}", f"s{n}@example.org", status]
        rows.append([*who, mark, points, "Yes", "Monday, 4 May 2026", "-", 'Two\nlines; "quoted"'])
    return rows


def saved(rows, *, above="", below="", encoding="utf-8", comma=False, **dialect):
    """A file's bytes, by the csv module, which the product does not use."""
    text = io.StringIO()
    if comma:
        rows = [
            [c.replace(".", ",") if table.number(c) is not None else c for c in r] for r in rows
        ]
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return (above + text.getvalue() + below).encode(encoding)


def upload(*marks):
    """What goes back to Canvas: the rows that get a mark, and only the homework's column."""
    header, _, points, *students = canvas(*marks)
    points[0] = points[0].strip()
    return [[*row[:5], row[6]] for row in (header, points, *students) if row[6]]


def result(student, points=7.5, lms="", lms_id="", **fields):
    marks = [Mark("causal_mask-future", "causal_mask", points, 10)]
    return Result(student, LESSON, 10, lms=lms, lms_id=lms_id, marks=marks, **fields)


def downloaded(lms, first=None, second=None):
    return [
        result("a", 7.5, lms, "101", **first or {}),
        result("b", 0, lms, "102", **second or {}),
    ]


@pytest.fixture
def fill(tmp_path):
    """Gives the new file, or None, and what was said."""

    def run(sheet, results, *options):
        data = sheet if isinstance(sheet, bytes) else saved(sheet)
        source, out = tmp_path / "sheet.csv", tmp_path / "sheet-filled.csv"
        source.write_bytes(data)
        out.unlink(missing_ok=True)
        for item in results:
            write(tmp_path, {f"results/{item.student}.json": to_json(item)})
        arguments = ["fill", str(source), str(tmp_path), *map(str, options)]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert source.read_bytes() == data
        assert out.exists() == (done.exit_code == 0)
        return out.read_bytes() if out.exists() else None, done.output

    return run


def listed(said, heading):
    """The lines under one heading of the summary."""
    [part] = [part for part in said.split("\n\n") if part.startswith(heading)]
    return [line.strip() for line in part.splitlines()[1:]]


SAVINGS = {
    "as downloaded": {},
    "byte-order mark, CRLF": {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
    "semicolons, decimal comma": {"delimiter": ";", "comma": True},
    "semicolons, decimal point": {"delimiter": ";"},
    "commas, decimal comma": {"comma": True},
    "Excel's Unicode text": {"delimiter": "\t", "encoding": "utf-16"},
    "Windows code page": {"encoding": "cp1252"},
    "all quoted": {"quoting": csv.QUOTE_ALL},
    "title and empty rows": {"above": "Lesson 05,,\nPrinted,on,(Monday)\n\n", "below": ",,,\n\n"},
    "Excel's separator line": {"above": "sep=;\n", "delimiter": ";"},
}


@pytest.mark.parametrize("saving", SAVINGS.values(), ids=SAVINGS)
def test_in_a_worksheet_only_the_marks_change(fill, saving):
    new, said = fill(saved(moodle(), **saving), downloaded("moodle"))
    marks = ("7P50", "0P00")  # with a point, which is all that Moodle in English reads
    expected = saved(moodle(*marks), **saving | {"above": ""})
    encoding = saving.get("encoding", "utf-8")
    assert new == expected.decode(encoding).replace("P50", ".50").replace("P00", ".00").encode(
        encoding
    )
    assert "2 of 3 rows filled" in said and len(listed(said, "In the file")) == 1


@pytest.mark.parametrize("saving", SAVINGS.values(), ids=SAVINGS)
def test_canvas_gets_only_the_marks_in_a_form_that_it_takes(fill, saving):
    new, _ = fill(saved(canvas(), **saving), downloaded("canvas"))
    separator = ";" if saving.get("delimiter") == ";" else ","
    rows = csv.reader(io.StringIO(new.decode("utf-8-sig")), delimiter=separator)
    assert [[*row[:5], row[5].replace(",", ".")] for row in rows] == upload("7.50", "0.00")


@given(st.lists(st.lists(st.text('a ,;"\n\r'), min_size=2, max_size=4), min_size=1, max_size=4))
def test_rows_are_split_as_the_csv_module_splits_them(rows):
    text = saved(rows, lineterminator="\r\n").decode()
    found = list(table._rows(text, ","))
    assert table.Table("", found, ",", "utf-8").with_cells(0, {}).decode() == text
    assert [row.cells() for row in found[:-1]] == [[" ".join(c.split()) for c in r] for r in rows]


@pytest.mark.parametrize("header, word", [(GERMAN, "Teilnehmer/in"), (UNKNOWN, "参加者")])
def test_moodle_in_another_language(fill, header, word):
    language, saving = {"header": header, "word": word}, {"above": "Blatt 5,Kurs,(neu)\n"}
    new, _ = fill(saved(moodle(**language), comma=True, **saving), downloaded("moodle"))
    assert new == saved(moodle("7.50", "0.00", **language), comma=True)


def test_moodle_with_blind_marking(fill):
    def blind(rows):
        return [row[:1] + row[3:] for row in rows]

    new, said = fill(blind(moodle()), downloaded("moodle"))
    assert new == saved(blind(moodle("7.50", "0.00")))
    assert listed(said, "Late") == ["Participant 102 (row 3)"]


def test_canvas_with_split_names_and_rows_cut_short(fill):
    start = "LastName,FirstName,ID,Section,Lab 5: masks (7)\nPoints Possible,,,,10\nOne,A,101,S"
    assert fill(start.encode(), downloaded("canvas"))[0] == f"{start},7.50\n".encode()


def test_marks_are_kept_unless_asked_and_exemptions_always(fill):
    results = [*downloaded("canvas"), result("c", 4, "canvas", "103")]
    new, said = fill(canvas("9", "EX", "4.0"), results)
    assert new == saved(upload("", "", "4.00")) and "1 already right" in said
    assert listed(said, "Kept") == ["One, Élève (row 4): 9; the work earned 7.50"]
    new, said = fill(canvas("0", "ex", "N/A"), results, "--overwrite")
    assert new == saved(upload("7.50"))
    assert listed(said, "Replaced") == ["One, Élève (row 4): 0 is now 7.50"]
    assert len(listed(said, "Excused")) == 2


def test_everyone_who_needs_a_look_is_listed(fill):
    results = downloaded(
        "canvas", {"cause": "The file is empty."}, {"late": True, "flags": ["Hm."]}
    )
    results.append(result("student-03", 4, "canvas", "999", name="Student Nine"))
    new, said = fill(canvas(), results, "--overwrite")
    assert new == saved(upload("", "0.00"))
    assert listed(said, "Could not be graded") == ["One, Élève (row 4): The file is empty."]
    assert listed(said, "Handed in, but")[0].startswith("student-03: 4 of 10")
    assert listed(said, "In the file") == ['Three, "Student" (row 6)']
    assert listed(said, "Late") == ["Two, Student (row 5)"]
    assert listed(said, "Flagged") == ["Two, Student (row 5): Hm."]


@pytest.mark.parametrize("name", ["Student-01", "101", "71", "eleve_one", "oneeleve", "Élève One"])
def test_a_folder_named_by_login_number_or_name(fill, name):
    new, said = fill(canvas(), [result(name), result("s3", 1)])
    assert new == saved(upload("7.50", "", "1.00"))
    assert ("by name alone" in said) == ("one" in name.lower())


def test_a_match_in_doubt_is_nobodys(fill):
    rows = canvas()
    rows.append(["Three, Student", "104", "", "", "B", "", "", ""])
    results = [result("101"), result("student-01"), result("student three"), result("102", 3)]
    new, said = fill(rows, results)
    assert new == saved(upload("", "3.00"))
    assert len(listed(said, "Not written, because the match")) == 3


def test_a_number_is_not_taken_for_a_moodle_participant(fill):
    new, said = fill(moodle(), [result("101"), result("s2@example.org")])
    assert new == saved(moodle("", "7.50")) and listed(said, "Handed in")[0].startswith("101: 7.5")


def test_other_points_possible(fill):
    results = downloaded("moodle")
    new, said = fill(moodle(points="5.00"), results)
    assert new is None and "out of 5, but the work is out of 10" in said
    new, said = fill(moodle(points="5.00"), results, "--scale")
    assert new == saved(moodle("3.75", "0.00", points="5.00")) and "scaled to 5" in said
    new, said = fill(moodle(points="5.00"), results, "--no-scale")
    assert new == saved(moodle("5.00", "0.00", points="5.00"))
    assert listed(said, "Above the maximum") == ["Student 01 (row 2): 7.50"]


def test_written_answers_that_await_a_person(fill):
    results = downloaded("canvas", {"written": [Written("why", "Because.", 2)]})
    for options in ([], ["--only-final"]):
        new, said = fill(canvas(), results, *options)
        assert new == saved(upload("", "0.00"))
        assert listed(said, "Not written") == ["One, Élève (row 4): 2 points await"]
    assert fill(canvas(), results, "--partial")[0] == saved(upload("7.50", "0.00"))


@pytest.mark.parametrize("column", ["homework 1", "(71)", "Homework 1 (71)"])
def test_a_column_that_is_not_named_after_the_lesson(fill, column):
    def renamed(rows):
        rows[0][5:7] = "Homework 10 (70)", "Homework 1 (71)"
        return rows

    new, said = fill(renamed(canvas()), downloaded("canvas"))
    assert new is None and said.endswith("--column:\n  Homework 10 (70)\n  Homework 1 (71)\n")
    new, _ = fill(renamed(canvas()), downloaded("canvas"), "--column", column)
    assert new == saved(upload("7.50", "0.00")).replace(b"Masks", b"Homework 1")


REFUSALS = {
    "neither a Canvas": (b"student,status,score,max_score\nstudent-01,graded,,10\n", "canvas"),
    "nor a Moodle": (b"", "canvas"),
    "is a workbook": (b"PK\x03\x04rest", "canvas"),
    "row 4: A spreadsheet has rounded": (
        saved(canvas()).replace(b",101,", b",1.01E+14,"),
        "canvas",
    ),
    "row 4: It has more cells": (saved(canvas()).replace(b"7.50", b"7,50"), "canvas"),
    "Which assignment": (saved(row[:6] for row in canvas()), "canvas"),
    "no one number for its points": (saved(moodle(points="#REF!")), "moodle"),
    "on a scale": (saved(moodle(points="Fail\nPass")), "moodle"),
    "same course and assignment": (saved(moodle(word="Participant 9")), "moodle"),
    "SpeedGrader": (saved(canvas()), "canvas-anonymous"),
    "fits a row of the Moodle": (saved(moodle()), "canvas"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_file_that_cannot_be_filled(fill, cause):
    data, lms = REFUSALS[cause]
    new, said = fill(data, downloaded(lms))
    assert new is None and cause in said


def test_no_file_is_overwritten_and_a_huge_one_is_refused(fill, tmp_path, monkeypatch):
    assert "There are no results" in fill(canvas(), [])[1]
    assert "exists" in fill(canvas(), downloaded("canvas"), "--out", tmp_path / "sheet.csv")[1]
    monkeypatch.setattr(table, "MAX_BYTES", 100)
    assert "over the limit" in fill(canvas(), [])[1]
