# %% [markdown] builds="Causal and padding masks of `-inf`" minutes=60
# # 05. Masks
#
# *About an hour. You write `causal_mask`, `padding_mask`, `decoder_mask` and `masked_softmax`.*
#
# ![The Transformer, with the decoder's masked self-attention lit.](diagram:self_attention)
#
# The attention that you wrote in lesson 04 lets every word look at every other word. In a decoder, that
# ruins training. This lesson shows why, and fixes it with one addition.

# %% role="setup"
import math
from unittest.mock import patch

import torch
from torch import Tensor

import translator
from autograder import check, hint
from course import begin
from explorers import explore_leaks, explore_masks, explore_padded_batch
from figures import grid, row

pieces = begin("05_masks")
softmax, attention = pieces.softmax, pieces.attention

# %% [markdown]
# ## The problem: the decoder can see the answer
#
# "We are friends" is `hum dost hain` in Hindi, word for word *we friends are*. In training, the decoder's
# input is the true sentence, `<start> hum dost hain`, all at once. The token `<start>` marks the beginning. Feeding the true sentence is *teacher forcing* (lesson 01). Each position must predict the next word, its *label*,
# so the input is the labels *shifted* by one place.
#
# Look at the row for `hum` below. Its label is `dost`, and `dost` is in the input, one position later.
# Red marks every cell in which a word reads a later one.
#
# ![Attention weights with no mask, beside each position's label. The row for hum puts 0.64 of its weight on dost, the word that it must predict.](figure:masks.the_answer_is_in_sight)
#
# A model that may look there learns to copy, and soon makes almost no mistakes in training. Then we ask it for a new
# translation. It writes one word at a time, so there is no next word to copy, and it has learnt nothing else.
#
# We need a rule: **a position may look at itself and at earlier positions, and never at later ones.** A matrix that
# enforces such a rule is a *mask*, and this one is the *causal mask*. Attention that uses it is *masked*, or *causal*, self-attention.
#
# ## One row by hand
#
# Take the row for `hum`. Its scores against `<start> hum dost hain` are 1, 2, 3 and 0. We want no weight on the last
# two. The obvious idea is to set those scores to zero.
#
# **Predict.** What weight does `dost` get from the scores 1, 2, 0, 0?
#
# <details><summary>Answer</summary>
#
# About 0.08. Softmax takes exp of each score, and exp(0) is 1. Zero is an ordinary score: it would even beat a score of -1.
#
# | | `<start>` | `hum` | `dost` | `hain` | sum |
# |---|---|---|---|---|---|
# | score | 1 | 2 | 0 | 0 | |
# | exp(score) | 2.72 | 7.39 | 1 | 1 | 12.11 |
# | weight | 0.22 | 0.61 | **0.08** | **0.08** | 1 |
#
# </details>
#
# Here is the same idea on every row.
#
# ![With the future scores set to zero, every future cell still gets some weight after softmax.](figure:masks.why_zeros_fail)
#
# So work backwards. For a weight of 0 we need exp(score) = 0. No finite score gives exactly that, but exp falls towards 0 as
# the score falls, and floating point has a value for the limit: `-inf`, minus infinity.
#
# | | `<start>` | `hum` | `dost` | `hain` | sum |
# |---|---|---|---|---|---|
# | score | 1 | 2 | -inf | -inf | |
# | exp(score) | 2.72 | 7.39 | 0 | 0 | 10.11 |
# | weight | 0.27 | 0.73 | **0** | **0** | 1 |
#
# The blocked words have left the sum too, so the words that remain get all of the weight.
#
# ## The whole matrix: A + M
#
# We can block a score by *adding* to it. Adding 0 leaves a score as it was, and adding `-inf` turns any score into `-inf`. So one
# matrix $M$ works for every sentence, whatever its scores $A$ are:
#
# $$\text{weights} = \text{softmax}(A + M), \qquad A = \frac{QK^\top}{\sqrt{d_k}}$$
#
# A row is a query and a column is a key, so the future lies above the diagonal. A mask of only zeros adds nothing, and blocks nothing.
#
# ![The scores plus a mask with minus infinity above the diagonal, then softmax. The weights above the diagonal are 0, and each row sums to 1.](figure:masks.a_plus_m)
#
# The diagonal stays open. Because of the shift, a position's own input is the word *before* its label, so it is safe to read.
#
# **Spot the error.** "Just take the softmax first, and then set the future's weights to zero."
#
# <details><summary>Answer</summary>
#
# By then the future has taken part of the weight. The row for `hum` would be 0.09, 0.24, 0, 0, which sums to only a third. Worse, those
# two numbers were divided by a sum that holds the future's scores, so they still depend on the future. That is called a *leak*. The mask goes *before* softmax.
#
# </details>
#
# **Spot the error.** "Only the next word is the answer, so we need to block only that one."
#
# <details><summary>Answer</summary>
#
# A decoder has several layers. In the first, `hain` reads `dost`, which is in its past. In the second, `hum` reads `hain`, and
# with it the answer. Besides, when the model translates, *none* of the later words exists yet, so it must not learn to depend on any.
#
# ![With only the next word blocked, dost reaches hain in layer 1, and hain reaches hum in layer 2.](figure:masks.a_leak_in_two_hops)
#
# </details>
#
# ## Exercise 1: `causal_mask`
#
# *About 10 minutes.*
#
# Make $M$ for a sentence of any length, with one extra case. In lessons 12 and 15 the decoder keeps the keys of the words that it has already
# written (the *KV cache*), and has queries only for the new words. `past` counts the earlier words, and `length` the new ones.
# Until then `past` is 0, and the mask is square.
#
# - Return shape `(length, past + length)`: a row for each new word, and a column for every word so far, in order.
# - The rule is the same: a word may look at itself and at all earlier words. Those cells hold 0, and the rest hold `-inf`
#   (`-math.inf` in Python). A large finite number is not accepted.
# - Make it on `device` and in `dtype`, so that it can be added to scores on a GPU or in half precision (16-bit floats).
#
# For example, `causal_mask(2)` is `[[0, -inf], [0, 0]]`, and `causal_mask(2, past=3)` is this:
#
# ![A mask of two rows and five columns. Only the last cell of the first row is blocked.](figure:masks.with_a_past)
#
# There are several ways. `triu` and `tril` keep a triangle of a matrix, and `masked_fill` and `torch.where` set the cells where a condition is true.

