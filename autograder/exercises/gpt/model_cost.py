from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.random import Generator

import reference
from autograder.checks import Ban, Case, Drawn, Exercise, Mistake, Refusal, between
from reference import GPTConfig

EXAMPLE = GPTConfig(vocab_size=10, context=8, layers=1, d_model=4, heads=2, d_ff=16)
DEEP = GPTConfig(vocab_size=11, context=9, layers=3, d_model=10, heads=5, d_ff=7)
BUILDS_A_MODEL = Ban(
    "^empty$", "That happens when a layer is built. Use arithmetic, which works for any size."
)


def any_config(rng: Generator) -> GPTConfig:
    vocab_size, context, d_ff = rng.integers(60, 900, size=3).tolist()
    layers, heads, d_head = rng.integers(2, 9, size=3).tolist()
    return GPTConfig(vocab_size, context, layers, heads * d_head, heads, d_ff)


def one_number(model_cost: Callable[..., Any], index: int, **arguments: Any) -> Any:
    costs = model_cost(*arguments.values())
    if not isinstance(costs, tuple | list) or len(costs) != 3:
        raise Refusal("Return three numbers: the parameters, the FLOPs and the cache's bytes.")
    return costs[index]


def cases(name: str, index: int) -> list[Case]:
    """Each part looks at one of the three numbers."""
    case = partial(Case, call=partial(one_number, index=index))
    return [
        case(f"{name} of the lesson's example", config=EXAMPLE, tokens=3),
        case(
            f"{name} of three blocks, in half precision", config=DEEP, tokens=4, bytes_per_number=2
        ),
        case(f"{name} of GPT-2", config=GPTConfig(), tokens=1024),
        case(
            f"{name} of any sizes",
            config=Drawn(any_config),
            tokens=between(1, 60),
            bytes_per_number=between(1, 4),
        ),
    ]


TABLES = "(config.vocab_size + config.context)"
PER_BLOCK = "config.layers * (matrices + mixing)"
HEAD = " + config.vocab_size * d_model)"
CACHE = "2 * config.layers * tokens * d_model * bytes_per_number"

