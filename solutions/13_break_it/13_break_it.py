# %% [markdown] builds="Tests that catch a broken model" minutes=60
# # 13. Break it
#
# *Going further. About an hour, with about two minutes of training. You write `leaks_future`, `leaks_padding`, `ignores_source`
# and `find_faults`.*
#
# ![The Transformer, with the shift, the positions and the three attentions lit: the places that this lesson breaks.](diagram:shift,positions,attention)
#
# Until now, a check told you when a piece was wrong. Outside this course there is no reference to compare with. There is only
# a loss curve, and a broken Transformer rarely crashes: it trains, and its loss falls.
#
# So today you break your model on purpose, and see what each fault looks like. Then you write the tests that catch them.

# %% role="setup"
import random

import torch
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from explorers import explore_leaks
from figures.lessons.break_it import loss_curves, scoreboard, translations
from translator import PhrasebookData, doubt
from translator.ablations import train_all

pieces = begin("13_break_it")
Transformer, shift_right = pieces.Transformer, pieces.shift_right

# %% [markdown]
# ## The experiment
#
# To learn what a part is for, take it out and change nothing else. That is called an *ablation*. We train seven small models on
# the Hindi phrasebook's short sentences, built from the pieces that the set-up cell lists. Each has one layer in each stack, is 64 wide, and gets 640 steps. They start
# from the same weights, and see the same batches.
#
# | Removed | What the model gets instead |
# |---|---|
# | nothing | This is the correct model, for comparison. |
# | causal mask | The decoder may look at later positions. |
# | shift | The decoder's input is the labels themselves. |
# | padding mask | Every attention may look at `<pad>`. The loss still ignores it. |
# | positions | Nothing is added to the embeddings. |
# | scaling | The scores are not divided by $\sqrt{d_k}$. |
# | cross-attention | The memory is all zeros, so the decoder reads nothing from it. |
#
# **Predict.** Write down your answers before you run anything.
#
# 1. Which model ends with the lowest loss?
# 2. Which ones get almost no sentence right?
# 3. Which can't tell "We are friends" from "Are we friends?" The phrasebook's tokeniser drops capitals and question marks.
#
# If you interrupt the training, the pictures show the models that were finished, and name the others.

# %%
data = PhrasebookData("hindi")
runs = {} if pieces.grading else train_all(data, pieces, seed=0)  # marking needs no training

# %%
loss_curves({removed: run.losses for removed, run in runs.items()})

# %% [markdown]
# Each point is the mean of 20 steps. The axis is logarithmic, so equal distances are equal *factors*. Judged by these curves, a model is
# better off without the shift, and without the causal mask too. Now let the models translate.
#
# They should write `hum dost hain` (*we friends are*), `kya hum dost hain` (`kya` marks a question) and
# `main chennai mein rahta hoon` (*I Chennai in live am*).

# %%
right = {
    "We are friends": "hum dost hain",
    "Are we friends?": "kya hum dost hain",
    "I live in Chennai": "main chennai mein rahta hoon",
}
translations(right, {removed: run.translate(right) for removed, run in runs.items()})

# %% [markdown]
# Three sentences prove little. Here are the short sentences of the validation set (lesson 10), which no model was trained on. Each is scored twice: by the
# loss, with teacher forcing, and by whether greedy decoding gets it exactly right.

# %%
scoreboard({removed: (run.held_out_loss(), run.accuracy()) for removed, run in runs.items()})

