# %% [markdown] builds="The loss, the schedule, a step, and your own translator" minutes=60
# # 10. Training
#
# *About an hour. You write `sequence_loss`, `learning_rate` and `train_step`, and then train your own translator.*
#
# ![The whole Transformer, with every box lit.](diagram:all)
#
# You have built every box. But the weights are random numbers, so the model knows no Hindi at all. This lesson teaches
# it some, in under a minute of computing. First, ask it how "We are friends" begins. The answer is `hum` (*we*).

# %% role="setup"
import copy
import math
from itertools import islice

import torch
from IPython.display import display
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from explorers import explore_teacher_forcing
from explorers.training import LiveRun, errors_by_position, unused_folder
from figures import bars
from translator import PhrasebookData, phrasebook
from translator.hardware import choose_device

pieces = begin("10_training")
Transformer, shift_right, softmax = pieces.Transformer, pieces.shift_right, pieces.softmax

# %% tags=["training"]
data = PhrasebookData("hindi")
source, labels = data.batch([("We are friends", "hum dost hain")])  # (1, 3) and (1, 4)

# %%
torch.manual_seed(0)
untrained = Transformer(data.config())
chances = softmax(untrained(source, torch.tensor([[data.bos_id]]))[0, -1], dim=-1)  # (vocab,)
shown = [*chances.topk(4).indices, labels[0, 0]]
bars({data.target.tokens[token]: chances[token].item() for token in shown}, digits=3, marked=[4],
     title="Its four favourites, and the right word")

# %% [markdown]
# It has next to no hope of `hum`. Its favourite is the token that it has just read, because this model ties its head to its
# embedding (lesson 09), and a vector has a large dot product with itself.
#
# ## What it will learn from
#
# `data` is the course's *phrasebook*: nearly 13,000 short English sentences with their Hindi. A tenth is *held out*. The model
# never trains on those, so they show whether it has learnt the grammar or only memorised its examples.
#
# **The phrasebook is synthetic.** A small grammar makes it, a language model wrote that grammar, and no native speaker has checked
# it. Use it to learn about Transformers, and not to learn Hindi or Telugu.
#
# It does need real translating. "I live in Chennai" is `main chennai mein rahta hoon`, word for word *I Chennai in live am*. The
# verb moves to the end, and it must agree with its subject. Sometimes English doesn't say enough, and the phrasebook has to choose:
#
# | English | The phrasebook's choice | Just as right |
# |---|---|---|
# | you | Polite: Hindi `aap`, Telugu `meeru` | Familiar: `tum`, `nuvvu` |
# | I live | A man speaks: Hindi `rahta hoon` | A woman says `rahti hoon` |
# | we | Telugu `memu`, which leaves the listener out | `manam`, which includes them |
#
# So your model will take every "I" for a man. It has no way to know better: a model learns whichever choice its data made. Real
# translation systems pick up their biases in the same way.
#
# ## Teacher forcing
#
# To translate, the decoder reads its own earlier guesses, which is called *free running*. Why not train it that way? Suppose that it slips at the first
# word, and says `main` (*I*) for `hum` (*we*). Two steps later it says `hoon` (*am*), which is good grammar after `main`. We would
# punish it for that too. Early in training nearly every guess is a slip, so it would hardly ever see a sensible beginning.
#
# ![Fed its own guesses, the decoder says main for hum, and then hoon for hain. Fed the true tokens, it makes only the first slip.](figure:training.two_ways_to_feed)
#
# So we feed it the true tokens, as lesson 01 said: this is *teacher forcing*. Each position gets a fair question. And since all the
# inputs are known beforehand, one pass trains every position at once.
#
# **Predict, then try.** Plant a wrong word at step 0 below, and press Next to the end. How many of the later predictions can it spoil in each run?
#
# <details><summary>Answer</summary>
#
# In free running, any of them. Under teacher forcing, none: a guess is scored and then thrown away.
#
# </details>

# %%
explore_teacher_forcing(shift_right)

