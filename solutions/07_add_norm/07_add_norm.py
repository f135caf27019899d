# %% [markdown] builds="Layer norm, the skip, and an encoder layer" minutes=75
# # 07. Add, norm and feed-forward
#
# *About 75 minutes. You write `LayerNorm`, `AddNorm`, `FeedForward` and `EncoderLayer`.*
#
# ![The Transformer, with its five Add & Norm boxes and its two feed-forward boxes lit.](diagram:add_norm,encoder_feed_forward,feed_forward)
#
# One round of attention lets a word read its neighbours. With a second, it can read what *they* have found out, and the paper has six.
# But attention alone stacks badly. Today you build the small boxes that make depth work, and finish your first whole layer.

# %% role="setup"
from collections.abc import Callable

import torch
from torch import Tensor, nn

import translator
from autograder import check, hint
from course import begin
from explorers import explore_decoder
from figures import grid, lines, row

pieces = begin("07_add_norm")
MultiHeadAttention, padding_mask = pieces.MultiHeadAttention, pieces.padding_mask

# %% [markdown]
# ## The problem: the words melt together
#
# **Predict, then run.** Three different word vectors go through two untrained attentions, one after the other. How different are they afterwards?
#
# <details><summary>Answer</summary>
#
# They are all but identical. Attention replaces each word by a mean over all the words. Means of the same things are
# alike, and means of those are more alike still.
#
# </details>

# %%
torch.manual_seed(0)
words, start = ["We", "are", "friends"], torch.randn(1, 3, 64)
first, second = MultiHeadAttention(64, 4), MultiHeadAttention(64, 4)
x = start
for attend in (first, second):
    x = attend(x, x)[0]
row(grid(start[0, :, :4], words, title="before", limit=2), "-> attention,\ntwice",
    grid(x[0, :, :4], title="after", limit=2), caption="The first 4 of 64 columns.")

# %% [markdown]
# Which word was which is lost, and every later layer would get three copies of one vector.
#
# ## Add: keep what you had
#
# The cure is one plus sign. A box such as attention is called a *sublayer*. Don't let its output replace `x`. Treat the output as an
# *update*, and add it:
#
# $$x \leftarrow x + \text{Sublayer}(x)$$
#
# ![The vector 1, 0, 3, 5 goes both through a sublayer and round it. It is added to the update 0, 1, 4, 2, which gives 1, 1, 7, 7.](figure:add_norm.the_skip)
#
# The path round the sublayer is a *skip*, or *residual connection*. It is why every box keeps the width `d_model`: the two must match to be added.

# %%
x = start
for attend in (first, second):
    x = x + attend(x, x)[0]
row(grid(start[0, :, :4], words, title="before", limit=2), "-> with skips", grid(x[0, :, :4], title="after", limit=2))

# %% [markdown]
# Each word is still itself, with something added. A sublayer with nothing useful to say can give zeros, and do no harm.
#
# The skip helps on the way back, too. In training, the gradient is multiplied by the slope of each step that it passes. Through six steps
# of slope 0.1, a millionth is left. But the slope of $x + f(x)$ is $1 + f'(x)$, and that 1 carries the gradient down to the first layer.
#
# ## Norm: keep the size steady
#
# Now there is a new trouble: sums grow. The paper's decoder has 18 sublayers. Here, a random linear map stands in for each.

# %%
torch.manual_seed(0)
sublayers, sizes = [nn.Linear(64, 64) for _ in range(18)], {}
for name, tidy in [("add", nn.Identity()), ("add, then norm", nn.LayerNorm(64))]:
    xs = [start]
    for sublayer in sublayers:
        xs.append(tidy(xs[-1] + sublayer(xs[-1])))
    sizes[name] = torch.stack([x.std() for x in xs])
lines(sizes, x_axis="sublayers passed", y_axis="typical size of a number", size=(440, 180))