# %% [markdown]
# <details><summary>The answers, and why</summary>
#
# **The two lowest losses belong to models that cannot translate at all.**
#
# - **No shift** has the lowest. Each position is handed its own label, and learns to repeat it. When it translates, it repeats one token over and over, often `<start>`.
#   Its curve even starts low: the head is tied to the embedding (lesson 09), so an untrained model already favours its own input.
# - **No causal mask** comes next, ahead of the correct model. It reads each label from the next position. When it translates, there is no next position.
# - **No cross-attention** gets almost nothing right either, but its loss does warn you. It learns what Hindi looks like, and gives every source the same sentence.
# - **No positions** sees the source as a bag of words, so "We are friends" and "Are we friends?" get one translation. It still gets
#   more than half of the sentences right, because the words alone often settle what a phrasebook sentence means.
# - **No padding mask** and **no scaling** still get many sentences right. With no correct
#   model to compare, you would not know that anything was missing.
# - Without the padding mask, a short sentence may fail when it stands alone. In training it nearly always had `<pad>` after it, and the model learnt to depend on that.
#
# </details>
#
# The validation set did not protect us: its loss is also computed from the true prefix, so the same cheat works on it. **A low loss shows
# that the model solved the task that you set, which may not be the task that you meant.** Always generate some output, and read it.
#
# One run can be luck, and your numbers may differ. Don't rank two models with close scores until you have changed `seed` and run them again.
#
# **Spot the error.** "The model without scaling still learnt to translate, so the paper hardly needed it. It's only there against exploding gradients."
#
# <details><summary>Answer</summary>
#
# An ablation speaks only of the size that was tried. Our heads are 16 wide, so the scores grew 4 times. The paper's are 64 wide,
# where they would grow 8 times, in each of 18 attentions. And the danger is the opposite one: large scores saturate softmax, and its gradients *vanish* (lesson 04).
#
# </details>
#
# ## Tests that need no training
#
# Training is a slow way to find a fault, and some faults barely show in it. There is a quicker way, which works even on random weights.
# **Run the model twice, change one thing, and see what moves.**
#
# By hand: say that `hum` takes the plain mean of the values that it may see. The values of `<start> hum dost hain` are 1, 3, 8 and 4.
# Now put another word in place of `dost`, with the value 12.
#
# | Output at `hum` | before | after | moved by |
# |---|---|---|---|
# | with the causal mask | (1 + 3) / 2 = 2 | (1 + 3) / 2 = 2 | 0 |
# | without it | (1 + 3 + 8 + 4) / 4 = 4 | (1 + 3 + 12 + 4) / 4 = 5 | **1** |
#
# We never had to know which output is *right*, only that it must not move. Lesson 05's explorer is this very test:

# %%
explore_leaks()

# %% [markdown]
# Two things can move a correct model's logits too. **Predict, then run:** does a model give the same logits twice in
# train mode? In eval mode? And is $(0.1 + 3) - 3$ the same as $0.1 + (3 - 3)$?

# %%
source, labels = data.batch([("We are friends", "hum dost hain"), ("She went home", "vah ghar gayi")])
decoder_input = shift_right(labels, data.bos_id)
untrained = Transformer(data.config(dropout=0.1))
for mode in ("train", "eval"):
    untrained.train(mode == "train")
    change = untrained(source, decoder_input) - untrained(source, decoder_input)
    print(f"twice in {mode} mode:", "the same" if change.abs().max() == 0 else "different")
print("one sum, in two orders:", ((torch.tensor(0.1) + 3) - 3).item(), "and", (torch.tensor(0.1) + (3 - 3)).item())

# %% [markdown]
# <details><summary>Answer</summary>
#
# Only in eval mode. In train mode, dropout makes every run different. And the sums differ: floats are rounded after each step, so the
# order of a sum matters. A tensor of another shape may be summed in another order, and the last digits then differ.
#
# </details>
#
# ### The rules for all four exercises
#
# This time your *test* is what gets graded. The check hands it correct models and broken ones, and compares its answers with the truth.
#
# - Use the model from the outside: `model(source, decoder_input)` gives logits of shape `(batch, target, vocab)`.
#   `model.config` has `pad_id`, `source_vocab_size` and `target_vocab_size`. Don't rely on the model's layers or their names.
# - `source` and `decoder_input` hold two or more sentences of at least three tokens, with no padding. The sentences have different
#   words at each position, `<start>` aside. Leave both tensors unchanged.
# - So a valid new word for one row can always be found in another row.
# - The model may arrive in train mode. You may leave it in eval mode.
# - A logit has **moved** if it changed by more than `1e-4`. Less than that is rounding. Some faults are small, and change no likeliest token.
# - A test answers its own question, and no other. It says False of a model that has only some other fault.
#
# ## Exercise 1: `leaks_future`
#
# *About 15 minutes.*
#
# ![Two tables of which logits move when a token is changed. In the correct model, only those at that token and after it. In the leaky one, changing dost also moves the logits at hum.](figure:break_it.what_may_move)
#
# - Return True if changing a token of `decoder_input` moves the logits at any *earlier* position. Otherwise return False.
# - A leak may be as small as one cell of the mask, anywhere above the diagonal.
#
# For example, in the model on the right only a change to `dost` shows the leak. A test that changes just the last token misses it.

# %% exercise="leaks_future"

# %% [markdown]
# Stuck? Run `hint("leaks_future")` in a new cell. Each call tells you a little more.
#
# ## Exercise 2: `leaks_padding`
#
# *About 10 minutes.*
#
# The next two tests change the source. One change must make no difference, and the other must make one.
#
# ![We are friends, against the same with a pad token: the logits must stay the same. We are friends, against She went home: the logits must change.](figure:break_it.two_runs)
#
# A sentence's translation must not depend on how long its neighbours in the batch are. That takes two masks, the encoder's and
# cross-attention's (lesson 08). One test catches the loss of either.
#
# - Return True if padding *after* the source's words moves any logit. Otherwise return False.
# - The padding id need not be 0.
#
# For example, with `pad_id=7`, a correct model gives the sources `[5, 8, 3]` and `[5, 8, 3, 7, 7]` the same logits.

