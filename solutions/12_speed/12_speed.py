# %% [markdown] builds="A KV cache, and code for any device" minutes=75
# # 12. Speed and the GPU
#
# *Going further. About 75 minutes, with or without a GPU. You write `KeyValueCache`, `cached_attention` and `cached_decode`, and fix `RecencyAttention`.*
#
# ![The Transformer, with the decoder's two attentions lit.](diagram:self_attention,cross_attention)
#
# Your translator is right, but wasteful. This lesson makes it faster without changing what it says: first by doing less work,
# and then by doing the work on better hardware.

# %% role="setup"
import copy
import math
import timeit

import torch
from IPython.display import display
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention as sdpa
from torch.utils.flop_counter import FlopCounterMode

import translator
from autograder import check, hint
from course import begin
from explorers import explore_generation
from figures import bars, lines
from translator.hardware import choose_device, choose_precision

pieces = begin("12_speed")
Config, Transformer, MultiHeadAttention = pieces.Config, pieces.Transformer, pieces.MultiHeadAttention
attention, split_heads, merge_heads = pieces.attention, pieces.split_heads, pieces.merge_heads
causal_mask, padding_mask, softmax = pieces.causal_mask, pieces.padding_mask, pieces.softmax

# %% [markdown]
# ## The problem: the same work, again and again
#
# At each step, `greedy_decode` sends the whole prefix through the decoder, and uses only the last position. For "We are friends", that
# is 1 + 2 + 3 + 4 = 10 positions to get 4 tokens. For 512 tokens, it is 131,328.
#
# ![Without a cache, each step computes every earlier position again: 10 in all. With one, each step computes only the new position: 4 in all.](figure:speed.the_same_work_again)
#
# **Predict, then run.** We decode `<start> hum`, and then `<start> hum dost hain`. How much do the logits of the first two positions change?

# %%
hindi = translator.load("hindi")
model = Transformer(hindi.model.config).eval().requires_grad_(False)
for name, weight in model.named_parameters():  # the course's weights, in your Transformer
    weight.copy_(hindi.model.get_parameter(name).detach())
source = torch.tensor([hindi.source.encode("We are friends")])
prefix = torch.tensor([[hindi.bos_id, *hindi.target.encode("hum dost hain")]])
memory = model.encode(source)
short, whole = model.decode(prefix[:, :2], memory, source), model.decode(prefix, memory, source)
print(f"The largest change is {(whole[:, :2] - short).abs().max():.3f}.")

# %% [markdown]
# Not at all, apart from rounding. The causal mask keeps a position from seeing later ones, so once it is computed it is final, in every layer.
#
# What does a new position need from the old ones? Add & Norm and the feed-forward network treat each position alone. Only attention looks at
# the others, and it needs only their **keys and values**. So we keep those. That store is the *key-value cache*, or *KV cache*.
#
# ## One row by hand
#
# Take one head of width 2, at step 3. The cache holds keys and values for `<start>` and `hum`. We project only `dost`, and add its key and value to the cache.
#
# ![The query 1, 1 meets two cached keys and one new key. The weights are 0.25, 0.25 and 0.50, and the output is 3, 4.](figure:speed.one_new_row)
#
# The dot products are 1, 1 and 2. Divided by $\sqrt{2}$ and put through softmax, they give the weights 0.25, 0.25 and 0.50. That is the last row of the full attention matrix, and we never computed the rows above it.
#
# **Spot the error.** "To save even more, we should cache the queries too."
#
# <details><summary>Answer</summary>
#
# An old query served only its own row, which is finished. No later position ever uses it.
#
# </details>
#
# ## Exercise 1: `KeyValueCache`
#
# *About 10 minutes.*
#
# - `.keys` and `.values` are `None` in a new cache. After that, each is `(batch, heads, time, d_head)`. Two caches share nothing.
# - `append(keys, values)` puts the new positions, of which there may be several, after the ones that are held.
# - `select(rows)` keeps those rows of the batch, in that order. A row may be named twice. On an empty cache it does nothing.
#   Beam search needs this: when it continues one prefix in two ways, both need that prefix's past.
# - Keep the tensors' device, dtype and gradients, and leave the inputs unchanged.
#
# For example, after appending `(3, 8, 2, 64)` and then `(3, 8, 1, 64)`, `.keys` is `(3, 8, 3, 64)`. After `select(torch.tensor([2, 2]))`, it is `(2, 8, 3, 64)`.

# %% exercise="KeyValueCache"