# %% [markdown]
# Vectors ten times as large give attention scores a hundred times as large, and lesson 04 showed what that does to softmax. So after each
# sum we bring every vector back to a standard size. This is *layer normalisation*, the flat line above.
#
# ### One row by hand
#
# Take the sum from before. Its *variance* is the mean of the squared distances from its mean. The root of that says how far the numbers spread.
#
# | | | | | | mean |
# |---|---|---|---|---|---|
# | $x$ | 1 | 1 | 7 | 7 | 4 |
# | subtract the mean | -3 | -3 | 3 | 3 | 0 |
# | (squared, for the variance) | 9 | 9 | 9 | 9 | 9 |
# | divide by $\sqrt{9}$ | **-1** | **-1** | **1** | **1** | 0 |
#
# The result has mean 0 and variance 1. Every token does the same with its own `d_model` numbers, its *features*. Below, `friends` is ten times
# `We`, and comes out the same: the pattern stays, and the size goes.
#
# ![Three rows, each with its own mean and variance. Both 1, 1, 7, 7 and 10, 10, 70, 70 become -1, -1, 1, 1.](figure:add_norm.each_row_alone)
#
# Two details complete it. A row such as 2, 2, 2, 2 has variance 0, so we add a tiny $\epsilon$ ("eps") before taking the root. And
# the model may want some features larger than others, so each feature gets a learnt scale and shift:
#
# $$\text{LayerNorm}(x) = \frac{x - \text{mean}}{\sqrt{\text{variance} + \epsilon}} \cdot \text{weight} + \text{bias}$$
#
# **Spot the error.** "Normalise each feature over all the words of the sentence. More words give a better mean."
#
# <details><summary>Answer</summary>
#
# Then the vector of `hum` (*we*) would depend on `dost` (*friends*), the very word that it must predict, and no mask would stop that. Padding would get into
# the mean as well. Layer norm never looks outside one token.
#
# ![A mean along the row of hum uses only hum. A mean down a column uses every word, the later ones too.](figure:add_norm.which_axis)
#
# </details>

# %% [markdown]
# **Predict, then run.** We found a variance of 9. Does `x.var()` agree?
#
# <details><summary>Answer</summary>
#
# No, it gives 12. By default `var` and `std` divide by $n - 1$, as for a sample in statistics. Layer norm divides by $n$.
#
# </details>

# %%
x = torch.tensor([1.0, 1, 7, 7])
x.var(), x.var(correction=0)

# %% [markdown]
# ## Exercise 1: `LayerNorm`
#
# *About 15 minutes.*
#
# - `x` has shape `(batch, time, d_model)`, and so has the result. Apply the formula over the last axis.
# - The variance divides by `d_model`. Use the `eps` that is given, inside the root.
# - `weight` and `bias` hold `d_model` numbers each. `weight` starts as ones, and `bias` as zeros. Wrap each in `nn.Parameter`, which
#   tells a module that a tensor is to be trained.
# - No built-in norm is allowed here. `mean` and `var` are.
# - In all four exercises, use exactly the names given, and add no other parameters. Make every parameter and layer in `__init__`. Leave the inputs unchanged,
#   let gradients through, and after `.to()` follow the input's device and float dtype.
#
# For example, `[[[1, 1, 7, 7], [2, 2, 2, 2]]]` gives about `[[[-1, -1, 1, 1], [0, 0, 0, 0]]]`.

# %% exercise="LayerNorm"

# %% [markdown]
# Stuck? Run `hint("LayerNorm")` in a new cell. Each call tells you a little more.
#
# ## Exercise 2: `AddNorm`
#
# *About 10 minutes.*
#
# The Add & Norm box also holds the dropout of lesson 03. It falls on the update alone, so that the skip always arrives whole.
#
# ![x goes through a sublayer and dropout, and also skips round both. The two paths are added, and the sum is normalised.](figure:add_norm.add_then_norm)
#
# - `x` and `update` have shape `(batch, time, d_model)`. Return `norm(x + dropout(update))`.
# - Keep your `LayerNorm` as `self.norm`, with the default eps. From here on, `nn.LayerNorm` may stand in for it.
# - Dropout has the rate `dropout`, and works as `nn.Dropout` does, in train mode only.
# - Beware of `+=`. It would change the caller's tensor.
#
# For example, in eval mode, `x = [[[1, 0, 3, 5]]]` and `update = [[[0, 1, 4, 2]]]` give about `[[[-1, -1, 1, 1]]]`.

# %% exercise="AddNorm"