# %% [markdown]
# ## The loss: one token by hand
#
# Training needs one number that says how wrong the model is: the *loss*. At each position the model gives a probability to
# every token. We look only at the one that it gave to the label, and take minus its natural logarithm. This is the *cross-entropy*.
#
# | The label is token 1 | token 0 | token 1 | token 2 |
# |---|---|---|---|
# | logit | 0 | 2 | 1 |
# | exp(logit) | 1 | 7.39 | 2.72 |
# | probability | 0.09 | **0.665** | 0.245 |
#
# The loss is $-\ln 0.665 = 0.41$. Being sure and right costs nothing, and being sure and wrong costs without limit.
#
# ![The loss falls from above 4 to 0 as the label's probability rises to 1. It is 2.30 at 0.1, 0.69 at 0.5 and 0.11 at 0.9.](figure:training.the_price_of_doubt)
#
# **Predict.** The Hindi vocabulary has 176 tokens. What is the loss of a model that gives them all the same probability?
#
# <details><summary>Answer</summary>
#
# $-\ln(1/176) = 5.17$. A new model has favourites, and they are mostly wrong, so it starts near that, or a point or two above. A first loss of 50 is a sign of a bug.
#
# </details>
#
# ### The whole batch
#
# A batch's loss is the mean over its **real** tokens. Padding is left out of the sum, and out of the count. `<end>` is
# a real token: it is how the model learns to stop. The second sentence here is `haan` (*yes*).
#
# ![Two sentences with four and two real tokens. Their six losses sum to 6.0, so the mean is 1.0. The two pad positions have no loss.](figure:training.real_tokens_only)
#
# **Spot the error.** "The masks already hide the padding, so the loss needn't think about it."
#
# <details><summary>Answer</summary>
#
# The masks stop other positions from *reading* padding. A padded position still gives logits, and its label is `<pad>`. That is
# easy to predict, so counting it would flatter the loss, and spend effort on nothing.
#
# </details>
#
# ### Label smoothing
#
# Cross-entropy is never satisfied: it always asks for a little more certainty. With real text, where several translations are
# right, that is too much. So far we ask for all of the probability on the label. *Label smoothing* takes a share of that, 0.1 in the paper, and spreads it over the whole vocabulary.
#
# ![Without smoothing, dost is asked to have all of the probability. With 0.1, it has 0.925, and each of the other three tokens has 0.025.](figure:training.a_smoothed_label)
#
# With smoothing $s$, a vocabulary of $V$ tokens and probabilities $p$, one position's loss is
#
# $$(1 - s)\,(-\ln p_{\text{label}}) + \frac{s}{V} \sum_{v} (-\ln p_v)$$
#
# ## Exercise 1: `sequence_loss`
#
# *About 10 minutes.*
#
# - `logits` is `(batch, time, vocab)` and `labels` is `(batch, time)`. They already line up, so shift nothing.
# - Return one mean, over every position of the batch whose label is not `pad_id`. That id need not be 0.
# - Smoothing is spread over the whole vocabulary, the label included, as in the formula.
# - The result is a tensor with no axes, which passes gradients. It is on the logits' device, in their dtype or in float32. Leave the inputs unchanged.
# - Logits may be hundreds apart, where a softmax rounds to 0 and its logarithm is `-inf`. `log_softmax` is safe.
# - You may use `nn.functional.cross_entropy`. Look up which shapes it wants.
#
# For example, logits `[[[0, 2, 1], [1, 0, 3]]]` with labels `[[1, 2]]` and `pad_id=0` give (0.41 + 0.17) / 2 = 0.29.

# %% exercise="sequence_loss"

# %% [markdown]
# Stuck? Run `hint("sequence_loss")` in a new cell. Here is your loss on "We are friends", for the untrained model.

# %%
logits = untrained(source, shift_right(labels, data.bos_id))  # (1, 4, vocab)
print(f"untrained:       {sequence_loss(logits, labels, data.pad_id).item():.2f}")
print(f"an even spread:  {math.log(logits.size(-1)):.2f}")

# %% [markdown]
# ## How far to step
#
# The loss's *gradient* says, for each weight, which way makes the loss grow. An *optimiser* moves each weight the other
# way, and the *learning rate* sets how far. The paper uses the optimiser Adam, which also divides each weight's step by the
# size of its recent gradients, so that weights with small gradients learn too.
#
# A Transformer like ours is fragile at first: a few large steps can leave it stuck for good. So the rate starts near 0 and rises in a
# line, which is the *warm-up*. After that it falls, so that the weights can settle.
#
# $$\text{rate} = d_{\text{model}}^{-0.5} \cdot \min\left(\text{step}^{-0.5},\ \text{step} \cdot \text{warmup}^{-1.5}\right)$$
#
# ![The paper's learning rate rises in a line to 0.0007 at step 4000, and then falls slowly.](figure:training.the_schedule)
#
# ## Exercise 2: `learning_rate`
#
# *About 5 minutes.*
#
# - Return the formula's value, as a Python float. It is the rate itself, and not a factor for some other rate.
# - Steps count from 1.
#
# For example, with `d_model=16` and `warmup=4`, step 2 gives 0.25 × min(0.71, 0.25) = 0.0625, and step 25 gives 0.05.

