# %% [markdown] builds="Windows, AdamW, gradient accumulation, and your own pretrained GPT" minutes=75
# # 17. Pretraining
#
# *About 75 minutes. You write `windows`, `adamw_step`, `accumulate` and `bits_per_byte`, and then train your own GPT.*
#
# ![A GPT, with every box lit.](figure:pretraining.the_whole_model)
#
# You have a GPT and a tokeniser. But the model's weights are random numbers, so it writes nonsense.

# %% role="setup"
import math

import torch
from IPython.display import display
from torch import Tensor, nn

from autograder import check, hint
from course import begin
from course.pretraining_run import PretrainingRun
from course.pretraining_text import TokenisedText, split_text
from decoder_models.hardware import choose_device
from decoder_models.language import LanguageModel, Tokenizer
from figures import grid, lines, row

pieces = begin("17_pretraining")
GPT, GPTConfig, model_cost = pieces.GPT, pieces.GPTConfig, pieces.model_cost
train_bpe, bpe_tables, bpe_encode = pieces.train_bpe, pieces.bpe_tables, pieces.bpe_encode

# %%
torch.manual_seed(0)
untrained = GPT(GPTConfig(vocab_size=256, context=64, layers=2, d_model=32, heads=2, d_ff=128))
byte_tokenizer = Tokenizer.from_merges([])  # with no merges, each byte is a token
LanguageModel(untrained, byte_tokenizer).generate("The train left", max_tokens=20)

# %% [markdown]
# The weights are random, so it writes nonsense, often one byte again and again. *Training* changes the weights, a little at a time, so that the loss of lesson 15 falls. Training on plain text, to predict each next
# token, is called *pretraining*. Nobody has to write the labels: they are the text itself.
#
# ## From one text to many examples
#
# A text is one long row of ids, but the model reads at most `context` of them. So we cut it into *windows*. A window's labels are the same
# window, one token later. The distance from one window's start to the next is the *stride*.
#
# ![Eight words give two windows. The inputs "The train left" have the labels "train left the", and "the station at" have "station at six". The last word is not used.](figure:pretraining.a_text_in_windows)
#
# **Predict.** With `context=3` and `stride=3`, how many windows do 9 tokens give?
#
# <details><summary>Answer</summary>
#
# Still two. A third would have its three inputs, but no label for the last. It takes 10 tokens.
#
# </details>
#
# ## Exercise 1: `windows`
#
# *About 10 minutes.*
#
# - `ids` has one axis. Return `(inputs, labels)`, each of shape `(windows, context)`.
# - Windows start at 0, `stride`, 2 × `stride` and so on. They may overlap, or leave gaps. Keep every window that has all its inputs and labels, and no other.
# - A text that is too short gives two tensors of shape `(0, context)`.
# - Both results have the dtype and device of `ids`. Leave `ids` unchanged.
#
# For example, ids 0 to 5 with `context=3` and `stride=2` give the inputs `[[0, 1, 2], [2, 3, 4]]` and the labels `[[1, 2, 3], [3, 4, 5]]`.

# %% exercise="windows"

# %% [markdown]
# Stuck? Run `hint("windows")` in a new cell. Here are your windows of one sentence's bytes. `␣` is a space.

# %%
sentence = torch.tensor(byte_tokenizer.encode("The train left the station at six."))
inputs, labels = windows(sentence, 6, 6)
letters = [[[chr(byte).replace(" ", "␣") for byte in line] for line in part.tolist()] for part in (inputs, labels)]
row(grid(letters[0], title="inputs"), grid(letters[1], title="labels", colour="green"), gap=30)

# %% [markdown]
# ## Which way to move a weight
#
# A weight's *gradient* says how fast the loss grows when that weight grows. For the loss $w^2$ at $w = 1$, it is 2. So we move the other
# way, by the gradient times a small *learning rate*: 1 − 0.1 × 2 = 0.8. The loss falls from 1 to 0.64. This is *gradient descent*, and one such move is a *step*.
#
# In PyTorch, `loss.backward()` finds every weight's gradient, and stores it in `weight.grad`.

