# %% [markdown] builds="Batched decoding, attention in tiles and speculative decoding" minutes=100
# # 21. Fast inference
#
# *About 100 minutes. You write `generate`, `tiled_attention` and `speculate`.*
#
# ![A Llama, with its attention and its choice of the next token lit.](figure:fast_inference.overview)
#
# *Inference* is running a trained model. You will measure what limits its speed on your own machine, and then write three methods
# that real servers use. None of them changes the text.
#
# The lesson uses SmolLM2, a download of 270 MB if lesson 19 has not fetched it. With no network it uses a tiny model.

# %% role="setup"
import math
import timeit
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import pairwise

import torch
from IPython.display import display
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from decoder_models import language
from explorers import explore_speculation
from figures import bars, lines

pieces = begin("21_fast_inference")
GPT, Llama, ModelCache = pieces.GPT, pieces.Llama, pieces.ModelCache
attention_scores, left_pad = pieces.attention_scores, pieces.left_pad

# %% [markdown]
# ## The problem: writing is slower than reading
#
# Generation has two phases. In the *prefill*, one call reads the whole prompt and fills the KV cache. In *decoding*, each call
# reads one token, because the next is not known yet.
#
# ![The first call reads The train left. Each later call reads one new token, and finds the earlier ones in the cache.](figure:fast_inference.prefill_and_decoding)
#
# **Predict, then run.** A call with 256 tokens does about 256 times the arithmetic of a call with one. Does it take 256 times as long?
#
# <details><summary>Answer</summary>
#
# No, it takes far less. So a model reads many more tokens a second than it writes. The next section shows why.
#
# </details>
#
# We measure three times and keep the shortest time, since other programs can only slow us down. The tiny model fits in the processor's own small, fast memory, which
# would hide the effect. So offline we time a large Llama with random weights.

# %%
def seconds(function: Callable[[], object]) -> float:
    with torch.no_grad():
        return min(timeit.repeat(function, number=1, repeat=3))

llm = language.load_or_tiny(language.SMOLLM2, pieces)
large = llm.model
if large.config.layers < 30 and not pieces.grading:
    large = Llama(pieces.LlamaConfig(vocab_size=large.config.vocab_size)).eval()

# %%
if not pieces.grading:
    times = {n: seconds(lambda n=n: large(torch.ones(1, n, dtype=torch.long))) for n in (1, 4, 16, 64, 256)}
    display(bars({f"{n} in a call": n / time for n, time in times.items()}, digits=0, title="Tokens a second",
                 caption=f"256 tokens take {times[256] / times[1]:.0f} times as long as one."))

# %% [markdown]
# ## Two limits
#
# A processor has an *arithmetic rate*, in floating-point operations (FLOPs) a second. It also has a *memory bandwidth*: the bytes
# a second that it can fetch from RAM. A call must fetch every weight once, **however many tokens it reads**. Then it does
# 2 FLOPs with that weight for each token: a multiplication and an addition.
#
# Take a machine with 100 GFLOP/s and 20 GB/s, where G is a billion. SmolLM2's 135 million weights are 0.54 GB in float32.
#
# | Tokens in the call | Fetching | Arithmetic | Time, at best | FLOPs for each byte |
# |---|---|---|---|---|
# | 1 | **27 ms** | 2.7 ms | 27 ms | 0.5 |
# | 10 | **27 ms** | **27 ms** | 27 ms | 5 |
# | 256 | 27 ms | **691 ms** | 691 ms | 128 |
#
# Fetching and arithmetic happen at the same time, so the slower one sets the time.
#
# The last column is the *arithmetic intensity*. Below rate / bandwidth, here 5, the call waits for its weights: it is *memory-bound*. Above
# that it is *compute-bound*. This picture of the two limits is called a *roofline*.
#
# ![The best possible GFLOP/s against arithmetic intensity. The line rises until 5 FLOPs a byte, and is then flat. One token is on the slope, ten at the corner, and 256 on the flat part.](figure:fast_inference.roofline)
#
# Now measure your own roof. A large matrix product is nearly all arithmetic, and a sum of 400 MB is nearly all fetching.

# %%
if not pieces.grading:
    matrix, numbers = torch.randn(2000, 2000), torch.ones(100_000_000)
    rate = 2 * 2000**3 / seconds(lambda: matrix @ matrix) / 1e9
    bandwidth = numbers.nbytes / seconds(numbers.sum) / 1e9
    del matrix, numbers
    print(f"{rate:.0f} GFLOP/s and {bandwidth:.1f} GB/s: the corner is at {rate / bandwidth:.1f} FLOPs a byte.")
    for n in times:
        print(f"{n:3} in a call: {n / 2:5} FLOPs a byte, so {'memory' if n / 2 < rate / bandwidth else 'compute'}-bound")

