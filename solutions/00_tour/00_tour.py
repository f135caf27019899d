# %% [markdown] builds="A warm-up on broadcasting, reshaping and batched products" minutes=40
# # 00. The tour
#
# *Ten minutes for the tour, and about half an hour for the warm-up. You write `last_position`, `row_shares`,
# `deal_cards` and `dot_products`.*
#
# In this course you build a Transformer, one box at a time, and train it to translate. You need Python, a little PyTorch
# and matrix products. You need no Hindi, and no GPU.
#
# Click the cell below, and press **Shift + Enter** to run it. Go on down the page in the same way. Every lesson starts with
# such a cell, and it takes a few seconds.

# %% role="setup"
import math
import shutil

import torch
from torch import Tensor

import translator
from autograder import check, hint
from course import begin
from explorers import explore_decoder
from figures import grid
from translator import hardware, phrasebook

pieces = begin("00_tour")

# %% [markdown]
# If it says **Ready**, the course is installed. If it says `ModuleNotFoundError`, this notebook is running in another Python:
# close it, and open it with `decoder-course start`.
#
# ## Where you are going
#
# A small trained translator comes with the course. It is the model that you will build. Run it, and then try
# "She went home" or "Do you live in Delhi?".

# %%
english = "We are friends"
hindi = translator.load("hindi")
[roman] = hindi.translate([english])
print("Hindi:        ", roman)
print("word for word:", " ".join(phrasebook.gloss(word, "hindi") for word in roman.split()))
print("in its script:", phrasebook.to_native(roman, "hindi"))
print("doubt:        ", hindi.doubt(english, roman) or "none")

# %% [markdown]
# It learnt from a phrasebook: simple sentences with few different words, made by a small grammar. That is why you can train it on
# a laptop. Outside the phrasebook it is often wrong, so the last line says when there is a reason to doubt the translation.
#
# Even for a phrasebook, a dictionary is not enough. Here `dost` means both "friend" and "friends". Words change places,
# and one word can become two:
#
# ![I live in Chennai becomes main chennai mein rahta hoon, word for word I Chennai in live am. The arrows between the words cross.](figure:tour.words_change_places)
#
# So to write each word, the model must be able to use any part of the English.
#
# ## Why attention replaced recurrence
#
# Before 2017, the leading translators were mostly *recurrent neural networks* (RNNs). An RNN reads one word at a time, and updates a
# summary of what it has read. That has two costs. Step 50 must wait for step 49, so a GPU, which is good at doing many things at once,
# mostly waits. And the first word reaches the last only through every summary in between, and gets weaker at each step.
#
# ![Above, a chain of four summaries, each made from the one before. Below, each of four words has a direct arrow to every word.](figure:tour.recurrence_and_attention)
#
# *Attention* lets a word look directly at any other, and take what it needs. It began as an addition to recurrent networks. The
# paper [Attention Is All You Need](https://arxiv.org/abs/1706.03762) (Vaswani and others, 2017) removed the recurrence. We call it "the paper". In its
# *Transformer*, any two words are one step apart, and all the words of a sentence are trained at once. The cost is that
# $n$ words make $n^2$ pairs.
#
# ## The whole model
#
# Read it from the bottom up. You will write every box, so don't try to understand them yet. "× N" means that a block
# is repeated N times, one above another.
#
# ![The Transformer. On the left, the encoder reads the source. Its memory goes to the decoder on the right, which ends in a linear map and softmax.](diagram:)
#
# Text is cut into *tokens*, which for now are words. The **encoder**, on the left, reads the English, or *source*, and leaves
# one vector for each token: the *memory*. The **decoder**, on the right, gets that memory and the translation so far, the
# *target*. It answers one question: **which token comes next?** Add that token to the target, ask again, and in the end you have a
# sentence. A model that writes in this way is *autoregressive*, and one with both halves is an *encoder-decoder*.
#
# That question is not only about translation. Give the encoder an article, and a decoder can learn to write its summary.
# Leave the encoder out, and you have a *decoder-only* model, which continues any text that you begin. It is a *language model*: it
# gives a probability to every possible next token. *GPT* ("generative pre-trained Transformer") and most chat models are
# decoder-only. They use the same main parts that you will build.
#
# Words in *italics*, like these, are the ones that papers use. The glossary, linked at the top of each lesson, lists them.
#
# Below is an *explorer*. Most lessons have one. Click a box of its diagram, to see the real numbers that pass through it.
# If it stays a still picture, run its cell again.

