from dataclasses import replace
from typing import Any

from torch import Tensor, nn

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, given, rules, tokens
from autograder.exercises.common.mistakes import SQRT_OF_INT, SUPER_INIT_MISSING, is_a_multiple


def looking_up(title: str, ids: Drawn, vocab_size: int, d_model: int, **more: Any) -> Case:
    return Case(title, build={"vocab_size": vocab_size, "d_model": d_model}, **more, ids=ids)


def with_table(embedding: Any, table: Tensor, ids: Tensor) -> Tensor:
    """Look ids up in a table that is small enough to show."""
    embedding.table.weight.data.copy_(table)
    return embedding(ids)


SCALE = "math.sqrt(d_model)"
TABLE = "nn.Embedding(vocab_size, d_model)"
AXES = ("batch", "time")
EVERY_ID = given([[0, 1, 2, 3, 6], [4, 5, 6, 0, 6]], *AXES)
ROWS = given([[1.0, 0, 2, -1], [0, 3, 1, 1], [5, -2, 0, 4]], "vocab_size", "d_model")
by_hand = looking_up(
    "two tokens, with `table` as the weights",
    given([[2, 0]], *AXES),
    vocab_size=3,
    d_model=4,
    call=with_table,
    table=ROWS,
)
every_id = looking_up("every id, some of them twice", EVERY_ID, vocab_size=7, d_model=6)
any_ids = looking_up("a larger batch", tokens(30, batch=3, time=5), vocab_size=30, d_model=10)

exercise = Exercise(
    "02_embedding",
    reference.TokenEmbedding,
    points={"lookup": 3},
    checks={
        "lookup": [
            by_hand,
            looking_up("one token", given([[1]], *AXES), vocab_size=2, d_model=3),
            looking_up("train mode", tokens(5, batch=2, time=3), 5, d_model=16, train=True),
            every_id,
            any_ids,
            rules.Rule(
                "`self.table` should be an `nn.Embedding`.",
                every_id,
                lambda trial: isinstance(trial.subject.table, nn.Embedding),
            ),
            *rules.conventions(every_id),
        ]
    },
    hints=(
        "`__init__` makes what the module keeps, and `forward` uses it. For the scale: what times "
        "1 / sqrt(d_model) gives 1?",
        "Keep an `nn.Embedding` as `self.table`, and keep the width or its square root too. "
        "Calling the table on ids looks their rows up.",
        "`nn.Embedding` takes the number of rows, then their width. In `forward`, multiply what "
        "it returns by `math.sqrt` of that width.",
    ),
    mistakes=[
        Mistake(
            "embedding-scale-missing",
            "You return the rows as they are stored. They should be multiplied by sqrt(d_model) on "
            "the way out, or the positions of lesson 03 would hide them.",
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
            "You multiply by d_model itself, or twice by its square root, so the vectors are too "
            "large.",
            "Multiply once, by the square root.",
            code=[{SCALE: "d_model"}],
        ),
        Mistake(
            "embedding-scale-wrong-size",
            "Your rows are right, but they are scaled by the wrong number. It should be the square "
            "root of `d_model`, the width of a row.",
            "Keep the `d_model` that `__init__` is given. The last axis of `ids` is time, "
            "not width.",
            code=[{SCALE: "math.sqrt(vocab_size)"}],
            sign=is_a_multiple,
            sign_is_proof=True,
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
            "Your table has a row for each dimension and a column for each token. It should be the "
            "opposite.",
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
            "Your table gets no gradient, so the words would keep their random vectors forever.",
            "Call the table itself. `.data`, `.detach()` and `torch.tensor(...)` cut the gradient.",
            code=[{"self.table(ids)": "self.table(ids).detach()"}],
        ),
        replace(SUPER_INIT_MISSING, id="module-init-not-called"),
        SQRT_OF_INT,
    ],
)
