# %% [markdown] builds="Sliding windows, packed documents and left padding" minutes=75
# # 20. Masks today
#
# *About 75 minutes. You write `sliding_window_mask`, `pack_documents` and `left_pad`. Nothing is downloaded.*
#
# ![GPT, with the embedding and its positions lit, and the masked self-attention lit.](figure:masks_today.where_we_are)
#
# Your GPT and your Llama are called as `model(ids, positions, mask)`. With only the ids, they assume that each row is one whole text.
# Real systems put several texts in a row, pad short prompts, and limit how far back a token looks. None of this needs a
# new layer or a new weight. It needs the correct mask and the correct positions.

# %% role="setup"
import math
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import functional as F

from autograder import check, hint
from course import begin
from decoder_models import language
from explorers import explore_masks_today
from figures import bars, grid

pieces = begin("20_masks_today")
causal_mask, masked_softmax = pieces.causal_mask, pieces.masked_softmax

# %% [markdown]
# ## The problem: a text's neighbours change its logits
#
# We use the course's two tiny models, which know only animal stories. `gap` measures the largest difference between two sets of logits.
# In float32, a gap below about 0.001 is only rounding.

# %%
gpt, llama = language.load("stories-gpt", pieces), language.load("stories-llama", pieces)
fox, owl = gpt.encode("Once there was a shy fox"), gpt.encode("A kind owl")  # both models have these ids
pad_id = gpt.stop_ids[0]  # they have no <pad>, so we pad with the end-of-text token, the EOS

@torch.no_grad()
def gap(logits: Tensor, expected: Tensor) -> float:
    return round((logits - expected).abs().max().item(), 4)

# %%
owl_alone = gpt.model(torch.tensor([owl]))[0]  # (time, vocab)
for name, before in [("another text", fox), ("three pads", [pad_id] * 3)]:
    logits = gpt.model(torch.tensor([before + owl]))[0, -len(owl):]
    print(f"After {name}, the logits of 'A kind owl' move by", gap(logits, owl_alone))

# %% [markdown]
# There is no error message. The model just answers a different question. This is our test for the lesson: **a text must get the same logits as it gets
# alone, whatever shares its row or its batch.**
#
# Here are the three masks that you will build. As in lesson 05, a row is a query and a column is a key. 0 may look, and `-inf` is blocked.
#
# ![Three masks of six tokens. A window is a band along the diagonal. Two packed documents are two triangles. Two pads on the left each see only themselves, and the real tokens form one triangle.](figure:masks_today.three_masks)
#
# A mask that you pass to the model *replaces* its causal mask. So each of these must block the future too.
#
# ## Sliding windows
#
# The first mask is the one that is meant to change the logits. With a causal mask, token number 100,000 reads 100,000 keys, and the KV cache must hold
# them all. In *sliding-window attention*, a token reads only the latest `window` tokens, **itself among them**. Then the work for each token stops growing, and older
# keys can be thrown away. The first Mistral 7B has a window of 4,096.
#
# Take the row for `shy`, at position 4, with a window of 3.
#
# | key | `Once` | `there` | `was` | `a` | `shy` | `fox` |
# |---|---|---|---|---|---|---|
# | position | 0 | 1 | 2 | 3 | 4 | 5 |
# | distance behind `shy` | 4 | 3 | 2 | 1 | 0 | -1 |
# | mask | -inf | -inf | **0** | **0** | **0** | -inf |
#
# ![For six tokens, the distance from each query back to each key. The mask keeps the distances 0, 1 and 2, which form a band on and below the diagonal.](figure:masks_today.a_window)
#
# Our `attention` still computes every score and then blocks most of them. So the mask defines the result, and the saving comes from code that skips the blocked cells.
#
# ## Exercise 1: `sliding_window_mask`
#
# *About 10 minutes.*
#
# - Return shape `(length, past + length)`, as `causal_mask` does. There are `length` new tokens, after `past` earlier ones in the KV cache.
# - Each new token sees itself and the tokens just before it: `window` tokens in all, or fewer if the text has not had so many. Those cells hold 0, and the rest hold `-inf`.
# - `window` is at least 1, and may be longer than the text.
# - Make the mask on `device` and in `dtype`. Here and in the next two exercises, it must be correct in `bfloat16` too, which cannot tell 256 from 257. You may call `causal_mask`.
#
# For example, here are two new tokens after four earlier ones, with a window of 3:
#
# ![A mask of two rows and six columns. The query at position 4 sees the keys 2, 3 and 4. The query at position 5 sees the keys 3, 4 and 5.](figure:masks_today.a_window_with_a_past)

# %% exercise="sliding_window_mask"

