"""What the exercises of lesson 16 share."""

from autograder.checks import Drawn, Mistake

WORDS = ["the", " the", " train", " rain", " trains", " left", " late", " in", " tin"]
AWKWARD = [*WORDS, "'s", "!!", "?!", ".", " 10", "\n", "\r\n", "  ", " café", " चली", " 🚂"]


def text_of(scraps: list[str], count: int) -> Drawn:
    """So many of these, in any order."""
    return Drawn(lambda rng: "".join(scraps[i] for i in rng.integers(len(scraps), size=count)))


NO_CHUNKS = Mistake(
    "bpe-merges-cross-chunks",
    "You treat the whole text as one chunk, so a merge can join the end of a word to what follows.",
    "Call `split_chunks`, and keep each chunk's tokens in a list of their own.",
)
SPLITS_AT_SPACES = Mistake(
    "bpe-spaces-dropped",
    "You cut the text at white space, and lose that white space. A space is a byte like any "
    "other, and it belongs to the word after it.",
    "`str.split` and `str.strip` throw spaces away. `split_chunks` keeps every character.",
)
CHARACTERS = Mistake(
    "bpe-starts-from-characters",
    "You start with one token for each character. It should be one for each byte, and a character "
    "such as é has more than one.",
    "`byte_tokens` gives a chunk's first tokens.",
).with_code({"byte_tokens(chunk)": "[character.encode() for character in chunk]"})