# %% exercise="learning_rate"

# %% [markdown]
# ## One step
#
# ![Forward: the labels are shifted, go through the model with the source, and give a loss. Backward: the loss gives gradients, which are clipped, and the optimiser moves each weight.](figure:training.one_step)
#
# You have met every box but "clip". Now and then a batch gives a huge gradient, and one such step can undo many good ones. *Clipping* treats all the
# gradients as one long vector. If its length, the *total norm*, is above a limit, it is scaled down to that limit. So (3, 4), clipped
# at 1, becomes (0.6, 0.8): the same direction, but shorter.
#
# **Predict, then run.** The gradient of 3w is 3. What does the second `backward` leave in `w.grad`?

# %%
w = torch.tensor(1.0, requires_grad=True)
for _ in range(2):
    (3 * w).backward()
    print(w.grad)

# %% [markdown]
# `backward` **adds** to whatever gradient is there. Nothing clears it unless you ask.
#
# ## Exercise 3: `train_step`
#
# *About 15 minutes.*
#
# - `source` is `(batch, source)`. `labels` is `(batch, time)`: each row ends in `<end>`, then padding, and has no `<start>`. Leave both unchanged.
# - Make one teacher-forced update with `optimizer`, on your `sequence_loss` without smoothing. `model(source, decoder_input)` gives the logits.
# - The model may arrive in eval mode, and with old gradients. Run it in train mode, and let no old gradient into the update.
# - Clip the gradients' total norm at `clip`. `nn.utils.clip_grad_norm_` does that.
# - Return the loss from before the update, as a Python float. The model and the batch may be on a GPU.
#
# For example, with labels `hum dost hain <end>`, the decoder reads `<start> hum dost hain`.

# %% exercise="train_step"

# %% [markdown]
# Before any long run, try this: can the model memorise one sentence? If not, there is a bug, and more data won't mend it.

# %%
parrot = copy.deepcopy(untrained)
optimizer = torch.optim.Adam(parrot.parameters(), lr=0.003)
losses = [train_step(parrot, optimizer, source, labels, data.bos_id, data.pad_id) for _ in range(30)]
print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}.")
data.translator(parrot).translate(["We are friends", "I live in Chennai"])

# %% [markdown]
# It can. And it has learnt nothing else, which is why we judge a model on held-out sentences.
#
# ## The real run
#
# | | The paper's base model | Yours |
# |---|---|---|
# | Layers in each stack, `d_model`, heads | 6, 512, 8 | 2, 64, 4 |
# | Sentence pairs | 4.5 million | 11,400 |
# | Steps, and warm-up | 100,000 and 4,000 | 400 and 150 |
# | Dropout and smoothing | 0.1 each | None: the phrasebook is small and regular |
# | Time | 12 hours on 8 GPUs | Under a minute on a laptop |
#
# The paper does not mention clipping, and we make one more change. In so short a run, the rate is still high at the end, and the model keeps being shaken. So we also
# multiply it by `fade`, which falls in a line from 1 to 0. Adam's `betas` and `eps` are the paper's. `choose_device` picks a GPU if you have one, and `.to(device)` moves a model or a batch there.

# %% tags=["settings"]
STEPS, WARMUP, BATCH_SIZE, SEED = 400, 150, 64, 0

# %% tags=["training"]
torch.manual_seed(SEED)
device = choose_device()
model = Transformer(data.config()).to(device)
optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)
mine = data.translator(model)  # the model with its vocabularies: text in, text out
examples = [("We are friends", "hum dost hain"), *data.held_out[660:1000:300]]

# %% [markdown]
# This loop is all there is to training. `LiveRun` only draws it. The second and third of its sentences are held out.
# (`pieces.grading` is true only while a notebook is being marked, which needs no training.)
# To train again, with other settings perhaps, run the two cells above first: they make a new model.
#
# **Predict, then run.** What can a model learn first, before it can read any English?
#
# <details><summary>Answer</summary>
#
# Which tokens are common. At step 20 it says much the same for every sentence, such as `kya`, which opens a question. Next come words that fit the English, often repeated, and last the whole sentence.
#
# </details>

