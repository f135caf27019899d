"""The exercises on a real GPU, and the checker's stand-in held against it."""

import pytest
import torch

from autograder.catalogue import exercises
from autograder.checks import FollowsDevice
from autograder.checks.answer import Answer
from autograder.checks.compare import difference
from autograder.checks.conventions import HALF_TOLERANCE
from autograder.checks.isolation import clean_state
from autograder.checks.pretend_gpu import GPU
from tests.bank.labels import answers
from tests.support.device_habits import ALLOWED, REFUSED

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
]


def device_cases(exercise):
    return [rule.case for rule in exercise.rules() if isinstance(rule, FollowsDevice)]


def on_cpu(result):
    if isinstance(result, tuple):
        return tuple(map(on_cpu, result))
    return result.cpu() if torch.is_tensor(result) else result


@pytest.mark.parametrize("habit", ALLOWED)
def test_cuda_allows_what_the_stand_in_does(habit):
    assert ALLOWED[habit](torch.ones(2, 3).to(GPU)).device == GPU


@pytest.mark.parametrize("habit", REFUSED)
def test_cuda_refuses_what_the_stand_in_does(habit):
    with pytest.raises((RuntimeError, TypeError)):
        REFUSED[habit](torch.ones(2, 3).to(GPU))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", [name for name, e in exercises().items() if device_cases(e)])
def test_the_reference_gives_on_cuda_what_it_gives_on_the_cpu(name, dtype):
    exercise = exercises()[name]

    def result(case, device):
        def run(trial):
            trial.move(dtype=dtype)
            trial.move(device=device)
            return on_cpu(trial())

        outcome = exercise.right.observe(case, run)
        assert outcome.stopped == ""
        return outcome.value

    with clean_state():
        for case in device_cases(exercise):
            tolerance = max(case.tolerance, HALF_TOLERANCE.get(dtype, 0))
            assert difference(result(case, "cpu"), result(case, GPU), tolerance) is None


def test_the_stand_in_and_cuda_agree_on_the_bank():
    compared, disputed = 0, []
    with clean_state():
        for labelled in answers():
            exercise = exercises()[labelled.exercise]
            answer = Answer(labelled.piece, exercise, trusted=True)
            if any(map(answer.failure, exercise.cases())):
                continue  # a wrong index could stop the device for the tests that follow
            for case in device_cases(exercise):
                verdicts = [FollowsDevice(case, real).failure(answer) for real in (False, True)]
                compared += 1
                if (verdicts[0] is None) != (verdicts[1] is None):
                    disputed.append((str(labelled), [v and v.outcome.stopped for v in verdicts]))
    print(f"{compared} verdicts compared")
    assert compared and disputed == []
