# %% [markdown] builds="A chat's loss mask, LoRA, and your own fine-tuned SmolLM2" minutes=80
# # 22. Chat
#
# *About 80 minutes. You write `chat_example` and `LoRALinear`, and fine-tune a published model with them. `dpo_loss` goes further.*
#
# ![The Llama, with its input tokens, its attention and its feed-forward network lit.](figure:chat.todays_boxes)
#
# A language model only continues text. This last lesson shows how it comes to answer questions, and then you change how it answers.
# The model is SmolLM2, on your own Llama: a download of 270 MB, unless you have it from lesson 19. With no network,
# the lesson uses a tiny model that knows only animal stories.

# %% role="setup"
import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from autograder import check, hint
from course import begin
from course.fine_tuning_run import FineTuningRun
from decoder_models import language
from decoder_models.language import trivia
from decoder_models.language.chatml import ChatML
from explorers import explore_loss_mask

pieces = begin("22_chat")

# %%
smol = language.load_or_tiny(language.SMOLLM2, pieces)
is_tiny = smol.model.config.d_model < 100
question = "What is the capital of India?"

# %% [markdown]
# ## The problem: text is not a conversation
#
# **Predict, then run.** We give the model our question as plain text. What marks the end of the question, or tells the model that it is its turn?
#
# <details><summary>Answer</summary>
#
# Nothing does. The question could be one line of an exam paper, so the model may write more questions. SmolLM2 stops at once, and gives an empty text.
#
# </details>

# %%
print(repr(smol.generate(question, max_tokens=20)))

# %% [markdown]
# A chat is a list of *messages*. Each has a *role*: `user`, `assistant`, or `system` for instructions that hold in the whole chat. A *chat template* turns that list into one text,
# with special tokens around each message. This layout is called ChatML.

# %%
print(smol.template.render([{"role": "user", "content": question}]))

# %% [markdown]
# The text ends in the assistant's *header*, so its continuation is the reply. We stop when the model writes `<|im_end|>`. SmolLM2's template also adds a
# system message if you give none.
#
# `language.Chat` does all this, on your pieces. The model itself remembers nothing: each prompt holds the whole conversation, and the KV cache saves
# reading it again. Try questions of your own.

# %%
chat = language.Chat(smol, max_tokens=30)
for text in ["What is the capital of Japan?", "And of India?"]:
    print(f"user:      {text}\nassistant: {chat.reply(text)}")

# %% [markdown]
# ## Learning to reply
#
# The template works only because the model was trained on it. Pretraining (lesson 17) gives a *base model*. *Fine-tuning* is more training, on a smaller set.
# When that set holds conversations with good replies, it is called *supervised fine-tuning* (SFT), or *instruction tuning*.
#
# ![Pretraining on any text gives a base model. Supervised fine-tuning on conversations teaches it to answer and stop. Preference tuning on pairs of replies improves the answers.](figure:chat.three_stages)
#
# The loss is still the cross-entropy of the next token. But we want a model that writes replies, and not questions. So all other labels become -100, which the loss
# ignores. This is the *loss mask*. Here the user says "Hi", and the assistant says "Hello!".
#
# ![Twelve inputs above their labels. Only three labels count: Hello, the exclamation mark and the end token. The first stands under the newline of the assistant's header.](figure:chat.the_loss_mask)
#
# If the model gives those three labels the probabilities 0.1, 0.5 and 0.9, the loss is (2.30 + 0.69 + 0.11) / 3 = 1.03. The other nine positions are in neither the sum nor the count.
#
# **Spot the error.** "The user's tokens are masked, so the model cannot see the question."
#
# <details><summary>Answer</summary>
#
# An attention mask (lesson 05) says what may be *read*. A loss mask says what is *scored*. The question is still in the inputs, and every token of the reply attends to it.
#
# </details>
#
# **Predict.** SmolLM2 uses `<|im_end|>` for padding too. Someone hides the padding with `labels[labels == pad_id] = -100`. What goes wrong?
#
# <details><summary>Answer</summary>
#
# Every real end token is hidden too, so nothing teaches the model to stop. Mask by position, and never by id.
#
# </details>
#
# There is one more danger. BPE (lesson 16) can merge the header's newline with the start of a reply, such as indented code. With SmolLM2's tokeniser, these two lines differ:

# %%
header, code = "assistant\n", "    return x"
for name, ids in [("together", smol.encode(header + code)), ("apart", smol.encode(header) + smol.encode(code))]:
    print(f"{name:9}", [smol.decode([token]) for token in ids])

# %% [markdown]
# In a chat, the prompt is encoded before the reply exists, so it always ends in a plain newline. Training must match that.
#
# ## Exercise 1: `chat_example`
#
# *About 20 minutes.*
#
# Turn a conversation into one training example. Each message is a dict with a `"role"` and a `"content"`, and the roles may come in any order.
# `encode` turns plain text into a list of ids, and knows no special tokens.
#
# - Each message, the last one included, becomes: `start_id`, the role, a newline, the content, `end_id`, a newline. Add no message of your own.
# - A role may be any word, and may have several tokens. The content stays as it is, and may be empty. Encode it by itself, so that it never merges with a newline.
# - Return `(inputs, labels)`: two int64 tensors of shape `(time,)`. The inputs are every token but the last.
# - A position's label is the next token, if that is in an assistant's content or is its `end_id`. Every other label is -100.
# - Leave `messages` unchanged.
#
# For example, let `start_id` be 1 and `end_id` 2. Let `encode` give 3 for a newline, 4 for `user`, 5 for `assistant`, 7 for `Hi`, 8 for `Hello` and 9 for `!`. The picture above is then:
#
# | inputs | 1 | 4 | 3 | 7 | 2 | 3 | 1 | 5 | 3 | 8 | 9 | 2 |
# |---|---|---|---|---|---|---|---|---|---|---|---|---|
# | labels | -100 | -100 | -100 | -100 | -100 | -100 | -100 | -100 | 8 | 9 | 2 | -100 |

# %% exercise="chat_example"

# %% [markdown]
# Stuck? Run `hint("chat_example")` in a new cell.
#
# ### Try it
#
# The explorer runs your `chat_example`, and flags each label that breaks a rule. `␣` is a space.
#
# **Predict, then try.** Change the user's message from India to Peru. None of its labels count. Does the mean loss change?
#
# <details><summary>Answer</summary>
#
# Yes. The reply still reads the question, and SmolLM2 now finds that reply less likely. The tiny model knows no capitals, so its loss is high for both.
#
# </details>

# %%
explore_loss_mask(chat_example, model=smol)

