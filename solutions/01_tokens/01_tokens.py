# %% [markdown] builds="A vocabulary, padded batches, and the shift for teacher forcing" minutes=60
# # 01. Tokens and shifting
#
# *About an hour. You write six short functions: `tokenize`, `build_vocab`, `encode`, `decode`, `pad_batch` and `shift_right`.*
#
# ![The Transformer, with its two inputs lit: the source sentence, and the target shifted right.](diagram:tokens)
#
# Two things go into a Transformer: the sentence to translate, called the *source*, and its translation so far, called the
# *target*. This lesson makes both. By the end you will know why the paper's diagram says "shifted right".

# %% role="setup"
import math
import unicodedata
from collections import Counter

import torch
from torch import Tensor

from autograder import check, hint
from course import begin
from explorers import explore_teacher_forcing
from figures import column, grid

pieces = begin("01_tokens")

# %% [markdown]
# ## The problem: a tensor cannot hold words
#
# "We are friends" is `hum dost hain` in Hindi (हम दोस्त हैं), word for word *we friends are*. A model only does arithmetic,
# and PyTorch will not even store that sentence.

# %%
try:
    torch.tensor(["hum", "dost", "hain"])
except (TypeError, ValueError) as error:
    print("PyTorch refuses:", error)

# %% [markdown]
# So we cut the text into pieces, called *tokens*, and give each different token a number, its *id*.
#
# ![The text hum dost hain becomes three tokens, and then the ids 5, 6, 4 and 2, the last of which marks the end.](figure:tokens.from_text_to_ids)
#
# ## Where to cut
#
# Cutting at spaces leaves `friends`, `friends!` and `friends?` as three unrelated tokens. A popular fix is the regular
# expression `\w+`, which finds runs of letters, digits and underscores.
#
# **Predict.** In Hindi's own script, a vowel is often a small sign attached to a letter, much like an accent. Will `\w+`
# find the three words of हम दोस्त हैं?
#
# <details><summary>Answer</summary>
#
# No. It finds five pieces, and only the first is a word. The signs are not letters themselves, so `\w+` breaks at each one
# and drops it. The same happens in Telugu.
#
# </details>

# %%
import re

print(re.findall(r"\w+", "We are friends!"))
print(re.findall(r"\w+", "हम दोस्त हैं।"))

# %% [markdown]
# It is safer to ask what is *punctuation*, and leave everything else alone. Unicode, the standard that numbers the characters of
# every script, gives each one a two-letter *category*, and `unicodedata.category` looks it up. The first letter says the kind:
# **L** for a letter, **M** for a sign attached to one, **N** for a number, **S** for a symbol and **P** for punctuation.
#
# ![The Hindi word dost and a full stop, character by character. The categories are Lo, Mc, Lo, Mn, Lo and Po.](figure:tokens.inside_a_word)

# %%
{character: unicodedata.category(character) for character in "a7!-(“।$"}

# %% [markdown]
# ## Exercise 1: `tokenize`
#
# *About 8 minutes.*
#
# - Each character whose category starts with `"P"` is a token of its own, wherever it stands.
# - White space of any kind separates tokens, and is dropped. No token is empty.
# - Every other character stays in its word, unchanged. That includes capitals, digits, vowel signs, and symbols such as `+`.
#
# For example, `"Don't go?!"` gives `["Don", "'", "t", "go", "?", "!"]`, and `""` gives `[]`.
#
# Replace `raise NotImplementedError()` with your code. Run the cell, and then the checks below it.

# %% exercise="tokenize"

# %% [markdown]
# Stuck? Run `hint("tokenize")` in a new cell. Each call tells you a little more.
#
# ## A number for each token
#
# A *vocabulary* is a dict from tokens to ids. It begins with four *special* tokens, which stand for no word.
#
# | Token | Its job | Its id in code |
# |---|---|---|
# | `<pad>` | Fills a short sentence | `pad_id` |
# | `<start>` | Gives the decoder something to read before the first word | `bos_id`, "beginning of sequence" |
# | `<end>` | Lets the decoder say that it has finished | `eos_id`, "end of sequence" |
# | `<unk>` | Replaces an unknown word | `unk_id` |
#
# Other models number and spell these differently, so our functions always take the ids as arguments.
#
# Let us do three sentences by hand: `hum dost hain` (*we friends are*), `hum dost nahin hain` (*we friends not are*) and
# `hum khush hain` (*we happy are*). Count the words, and put the most common first.
#
# ![The specials have ids 0 to 3. Then come hain and hum with three uses each, dost with two, and khush and nahin with one, as ids 4 to 8.](figure:tokens.a_vocabulary)
#
# **Spot the error.** "Any order works, so I number the words with `enumerate(set(words))`."
#
# <details><summary>Answer</summary>
#
# Any order works, if it is the *same* order every time. A set of strings changes its order each time Python starts. Train
# today, rebuild the vocabulary tomorrow, and the model's id 5 is another word. That is why even equal counts need a rule.
#
# </details>
#
# ## Exercise 2: `build_vocab`
#
# *About 10 minutes.*
#
# - `sentences` is a list of lists of words. Return a dict whose ids run 0, 1, 2 and so on.
# - The `specials` come first, in the order given. There may be any number of them.
# - Then come the words, the most common first. Words with equal counts are ordered by *code point*, a character's number in Unicode. That is how Python
#   compares strings, so `"Zoo"` comes before `"are"`.
# - A word that is spelt like a special keeps the special's id, and gets no second one.
# - Here and in every exercise, leave the arguments unchanged.
#
# For example, `build_vocab([["b", "c"], ["c", "a"]], ["<pad>"])` is `{"<pad>": 0, "c": 1, "a": 2, "b": 3}`. `Counter` counts things.

