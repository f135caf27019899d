from autograder.checks import Exercise, Mistake, rules
from autograder.exercises.break_it import common
from autograder.exercises.break_it.specimens import Trait, specimen, wrong_only_on
from reference import fault_tests

weak_causal = specimen("a causal mask that adds only -4", Trait.WEAK_CAUSAL_MASK)
first_cell_open = specimen("only position 0 leaks, and it sees position 1", Trait.FIRST_SEES_SECOND)
one_cell_open = specimen("only position 1 leaks, and it sees position 2", Trait.SECOND_SEES_THIRD)
corner_open = specimen(
    "only position 0 leaks, and it sees the last", Trait.ONLY_LAST_LEAKS, target=5
)
POSITIONS, EARLIER = "range(1, decoder_input.size(1))", "[:, :position]"

exercise = Exercise(
    "13_break_it",
    fault_tests.leaks_future,
    points={"subtle": 2},
    edges=False,
    checks={
        "plain": [
            common.no_causal_mask,
            common.sound,
            common.sound_with_7,
            specimen("each position sees the next token", Trait.SEES_NEXT_TOKEN),
            rules.KeepsInputs(common.sound),
        ],
        "subtle": [
            common.sound_in_training,
            specimen(
                "a model that has other faults, but keeps the future hidden",
                Trait.CROSS_SEES_PADDING,
                Trait.NO_SOURCE_EMBEDDING,
            ),
            specimen("a norm that takes its mean over time", Trait.MEAN_OVER_TIME),
            corner_open,
            first_cell_open,
            one_cell_open,
            weak_causal,
        ],
    },
    hints=(
        "You can't see the mask. But if position 1 can see position 2, what happens to its logits "
        "when you change the token at position 2?",
        "Run the model once as it is. Then, for each position but the first, change that one "
        "token, run it again, and compare only the logits before that position.",
        "In a loop over `position`: clone `decoder_input`, and overwrite that column with "
        "`decoder_input[:, position].roll(1)`. Compare `[:, :position]` of the two results.",
    ),
    mistakes=[
        Mistake(
            "test-always-alarms",
            "Your test finds a leak even in a correct model. Usually that comes from also "
            "comparing the changed position, or later ones, which have every right to move.",
            "After a change at one position, compare only the positions before it. Keep the "
            "source as it is.",
            code=[{EARLIER: "[:, : position + 1]"}],
        ),
        Mistake(
            "test-never-alarms",
            "Your test finds no leak in any model. Usually that means that the two runs got the "
            "same input, or that the logits compared are the same tensor.",
            "Print both inputs, and check that they really differ at the position that you meant.",
            code=[{".roll(1)": ""}],
        ),
        common.INVERTED.with_code(
            {"return True": "return not True", "return False": "return not False"}
        ),
        common.dropout_left_on(common.sound_in_training),
        common.too_coarse(weak_causal),
        Mistake(
            "test-tries-too-few-positions",
            "Your test catches a mask that is wrong everywhere, but misses a leak between just "
            "two positions.",
            "Change every position but the first in turn, and each time compare all of the "
            "positions before it.",
            code=[
                {POSITIONS: f"{POSITIONS}[-1:]"},
                {POSITIONS: f"{POSITIONS}[:-1]"},
                {POSITIONS: f"{POSITIONS}[1:]"},
                {POSITIONS: "[1]"},
                {EARLIER: "[:, 0]"},
                {EARLIER: "[:, position - 1]"},
            ],
            sign=wrong_only_on(first_cell_open, one_cell_open, corner_open),
        ),
        Mistake(
            "input-changed-in-place",
            "Your test writes into the sentences that it was given, so the next test gets "
            "other ones.",
            "`changed = ids` makes no copy. `ids.clone()` does.",
            code=[
                {
                    "decoder_input.clone()": "decoder_input",
                    "> ROUNDING:": "> ROUNDING:\n            return True\n        before = after\n"
                    "        if False:",
                }
            ],
        ),
    ],
)