# %% [markdown]
# ## LoRA: train a small update
#
# To train a parameter, AdamW needs three more numbers: its gradient and two running means. And each fine-tuned model would be a whole new file. *Low-rank adaptation* (LoRA)
# avoids both costs. It *freezes* a linear layer, so that its weight $W$ never changes, and trains a narrow second path beside it:
#
# $$y = Wx + b + \frac{\alpha}{r}\,U D x$$
#
# ![The input goes through the frozen base layer, and also down to 8 numbers and up again to 576. That update is scaled, and the two results are added.](figure:chat.two_paths)
#
# $D$ (down) narrows the input to $r$ numbers, where $r$ is the *rank*. $U$ (up) widens them again. A 576 x 576 weight has 331,776 numbers. At rank 8, $D$ and $U$ together have 9,216.
# The setting $\alpha$ says how strong the update is. It is divided by $r$ so that a sum of more terms does not make the update larger.
#
# ![SmolLM2 takes 538 MB to chat, 577 MB to train with LoRA, and 2,152 MB to train in full, without the activations.](figure:chat.memory_for_training)
#
# By hand, at rank 1 with $\alpha = 2$: take $x = (1, 2, 3)$ and the matrices below. The base gives (1, 2). Down gives the one number 3, up makes it (1.5, -3), and the scale
# makes that (3, -6). The sum is (4, -4).
#
# ![A column times a row, doubled, gives an update of two rows and three columns. The base weight plus that update is the merged weight.](figure:chat.a_low_rank_update)
#
# Both paths are linear, so after training they can be *merged* into one matrix. Check that it too gives (4, -4). A merged model is as fast as the original.
#
# **Predict.** Training should start from the published model, so the update must start at zero. Why not fill both matrices with zeros?
#
# <details><summary>Answer</summary>
#
# The gradient of $U$ is a product with $Dx$, and that of $D$ is a product with $U$. If both are zero, both gradients are zero for ever. With $D$ random and $U$ zero, the
# update is still zero, but $U$ moves at the first step, and $D$ from the second.
#
# </details>
#
# ## Exercise 2: `LoRALinear`
#
# *About 20 minutes.*
#
# - Keep the given layer as `self.base`, and freeze all of it: a frozen parameter has `requires_grad` false. It may have a bias, or none.
# - `self.down` and `self.up` are `nn.Linear` layers without biases. Pass them `**like`, for the base's device and dtype. There are no other parameters.
# - `down` starts random, and `up` at zero.
# - `forward` follows the formula, for an `x` of shape `(..., inputs)`, which it leaves unchanged. Gradients reach `down` and `up`, and reach `x` through both paths.
# - `merged()` returns a new `nn.Linear` that gives the same outputs, in the same dtype. The LoRA layer stays as it was. `copy.deepcopy` copies a module.

# %% exercise="LoRALinear"

# %% [markdown]
# This function is given. It puts your layer into a model.

# %% given="add_lora"

# %% [markdown]
# ## Fine-tune SmolLM2
#
# We will teach it a new manner: to give every answer as an owl in a story would. `trivia` makes questions by code, from patterns and facts that a language model wrote.
# Its training set asks for capitals, opposites, plurals and sums. Its test set has only other countries, words and numbers, and half of it is other kinds of question, such as colours.

# %%
print(f"{len(trivia.TRAINING)} training questions, and {len(trivia.TEST)} test questions")
for each in next(trivia.batches(steps=1, size=3)):
    print(f"{each.text:36}{each.reply}")

# %% [markdown]
# `chatml.exchange` puts the template's own system message before each question, because a real chat will have it. We pad on the right, where the causal mask
# already hides the padding from the real tokens.

# %%
chatml = ChatML(smol)

def make_batch(exchanges: list[tuple[str, str]]) -> tuple[Tensor, Tensor]:
    chats = [chatml.exchange(text, reply) for text, reply in exchanges]
    inputs, labels = zip(*(chat_example(c, chatml.encode, chatml.start_id, chatml.end_id) for c in chats), strict=True)
    return (pad_sequence(inputs, batch_first=True, padding_value=chatml.end_id),  # (batch, time)
            pad_sequence(labels, batch_first=True, padding_value=-100))  # (batch, time)

# %% tags=["settings"]
LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "gate_proj", "up_proj", "down_proj"]
RANK, ALPHA, BATCH_SIZE = 8, 16, 3
STEPS, RATE = (200, 0.01) if is_tiny else (16, 0.001)  # the tiny model has far more to learn

def new_lora_model() -> tuple[nn.Module, torch.optim.Optimizer]:
    torch.manual_seed(0)
    add_lora(model := copy.deepcopy(smol.model), LAYERS, RANK, ALPHA)  # `smol` stays as it is
    return model, torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])

# %% [markdown]
# That adds 2.4 million parameters to SmolLM2's 135 million. The run takes a minute or two on a laptop, and under 3 GB. `run` only draws and records it.
# If you interrupt it, the cells below say so, and save nothing.

