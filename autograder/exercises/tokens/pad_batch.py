import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, between, rules

FILL = "[pad_id] * (longest - len(ids))"
BATCH = "torch.tensor(rows, dtype=torch.int64)"
any_lengths = Case(
    "any ids, and any id as padding",
    sequences=Drawn(lambda rng: [rng.integers(50_000, size=n).tolist() for n in (2, 1, 6, 3)]),
    pad_id=between(1, 9),
)

exercise = Exercise(
    "01_tokens",
    reference.pad_batch,
    checks={
        "rows": [
            Case("two sentences, padded with 9", sequences=[[5, 2], [4, 5, 6, 2]], pad_id=9),
            Case("padding is 0", sequences=[[4, 5, 6, 2], [2], [6, 2]], pad_id=0),
            Case("0 is a word", sequences=[[0, 3, 0], [0]], pad_id=1),
            Case("equal lengths", sequences=[[4, 2], [5, 2]], pad_id=7),
            Case("one sentence of one token", sequences=[[2]], pad_id=0),
            any_lengths,
            rules.KeepsInputs(any_lengths),
            rules.KeepsNoState(any_lengths),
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
            "You sort the sentences by length. They must keep their order, or they would no longer "
            "match their translations.",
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
