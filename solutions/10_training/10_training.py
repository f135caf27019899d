# %% [markdown] builds="The loss, the schedule, a step, and your own translator" minutes=60
# # 10. Training
#
# *About an hour. You write `sequence_loss`, `learning_rate` and `train_step`, and then train your own translator.*
#
# ![The whole Transformer, with every box lit.](diagram:all)
#
# You have built every box. But the weights are random numbers, so the model knows no Hindi at all. This lesson teaches
# it some. First, ask it how "We are friends" begins. The answer is `hum` (*we*).

# %% role="setup"
import math
from itertools import islice

import torch
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from course.training_run import TrainingRun
from figures import bars
from translator import PhrasebookData
from translator.hardware import choose_device

pieces = begin("10_training")
Transformer, shift_right, softmax = pieces.Transformer, pieces.shift_right, pieces.softmax

# %% tags=["training"]
data = PhrasebookData("hindi")
source, labels = data.batch([("We are friends", "hum dost hain")])  # (1, 3) and (1, 4)

# %%
torch.manual_seed(0)
untrained = Transformer(data.config())
probabilities = softmax(untrained(source, torch.tensor([[data.bos_id]]))[0, -1], dim=-1)  # (vocab,)
shown = [*probabilities.topk(4).indices, labels[0, 0]]
bars({data.target.tokens[token]: probabilities[token].item() for token in shown}, digits=3, marked=[4],
     title="Its four likeliest tokens, and the right one")

# %% [markdown]
# It gives `hum` almost nothing. It prefers the token that it has just read, because its head is tied to its
# embedding (lesson 09), and a vector has a large dot product with itself.
#
# ## What it will learn from
#
# `data` is the course's *phrasebook* of short English sentences with their Hindi. The model learns from the *training set*. We keep two other sets from it:
#
# - The *validation set* has other sentences of the same kind. Use it to choose your settings.
# - The *test set* is harder. Each sentence joins two words that no training sentence has together, such as "he" and "eat". So remembering
#   is not enough. But it comes from the same grammar, and says nothing about other English.
#
# **The phrasebook is synthetic.** A small grammar makes it, a language model wrote that grammar, and no native speaker has checked
# it. Use it to learn about Transformers, and not to learn Hindi or Telugu.
#
# Where English doesn't say enough, the phrasebook chooses. "I live" is always a man's `rahta hoon`, and never a woman's `rahti hoon`. So your model
# will take every "I" for a man. Real systems get their biases from their data in the same way.
#
# ## From likelihood to the loss
#
# Training needs one number that says how wrong the model is: the *loss*. A good model finds the true translation probable. It writes
# one token after another, so a sentence's probability is the product of its tokens' probabilities:
#
# $$P(y_1, \dots, y_T \mid \text{source}) = \prod_{t=1}^{T} P(y_t \mid y_1, \dots, y_{t-1}, \text{source})$$
#
# For the true translation, this is called the *likelihood*. Each factor assumes the true earlier tokens, so one pass with teacher forcing
# (lesson 01) gives them all. We want the weights with the *maximum likelihood*.
#
# | Label | `hum` | `dost` | `hain` | `<end>` | The sentence |
# |---|---|---|---|---|---|
# | Its probability $p$ | 0.5 | 0.25 | 0.5 | 1 | Product: 0.0625 |
# | $-\ln p$ | 0.69 | 1.39 | 0.69 | 0 | Sum: 2.77 = $-\ln 0.0625$ |
#
# A long product is too small for a float, so we take its logarithm, which turns it into a sum. A minus sign makes lower better: this is the *negative
# log-likelihood*. Its mean for each token, here 2.77 / 4 = 0.69, is our loss. It is also called the *cross-entropy*.
#
# ![The loss falls from above 4 to 0 as the label's probability rises to 1. It is 2.30 at 0.1, 0.69 at 0.5 and 0.11 at 0.9.](figure:training.the_price_of_doubt)
#
# Papers often report $e^{\text{loss}}$, the *perplexity*. Here it is 2: on average, the model is as unsure as if it chose between 2 equally likely tokens.
#
# **Predict.** A model gives each of 200 tokens the same probability. What are its loss and its perplexity?
#
# <details><summary>Answer</summary>
#
# The loss is $-\ln(1/200) = 5.30$, and the perplexity is 200. A new model starts near such a loss, or a little above. A first loss of 50 is a sign of a bug.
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
# easy to predict, so counting it would make the loss look better than it is.
#
# </details>
#
# ### Label smoothing
#
# Cross-entropy always asks for more certainty, though in real text several translations are right. *Label smoothing* takes a share
# of the label's probability, 0.1 in the paper, and spreads it over the whole vocabulary.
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
# - The result is a tensor with no axes, which passes gradients. It is on the logits' device, in their dtype or in float32. Leave the inputs unchanged.
# - It must stay finite when logits are hundreds apart, where a softmax rounds to 0. You may use anything in PyTorch.
#
# For example, take logits `[[[0, 2, 1], [1, 0, 3]]]`, labels `[[1, 2]]` and `pad_id=0`. The labels' probabilities are 0.665 and 0.844, so the loss is (0.41 + 0.17) / 2 = 0.29.

