"""Whose files are whose, and which is graded. No student's code runs here."""

import tempfile
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.grading import GradingError, uploads
from autograder.grading.results import file_name
from tests.support import classroom
from tests.support.classroom import FILE, LESSON, write, zipped

pytestmark = pytest.mark.usefixtures("replays")

GOOD = classroom.saved(classroom.solved())
LITTER = {".DS_Store": b"", "__MACOSX/a/._x.ipynb": b"", "Thumbs.db": b"", "roster.csv": b""}


def read(submissions, lesson=LESSON):
    with tempfile.TemporaryDirectory() as out:
        return classroom.grade(submissions, Path(out), lesson)


@pytest.fixture(params=["folder", "zip", "zip of a folder"])
def handed_in(request, tmp_path):
    def results(*names):
        files = dict.fromkeys(names, GOOD) | LITTER
        if request.param == "folder":
            return read(write(tmp_path, files))
        around = "week 5/" if request.param == "zip of a folder" else ""
        write(tmp_path, {"a.zip": zipped({around + name: data for name, data in files.items()})})
        return read(tmp_path / "a.zip")

    return results


@pytest.mark.parametrize(
    "names",
    [
        ["a.b.ipynb", "s_01.IPYNB"],
        [f"a.b/{FILE}", "s_01/work/x.ipynb"],
        [f"a.b/{LESSON}/{FILE}", "a.b/06_multi_head/x.ipynb", f"s_01/{LESSON}/{FILE}"],
        [f"submitted/a.b/{LESSON}/{FILE}", f"submitted/s_01/{LESSON}/{FILE}"],
    ],
)
def test_folders(handed_in, names):
    results = handed_in(*names)
    assert list(results) == ["a.b", "s_01"]
    assert not any(r.cause or r.lms or "There are" in str(r.notes) for r in results.values())


def test_canvas(handed_in):
    results = handed_in(
        f"studentone_11_900_{FILE}",
        "studentone_LATE_11_1000_05_masks-1.ipynb",
        f"studenttwo_12_901_{FILE}",
        f"studenttwo_13_902_{FILE}",
        f"LATE_anon_aB3xZ_903_{FILE}",
    )
    assert {name: (r.lms, r.lms_id, r.late) for name, r in results.items()} == {
        "studentone_11": ("canvas", "11", True),
        "studenttwo_12": ("canvas", "12", False),
        "studenttwo_13": ("canvas", "13", False),
        "anon_aB3xZ": ("canvas-anonymous", "aB3xZ", True),
    }
    assert results["studentone_11"].file.endswith("-1.ipynb")


def test_moodle(handed_in):
    results = handed_in(
        f"Student Öne_7_assignsubmission_file_/{FILE}",
        "Student Öne_7_assignsubmission_onlinetext_/onlinetext.html",
        f"Student Two_8_assignsubmission_file/{FILE}",
        f"Student Two_9_assignsubmission_file_{FILE}",
    )
    assert [(r.name, r.lms, r.lms_id, r.cause) for r in results.values()] == [
        ("Student Two", "moodle", "8", ""),
        ("Student Two", "moodle", "9", ""),
        ("Student Öne", "moodle", "7", ""),
    ]


@pytest.mark.parametrize(
    ("names", "students"),
    [
        ("ana_2026_10_05 ben_2026_10_05", "ana_2026_10_05 ben_2026_10_05"),
        ("ana_5_10_2026 ana_20261005_2359_x", "ana_20261005_2359_x ana_5_10_2026"),
        ("ana_7_3_hw ben_7_4_hw", "ana_7_3_hw ben_7_4_hw"),
        ("ana_17_5_hw ben_18_5_hw", "ana_17_5_hw ben_18_5_hw"),
        ("hw5/ana hw5/ben", "ana ben"),
        ("monday/ana monday/ben", "ana ben"),
        ("hw5/1001 hw5/1002", "1001 1002"),
        ("ana late/ben late/cy", "ana late/ben late/cy"),
        ("ana late/ben", "ana late/ben"),
        ("ana late/ana", "ana late/ana"),
        ("ana/05_masks late/ben/05_masks late/cy/05_masks", "ana late/ben late/cy"),
        ("ana/05_masks emailed/ben emailed/cy", "ana emailed/ben emailed/cy"),
        ("ana extra/05_masks extra/ben", "ana extra/05_masks extra/ben"),
        ("red/ana_05_masks red/ben_05_masks blue/cy", "blue red/ana_05_masks red/ben_05_masks"),
        ("ana/05_masks ana/05_masks-Copy1 ana/ana_final ben/x ben/Untitled2", "ana ben"),
        ("Ana/05_masks ana/05_masks", "Ana ana"),
        ("group_1_108_9010_x team2_109_9011_10_training", "group_1_108 team2_109"),
        ("doe_108_9010_2021001234_hw", "doe_108"),
    ],
)
def test_nobody_is_merged_or_dropped(handed_in, names, students):
    results = handed_in(*(f"{name}.ipynb" for name in names.split()))
    assert list(results) == students.split()
    assert all(result.score == 10 for result in results.values())


