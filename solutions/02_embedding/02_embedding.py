# %% [markdown] builds="The table of token vectors, and nearest words" minutes=45
# # 02. Embedding
#
# *About 45 minutes. You write `TokenEmbedding` and `nearest_tokens`.*
#
# ![The Transformer, with its two embedding boxes lit.](diagram:embedding)
#
# Lesson 01 turned words into ids. But an id is only a name, and says nothing about its word. This lesson gives each token a
# vector that the model can compute with, and improve as it learns.

# %% role="setup"
import math

import torch
from torch import Tensor, nn

import translator
from autograder import check, hint
from course import begin
from explorers import explore_embeddings
from figures import bars, grid

pieces = begin("02_embedding")

# %% [markdown]
# ## The problem: ids are not quantities
#
# Suppose that `tea`, `Chennai` and `coffee` have the ids 4, 5 and 6. Feed those numbers to a linear layer, and it must treat Chennai
# as the average of tea and coffee, whatever its weights are.

# %%
layer = nn.Linear(1, 3)
tea, chennai, coffee = layer(torch.tensor([[4.0], [5.0], [6.0]]))
print("Chennai is the average of tea and coffee:", torch.allclose(chennai, (tea + coffee) / 2, atol=1e-5))

# %% [markdown]
# We could give each word an axis of its own: a vector of zeros with a single 1, called *one-hot*. That suggests no false order.
# But it is as wide as the vocabulary, and it makes tea no more like coffee than like Chennai.
#
# ![Three words as ids, as one-hot rows, and as rows of real numbers in which tea and coffee are alike.](figure:embedding.ids_and_one_hot)
#
# What we want is a short vector for each token, with similar vectors for words that are used alike. Then what the model learns
# about tea helps it with coffee. Such a vector is an *embedding*. Its width is called `d_model`, and it stays the same all the
# way through the Transformer. In the paper it is 512.
#
# ## One row by hand
#
# The embeddings are the rows of one table, of shape `(vocab_size, d_model)`. To embed a token, take the row that its id names: a *lookup*.
# The paper then multiplies that row by a constant, the *scale*.
#
# Take a vocabulary of three words, `d_model = 4`, and a scale of 2. `hum` (*we*) has id 1. Row 1 is
# 1, 0.5, -0.5, 0, so `hum` becomes 2, 1, -1, 0. The sentence `hum dost hain` (*we friends are*) takes three lookups.
#
# ![A table of three rows and four columns. The ids 1, 2, 0 pick its rows in that order, and each is doubled.](figure:embedding.a_lookup)
#
# A one-hot vector times the table also picks one row. So an embedding is a linear layer on one-hot vectors, without all the multiplying by zero.
#
# Nobody fills in the table. It starts as random numbers, and it is a *parameter*: training changes it a little at each step, by its
# gradient, to make the translations better. PyTorch's `nn.Embedding` holds such a table as its `.weight`, and does the lookup when you call it.
#
# ## Why a scale?
#
# The paper gives no reason, but the sizes suggest one. In lesson 03 we add a second vector to each embedding, to say where the
# word stands. Its numbers lie between -1 and 1, with a typical size of 0.7. For the sum to tell both *what* and *where*,
# neither part may be much larger than the other.
#
# But parameters usually start small. A common *initialisation*, or choice of first values, is random numbers with a *standard deviation*,
# or typical size, of $1/\sqrt{d_\text{model}}$. That suits the paper, which uses the same table again in its last layer. At a width
# of 512 it is 0.044, and the position would hide the word. The scale is there to bring that size up to 1.
#
# ## Exercise 1: `TokenEmbedding`
#
# *About 10 minutes.*
#
# This is your first *module*: a class that extends `nn.Module`. Its `__init__` makes the layers and stores them on `self`, where
# PyTorch finds their parameters. Its `forward` does the work, and runs when you call the module.
#
# - Keep an `nn.Embedding` of shape `(vocab_size, d_model)` as `self.table`, and no other parameter. The name matters: the
#   check copies its own weights in by name, so how yours start makes no difference to it.
# - `forward` takes ids of shape `(batch, time)`, and returns their scaled rows, in shape `(batch, time, d_model)`.
# - Find the scale yourself. It depends only on `d_model`. If the table started small, as above, your result would have a standard
#   deviation of 1 at every width. The stored table stays unscaled.
# - Treat every id in the same way, padding too. Every row that is used gets its gradient.
# - Leave `ids` unchanged. The module still works after `.to()` has moved it to a GPU or to another float dtype.
#
# For example, with the table above, the ids `[[1]]` give `[[[2, 1, -1, 0]]]`.

