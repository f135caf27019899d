"""The two parts and the short route, on the start page and in `decoder-course check`."""

import pytest

from autograder.catalogue import exercises
from autograder.exercises import LESSONS
from course import material, progress, routes, start_page
from course.saved_answers import NOT_ATTEMPTED, PASSED, Saved
from tests.course.test_start_page import checked, page
from tests.support.notebooks import save, solved, untouched

ALL = list(LESSONS)
SHORT = ALL[4:8] + ALL[15:]
BUILT = material.lesson_names()


def exercises_of(lessons):
    return [name for name, exercise in exercises().items() if exercise.lesson in lessons]


def test_the_parts_and_the_short_route():
    assert list(routes.parts(ALL).values()) == [ALL[:15], ALL[15:]]
    assert routes.short_route(ALL) == SHORT


@pytest.mark.parametrize(
    ("begun", "route"),
    [
        ([], ALL),
        (ALL[:8], ALL),
        (ALL[:16], ALL),
        (ALL[4:9], ALL),
        (ALL[4:5], SHORT),
        (ALL[:1] + ALL[4:8], SHORT),
        (ALL[:12] + ALL[15:16], SHORT),
    ],
)
def test_who_is_taken_to_be_on_the_short_route(begun, route):
    assert routes.route_taken(ALL, begun) == route


@pytest.mark.parametrize(
    ("done", "following", "has_finished"),
    [
        (ALL[4:8], "Block", False),
        (ALL[:8], "cross_attend", False),
        (routes.short_route(BUILT), "last_position", True),
    ],
)
def test_the_page_and_the_report_agree_on_what_is_next(
    tmp_path, monkeypatch, done, following, has_finished
):
    passing, states = dict.fromkeys(exercises_of(done), PASSED), {}
    for lesson in BUILT:
        save(checked(solved(lesson), **passing) if lesson in done else untouched(lesson), tmp_path)
        states[lesson] = Saved({n: passing.get(n, NOT_ATTEMPTED) for n in exercises_of([lesson])})
    monkeypatch.setattr(progress, "saved_answers", lambda *_: states)  # replay has its own tests
    start_page.refresh(tmp_path)
    report = "\n".join(progress.progress(tmp_path))

    assert f"**Next:** `{following}`" in page(tmp_path) and f"Next: write {following} " in report
    count = f"{len(exercises_of({*done} & {*SHORT}))} of {len(exercises_of(SHORT))}"
    for text in (page(tmp_path), report):
        assert (routes.FINISHED in text) == has_finished and count in text
        assert text.index("Part one") < text.index("14_pub") < text.index("Part two")
