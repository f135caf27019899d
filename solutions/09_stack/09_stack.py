# %% [markdown] builds="The whole Transformer" minutes=60
# # 09. The stack and its head
#
# *About an hour. You write `Decoder`, `OutputHead` and `Transformer`, and your model translates.*
#
# ![The Transformer, with the decoder's stack and the Linear and Softmax boxes above it lit.](diagram:decoder,head)
#
# You have every part of a decoder layer. Today you stack the layers, add the last two boxes, and join all the parts. At the end
# we load trained weights into your own code, and it translates.

# %% role="setup"
import torch
from torch import Tensor, nn

import translator
from autograder import check, hint
from course import begin
from explorers import explore_decoder
from explorers.tracing import trace
from figures import bars, grid, row
from translator import Translator, phrasebook

pieces = begin("09_stack")
TokenEmbedding, PositionalEncoding = pieces.TokenEmbedding, pieces.PositionalEncoding
softmax, DecoderLayer = pieces.softmax, pieces.DecoderLayer
causal_mask, padding_mask, decoder_mask = pieces.causal_mask, pieces.padding_mask, pieces.decoder_mask
Config, Encoder = pieces.Config, pieces.Encoder

# %% [markdown]
# ## The problem: vectors are not words
#
# "We are friends" is `hum dost hain` in Hindi, word for word *we friends are*. Here is what leaves the last decoder layer of the course's
# trained translator, given `<start> hum dost hain`. The first row should say `hum`, and the second `dost`. Let's try
# to read them, by taking the place of each row's largest number as a word's id.

# %%
hindi, words = translator.load("hindi"), ["<start>", "hum", "dost", "hain"]
source = torch.tensor([hindi.source.encode("We are friends")])  # (1, 3)
decoder_input = torch.tensor([[hindi.bos_id, *hindi.target.encode("hum dost hain")]])  # (1, 4)
vectors = trace(hindi.model, source, decoder_input)["decoder"].output[0]  # (4, d_model)
guesses = [hindi.target.tokens[column] for column in vectors.argmax(dim=-1)]
grid(vectors, words, column_axis="column", size=(640, 110), title=f"Read as ids, these rows say: {' '.join(guesses)}")

# %% [markdown]
# Nonsense. The columns are not words, and there aren't even enough of them: this model has 64 columns, and knows far more words than that.
# Two things stand between your `DecoderLayer` and a translation. We need several layers to make such vectors, and one more box to read them.
#
# ## The stack
#
# In one layer, a position gets one look at the target and one at the source. But what it should look for often depends on what it has just found.
# Having found "live" in the source, it may need to go back and see *who* lives, to get the verb's ending right. Each further layer gives it another turn.
#
# A layer returns the shape that it was given, so layers join end to end. The paper uses six in the encoder, and six in the decoder.
#
# ![Six encoder layers in a chain make one memory. The same memory goes to each of six decoder layers, which also form a chain.](figure:stack.one_memory_for_all)
#
# Only `x` changes on the way. The encoder finishes first, and **every decoder layer reads the same memory**, under the same masks.
# The layers are alike in shape, but each has weights of its own, so that each can learn a different job.
#
# **Predict, then run.** The next cell tries two ways to keep six layers. A layer of this size has 904 parameters. How many will PyTorch find each time?
#
# <details><summary>Answer</summary>
#
# 904 and 0, and we wanted 5,424. Multiplying a list repeats the *same* object, so the first is one layer, six times over. The second has six real layers, but
# PyTorch doesn't look inside a plain list. They would never be trained, saved or moved to a GPU. Neither mistake raises an error.
#
# </details>

# %%
first, second = nn.Module(), nn.Module()
first.layers = nn.ModuleList([DecoderLayer(8, 2, 16, 0.1)] * 6)
second.layers = [DecoderLayer(8, 2, 16, 0.1) for _ in range(6)]
[sum(parameter.numel() for parameter in stack.parameters()) for stack in (first, second)]

# %% [markdown]
# ## Exercise 1: `Decoder`
#
# *About 10 minutes.*
#
# - The stack has `layers` decoder layers, with the given sizes and `dropout`, and no parameter in common.
# - PyTorch must find them all, under the names `layers.0`, `layers.1` and so on. The cell above shows two ways to fail.
# - `forward` takes what a layer takes, and returns the result of the whole chain.
# - Add nothing else: no residual connection, no dropout, and no norm at the end. Each layer ends in a norm already.
#
# All three of today's modules keep the usual rules: any device and float dtype, inputs unchanged, gradients passed, and nothing kept between
# calls. PyTorch's own Transformer classes are not allowed.
#
# For example, `Decoder(6, 512, 8, 2048, 0.1)` takes an `x` of `(1, 4, 512)` and a memory of `(1, 3, 512)`, and returns `(1, 4, 512)`.

