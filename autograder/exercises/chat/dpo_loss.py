from dataclasses import replace
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, floats, given, rules

AXES = ("batch", "pair", "time")


def constant(recipe: Drawn) -> Drawn:
    """The reference model is frozen, so an answer may give its logits no gradient."""
    return replace(recipe, differentiable=False)


def one_pair(title: str, logits: Any, labels: Any, **beta: Any) -> Case:
    """The reference model finds all tokens equally likely."""
    return Case(
        title,
        logits=given([logits], *AXES, "vocab"),
        reference_logits=constant(given(torch.zeros(1, 2, 1, 3).tolist(), *AXES, "vocab")),
        labels=given([labels], *AXES),
        **beta,
    )


def drawn(title: str, batch: int, masked: bool, **beta: Any) -> Case:
    sizes = {"batch": batch, "pair": 2, "time": 5}

    def labels(rng: Generator) -> Tensor:
        ids = torch.tensor(rng.integers(0, 7, (batch, 2, 5)))
        ids[0, 0, 2] = 0  # a real token, as any other is
        if masked:
            ids[1:, :, 0] = ids[0, 1, 3:] = ids[-1, 0, 2:] = ids[0, 0, 1] = -100
        return ids

    return Case(
        title,
        logits=floats(2, **sizes, vocab=7),
        reference_logits=constant(floats(2, **sizes, vocab=7)),
        labels=Drawn(labels, sizes),
        **beta,
    )


LEANS, SURE = [[[1.0, 0, 0]], [[1.0, 0, 0]]], [[[-150.0, 0, 0]], [[-150.0, 0, 0]]]
far_below = one_pair("a margin of -150", SURE, [[0], [1]], beta=1.0)
a_batch = drawn("a batch of pairs", 3, masked=False, beta=0.5)
masked = drawn("prompts, padding, and replies of several lengths", 4, masked=True, beta=0.3)

GAIN = "log_probability(logits) - log_probability(reference_logits)"
SUM, LOG_SOFTMAX = "(of_tokens * counts).sum(dim=-1)", "scores.log_softmax(dim=-1)"
MARGIN, LOG_SIGMOID = "(gain[:, 0] - gain[:, 1])", "torch.nn.functional.logsigmoid("

