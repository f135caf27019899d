# %% [markdown] builds="Real GPT-2 in your own code, sampling, and a tool that finds a faulty layer" minutes=75
# # 18. GPT-2
#
# *About 75 minutes. You write `convert_gpt2` and `first_difference`.*
#
# ![GPT, with every box that holds weights lit: the embeddings, the norms, attention, the feed-forward network and the head.](figure:gpt2.boxes_with_weights)
#
# OpenAI trained GPT-2 on web pages, and published its weights in 2019. The smallest size has 124 million parameters, and
# the same design as your `GPT`. Today you load those weights into your own code, and make it write. Then you learn how to be sure that it is right.

# %% role="setup"
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

import reference
from autograder import check, hint
from course import begin
from decoder_models import language
from decoder_models.weights import rebuild
from explorers import explore_next_token

pieces = begin("18_gpt2")
GPT, bpe_encode, stream_decode = pieces.GPT, pieces.bpe_encode, pieces.stream_decode

# %% [markdown]
# The next cell downloads GPT-2, which is **550 MB**, once. With no network, it gives you a tiny model in the same layout. Everything
# still runs then, but the results quoted below are those of real GPT-2.

# %%
files = language.fetch_gpt2_or_tiny(pieces.grading)
config, tokenizer = files.config, files.tokenizer
for name, weight in sorted(files.weights.items()):
    if name.startswith(("w", "ln_f", "h.0.")):  # the other blocks are like block 0
        print(f"{name:24}", tuple(weight.shape))

# %% [markdown]
# ## The problem: the file was made for other code
#
# Here is the loop that writes text. Your `bpe_encode` turns the prompt into ids, your `GPT` gives logits, `choose` picks a
# token, and your `stream_decode` turns the new ids into text. The KV cache holds the past, so only the newest token goes back in.

# %%
@torch.no_grad()
def next_ids(model: nn.Module, ids: list[int], choose: Callable, count: int) -> Iterator[int]:
    cache = pieces.ModelCache(config.layers)
    for _ in range(count):
        logits = model(torch.tensor([ids]), cache=cache)[0, -1]  # (vocab,)
        ids = [int(choose(logits))]
        if ids[0] in files.stop_ids:  # the model has ended its text
            return
        yield ids[0]

# %%
def write(model: nn.Module, prompt: str, choose: Callable = torch.argmax, count: int = 25) -> None:
    ids = bpe_encode(prompt, tokenizer.ranks, tokenizer.vocab)
    print(prompt, end="")
    for text in stream_decode(next_ids(model, ids, choose, count), tokenizer.tokens):
        print(text, end="", flush=True)
    print()

# %% [markdown]
# The file is a *state dict*: a tensor for each name. `load_state_dict` copies each tensor into the parameter of the same name. It is *strict*:
# a missing or unknown name is an error. A common piece of advice is to silence that error with `strict=False`.
#
# **Predict, then run.** What does the model write then?
#
# <details><summary>Answer</summary>
#
# Nonsense. No name matches, so nothing is loaded, and the model keeps its random weights. Always load strictly.
#
# </details>

# %%
gpt = GPT(config).eval()
skipped = gpt.load_state_dict(files.weights, strict=False).unexpected_keys
print(f"{len(skipped)} of {len(files.weights)} tensors were skipped, with no error.")
write(gpt, "The train left", count=8)

