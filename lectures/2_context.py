# %% [markdown] tags=["beside"]
# # Why words need context
#
# Self-attention, and several heads.
#
# "apple **pie**" and "apple **iphone**" start with the same token. How does a model tell the two apples apart?
#
# ![The Transformer, with its two self-attention boxes lit.](diagram:encoder_attention,self_attention)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lessons 04 and 06. The room needs dot products, and to know that a word is a vector.

# %%
from explorers import explore_attention, explore_embeddings

# %% [markdown]
# ## An embedding gives a word one vector, in every sentence

# %%
explore_embeddings(word="hum").demonstrate({"word": "tea"}, {"word": "eats"})

# %% [markdown] tags=["notes"] minutes=1
# *hum* is Hindi for "we". Before training its neighbours are chance; after it, the nearest is another pronoun. Each numbered line is one press of the clicker.
#
# 1. *tea*: ask the room what its neighbours have in common. Most are things that one drinks, eats or reads.
# 2. *eats*. Then make the point: the box takes a word, never a sentence. A lookup cannot know which apple is meant.

# %% [markdown]
# ## The meaning is in the neighbours, so mix them in
#
# ![Apple lies between pie and iphone. Its mean with pie moves towards food, and its mean with iphone towards technology.](figure:attention.two_apples)

# %% [markdown] tags=["notes"] minutes=1
# These vectors are made up. A plain mean already pulls the two apples apart. But in "walk by river bank", *bank* should take much
# from *river*, and next to nothing from *by*. We need weights, and the words themselves must choose them.

# %% [markdown]
# ## Each word gets a query, a key and a value
#
# ![A query, a key and a value for each of walk, by, river and bank. The query of bank is 2, 0, 2, 0.](figure:attention.query_key_value)

# %% [markdown] tags=["question"]
# Which key has the largest dot product with the query of *bank*?

# %% [markdown] tags=["answer"]
# ***river***, with 6. *walk* and *bank* get 2, and *by* gets 0.

# %% [markdown] tags=["notes"] minutes=2
# Give the room a minute to work out all four. Query and key are not the same thing: they share an input, but come through different
# learnt matrices. That is why *bank* can find *river* a better match than itself.

# %% [markdown]
# ## Softmax turns each row of scores into weights
#
# ![Scores become weights by softmax along each row, and the weights mix the values. The row for bank is outlined.](figure:attention.every_row_at_once)
#
# *bank* came in as (2, 2), as much money as water. It leaves as a river bank.

# %% [markdown] tags=["notes"] minutes=1.5
# Follow the framed row. The dot products 2, 0, 6, 2 are divided by √4, and softmax gives *river* 0.76. It runs along each row,
# over the keys, never down a column. All four rows are done at once, by two matrix products.

# %% [markdown]
# ## Why divide by √d?

# %% [markdown] tags=["question"]
# At a width of 64, dot products like 12, 4, 0 and −8 are usual.<br>What does softmax make of them?

# %% [markdown] tags=["answer"]
# ![Unscaled, the largest score takes nearly all the weight. After dividing by 8, every score has some.](figure:attention.saturation)
#
# **The winner takes all,** and the gradients vanish. Dividing by √64 keeps softmax able to learn.

# %% [markdown] tags=["notes"] minutes=1.5
# A sum of 64 random products has a spread of about √64 = 8. It is often said that the scaling stops gradients from exploding.
# It is the other way round: a saturated softmax hardly moves when its scores do.

# %% [markdown]
# ## The same arithmetic, in a trained model

# %%
explore_attention(sentence="She is not a doctor", kind="encoder").demonstrate(
    "weights:0:4", "weights:4:0"
)

# %% [markdown] tags=["notes"] minutes=1.5
# Read the line below the picture: the products, their sum, ÷ √16, exp, and its share of the row. Real weights are less tidy than our example's.
#
# 1. The query *she* with the key *doctor*.
# 2. Its mirror image across the diagonal has another weight: attention is not symmetric.

# %% [markdown]
# ## One set of weights can only blur
#
# ![With one head, bites gets the same output in dog bites man as in man bites dog.](figure:multi_head.one_head_blurs)
#
# *bites* needs both neighbours. One mean of the two forgets who bit whom.

# %% [markdown] tags=["notes"] minutes=1
# The two outputs are the same, though the sentences mean opposite things. Ask how to keep two answers apart. Ask twice, and keep the results side by side.

# %% [markdown]
# ## So ask several questions at once: one for each head
#
# ![Head 0 looks at the word before, and head 1 at the word after. Their outputs stand side by side.](figure:multi_head.two_heads_at_work)
#
# A head is no slice of the embedding: each projects the **whole** vector to a shorter one.

# %% [markdown] tags=["notes"] minutes=1
# Read the row *bites* in each head: one has found *dog*, and the other *man*. The paper has 8 heads of 64, which cost about as much as one head of 512.

# %% [markdown]
# ## Four trained heads read one sentence in four ways

# %%
explore_attention(sentence="She is not a doctor", kind="encoder", head="all").demonstrate(
    {"layer": 1}, {"sentence": "They live in Delhi"}
)

# %% [markdown] tags=["notes"] minutes=1.5
# Nobody gave the heads their jobs: they differ because they started from different random numbers.
#
# 1. The next layer has four heads of its own.
# 2. Another sentence. Do not name each head: most have no single meaning.

# %% [markdown]
# ## To take away
#
# - An embedding knows the word. **Attention** adds the sentence.
# - **Queries** meet **keys** to give weights, and the weights mix **values**.
# - Dividing by **√d** keeps softmax from saturating.
# - Several **heads** keep several answers apart.

# %% [markdown] tags=["notes"] minutes=0.5
# Students write attention in lesson 04, and give it heads in lesson 06.
