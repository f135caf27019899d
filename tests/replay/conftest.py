import pytest

from autograder.grading.marking import Grader
from autograder.grading.scheme import Scheme
from autograder.grading.uploads import in_folder
from autograder.notebooks.settings import Limits
from course import material
from decoder_course.sandbox import Sandbox
from tests.support import classroom


@pytest.fixture(scope="module")
def grade(tmp_path_factory):
    """Gives a notebook's result. Each lesson's worker is started once, so that this is quick."""
    replayers, sandbox = {}, Sandbox.best()

    def run(notebook, lesson=classroom.LESSON, seconds=2):
        if lesson not in replayers:
            grader = Grader(Scheme(material.solution_path(lesson)))
            replayers[lesson] = grader, grader.replayer(Limits(seconds, memory=300), sandbox)
        grader, replayer = replayers[lesson]
        files = {f"{lesson}.ipynb": classroom.saved(notebook)}
        uploads = in_folder(classroom.write(tmp_path_factory.mktemp("student"), files))
        return grader.mark(grader.read("student", list(uploads)), replayer).result

    yield run
    for _, replayer in replayers.values():
        replayer.close()