# %% [markdown]
# ## Three differences
#
# **1. The names.** Block `N` is `h.N` in the file, and `blocks.N` in your model. Each layer below has a `.weight`. All but the two tables also have a `.bias`.
#
# | Published | Yours |
# |---|---|
# | `wte` | `token_embedding`, and also `head` |
# | `wpe` | `position_embedding` |
# | `h.N.ln_1` | `blocks.N.attention_norm` |
# | `h.N.attn.c_attn` | `blocks.N.attention.q_proj`, `blocks.N.attention.k_proj` and `blocks.N.attention.v_proj` |
# | `h.N.attn.c_proj` | `blocks.N.attention.out_proj` |
# | `h.N.ln_2` | `blocks.N.feed_forward_norm` |
# | `h.N.mlp.c_fc` | `blocks.N.feed_forward.expand` |
# | `h.N.mlp.c_proj` | `blocks.N.feed_forward.contract` |
# | `ln_f` | `final_norm` |
#
# The head is tied to the token embedding, so the file holds that table once. Your state dict lists it under both names.
#
# **2. The layout.** GPT-2 calls its linear layers `Conv1D`, which explains the `c_`. Such a layer stores its matrix as (inputs, outputs).
# `nn.Linear` stores (outputs, inputs). The tables `wte` and `wpe` are laid out as yours are.
#
# ![A matrix of 2 inputs by 3 outputs is transposed. Its first column, 1 and 4, becomes the first row.](figure:gpt2.two_layouts)
#
# **Predict.** A `Conv1D` holds `[[1, 2], [3, 4]]`, and you copy that into an `nn.Linear` unchanged. What does each give for `x = [1, 0]`, with no bias?
#
# <details><summary>Answer</summary>
#
# `Conv1D` gives the first row, `[1, 2]`. `nn.Linear` gives the first column, `[1, 3]`. The matrix is square, so its shape fits either way, and nothing warns you.
#
# </details>
#
# **3. Three projections in one.** The query, the key and the value all read the same input. So GPT-2 computes them with one wide matrix, a *fused* projection.
# Its first `d_model` outputs are the query, the next are the key, and the last are the value. Here `d_model` is 2:
#
# ![A matrix of 2 rows and 6 columns is cut into three pairs of columns. Each pair is transposed, and becomes the weight of q_proj, k_proj or v_proj.](figure:gpt2.three_in_one)
#
# ## Exercise 1: `convert_gpt2`
#
# *About 20 minutes.*
#
# - `published` holds exactly the names of the table, in any order, for `layers` blocks. The model may have any sizes.
# - Return a new dict with exactly the names and shapes of your `GPT`'s state dict. With it, your model must compute what GPT-2 does.
# - Leave `published` and its tensors unchanged. Your tensors may share memory with them.
#
# For example, with a `d_model` of 2, a `c_attn.bias` of `[1, 2, 3, 4, 5, 6]` gives a `k_proj.bias` of `[3, 4]`. `chunk` and `split` cut a tensor along an axis.

# %% exercise="convert_gpt2"

# %% [markdown]
# Stuck? Run `hint("convert_gpt2")` in a new cell. Each call tells you a little more.
#
# ## Your GPT-2 writes
#
# This time the load is strict. The decoding is greedy: each token is the likeliest one.

# %%
weights = convert_gpt2(files.weights, config.layers)
print(gpt.load_state_dict(weights))
write(gpt, "The train left", count=40)

# %% [markdown]
# It should begin "The train left the station at about 11:30 a.m.". That is GPT-2, running on the attention, norms and blocks of this course.
# It has learnt only to continue web pages, so what it writes may be false or offensive.
#
# **Predict, then run.** We undo the transpose of `out_proj` alone. Does the strict load notice?
#
# <details><summary>Answer</summary>
#
# No. It checks names and shapes, and this matrix is square. The model loads, and writes "the the the".
#
# </details>

# %%
wrong = {name: x.T if name.endswith("out_proj.weight") else x for name, x in weights.items()}
print(gpt.load_state_dict(wrong))
write(gpt, "The train left", count=8)
_ = gpt.load_state_dict(weights)  # put the right weights back

# %% [markdown]
# ## Sampling
#
# Look again at the greedy text: it has already begun to repeat itself. It is also the same every time. *Sampling* draws each token at
# random instead, with the probabilities that softmax gives. Two settings control it.
#
# The *temperature* divides the logits before softmax. Take three tokens with the logits 2, 1 and 0:
#
# | Temperature | logits / temperature | exp | probabilities |
# |---|---|---|---|
# | 0.5 | 4, 2, 0 | 54.6, 7.39, 1 | 0.87, 0.12, 0.02 |
# | 1 | 2, 1, 0 | 7.39, 2.72, 1 | 0.67, 0.24, 0.09 |
# | 2 | 1, 0.5, 0 | 2.72, 1.65, 1 | 0.51, 0.31, 0.19 |
#
# A low temperature comes close to greedy decoding. A high one makes all tokens nearly equally likely.
#
# *Top-k* keeps only the k likeliest tokens. Each of the others is unlikely, but there are very many. After "The train left", GPT-2's best 40
# tokens have a probability of 0.59 together, so the rest have 0.41. One bad token becomes part of the input, and affects all that follows.
#
# ![Probabilities of three tokens at temperatures 0.5, 1 and 2, which grow more equal. With top-k of 2 they are 0.73, 0.27 and 0.](figure:gpt2.temperature_and_top_k)
#
# **Predict.** Can a high temperature change *which* token is the likeliest? And what does top-k do with k = 1?
#
# <details><summary>Answer</summary>
#
# No: dividing by a positive number keeps the order. With k = 1 only the likeliest token is left, so that is greedy decoding at any temperature.
#
# </details>

