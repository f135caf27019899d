import torch
from numpy.random import Generator
from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, given, rules
from autograder.exercises.common.mistakes import CPU_TENSOR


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

exercise = Exercise(
    "02_embedding",
    reference.nearest_tokens,
    points={"cosine": 2},
    checks={
        "cosine": [
            Case("five rows of width two", table=FIVE_ROWS, token_id=1, k=3),
            Case("the single nearest", table=FIVE_ROWS, token_id=0, k=1),
            Case("all of the other rows", table=FIVE_ROWS, token_id=4, k=4),
            Case("a square table", table=spread_table(0, vocab=6, d_model=6), token_id=0, k=5),
            Case("the last token", table=spread_table(8, vocab=9, d_model=4), token_id=8, k=6),
            any_table,
            rules.Rule(
                "The token is among its own neighbours.",
                any_table,
                lambda trial: trial.arguments["token_id"] not in trial(),
            ),
            *rules.conventions(any_table, gradients=False),
        ]
    },
    hints=(
        "If every row had length 1, what would one matrix product with the token's row give you?",
        "Divide each row by its length, and take dot products with the token's row. Make sure "
        "that the token itself comes last, and then pick the k largest.",
        "`norm(dim=-1, keepdim=True)` gives the lengths. Set the token's own cosine to "
        "`-math.inf`. `topk` returns values and indices, largest first.",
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
        CPU_TENSOR.with_code(
            {LEAVE_OUT: "cosines -= 3 * (torch.arange(len(table)) == token_id)"},
            {BEST: f"torch.tensor({BEST}.tolist())"},
        ),
    ],
)
