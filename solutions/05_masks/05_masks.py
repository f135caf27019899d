# %% [markdown] builds="Causal and padding masks of `-inf`" minutes=60
# # 05. Masks
#
# *About an hour. You write `causal_mask`, `padding_mask`, `decoder_mask` and `masked_softmax`.*
#
# ![The Transformer, with the decoder's masked self-attention lit.](diagram:self_attention)
#
# The attention that you wrote in lesson 04 lets every word look at every other word. In a decoder, that is a
# disaster. This lesson shows why, and mends it with one addition.

# %% role="setup"
import math

import torch
from torch import Tensor

from autograder import check, hint
from course import begin
from explorers import explore_leaks, explore_masks, explore_padded_batch
from figures import grid, row

pieces = begin("05_masks")
softmax, attention = pieces.softmax, pieces.attention

# %% [markdown]
# ## The problem: the answer is in sight
#
# "We are friends" is `hum dost hain` in Hindi, word for word *we friends are*. In training we use teacher forcing
# (lesson 01). The decoder gets the whole true sentence at once, shifted right, and each position must predict the next
# word. That is fast, because one pass trains every position.
#
# But look at the row for `hum` below. Its label is `dost`, and `dost` is right there in the input, one place further on.
# Red marks every cell in which a word reads a later one.
#
# ![Attention weights with no mask, beside each position's label. The row for hum puts 0.64 of its weight on dost, the word that it must predict.](figure:masks.the_answer_is_in_sight)
#
# A model that may look there learns to copy, and soon makes almost no mistakes in training. Then we ask it for a new
# translation. It writes one word at a time, so there is no next word to copy, and it has learnt nothing else.
#
# We need a rule: **a position may look at itself and at earlier positions, and never at later ones.** A matrix that
# enforces such a rule is a *mask*, and this one is the *causal* mask.
#
# ## One row by hand
#
# Take the row for `hum`. Its scores against `<start> hum dost hain` are 1, 2, 3 and 0. We want no weight on the last
# two. The obvious try is to set those scores to zero.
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
# Here is the same try on every row.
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
# The blocked words have left the sum too, so the words that remain share all of the weight.

# %%
scores = torch.tensor([1.0, 2.0, 3.0, 0.0])
mask = torch.tensor([0, 0, -math.inf, -math.inf])
softmax(scores + mask, dim=-1)

# %% [markdown]
# ## The whole matrix: A + M
#
# That cell *added* the mask. Adding 0 leaves a score as it was, and adding `-inf` turns any score into `-inf`. So one
# matrix $M$ serves for every sentence, whatever its scores $A$ are:
#
# $$\text{weights} = \text{softmax}(A + M), \qquad A = \frac{QK^\top}{\sqrt{d_k}}, \qquad M_{ij} = \begin{cases} 0 & j \le i \\ -\infty & j > i \end{cases}$$
#
# Row $i$ is a query and column $j$ is a key, so the future lies above the diagonal. A mask of nothing but zeros adds nothing, and blocks nothing.
#
# ![The scores plus a mask with minus infinity above the diagonal, then softmax. The weights above the diagonal are 0, and each row sums to 1.](figure:masks.a_plus_m)
#
# The diagonal stays open. Thanks to the shift, a position's own input is the word *before* its label, so it is safe to read.
#
# **Spot the error.** "Just take the softmax first, and then set the future's weights to zero."
#
# <details><summary>Answer</summary>
#
# By then the future has taken its share. The row for `hum` would be 0.09, 0.24, 0, 0, which sums to 0.33. Worse, those
# two numbers were divided by a sum that holds the future's scores, so the future still leaks in. The mask goes *before* softmax.
#
# </details>
#
# **Spot the error.** "Only the next word is the answer, so we need block only that one."
#
# <details><summary>Answer</summary>
#
# A decoder has several layers. In the first, `hain` reads `dost`, which is in its past. In the second, `hum` reads `hain`, and
# with it the answer. Besides, when the model translates, *none* of the later words exists yet, so it must not learn to lean on any.
#
# ![With only the next word blocked, dost reaches hain in layer 1, and hain reaches hum in layer 2.](figure:masks.a_leak_in_two_hops)
#
# </details>
#
# ## Exercise 1: `causal_mask`
#
# *About 10 minutes.*
#
# One more thing to allow for. In lesson 12 the decoder remembers the keys of the words that it has already written, and
# brings only the new words as queries. `past` counts those earlier words. Until then it is 0, and the mask is square.
#
# ![A mask of two rows and five columns. Only the last cell of the first row is blocked.](figure:masks.with_a_past)
#
# - Return a tensor of shape `(length, past + length)`.
# - Row `i`, counted from 0, sees keys `0` to `past + i`. Those cells hold 0, and the rest hold `-inf`. A large finite number won't do.
# - Make it on `device` and in `dtype`, so that it can be added to scores on a GPU or in half precision.
#
# For example, `causal_mask(2)` is `[[0, -inf], [0, 0]]`. `torch.full`, `triu`, `torch.arange` and `masked_fill` may help.