# %% [markdown]
# Stuck? Run `hint("sliding_window_mask")` in a new cell.
#
# **Predict, then run.** Our Llama has 3 layers. We give it a window of 3, and change token 0. Which is the last position whose logits move?
#
# <details><summary>Answer</summary>
#
# Position 6. In layer 1, position 2 reads token 0. In layer 2, position 4 reads position 2, and so on. Each layer adds `window - 1` positions.
# So a deep model can use much more than one window of text. The part of the input that can affect an output is its *receptive field*.
#
# ![Token 0 affects the positions up to 2 after one layer, up to 4 after two layers, and up to 6 after three.](figure:masks_today.reach)
#
# </details>

# %%
story = torch.tensor([llama.encode(language.stories(1, seed=20)[0])])  # (1, time)
before, after = story[:, :10], story[:, :10].clone()
after[0, 0] = pad_id
mask = sliding_window_mask(10, window=3)
moved = (llama.model(before, None, mask) - llama.model(after, None, mask)).abs().amax(dim=-1)
grid(moved, columns=range(10), column_axis="position", digits=4, title="How far the logits move")

# %% [markdown]
# What does a small window cost? Here is the loss on one whole story. This model was trained with no window, so a model that was trained with one may have a lower loss.

# %%
def story_loss(window: int) -> float:
    logits = llama.model(story, None, sliding_window_mask(story.size(1), window))
    return F.cross_entropy(logits[0, :-1], story[0, 1:]).item()

bars({f"window {window}": story_loss(window) for window in (2, 4, 16, 64, 256)}, title="Loss")

# %% [markdown]
# ### Try it
#
# The explorer runs your function in a trained model, and shows one head's weights. *Logit gap* is our `gap`, here against a correct window. *Past* makes it call your function as a model with a
# KV cache would: once for that many tokens, and once for the rest.
#
# **Predict, then try.** Click the cell in row `fox` and column `Once`. Does the loss change? Do the logits?
#
# <details><summary>Answer</summary>
#
# Only the logits do. `fox` is the last token, so it has no label here, and its row is not in the loss. A loss can miss a leak, so test with logits.
#
# </details>

# %%
explore_masks_today(sliding_window_mask)

# %% [markdown]
# ## Packing
#
# Training texts, or *documents*, have very different lengths. If each gets its own row, much of the work is spent on padding. *Packing* joins several in one row.
#
# ![Three documents of 6, 3 and 2 tokens take 18 cells when they are padded, and 11 when they are packed in one row.](figure:masks_today.padded_or_packed)
#
# But under a causal mask, `owl` can now read `fox`, from another story. Some models, such as GPT-3, were trained like that, with only an EOS between documents. They
# must learn to ignore what comes before it. Others, such as Llama 3, use a *document mask*, which blocks every key of another document. Then each document is read as if alone.
#
# The mask is half of the work. Alone, `A` would be at position 0, so it must be at position 0 here too.
#
# ![Two documents of two and three tokens. The mask has a causal triangle for each, and blocks all other cells. The positions are 0, 1, 0, 1, 2.](figure:masks_today.a_packed_row)
#
# ## Exercise 2: `pack_documents`
#
# *About 15 minutes.*
#
# `documents` holds one or more lists of ids, and none is empty. Return `ids, positions, mask` for a batch of one row, with `time` tokens in all.
#
# - `ids` is `(1, time)`: the documents in order, with nothing added between them.
# - `positions` is `(1, time)`: each token's place in its own document, from 0. Both tensors are int64.
# - `mask` is `(1, 1, time, time)`, in `dtype`. A token sees itself and the earlier tokens of its own document. Those cells hold 0, and the rest hold `-inf`.
# - No id has a special meaning, and two documents may be equal.
# - All three tensors are on `device`. Leave `documents` unchanged.
#
# For example, `[[5, 6], [7, 8, 9]]` gives the ids `[[5, 6, 7, 8, 9]]`, and the positions and the mask in the picture above.

# %% exercise="pack_documents"

# %% [markdown]
# **Predict, then run.** We pack two texts, and measure the gap of the second. Suppose that we pass your mask, but forget your positions. Which model passes the test: GPT, Llama, both or neither?
#
# <details><summary>Answer</summary>
#
# Only Llama. GPT adds a learnt vector for each position, so a text that starts at position 6 is a different input. With RoPE (lesson 19), a score depends
# only on the *distance* between the query and the key. Adding the same number to all of a text's positions changes no distance, so it changes nothing but rounding.
#
# Both models need the mask. We return positions anyway, so that one function serves both kinds of model.
#
# </details>

# %%
ids, positions, mask = pack_documents([fox, owl])
inputs = {"neither": (None, None), "positions only": (positions, None),
          "mask only": (None, mask), "both": (positions, mask)}
gaps = [[gap(lm.model(ids, *given)[0, len(fox):], lm.model(torch.tensor([owl]))[0])
         for given in inputs.values()] for lm in (gpt, llama)]
