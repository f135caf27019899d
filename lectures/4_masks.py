# %% [markdown] tags=["beside"]
# # Why the mask is −inf, and padding
#
# A decoder must not read the word that it is about to predict. How do you hide a word from a softmax?
#
# We are friends → **hum dost hain**,<br>
# word for word "we friends are".
#
# ![The Transformer, with the decoder's masked self-attention lit.](diagram:self_attention)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lesson 05. The room needs attention weights (lecture 2) and the shift (lecture 3).

# %%
from explorers import explore_leaks, explore_masks, explore_padded_batch

# %% [markdown]
# ## In training, the answer is in plain sight
#
# ![Attention weights with no mask. Each row puts weight on later words, among them the word that it must predict.](figure:masks.the_answer_is_in_sight)
#
# Copying the next input gives a tiny loss. But in translation there is no next input yet.

# %% [markdown] tags=["notes"] minutes=1
# Teacher forcing feeds the whole sentence at once. Read the row *hum*: it must predict *dost*, and *dost*
# is the very next column. Every flagged cell is a look at the future.

# %% [markdown]
# ## The obvious fix: set those scores to 0

# %% [markdown] tags=["question"]
# The first row's scores are now 2, 0, 0, 0.<br>How much of its weight falls on the future?

# %% [markdown] tags=["answer"]
# ![Scores with zeros above the diagonal, and their softmax, which still has weight above the diagonal.](figure:masks.why_zeros_fail)
#
# **29%.** Softmax takes exp first, and exp(0) = 1. The future gets 3 parts in 10.4.

# %% [markdown] tags=["notes"] minutes=1.5
# Take a vote: none, a little, or more than a quarter. Then work it out: exp(2) = 7.39, each zero gives 1,
# and 3 / 10.39 = 0.29. Ask which score would give exp(score) = 0.

# %% [markdown]
# ## Only exp(−∞) is 0. So add −∞, before the softmax

# %%
explore_masks(kind="zeros", preset="causal").demonstrate(
    {"kind": "-inf"}, "mask:1:2", ["mask:1:2", {"kind": "large"}]
)

# %% [markdown] tags=["notes"] minutes=2
# It opens with zeros: six cells leak. Each numbered line is one press of the clicker.
#
# 1. **−inf**. The flags go, and each row still sums to 1. This is the causal mask.
# 2. The cell in row *hum*, column *dost* is opened. One open cell is enough to move that row's output.
# 3. It is closed again, with **−1e9**. The weights are those of −inf, since exp(−1e9) rounds to 0.

# %% [markdown]
# ## Why block the whole future?

# %% [markdown] tags=["question"]
# Each position predicts only the next word. Is it enough to block that one?

# %% [markdown] tags=["answer"]
# ![With only the next word blocked, hain reads dost in layer 1, and hum reads hain in layer 2.](figure:masks.a_leak_in_two_hops)
#
# **No.** With two layers, *dost* reaches *hum* by way of *hain*.

# %% [markdown] tags=["notes"] minutes=1.5
# Give pairs half a minute. If they are stuck, remind them that layers are stacked: after layer 1, each
# position holds something of every word that it read.

# %% [markdown]
# ## The leak test: change a later word, and watch the earlier ones

# %%
explore_leaks().demonstrate({"position": 2}, {"position": 1})

# %% [markdown] tags=["notes"] minutes=1.5
# This is the trained translator. The last word has been changed. With the mask on, every earlier output moves by exactly 0; with it off, they all move.
#
# 1. Position 2 is changed. Ask first which outputs may move: its own, and the later one.
# 2. Position 1. The test needs no look inside the model, so it works on any decoder.

# %% [markdown]
# ## Padding is the other thing to hide
#
# ![One row of mask, with −inf under the two pads, is repeated for every query.](figure:masks.padding_is_a_column)
#
# The future is a triangle. Padding is whole columns: no query may read those keys.

# %% [markdown] tags=["notes"] minutes=1
# A batch is a rectangle, so short sentences are filled up. A sentence's translation must not depend on how
# long its neighbours in the batch happen to be.

# %% [markdown]
# ## One row of mask serves every head and every query

# %%
explore_padded_batch().demonstrate({"masking": "off"}, {"masking": "on", "kind": "masked"})

# %% [markdown] tags=["notes"] minutes=1.5
# Read the shape aloud: (batch, 1, 1, key). The two 1s are heads and queries.
#
# 1. With the padding mask **off**, weight falls on `<pad>`. This is cross-attention, so it is not only the encoder that must mask.
# 2. It is on again, in masked self-attention: the triangle and the columns together.

# %% [markdown]
# ## What if a whole row is blocked?

# %%
explore_masks(padding=1).demonstrate(
    "mask:0:0", {"kind": "large"}, {"kind": "-inf", "softmax": "masked"}
)

# %% [markdown] tags=["notes"] minutes=1.5
# The first row has one open cell. Ask what softmax will give when that is blocked too.
#
# 1. It divides 0 by 0, and gives NaN.
# 2. With **−1e9** the NaN goes, but the row now leaks, which is worse for being silent.
# 3. Back at **−inf**, the **masked** softmax gives such a row zeros.

# %% [markdown]
# ## To take away
#
# - The mask is **added** to the scores, before the softmax.
# - A score of 0 still gets weight. It takes **−∞**.
# - Block the **whole future**, and every **padded key**.
# - To test a decoder, change a later word. Nothing earlier may move.

# %% [markdown] tags=["notes"] minutes=0.5
# In lesson 05, students write both masks, and run their own in these explorers.
