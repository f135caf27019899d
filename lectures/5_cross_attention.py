# %% [markdown] tags=["beside"]
# # Cross-attention at work
#
# I live in Chennai
#
# **main chennai mein rahta hoon**<br>
# Hindi: मैं चेन्नई में रहता हूँ
#
# **nenu chennai lo nivasistaanu**<br>
# Telugu: నేను చెన్నైలో నివసిస్తాను
#
# ![The Transformer, with cross-attention lit.](diagram:cross_attention)

# %% [markdown] tags=["notes"] minutes=1
# Goes with lesson 08. The room needs queries, keys and values (lecture 2), and neither language. Word for word, the Hindi is "I Chennai in live am",
# and the Telugu "I Chennai in live". The models learnt from a synthetic, model-written phrasebook that no native speaker has checked: welcome corrections from the room.

# %%
from explorers import explore_attention, explore_padded_batch

# %% [markdown]
# ## A translation is no word-for-word swap
#
# ![Arrows from English words to their Hindi and Telugu words cross, because the verb moves to the end.](figure:cross_attention.words_do_not_line_up)
#
# The verb moves to the end. At each step, the decoder must find the English word that it needs.

# %% [markdown] tags=["notes"] minutes=1
# Both languages put the verb last, and "in" after its noun. Position 1 cannot simply read English word 1, and the lengths differ too.

# %% [markdown]
# ## It is the same attention, with two sources

# %% [markdown] tags=["question"]
# Of queries, keys and values, which come from the decoder, and which from the English?

# %% [markdown] tags=["answer"]
# ![Four queries from the decoder, and three keys and three values from the memory.](figure:cross_attention.who_asks_and_who_answers)
#
# **The decoder asks.** Keys and values both come from the encoder's output, the memory.

# %% [markdown] tags=["notes"] minutes=1.5
# A hint: each key must have a value, so those two come from the same place. And who has something to find out?

# %% [markdown]
# ## Where will a trained model look?
#
# ![We, are and friends are joined to hum, hain and dost. I, live, in and Chennai are joined to nenu, nivasistaanu, lo and chennai.](figure:cross_attention.words_do_not_line_up)

# %% [markdown] tags=["question"]
# The decoder has just read *hum* (we). Which English word gets its weight?

# %% [markdown] tags=["answer"]
# ***friends***, and not *We*. It looks for the word that it must write **next**.

# %% [markdown] tags=["notes"] minutes=1
# Take a vote. The tempting answer is *We*, but the input is shifted: the position that holds *hum* has the job of predicting *dost*.

# %% [markdown]
# ## Hindi: each row looks for the next word

# %%
explore_attention(layer=1, head=3).demonstrate("weights:0:0", "weights:2:1", {"script": "native"})

# %% [markdown] tags=["notes"] minutes=1.5
# It opens on the room's question: *hum* looks at *friends*. Each numbered line is one press of the clicker.
#
# 1. `<start>` looks at *we*.
# 2. *dost* looks at *are*. Nobody gave the model this alignment; it saw only pairs of sentences.
# 3. The same in Devanagari.

# %% [markdown]
# ## Telugu: the verb waits until the end

# %%
explore_attention(language="telugu", layer=1, head=1).demonstrate(
    "weights:3:1", {"sentence": "She lives in Delhi"}, {"language": "hindi", "head": 3}
)

# %% [markdown] tags=["notes"] minutes=2
# The rows look at *i*, *chennai* and *in*: the Telugu order.
#
# 1. Only then does a row look at *live*.
# 2. "She lives in Delhi": the pattern holds, and the verb's ending changes with the subject.
# 3. The same sentence through the Hindi model, whose tidiest head has another number.

# %% [markdown]
# ## One head is not the whole story

# %%
explore_attention(language="telugu", layer=1, head="all").demonstrate({"layer": 0})

# %% [markdown] tags=["notes"] minutes=1.5
# We chose the tidiest head. Compare the row *lo* (in), which must predict the verb: three heads read *live*, and one mostly *i*, which decides the verb's ending.
#
# 1. The other layer's heads differ again. Weights show where a head looks. They do not prove why the model chose a word.

# %% [markdown]
# ## These weights are not square
#
# ![Four by three weights, times three values, give four outputs.](figure:cross_attention.four_by_three)
#
# One output for each **target** position, however long the source is.

# %% [markdown] tags=["notes"] minutes=1
# The numbers are made up. Follow the framed row. It is often said that cross-attention gives a vector for each source word, but that axis is summed away.

# %% [markdown]
# ## Does cross-attention need a mask?

# %% [markdown] tags=["question"]
# Self-attention hides the future. What, if anything, must cross-attention hide?

# %% [markdown] tags=["answer"]
# ![Self-attention's mask is a triangle over the target. Cross-attention's blocks the source's two padded columns.](figure:cross_attention.two_masks)
#
# **Only the source's padding.** The whole English sentence is known from the start.

# %% [markdown] tags=["notes"] minutes=1
# A mask is always about the keys. A triangle here would stop *hum* from reading *friends*, the very word that it needs.

# %% [markdown]
# ## Forget that mask, and the decoder reads padding

# %%
explore_padded_batch(language="telugu").demonstrate({"masking": "off"})

# %% [markdown] tags=["notes"] minutes=1
# With the mask, no weight falls on `<pad>`.
#
# 1. The mask is **off**: read the share that leaks. Nothing crashes, but a sentence's output now depends on its neighbours in the batch.

# %% [markdown]
# ## To take away
#
# - **Queries** come from the decoder; **keys and values** from the memory.
# - There is one output for each **target** position.
# - A position looks for the word that it must write **next**.
# - The mask hides the source's **padding**, and nothing else.

# %% [markdown] tags=["notes"] minutes=0.5
# Cross-attention is what makes this an encoder-decoder. A decoder-only model has none: it reads the source by self-attention, as its prompt.
# In lesson 08, students write cross-attention and the decoder layer around it.
