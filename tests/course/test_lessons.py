"""Every lesson runs offline, gives nothing away, and is marked rightly."""

import csv
import re
from contextlib import closing

import nbformat
import pytest

from autograder.grading.marking import Grader
from autograder.grading.papers import UNTOUCHED
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import from_file
from course import material
from course.commands.start import start
from course.saved_answers import replayer
from decoder_course.sandbox import Sandbox
from tests.support.kernel import errors, kernel_in, ran_to_its_end, said
from tests.support.notebooks import cell, insert, marks, nbgrader, points, save, solved, untouched
from tests.support.voila import serving

LESSONS = material.lesson_names()
TRAINED_IN_THEIR_OWN_TESTS = ["10_training", "13_break_it", "17_pretraining"]

NO_NETWORK = """
import sys

def _refuse(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        address = arguments[1] if event == "socket.connect" else arguments
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost", "::1"):
            raise OSError("This test has no network.")

sys.addaudithook(_refuse)
"""
WARNS = "import sys, warnings; warnings.warn('old'); print('50%', file=sys.stderr)"
A_KNOWN_MISTAKE = """from autograder import catalogue, wrong_answers
{0} = wrong_answers.with_own_mistakes(catalogue.find("{0}"))[0].answer.piece"""


def solution(lesson):
    return nbformat.read(material.solution_path(lesson), as_version=4)


def faults(notebook):
    """Each error, and whatever was written to stderr."""
    outputs = [(cell.id, output) for cell in notebook.cells for output in cell.get("outputs", [])]
    return [
        (name, o) for name, o in outputs if o.output_type == "error" or o.get("name") == "stderr"
    ]


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """Environment variables under which a kernel can reach no other machine."""
    home = tmp_path_factory.mktemp("ipython")
    (home / "profile_default/startup").mkdir(parents=True)
    (home / "profile_default/startup/offline.py").write_text(NO_NETWORK, encoding="utf-8")
    no_models = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(home / "no-models")}
    return {"IPYTHONDIR": str(home), "OMP_NUM_THREADS": "1", **no_models}


@pytest.fixture(scope="module")
def grade(tmp_path_factory):
    """Mark a notebook as `grade` does, but with one worker for every lesson."""

    def result_of(notebook):
        scheme = Scheme(material.solution_path(notebook.metadata.decoder_course.lesson))
        grader, path = Grader(scheme), save(notebook, tmp_path_factory.mktemp("student"))
        return grader.mark(grader.read("student-01", [from_file(path)]), worker).result

    with closing(replayer(Sandbox.best())) as worker:
        yield result_of


