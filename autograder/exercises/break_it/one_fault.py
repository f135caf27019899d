"""The three tests that each look for one fault.

A test only answers yes or no, so little tells one mistake from another. Each message therefore
says first what the test does, which is certain, and only then what usually lies behind that.
"""

from collections.abc import Mapping

from autograder.checks import Case, Exercise, KeepsInputs, Mistake
from autograder.exercises.break_it.specimens import Trait, specimen, wrong_only_on
from reference import fault_tests

LESSON = "13_break_it"

sound = specimen("a sound model", pad_id=0)
sound_with_7 = specimen("a sound model whose padding id is 7", batch=3, target=5)
sound_in_training = specimen("a sound model that arrives in train mode", training=True)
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


def inverted(edits: Mapping[str, str]) -> Mistake:
    return Mistake(
        "test-verdict-inverted",
        "Your test answers the wrong way round: True for sound models, and False for broken ones.",
        "True means that the fault was found, as the function's name says.",
        code=[edits],
    )


def changes_inputs(edits: Mapping[str, str]) -> Mistake:
    return Mistake(
        "input-changed-in-place",
        "Your test writes into the sentences that it was given, so the next test gets other ones.",
        "`changed = ids` makes no copy. `ids.clone()` does.",
        code=[edits],
    )


weak_causal = specimen("a causal mask that adds only -4", Trait.WEAK_CAUSAL_MASK)
first_cell_open = specimen("only position 0 leaks, and it sees position 1", Trait.FIRST_SEES_SECOND)
one_cell_open = specimen("only position 1 leaks, and it sees position 2", Trait.SECOND_SEES_THIRD)
corner_open = specimen(
    "only position 0 leaks, and it sees the last", Trait.ONLY_LAST_LEAKS, target=5
)
POSITIONS, EARLIER = "range(1, decoder_input.size(1))", "[:, :position]"

