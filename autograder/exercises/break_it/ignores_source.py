from autograder.checks import Exercise, Mistake, rules
from autograder.exercises.break_it import common
from autograder.exercises.break_it.specimens import Trait, specimen, wrong_only_on
from reference import fault_tests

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

exercise = Exercise(
    "13_break_it",
    fault_tests.ignores_source,
    edges=False,
    checks={
        "plain": [
            common.no_cross_attention,
            common.sound,
            common.sound_with_7,
            specimen("cross-attention reads the decoder's own vectors", Trait.CROSS_READS_TARGET),
            rules.KeepsInputs(common.sound),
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
        "This test is the opposite kind: here, it is a lack of change that shows the fault.",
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
        common.INVERTED.with_code({"<= ROUNDING": "> ROUNDING"}),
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
        common.dropout_left_on(blind_in_training),
        common.too_coarse(reads_faintly),
    ],
)
