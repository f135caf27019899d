"""The exercise `train_step`, judged by its loss and by how far each weight moves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.checks import Case, Exercise, Mistake, built, rules, tokens


class TinyTransformer(reference.Transformer):
    """No layers, to be quick. Its logits still depend on source, input, position and dropout."""

    def __init__(self, pad_id: int) -> None:
        super().__init__(reference.Config(6, 7, pad_id, 0, 4, 1, 1, dropout=0.3, max_length=8))

    def encode(self, source: Tensor) -> Tensor:
        return self.source_embedding(source)

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        return self.head(self.positions(self.target_embedding(decoder_input)) + memory[:, :1])


def take_steps(
    train_step: Callable[..., float],
    model: nn.Module,
    source: Tensor,
    labels: Tensor,
    bos_id: int,
    pad_id: int,
    steps: int = 1,
    training: bool = True,
    stale: bool = False,
    **clip: float,
) -> tuple[float, Tensor]:
    """The last loss, and how far each weight has moved."""
    weights = list(model.parameters())
    before = nn.utils.parameters_to_vector(weights).detach()
    optimizer = torch.optim.SGD(weights, lr=0.5, momentum=0.5)
    for weight in weights:
        weight.grad = torch.ones_like(weight) if stale else None
    model.train(training)
    losses = [
        train_step(model, optimizer, source, labels, bos_id, pad_id, *clip.values())
        for _ in range(steps)
    ]
    return losses[-1], nn.utils.parameters_to_vector(weights).detach() - before


def step_case(
    title: str, clip: float | None = 1000.0, bos_id: int = 1, pad_id: int = 0, **state: Any
) -> Case:
    """One padded batch. Unless a case asks, the clip is too high to matter."""
    arguments: dict[str, Any] = {} if clip is None else {"clip": clip}
    return Case(
        title,
        call=partial(take_steps, **state),
        tolerance=1e-3,
        model=built(TinyTransformer, pad_id),
        source=tokens(6, pad_id, batch=2, source=3),
        labels=tokens(7, pad_id, [4, 2], batch=2, time=4),
        bos_id=bos_id,
        pad_id=pad_id,
        **arguments,
    )


other_ids = step_case("BOS is 4, and padding is 5", bos_id=4, pad_id=5)
CLEAR, UPDATE = "optimizer.zero_grad()", "optimizer.step()"
CLIP = "nn.utils.clip_grad_norm_(model.parameters(), clip)"
SHIFTED, SCORED = "shift_right(labels, bos_id)", "sequence_loss(logits, labels, pad_id)"

exercise = Exercise(
    "10_training",
    reference.train_step,
    returns=("the loss", "the change in the weights"),
    builds_on=["sequence_loss", "shift_right"],
    points={"update": 2},
    checks={
        "update": [
            step_case("one step on a new model"),
            other_ids,
            rules.KeepsInputs(other_ids),
            rules.FollowsDtype(other_ids, torch.float64),
            rules.FollowsDevice(other_ids),
        ],
        "clipping": [
            step_case("gradients far above the clip", clip=0.1),
            step_case("the default clip", clip=None),
        ],
        "fresh_start": [
            step_case("old gradients are still on the weights", stale=True),
            step_case("the model arrives in eval mode", training=False),
            step_case("two steps in a row, with momentum", steps=2),
        ],
    },
    hints=(
        "What does the decoder read, and what is it scored against? And what might the last "
        "caller have left behind, in the model's mode and in its gradients?",
        "The order is: train mode, clear the gradients, forward on the shifted labels, loss, "
        "backward, clip, update.",
        "`model(source, decoder_input)` gives the logits, and `shift_right` the decoder's input. "
        "`nn.utils.clip_grad_norm_` takes all the parameters at once. `.item()` gives a float.",
    ),
    mistakes=[
        Mistake(
            "target-not-shifted",
            "The decoder reads the very labels that it is scored against. It would learn to copy "
            "its input, with a loss near 0, and could translate nothing.",
            "Its input is the labels shifted right, behind BOS.",
            code=[{SHIFTED: "labels"}],
        ),
        Mistake(
            "zero-grad-missing",
            "You never clear the gradients. `backward` adds to what is there, so each update "
            "would carry all the earlier ones.",
            "Clear them before `backward`.",
            code=[{CLEAR: "pass"}],
        ),
        Mistake(
            "stays-in-eval-mode",
            "The model runs in eval mode, so dropout is off. Whatever ran before you, such as a "
            "validation, may have left it that way.",
            "Put the model in train mode before the forward pass.",
            code=[{"model.train()": "pass"}, {"model.train()": "model.eval()"}],
        ),
        Mistake(
            "clip-has-no-effect",
            "The update uses gradients that were not clipped. If you do clip, it comes too early "
            "or too late.",
            "Clip after `backward`, which makes the gradients, and before `step`, which uses them.",
            code=[{CLIP: "pass"}],
        ),
        Mistake(
            "zero-grad-before-step",
            "The loss is right, but no weight moves: the optimiser gets no gradients, or is never "
            "asked to step.",
            "Clear, then `backward`, then `step`. Clearing in between throws the gradients away.",
            code=[{UPDATE: f"{CLEAR}; {UPDATE}"}],
        ),
        Mistake(
            "validation-backpropagates",
            "You clear the gradients only after the update. Any that other code left behind, such "
            "as a validation that called `backward`, get into your step.",
            "Clear them before your own `backward`.",
            code=[{CLEAR: "pass", UPDATE: f"{UPDATE}; {CLEAR}"}],
        ),
        Mistake(
            "target-shifted-twice",
            "You shift twice, so each position is scored against the token after next.",
            "`shift_right` on the decoder's input is the only shift. Leave the labels whole.",
            code=[
                {SCORED: "sequence_loss(logits[:, :-1], labels[:, 1:], pad_id)"},
                {SHIFTED: f"shift_right({SHIFTED}, bos_id)"},
            ],
        ),
        Mistake(
            "shift-direction-swapped",
            "Your shift goes the wrong way: the decoder reads tokens that come after the one that "
            "it is scored against.",
            "The input lags one place behind the labels, and starts with BOS.",
            code=[
                {SHIFTED: "labels[:, 1:]", SCORED: "sequence_loss(logits, labels[:, :-1], pad_id)"},
                {SHIFTED: "labels", SCORED: f"sequence_loss(logits, {SHIFTED}, pad_id)"},
                {SHIFTED: "torch.cat([labels[:, 1:], labels[:, :1] * 0 + bos_id], 1)"},
                {SHIFTED: "torch.cat([labels[:, 1:], labels[:, :1] * 0 + pad_id], 1)"},
                {SHIFTED: "labels.roll(-1, 1)"},
            ],
        ),
        Mistake(
            "labels-assumed-to-start-with-bos",
            "You slice the labels as if they began with BOS. They don't, so the model never "
            "learns how a sentence starts.",
            "Put BOS in front with `shift_right`, and score every label.",
            code=[{SHIFTED: "labels[:, :-1]", "logits, labels,": "logits, labels[:, 1:],"}],
        ),
        Mistake(
            "shift-starts-with-wrong-id",
            "The decoder's input does not start with `bos_id`.",
            "Pass the `bos_id` argument to `shift_right`.",
            code=[{"labels, bos_id)": f"labels, {first})"} for first in ("pad_id", 0, 1, 2)],
        ),
        Mistake(
            "clip-not-by-total-norm",
            "You clip each value, or each parameter, on its own, which changes the update's "
            "direction. Clipping by total norm only shortens it.",
            "Scale all the gradients by one factor: give all the parameters to one call.",
            code=[
                {"clip_grad_norm_": "clip_grad_value_"},
                {CLIP: "[nn.utils.clip_grad_norm_(p, clip) for p in model.parameters()]"},
            ],
        ),
        Mistake(
            "clip-fixed",
            "You clip at 1 whatever `clip` says.",
            "Pass the `clip` argument on.",
            code=[{"(), clip)": "(), 1.0)"}],
        ),
        Mistake(
            "loss-returned-as-tensor",
            "You return the loss as a tensor. A list of such losses can keep every step's graph "
            "in memory.",
            "Return a plain float.",
            code=[{"loss.item()": "loss"}],
        ),
        Mistake(
            "loss-from-after-update",
            "You return the loss from after the update, which costs a second forward pass.",
            "Return the one that you called `backward` on.",
            code=[
                {"loss.item()": f"sequence_loss(model(source, {SHIFTED}), labels, pad_id).item()"}
            ],
        ),
        Mistake(
            "step-uses-smoothing",
            "You train with label smoothing. This step uses the plain loss.",
            "Leave `smoothing` at 0.",
            code=[{"labels, pad_id)": "labels, pad_id, 0.1)"}],
        ),
    ],
)