# %% exercise="sequence_loss"

# %% [markdown]
# Stuck? Run `hint("sequence_loss")` in a new cell. Here is your loss on "We are friends", for the untrained model.

# %%
logits = untrained(source, shift_right(labels, data.bos_id))  # (1, 4, vocab)
loss, vocab = sequence_loss(logits, labels, data.pad_id), logits.size(-1)
print(f"untrained:        loss {loss.item():.2f}, perplexity {loss.exp().item():,.0f}")
print(f"all tokens equal: loss {math.log(vocab):.2f}, perplexity {vocab}")

# %% [markdown]
# ## How far to step
#
# The loss's *gradient* says, for each weight, which way makes the loss grow. An *optimiser* moves each weight the other
# way, and the *learning rate* sets how far. The paper uses the optimiser Adam, which also divides each weight's step by the
# size of its recent gradients.
#
# Our model is *post-norm* (lesson 07): every residual connection passes through a norm. At the start, such a model has large gradients near its output,
# and a few large steps can leave it stuck. So the rate rises from near 0, which is the *warm-up*, and then falls, so that the weights can settle. Pre-norm models need less warm-up.
#
# ![The paper's learning rate rises in a line to 0.0007 at step 4000, and then falls slowly.](figure:training.the_schedule)
#
# ## Exercise 2: `learning_rate`
#
# *About 5 minutes.*
#
# Find a formula for that curve, and return the rate as a Python float. Steps count from 1.
#
# - From step `warmup` on, the rate is $1 / \sqrt{d_{\text{model}} \cdot \text{step}}$.
# - Before that, it is a straight line, which would be 0 at step 0, and meets the falling curve at step `warmup`.
#
# For example, with `d_model=16` and `warmup=4`, steps 2, 4 and 25 give 0.0625, 0.125 and 0.05.

# %% exercise="learning_rate"

# %% [markdown]
# <details><summary>The paper's way to write it</summary>
#
# $$\text{rate} = d_{\text{model}}^{-0.5} \cdot \min\left(\text{step}^{-0.5},\ \text{step} \cdot \text{warmup}^{-1.5}\right)$$
#
# </details>
#
# ## One step
#
# ![Forward: the labels are shifted, go through the model with the source, and give a loss. Backward: the loss gives gradients, which are clipped, and the optimiser moves each weight.](figure:training.one_step)
#
# You have met every box but "clip". Sometimes a batch gives a huge gradient, and one such step can undo many good ones. *Gradient clipping* treats all the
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
# - The update must be the same even if the model arrives in eval mode, or with old gradients. Dropout must be on.
# - The gradients that the optimiser gets have a total norm of at most `clip`. You may use anything in `nn.utils`.
# - Return the loss from before the update, as a Python float. The model and the batch may be on a GPU.
#
# For example, with labels `hum dost hain <end>`, the decoder reads `<start> hum dost hain`.

# %% exercise="train_step"

# %% [markdown]
# Before any long run, try this: can the model memorise one sentence? If not, there is a bug, and more data won't fix it.

# %%
memoriser = Transformer(data.config())
optimizer = torch.optim.Adam(memoriser.parameters(), lr=0.003)
losses = [train_step(memoriser, optimizer, source, labels, data.bos_id, data.pad_id) for _ in range(30)]
print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}.")
english, one_sentence = ["We are friends", "I live in Chennai"], data.translator(memoriser)
for line, roman in zip(english, one_sentence.translate(english), strict=True):
    print(f"{line:19}{roman:16} {one_sentence.doubt(line, roman)}")

# %% [markdown]
# With a right `train_step`, it can. It learns nothing else: that is *overfitting*, and the reason for a validation set.
#
# ## The real run
#
# | | The paper's base model | Yours |
# |---|---|---|
# | Layers in each stack, `d_model`, heads | 6, 512, 8 | 2, 64, 4 |
# | Sentence pairs | 4.5 million | About 18,000 |
# | Steps, and warm-up | 100,000 and 4,000 | 1,200 and 300 |
# | Dropout and smoothing | 0.1 each | None: the phrasebook is small and regular |
# | Time | 12 hours on 8 GPUs | A minute or two on a laptop |
#
# In so short a run the rate is still high at the end, so we also multiply it by a factor that falls from 1 to 0. `WARMUP = 0` means no
# warm-up. We run it as 1, so the first step is the largest: try it later.