# %% exercise="causal_mask"

# %% [markdown]
# Stuck? Run `hint("causal_mask")` in a new cell. Each call tells you a little more.
#
# ### Put your hands on it
#
# The explorer runs your `causal_mask`, mistakes and all, or the reference until you have written one.
#
# **Predict, then try.** Block with zeros instead of `-inf`: which row's weights stay the same? Then go back to `-inf`, and
# click the only open cell in the first row of the mask.
#
# <details><summary>Answer</summary>
#
# Only the last row stays the same, because it has no future. With the whole first row blocked, softmax divides 0 by 0,
# and gives NaN, "not a number". Exercise 4 deals with that.
#
# </details>

# %%
explore_masks(causal_mask)

# %% [markdown]
# ## Padding
#
# There is a second thing that nobody should look at. A batch is a rectangle, so short sentences are filled up with
# `<pad>`. Here is a batch of 64 made-up sentences, in which one has 512 tokens and the rest have up to 200.

# %%
lengths = torch.randint(10, 201, (64, 1), generator=torch.Generator().manual_seed(0))
lengths[20] = 512
is_word = torch.arange(512) < lengths  # (64, 512)
padding = 1 - is_word.float().mean()
grid(is_word.float(), row_axis="sentence", column_axis="position", size=(640, 200),
     title=f"Words are dark. {padding:.0%} of this 64 x 512 batch is padding.")

# %% [markdown]
# `<pad>` has an embedding like any other token, so it would get scores and weight. A sentence's translation would then
# depend on how long its neighbours in the batch were. The cure is the same: add `-inf`, this time to the *columns* of padding.
#
# ![One row of mask with minus infinity under each pad token is repeated for every query, so the padding's columns are blocked and its rows are not.](figure:masks.padding_is_a_column)
#
# The *rows* of padding stay open. Nothing uses what they compute, and blocking a whole row would give NaN.
#
# From lesson 06 on, attention runs several times side by side, and each copy is called a *head*. The scores then have shape
# `(batch, heads, query, key)`, which for this batch and the paper's 8 heads is 64 x 8 x 512 x 512, or 134 million numbers.
# The padding is the same for every head and every query, so its mask needs only `(64, 1, 1, 512)`. Broadcasting does the rest.
#
# ## Exercise 2: `padding_mask`
#
# *About 10 minutes.*
#
# - `ids` has shape `(batch, key)`. Return shape `(batch, 1, 1, key)`: `-inf` where the id is `pad_id`, and 0 elsewhere.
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
# The decoder's self-attention needs both masks at once.
#
# - Return shape `(batch, 1, query, key)`, where query and key are both the length of a row of `ids`.
# - A cell is `-inf` if its key is in the query's future, or is padding, or both. Otherwise it is 0.
# - Padding may stand anywhere but in column 0, which holds `<start>`. So no row is wholly blocked.
# - `dtype`, the device and leaving `ids` unchanged are as before. Use the two functions that you have written.
#
# For example, ids `[[5, 6, 7]]` with `pad_id=7` give the rows `[0, -inf, -inf]`, `[0, 0, -inf]` and `[0, 0, -inf]`.

# %% exercise="decoder_mask"

# %% [markdown]
# Pick a sentence and a head below, and watch your small mask spread over a trained model's scores. The encoder needs
# a padding mask too, and so does *cross-attention*, in which the decoder reads the English sentence (lesson 08).

# %%
explore_padded_batch(padding_mask, decoder_mask, kind="masked")

