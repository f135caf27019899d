"""Lesson 02: embedding."""

from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Rule,
    conventions,
    given,
    tokens,
)
from autograder.exercises.scaling import SQRT_OF_INT, is_a_multiple

LESSON = "02_embedding"


def with_table(embedding: Any, table: Tensor, ids: Tensor) -> Tensor:
    """Look ids up in a table that is small enough to show."""
    embedding.table.weight.data.copy_(table)
    return embedding(ids)


SCALE = "math.sqrt(d_model)"
TABLE = "nn.Embedding(vocab_size, d_model)"
every_id = Case(
    "every id, some of them twice",
    build={"vocab_size": 7, "d_model": 6},
    ids=given([[0, 1, 2, 3, 6], [4, 5, 6, 0, 6]], "batch", "time"),
)
any_ids = Case(
    "a larger batch", build={"vocab_size": 30, "d_model": 10}, ids=tokens(30, batch=3, time=5)
)

TokenEmbedding = Exercise(
    LESSON,
    reference.TokenEmbedding,
    checks={
        "lookup": [
            Case(
                "two tokens, with `table` as the weights",
                build={"vocab_size": 3, "d_model": 4},
                call=with_table,
                table=given(
                    [[1.0, 0, 2, -1], [0, 3, 1, 1], [5, -2, 0, 4]], "vocab_size", "d_model"
                ),
                ids=given([[2, 0]], "batch", "time"),
            ),
            Case(
                "one token",
                build={"vocab_size": 2, "d_model": 3},
                ids=given([[1]], "batch", "time"),
            ),
            Case(
                "train mode",
                build={"vocab_size": 5, "d_model": 16},
                train=True,
                ids=tokens(5, batch=2, time=3),
            ),
            every_id,
            any_ids,
            Rule(
                "`self.table` should be an `nn.Embedding`.",
                every_id,
                lambda trial: isinstance(trial.subject.table, nn.Embedding),
            ),
            *conventions(every_id),
        ]
    },
    hints=(
        "`__init__` makes what the module keeps, and `forward` uses it. What must this one keep?",
        "Keep an `nn.Embedding` as `self.table`, and keep the width or its root too. Calling the "
        "table on ids looks their rows up.",
        "`nn.Embedding` takes the number of rows, then their width. In `forward`, multiply what "
        "it returns by `math.sqrt` of that width.",
    ),
    mistakes=[
        Mistake(
            "embedding-scale-missing",
            "You return the rows as they are stored. They should be multiplied by sqrt(d_model) "
            "on the way out, or the positions of lesson 03 would drown them.",
            "Multiply in `forward`, and leave the table itself alone.",
            code=[{SCALE: "1"}],
        ),
        Mistake(
            "embedding-scale-divided",
            "You divide by sqrt(d_model), as attention will. An embedding is multiplied by it.",
            "The rows start small, and the scale makes them larger.",
            code=[{"* self.scale": "/ self.scale"}],
        ),
        Mistake(
            "embedding-scale-without-root",
            "You multiply by d_model itself, or twice by its root, so the vectors are too large.",
            "Multiply once, by the square root.",
            code=[{SCALE: "d_model"}],
        ),
        Mistake(
            "embedding-scale-wrong-size",
            "Your rows are right, but they are scaled by the wrong number. It should be the root "
            "of `d_model`, the width of a row.",
            "Keep the `d_model` that `__init__` is given. The last axis of `ids` is time, "
            "not width.",
            code=[{SCALE: "math.sqrt(vocab_size)"}],
            sign=is_a_multiple,
        ),
        Mistake(
            "id-outside-table",
            "Your table has too few rows, so the largest ids have none. `vocab_size` counts every "
            "token, the specials too.",
            "Ids run from 0 to `vocab_size - 1`, which takes `vocab_size` rows.",
            code=[
                {TABLE: f"nn.Embedding(max(0, vocab_size - {few}), d_model)"}
                for few in (1, 2, 3, 4)
            ],
        ),
        Mistake(
            "embedding-extra-row",
            "Your table has a row too many. `vocab_size` counts the specials already.",
            "Ids run from 0 to `vocab_size - 1`, which takes `vocab_size` rows.",
            code=[{TABLE: "nn.Embedding(vocab_size + 1, d_model)"}],
        ),
        Mistake(
            "embedding-sizes-swapped",
            "Your table has a row for each dimension and a column for each token. It should be "
            "the other way round.",
            "The table's shape is (vocab_size, d_model).",
            code=[{TABLE: "nn.Embedding(d_model, vocab_size)"}],
        ),
        Mistake(
            "embedding-assumes-padding-id",
            "One row of your table never learns, as happens with `padding_idx`. Padding need not "
            "have that id, and masks will deal with it in lesson 05.",
            "Treat every id alike.",
            code=[{TABLE: "nn.Embedding(vocab_size, d_model, padding_idx=0)"}],
        ),
        Mistake(
            "embedding-detached",
            "Your table gets no gradient, so the words would keep their random vectors for ever.",
            "Call the table itself. `.data`, `.detach()` and `torch.tensor(...)` cut the gradient.",
            code=[{"self.table(ids)": "self.table(ids).detach()"}],
        ),
        Mistake(
            "module-init-not-called",
            "Your `__init__` stores a layer before `nn.Module` has been set up.",
            "Keep `super().__init__()` as its first line.",
            code=[{"super().__init__()": "pass"}],
        ),
        SQRT_OF_INT,
    ],
)