leaks_future = Exercise(
    LESSON,
    fault_tests.leaks_future,
    checks={
        "plain": [
            no_causal_mask,
            sound,
            sound_with_7,
            specimen("each position sees the next token", Trait.SEES_NEXT_TOKEN),
            KeepsInputs(sound),
        ],
        "subtle": [
            sound_in_training,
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
            "Your test finds a leak even in a sound model. Usually that comes of also "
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
        inverted({"return True": "return not True", "return False": "return not False"}),
        dropout_left_on(sound_in_training),
        too_coarse(weak_causal),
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
        changes_inputs(
            {
                "decoder_input.clone()": "decoder_input",
                "> ROUNDING:": "> ROUNDING:\n            return True\n        before = after\n"
                "        if False:",
            }
        ),
    ],
)

weak_padding = specimen("a padding mask that adds only -4", Trait.WEAK_PADDING_MASK)
masks_zero = specimen("a model that masks id 0, while its padding id is 7", Trait.MASKS_ID_ZERO)
PADS = "torch.full_like(source, model.config.pad_id)"

leaks_padding = Exercise(
    LESSON,
    fault_tests.leaks_padding,
    checks={
        "plain": [
            specimen("cross-attention has no padding mask", Trait.CROSS_SEES_PADDING, pad_id=0),
            specimen("the encoder has no padding mask", Trait.ENCODER_SEES_PADDING, pad_id=0),
            sound,
            KeepsInputs(sound),
        ],
        "subtle": [
            sound_with_7,
            sound_in_training,
            specimen("a model that sees the future, but not padding", Trait.NO_CAUSAL_MASK),
            specimen("a model that reads no source, nor its padding", Trait.NO_CROSS_ATTENTION),
            masks_zero,
            weak_padding,
        ],
    },
    hints=(
        "A sentence should get the same logits alone as in a batch with a longer one. What does "
        "such a batch do to it?",
        "Run the model on the source as it is, and on the source with some padding after it. The "
        "two results have the same shape, so compare them, allowing for rounding.",
        "`torch.cat` along `dim=1` can append columns that hold `model.config.pad_id`. Then ask "
        "whether the largest absolute difference is above 1e-4.",
    ),
    mistakes=[
        Mistake(
            "test-always-alarms",
            "Your test finds a leak even in a sound model. Either it allows too little for "
            "rounding, or it changes the real words too, by replacing or moving them.",
            "Keep every word where it is, put the padding after them, and allow 1e-4 for rounding.",
            code=[{"> ROUNDING": "> 0"}, {f"source, {PADS}": f"{PADS}, source"}],
        ),
        Mistake(
            "test-never-alarms",
            "Your test finds no leak in any model. Usually that means that the source was not "
            "padded. Padding after the decoder's input is hidden by the causal mask anyway.",
            "Pad `source`, and check that the second run is given the padded one.",
            code=[{"model(padded": "model(source"}],
        ),
        inverted({"> ROUNDING": "<= ROUNDING"}),
        Mistake(
            "pads-with-literal-zero",
            "Your test acts as if padding were always 0. For another model, 0 is a real word.",
            "Pad with `model.config.pad_id`.",
            code=[{"model.config.pad_id": "0"}],
        ),
        dropout_left_on(sound_in_training),
        too_coarse(weak_padding),
    ],
)

blind_in_training = specimen(
    "a model with no cross-attention, in train mode", Trait.NO_CROSS_ATTENTION, training=True
)
reads_faintly = specimen("a model that reads its source, but faintly", Trait.READS_FAINTLY)
reads_first = specimen("a model that reads only the source's first word", Trait.READS_FIRST_WORD)
reads_second = specimen("a model that reads only the source's second word", Trait.READS_SECOND_WORD)
reads_in_any_order = specimen(
    "a model that reads every word, but has no positions", Trait.NO_POSITIONS
)
reads_length = specimen("a model that reads only the source's length", Trait.NO_SOURCE_EMBEDDING)
OTHERS = "source.roll(1, dims=0)"

ignores_source = Exercise(
    LESSON,
    fault_tests.ignores_source,
    checks={
        "plain": [
            no_cross_attention,
            sound,
            sound_with_7,
            specimen("cross-attention reads the decoder's own vectors", Trait.CROSS_READS_TARGET),
            KeepsInputs(sound),
        ],
        "subtle": [
            blind_in_training,
            specimen("a model that sees the future, and its source too", Trait.NO_CAUSAL_MASK),
            reads_in_any_order,
            reads_first,
            reads_second,
            reads_faintly,
            reads_length,
        ],
    },
    hints=(
        "This test is the other way round: here, it is a lack of change that shows the fault.",
        "Keep the decoder's input, and give the model a source of the same length in which every "
        "word is another one. The batch already holds such sources.",
        "`source.roll(1, dims=0)` gives each row its neighbour's source. Return whether no logit "
        "moves by more than 1e-4.",
    ),
    mistakes=[
        Mistake(
            "test-always-alarms",
            "Your test says of every model that it ignores its source. Usually that means that "
            "both runs got the same source.",
            "Print both sources. Does each row really hold other words the second time?",
            code=[{"model(others": "model(source"}],
        ),
        Mistake(
            "test-never-alarms",
            "Your test says of every model that it reads its source. Usually that means that the "
            "decoder's input changed too, which moves any model's logits.",
            "Change one thing at a time: both runs need the same `decoder_input`.",
            code=[{"(others, decoder_input)": "(others, decoder_input.roll(1, dims=0))"}],
        ),
        inverted({"<= ROUNDING": "> ROUNDING"}),
        Mistake(
            "test-only-reorders-source",
            "Your test accuses a model that reads every word, and only lacks their order. "
            "Shuffling a sentence's own words cannot tell those two faults apart.",
            "Give each row other words. Is your `flip` or `roll` along the batch axis?",
            code=[{OTHERS: "source.flip(1)"}],
            sign=wrong_only_on(reads_in_any_order),
        ),
        Mistake(
            "test-changes-part-of-source",
            "Your test accuses a model that reads just one of the source's words. It may be the "
            "one that you left alone.",
            "Replace every word of the source.",
            code=[
                {OTHERS: f"torch.cat([{OTHERS}[:, :1], source[:, 1:]], 1)"},
                {OTHERS: f"torch.cat([source[:, :-1], {OTHERS}[:, -1:]], 1)"},
            ],
            sign=wrong_only_on(reads_first, reads_second),
        ),
        Mistake(
            "test-changes-source-length",
            "Your test clears a model that knows how long its source is, but not one word of it.",
            "Keep the length, and bring in no padding: change only which words are there.",
            code=[{OTHERS: f"{OTHERS}[:, :-1]"}],
            sign=wrong_only_on(reads_length),
        ),
        dropout_left_on(blind_in_training),
        too_coarse(reads_faintly),
    ],
)