# %% [markdown]
# ## Exercise 4: `masked_softmax`
#
# *About 15 minutes.*
#
# If every key of a row is blocked, as for an empty sentence, softmax has nothing to share its weight among and gives NaN.
# Our model meets no such row while every sentence has a word, but code that takes any mask must survive one. It is tempting to replace the NaN afterwards:

# %%
scores = torch.tensor([1.0, 2.0], requires_grad=True)
weights = torch.softmax(scores + torch.tensor([-math.inf, -math.inf]), dim=-1).nan_to_num(0)
weights.sum().backward()
print("weights:  ", weights.detach())
print("gradients:", scores.grad)

# %% [markdown]
# The weights look fine, but the gradients went back through the NaN. One training step would spread it through the
# model. The NaN must never be made.
#
# - Return the softmax of `scores + mask` over the last axis. `mask` holds 0 and `-inf`, and broadcasts to the shape of `scores`.
# - A wholly blocked row gives zeros, and every gradient is finite.
# - It works for scores within ±1,000, on any device and in any float dtype. So use no huge constant: float16 ends at 65,504.
# - Leave both inputs unchanged, and let gradients through to `scores`. You may use your `softmax` or `torch.softmax`.
#
# For example, scores `[[1, 2], [1, 2]]` with mask `[[0, -inf], [-inf, -inf]]` give `[[1, 0], [0, 0]]`.

# %% exercise="masked_softmax"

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
row(grid(mask[0, 0], words, words, title="your mask"), "->",
    grid(weights[0, 0], words, words, title="weights", colour="green"))

# %% [markdown]
# The real test of a mask is what it prevents. **Predict, then try.** If you change `dost`, at position 2 of the decoder's input, which
# outputs move with the mask on? And with it off?
#
# <details><summary>Answer</summary>
#
# With the mask, the outputs at positions 2 and 3. The first two stay exactly as they were. Without it, all of them move.
#
# </details>

# %%
explore_leaks(causal_mask)

# %% [markdown]
# ## In your own words
#
# A friend says: "Masking and teacher forcing are two names for one thing, and with a causal mask you don't need the shift."
# In three or four sentences, say what each of the three does, and what the model would learn with the mask but no shift.

# %% [markdown] role="written" id="mask-shift-and-teacher-forcing"
# Teacher forcing feeds the decoder the true sentence, not its own guesses, so that all positions train in one pass. That puts
# every label in the input. The shift moves each label to the position after the one that must predict it, and the mask stops
# a position from looking there or beyond. Without the shift, each label would sit on the diagonal, which the mask leaves open,
# so the model would learn to copy its input and could not generate.
#
# **Rubric.**
#
# - Says that teacher forcing feeds the decoder the true sentence, and not its own guesses.
# - Says that the causal mask stops a position from looking at later positions.
# - Says that the shift makes each position's label the next token of the input.
# - Says that with the mask but no shift, each position sees its own label, so the model learns to copy.

# %% [markdown]
# ## Recap
#
# - A mask is **added to the scores before softmax**. 0 may look, and `-inf` is blocked.
# - A score of zero blocks nothing, because exp(0) = 1.
# - The causal mask blocks everything above the diagonal. With the shift, it lets one pass train every position honestly.
# - The padding mask blocks keys, never queries, and broadcasts over heads and queries.
#
# **In PyTorch,** `nn.MultiheadAttention` and `F.scaled_dot_product_attention` both take an additive mask like yours. They also
# take a boolean one, with *opposite* meanings, which is a good reason to stay with `-inf`:
#
# | Mask | May look | Blocked |
# |---|---|---|
# | This course, and a float mask in either call | `0` | `-inf` |
# | Boolean, in `nn.MultiheadAttention` | `False` | `True` |
# | Boolean, in `F.scaled_dot_product_attention` | `True` | `False` |

# %%
fused = torch.nn.functional.scaled_dot_product_attention
print("additive mask: ", torch.allclose(fused(x, x, x, attn_mask=mask), output, atol=1e-5))
print("True = may look:", torch.allclose(fused(x, x, x, attn_mask=mask == 0), output, atol=1e-5))
print("True = blocked: ", torch.allclose(fused(x, x, x, attn_mask=mask != 0), output, atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `05_masks.ipynb`.
#
# **Next:** lesson 06 runs several attentions side by side.
