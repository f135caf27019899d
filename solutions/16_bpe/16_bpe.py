# %% [markdown] builds="GPT-2's tokeniser: byte-level BPE, and a streaming decoder" minutes=75
# # 16. Byte-level BPE
#
# *About 75 minutes. You write `train_bpe`, `bpe_encode` and `stream_decode`.*
#
# ![GPT, with its first box lit: the text, as tokens.](figure:bpe.the_model)
#
# Your GPT of lesson 15 reads token ids and predicts token ids. People read and write text. A *tokeniser* turns one into the
# other. In this lesson you build GPT-2's, and at the end your code gives exactly the ids that the real GPT-2 reads.

# %% role="setup"
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from autograder import check, hint
from course import begin
from decoder_models import language
from explorers import explore_bpe
from figures import bars, lines

pieces = begin("16_bpe")

# %% [markdown]
# ## The problem: no list of words is complete
#
# The simplest tokeniser gives an id to each word of its training text. That list is its *vocabulary*. Any other word becomes
# `<unk>`, for "unknown". Let us try it with 40 short animal stories.

# %%
stories = "\n".join(language.stories(40))
known_words = set(stories.split())
for sentence in ["The train left", "The fox slept", "The foxes slept"]:
    print(f"{sentence:16}", [word if word in known_words else "<unk>" for word in sentence.split()])

# %% [markdown]
# The model cannot read `train`, and can never write it. It cannot even see that `foxes` comes from `fox`. More text does not
# solve this: there will always be a new name, a spelling mistake or another language.
#
# ## Every text is bytes
#
# A computer stores text as *bytes*, which are numbers from 0 to 255. The usual rule, *UTF-8*, gives each character from one to
# four of them. Bytes are often written in hexadecimal, from `00` to `FF`. In our pictures, `␣` is a space.
#
# ![The letter a and the space have one byte each, é has two, the Hindi letter ta has three, and the train emoji has four.](figure:bpe.characters_and_bytes)
#
# So a vocabulary of only 256 tokens can spell every text. We keep each token as a Python `bytes` value, such as `b"a"` or
# `b"\xc3"`. `text.encode()` makes bytes, and `data.decode()` makes text again.

# %% given="byte_tokens"

# %% [markdown]
# Here is our sentence in three languages. The Hindi is `tren chali gayi`, word for word *train moved went*. The Telugu is
# `railu bayaluderindi`, *train departed*.

# %%
sentences = {"English": "The train left", "Hindi": "ट्रेन चली गई", "Telugu": "రైలు బయలుదేరింది"}
for name, sentence in sentences.items():
    print(f"{name:8}{len(sentence)} characters, {len(byte_tokens(sentence))} bytes:", byte_tokens(sentence)[:5], "...")

# %% [markdown]
# Nothing is unknown now, but three words have become 14 tokens. A model writes one token at each step, and attention compares
# every token with every earlier one. Long sequences are slow.
#
# *Byte-pair encoding* (BPE) shortens them. It starts from bytes, finds the most common pair of neighbours, and joins that pair
# into a new token. This is a *merge*. After many merges, a common word is one token, and a rare word is still spelt in parts.
#
# ## First, cut the text into chunks
#
# With no limits, BPE would learn separate tokens for `left.`, `left,` and `left!`. So GPT-2 first cuts the text into *chunks*:
# words, numbers and runs of punctuation. **A merge never crosses the border of a chunk.** This step is called *pre-tokenisation*.
#
# ![The text "The train's at 10?!" in six chunks: The, space train, apostrophe s, space at, space 10, and the two marks together.](figure:bpe.chunks_of_a_sentence)
#
# A space belongs to the word after it. Nothing is thrown away, so the chunks join to give the text again. In the pattern below,
# `\p{L}` is a letter of any script, and `\p{N}` a digit or another character for a number.

# %% given="split_chunks"