# %% [markdown]
# Stuck? Run `hint("KeyValueCache")` in a new cell.
#
# ## Two kinds of cache
#
# A decoder layer has two attentions, and each gets a cache. Self-attention's grows at every step. Cross-attention's keys and values come from the memory,
# which never changes, so they are computed at the first step and only read after that.
#
# ![Self-attention's cache gains one token at each step. Cross-attention's is filled with We, are and friends at step 1, and stays so.](figure:speed.two_caches_a_layer)
#
# One function can serve both, if we tell it what is *new* in the context. For self-attention, that is the new tokens. For cross-attention, it is the memory at first, and then nothing.
#
# ## Exercise 2: `cached_attention`
#
# *About 10 minutes.*
#
# Give the output that `attend` would give if it saw the whole context, when you have only its newest part.
#
# - `attend` is a `MultiHeadAttention` with `heads` heads, and the parts `.q_proj`, `.k_proj`, `.v_proj` and `.out_proj`.
# - `new_context` is `(batch, new, d_model)`, or `None` if nothing is new. `cache` holds the keys and values of the earlier context, split into heads.
#   After the call, it holds those of the new positions too. No position is projected twice.
# - The queries come from `x`, which is `(batch, query, d_model)`. `mask` covers the old keys and the new ones, or is `None`.
# - Return only the output, `(batch, query, d_model)`. Follow the inputs' device and dtype, pass gradients, and change nothing but the cache.
# - The check brings its own cache, so use only `.append`, `.keys` and `.values`.
#
# For example, with 2 positions in the cache and 1 new one, there are 3 keys, and one query gives one output.

# %% exercise="cached_attention"

# %% [markdown]
# ## The whole decoder
#
# Each layer makes keys of its own, so each needs its own two caches. This given class holds them all. Make a new one for each batch that you translate.

# %% given="DecoderCache"

# %% [markdown]
# **Work it out.** `model.decode` always sees the whole prefix. Which two of its steps go wrong if it gets only the newest tokens?
#
# <details><summary>Answer</summary>
#
# The positions would begin at 0, and the causal mask would have no columns for the cached keys. This is what `start` in lesson 03 was for, and `past` in lesson 05.
# `cache.length` gives both, but take care: it grows as soon as the first layer has appended.
#
# </details>
#
# ## Exercise 3: `cached_decode`
#
# *About 20 minutes.*
#
# - `new_tokens` is `(batch, new)`, has no padding, and follows the `cache.length` tokens of earlier calls. There may be several new tokens.
# - Return `(batch, new, vocab)`: the logits that `model.decode` would give at those positions, had it been given the whole prefix.
# - Do less work. Each target position goes through each linear map once in all, and so does each position of the memory.
# - Use the model's parts by name: `.target_embedding`, `.positions`, `.decoder.layers` and `.head`, and in each layer `.self_attention`, `.self_norm`,
#   `.cross_attention`, `.cross_norm`, `.feed_forward` and `.feed_forward_norm`. `cache.config` has `heads` and `pad_id`.
# - `source` may have padding. Follow the model's device and dtype, and change nothing but the cache.
#
# For example, after `<start> hum`, the new token `dost` stands at position 2, and sees three target keys.

# %% exercise="cached_decode"

# %% [markdown]
# Here is your cache on "We are friends". This time, only the newest token goes back in.

# %%
cache, token, ids = DecoderCache(model.config), torch.tensor([[hindi.bos_id]]), []
for _ in range(4):
    token = cached_decode(model, token, memory, source, cache).argmax(dim=-1)  # (1, 1)
    ids.append(token.item())
    print(f"{hindi.target.tokens[token.item()]:6} keys in layer 0: {tuple(cache.self_attention[0].keys.shape)}")
print(hindi.doubt("We are friends", hindi.target.decode(ids)))

# %% [markdown]
# The explorer looks inside the reference's cache. Press Next, and watch the old rows: their numbers never change.

# %%
explore_generation(model=Transformer, view="cache")

# %% [markdown]
# ## Measure it
#
# Never assume that a change made something faster. We time one step, after prefixes of several lengths, in a model of the paper's width. Its weights
# are random, which makes no difference to the time. Each time is the best of three, since other programs can only slow us down.

# %%
wide = Transformer(Config(1000, 1000, layers=2)).eval().requires_grad_(False)
long_ids = torch.randint(1, 1000, (1, 256))
wide_source, wide_memory = long_ids[:, :20], wide.encode(long_ids[:, :20])

def milliseconds(function):
    return 1000 * min(timeit.repeat(function, number=1, repeat=3))

# %%
def one_step(length, cached):
    """A function that computes token number `length`, and may be called three times."""
    if not cached:
        return lambda: wide.decode(long_ids[:, :length], wide_memory, wide_source)
    filled = DecoderCache(wide.config)
    cached_decode(wide, long_ids[:, : length - 1], wide_memory, wide_source, filled)
    copies = [copy.deepcopy(filled) for _ in range(3)]  # a step adds to its cache, so each call takes a new one
    return lambda: cached_decode(wide, long_ids[:, length - 1 : length], wide_memory, wide_source, copies.pop())

