# %% [markdown] tags=["beside"]
# # The decoder, end to end
#
# One sentence, through every box of an **encoder-decoder** Transformer.
#
# We are friends<br>
# → **hum dost hain**<br>
# हम दोस्त हैं, "we friends are"
#
# ![The Transformer: an encoder on the left, whose memory feeds the decoder on the right.](diagram:)

# %% [markdown] tags=["notes"] minutes=1
# Goes with lessons 00 and 09, and needs only matrix products. This is the map: lectures 2 to 6 each take one part of it, and 7 to 9 go on to language models.
# The left tower, the encoder, reads the English once. The right tower, the decoder, writes the Hindi. Read both from the bottom up.

# %%
from explorers import explore_decoder, explore_generation

# %% [markdown]
# ## A decoder does one thing: it predicts the next word
#
# ![Four steps. At each, the decoder reads the words so far, and writes one more, until it writes the end token.](figure:tokens.writing_word_by_word)
#
# Each word that it writes joins its next input. It starts from `<start>`, and stops at `<end>`.

# %% [markdown] tags=["notes"] minutes=1
# Read the rows aloud. The same loop writes a summary, or a chatbot's reply: only what the decoder is given to read differs.
# A decoder-only model, such as GPT, has no encoder and no cross-attention: its prompt is simply the first words of its input.

# %% [markdown]
# ## Words become vectors, and the vectors get a position

# %%
explore_decoder(box="shift").demonstrate("next", "next")

# %% [markdown] tags=["notes"] minutes=1.5
# These are the real numbers of a small trained translator: 2 layers, 4 heads and vectors of 64, where the paper has 6, 8 and 512.
# It opens on the decoder's input: the translation, moved one place right, behind `<start>`. Each numbered line in these notes is one press of the clicker.
#
# 1. Each id picks a row of a table, and (1, 4) becomes (1, 4, 64).
# 2. The position is *added*, so the shape stays.

# %% [markdown]
# ## Masked self-attention: what have I written so far?

# %%
explore_decoder(box="self_attention").demonstrate({"head": 1}, "next")

# %% [markdown] tags=["notes"] minutes=1.5
# Each row says how much one position takes from each of the others, and sums to 1. Point at the zeros above the diagonal: nobody reads a later word.
#
# 1. Another head has other weights, and the same zeros.
# 2. Add & Norm: the result is added to what came in, so nothing is lost. This is a residual connection.

# %% [markdown]
# ## Cross-attention: what does the English say?

# %% [markdown] tags=["question"]
# Four decoder positions read three English words.<br>How many vectors come out?

# %% [markdown] tags=["answer"]
# ![Four by three weights, times three values, give four outputs.](figure:cross_attention.four_by_three)
#
# **Four:** one for each position that asks. The English axis is summed away.

# %% [markdown] tags=["notes"] minutes=1.5
# Take a vote: 3, 4 or 12. There are 12 weights, but they only say how to mix. The numbers here are made up, and small enough to check.

# %% [markdown]
# ## The only box where the two languages meet

# %%
explore_decoder(box="cross_attention").demonstrate(["next", "next"], ["next", "next"])

# %% [markdown] tags=["notes"] minutes=1.5
# The grid is not square: Hindi down the side, English along the top. The row *hum* looks at *friends*, the word that it must translate next.
#
# 1. The feed-forward network works on each position alone.
# 2. The same three sublayers begin again in layer 1. Ask what has happened to the shape. Nothing has.

# %% [markdown]
# ## The shape never changes, so layers stack
#
# ![Six encoder layers make one memory, which each of six decoder layers reads.](figure:stack.one_memory_for_all)
#
# The paper's sizes. Every decoder layer reads the same memory: the encoder's last output.

# %% [markdown] tags=["notes"] minutes=1
# The layers are alike in form, but each has its own weights. Students often pair encoder layer 2 with decoder layer 2: point out that nothing does.

# %% [markdown]
# ## From a vector back to a word

# %% [markdown] tags=["question"]
# The last box gives probabilities. Over the sentence's words, all English words, or all Hindi words?

# %% [markdown] tags=["answer"]
# ![Four vectors times one matrix give a logit for each word of the vocabulary, and softmax turns each row into probabilities.](figure:stack.every_row_through_the_head)
#
# **All Hindi words.** One matrix gives each a score, its **logit**: (1, 512) @ (512, 1000).

# %% [markdown] tags=["notes"] minutes=1.5
# The picture has a vocabulary of five. Read the framed cells from top to bottom: they are the translation, one place ahead of the input.

# %% [markdown]
# ## Now run the loop

# %%
explore_generation()

# %% [markdown] tags=["notes"] minutes=1.5
# Four presses write *hum*, *dost*, *hain*, `<end>`. Each press is one trip through every box. Generation that reads its own output is called autoregressive.
# If you have a keyboard, press 2 and type a sentence from the room, then Enter: try "She drinks tea" or "They live in Delhi". The model's vocabulary is small,
# and the explorer says when a translation is in doubt.

# %% [markdown] tags=["beside"]
# ## To take away
#
# - Ids become **vectors**, with positions added.
# - Each layer reads the **words so far**, then the **source**, then works on each position alone.
# - One matrix gives **logits** for the next word.
# - A **decoder-only** model, such as GPT, has no source.
#
# ![The Transformer, with the decoder's layers and its head lit.](diagram:decoder,head)

# %% [markdown] tags=["notes"] minutes=0.5
# In lessons 01 to 09, students build every one of these boxes.
