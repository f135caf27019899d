# %% [markdown] builds="A decoder layer that reads the source" minutes=50
# # 08. Cross-attention
#
# *About 50 minutes. You write `cross_attend` and `DecoderLayer`.*
#
# ![The Transformer, with the decoder's cross-attention and its Add & Norm lit.](diagram:cross_attention,cross_norm)
#
# The encoder reads English, and the decoder reads the Hindi that it has written. In your code, the two have
# not yet met. This lesson builds the green arrow between them, and with it the whole decoder layer. A model with
# both halves is called an *encoder-decoder*.

# %% role="setup"
import torch
from torch import Tensor, nn

import translator
from autograder import check, hint
from course import begin
from explorers import explore_attention, explore_padded_batch
from explorers.tracing import trace
from figures import grid, row

pieces = begin("08_cross_attention")
attention, MultiHeadAttention = pieces.attention, pieces.MultiHeadAttention
padding_mask, decoder_mask = pieces.padding_mask, pieces.decoder_mask
AddNorm, FeedForward = pieces.AddNorm, pieces.FeedForward

# %% [markdown]
# ## The problem: a decoder that cannot read the source
#
# "We are friends" is `hum dost hain` in Hindi, word for word *we friends are*. The trained translator that comes with the course
# knows that. Let's cut its green arrow, by zeroing the weights that carry the English across.
#
# **Predict, then run.** How will it translate three different sentences?
#
# <details><summary>Answer</summary>
#
# The same words every time. They may well be Hindi, but the decoder has only its own output to read.
#
# </details>

# %%
hindi, cut = translator.load("hindi"), translator.load("hindi")
for layer in cut.model.decoder.layers:
    nn.init.zeros_(layer.cross_attention.v_proj.weight)
english = ["We are friends", "They are students", "She went home"]
for name, each in {"with the arrow": hindi, "without it": cut}.items():
    for line, roman in zip(english, each.translate(english), strict=True):
        print(f"{name:16}{line:19}{roman:24} {each.doubt(line, roman)}")

# %% [markdown]
# The English is waiting in the *memory* that you made in lesson 07: the encoder's result, with one vector for each source word.
# For our sentence, at the paper's width, that is 3 x 512. The decoder holds `<start> hum dost hain`, which is 4 x 512.
#
# Could we just add the two? Three rows don't fit four. Besides, the two languages put their words in different orders:
#
# ![We are friends above hum dost hain, and I live in Chennai above its Telugu. In both, the arrows between matching words cross.](figure:cross_attention.words_do_not_line_up)
#
# Could we average the memory into one vector? That fits, but then a long sentence must fit into the space of one word, and
# every position gets the same summary. What we want is for **each position to fetch the source words that it needs**, wherever they stand.
#
# You have a tool for that. Attention never required its queries and keys to come from the same sentence.
#
# | | Queries come from | Keys and values come from |
# |---|---|---|
# | The encoder's self-attention | the source | the source |
# | The decoder's masked self-attention | the target | the target |
# | **Cross-attention** | **the target** | **the memory** |
#
# ## One row by hand
#
# Here are made-up queries, keys and values for one small head, as they leave their projections.
#
# ![Four queries, for start, hum, dost and hain. Three keys and three values, for We, are and friends. The query of hum is 1, 0, 2, 0.](figure:cross_attention.who_asks_and_who_answers)
#
# Take the row for `hum`. It must predict the next word, so its query, (1, 0, 2, 0), asks something like "we are *what*?"
# The steps are those of lesson 04. The keys are 4 wide, so we divide by √4 = 2.
#
# | | We | are | friends | sum |
# |---|---|---|---|---|
# | query · key | 2 | 0 | 4 | |
# | score | 1 | 0 | 2 | |
# | exp(score) | 2.72 | 1 | 7.39 | 11.11 |
# | weight | 0.24 | 0.09 | **0.67** | 1 |
# | weight × value | (0.24, 0) | (0, 0.09) | (1.34, 0.67) | **(1.58, 0.76)** |
#
# The result is mostly the value of "friends". A Hindi position now holds information from the English.
#
# ## The whole matrix
#
# **Predict, then run.** There are four queries, and three keys and values. What shape are the weights? How many rows has the output?
#
# <details><summary>Answer</summary>
#
# The weights are 4 x 3, and the output has four rows: one for each query.
#
# </details>