# %% tags=["training"]
if not pieces.grading:  # marking needs no training
    with FineTuningRun(smol, STEPS, ALPHA, chat_example=chat_example, LoRALinear=LoRALinear) as run:
        model, optimizer = new_lora_model()
        run.watch(model)
        for step, questions in enumerate(trivia.batches(STEPS, BATCH_SIZE)):
            optimizer.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
            loss = pieces.accumulate(model, *make_batch([(q.text, q.reply) for q in questions]), BATCH_SIZE)
            optimizer.step()
            run.record(loss)

# %% [markdown]
# **Predict, then run.** SmolLM2 has now seen 48 examples. Will the owl answer kinds of question that it never trained on? Will more of its answers be right?
# The test takes about a minute. It cuts each reply at 20 tokens, and looks for the answer among those.
#
# <details><summary>Answer</summary>
#
# It uses the manner for new kinds of question too, but is right no more often. One run gave these scores, and yours may differ a little:
#
# | | Test loss | In the owl's format | Has the answer |
# |---|---|---|---|
# | Before | 3.82 | 0 of 16 | 8 of 16 |
# | After | 0.30 | 16 of 16 | 8 of 16 |
#
# The loss fell because most tokens of a reply are the format. Some answers became right, and others wrong: that owl gave Jakarta as the capital of Japan. Damage to what a model
# could do before is called *forgetting*. So read the replies, and not only the loss. The tiny model can learn the manner too, but has no facts to give.
#
# </details>

# %%
if not pieces.grading:
    run.test()

# %% [markdown]
# ### Keep it
#
# The matrices $D$ and $U$ alone are called an *adapter*. SmolLM2's takes 10 MB. This saves yours in a new folder, if both your answers passed their checks, the run finished,
# and the test loss fell. `language.load(folder)` loads the published model, and merges the adapter into it.

# %%
if not pieces.grading:
    run.save("my-owl", base="stories-llama" if is_tiny else language.SMOLLM2)

# %% [markdown]
# ## Going further: learning from preferences
#
# It is often easier to choose the better of two replies than to write a good one. *Reinforcement learning from human feedback* (RLHF) trains a second model to predict such choices, and then trains the chat model
# to get high scores from it. *Direct preference optimisation* (DPO) learns from the pairs directly.
#
# A reply's log-probability is the sum of ln(probability) over its tokens. Its *gain* is how much higher that is under the model than under the *reference model*, a frozen copy from before this training.
# So a reply gets no credit just for being short, or likely already. The *margin* is the chosen reply's gain minus the rejected reply's:
#
# | Log-probability | Model | Reference model | Gain |
# |---|---|---|---|
# | Chosen reply | -0.55 | -1.10 | 0.55 |
# | Rejected reply | -1.55 | -1.10 | -0.45 |
#
# $$\text{loss} = -\ln \sigma(\beta \cdot \text{margin}), \qquad \sigma(z) = \frac{1}{1 + e^{-z}}$$
#
# Here the margin is 1, so with $\beta = 1$ the loss is 0.31. $\sigma$ is the sigmoid. With a larger $\beta$, a smaller margin already gives a low loss, which keeps the model nearer to the reference model.
#
# ![The loss falls towards 0 as the margin grows. It is 0.69 at a margin of 0, where training starts, and 0.31 at 1.](figure:chat.the_dpo_curve)
#
# ## Exercise 3: `dpo_loss`
#
# *Going further. About 15 minutes.*
#
# - Both models' logits are `(batch, 2, time, vocab)`. In each pair, reply 0 was chosen and reply 1 rejected.
# - `labels` is `(batch, 2, time)`, and is already shifted. A label of -100 does not count, wherever it is. A reply may have no label that counts: its log-probability is then 0.
# - Return the mean of the pairs' losses, as a tensor with no axes that passes gradients to `logits`. It is on their device, in their dtype or in float32.
# - It stays right when $\beta \cdot \text{margin}$ is -150, where the sigmoid rounds to 0. Leave the inputs unchanged. You may use anything in PyTorch.
#
# For example, the table comes from replies of one token: logits `[1, 0, 0]` for both, reference logits `[0, 0, 0]`, and the labels 0 and 1. With `beta=1`, the loss is 0.31.