# %% [markdown]
# ## Feed-forward: work on what you have gathered
#
# Attention fetches and blends. Something must then draw conclusions, such as "water, and also a place: so, a shore". More linear maps
# won't do, because two in a row are only one linear map. We need a bend between them, called an *activation*. The paper's is *ReLU*,
# which turns negative numbers into 0, and leaves the rest.
#
# The *feed-forward network* widens a vector to `d_ff` numbers, applies ReLU, and narrows it again. By hand, with widths 2 and 4 and no biases:
#
# 1. **Expand.** From $(a, b) = (1, -2)$, make $a$, $b$, $a - b$ and $b - a$. That is 1, -2, 3, -3.
# 2. **ReLU** leaves 1, 0, 3, 0. Each number is now a detector: the third is on only when $a > b$.
# 3. **Contract.** Take the third plus the fourth, and the first minus the third. That is **(3, -2)**.
#
# ![Three tokens of two numbers are widened to four. ReLU turns the negative numbers into 0, and the result is narrowed to two. The first column of the update is 3, 0, 3.](figure:add_norm.widen_and_narrow)
#
# The update's first column is the distance between $a$ and $b$, which no linear map can compute. Every row went through the same two maps, and
# no row saw another. **Attention moves information between positions. Feed-forward works within each.** The paper widens from 512 to 2,048.
#
# ## Exercise 3: `FeedForward`
#
# *About 10 minutes.*
#
# - `expand` is an `nn.Linear` from `d_model` to `d_ff`, and `contract` is one back to `d_model`. Both have a bias.
# - Between them, and only there, apply the `activation` that is given. Lesson 14 will pass a different one.
# - `x` has shape `(batch, time, d_model)`, and so has the result. Return the bare update: the skip and the dropout belong to `AddNorm`.
#
# For example, with the maps above, `[[[1, -2], [2, 2]]]` gives `[[[3, -2], [0, 2]]]`.

# %% exercise="FeedForward"

# %% [markdown]
# ## A whole layer
#
# You now have every box of the *encoder*, the half that reads the English. Its layer is one pattern, twice: make an update, then add and norm.
# The decoder's layer, in lesson 08, has the pattern three times.
#
# ![First, x goes through and round self_attention to self_norm, which gives a new x. Then the new x goes through and round feed_forward to feed_forward_norm. The shape is always 1, 3, 512.](figure:add_norm.an_encoder_layer)
#
# **Spot the error.** "Each skip adds the original embedding back in, so that the model never forgets the word."
#
# <details><summary>Answer</summary>
#
# Each skip adds *its own sublayer's input*. The second skip above carries the new `x`. If it carried the embedding, what
# attention had found would get no skip, and would have to survive the feed-forward network.
#
# </details>
#
# ## Exercise 4: `EncoderLayer`
#
# *About 15 minutes.*
#
# - Make the four boxes in the picture: `self_attention` is a `MultiHeadAttention`, and `feed_forward` a `FeedForward` with ReLU. `self_norm` and
#   `feed_forward_norm` are two separate `AddNorm`s.
# - Give both `AddNorm`s the rate `dropout`, and add no other dropout.
# - `x` has shape `(batch, time, d_model)`. Return one tensor of that shape. At padded positions, any finite numbers will do.
# - `mask` is a padding mask of shape `(batch, 1, 1, time)`. Pass it to the attention, and add no causal mask: the encoder may read the whole sentence.
# - PyTorch's `nn.Transformer` and its layers are not allowed.
#
# Call a box as `self.feed_forward(x)`, and not through its `.forward`. The numbers are the same, but the explorers see only the first kind of call.
#
# For example, if both sublayers gave zeros, a new layer would only normalise, and turn `[[[1, 1, 7, 7]]]` into about `[[[-1, -1, 1, 1]]]`.

# %% exercise="EncoderLayer"

# %% [markdown]
# **Predict, then run.** At the paper's sizes, which box holds most of a layer's parameters?
#
# <details><summary>Answer</summary>
#
# Feed-forward, with two thirds. Its two maps of 512 x 2,048 hold twice as much as attention's four of 512 x 512.
#
# </details>

# %%
for name, box in EncoderLayer(512, 8, 2048, dropout=0.1).named_children():
    print(f"{name:18}{sum(parameter.numel() for parameter in box.parameters()):>10,}")

