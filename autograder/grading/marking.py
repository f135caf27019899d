"""From a notebook to its marks. They are added up here, away from the student's code."""

from dataclasses import replace

from autograder.catalogue import exercises
from autograder.explanation import FAILS_IN_PRIVATE
from autograder.grading.papers import Paper, at_most
from autograder.grading.results import Mark
from autograder.grading.scheme import Scheme
from autograder.notebooks.plan import Test, plan_for
from autograder.notebooks.replay import Outcome, Replayer
from autograder.notebooks.verdicts import Verdict

NOT_ATTEMPTED = "Not attempted."


def mark(scheme: Scheme, paper: Paper, replayer: Replayer) -> Paper:
    """Give a paper's result a mark for each test cell, and say what happened as it ran."""
    result = paper.result
    if result.cause or not scheme.tests:
        return paper
    public = replayer.replay(plan_for(paper.notebook, scheme.lesson), paper.files, paper.folder)
    verdicts = {test.grade_id: Verdict(1) for test in scheme.tests} | public.verdicts
    result.notes += at_most(public.notes)
    result.flags += at_most(public.flags)
    # Code that has seen a private case never writes what a student reads.
    if secret := [t.grade_id for t in scheme.private_tests if verdicts[t.grade_id].share]:
        private = _replay_in_private(paper, scheme, replayer, public)
        result.flags += [flag for flag in at_most(private.flags) if flag not in result.flags]
        known = {mistake.id for exercise in exercises().values() for mistake in exercise.mistakes}
        for name in secret:
            if (found := private.verdicts[name]).share < verdicts[name].share:
                mistakes = [mistake for mistake in found.mistakes if mistake in known]
                verdicts[name] = Verdict.saying(
                    FAILS_IN_PRIVATE, share=found.share, mistakes=mistakes
                )
    result.marks = [_mark(test, verdicts[test.grade_id], paper) for test in scheme.tests]
    result.isolation = replayer.sandbox.name
    return paper


def _replay_in_private(
    paper: Paper, scheme: Scheme, replayer: Replayer, public: Outcome
) -> Outcome:
    """A cell that hung or crashed in public is not given the time to do so again."""
    plan, old = plan_for(paper.notebook, scheme.lesson, private=True), public.plan
    places = {step: index for index, step in enumerate(plan.steps)}
    new = {i: places[step] for i, step in enumerate(old.steps) if step in places}
    struck = {(new[i], again): why for (i, again), why in old.struck.items() if i in new}
    plan = replace(plan, struck=struck, brief={new[index] for index in old.brief & new.keys()})
    return replayer.replay(plan, paper.files, paper.folder)


def _mark(test: Test, verdict: Verdict, paper: Paper) -> Mark:
    points = round(verdict.share * test.points, 6)
    mark = Mark(test.grade_id, test.exercise, points, test.points, stood_in=verdict.stood_in)
    if not verdict.passed:
        answer = paper.answers.get(test.exercise)
        mark.attempted = not answer.is_stub if answer and answer.cell else verdict.attempted
        if mark.attempted:
            mark.blocks = verdict.blocks or Verdict.saying("It does not pass its check.").blocks
        else:
            mark.blocks = Verdict.saying(NOT_ATTEMPTED).blocks
        mark.message = "\n".join(block["text"] for block in mark.blocks)
        mark.mistakes = verdict.mistakes
    return mark
