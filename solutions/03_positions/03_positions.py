# %% [markdown] builds="The sinusoids" minutes=50
# # 03. Positional encoding
#
# *About 50 minutes. You write `sinusoidal_table` and `PositionalEncoding`.*
#
# ![The Transformer, with the positional encoding of both inputs lit.](diagram:positions)
#
# A Transformer reads all the words of a sentence at once. That makes it fast, but it leaves nothing to say which word came
# first. This lesson writes the order into the vectors themselves.

# %% role="setup"
import math

import torch
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from explorers import explore_positions
from figures import grid, lines

pieces = begin("03_positions")
TokenEmbedding = pieces.TokenEmbedding

# %% [markdown]
# ## The problem: who bit whom?
#
# An embedding depends only on the token, so `dog` has the same vector wherever it stands. And attention, which you build
# in lesson 04, combines words by adding up their vectors, each with a weight that depends only on the vectors. A sum is the same in
# any order.
#
# ![The vectors of dog bites man, and the same three in the order man bites dog. Both add up to 1, 3, 1, 1.](figure:positions.order_is_lost)

# %%
embed = TokenEmbedding(vocab_size=3, d_model=4)
dog_bites_man, man_bites_dog = embed(torch.tensor([[0, 1, 2], [2, 1, 0]]))
print("The same sum:", torch.allclose(dog_bites_man.sum(dim=0), man_bites_dog.sum(dim=0), atol=1e-5))

# %% [markdown]
# So if you shuffle the words, attention gives each word the same output as before. Papers call this *permutation equivariance*.
#
# That is exactly true only when every word may read every word, as in the encoder. In the decoder, a *causal mask* (lesson 05) lets a
# word read only itself and earlier words. That gives some information about order, and decoder-only models can learn to use it. But
# it is indirect, and most of them are given positions too.
#
# We want `dog` at position 0 to have a different vector from `dog` at position 2. So we make a vector for each position, its
# *positional encoding*, and add it to the word's.
#
# **Predict.** The simplest choice is to add the position itself: 0 to every number of the first word, 1 to the second, and
# so on. Or we could add the position divided by the sentence's length. What is wrong with each?
#
# <details><summary>Answer</summary>
#
# The first grows without limit. A word's numbers are of size 1, and at position 500 they would be lost in it. The second
# stays small, but "the next word" is then a step of 0.25 in a sentence of four words, and 0.01 in one of a hundred. And a decoder
# does not know how long its sentence will be.
#
# </details>

# %% [markdown]
# We want numbers that stay small, that differ for every position, and in which a step means the same everywhere.
#
# ## A clock with many hands
#
# A clock does all three. Its hands (the pointers) never leave the dial. The fast hand separates moments that are close together, and
# the slow hand counts the turns of the fast one. And five minutes is the same turn at any time of day.
#
# The tip of a hand takes two numbers: the sine and the cosine of its angle. So `d_model` columns make `d_model / 2` hands.
# With `d_model = 4` there are two. The first turns by 1 radian (about 57°) for each position, and the second a hundred times more slowly.
#
# ![Two dials. The fast hand makes most of a turn between positions 0 and 5. The slow hand takes until position 500 to go as far.](figure:positions.two_hands)
#
# In general, hand $i$ fills columns $2i$ and $2i + 1$. At position $p$:
#
# $$\text{angle} = \frac{p}{10000^{\,2i / d_\text{model}}}, \qquad \text{table}[p,\ 2i] = \sin(\text{angle}), \qquad \text{table}[p,\ 2i + 1] = \cos(\text{angle})$$
#
# Both $p$ and $i$ count from 0. As a hand turns, its sine and cosine rise and fall in waves, called *sinusoids*. Its speed is their
# *frequency*, and one full turn is their *wavelength*. The first hand's wavelength is about 6 positions. At the paper's width, the last one's is about 60,000.
#
# ## One row by hand
#
# Take position 2, with `d_model = 4`.
#
# | Hand | Divisor | Angle | Sine | Cosine |
# |---|---|---|---|---|
# | i = 0, columns 0 and 1 | 10000<sup>0/4</sup> = 1 | 2 | 0.91 | -0.42 |
# | i = 1, columns 2 and 3 | 10000<sup>2/4</sup> = 100 | 0.02 | 0.02 | 1.00 |
#
# So row 2 is 0.91, -0.42, 0.02, 1.00.
#
# ## The whole table
#
# ![The table for four positions and four columns. The first two columns change quickly, and the last two hardly at all.](figure:positions.a_small_table)
#
# The paper's table has 512 columns, so 256 hands. Read down a column, and you see one wave. Read along a row, and you see one
# position's vector. On the right, the hands are so slow that their sines are still near 0, and their cosines near 1.
#
# ![A heat map of 100 positions by 512 columns, with quick stripes on the left that slow down towards the right. Below it, three columns drawn as waves, each slower than the last.](figure:positions.a_large_table)
#
# ## Exercise 1: `sinusoidal_table`
#
# *About 15 minutes.*
#
# - Return a float32 tensor of shape `(length, d_model)`, with a row for each position from 0. `d_model` is even.
# - Even columns hold the sines, by the formula above. Each odd column holds the cosine of the *same* angle as the column to its left.
# - Loops are fine, and so is broadcasting. Correct methods differ in their rounding, by about 0.0005 at position 5,000,
#   and the check allows for that.
#
# For example, `sinusoidal_table(2, 4)` is about `[[0, 1, 0, 1], [0.84, 0.54, 0.01, 1.00]]`. `torch.arange` counts, as `range` does.