def spread_table(token_id: int, vocab: int, d_model: int) -> Drawn:
    """Rows of any length, whose cosines with one token's row lie far enough apart never to tie."""

    def make(rng: Generator) -> Tensor:
        others = rng.permutation(torch.linspace(-0.9, 0.9, vocab - 1).tolist()).tolist()
        cosines = torch.tensor([*others[:token_id], 1, *others[token_id:]])[:, None]
        noise = torch.tensor(rng.standard_normal((vocab + 1, d_model)), dtype=torch.float32)
        own = noise[0] / noise[0].norm()
        across = noise[1:] - (noise[1:] @ own)[:, None] * own  # at right angles to `own`
        rows = cosines * own + (1 - cosines**2).sqrt() * across / across.norm(dim=1, keepdim=True)
        return rows * torch.tensor(rng.uniform(0.2, 4, (vocab, 1)), dtype=torch.float32)

    return Drawn(make, {"vocab_size": vocab, "d_model": d_model})


FIVE_ROWS = given([[8.0, 6], [1, 0], [4, 1], [0.5, 1], [-3, 1]], "vocab_size", "d_model")
LENGTHS = "table.norm(dim=-1, keepdim=True)"
LEAVE_OUT = "cosines[token_id] = -math.inf"
BEST = "cosines.topk(k).indices"
any_table = Case("a larger table", table=spread_table(4, vocab=12, d_model=7), token_id=4, k=5)

