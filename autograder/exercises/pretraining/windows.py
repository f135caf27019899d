from torch import Tensor

import reference
from autograder.checks import (
    Case,
    Exercise,
    Failure,
    Mistake,
    between,
    given,
    rules,
    stopped_with,
    tokens,
)
from autograder.exercises.common import mistakes


def counting(title: str, length: int, context: int, stride: int) -> Case:
    """Ids that count up from 10, so that each shows where it came from."""
    ids = given(list(range(10, 10 + length)), "tokens")
    return Case(title, ids=ids, context=context, stride=stride)


def in_int32(case: Case) -> rules.Afterwards:
    ids = case.drawn["ids"].then(Tensor.int)
    return rules.Afterwards(case.varied("ids in int32", {"ids": ids}))


def has_other_dtype(failure: Failure) -> bool:
    return any(result.dtype != failure.expected[0].dtype for result in failure.actual)


def lacks_the_last_windows(failure: Failure) -> bool:
    pairs = zip(failure.actual, failure.expected, strict=True)
    return all(len(got) < len(want) and got.equal(want[: len(got)]) for got, want in pairs)


overlapping = Case("a longer text", ids=tokens(50, tokens=23), context=4, stride=3)
too_short = counting("one token too few for a window", 3, context=3, stride=1)
COUNT, STARTS = "(len(ids) - 1 - context) // stride + 1", "stride * torch.arange"
RESULT, LABELS = "return ids[places], ids[places + 1]", "ids[places + 1]"

