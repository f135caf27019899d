# %% [markdown] builds="Greedy decoding, sampling, and beam search" minutes=90
# # 11. Generation
#
# *About 90 minutes. You write `greedy_decode`, `filter_logits` and `beam_search`.*
#
# ![The Transformer, with the decoder's input and its output head lit.](diagram:shift,head)
#
# In training, the decoder's input was the true translation. Now there is none: finding it is the job. This lesson joins
# the top of the diagram to its bottom, so that the model reads what it has itself written.

# %% role="setup"
import math

import torch
from torch import Tensor

import translator
from autograder import check, hint
from course import begin
from explorers import explore_generation
from figures import bars, grid, row
from translator import phrasebook
from translator.practice import load_or_shipped

pieces = begin("11_generation")
Transformer, softmax = pieces.Transformer, pieces.softmax
pad_batch, shift_right, evaluating = pieces.pad_batch, pieces.shift_right, pieces.evaluating

# %% [markdown]
# So that nobody has to train first, we copy the course's trained weights into **your** `Transformer`, each by its name. They come
# from the same synthetic phrasebook as in lesson 10. To use the translator that you saved there, set `HINDI` to the folder
# that lesson 10 printed, and run the cells again from here. The explorers then run it too.

# %%
def in_my_transformer(trained):
    model = Transformer(trained.model.config).eval().requires_grad_(False)
    for weight_name, weight in model.named_parameters():
        weight.copy_(trained.model.get_parameter(weight_name).detach())
    return translator.Translator(model, trained.source, trained.target)

# %%
HINDI = "hindi"  # the course's own, or a folder such as "../10_training/my-translator"
hindi = in_my_transformer(load_or_shipped(HINDI, "hindi"))
telugu = in_my_transformer(translator.load("telugu"))
BOS, EOS, PAD = hindi.bos_id, hindi.eos_id, hindi.pad_id  # <start>, <end> and <pad>

# %% [markdown]
# ## One step by hand
#
# All that we can give the decoder is `<start>`. And all that it gives back is one row of logits: no sentence, only
# scores for the first word.

# %%
source = torch.tensor([hindi.source.encode("We are friends")])  # (1, 3)
memory = hindi.model.encode(source)  # (1, 3, d_model)
so_far = [BOS]
logits = hindi.model.decode(torch.tensor([so_far]), memory, source)  # (1, len(so_far), vocab)
best = softmax(logits[0, -1], dim=-1).topk(4)
bars(best.values, [hindi.target.tokens[i] for i in best.indices], digits=4, limit=1, title="the next token")

# %% [markdown]
# `hum` (*we*) wins. Change the third line to `so_far = [BOS, *hindi.target.encode("hum")]`, and run the cell again. Keep adding the
# winner, until it is `<end>`. You have just translated a sentence by hand.
#
# ![Four steps. The decoder reads start and chooses hum, reads start hum and chooses dost, then hain, and then end.](figure:generation.one_token_at_a_time)
#
# A model that reads its own output in this way is *autoregressive*. What it has written so far is the *prefix*. Always taking
# the likeliest token is *greedy decoding*. The source does not change on the way, so the encoder runs only once.
#
# **Spot the error.** "At each step, the word that was just chosen goes back in, and the decoder gives the next."
#
# <details><summary>Answer</summary>
#
# The **whole prefix** goes back in. A decoder remembers nothing between calls. Given `dost` alone, it would take that for position 0, and
# self-attention would have no `hum` to read. Lesson 12 adds a *KV cache* that does the remembering.
#
# </details>
#
# ### Many sentences at once
#
# In a batch, the rows end at different steps. The model doesn't know that a row is over, and would go on choosing tokens for it. So we
# remember which rows have ended, and give them padding. And since a poor model may never say `<end>`, there must be a limit.
#
# ![A batch of two. The first row ends at step 4, and gets pad twice while the second runs on to step 6.](figure:generation.rows_end_apart)
#
# ## Exercise 1: `greedy_decode`
#
# *About 25 minutes.*
#
# Translate a whole batch, `source` of shape `(batch, source)`, with the model's `encode` and `decode`.
#
# - A row is finished at its `<end>`, or at `max_length` tokens. Waste no work: encode only once, and stop as soon as every row is finished.
# - Return int64 ids of shape `(batch, longest)`, as wide as the longest row. Leave out `<start>` (BOS). Keep each row's `<end>` (EOS), and put `pad_id` after it.
# - Take the three special ids from the arguments. Make new tensors on the device of `source`, and leave `source` unchanged.
# - Run in eval mode and without gradients, and leave the model in the mode that it came in. The given `with evaluating(model):` does all three.
#
# For example, if two rows say `5 <end>` and `6 8 4 <end>`, with `eos_id=2` and `pad_id=0`, return `[[5, 2, 0, 0], [6, 8, 4, 2]]`.
# With `max_length=3`, return `[[5, 2, 0], [6, 8, 4]]`.