# %% exercise="build_vocab"

# %% [markdown]
# ## Exercise 3: `encode`
#
# *About 3 minutes.*
#
# A translation can be any length, so stopping is something that the model must learn. It can, if every sentence ends with `<end>`.
#
# - Return a list of the words' ids, followed by `eos_id`.
# - A word that is not in `vocab` gets `unk_id`.
#
# With the vocabulary above, `["hum", "Chennai", "hain"]` gives `[5, 3, 4, 2]`.

# %% exercise="encode"

# %% [markdown]
# ## Exercise 4: `decode`
#
# *About 5 minutes.*
#
# - Return a list of the tokens before the first `eos_id`, or of all the tokens if there is none.
# - Other specials are returned like any word. The entries of `vocab` may be in any order.
#
# For example, `[5, 3, 4, 2, 0]` gives `["hum", "<unk>", "hain"]`. Notice that nothing can bring Chennai back.

# %% exercise="decode"

# %% [markdown]
# ## Many sentences at once
#
# Training is much faster on a *batch* of sentences than on one at a time. But a tensor is a rectangle, and sentences differ in
# length, so we fill the short ones with `<pad>`. This is *padding*. We call the two axes `(batch, time)`: a row for each sentence, and a column
# for each position. Ours is 3 x 5. In lesson 05 you will meet one of 64 x 512, and make the model ignore its padding.
#
# ![Three sentences as rows of tokens and as rows of ids. The two shorter ones have a pad token after their end token.](figure:tokens.a_padded_batch)
#
# ## Exercise 5: `pad_batch`
#
# *About 5 minutes.*
#
# - `sequences` is a list of lists of ids. Return an int64 tensor with a row for each, in the same order.
# - Fill each row on the right with `pad_id`, to the length of the longest. `pad_id` need not be 0.
#
# For example, `pad_batch([[5, 2], [5, 6, 2]], pad_id=9)` is `[[5, 2, 9], [5, 6, 2]]`.

# %% exercise="pad_batch"

# %% [markdown]
# ## Teacher forcing, and the shift
#
# The decoder writes a translation one token at a time. At each step it reads the source and all that it has written so far,
# and predicts the next token.
#
# ![Four steps. From start the decoder writes hum; from start hum it writes dost; then hain; then end.](figure:tokens.writing_word_by_word)
#
# We could train it the same way, but that has two problems. Each step must wait for the one before. And an untrained model
# writes nonsense, so every later step would practise continuing nonsense.
#
# In training we know the right translation. So we feed the decoder the *true* earlier words, whatever it would have written
# itself. This is *teacher forcing*. Now no step waits for another, and all four can run at once, one at each position.
# The tokens that the positions should predict are the *labels*: here, `hum dost hain <end>`.
#
# **Predict.** Suppose that we gave the decoder those same four labels as its input. How would training go?
#
# <details><summary>Answer</summary>
#
# Too well. Each position would get exactly the token that it must predict, so the model would learn to copy its input.
# Asked for a new translation, it would have nothing to copy.
#
# </details>
#
# ## Exercise 6: `shift_right`
#
# *About 5 minutes.*
#
# Make the decoder's input from the labels. Each position gets one token: the *newest* one that the decoder has read at that step
# of the picture above.
#
# - `labels` is an int64 tensor of shape `(batch, time)`. Return a new one of the same shape and dtype.
# - `bos_id` is the id of `<start>`. Treat padding and `<end>` like any other token.
# - The result is on the same device as `labels`, which may be a GPU. The check can test that without one.
#
# For example, `[[5, 6, 4, 2], [5, 2, 0, 0]]` with `bos_id=1` gives `[[1, 5, 6, 4], [1, 5, 2, 0]]`.

# %% exercise="shift_right"