# %% exercise="leaks_padding"

# %% [markdown]
# ## Exercise 3: `ignores_source`
#
# *About 10 minutes.*
#
# A model that reads nothing would pass both of your tests. So we also need one that fails when something does *not* move.
#
# - Return True if the source's words make no difference: no logit moves when each is replaced by another word. Otherwise return False.
# - A model that reads even one of the words does not ignore its source. Nor does one that reads them in no order.
# - A model that knows only how *long* the source is does ignore it.
#
# For example, it is True of a model that gives `[5, 8, 3]` and `[6, 2, 9]` the same logits.

# %% exercise="ignores_source"

# %% [markdown]
# ## Exercise 4: `find_faults`
#
# *About 10 minutes.*
#
# Now diagnose a model that you know nothing about. It may have several faults, or none. You need one new test, of your own design.
#
# - Return a set of names: `"future"`, `"padding"` and `"source"` for what your three tests find.
# - Add `"order"` if the model reads the source's words, but their order makes no difference. No word comes twice in a source.
# - A model that ignores its source gets `"source"`, and not `"order"` as well.
#
# For example, a correct model gives `set()`, and one with neither a causal mask nor positions gives `{"future", "order"}`. The last
# check draws a new mystery model each time.

# %% exercise="find_faults"

# %% [markdown]
# ## Your tests on "We are friends"
#
# Here is one of the models that were trained above, picked at random. Run the cell, and decide from what it prints what was removed, if anything.

# %%
secret = random.choice([removed for removed in runs if removed != "scaling"] or [None])
if secret:
    [roman] = runs[secret].translate(["We are friends"])
    print("your tests find:", find_faults(runs[secret].model, source, decoder_input) or "no fault")
    print("it translates:  ", roman or "(only <end>)", " ", doubt("We are friends", roman, "hindi"))
else:
    print("No model has been trained yet. Run the training cell near the top first.")

# %% [markdown]
# The next cell tells you, and tests every trained model. **Predict, then run:** two of the six broken models pass all of your tests. Which two, and why?

# %%
if secret:
    print(f"Removed from the mystery model: {secret}.\n")
for removed, run in runs.items():
    print(f"removed: {removed:18}", find_faults(run.model, source, decoder_input) or "no fault found")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Those without the shift and without the scaling. The missing shift is a fault of the *training loop*: the model is correct, and
# learnt what it was asked to. Only generating shows it. The missing scaling changes the numbers, but not what can see what.
# It takes a comparison with a value worked by hand, like the checks of lesson 04.
#
# </details>
#
# ## In your own words
#
# A friend's translator gets most validation sentences right. In eval mode, they see two odd things. (a) "She went home" gets one translation
# alone, and another in a batch with a longer sentence. (b) "He is a teacher" and "Is he a teacher?" get the same logits, apart from rounding.
#
# Name the fault that each points to. Then say how you would find out, without training again, which attention causes (a).

# %% [markdown] role="written" id="too-good-a-loss"
# In (a), only the padding after the source has changed, so some attention reads it: a padding mask is missing. In (b), the two
# sources are the same words in another order, so the encoder gets no positions. To locate (a), I would encode the sentence with and
# without padding, and compare the memory's rows for the real words. If they move, the encoder's self-attention reads padding. If they
# stay and the logits still move, cross-attention does.
#
# **Rubric.**
#
# - Says that a translation which changes with its batch points to a missing mask for the source's padding.
# - Says that equal logits for the same words in another order point to missing positions in the encoder.
# - Gives a test that tells the encoder from cross-attention, such as comparing the memory with and without padding.

# %% [markdown]
# ## Recap
#
# - A low loss can hide a model that cannot translate. Generate, and read the output.
# - Some faults cost only a little accuracy, and no loss curve will name them.
# - To test a model, change one thing and see what moves: in eval mode, allowing for rounding. Do it before you train.
# - Trust a test once you have seen it fail on a broken model, and a ranking once it holds on several seeds.
#
# **In PyTorch,** `torch.testing.assert_close(after, before, atol=1e-4, rtol=0)` makes such a comparison in a test suite. And
# `nn.Transformer` applies no mask unless you pass one, so its users can make today's mistakes by leaving out an argument.
#
# **To hand in:** save this notebook, and submit `13_break_it.ipynb`.
