# %% [markdown] tags=["beside"]
# # Teacher forcing and the shift
#
# A decoder reads its own words. So what does it read before it has learnt to write any?
#
# We are friends → **hum dost hain**,<br>
# word for word "we friends are".
#
# ![The Transformer, with the decoder's shifted input lit.](diagram:shift)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lessons 01 and 10. The room needs to know only that a decoder predicts the next word (lecture 1).

# %%
from explorers import explore_decoder, explore_leaks, explore_teacher_forcing

# %% [markdown]
# ## In use, each word waits for the one before
#
# ![Four steps. At each, the decoder reads the words so far, and writes one more.](figure:tokens.writing_word_by_word)

# %% [markdown] tags=["question"]
# Why not train it in just this way?

# %% [markdown] tags=["answer"]
# It is **slow**, and an untrained model's first word is **wrong**, so every later step learns from nonsense.

# %% [markdown] tags=["notes"] minutes=1.5
# Collect answers until you have both. A sentence of 50 words would take 50 passes, one after another, which leaves a GPU mostly idle.

# %% [markdown]
# ## Teacher forcing: feed the true words, whatever it guessed
#
# ![Fed its own guesses, a decoder turns one slip into two. Fed the true tokens, it makes only the first.](figure:training.two_ways_to_feed)
#
# In training we know the whole translation, so no step has to wait.

# %% [markdown] tags=["notes"] minutes=1.5
# The slip is made up: *main* (I) for *hum* (we). On the left the verb then agrees with the slip, *hoon* (am), and is marked wrong as well.
# On the right the guess is still scored, but then thrown away.

# %% [markdown]
# ## What exactly do we feed?

# %% [markdown] tags=["question"]
# The labels are *hum dost hain* `<end>`. What would the model learn if that were its input too?

# %% [markdown] tags=["answer"]
# ![Each label becomes the input of the next position, and the first input is the start token.](figure:tokens.the_shift)
#
# **To copy.** So shift right: put `<start>` in front, and drop the last label.

# %% [markdown] tags=["notes"] minutes=1.5
# With no shift the loss falls almost to 0, and the model cannot translate a word. After the reveal, read one column aloud:
# "having read `<start>` *hum*, say *dost*". Input and labels have the same length.

# %% [markdown]
# ## One sentence is four exercises

# %%
explore_teacher_forcing()

# %% [markdown] tags=["notes"] minutes=1.5
# Press **Next** in the explorer three times, and have the room call out each label first. The upper input row is complete from the start;
# the lower one grows. While the model is right, the two runs agree.

# %% [markdown]
# ## All four are answered in one pass

# %%
explore_decoder(box="softmax")

# %% [markdown] tags=["notes"] minutes=1
# One call of the model gave all four rows. Each row is an input position, and its framed cell is the next word. The loss is the mean, over the rows, of
# −log of the label's probability.

# %% [markdown]
# ## Is the shift enough?

# %% [markdown] tags=["question"]
# The position that reads *hum* must predict *dost*. Can it still cheat?

# %% [markdown] tags=["answer"]
# ![Attention weights with no mask. Each row puts weight on later words, among them the word that it must predict.](figure:masks.the_answer_is_in_sight)
#
# **Yes:** *dost* is the next input. It takes the shift and a **mask** together.

# %% [markdown] tags=["notes"] minutes=1.5
# Masking is not teacher forcing. Teacher forcing feeds the true words, and the mask stops the cheating that this allows. The mask lets a position
# see itself, which is safe only because of the shift.

# %% [markdown]
# ## With the mask, one pass is as honest as four

# %%
explore_leaks()

# %% [markdown] tags=["notes"] minutes=1
# The last input word has been changed. With the mask on, no earlier output moves: each is what it would be if the later words were not there yet. Lecture 4 is about how.

# %% [markdown]
# ## The price: it never practised on its own mistakes

# %%
explore_teacher_forcing(sentence="I live in Chennai")

# %% [markdown] tags=["notes"] minutes=2
# The translation is *main chennai mein rahta hoon*, "I Chennai in live am".
#
# 1. Under *Plant a wrong word*, choose **at step 0**. The explorer picks a harmful word. Press **Next** to the end.
# 2. Above, the teacher puts the true word back, and every later word is right. Below, the model reads its own slip, and is lost. This is called exposure bias.
# 3. Let the room choose other words. A mild slip, such as *hum* (we), may do no further harm: the English is still there to read.

# %% [markdown]
# ## To take away
#
# - **Teacher forcing** feeds the true words, so one pass trains every position.
# - The input is the labels, **shifted right** behind `<start>`.
# - Only the shift and the **mask** together keep the answer hidden.
# - A low training loss is no proof: test by **free running**.

# %% [markdown] tags=["notes"] minutes=0.5
# Students write the shift in lesson 01, and the loss in lesson 10.
