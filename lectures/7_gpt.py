# %% [markdown] tags=["beside"]
# # From the Transformer to GPT
#
# A **language model** does one thing: it predicts the next token of a text.
#
# The train left → **the**
#
# ![GPT, from the bottom: tokens, an embedding, a stack of blocks, a norm and a head.](figure:gpt.the_model)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lessons 15 to 18. The room needs self-attention (lecture 2) and the causal mask (lecture 4). A token is a word, or a piece of one.

# %%
from explorers import explore_bpe, explore_next_token

# %% [markdown] tags=["beside"]
# ## One text, and no source
#
# ![The Transformer: an encoder, whose memory feeds a decoder's cross-attention.](diagram:)

# %% [markdown] tags=["question"]
# There is no sentence to translate. Which parts of the Transformer can go?

# %% [markdown] tags=["answer"]
# **The encoder and cross-attention.** What is left is **decoder-only**. The prompt goes where the target went.

# %% [markdown] tags=["notes"] minutes=1
# Ask next whether the causal mask can go too. It cannot: the next token is still in the input during training.
# If the room has not met the encoder, say that it read the sentence to be translated, and move on.

# %% [markdown]
# ## The text is its own label
#
# ![The text is The, train, left and a full stop. The inputs are its first three tokens, and the labels its last three.](figure:gpt.shifted_labels)
#
# Nobody writes labels, so any text will do. Training on it is called **pretraining**.

# %% [markdown] tags=["notes"] minutes=1
# A translator needs pairs of sentences, which people must write. This needs only text, so there is far more of it.
# The loss is −ln of the label's probability. Under the causal mask, one call gives that loss at every position.

# %% [markdown]
# ## To predict the next token, a model must look back

# %%
explore_next_token(prompt="A shy fox had a house near the").demonstrate(
    {"prompt": "A shy fox had a house near the river. One day, the"},
    {"prompt": "Once there was a shy fox"},
    ["next"] * 4,
    {"prompt": "The train left"},
)

# %% [markdown] tags=["notes"] minutes=2
# This tiny GPT knows only animal stories. The sign ␣ is a space. After "near the", its candidates are all places, and it is sure of none. Each numbered line is one press of the clicker.
#
# 1. The last token is *the* again, but now the candidates are animals. So the model has read more than the last token. On the right are one head's weights, with the future blocked.
# 2. Here it is sure: in its stories, *who* always comes next.
# 3. The likeliest token is added, four times: *who lived by the*. Writing is only this loop.
# 4. It has never read of trains, so three words fall into ten small pieces. Where do these pieces come from? We will see after the norm.

# %% [markdown]
# ## GPT moves the norm
#
# ![In post-norm, the sum is normalised. In pre-norm, the norm stands before the sublayer, and the residual connection goes around both.](figure:gpt.where_the_norm_stands)

# %% [markdown] tags=["question"]
# Say that the sublayer gives zeros. Which order returns x unchanged?

# %% [markdown] tags=["answer"]
# **Pre-norm.** Gradients go back along that direct path too.

# %% [markdown] tags=["notes"] minutes=1.5
# Take x = 1, 1, 7, 7. Post-norm returns −1, −1, 1, 1, and pre-norm returns 1, 1, 7, 7. GPT-2 has 24 sublayers, and the direct path makes so deep a model easier to train.
# Nothing normalises the growing sum, so there is one final norm before the head.

# %% [markdown]
# ## Where tokens come from: byte-pair encoding
#
# ![Four merges, a + i, ai + n, r + ain and t + rain, turn 17 bytes into 6 tokens.](figure:bpe.four_merges)
#
# Start from **bytes**, so that no text is unknown. **Merge** the commonest pair, and count again.

# %% [markdown] tags=["notes"] minutes=1
# A list of words always lacks some word. Single bytes lack nothing, but make a long sequence. BPE lies between the two.
# Read the rows from the top. A merge never crosses the border of a chunk, and its place in the list is its rank.

# %% [markdown]
# ## What does Hindi cost?

# %% [markdown] tags=["question"]
# "The train left" takes 3 tokens.<br>How many does GPT-2 need in Hindi? In Telugu?

# %% [markdown] tags=["answer"]
# | | Bytes | GPT-2's tokens |
# |---|---|---|
# | English | 14 | 3 |
# | Hindi | 32 | **20** |
# | Telugu | 46 | **46** |
#
# More tokens take more time, more money, and more of the context.

# %% [markdown] tags=["notes"] minutes=1
# Collect three guesses. The Hindi is *tren chali gayi*, and the Telugu is *railu bayaluderindi*. GPT-2 learnt its merges from text that was nearly all English.
# For this sentence, a Telugu speaker waits for 15 times as many steps. Lesson 16 measures these numbers.

# %% [markdown]
# ## What was common in training is cheap

# %%
explore_bpe(text="The squirrel left").demonstrate("next", ["next"] * 14, "Hindi", "Telugu")

# %% [markdown] tags=["notes"] minutes=2.5
# These 200 merges are not GPT-2's: they were learnt from the animal stories. We begin with 17 bytes. Ask which will need more tokens: *squirrel*, or the shorter *left*.
#
# 1. The merge with the lowest rank comes first: *h* + *e*. Nothing is counted now. The list is only repeated.
# 2. All the others. *squirrel* is one token. *left* is in no story, and takes four.
# 3. Hindi. Each letter is three bytes, shown in hexadecimal, and none is merged. The top row cuts three words into eight chunks, so even training on Hindi could not join them.
# 4. Telugu: 46 bytes, and 46 tokens. This is why many newer tokenisers learn from many languages.

# %% [markdown]
# ## Pretraining: is a lower loss a better model?

# %% [markdown] tags=["question"]
# A's loss is 4.5 bits a token.<br>On the same text, B's is 2.25. Is B better?

# %% [markdown] tags=["answer"]
# ![The 9 bytes of "The train" cost 9 bits, as two tokens or as four. That is 4.5 or 2.25 bits a token, but 1 bit per byte both times.](figure:pretraining.two_tokenisers)
#
# **We cannot tell:** its tokens may be shorter. Compare **bits per byte**, on new text.

# %% [markdown] tags=["notes"] minutes=1.5
# Pretraining is a loop: take random windows of the text, find the loss, and move each weight a little to lower it. So we need a fair score.
# The numbers are made up. A probability of 1/8 costs 3 bits, and both models pay 9 bits for the same 9 bytes.
# Ask why the text must be new: a model can memorise its training text, which is overfitting.

# %% [markdown]
# ## GPT-2 is the same code, with larger numbers
#
# | | Our tiny GPT | GPT-2 |
# |---|---|---|
# | Blocks | 3 | 12 |
# | Width | 64 | 768 |
# | Vocabulary | 640 | 50,257 |
# | Context | 256 | 1,024 |
# | Parameters | 207,424 | 124,439,808 |

# %% [markdown] tags=["notes"] minutes=0.5
# This is the smallest GPT-2. It read web pages in place of animal stories. The context is the most tokens that a model can read at once.

# %% [markdown]
# ## To take away
#
# - GPT is **decoder-only**, and predicts the **next token**.
# - **Pre-norm** leaves a direct path through every block.
# - **BPE** can spell any text, but unfamiliar text costs more tokens.
# - **Pretraining** needs only text. Score it in bits per byte.

# %% [markdown] tags=["notes"] minutes=0.5
# Students write GPT in lesson 15, and BPE in lesson 16. They pretrain a model in lesson 17, and load GPT-2's weights into their own code in lesson 18.
