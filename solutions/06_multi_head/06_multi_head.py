# %% [markdown] builds="Splitting into heads, and merging them" minutes=60
# # 06. Multi-head attention
#
# *About an hour. You write `split_heads`, `merge_heads` and `MultiHeadAttention`.*
#
# ![The Transformer, with its three attention boxes lit.](diagram:attention)
#
# Your `attention` lets each word ask one question. Most words have several. Today you run several attentions side by
# side, and wrap them in the module that fills all three lit boxes.

# %% role="setup"
import torch
from torch import Tensor, nn

import translator
from autograder import check, hint
from course import begin
from explorers import explore_attention
from figures import grid, row

pieces = begin("06_multi_head")
attention, causal_mask = pieces.attention, pieces.causal_mask

# %% [markdown]
# ## The problem: two questions, one mean
#
# In "dog bites man", the word `bites` needs to know two things: who bites, and who is bitten. But its query gets one row of
# weights, and its output is one weighted mean. If it wants both neighbours, it must give each about half.
#
# Here are some invented numbers. The keys say where a word stands, and the values say only which word it is.

# %%
query = torch.tensor([[2.0, 0, 0, 2]])                              # bites asks for both neighbours
key = torch.tensor([[3.0, 0, 0, 0], [0, 3, 3, 0], [0, 0, 0, 3]])    # first, second, third
value = torch.tensor([[1.0, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1]])  # dog, bites, man
print("dog bites man:", attention(query, key, value)[0])
print("man bites dog:", attention(query, key, value.flip(0))[0])

# %% [markdown]
# ![In both dog bites man and man bites dog, bites gives each neighbour a weight of 0.49, and its output is 0.49 in all four columns.](figure:multi_head.one_head_blurs)
#
# Half a dog and half a man, both times. The mean has lost who did what. Wider vectors would not give `bites` a second
# row of weights: however many columns the values have, **all of them are mixed by the same weights**.
#
# ## One row by hand
#
# So let different columns have different weights. Cut the queries, keys and values into a left and a right half, and run attention on each half
# alone. Each of these small attentions is called a *head*, and together they are *multi-head attention*. A head's width is `d_head = d_model // heads`, here 2.
#
# ![The same queries, keys and values, each of four columns. Head 0 owns the left two columns, and head 1 the right two.](figure:multi_head.cut_in_two)
#
# The query of `bites` was 2, 0, 0, 2. Head 0 gets (2, 0), and head 1 gets (0, 2). A head's dot product has only two terms, so we
# divide by $\sqrt{2}$: the $d_k$ of lesson 04 is `d_head`, not `d_model`.
#
# | | | `dog` | `bites` | `man` | output |
# |---|---|---|---|---|---|
# | **head 0** | key | (3, 0) | (0, 3) | (0, 0) | |
# | | score | 4.24 | 0 | 0 | |
# | | weight | **0.97** | 0.01 | 0.01 | |
# | | value | (1, 0) | (0, 0) | (0, 1) | **(0.97, 0.01)** |
# | **head 1** | key | (0, 0) | (3, 0) | (0, 3) | |
# | | score | 0 | 0 | 4.24 | |
# | | weight | 0.01 | 0.01 | **0.97** | |
# | | value | (1, 0) | (0, 0) | (0, 1) | **(0.01, 0.97)** |
#
# Each head has its own softmax, and so its own total weight of one. Put the two outputs side by side, and `bites` holds
# 0.97, 0.01, 0.01, 0.97. The left half says that a dog bites, and the right half that a man is bitten.
#
# ![The weights of both heads for all three words. Head 0 looks at the word before, and head 1 at the word after. Their outputs stand side by side, one row for each word.](figure:multi_head.two_heads_at_work)
#
# **Predict, then run.** What will `bites` hold in "man bites dog"?
#
# <details><summary>Answer</summary>
#
# 0.01, 0.97, 0.97, 0.01. The weights are as before, but now head 0 finds `man`, and head 1 finds `dog`. The same numbers
# went in as for one head, and this time the two sentences differ.
#
# </details>

