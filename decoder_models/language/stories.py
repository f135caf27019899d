"""Short animal stories, made by filling in model-written patterns. They need no network.

A story keeps to its animals and its things, so a model must look back to predict them.
"""

import random
import re

WORDS = {
    "animal": "fox owl frog goat crow mouse tiger monkey rabbit turtle parrot camel deer duck bear "
    "cat dog hen lion squirrel",
    "thing": "kite drum hat bell boat basket ball book lamp flute ribbon spoon shell key cup comb",
    "colour": "red blue green yellow white black golden silver brown pink",
    "place": "river hill market garden forest bridge well field lake station school mill",
    "food": "rice bread mangoes berries honey corn plums soup carrots peas",
    "trait": "small clever shy brave sleepy kind young proud quiet busy",
    "mood": "sad worried upset afraid",
    "weather": "cold hot windy rainy sunny foggy",
    "time": "morning evening afternoon night",
    "went": "walked ran hurried wandered went",
}
OPENINGS = [
    "Once there was a {trait} {animal} who lived by the {place}.",
    "A {trait} {animal} had a house near the {place}.",
    "Long ago, a {trait} {animal} lived close to the {place}.",
    "By the {place} there lived a {trait} {animal}.",
]
# A plot is a list of steps, and each step has several wordings. A 2 means another word of a kind.
PLOTS = [
    [
        "The {animal} had a {colour} {thing}.|The {animal} loved its {colour} {thing}.",
        "One {weather} {time}, the {thing} was gone.|One day, the {animal} lost the {thing}.",
        "The {animal} was {mood}, and {went} to the {place2}.|The {animal} looked all over the "
        "{place2}.",
        'There it met a {trait2} {animal2}.|A {trait2} {animal2} came by.|"What is wrong?" asked a '
        "{trait2} {animal2}.",
        '"Have you seen my {colour} {thing}?" asked the {animal}.|"I cannot find my {colour} '
        '{thing}," said the {animal}.',
        '"It is under my {thing2}," said the {animal2}.|"I saw it beside a {thing2}," said the '
        "{animal2}.",
        "The {animal} lifted the {thing2}, and there was the {thing}.|They found the {thing2}, and "
        "then the {thing}.",
    ],
    [
        "One {weather} {time}, the {animal} wanted some {food}.|One day, the {animal} was hungry "
        "for {food}.",
        "It took its {colour} {thing} and {went} to the {place2}.|It {went} to the {place2} with a "
        "{colour} {thing}.",
        "A {trait2} {animal2} was selling {food} and {food2}.|There a {trait2} {animal2} had "
        "{food2} and {food}.",
        '"Will you take my {thing}?" asked the {animal}.|"I have no money, only a {thing}," said '
        "the {animal}.",
        '"Yes, I like {colour} things," said the {animal2}.|"A {colour} {thing} is just what I '
        'need," said the {animal2}.',
        "So the {animal2} got the {thing}, and the {animal} got the {food}.|The {animal} gave the "
        "{thing} to the {animal2}, and ate the {food}.",
    ],
    [
        "Its best friend was a {trait2} {animal2}.|A {trait2} {animal2} lived next door.",
        '"Let us race to the {place2}," said the {animal2}.|"Who can reach the {place2} first?" '
        "asked the {animal2}.",
        "The prize was a {colour} {thing}.|The winner would get a {colour} {thing}.",
        "On the way, the {animal2} stopped to eat some {food}.|Soon the {animal2} saw some {food}, "
        "and stopped.",
        "The {animal} did not stop, and reached the {place2} first.|So the {animal} was first at "
        "the {place2}.",
        '"You have the {thing}, but I had the {food}," said the {animal2}.|The {animal} won the '
        "{colour} {thing}, and the {animal2} finished the {food}.",
    ],
    [
        "One {weather} {time}, the {animal} heard a noise.|One day, someone knocked at the door.",
        "It was a {trait2} {animal2} with a broken {thing}.|Outside stood a {trait2} {animal2}, "
        "who held a broken {thing}.",
        '"I dropped it at the {place2}," said the {animal2}.|"It fell near the {place2}," said the '
        "{animal2}.",
        '"Do not be {mood}," said the {animal}.|"I can help you," said the {animal}.',
        "The {animal} fixed the {thing} and painted it {colour}.|They fixed the {thing} with "
        "{colour} thread.",
        "The {animal2} took the {colour} {thing} back to the {place2}.|The next day, the {animal2} "
        "brought {food} from the {place2}.",
    ],
]
ENDINGS = [
    "Then the {animal} {went2} home to the {place}.",
    "From that day, the {animal} and the {animal2} were friends.",
    "The {animal} and the {animal2} laughed, and sat down by the {place}.",
    "That night, the {trait} {animal} slept well.",
]


def story(rng: random.Random) -> tuple[str, dict[str, str]]:
    """One story, and the words that were chosen for it."""
    words = {}
    for kind, choices in WORDS.items():
        words[kind], words[f"{kind}2"] = rng.sample(choices.split(), 2)
    steps = [OPENINGS, *(step.split("|") for step in rng.choice(PLOTS)), ENDINGS]
    text = " ".join(rng.choice(wordings) for wordings in steps).format(**words)
    return re.sub(r"\b([Aa]) (?=[aeiou])", r"\1n ", text), words


def stories(count: int, seed: int = 0) -> list[str]:
    """Stories of about 400 characters each. The same seed gives the same ones."""
    rng = random.Random(seed)
    return [story(rng)[0] for _ in range(count)]