# %%
explore_decoder()

# %% [markdown]
# ## The route
#
# Each lesson takes about an hour. Lessons 00 to 11 are the core, and the last three go further.
#
# | Lessons | You build | So that the model can |
# |---|---|---|
# | 01 to 03 | tokens, embeddings, positions | turn a sentence into vectors |
# | 04 to 06 | attention, masks, heads | let words read each other, without cheating |
# | 07 to 09 | norms, layers, the whole stack | go from a source to the next token |
# | 10 and 11 | training, generation | learn, and translate |
# | 12 | a KV cache, and code for any device | run fast |
# | 13 | tests for broken models | be trusted |
# | 14 | a loader for published weights | translate real text |
#
# Each lesson uses *your* passing answers from the earlier ones, so save a notebook when you finish it. Where an answer is
# missing, the course's own, the *reference*, is used in its place. So you can always go on.
#
# ## Your machine

# %%
device = hardware.choose_device()
print(f"PyTorch {torch.__version__} works on:", hardware.describe(device, torch.ones(1, device=device).dtype))
if shutil.which("nvidia-smi") and not torch.cuda.is_available():
    print("An NVIDIA driver is installed, but this PyTorch cannot use the card. See below.")

# %% [markdown]
# `cpu` is enough for every lesson. `cuda` is an NVIDIA card, and `mps` is Apple's GPU.
#
# <details><summary>I have an NVIDIA card, but it says cpu</summary>
#
# You probably have a build of PyTorch without CUDA, which is what pip installs on Windows. Close JupyterLab. In the
# course's environment, run `pip uninstall torch`. Then choose your system and a CUDA version at
# [pytorch.org/get-started/locally](https://pytorch.org/get-started/locally/), and run the command that it shows. The download is
# a few GB. `nvidia-smi` prints the newest CUDA version that your driver supports.
#
# </details>
#
# ## Exercise 1: `last_position`
#
# *About 3 minutes.*
#
# Nearly every tensor in this course has three axes, `(batch, time, width)`: which sentence, which position in it, and which
# number of that position's vector. To choose the next token, a decoder needs only each sentence's last vector.
#
# ![Two sentences of three vectors each. The result holds the last vector of each: 5, 6 and 11, 12.](figure:tour.three_axes)
#
# - `x` has shape `(batch, time, width)`. Return shape `(batch, width)`.
#
# Replace the line `raise NotImplementedError()` with your code. Run that cell, and then the `check` below it.
#
# **Get it wrong first.** Write `return x[-1]`, and read what the check says. It names the mistake where it can, and shows a
# small input with the expected result beside yours.

# %% exercise="last_position"

# %% [markdown]
# When you are stuck, ask for a hint. Each run of this cell tells you a little more. Hints cost no points.

# %%
hint("last_position")

