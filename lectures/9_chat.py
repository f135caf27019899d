# %% [markdown] tags=["beside"]
# # From a model to a chat
#
# A language model only continues a text, one token at a time.
#
# How do we make it **fast**?<br>
# And how do we make it **answer**?
#
# ![A Llama, with its input tokens, its attention and its feed-forward network lit.](figure:chat.todays_boxes)

# %% [markdown] tags=["notes"] minutes=0.5
# Goes with lessons 21 and 22. The room needs next-token prediction (lecture 7) and the KV cache (lecture 6 or 8). The model gets no new box today.

# %%
from explorers import explore_loss_mask, explore_speculation

# %% [markdown]
# ## Reading takes one call. Writing takes one for each token
#
# ![The first call reads The train left. Each later call reads one new token, and finds the earlier ones in the cache.](figure:fast_inference.prefill_and_decoding)
#
# The **prefill** reads the whole prompt. In **decoding**, the next token is not known yet.

# %% [markdown] tags=["notes"] minutes=1
# Ask who has pasted a long text into a chat program. It reads pages in a moment, and then writes word by word. The next screen says why.

# %% [markdown]
# ## Why is writing slow?

# %% [markdown] tags=["question"]
# Ten tokens in a call need 10 times the arithmetic of one.<br>Must the call take 10 times as long?

# %% [markdown] tags=["answer"]
# ![Fetching the weights takes 27 ms in every call. The arithmetic takes 2.7 ms for 1 token, 27 ms for 10, and 691 ms for 256.](figure:fast_inference.two_limits)
#
# **No.** Every call fetches every weight once. At best, the slower job sets the time.

# %% [markdown] tags=["notes"] minutes=1.5
# These times are calculated, and not measured: 135 million weights of 4 bytes, on a machine that fetches 20 GB and does 100 billion operations a second.
# Decoding is *memory-bound*, and a long prefill is *compute-bound*. So extra tokens in a call are cheap. Ask where to find some. A server takes them from other users, in a batch. One user alone can guess.

# %% [markdown]
# ## Speculation: a cheap draft guesses, and one call checks
#
# ![After The train left, the draft guesses the, city, at. The model chooses the, station. The text gains the station, and the caches keep The train left the.](figure:fast_inference.one_round)

# %% [markdown] tags=["question"]
# Both chose *at*. Why is it not accepted?

# %% [markdown] tags=["answer"]
# The model chose it **after reading *city***, which is not in the text.

# %% [markdown] tags=["notes"] minutes=1.5
# Read the rows from the top. Guesses are accepted up to the first that differs. Then the model's own token is added, so every call gives at least one token.
# Both caches are rolled back, to forget the refused guess.

# %% [markdown]
# ## The draft changes the speed, and never the text

# %%
explore_speculation(prompt="Once there was a shy fox").demonstrate(
    "next", {"guesses": 1}, {"guesses": 3, "drafter": "itself"}
)

# %% [markdown] tags=["notes"] minutes=2
# The tiny GPT guesses for the tiny Llama. In round 1, all three guesses are accepted, and the model adds a bonus token: four tokens from one call. Each numbered line is one press of the clicker.
#
# 1. Round 2. Any place could come next, and the two models choose different ones. The guess is refused, and both caches roll back.
# 2. Only one guess a round, so the model needs more calls. Point at the last two lines: the text is still that of plain decoding.
# 3. The model is its own draft, so every guess is right: 16 tokens from 4 calls. Ask whether that is faster. It is not: the 12 guesses cost a full call each. A draft must be cheap as well as good.

# %% [markdown]
# ## A chat is one text, in a template
#
# ```text
# <|im_start|>user
# What is the capital of India?<|im_end|>
# <|im_start|>assistant
# ```

# %% [markdown] tags=["question"]
# The model continues this text. How do we know when its reply is over?

# %% [markdown] tags=["answer"]
# It writes the **end token**, `<|im_end|>`. It must be trained to do so.

# %% [markdown] tags=["notes"] minutes=1
# Plain text does not say whose turn it is. The template adds special tokens, and ends in the assistant's header, so the continuation is the reply.
# The model remembers nothing: each prompt holds the whole conversation. Training on such texts is supervised fine-tuning.

# %% [markdown]
# ## The loss mask: only the reply is scored

# %%
explore_loss_mask(user="Write about a shy owl.", assistant="Once there was a shy owl").demonstrate(
    {"user": "Tell me a story about the fox and the drum."}, {"before": "exchange"}
)

# %% [markdown] tags=["notes"] minutes=2
# Each label is the next token, as in pretraining. But we want replies, and not questions, so the other labels are −100, which the loss ignores. Seven count, and the last is the end token. Its loss is high, because no story ends so soon.
# Ask whether the model can still see the question. It can: an attention mask says what is read, and a loss mask says what is scored.
#
# 1. A longer question. The same seven labels count.
# 2. An earlier exchange. Its reply counts too, with its own end token. The losses there are high, since this tiny Llama has never been greeted.

# %% [markdown]
# ## LoRA: freeze the weight, and train a narrow path beside it
#
# ![The input goes through the frozen base layer, and also down to 8 numbers and up again to 576. That update is scaled, and the two results are added.](figure:chat.two_paths)
#
# The base has 331,776 numbers. **Down** and **up** together have 9,216.

# %% [markdown] tags=["notes"] minutes=1
# LoRA is low-rank adaptation, and the 8 is its rank. Have the room check the count: 2 × 8 × 576, against 576 × 576.
# Both paths are linear, so after training they merge into one matrix, and the model is as fast as before.

# %% [markdown]
# ## The update must start at zero

# %% [markdown] tags=["question"]
# Training must start from the published model.<br>Why not fill both *down* and *up* with zeros?

# %% [markdown] tags=["answer"]
# | Down | Up | Update | Gets a gradient |
# |---|---|---|---|
# | zeros | zeros | 0 | nothing, ever |
# | **random** | **zeros** | 0 | up, and then both |
#
# Each one's gradient is a product with the other.

# %% [markdown] tags=["notes"] minutes=1
# Give pairs half a minute. If they are stuck, write y = u × d × x with single numbers, and ask for the gradient of u.

# %% [markdown]
# ## Frozen weights save memory
#
# ![SmolLM2 takes 538 MB to chat, 577 MB to train with LoRA, and 2,152 MB to train in full, without the activations.](figure:chat.memory_for_training)
#
# A trained weight needs three more numbers. A frozen one needs none.

# %% [markdown] tags=["notes"] minutes=1
# The three are its gradient, and AdamW's two running means. A short fine-tuning changes how a model answers, and adds little knowledge:
# in lesson 22, SmolLM2 learns to answer like an owl in a story, and is right no more often.

# %% [markdown]
# ## To take away
#
# - **Decoding** waits for the weights, so extra tokens in a call are cheap.
# - **Speculation** checks several guesses in one call, and changes no text.
# - A chat is one text in a **template**. The **loss mask** scores only the replies.
# - **LoRA** trains a small update beside frozen weights.

# %% [markdown] tags=["notes"] minutes=0.5
# Students write batching, tiled attention and speculation in lesson 21. In lesson 22, they write the loss mask and LoRA, and fine-tune SmolLM2 with them.