grid(gaps, ["GPT", "Llama"], list(inputs), digits=3, widths=[120] * 4, title="The second text's gap")

# %% [markdown]
# One more thing crosses the boundary: a label. After the shift, the last token of one document must predict the first token of the next, which it cannot know.
# So we replace that label by -100, which `F.cross_entropy` ignores. Now the packed row has the same total loss as its documents have alone.

# %%
labels = ids[0, 1:].masked_fill(positions[0, 1:] == 0, -100)
packed = F.cross_entropy(gpt.model(ids, positions, mask)[0, :-1], labels, reduction="sum")
alone = sum(F.cross_entropy(gpt.model(text[None])[0, :-1], text[1:], reduction="sum")
            for text in map(torch.tensor, (fox, owl)))
print(f"labels: {labels.tolist()}\nloss packed: {packed.item():.3f}, loss alone: {alone.item():.3f}")

# %% [markdown]
# **Predict, then try.** Set *Mask* to *only causal*. Which text's logits move?
#
# <details><summary>Answer</summary>
#
# Only those of text 2. Text 1 has no other document in its past. So a test that looks only at the first document cannot find this leak.
#
# </details>

# %%
explore_masks_today(sliding_window_mask, pack_documents, view="packed")

# %% [markdown]
# ## Left padding
#
# To generate for several prompts at once, we take each row's next token from the logits of the **last column**, and add it as a new column. With padding on the
# right, a short prompt's last column is a pad, and its new token would stand after the padding. So for generation, we pad on the left.
#
# ![Two prompts of four and two tokens. With padding on the right, the short prompt's last column is a pad. With padding on the left, both prompts end in the last column.](figure:masks_today.right_or_left)
#
# The pads are now in the real tokens' past, so the causal mask does not hide them. And they must not count as positions: `A` is in column 2, but has position 0.
#
# **Predict.** We block the future and the columns of the padding, as in lesson 05. What may the first pad look at?
#
# <details><summary>Answer</summary>
#
# Nothing. Its past holds only itself, and it is padding. Softmax divides 0 by 0 in that row, and gives NaN.
#
# ![With the future and the padding blocked, the rows of both pads are wholly blocked, and their weights are NaN.](figure:masks_today.rows_of_nan)
#
# </details>
#
# **Spot the error.** "That does no harm, because no real token reads a pad."
#
# <details><summary>Answer</summary>
#
# After layer 1, the pads' vectors are NaN. In layer 2, so are their keys and values. A mask cannot remove them: NaN plus `-inf` is NaN, and
# even a weight of 0 times NaN is NaN. Every real token in that row becomes NaN.
#
# </details>

# %%
padded = torch.tensor([[pad_id] * 2 + owl])
strict_mask = causal_mask(padded.size(1)) + pieces.padding_mask(padded, pad_id)  # from lesson 05
print("Logits of the last real token:", gpt.model(padded, None, strict_mask)[0, -1, :4].detach())

# %% [markdown]
# There are two cures. We can **open the diagonal**, so that a pad sees itself. Its output is then meaningless, but finite. Or we can keep the mask,
# and use lesson 05's **`masked_softmax`**, which gives zeros for a wholly blocked row. The real tokens get the same weights either way.
#
# ![With an open diagonal, each pad puts all its weight on itself. With masked_softmax, the pads' rows are zeros. The rows of the real tokens are the same in both.](figure:masks_today.two_cures)
#
# Here is the second cure. Inside the `with` block, `patch` makes the course's own GPT use it in every attention.

# %%
def safe_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    weights = masked_softmax(pieces.attention_scores(query, key), mask)
    return weights @ value, weights

with patch("reference.multi_head.attention", safe_attention):
    logits = language.load("stories-gpt").model(padded, torch.tensor([[0, 0, *range(len(owl))]]), strict_mask)
print("With masked_softmax, the gap is", gap(logits[0, 2:], owl_alone))