# %% [markdown]
# ## Your layers on "We are friends"
#
# Load the trained translator's weights into your layers, and run the English through them. What leaves the last layer is called the
# *memory*: one vector for each source word, so 3 x 512 at the paper's width, and narrower in our small model.

# %%
hindi = translator.load("hindi")
model, config = hindi.model, hindi.model.config
source = torch.tensor([hindi.source.encode("We are friends")])

# %%
def my_memory(source: Tensor) -> Tensor:
    x = model.positions(model.source_embedding(source))  # (1, 3, d_model)
    for trained in model.encoder.layers:
        layer = EncoderLayer(config.d_model, config.heads, config.d_ff, config.dropout).eval()
        layer.load_state_dict(layer.state_dict() | trained.state_dict())
        x = layer(x, padding_mask(source, hindi.pad_id))
    return x


# %%
memory = my_memory(source)
grid(memory[0], words, column_axis="feature", size=(600, 90), title=f"Your memory: {tuple(memory.shape)}")

# %% [markdown]
# This time the three rows stay different. Can the trained decoder read them? Give it `<start> hum dost hain` (*we friends are*), and
# ask each position for the next word.

# %%
ids = torch.tensor([[hindi.bos_id, *hindi.target.encode("hum dost hain")]])
best = model.decode(ids, my_memory(source), source).argmax(dim=-1)
grid([[hindi.target.tokens[i] for i in line[0]] for line in (ids, best)], ["input", "next word"])

# %% [markdown]
# ### Put your hands on it
#
# The explorer runs the translator with your classes, and opens at the encoder's first Add & Norm.
#
# **Predict, then try.** Which of these three grids will be the `input` of the second Add & Norm? Press *Next* twice to see.
#
# <details><summary>Answer</summary>
#
# The `output`. It goes both into the feed-forward network and round it.
#
# </details>

# %%
explore_decoder([AddNorm, FeedForward, EncoderLayer], box="encoder_attention_norm")

# %% [markdown]
# ## In your own words
#
# Take the skips, the norms or the feed-forward networks out of a deep encoder. In a sentence for each, say what goes wrong. Then say
# why none of the three will need a mask in the decoder.

# %% [markdown] role="written" id="what-each-box-is-for"
# Without the skips, each attention replaces the words by means, so they blur together, and the gradient fades on its way to the early
# layers. Without the norms, the sums grow from layer to layer, which saturates softmax and makes training unsteady. Without the
# feed-forward networks, a position can blend values, but has hardly any way to compute something non-linear from what it has gathered.
# None needs a mask, because each works on one position alone: only attention reads other positions.
#
# **Rubric.**
#
# - Says that without the skips, the words blur together or the gradient fades before the early layers.
# - Says that without the norms, the vectors grow from layer to layer or training becomes unsteady.
# - Says that without the feed-forward networks, a position can do hardly any non-linear work.
# - Says that skips, norms and feed-forward networks need no mask because each works on one position alone.

# %% [markdown]
# ## Recap
#
# - A sublayer makes an **update**, which is added to that sublayer's own input. Dropout touches only the update.
# - Layer norm works on **one token at a time**, over its features.
# - Feed-forward expands, bends and contracts, at each position alone.
# - A layer keeps the shape `(batch, time, d_model)`, so layers stack.
#
# Normalising after the sum is called *post-norm*. Many later models use *pre-norm*, which leaves the skip untouched, and makes very deep
# stacks easier to train. Weights trained for one don't work in the other, so check which you are reading.
#
# ![In post-norm, the norm follows the sum. In pre-norm, it stands before the sublayer, and the skip goes round both.](figure:add_norm.post_norm_and_pre_norm)
#
# **In PyTorch,** your norm is `nn.LayerNorm`, with the same names. Your layer is `nn.TransformerEncoderLayer(..., batch_first=True)`,
# which is post-norm unless `norm_first=True`. In training it has two more dropouts than yours: on the attention weights, and after the ReLU.

# %%
x = torch.randn(2, 3, 512)
print("The same output:", torch.allclose(LayerNorm(512)(x), nn.LayerNorm(512)(x), atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `07_add_norm.ipynb`.
#
# **Next:** lesson 08 lets the decoder read your memory.
