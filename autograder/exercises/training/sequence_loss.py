import math
from typing import Any

import torch

import reference
from autograder.checks import Case, Exercise, Mistake, Trial, floats, given, rules, tokens


def ignores_padded_logits(trial: Trial) -> bool:
    logits, labels = trial.arguments["logits"], trial.arguments["labels"]
    padded = (labels == trial.arguments["pad_id"])[..., None]
    return math.isclose(trial(logits=logits.masked_fill(padded, 1)), trial(), rel_tol=1e-4)


def two_rows(title: str, labels: list[list[int]], **arguments: Any) -> Case:
    logits = [
        [[2.0, 0, 1, 0], [0, 1, 0, 3], [1, 0, 2, 0]],
        [[0, 3, 1, 0], [2, 0, 0, 1], [0, 0, 1, 2]],
    ]
    return Case(
        title,
        logits=given(logits, "batch", "time", "vocab"),
        labels=given(labels, "batch", "time"),
        **arguments,
    )


def drawn_batch(title: str, pad_id: int, lengths: list[int], **arguments: Any) -> Case:
    sizes = {"batch": len(lengths), "time": max(lengths)}
    return Case(
        title,
        logits=floats(2, **sizes, vocab=7),
        labels=tokens(7, pad_id, lengths, **sizes),
        pad_id=pad_id,
        **arguments,
    )


two_tokens: dict[str, Any] = {
    "logits": given([[[0.0, 2, 1], [1, 0, 3]]], "batch", "time", "vocab"),
    "labels": given([[1, 2]], "batch", "time"),
    "pad_id": 0,
}
SURE = given([[[0.0, -200, 1], [1, 0, 3]]], "batch", "time", "vocab")
unpadded = drawn_batch("a batch without padding", 6, [4, 4, 4])
padded = drawn_batch("a padded batch", 3, [5, 1, 4, 2])
smoothed = drawn_batch("a padded batch, smoothed", 3, [5, 1, 4, 2], smoothing=0.25)

LOSS = "return nn.functional.cross_entropy("
SMOOTHING = "label_smoothing=smoothing,\n    )"
EACH = 'label_smoothing=smoothing, reduction="none").view_as(labels)'
REAL = "(labels != pad_id)"


def smoothing_as(spread: str) -> dict[str, str]:
    """Smoothing by hand, where `spread` reduces the log-probabilities to one number."""
    return {
        LOSS: "logs = logits.log_softmax(-1)\n    " + LOSS,
        SMOOTHING: f") * (1 - smoothing) - smoothing * {spread}",
    }