# %% [markdown]
# ## Four merges by hand
#
# Our whole training text is "train rain trains". Count the pairs of neighbours inside each of its three chunks.
#
# ![The pairs a i, i n and r a stand three times each, t r twice, and three other pairs once.](figure:bpe.the_first_count)
#
# Three pairs are equally common. We need a rule for such a *tie*, or the same sentences in another order could give another
# tokeniser. Our rule: **the smallest pair wins**, which means the first in alphabetical order. So the first merge is `a + i`. We make it in every
# chunk, and then count again.
#
# **Predict.** What is the second merge?
#
# <details><summary>Answer</summary>
#
# `ai + n`. The pairs `r + a` and `i + n` no longer exist. The new pairs `r + ai` and `ai + n` both stand three times, and `ai` comes before `r`.
#
# </details>
#
# ![Four merges, a + i, ai + n, r + ain and t + rain, turn 17 bytes into 6 tokens.](figure:bpe.four_merges)
#
# A merge's place in this list, from 0, is its *rank*. The list is all that training produces. One merge, in one chunk, is
# written for you:

# %% given="merge_pair"

# %% [markdown]
# ## Exercise 1: `train_bpe`
#
# *About 25 minutes.*
#
# - Return a list of the first `count` merges, in order of rank. Each is a tuple of two `bytes` values.
# - Start from the bytes of the chunks that `split_chunks` gives. Pairs never cross chunks.
# - A pair counts at every place where it occurs, in every copy of a chunk. In `zzz`, the pair `z + z` occurs twice.
# - Among the most common pairs, choose the smallest, as Python compares tuples of `bytes`.
# - A pair that occurs only once can be merged too. If no pair is left, return the merges so far.
#
# For example, `train_bpe("papa", 5)` is `[(b"p", b"a"), (b"pa", b"pa")]`. You may use the three functions above, `Counter` and
# `pairwise`. Speed is not checked, but real text repeats its chunks very often, and you can save much work there.

# %% exercise="train_bpe"

# %% [markdown]
# Stuck? Run `hint("train_bpe")` in a new cell. Each call tells you a little more.
#
# Now train on the stories. Nobody tells BPE what a word is, or which words matter. It only counts.

# %%
merges = train_bpe(stories, 20 if pieces.grading else 300)
print("first:", merges[:4])
print("last: ", merges[-4:])

# %% [markdown]
# ## Encoding a new text
#
# Two tables come from the merges. `ranks` gives each pair's rank. `vocab` gives each token's id, which is its row in the model's
# embedding table. So 300 merges make a vocabulary of 256 + 300 = 556 tokens.

# %% given="bpe_tables"

# %% [markdown]
# To *encode* a new text, we count nothing. We start from its bytes, and repeat the merges in the order in which they were learnt.
#
# **Predict.** Another tokeniser has four merges: `a + i`, `t + r`, `tr + a` and `ai + n`, with ranks 0 to 3. What are its tokens for "train"?
#
# <details><summary>Answer</summary>
#
# `tr` and `ain`. The merge of rank 0 uses the `a` first, so `tr + a` never finds its pair.
#
# </details>
#
# **Spot the error.** "Just go from left to right, and always take the longest token of the vocabulary that fits."
#
# <details><summary>Answer</summary>
#
# That gives `tra`, `i` and `n`. They spell the same word, so decoding them shows no fault. But the model has only seen this word as
# `tr` and `ain`. It gets ids that it was not trained on in this order, and there is no error message.
#
# ![By rank, train becomes tr and ain. By longest match, it becomes tra, i and n.](figure:bpe.rank_or_longest)
#
# </details>
#
# ## Exercise 2: `bpe_encode`
#
# *About 15 minutes.*
#
# - Return the ids of the whole text, as one list of `int`.
# - Use the chunks of `split_chunks`. Spaces and line breaks are encoded like everything else.
# - In each chunk, the pair with the lowest rank is merged first, from left to right. A pair's rank is its value in `ranks`, whatever the order of that dict or the ids in `vocab`. A chunk is finished when none of its pairs is in `ranks`.
# - Take every id from `vocab`. In GPT-2, even a single byte's id is not its value.
# - Leave both tables unchanged. The next call may bring other tables.
#
# For example, with the merges `a + i`, `t + r`, `tr + a` and `ai + n`, "train" gives the ids of `b"tr"` and `b"ain"`: `[257, 259]`.

# %% exercise="bpe_encode"

# %% [markdown]
# ### Try it
#
# The explorer trains your `train_bpe` on a few stories. Then it runs your `bpe_encode` with more and more of those merges.
# Press **Next** to make one merge.
#
# **Predict, then try.** Type "The rabbit left". Which needs more tokens, `rabbit` or the shorter `left`?
#
# <details><summary>Answer</summary>
#
# `left`, which is in none of the stories. A word's cost depends on how common it was in the training text, more than on its length.
#
# </details>

