# %% [markdown] builds="RMSNorm, RoPE, SwiGLU and grouped-query attention, running SmolLM2" minutes=80
# # 19. Llama
#
# *About 80 minutes. You write `RMSNorm`, `apply_rope`, `SwiGLU` and `GroupedAttention`.*
#
# ![GPT-2 beside Llama. The norms, the attention and the feed-forward network differ, and Llama's embedding has no positions.](figure:llama.four_changes)
#
# GPT-2 is from 2019. Many of today's open models follow a newer design, named after Meta's *Llama*. It keeps the pre-norm blocks, the residual
# connections and the causal mask. It drops every bias, and makes four changes, each for a problem of GPT-2's.
#
# | In GPT-2 | In Llama |
# |---|---|
# | Layer norm does more work than the model needs. | RMSNorm |
# | Positions are absolute, and end at 1,024. | Rotary position embedding (RoPE) |
# | In the feed-forward network, one projection decides both a number's value and whether it is on. | SwiGLU |
# | The KV cache is large. | Grouped-query attention (GQA) |
#
# At the end, your four pieces run *SmolLM2*, a published model of this design.

# %% role="setup"
from dataclasses import dataclass, replace
from types import SimpleNamespace

import torch
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from decoder_models import language
from decoder_models.weights import rebuild
from explorers import explore_rope
from figures import bars

pieces = begin("19_llama")
attention, causal_mask = pieces.attention, pieces.causal_mask
split_heads, merge_heads = pieces.split_heads, pieces.merge_heads
LayerCache, ModelCache = pieces.LayerCache, pieces.ModelCache

# %% [markdown]
# ## A norm that does less
#
# Layer norm subtracts a vector's mean, divides by its standard deviation, and applies a learned scale and shift. In experiments, models train about
# as well with only the division and the scale. *RMSNorm* divides by the vector's *root mean square*:
#
# $$\text{RMSNorm}(x) = \frac{x}{\sqrt{\text{mean}(x^2) + \epsilon}} \cdot \text{weight}$$
#
# Take 1, 1, 7, 7. The squares are 1, 1, 49, 49, their mean is 25, and its square root is 5.
#
# ![Layer norm turns 1, 1, 7, 7 into -1, -1, 1, 1. RMSNorm turns it into 0.2, 0.2, 1.4, 1.4.](figure:llama.two_norms)
#
# Large models usually run in *half precision*, with 16 bits for each number. One such dtype is `float16`, whose largest number is 65,504.
#
# **Predict, then run.** What does the formula give for 100, 100, 700, 700 in `float16`?
#
# <details><summary>Answer</summary>
#
# All zeros, with no error message. 700² *overflows* to infinity, and any number divided by infinity is 0. This matters in practice: on "The train left", a
# number that passes between SmolLM2's blocks is over 20,000.
#
# </details>

# %%
for dtype in (torch.float32, torch.float16):
    x = torch.tensor([100, 100, 700, 700], dtype=dtype)
    print(x / x.square().mean().sqrt())

# %% [markdown]
# ## Exercise 1: `RMSNorm`
#
# *About 10 minutes.*
#
# - `x` has shape `(batch, time, d_model)`. Normalise each token by itself, with the given `eps`. Use no built-in norm.
# - The only parameter is `weight`: `d_model` numbers that start as ones.
# - When the module and `x` are in `float16`, nothing may overflow, however large the numbers of `x` are. `float32` has enough range.
#
# For example, `[0, 0, -4, 0]` gives `[0, 0, -2, 0]`, and zeros give zeros.
#
# **In all four exercises,** the result has the dtype and the device of `x`, the inputs stay unchanged, and gradients pass through.

# %% exercise="RMSNorm"

# %% [markdown]
# Stuck? Run `hint("RMSNorm")` in a new cell. Each call tells you a little more.
#
# ## The problem with a table of positions
#
# Your GPT adds a learned row for each position. Here is a small, untrained one with 8 rows. We give it the same three tokens in three places.