# %%
def sample(logits: Tensor, temperature: float, top_k: int) -> Tensor:
    best = logits.topk(top_k)
    probabilities = torch.softmax(best.values / temperature, dim=-1)  # (top_k,)
    return best.indices[torch.multinomial(probabilities, 1)]

# %%
torch.manual_seed(0)  # change the seed for other texts
for temperature, top_k in [(0.7, 40), (1.5, 40), (1.5, config.vocab_size)]:
    print(f"\n--- temperature {temperature}, top-k {top_k}")
    write(gpt, "The train left", partial(sample, temperature=temperature, top_k=top_k))

# %% [markdown]
# ### Try it
#
# The explorer runs your model. On the left are the candidates for the next token: click one to add it. `␣` is a space. On the right are one head's attention
# weights, with a row for each query.
#
# **Predict, then try.** Type `The code is plum violin tiger. Yes, plum violin`. What comes next? Look at layer 4, head 11, and then at the last row
# of layer 5, head 5. What does each head do? (The tiny model has only 3 layers.)
#
# <details><summary>Answer</summary>
#
# `␣tiger`, with probability 0.74. In layer 4, head 11, each token gives almost all of its weight to the one before it: this is a *previous-token head*.
#
# In layer 5, head 5, the second `␣violin` gives 0.86 of its weight to `␣tiger`, the token that *followed* the first `␣violin`. This is an
# *induction head*: it helps to continue a pattern. Rows with no repeat put their weight on the first token. Nobody designed either head: both came from training.
#
# </details>

# %%
explore_next_token(language.LanguageModel(gpt, tokenizer))

# %% [markdown]
# ## Is it really GPT-2?
#
# Good text is weak evidence, because a model with a small fault still writes well. The strong test is to give the same ids to your model and
# to one that you trust, and to compare the numbers.
#
# If the logits differ, you know that there is a fault, but not where. So compare each layer's output. Every layer after the fault gets a wrong input,
# and differs too. The *first* difference tells you where to look.
#
# ![Six layers in a row. The first two give the same outputs in both models. Attention is the first difference, and every later layer differs too.](figure:gpt2.a_fault_spreads)
#
# You can see inside a model without editing it. A *forward hook* is a function that PyTorch calls each time a layer finishes. If the hook
# returns a value, that value replaces the layer's output. The hook stays until you remove it.
#
# **Predict, then run.** Which prints first: the block, or the feed-forward network inside it?
#
# <details><summary>Answer</summary>
#
# The feed-forward network. The block starts first, but it finishes last.
#
# </details>

# %%
def show(layer: nn.Module, inputs: tuple, output: Tensor) -> None:
    print(type(layer).__name__, "gave", tuple(output.shape))

handles = [gpt.get_submodule(name).register_forward_hook(show) for name in ["blocks.0", "blocks.0.feed_forward"]]
gpt(torch.tensor([[5, 6, 7]]))
for handle in handles:
    handle.remove()

# %% [markdown]
# ## Exercise 2: `first_difference`
#
# *About 25 minutes.*
#
# Run `model(ids)` and `other(ids)`. Each of `names` is a layer of both models, and runs once.
#
# - Return the name of the first layer *to finish* whose two outputs differ, or `None` if none does. `names` may be in any order.
# - Two outputs differ if any pair of their numbers is more than `tolerance` apart, however large the numbers are. A NaN in either output, or in both, is a difference.
# - If a layer returns a tuple, as attention does, compare its first item.
# - Compare each output as it was when its layer finished. A later layer may change that tensor in place, as `x += ...` does.
# - Leave none of your hooks behind, even if a model raises an error. Leave other hooks where they are.
#
# For example, take `names=["head", "blocks.1", "blocks.0"]` and a fault inside block 1. The result is `"blocks.1"`. The check plants faults in tiny GPTs, and you must find them.

# %% exercise="first_difference"

# %% [markdown]
# ## Your tool on real GPT-2
#
# `other` is the course's own GPT, with the course's conversion of the weights. `rebuild` makes a model and loads it strictly. We compare the two on a short text, in three
# ways: the loss, the logits, and your function.
#
# Two right programs may add in a different order, and so round differently. Numbers inside GPT-2 reach 3,000, where neighbouring float32 values are 0.0002 apart. So we use a tolerance of 0.001.

# %%
text = ("The train left the station at six in the morning. It crossed two rivers and a wide plain, and stopped at every "
        "small town on the way. By the time it reached the coast, most of the passengers were asleep.")