# %%
explore_bpe(bpe_encode, train_bpe)

# %% [markdown]
# How many merges are enough? We encode new stories with only the first merges of your list.

# %%
if not pieces.grading:
    new_stories = "\n".join(language.stories(3, seed=1))
    counts = [0, 25, 50, 100, 200, 300]
    lengths = [len(bpe_encode(new_stories, *bpe_tables(merges[:count]))) for count in counts]
    display(lines({"tokens": lengths}, x=counts, x_axis="merges", y_axis="tokens", title="Three new stories"))

# %% [markdown]
# The first merges save the most. Each later one saves less, and still adds a row to the embedding table and a logit to every
# prediction. GPT-2 stopped at 50,000 merges.
#
# ## Decoding, while the model is still writing
#
# For a tokeniser, to *decode* is to join the tokens' bytes and turn them into text. (In lesson 15 the same word meant choosing tokens: the field uses it for both.) But a chat program shows each part of a reply as soon as the model
# has chosen it. This is called *streaming*.
#
# **Predict, then run.** What happens if we decode each token alone?
#
# <details><summary>Answer</summary>
#
# The `é` is destroyed. Its two bytes are in two tokens, and neither is a character. A plain `decode()` raises an error there.
# With `errors="replace"` it gives `�`, the *replacement character* `"\ufffd"`. A test with only English letters would never find this.
#
# </details>

# %%
arriving = [b"caf", b"\xc3", b"\xa9", b"!"]
print("together:  ", b"".join(arriving).decode())
print("each alone:", "".join(token.decode(errors="replace") for token in arriving))

# %% [markdown]
# So the first bytes of a character must wait for the others.
#
# ![Decoded alone, the tokens C3 and A9 give two replacement characters. In a stream, C3 waits, and then both give é.](figure:bpe.a_cut_character)
#
# There are two more difficulties. A model may choose any token, so some bytes never become a character, and waiting does not help.
# And a *special token*, such as GPT-2's `<|endoftext|>`, is a signal and not text. In our tables its bytes are `b""`.
#
# ## Exercise 3: `stream_decode`
#
# *About 20 minutes.*
#
# Write a *generator*: a function that gives its results one at a time, with `yield`. `tokens[i]` holds the bytes of id `i`.
#
# - Yield strings. Joined, they equal all the bytes decoded at once with `errors="replace"`. That also holds if some bytes are
#   bad, or if the ids end inside a character. How you divide the text is your choice, and empty strings are allowed.
# - Be *lazy*. `ids` may be a list, or a generator that can be read only once. Whenever the bytes so far end with a whole
#   character other than `�`, yield all the text so far before you take another id. A bad byte must not delay the text after it.
# - A special token adds nothing, and the text goes on after it.
# - Leave the inputs unchanged, and keep nothing between calls.
#
# For example, the four tokens above may give `"caf"`, `"é"` and `"!"`. You may use anything in Python's standard library.

# %% exercise="stream_decode"

# %% [markdown]
# ## Your code on GPT-2's tables
#
# The next cell downloads GPT-2's tokeniser, once. It is 1.4 MB, and holds no weights. With no network, the lesson goes on with your
# merges from the stories. The code works in the same way then, but the numbers in the text below are GPT-2's.

# %%
try:
    tokenizer = language.fetch_tokenizer(language.GPT2, download=not pieces.grading)
except language.PublishedError as error:
    print(error, "The lesson goes on with your merges from the stories.")
    tokenizer = language.Tokenizer.from_merges(merges)
print(f"{len(tokenizer.ranks):,} merges, and {len(tokenizer):,} tokens")

# %% [markdown]
# GPT-2 has 50,257 tokens: 256 bytes, 50,000 merges and one special token. `tokenizer.encode` uses Hugging Face's `tokenizers`
# library, so we can compare your ids with it.

# %%
for text in ["The train left", "The train left ", "train", "trains", " TRAIN", "12345", "left 🚂\n"]:
    ids = bpe_encode(text, tokenizer.ranks, tokenizer.vocab)
    verdict = "same" if ids == tokenizer.encode(text) else "DIFFERENT"
    print(f"{text!r:18} {verdict}  {ids}", [tokenizer.tokens[index] for index in ids])

