"""What lessons 02, 08 and 09 say of the shipped translators is so."""

import torch

import reference
import translator
from explorers.tracing import trace


def cross_attention(language, english, roman):
    """Layer 1's weights, (heads, target, source)."""
    trained = translator.load(language)
    source = torch.tensor([trained.source.encode(english)])
    prefix = torch.tensor([[trained.bos_id, *trained.target.encode(roman)]])
    return trace(trained.model, source, prefix)["decoder.layers.1.cross_attention"].outputs[1][0]


def test_the_nearest_words_to_is_do_the_same_job():
    hindi = translator.load("hindi")
    table, tokens = hindi.model.source_embedding.table.weight.detach(), hindi.source.tokens
    nearest = reference.nearest_tokens(table, tokens.index("is"), k=3)
    assert {"are", "am"} <= {tokens[index] for index in nearest}


def test_a_position_looks_at_the_word_that_it_is_about_to_write():
    weights = cross_attention("hindi", "We are friends", "hum dost hain").mean(dim=0)
    assert weights[:2].argmax(dim=-1).tolist() == [0, 2]  # <start> at We, and hum at friends


def test_some_telugu_head_follows_the_english_backwards():
    weights = cross_attention("telugu", "I live in Chennai", "nenu chennai lo nivasistaanu")
    assert [3, 2, 1] in weights[:, 1:4].argmax(dim=-1).tolist()  # Chennai, in, live


def test_without_cross_attention_every_translation_is_the_same_and_in_doubt(run_cells, capsys):
    names = run_cells("08_cross_attention", only=("pieces = begin", "hindi, cut"))
    assert len(set(names["cut"].translate(names["english"]))) == 1
    lines = capsys.readouterr().out.splitlines()[-6:]
    assert not any("phrasebook" in line for line in lines[:3])
    assert all("differs from the phrasebook's" in line for line in lines[3:])


def test_the_last_vectors_are_nonsense_as_ids_and_words_through_the_head(run_cells, capsys):
    names = run_cells("09_stack", only=("pieces = begin", "hindi, words", "class ", "head = Out"))
    assert names["vectors"].size(-1) == 64 < len(names["hindi"].target.tokens) / 2
    assert names["guesses"][:2] != ["hum", "dost"]
    assert capsys.readouterr().out.strip().endswith("hum dost hain <end>")