# %% exercise="causal_mask"

# %% [markdown]
# Stuck? Run `hint("causal_mask")` in a new cell. Each call tells you a little more.
#
# ### Try it
#
# The explorer runs your `causal_mask`, with any mistakes in it, or the reference until you have written one.
#
# **Predict, then try.** Block with zeros instead of `-inf`: which row's weights stay the same? Then go back to `-inf`, and
# click the only open cell in the first row of the mask.
#
# <details><summary>Answer</summary>
#
# Only the last row stays the same, because it has no future. With the whole first row blocked, softmax divides 0 by 0,
# and gives NaN. Exercise 4 is about that.
#
# </details>

# %%
explore_masks(causal_mask)

# %% [markdown]
# ## Padding
#
# There is a second thing that nobody should look at. A batch is a rectangle, so short sentences are filled with
# `<pad>`. Here is a batch of 64 invented sentences, in which one has 512 tokens and the rest have up to 200.

# %%
lengths = torch.randint(10, 201, (64, 1), generator=torch.Generator().manual_seed(0))
lengths[20] = 512
is_word = torch.arange(512) < lengths  # (64, 512)
padding = 1 - is_word.float().mean()
grid(is_word.float(), row_axis="sentence", column_axis="position", size=(640, 200),
     title=f"Words are 1, and padding is 0. {padding:.0%} of this batch is padding.")

# %% [markdown]
# `<pad>` has an embedding like any other token, so it would get scores and weight. A sentence's translation would then
# depend on how long its neighbours in the batch were. So we need a *padding mask*.
#
# **Predict.** Should it block the rows of the `<pad>` tokens, their columns, or both?
#
# <details><summary>Answer</summary>
#
# Only the columns, which are the keys. Nothing uses what the rows of padding compute, and blocking a whole row would give NaN.
#
# ![One row of mask with minus infinity under each pad token is repeated for every query, so the padding's columns are blocked and its rows are not.](figure:masks.padding_is_a_column)
#
# </details>
#
# From lesson 06 on, attention runs several times side by side, and each copy is called a *head*. The scores then have shape
# `(batch, heads, query, key)`, which for this batch and the paper's 8 heads is 64 x 8 x 512 x 512, or 134 million numbers.
# The mask can be much smaller, because it is broadcast.
#
# ## Exercise 2: `padding_mask`
#
# *About 10 minutes.*
#
# - `ids` holds each token's number in the vocabulary, its *id*, in shape `(batch, key)`. Return a mask of 0 and `-inf`, in shape `(batch, 1, 1, key)`. When it is added to the scores, no query
#   of any head can look at its sentence's padding, and nothing else is blocked.
# - `pad_id` need not be 0, and padding may stand anywhere in a row.
# - The mask has the given `dtype`, and is on the device of `ids`. Leave `ids` unchanged.
#
# For example, ids `[[5, 0, 7]]` with `pad_id=7` give `[[[[0, 0, -inf]]]]`.