# %%
if not pieces.grading:
    weights = sum(weight.numel() for weight in large.parameters())
    measured = {str(n): (n / 2, 2 * weights * n / time / 1e9) for n, time in times.items()}
    intensities = [0.1, rate / bandwidth, 1000]
    display(lines({"roof": [min(rate, bandwidth * x) for x in intensities]}, intensities, points=measured, log_x=True, log_y=True,
                  x_axis="FLOPs for each byte", y_axis="GFLOP/s", title="Your roof, and your calls by their number of tokens"))

# %% [markdown]
# Expect your points to lie under the roof, because we counted neither Python's own time nor the work of attention and the norms. A point above it means that
# the roof was measured too low, perhaps while another program ran.
#
# Left of the corner, the processor has arithmetic to spare, so **extra tokens in a call can cost far less than the first**. A large GPU's corner is much further to the right. But where
# can decoding find more tokens? In other people's prompts, or in guesses.
#
# ## Batching
#
# With a batch of prompts, each weight is fetched once for all of them. Lesson 20's `left_pad` gives the ids, positions and mask for the prefill. After that you must
# make them yourself.
#
# **Predict.** "The train left" has one pad before it. What position does its first new token get, and which keys may that token see?
#
# <details><summary>Answer</summary>
#
# Position 3, although the cache holds 4 tokens. It sees every key but the pad's, which stays in the cache.
#
# ![The prefill's mask of four rows, and the next call's mask of one row and five columns, in which only the pad is blocked.](figure:fast_inference.the_mask_grows)
#
# </details>
#
# ## Exercise 1: `generate`
#
# *About 25 minutes.*
#
# `model(ids, positions, mask, cache)` returns logits of shape `(batch, time, vocab)`, and adds to the cache. `ids` and `positions` are `(batch, time)`, for the
# new tokens only. The mask is `(batch, 1, time, past + time)`. `ModelCache(model.config.layers)` is an empty cache.
#
# - Return a list of ints for each prompt: its greedy continuation, as if it were alone. No prompt is empty. Any id will do as padding.
# - A row ends after `max_tokens` tokens, which may be 0, or when it chooses one of `stop_ids`. Leave out the prompt and the stop id.
# - Read all prompts in one call. Each later call serves the whole batch, and reads one token a row. Stop when every row has ended.
# - Start with a new cache each time, run without gradients, and leave `prompts` unchanged. Follow the device and dtype of `table`, the token table in the given first line.
#
# For example, if two rows would go on with 8, 2, 5 and 6, 7, 9, then `max_tokens=3` and `stop_ids=[2]` give `[[8], [6, 7, 9]]`.

# %% exercise="generate"

# %% [markdown]
# Stuck? Run `hint("generate")` in a new cell. Here is your function on three prompts of different lengths.

# %%
texts = ["The train left", "Once there was a small fox who", "One day"]
prompts = [llm.encode(text) for text in texts]
for text, ids in zip(texts, generate(llm.model, prompts, 12, llm.stop_ids), strict=True):
    print(f"{text} | {llm.decode(ids)!r}")

# %% [markdown]
# **Predict, then run.** From your first bars, how many more tokens a second will 16 prompts give than one?
#
# <details><summary>Answer</summary>
#
# About as many times more as a call of 16 tokens gave there. Either way, 16 tokens share one fetch of the weights.
#
# </details>

# %%
if not pieces.grading:
    speeds = {f"batch of {n}": 4 * n / seconds(lambda n=n: generate(large, [[1]] * n, 4)) for n in (1, 4, 16)}
    display(bars(speeds, digits=0, title="Tokens a second, in all rows together"))

