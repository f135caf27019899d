"""No wrong translation goes unmarked. The sentences are model-written."""

from random import Random

import pytest

import reference
import translator
from tests.support.tuned import TINY
from translator import Translator, doubt, phrasebook
from translator.doubts import lost_question
from translator.tokenizers import Subwords, Words

EVERYDAY = [
    "Where is my book",
    "I like my mother",
    "The tea is good",
    "I don't live in Delhi",
    "Tomorrow, I’ll go to Pune!",
    "What are you doing?",
    "Drink your milk.",
    "I like coffee",
    "He is eating a mango",
    "My sister likes to read",
]


@pytest.fixture(scope="module", params=phrasebook.LANGUAGES)
def shipped(request):
    model = translator.load(request.param)
    assert model.language == request.param
    return model


def test_everyday_sentences_leave_no_doubt(shipped):
    assert list(map(shipped.doubt, EVERYDAY, shipped.translate(EVERYDAY))) == [""] * len(EVERYDAY)


@pytest.mark.parametrize(
    ("english", "translation", "said"),
    [
        ("I love pizza", "main peeta hoon", '"love", "pizza"'),
        ("Tea drinks my friend", "mera dost chai peeta hai", "never saw this pattern"),
        ("I like my mother's tea", "mujhe apni chai pasand hai", "never saw this pattern"),
        ("We are friends. I live in Chennai.", "hum dost hain", "one at a time"),
        ("I read. Every day.", "main roz padhta hoon", "one at a time"),
        ("You are a doctor?", "aap doctor hain", 'no "?"'),
        ("You are a doctor？", "aap doctor hain", 'no "?"'),
        ("Children, drink milk", "bachche doodh peete hain", "no punctuation"),
        ("We are friends", "hum dost", 'phrasebook\'s "hum dost hain"'),
        ("We are friends", "", "differs"),
        ("We are friends", "memu snehitulam", "differs"),
        ("...", "hum", "no sentence"),
    ],
)
def test_a_doubt_says_which_it_is(english, translation, said):
    assert said in doubt(english, translation, "hindi")


def test_either_script_is_right_and_so_is_nothing_for_nothing():
    assert doubt("WE’RE friends!", "हम दोस्त हैं", "Hindi") == doubt(" ", "", "hindi") == ""


def test_any_change_to_a_right_translation_is_marked(shipped):
    rng = Random(0)
    for sentence in rng.sample(phrasebook.sentences(shipped.language), 50):
        assert shipped.doubt(sentence.english, sentence.roman) == ""
        words = sentence.roman.split()
        place = rng.randrange(len(words))
        words[place] = rng.choice([word for word in shipped.target.tokens if word != words[place]])
        assert "differs" in shipped.doubt(sentence.english, " ".join(words))


def test_an_untrained_model_of_ones_own_is_doubted():
    data = translator.PhrasebookData("hindi")
    own = data.translator(reference.Transformer(data.config()).eval())
    assert "differs" in own.doubt("We are friends", *own.translate(["We are friends"]))


def test_a_model_of_other_pairs_is_not_held_to_the_phrasebook():
    pieces = Subwords.learn(["we are friends"], fold=True, size=50)
    words = Words.learn(["we are friends"], fold=True), Words.learn(["somos amigos"], fold=False)
    for source, target in [(pieces, pieces), words]:
        other = Translator(reference.Transformer(TINY.config(source, target)), source, target)
        assert other.language == other.doubt("We are friends", "somos amigos") == ""
        assert '"朋友"' in other.doubt("We are 朋友", "somos")
        assert "Only the first" in other.doubt("we " * 999, "somos")


@pytest.mark.parametrize(
    ("source", "translation", "writes_marks", "is_doubted"),
    [
        ("You are a doctor?", "आप डॉक्टर हैं।", True, True),
        ('"Are you a doctor?!"', "आप डॉक्टर हैं।", True, True),
        ("You are a doctor?", "aap doctor hain", False, True),
        ("Are you a doctor?", "kya aap doctor hain", False, False),
        ("You are a doctor?", "你是医生吗？", True, False),
        ("You are a doctor.", "आप डॉक्टर हैं।", True, False),
    ],
)
def test_a_question_that_lost_its_mark(source, translation, writes_marks, is_doubted):
    assert bool(lost_question(source, translation, writes_marks)) == is_doubted
