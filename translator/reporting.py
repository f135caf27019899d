"""How well a model translates what it has not seen."""

import time

import sacrebleu

from translator.examples import Pairs
from translator.translating import Translator

SCORED_AT_ONCE = 50
SAMPLES = 3


def held_out_report(translator: Translator, pairs: Pairs, deadline: float) -> list[str]:
    """Scores and samples from greedy decoding. Past the deadline, it scores what it has."""
    guesses: list[str] = []
    for start in range(0, len(pairs), SCORED_AT_ONCE):
        guesses += translator.translate(text for text, _ in pairs[start : start + SCORED_AT_ONCE])
        if time.monotonic() > deadline:
            break
    wanted = [target for _, target in pairs[: len(guesses)]]
    score = sacrebleu.corpus_chrf(guesses, [wanted]).score
    exact = sum(map(str.__eq__, guesses, wanted)) / len(guesses)
    samples = [f"  {pairs[i][0]}  ->  {guess}" for i, guess in enumerate(guesses[:SAMPLES])]
    return [f"On {len(guesses):,} held-out pairs: chrF {score:.1f}, {exact:.1%} exact.", *samples]