# %%
w = torch.tensor(1.0, requires_grad=True)
for _ in range(3):
    w.grad = None  # forget the last step's gradient
    (w**2).backward()
    with torch.no_grad():  # the move is no part of the model, so PyTorch must not record it
        w -= 0.1 * w.grad
    print(f"gradient {w.grad.item():.2f}, new weight {w.item():.2f}")

# %% [markdown]
# A rule that turns gradients into moves is an *optimiser*. This one has a problem: gradients differ greatly in size. A rate that is safe for
# the large ones hardly moves the rest.
#
# ![With gradient descent, weight a falls from 1 to 0 in a few steps, and b stays near 1. With Adam, both fall together.](figure:pretraining.one_rate_for_all)
#
# *Adam* divides each weight's move by the size of its own recent gradients. It keeps two *running means* for each weight: `mean`, of the gradient, and
# `square`, of the gradient's square. Each keeps a share beta of its old value, and takes the rest from the new one.
#
# Both begin at 0, so after $t$ steps they have only $1 - \beta^t$ of their true size. Dividing by that is the *bias correction*.
#
# *AdamW* also shrinks every weight a little, so that only useful weights stay large. That is *weight decay*. Here is step 1 for a weight of 1 and a gradient of 2, with
# `lr=0.1`, `betas=(0.9, 0.999)` and `weight_decay=0.5`:
#
# | | By hand | Result |
# |---|---|---|
# | New `mean` | 0.9 × 0 + 0.1 × 2 | 0.2 |
# | New `square` | 0.999 × 0 + 0.001 × 2² | 0.004 |
# | Both, corrected | 0.2 / 0.1 and 0.004 / 0.001 | 2 and 4 |
# | Direction | 2 / (√4 + `eps`) | 1 |
# | Decayed weight | 1 × (1 − 0.1 × 0.5) | 0.95 |
# | New weight | 0.95 − 0.1 × 1 | 0.85 |
#
# ## Exercise 2: `adamw_step`
#
# *About 15 minutes.*
#
# - `weight`, `grad`, `mean` and `square` have one shape, and each cell is treated alone. `step` counts from 1. The first beta is for `mean`, and the second for `square`.
# - Return the new `(weight, mean, square)`, with both means **uncorrected**. The table gives `(0.85, 0.2, 0.004)`.
# - `eps` prevents 0 / 0. Add it to the root of the corrected square.
# - The decay takes the share `lr * weight_decay` of the **old** weight, and never enters the running means.
# - Keep the inputs' dtype and device, and leave the inputs unchanged. `torch.optim` is not allowed.

# %% exercise="adamw_step"

# %% [markdown]
# **Predict, then run.** Three weights have the gradients 0.001, 1 and −1000. How far does the first step move each, with `lr=0.1`?

# %%
zeros = torch.zeros(3)
adamw_step(zeros, torch.tensor([0.001, 1.0, -1000.0]), zeros, zeros, 1, 0.1)[0]

