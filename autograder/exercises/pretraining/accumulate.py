"""The exercise `accumulate`, judged by its loss, its gradients, and what it gives the model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.checks import (
    Case,
    Exercise,
    Mistake,
    Refusal,
    built,
    rules,
    stopped_with,
    tokens,
)

VOCAB, IGNORED = 7, -100


class SmallMemoryModel(nn.Module):
    """A tiny language model that refuses what would not fit in a small memory."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCAB, 6), nn.Linear(6, VOCAB)
        self.most_rows, self.one_group_at_once, self.awaits_backward = 0, False, False

    def forward(self, ids: Tensor) -> Tensor:
        if ids.dim() != 2:
            raise Refusal(f"The model takes ids of shape (rows, time), not {tuple(ids.shape)}.")
        if len(ids) > self.most_rows:
            raise Refusal(f"The model got more rows at once than `rows={self.most_rows}` allows.")
        if self.awaits_backward:
            raise Refusal("The model got a new group before `backward` had freed the last one.")
        logits = self.head(self.embedding(ids).cumsum(dim=1))  # (rows, time, vocab)
        if self.one_group_at_once and logits.requires_grad:
            self.awaits_backward = True
            logits.register_hook(lambda _: setattr(self, "awaits_backward", False))
        return logits


def loss_and_gradients(
    accumulate: Callable[..., float],
    model: SmallMemoryModel,
    inputs: Tensor,
    labels: Tensor,
    rows: int,
    stale: bool = False,
    one_group_at_once: bool = False,
) -> tuple[float, Tensor]:
    model.most_rows, model.one_group_at_once = rows, one_group_at_once
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight) if stale else None
    before = [weight.detach().clone() for weight in model.parameters()]
    loss = accumulate(model, inputs, labels, rows)
    if not all(map(torch.equal, before, model.parameters())):
        raise Refusal("Your answer moved a weight. That is the optimiser's work.")
    grads = [torch.zeros_like(w) if w.grad is None else w.grad for w in model.parameters()]
    return loss, torch.cat([grad.flatten() for grad in grads])


def batch(title: str, counted: list[int], rows: int, **state: Any) -> Case:
    """Row i has `counted[i]` labels that count, and then -100."""
    sizes: dict[str, Any] = {"batch": len(counted), "time": 3}
    return Case(
        title,
        call=partial(loss_and_gradients, **state),
        model=built(SmallMemoryModel),
        inputs=tokens(VOCAB, **sizes),
        labels=tokens(VOCAB, IGNORED, counted, **sizes),
        rows=rows,
    )


two_groups = batch("two groups of two rows", [3] * 4, rows=2)
uneven = batch("a short last group, and some labels of -100", [3, 1, 2, 1, 3], rows=2)
LOSS, BACKWARD, RETURN = "summed / counted", "loss.backward()", "return total"
MEAN, GROUPS = f"summed / (some_labels != {IGNORED}).sum()", "len(inputs.split(rows))"
LOOP = "zip(inputs.split(rows), labels.split(rows), strict=True)"
WHOLE_GROUPS = f"list({LOOP})[: len(inputs) // rows]"

