"""What the exercises of lesson 08 share."""

from autograder.checks import Mistake

QUERY_FROM_ENCODER = Mistake(
    "cross-query-from-encoder",
    "Your queries come from the memory. Attention gives one output for each query, and the decoder "
    "needs one for each target position, so it is the decoder that asks.",
    "The first argument of `MultiHeadAttention` gives the queries, and the second the keys and "
    "values.",
)


IGNORES_MEMORY = Mistake(
    "cross-ignores-memory",
    "The memory has no effect: the result is the same whatever the source says. In "
    "cross-attention, the keys and values come from the memory.",
    "Give the cross-attention `memory` as its context, and use what it returns.",
)
