# %% [markdown] builds="A loader that runs a published model on your layers" minutes=60
# # 14. Published weights
#
# *Going further. About an hour. You write `marian_table`, `rename_weight` and `load_weights`. The exercises need no network.*
#
# ![The Transformer, with both stacks lit: these boxes of yours take the published weights.](diagram:encoder,decoder)
#
# Your translator knows a phrasebook. Is that a limit of your code, or only of its training? There is a hard test of that: take
# weights that somebody else trained, with other software, and run them on the layers that you wrote.
#
# We use [OPUS-MT English-Hindi](https://huggingface.co/Helsinki-NLP/opus-mt-en-hi), from the University of Helsinki (Tiedemann and
# Thottingal, 2020). It was trained on real translations with a C++ toolkit called *Marian*. It has the paper's own shape: 6 layers
# in each stack, 512 wide, 8 heads, and the norm after the sum.

# %% role="setup"
from dataclasses import replace

import torch
from torch import Tensor, nn

from autograder import check, hint
from autograder.rebind import rebind
from course import begin
from figures import bars
from reference import marian
from translator import published

pieces = begin("14_published_weights")
Config, sinusoidal_table, greedy_decode = pieces.Config, pieces.sinusoidal_table, pieces.greedy_decode
Marian = rebind(marian.Marian, vars(pieces))  # a given class, built from your pieces

# %% [markdown]
# ## The problem: a file of weights is not a model
#
# Published weights are a *state dict*: a dictionary from names to tensors. It holds no code. To see how one is laid out, we use a
# tiny example, with the published names and random numbers.

# %%
tiny = Config(20, 20, pad_id=19, layers=1, d_model=8, heads=2, d_ff=16, max_length=12)
weights = published.made_weights(tiny)
for name, weight in weights.items():
    if not name.endswith(".bias") and not name.startswith("model.encoder.layers"):
        print(f"{name:58}{tuple(weight.shape)}")

# %% [markdown]
# That leaves out the encoder's layer and the layers' biases. Most lines will look familiar, and the exercises explain the rest.
#
# `load_state_dict` copies such a dictionary into a module, name by name. These names aren't yours, so it raises an error. A common
# piece of advice is to pass `strict=False`, which makes the error go away.
#
# **Predict, then run.** How many of the weights does that load?

# %%
unloaded = pieces.Transformer(tiny)
result = unloaded.load_state_dict(weights, strict=False)
print(f"No error, and {len(weights) - len(result.unexpected_keys)} of {len(weights)} tensors were loaded.")

# %% [markdown]
# <details><summary>Answer</summary>
#
# None. The model keeps its random weights, runs without complaint, and writes nonsense. With just one name wrong it is worse, because
# the output may be only a little poorer. So we load **strictly**: every weight of the model is filled, and every tensor of the file is accounted for.
#
# </details>
#
# ## What the file doesn't say
#
# A weight means something only inside the computation that it was trained in. Marian's differs from yours in a few places. Your
# attention, Add & Norm, layers and stacks keep their code exactly as it is: we only give each layer another `FeedForward`.
#
# | | Your model | OPUS-MT |
# |---|---|---|
# | Feed-forward activation | ReLU | swish |
# | Sinusoids | sine and cosine take turns | all the sines, then all the cosines |
# | Vocabulary | one for each language | one for both, of about 60,000 subwords |
# | Embeddings and head | can be tied | always tied: one table serves all three |
# | The source | has no `<end>` | ends in `<end>` |
# | The decoder starts from | `<start>` | `<pad>` |
#
# *Swish* is $x \cdot \text{sigmoid}(x)$, where $\text{sigmoid}(x) = 1 / (1 + e^{-x})$. PyTorch calls it `silu`. At $x = -1$ it gives
# $-1 / (1 + 2.72) = -0.27$, where ReLU gives 0. This is why your `FeedForward` takes an `activation`.
#
# ![ReLU is 0 for negative inputs and a straight line after. Swish is a smooth curve near it, which dips a little below 0.](figure:published_weights.two_activations)
#
# **Predict.** Marian's decoder input starts with `<pad>`. What would your `decoder_mask` do to it?
#
# <details><summary>Answer</summary>
#
# It would block column 0, the only key that the first query may see. That row would be fully blocked, and give NaN. So this
# decoder uses the causal mask alone. That is enough, because real padding comes after the words, in their future.
#
# </details>
#
# The class `Marian` is given. It is your `Transformer` of lesson 09 with those changes, and it is built from your pieces. It takes its
# table of positions as an argument, `Marian(config, positions)`, and has these parts:

# %%
model = Marian(tiny, torch.zeros(tiny.max_length, tiny.d_model))
for name, weight in model.named_parameters():
    if not name.endswith(".bias") and not name.startswith("encoder"):
        print(f"{name:58}{tuple(weight.shape)}")

# %% [markdown]
# ## Exercise 1: `marian_table`
#
# *About 10 minutes.*
#
# Position 1 by hand, with `d_model` 4. The two angles are $1$ and $1 / 100$, as in lesson 03. Their sines are 0.84 and 0.01, and their
# cosines are 0.54 and 1.00. Your table has the row 0.84, 0.54, 0.01, 1.00. Marian's has the same numbers, with the sines first.
#
# ![Lesson 03's table has the columns sin a, cos a, sin b, cos b. Marian's has the same columns in the order sin a, sin b, cos a, cos b.](figure:published_weights.two_layouts)
#
# Neither order is better. But the weights have learnt what to expect in each column.
#
# - Return a float32 tensor of shape `(length, d_model)`. `d_model` is even.
# - It holds the same numbers as lesson 03's table, in Marian's order, at any `d_model`.
#
# For example, `marian_table(2, 4)` is `[[0, 0, 1, 1], [0.84, 0.01, 0.54, 1.00]]`. You may call your `sinusoidal_table`.

# %% exercise="marian_table"

# %% [markdown]
# Stuck? Run `hint("marian_table")` in a new cell. Each call tells you a little more.
#
# ## Exercise 2: `rename_weight`
#
# *About 15 minutes.*
#
# A name is a path through the modules, with a dot at each step. Most steps are the same in both models.
#
# ![The published name model.decoder.layers.3.encoder_attn.k_proj.weight loses its first part, and encoder_attn becomes cross_attention.](figure:published_weights.a_name_is_a_path)
#
# | Published | Yours | Note |
# |---|---|---|
# | `shared` | `embedding.table` | |
# | `final_logits_bias` | `output_bias` | This name has no `model.` before it. |
# | `self_attn` | `self_attention` | |
# | `self_attn_layer_norm` | `self_norm.norm` | |
# | `encoder_attn` | `cross_attention` | It is in the *decoder*, and named after what it reads. |
# | `encoder_attn_layer_norm` | `cross_norm.norm` | |
# | `fc1` | `feed_forward.expand` | |
# | `fc2` | `feed_forward.contract` | |
# | `final_layer_norm` | `feed_forward_norm.norm` | It is the last norm of each *layer*, not one after the stack. |
#
# - Drop `model.` from the start of the name, if it is there.
# - Rename each part that is in the table, and keep the other parts. A layer's number may be any number.
#
# For example, `model.encoder.layers.0.fc1.bias` gives `encoder.layers.0.feed_forward.expand.bias`. Take care: some names in the
# table are the beginning of others.

# %% exercise="rename_weight"

# %% [markdown]
# ## Exercise 3: `load_weights`
#
# *About 10 minutes.*
#
# Three kinds of entry in the file have no place in your model, and some files leave them out. `embed_tokens` and `lm_head` are further
# names for the `shared` table. `embed_positions` is the table that you have just computed. We skip these *by name*, because we know why they are not needed.
#
# - `model` is a `Marian`, and `published` is a state dict with the published names. Leave that dict unchanged.
# - Afterwards the model holds the file's values. Return that same model.
# - An entry of those three kinds is ignored, wherever in its name that part stands. There may be none.
# - Raise an error, of any kind, if a weight is missing, has another shape, or has no place in the model.
#
# For example, a file that also holds `model.decoder.layer_norm.bias` must raise. That model has a norm which yours lacks.

