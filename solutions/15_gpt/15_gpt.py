# %% [markdown] builds="A pre-norm block, a whole GPT, and what it costs" minutes=90
# # 15. GPT
#
# *About 90 minutes. You write `Block`, `GPT` and `model_cost`.*
#
# ![GPT, from the bottom: tokens, an embedding, a stack of blocks, a norm and a head. The embedding, the three norms and the head are lit.](figure:gpt.the_model)
#
# Part two is about *language models*, which predict the next token of a text. GPT is *decoder-only*: one stack, with no encoder and no
# cross-attention. You need only lessons 04 to 07. At the end, your own GPT writes a story.

# %% role="setup"
import math
from collections import Counter
from itertools import pairwise
from types import SimpleNamespace

import torch
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from decoder_models import language
from figures import bars, grid, lines

pieces = begin("15_gpt")
MultiHeadAttention, causal_mask = pieces.MultiHeadAttention, pieces.causal_mask
LayerNorm, FeedForward = pieces.LayerNorm, pieces.FeedForward
GPTConfig, gelu = pieces.GPTConfig, pieces.gelu
LayerCache, ModelCache = pieces.LayerCache, pieces.ModelCache
attend_with_cache = pieces.attend_with_cache

# %% [markdown]
# ## The problem: the last word is not enough
#
# Whatever predicts the next word can also write: add the likeliest word, and predict again. That is *greedy decoding*. Here is a very simple
# predictor, which counts what follows each word in 300 animal stories.

# %%
pairs = Counter(pairwise(" ".join(language.stories(300)).split()))
written = ["Once"]
for _ in range(30):
    followers = {second: n for (first, second), n in pairs.items() if first == written[-1]}
    written.append(max(followers, key=followers.get))
print(*written)

# %% [markdown]
# It soon repeats itself, because the same last word always gets the same answer. A good prediction needs *all* the earlier words, and masked
# self-attention can read them. We still need a way from text to vectors, and a way back.
#
# ## From text to vectors
#
# A *tokeniser* cuts text into *tokens*: words, or pieces of words. Its list of all tokens is the *vocabulary*, and a token's place in that list is
# its *id*. You build one in lesson 16. This one knows only the stories, so it cuts other words into pieces.

# %%
tokenizer = language.load("stories-gpt").tokenizer
ids = tokenizer.encode("The train left the station")
grid([[repr(tokenizer.decode([each])) for each in ids], [str(each) for each in ids]], ["token", "id"])

# %% [markdown]
# An *embedding table*, `nn.Embedding`, holds one learnt vector for each id. Called with ids of shape `(batch, time)`, it returns their rows:
# `(batch, time, d_model)`. A token's row is the same wherever it stands, so GPT adds a row from a second table, which has one for each *position*.
# The number of positions is the model's *context*: it cannot read a longer text.
#
# To work by hand, take a vocabulary of four tokens, and `d_model = 2`.
#
# ![The rows of The, train and left are added to the rows of positions 0, 1 and 2. For train, 0, 1 plus 2, 0 gives 2, 1.](figure:gpt.from_ids_to_vectors)
#
# ## From vectors to the next token
#
# After the blocks, a linear layer called the *output head* gives each position a score for every token of the vocabulary. These scores are the *logits*.
# Its matrix needs a row for each token, and the token table already has one. So GPT uses that same matrix, which is called *weight tying*.
#
# Say that the vector at `train` has become (-1, 1). The row of `left` is also (-1, 1), so its logit is 1 + 1 = 2. Softmax turns the logits into probabilities.
#
# ![The vector -1, 1 gives The, train, left and the full stop the logits -1, 1, 2 and 0. Their probabilities are 0.03, 0.24, 0.64 and 0.09.](figure:gpt.the_tied_head)
#
# The right answer at a position is its *label*. Nobody has to write labels: they are the text itself, *shifted* by one place.
#
# ![The text is The, train, left and a full stop. The inputs are its first three tokens, and the labels its last three. The label of train is left.](figure:gpt.shifted_labels)
#
# The *loss* says how wrong the model is, and training (lesson 17) makes it smaller. Ours is *cross-entropy*: minus the natural logarithm of the label's
# probability, averaged over the positions. At `train`, it is -ln(0.644), about 0.44.
#
# **Predict.** What is the loss of a model that finds all four tokens equally likely? And with GPT-2's 50,257 tokens?
#
# <details><summary>Answer</summary>
#
# -ln(1/4) = ln 4 = 1.39, and ln 50,257 = 10.8. An untrained model should start near the logarithm of its vocabulary's size.
#
# </details>
#
# ## Pre-norm
#
# Lesson 07 normalised after each sum. GPT-2 normalises only the copy that the sublayer reads.
#
# ![In post-norm, x goes through and around the sublayer, and the sum is normalised. In pre-norm, the norm stands before the sublayer, and the residual connection goes around both.](figure:gpt.where_the_norm_stands)
#
# Take `x` = 1, 1, 7, 7, which layer norm turns into -1, -1, 1, 1, and a sublayer that gives zeros. Post-norm returns -1, -1, 1, 1. Pre-norm returns 1, 1, 7, 7: `x` passes unchanged.
#
# **Predict, then run.** GPT-2 has 24 sublayers. We use random matrices for them. In which order is the output more like the input?
#
# <details><summary>Answer</summary>
#
# Pre-norm. Unrelated vectors of size 1 add up to size $\sqrt{2}$. So post-norm divides the input by $\sqrt{2}$ each time, and by 4,096 in all. In pre-norm,
# the input stays whole, as one of 25 terms. Their sum has size $\sqrt{25} = 5$, so the *similarity* to the input is 1/5. That is the cosine of their angle: 1 for the same direction, and 0 for unrelated vectors. Gradients go back along
# the same direct path, which makes a deep model easier to train.
#
# </details>