exercise = Exercise(
    "22_chat",
    reference.dpo_loss,
    checks={
        "margin": [
            one_pair("the lesson's example", LEANS, [[0], [1]], beta=1.0),
            drawn("one pair, with the default beta", 1, masked=False),
            a_batch,
            rules.Afterwards(far_below),
            rules.PassesGradients(a_batch),
        ],
        "mask": [
            drawn("labels of -100", 3, masked=True, beta=1.0),
            masked,
            *rules.conventions(masked, float32_will_do=True),
        ],
    },
    hints=(
        "First get one number for each reply and each model: the reply's log-probability. That is "
        "a tensor of shape (batch, 2) for each model.",
        "`log_softmax` and `gather` give each label's log-probability. -100 is no index, so put "
        "any real id in its place, and remove those terms before you sum over time.",
        "Subtract the reference's (batch, 2) from the model's. The margin is column 0 minus column "
        "1. Return minus the mean of `nn.functional.logsigmoid` of beta times the margin.",
    ),
    mistakes=[
        Mistake(
            "dpo-no-reference",
            "You leave the reference model out. The loss then asks how likely each reply is, and "
            "not how much more likely it has become.",
            "Subtract each reply's log-probability under `reference_logits`.",
            code=[{GAIN: "log_probability(logits)"}],
        ),
        Mistake(
            "dpo-prompt-counted",
            "Positions whose label is -100 count in your sum: the prompt's tokens and the padding.",
            "After `gather`, set the terms of those positions to 0.",
            code=[{SUM: "of_tokens.sum(dim=-1)"}],
        ),
        Mistake(
            "dpo-mean-for-sum",
            "You take the mean over a reply's tokens. Its probability is their product, so its "
            "log-probability is their sum.",
            "Sum over time. The only mean is over the batch.",
            code=[
                {SUM: f"{SUM} / counts.sum(dim=-1)"},
                {SUM: f"{SUM} / counts.sum(dim=-1).clamp(min=1)"},
                {SUM: "(of_tokens * counts).mean(dim=-1)"},
            ],
        ),
        Mistake(
            "dpo-margin-reversed",
            "Your margin has the wrong sign, so training would favour the rejected reply.",
            "Reply 0 is the chosen one, and the reference is what you subtract. A cross-entropy "
            "is minus a log-probability.",
            code=[{MARGIN: "(gain[:, 1] - gain[:, 0])"}],
        ),
        Mistake(
            "dpo-logits-not-normalised",
            "You add up logits or probabilities, where log-probabilities are needed.",
            "Take `log_softmax` over the vocabulary first.",
            code=[{LOG_SOFTMAX: "scores"}, {LOG_SOFTMAX: "scores.softmax(dim=-1)"}],
        ),
        Mistake(
            "dpo-beta-misplaced",
            "`beta` does not multiply the margin inside the sigmoid.",
            "Multiply the margin by the `beta` that is given, and then take `logsigmoid`.",
            code=[
                {"beta * ": ""},
                {"beta * ": "0.1 * "},
                {"beta * ": "", ".mean()": ".mean() * beta"},
                {"beta * ": "1 / beta * "},
                {"beta * ": "", GAIN: f"beta * {GAIN}"},
                {f"beta * {MARGIN}": "beta * gain[:, 0] - gain[:, 1]"},
            ],
        ),
        Mistake(
            "dpo-log-of-sigmoid",
            "You take the sigmoid, and then its logarithm. For a margin far below 0, the sigmoid "
            "has been rounded to 0 by then.",
            "`nn.functional.logsigmoid` does both in one safe step.",
            code=[{LOG_SIGMOID: "torch.sigmoid(", ".mean()": ".log().mean()"}],
        ),
        Mistake(
            "dpo-batch-not-averaged",
            "You do not return the mean of the pairs' losses.",
            "Give each pair its own loss, and take their mean last.",
            code=[
                {".mean()": ".sum()"},
                {".mean()": ""},
                {MARGIN: f"{MARGIN}.mean()"},
                {MARGIN: f"{MARGIN}.sum()"},
            ],
        ),
        Mistake(
            "dpo-ignored-label-as-index",
            "You use the label -100 as an index into the vocabulary.",
            "Put a real id in its place for `gather`, in a copy, and remove those terms after it.",
            code=[{"labels.masked_fill(~counts, 0)": "labels"}],
        ),
        Mistake(
            "dpo-token-zero-ignored",
            "You leave out the labels that are 0. That is a real token: only -100 does not count.",
            "Find the positions that count before you replace -100, with `labels != -100`.",
            code=[{"labels != -100": "labels > 0"}],
        ),
        Mistake(
            "loss-sign-flipped",
            "Your loss has the wrong sign: training would make the chosen reply less likely.",
            "The logarithm of a sigmoid is below 0. The loss is minus that.",
            code=[{"return -torch": "return torch"}],
        ),
        Mistake(
            "dpo-far-margin-wrong",
            "Your loss is right for ordinary numbers, but not when a probability is too small for "
            "float32. A small number inside the logarithm does not help: it limits the loss.",
            "`log_softmax` and `logsigmoid` never make the probability itself.",
            code=[{LOG_SIGMOID: "torch.sigmoid(", ".mean()": ".add(1e-8).log().mean()"}],
            sign=lambda failure: failure.case is far_below and failure.difference,
            sign_is_proof=True,
        ),
        Mistake(
            "dpo-reference-misused",
            "The reference model's log-probability is not subtracted from each of the two replies.",
            "Each reply's gain is its log-probability under `logits`, minus that under "
            "`reference_logits`.",
            code=[
                {GAIN: GAIN.replace("-", "+")},
                {GAIN: f"{GAIN}.flip(1)"},
            ],
        ),
        Mistake(
            "dpo-logarithm-missing",
            "You leave out the logarithm of the sigmoid.",
            "The loss is minus `logsigmoid`.",
            code=[{LOG_SIGMOID: "torch.sigmoid("}, {f"-{LOG_SIGMOID}": "torch.sigmoid(-"}],
        ),
        Mistake(
            "labels-shifted-again",
            "You shift the labels. They are shifted already.",
            "Each position's logits meet the label in the same position.",
            code=[{"counts = labels": "labels = labels[..., 1:]; counts = labels"}],
        ),
        Mistake(
            "dpo-replies-share-a-mask",
            "Both replies of a pair use one mask. Each has its own length, and its own labels of "
            "-100.",
            "Compare the whole of `labels` with -100.",
            code=[{"* counts)": f"* counts{shared})"} for shared in ("[:, :1]", ".all(1, True)")],
        ),
        Mistake(
            "dpo-softmax-wrong-axis",
            "Your softmax does not run over the vocabulary.",
            "That is the last of four axes: `dim=-1`.",
            code=[{LOG_SOFTMAX: f"scores.log_softmax(dim={axis})"} for axis in (1, 2)],
        ),
    ],
)