# %% exercise="load_weights"

# %% [markdown]
# **Spot the error.** "It loaded strictly, so it is the same model."
#
# <details><summary>Answer</summary>
#
# Strict loading compares names and shapes. The activation, the order of the sinusoids and the number of heads are in neither.
# Get one wrong, and every weight still fits. The only proof is to give both programs the same input, and compare their logits.
# If those differ, compare what leaves each box, from the embedding up. The fault is in the first that differs.
#
# </details>
#
# Let's make three mistakes on the tiny model: the wrong activation, the wrong table, and the wrong number of heads.
# **Predict, then run:** does any of them raise an error?

# %%
def logits_of(config=tiny, table=marian_table, activation=nn.functional.silu):
    model = Marian(config, table(config.max_length, config.d_model), activation)
    model = load_weights(model, weights).eval()
    return model(torch.tensor([[5, 8, 3, 0]]), torch.tensor([[19, 4, 7]]))[..., :19]  # 19 is padding

# %%
mistakes = {
    "ReLU for swish": logits_of(activation=torch.relu),
    "lesson 03's table": logits_of(table=sinusoidal_table),
    "1 head for 2": logits_of(replace(tiny, heads=1)),
}
changes = {name: (logits - logits_of()).abs().max().item() for name, logits in mistakes.items()}
bars(changes, title="Largest change in a logit")

# %% [markdown]
# <details><summary>Answer</summary>
#
# None does. All three load strictly, run, and give wrong logits. Rounding alone would move them by less than 0.0001.
#
# </details>
#
# ## Your layers on "We are friends"
#
# Now for the real weights. They are about 300 MB, so nothing is downloaded until you ask. Set `DOWNLOAD = True`, and run the next two cells. They
# are kept for next time. If someone gave you the model as a folder, put its path in `NAME`.

# %%
NAME, DOWNLOAD = "Helsinki-NLP/opus-mt-en-hi", False
files = None
try:
    files = None if pieces.grading else published.fetch(NAME, download=DOWNLOAD)
except published.NotDownloadedError as error:
    print(error, "Set DOWNLOAD = True to download it. The exercises work without it.")
except published.PublishedError as error:
    print(error, "The exercises work without it.")

# %%
if files:
    table = marian_table(files.config.max_length, files.config.d_model)
    opus = load_weights(Marian(files.config, table, files.activation), files.weights)
    print(f"{sum(weight.numel() for weight in opus.parameters()):,} weights are in your layers.")
    for english in ["We are friends.", "I live in Chennai.", "The train was late, so we walked to the river."]:
        ids = torch.tensor([files.vocabulary.encode(english)])
        output = greedy_decode(opus, ids, files.start_id, files.eos_id, files.config.pad_id, 40)
        print(english, "->", files.vocabulary.decode(output[0].tolist()))