exercise = Exercise(
    "10_training",
    reference.sequence_loss,
    checks={
        "cross_entropy": [
            Case("one sentence of two tokens", **two_tokens),
            drawn_batch("one token", 0, [1]),
            drawn_batch("as many tokens as the vocabulary has", 0, [7, 7]),
            unpadded,
            Case("a sure guess that is wrong", logits=SURE, labels=two_tokens["labels"], pad_id=0),
            rules.PassesGradients(unpadded),
        ],
        "padding": [
            two_rows("the second sentence has one real token", [[2, 3, 1], [1, 0, 0]], pad_id=0),
            two_rows("padding is 3, and 0 is a word", [[0, 1, 2], [0, 3, 3]], pad_id=3),
            two_rows("padding before a real token", [[2, 0, 1], [1, 3, 2]], pad_id=0),
            padded,
            rules.Rule(
                "The logits at padded positions change the loss.", padded, ignores_padded_logits
            ),
            *rules.conventions(padded, float32_will_do=True),
        ],
        "smoothing": [
            Case("two tokens, smoothed", **two_tokens, smoothing=0.3),
            two_rows("smoothed, with padding", [[2, 3, 1], [1, 0, 0]], pad_id=0, smoothing=0.1),
            smoothed,
            rules.KeepsInputs(smoothed),
            rules.PassesGradients(smoothed),
            rules.FollowsDtype(smoothed, torch.float16, float32_will_do=True),
            rules.FollowsDevice(smoothed),
        ],
    },
    hints=(
        "Each position is a classification problem of its own. Which positions should count?",
        "`nn.functional.cross_entropy` does all of it, but wants one row of logits for each "
        "label. Read about its `ignore_index` and `label_smoothing`.",
        "Flatten the logits to (batch * time, vocab) and the labels to (batch * time,). Give "
        "both to `cross_entropy` with no softmax first, and pass on `pad_id` and `smoothing`.",
    ),
    mistakes=[
        Mistake(
            "loss-counts-padding",
            "Your loss scores the padding too, so the model would be paid for predicting `<pad>`.",
            "Leave out each position whose label is `pad_id`: from the sum, and from the count.",
            code=[{"ignore_index=pad_id,": ""}],
        ),
        Mistake(
            "loss-log-of-softmax",
            "You take the logarithm of a probability. A tiny one has been rounded to 0 by then, "
            "so the loss comes out infinite, or too small if you added an epsilon.",
            "`log_softmax` and `cross_entropy` never form the probability.",
            sign=lambda failure: failure.case.drawn["logits"] is SURE,
        ),
        Mistake(
            "pad-id-from-wrong-vocab",
            "You leave out a fixed id, and not `pad_id`. Padding with another id is scored, and a "
            "real word is never learnt.",
            "Use the `pad_id` argument.",
            code=[{"=pad_id,": f"={fixed},"} for fixed in (0, 1, 3)],
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "You give probabilities to a loss that expects logits. Softmax then runs twice, and "
            "the loss cannot come near 0 even for a perfect model.",
            "`cross_entropy` takes the softmax itself. Give it the raw logits.",
            code=[{"logits.flatten(0, 1)": "logits.softmax(-1).flatten(0, 1)"}],
        ),
        Mistake(
            "target-shifted-twice",
            "You shift inside the loss. The decoder's input was shifted already, so the logits at "
            "position t belong with the label at position t.",
            "Compare logits and labels as they come, with no slicing.",
            code=[{"logits.flat": "logits[:, :-1].flat", "labels.flat": "labels[:, 1:].flat"}],
        ),
        Mistake(
            "mean-includes-padding",
            "Padding adds nothing to your sum, but you count it when you divide. The more padding "
            "a batch has, the better it would look.",
            "Divide by the number of real tokens.",
            code=[{SMOOTHING: f"{EACH}.mean()"}],
        ),
        Mistake(
            "mean-of-sentence-means",
            "You average inside each sentence, and then over sentences. A token of a short "
            "sentence then counts for more than one of a long sentence.",
            "Take one mean, over all the real tokens of the batch.",
            code=[{SMOOTHING: f"{EACH}.sum(1).div({REAL}.sum(1)).mean()"}],
        ),
        Mistake(
            "loss-summed-not-averaged",
            "You add up the tokens' losses and don't divide by their number, so the loss grows "
            "with the amount of text.",
            "Divide the sum by the number of real tokens in the whole batch.",
            code=[{SMOOTHING: f"{EACH}.sum()"}, {SMOOTHING: f"{EACH}.sum(1).mean()"}],
        ),
        Mistake(
            "logits-reshaped-not-permuted",
            "You reshape the logits to (batch, vocab, time). That gives the shape that the loss "
            "wants, but scrambles which score belongs to which position.",
            "Swap axes with `transpose`. Or merge batch and time, and keep vocab last.",
            code=[
                {
                    "logits.flatten(0, 1)": "logits.reshape(len(logits), logits.size(2), -1)",
                    "labels.flatten()": "labels",
                }
            ],
        ),
        Mistake(
            "loss-classes-on-time-axis",
            "`cross_entropy` looks for the vocabulary on axis 1, and your logits have time there.",
            "Merge the batch and time axes of the logits, and those of the labels.",
            code=[{"logits.flatten(0, 1)": "logits", "labels.flatten()": "labels"}],
        ),
        Mistake(
            "loss-not-reduced",
            "You return a loss for each position. `backward` needs one number.",
            "Take the mean over the real tokens.",
            code=[{SMOOTHING: EACH}, {SMOOTHING: f"{EACH}.flatten()"}],
        ),
        Mistake(
            "loss-sign-flipped",
            "Your loss has the wrong sign: training would make the right tokens less likely.",
            "A log-probability is at most 0. The loss is minus that.",
            code=[{"return nn": "return -nn"}],
        ),
        Mistake(
            "smoothing-ignored",
            "`smoothing` has no effect on your loss.",
            "Move that share of each label onto the whole vocabulary, or pass it on to torch.",
            code=[{"label_smoothing=smoothing,": ""}],
        ),
        Mistake(
            "smoothing-scores-pad-rows",
            "With smoothing on, padded positions count towards your loss.",
            "Both terms of a smoothed loss are means over the real tokens alone.",
            code=[
                smoothing_as("logs.mean()"),
                smoothing_as(f"logs.mean(-1).sum() / {REAL}.sum()"),
                {"=pad_id,": "=-100 if smoothing else pad_id,"},
            ],
        ),
        Mistake(
            "smoothing-skips-label",
            "You share the smoothing among the wrong tokens only. Some papers do; here every "
            "token of the vocabulary gets an equal share, the label too.",
            "Each token gets smoothing / vocab, and the label gets 1 - smoothing on top.",
            code=[{"=smoothing,": "=smoothing * logits.size(-1) / (logits.size(-1) - 1),"}],
        ),
        Mistake(
            "smoothing-not-divided",
            "You give every token the whole of `smoothing`, so the shares no longer sum to one.",
            "The vocabulary shares it: take a mean over that axis, and not a sum.",
            code=[smoothing_as(f"logs.sum(-1)[{REAL}].mean()")],
        ),
        Mistake(
            "loss-detached",
            "Your loss is cut off from the logits, so `backward` would have nothing to follow.",
            "Keep it a tensor all the way: no `.item()`, `.detach()` or `torch.tensor(loss)`.",
            code=[
                {"logits.flatten(0, 1)": "logits.detach().flatten(0, 1)"},
                {SMOOTHING: f"{SMOOTHING}.item()"},
            ],
        ),
    ],
)