# %% exercise="Decoder"

# %% [markdown]
# Stuck? Run `hint("Decoder")` in a new cell. Each call tells you a little more.
#
# ## The head: one row by hand
#
# To choose a word, we need a score for every word that could be chosen. So give each word of the target vocabulary a learned vector, and take its
# dot product with the decoder's. These scores, which softmax will turn into probabilities, are called *logits*. With the words' vectors as the columns of a matrix $W$, and a bias $b$ for each word, that is one linear map:
#
# $$\text{logits} = xW + b, \qquad \text{probabilities} = \text{softmax}(\text{logits})$$
#
# Together they are the *output head*, or *language-model head*. It has nothing to do with attention's heads. Try it with a width of 3, a vocabulary of five words (`main` means *I*), and no bias.
#
# ![The vector at hum, 1, 2, 1, times a matrix with a column for each of five words. The column for dost is 0, 1, 1, and gives the largest logit, 3.](figure:stack.one_row_through_the_head)
#
# The logit of `dost` is 1 × 0 + 2 × 1 + 1 × 1 = 3. Softmax does the rest:
#
# | | `hum` | `dost` | `hain` | `main` | `<end>` | sum |
# |---|---|---|---|---|---|---|
# | logit | 1 | 3 | 1 | 0 | -1 | |
# | exp(logit) | 2.72 | 20.09 | 2.72 | 1 | 0.37 | 26.89 |
# | probability | 0.10 | **0.75** | 0.10 | 0.04 | 0.01 | 1 |
#
# After `<start> hum`, this model predicts `dost`. The same matrix serves every position, and each row gets its own softmax:
#
# ![Four vectors become four rows of logits, then of probabilities. The likeliest words, row by row, are hum, dost, hain and end.](figure:stack.every_row_through_the_head)
#
# **Spot the error.** Find two. "The Linear box is the end of the feed-forward network. It gives a score to each word of the English sentence."
#
# <details><summary>Answer</summary>
#
# Every layer has a feed-forward network, but there is only one head, and it stands alone after the whole stack. And it scores every token of the
# *target vocabulary*, whether or not it has anything to do with this sentence.
#
# </details>
#
# ## Exercise 2: `OutputHead`
#
# *About 10 minutes.*
#
# - The head's only parameters are $W$ and $b$, under the names `proj.weight` and `proj.bias`. It has no dropout.
# - `forward(x)` takes `(batch, time, d_model)`, and returns the logits of every position: `(batch, time, vocab_size)`. The *loss*, lesson 10's
#   measure of how wrong the model is, starts from these.
# - `probabilities(x)` takes the same `x`. It gives each position's probability for each token, even when the logits are in the hundreds.
#
# For example, with the matrix above, `forward` turns `[[[1, 2, 1]]]` into `[[[1, 3, 1, 0, -1]]]`, and `probabilities` into the table's last row.

# %% exercise="OutputHead"

# %% [markdown]
# Now read the vectors from the top of this lesson again, through your head with the trained weights.

# %%
head = OutputHead(hindi.model.config.d_model, hindi.model.config.target_vocab_size)
head.load_state_dict(head.state_dict() | hindi.model.head.state_dict())
ids = head.probabilities(vectors[None])[0].argmax(dim=-1)  # (4,)
print(*(hindi.target.tokens[token] for token in ids), "  ", hindi.doubt("We are friends", hindi.target.decode(ids)))