# %%
query = torch.tensor([[2.0, 0, 0, 2]])
key = torch.tensor([[3.0, 0, 0, 0], [0, 3, 3, 0], [0, 0, 0, 3]])
value = torch.tensor([[1.0, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 1]])
for sentence, v in [("dog bites man:", value), ("man bites dog:", value.flip(0))]:
    left, _ = attention(query[:, :2], key[:, :2], v[:, :2])
    right, _ = attention(query[:, 2:], key[:, 2:], v[:, 2:])
    print(sentence, torch.cat([left, right], dim=-1))

# %% [markdown]
# ## All heads at once
#
# That cell called `attention` once for each head. The paper has 8 heads, and a GPU does one large job faster than eight small ones.
# Your `attention` works on the last two axes, and repeats itself over any that come before. So we make the heads an axis:
#
# `(batch, time, d_model)` → `(batch, heads, time, d_head)`
#
# **Predict.** Below, the first digit of a number is its token, and the second is its column. `x` has shape `(1, 3, 4)`. Does
# `x.reshape(1, 2, 3, 2)` give each of two heads its own columns?
#
# ![The numbers 10 to 13, 20 to 23 and 30 to 33 are the rows of We, are and friends. Head 0 should get the two left columns of every row.](figure:multi_head.numbered)
#
# <details><summary>Answer</summary>
#
# No. A reshape keeps the numbers in reading order, so head 0 gets the first six: all of `We`, and half of `are`. The shape is
# right, and nothing raises an error. But a row now holds a piece of the wrong token, so even a correct causal mask lets the future leak.
#
# ![What we want, beside what a reshape alone gives. After the reshape, four of the six rows hold numbers from another token.](figure:multi_head.reshape_alone_fails)
#
# </details>

# %% [markdown]
# ## Exercise 1: `split_heads`
#
# *About 10 minutes.*
#
# - `x` has shape `(batch, time, d_model)`, and `heads` divides `d_model`. Return shape `(batch, heads, time, d_head)`.
# - Head 0 owns the first `d_head` columns of every token, head 1 the next `d_head`, and so on.
# - In all three exercises, leave the inputs unchanged, let gradients through, and keep the inputs' device and float dtype.
#
# For example, `[[[10, 11, 12, 13], [20, 21, 22, 23]]]` with 2 heads gives `[[10, 11], [20, 21]]` to head 0, and `[[12, 13], [22, 23]]` to head 1.

# %% exercise="split_heads"

# %% [markdown]
# Stuck? Run `hint("split_heads")` in a new cell. Each call tells you a little more.
#
# ## Exercise 2: `merge_heads`
#
# *About 5 minutes.*
#
# After attention, the rest of the model wants one vector for each token again. The paper calls this step *Concat*, for "concatenate".
#
# ![The two heads' rows for We, are and friends are put side by side, which gives back the rows 10 to 13, 20 to 23 and 30 to 33.](figure:multi_head.there_and_back)
#
# - `x` has shape `(batch, heads, time, d_head)`. Return shape `(batch, time, heads * d_head)`.
# - It undoes `split_heads` exactly: a token's row is its row in head 0, then its row in head 1, and so on.
#
# For example, the heads `[[10, 11], [20, 21]]` and `[[12, 13], [22, 23]]` give `[[[10, 11, 12, 13], [20, 21, 22, 23]]]`.

# %% exercise="merge_heads"

# %% [markdown]
# Each can be done with two operations (lesson 00): a `reshape` cuts one axis in two or joins two neighbours, and a
# `transpose` swaps two axes. Here are your functions, one after the other.

# %%
x = torch.tensor([[[10.0, 11, 12, 13], [20, 21, 22, 23], [30, 31, 32, 33]]])  # (1, 3, 4)
in_heads = split_heads(x, heads=2)
print("split: ", in_heads.int().tolist())
print("merged:", merge_heads(in_heads).int().tolist())

