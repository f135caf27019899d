# %% [markdown] builds="Layer norm, residual connections, and an encoder layer" minutes=75
# # 07. Add, norm and feed-forward
#
# *About 75 minutes. You write `LayerNorm`, `AddNorm`, `FeedForward` and `EncoderLayer`.*
#
# ![The Transformer, with its five Add & Norm boxes and its two feed-forward boxes lit.](diagram:add_norm,encoder_feed_forward,feed_forward)
#
# One round of attention lets a word read its neighbours. With a second, it can read what *they* have found out, and the paper has six.
# But a stack of attentions alone works badly. Today you build the small boxes that let a model be deep, and finish your first whole layer.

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
# ## The problem: the words become the same
#
# **Predict, then run.** Three different word vectors go through two untrained attentions, one after the other. How different are they afterwards?
#
# <details><summary>Answer</summary>
#
# They are almost the same. Attention replaces each word by a mean over all the words. Means of the same things are
# similar, and means of those are even more similar.
#
# </details>

# %%
torch.manual_seed(0)
x = start = torch.randn(1, 3, 64)
for attend in (MultiHeadAttention(64, 4), MultiHeadAttention(64, 4)):
    x = attend(x, x)[0]
row(grid(start[0, :, :4], ["We", "are", "friends"], title="before", limit=2), "-> attention,\ntwice",
    grid(x[0, :, :4], title="after", limit=2), caption="The first 4 of 64 columns.")

# %% [markdown]
# Which word was which is lost, and every later layer would get three copies of one vector.
#
# ## Add: keep what you had
#
# The fix is one plus sign. A box such as attention is called a *sublayer*. Don't let its output replace `x`. Treat the output as an
# *update*, and add it:
#
# $$x \leftarrow x + \text{Sublayer}(x)$$
#
# ![The vector 1, 0, 3, 5 goes both through a sublayer and around it. It is added to the update 0, 1, 4, 2, which gives 1, 1, 7, 7.](figure:add_norm.the_skip)
#
# The path around the sublayer is a *residual connection*, also called a skip connection. It is why every box keeps the width `d_model`: the two must match to be added.

# %%
torch.manual_seed(0)
x = start = torch.randn(1, 3, 64)
for attend in (MultiHeadAttention(64, 4), MultiHeadAttention(64, 4)):
    x = x + attend(x, x)[0]
row(grid(start[0, :, :4], ["We", "are", "friends"], title="before", limit=2), "-> with residual\nconnections",
    grid(x[0, :, :4], title="after", limit=2))

# %% [markdown]
# Each word is still itself, with something added. A sublayer with nothing useful to add can give zeros, and do no harm.
#
# It helps training too. On its way back, the gradient is multiplied by the derivative of each step. After six steps with a
# derivative of 0.1, a millionth is left: a *vanishing gradient*. But the derivative of $x + f(x)$ is $1 + f'(x)$, and that 1 carries the gradient
# past the sublayer. (It must still pass the norms that we add next. We return to that below.)
#
# ## Norm: keep the size steady
#
# Now there is a new problem: sums grow. The paper's decoder has 18 sublayers. Here, each is a random linear layer.

# %%
torch.manual_seed(0)
xs = [torch.randn(1, 3, 64)]
for _ in range(18):
    xs.append(xs[-1] + nn.Linear(64, 64)(xs[-1]))
lines({"add": torch.stack([x.std() for x in xs])}, x_axis="sublayers passed",
      y_axis="typical size of a number", size=(440, 180))