# %% exercise="greedy_decode"

# %% [markdown]
# Stuck? Run `hint("greedy_decode")` in a new cell.
#
# ## Where does it look?
#
# Cross-attention (lesson 08) decides which English words each step reads. This cell translates with your
# `greedy_decode`, runs the result through the model once more, and catches the last layer's weights with a *hook*: a function that
# PyTorch calls whenever a module has run.

# %%
def cross_attention(language, english):
    source, caught = torch.tensor([language.source.encode(english)]), []
    tokens = greedy_decode(language.model, source, BOS, EOS, PAD, max_length=12)
    attend = language.model.decoder.layers[-1].cross_attention
    with attend.register_forward_hook(lambda module, inputs, result: caught.append(result[1])):
        language.model(source, shift_right(tokens, BOS))
    rows, columns = [language.target.tokens[i] for i in tokens[0]], [language.source.tokens[i] for i in source[0]]
    doubt = language.doubt(english, language.target.decode(tokens[0]))
    return grid(caught[0][0].mean(dim=0), rows, columns, row_axis="while choosing", colour="green", limit=1, caption=doubt)

# %% [markdown]
# **Predict, then run.** In Telugu, "I live in Chennai" is `nenu chennai lo nivasistaanu`, word for word *I Chennai in live*. Each row of the
# picture is a step, and each column an English word. Will the weight lie along the diagonal?
#
# <details><summary>Answer</summary>
#
# No. The second step jumps to the last column, for "Chennai", and the next ones walk backwards, through "in" to "live". Nobody told the model
# which word matches which. It found that out from whole sentences alone.
#
# </details>

# %%
row(cross_attention(hindi, "We are friends"), cross_attention(telugu, "I live in Chennai"), gap=40,
    title="Cross-attention in the last layer, averaged over its heads")

# %% [markdown]
# One cell proves little. The encoder has already mixed the words, so a column holds more than its own word. And `<end>` matches no
# English word, but its row must still sum to one.
#
# ## Sampling
#
# Greedy decoding gives the same answer every time, which suits translation. For a story or a chat, it is dull and tends to repeat itself.
# There we *sample*: we draw each token at random, by its probability. Three settings control how varied the results are.
#
# The **temperature** $T$ divides the logits before softmax. Below 1, it widens their gaps, and the draw comes closer to greedy. Above 1, it narrows them.
# Take four made-up probabilities, for `hum` (*we*), `main` (*I*), `ve` (*they*) and `aap` (*you*).
#
# ![The probabilities 0.5, 0.3, 0.15 and 0.05. At temperature 0.5 the first grows to 0.68, and at temperature 2 it shrinks to 0.38.](figure:generation.temperatures)
#
# A real vocabulary has thousands of bad tokens, its *tail*. Each is unlikely, but together they are drawn quite often, and one can spoil a sentence. So we cut the
# tail. **Top-k** keeps the k likeliest tokens. **Top-p**, or *nucleus sampling*, keeps the fewest likeliest tokens whose total reaches p: few when the model is sure, and many when
# it is not. Here is p = 0.6 by hand:
#
# | | `hum` | `main` | `ve` | `aap` |
# |---|---|---|---|---|
# | probability, largest first | 0.5 | 0.3 | 0.15 | 0.05 |
# | total of those before it | 0 | 0.5 | 0.8 | 0.95 |
# | is that still below 0.6? | keep | keep | drop | drop |
#
# `main` is the token that *crosses* p, and it stays. To drop a token, we use lesson 05's trick, and set its logit to `-inf`. Softmax then divides all the probability among the rest.
#
# ![Top-k with k 3 drops the last token. Top-p with p 0.6 keeps two, whose probabilities become 0.62 and 0.38.](figure:generation.cutting_the_tail)
#
# **Predict.** What is left of those four tokens after `top_k=2` and then `top_p=0.6`?
#
# <details><summary>Answer</summary>
#
# Only `hum`. After top-k its probability is 0.5 / 0.8 = 0.625, which reaches 0.6 by itself. So the order matters.
#
# </details>
#
# ## Exercise 2: `filter_logits`
#
# *About 20 minutes.*
#
# - `logits` is `(batch, vocab)`. Return logits of the same shape, in the same order. Treat each row on its own.
# - Apply the temperature, then top-k, then top-p. Skip a setting that is `None`.
# - Top-p works on the softmax of what the other two left, and keeps the token that crosses p.
# - Dropped tokens get `-inf`. The rest keep their logit divided by the temperature, and pass gradients.
# - Keep the input's device and dtype, and leave it unchanged. You may assume no ties.
# - The check uses no temperature of 0, and no k above the vocabulary's size. `sample`, below, deals with those.
#
# For example, `[[2, 6, 4]]` with `temperature=2` and `top_k=2` gives `[[-inf, 3, 2]]`.

