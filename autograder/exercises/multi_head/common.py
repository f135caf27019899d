"""What the exercises of lesson 06 share."""

from autograder.checks import Mistake

SPLIT_WITHOUT_TRANSPOSE = Mistake(
    "split-heads-no-transpose",
    "You reshape straight to (batch, heads, time, d_head). A reshape keeps the numbers in their "
    "order, so a head gets pieces of a few tokens, and not one piece of every token.",
    "Take two steps. Cut only the last axis in two, and then swap two axes.",
)


MERGE_WITHOUT_TRANSPOSE = Mistake(
    "merge-heads-no-transpose",
    "You reshape straight from (batch, heads, time, d_head) to (batch, time, d_model). The shape "
    "is right, but a row then holds pieces of different tokens.",
    "A reshape can only join axes that are neighbours. Bring heads next to d_head first.",
)
