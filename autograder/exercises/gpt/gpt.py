from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Trial,
    blocks,
    given,
    rules,
    stopped_with,
    tokens,
)
from autograder.exercises.common import mistakes
from autograder.exercises.gpt.common import EPS_IGNORED, spans

SMALL = reference.GPTConfig(vocab_size=13, context=9, layers=1, d_model=8, heads=2, d_ff=6)
DEEP = replace(SMALL, layers=2)


def with_a_cache(
    model: nn.Module,
    ids: Tensor,
    positions: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    layers: int,
    step: int,
) -> Tensor:
    """The logits of several calls that share one cache, joined along time."""
    cache, logits = reference.ModelCache(layers), []
    for new in spans(ids.size(1), step):
        options = {} if positions is None else {"positions": positions[:, new]}
        options |= {} if mask is None else {"mask": mask[..., new, : new.stop]}
        logits.append(model(ids[:, new], cache=cache, **options))
    return torch.cat(logits, dim=1)


def reading(
    title: str, config: reference.GPTConfig, ids: Drawn, step: int = 0, **more: Any
) -> Case:
    """With a `step`, the ids go through a cache, that many at a time."""
    return Case(
        title,
        build={"config": config},
        call=partial(with_a_cache, layers=config.layers, step=step) if step else None,
        sizes={"d_model": config.d_model, "vocab_size": config.vocab_size},
        ids=ids,
        **more,
    )


def tables_start_small(trial: Trial) -> bool:
    model: Any = trial.new_module()
    tables = (model.token_embedding.weight, model.position_embedding.weight)
    return all(0.01 < table.std() < 0.03 for table in tables)


THREE, FIVE = given([[4, 12, 0]], "batch", "time"), tokens(13, batch=1, time=5)
BATCH, POSITIONS = tokens(13, batch=3, time=5), tokens(SMALL.context, batch=3, time=5)
PADDING = blocks([5, 2, 4], causal=True, batch=3, heads=1, query=5, key=5)
three = reading("three tokens", SMALL, THREE)
a_batch = reading("a batch", SMALL, BATCH)
both = reading("`positions` and `mask` together", SMALL, BATCH, positions=POSITIONS, mask=PADDING)

TIE = "self.head.weight = self.token_embedding.weight"
BLOCKS = "Block(*sizes) for _ in range(config.layers)"
MASK = "causal_mask(time, past, x.device, x.dtype)"
LOGITS = "self.head(self.final_norm(x))"

