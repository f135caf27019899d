from autograder.checks import Case, Exercise, Mistake, floats, given, rules
from reference import tensor_basics

any_sentences = Case("a larger batch", x=floats(batch=3, time=5, width=4))

exercise = Exercise(
    "00_tour",
    tensor_basics.last_position,
    checks={
        "vectors": [
            Case(
                "one sentence of three tokens",
                x=given([[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]], "batch", "time", "width"),
            ),
            Case("sentences of one token", x=floats(batch=2, time=1, width=3)),
            Case("three axes of one size", x=floats(batch=2, time=2, width=2)),
            any_sentences,
            *rules.conventions(any_sentences),
        ]
    },
    hints=(
        "`x` has three axes. Which of them counts the positions of a sentence?",
        "An index has one item for each axis, with commas between. `:` keeps a whole axis, and a "
        "number picks one place on it, and drops the axis.",
        "Keep all of the first axis with `:`, and take index -1 on the second.",
    ),
    mistakes=[
        Mistake(
            "last-of-batch-axis",
            "You take the last sentence of the batch, with all of its positions. The first index "
            "picks sentences, and the second picks positions.",
            "Put a `:` in the first place, to keep every sentence.",
            code=[{"[:, -1]": "[-1]"}, {"[:, -1]": "[-1:]"}],
        ),
        Mistake(
            "last-of-width-axis",
            "You take the last number of every vector. The last axis is the width; the positions "
            "are on the axis before it.",
            "The axes are (batch, time, width), so the -1 belongs in the second place.",
            code=[{"[:, -1]": "[..., -1]"}],
        ),
        Mistake(
            "first-position-taken",
            "You take each sentence's first vector, not its last.",
            "Index -1 is the last place on an axis, however long it is.",
            code=[{"[:, -1]": "[:, 0]"}],
        ),
        Mistake(
            "position-hard-coded",
            "You take a fixed position, which is the last only in sentences of one length.",
            "Index -1 is the last place on an axis, however long it is.",
            code=[{"[:, -1]": f"[:, {fixed}]"} for fixed in (1, 2, 3)],
        ),
        Mistake(
            "slice-keeps-axis",
            "You have the right vectors, but the time axis is still there, with size 1.",
            "A slice such as `2:3` keeps its axis, and a plain number drops it.",
            code=[{"[:, -1]": "[:, -1:]"}],
        ),
        Mistake(
            "all-but-the-last",
            "You keep every position but the last.",
            "`:-1` is a slice that stops before the last place. You want that place alone.",
            code=[{"[:, -1]": "[:, :-1]"}],
        ),
        Mistake(
            "squeeze-drops-batch",
            "With one sentence in the batch, you lose the batch axis. `squeeze()` drops every "
            "axis of size 1, not only the one that you meant.",
            "Index with a plain number, or tell `squeeze` which axis to drop.",
            code=[{"[:, -1]": "[:, -1:].squeeze()"}],
        ),
    ],
)