@pytest.fixture(scope="module")
def run_all(tmp_path_factory, offline):
    """A replay skips the widgets and stops after the last test, so it cannot stand in for this."""
    with kernel_in(tmp_path_factory.mktemp("kernel"), offline) as run:
        yield run


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A course root in which stock nbgrader has released every lesson."""
    root = tmp_path_factory.mktemp("class")
    start(root, instructor=True, launch=False)
    nbgrader(root, "generate_assignment", "*")
    return root


@pytest.fixture(scope="module")
def autograded(root, offline):
    """That root, once stock nbgrader has marked a solved and an untouched lesson 05."""
    notebook = solved("05_masks")
    answer = cell(notebook, "causal_mask")
    answer.source = answer.source.replace("### BEGIN SOLUTION", WARNS)
    save(notebook, root / "submitted/solved")
    save(untouched("05_masks"), root / "submitted/untouched")
    nbgrader(root, "autograde", "05_masks", env=offline)
    nbgrader(root, "generate_feedback", "05_masks")
    nbgrader(root, "export", "--assignment", "05_masks")
    return root


@pytest.mark.parametrize("lesson", LESSONS)
def test_no_student_notebook_holds_a_solution(lesson):
    for full, given in zip(solution(lesson).cells, untouched(lesson).cells, strict=True):
        assert "SOLUTION" not in given.source and not given.get("outputs")
        if full.metadata.decoder_course.role == "written":
            assert given.source == "YOUR ANSWER HERE"
        elif full.metadata.decoder_course.role == "answer":
            frame = re.sub(r"(?s)### BEGIN SOLUTION.*?### END SOLUTION", "", full.source)
            stub = re.sub(r"# YOUR CODE HERE\s+raise NotImplementedError\(\)", "", given.source)
            assert stub == frame


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_a_solved_notebook_earns_every_point(grade, lesson):
    result = grade(solved(lesson))
    assert {each.grade_id: each.points for each in result.marks} == points(lesson)
    assert (result.notes, result.flags) == ([], [])
    assert not any(each.stood_in for each in result.marks)


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_an_untouched_notebook_earns_nothing_and_says_not_attempted(grade, lesson):
    result = grade(untouched(lesson))
    given = {each.grade_id: (each.points, each.message) for each in result.marks}
    assert given == dict.fromkeys(points(lesson), (0, "Not attempted."))
    assert (result.score, result.flags) == (0, [UNTOUCHED])


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_a_solution_runs_offline_from_top_to_bottom(run_all, lesson):
    notebook = run_all(solution(lesson), grading=lesson in TRAINED_IN_THEIR_OWN_TESTS)
    assert faults(notebook) == []
    assert ran_to_its_end(notebook)
    for each in notebook.cells:
        assert not re.search("stands in here|This cell needs", said(each))
        assert said(each).endswith(": passed") or each.id not in points(lesson)


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
@pytest.mark.parametrize("state", ["untouched", "half done", "wrong"])
def test_an_unfinished_lesson_runs_to_its_end(run_all, lesson, state):
    notebook = untouched(lesson)
    answers = [each for each in notebook.cells if each.metadata.decoder_course.role == "answer"]
    verdicts = {each.id: "not attempted yet" for each in answers}
    for each in {"untouched": [], "half done": answers[: len(answers) // 2], "wrong": answers}[
        state
    ]:
        right, wrong = cell(solved(lesson), each.id).source, A_KNOWN_MISTAKE.format(each.id)
        each.source = wrong if state == "wrong" else right
        verdicts[each.id] = "not right yet" if state == "wrong" else "passed"
    run_all(insert(notebook, "pieces.grading = True  # skips what is slow", after="setup"))

    assert ran_to_its_end(notebook)
    for name, verdict in verdicts.items():
        shown = [said(each) for each in notebook.cells if each.id.startswith(f"{name}-")]
        assert any(f"): {verdict}" in report for report in shown), shown
    for _, error in errors(notebook):
        assert state == "wrong" and error.traceback[0].startswith("This cell stopped"), error
        assert len(error.traceback) <= 5
    if state != "wrong":
        assert not any("This cell needs" in said(each) for each in notebook.cells)


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_nbgrader_releases_the_committed_lesson(root, lesson):
    released = nbformat.read(root / f"release/{lesson}/{lesson}.ipynb", as_version=4)
    assert released == untouched(lesson)


@pytest.mark.slow
@pytest.mark.parametrize(("student", "share"), [("solved", 1), ("untouched", 0)])
def test_stock_nbgrader_marks_a_lesson_rightly(autograded, student, share):
    worth = points("05_masks")
    assert marks(autograded, "05_masks", student) == {name: worth[name] * share for name in worth}
    with (autograded / "grades.csv").open(encoding="utf-8") as file:
        [row] = [row for row in csv.DictReader(file) if row["student_id"] == student]
    total = sum(worth.values())
    assert (float(row["score"]), float(row["max_score"])) == (total * share, total)
    feedback = autograded / f"feedback/{student}/05_masks/05_masks.html"
    assert not re.search(r'<(script|link|img)[^>]*"https?:', feedback.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.browser
def test_feedback_and_formgrader_show_the_lesson(autograded, page, jupyterlab_alone):
    page.goto((autograded / "feedback/solved/05_masks/05_masks.html").as_uri())
    assert page.locator("img").first.evaluate("image => image.naturalWidth") > 100

    page.route("**/mathjax/**", lambda route: route.abort())  # formgrader's own page asks a CDN
    with serving(["course", "start", ".", "--instructor"], autograded) as address:
        page.goto(address)
        page.get_by_role("menuitem", name="Nbgrader").wait_for()
        page.goto(address.replace("/lab", "/formgrader"))
        page.get_by_role("link", name="05_masks").wait_for()
        page.goto(address.replace("/lab", "/formgrader/gradebook/05_masks/05_masks"))
        page.get_by_role("link", name="Submission #1").click()
        page.get_by_text("Student's answer").first.wait_for()
        assert page.locator("#notebook img").first.evaluate("image => image.naturalWidth") > 100
