"""The stand-in allows and refuses what CUDA does. tests/gpu runs the same list on a real one."""

import pytest
import torch

from autograder.checks.pretend_gpu import GPU, PretendGPU, WrongDevice
from tests.support.device_habits import ALLOWED, REFUSED


@pytest.mark.parametrize("habit", ALLOWED)
def test_it_allows(habit):
    with PretendGPU():
        assert ALLOWED[habit](torch.ones(2, 3).to(GPU)).device == GPU


@pytest.mark.parametrize("habit", REFUSED)
def test_it_refuses(habit):
    with PretendGPU(), pytest.raises(WrongDevice):
        REFUSED[habit](torch.ones(2, 3).to(GPU))
