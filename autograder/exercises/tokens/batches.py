"""The exercises `pad_batch` and `shift_right`."""

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    KeepsInputs,
    KeepsNoState,
    Mistake,
    between,
    conventions,
    given,
    sentences_stay_apart,
    tokens,
)

LESSON = "01_tokens"
FILL = "[pad_id] * (longest - len(ids))"
BATCH = "torch.tensor(rows, dtype=torch.int64)"
any_lengths = Case(
    "any ids, and any id as padding",
    sequences=Drawn(lambda rng: [rng.integers(50_000, size=n).tolist() for n in (2, 1, 6, 3)]),
    pad_id=between(1, 9),
)

pad_batch = Exercise(
    LESSON,
    reference.pad_batch,
    checks={
        "rows": [
            Case("two sentences, padded with 9", sequences=[[5, 2], [4, 5, 6, 2]], pad_id=9),
            Case("padding is 0", sequences=[[4, 5, 6, 2], [2], [6, 2]], pad_id=0),
            Case("0 is a word", sequences=[[0, 3, 0], [0]], pad_id=1),
            Case("equal lengths", sequences=[[4, 2], [5, 2]], pad_id=7),
            Case("one sentence of one token", sequences=[[2]], pad_id=0),
            any_lengths,
            KeepsInputs(any_lengths),
            KeepsNoState(any_lengths),
        ]
    },
    hints=(
        "How wide must the tensor be? How much is each row short of that?",
        "Make a new list for each row, with enough copies of `pad_id` after its ids. Or start "
        "from a tensor full of `pad_id`, and copy each row into it.",
        "`[pad_id] * n` is n copies, and `+` joins two lists without changing either. "
        "`torch.tensor` turns equally long lists of ints into an int64 tensor.",
    ),
    mistakes=[
        Mistake(
            "pads-with-literal-zero",
            "You pad with 0, whatever `pad_id` is. Where 0 is a word, the model would read the "
            "padding as that word.",
            "Fill with `pad_id`. `torch.zeros` and `pad_sequence` fill with 0 unless told "
            "otherwise.",
            code=[{"[pad_id]": "[0]"}],
        ),
        Mistake(
            "pads-on-the-left",
            "You put the padding before the words. In this course it goes after them.",
            "The ids come first, and then the padding.",
            code=[{f"ids + {FILL}": f"{FILL} + ids"}],
        ),
        Mistake(
            "eos-after-padding",
            "You move each row's last token to the last column, so padding stands between the "
            "sentence and its end.",
            "Each sequence has its end token already. Keep it whole, and pad after it.",
            code=[
                {f"ids + {FILL}": f"ids[:-1] + {FILL} + ids[-1:]"},
                {f"ids + {FILL}": f"ids + {FILL} + [2]"},
            ],
        ),
        Mistake(
            "ids-not-int64",
            "Your ids are right, but not of dtype int64. They will be used as row numbers, so the "
            "course keeps them in that dtype.",
            "`torch.zeros`, `torch.ones` and `torch.Tensor` make floats. Say `dtype=torch.int64`.",
            code=[{"int64": "float32"}, {"int64": "int32"}],
        ),
        Mistake(
            "batch-and-time-swapped",
            "Your sentences are the columns. In this course the batch comes first, so each "
            "sentence is a row.",
            "If you use `pad_sequence`, it needs `batch_first=True`.",
            code=[{BATCH: f"{BATCH}.T"}],
        ),
        Mistake(
            "pads-to-wrong-length",
            "Your rows are not filled to the length of the longest sequence.",
            "Take the largest of the lengths. `max(sequences)` compares their ids instead.",
            code=[
                {"max(len(ids) for ids in sequences)": longest, **cut}
                for longest in (
                    "len(sequences[0])",
                    "len(max(sequences))",
                    "min(map(len, sequences))",
                    "max(map(len, sequences)) + 1",
                )
                for cut in ({}, {f"ids + {FILL}": f"(ids + {FILL})[:longest]"})
            ],
        ),
        Mistake(
            "batch-reordered",
            "You sort the sentences by length. They must keep their order, or they would no "
            "longer line up with their translations.",
            "Go through `sequences` as it is.",
            code=[
                {"in sequences]": f"in sorted(sequences, key=len, reverse={way})]"}
                for way in (True, False)
            ],
        ),
        Mistake(
            "batch-not-a-tensor",
            "Your rows are right, but they are still lists.",
            "Turn them into one tensor.",
            code=[{BATCH: "rows"}],
        ),
        Mistake(
            "pads-in-place",
            "You add the padding to the caller's own lists, so it would still be there when those "
            "sentences go into another batch.",
            "`+=`, `append` and `extend` change a list in place. `+` makes a new one.",
            code=[{f"ids + {FILL}": f"ids.extend({FILL}) or ids"}],
        ),
    ],
)

START = "torch.full_like(labels[:, :1], bos_id)"
SHIFTED = "torch.cat([start, labels[:, :-1]], dim=1)"
any_labels = Case("a larger batch", labels=tokens(50, batch=3, time=6), bos_id=between(50, 60))

shift_right = Exercise(
    LESSON,
    reference.shift_right,
    checks={
        "shift": [
            Case(
                "two sentences, one of them padded",
                labels=given([[4, 5, 6, 2], [7, 2, 0, 0]], "batch", "time"),
                bos_id=1,
            ),
            Case("the start has id 0", labels=given([[4, 5, 3]], "batch", "time"), bos_id=0),
            Case("one token a sentence", labels=given([[2], [5], [4]], "batch", "time"), bos_id=9),
            Case(
                "as many sentences as tokens",
                labels=given([[4, 2], [5, 3]], "batch", "time"),
                bos_id=7,
            ),
            any_labels,
            sentences_stay_apart(any_labels),
            *conventions(any_labels, dtypes=False, gradients=False),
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
            "Put a column of `bos_id` in front. `roll` alone brings the last label round instead.",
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
        Mistake(
            "cpu-tensor-in-forward",
            "You make a tensor on the CPU, while `labels` may be on a GPU.",
            "Pass `device=labels.device`, or use `torch.full_like`.",
            code=[{START: "torch.full((len(labels), 1), bos_id)"}, {SHIFTED: f"{SHIFTED}.cpu()"}],
        ),
    ],
)