exercise = Exercise(
    "15_gpt",
    reference.model_cost,
    checks={
        "parameters": cases("the parameters", 0),
        "flops": cases("the FLOPs", 1),
        "cache": cases("the cache's bytes", 2),
    },
    bans=[BUILDS_A_MODEL],
    hints=(
        "Print the name and shape of each parameter of a small `GPT`, in another cell. Then write "
        "each shape with the config's sizes.",
        "Count the numbers in one block's six matrices first: both the parameters and the FLOPs "
        "need that. The number of heads changes nothing.",
        "Parameters: two tables, each block's matrices, six biases and two norms, and the final "
        "norm. FLOPs: twice the blocks' and the head's matrices, and `4 * tokens * d_model` for "
        "each block. Cache: two vectors for each token in each block.",
    ),
    mistakes=[
        Mistake(
            "tied-table-counted-twice",
            "You count the head's matrix as parameters of its own. It is the token table.",
            "A tied matrix is stored once.",
            code=[{TABLES: "(2 * config.vocab_size + config.context)"}],
        ),
        Mistake(
            "position-table-not-counted",
            "You leave out the position table. Its rows are learnt, so they are parameters.",
            "It has `context` rows, however many tokens are read.",
            code=[{TABLES: "config.vocab_size"}],
        ),
        Mistake(
            "biases-not-counted",
            "You leave out biases. All six linear layers of a block have one.",
            "A bias has one number for each output of its layer.",
            code=[
                *({"5 * d_model + d_ff": n} for n in ("0", "d_model + d_ff", "4 * d_model")),
                *(
                    {"5 * d_model + d_ff": n}
                    for n in ("4 * d_model + d_ff", "5 * d_model", "2 * d_model + d_ff")
                ),
            ],
        ),
        Mistake(
            "norms-miscounted",
            "You leave out some of the norms' parameters.",
            "Each block has two norms, and one more follows the stack. Each has a `weight` and a "
            "`bias`.",
            code=[
                {"norm) + norm": "norm)"},
                {"2 * norm": "norm"},
                *({"norm = 2 * d_model": f"norm = {size}"} for size in ("d_model", "0")),
            ],
        ),
        Mistake(
            "feed-forward-width-assumed",
            "You take `d_ff` to be 4 times `d_model`. That is common, but not a rule.",
            "Read it from the config.",
            code=[
                {"config.d_ff": "4 * config.d_model"},
                {"+ d_ff": "+ 4 * d_model"},
                {"d_model * d_ff": "d_model * 4 * d_model"},
            ],
        ),
        Mistake(
            "flops-multiplications-only",
            "You count only half of a matrix's FLOPs. Each multiplication comes with an addition.",
            "A dot product of n numbers takes 2n FLOPs.",
            code=[{"flops = 2 * ": "flops = "}, {HEAD: ") + config.vocab_size * d_model"}],
        ),
        Mistake(
            "flops-head-not-counted",
            "You leave out the head's FLOPs. Tying saves its parameters, but not its work.",
            "The head multiplies the token's vector by the whole table.",
            code=[{HEAD: ")"}],
        ),
        Mistake(
            "flops-attention-miscounted",
            "Your FLOPs miscount attention's own work: the scores, and the mean of the values.",
            "One query meets `tokens` keys and `tokens` values. All heads together are `d_model` "
            "wide.",
            code=[
                *(
                    {"mixing = 2 * tokens": f"mixing = {count}"}
                    for count in ("0", "tokens", "2 * tokens * tokens", "2 * tokens * config.heads")
                ),
                *(
                    {"mixing = 2 * tokens * d_model": f"mixing = {size}"}
                    for size in (
                        "2 * config.context * d_model",
                        "2 * (tokens - 1) * d_model",
                        "2 * (tokens + 1) * d_model",
                        "2 * tokens * (d_model // config.heads)",
                        "4 * tokens * d_model",
                    )
                ),
            ],
        ),
        Mistake(
            "flops-of-every-token",
            "You count the FLOPs of all the tokens. With a cache, only the last one is computed.",
            "`tokens` matters only for the number of keys and values.",
            code=[
                {"flops = 2 * ": "flops = 2 * tokens * "},
                {
                    "(matrices + mixing)": "(tokens * matrices + mixing)",
                    HEAD: " + tokens * config.vocab_size * d_model)",
                },
                {"(matrices + mixing)": "(tokens * matrices + mixing)"},
            ],
        ),
        Mistake(
            "cache-keys-without-values",
            "Your cache is half of its size. It holds a value for each key.",
            "Each token leaves two vectors in each block.",
            code=[{CACHE: CACHE.removeprefix("2 * ")}],
        ),
        Mistake(
            "cache-size-miscounted",
            "Your cache does not hold two vectors of `d_model` numbers for each token so far, in "
            "each block.",
            "Multiply by `layers` and by `tokens`. The heads divide `d_model` among themselves.",
            code=[
                {CACHE: CACHE.replace("config.layers * ", "")},
                {CACHE: CACHE.replace("tokens", "config.context")},
                {CACHE: f"{CACHE} * config.heads"},
                *(
                    {CACHE: CACHE.replace(old, new)}
                    for old, new in [
                        ("tokens * ", ""),
                        ("tokens", "(tokens - 1)"),
                        ("d_model", "(d_model // config.heads)"),
                        ("d_model", "d_ff"),
                        ("2 *", "3 *"),
                    ]
                ),
            ],
        ),
        Mistake(
            "bytes-per-number-ignored",
            "`bytes_per_number` has no effect on your cache's size.",
            "Count the cache's numbers, and multiply by that argument.",
            code=[
                *({" * bytes_per_number": factor} for factor in ("", " * 4")),
                {" * bytes_per_number": " * 2"},
            ],
        ),
        Mistake(
            "flops-of-one-block",
            "You count some of a block's FLOPs once, although every block does that work.",
            "Add up one block's linear layers and its attention, and multiply that sum by "
            "`layers`.",
            code=[
                {PER_BLOCK: wrong}
                for wrong in (
                    "config.layers * matrices + mixing",
                    "matrices + config.layers * mixing",
                    "matrices + mixing",
                )
            ],
        ),
        Mistake(
            "flops-head-in-every-block",
            "You count the head's FLOPs in every block. There is one head, after the last block.",
            "Add the head after you multiply by `layers`.",
            code=[{HEAD: " + config.layers * config.vocab_size * d_model)"}],
        ),
        Mistake(
            "flops-of-free-parameters",
            "You count FLOPs for parameters that multiply no vector: rows that are only looked "
            "up, biases or norms.",
            "Of the parameters, only the matrices of the linear layers count, the head's included.",
            code=[
                {"(matrices + mixing)": "(matrices + biases + mixing)"},
                {"(matrices + mixing)": "(matrices + biases + 2 * norm + mixing)"},
                {HEAD: " + tables)"},
                {HEAD: " + 2 * config.vocab_size * d_model)"},
                {HEAD: f"{HEAD} + config.layers * biases"},
                *(
                    {PER_BLOCK: f"parameters + config.layers * {n}", HEAD: ")"}
                    for n in ("mixing", "0")
                ),
            ],
        ),
        Mistake(
            "matrices-not-counted",
            "You leave out a matrix of each block. Attention has four, with `out_proj`, and the "
            "feed-forward network has two.",
            "List the six linear layers of a block, each with its shape.",
            code=[
                {"4 * d_model * d_model": "3 * d_model * d_model"},
                {"4 * d_model * d_model": "3 * d_model * d_model", "5 * d_model": "4 * d_model"},
                {"2 * d_model * d_ff": "d_model * d_ff"},
                {"(matrices + mixing)": "(matrices - d_model**2 + mixing)"},
                {"(matrices + mixing)": "(matrices - d_model * d_ff + mixing)"},
            ],
        ),
        Mistake(
            "bias-of-wrong-size",
            "You count a bias that has the wrong size, or one that the model does not have.",
            "A bias has one number for each output of its layer. The head has none.",
            code=[
                {"5 * d_model + d_ff": "4 * d_model + 2 * d_ff"},
                {"5 * d_model + d_ff": "6 * d_model"},
                {"norm) + norm": "norm) + norm + config.vocab_size"},
            ],
        ),
        Mistake(
            "cost-is-a-float",
            "One of your numbers is a float. All three are whole numbers.",
            "`/` always gives a float. Use `//`.",
            code=[{CACHE: f"{CACHE} / 1"}],
            sign=lambda failure: isinstance(failure.actual, float),
            sign_is_proof=True,
        ),
    ],
)