ids = torch.tensor([bpe_encode(text, tokenizer.ranks, tokenizer.vocab)])  # (1, time)
parts = ["attention_norm", "attention", "feed_forward_norm", "feed_forward"]
names = [f"blocks.{index}.{part}" for index in range(config.layers) for part in parts] + ["final_norm"]
other = rebuild(reference.GPT, config, files.converted())

# %%
@torch.no_grad()
def compare() -> None:
    yours, theirs = gpt(ids)[0], other(ids)[0]  # (time, vocab)
    losses = [nn.functional.cross_entropy(logits[:-1], ids[0, 1:]) for logits in (yours, theirs)]
    print(f"loss:              {losses[0]:.3f} (yours), {losses[1]:.3f} (other)")
    print(f"logits differ by:  up to {(yours - theirs).abs().max():.4f}")
    print("first difference: ", first_difference(gpt, other, ids, names, 1e-3))

compare()

# %% [markdown]
# There should be no first difference. Now we plant two faults in `other`, one at a time. Both are easy to make.
#
# The 2017 Transformer multiplies its token embeddings by $\sqrt{d_{model}}$, and GPT-2 does not. Anyone who reuses the older code gets this fault.
#
# **Predict, then run.** The embedding is not in `names`. What will your function return?
#
# <details><summary>Answer</summary>
#
# `blocks.0.attention_norm`, although that layer is right: its input is wrong. The fault is in the layer that is named, *or* between it and the last layer that agreed.
# This fault is easy to see anyway, because the loss rises from 2.82 to 6.94.
#
# </details>

# %%
scale = other.token_embedding.register_forward_hook(lambda layer, inputs, output: output * config.d_model**0.5)
with scale:  # removes the hook at the end
    compare()

# %% [markdown]
# The second fault is much smaller. GELU has an exact form, which is PyTorch's default, and an approximation with tanh, which GPT-2 was trained with. They never differ by more than 0.0005.
#
# ![The exact GELU and the tanh form lie on top of each other. Their difference is a small wave, which stays under 0.0005.](figure:gpt2.two_gelus)
#
# **Predict, then run.** Which of the three comparisons will notice the exact form?
#
# <details><summary>Answer</summary>
#
# Not the loss, which is 2.824 for both. It is a mean over positions, in which small changes up and down cancel. The likeliest token stays the same too, at all 45 positions.
#
# But a logit moves by 0.25, which is 500 times the largest error in GELU itself. Your function names `blocks.0.feed_forward`, the first layer that uses GELU.
#
# </details>

# %%
for block in other.blocks:
    block.feed_forward.activation = nn.functional.gelu
compare()
for block in other.blocks:
    block.feed_forward.activation = reference.gelu

# %% [markdown]
# ## In your own words
#
# A friend says: "My GPT-2 loads strictly, and its loss matches the published model's to two decimals. So my code is right." In four or five sentences, say
# what each of these two tests can miss. Then say how you would test the code, and how you would find a fault.

# %% [markdown] role="written" id="is-it-really-gpt2"
# A strict load checks only names and shapes, so it accepts a square matrix that was not transposed, or a query and a key that were swapped.
# The loss is a mean, so a small fault such as the wrong GELU hardly changes it. I would give the same ids to my model and to a trusted one, and compare
# their logits, with a small tolerance for rounding. If they differ, I would record each layer's output with hooks. The fault is at or just before the first
# layer that differs, because all later layers get a wrong input.
#
# **Rubric.**
#
# - Says that a strict load checks only names and shapes, so wrong values can pass.
# - Says that a small fault can leave the loss almost unchanged.
# - Says to compare the logits with those of a trusted model, on the same input.
# - Says to look for the fault at the first layer whose output differs.

# %% [markdown]
# ## Recap
#
# - A published model is a state dict. To use it, match its **names**, its **layout** and its **arithmetic**.
# - Load strictly. Even that checks only names and shapes.
# - Temperature makes the probabilities more or less equal, and top-k removes the unlikely tokens.
# - Compare logits, and not only the text or the loss. Forward hooks find the first layer that differs.
#
# **In `transformers`,** `GPT2LMHeadModel.from_pretrained("openai-community/gpt2")` loads the same file. Its names begin with `transformer.`, and its head is `lm_head`.
# `generate(ids, do_sample=True, temperature=0.7, top_k=40)` samples as you did. Without `do_sample` it is greedy.
#
# From a terminal, the course's own code does the same:
#
# ```sh
# decoder-course generate --published openai-community/gpt2 --temperature 0.7 --top-k 40 "The train left"
# ```
#
# **To hand in:** save this notebook, and submit `18_gpt2.ipynb`.
