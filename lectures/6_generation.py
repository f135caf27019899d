# %% [markdown] tags=["beside"]
# # From logits to a sentence
#
# The model gives every word a score, its **logit**. It never chooses one: that is up to us.
#
# We are friends → **hum dost hain**,<br>
# word for word "we friends are".
#
# ![The Transformer, with the last linear layer and the softmax lit.](diagram:head)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lessons 11 and 12. Nothing in this lecture changes a weight: it is one trained model, used in different ways.

# %%
from explorers import explore_generation

# %% [markdown]
# ## A logit is a dot product with a word's column
#
# ![One vector, times a matrix with a column for each word, gives a logit for each word.](figure:stack.one_row_through_the_head)
#
# One column for each word of the target vocabulary. Softmax turns the logits into probabilities.

# %% [markdown] tags=["notes"] minutes=1
# The numbers are made up. Work out the framed logit aloud. At the paper's width, with 1,000 words, this is (1, 512) @ (512, 1000).

# %% [markdown]
# ## Choose a word, and go round again

# %% [markdown] tags=["question"]
# The decoder has just chosen *dost*. What goes back in?

# %% [markdown] tags=["answer"]
# ![At each of four steps the decoder reads all the words so far, and chooses one more.](figure:generation.one_token_at_a_time)
#
# **Everything so far,** and not only *dost*. Just the last position's logits are used.

# %% [markdown] tags=["notes"] minutes=1
# A Transformer has no state that it carries from step to step. Whatever it is to know must be in its input, or in a KV cache of it, which comes last today.

# %% [markdown]
# ## Greedy: always take the likeliest

# %%
explore_generation().demonstrate(
    "next", "next", ["next", "next"], ["back"] * 4 + ["model:1:0"], ["next"] * 8
)

# %% [markdown] tags=["notes"] minutes=1.5
# The model is very sure, since its phrasebook has one right answer. Each numbered line is one press of the clicker.
#
# 1. *hum*, "we".
# 2. *dost*, "friends".
# 3. *hain*, "are", and `<end>`.
# 4. From the start again, with the second likeliest word forced.
# 5. The model goes on from there: a choice is never taken back.

# %% [markdown]
# ## Or draw a word, at some temperature

# %% [markdown] tags=["question"]
# We divide the logits by a temperature. Can that change which word is likeliest?

# %% [markdown] tags=["answer"]
# ![One distribution at temperatures 0.5, 1 and 2. It grows flatter, and its order stays.](figure:generation.temperatures)
#
# **No.** It changes only the gaps: cold is nearly greedy, and hot is nearly chance.

# %% [markdown] tags=["notes"] minutes=1.5
# Translation wants the best sentence, but a story or a chat wants variety, and so draws by the probabilities. Dividing by a positive number keeps the order.

# %% [markdown]
# ## Cut off the tail before you draw
#
# ![Top-k of 3 keeps three words. Top-p of 0.6 keeps two. What is left is scaled to sum to 1.](figure:generation.cutting_the_tail)
#
# **Top-k** keeps k words. **Top-p** keeps the fewest whose probabilities reach p.

# %% [markdown] tags=["notes"] minutes=1
# Each unlikely word is rare, but together they are not. Top-p adapts: it keeps one word when the model is sure, and many when it is not.

# %% [markdown]
# ## Raise the temperature, then cut the tail

# %%
explore_generation(sentence="I live in Chennai", seed=0).demonstrate(
    {"temperature": 10.0},
    ["sample"] * 4,
    ["back"] * 4 + [{"top_k": 3}],
    [{"top_k": 1}] + ["sample"] * 6,
)

# %% [markdown] tags=["notes"] minutes=2
# 1. At temperature 10 the tail holds most of the probability. A model this sure needs far more heat than a large one does.
# 2. Four words are sampled: nonsense.
# 3. From the start again, with top-k of 3. Read how many words can be drawn.
# 4. Top-k of 1, sampled to the end: that is greedy again, at any temperature.
#
# The draws are seeded, so they go as they did when you rehearsed.

# %% [markdown] tags=["beside"]
# ## Is greedy the best?

# %% [markdown] tags=["question"]
# Greedy takes the likeliest word at each step. Does that always give the likeliest sentence?

# %% [markdown] tags=["answer"]
# ![A has 0.5 and B 0.4, but B then end has 0.36, and A then end only 0.20.](figure:generation.greedy_misses_the_best)
#
# **No.** Here it takes A, and ends with 0.20. B leads to 0.36. A **beam** keeps several beginnings alive.

# %% [markdown] tags=["notes"] minutes=1
# After the reveal, have the room trace greedy's path through the tree. A sentence's probability is the product of its words'. A beam is no guarantee either: it only looks wider.

# %% [markdown]
# ## Beam search: extend them all, and keep the best few

# %%
explore_generation(view="beam").demonstrate("next", "next", "next", {"alpha": 0.0}, {"width": 1})

# %% [markdown] tags=["notes"] minutes=1.5
# The numbers are sums of log-probabilities, so nearer to 0 is better.
#
# 1. Every hypothesis is extended, and the best three are kept.
# 2. Again. Point at what the beam has dropped.
# 3. The best one ends. A word can only lower the sum, which favours short sentences. So the score is the sum divided by a power of the length: the length penalty.
# 4. With α = 0 there is no length penalty, and the score is the sum itself.
# 5. A width of 1 is greedy again.

# %% [markdown]
# ## The KV cache: earlier keys and values never change

# %%
explore_generation(sentence="I live in Chennai", view="cache")

# %% [markdown] tags=["notes"] minutes=1.5
# Each press writes one word. Have the room watch the first row: it stays. Ask why. The mask: no position depends on a later one.
# So each step computes one new row, and n words take n rows in place of n(n + 1) / 2. The translation is the same.

# %% [markdown]
# ## To take away
#
# - Generation is a **loop**: read everything so far, and add one word.
# - **Greedy** takes the likeliest word. A **beam** looks for a likelier sentence.
# - **Temperature**, **top-k** and **top-p** trade safety for variety.
# - A **KV cache** saves work, and changes no answer.

# %% [markdown] tags=["notes"] minutes=0.5
# Students write the loop, the filters and the beam in lesson 11, and the KV cache in lesson 12. A decoder-only model, such as GPT, generates in the same way: that is lecture 7.