# %% [markdown]
# That is the "shifted right" of the paper's diagram.
#
# ![The labels hum, dost, hain, end stand above the input start, hum, dost, hain. An arrow leads from each label to the next position's input.](figure:tokens.the_shift)
#
# Follow an arrow: the label of `hum` is still in the input, one position later. Lesson 05 stops the decoder from looking there.
#
# ### Try it
#
# The explorer feeds a trained translator through your `shift_right`. Below that, the same model is *free running*: it reads its own predictions.
#
# **Predict, then try.** Use *Plant a wrong word* to replace the model's prediction at step 1, and press *Next*. In which of the two does the input of step 2 change?
#
# <details><summary>Answer</summary>
#
# Only in free running, where one mistake can spoil the words after it. Teacher forcing feeds the true word, whatever was predicted.
# So in training the model never reads its own mistakes. Lesson 10 measures what that costs.
#
# </details>

# %%
explore_teacher_forcing(shift_right)

# %% [markdown]
# ## Your code on "We are friends"
#
# Here your functions work together, to make the decoder's input and its labels.

# %%
sentences = [tokenize(text) for text in ["hum dost hain", "hum dost nahin hain", "hum khush hain"]]
vocab = build_vocab(sentences, ["<pad>", "<start>", "<end>", "<unk>"])
labels = pad_batch([encode(words, vocab, unk_id=3, eos_id=2) for words in sentences], pad_id=0)
decoder_input = shift_right(labels, bos_id=1)
for given, wanted in zip(decoder_input.tolist(), labels.tolist(), strict=False):
    print(given, "->", wanted, " ".join(decode(wanted, vocab, eos_id=2)))

# %% [markdown]
# The English side has a vocabulary of its own. It is read and never predicted, so it is not shifted, and in this course it
# drops the `<end>`. That leaves three source positions, against the decoder's four.

# %%
english = tokenize("We are friends")
english_vocab = build_vocab([english], ["<pad>", "<start>", "<end>", "<unk>"])
source = encode(english, english_vocab, unk_id=3, eos_id=2)[:-1]
print("The encoder reads", source, "for", english)

# %% [markdown]
# ## Beyond whole words: subwords
#
# No list of words is ever complete. Telugu shows why. "I live in Chennai" is `nenu chennai lo nivasistaanu`, *I Chennai in live*,
# and in its own script `chennai lo` is one word, చెన్నైలో. Every name, with every ending, would need an id of its own.
#
# ![The word friendship as one unknown token, as ten characters, and as the two subwords friend and ship.](figure:tokens.three_ways_to_cut)
#
# Real systems use *subwords*. *Byte-pair encoding* (BPE) starts from single characters, and again and again joins the most common
# pair of neighbours into a new token. Common words become one token, and rare ones stay in pieces. The paper's English and
# German shared about 37,000 such tokens. Here we learn 150 from the course's phrasebook, in lower case.
# `▁` marks the start of a word.

# %%
from translator import phrasebook
from translator.tokenizers import Subwords

subwords = Subwords.learn([s.english for s in phrasebook.sentences("hindi")], fold=True, size=150)
for word in ["friend", "friends", "reader", "friendship", "Madurai"]:
    print(f"{word:12}", [subwords.tokens[index] for index in subwords.encode(word)])

# %% [markdown]
# The phrasebook has none of the last three words, yet none became `<unk>`. The model only ever sees ids, so all that you
# build from here on works with either kind of token.
#
# ## In your own words
#
# In training, the decoder's input and its labels are made from the same sentence. In three or four sentences, say what the
# decoder reads under teacher forcing, why input and labels differ by a shift, and what would go wrong if `<end>` were never a label.

# %% [markdown] role="written" id="why-the-shift"
# Under teacher forcing, the decoder reads the true earlier tokens and not its own predictions, so all positions can train at once.
# Each position must predict the next token, so its input is the label of the position before it, or `<start>` for the first.
# Without the shift, it could copy its own input. If `<end>` were never a label, the model would never learn to predict it, and
# its translations would not stop.
#
# **Rubric.**
#
# - Says that the shift makes each position predict the next token, and not copy its own input.
# - Says that under teacher forcing the decoder reads the true earlier tokens, and not its own predictions.
# - Says that the model would never learn to stop if `<end>` were never a label.

# %% [markdown]
# ## Recap
#
# - Text becomes tokens, and tokens become ids, by a vocabulary whose order never changes.
# - A batch is an int64 tensor of shape `(batch, time)`, padded on the right.
# - Teacher forcing feeds the true earlier words, so the decoder's input is **the labels shifted right**.
# - Subwords spell rare words in pieces.
#
# **In PyTorch,** there is no *tokeniser* to cut text into tokens, but `pad_sequence` pads. Unless told otherwise, it puts time first and fills with 0.

# %%
rows = [torch.tensor([5, 2]), torch.tensor([5, 6, 2])]
torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=9)

# %% [markdown]
# **To hand in:** save this notebook, and submit `01_tokens.ipynb`.
