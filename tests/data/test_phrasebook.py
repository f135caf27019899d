"""The expected sentences are model-written, like the grammar that they check."""

import re
from collections import Counter

import pytest

from translator import phrasebook
from translator.phrasebook import normalise

each_language = pytest.mark.parametrize("language", phrasebook.LANGUAGES)

EXPECTED = """
We are friends|hum dost hain|memu snehitulam
We are not friends|hum dost nahin hain|memu snehitulam kaadhu
Are we friends?|kya hum dost hain|memu snehitulamaa
They are friends|ve dost hain|vaallu snehitulu
She is a teacher|vah shikshika hai|aame upaadhyaayuraalu
She is my friend|vah meri dost hai|aame naa snehituraalu
He is my friend|vah mera dost hai|atanu naa snehitudu
I live in Chennai|main chennai mein rahta hoon|nenu chennai lo nivasistaanu
She lives in Chennai|vah chennai mein rahti hai|aame chennai lo nivasistundhi
Do you live in Delhi?|kya aap dilli mein rahte hain|meeru delhi lo nivasistaaraa
Where do you live?|aap kahan rahte hain|meeru ekkada nivasistaaru
He does not eat fish|vah machhli nahin khaata hai|atanu chepalu tinadu
She does not eat fish|vah machhli nahin khaati hai|aame chepalu tinadhu
He drank tea|usne chai pee|atanu tea taagaadu
She drank water|usne paani piya|aame neellu taagindhi
I read a book|main kitaab padhta hoon|nenu pustakam chadhuvutaanu
I read a book yesterday|maine kal kitaab padhi|nenu ninna pustakam chadhivaanu
We will go to Pune tomorrow|hum kal pune jaaenge|memu repu pune ki veltaamu
My mother went home|meri maa ghar gayin|maa amma intiki vellindhi
The children did not work|bachchon ne kaam nahin kiya|pillalu pani cheyaledhu
I am not eating|main nahin khaa raha hoon|nenu tinadam ledhu
I like tea|mujhe chai pasand hai|naaku tea ishtam
They are not here|ve yahan nahin hain|vaallu ikkada leru
""".strip().splitlines()


@pytest.fixture(scope="module")
def books():
    return [{s.english: s for s in phrasebook.sentences(name)} for name in ("hindi", "telugu")]


@pytest.mark.parametrize("row", EXPECTED)
def test_order_and_agreement(books, row):
    english, *translations = row.split("|")
    assert [book[english].roman for book in books] == translations


def test_native_script(books):
    hindi, telugu = books
    assert hindi["We are friends"].native == "हम दोस्त हैं"
    assert telugu["I live in Chennai"].native == "నేను చెన్నైలో నివసిస్తాను"
    assert telugu["Are we friends?"].native == "మేము స్నేహితులమా"
    assert phrasebook.to_native("hum <unk> hain", "Hindi") == "हम <unk> हैं"


@pytest.mark.parametrize(("language", "script"), [("hindi", "ऀ-ॿ"), ("telugu", "ఀ-౿")])
def test_each_romanised_word_has_one_native_spelling(language, script):
    for sentence in phrasebook.sentences(language):
        assert re.fullmatch("[a-z ]+", sentence.roman)
        assert re.fullmatch(f"[{script} ]+", sentence.native)
        assert phrasebook.to_native(sentence.roman, language) == sentence.native


def test_no_english_sentence_has_two_translations():
    english = [normalise(sentence.english) for sentence in phrasebook.sentences("hindi")]
    assert len(set(english)) == len(english) == 12_732


@each_language
def test_split_holds_out_sentences_but_no_words(language):
    train, held_out = phrasebook.split(language)
    assert 0.09 < len(held_out) / (len(train) + len(held_out)) < 0.11
    assert not {s.english for s in train} & {s.english for s in held_out}
    assert {"We are friends", "I live in Chennai"} <= {s.english for s in train}
    seen = Counter(word for sentence in train for word in sentence.roman.split())
    assert min(seen[word] for sentence in held_out for word in sentence.roman.split()) >= 5
    assert all(phrasebook.gloss(word, language) for word in seen)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("  WE’RE  friends!! ", "we are friends"),
        ("I dont like tea.", "i do not like tea"),
        ("She won't go", "she will not go"),
        ('"Where\'s my mother?"', "where is my mother"),
        ("I'll eat", "i will eat"),
        ("...", ""),
    ],
)
def test_normalise(typed, expected):
    assert normalise(typed) == expected


def test_what_is_outside_the_phrasebook_is_named():
    assert phrasebook.unknown_words("My cat likes Paris, my cat!") == ["cat", "paris"]
    assert phrasebook.covers("do you live in delhi")
    assert not phrasebook.covers("Tea drinks my friend")
    assert phrasebook.gloss("kal", "hindi") == "tomorrow/yesterday"
    with pytest.raises(ValueError, match="hindi and telugu"):
        phrasebook.sentences("french")