# %% [markdown]
# <details><summary>Answer</summary>
#
# Each moves by 0.1, against its gradient. In Adam, the learning rate sets the size of the move itself.
#
# </details>
#
# ## A batch that does not fit
#
# One window's gradient is noisy, so each step takes the mean loss of a *batch* of windows. Until `backward` runs, PyTorch keeps the layers'
# results, the *activations*, for every row. So a large batch does not fit in memory.
#
# But `backward` **adds** to the gradients that are already there. So we can run a few rows at a time, as a group or *micro-batch*, and step after the last group.
# This is *gradient accumulation*. The groups may be uneven: the last can be short, and a label of -100 means "do not count this position", which lesson 22 needs.
#
# ![Group 1 has six losses, with sum 6 and mean 1. Group 2 has two losses and one ignored position, with sum 8 and mean 4.](figure:pretraining.uneven_groups)
#
# **Spot the error.** "The groups' means are 1 and 4, so this batch's loss is 2.5."
#
# <details><summary>Answer</summary>
#
# It is (6 + 8) / 8 = 1.75. In the mean of means, each label of group 2 counts three times as much as a label of group 1.
#
# </details>
#
# ## Exercise 3: `accumulate`
#
# *About 15 minutes.*
#
# - `inputs` and `labels` are `(batch, time)`, and already shifted. `model` is any module that turns `(rows, time)` ids into `(rows, time, vocab)` logits.
# - Return the mean cross-entropy of all labels that are not -100, as a Python float. The batch has at least one such label, but a group may have none.
# - Leave the gradient of that loss in each parameter's `.grad`, with nothing of older gradients. `model.zero_grad()` clears them. Move no weight.
# - Give the model at most `rows` rows at once, and call `backward` for each group before you run the next.
# - The model and the batch may be on a GPU. Leave the batch unchanged.
#
# For example, 5 rows with `rows=2` make groups of 2, 2 and 1. `nn.functional.cross_entropy` takes `(tokens, vocab)` logits and `(tokens,)` labels. It skips
# -100, and its `reduction` is `"mean"`, `"sum"` or `"none"`.

# %% exercise="accumulate"

# %% [markdown]
# With a right answer, the size of the groups changes nothing.

# %%
for rows in (5, 2, 1):
    loss = accumulate(untrained, inputs, labels, rows)
    print(f"rows={rows}: loss {loss:.4f}, length of the head's gradient {untrained.head.weight.grad.norm():.4f}")

# %% [markdown]
# ## A fair score
#
# The loss is a mean for each token, so a tokeniser with shorter tokens gets a lower loss without predicting any better. To compare models, count the loss for each **byte** of text.
#
# The loss $-\ln p$ is measured in *nats*. With $-\log_2 p$ it is in *bits*: a probability of 1/8 costs 3 bits. To turn nats into bits, divide by ln 2 = 0.693. Our score is *bits per byte*.
#
# ![The 9 bytes of "The train" cost 9 bits, as two tokens or as four. That is 4.5 or 2.25 bits a token, but 1 bit per byte both times.](figure:pretraining.two_tokenisers)
#
# ## Exercise 4: `bits_per_byte`
#
# *About 10 minutes.*
#
# - `logits` is `(batch, time, vocab)`, and `labels` is `(batch, time)`, with no -100. `tokens[i]` holds the bytes of id `i`, which may be only part of a character.
# - Return the total bits of all labels, divided by their total bytes, as a Python float.
# - A *special token*, such as one that ends a document, has the bytes `b""`. Such a label adds to neither total, though its logit still takes part in every softmax. At least one label has bytes.
# - Stay finite when logits are hundreds apart. The tensors may be on a GPU. Leave the inputs unchanged.
#
# For example, if the labels `b"The"`, `b" train"` and `b""` have the probabilities 1/16, 1/32 and 1/2, the result is (4 + 5) / (3 + 6) = 1.

# %% exercise="bits_per_byte"

# %% [markdown]
# **Predict, then run.** The untrained model finds all 256 bytes about equally likely. What is its score?

# %%
with torch.no_grad():
    print(f"{bits_per_byte(untrained(inputs), labels, byte_tokenizer.tokens):.1f} bits per byte")

# %% [markdown]
# <details><summary>Answer</summary>
#
# About 8, because $256 = 2^8$.
#
# </details>
#
# ## The text
#
# We train on 2,000 animal stories. **They are synthetic:** a program fills in a few patterns, which a language model wrote. So they are far easier than real English.
# For a text of your own, set `TEXT_FILE` to its path, and run the cells from here on. A whole book is a good size. The answers below describe the stories.
#
# The model learns from the *training set*. A small part of the text, the *validation set*, is kept apart, to measure the model on what it has never seen.