# %%
query = torch.tensor([[3.0, 1, 0, 0], [1, 0, 2, 0], [1, 2, 0, 0], [0, 0, 0, 2]])  # <start> hum dost hain
key = torch.tensor([[2.0, 0, 0, 1], [0, 2, 0, 1], [0, 0, 2, 1]])  # We are friends
value = torch.tensor([[1.0, 0], [0, 1], [2, 1]])
output, weights = attention(query, key, value)
print("weights:", tuple(weights.shape), " output:", tuple(output.shape), " the row for hum:", output[1])

# %% [markdown]
# ![The weights, four by three, times the three values give four outputs. The row for hum is 0.24, 0.09, 0.67, and its output is 1.58, 0.76.](figure:cross_attention.four_by_three)
#
# That product sums over the source's positions, so their number is gone from the result. Whether the English has three words or three hundred, the decoder keeps its shape.
#
# **Spot the error.** "The information is in the encoder, so the encoder supplies the queries. We get one vector for each English word."
#
# <details><summary>Answer</summary>
#
# The side that *needs* information asks, and the side that has it supplies keys and values. The output is an update that Add & Norm
# adds to the decoder's four rows, so it must have four rows too. Beware: when both sentences have the same length, this
# mistake runs without any error. Always test with different lengths.
#
# </details>
#
# ## Which mask?
#
# A mask is about the keys, and here the keys are English words. The whole English sentence is known before we write anything, so it
# has no future to hide. A causal mask would do harm: it would stop `hum`, in row 1, from reading "friends", in column 2. But in a batch the
# source has padding, and that must be blocked.
#
# ![Two masks. Self-attention's is square and blocks everything above the diagonal. Cross-attention's is four by five, and blocks only the two columns of source padding.](figure:cross_attention.two_masks)
#
# **Spot the error.** "The encoder has masked the padding already, so cross-attention needs no mask."
#
# <details><summary>Answer</summary>
#
# The encoder's mask stopped other words from *reading* the padding. It removed no rows. The memory still has a vector at each
# padded position, and those would get weight like any others.
#
# </details>
#
# See for yourself. Here "We are friends" shares a batch with longer sentences. Turn the padding mask off, and look through the heads.

# %%
explore_padded_batch(kind="cross")

# %% [markdown]
# ## Exercise 1: `cross_attend`
#
# *About 10 minutes.*
#
# Let each target position read the source's real words. `attend` is a ready-made `MultiHeadAttention` from lesson 06.
# `attend(x, context, mask)` takes its queries from `x` and its keys and values from `context`, adds a mask of `0` and `-inf` to
# the scores, and returns `(output, weights)`. You decide what it reads, and what it must not read.
#
# | | Shape | What it is |
# |---|---|---|
# | `x` | `(batch, target, d_model)` | The decoder's vectors |
# | `memory` | `(batch, source, d_model)` | The encoder's result |
# | `source_ids` | `(batch, source)` | The ids from which the memory was made |
# | the output | `(batch, target, d_model)` | One row for each target position |
# | the weights | `(batch, heads, target, source)` | Exactly 0 on the source's padding |
#
# - Return the pair `(output, weights)`.
# - Every real source token can be read from every target position. `pad_id` need not be 0, and padding may stand anywhere.
# - It works on any device, and in the float dtype of `x`. Leave the inputs unchanged, and let gradients through.
#
# For example, with four target positions, `source_ids=[[4, 5, 0]]` and `pad_id=0`, each head's weights are 4 x 3, and their last column is 0.
#
# Stuck? Run `hint("cross_attend")` in a new cell. Each call tells you a little more.

# %% exercise="cross_attend"

