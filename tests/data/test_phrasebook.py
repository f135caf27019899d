"""The expected sentences are model-written, like the grammar that they check."""

import re
from collections import Counter
from itertools import product
from random import Random

import pytest

from translator import phrasebook
from translator.phrasebook import english, normalise, patterns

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
Where is my book?|meri kitaab kahan hai|naa pustakam ekkada undhi
I like my mother|mujhe apni maa pasand hain|naaku maa amma ante ishtam
The tea is good|chai achchhi hai|tea baagaa undhi
The milk is not here|doodh yahan nahin hai|paalu ikkada levu
I don't live in Delhi|main dilli mein nahin rahta hoon|nenu delhi lo nivasinchanu
She reads her book|vah apni kitaab padhti hai|aame tana pustakam chadhuvutundhi
She reads his book|vah uski kitaab padhti hai|aame atani pustakam chadhuvutundhi
You are my brother|aap mere bhai hain|meeru maa tammudu
Is she your mother?|kya vah aapki maa hain|aame mee ammaa
Our students ate|hamaare chhatron ne khaaya|maa vidhyaarthulu tinnaaru
I spoke to him|maine usse baat ki|nenu atani tho maatlaadaanu
Did you like the story?|kya aapko kahaani pasand aayi|meeku katha nachchindhaa
Don't you like tea?|kya aapko chai pasand nahin hai|meeku tea ishtam ledhaa
We like to read|hamein padhna pasand hai|maaku chadhavadam ishtam
I like mango juice|mujhe aam ka juice pasand hai|naaku maamidipandu juice ishtam
I am going to work|main kaam par jaa raha hoon|nenu paniki veltunnaanu
I am going to work in Pune|main pune mein kaam karunga|nenu pune lo pani chestaanu
Tomorrow, we go home|hum kal ghar jaaenge|memu repu intiki veltaamu
Don't go there|vahan mat jaaiye|akkadiki vellakandi
Is there a school here?|kya yahan school hai|ikkada badi undhaa
What are you doing?|aap kya kar rahe hain|meeru emi chestunnaaru
She is good at Tamil|vah tamil mein achchhi hai|aameku tamilam baagaa vachchu
""".strip().splitlines()


@pytest.mark.parametrize("row", EXPECTED)
def test_order_and_agreement(row):
    text, *translations = row.split("|")
    assert [phrasebook.look_up(text, name).roman for name in ("hindi", "telugu")] == translations


def test_native_script():
    assert phrasebook.look_up("We are friends", "hindi").native == "हम दोस्त हैं"
    assert phrasebook.look_up("I live in Chennai", "telugu").native == "నేను చెన్నైలో నివసిస్తాను"
    assert phrasebook.look_up("Are we friends?", "telugu").native == "మేము స్నేహితులమా"
    assert phrasebook.look_up("Is she a mother?", "telugu").native == "ఆమె అమ్మా"
    assert phrasebook.to_native("hum <unk> hain", "Hindi") == "हम <unk> हैं"


@pytest.mark.parametrize(("language", "script"), [("hindi", "ऀ-ॿ"), ("telugu", "ఀ-౿")])
def test_each_romanised_word_has_one_native_spelling(language, script):
    for sentence in phrasebook.sentences(language):
        assert re.fullmatch("[a-z ]+", sentence.roman)
        assert re.fullmatch(f"[{script} ]+", sentence.native)
        assert phrasebook.to_native(sentence.roman, language) == sentence.native


def test_no_english_sentence_is_there_twice():
    texts = [normalise(sentence.english) for sentence in phrasebook.sentences("hindi")]
    assert len(set(texts)) == len(texts) == 20_000


@each_language
def test_the_parser_finds_the_translation_that_a_model_is_taught(language):
    for sentence in phrasebook.sentences(language)[::20]:
        assert phrasebook.look_up(sentence.english, language) == sentence


def test_the_grammar_has_no_word_that_training_lacks():
    rng = Random(1)
    texts = [english.render(patterns.draw(rng)) for _ in range(1000)]
    assert not phrasebook.unknown_words(" ".join(texts))
    for language in phrasebook.LANGUAGES:
        taught = {word for s in phrasebook.split(language)[0] for word in s.roman.split()}
        assert {w for t in texts for w in phrasebook.look_up(t, language).roman.split()} <= taught


@pytest.mark.parametrize(
    "text",
    [
        "She is my brother",
        "We are a doctor",
        "I like me",
        "He drink tea",
        "I ate tomorrow",
        "I drink a book",
        "What do you eat where",
        "you are not not here",
        "do " * 500,
        "",
    ],
)
def test_what_the_grammar_does_not_make_is_not_covered(text):
    assert not phrasebook.covers(text)


@each_language
def test_split_holds_out_sentences_but_no_words(language):
    train, held_out = phrasebook.split(language)
    assert (len(train), len(held_out)) == (18_634, 976)  # as docs/data.md says
    assert {"We are friends", "I live in Chennai"} <= {s.english for s in train}
    seen = Counter(word for sentence in train for word in sentence.roman.split())
    assert all(seen[word] for sentence in held_out for word in sentence.roman.split())
    assert all(phrasebook.gloss(word, language) for word in seen)


def test_just_the_held_out_sentences_have_a_held_out_combination():
    pairs = phrasebook.held_out_combinations()
    forms = [[{word.lower(), *english.VERBS.get(word, ())} for word in pair] for pair in pairs]

    def combinations(sentences):
        words = [set(s.english.lower().rstrip("?").split()) for s in sentences]
        return [{i for i, (a, b) in enumerate(forms) if a & w and b & w} for w in words]

    train, held_out = map(combinations, phrasebook.split("hindi"))
    assert not any(train) and all(held_out)
    assert set().union(*held_out) == set(range(len(pairs)))


def test_a_held_out_sentence_is_more_than_one_word_from_any_in_training():
    train, held_out = phrasebook.split("hindi")
    seen = {s.english.lower().rstrip("?") for s in train}
    edits = [[], *([word] for word in phrasebook.known_words())]
    for sentence in held_out[::5]:
        words = normalise(sentence.english).split()
        for i, other in product(range(len(words) + 1), edits):
            assert " ".join([*words[:i], *other, *words[i + 1 :]]) not in seen
            assert " ".join([*words[:i], *other, *words[i:]]) not in seen


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("  WE’RE  friends!! ", "we are friends"),
        ("I dont like tea.", "i do not like tea"),
        ("She won't go", "she will not go"),
        ('"Where\'s my mother?"', "where is my mother"),
        ("I'll eat", "i will eat"),
        ("There's tea", "there is tea"),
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