# %% exercise="sinusoidal_table"

# %% [markdown]
# Stuck? Run `hint("sinusoidal_table")` in a new cell. Each call tells you a little more.
#
# ### Try it
#
# The explorer draws your table, with any mistakes in it, or the reference until you have written one. One plot shows a column's wave. The other compares one row
# with all the others, by the cosine similarity of lesson 02.
#
# **Predict, then try.** Move the column to the right: what happens to its wave? Then move the position: what happens to the shape of the cosine plot?
#
# <details><summary>Answer</summary>
#
# The wave gets slower. The cosine plot keeps its shape: a peak at distance 0 that falls on both sides, with some small waves.
# How similar two rows are depends only on how far apart they are, and not on where they are.
#
# </details>

# %%
explore_positions(sinusoidal_table)

# %% [markdown]
# The similarity of two rows depends only on their distance, and that is why each sine has a cosine.
# For one hand at the angles $a$ and $b$, the dot product is
# $\sin a \sin b + \cos a \cos b = \cos(a - b)$, and only the difference is left. Moving forward by three positions turns each hand by a
# fixed angle, wherever it started. The paper's authors hoped that this would make it easy to learn rules such as "look three words back".

# %%
table = sinusoidal_table(200, 512)
for a, b in [(0, 3), (10, 13), (150, 153), (10, 60)]:
    print(f"positions {a:3} and {b:3}: dot product {table[a] @ table[b]:.1f}")

# %% [markdown]
# ## Adding it to the words
#
# ![The three word vectors of dog bites man, plus the first three rows of the table, give three vectors of the same width.](figure:positions.added_not_joined)
#
# **Spot the error.** "The position's vector is *concatenated*: joined to the end of the word's. If they were added, the model could never separate them."
#
# <details><summary>Answer</summary>
#
# It is added, and the width stays `d_model`. In 512 dimensions there is room for both. The embeddings are learnt with the
# positions already there, so they can find directions that keep the two apart. That needs the two to be of similar size,
# which was the reason for lesson 02's scale.
#
# </details>

# %% [markdown]
# The module that does the adding needs three more ideas.
#
# **Dropout.** In training, the paper sets a random tenth of the sum's numbers to 0, so that the model cannot depend on any one
# of them. The rest are scaled up, to keep the average the same. `nn.Dropout(p)` does this in *train mode*, and nothing in *eval mode*,
# which is for using the model. Calling `.train()` or `.eval()` on a module switches every layer that it holds.

# %%
half = nn.Dropout(0.5)
print("values in train mode:", half.train()(torch.ones(1000)).unique())
print("values in eval mode: ", half.eval()(torch.ones(1000)).unique())

# %% [markdown]
# **Buffers.** The table is fixed, so it must not be a parameter. But `.to()` leaves a plain tensor attribute behind when it moves
# the module to a GPU or to another dtype. A *buffer* is a tensor that moves with the module and is never trained. After
# `self.register_buffer("name", tensor)`, it is there as `self.name`.
#
# **Half precision.** To save time and memory, GPUs often use floats of 16 bits, such as `bfloat16`.
#
# **Predict.** Bfloat16 keeps only two or three decimal digits. What becomes of the positions 254 to 261?
#
# <details><summary>Answer</summary>
#
# Past 256 it cannot hold every whole number. 257 becomes 256, and 259, 260 and 261 all become 260, so different positions
# would get the same row. Compute the angles in float32. Their sines and cosines lie between -1 and 1, and are safe to convert.
#
# </details>

