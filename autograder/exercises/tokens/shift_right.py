import reference
from autograder.checks import Case, Exercise, Mistake, between, given, rules, tokens
from autograder.exercises.common.mistakes import CPU_TENSOR


def shifting(title: str, labels: list[list[int]], bos_id: int) -> Case:
    return Case(title, labels=given(labels, "batch", "time"), bos_id=bos_id)


START = "torch.full_like(labels[:, :1], bos_id)"
SHIFTED = "torch.cat([start, labels[:, :-1]], dim=1)"
any_labels = Case("a larger batch", labels=tokens(50, batch=3, time=6), bos_id=between(50, 60))

exercise = Exercise(
    "01_tokens",
    reference.shift_right,
    points={"shift": 2},
    checks={
        "shift": [
            shifting("two sentences, one of them padded", [[4, 5, 6, 2], [7, 2, 0, 0]], bos_id=1),
            shifting("the start has id 0", [[4, 5, 3]], bos_id=0),
            shifting("one token a sentence", [[2], [5], [4]], bos_id=9),
            shifting("as many sentences as tokens", [[4, 2], [5, 3]], bos_id=7),
            any_labels,
            rules.sentences_stay_apart(any_labels),
            *rules.conventions(any_labels, dtypes=False, gradients=False),
        ]
    },
    hints=(
        "Write the labels of one sentence above its input. Which label has no place in the input?",
        "Join two pieces side by side: one column of `bos_id`, and the labels without their last "
        "column.",
        "`labels[:, :1]` has the shape, dtype and device of the column that you need, and "
        "`torch.full_like` copies all three. `torch.cat` joins along `dim=1`.",
    ),
    mistakes=[
        Mistake(
            "target-not-shifted",
            "Your tokens have not moved: positions are given their own label as input. The model "
            "would learn to copy, and could not translate.",
            "Each label belongs one column further right, with `bos_id` in the gap.",
            code=[{SHIFTED: "labels"}, {"[:, :-1]": "[:, 1:]"}],
        ),
        Mistake(
            "shift-direction-swapped",
            "You shift to the left, so each position is given a later token. It should be given "
            "the token before its label.",
            "Drop the last column, not the first, and put `bos_id` in front.",
            code=[
                {"[start, labels[:, :-1]]": "[labels[:, 1:], start]"},
                {SHIFTED: "labels[:, 1:]"},
                {SHIFTED: "labels.roll(-1, 1)"},
                {"labels[:, :-1]": "labels.roll(-1, 1)[:, 1:]"},
            ],
        ),
        Mistake(
            "shift-on-batch-axis",
            "You shift the rows, which are sentences. The tokens of a sentence lie along axis 1.",
            "`labels[:-1]` drops the last sentence, and `labels[:, :-1]` the last column.",
            code=[
                {"[:, :1]": "[:1]", "[:, :-1]], dim=1": "[:-1]], dim=0"},
                {"[:, :-1]": "[:-1]"},
                {"dim=1": "dim=0"},
                {"labels[:, :-1]": "labels.roll(1, 0)[:, 1:]"},
                {SHIFTED: "labels[:-1]"},
            ],
        ),
        Mistake(
            "shift-keeps-last-column",
            "Your result is one column too wide. The last label is never an input, because "
            "nothing is predicted after it.",
            "Drop the last column of the labels.",
            code=[{"labels[:, :-1]": "labels"}],
        ),
        Mistake(
            "shift-without-start",
            "Your rows do not begin with `bos_id`. The first position has no earlier word, and "
            "needs that token as its input.",
            "Put a column of `bos_id` in front. `roll` alone moves the last label there instead.",
            code=[
                {SHIFTED: shifted}
                for shifted in ("labels[:, :-1]", "labels.roll(1, 1)", "labels.roll(1)")
            ],
        ),
        Mistake(
            "special-id-assumed",
            "You begin each row with a fixed number, whatever `bos_id` is.",
            "Fill the first column with the `bos_id` argument.",
            code=[{", bos_id)": f", {fixed})"} for fixed in (0, 1, 2)],
        ),
        Mistake(
            "ids-not-int64",
            "Your ids have turned into floats. They will be used as row numbers, so they must "
            "stay int64.",
            "`torch.ones` and `torch.zeros` make floats. The `_like` functions keep the dtype.",
            code=[{START: f"{START}.float()"}],
        ),
        Mistake(
            "shift-in-place",
            "You shift the labels themselves. Training needs them as they were, to compare the "
            "predictions with.",
            "Build a new tensor, or `clone` the labels first.",
            code=[{SHIFTED: f"labels.copy_({SHIFTED})"}],
        ),
        CPU_TENSOR.with_code(
            {START: "torch.full((len(labels), 1), bos_id)"},
            {SHIFTED: f"{SHIFTED}.cpu()"},
            hint="Pass `device=labels.device`, or use `torch.full_like`.",
        ),
    ],
)