# %% exercise="TokenEmbedding"

# %% [markdown]
# Stuck? Run `hint("TokenEmbedding")` in a new cell. Each call tells you a little more.
# The scale is the square root of `d_model`, which is about 22.6 at the paper's width.
#
# **Predict, then run.** `nn.Embedding` does not start small: its standard deviation is 1. What happens if we scale that?
#
# <details><summary>Answer</summary>
#
# The word's numbers have a typical size of 22.6, about 32 times the position's. Now the word hides the position. Nothing
# crashes, but at first the model can hardly see word order.
#
# </details>

# %%
embed, ids = TokenEmbedding(vocab_size=1000, d_model=512), torch.arange(1000)[None]
sizes = {"a position": 0.5**0.5}
for name, std in [("small table, scaled", 512**-0.5), ("PyTorch's table, scaled", 1.0)]:
    nn.init.normal_(embed.table.weight, std=std)
    sizes[name] = embed(ids).std().item()
bars(sizes, digits=1, marked=[1], width=420, title="Typical size of one number, at d_model = 512")

# %% [markdown]
# Here is what the next layer would see of one word at two different positions. On the left, the two look almost the same.
#
# ![Two plots of one word's vector at positions 0 and 3. With PyTorch's initialisation the two lines lie on top of each other. With a small one they clearly differ.](figure:embedding.drowned_positions)
#
# So the scale and the small initialisation belong together. The whole model, in lesson 09, comes with the lines that make its tables start small.
#
# **Predict, then run.** We look up the ids 1, 3 and 1 in a table of five rows, sum the result, and ask for gradients. Which rows get one?
#
# <details><summary>Answer</summary>
#
# Only rows 1 and 3, and row 1 gets twice as much, because it was used twice. A lookup trains only the words that appear. So
# a rare word gets little training, which is one more reason for the subwords of lesson 01.
#
# </details>

# %%
lookup = nn.Embedding(5, 4)
lookup(torch.tensor([1, 3, 1])).sum().backward()
grid(lookup.weight.grad, rows=range(5), row_axis="id", title="the table's gradient")

# %% [markdown]
# ## Which words are alike?
#
# To see what a table has learnt, we need a measure of similarity. The dot product of lesson 00 is large when two vectors point the same
# way, 0 at right angles, and negative when they point in opposite directions. Attention uses it too, in lesson 04.
#
# But a long vector gets large dot products just by being long. Its *length*, written $\lVert a \rVert$, is the square root of the sum
# of its squares. Dividing by both lengths leaves the cosine of the angle between the two. This *cosine similarity* runs from -1 to 1:
#
# $$\cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}$$
#
# ![Four arrows from the origin. Coffee points almost the same way as tea, drink is much longer and at a slightly larger angle, and Chennai is at right angles to tea.](figure:embedding.angles)
#
# In this invented table, `tea` is (3, 4), which has length $\sqrt{9 + 16} = 5$.
#
# | Word | Vector | Dot product with `tea` | Length | Cosine |
# |---|---|---|---|---|
# | `coffee` | (4, 3) | 12 + 12 = 24 | 5 | 24 / 25 = **0.96** |
# | `drink` | (12, 5) | 36 + 20 = **56** | 13 | 56 / 65 = 0.86 |
# | `Chennai` | (-4, 3) | -12 + 12 = 0 | 5 | 0 |
#
# The dot product picks `drink`, for its length. The cosine picks `coffee`.
#
# ## Exercise 2: `nearest_tokens`
#
# *About 15 minutes.*
#
# - `table` is a tensor of shape `(vocab_size, d_model)`. Return the ids of the `k` rows that have the largest cosine with row
#   `token_id`, nearest first, as an int64 tensor of shape `(k,)`.
# - The token itself is never in the result, even when all the other rows point away from it.
# - No row is all zeros, no two cosines are equal, and `k` is less than `vocab_size`.
# - Leave `table` unchanged. It may have any float dtype, and the result is on its device.
#
# For example, with the rows `tea`, `coffee`, `drink`, `Chennai`, asking for `token_id=0` and `k=2` gives `[1, 2]`. A tensor's `norm` gives lengths, and
# `topk` finds its largest values.

