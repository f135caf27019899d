"""Teams change during a term, and their members share a page and their marks."""

import zipfile
from datetime import datetime

import pytest

from tests.support import term
from tests.support.classroom import FILE
from tests.support.term import notebook, people, rows_of, wrong, zipped

RIGHT, WRONG, PADDING = notebook(), wrong(), "padding_mask-keys"


@pytest.fixture
def class_(root):
    made = people(WRONG, None, RIGHT, None)
    for person, team in zip(made, ["Red", "Red", "Blue", "Blue"], strict=True):
        person.team = team
    root.enrol(made)
    root.settings('roster = "roster.csv"')
    root.from_moodle(made)
    return made


def scores(root):
    return list(root.column("score").values())


def page_of(root, team):
    with zipfile.ZipFile(root / "marks/hw1/feedback.zip") as archive:
        return archive.read(f"{team}_assignsubmission_file/feedback.html").decode()


def test_a_hand_mark_stays_with_the_work_when_its_member_leaves(root, class_):
    root.in_formgrader("s2", PADDING, 1, "Half of it is right.")
    root.grade()
    class_[1].team = "Blue"
    root.from_moodle(class_)
    assert scores(root) == ["9", "10", "10", "10"] and all(root.filled())
    assert "Half of it" in page_of(root, "Red_2") and "Half of it" not in page_of(root, "Blue_1")
    assert "now comes from Blue_1" in root.column("why", "changes.csv")["s2"]


def test_members_with_different_hand_marks_are_in_doubt(root, class_):
    root.in_formgrader("s1", PADDING, 2)
    root.in_formgrader("s2", PADDING, 1)
    assert "different ones" in root.grade() and root.filled()[:2] == ["", ""]


def test_a_members_own_file_is_not_the_teams_page(root, class_):
    said = root.grade(root.write("s1.ipynb", notebook("Words of one member.")))
    assert scores(root)[:2] == ["10", "8"] and "no feedback file for Student 01" in said
    assert "Words of one member" not in page_of(root, "Red_2")


def test_teams_whose_names_differ_by_a_sign(root):
    class_ = people(RIGHT, None)
    class_[0].team, class_[1].team = "Group 1-1", "Group 11"
    root.from_moodle(class_)
    assert list(root.column("status").values()) == ["graded", "missing"]


def set_groups(root, **teams):
    rows = [f"P {user},{user},A,{team}" for team, users in teams.items() for user in users]
    root.write("roster.csv", "\n".join(["name,canvas_user_id,sections,group_name", *rows]))
    root.settings('roster = "roster.csv"')


def test_new_groups_in_the_roster_leave_an_earlier_homework_as_it_was(root):
    set_groups(root, red=[101, 102], blue=[103, 104])
    files = {f"red_101_9001_{FILE}": RIGHT, f"blue_103_9002_{FILE}": WRONG}
    root.grade(root.write("a.zip", zipped(files)))
    set_groups(root, red=[101, 104], blue=[103, 102])
    term.run("totals", "--course", root.path)
    totals = [row["total"] for row in rows_of(root / "marks/totals.csv").values()]
    assert totals == ["100", "100", "80", "80"] and "other members" in root.grade()


def test_an_older_upload_under_another_members_id(root):
    set_groups(root, red=[101, 102])
    root.grade(root.write("a.zip", zipped({f"red_101_9001_{FILE}": RIGHT})))
    root.grade(root.write("b.zip", zipped({f"red_102_8000_{FILE}": WRONG}, datetime(2020, 10, 1))))
    assert scores(root) == ["10", "10"]