# %% tags=["settings"]
STEPS, WARMUP, BATCH_SIZE, SEED = 1200, 300, 64, 0
device = choose_device()  # a GPU, if you have one

# %% [markdown]
# This loop is all of training: `run` only draws and records it. Each run of the cell starts from new weights. If you interrupt it, the cells
# below show the unfinished model, say so, and save nothing.
#
# **Predict, then run.** What can a model learn first, before it can read any English?
#
# <details><summary>Answer</summary>
#
# Which tokens are common. At first it says much the same for every sentence. Next come words that fit the English, often repeated, and last the whole sentence.
#
# </details>

# %% tags=["training"]
if not pieces.grading:  # marking needs no training
    with TrainingRun(data, STEPS, pieces) as run:
        torch.manual_seed(SEED)
        run.watch(model := Transformer(data.config()).to(device))
        optimizer = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9)  # as in the paper
        for step, (english, hindi) in enumerate(islice(data.batches(BATCH_SIZE, SEED), STEPS), start=1):
            rate = learning_rate(step, model.config.d_model, max(WARMUP, 1))
            optimizer.param_groups[0]["lr"] = rate * (1 - (step - 1) / STEPS)
            run.record(train_step(model, optimizer, english.to(device), hindi.to(device), data.bos_id, data.pad_id))

# %% [markdown]
# Now the two sets that it never trained on. Expect the test set's score to be lower: putting known words together in a new way is hard for so small a model.
# Then try sentences of your own. A note appears beside any translation that you should not trust.

# %%
if not pieces.grading:
    run.test()

# %%
if not pieces.grading:
    run.translate(["We are friends", "I live in Chennai", "Will she drink tea tomorrow?"])

# %% [markdown]
# ### Exposure bias
#
# In training, the model saw only true prefixes. When it translates, it must continue after its own mistakes, which it has never practised. This gap is called *exposure bias*.
#
# To see it, we start each validation sentence's translation correctly, give the model one wrong word, and let it finish. We count the right words after that place
# that it never writes. A word that has only moved is not lost.
#
# **Predict, then run.** It can still read the whole English sentence. Will it recover?
#
# <details><summary>Answer</summary>
#
# Not always. After the right word, a trained model loses almost nothing. After a wrong one, it sometimes follows its own prefix and not the source, so one mistake causes more.
#
# </details>

# %%
if not pieces.grading:
    run.plot_exposure_bias()

# %% [markdown]
# ### Keep it
#
# This saves your translator in a new folder, if your own three functions trained it to the end, and it gets at least 80% of the validation set right.

# %%
if not pieces.grading:
    run.save("my-translator")

# %% [markdown]
# **The next step.** These commands download real sentences, which volunteers wrote for [Tatoeba](https://tatoeba.org), and train for five minutes.
# They run the course's own model and trainer, and **none of your code**. Expect far worse translations: real language is much larger.
#
# ```sh
# decoder-course train --tatoeba hindi --minutes 5 --out my-tatoeba
# decoder-course translate --model my-tatoeba "Where is the station?"
# ```
#
# ## In your own words
#
# A model gives each token of a 3-token translation the probability 0.25. It gives each token of a 12-token translation 0.5. For each, give
# the likelihood and the perplexity. Which does the model predict better, and why do the two measures disagree?

# %% [markdown] role="written" id="low-loss-and-nonsense"
# The likelihoods are 0.25 ^ 3 = 1/64 and 0.5 ^ 12 = 1/4096. The losses are ln 4 and ln 2, so the perplexities are 4 and 2. The model
# predicts the long one better: it is less unsure at every token. Its likelihood is lower only because it is a product of more factors below 1.
# Perplexity comes from the mean for each token, so it can compare sentences of different lengths.
#
# **Rubric.**
#
# - Gives the likelihoods as products of the tokens' probabilities: 1/64 and 1/4096.
# - Gives the perplexities as 4 and 2, and says that the long translation is predicted better.
# - Says that likelihood falls with every added token, while perplexity comes from a mean for each token.

# %% [markdown]
# ## Recap
#
# - The loss is the cross-entropy: the negative log-likelihood of the labels, as a mean over real tokens. Perplexity is its exponential.
# - The learning rate warms up, and then falls.
# - Judge a model by what it generates for unseen sentences, and not by its training loss.
#
# **In PyTorch,** `nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=0.1)` is your loss, but it wants the vocabulary on axis 1.
# `torch.optim.lr_scheduler.LambdaLR` applies a schedule, with two differences: it counts steps from 0, and it *multiplies* the optimiser's own
# rate. So give the optimiser `lr=1`, and the scheduler `step + 1`.
#
# **To hand in:** save this notebook, and submit `10_training.ipynb`. The saved translator is yours to keep, and is not marked.
