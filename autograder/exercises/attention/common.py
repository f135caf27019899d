"""What the exercises of lesson 04 share."""

from typing import Any

from autograder.checks import Mistake, floats, given


def drawn(query: int, key: int, d_k: int, d_v: int = 0, **leading: int) -> dict[str, Any]:
    """Queries and keys of these sizes, and values too if they have a width."""
    inputs = {
        "query": floats(**leading, query=query, d_k=d_k),
        "key": floats(**leading, key=key, d_k=d_k),
    }
    return inputs | ({"value": floats(**leading, key=key, d_v=d_v)} if d_v else {})


QUERY = given([[1.0, 0.0, 1.0, 2.0], [0.0, 2.0, 0.0, 1.0]], "query", "d_k")
KEY = given([[2.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0], [0.0, 2.0, 0.0, 0.0]], "key", "d_k")
ROOT = "math.sqrt(d_k)"

SCALE_MISSING = Mistake(
    "scale-missing",
    "Your scores are plain dot products, not divided by the square root of the key width. Wide "
    "vectors then give large scores, and softmax puts nearly all of the weight on one key.",
    "Divide by sqrt(d_k), where d_k is the size of the keys' last axis.",
    code=[{f" / {ROOT}": ""}],
)
SCALE_TWICE = Mistake(
    "scale-without-root",
    "Your scores are divided by d_k, or twice by its square root, so the weights come out too "
    "flat. A dot product's typical size grows only as the square root of d_k.",
    "Divide once, by the square root.",
    code=[{ROOT: "d_k"}],
)

NEAR_1000 = 1e-3  # a tolerance: float32 numbers of that size lie 6e-5 apart
