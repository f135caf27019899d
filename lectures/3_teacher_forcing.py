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
# ![Fed its own guesses, a decoder turns one mistake into two. Fed the true tokens, it makes only the first.](figure:training.two_ways_to_feed)
#
# In training we know the whole translation, so no step has to wait.

# %% [markdown] tags=["notes"] minutes=1.5
# The mistake is made up: *main* (I) for *hum* (we). On the left the verb then agrees with the mistake, *hoon* (am), and is marked wrong as well.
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
# ## Shift another sentence

# %% [markdown] tags=["question"]
# The labels are *main chennai mein rahta hoon* `<end>`, "I Chennai in live am".<br>What has the decoder read when it must say *mein*?

# %% [markdown] tags=["answer"]
# `<start>` ***main chennai***: every label before that one, and no other.

# %% [markdown] tags=["notes"] minutes=1
# Have the room call it out. The usual mistakes are to forget `<start>`, and to include *mein* itself.

# %% [markdown]
# ## One sentence is four exercises

# %%
explore_teacher_forcing()

# %% [markdown] tags=["notes"] minutes=1
# It opens at step 1, and three presses of the clicker go on to step 4. The upper input row is complete from the start;
# the lower one grows. While the model is right, the two runs agree.

# %% [markdown]
# ## All four are answered in one pass

# %%
explore_decoder(box="linear").demonstrate("next")

# %% [markdown] tags=["notes"] minutes=1
# One call of the model gave all four rows of logits, one for each input position.
#
# 1. Softmax turns each row into probabilities, and its framed cell is the next word. The loss is the mean, over the rows, of
# −log of the label's probability: the negative log-likelihood, or cross-entropy.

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
explore_leaks().demonstrate({"position": 2})

# %% [markdown] tags=["notes"] minutes=1
# The last input word has been changed. With the mask on, no earlier output moves: each is what it would be if the later words were not there yet.
#
# 1. The same holds for a word in the middle. Lecture 4 is about how.

# %% [markdown]
# ## The price: it never practised on its own mistakes

# %%
explore_teacher_forcing(sentence="I live in Chennai").demonstrate(
    {"mistake": 0}, ["next", "next"], ["next", "next"]
)

# %% [markdown] tags=["notes"] minutes=2
# The translation is *main chennai mein rahta hoon*, "I Chennai in live am".
#
# 1. A wrong word is planted at step 1. The explorer picks a harmful one.
# 2. Above, the teacher puts the true word back. Below, the model reads its own mistake.
# 3. Above, every later word is right. Below, not all are. This is called exposure bias.
#
# With a mouse, let the room choose other words. A mild mistake may do no further harm: the English is still there to read.

# %% [markdown]
# ## To take away
#
# - **Teacher forcing** feeds the true words, so one pass trains every position.
# - The input is the labels, **shifted right** behind `<start>`.
# - Only the shift and the **mask** together keep the answer hidden.
# - A low training loss is no proof: test by **free running**.

# %% [markdown] tags=["notes"] minutes=0.5
# Students write the shift in lesson 01, and the loss in lesson 10.
