"""The shipped models, the tokenisers, and the choice of hardware."""

import subprocess
import sys

import pytest
import torch

import reference
import translator
from decoder_models import hardware
from tests.support.tuned import TINY
from translator.examples import Examples
from translator.searching import by_length
from translator.tokenizers import SPECIALS, UNK_ID, Subwords, Words

TEXTS = ["We are friends.", "Are we friends?", "मैं घर जा रहा हूँ।", "Tom's café", "ఫైల్\u200cను"]


@pytest.fixture(scope="module")
def hindi():
    return translator.load("hindi")


def test_importing_the_package_loads_no_torch():
    code = "import sys, translator; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("language", ["hindi", "telugu"])
def test_a_shipped_model_knows_todays_phrasebook(language):
    shipped, data = translator.load(language), translator.PhrasebookData(language)
    assert type(shipped.model) is reference.Transformer and not shipped.model.training
    assert (shipped.source.tokens, shipped.target.tokens) == (
        data.source.tokens,
        data.target.tokens,
    )
    assert data.accuracy(shipped.model, data.validation) > 0.995
    assert data.accuracy(shipped.model) > 0.985  # docs/translator.md gives 98.9%


@pytest.mark.parametrize(
    ("language", "english", "alignment"),
    [
        ("hindi", "We are friends", {"hum": "we", "dost": "friends", "hain": "are"}),
        ("hindi", "I live in Chennai", {"main": "i", "chennai": "chennai", "rahta": "live"}),
        ("telugu", "I live in Chennai", {"nenu": "i", "chennai": "chennai", "lo": "in"}),
    ],
)
def test_the_last_layers_cross_attention_aligns_words(language, english, alignment):
    shipped, seen = translator.load(language), []
    attend = shipped.model.decoder.layers[-1].cross_attention
    attend.register_forward_hook(lambda module, inputs, outputs: seen.append(outputs[1]))
    (roman,) = shipped.translate([english])
    source, target = shipped.source.encode(english), shipped.target.encode(roman)
    shipped.model(torch.tensor([source]), torch.tensor([[shipped.bos_id, *target[:-1]]]))
    looked_at = [shipped.source.tokens[source[i]] for i in seen[0][0].mean(0).argmax(-1)]
    assert alignment.items() <= dict(zip(roman.split(), looked_at, strict=True)).items()


@pytest.mark.parametrize("beams", [1, 4])
def test_lines_keep_their_places_however_they_are_typed(hindi, beams):
    lines = ["I live in Chennai", "", "WE ARE FRIENDS.", " ", "we " * 500, "We’re  friends!"]
    found = hindi.translate(lines, beams)
    assert found[:4] == ["main chennai mein rahta hoon", "", "hum dost hain", ""]
    assert found[4] and found[5] == "hum dost hain"
    assert hindi.translate([], beams) == []


def test_one_string_is_not_taken_for_a_list_of_letters(hindi):
    with pytest.raises(TypeError, match="list of lines"):
        hindi.translate("We are friends")


def test_groups_fit_their_room():
    assert list(by_length([5, 0, 2, 30, 2, 5], tokens=12)) == [[2, 4], [0, 5], [3]]


def test_practice_batches_have_an_end_on_the_labels_alone():
    data = translator.PhrasebookData("hindi")
    source, labels = next(data.batches(8))
    assert (labels == data.eos_id).sum(1).tolist() == [1] * 8
    assert not (source == data.eos_id).any()
    source, labels = data.batch([("We are friends", "hum dost hain")])
    assert (source.shape, labels.shape) == ((1, 3), (1, 4))


def test_subwords_give_any_script_back():
    pieces = Subwords.learn(TEXTS, fold=False, size=2000)
    assert pieces.tokens[:4] == SPECIALS
    copy = Subwords.from_bytes(pieces.to_bytes(), fold=False)
    assert [copy.decode([1, *pieces.encode(text), 2, 7]) for text in TEXTS] == TEXTS


def test_an_alphabet_may_be_larger_than_the_vocabulary():
    texts = [chr(0x4E00 + i) + chr(0x4E01 + i) for i in range(300)]
    assert UNK_ID not in Subwords.learn(texts, fold=False, size=100).encode("".join(texts))


def test_a_source_ignores_case_quotes_and_the_full_stop_but_not_a_question_mark():
    pieces = Subwords.learn(TEXTS, fold=True, size=100)
    assert pieces.encode("WE are\xa0 friends") == pieces.encode("We are friends.")
    assert pieces.encode("tom’s cafe\u0301") == pieces.encode("Tom's café")
    assert pieces.encode("are we friends") != pieces.encode("are we friends?")
    assert pieces.unknown("we are 朋友") == ["朋友"]


def test_a_special_token_in_the_text_is_only_an_unknown_word(hindi):
    assert hindi.target.encode("<pad> <end>") == [UNK_ID, UNK_ID]


def test_two_vocabularies_of_one_size_do_not_share_a_table():
    words = Words.learn(["a b"], fold=False)
    model = reference.Transformer(TINY.config(words, words))
    assert model.source_embedding.table.weight is not model.target_embedding.table.weight


def test_pairs_that_do_not_fit_are_counted():
    words = Words.learn(["a b"], fold=False)
    examples = Examples.of([("a " * 9, "b"), ("a", "b b"), ("", "b")], words, words, max_length=8)
    assert (examples.left_out, examples.labels.ids.tolist()) == (2, [5, 5, 2])
    with pytest.raises(ValueError, match="not a paragraph"):
        Examples.of([("a", "b " * 9)], words, words, max_length=8)


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_fastest_device_is_chosen(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert hardware.choose_device().type == chosen
    assert hardware.choose_device("CPU").type == "cpu"


@pytest.mark.parametrize(
    ("kind", "native", "dtype"),
    [
        ("AVX512", True, torch.bfloat16),
        ("AVX512", False, torch.float32),
        ("AVX2", False, torch.float32),
    ],
)
def test_bfloat16_is_chosen_only_where_the_processor_has_it(monkeypatch, kind, native, dtype):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: kind)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert hardware.choose_precision(torch.device("cpu")) == dtype
