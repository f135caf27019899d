from numpy.random import Generator

from autograder.checks import Exercise, Mistake, rules
from autograder.exercises.break_it import common
from autograder.exercises.break_it.specimens import Trait, specimen
from reference import fault_tests

# At most one of each group is drawn.
GROUPS = [
    [Trait.NO_CAUSAL_MASK, Trait.SEES_NEXT_TOKEN, Trait.WEAK_CAUSAL_MASK],
    [Trait.ENCODER_SEES_PADDING, Trait.CROSS_SEES_PADDING],
    [Trait.NO_POSITIONS, Trait.NO_CROSS_ATTENTION],
]


def some_faults(rng: Generator) -> list[Trait]:
    return [group[rng.integers(len(group))] for group in GROUPS if rng.random() < 0.6]


ORDER = 'faults.add("order")'

exercise = Exercise(
    "13_break_it",
    fault_tests.find_faults,
    edges=False,
    checks={
        "one_fault": [
            common.no_causal_mask,
            specimen("a model whose encoder has no padding mask", Trait.ENCODER_SEES_PADDING),
            specimen("a model with no positions", Trait.NO_POSITIONS),
            common.no_cross_attention,
            common.sound,
            rules.KeepsInputs(common.no_causal_mask),
        ],
        "mystery": [
            specimen(
                "a model with no causal mask, no padding mask and no positions",
                Trait.NO_CAUSAL_MASK,
                Trait.CROSS_SEES_PADDING,
                Trait.NO_POSITIONS,
            ),
            common.sound_in_training,
            specimen(
                "a model that sees the next token, and has no cross-attention",
                Trait.SEES_NEXT_TOKEN,
                Trait.NO_CROSS_ATTENTION,
            ),
            specimen("a mystery model", some_faults),
        ],
    },
    hints=(
        "Three of the four tests are written. For the fourth: what could you do to a source that "
        "changes its order, and nothing else?",
        "Run every test, and collect a name for each fault found. A model that ignores its source "
        'also shows no change when the words are reversed, so ask about "order" only otherwise.',
        "Start with an empty set. Add to it under an `if` for each of your three tests, and under "
        "an `elif` after the source's: no logit moves by more than 1e-4 for `source.flip(1)`.",
    ),
    mistakes=[
        Mistake(
            "diagnosis-order-with-source",
            'You report "order" for a model that ignores its whole source. It has only that one '
            "fault: of course the order of words that it never reads makes no difference.",
            'Report "order" only when the model does read its source.',
            code=[{"elif change": "if change"}],
        ),
        Mistake(
            "diagnosis-misses-order",
            'You never report "order". Is the test missing, or does it change more than the order?',
            "Reverse the words within each row, which is axis 1, and allow 1e-4 for rounding.",
            code=[{ORDER: "pass"}],
        ),
        Mistake(
            "diagnosis-order-inverted",
            'You report "order" when reversing the source moves the logits. That is what a correct '
            "model does.",
            "The fault is that nothing changes.",
            code=[{"<= ROUNDING": "> ROUNDING"}],
        ),
        Mistake(
            "diagnosis-stops-at-first",
            "You stop at the first fault that you find. A model may have several.",
            "Use a separate `if` for each test, and return only at the end.",
            code=[{'faults.add("future")': 'return {"future"}'}],
        ),
    ],
)