# %% [markdown]
# ### Your function on "We are friends"
#
# Let's give it real vectors. The trained translator has two decoder layers, numbered 0 and 1. `trace` runs it once, and keeps what went into each
# box. We take the `x` and the `memory` that reached layer 1, and hand them to your function.
#
# **Predict, then run.** `hum` means *we*. Which English word will the row for `hum` look at most?
#
# <details><summary>Answer</summary>
#
# "friends", and not "We". A position's job is to predict the *next* word, so it looks up what it is about to write. It is the
# row for `<start>` that looks at "We". Nobody told the model which words match. It learnt that from whole sentences.
#
# </details>

# %%
source = torch.tensor([[*hindi.source.encode("We are friends"), hindi.pad_id]])
target = torch.tensor([[hindi.bos_id, *hindi.target.encode("hum dost hain")]])
x, memory, _ = trace(hindi.model, source, target)["decoder.layers.1.cross_attention"].inputs
output, weights = cross_attend(hindi.model.decoder.layers[1].cross_attention, x, memory, source, hindi.pad_id)
row(grid(weights[0].mean(dim=0), ["<start>", "hum", "dost", "hain"], ["We", "are", "friends", "<pad>"],
         title="your weights, averaged over the heads", row_axis="query", colour="green", limit=1),
    grid([["hum"], ["dost"], ["hain"], ["<end>"]], title="must predict"))

# %% [markdown]
# ## The decoder layer
#
# A decoder layer has three sublayers: cross-attention, a feed-forward network and masked self-attention. Each is followed
# by its own Add & Norm. The two attentions are separate modules, because reading Hindi and reading English need different weights.
#
# **Work it out.** In which order should they run? To ask the source a useful question, a position must know how far the
# translation has got. And the feed-forward network can work only on what a position has already collected.
#
# <details><summary>Answer, with the wiring</summary>
#
# Self-attention comes first, so the queries of cross-attention are made from the result of the first Add & Norm. The feed-forward network comes last.
#
# ![x goes through self_attention, self_norm, cross_attention, cross_norm, feed_forward and feed_forward_norm. A residual connection carries each sublayer's own input to the norm after it.](figure:cross_attention.three_sublayers)
#
# </details>
#
# ## Exercise 2: `DecoderLayer`
#
# *About 20 minutes.*
#
# - Weights are loaded by name. `self_attention` and `cross_attention` are each a `MultiHeadAttention`, and `feed_forward` is a `FeedForward`
#   with its usual ReLU. `self_norm`, `cross_norm` and `feed_forward_norm` are each an `AddNorm`. They share no parameters, and the layer has no others.
# - They are made as `MultiHeadAttention(d_model, heads)`, `FeedForward(d_model, d_ff)` and `AddNorm(d_model, dropout)`. An `AddNorm` is called on `(x, update)`.
# - Each sublayer has a residual connection, as in lesson 07. Each `AddNorm` is made with `dropout`, and there is no other dropout.
# - `x` is `(batch, target, d_model)`, and `memory` is `(batch, source, d_model)`. Return one tensor in the shape of `x`, without the attention weights.
# - Both masks arrive ready-made: `self_mask` is `(batch, 1, target, target)`, and `memory_mask` is `(batch, 1, 1, source)`. So you don't need
#   `cross_attend` here. Call each module itself, and not its `.forward`, which the explorers cannot see.
# - As always: any device and float dtype, inputs unchanged, gradients passed, and nothing kept between calls. PyTorch's own Transformer layers are not allowed.
#
# For example, `DecoderLayer(512, 8, 2048, 0.1)` takes an `x` of `(1, 4, 512)` and a memory of `(1, 3, 512)`, and returns `(1, 4, 512)`.

# %% exercise="DecoderLayer"

# %% [markdown]
# ### What can reach what?
#
# Gradients can test the wiring of a whole layer. Where an input cannot reach an output, the gradient between them is
# exactly 0. `jacobian` computes it for every such pair.
#
# **Predict, then run.** Which target words, and which source words, can affect the output at `hum`?
#
# <details><summary>Answer</summary>
#
# `<start>` and `hum` itself, and all three English words. Not `dost`, not `hain`, and not the padding.
#
# </details>