# %%
torch.manual_seed(0)
start, norm = torch.randn(1, 50, 256), LayerNorm(256)
post, pre = [start], [start]
for matrix in torch.randn(24, 256, 256) / 16:  # each keeps the size of a vector
    post.append(norm(post[-1] + post[-1] @ matrix))
    pre.append(pre[-1] + norm(pre[-1]) @ matrix)
similarity = {name: torch.cosine_similarity(torch.cat(xs), start, dim=-1).mean(dim=-1)
              for name, xs in [("post-norm", post), ("pre-norm", pre)]}
lines(similarity, x_axis="sublayers passed", y_axis="similarity to the input", size=(440, 180))

# %% [markdown]
# Nothing normalises that growing sum, so a pre-norm model needs one *final norm* before its head.
#
# ## The KV cache
#
# Greedy decoding runs the model again for each new token. Under the causal mask, a new token changes nothing at earlier positions, so their keys and values
# stay the same. A *KV cache* keeps them. A later call then gets only the new tokens, and its mask has extra columns: the `past` of your `causal_mask`.
#
# ![The first call reads The train left, with a mask of three rows and three columns. The second reads only the full stop, with a mask of one row and four columns.](figure:gpt.two_calls_with_a_cache)
#
# The cache's code is given. Your model only passes it on.
#
# | Given | What it is |
# |---|---|
# | `LayerCache` | One block's keys and values so far. |
# | `ModelCache` | Its list `layers` has a `LayerCache` for each block. Its `length` counts the tokens that the first block has seen. |
# | `attend_with_cache(attend, x, context, mask, cache, heads)` | Runs the `MultiHeadAttention` named `attend`, and returns **only the output**. Unless `cache` is `None`, it adds the new keys and values to that `LayerCache`, and attends to all of them. Here `context` is lesson 06's: the vectors that give the keys and values. `heads` is the number of heads. |
#
# ## Exercise 1: `Block`
#
# *About 15 minutes.*
#
# A *block* is GPT's layer: self-attention, then feed-forward, both pre-norm.
#
# - Name its boxes `attention_norm`, `attention`, `feed_forward_norm` and `feed_forward`. Both norms get `eps`.
# - The non-linearity is the given `gelu`, a smooth ReLU. PyTorch's default GELU differs slightly, and does not pass.
# - `x` has shape `(batch, time, d_model)`, and so has the result. Use `mask` as it is given.
# - `cache` is a `LayerCache` or `None`. Several calls with one cache give the same vectors as one call on the whole text.
# - In both classes, add no other parameters and no dropout. Leave the input tensors unchanged, let gradients through, and after `.to()` follow the
#   device and float dtype. `nn.Transformer` and its layers are not allowed.
#
# For example, if both sublayers gave zeros, a block would return `[[[1, 1, 7, 7]]]` unchanged.

