"""What the exercises of lesson 13 share.

A test only answers yes or no, so little tells one mistake from another. Each message therefore
says first what the test does, which is certain, and only then what usually lies behind that.
"""

from collections.abc import Mapping

from autograder.checks import Case, Mistake
from autograder.exercises.break_it.specimens import Trait, specimen, wrong_only_on

sound = specimen("a correct model", pad_id=0)
sound_with_7 = specimen("a correct model whose padding id is 7", batch=3, target=5)
sound_in_training = specimen("a correct model that arrives in train mode", training=True)
no_causal_mask = specimen("a model with no causal mask", Trait.NO_CAUSAL_MASK, pad_id=0)
no_cross_attention = specimen("a model with no cross-attention", Trait.NO_CROSS_ATTENTION, pad_id=0)


def dropout_left_on(case: Case) -> Mistake:
    return Mistake(
        "test-with-dropout-on",
        "Your test misjudges a model that arrives in train mode. Dropout is on there, so two runs "
        "differ even on the same input.",
        "Switch the model to eval mode before you run it.",
        code=[{"model.eval()": "pass"}],
        sign=wrong_only_on(case),
    )


def too_coarse(case: Case, *edits: Mapping[str, str]) -> Mistake:
    return Mistake(
        "test-too-coarse",
        "Your test misses a small change in the logits. That happens with a wide tolerance, or "
        "when only the likeliest tokens are compared.",
        "Compare the logits themselves, and count any change above 1e-4.",
        code=[{"ROUNDING": "0.3"}, *edits],
        sign=wrong_only_on(case),
    )


INVERTED = Mistake(
    "test-verdict-inverted",
    "Your test gives the opposite answer: True for correct models, and False for broken ones.",
    "True means that the fault was found, as the function's name says.",
)
