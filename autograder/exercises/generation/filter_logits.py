import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Failure, Mistake, Refusal, given, rules

GAPS, VOCAB = (0.25, 0.75, 1.25), 7


def judged(filter_logits: Callable[..., Tensor], logits: Tensor, **settings: Any) -> Any:
    """Adding a constant to a row changes no probability, so only these two things count."""
    result = filter_logits(logits, **settings)
    if not isinstance(result, Tensor) or not result.is_floating_point():
        raise Refusal("The result should be a float tensor of logits, of shape (batch, vocab).")
    return result.softmax(dim=-1), result.isneginf()


def shuffled_ladders(rng: Generator) -> Tensor:
    """Evenly spaced logits in a new order: no draw brings a tie, or a total that is close to p."""
    rows = [gap * rng.permutation(VOCAB) - rng.integers(6) for gap in GAPS]
    return torch.tensor(np.array(rows), dtype=torch.float32)


def ladders(title: str, **settings: Any) -> Case:
    logits = Drawn(shuffled_ladders, {"batch": len(GAPS), "vocab": VOCAB}, differentiable=True)
    return Case(title, call=judged, logits=logits, **settings)


def by_hand(title: str, **settings: Any) -> Case:
    logits = given([[math.log(p) + 2 for p in (0.15, 0.5, 0.05, 0.3)]], "batch", "vocab")
    title = f"{title}, on the probabilities 0.15, 0.5, 0.05 and 0.3"
    return Case(title, call=judged, logits=logits, **settings)


def drops_with_a_finite_number(failure: Failure) -> bool:
    probabilities, dropped = failure.actual
    is_right = probabilities.shape == failure.expected[0].shape and probabilities.allclose(
        failure.expected[0], atol=1e-4
    )
    return bool(is_right and not dropped.any())


cooled = ladders("three rows, cooled", temperature=0.7)
best_three = ladders("three rows, each with its own best three", top_k=3)
nucleus = ladders("three rows that keep different numbers of tokens", top_p=0.85)
all_three = ladders("temperature, then top-k, then top-p", temperature=2.0, top_k=5, top_p=0.73)

SCALE, RESULT = "logits / temperature", "return logits"
BELOW = "logits < smallest_kept"
UNSORT, RANK = ".gather(-1, order.argsort())", "softmax(logits, dim=-1).sort"

