"""How well a chat model answers the trivia. The reference makes the batch and the replies."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from decoder_models.language.chatml import ChatML
from decoder_models.language.model import LanguageModel
from decoder_models.language.trivia import Question, is_in_format
from reference import chat_example, generate

MOST_TOKENS = 20  # of a reply
ROWS = 5  # that get a loss at once: SmolLM2's logits take 10 MB a row


class Score(NamedTuple):
    loss: float  # the mean over the tokens of the wanted replies
    replies: list[str]  # greedy. One that was cut short ends in "…".
    in_format: int
    right: int


def score(language_model: LanguageModel, questions: Sequence[Question]) -> Score:
    """Each question is asked as in a new chat, through the model's own template."""
    chatml = ChatML(language_model)
    prompts = [chatml.prompt([{"role": "user", "content": each.text}]) for each in questions]
    written = generate(language_model.model, prompts, MOST_TOKENS, language_model.stop_ids)
    replies = [language_model.decode(ids) + "…" * (len(ids) == MOST_TOKENS) for ids in written]
    right = sum(map(Question.is_answered_by, questions, replies))
    loss = _loss(language_model, chatml, questions)
    return Score(loss, replies, sum(map(is_in_format, replies)), right)


@torch.no_grad()
def _loss(language_model: LanguageModel, chatml: ChatML, questions: Sequence[Question]) -> float:
    chats = [chatml.exchange(each.text, each.reply) for each in questions]
    examples = [chat_example(chat, chatml.encode, chatml.start_id, chatml.end_id) for chat in chats]
    device = language_model.device
    inputs = pad_sequence([ids for ids, _ in examples], batch_first=True).to(device)
    labels = pad_sequence([ids for _, ids in examples], True, padding_value=-100).to(device)
    total = 0.0
    for some_inputs, some_labels in zip(inputs.split(ROWS), labels.split(ROWS), strict=True):
        logits = language_model.model(some_inputs).flatten(0, 1)  # (rows * time, vocab)
        summed = torch.nn.functional.cross_entropy(logits, some_labels.flatten(), reduction="sum")
        total += summed.item()
    return total / int((labels != -100).sum())