exercise = Exercise(
    "17_pretraining",
    reference.windows,
    returns=("the inputs", "the labels"),
    checks={
        "side_by_side": [
            counting("two windows, and a token to spare", 8, context=3, stride=3),
            Case("three windows", ids=tokens(50, tokens=18), context=5, stride=5),
        ],
        "stride": [
            counting("windows that overlap", 9, context=3, stride=2),
            counting("windows with gaps between them", 12, context=2, stride=4),
            overlapping,
            *rules.conventions(overlapping, dtypes=False, gradients=False),
            in_int32(overlapping),
        ],
        "the_end": [
            counting("the last label is the last token", 7, context=3, stride=3),
            counting("the last window has no last label", 9, context=3, stride=3),
            counting("just enough for one window", 4, context=3, stride=2),
            too_short,
            counting("one token too few, with a longer stride", 3, context=3, stride=2),
            counting("far too few tokens", 2, context=5, stride=1),
            Case(
                "any context and any stride",
                ids=tokens(50, tokens=17),
                context=between(1, 6),
                stride=between(1, 7),
            ),
            rules.FollowsDevice(too_short),
            in_int32(too_short),
        ],
    },
    hints=(
        "A window and its labels cover `context + 1` tokens together. What is the last place at "
        "which a window can start?",
        "List the starts first. Each gives one slice for the inputs, and a slice one token later "
        "for the labels. With no starts, there is nothing to stack: handle that on its own.",
        "The starts are `range(0, len(ids) - context, stride)`. `torch.stack` joins the slices, "
        "and `ids.new_empty(0, context)` is a result with no rows.",
    ),
    mistakes=[
        Mistake(
            "arange-end-below-start",
            "You call `torch.arange` with an end below its start. Unlike `range`, it refuses that.",
            "A text that is too short has no windows. Keep the end from going below 0.",
            sign=stopped_with("upper bound and (lower|larger) bound inconsistent"),
            sign_is_proof=True,
        ),
        Mistake(
            "last-window-lost",
            "You lose the last window when its last label is the text's last token. That window "
            "is whole, so it counts.",
            "The last possible start is `len(ids) - context - 1`, and `range` leaves out its end.",
            code=[{"len(ids) - 1 -": "len(ids) - 2 -"}],
        ),
        Mistake(
            "window-count-rounded-down",
            "You make too few windows. Dividing the length by the stride counts the steps "
            "between windows, and there is one more window than there are steps.",
            "A window starts at 0 too. Count the starts of a short text by hand.",
            code=[{"// stride + 1": "// stride"}, {COUNT: "(len(ids) - context) // stride"}],
        ),
        Mistake(
            "stride-one-too-long",
            "Your windows start `stride + 1` tokens apart. When they should lie side by side, one "
            "token between each two is never an input.",
            "The labels need one more token, but that does not move the next window's start.",
            code=[{"// stride": "// (stride + 1)", STARTS: "(stride + 1) * torch.arange"}],
        ),
        Mistake(
            "stride-ignored",
            "The distance between your windows does not follow `stride`.",
            "Window number i starts at token `i * stride`, whatever the context is.",
            code=[
                {"// stride": f"// {step}", STARTS: f"{step} * torch.arange"}
                for step in ("context", "1", "(context + 1)")
            ],
        ),
        Mistake(
            "window-labels-not-shifted",
            "Your labels are the inputs themselves. The model would learn to copy the token that "
            "it reads, and never to predict the next one.",
            "Each label is the token one place later in the text.",
            code=[{LABELS: "ids[places]"}],
        ),
        Mistake(
            "window-labels-wrap-around",
            "You shift inside each window, so its last label is its own first token.",
            "The last label lies outside the window. Take the labels from `ids`.",
            code=[{LABELS: "ids[places].roll(-1, 1)"}],
        ),
        Mistake(
            "window-one-token-short",
            "Your windows have `context - 1` tokens. Inputs and labels each need `context`.",
            "Cut `context + 1` tokens, before you drop the last for the inputs and the first for "
            "the labels.",
            code=[
                {RESULT: "return ids[places][:, :-1], ids[places][:, 1:]"} | count
                for count in ({}, {"len(ids) - 1 -": "len(ids) -"})
            ],
        ),
        Mistake(
            "window-results-swapped",
            "You return the labels first, so the model would learn to predict the previous token.",
            "Return `(inputs, labels)`. The labels are the later ones.",
            code=[{RESULT: "return ids[places + 1], ids[places]"}],
        ),
        Mistake(
            "window-past-the-end",
            "You make a window that ends on the text's last token, so its last label is missing.",
            "A window needs `context + 1` tokens of the text.",
            code=[
                {"len(ids) - 1 -": "len(ids) -"},
                {
                    "len(ids) - 1 -": "len(ids) -",
                    LABELS: "torch.stack([ids[i + 1 : i + 1 + context] for i in starts])",
                },
            ],
        ),
        Mistake(
            "short-text-not-handled",
            "A text that is too short for one window does not give two tensors of shape "
            "`(0, context)`.",
            "`torch.stack` and `unfold` cannot make a result with no rows. Test for that first.",
            code=[
                *(
                    {RESULT: f"return tuple({rows} for n in (0, 1))"}
                    for rows in (
                        "torch.stack([ids[i + n : i + n + context] for i in starts])",
                        "ids.unfold(0, context + 1, stride)[:, n : n + context]",
                        "torch.tensor(ids[places + n].tolist(), device=ids.device)",
                    )
                ),
                {"max(0, ": "("},
                {"max(0, ": "max(1, "},
                {COUNT: "int((len(ids) - 1 - context) / stride) + 1"},
            ],
        ),
        mistakes.CPU_TENSOR.with_code({RESULT: "return ids[places].cpu(), ids[places + 1].cpu()"}),
        Mistake(
            "window-dtype-lost",
            "A result of yours does not have the dtype of `ids`.",
            "A new tensor has a dtype of its own, even an empty one. `ids.new_empty` and indexing "
            "keep that of `ids`.",
            code=[{RESULT: "return ids[places].long(), ids[places + 1].long()"}],
            sign=has_other_dtype,
            sign_is_proof=True,
        ),
        Mistake(
            "last-windows-missing",
            "You stop too soon: there is room for another whole window.",
            "The last possible start is `len(ids) - context - 1`.",
            sign=lacks_the_last_windows,
            sign_is_proof=True,
        ),
        Mistake(
            "window-labels-shifted-by-stride",
            "Your labels are `stride` tokens later than your inputs. They should be one token "
            "later.",
            "`stride` moves the whole window, and not the labels within it.",
            code=[
                {LABELS: "ids[places + stride]"},
                {LABELS: "ids[places + stride]", "len(ids) - 1 -": "len(ids) - stride -"},
            ],
        ),
        Mistake(
            "window-has-one-label",
            "You give each window one label. Every position has its own: the token after it.",
            "The labels have the same shape as the inputs.",
            code=[{LABELS: "ids[starts + context]"}, {LABELS: "ids[starts + context, None]"}],
        ),
    ],
)
