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
# We could give each word an axis of its own: a vector of zeros with a single 1, called *one-hot*. That invents no false order.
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
# The embeddings are the rows of one table, of shape `(vocab_size, d_model)`. To embed a token, take the row that its id names.
# The paper then multiplies that row by $\sqrt{d_\text{model}}$, for a reason that we come to shortly.
#
# Take a vocabulary of just three words, and `d_model = 4`, so that the scale is 2. `hum` (*we*) has id 1. Row 1 is
# 1, 0.5, -0.5, 0, so `hum` becomes 2, 1, -1, 0. The sentence `hum dost hain` (*we friends are*) takes three such lookups.
#
# ![A table of three rows and four columns. The ids 1, 2, 0 pick its rows in that order, and each is doubled.](figure:embedding.a_lookup)
#
# A lookup is a matrix product in disguise. A one-hot vector times the table picks out one row, so an embedding is just a
# linear layer on one-hot vectors, without all the multiplying by zero.

# %%
table = torch.tensor([[0.5, -1.0, 0.0, 1.5], [1.0, 0.5, -0.5, 0.0], [-1.5, 0.0, 1.0, 0.5]])
print("one-hot @ table:", torch.tensor([0.0, 1.0, 0.0]) @ table)
print("row 1:          ", table[1])

# %% [markdown]
# ## Who fills in the table?
#
# Nobody does. It starts as random numbers, and it is a *parameter*: training nudges it, with all the other weights, in whichever
# direction makes the translations better. The *gradient* of each number says which way that is. PyTorch's `nn.Embedding` holds
# such a table as its `.weight`, and looks ids up when you call it.
#
# **Predict.** We look up the ids 1, 3 and 1 in a table of five rows, add up the result, and ask for gradients. Which rows get one?
#
# <details><summary>Answer</summary>
#
# Only rows 1 and 3, and row 1 gets twice as much, because it was used twice. A lookup teaches only the words that appear. So
# a rare word gets few lessons, which is one more reason for the subwords of lesson 01.
#
# </details>

# %%
lookup = nn.Embedding(5, 4)
lookup(torch.tensor([1, 3, 1])).sum().backward()
grid(lookup.weight.grad, rows=range(5), row_axis="id", title="the table's gradient")

# %% [markdown]
# ## Why multiply by the root of `d_model`?
#
# The paper gives no reason, but the sizes suggest one. In lesson 03 we add a second vector to each embedding, to say where the
# word stands. Its numbers lie between -1 and 1, with a typical size of 0.7. For the sum to tell both *what* and *where*,
# neither part may be much larger than the other.
#
# Weights usually start small. A common choice is random numbers with a *standard deviation*, or typical size, of
# $1/\sqrt{d_\text{model}}$. That suits the paper, which uses the same table again as the weights of its last layer. At a width
# of 512 it is 0.044, and the position would drown the word. Multiplying by $\sqrt{512} \approx 22.6$ brings the word up to 1.
#
# **Predict.** `nn.Embedding` does not start small: its standard deviation is 1. What happens if we scale that?
#
# <details><summary>Answer</summary>
#
# The word's numbers have a typical size of 22.6, about 32 times the position's. Now the word drowns the position. Nothing
# crashes, but the model starts out nearly blind to word order.
#
# </details>

# %%
large, small = nn.Embedding(1000, 512).weight, nn.Embedding(1000, 512).weight
nn.init.normal_(small, std=512**-0.5)
sizes = {"a position": 0.5**0.5, "small start": small.std().item(),
         "small start, scaled": 22.6 * small.std().item(), "PyTorch's start, scaled": 22.6 * large.std().item()}
bars(sizes, digits=2, marked=[2], width=420, title="Typical size of one number, at d_model = 512")

# %% [markdown]
# Here is what the next layer would see of one word in two different places. On the left, the two can hardly be told apart.
#
# ![Two plots of one word's vector at positions 0 and 3. With PyTorch's start the two lines lie on top of each other. With a small start they clearly differ.](figure:embedding.drowned_positions)
#
# So the scale and the small start belong together. You write the scale now. The whole model, in lesson 09, comes with the lines
# that make its tables start small.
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
# - `forward` takes ids of shape `(batch, time)`, and returns shape `(batch, time, d_model)`: their rows, times $\sqrt{d_\text{model}}$.
# - Treat every id alike, padding too. Every row that is used gets its gradient.
# - Leave `ids` unchanged. The module still works after `.to()` has moved it to a GPU or to another float dtype.
#
# For example, with the table above, the ids `[[1]]` give `[[[2, 1, -1, 0]]]`.

# %% exercise="TokenEmbedding"

# %% [markdown]
# Stuck? Run `hint("TokenEmbedding")` in a new cell. Each call tells you a little more.
#
# Here it is at the paper's width, with 37,000 tokens, on a batch of 64 sentences of 512 tokens. The table alone has about 19 million parameters.

