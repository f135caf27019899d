"""Every token can be seen, and is written in one way."""

import pytest

from decoder_models import language
from figures.spelling import spelt, spelt_id


@pytest.mark.parametrize(
    ("token", "words"),
    [
        (b" fox", "␣fox"),
        (b".\n\n", r".\n\n"),
        (b"\t\x00", r"\t 00"),
        (b" \xe0\xa4", "␣ E0 A4"),
        ("ट".encode(), "ट"),
        ("ी".encode(), "◌ी"),
    ],
)
def test_a_token_is_spelt_with_visible_signs(token, words):
    assert spelt(token) == words


def test_an_id_is_a_token_or_a_special_or_unused():
    tokenizer = language.load("stories-gpt").tokenizer
    ids = [*tokenizer.encode(" fox<|endoftext|>"), 9999]
    assert [spelt_id(tokenizer, index) for index in ids] == ["␣fox", "<|endoftext|>", "<9999>"]