# %% [markdown]
# Batching raises the *throughput*: the tokens a second for all users together. It does not lower the *latency*: the time that one user waits. Each row
# also needs its own KV cache, which must be stored and fetched.
#
# ## Attention in tiles
#
# A long prefill has another problem. At 8,192 tokens, one layer of SmolLM2 has 9 × 8,192 × 8,192 scores, or 2.4 GB. Your `attention` writes them to RAM, and fetches them
# again for each step of softmax. *FlashAttention* takes the keys one *tile* at a time, so that the scores can stay in fast memory.
#
# ![A score matrix in which only one tile of three columns exists. Each query keeps three running results, m, s and o.](figure:fast_inference.tiles)
#
# But softmax needs the whole row, for its largest score and its sum. The *online softmax* keeps three running results for each query:
#
# - $m$, the largest score so far;
# - $s$, the sum of exp(score − $m$);
# - $o$, the sum of exp(score − $m$) × value.
#
# At the end, the output is $o / s$. Take the scores 1, 2, 4, 3 and the values 10, 20, 30, 40, in tiles of two.
#
# **Predict.** The first tile's sums were made with $m$ = 2. The second tile raises $m$ to 4. How can you correct those sums, without the old scores?
#
# <details><summary>Answer</summary>
#
# Multiply both by exp(2 − 4) = 0.135, because exp(score − 2) × exp(2 − 4) = exp(score − 4).
#
# | Tile | $m$ | exp(score − $m$) | $s$ | $o$ |
# |---|---|---|---|---|
# | 1, 2 | 2 | 0.368, 1 | 1.368 | 3.68 + 20 = 23.68 |
# | 4, 3 | 4 | 1, 0.368 | 1.368 × 0.135 + 1.368 = 1.553 | 23.68 × 0.135 + 44.72 = 47.92 |
#
# The output is 47.92 / 1.553 = 30.86, as with the plain softmax. Without the correction it would be 25.
#
# </details>
#
# ## Exercise 2: `tiled_attention`
#
# *About 25 minutes.*
#
# - Return the output of lesson 04's `attention`, `(..., query, d_v)`, without the weights. `query` is `(..., query, d_k)`, `key` is `(..., key, d_k)` and `value` is `(..., key, d_v)`.
# - Never hold the scores of more than `tile` keys at once. The last tile may be shorter. You may call `attention_scores`, but no built-in attention.
# - `mask` holds 0 and `-inf`. It has a column for every key, and its other axes broadcast.
# - Every query has an open key somewhere, but **a whole tile may be blocked**, even the first. What is `-inf` minus `-inf`?
# - It works for scores within ±1,000, on any device and in any float dtype. Leave the inputs unchanged. Gradients are not checked.

# %% exercise="tiled_attention"

# %% [markdown]
# A sliding window blocks many whole tiles, so it is a good test.

# %%
query, key, value = torch.randn(3, 9, 512, 64, generator=torch.Generator().manual_seed(0))  # each (heads, time, d_head)
mask = pieces.sliding_window_mask(512, window=100)
whole, _ = pieces.attention(query, key, value, mask)
difference = (tiled_attention(query, key, value, mask, tile=32) - whole).abs().max()
print(f"Largest difference: {difference:.0e}. Scores at once: {9 * 512 * 32:,} in place of {9 * 512 * 512:,}.")

# %% [markdown]
# Your version saves memory, but may not save time. The real one also tiles the queries, skips blocked tiles, and runs as one GPU program, a *kernel*.
#
# ## Speculative decoding
#
# A single user has no batch. But *checking* several tokens takes only one call, as a prefill does. So let a cheap model with the same tokeniser, the *draft*, guess ahead.
# One *round* goes like this:
#
# 1. The draft guesses some tokens, greedily and one by one.
# 2. The model reads them all in one call, and makes its own choice at each position.
# 3. Accept the guesses up to the first that differs from the model's choice. Then add the model's own token. If every guess was right, that is a *bonus token*.
# 4. *Roll back* both caches, so that they hold no refused guess, nor anything after it.
#
# ![After The train left, the draft guesses the, city, at. The model chooses the, station. The text gains the station, and the caches keep The train left the.](figure:fast_inference.one_round)
#
# **Spot the error.** "Both models chose `at`, so accept that too. The text then has six tokens, so keep six in the cache."
#
# <details><summary>Answer</summary>
#
# The model chose `at` after reading `city`, which is not in the text. And the fifth entry of its cache is `city`: it chose `station`, but has
# not read it yet. The text has five tokens, and the caches keep four.
#
# </details>
#
# ## Exercise 3: `speculate`
#
# *About 30 minutes.*
#
# - Return exactly `max_tokens` ints, which may be none: the model's greedy continuation of `prompt`, whatever the draft says. There are no stop ids.
# - Make `guesses` guesses a round. Near the end, make fewer or cut the result.
# - Call the model once a round, and always keep its own token. The first call may read the prompt too.
# - Give each model its own cache, so that neither reads accepted tokens again. `cache.truncate(n)` keeps at most the first `n` positions.
# - Run without gradients, on the models' device, and leave `prompt` unchanged.
#
# The given `choices` takes the **whole** text, reads the part that is not in the cache, and returns a choice for each token that it read. In the
# picture, the model's call returns six choices, and the last four are shown.

# %% exercise="speculate"

# %% [markdown]
# ### Try it
#
# The explorer runs your `speculate` on the tiny Llama, with the tiny GPT as its draft, and watches their calls.
#
# **Predict, then try.** Make the model its own draft, with 3 guesses. How many calls will it need for 16 tokens? Will that save time?
#
# <details><summary>Answer</summary>
#
# Four, since each round gives 3 guesses and a bonus token. It saves no time, because the 12 guesses cost a full call each.
#
# </details>

# %%
explore_speculation(speculate)