# %%
torch.manual_seed(0)
gpt = pieces.GPT(pieces.GPTConfig(vocab_size=50, context=8, layers=1, d_model=16, heads=2, d_ff=32))
for positions in ([0, 1, 2], [4, 5, 6], [7, 8, 9]):
    try:
        print(positions, gpt(torch.tensor([[5, 6, 7]]), torch.tensor([positions]))[0, -1, :4].detach())
    except Exception as error:
        print(positions, "fails:", error)

# %% [markdown]
# The table ends, and GPT-2's ends after 1,024 rows. And its positions are *absolute*: moving a phrase changes the logits. But "left" follows "train" in the same way
# on any page of a book. We want a score that depends on the *relative* position: the distance from the key to the query.
#
# ## Turn the vectors
#
# Think of two columns of a query as an arrow $(a, b)$. Turn it by an angle $\theta$ that grows with its position:
#
# $$(a,\ b) \rightarrow (a\cos\theta - b\sin\theta,\ \ a\sin\theta + b\cos\theta)$$
#
# Turn the key by its own position too. A dot product depends only on the arrows' lengths, and on the angle *between* them. Below, both start as (1, 0),
# and turn by 1 radian, about 57°, for each position.
#
# ![Three dials. At positions 1 and 0, and at 4 and 3, the arrows are equally far apart, and their dot product is 0.54. At 5 and 3 it is -0.42.](figure:llama.the_angle_between)
#
# One arrow is not enough, because after about 6 positions it is back where it began. So each pair of columns has its own speed, like the hands of a clock. Fast pairs tell
# near positions apart, and slow pairs tell far ones apart. For pair $i$, from 0 to $d_\text{head}/2 - 1$:
#
# $$\theta_i = \text{position} \cdot \text{base}^{-2i / d_\text{head}}$$
#
# The factor after the position is the pair's *speed*. The *base* is a constant, such as 10,000.
#
# This is *rotary position embedding*, or *RoPE*. It has no parameters, and no last position. A model still works well only up to about the length that it was trained on,
# which for SmolLM2 is 8,192.
#
# Which columns make a pair? There are two conventions. Either trains well, but weights work only with their own. SmolLM2 pairs the two *halves*, and so do we.
#
# ![With halves, columns 0 and 4 of eight make pair 0. With neighbours, columns 0 and 1 do.](figure:llama.two_conventions)
#
# Here is `[1, 2, 3, 4]` at position 1, with base 10,000. It becomes `[-1.98, 1.96, 2.46, 4.02]`.
#
# | pair | columns | (a, b) | θ | cos θ, sin θ | turned |
# |---|---|---|---|---|---|
# | 0 | 0 and 2 | (1, 3) | 1 | 0.54, 0.84 | (-1.98, 2.46) |
# | 1 | 1 and 3 | (2, 4) | 0.01 | 1.00, 0.01 | (1.96, 4.02) |
#
# The other half-precision dtype, `bfloat16`, has the range of `float32`, but keeps only two or three digits. See what it does to positions:

# %%
torch.tensor([256, 257, 1000, 1001, 1002]).to(torch.bfloat16)

# %% [markdown]
# ## Exercise 2: `apply_rope`
#
# *About 25 minutes.*
#
# - `x` has shape `(batch, heads, time, d_head)`, with an even `d_head`. Return it rotated, in the same shape. Each of a pair's two new numbers goes in the column of the old one.
# - `positions` holds whole numbers, in shape `(batch, time)`, or `(1, time)` if all sentences share them. They may be large, and need not start at 0 or be in order.
# - Use the given `base`. Each model has its own.
# - When `x` is in half precision, the speeds and the angles must still be as exact as in `float32`.

# %% exercise="apply_rope"

