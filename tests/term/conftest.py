"""Most of these tests are about all but the replay, so equal notebooks share one."""

import copy
from contextlib import nullcontext

import pytest

from autograder.grading.marking import Grader
from course.term import replaying
from tests.support.term import Root

VERDICTS = {}


@pytest.fixture
def replays(monkeypatch):
    """The real grader, which sees each different code once. This lists the papers marked."""
    real, marked = Grader.mark, []

    def mark(self, paper, replayer):
        marked.append(paper.result.file)
        if paper.result.cause:
            return paper
        key = (self.scheme.lesson.code, str(self.scheme.tests), str(self.scheme.private))
        if (key := (*key, paper.notebook.code)) not in VERDICTS:
            result = real(self, paper, replayer).result
            VERDICTS[key] = copy.deepcopy((result.marks, result.isolation))
        paper.result.marks, paper.result.isolation = copy.deepcopy(VERDICTS[key])
        return paper

    monkeypatch.setattr(Grader, "mark", mark)
    monkeypatch.setattr(replaying, "cores", lambda: 1)
    monkeypatch.setattr(replaying, "head_start", lambda *arguments: nullcontext())
    return marked


@pytest.fixture
def root(tmp_path, monkeypatch, replays):
    monkeypatch.chdir(tmp_path)
    return Root(tmp_path / "class")