# %% [markdown]
# **Predict, then run.** What shape will each line have? At token 256, will the cache be 256 times faster?

# %%
ways, lengths = {"no cache": False, "your cache": True}, [2, 32, 64, 128, 192, 256]
if not pieces.grading:
    times = {way: [milliseconds(one_step(length, ways[way])) for length in lengths] for way in ways}
    gain = times["no cache"][-1] / times["your cache"][-1]
    display(lines(times, lengths, x_axis="token", y_axis="milliseconds for this token",
                  title=f"At token 256, the cache is {gain:.1f} times faster"))

# %% [markdown]
# Without the cache, each token costs more than the last. With it, the line is almost flat. But the gain is far below 256, so let us count the floating-point operations, or *FLOPs*.

# %%
if not pieces.grading:
    for way, cached in ways.items():
        step = one_step(256, cached)
        with FlopCounterMode(display=False) as counter:
            step()
        print(f"{way:11}{counter.get_total_flops() / 1e6:6,.0f} million FLOPs")

# %% [markdown]
# The arithmetic fell by far more than the time did. However few tokens a step has, it must still fetch every weight from RAM, and Python must still
# start every operation. That is why servers decode many sentences together.
#
# The cache has a price too. For the paper's model, self-attention keeps 2 × 6 layers × 512 numbers for each token. For a batch of 64 sentences of 512 tokens, in float32, that is 805 MB.
#
# ## Devices
#
# A GPU does thousands of multiplications at once, and has RAM of its own. PyTorch calls NVIDIA's `"cuda"` and Apple's `"mps"`. There are three rules:
#
# 1. Tensors that meet in an operation must be on one device.
# 2. `module.to(device)` moves its parameters and its *buffers*, which are tensors stored with `register_buffer`. Any other attribute stays behind.
# 3. A new tensor is made on the CPU, unless you say otherwise.
#
# ## Precision
#
# GPUs are faster still with 16-bit floats, which also take half the space. There are two kinds. `float16` gives up range, and ends at 65,504. `bfloat16` keeps float32's range, and gives up more digits.
#
# ![Float32 has 8 bits for range and 23 for digits. Float16 has 5 and 10, and bfloat16 has 8 and 7.](figure:speed.where_the_bits_go)
#
# **Predict, then run.** What becomes of 100,000 in each? And of a weight of 1, after an update of 0.001?

# %%
print(f"{'':16}{'100,000':>10}{'1 + 0.001':>10}")
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    large, updated = torch.tensor([100_000, 1.001]).to(dtype).tolist()
    print(f"{dtype!s:16}{large:10.0f}{updated:10.5f}")

# %% [markdown]
# In bfloat16, the update is lost altogether. So training uses *mixed precision*: the weights stay in float32, and `torch.autocast` runs the matrix products in 16 bits.

# %%
linear = nn.Linear(4, 4)
with torch.autocast("cpu", torch.bfloat16):
    result = linear(torch.ones(4))
print(f"The weights are {linear.weight.dtype}, and the result is {result.dtype}.")

# %% [markdown]
# That works on any CPU, but most only imitate bfloat16, and slowly. Here is your model on the best device that you have. `choose_precision` stays with float32 where the hardware has no fast bfloat16.

# %%
device = choose_device()
dtype = choose_precision(device)
moved = copy.deepcopy(model).to(device)
with torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
    logits = moved(source.to(device), prefix.to(device))
print(f"On {device}, the weights are {moved.head.proj.weight.dtype} and the logits are {logits.dtype}.")
roman = hindi.target.decode(logits[0].argmax(dim=-1).tolist())
print(roman, hindi.doubt("We are friends", roman))

# %% [markdown]
# Your model moves so easily because the checks have tried each piece on a simulated GPU, and in other dtypes. Much code was never tested in that way. This module is causal self-attention
# in which a key loses one point for each step back. It works on the CPU in float32, and nowhere else.

# %%
class FragileAttention(nn.Module):
    def __init__(self, d_model: int, max_length: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, d_model)
        positions = torch.arange(max_length, dtype=torch.float32)
        self.distance = positions[:, None] - positions

    def forward(self, x: Tensor) -> Tensor:
        _, time, d_model = x.shape
        scores = x @ x.transpose(1, 2) / math.sqrt(d_model) - self.distance[:time, :time]
        future = torch.ones(time, time, dtype=torch.bool).triu(1)
        scores = scores.masked_fill(future, -1e9)
        weights = scores.float().softmax(dim=-1)  # (batch, time, time)
        return self.proj(weights @ x)  # (batch, time, d_model)

# %%
for where in (torch.float32, torch.float16, "meta"):  # "meta" is a device with shapes but no values
    try:
        FragileAttention(8, 16).to(where)(torch.ones(1, 3, 8).to(where))
        print(f"{where}: works")
    except RuntimeError as error:
        print(f"{where}: {error}")