# %% [markdown]
# Any style is welcome, loops too. But four rules hold for every piece of the model, and for this warm-up:
#
# - Leave the inputs unchanged. `x /= 2` changes the caller's tensor, and `x / 2` does not.
# - Keep nothing from one call to the next.
# - Stay in PyTorch, so that it can compute *gradients* through your result. A gradient says how the model's error, the *loss*, changes
#   when a number changes a little. Training uses it to improve the model.
# - Answer on the input's device and in its dtype, such as `float32` or `float16`. Tensor operations do that by themselves.
#
# That was the tour. The rest is a warm-up on three skills. All three can fail with no error message, which is why they are worth practising.
#
# ## Broadcasting
#
# PyTorch can add tensors of different shapes. This is *broadcasting*. It aligns the shapes **from the right**. Where an axis has size 1, or is
# missing, it repeats the values to fit. Any other mismatch is an error.
#
# ![A column holding 10 and 20, plus a row holding 1, 2 and 3, gives the rows 11, 12, 13 and 21, 22, 23.](figure:tour.broadcasting)
#
# Indexing with `None` adds an axis of size 1, so `v[:, None]` makes a column of a vector. Axes are numbered from 0, or from
# the right: -1 is the last, however many there are.
#
# **Predict, then run.** We want to add 10 to the first row and 20 to the second. Which line does that?

# %%
zeros, tens = torch.zeros(2, 2), torch.tensor([10.0, 20.0])
print(zeros + tens)
print(zeros + tens[:, None])

# %% [markdown]
# <details><summary>Answer</summary>
#
# The second. Shape `(2,)` is aligned with the *last* axis, so the first line adds 10 and 20 to the columns. With `zeros` of shape
# `(2, 3)` it would have raised an error. A square hides the mistake, so test with sizes that all differ.
#
# </details>
#
# ## Exercise 2: `row_shares`
#
# *About 5 minutes.*
#
# Attention will divide a total weight of 1 among some words. By hand: the row 1, 3 sums to 4, so its shares are 1/4 and 3/4.
#
# - Return each number's share of its own row. A row runs along the **last** axis.
# - `x` holds positive floats, and has one axis or more. The result has the same shape.
#
# For example, `[[1, 3], [5, 5]]` gives `[[0.25, 0.75], [0.5, 0.5]]`. `x.sum(dim=...)` adds along one axis.
# Before you run the check, test your answer on a tensor that is not square.

# %% exercise="row_shares"

# %% [markdown]
# Did your sums need their axis back? `sum`, `mean` and others like them take `keepdim=True`, which leaves it there with size 1.
#
# ## Reshape against transpose
#
# Read a tensor as you read a page: along the last axis first. `reshape` keeps that order, and only moves the line breaks.
# `transpose` swaps two axes, and so changes the order.
#
# **Spot the error.** "I have shape `(2, 3)` and need `(3, 2)`, so either will do."
#
# <details><summary>Answer</summary>
#
# Both give that shape, but with the numbers in different places. The right shape is no proof of the right answer.
#
# ![The rows 0, 1, 2 and 3, 4, 5. Reshaped, the rows are 0, 1 and 2, 3 and 4, 5. Transposed, they are 0, 3 and 1, 4 and 2, 5.](figure:tour.reshape_against_transpose)
#
# </details>

# %%
x = torch.arange(6).reshape(2, 3)
print("reshaped:  ", x.reshape(3, 2).tolist())
print("transposed:", x.transpose(0, 1).tolist())

# %% [markdown]
# ## Exercise 3: `deal_cards`
#
# *About 10 minutes.*
#
# Deal a deck of cards to some players: one card to each, then another round, until none is left. Loops are allowed, but try
# to do it without any. Lesson 06 has the same kind of problem.
#
# ![The deck 0 to 5, dealt to two players. Player 0 gets 0, 2 and 4, and player 1 gets 1, 3 and 5.](figure:tour.dealing)
#
# - `decks` holds whole numbers, in shape `(batch, cards)`: one deck a row. The cards divide evenly among the players.
# - Return shape `(batch, players, cards // players)`, with each player's cards in the order in which they were dealt.
#
# For example, `[[0, 1, 2, 3, 4, 5]]` with 2 players gives `[[[0, 2, 4], [1, 3, 5]]]`.

# %% exercise="deal_cards"