# %% [markdown]
# ### Try it
#
# The explorer runs your `apply_rope` on a query and a key of 8 columns, with any mistakes in it. Its score is their plain dot product, with no scaling.
#
# **Predict, then try.** Move the query: which pair's arrow turns the most? Then move both by 100: what happens to the arrows, and to the score?
#
# <details><summary>Answer</summary>
#
# The first pair turns the most, and the last hardly moves. When both positions move, the two arrows of each pair turn together, so the score stays as it was. If
# yours changes, the explorer says so.
#
# </details>

# %%
explore_rope(apply_rope)

# %% [markdown]
# ## A feed-forward network with a gate
#
# In GPT-2, a hidden number is one projection of `x`, after GELU. So the same projection decides whether that number is on, and what its value is. *SwiGLU* uses two
# projections, and multiplies them number by number. The *gate* decides how much of the other one passes.
#
# The gate's non-linearity is *SiLU*, also called Swish: $\text{silu}(z) = z \cdot \text{sigmoid}(z)$, where $\text{sigmoid}(z) = 1 / (1 + e^{-z})$. Like GELU, it is a smooth ReLU.
#
# ![The gate -6, 0, 1, 3 goes through SiLU, and multiplies 5, 5, -2, 2. The first two results are about 0. Beside it, SiLU's curve follows ReLU's closely.](figure:llama.a_gate)
#
# There are now three matrices, so `d_ff` shrinks from 4 to about 8/3 times `d_model`. SmolLM2's 3 × 576 × 1,536 weights are exactly as many as 2 × 576 × 2,304. The evidence for
# SwiGLU is experimental: at the same size, it reaches a slightly lower loss.
#
# ## Exercise 3: `SwiGLU`
#
# *About 10 minutes.*
#
# - Make three linear layers with no bias, named `gate_proj`, `up_proj` and `down_proj`. The hidden width is `d_ff`.
# - Connect them as in the picture, where `down_proj` comes last. `x` and the result have shape `(batch, time, d_model)`.
# - There is no dropout, and no residual connection. You may use `nn.functional.silu`.

# %% exercise="SwiGLU"

# %% [markdown]
# ## The cache is too large
#
# The KV cache holds a key and a value for every token, head and layer. For GPT-2 that is 2 × 12 layers × 768 numbers × 4 bytes, or 74 KB a token. At 8,192 tokens,
# one text's cache would be larger than the model's 498 MB of weights. And each new token must read all of it.
#
# Queries are never cached. So *grouped-query attention* keeps all the query heads, and lets each group of neighbours share one head of keys and values. Heads of a group still
# get different weights, because their queries differ. SmolLM2 has 9 query heads and 3 key heads.
#
# ![Cache sizes in MB. GPT-2: 75 at 1,024 tokens, and 604 at 8,192. SmolLM2 at 8,192: 1,132 with nine key heads, and 377 with its three.](figure:llama.cache_sizes)
#
# Your `attention` needs a key head for each query head, so we repeat the shared ones. The order matters, and the shapes will not tell you if it is wrong.
#
# ![Six query heads read the key heads 0, 0, 0, 1, 1, 1. Tiled as 0, 1, 0, 1, 0, 1, two of them read the wrong one.](figure:llama.groups)
#
# **Predict.** The new keys must be repeated, rotated, and put in the cache. In which order?
#
# <details><summary>Answer</summary>
#
# Rotate first, because `positions` covers only the new tokens, and a key's position never changes. Repeat last, or the cache would hold the copies, and save nothing.
#
# ![The keys are projected, split into 3 heads, rotated, added to the cache, and only then repeated into 9 heads.](figure:llama.the_order_of_steps)
#
# </details>
#
# ## Exercise 4: `GroupedAttention`
#
# *About 25 minutes.*
#
# This is self-attention, like lesson 06's `MultiHeadAttention` with `x` as its own context. Use your earlier pieces, and no built-in attention.
#
# - Make `q_proj`, `k_proj`, `v_proj` and `out_proj`, with no bias. Every head is `d_model // heads` wide. Queries have `heads` heads, and keys and values have `kv_heads`.
# - Rotate the queries and the keys by `positions`, with the module's `base`. Do not rotate the values: positions should change only the scores.
# - If there is a `cache`, `cache.extend(keys, values)` stores the new ones, and returns all so far. It must hold rotated keys, and values, in shape `(batch, kv_heads, key, d_head)`.
# - Neighbouring query heads share a key head, as in the picture. `mask` is additive, and broadcasts to `(batch, heads, time, key)`.
# - Return the output, `(batch, time, d_model)`, and the weights, `(batch, heads, time, key)`.
#
# For example, `GroupedAttention(24, 6, 2)` has heads of width 4, so its `k_proj` gives 8 columns. Compare `repeat` with `repeat_interleave` before you choose.