# %%
positions = torch.arange(254, 262)
rounded = positions.to(torch.bfloat16).float()
print(rounded)
lines({"angles in float32": positions.sin().to(torch.bfloat16), "angles in bfloat16": rounded.sin()}, positions,
      title="Column 0 of the table", x_axis="position", size=(420, 150))

# %% [markdown]
# ## Exercise 2: `PositionalEncoding`
#
# *About 15 minutes.*
#
# Usually `x` holds whole sentences. But in lesson 12, to save work, the decoder will pass in only its newest words.
# `start` says how many words came before them.
#
# - `x` has shape `(batch, time, d_model)`, and so has the result. Each word gets the encoding of its position in the *whole* sentence,
#   which has at most `max_length` words.
# - In train mode, dropout at the rate `dropout` acts on word and position together. Scale nothing else: `TokenEmbedding` has done that.
# - The module has no parameters. It leaves `x` unchanged, and lets gradients through to it.
# - After `.to()`, the result has the device and dtype of `x`, and is right in bfloat16 past position 256 too.
#
# For example, with `d_model=4` in eval mode, `[[[10, 10, 10, 10]]]` with `start=2` gives about `[[[10.91, 9.58, 10.02, 11.00]]]`.

# %% exercise="PositionalEncoding"

# %% [markdown]
# ## Your positions on "We are friends"
#
# "We are friends" is a statement, and "Are we friends" is a question. Here are both at the paper's width, with a table of
# embeddings that starts small. For each word, we measure how far its vector in the one is from its vector in the other.
#
# **Predict.** Which distances are 0 before the positions are added? And after?
#
# <details><summary>Answer</summary>
#
# Before, all three. After, only that of `friends`, which stands at position 2 in both. `we` and `are` have changed places, so
# each has moved by the distance between rows 0 and 1 of the table.
#
# </details>

# %%
embed, add_positions = TokenEmbedding(3, 512), PositionalEncoding(512, max_length=512, dropout=0.1).eval()
nn.init.normal_(embed.table.weight, std=512**-0.5)
x = embed(torch.tensor([[0, 1, 2], [1, 0, 2]]))  # we are friends, are we friends: (2, 3, 512)
apart = [(both[0] - both[1, [1, 0, 2]]).norm(dim=-1) for both in (x, add_positions(x))]
grid(torch.stack(apart), ["embedding alone", "with positions"], ["we", "are", "friends"],
     title="Distance between the two sentences")

# %% [markdown]
# ## In your own words
#
# A friend wants to simplify the table: "One sine and cosine pair is enough, since it never gives two positions exactly the same
# row." In three or four sentences, say what would go wrong with only the fastest pair, and with only the slowest, and why the paper uses many.

# %% [markdown] role="written" id="why-many-speeds"
# The fastest hand makes a full turn about every 6 positions, so distant positions get almost the same row: 0 and 44 are very hard to
# separate. The slowest hand makes no full turn within any sentence, but it hardly moves from one word to the next, so
# neighbours look the same. With many frequencies, the fast hands separate neighbours and the slow hands separate distant positions,
# while every number stays between -1 and 1.
#
# **Rubric.**
#
# - Says that the fastest pair alone nearly repeats, so some distant positions look alike.
# - Says that the slowest pair alone hardly moves, so neighbouring positions look alike.
# - Says that many frequencies together separate both near and distant positions.

# %% [markdown]
# ## Recap
#
# - Embeddings say nothing about order, and nor does attention with no mask. A causal mask says only a little. So a vector for each
#   position is **added** to each word's.
# - Each pair of columns is the sine and cosine of one angle, and each pair turns more slowly than the last.
# - The dot product of two rows depends only on the distance between them.
# - The table is computed in float32, and is never trained. Dropout follows the sum.
#
# **In PyTorch,** there is no such module, and `nn.Transformer` adds no positions: that is left to you. A learnt table,
# `nn.Embedding(max_length, d_model)`, is the usual alternative, and the paper found that it did about as well. Some published
# models put all the sines first and all the cosines after them, as you will see in lesson 14. Many newer ones use
# *rotary position embedding* (RoPE), which turns the same kind of hands inside attention.
#
# **To hand in:** save this notebook, and submit `03_positions.ipynb`.