# %% [markdown]
# Vectors ten times as large give attention scores a hundred times as large, and that saturates softmax (lesson 04). So we bring
# every vector back to a standard size. This is *layer normalisation*, or *layer norm*.
#
# ### One row by hand
#
# Take the sum from before. Its *variance* is the mean of the squared distances from its mean. The square root of that is its standard deviation.
#
# | | | | | | mean |
# |---|---|---|---|---|---|
# | $x$ | 1 | 1 | 7 | 7 | 4 |
# | subtract the mean | -3 | -3 | 3 | 3 | 0 |
# | (squared, for the variance) | 9 | 9 | 9 | 9 | 9 |
# | divide by $\sqrt{9}$ | **-1** | **-1** | **1** | **1** | 0 |
#
# The result has mean 0 and variance 1. Every token does the same with its own `d_model` numbers, its *features*. Below, `friends` is ten times
# `We`, and comes out the same: the pattern is kept, and the size is removed.
#
# ![Three rows, each with its own mean and variance. Both 1, 1, 7, 7 and 10, 10, 70, 70 become -1, -1, 1, 1.](figure:add_norm.each_row_alone)
#
# Two details complete it. A row such as 2, 2, 2, 2 has variance 0, so we add a tiny $\epsilon$ ("eps") to the variance before we take its square root.
# And the model may want some features larger than others, so in the end each feature is multiplied by a learnt `weight`, and gets a learnt `bias` added.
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
# ## Exercise 1: `LayerNorm`
#
# *About 15 minutes.*
#
# - `x` has shape `(batch, time, d_model)`, and so has the result. Normalise each token as in the table, with the `eps` that is given.
# - The variance is the table's: for 1, 1, 7, 7 it is 9. Test any function that you use for it.
# - `weight` and `bias` hold `d_model` numbers each, and start at the values that change nothing. Wrap each in `nn.Parameter`, which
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
# In a paper, your module looks like this. PyTorch's `var` divides by $n - 1$ unless you pass `correction=0`, but layer norm divides by $n$.
#
# $$\text{LayerNorm}(x) = \frac{x - \text{mean}}{\sqrt{\text{variance} + \epsilon}} \cdot \text{weight} + \text{bias}$$
#
# ## Exercise 2: `AddNorm`
#
# *About 10 minutes.*
#
# The Add & Norm box gets a sublayer's input, `x`, and that sublayer's output, `update`. It has three parts: the residual connection, layer norm,
# and *dropout* (lesson 03). In train mode, `nn.Dropout(rate)` sets a random share of its input to 0, and scales up the rest, so that the model cannot
# depend on any one number. After `.eval()`, in eval mode, it does nothing. Only one order of the three meets these rules.
#
# - `x`, `update` and the result have shape `(batch, time, d_model)`.
# - In a new module, every vector of the result has mean 0 and variance 1, in train mode too. There is only one norm.
# - Dropout never removes a number of `x`. It has the rate `dropout`, and works as `nn.Dropout` does, in train mode only.
# - Keep your `LayerNorm` as `self.norm`, with the default eps. From here on, you may use `nn.LayerNorm` in its place.
#
# For example, in eval mode, `x = [[[1, 0, 3, 5]]]` and `update = [[[0, 1, 4, 2]]]` give about `[[[-1, -1, 1, 1]]]`.

# %% exercise="AddNorm"

# %% [markdown]
# Here are the same 18 sublayers, with and without your box. The line of a right `AddNorm` stays at 1.

# %%
torch.manual_seed(0)
start, sublayers, sizes = torch.randn(1, 3, 64), [nn.Linear(64, 64) for _ in range(18)], {}
for name, join in [("add", torch.add), ("AddNorm", AddNorm(64, dropout=0.0))]:
    xs = [start]
    for sublayer in sublayers:
        xs.append(join(xs[-1], sublayer(xs[-1])))
    sizes[name] = torch.stack([x.std() for x in xs])
lines(sizes, x_axis="sublayers passed", y_axis="typical size of a number", size=(440, 180))

# %% [markdown]
# ### Post-norm and pre-norm
#
# ![x goes through a sublayer and dropout, and also around both. The two paths are added, and the sum is normalised.](figure:add_norm.add_then_norm)
#
# Normalising after the sum, as the paper and our translator do, is *post-norm*. Every norm then stands on the residual path, and rescales the
# gradient that passes through it. At the start of training, a deep post-norm model has large gradients near its output, and
# big steps can ruin it. That is why it needs *warm-up*: training begins with very small steps (lesson 10).
#
# Most later models, such as lesson 15's GPT, use *pre-norm*, which normalises only the sublayer's input. Only there is the residual path nothing but additions,
# so that the gradient has a direct way to the first layer. Such models are easier to train when deep, and need less warm-up.
# Weights trained for one order don't work in the other.
#
# ![In post-norm, the norm follows the sum. In pre-norm, it stands before the sublayer, and the residual connection goes around both.](figure:add_norm.post_norm_and_pre_norm)