# %% [markdown]
# With the weights in place, that cell prints three translations in Devanagari, Hindi's own script. Look for हम (`hum`, we), दोस्त (`dost`, friends) and हैं (`hain`, are), though the model may
# choose other words. Nothing here can check these translations: this model has no phrasebook, and can be wrong without a warning. Then swap in `sinusoidal_table`, or `torch.relu`, and see what becomes of the translations.
#
# Everything between the ids going in and the ids coming out is built from your pieces, wherever they passed their checks.
# In a terminal, the course's own copy of those layers does the same:
#
# ```sh
# decoder-course translate --published Helsinki-NLP/opus-mt-en-hi "We are friends."
# ```
#
# ## What today's decoders changed
#
# The large language models of today are close relatives of what you built. They are far bigger, and
# trained on far more text. In their design, five changes matter most.
#
# **Decoder-only.** Yours is an encoder-decoder. *GPT* (generative pre-trained Transformer) and most of its successors have no encoder. The prompt and the answer are one sequence,
# under one causal mask, so cross-attention goes too. They train with lesson 10's loss, on any text, with no need for pairs.
#
# **Pre-norm.** The norm moves from after the sum to before the sublayer, and one more norm follows the stack. The residual connections then
# form a path with no norm on it, so deep stacks are easier to train, and need less warm-up. Many also use *RMSNorm*, which doesn't subtract the mean.
#
# ![In post-norm, x goes through the sublayer, the sum and then the norm. In pre-norm, the norm comes before the sublayer, and the residual connection goes around both.](figure:published_weights.where_the_norm_stands)
#
# **Rotary positions (RoPE).** Nothing is added to the embeddings. Instead, each attention turns pairs of numbers in its queries and keys
# through an angle that grows with the position. A score then depends on the two tokens and how far apart they are, but not on where they stand.
#
# **Grouped-query attention (GQA).** Several query heads share one head of keys and values. With 32 query heads and 8 key heads, lesson 12's KV cache is a quarter of the size.
#
# **A gated feed-forward network.** Yours expands, applies ReLU, and contracts. *SwiGLU* expands twice, and multiplies the two results number by number:
# $(\text{swish}(xW_1) \odot xW_2)\,W_3$. The first acts as a *gate*, which sets how much of the second passes.
#
# The shift, the causal mask, scaled dot products, the residual connections, the loss and the generation loop are all still there.
#
# ### Where to read on
#
# | For | Read |
# |---|---|
# | The model that you built | Vaswani and others, 2017: [Attention Is All You Need](https://arxiv.org/abs/1706.03762). Section 3 should now be easy to read. |
# | A decoder-only model, GPT-3 | Brown and others, 2020: [Language Models are Few-Shot Learners](https://arxiv.org/abs/2005.14165) |
# | Pre-norm | Xiong and others, 2020: [On Layer Normalization in the Transformer Architecture](https://arxiv.org/abs/2002.04745) |
# | Rotary positions | Su and others, 2021: [RoFormer](https://arxiv.org/abs/2104.09864) |
# | Grouped-query attention | Ainslie and others, 2023: [GQA](https://arxiv.org/abs/2305.13245) |
# | Gated feed-forward networks | Shazeer, 2020: [GLU Variants Improve Transformer](https://arxiv.org/abs/2002.05202) |
# | All five in one model | Touvron and others, 2023: [Llama 2](https://arxiv.org/abs/2307.09288), section 2.2. Its larger sizes use GQA. |
#
# ## In your own words
#
# You load another published model into your layers. It loads strictly, and its translations are fluent but often a little wrong.
# Name two differences that strict loading cannot catch, and say how you would find the place where the two programs begin to differ.

# %% [markdown] role="written" id="what-strict-loading-misses"
# Anything that has no weights of its own can differ: the activation, the layout of the sinusoids, the number of heads, the scale of
# the embedding, or the token that decoding starts from. I would give the same ids to my model and to the publisher's, both in eval
# mode, and compare the vectors after the embedding and after each sublayer. The first pair that differs by more than rounding shows the faulty box.
#
# **Rubric.**
#
# - Names one difference that strict loading cannot catch, such as the activation or the number of heads.
# - Names a second difference that strict loading cannot catch, such as the layout of the sinusoids.
# - Says to give the same input to both programs, and compare their vectors stage by stage.

# %% [markdown]
# ## Recap
#
# - A state dict is names and tensors. The computation around them is yours to match.
# - Load strictly, and skip an entry only when you can say why it is not needed.
# - Matching names and shapes proves nothing about the rest. Compare logits.
# - Today's large models are decoder-only, and most use pre-norm, RoPE, GQA and a gated feed-forward network. Each is a change to a box that you built.
#
# **In PyTorch,** `state_dict()` and `load_state_dict()` do the saving and loading. Prefer `.safetensors` files, which hold only numbers.
# A `.bin` or `.pt` file is a *pickle*, which can run code as it is read, so open one only with `torch.load(path, weights_only=True)`.
#
# **To hand in:** save this notebook, and submit `14_published_weights.ipynb`.
#
# That is the end of the course. You began with a list of words, and have written every box in the diagram. To keep your work, run
# `decoder-course export` in a terminal. It puts your passing answers into one file, `my_transformer.py`, that you can import.