# %% [markdown]
# You will write the first cure, because it needs no change to the model.
#
# There is one more trap. Many models have no padding token of their own: SmolLM2 pads with its EOS, as we do here. The same token ends each turn of a chat, so
# **a prompt may itself hold the pad id**. Lesson 05's way to find padding, by its id, would hide those real tokens.
#
# ## Exercise 3: `left_pad`
#
# *About 20 minutes.*
#
# `prompts` holds one or more lists of ids, and none is empty. Return `ids, positions, mask`, where `time` is the length of the longest prompt.
#
# - `ids` is `(batch, time)`: each prompt in its own row, in order, with `pad_id` before it to fill the row.
# - `positions` is `(batch, time)`. A prompt's tokens count from 0, and every pad has position 0. Both tensors are int64.
# - `mask` is `(batch, 1, time, time)`, in `dtype`. A real token sees itself and the earlier real tokens. A pad sees only itself. Those cells hold 0, and the rest hold `-inf`.
# - Every token of a prompt is real, even one that equals `pad_id`, and even at the start.
# - All three tensors are on `device`. Leave `prompts` unchanged.
#
# For example, `[[5, 9, 7], [8, 6]]` with `pad_id=9` gives:
#
# | row | ids | positions | rows of the mask |
# |---|---|---|---|
# | 0 | `[5, 9, 7]` | `[0, 1, 2]` | `[0, -inf, -inf]`, `[0, 0, -inf]`, `[0, 0, 0]` |
# | 1 | `[9, 8, 6]` | `[0, 0, 1]` | `[0, -inf, -inf]`, `[-inf, 0, -inf]`, `[-inf, 0, 0]` |

# %% exercise="left_pad"

# %% [markdown]
# ## Your batch in a model
#
# Here are four prompts in one batch. One holds the pad id. Another is our running prompt, "The train left": these models know no trains, so it takes many
# tokens and gets a poor prediction. It must still be the same prediction as it gets alone.

# %%
texts = ["A kind owl", "Once there was a", "The train left", "slept well.<|endoftext|>By the"]
prompts = [gpt.encode(text) for text in texts]
for lm in (gpt, llama):
    last = lm.model(*left_pad(prompts, pad_id))[:, -1]  # (batch, vocab)
    for text, prompt, logits in zip(texts, prompts, last, strict=True):
        moved = gap(logits, lm.model(torch.tensor([prompt]))[0, -1])
        print(f"{lm.kind:6}{text:32}-> {lm.decode([logits.argmax()])!r:12} gap {moved}")

# %% [markdown]
# Lesson 21 builds batched generation on this function.
#
# **Predict, then try.** Set *Positions* to *0, 1, 2, …*, so that the padding counts. What happens to the gap with GPT, and with Llama? Then press Reset, and block the first pad's only open cell.
#
# <details><summary>Answer</summary>
#
# GPT's logits move for the padded text. Llama's do not, because all of that text's positions grow by the same number. With the pad's row blocked, the padded
# text gets NaN in both models. The other text is in another row of the batch, and stays as it was.
#
# </details>

# %%
explore_masks_today(sliding_window_mask, pack_documents, left_pad, view="left")

# %% [markdown]
# ## In your own words
#
# A friend pads prompts on the left, and passes a correct mask but no positions. With a Llama, each prompt gets the same logits as it gets alone. With GPT-2, only the longest
# prompt does. In four or five sentences, explain both results, say why the longest prompt is safe, and give the fix.

# %% [markdown] role="written" id="why-only-gpt-needs-positions"
# With no positions given, the model numbers the columns, so a padded prompt's positions all grow by its number of pads. GPT-2 adds a learnt
# vector for each position, so the shifted prompt is a different input. Llama's RoPE makes a score depend only on the distance between two
# tokens, and a common shift changes no distance. The longest prompt has no padding, so its positions are not shifted. The fix is to pass
# positions that count from 0 at each prompt's first real token.
#
# **Rubric.**
#
# - Says that GPT-2 has a learnt vector for each position, so shifted positions change its input.
# - Says that with RoPE only the distance between tokens matters, so a common shift changes nothing.
# - Says that the longest prompt has no padding, so its positions are not shifted.
# - Says to pass positions that start from 0 at each prompt's first real token.

# %% [markdown]
# ## Recap
#
# - A sliding window keeps the latest `window` keys, with the query's own among them. Each layer reaches `window - 1` tokens further back.
# - Packed documents each need their own causal triangle and their own positions, and no label may cross a boundary.
# - Generation pads on the left. Find the pads from the lengths, and leave no row wholly blocked.
# - Shifting all of a text's positions changes GPT's logits. With RoPE it changes only the rounding.
# - To test a mask, compare logits with those of the text alone.
#
# **In PyTorch,** `F.scaled_dot_product_attention` takes each of your masks as `attn_mask`. FlexAttention takes the rule as a function of the query's and the key's index, and
# skips the blocks of cells that are wholly masked. **In `transformers`,** the words are these:
#
# | Here | There |
# |---|---|
# | `window` | `sliding_window` in the model's config. It counts the token itself, as we do. Check this in any other library: some do not. |
# | `positions` | `position_ids` |
# | `pack_documents` | `DataCollatorWithFlattening` gives the ids, the positions and the labels, but no mask. |
# | `left_pad` | `tokenizer(texts, padding=True, padding_side="left")`. Its `attention_mask` is `(batch, time)`, with 1 for a real token and 0 for a pad. |
#
# **To hand in:** save this notebook, and submit `20_masks_today.ipynb`.