# %% [markdown]
# ## Exercise 3: `Transformer`
#
# *About 25 minutes.*
#
# The model has two halves, because a translation is written a word at a time. We `encode` the source once, and then `decode` again for each new word.
#
# Two things are given. `Encoder` is made like your `Decoder`, but from `EncoderLayer`s, and is called as `encoder(x, mask)`. `Config` holds
# the sizes: `source_vocab_size`, `target_vocab_size`, `pad_id`, `layers`, `d_model`, `heads`, `d_ff`, `dropout` and `max_length`. The stacks' sizes default to the paper's.
#
# **In `__init__`,** make these, with every size and dropout rate taken from `config`:
#
# | Attribute | Class |
# |---|---|
# | `source_embedding`, `target_embedding` | `TokenEmbedding(vocab_size, d_model)`, each for its own vocabulary |
# | `positions` | `PositionalEncoding(d_model, max_length, dropout)`. One serves both sides. |
# | `encoder`, `decoder` | `Encoder` and `Decoder`, which both take `(layers, d_model, heads, d_ff, dropout)` |
# | `head` | `OutputHead(d_model, vocab_size)` |
#
# Keep the given lines. They store `config`, and start the tables small (lesson 02). If `config.tie_embeddings` is set, the head
# uses the target's table as its matrix: both hold one vector for each token. This is *weight tying*.
#
# **Take care with tying.** If the two vocabularies have the same *size*, those lines assume one joint vocabulary, as in the paper,
# and the source shares that matrix too. They cannot see the words. So for two different vocabularies of equal size, add 1 to `source_vocab_size`.
#
# **The three methods.** `source` and `decoder_input` hold ids, in shapes `(batch, source)` and `(batch, target)`. Padding may stand anywhere but in column 0.
#
# - `encode` returns the memory. `decode` returns the logits of every position, from the memory that it is given. `forward` does one and then the other.
# - `decoder_input` is shifted already. The embeddings scale themselves, and `positions` has its own dropout.
# - Call each box as `self.head(x)`, and not through its `.forward`, so that `trace` can watch it below.
# - No padding, and no later target token, may affect a real position's logits. The model builds the masks for that, in train and eval mode
#   alike, with `config.pad_id` and in the dtype of the vectors.
#
# **Work it out first.** Which masks do you need, and from which ids? Why does `decode` get `source`, when it has the memory?
#
# <details><summary>Answer, with the wiring</summary>
#
# The encoder blocks the padding of `source`. The decoder's self-attention blocks the future, and the padding of `decoder_input`.
# Cross-attention blocks the padding of `source`, which the memory's vectors no longer show.
#
# ![encode takes the source through source_embedding, positions and encoder to the memory. decode takes decoder_input through target_embedding, positions, decoder and head to the logits.](figure:stack.encode_then_decode)
#
# </details>
#
# For example, with 1,000 target tokens, a `source` of `(1, 3)` and a `decoder_input` of `(1, 4)` give logits of `(1, 4, 1000)`.

# %% exercise="Transformer"

# %% [markdown]
# ## `<start> hum dost hain`, through every stage
#
# Build your model at the paper's sizes: 6 layers, 512 columns, 8 heads, and 2,048 hidden values in each feed-forward network. We give it 800
# English tokens and 1,000 Hindi ones. `trace` runs it once, and keeps what enters and leaves each box.
#
# **Predict, then run.** What shape is the memory? What shape are the weights of the decoder's two attentions? Where do the rows stop being 512 wide?
#
# <details><summary>Answer</summary>
#
# The memory is `(1, 3, 512)`. Self-attention's weights are `(1, 8, 4, 4)`, and cross-attention's `(1, 8, 4, 3)`. Every box hands on `(1, 4, 512)`, through all six
# layers, until the head makes it `(1, 4, 1000)`. The feed-forward network widens to 2,048 only inside itself.
#
# </details>

# %%
def at_the_papers_sizes():
    model = Transformer(Config(source_vocab_size=800, target_vocab_size=1000)).eval()
    return model, trace(model, source, decoder_input)

def shapes(tensors):
    return "  ".join(str(tuple(tensor.shape)) for tensor in tensors)

# %%
model, calls = at_the_papers_sizes()
print(f"{'box':36}{'takes':14}gives (and attention's weights)")
for name, call in calls.items():
    if name != "logits" and (".layers." not in name or ".layers.0." in name):  # layers 1 to 5 repeat layer 0
        about = f"{name}: all {model.config.layers} layers" if name in ("encoder", "decoder") else name
        print(f"{about:36}{shapes(call.inputs[:1]):14}{shapes(call.outputs)}")

# %% [markdown]
# Training uses all four rows of logits, one for each label. Translating needs only the last row, the one that predicts the word to come.
# Here is that last step with the box opened. `nn.Linear` stores its matrix with a *row* for each word, so we transpose it.

# %%
model, calls = at_the_papers_sizes()
last = calls["head"].inputs[0][:, -1]  # the vector at hain
matrix = model.head.proj.weight.T
logits = last @ matrix + model.head.proj.bias
print(shapes([last]), "@", shapes([matrix]), "=", shapes([logits]))
print("the same as your model's last row:", torch.allclose(logits, calls["logits"].output[:, -1], atol=1e-4))
print(f"the likeliest of 1,000 words gets {softmax(logits, dim=-1).max():.1%}")
millions = {name: sum(p.numel() for p in part.parameters()) / 1e6 for name, part in model.named_children()}
bars(millions, digits=1, width=380, title=f"Your model has {sum(millions.values()):.1f} million parameters")