# %%
full_size = TokenEmbedding(vocab_size=37_000, d_model=512)
batch = torch.randint(37_000, (64, 512))
print(tuple(batch.shape), "->", tuple(full_size(batch).shape))
print(f"{full_size.table.weight.numel():,} parameters")

# %% [markdown]
# ## Which words are alike?
#
# To see what a table has learnt, we need a measure of likeness. The *dot product* multiplies two vectors number by number, and
# adds up the results. It is large when they point the same way, 0 at right angles, and negative when they are opposed. It is
# also the heart of attention, in lesson 04.
#
# But a long vector gets large dot products just by being long. Its *length*, written $\lVert a \rVert$, is the root of the sum
# of its squares. Dividing by both lengths leaves the *cosine* of the angle between the two, which runs from -1 to 1:
#
# $$\cos(a, b) = \frac{a \cdot b}{\lVert a \rVert \, \lVert b \rVert}$$
#
# ![Four arrows from the origin. Coffee points almost the same way as tea, drink is much longer and a little further round, and Chennai is at right angles to tea.](figure:embedding.angles)
#
# In this made-up table, `tea` is (3, 4), which has length $\sqrt{9 + 16} = 5$.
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
# - Leave the token itself out. Remember that the other cosines may be negative.
# - No row is all zeros, no two cosines tie, and `k` is less than `vocab_size`.
# - Leave `table` unchanged. It may have any float dtype, and the result is on its device.
#
# For example, with the rows `tea`, `coffee`, `drink`, `Chennai`, asking for `token_id=0` and `k=2` gives `[1, 2]`. `norm` and `topk` may help.

# %% exercise="nearest_tokens"

# %% [markdown]
# ### Put your hands on it
#
# The explorer runs your `nearest_tokens` on a random table, and on that of a small translator which was trained on the course's phrasebook.
#
# **Predict, then try.** Which words will be nearest to `is` before training? And after? Type it in, and then try `tea`, `live` and `dost`.
#
# <details><summary>Answer</summary>
#
# Before training, any words at all. After it, look for words that do the same job in a sentence, such as `are` and `am`.
# Nobody told the model that they are related: it helped to treat them alike. Expect some odd neighbours too. This model
# knows only about a hundred English words, and learnt no more about them than translating needed.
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
embed.load_state_dict({"table.weight": learnt}, strict=False)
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
# To test that, turn the whole table to a random new orientation. It scrambles every column, but keeps every angle, so the
# neighbours stay the same.

# %%
rotation = torch.linalg.qr(torch.randn(64, 64, generator=torch.Generator().manual_seed(0))).Q
for name, rows in [("as trained", learnt), ("turned", learnt @ rotation)]:
    are = trained.source.tokens.index("are")
    neighbours = [trained.source.tokens[index] for index in nearest_tokens(rows, are, k=3)]
    print(f"{name:11} 'are' begins {rows[are, :3].numpy().round(2)}, and is nearest to {neighbours}")

# %% [markdown]
# ## In your own words
#
# "The dog bit the man" and "The man bit the dog" go through your `TokenEmbedding`. So do "river bank" and "savings bank". In three
# or four sentences, say what vector `dog` and `bank` get in each case, and which two things an embedding therefore cannot tell the model.

# %% [markdown] role="written" id="what-an-embedding-lacks"
# The lookup depends on the id alone, so `dog` gets the same vector in both sentences, and `bank` gets the same vector in both
# phrases. The vector does not say where the word stands, so it cannot say who bit whom. Nor does it depend on the words around
# it, so one row must serve for every sense of `bank`. Positions and attention must supply those two things.
#
# **Rubric.**
#
# - Says that `dog` gets the same vector in both sentences, and `bank` the same vector in both phrases.
# - Says that an embedding cannot tell the model where a word stands.
# - Says that an embedding cannot tell the model a word's context, or which of its senses is meant.

# %% [markdown]
# ## Recap
#
# - An embedding is **one learnt row of a table** for each token: `(batch, time)` becomes `(batch, time, d_model)`.
# - The rows are multiplied by $\sqrt{d_\text{model}}$, and should start small, so that words and positions are of like size.
# - The cosine measures likeness. Meaning lies in directions, not in single columns.
# - The source and the target each have a table, unless they share one vocabulary.
#
# **In PyTorch,** `nn.Embedding` is the lookup alone. It does not scale, and it starts at a standard deviation of 1. Its
# `padding_idx` option keeps one row from learning, which we don't need: lesson 05 hides the padding instead.
# `torch.cosine_similarity` gives cosines.
#
# **To hand in:** save this notebook, and submit `02_embedding.ipynb`.
#
# **Next:** lesson 03 tells the model where each word stands.