# %% [markdown]
# ## Feed-forward: work on what you have collected
#
# Attention collects and mixes. Something must then draw conclusions, such as "water, and also a place: so, the side of a river". More linear
# layers are not enough, because two in a row equal one. We need a *non-linearity*, or *activation function*. The paper's is *ReLU*,
# which turns negative numbers into 0, and leaves the rest.
#
# **Predict.** No linear layer can compute the distance $|a - b|$ from $(a, b)$. Can you, with two linear layers and ReLU?
#
# <details><summary>Answer</summary>
#
# Yes: it is $\text{ReLU}(a - b) + \text{ReLU}(b - a)$. Here is a network with widths 2, 4 and 2, and no biases, whose first output is that distance.
#
# 1. From $(a, b) = (1, -2)$, make $a$, $b$, $a - b$ and $b - a$. That is 1, -2, 3, -3.
# 2. ReLU leaves 1, 0, 3, 0. Each number is now a detector: the third is above 0 only when $a > b$.
# 3. Take the third plus the fourth, and the first minus the third. That is **(3, -2)**.
#
# ![Three tokens of two numbers are widened to four. ReLU turns the negative numbers into 0, and the result is narrowed to two. The first column of the update is 3, 0, 3.](figure:add_norm.widen_and_narrow)
#
# </details>
#
# Such a pair of layers is a *feed-forward network* (FFN, or MLP for "multi-layer perceptron"). Its inner, or *hidden*, vector has the width `d_ff`:
# 2,048 in the paper. Every position goes through the same network, and none sees another.
# **Attention moves information between positions. The feed-forward network works within each.**
#
# ## Exercise 3: `FeedForward`
#
# *About 10 minutes.*
#
# - Name the two `nn.Linear` layers `expand` and `contract`. `expand` makes the hidden vector. Both have a bias.
# - Use the `activation` that is given, exactly once: lessons 14 and 15 will pass different ones. The two layers must not equal one linear layer,
#   and with ReLU the result must still be able to be negative.
# - `x` has shape `(batch, time, d_model)`, and so has the result. Return only the update: the residual connection and the dropout belong to `AddNorm`.
#
# For example, with the weights in the answer above, `[[[1, -2], [2, 2]]]` gives `[[[3, -2], [0, 2]]]`.

# %% exercise="FeedForward"

# %% [markdown]
# ## A whole layer
#
# You now have every box of the encoder, the half that reads the English. In its layer, the words first read each other, and then each
# works on what it has collected. The diagram at the top of this lesson shows it, on the left.
#
# **Spot the error.** "Each residual connection adds the original embedding again, so that the model never forgets the word."
#
# <details><summary>Answer</summary>
#
# Each adds *its own sublayer's input*. If the second one carried the embedding, what attention had found could reach the output only
# through the feed-forward network.
#
# </details>
#
# ## Exercise 4: `EncoderLayer`
#
# *About 15 minutes.*
#
# - Make four boxes, and connect them as in that diagram. `self_attention` is a `MultiHeadAttention`, and `feed_forward` a `FeedForward` with ReLU.
#   Each has its own `AddNorm`: `self_norm` and `feed_forward_norm`.
# - Give both `AddNorm`s the rate `dropout`, and add no other dropout.
# - `x` has shape `(batch, time, d_model)`. Return one tensor of that shape. At padded positions, any finite numbers will do.
# - `mask` is a padding mask of shape `(batch, 1, 1, time)`. A word may read every real word of its sentence, later ones too, but no padding.
# - PyTorch's `nn.Transformer` and its layers are not allowed.
#
# Call a box as `self.feed_forward(x)`, and not through its `.forward`. The numbers are the same, but the explorers see only the first kind of call.
#
# For example, if both sublayers gave zeros, a new layer would only normalise, and turn `[[[1, 1, 7, 7]]]` into about `[[[-1, -1, 1, 1]]]`.
#
# <details><summary>I don't know where to start: show me the connections</summary>
#
# ![First, x goes through and around self_attention to self_norm, which gives a new x. Then the new x goes through and around feed_forward to feed_forward_norm. The shape is always 1, 3, 512.](figure:add_norm.an_encoder_layer)
#
# </details>

# %% exercise="EncoderLayer"

# %% [markdown]
# **Predict, then run.** At the paper's sizes, which box holds most of a layer's parameters?
#
# <details><summary>Answer</summary>
#
# Feed-forward, with two thirds. Its two layers of 512 x 2,048 hold twice as much as attention's four of 512 x 512.
#
# </details>

# %%
for name, box in EncoderLayer(512, 8, 2048, dropout=0.1).named_children():
    print(f"{name:18}{sum(parameter.numel() for parameter in box.parameters()):>10,}")