# %% exercise="nearest_tokens"

# %% [markdown]
# ### Try it
#
# The explorer runs your `nearest_tokens` on a random table, and on that of a small translator which was trained on the course's phrasebook.
#
# **Predict, then try.** Which words will be nearest to `is` before training? And after? Type it in, and then try `tea`, `live` and `dost`.
#
# <details><summary>Answer</summary>
#
# Before training, any words at all. After it, look for words that do the same job in a sentence, such as `are` and `am`.
# Nobody told the model that they are related: treating them in the same way made its translations better. Expect some strange neighbours too. This model
# knows few English words, and learnt no more about them than translating needed.
#
# </details>

# %%
explore_embeddings(nearest_tokens, word="friends")

# %% [markdown]
# ## Your embedding on "We are friends"
#
# Now put that translator's English table into your own module. Its `d_model` is 64, and it reads English in lower case.

# %%
trained = translator.load("hindi")
learnt = trained.model.source_embedding.table.weight.detach()  # (vocab_size, d_model)
embed = TokenEmbedding(*learnt.shape)
embed.load_state_dict(embed.state_dict() | {"table.weight": learnt})
ids = torch.tensor([trained.source.encode("We are friends")])  # (1, 3)
grid(embed(ids)[0], ["we", "are", "friends"], column_axis="d_model", size=(640, 90),
     title=f"The ids {ids.tolist()} become shape {tuple(embed(ids).shape)}")

# %% [markdown]
# **Spot the error.** "Each column stands for one concept. Column 7 might be *plural*, and column 12 *something to drink*."
#
# <details><summary>Answer</summary>
#
# Nothing in training asks for that. Meaning is spread over *directions*, each of which mixes many columns, and a single column
# rarely has a name.
#
# </details>

# %% [markdown]
# To test that, rotate the whole table at random. That changes every column, but keeps every angle, so the neighbours stay the same.

# %%
trained = translator.load("hindi")
learnt, tokens = trained.model.source_embedding.table.weight.detach(), trained.source.tokens
rotation = torch.linalg.qr(torch.randn(64, 64, generator=torch.Generator().manual_seed(0))).Q
are = tokens.index("are")
for name, rows in [("as trained", learnt), ("rotated", learnt @ rotation)]:
    neighbours = [tokens[index] for index in nearest_tokens(rows, are, k=3)]
    print(f"{name:11} 'are' begins {rows[are, :3].numpy().round(2)}, and is nearest to {neighbours}")

# %% [markdown]
# ## In your own words
#
# "The dog bit the man" and "The man bit the dog" go through your `TokenEmbedding`. So do "river bank" and "savings bank". In three
# or four sentences, say what vector `dog` and `bank` get in each case, and which two things an embedding therefore cannot tell the model.

# %% [markdown] role="written" id="what-an-embedding-lacks"
# The lookup depends on the id alone, so `dog` gets the same vector in both sentences, and `bank` gets the same vector in both
# phrases. The vector does not say where the word stands, so it cannot say who bit whom. Nor does it depend on the words around
# it, so one row is used for every meaning of `bank`. Positions and attention must supply those two things.
#
# **Rubric.**
#
# - Says that `dog` gets the same vector in both sentences, and `bank` the same vector in both phrases.
# - Says that an embedding cannot tell the model where a word stands.
# - Says that an embedding cannot tell the model a word's context, or which meaning it has there.

# %% [markdown]
# ## Recap
#
# - An embedding is **one learnt row of a table** for each token: `(batch, time)` becomes `(batch, time, d_model)`.
# - The rows are multiplied by $\sqrt{d_\text{model}}$, and should start small, so that words and positions are of similar size.
# - Cosine similarity compares two vectors by their angle. Meaning lies in directions, not in single columns.
# - The source and the target each have a table, unless they share one vocabulary.
#
# **In PyTorch,** `nn.Embedding` is the lookup alone. It does not scale, and it starts at a standard deviation of 1. Its
# `padding_idx` option keeps one row from learning, which we don't need: lesson 05 hides the padding instead.
# `torch.cosine_similarity` gives cosines.
#
# **To hand in:** save this notebook, and submit `02_embedding.ipynb`.