# %% exercise="GroupedAttention"

# %% [markdown]
# ## A Llama from your pieces
#
# The rest is lesson 15's GPT with your new boxes, so it is given. Follow `positions`: there is no table for them, and they go to every block.

# %% given="LlamaConfig"

# %% given="LlamaBlock"

# %% given="Llama"

# %% [markdown]
# The next cell downloads SmolLM2-135M-Instruct, once (270 MB), and loads its weights into your classes by name. With no network it says so, and uses a tiny
# Llama that knows only animal stories. If you change an answer later, run the cells again from here.

# %%
llama = language.load_or_tiny(language.SMOLLM2, SimpleNamespace(Llama=Llama, grading=pieces.grading))
config = llama.model.config
print(f"{sum(weight.numel() for weight in llama.model.parameters()):,} parameters")
print("The train left" + llama.generate("The train left", max_tokens=20))

# %% [markdown]
# **Predict, then run.** We repeat the test that GPT failed. Do the logits change when the prompt starts at position 1,000, or at 10,000?
#
# <details><summary>Answer</summary>
#
# Only by rounding. Every score depends on distances, and those are the same. So even a start beyond 8,192 does no harm: what the model has never seen is a longer *distance*.
#
# </details>

# %%
ids = torch.tensor([llama.encode("The train left")])
for start in (0, 1_000, 10_000):
    positions = start + torch.arange(ids.size(1))[None]
    print(f"from {start:6,}:", llama.model(ids, positions)[0, -1, :4].detach())

# %% [markdown]
# ## One wrong convention
#
# Three mistakes are easy to make: the wrong base, the wrong pairs of columns, and the wrong order of shared heads. Each has been reported in a public project. None of them changes a shape, or raises an error. To see what they do, we keep your code, and change
# the weights or the sizes in a way that has the same effect.

# %%
def changed(layers=(), change=None, **sizes):
    """A copy of the model, with `change` applied to these layers' weights, and with other sizes."""
    weights = {name: change(weight) if name.split(".")[-2] in layers else weight
               for name, weight in llama.model.named_parameters()}
    return replace(llama, model=rebuild(Llama, replace(config, **sizes), weights))