# %% exercise="padding_mask"

# %% [markdown]
# ## Exercise 3: `decoder_mask`
#
# *About 5 minutes.*
#
# `attention` takes one mask, but the decoder's self-attention must follow both rules.
#
# - Return shape `(batch, 1, query, key)`, where query and key are both the length of a row of `ids`.
# - A query may look only at real tokens that are not in its future. Those cells hold 0, and the rest hold `-inf`.
# - Padding may stand anywhere but in column 0, which holds `<start>`. So no row is wholly blocked.
# - `dtype`, the device and leaving `ids` unchanged are as before. You may call your earlier functions.
#
# For example, ids `[[5, 6, 7]]` with `pad_id=7` give the rows `[0, -inf, -inf]`, `[0, 0, -inf]` and `[0, 0, -inf]`.

# %% exercise="decoder_mask"

# %% [markdown]
# When the padding is all on the right, the causal mask already hides it from the real words. But the encoder has no causal mask, and nor
# does *cross-attention*, in which the decoder reads the English (lesson 08). There, only the padding mask hides it.
#
# Pick a sentence and a kind of attention below, and see your small mask broadcast over a trained model's scores. Then choose `cross`
# and a short sentence, and turn the padding mask off.

# %%
explore_padded_batch(padding_mask, decoder_mask, kind="masked")

# %% [markdown]
# ## One empty sentence
#
# Real data has empty lines. An empty source is all padding, so every key of its rows is blocked, and softmax gives NaN.
#
# **Predict, then run.** We give the course's trained translator a batch of one good source and one empty one, and compute the gradients
# of a *loss*, the number that training makes smaller. How many of its parameter tensors get a NaN?
#
# <details><summary>Answer</summary>
#
# All of them. The sentences of a batch share one loss and the same parameters, and any sum with a NaN in it is NaN. One training
# step would write NaN into every layer, with no error message, and the model would never recover.
#
# </details>

# %%
def nan_gradients() -> str:
    hindi = translator.load("hindi")
    source = torch.tensor([hindi.source.encode("We are friends"), [hindi.pad_id] * 3])
    hindi.model(source, torch.full((2, 1), hindi.bos_id)).log_softmax(dim=-1).mean().backward()
    has_nan = [bool(each.grad.isnan().any()) for each in hindi.model.parameters()]
    return f"{sum(has_nan)} of {len(has_nan)} parameter tensors have NaN in their gradient"

if not pieces.grading:
    print(nan_gradients())

# %% [markdown]
# Can we replace the NaN after softmax has made it?

# %%
scores = torch.tensor([1.0, 2.0], requires_grad=True)
weights = torch.softmax(scores + torch.tensor([-math.inf, -math.inf]), dim=-1).nan_to_num(0)
weights.sum().backward()
print("weights:  ", weights.detach())
print("gradients:", scores.grad)

# %% [markdown]
# No. The weights look right, but the gradients still went back through the NaN.
#
# ## Exercise 4: `masked_softmax`
#
# *About 15 minutes.*
#
# - Return the softmax of `scores + mask` over the last axis. `mask` holds 0 and `-inf`, and broadcasts to the shape of `scores`.
# - A wholly blocked row gives zeros, and every gradient is finite.
# - It works for scores within ±1,000, on any device and in any float dtype. So use no huge constant: float16 ends at 65,504.
# - Leave both inputs unchanged, and let gradients through to `scores`. You may use your `softmax` or `torch.softmax`.
#
# For example, scores `[[1, 2], [1, 2]]` with mask `[[0, -inf], [-inf, -inf]]` give `[[1, 0], [0, 0]]`. `isinf` finds infinite cells, and
# `all` and `any` take a `dim`.

# %% exercise="masked_softmax"

# %% [markdown]
# Here is the same batch again. Inside the `with` block, `patch` replaces every attention of the translator by one that uses your function.

# %%
def safe_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    weights = masked_softmax(pieces.attention_scores(query, key), mask)
    return weights @ value, weights

with patch("reference.multi_head.attention", safe_attention):
    print("With masked_softmax:", nan_gradients())

