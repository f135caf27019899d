import random

import pytest
import torch


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def chooser(request):
    """Random choices that are the same at each run of a test."""
    return random.Random(request.node.name)
