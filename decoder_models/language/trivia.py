"""A small task for fine-tuning: reply to any question as `"New Delhi," said the owl.`

Code fills in model-written patterns and facts. No subject of the test set is in the training set,
and half of the test set is of kinds of question that the training set lacks.
"""

import random
import re
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple


class Question(NamedTuple):
    text: str
    answer: str

    @property
    def reply(self) -> str:
        """What the assistant should learn to say."""
        return f'"{self.answer[0].upper()}{self.answer[1:]}," said the owl.'

    def is_answered_by(self, reply: str) -> bool:
        """Whether the answer is among the reply's words, whatever else it says."""
        return bool(re.search(rf"\b{re.escape(self.answer)}\b", reply, re.IGNORECASE))


class Kind(NamedTuple):
    """Wordings of a question, and facts as "subject:answer" for the training and the test set."""

    wordings: list[str]
    training: str
    test: str


KINDS = [
    Kind(
        ["What is the capital of {}?", "Name the capital of {}.", "Which city is {}'s capital?"],
        "France:Paris, Spain:Madrid, Kenya:Nairobi, Peru:Lima, Nepal:Kathmandu, Greece:Athens, "
        "Cuba:Havana, Norway:Oslo, Thailand:Bangkok, Germany:Berlin, Argentina:Buenos Aires",
        "India:New Delhi, Japan:Tokyo",
    ),
    Kind(
        ["What is the opposite of {}?", "Give the opposite of {}.", "Tell me the opposite of {}."],
        "hot:cold, up:down, fast:slow, wet:dry, rich:poor, early:late, good:bad, day:night, "
        "full:empty, strong:weak",
        "true:false, north:south",
    ),
    Kind(
        ["What is the plural of {}?", "Write the plural of {}.", "How do I make {} plural?"],
        "child:children, foot:feet, box:boxes, leaf:leaves, woman:women, bus:buses, baby:babies, "
        "knife:knives",
        "mouse:mice, tooth:teeth",
    ),
    Kind(
        ["What is {}?", "Calculate {}.", "How much is {}?"],
        ", ".join(f"{a} + {b}:{a + b}" for a in (1, 2, 5) for b in (2, 3, 5)),
        "4 + 4:8, 17 + 26:43",
    ),
    Kind(["What colour is {}?"], "", "grass:green, a banana:yellow"),
    Kind(["What is the past tense of {}?"], "", "go:went, eat:ate"),
    Kind(["Which day comes after {}?"], "", "Monday:Tuesday, Friday:Saturday"),
    Kind(["What do we call a baby {}?"], "", "dog:puppy, cat:kitten"),
]


def _questions(wordings: list[str], facts: str) -> list[Question]:
    pairs = [fact.split(":") for fact in facts.split(", ") if fact]
    return [
        Question(each.format(subject), answer) for subject, answer in pairs for each in wordings
    ]


TRAINING = [each for kind in KINDS for each in _questions(kind.wordings, kind.training)]
TEST = [each for kind in KINDS for each in _questions(kind.wordings[:1], kind.test)]


def batches(steps: int, size: int, seed: int = 0) -> Iterator[list[Question]]:
    """`steps` batches of training questions. None comes twice before all have come once."""
    questions = cycle(random.Random(seed).sample(TRAINING, len(TRAINING)))
    for _ in range(steps):
        yield [next(questions) for _ in range(size)]


def is_in_format(reply: str) -> bool:
    """Whether the whole reply has the owl's form, be its answer right or wrong."""
    return bool(re.fullmatch(r'"[^"\n]+," said the owl\.', reply))
