"""The end of the core course: the student's own pieces alone learn, and translate."""

import random

import pytest
import torch

from autograder.catalogue import exercises
from autograder.checks.watch import NotAllowed, watching
from course import begin, material
from tests.support.notebooks import save, solved
from translator import phrasebook

SPECIALS = ["<pad>", "<start>", "<end>", "<unk>"]
PAD, BOS, EOS, UNK = range(4)
STEPS = 250
RUNNING = {
    "hindi": ("we are friends", "hum dost hain"),
    "telugu": ("i live in chennai", "nenu chennai lo nivasistaanu"),
}


def without_the_reference():
    """Raises NotAllowed if the reference's answer to any exercise runs."""
    return watching(None, [exercise.reference for exercise in exercises().values()], (), False)


def train_and_translate(own, pairs, english, steps):
    """From text to text, as lessons 01 to 11 do it."""
    words = [[own.tokenize(text) for text in pair] for pair in pairs]
    source_vocab, target_vocab = (own.build_vocab(s, SPECIALS) for s in zip(*words, strict=True))

    def source_ids(sentences):
        return own.pad_batch([own.encode(s, source_vocab, UNK, EOS)[:-1] for s in sentences], PAD)

    torch.manual_seed(0)
    sizes = {"layers": 1, "d_model": 64, "heads": 4, "d_ff": 128, "dropout": 0.0}
    model = own.Transformer(own.Config(len(source_vocab), len(target_vocab), PAD, **sizes))
    optimizer = torch.optim.Adam(model.parameters())
    draw = random.Random(0)
    for step in range(1, steps + 1):
        sources, targets = zip(*draw.sample(words, 32), strict=True)
        labels = own.pad_batch([own.encode(t, target_vocab, UNK, EOS) for t in targets], PAD)
        fade = 1 - (step - 1) / steps
        optimizer.param_groups[0]["lr"] = fade * own.learning_rate(step, 64, 150)
        own.train_step(model, optimizer, source_ids(sources), labels, BOS, PAD)
    [ids] = own.greedy_decode(model, source_ids([own.tokenize(english)]), BOS, EOS, PAD, 10)
    return " ".join(own.decode(ids.tolist(), target_vocab, EOS))


def short_pairs(language, leave_out):
    pairs = [(phrasebook.normalise(s.english), s.roman) for s in phrasebook.split(language)[0]]
    return [pair for pair in pairs if len(pair[0].split()) <= 4 and pair[0] != leave_out]


@pytest.mark.slow
def test_the_students_model_translates_both_running_sentences_unseen(tmp_path, monkeypatch):
    for lesson in material.lesson_names()[:12]:
        save(solved(lesson), tmp_path)
    monkeypatch.chdir(tmp_path)
    own = begin("12_speed")
    assert own.from_reference == ()
    for language, (english, translation) in RUNNING.items():
        pairs = short_pairs(language, leave_out=english)
        with without_the_reference():  # watching is slow, and every step runs the same code
            train_and_translate(own, pairs, english, steps=2)
        assert train_and_translate(own, pairs, english, STEPS) == translation


def test_a_piece_from_the_reference_would_be_noticed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotAllowed), without_the_reference():
        train_and_translate(begin("12_speed"), short_pairs("hindi", ""), "we are friends", steps=1)