# %% [markdown]
# ## Four projections
#
# We chose those queries, keys and values by hand. The model makes them from the words' vectors with three learnt linear layers, called
# *projections*. `nn.Linear(m, n)` is such a layer: each of its `n` outputs is a weighted sum of all `m` inputs, plus a learnt number, the *bias*.
#
# Each head needs its own three projections, from `d_model` to `d_head`. Put those of all the heads side by side, and they make three
# layers from `d_model` to `d_model`.
#
# **Spot the error.** "With 8 heads, each head sees one eighth of the embedding."
#
# <details><summary>Answer</summary>
#
# Each head sees all of it. We split the *result* of the projection, and every column of that is made from the whole vector.
# A head reads everything, and learns what to keep.
#
# ![All four numbers of a word's vector are joined to both of head 0's query columns, and to both of head 1's.](figure:multi_head.every_head_reads_everything)
#
# </details>

# %% [markdown]
# Each head's result fills only `d_head` columns. A fourth projection, $W^O$, mixes the results, so that any head can write to any
# column of the output. This is the paper's formula, with the biases left out:
#
# $$\text{head}_i = \text{Attention}(XW_i^Q,\; CW_i^K,\; CW_i^V), \qquad \text{output} = \text{Concat}(\text{head}_0, \text{head}_1, \ldots)\, W^O$$
#
# $X$ holds the words that ask, and $C$ the *context* that they read. For self-attention, we pass the same tensor twice. In lesson 08,
# `x` will be the Hindi and `context` the English.
#
# ## Exercise 3: `MultiHeadAttention`
#
# *About 20 minutes.*
#
# Turn that formula into a *module*: a class that stores its layers on `self` in `__init__`, and uses them in `forward`. The formula is written one head at a time: try to compute all heads at once.
#
# - In `__init__`, make four separate `nn.Linear(d_model, d_model)`, each with its bias. Name them `q_proj`, `k_proj`, `v_proj` and
#   `out_proj`, because trained weights are loaded by name. There are no other parameters.
# - `x` has shape `(batch, query, d_model)`, and `context` has shape `(batch, key, d_model)`. Their lengths may differ.
# - `mask` is `None`, or an additive mask as in lesson 05. It already broadcasts to `(batch, heads, query, key)`, and blocks no whole row.
# - Return `(output, weights)`, with shapes `(batch, query, d_model)` and `(batch, heads, query, key)`. Each head keeps its own weights.
# - Apply nothing that is not in the formula, except the mask and the biases. Add no dropout (lesson 07).
# - Use your own `attention`. PyTorch's built-in attention is not allowed.
#
# For example, if all four projections left their input as it was, `MultiHeadAttention(4, 2)` with `x = [[[2, 0, 0, 2]]]` and our three keys as
# the context would give the weights `[0.97, 0.01, 0.01]` in head 0, and `[0.01, 0.01, 0.97]` in head 1.
#
# <details><summary>I don't know where to start: show me the steps and their shapes</summary>
#
# These are the paper's sizes, for four positions that read three.
#
# ![x of shape 1, 4, 512 goes through q_proj, and a context of 1, 3, 512 through k_proj and v_proj. Each is split into 8 heads of width 64. Attention gives 1, 8, 4, 64, and merge_heads and out_proj give 1, 4, 512.](figure:multi_head.the_whole_module)
#
# </details>

# %% exercise="MultiHeadAttention"

# %% [markdown]
# **Predict, then run.** With `d_model = 512`, how many more parameters do 8 heads have than one?
#
# <details><summary>Answer</summary>
#
# None. There are always four projections of 512 x 512, with 512 biases each: 1,050,624 numbers. More heads means narrower heads. What grows is
# the number of attention weights, since each head has a whole table of them. And a very narrow head has few numbers with which to
# separate the keys, so more is not always better. The paper chooses 8 heads of width 64.
#
# </details>

# %%
x = torch.randn(1, 4, 512)
for heads in (1, 8, 64):
    attend = MultiHeadAttention(512, heads)
    count = sum(parameter.numel() for parameter in attend.parameters())
    print(f"heads={heads:<2}  {count:,} parameters, and weights of shape {tuple(attend(x, x)[1].shape)}")

# %% [markdown]
# ## Your heads on "We are friends"
#
# The course comes with a small trained translator. A module's *state dict* holds its parameters by name. Saved in a file, it is a
# *checkpoint*. Your names are the same
# as the translator's. So its first masked self-attention can be loaded into your class. The input is `<start> hum dost hain`, word for
# word *we friends are*.