# %% exercise="filter_logits"

# %% [markdown]
# To sample, replace greedy decoding's `argmax` with a draw: `torch.multinomial`. The phrasebook has one right answer for each sentence, so
# this model is very sure, and only a high temperature changes its words. A temperature of 0 cannot divide, so by convention it means greedy decoding.

# %%
def sample(temperature=1.0, top_k=None, top_p=None):
    temperature, top_k = (1.0, 1) if temperature == 0 else (temperature, top_k)
    ids, top_k = [BOS], min(top_k, len(hindi.target.tokens)) if top_k else None
    while ids[-1] != EOS and len(ids) <= 8:
        logits = hindi.model.decode(torch.tensor([ids]), memory, source)[:, -1]  # (1, vocab)
        ids.append(torch.multinomial(softmax(filter_logits(logits, temperature, top_k, top_p), dim=-1), 1).item())
    return hindi.target.decode(ids[1:])

# %%
torch.manual_seed(0)
for settings in [{"temperature": 1}, {"temperature": 4}, {"temperature": 4, "top_k": 3}]:
    print(settings)
    for roman in [sample(**settings) for _ in range(3)]:
        print(f"    {roman:50} {hindi.doubt('We are friends', roman)}")

# %% [markdown]
# At temperature 1, the course's model nearly always says `hum dost hain`. At 4, tokens of the tail are drawn, and spoil the sentence. Top-k removes the tail, so far more of the words are right.
#
# **Predict, then try.** Raise the temperature to 5 below, and watch the tail grow. Then set top-k to 1. What does the temperature do now?
#
# <details><summary>Answer</summary>
#
# Nothing. Dividing by a positive number never changes which logit is largest, so top-k with k = 1 is greedy decoding at any temperature.
#
# </details>

# %%
explore_generation(filter_logits, model=hindi)