exercise = Exercise(
    "17_pretraining",
    reference.accumulate,
    returns=("the loss", "the parameters' gradients"),
    points={"uneven_groups": 2},
    has_dropout=False,
    checks={
        "even_groups": [
            batch("one group", [3, 3], rows=2),
            two_groups,
            rules.KeepsInputs(two_groups),
            rules.FollowsDevice(two_groups),
        ],
        "uneven_groups": [
            batch("the last group has one row", [3] * 5, rows=2),
            batch("fewer rows than a group may have", [3, 3], rows=4),
            batch("some labels are -100", [3, 1], rows=1),
            uneven,
            rules.Afterwards(batch("no label of one group counts", [2, 3, 0, 0, 1], rows=2)),
            rules.KeepsInputs(uneven),
        ],
        "memory": [
            batch("old gradients are still on the parameters", [3] * 4, rows=2, stale=True),
            batch("room for one group at a time", [3] * 4, rows=2, one_group_at_once=True),
        ],
    },
    edges=False,  # a cut batch has a short group, which only one part is about
    hints=(
        "Every label that counts must have the same share of the result, whichever group it is in.",
        "Clear the gradients, and count the whole batch's labels. Then, for each group: run the "
        "model, add up its losses, divide by that count, and call `backward`.",
        '`inputs.split(rows)` gives the groups. `cross_entropy(..., reduction="sum")` takes logits '
        "of shape (tokens, vocab), and skips -100. `.item()` gives a float.",
    ),
    mistakes=[
        Mistake(
            "mean-of-group-means",
            "You take the mean of the groups' means. A label in a group with few labels then "
            "counts more than the others, so the result depends on `rows`.",
            "Add up each group's losses, and divide by the count of the whole batch's labels.",
            code=[
                {LOSS: f"{MEAN} / {GROUPS}"},
                {LOSS: f"{MEAN} * rows / len(inputs)"},
                {LOSS: f"{MEAN} / max(1, len(inputs) // rows)"},
                {LOSS: f"summed / (some_labels != {IGNORED}).sum().clamp(min=1) / {GROUPS}"},
            ],
        ),
        Mistake(
            "last-group-dropped",
            "You leave out the last group when it has fewer than `rows` rows.",
            "`len(inputs) // rows` rounds down. `split` and `range(0, len(inputs), rows)` keep it.",
            code=[
                {LOOP: WHOLE_GROUPS},
                {LOOP: WHOLE_GROUPS, "(labels !=": "(labels[: len(labels) // rows * rows] !="},
                {LOOP: f"list({LOOP})[: max(1, len(inputs) // rows)]"},
            ],
        ),
        Mistake(
            "ignored-labels-counted",
            "Your count takes no notice of -100, so the labels that do count get the wrong share.",
            "Count the labels that are not -100, and not the rows or the positions.",
            code=[
                {"(labels != -100).sum()": "labels.numel()"},
                {LOSS: f"{MEAN} * len(some_labels) / len(labels)"},
                {"(labels != -100).sum()": "len(labels)"},
                {
                    LOSS: f"{MEAN} * len(some_labels) / len(labels) "
                    "if some_labels.max() >= 0 else 0 * summed"
                },
            ],
        ),
        Mistake(
            "group-gradients-not-scaled",
            "Your gradients are too large: the loss on which you call `backward` is not divided "
            "by the whole batch's count.",
            "Divide before `backward`. Dividing the returned number changes no gradient.",
            code=[
                {BACKWARD: "summed.backward()"},
                {BACKWARD: f"({MEAN}).backward()"},
                {LOSS: MEAN},
                {LOSS: "summed"},
            ],
        ),
        Mistake(
            "zero-grad-missing",
            "You never clear the gradients. `backward` adds to what is there, so each step would "
            "carry all the earlier ones.",
            "Call `model.zero_grad()` once, before the first group.",
            code=[{"model.zero_grad()": "pass"}],
        ),
        Mistake(
            "zero-grad-in-every-group",
            "Only the last group's gradients are left: you clear them for every group, or call "
            "`backward` only on the last loss.",
            "Clear once before the loop, and call `backward` inside it.",
            code=[{BACKWARD: f"model.zero_grad(); {BACKWARD}"}],
        ),
        Mistake(
            "backward-missing",
            "The loss is right, but the parameters are left with no gradients.",
            "Call `backward` on each group's share of the loss, and clear nothing afterwards.",
            code=[{BACKWARD: "pass"}],
        ),
        Mistake(
            "one-backward-for-all-groups",
            "You run the next group before `backward` on the last. Every group's activations then "
            "stay in memory, so the groups save none.",
            "Call `backward` inside the loop. The gradients add up by themselves.",
            code=[
                {
                    BACKWARD: "pass",
                    "loss.item()": "loss",
                    RETURN: "total.backward(); return total.item()",
                }
            ],
            sign=stopped_with("before `backward` had freed"),
            sign_is_proof=True,
        ),
        Mistake(
            "group-too-large",
            "The model gets more than `rows` rows at once.",
            "`rows` is the size of a group, which `split` takes. `chunk` takes a number of groups.",
            code=[{LOOP: "[(inputs, labels)]"}, {".split(": ".chunk("}],
            sign=stopped_with("more rows at once"),
            sign_is_proof=True,
        ),
        Mistake(
            "empty-group-nan",
            "A group in which no label counts gives NaN: its mean is 0 / 0.",
            'Ask for the sum, with `reduction="sum"`. The sum of no losses is 0.',
            code=[{LOSS: f"{MEAN} * (some_labels != {IGNORED}).sum() / counted"}],
        ),
        Mistake(
            "returns-last-group-loss",
            "The gradients are right, but you return the loss of the last group alone.",
            "Add up every group's share.",
            code=[{"total +=": "total ="}, {RETURN: f"return ({MEAN}).item()"}],
        ),
        Mistake(
            "loss-returned-as-tensor",
            "You return the loss as a tensor. A list of such losses can keep every step's graph "
            "in memory.",
            "Return a plain float.",
            code=[{"loss.item()": "loss"}],
        ),
        Mistake(
            "loss-divided-twice",
            "You divide twice, so the loss or its gradients are too small.",
            "A group's sum is divided by the whole batch's count, and by nothing else.",
            code=[
                {LOSS: f"{LOSS} / {GROUPS}"},
                {LOSS: f"{MEAN} / counted"},
                {RETURN: f"{RETURN} / {GROUPS}"},
                {RETURN: f"{RETURN} / counted.item()"},
                {BACKWARD: f"(loss / {GROUPS}).backward()"},
            ],
        ),
        Mistake(
            "returned-loss-not-the-mean",
            "The gradients are right, but the number that you return is not the mean over the "
            "whole batch's labels.",
            "Add up the same shares on which you call `backward`.",
            code=[
                {"loss.item()": "summed.item()"},
                {"loss.item()": f"({MEAN}).item()"},
                {"loss.item()": f"({MEAN}).item() / {GROUPS}"},
            ],
        ),
        Mistake(
            "label-zero-not-counted",
            "You do not count the labels that are 0. That is a real token: only -100 does not "
            "count.",
            "Count `labels != -100`.",
            code=[{"labels != -100": "labels > 0"}],
        ),
        Mistake(
            "count-not-yet-whole",
            "You divide each group by the count of the labels so far. That gives the early groups "
            "too large a share.",
            "Count the whole batch's labels before the loop.",
            code=[
                {
                    "(labels != -100).sum()": "0",
                    "loss = summed": f"counted += (some_labels != {IGNORED}).sum().item(); "
                    "loss = summed",
                }
            ],
        ),
        Mistake(
            "stops-at-empty-group",
            "You stop at a group in which no label counts, so the groups after it are lost.",
            "Go on to the next group.",
            code=[{"logits = model": "if some_labels.max() < 0: break\n        logits = model"}],
        ),
        Mistake(
            "labels-shifted-again",
            "You shift the labels. They are shifted already.",
            "Each position's logits meet the label in the same position.",
            code=[
                {
                    "(some_inputs).flatten": "(some_inputs)[:, :-1].flatten",
                    "some_labels.flatten": "some_labels[:, 1:].flatten",
                }
                | count
                for count in ({}, {"(labels !=": "(labels[:, 1:] !="})
            ],
        ),
        Mistake(
            "softmax-before-cross-entropy",
            "You give `cross_entropy` probabilities. It takes logits, and does the softmax itself.",
            "Pass the model's result as it is.",
            code=[{"entropy(logits,": "entropy(logits.softmax(-1),"}],
        ),
    ],
)