# %% exercise="Block"

# %% [markdown]
# Stuck? Run `hint("Block")` in a new cell. Each call tells you a little more.
#
# ## Exercise 2: `GPT`
#
# *About 30 minutes.*
#
# A `GPTConfig` holds the sizes. Its defaults are those of the smallest GPT-2.

# %%
GPTConfig()

# %% [markdown]
# The two tables are given, with small starting values. Build the rest of the diagram, up to the logits.
#
# - `blocks` is an `nn.ModuleList`, a list in which PyTorch finds parameters. It holds `config.layers` separate blocks. They and `final_norm` get `config.eps`.
# - `head` is an `nn.Linear` with no bias. Its `weight` and the token table's are **one parameter**, which keeps the table's starting values.
# - `ids` has shape `(batch, time)`. The first block reads the plain sum of the two tables' rows. Return logits of shape `(batch, time, vocab_size)`, with no softmax.
#
# Later lessons need three optional arguments. The first check passes without them.
#
# | | If it is given | If it is `None` |
# |---|---|---|
# | `cache` | A `ModelCache`, which holds `past` tokens. Each block gets its own part. | `past` is 0. |
# | `positions` | Shape `(batch, time)` or `(1, time)`. Use them as they are. | Count upwards from `past`. |
# | `mask` | It broadcasts to `(batch, heads, time, past + time)`. Use it as it is. | The causal mask. |
#
# For example, call the model with three ids and a new cache, and then with two more. The second call uses positions 3 and 4, and a mask of shape
# `(2, 5)`. Its logits equal the last two rows from one call on all five.

# %% exercise="GPT"

# %% [markdown]
# **Predict, then run.** Here is your untrained model's loss on a story. What should it be? And what if the tied table had `nn.Embedding`'s own starting
# values, which are 50 times as large?
#
# <details><summary>Answer</summary>
#
# Near the logarithm of the vocabulary's size, and then far above it. Large rows give large logits, so the model is sure of wrong answers.
#
# </details>

# %%
def loss_on_a_story(model: nn.Module) -> float:
    ids = torch.tensor([tokenizer.encode(language.stories(1, seed=1)[0])])  # (1, time + 1)
    logits, labels = model(ids[:, :-1]), ids[:, 1:]  # the shift
    return nn.functional.cross_entropy(logits[0], labels[0]).item()


# %%
torch.manual_seed(0)
untrained = GPT(GPTConfig(len(tokenizer), context=256, layers=3, d_model=64, heads=4, d_ff=256))
print(f"equal probabilities: {math.log(len(tokenizer)):.1f}")
print(f"small rows: {loss_on_a_story(untrained):.1f}")
nn.init.normal_(untrained.token_embedding.weight, std=1.0)
print(f"large rows: {loss_on_a_story(untrained):.1f}")

# %% [markdown]
# ## Exercise 3: `model_cost`
#
# *About 20 minutes.*
#
# Will a model fit on your laptop? Find out from its config, by arithmetic: build no model. Return three whole numbers. Each has its own check, so you can return 0 for the others at first.
#
# 1. **Parameters:** how many numbers your `GPT` stores.
# 2. **FLOPs** (floating-point operations) for the last of `tokens` tokens, when the others are in the cache. A dot product of $n$ numbers takes $2n$, so
#    a vector times an $n \times m$ matrix takes $2nm$. Count the linear layers, the head included. In each block, also count the query's scores against all `tokens`
#    keys, and the weighted mean of as many values. Looking up rows, biases, norms, softmax and the rest count as 0.
# 3. **The cache's bytes** once it holds all `tokens` tokens of one text. Each number takes `bytes_per_number`: 4 in float32.
#
# For example, `GPTConfig(vocab_size=10, context=8, layers=1, d_model=4, heads=2, d_ff=16)` with 3 tokens gives `(324, 512, 96)`. Of those parameters, 244 are in the block.

# %% exercise="model_cost"

# %% [markdown]
# **Predict, then run.** GPT-2 has 124 million parameters. About how many FLOPs does one token take?
#
# <details><summary>Answer</summary>
#
# About twice as many: nearly every parameter is used in one multiplication and one addition. A full context adds only 15%, but the cache grows with every token.
#
# </details>