# %% [markdown]
# ## Exercise 4: `RecencyAttention`
#
# *About 15 minutes.* Copy the bodies of those two methods into the class below, and fix them. There are four faults, and one can hide another.
#
# - On the CPU in float32, it gives the same results and gradients as `FragileAttention`. Its only parameters are those of `.proj`.
# - After `.to(device)`, it works on that device. The check simulates a GPU, so you don't need one.
# - After `.to(dtype)`, it works in float16, bfloat16 and float64, and answers in that dtype.
#
# For example, `RecencyAttention(8, 16).half()` takes a float16 `(1, 3, 8)` to a float16 `(1, 3, 8)`, and leaves its input unchanged.

# %% exercise="RecencyAttention"

# %% [markdown]
# ## FlashAttention
#
# Your `attention` writes the whole `(query, key)` matrix to RAM, and reads it back, several times over. *FlashAttention* gets the same result one small block at a time, and never stores the matrix.
# PyTorch's `scaled_dot_product_attention`, *SDPA* for short, uses it or a similar method where the device and the arguments allow. The price is that there are no attention weights to look at.
#
# A GPU works in the background, so a timer must wait for the result. `.item()` does that here.

# %%
query, key, value = torch.randn(3, 2, 8, 512, 64, device=device)  # each (batch, heads, time, d_head)
mask = causal_mask(512, device=device)
calls = {"your attention": lambda: attention(query, key, value, mask)[0],
         "SDPA": lambda: sdpa(query, key, value, attn_mask=mask)}
if not pieces.grading:
    times = {name: milliseconds(lambda call=call: call().sum().item()) for name, call in calls.items()}
    display(bars(times, title=f"Milliseconds on {device}"))

# %% [markdown]
# To use it, replace one line of multi-head attention. This class does that, around the projections that you already have, and we swap it into a copy of your decoder.

# %%
class SdpaAttention(nn.Module):
    def __init__(self, attend, heads):
        super().__init__()
        self.attend, self.heads = attend, heads

    def forward(self, x, context, mask=None):
        projected = self.attend.q_proj(x), self.attend.k_proj(context), self.attend.v_proj(context)
        mixed = sdpa(*(split_heads(part, self.heads) for part in projected), attn_mask=mask)
        return self.attend.out_proj(merge_heads(mixed)), None  # no weights to give

# %%
faster = copy.deepcopy(model)
for layer in faster.decoder.layers:
    layer.self_attention = SdpaAttention(layer.self_attention, model.config.heads)
    layer.cross_attention = SdpaAttention(layer.cross_attention, model.config.heads)
logits = faster.decode(prefix, memory, source)
roman = hindi.target.decode(logits[0].argmax(dim=-1).tolist())
print(roman, hindi.doubt("We are friends", roman))
print(f"The largest change in a logit is {(logits - whole).abs().max():.3f}.")

# %% [markdown]
# **Spot the error.** "In `cached_attention`, I can call SDPA with `is_causal=True`, and need no mask."
#
# <details><summary>Answer</summary>
#
# That flag starts its triangle in the top left corner, as if `past` were 0. One new query would see only the first key, `<start>`. Pass your mask.
#
# </details>
#
# ## In your own words
#
# In three or four sentences: why can a decoder cache its keys and values as a sentence grows, when an encoder could not? And why is the cache of no use in training?

# %% [markdown] role="written" id="why-only-a-decoder-caches"
# Under the causal mask, a position depends only on itself and earlier ones, so its keys and values never change when a token is added. In an encoder every position sees every other, so a new
# token changes all the outputs of the first layer, and with them the keys and values of the later ones. In training, teacher forcing computes each position once, in a single pass, so no work is repeated.
#
# **Rubric.**
#
# - Says that under the causal mask, a new token never changes the keys and values of earlier positions.
# - Says that in an encoder every position sees a new token, so the earlier keys and values would change.
# - Says that a cache is of no use in training because one pass computes each position only once.

# %% [markdown]
# ## Recap
#
# - Earlier positions never change, so keep their keys and values in a KV cache, and compute only the new position.
# - Test a cache against the uncached logits. Then measure it.
# - Store fixed tensors as buffers, and make new ones on the input's device and in its dtype.
# - Mixed precision keeps the weights in float32, and multiplies in 16 bits.
# - FlashAttention gives the same output as your attention, but no attention weights.
#
# **In PyTorch,** `nn.TransformerDecoder` has no cache. The `transformers` library calls its own `past_key_values`. This course's `decoder-course translate` uses a cache too, and sets
# aside all its space at the start, where yours copies itself at each `append`.
#
# **To hand in:** save this notebook, and submit `12_speed.ipynb`.