# %% [markdown]
# ### Is it faster?
#
# Say that each of $k$ guesses is accepted with chance $a$, and costs $c$ times a call of the model. A round gives $1 + a + \dots + a^k$ tokens on average.
# It costs $1 + kc$ calls, and more if checking $k + 1$ tokens is slower than reading one.
#
# ![The speed-up against the chance of acceptance, for three costs of the draft. A costly draft is slower than plain decoding unless most of its guesses are accepted.](figure:fast_inference.when_it_pays)
#
# SmolLM2-135M is the smallest of its family, so we must make a draft. One is the model's own first blocks. The other has no weights: it guesses
# the token that followed the same token earlier in the text. That is called *prompt lookup*.

# %%
config = llm.model.config
first_blocks = Llama(replace(config, layers=math.ceil(config.layers / 8))).eval()
first_blocks.load_state_dict({name: llm.model.state_dict()[name] for name in first_blocks.state_dict()})

# %%
class Lookup(nn.Module):
    config, token_embedding = replace(config, layers=1), llm.model.token_embedding

    def forward(self, ids: Tensor, positions: None = None, mask: None = None, cache: ModelCache | None = None) -> Tensor:
        text, _ = cache.layers[0].extend(ids[:, None], ids[:, None])  # this cache holds the ids themselves
        follows = dict(pairwise(text.flatten().tolist()))
        guessed = torch.tensor([[follows.get(token, 0) for token in ids[0].tolist()]])
        return nn.functional.one_hot(guessed, self.config.vocab_size).float()  # (1, time, vocab)

# %%
def report(name: str, write: Callable[[], list[int]]) -> None:
    calls = []
    with llm.model.register_forward_hook(lambda *_: calls.append(1)):
        start = timeit.default_timer()
        text = llm.decode(write())
    print(f"{name:13}{len(calls):3} calls, {timeit.default_timer() - start:5.2f} s: {text!r}")

# %% [markdown]
# **Predict, then run.** The second prompt invites the model to copy. Which draft will save calls on which prompt?

# %%
for text in ["The train left", "Copy this line.\nThe train left Chennai at six, and reached our small village before noon.\nCopy:\nThe train left"]:
    ids = llm.encode(text)
    report("plain", lambda ids=ids: generate(llm.model, [ids], 14)[0])
    report("first blocks", lambda ids=ids: speculate(llm.model, first_blocks, ids, 14, guesses=4))
    report("lookup", lambda ids=ids: speculate(llm.model, Lookup(), ids, 14, guesses=4))
    print()

# %% [markdown]
# The three texts of a prompt should be equal. Only rounding can separate them, where two logits are almost the same.
#
# Judge by the seconds, and not only by the calls. In our run on SmolLM2, the first blocks saved at most one call, and took more than twice as long as plain decoding: they were
# never trained to predict alone. Lookup cut 14 calls to 3 when copying, and was faster. On the other prompt it saved none, and was slower.
#
# ## In your own words
#
# A friend says: "Speculative decoding does more arithmetic than plain decoding, so it must be slower. And a poor draft spoils the text." In four or
# five sentences, answer both claims, and say when it really is slower.

# %% [markdown] role="written" id="why-speculation-pays"
# Decoding one token is memory-bound: most of the time goes on fetching the weights, and not on arithmetic. A call that checks several guesses
# fetches the weights only once, so it costs far less than a call for each, and can give several tokens. A poor draft cannot spoil the text, because a guess is kept
# only if it equals the model's own choice. It is slower when few guesses are accepted, when the draft is costly, or when the calls are already compute-bound.
#
# **Rubric.**
#
# - Says that decoding one token is limited by fetching the weights, and not by arithmetic.
# - Says that one call checks several guesses in less time than a call for each would take.
# - Says that the text is unchanged, because only the model's own choices are kept.
# - Names a case in which it is slower: few accepted guesses, a costly draft, or compute-bound calls.

# %% [markdown]
# ## Recap
#
# - A call fetches every weight, however few tokens it reads. So decoding is usually memory-bound, and a long prefill compute-bound.
# - Batching shares that fetch among prompts. Each row keeps its own positions and mask.
# - The online softmax rescales its sums when the largest score grows, so attention needs only one tile of scores.
# - Speculation shares the fetch among guesses. The draft changes the speed, and never the text.
#
# **In PyTorch,** `F.scaled_dot_product_attention` uses FlashAttention where it can. **In `transformers`,** `model.generate(ids, attention_mask=mask, do_sample=False)` decodes a
# left-padded batch. Its mask holds 1 for a real token and 0 for a pad, and its result includes the prompt and the stop id. Add `assistant_model=draft` or
# `prompt_lookup_num_tokens=4` to speculate on one prompt.
#
# **To hand in:** save this notebook, and submit `21_fast_inference.ipynb`.
