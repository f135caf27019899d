import pytest

from autograder.grading import Limits
from autograder.grading.intake import HandIn
from autograder.grading.marking import mark
from autograder.grading.papers import read_paper
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import in_folder
from course import material
from decoder_course.sandbox import Sandbox
from tests.support import classroom


@pytest.fixture(scope="module")
def grade(tmp_path_factory):
    """Gives a notebook's result. Each lesson's worker is started once, so that this is quick."""
    replayers, sandbox = {}, Sandbox.best()

    def run(notebook, lesson=classroom.LESSON, seconds=2):
        if lesson not in replayers:
            scheme = Scheme(material.solution_path(lesson))
            replayers[lesson] = scheme, scheme.replayer(Limits(seconds, memory=300), sandbox)
        scheme, replayer = replayers[lesson]
        files = {f"{lesson}.ipynb": classroom.saved(notebook)}
        uploads = in_folder(classroom.write(tmp_path_factory.mktemp("student"), files))
        paper = read_paper(HandIn("student", files=list(uploads)), scheme)
        return mark(scheme, paper, replayer).result

    yield run
    for _, replayer in replayers.values():
        replayer.close()