def test_a_text_entry_of_canvass_is_its_students(handed_in):
    results = handed_in("anon_aB3xZ_text.html", "group_1_108_text.html", "doe_12_link.html")
    assert [result.lms_id for result in results.values()] == ["aB3xZ", "12", "108"]


def test_names_from_a_mac_are_the_same_names(tmp_path):
    name = unicodedata.normalize("NFD", "Élève") + f"/{FILE}"
    archive = zipped({"x" * len(name.encode()): GOOD, "Élève/helpers.py": b"", "छात्र.ipynb": GOOD})
    write(tmp_path, {"a.zip": archive.replace(b"x" * len(name.encode()), name.encode())})
    assert [(s, r.score) for s, r in read(tmp_path / "a.zip").items()] == [
        ("Élève", 10),
        ("छात्र", 10),
    ]
    assert file_name("छात्र चार").startswith("छात्र_चार-")


def test_a_students_zip_of_over_50_mb(tmp_path):
    with zipfile.ZipFile(tmp_path / "ana.zip", "w") as archive:
        archive.writestr("model.pt", bytes(51 * 10**6))
        archive.writestr(FILE, GOOD)
    assert read(tmp_path)["ana"].score == 10


def test_numbers_in_a_name_do_not_make_it_canvass(tmp_path):
    names = ["s_1_10_training.ipynb", "s_01_02_x.ipynb"]
    results = read(write(tmp_path, dict.fromkeys(names, GOOD)), "10_training")
    assert [result.lms for result in results.values()] == ["", ""]


def test_a_class_of_one_is_not_taken_for_a_folder_around_a_class(tmp_path):
    files = {f"a/{LESSON}/{FILE}": GOOD, "a/04_attention/x.ipynb": GOOD}
    assert list(read(write(tmp_path, files))) == ["a"]


def test_work_is_found_beside_or_outside_the_assignments_folder(tmp_path):
    blank = classroom.damaged()["untouched"].files[FILE]
    files = {f"a/{LESSON}/{FILE}": blank, "a/mine.ipynb": GOOD, "b/05_final/x.ipynb": GOOD}
    results = read(write(tmp_path, files))
    assert [result.file for result in results.values()] == ["a/mine.ipynb", "b/05_final/x.ipynb"]


def test_who_handed_in_nothing_or_a_link_has_a_cause(tmp_path):
    write(tmp_path, {f"a/{FILE}": GOOD, "b/04_attention/04_attention.ipynb": GOOD})
    for name in "cd":
        (tmp_path / name).mkdir()
    (tmp_path / "d" / FILE).symlink_to(tmp_path / "a" / FILE)
    causes = [result.cause for result in read(tmp_path).values()]
    assert causes[0] == "" and "No file" in causes[1] and causes[1] == causes[2]
    assert "a link" in causes[3]


def test_of_equal_notebooks_the_newest_is_graded(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, day in [
            ("a/v1.ipynb", 1),
            ("a/v2.ipynb", 3),
            ("a/v3.ipynb", 2),
            ("b/1.ipynb", 1),
        ]:
            archive.writestr(zipfile.ZipInfo(name, (2020, 1, day, 0, 0, 0)), GOOD)
    assert read(tmp_path / "a.zip")["a"].file == "a/v2.ipynb"


@pytest.mark.parametrize("name", ["../a.ipynb", "a/../../b", "/a.ipynb", "C:\\a.ipynb", "..\\a"])
def test_a_zip_that_climbs_out_is_refused(tmp_path, name):
    archive = zipped({"good.ipynb": GOOD, name: GOOD})
    write(tmp_path, {"a.zip": archive})
    with pytest.raises(GradingError, match="leads out"):
        read(tmp_path / "a.zip")
    assert "leads out" in read(tmp_path)["a"].cause  # as one student's, it stops no other


def test_a_zip_that_is_too_large_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.ipynb", GOOD)
        archive.infolist()[0].file_size = uploads.MOST_UNPACKED + 1
    with pytest.raises(GradingError, match="more than 4 GB"):
        read(tmp_path / "a.zip")


def test_damage_in_a_zip(tmp_path):
    archive = zipped({"a.ipynb": GOOD, "b.ipynb": GOOD})
    write(tmp_path, {"cut.zip": archive[:-50], "a.zip": archive[:500] + b"x" * 9 + archive[509:]})
    with pytest.raises(GradingError, match="cut off"):
        read(tmp_path / "cut.zip")
    assert [bool(result.cause) for result in read(tmp_path / "a.zip").values()] == [True, False]


@given(st.text(), st.text())
def test_each_student_has_a_file_name_of_their_own(one, other):
    for a, b in [(one, other), (one, one.swapcase())]:
        assert (file_name(a).casefold() == file_name(b).casefold()) == (a == b)
    assert not set(file_name(one)) & set('/\\:*?"<>|\0') and file_name(one)[0] != "."