exercise = Exercise(
    "15_gpt",
    reference.GPT,
    points={"logits": 2},
    has_dropout=False,
    checks={
        "logits": [
            three,
            reading("one token", SMALL, given([[7]], "batch", "time")),
            reading("two blocks, and a large `eps`", replace(DEEP, eps=0.5), THREE),
            reading(
                "a full context, in train mode", SMALL, tokens(13, batch=1, time=9), train=True
            ),
            a_batch,
            rules.Rule(
                "In a new model, the two tables should have a standard deviation of 0.02, as the "
                "given code leaves them.",
                three,
                tables_start_small,
            ),
            rules.Rule(
                "Your model does not keep its config as `self.config`, where later lessons look "
                "for it. Keep that given line of `__init__`.",
                three,
                lambda trial: getattr(trial.subject, "config", None) == SMALL,
            ),
            rules.no_future_leak(a_batch, "ids"),
            *rules.conventions(a_batch),
        ],
        "options": [
            reading(
                "`positions` are given", SMALL, THREE, positions=given([[8, 0, 1]], "batch", "time")
            ),
            reading("a `mask` that blocks nothing", DEEP, THREE, mask=blocks(query=3, key=3)),
            both,
            rules.Afterwards(
                reading(
                    "one row of `positions`, and a mask for each head",
                    SMALL,
                    BATCH,
                    positions=given([[3, 0, 1, 8, 2]], "row", "time"),
                    mask=blocks([5, 2, 4], batch=3, heads=2, query=5, key=5),
                ),
            ),
            rules.KeepsInputs(both),
            rules.KeepsNoState(both),
        ],
        "cache": [
            reading("one token at a time, with one cache", SMALL, THREE, step=1),
            reading("three tokens and then two, with two blocks", DEEP, FIVE, step=3),
            reading("a cache and `positions`", SMALL, BATCH, step=3, positions=POSITIONS),
            reading("a batch, two tokens at a time", SMALL, BATCH, step=2),
            reading("a cache and both options", SMALL, BATCH, 3, positions=POSITIONS, mask=PADDING),
            rules.Afterwards(reading("a cache and a `mask`", SMALL, BATCH, 3, mask=PADDING)),
        ],
    },
    hints=(
        "Follow the lesson's first diagram from the bottom. Get `model(ids)` right first, and add "
        "the three optional arguments afterwards.",
        "Before the first block runs, find `past`: the cache's length, or 0 with no cache. Both "
        "the default positions and the default mask depend on it.",
        "The default positions are `torch.arange` from `past`, on the device of `ids`. "
        "`causal_mask` takes `past`, and the device and dtype of the vectors. Block `i` gets "
        "`cache.layers[i]`. To tie, assign the table's `weight` to the head's.",
    ),
    mistakes=[
        Mistake(
            "head-tied-wrong-way",
            "The token table has lost its small starting values. That happens when the table is "
            "given the head's matrix, and not the head the table's.",
            "In an assignment, the right side is the one that is kept.",
            code=[{TIE: "self.token_embedding.weight = self.head.weight"}],
        ),
        Mistake(
            "head-untied",
            "The head and the token table are two parameters. Even if they start with equal "
            "numbers, each gets only its own gradient.",
            "Assign the parameter itself: no `.data`, no copy, and no new `nn.Parameter`.",
            code=[{TIE: "pass"}, {TIE: TIE.replace(".weight", ".weight.data")}],
        ),
        Mistake(
            "head-has-bias",
            "Your head has a bias. GPT-2's has none: a logit is only a dot product with a row of "
            "the table.",
            "`nn.Linear` takes `bias=False`.",
            code=[{", bias=False": ""}],
        ),
        Mistake(
            "final-norm-missing",
            "The last block's result reaches the head without a norm. A pre-norm block never "
            "normalises its sum, so the model must do that once, at the end.",
            "Make `final_norm`, and call it between the last block and the head.",
            code=[
                {LOGITS: "self.head(x)"},
                {
                    LOGITS: "self.head(x)",
                    "self.final_norm = LayerNorm(config.d_model, config.eps)": "",
                },
            ],
        ),
        Mistake(
            "gpt-wrong-input-vectors",
            "The first block's input is not the plain sum of the token's row and the position's "
            "row. Either the position is missing, or the token's row is scaled.",
            "Look up both rows, and add them. GPT does not multiply by sqrt(d_model).",
            code=[
                {" + self.position_embedding(positions)": ""},
                {"embedding(ids)": "embedding(ids) * self.config.d_model**0.5"},
            ],
        ),
        Mistake(
            "layers-share-one-module",
            "PyTorch does not find a set of parameters for each block. Either one block is "
            "repeated, or the blocks are in a plain list.",
            "Call `Block(...)` once for each layer, and keep them in an `nn.ModuleList`.",
            code=[{BLOCKS: "[Block(*sizes)] * config.layers"}, {"nn.ModuleList": "list"}],
            sign=stopped_with(r"^One tensor serves as .*blocks\.1\."),
        ),
        Mistake(
            "head-returns-probabilities",
            "You return probabilities, or their logarithms. The model returns logits: the loss "
            "takes a softmax of its own.",
            "Stop after the head.",
            code=[{LOGITS: f"{LOGITS}.{how}(-1)"} for how in ("softmax", "log_softmax")],
        ),
        Mistake(
            "given-positions-changed",
            "When the caller gives `positions`, you do not use them as they are.",
            "Make positions only if `positions is None`. Given ones already count the past.",
            code=[
                {"if positions is None": "if True"},
                {
                    "past, past + time": "time",
                    "embedding(positions)": "embedding(positions + past)",
                },
                {"embedding(positions)": "embedding(positions[:1])"},
            ],
        ),
        Mistake(
            "given-mask-changed",
            "When the caller gives a `mask`, you replace it with the causal mask, or add that one.",
            "Make a mask only if `mask is None`. A given one is complete.",
            code=[
                {"if mask is None": "if True"},
                {"block(x, mask,": f"block(x, mask + {MASK},"},
            ],
        ),
        Mistake(
            "cache-positions-restart",
            "With a cache, your positions start at 0 again, so the new tokens look like the "
            "beginning of the text.",
            "The first new token's position is the number of tokens that the cache holds.",
            code=[{"past, past + time": "time"}],
        ),
        Mistake(
            "cache-mask-wrong-past",
            "With a cache, your causal mask does not count the cached keys rightly.",
            "Give `causal_mask` the cache's length as `past`. Read it once, before the first block "
            "makes it grow.",
            code=[
                {"(time, past, x": "(time, 0, x"},
                {MASK: f"{MASK} if past == 0 else None"},
                {
                    "if mask is None": "if own := mask is None",
                    "block(x, mask,": "block(x, causal_mask(time, cache.length, x.device, x.dtype) "
                    "if own and cache else mask,",
                },
                {"(time, past, x": "(past + time, 0, x"},
                {MASK: f"None if cache else {MASK}"},
                {
                    "if positions is None": "if own := positions is None",
                    "(time, past, x": "(time, past * own, x",
                },
            ],
        ),
        Mistake(
            "cache-not-per-block",
            "Your blocks do not each get their own cache. Every block makes keys and values of its "
            "own.",
            "Block `i` gets `cache.layers[i]`, or `None` if there is no cache.",
            code=[{"cache.layers[index]": wrong} for wrong in ("cache.layers[0]", "cache", "None")],
        ),
        mistakes.CAUSAL_MASK_NOT_PASSED.with_code(
            {MASK: "None"}, hint="If `mask is None`, make the causal mask yourself."
        ),
        EPS_IGNORED.with_code(
            {", config.eps)": ")"},
            {"d_ff, config.eps)": "d_ff)"},
            {"d_model, config.eps)": "d_model)"},
        ),
        mistakes.MASK_DTYPE_IGNORED.with_code({", x.dtype": ""}),
        mistakes.CPU_TENSOR.with_code({", device=ids.device": ""}, {"x.device": "None"}),
        Mistake(
            "cache-positions-miscounted",
            "Your default positions do not count upwards from `past`, one for each new token.",
            "With 3 tokens in the cache, two new ones stand at 3 and 4.",
            code=[
                {"past, past + time": span}
                for span in (
                    "past, time",
                    "past, past + 1",
                    "past + bool(past), past + bool(past) + time",
                    "max(0, past - 1), max(0, past - 1) + time",
                )
            ],
        ),
        Mistake(
            "positions-from-one",
            "Your positions start at 1. The first token reads row 0 of the position table.",
            "Count from `past`, which is 0 with no cache.",
            code=[{"past, past + time": "past + 1, past + 1 + time"}],
        ),
        Mistake(
            "blocks-not-chained",
            "Each block reads the embeddings, and not the result of the block before it. So only "
            "the last block counts.",
            "Give each block's result to the next.",
            code=[{"for index,": "start = x\n        for index,", "block(x,": "block(start,"}],
        ),
        Mistake(
            "final-norm-in-every-block",
            "You apply `final_norm` after every block. It runs once, after the last.",
            "Check the indentation of that line.",
            code=[
                {
                    "x = block(": "x = self.final_norm(block(",
                    "[index])": "[index]))",
                    LOGITS: "self.head(x)",
                }
            ],
        ),
        Mistake(
            "head-last-position-only",
            "You return the logits of the last position only. In training, every position "
            "predicts its next token.",
            "Give the head the whole of `x`.",
            code=[
                *({LOGITS: f"{LOGITS}[:, {last}]"} for last in ("-1", "-1:")),
                {LOGITS: f"{LOGITS}[:, -1:] if cache else {LOGITS}"},
            ],
        ),
        Mistake(
            "tensor-used-as-condition",
            "You use a tensor as a condition, as in `if mask:` or `mask or ...`. A tensor of "
            "several numbers is neither true nor false.",
            "Ask `is None`.",
            code=[{"if mask is None": "if not mask"}],
            sign=stopped_with("Boolean value of Tensor"),
            sign_is_proof=True,
        ),
    ],
)