# %% [markdown]
# All those parameters, and it has no idea what comes next. They are still random numbers.
#
# ## Your model translates
#
# The course's translators are smaller, with 2 layers and 64 columns, but they have the same parts under the same names. So we can
# build your `Transformer` at their size, and copy each trained parameter into it by name.

# %%
def yours_with_trained_weights(language):
    trained = translator.load(language)
    model, weights = Transformer(trained.model.config), trained.model.state_dict()
    for name, parameter in model.named_parameters():
        parameter.data.copy_(weights[name])
    return Translator(model.eval(), trained.source, trained.target)

# %% [markdown]
# Here is its prediction after each *prefix*, the part of the translation that is written so far. The source is encoded only once.

# %%
mine, panels = yours_with_trained_weights("hindi"), []
memory = mine.model.encode(source)
for length in range(1, 5):
    logits = mine.model.decode(decoder_input[:, :length], memory, source)[0, -1]  # (vocab,)
    top = softmax(logits, dim=-1).topk(3)
    names = [mine.target.tokens[token] for token in top.indices]
    panels.append(bars(top.values, names, limit=1, width=70, colour="green", title=" ".join(words[:length])))
row(*panels, gap=20)

# %% [markdown]
# It is this sure because its training data had just one translation for each sentence. Real language has many.
#
# Now follow the sentence through your model with **Next**, or click any box. Stop at an Add & Norm, and find its residual connection.

# %%
explore_decoder(Transformer)

# %% [markdown]
# `translate` takes the likeliest word, adds it to the prefix, and asks your model again, until it says `<end>`. You will write that loop in lesson 11.
#
# Try sentences of your own. These models learnt from a small made-up phrasebook. A note appears beside any translation that you should not trust.

# %%
english = ["We are friends", "I live in Chennai", "She is not a doctor"]
for language in ("hindi", "telugu"):
    mine = yours_with_trained_weights(language)
    for line, translation in zip(english, mine.translate(english), strict=True):
        native = phrasebook.to_native(translation, language)
        print(f"{line:21}{language:8}{translation:31}{native}  {mine.doubt(line, translation)}")

# %% [markdown]
# The set-up cell at the top says which of the pieces inside this Transformer are yours.
#
# ## In your own words
#
# At the paper's sizes, with 1,000 Hindi tokens, your model turns "We are friends" and `<start> hum dost hain` into a tensor of shape `(1, 4, 1000)`. In three or four sentences, say
# what its row for `hum` means, and which words could affect that row. Where did the 3 of the source go, and the 6 of the layers?

# %% [markdown] role="written" id="what-the-logits-mean"
# The row holds a logit for each of the 1,000 Hindi tokens, and its softmax is the model's probability for the word *after* `hum`. It can depend on
# `<start>`, `hum` and all three English words, but not on `dost` or `hain`. The 3 was summed over in cross-attention, which mixes the
# memory's three values into one vector for each query. The 6 was never an axis: the layers run one after another, and the head reads only the last one's result.
#
# **Rubric.**
#
# - Says that the row for `hum` scores each of the 1,000 Hindi tokens as the word after `hum`.
# - Says that the row for `hum` can depend on `<start>`, `hum` and the whole source, but on no later word.
# - Says that cross-attention sums the source's 3 positions into one vector for each query.
# - Says that the 6 layers run one after another, so their number is never an axis.

# %% [markdown]
# ## Recap
#
# - The decoder is a chain of layers. Each has its own weights, and all read the same memory.
# - The head is one linear map after the stack. It gives a logit for every token of the target vocabulary, at every position.
# - `encode` runs once for a sentence, and `decode` once for each new word. The model builds its three masks from the ids.
# - Remove the encoder and cross-attention, and what is left is a *decoder-only* model, such as GPT (lesson 14).
#
# **In PyTorch,** your stack is `nn.TransformerDecoder(layer, 6)`, which copies one layer, so that all six start with equal weights. `nn.Transformer` is less than its name suggests:
#
# | | Your `Transformer` | `nn.Transformer` |
# |---|---|---|
# | Takes and gives | Ids in, logits out | Vectors in and out: no embeddings, positions or head |
# | Masks | Builds its own | Blocks nothing unless you pass them |
# | After each stack | Nothing | One more `LayerNorm` |
# | Axes | Batch first | Time first, unless `batch_first=True` |
#
# **To hand in:** save this notebook, and submit `09_stack.ipynb`.
