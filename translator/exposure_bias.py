"""What one wrong word does to the words that a model writes after it (lesson 10)."""

from collections import Counter
from collections.abc import Sequence

import torch

from reference import Transformer, evaluating
from translator.examples import Pairs
from translator.practice import PhrasebookData
from translator.tokenizers import UNK_ID, words_only

EXTRA_TOKENS = 3  # a continuation may be this much longer than the right one


def missing(wanted: Sequence[int], written: Sequence[int]) -> int:
    """How many wanted tokens were not written. A token in another place is not missing."""
    return (Counter(wanted) - Counter(written)).total()


def later_words_lost(
    model: Transformer, data: PhrasebookData, pairs: Pairs, position: int, wrong: bool
) -> float:
    """The share of the right words after `position` that the model never writes.

    It gets the right words before `position`, which counts from 0. There it gets the right word
    too, or if `wrong` the likeliest other word. Then it goes on by greedy decoding.
    """
    pairs = [pair for pair in pairs if len(data.target.encode(pair[1])) > position + 1]
    device = next(model.parameters()).device
    source, labels = (ids.to(device) for ids in data.batch(pairs))
    start = torch.full_like(labels[:, :1], data.bos_id)
    tokens = torch.cat([start, labels[:, :position]], dim=1)  # (batch, 1 + position)
    with evaluating(model):
        memory = model.encode(source)
        given = labels[:, position, None]  # (batch, 1)
        if wrong:
            logits = model.decode(tokens, memory, source)[:, -1].scatter(1, given, -torch.inf)
            first_word = UNK_ID + 1
            given = logits[:, first_word:].argmax(dim=-1, keepdim=True) + first_word
        tokens = torch.cat([tokens, given], dim=1)
        while tokens.size(1) < labels.size(1) + EXTRA_TOKENS:
            chosen = model.decode(tokens, memory, source)[:, -1:].argmax(dim=-1)  # (batch, 1)
            tokens = torch.cat([tokens, chosen], dim=1)
            if (tokens == data.eos_id).any(dim=1).all():
                break
    wanted = [words_only(row) for row in labels[:, position + 1 :].tolist()]
    # The given word counts as written: the model may only have jumped ahead to it.
    written = [words_only(row) for row in tokens[:, position + 1 :].tolist()]
    return sum(map(missing, wanted, written)) / sum(map(len, wanted))
