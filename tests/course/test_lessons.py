"""Every lesson runs offline, gives nothing away, and is marked rightly by stock nbgrader."""

import csv
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest
from nbclient import NotebookClient

from course import material
from course.commands.start import start
from tests.support.notebooks import cell, marks, nbgrader, points, save, solved, untouched
from tests.support.voila import serving

LESSONS = material.lesson_names()
TRAINED_IN_THEIR_OWN_TESTS = ["10_training", "13_break_it"]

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
    return {"IPYTHONDIR": str(home), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def graded(request, tmp_path_factory, offline):
    """Two course roots, in which nbgrader has graded a solved and an untouched notebook.

    A kernel takes seconds to load torch, so the two run side by side, on the selected lessons only.
    """
    tests = [
        t for t in request.session.items if t.path == request.path and "graded" in t.fixturenames
    ]
    lessons = {t.callspec.params["lesson"] if hasattr(t, "callspec") else "05_masks" for t in tests}

    def grade(make, root):
        start(root, instructor=True, launch=False)
        for lesson in set(LESSONS) - lessons:
            shutil.rmtree(root / "source" / lesson)
        for lesson in lessons:
            notebook = make(lesson)
            if (make, lesson) == (solved, "05_masks"):
                answer = cell(notebook, "causal_mask")
                answer.source = answer.source.replace("### BEGIN SOLUTION", WARNS)
            save(notebook, root / "submitted/student-01")
        nbgrader(root, "generate_assignment", "*")
        nbgrader(root, "autograde", "*", env=offline)
        if make is solved:
            nbgrader(root, "generate_feedback", "*")
            nbgrader(root, "export")
        return root

    makers = {"solved": solved, "untouched": untouched}
    roots = [tmp_path_factory.mktemp(name) for name in makers]
    with ThreadPoolExecutor() as pool:
        return dict(zip(makers, pool.map(grade, makers.values(), roots), strict=True))


def autograded(root, lesson):
    return nbformat.read(root / f"autograded/student-01/{lesson}/{lesson}.ipynb", as_version=4)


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
def test_a_solved_notebook_runs_offline_and_earns_every_point(graded, lesson):
    root = graded["solved"]
    assert faults(autograded(root, lesson)) == []
    assert marks(root, lesson, "student-01") == points(lesson)
    released = nbformat.read(root / f"release/{lesson}/{lesson}.ipynb", as_version=4)
    assert released == untouched(lesson)
    with (root / "grades.csv").open(encoding="utf-8") as file:
        [row] = [row for row in csv.DictReader(file) if row["assignment"] == lesson]
    assert float(row["score"]) == float(row["max_score"]) == sum(points(lesson).values())
    feedback = root / f"feedback/student-01/{lesson}/{lesson}.html"
    assert not re.search(r'<(script|link|img)[^>]*"https?:', feedback.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("lesson", LESSONS)
def test_an_untouched_notebook_earns_nothing_and_says_not_attempted(graded, lesson):
    assert marks(graded["untouched"], lesson, "student-01") == dict.fromkeys(points(lesson), 0)
    _, first = faults(autograded(graded["untouched"], lesson))[0]  # where "Run All" stops
    assert len(first.traceback) == 1 and "not attempted yet" in first.traceback[0]


# The run above is all of a lesson that never asks whether it is being graded.
SHORTER_WHEN_GRADED = [
    lesson
    for lesson in LESSONS
    if lesson not in TRAINED_IN_THEIR_OWN_TESTS
    and b"pieces.grading" in material.solution_path(lesson).read_bytes()
]


@pytest.mark.slow
@pytest.mark.parametrize("lesson", SHORTER_WHEN_GRADED)
def test_a_solution_runs_offline_in_full(lesson, offline, tmp_path, monkeypatch):
    for name, value in offline.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    client = NotebookClient(solution(lesson), timeout=300, shutdown_kernel="immediate")
    assert faults(client.execute()) == []


@pytest.mark.slow
@pytest.mark.browser
def test_feedback_and_formgrader_show_the_lesson(graded, page, jupyterlab_alone):
    root = graded["solved"]
    page.goto((root / "feedback/student-01/05_masks/05_masks.html").as_uri())
    assert page.locator("img").first.evaluate("image => image.naturalWidth") > 100

    page.route("**/mathjax/**", lambda route: route.abort())  # formgrader's own page asks a CDN
    with serving(["course", "start", ".", "--instructor"], root) as address:
        page.goto(address)
        page.get_by_role("menuitem", name="Nbgrader").wait_for()
        page.goto(address.replace("/lab", "/formgrader"))
        page.get_by_role("link", name="05_masks").wait_for()
        page.goto(address.replace("/lab", "/formgrader/gradebook/05_masks/05_masks"))
        page.get_by_role("link", name="Submission #1").click()
        page.get_by_text("Student's answer").first.wait_for()
        assert page.locator("#notebook img").first.evaluate("image => image.naturalWidth") > 100