exercise = Exercise(
    "11_generation",
    reference.filter_logits,
    returns=("the softmax of your result", "the pattern of `-inf` in your result"),
    points={"top_p": 2},
    checks={
        "temperature": [
            by_hand("temperature 2", temperature=2.0),
            by_hand("no settings"),
            cooled,
            rules.KeepsInputs(cooled),
        ],
        "top_k": [
            by_hand("the best two", top_k=2),
            by_hand("the best one", top_k=1),
            by_hand("the whole vocabulary", top_k=4),
            best_three,
            rules.KeepsInputs(best_three),
        ],
        "top_p": [
            by_hand("the second token crosses p", top_p=0.6),
            by_hand("the best token alone crosses p", top_p=0.2),
            by_hand("p is 1", top_p=1.0),
            by_hand("top-p on what top-k left", top_k=2, top_p=0.6),
            by_hand("top-p after the temperature", temperature=0.5, top_p=0.6),
            nucleus,
            all_three,
            rules.KeepsInputs(nucleus),
            *rules.conventions(all_three),
        ],
    },
    hints=(
        "Take the three settings one at a time. Each works on the logits that the last one left.",
        "For top-k, find each row's k-th largest logit. For top-p, sort each row's probabilities: "
        "a token is dropped if the tokens before it already reach p.",
        "`topk` gives the threshold, and `masked_fill` the `-inf`. After `sort`, the `cumsum` "
        "minus a token's own probability is the mass before it. `scatter`, or `gather` with the "
        "order's `argsort`, takes the choices back to vocabulary order.",
    ),
    mistakes=[
        Mistake(
            "temperature-multiplied",
            "You multiply by the temperature, so a high one sharpens where it should flatten.",
            "Divide the logits by it.",
            code=[{SCALE: "logits * temperature"}],
        ),
        Mistake(
            "top-k-off-by-one",
            "You keep one token too many, or one too few. Exactly k should survive.",
            "The k-th largest logit is the last to stay, and its index is k - 1.",
            code=[
                {BELOW: "logits <= smallest_kept"},
                {"topk(top_k)": "topk(min(top_k + 1, logits.size(-1)))"},
                {"topk(top_k)": "topk(top_k + 1)"},
            ],
        ),
        Mistake(
            "top-p-drops-crossing-token",
            "You drop the token that crosses p. What is left then falls short of p.",
            "Judge a token by the total of those before it, without its own probability.",
            code=[
                {" - ranked": " - 1e-6"},
                {" - ranked": " - 1e-6; mass_before[:, 0] = 0"},
                {" - ranked": ""},
                {" - ranked": "; mass_before[:, 0] = 0"},
            ],
        ),
        Mistake(
            "temperature-twice",
            "You divide by the temperature twice.",
            "Divide once, at the start. Top-k and top-p then work on that result.",
            code=[
                {SCALE: f"{SCALE} / temperature"},
                {RESULT: f"{RESULT} / temperature"},
                {RANK: "softmax(logits / temperature, dim=-1).sort"},
            ],
        ),
        Mistake(
            "temperature-ignored",
            "The temperature has no effect on your result.",
            "Divide the logits by it, and keep what that gives.",
            code=[{SCALE: "logits.clone()"}],
        ),
        Mistake(
            "temperature-after-top-p",
            "Top-p sees the probabilities from before the temperature, so it keeps other tokens.",
            "Apply the temperature first.",
            code=[{RANK: "softmax(logits * temperature, dim=-1).sort"}],
        ),
        Mistake(
            "top-p-before-top-k",
            "Top-p sees the probabilities from before top-k. It should divide all of 1 among "
            "the tokens that top-k left.",
            "Take the softmax for top-p after top-k has put in its `-inf`.",
            code=[
                {SCALE: f"whole = {SCALE}", RANK: "softmax(whole, dim=-1).sort"},
                {SCALE: "(whole := logits) / temperature", RANK: "softmax(whole, dim=-1).sort"},
            ],
        ),
        Mistake(
            "sampler-assumes-one-row",
            "One row's choice is applied to the other rows. Each has its own ranking.",
            "Keep the batch axis throughout: `gather` and `scatter` work row by row.",
            code=[
                {UNSORT: f"{UNSORT}[:1]"},
                {UNSORT: f"{UNSORT}.any(0)"},
                {UNSORT: "[:, order[0].argsort()]"},
                {BELOW: f"({BELOW})[:1]"},
                {BELOW: f"({BELOW}).all(0)"},
                {"values[:, -1:]": "values[0, -1]"},
                {"values[:, -1:]": "values.min()"},
                {BELOW: f"({BELOW})[:1]", UNSORT: f"{UNSORT}[:1]"},
            ],
        ),
        Mistake(
            "top-k-threshold-axis",
            "Your thresholds have shape (batch,), which broadcasts along the vocabulary.",
            "Keep them as a column, (batch, 1): slice with `-1:`, or add an axis.",
            code=[{"values[:, -1:]": "values[:, -1]"}],
        ),
        Mistake(
            "top-p-left-sorted",
            "You find what to drop in sorted order, and don't take that back to vocabulary order.",
            "`sort` also returns where each value came from. `scatter` with that undoes it, and "
            "`gather` with it does not.",
            code=[
                {UNSORT: ""},
                {"order.argsort()": "order"},
                {"(dropped, -math.inf)": "(dropped, -math.inf).gather(-1, order)"},
            ],
        ),
        Mistake(
            "top-p-from-least-likely",
            "You add up the probabilities in the wrong order.",
            "Sort them from the likeliest down.",
            code=[
                {"descending=True": "descending=False"},
                {UNSORT: "", "ranked, order = ": "ranked = ", ".sort(descending=True)": ""},
            ],
        ),
        Mistake(
            "top-p-on-logits",
            "You add up logits. Top-p is about probabilities.",
            "Take the softmax before the running total.",
            code=[{RANK: "logits.sort"}],
        ),
        Mistake(
            "filter-returns-probabilities",
            "You return probabilities. The caller takes the softmax, so return logits.",
            "Use probabilities only to decide what to drop.",
            code=[{RESULT: f"{RESULT}.softmax(-1)"}],
        ),
        Mistake(
            "dropped-logit-zero",
            "A dropped token gets a logit of 0. exp(0) is 1, so it can still be drawn.",
            "Give it `-inf`.",
            code=[{"-math.inf": "0.0"}],
        ),
        Mistake(
            "mask-fill-finite",
            "You drop the right tokens, but with a finite number in place of `-inf`.",
            'Use `float("-inf")`, which every float dtype can hold.',
            code=[{"-math.inf": "-1e9"}],
            sign=drops_with_a_finite_number,
            sign_is_proof=True,
        ),
    ],
)