# %% tags=["settings"]
TEXT_FILE = None  # or a path, such as "my-book.txt"
CONTEXT, BATCH_SIZE, ROWS, LEARNING_RATE, SEED = 64, 8, 8, 0.003, 0  # lower ROWS to save memory
device = choose_device()  # a GPU, if you have one

# %%
globals().pop("data", None)  # if a new file is refused, do not go on with the old text
if not pieces.grading:  # marking needs no training
    training_text, validation_text = split_text(TEXT_FILE)
    merges = train_bpe(training_text[:30_000], 400)
    sets = [torch.tensor(bpe_encode(text, *bpe_tables(merges))) for text in (training_text, validation_text)]
    data = TokenisedText(merges, *sets, CONTEXT)
    print(data)

# %% [markdown]
# ## The loop
#
# ![The token ids become windows. Then a loop takes a random batch, gets gradients from accumulate, and gets new weights from adamw_step.](figure:pretraining.one_step)
#
# `update` gives your `adamw_step` each weight in turn, and keeps the running means in `state`. The learning rate follows a *schedule*. It rises for
# the first tenth of the run, the *warm-up*, while Adam's means are still unreliable. Then it falls towards 0, so that the weights can settle.

# %%
@torch.no_grad()
def update(model: nn.Module, state: dict, step: int, steps: int) -> None:
    lr = LEARNING_RATE * min(step / (0.1 * steps), (steps + 1 - step) / (0.9 * steps), 1)
    for weight in model.parameters():
        mean, square = state.get(weight) or (torch.zeros_like(weight), torch.zeros_like(weight))
        new_weight, mean, square = adamw_step(weight, weight.grad, mean, square, step, lr, (0.9, 0.95))
        weight.copy_(new_weight)
        state[weight] = mean, square

# %%
@torch.no_grad()
def score(model: nn.Module, ids: Tensor) -> float:
    """Bits per byte on the first 32 windows, which is quick."""
    inputs, labels = windows(ids.to(device), CONTEXT, CONTEXT)
    return bits_per_byte(model(inputs[:32]), labels[:32], data.tokenizer.tokens)

def new_model(width: int) -> nn.Module:
    torch.manual_seed(SEED)
    return GPT(GPTConfig(len(data.tokenizer), CONTEXT, layers=2, d_model=width, heads=4, d_ff=4 * width)).to(device)

# %% [markdown]
# This is all of pretraining. `run` only plots the scores, and shows what the model writes with greedy decoding.

# %%
def pretrain(model: nn.Module, ids: Tensor, steps: int, quiet: bool = False) -> PretrainingRun:
    run = PretrainingRun(model, data, steps, pieces, lambda: (score(model, ids), score(model, data.validation)), quiet)
    (inputs, labels), state = windows(ids.to(device), CONTEXT, CONTEXT), {}
    for step in range(1, steps + 1):
        chosen = torch.randint(len(inputs), (BATCH_SIZE,))
        accumulate(model, inputs[chosen], labels[chosen], ROWS)
        update(model, state, step, steps)
        run.record()
    return run

# %% [markdown]
# ### Too little text
#
# **Predict, then run.** First we train on only 1,000 tokens, about ten stories. In 200 steps the model reads them about 100 times. What will the two curves do?

# %% tags=["training"]
if not pieces.grading:
    small_text_run = pretrain(new_model(64), data.training[:1000], steps=200)

# %% [markdown]
# <details><summary>Answer</summary>
#
# At first both fall. Then they separate: the training score goes on towards 0, while the validation score stops falling, and usually rises. The model is
# memorising its ten stories. This is *overfitting*. The last text that it wrote may look good, but compare it with `training_text[:300]`.
#
# </details>
#
# ### The real run
#
# Now the same model gets the whole training set, which it reads about twice. This takes about a minute. Compare its first and last texts.

# %% tags=["training"]
if not pieces.grading:
    run = pretrain(new_model(64), data.training, steps=800)