# %% [markdown]
# ## Beam search
#
# *No later exercise needs `beam_search`, but it carries points like the others. Leave it out only if your instructor says so.*
#
# A sentence's probability is the product of its tokens' probabilities, as in lesson 10. The likeliest first token need not begin the likeliest sentence, and greedy decoding can never
# take a choice back. Take a toy model with two words, A and B:
#
# | After | A | B | `<end>` |
# |---|---|---|---|
# | `<start>` | 0.5 | 0.4 | 0.1 |
# | `<start>` A | 0.35 | 0.25 | 0.4 |
# | `<start>` B | 0.06 | 0.04 | 0.9 |
#
# Greedy decoding takes A and then `<end>`, for 0.5 × 0.4 = 0.20. But B and `<end>` has 0.36. We cannot try every sentence, so *beam search* keeps a few
# beginnings, called *hypotheses*. At each step it extends every one by every token, and keeps the best. How many it keeps is the beam's *width*.
#
# ![A beam of two keeps A and B. Of their six extensions it keeps B end, with 0.36, and A end, with 0.20. B end wins.](figure:generation.greedy_misses_the_best)
#
# Long products become too small for floats, so we add *log-probabilities* instead. Every token lowers that sum, which favours short sentences. A *length
# penalty* corrects for that when we pick the winner:
#
# $$\text{score} = \frac{\text{sum of the log-probabilities}}{\text{length}^{\alpha}}$$
#
# With $\alpha = 0$ there is no penalty, and with $\alpha = 1$ the score is the mean for each token. The paper used a width of 4, and a similar penalty with $\alpha = 0.6$.
#
# ## Exercise 3: `beam_search`
#
# *About 30 minutes.* Libraries differ in the details, and these are ours. For each sentence:
#
# 1. Start with **one** live hypothesis, which has no tokens and a log-probability of 0.
# 2. Extend every live hypothesis by every token. Keep the best by summed log-probability: `width` of them, **less one for each hypothesis that has already ended**.
# 3. A kept hypothesis whose new token is EOS has ended, and is never extended again. The others are live.
# 4. Go back to 2. **Stop when none is live, or after `max_length` steps.**
# 5. The winner has the best score, among the ended ones and any that are still live. Its length counts EOS, but not BOS.
#
# Return `(tokens, scores)`: the winners, laid out as in `greedy_decode`, and their scores, as floats of shape `(batch,)`. The rules on ids, devices, `source` and eval mode are the same
# too. A plain loop over the sentences is fine, as long as each is encoded only once. You may assume no ties, and a width no larger than the vocabulary.
#
# For example, the toy model with `width=2` gives B `<end>`. Its score is ln 0.36 = -1.02 with `alpha=0`, and -0.51 with `alpha=1`.

# %% exercise="beam_search"

# %%
tokens, scores = beam_search(hindi.model, source, BOS, EOS, PAD, max_length=12)
roman = hindi.target.decode(tokens[0])
print(f"{roman}, with a score of {scores.item():.5f}. {hindi.doubt('We are friends', roman)}")

# %% [markdown]
# A score near 0 means a probability near 1, and then no search can do better than greedy decoding. A beam helps where a model is unsure, as on real text. The
# explorer steps through the reference's beam, and shows how far behind the other hypotheses are.

# %%
explore_generation(model=hindi, view="beam")

# %% [markdown]
# ## Your translator
#
# Here it all is: your `Transformer`, driven by your `greedy_decode`, on both of the course's sentences.

# %%
for name, language in [("hindi", hindi), ("telugu", telugu)]:
    english = ["We are friends", "I live in Chennai"]
    batch = pad_batch([language.source.encode(sentence) for sentence in english], PAD)
    for sentence, ids in zip(english, greedy_decode(language.model, batch, BOS, EOS, PAD, 12), strict=True):
        roman = language.target.decode(ids.tolist())
        gloss = " ".join(phrasebook.gloss(word, name) for word in roman.split())
        print(f"{sentence}, in {name.title()}:\n    {roman}  ({gloss})\n    {phrasebook.to_native(roman, name)}  {language.doubt(sentence, roman)}")

# %% [markdown]
# ## In your own words
#
# Training on a sentence of 20 tokens takes one pass through the decoder. Generating the same sentence takes 20. In three or four sentences, say why. Which work
# is done only once in both?

# %% [markdown] role="written" id="one-pass-or-twenty"
# In training every input token is known beforehand, so all positions are computed together, and the causal mask keeps each from seeing later ones. In generation, the
# input at each position is the token that was chosen at the one before, so it does not exist until that pass is over. The encoder runs once in both, because the source is known whole and never changes.
#
# **Rubric.**
#
# - Says that training takes one pass because all the input tokens are known beforehand.
# - Says that generation takes a pass for each token because each input is the previous pass's output.
# - Says that the encoder runs only once, both in training and in generation.

# %% [markdown]
# ## Recap
#
# - Encode once. Start from `<start>`, feed back the whole prefix, read the last position, and stop at `<end>` or at a limit.
# - Greedy decoding takes the likeliest token. Sampling draws one, after temperature, top-k and top-p.
# - A decoder-only model such as GPT runs this same loop, with your prompt as its first prefix.
# - Beam search follows several hypotheses, and needs a length penalty to compare them fairly.
#
# **In PyTorch,** `nn.Transformer` has no way to generate: you write this loop yourself. The `transformers` library has
# `model.generate`, with the options `temperature`, `top_k`, `top_p`, `num_beams` and `length_penalty`. Its result keeps the start token, and its beam stays at full width when a hypothesis ends.
#
# **To hand in:** save this notebook, and submit `11_generation.ipynb`.