nearest_tokens = Exercise(
    LESSON,
    reference.nearest_tokens,
    checks={
        "cosine": [
            Case("five rows of width two", table=FIVE_ROWS, token_id=1, k=3),
            Case("the single nearest", table=FIVE_ROWS, token_id=0, k=1),
            Case("all of the other rows", table=FIVE_ROWS, token_id=4, k=4),
            Case("a square table", table=spread_table(0, vocab=6, d_model=6), token_id=0, k=5),
            Case("the last token", table=spread_table(8, vocab=9, d_model=4), token_id=8, k=6),
            any_table,
            Rule(
                "The token is among its own neighbours.",
                any_table,
                lambda trial: trial.arguments["token_id"] not in trial(),
            ),
            *conventions(any_table, gradients=False),
        ]
    },
    hints=(
        "If every row had length 1, what would one matrix product with the token's row give you?",
        "Divide each row by its length, and take dot products with the token's row. Make sure "
        "that the token itself comes last, and then pick the k largest.",
        "`norm(dim=-1, keepdim=True)` gives the lengths. Set the token's own cosine to "
        "`-math.inf`. "
        "`topk` returns values and indices, largest first.",
    ),
    mistakes=[
        Mistake(
            "nearest-by-dot-product",
            "You rank by the plain dot product, so a long row wins even when it points elsewhere. "
            "The cosine takes the lengths out.",
            "Divide by each row's own length. Dividing all of them by one number changes no rank.",
            code=[
                {f" / {LENGTHS}": ""},
                {f" / {LENGTHS}": "", LEAVE_OUT: "", BEST: "cosines.topk(k + 1).indices[1:]"},
            ],
        ),
        Mistake(
            "nearest-includes-itself",
            "The token is among its own neighbours. Its cosine with itself is 1, and even a "
            "score of 0 would beat every negative cosine.",
            "Give it a score below every possible cosine. 0 is not low enough: cosines go "
            "down to -1.",
            code=[{LEAVE_OUT: ""}, {"-math.inf": "0"}, {LEAVE_OUT: "", "topk(k)": "topk(k + 1)"}],
        ),
        Mistake(
            "nearest-by-distance",
            "You rank by the distance between rows, which depends on their lengths. The cosine "
            "depends only on the angle.",
            "Use the dot product of two rows, divided by both of their lengths.",
            code=[{"directions @ directions[token_id]": "-(table - table[token_id]).norm(dim=-1)"}],
        ),
        Mistake(
            "nearest-order-reversed",
            "You put low cosines first. A cosine is not a distance: the nearest row has "
            "the largest.",
            "`sort` and `argsort` put the smallest first, unless told `descending=True`.",
            code=[
                {BEST: "cosines.argsort()[1 : k + 1]"},
                {BEST: "cosines.argsort()[:k]"},
                {BEST: "cosines.argsort()[-k:]"},
                {LEAVE_OUT: "", BEST: "cosines.argsort()[1 : k + 1]"},
            ],
        ),
        Mistake(
            "nearest-normalises-columns",
            "You divide by the lengths of the columns. A token's vector is a row.",
            "Take each length along the last axis, and keep that axis.",
            code=[{"dim=-1": "dim=0"}, {", keepdim=True": ""}],
        ),
        Mistake(
            "nearest-returns-cosines",
            "You return the cosines, or the pair that `topk` gives. Only the ids are wanted.",
            "`topk` and `sort` return a pair. The ids are its `.indices`.",
            code=[
                {".indices": ".values"},
                {".indices": ""},
                {LEAVE_OUT: "", BEST: "cosines.topk(k + 1)[1:]"},
            ],
        ),
        Mistake(
            "nearest-ids-shifted",
            "You take the token's row out before ranking, so every later row's id is one too low.",
            "Keep the row in its place, and give it a score that cannot win.",
            code=[
                {LEAVE_OUT: "cosines = torch.cat([cosines[:token_id], cosines[token_id + 1 :]])"}
            ],
        ),
        Mistake(
            "nearest-skips-best",
            "You leave the token out twice, and the second time you lose its nearest neighbour.",
            "Either lower the token's own score, or drop the first result, but not both.",
            code=[{BEST: "cosines.topk(k + 1).indices[1:]"}],
        ),
        Mistake(
            "nearest-not-a-tensor",
            "Your ids are right, but they are a list.",
            "Return them as an int64 tensor, on the table's device.",
            code=[{BEST: f"{BEST}.tolist()"}],
        ),
        Mistake(
            "nearest-changes-table",
            "You change the table itself. That is the model's embedding, and looking at it must "
            "not alter it.",
            "`table /= ...` works in place. Give the result a new name.",
            code=[{f"table / {LENGTHS}": f"table.div_({LENGTHS})"}],
        ),
        Mistake(
            "cpu-tensor-in-forward",
            "You make a tensor on the CPU, while `table` may be on a GPU.",
            "Pass `device=table.device` wherever you make a new tensor.",
            code=[
                {LEAVE_OUT: "cosines -= 3 * (torch.arange(len(table)) == token_id)"},
                {BEST: f"torch.tensor({BEST}.tolist())"},
            ],
        ),
    ],
)