# %%
for tokens in (1, 1024):
    parameters, flops, cache_bytes = model_cost(GPTConfig(), tokens)
    print(f"token {tokens:4}: {parameters:,} parameters, {flops:,} FLOPs, {cache_bytes / 1e6:.1f} MB of cache")

# %% [markdown]
# ## Your GPT writes a story
#
# The course comes with the weights of a tiny GPT, trained on the animal stories. They load by name into your class. The last position's logits predict what follows the *prompt*, the text that we give it.

# %%
tiny = language.load("stories-gpt", SimpleNamespace(GPT=GPT))
prompt = "Once there was a"
top = tiny.model(torch.tensor([tiny.encode(prompt)]))[0, -1].softmax(dim=-1).topk(6)
bars(top.values, [repr(tiny.decode([each])) for each in top.indices], title=f"{prompt} ...",
     caption=f"The loss on our story is now {loss_on_a_story(tiny.model):.2f}.")

# %% [markdown]
# Now greedy decoding. It stops at a special token that ends a text, or when the context is full.

# %%
@torch.no_grad()
def write(model: nn.Module, ids: list[int], stop_id: int, cache: ModelCache | None = None) -> list[int]:
    while ids[-1] != stop_id and len(ids) < model.config.context:
        unread = ids if cache is None else ids[cache.length :]
        logits = model(torch.tensor([unread]), cache=cache)  # (1, time, vocab)
        ids = [*ids, int(logits[0, -1].argmax())]
    return ids


# %%
start, stop_id = tiny.encode("Once there was a shy tiger"), tiny.stop_ids[0]
story = write(tiny.model, start, stop_id)
print(tiny.decode(story))
cached = write(tiny.model, start, stop_id, ModelCache(tiny.model.config.layers))
print("\nThe same with a cache:", cached == story)

# %% [markdown]
# Try another animal, such as an owl or a camel. Does the story keep it? A model this small may forget. Then try "The train left". The stories come from a few patterns, and the model knows nothing else. In lesson 18, this same class runs the real GPT-2.
#
# ## In your own words
#
# A friend gives GPT only the newest token and a cache. They say: "It is a text of one token, so its position is 0. And the cache is only an approximation,
# since the old tokens never see the new one." In three or four sentences, say what the cache holds, and what is wrong with each claim.

# %% [markdown] role="written" id="why-the-cache-is-exact"
# The cache holds the keys and values of all earlier tokens, for each block. The new token continues that text, so its position is the number of
# tokens in the cache. The old tokens would not see the new one without a cache either, because the causal mask blocks it. So their keys and values
# would come out the same, and the cache changes nothing but rounding.
#
# **Rubric.**
#
# - Says that the cache holds the earlier tokens' keys and values.
# - Says that the new token's position continues from the number of cached tokens.
# - Says that the causal mask keeps earlier keys and values from changing, so the cache is exact.

# %% [markdown]
# ## Recap
#
# - A language model gives **logits for the next token** at every position. The labels are the text, shifted by one.
# - **Pre-norm** leaves nothing but additions on the residual path, and so needs a final norm.
# - The head and the token table are one parameter.
# - With a KV cache, the positions and the mask both continue from `past`.
# - A token takes about two FLOPs for each parameter.
#
# **In `transformers`,** your model is `GPT2LMHeadModel`, whose arguments are `position_ids`, `attention_mask` and `past_key_values`. Its usual mask holds 1 for a real
# token and 0 for padding, and it shifts `labels` itself. **In PyTorch,** your block is an *encoder* layer with a causal mask, since PyTorch's decoder layer has cross-attention.

# %%
mine, x = Block(64, 4, 256), torch.randn(1, 5, 64)
theirs = nn.TransformerEncoderLayer(64, 4, 256, 0.0, gelu, batch_first=True, norm_first=True)
three = (mine.attention.q_proj, mine.attention.k_proj, mine.attention.v_proj)
theirs.self_attn.in_proj_weight.data = torch.cat([each.weight.data for each in three])
theirs.self_attn.in_proj_bias.data = torch.cat([each.bias.data for each in three])
theirs.self_attn.out_proj = mine.attention.out_proj
theirs.linear1, theirs.linear2 = mine.feed_forward.expand, mine.feed_forward.contract
print("The same output:", torch.allclose(mine(x, causal_mask(5)), theirs(x, causal_mask(5)), atol=1e-5))

# %% [markdown]
# **To hand in:** save this notebook, and submit `15_gpt.ipynb`.
