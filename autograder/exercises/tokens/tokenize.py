import re
import string
import unicodedata
from collections.abc import Callable

import reference
from autograder.checks import Case, Drawn, Exercise, Failure, Mistake, rules


def text_of(pieces: str) -> Drawn:
    """Twelve of these words and marks, in any order, some with a space after them."""
    return Drawn(
        lambda rng: "".join(rng.choice(pieces.split()) + rng.choice(["", " "]) for _ in range(12))
    )


def finding(pattern: str) -> Callable[[str], list[str]]:
    """A tokeniser that returns a pattern's matches."""
    return lambda text: re.findall(pattern, text)


def keeps_punctuation_inside_words(text: str) -> list[str]:
    marks = re.escape("".join(c for c in text if unicodedata.category(c).startswith("P")) + ".")
    return re.findall(rf"[^\s{marks}](?:\S*[^\s{marks}])?|\S", text)


def shreds_words(failure: Failure) -> bool:
    """Whether a vowel sign was cut from the letter that it belongs to."""
    return any(unicodedata.category(token[0]).startswith("M") for token in failure.actual)


IS_PUNCTUATION = 'unicodedata.category(c).startswith("P")'
SPACED = 'f" {c} "'
english = Case("any words and marks", text=text_of("We are friends Chennai 42 . , ! ? ' - ( )"))
any_script = Case("several scripts", text=text_of("हम दोस्त हैं నేను ఉంటాను café ₹5 a+b । ¿ “ ” … _"))

exercise = Exercise(
    "01_tokens",
    reference.tokenize,
    checks={
        "punctuation": [
            Case("a short sentence", text="Yes, we are friends!"),
            Case("marks inside words", text="I don't live in Port-Blair."),
            Case("several marks in a row", text='"Friends?!" (Well...)'),
            Case("several kinds of white space", text="  We\tare  friends.\nGood. "),
            Case("numbers", text="Room 101 costs 3.50"),
            Case("no text", text=""),
            english,
            rules.Rule(
                "Joined up again, your tokens are not the text without its white space.",
                english,
                lambda trial: "".join(trial()) == "".join(trial.arguments["text"].split()),
            ),
        ],
        "any_script": [
            Case("Hindi, which ends a sentence with ।", text="हम दोस्त हैं।"),
            Case("Telugu", text="నేను చెన్నైలో ఉంటాను."),
            Case("punctuation beyond ASCII", text="“¿Qué?” — it’s «fine»…"),
            Case("symbols are not punctuation", text="$5 + ₹20 = a+b"),
            Case("_, % and & are punctuation", text="d_model 50% R&D"),
            any_script,
        ],
    },
    hints=(
        "`str.split()` does half of the job. What would the text have to look like for it to do "
        "all of the job?",
        "Go through the text a character at a time, and put a space on each side of every "
        "punctuation mark. Then split.",
        'A character `c` is a mark if `unicodedata.category(c)` starts with "P". Replace each of '
        'those by itself between two spaces, `"".join` the pieces, and call `split()`.',
    ),
    mistakes=[
        Mistake(
            "tokenize-spaces-only",
            "You split only at white space, so a mark stays joined to its word. `friends` and "
            "`friends!` would get unrelated ids.",
            "Put spaces around each mark before you split. A category has two letters, such as "
            '"Po", so ask whether it starts with "P".',
            code=[{SPACED: "c"}, lambda text: text.split(" ")],
        ),
        Mistake(
            "tokenize-shreds-vowel-signs",
            "You cut Hindi and Telugu words apart at their vowel signs. Those signs are neither "
            "letters nor punctuation, so `\\w` and `isalnum` leave them out of the word.",
            "Don't ask what belongs to a word. Ask what is punctuation, and keep the "
            "rest together.",
            code=[finding(r"\w+|[^\w\s]"), finding(r"[^\W_]+|\S")],
            sign=shreds_words,
            sign_is_proof=True,
        ),
        Mistake(
            "tokenize-fixed-list-of-marks",
            "You work from a fixed list of marks, which is not Unicode's. Brackets, curly quotes "
            "and Hindi's full stop are all punctuation, and $ is not.",
            "Unicode knows every mark of every script: ask `unicodedata.category`.",
            code=[
                {IS_PUNCTUATION: f"c in {string.punctuation!r}"},
                {IS_PUNCTUATION: 'c in ".,!?;:"'},
                {IS_PUNCTUATION: f"c.isascii() and {IS_PUNCTUATION}"},
            ],
        ),
        Mistake(
            "tokenize-changes-case",
            "You turn the text into lower case. The tokens should be spelt as they are "
            "in the text.",
            "Leave out `lower()`.",
            code=[{"in text]": "in text.lower()]"}],
        ),
        Mistake(
            "tokenize-splits-at-single-spaces",
            "You split at each single space. That leaves empty tokens, and misses tabs and "
            "new lines.",
            '`split()` with no argument splits at any run of white space, and `split(" '
            '")` does not.',
            code=[{".split()": '.split(" ")'}],
        ),
        Mistake(
            "tokenize-drops-punctuation",
            "You throw the punctuation away. Each mark should be a token: a question mark changes "
            "the translation.",
            "Keep the mark, and separate it from its neighbours.",
            code=[{SPACED: '" "'}, {SPACED: '""'}, finding(r"\w+")],
        ),
        Mistake(
            "tokenize-marks-stay-joined",
            "Some marks stay joined to a neighbour. Every mark is a token of its own, even inside "
            "a word or next to another mark.",
            "Each mark needs a break on both of its sides, wherever it stands.",
            code=[
                {SPACED: 'f" {c}"'},
                {SPACED: 'f"{c} "'},
                finding(r"\w+|[^\w\s]+"),
                keeps_punctuation_inside_words,
            ],
        ),
        Mistake(
            "tokenize-splits-symbols",
            "You split at symbols such as $ and + too. Unicode does not count them as punctuation, "
            "so by this lesson's rule they stay in their word.",
            'Symbols have categories that start with "S". Split only at those that start with "P".',
            code=[{'startswith("P")': 'startswith(("P", "S"))'}],
        ),
        Mistake(
            "tokenize-one-category",
            'You split only at the category "Po". Dashes, brackets and curly quotes have other '
            'categories that start with "P".',
            "Look only at the category's first letter.",
            code=[{'startswith("P")': 'startswith("Po")'}],
        ),
    ],
)