# %% [markdown]
# ## Your layers on "We are friends"
#
# Load the trained translator's weights into your layers, and run the English through them. What leaves the last layer is the
# *memory*, which the decoder reads: one vector for each source word, so 3 x 512 at the paper's width, and narrower in our small model.

# %%
def my_memory(model: nn.Module, source: Tensor) -> Tensor:
    config = model.config
    x = model.positions(model.source_embedding(source))  # (1, 3, d_model)
    for trained in model.encoder.layers:
        layer = EncoderLayer(config.d_model, config.heads, config.d_ff, config.dropout).eval()
        layer.load_state_dict(layer.state_dict() | trained.state_dict())
        x = layer(x, padding_mask(source, config.pad_id))
    return x


# %%
hindi = translator.load("hindi")
memory = my_memory(hindi.model, torch.tensor([hindi.source.encode("We are friends")]))
grid(memory[0], ["We", "are", "friends"], column_axis="feature", size=(600, 90),
     title=f"The memory: {tuple(memory.shape)}")

# %% [markdown]
# This time the three rows stay different. Can the trained decoder read them? Give it `<start> hum dost hain` (*we friends are*), and
# ask each position for the next word. If your layers are right, each prediction equals its label.

# %%
hindi = translator.load("hindi")
source, words = torch.tensor([hindi.source.encode("We are friends")]), hindi.target.encode("hum dost hain")
ids, labels = [hindi.bos_id, *words], [*words, hindi.eos_id]
logits = hindi.model.decode(torch.tensor([ids]), my_memory(hindi.model, source), source)  # (1, 4, vocab)
best = logits[0].argmax(dim=-1).tolist()
grid([[hindi.target.tokens[i] for i in line] for line in (ids, best, labels)], ["input", "prediction", "label"])

# %% [markdown]
# ### Try it
#
# The explorer runs the translator with your classes, and opens at the encoder's first Add & Norm.
#
# **Predict, then try.** Which of these three grids will be the `input` of the second Add & Norm? Press *Next* twice to see.
#
# <details><summary>Answer</summary>
#
# The `output`. It goes both into the feed-forward network and around it.
#
# </details>

# %%
explore_decoder([AddNorm, FeedForward, EncoderLayer], box="encoder_attention_norm")

# %% [markdown]
# ## In your own words
#
# Take the residual connections, the norms or the feed-forward networks out of a deep encoder. In a sentence for each, say what goes wrong. Then say
# why none of the three will need a mask in the decoder.

# %% [markdown] role="written" id="what-each-box-is-for"
# Without the residual connections, each attention replaces the words by means, so they become the same, and the gradient vanishes on its
# way to the early layers. Without the norms, the sums grow from layer to layer, which saturates softmax and makes training unstable. Without the
# feed-forward networks, a position can mix values, but has hardly any way to compute something non-linear from what it has collected.
# None needs a mask, because each works on one position alone: only attention reads other positions.
#
# **Rubric.**
#
# - Says that without the residual connections, the words become the same or the gradient vanishes.
# - Says that without the norms, the vectors grow from layer to layer or training becomes unstable.
# - Says that without the feed-forward networks, a position can do hardly any non-linear work.
# - Says that none of the three needs a mask, because each works on one position alone.

# %% [markdown]
# ## Recap
#
# - A sublayer makes an **update**, and the residual connection adds that sublayer's own input. Dropout touches only the update.
# - Layer norm works on **one token at a time**, over its features.
# - Our model is **post-norm**, and so needs warm-up. Most later models are pre-norm.
# - The feed-forward network is two linear layers with a non-linearity between them, at each position alone.
# - A layer keeps the shape `(batch, time, d_model)`, so layers can be stacked.
#
# **Two ways on.** Lesson 08 continues with the translator. On the short route, go to [15. GPT](../15_gpt/15_gpt.ipynb): you now have every piece that it needs.
#
# **In PyTorch,** your norm is `nn.LayerNorm`, with the same names. Your layer is `nn.TransformerEncoderLayer(..., batch_first=True)`,
# which is post-norm unless `norm_first=True`. In training it has two more dropouts than yours: on the attention weights, and after the ReLU.

# %%
x = torch.randn(2, 3, 512)
print("The same output:", torch.allclose(LayerNorm(512)(x), nn.LayerNorm(512)(x), atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `07_add_norm.ipynb`.