# %% tags=["training"]
if not pieces.grading:
    live = LiveRun(STEPS, mine, examples)
    for step, (english, hindi) in enumerate(islice(data.batches(BATCH_SIZE, SEED), STEPS), start=1):
        fade = 1 - (step - 1) / STEPS
        optimizer.param_groups[0]["lr"] = fade * learning_rate(step, model.config.d_model, WARMUP)
        loss = train_step(model, optimizer, english.to(device), hindi.to(device), data.bos_id, data.pad_id)
        live.record(loss)
        if step == STEPS // 5:
            beginner = copy.deepcopy(model)  # kept for later

# %% [markdown]
# Now for the real test: every held-out sentence, translated with no help from its label.

# %%
if not pieces.grading:
    print(f"{data.accuracy(model):.1%} of {len(data.held_out):,} held-out sentences are exactly right.")
    for sentence in ["We are friends", "I live in Chennai", "Will she drink tea tomorrow?"]:
        [roman] = mine.translate([sentence])
        print(f"{sentence:30}{roman:32}{phrasebook.to_native(roman, 'hindi')}")

# %% [markdown]
# That is your translator. Try sentences of your own: it knows family, food and drink, reading, languages and a few Indian cities.
# Any other word becomes `<unk>`, and then it can only guess.
#
# ### The price of teacher forcing
#
# In training, the model only ever saw true beginnings. When it translates, it must go on from its own slips, for which it has had no
# practice. This gap is called *exposure bias*. A finished phrasebook model hardly slips, so we kept a copy from a fifth of the way through.
#
# **Predict, then run.** We count that beginner's wrong tokens twice: after the true tokens, and after its own guesses. Where must the two counts agree?
#
# <details><summary>Answer</summary>
#
# At the first token, where both have read only `<start>`. From there on, errors pile up for the one that reads its own guesses.
#
# </details>

# %%
if not pieces.grading:
    display(errors_by_position(beginner, data))

# %% [markdown]
# ### Keep it
#
# This saves your translator in a new folder beside the notebook. It never overwrites an earlier one.

# %%
if not pieces.grading:
    folder = mine.save(unused_folder("my-translator"))
    print(f'In a terminal here, try: decoder-course translate --model {folder} "We are friends"')

# %% [markdown]
# **The next step.** Leave the phrasebook for real sentences, which volunteers
# wrote for [Tatoeba](https://tatoeba.org). This downloads them, and trains for five minutes. Expect far rougher translations: real language is much larger.
#
# ```sh
# decoder-course train --tatoeba hindi --minutes 5 --out my-tatoeba
# decoder-course translate --model my-tatoeba "Where is the station?"
# ```
#
# ## In your own words
#
# A friend's training loss falls almost to 0 within a few dozen steps, on a large corpus. Yet every translation is nonsense. Name
# two bugs that would do this, and say why the loss cannot show them.

# %% [markdown] role="written" id="low-loss-and-nonsense"
# The labels may not be shifted, so that each position reads its own label. Or the causal mask may be missing, so that it reads its label
# one place further on. Either way the model learns to copy, which is easy. The loss is measured under teacher forcing, where the label is
# there to be copied. In translation it is not, so only generating without the labels shows the fault.
#
# **Rubric.**
#
# - Names the missing shift between the decoder's input and its labels as one bug.
# - Names a missing or leaking causal mask as one bug.
# - Says that the loss hides the bugs because the labels are there to copy in training, but not in translation.

# %% [markdown]
# ## Recap
#
# - Teacher forcing trains every position in one pass, and keeps one slip from spoiling the rest.
# - The loss is the mean of minus the log-probability of each label, over real tokens only.
# - The learning rate warms up, and then falls.
# - Judge a model by what it generates for held-out sentences, and not by its training loss.
#
# **In PyTorch,** `nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=0.1)` is your loss, but it wants the vocabulary on axis 1.
# `torch.optim.lr_scheduler.LambdaLR` applies a schedule, with two differences: it counts steps from 0, and it *multiplies* the optimiser's own
# rate. So give the optimiser `lr=1`, and the scheduler `step + 1`.
#
# **To hand in:** save this notebook, and submit `10_training.ipynb`. The saved translator is yours to keep, and is not marked.
#
# **Next:** `translate` was given to you here. In lesson 11 you write what is inside it.