# %% [markdown]
# ## Batched products
#
# The *dot product* of two vectors multiplies them number by number, and adds the results: for (1, 2) and (3, 1) it is
# $1 \cdot 3 + 2 \cdot 1 = 5$. The matrix product `a @ b` holds the dot product of each *row* of `a` with each *column* of `b`.
#
# With more than two axes, `@` multiplies the **last two**. The axes before them are a batch, and are broadcast.
#
# **Predict, then run.** These are sizes from the paper's model. Which shapes come out?

# %%
print((torch.ones(64, 3, 512) @ torch.ones(512, 2048)).shape)
print((torch.ones(64, 8, 4, 3) @ torch.ones(64, 8, 3, 64)).shape)

# %% [markdown]
# <details><summary>Answer</summary>
#
# `(64, 3, 2048)`: one matrix serves all 64 sentences. Then `(64, 8, 4, 64)`: there are 64 x 8 separate products, each `(4, 3) @ (3, 64)`.
#
# </details>
#
# ## Exercise 4: `dot_products`
#
# *About 10 minutes.*
#
# Attention compares every word with every other by a dot product. But words are *rows*, on both sides.
#
# ![Row 1 of first is 1, 2 and row 0 of second is 3, 1. Their dot product, 5, stands in row 1 and column 0 of the result.](figure:tour.rows_against_rows)
#
# - `first` has shape `(..., rows, width)`, and `second` has `(..., others, width)`. The dots stand for any number of batch
#   axes, or none, and are the same in both.
# - Return shape `(..., rows, others)`. Cell `[i, j]` is the dot product of row `i` of `first` and row `j` of `second`.
#
# The picture is the worked example. This exercise has two checks, and each earns its own point.

# %% exercise="dot_products"

# %% [markdown]
# ## Your code on "We are friends"
#
# Give each word an invented vector. Compare every Hindi word with every English one, and turn each row into shares.

# %%
source = torch.tensor([[3.0, 0.2, 0.1], [0.2, 3.0, 0.3], [0.1, 0.3, 3.0]])  # We, are, friends
target = torch.tensor([[2.0, 0.1, 0.2], [0.2, 0.1, 2.0], [0.4, 2.0, 0.1]])  # hum, dost, hain
grid(row_shares(dot_products(target, source)), ["hum (we)", "dost (friends)", "hain (are)"],
     ["We", "are", "friends"], title="how much each word looks at each", colour="green")

# %% [markdown]
# That is very nearly attention. We chose these vectors so that each word finds its partner. The model has to learn them.
#
# ## In your own words
#
# Most lessons end with a written question. Double-click the cell below to answer it.
#
# A friend tests a function on a 4 x 4 tensor, sees the right shape, and tests no more. Name two mistakes from this
# warm-up that such a test would miss, and say how you would test instead.

# %% [markdown] role="written" id="why-shapes-are-not-enough"
# A vector that is meant for the rows can be broadcast along the columns, and a reshape can be used where a transpose is needed. On
# a square, both give the expected shape and no error. I would use sizes that all differ, and compare the values with a small
# example that I had worked by hand.
#
# **Rubric.**
#
# - Names one mistake that a square tensor's shape hides, such as broadcasting along the wrong axis.
# - Names a second mistake that a square tensor's shape hides, such as a reshape in place of a transpose.
# - Gives a better test, such as using sizes that all differ, or comparing with values worked by hand.

# %% [markdown]
# ## Recap
#
# - An encoder reads the source. A decoder predicts the next token, again and again. GPT is a decoder with no encoder.
# - `check` says what is wrong, and `hint` helps. Run them as often as you like.
# - Broadcasting aligns shapes from the right.
# - `reshape` keeps the reading order, and `transpose` changes it.
# - `@` multiplies the last two axes, and treats the rest as a batch.
#
# **In PyTorch,** the whole diagram's middle is `nn.Transformer`. You won't use it: you will build it.
#
# **To hand in:** save this notebook, and submit `00_tour.ipynb`.