# %% [markdown]
# The model that you build in this course does **not** have this protection. Its `attention` keeps the plain softmax of lesson 04, so it
# must never get an empty source. `decoder-course train` leaves out such pairs, and `translate` returns an empty line for an empty line,
# without running the model. In your own training loop, do the same, or use `masked_softmax`.
#
# ### Try it
#
# Now the explorer also runs your `padding_mask` and your `masked_softmax`, on a sentence that ends in one `<pad>`. *Softmax* switches between
# the plain one and yours.
#
# **Predict, then try.** Click the only open cell in the first row of the mask again. What are that row's weights now?
#
# <details><summary>Answer</summary>
#
# All 0: that query reads nothing. With the plain softmax they are NaN, as before.
#
# </details>

# %%
explore_masks(causal_mask, padding_mask, masked_softmax, padding=1)

# %% [markdown]
# ## Your mask on "We are friends"
#
# Here is the decoder's input for our sentence, padded to five tokens, with your mask in lesson 04's `attention`. The word
# vectors are random, so only the pattern of zeros means anything.

# %%
words = ["<start>", "hum", "dost", "hain", "<pad>"]
ids = torch.tensor([[1, 4, 5, 6, 0]])
x = 0.6 * torch.randn(1, 1, 5, 8, generator=torch.Generator().manual_seed(0))  # (batch, heads, time, width)
mask = decoder_mask(ids, pad_id=0)
output, weights = attention(x, x, x, mask)
row(grid(mask.expand(1, 1, 5, 5)[0, 0], words, words, title="mask"), "->",
    grid(weights[0, 0], words, words, title="weights", colour="green"))

# %% [markdown]
# The real test of a mask is what it prevents. **Predict, then try.** If you change `dost`, at position 2 of the decoder's input, which
# outputs change with the mask on? And with it off? To try it, click `dost` in the explorer.
#
# <details><summary>Answer</summary>
#
# With the mask, the outputs at positions 2 and 3. The first two stay exactly as they were. Without it, all of them change.
#
# </details>

# %%
explore_leaks(causal_mask)

# %% [markdown]
# ## In your own words
#
# A friend says: "To hide a token, just set its score to zero. And the causal mask is the only one you need, because the padding is in the
# future anyway." In four or five sentences, say what each of the two masks blocks, and what is wrong with each of these claims.

# %% [markdown] role="written" id="mask-shift-and-teacher-forcing"
# Teacher forcing feeds the decoder the true sentence, so the causal mask must stop each position from looking at later positions.
# The padding mask blocks the keys that are padding, so that a sentence's result does not depend on its batch. A score of zero
# still gets weight, because exp(0) is 1, so a blocked score must be `-inf` before softmax. The causal mask hides padding on the
# right only in the decoder's self-attention. The encoder and cross-attention have no causal mask, so they need the padding mask.
#
# **Rubric.**
#
# - Says that a score of zero still gets weight after softmax, so it hides nothing.
# - Says that the causal mask stops a position from looking at later positions.
# - Says that the padding mask stops queries from looking at the keys that are padding.
# - Says that the encoder or cross-attention has no causal mask, and so needs the padding mask.

# %% [markdown]
# ## Recap
#
# - A mask is **added to the scores before softmax**. 0 may look, and `-inf` is blocked.
# - A score of zero blocks nothing, because exp(0) = 1.
# - The causal mask blocks everything above the diagonal. So all positions can train at once, and none sees its label.
# - The padding mask blocks keys, never queries, and broadcasts over heads and queries.
# - A wholly blocked row gives NaN, which spreads to every parameter. Prevent it before softmax.
#
# **In PyTorch,** `nn.MultiheadAttention` and `F.scaled_dot_product_attention` both take an additive mask like yours. They also
# take a boolean one, with *opposite* meanings, which is a good reason to use `-inf`:
#
# | Mask | May look | Blocked |
# |---|---|---|
# | This course, and a float mask in either call | `0` | `-inf` |
# | Boolean, in `nn.MultiheadAttention` | `False` | `True` |
# | Boolean, in `F.scaled_dot_product_attention` | `True` | `False` |

# %%
x, mask = torch.randn(1, 1, 4, 8), causal_mask(4)
causal = torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)
for name, given in [("additive", mask), ("True = may look", mask == 0), ("True = blocked", mask != 0)]:
    theirs = torch.nn.functional.scaled_dot_product_attention(x, x, x, attn_mask=given)
    print(f"{name:16} gives causal attention:", torch.allclose(theirs, causal, atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `05_masks.ipynb`.
