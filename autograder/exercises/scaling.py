"""What goes wrong with a square root as a scale, in the embedding and in attention alike."""

from autograder.checks import Failure, Mistake

SQRT_OF_INT = Mistake(
    "torch-sqrt-of-int",
    "`torch.sqrt` takes only tensors, and a size is a plain Python number.",
    "Use `math.sqrt`, or `** 0.5`.",
    code=[{"math.sqrt": "torch.sqrt"}],
)


def is_a_multiple(failure: Failure) -> bool:
    """Whether the result is the right one, times one positive number."""
    expected, actual = failure.expected, failure.actual
    factor = actual.norm() / expected.norm()
    same = actual.shape == expected.shape and actual.allclose(factor * expected, atol=1e-4)
    return same and factor > 0 and abs(factor - 1) > 1e-3