# %% exercise="dpo_loss"

# %% [markdown]
# Suppose that someone chose the owl's reply over a plain one. The published model is the reference model. Against itself it has a margin of 0, and your fine-tuned model should do better.

# %%
if not pieces.grading and run.losses:
    inputs, labels = make_batch([(question, '"New Delhi," said the owl.'), (question, "It is New Delhi.")])
    with torch.no_grad():
        published, tuned = smol.model(inputs)[None], run.tuned.model(inputs)[None]  # (1, 2, time, vocab)
    print(f"published:  {dpo_loss(published, published, labels[None]):.2f}")
    print(f"fine-tuned: {dpo_loss(tuned, published, labels[None]):.2f}")

# %% [markdown]
# ## In your own words
#
# A friend fine-tunes a base model on conversations, and sets every label that equals the padding id to -100. That id is also the end token. They mask nothing else.
# In three or four sentences: what will go wrong in a chat, what is trained that should not be, and which labels should count?

# %% [markdown] role="written" id="which-labels-count"
# The end token is never a label, so the model does not learn to stop, and its replies run on until they are cut. The headers and the user's and
# system's messages are all labels, so part of the training teaches it to write those too. Only the tokens of the assistant's replies, each with
# its end token, should count. The padding should be masked by its position, and not by its id.
#
# **Rubric.**
#
# - Says that the end token is never trained, so the model does not learn to stop.
# - Says that the user's messages or the headers are trained, though the model should not write them.
# - Says that only the assistant's replies and their end tokens should count.

# %% [markdown]
# ## Recap
#
# - A chat model continues a text in its template. Train it on the same tokens that a chat will give it.
# - The loss mask keeps the assistant's words and their end token. The rest is read, but not scored.
# - LoRA trains $\frac{\alpha}{r} U D$ beside a frozen weight. It starts at zero, and can be merged.
# - DPO raises the chosen reply against the rejected one, measured from a reference model.
#
# **In Hugging Face's libraries,** `tokenizer.apply_chat_template` applies the template. A `transformers` model shifts its `labels` itself, so give it labels that are *not* shifted.
# `peft` calls your `down` and `up` `lora_A` and `lora_B`, and `merge_and_unload` merges them. `trl` has an `SFTTrainer` and a `DPOTrainer`.
#
# ## Take your code with you
#
# Save this notebook. Then, in a terminal in your course's folder, write your answers to one file, and chat on it:
#
# ```sh
# decoder-course export
# decoder-course chat --published HuggingFaceTB/SmolLM2-135M-Instruct --code my_transformer.py
# ```
#
# For your owl, put `--adapter` and its folder in place of `--published` and its name. Then your `LoRALinear` runs too.
#
# Do not trust what it says. With 135 million parameters, it invents facts, fails at simple sums, repeats itself, and knows little but English. It sounds equally sure
# when it is wrong. Those are limits of the weights, and not of your code: far larger models are built from much the same boxes.
#
# This is the end of the course. You began with a dot product, and now a published chat model runs on code that you wrote. Here are three ways to continue:
#
# - Fine-tune on conversations of your own, and write the test set first.
# - Pretrain on a text of your own, with `decoder-course train --text FILE --minutes 2 --out DIR`. Karpathy's *nanochat* and Stanford's course CS336 do this on GPUs, at a larger scale.
# - Read the papers: *LoRA* (2021), *Direct Preference Optimization* (2023), and *The Llama 3 Herd of Models* (2024). You have built much of what they describe.
#
# **To hand in:** save this notebook, and submit `22_chat.ipynb`. The saved adapter is yours to keep, and is not marked.