# %%
layer, words = DecoderLayer(8, 2, 16, dropout=0.0), ["<start>", "hum", "dost", "hain"]
masks = decoder_mask(torch.tensor([[1, 4, 5, 6]]), 0), padding_mask(torch.tensor([[4, 5, 6, 0]]), 0)
vectors = torch.randn(1, 4, 8), torch.randn(1, 4, 8)  # x and memory
gradients = torch.autograd.functional.jacobian(lambda x, memory: layer(x, memory, *masks), vectors)
by_target, by_source = (each.abs().sum(dim=(0, 2, 3, 5)) > 0 for each in gradients)  # (output, input)
row(grid(by_target, words, words, row_axis="output", column_axis="from the target"),
    grid(by_source, words, ["We", "are", "friends", "<pad>"], column_axis="from the source", colour="purple"),
    gap=40, title="1 where your layer lets an input reach an output")

# %% [markdown]
# ### Your layer in a real translator
#
# This explorer runs the trained model with your `DecoderLayer`. "I live in Chennai" is
# `nenu chennai lo nivasistaanu` in Telugu, word for word *I Chennai in live*.
#
# Find a head that follows the English backwards, from "Chennai" through "in" to "live". Not every head has a pattern that we can name. Then
# switch between the three kinds of attention, and watch which language stands on which axis.

# %%
explore_attention(model=DecoderLayer, language="telugu", kind="cross", layer=1, head="all")

# %% [markdown]
# ## In your own words
#
# A source of 7 tokens, of which the last 2 are padding, meets a decoder input of 5 tokens. In three or four sentences, say where
# cross-attention's queries, keys and values come from, what shapes one head's weights and the whole output have, and which weights are 0. It has no causal mask, so why can no position read its label through it?

# %% [markdown] role="written" id="who-asks-and-what-is-masked"
# The queries come from the decoder's 5 positions, and the keys and values from the memory's 7. So one head's weights are 5 x 7, and
# the output is 5 x d_model: a row for each query. The last two columns are 0, because the memory still has rows for the padding.
# Nothing leaks, because the memory is made from the source alone, which is all known when we translate, and each query is made
# from the target only up to its own position.
#
# **Rubric.**
#
# - Says that the queries come from the decoder, and the keys and values from the encoder's memory.
# - Says that one head's weights are 5 x 7, and that the whole output is 5 x d_model.
# - Says that the weights that are 0 are the last two columns, those of the source's padding.
# - Says that no label leaks through cross-attention because the memory is made from the source alone.

# %% [markdown]
# ## Recap
#
# - Cross-attention, which the paper calls *encoder-decoder attention*, has **queries from the decoder, and keys and values from the memory**.
# - Its weights are target by source. It gives one output for each target position.
# - It blocks the source's padding, and has no causal mask.
# - A decoder layer is masked self-attention, cross-attention and feed-forward, each with its own Add & Norm.
#
# **In PyTorch,** your layer is `nn.TransformerDecoderLayer(d_model, heads, d_ff, dropout, batch_first=True)`. With the same weights, it
# gives the same results in eval mode. In training it also drops attention weights and the feed-forward network's hidden values. Take care with the names of its masks:
#
# | To block | Yours | PyTorch's |
# |---|---|---|
# | The future | `self_mask` | `tgt_mask`, of shape `(target, target)` |
# | The target's padding | `self_mask` | `tgt_key_padding_mask`, of shape `(batch, target)` |
# | The source's padding | `memory_mask` | `memory_key_padding_mask`, of shape `(batch, source)`. Its `memory_mask` is another, rarely needed mask. |

# %%
layers = {"yours": DecoderLayer(512, 8, 2048, 0.1), "PyTorch's": nn.TransformerDecoderLayer(512, 8, 2048, 0.1)}
for name, layer in layers.items():
    print(f"{name:10} {sum(parameter.numel() for parameter in layer.parameters()):,} parameters")

# %% [markdown]
# **To hand in:** save this notebook, and submit `08_cross_attention.ipynb`.
