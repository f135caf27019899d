# %% [markdown] tags=["beside"]
# # From GPT to Llama, and today's masks
#
# Many open models follow Llama's design. It keeps GPT's blocks, and changes four things.
#
# Two of them are in the attention.
#
# ![A Llama, with its attention lit.](figure:llama.its_attention)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lessons 19 and 20. The room needs GPT (lecture 7) and masks (lecture 4). Today is about RoPE and grouped-query attention.
# The other two changes are small: RMSNorm is a layer norm that subtracts no mean, and SwiGLU is a feed-forward network with a gate.

# %%
from explorers import explore_masks_today, explore_rope

# %% [markdown]
# ## GPT adds a learnt row for each position

# %% [markdown] tags=["question"]
# A phrase moves by 100 positions.<br>Should the attention between its words change?

# %% [markdown] tags=["answer"]
# ![Three dials. At positions 1 and 0, and at 4 and 3, the arrows are equally far apart, and their dot product is 0.54. At 5 and 3 it is -0.42.](figure:llama.the_angle_between)
#
# **No: the distances are the same.** So turn each query and key by its position.<br>A dot product depends on the angle **between** them.

# %% [markdown] tags=["notes"] minutes=1.5
# GPT's table gives the moved phrase other inputs, and GPT-2's ends after 1,024 rows. Here two columns of a vector are drawn as an arrow, which turns 57° for each position.
# Compare the first two dials: both arrows have turned, and the angle between them has not changed. This is rotary position embedding, RoPE.

# %% [markdown]
# ## RoPE: each pair of columns turns at its own speed

# %%
explore_rope(query=1, key=1).demonstrate({"query": 3}, {"query": 7}, {"shift": 5}, {"shift": 1000})

# %% [markdown] tags=["notes"] minutes=2
# The query and the key are at the same position. The score is the sum of four dot products. Each numbered line is one press of the clicker.
#
# 1. The query moves by 2. The first pair turns far, and the last hardly moves.
# 2. At a distance of 6, the first pair is almost back where it began. The second is not: as on a clock, a slow hand tells the rounds apart.
# 3. Both move by 5. Ask first what the score will do. The arrows turn together, and it stays.
# 4. Both move by 1,000. The lower plot is still flat: no score has changed. There is no table, and so no last row.

# %% [markdown]
# ## The KV cache grows with every token

# %% [markdown] tags=["question"]
# Each head has queries, keys and values.<br>Which must we keep for later tokens?

# %% [markdown] tags=["answer"]
# ![Cache sizes in MB. GPT-2: 75 at 1,024 tokens, and 604 at 8,192. SmolLM2 at 8,192: 1,132 with nine key heads, and 377 with its three.](figure:llama.cache_sizes)
#
# **Only keys and values.** So keep every query head, and have fewer of the others.

# %% [markdown] tags=["notes"] minutes=1.5
# A query is used once, by its own token. Keys and values are read again by every later token, so a KV cache keeps them.
# SmolLM2 is a small published Llama, whose weights take 538 MB. Without this change, one long text's cache would be twice that.

# %% [markdown]
# ## Grouped-query attention: neighbours share keys and values
#
# ![Six query heads read the key heads 0, 0, 0, 1, 1, 1. Tiled as 0, 1, 0, 1, 0, 1, two of them read the wrong one.](figure:llama.groups)
#
# Six query heads and two key heads need **a third of the cache**.

# %% [markdown] tags=["notes"] minutes=1
# Ask whether the heads of a group now get the same weights. They do not, because their queries differ.
# On the right is a mistake with the right shapes and no error message. Published weights work only with their own order.

# %% [markdown]
# ## Three masks that real systems use
#
# ![A window is a band along the diagonal. Two packed documents are two triangles. Two pads on the left each see only themselves.](figure:masks_today.three_masks)
#
# No new layer and no new weight: only the **mask** and the **positions** change.

# %% [markdown] tags=["notes"] minutes=1
# A row is a query, and a column is a key. A window limits the work for each token. Packing fills a training row with texts in place of padding.
# Generation reads the last column of a batch, so it pads on the left. All three still block the future.

# %% [markdown]
# ## How far does a sliding window reach?

# %% [markdown] tags=["question"]
# Each token reads itself and the two before it.<br>With three layers, can token 0 affect token 5?

# %% [markdown] tags=["answer"]
# ![Token 0 affects the positions up to 2 after one layer, up to 4 after two layers, and up to 6 after three.](figure:masks_today.reach)
#
# **Yes, and token 6.** Each layer reaches two tokens further.

# %% [markdown] tags=["notes"] minutes=1
# Take a vote. It is lecture 4's leak in two hops, and this time we want it: a deep model uses much more text than one window.

# %% [markdown]
# ## Packing: each text must get the logits that it gets alone

# %%
explore_masks_today(view="packed").demonstrate(
    {"masking": "causal"}, {"masking": "made", "counting": "columns"}, {"counting": "made"}
)

# %% [markdown] tags=["notes"] minutes=2
# Two texts share one row of the tiny GPT. Each has its own triangle, and its own positions from 0. The *logit gap* compares each text with a run on it alone, and is 0. Watch the gap, and not the loss, which can miss a leak.
#
# 1. Only the causal mask. Ask first which text will suffer. Text 2 reads text 1, in 18 cells. Text 1 is unharmed, so a test of it alone finds nothing.
# 2. The right mask again, but the positions count on through the row. Nothing leaks, and text 2 is still wrong.
# 3. With both right, the gap is 0 again.

# %% [markdown]
# ## Left padding: what if the pads count as positions?

# %%
explore_masks_today(view="left").demonstrate(
    {"counting": "columns"}, {"model": "stories-llama"}, "mask:0:0"
)

# %% [markdown] tags=["notes"] minutes=2
# The shorter text has three pads before it, and still starts at position 0. Take a vote on the heading: which model breaks? GPT, Llama, both or neither?
#
# 1. The pads count, so *A* is at position 3. GPT's logits move.
# 2. Llama's do not. Every position grew by 3, so no distance changed. That is RoPE.
# 3. Why may a pad see itself? We block that cell. Its row is now wholly blocked, softmax gives NaN, and the NaN spreads to the real tokens.

# %% [markdown]
# ## To take away
#
# - **RoPE** turns queries and keys, so a score depends on their distance.
# - **Grouped-query attention** shares keys and values, so the cache shrinks.
# - **Windows**, **packing** and **left padding** are masks and positions.
# - A packed or padded text must get the logits that it gets **alone**.

# %% [markdown] tags=["notes"] minutes=0.5
# In lesson 19, students write all four changes, and run SmolLM2 on them. In lesson 20, they write the three masks.