# %% [markdown]
# On the stories, the curves now stay together, and end far below the first run's validation score. The validation score cannot reach 0, because the animals and colours are chosen at
# random. The sentences have the right form, but look at whether the model remembers its animal. On a real book, expect a much higher score, and words without much sense.
#
# ## More compute
#
# The arithmetic of a run is its *compute*. Your `model_cost` gives the FLOPs for one token, and `backward` costs about twice as much as the forward call. So compute is about
# 3 × those FLOPs × the tokens read. We train three smaller models, for fewer steps, and plot them with the real run.
#
# **Predict, then run.** Each run has several times the compute of the one before. Can the score fall for ever?

# %% tags=["training"]
if not pieces.grading:
    runs = [pretrain(new_model(width), data.training, steps, quiet=True) for width, steps in [(16, 100), (32, 200), (48, 400)]]

# %%
if not pieces.grading:
    points = {}
    for each in [*runs, run]:
        parameters, flops, _ = model_cost(each.model.config, CONTEXT)
        compute = 3 * flops * each.steps * BATCH_SIZE * CONTEXT
        points[f"{parameters / 1000:.0f}k parameters, {each.steps} steps"] = compute / 1e9, each.validation[-1]
    display(lines({}, points=points, log_x=True, x_axis="compute in billions of FLOPs (log scale)", size=(620, 300),
                          y_axis="validation bits per byte", alt="Each run's final score, against its compute."))

# %% [markdown]
# <details><summary>Answer</summary>
#
# Every run here beats the one before. But that must end, because no model can predict the stories' random choices. Real text has far more to learn. There the score falls smoothly over many
# powers of ten, which is called a *scaling law*, so small runs can predict a large one. Our runs change the size
# and the steps together, so they cannot say which helped more.
#
# </details>
#
# ### Keep it
#
# This calls `LanguageModel(model, Tokenizer.from_merges(merges)).save(folder)` for the real run, if your own four functions trained it to the end. It
# takes a new folder, so it never replaces a model.

# %%
if not pieces.grading:
    run.save("my-gpt")

# %% [markdown]
# For a longer run, `decoder-course train --text FILE --minutes 2 --out DIR` uses the course's own trainer, and none of your code.
#
# ## In your own words
#
# On one validation text, model A has a loss of 2.8 nats a token, and its tokens have 4 bytes on average. Model B has 1.4 nats, and each of its tokens is 1 byte. Which predicts
# the text better, and why? B then trains for longer: its training loss falls, but its validation loss rises. What is happening, and what would help?

# %% [markdown] role="written" id="fair-scores-and-overfitting"
# A is better: it needs 2.8 / 0.693 / 4 = 1.0 bits per byte, and B needs 1.4 / 0.693 = 2.0. The loss for each token cannot compare them, because
# each token of A covers four times as much text. In the longer run B is overfitting: it memorises its training text, which does not help on
# new text. More training text would help, and so would stopping when the validation loss is lowest.
#
# **Rubric.**
#
# - Says that A is better, with about 1 bit per byte against 2, or the same comparison in nats per byte.
# - Says that losses for each token cannot be compared when the tokens cover different amounts of text.
# - Says that B is overfitting: it memorises its training text.
# - Names something that would help, such as more text or stopping earlier.

# %% [markdown]
# ## Recap
#
# - Pretraining cuts a text into windows, whose labels are the next tokens.
# - AdamW divides each weight's mean gradient by its recent size, and decays the weight separately.
# - To accumulate gradients, divide every group's sum by the **whole** batch's count.
# - Judge a model on a validation set, and compare tokenisers in bits per byte.
#
# **In PyTorch,** `ids.unfold(0, context + 1, stride)` cuts windows with their last labels, but refuses a short text. `torch.optim.AdamW` is your `update` without the schedule: its `step()`
# changes the weights in place. Large runs usually give biases and norms no decay, and shorten any huge gradient with `nn.utils.clip_grad_norm_`.
#
# **To hand in:** save this notebook, and submit `17_pretraining.ipynb`. The saved model is yours to keep, and is not marked.