# %%
hindi = translator.load("hindi")
model, words = hindi.model, ["<start>", "hum", "dost", "hain"]
ids = torch.tensor([[hindi.bos_id, *hindi.target.encode("hum dost hain")]])
x = model.positions(model.target_embedding(ids))  # (1, 4, d_model)
attend = MultiHeadAttention(model.config.d_model, model.config.heads)
attend.load_state_dict(attend.state_dict() | model.decoder.layers[0].self_attention.state_dict())
output, weights = attend(x, x, causal_mask(4))
row(*(grid(head, None if h else words, words, title=f"head {h}", colour="green", limit=1, digits=1)
      for h, head in enumerate(weights[0])))

# %% [markdown]
# All heads use one mask, and each divides its weight in its own way. Nobody gave the heads their jobs. They began with different random
# numbers, and training did the rest. Don't expect each to have a simple description, such as "the word before": many have none.
#
# ### Try it
#
# The explorer puts your class in *every* attention box of the translator. It opens where the Hindi reads the English. Try each kind of
# attention and each layer, and a longer sentence, such as "I live in Chennai". Click a cell for its arithmetic.
#
# **Predict, then try.** Switch to `masked`. One row is the same in every head of every layer, for any sentence. Which?
#
# <details><summary>Answer</summary>
#
# The first. `<start>` may look only at itself, so every head gives it a weight of 1. The heads' *outputs* for that row still differ,
# because each has its own values.
#
# </details>

# %%
explore_attention(model=MultiHeadAttention, kind="cross", head="all")

# %% [markdown]
# ## In your own words
#
# A friend says: "Eight heads of width 64 have the same parameters as one head of width 512, so they can do nothing more. In fact they do
# less, since each sees only an eighth of the word." Answer both claims in three or four sentences, and say what `out_proj` is for.

# %% [markdown] role="written" id="why-several-heads"
# One head has one softmax for each query, so all 512 columns of the values are mixed by the same weights. Eight heads have eight
# rows of weights, so a word can fetch different things from different places, and keep them apart. No head sees only a slice of the word:
# the projections read the whole vector, and it is their result that is split. `out_proj` then mixes the heads' outputs, which
# would otherwise stay in their own columns.
#
# **Rubric.**
#
# - Says that each head has its own attention weights, so several heads can fetch from different places.
# - Says that every head reads the whole word, because the split comes after the projection.
# - Says that `out_proj` mixes the heads' outputs.

# %% [markdown]
# ## Recap
#
# - One attention gives a word one weighted mean. **Each head has its own weights**, for the same number of parameters.
# - Project, split, attend, merge, and project again. The projections come first, so every head reads the whole vector.
# - Splitting takes a reshape *and* a transpose. A reshape alone has the right shape and the wrong numbers.
# - The scores are divided by the square root of `d_head`.
#
# **In PyTorch,** this is `nn.MultiheadAttention`. Its conventions differ:
#
# | | Yours | `nn.MultiheadAttention` |
# |---|---|---|
# | Axes | batch first | time first, unless `batch_first=True` |
# | Inputs | `x, context` | three, for the queries, keys and values |
# | Projections | `q_proj`, `k_proj`, `v_proj` | stacked in one `in_proj_weight` and one `in_proj_bias` |
# | Weights | one table for each head | their mean, unless `average_attn_weights=False` |

# %%
mine, theirs = MultiHeadAttention(512, 8), nn.MultiheadAttention(512, 8, batch_first=True)
three = (mine.q_proj, mine.k_proj, mine.v_proj)
theirs.in_proj_weight.data = torch.cat([each.weight.data for each in three])
theirs.in_proj_bias.data = torch.cat([each.bias.data for each in three])
theirs.out_proj.load_state_dict(mine.out_proj.state_dict())
x, context = torch.randn(1, 4, 512), torch.randn(1, 3, 512)
print("The same output:", torch.allclose(mine(x, context)[0], theirs(x, context, context)[0], atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `06_multi_head.ipynb`.