# %% [markdown]
# These lines explain some strange habits of language models.
#
# - `train` and `␣train` have different ids. The model must learn that they are the same word.
# - A space at the end of a prompt becomes a token of its own. That is rare in training text, where a space joins the next word.
# - `trains` is `tr` and `ains`, although `train` is a token. Rank decides, and not length.
# - The model gets ids, and not letters or digits. That makes spelling and arithmetic harder for it.
#
# Now send the ids through your decoder. Each `|` marks the end of one string that you yielded.

# %%
ids = bpe_encode("The train left 🚂 ट्रेन चली गई", tokenizer.ranks, tokenizer.vocab)
print("each alone:", "|".join(tokenizer.tokens[index].decode(errors="replace") for index in ids))
print("yours:     ", "|".join(stream_decode(ids, tokenizer.tokens)))

# %% [markdown]
# The commands `decoder-course generate` and `chat` print a model's text in this way. With `--code`, they use your function.
#
# ## What Hindi and Telugu cost
#
# **Predict, then run.** "The train left" is 3 of GPT-2's tokens. How many are the same sentence in Hindi, with 32 bytes, and in Telugu, with 46?
#
# <details><summary>Answer</summary>
#
# Hindi is 20 tokens. Telugu is 46, so not one merge was made. GPT-2 learnt its merges from text that was nearly all English.
#
# </details>

# %%
costs = {name: len(bpe_encode(text, tokenizer.ranks, tokenizer.vocab)) for name, text in sentences.items()}
bars(costs, digits=0, title='Tokens for "The train left"')

# %% [markdown]
# For this sentence, a Telugu speaker waits for 15 times as many steps, and fills the model's context 15 times as fast. Where a
# service charges for each token, they also pay 15 times as much.
#
# The chunks do harm too. Hindi and Telugu write most vowels as signs on a letter, and GPT-2's pattern does not count those signs as letters.
# Press **Hindi** below, and see three words cut into eight chunks. No amount of training could join them. For this reason, many newer tokenisers
# learn from many languages, and some also change the pattern.

# %%
explore_bpe(bpe_encode, train_bpe, model=tokenizer)

# %% [markdown]
# ## In your own words
#
# A friend says: "GPT-2's tokeniser has no unknown token, so it serves every language equally well." In four or five sentences, say
# why it needs no unknown token, why Telugu still needs more tokens than English, and what that costs a user.

# %% [markdown] role="written" id="no-unknown-token-but-not-equal"
# Every text is a sequence of bytes, and all 256 bytes are tokens, so any text can be spelt. But the merges were learnt from
# text that was nearly all English, so they join the pairs that are common in English. Telugu gets almost no merges, and stays
# as single bytes, three for each character. The same meaning then takes many more tokens. So the reply is slower, costs more, and
# less text fits in the model's context.
#
# **Rubric.**
#
# - Says that all 256 bytes are tokens, so any text can be spelt.
# - Says that the merges were learnt from mostly English text, so Telugu stays in bytes or small parts.
# - Names a cost of more tokens: time, money or room in the context.

# %% [markdown]
# ## Recap
#
# - Byte-level BPE starts from the 256 bytes, so no text is unknown.
# - Training merges the most common pair, again and again, inside chunks. Ties need a fixed rule.
# - Encoding repeats the merges **by rank**. A model works only with the tokeniser that it was trained with.
# - A token can end inside a character, so a streaming decoder keeps some bytes waiting.
# - Text that was rare in the tokeniser's training costs more tokens.
#
# **In `transformers`,** these calls do the same work. PyTorch itself has no tokeniser.
#
# | Yours | With `tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")` | Difference |
# |---|---|---|
# | `train_bpe` | `tokenizer.train_new_from_iterator(texts, vocab_size)` | It takes the size of the whole vocabulary, and has its own rule for ties. |
# | `bpe_encode` | `tokenizer.encode(text)` | It turns a special token's name into that token's id. Yours treats the name as ordinary text. |
# | `stream_decode` | `TextStreamer(tokenizer)` | It prints the text, and usually waits for the end of a word. |
#
# Its files show each byte as a visible character, so you will see `Ġtrain` there for `␣train`.

# %% [markdown]
# **To hand in:** save this notebook, and submit `16_bpe.ipynb`.