# %%
def pair_neighbours(weight):  # each head's columns 0, 2, 4... become its first half
    return weight.unflatten(0, (-1, config.d_model // config.heads // 2, 2)).transpose(1, 2).flatten(0, 2)

def tile(weight):  # a key head for each query head, in the order 0, 1, 2, 0, 1, 2...
    return weight.repeat(config.heads // config.kv_heads, 1)

# %%
versions = {
    "right": lambda: llama,
    "a tenth of the base": lambda: changed(rope_base=config.rope_base / 10),
    "neighbours, not halves": lambda: changed(["q_proj", "k_proj"], pair_neighbours),
    "tiled heads": lambda: changed(["k_proj", "v_proj"], tile, kv_heads=config.heads),
}

# %% [markdown]
# **Predict, then run.** Each version continues our prompt, and we measure its loss on a short story. Which mistake is the hardest to notice?
#
# <details><summary>Answer</summary>
#
# The wrong base. These are our results with SmolLM2, whose base is 100,000 and not the usual 10,000. The tiny model gives other numbers.
#
# | Version | Loss | "The train left…" |
# |---|---|---|
# | right | 3.35 | the station around 10:00 PM, and I was excited to see the train's |
# | a tenth of the base | 3.43 | the station around 10:00 PM. The train was traveling at a speed of |
# | neighbours, not halves | 4.42 | the station around 1000000000000000 |
# | tiled heads | 13.38 | endorendor barred toug111 toug… |
#
# Tiled heads are worse than giving all 49,152 tokens the same probability, which has a loss of 10.8. But the wrong base still writes good English, and even the wrong pairs
# begin well. So reading a model's text is a weak test. Compare its logits, as in lesson 18.
#
# </details>

# %%
story, losses = torch.tensor([llama.encode(language.stories(1)[0])]), {}
for name, make in versions.items():
    version = make()
    with torch.no_grad():
        losses[name] = nn.functional.cross_entropy(version.model(story)[0, :-1], story[0, 1:]).item()
    print(f"{name:23}", repr(version.generate("The train left", max_tokens=20)))
    del version  # each copy of SmolLM2 takes 540 MB
bars(losses, title="Loss on a short story", marked=[0])

# %% [markdown]
# ## In your own words
#
# A friend's `GroupedAttention` rotates the queries but not the keys, and repeats the key heads before it puts them in the cache. "All the shapes fit," they say.
# In four or five sentences, say why RoPE gives relative positions, why GQA saves memory, and what each of these two mistakes loses.

# %% [markdown] role="written" id="rope-and-groups"
# RoPE turns a query and a key by angles that grow with their positions, and their dot product depends only on the angle between them, and so on their
# distance. If only the query turns, the score depends on the query's absolute position, and no longer on where the key stands. GQA lets several
# query heads share one head of keys and values, so the cache holds fewer heads. Repeating them before the cache gives the same results, but stores the copies, so
# the cache is as large as without groups.
#
# **Rubric.**
#
# - Says that a dot product depends on the angle between the turned vectors, and so on their distance.
# - Says that with only the queries turned, the score no longer depends on the distance.
# - Says that query heads share keys and values, so the cache holds fewer heads.
# - Says that repeating before the cache stores the copies, so no memory is saved.

# %% [markdown]
# ## Recap
#
# - **RMSNorm** only rescales. Take its squares in `float32`.
# - **RoPE** turns pairs of columns in queries and keys, so scores depend on distance. Keep its angles in `float32`.
# - **SwiGLU** multiplies one projection by a gate made from another.
# - **GQA** shares key and value heads, so the cache shrinks. Repeat them after the cache.
# - The pairs, the base and the order of the heads belong to the weights. Published models give the base as `rope_theta`.
#
# **In PyTorch,** `nn.RMSNorm` is your norm, but its default `eps` is not 1e-5. `F.scaled_dot_product_attention(..., enable_gqa=True)` takes the shared heads as they are, in the order that
# you used. The `transformers` library calls your pieces `LlamaRMSNorm`, `apply_rotary_pos_emb`, `LlamaMLP` and `LlamaAttention`.

# %%
x = torch.randn(1, 5, 8)
print("the same norm:  ", torch.allclose(RMSNorm(8)(x), nn.RMSNorm(8, eps=1e-5)(x), atol=1e-5))
query, shared = torch.randn(1, 6, 5, 4), torch.randn(1, 2, 5, 4)
repeated = shared[:, [0, 0, 0, 1, 1, 1]]
theirs = nn.functional.scaled_dot_product_attention(query, shared, shared, enable_gqa=True)
print("the same groups:", torch.allclose(attention(query, repeated, repeated)[0], theirs, atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `19_llama.ipynb`.
