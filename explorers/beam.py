"""A beam search that is run a step at a time, and drawn as a tree above its scores."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor, nn

from explorers.models import Model
from figures import Picture, column
from figures.picture import STAGE_TEXT, STAGE_WIDTH, lines_of_text, placed
from figures.style import MUTED
from figures.svg import number, text_width
from figures.tables import word_table
from figures.trees import stage_tree
from reference.beam import Hypothesis, beam_steps
from translator import Translator

Beam = list[Hypothesis]
LONGEST_TEXT = 560  # units, for a hypothesis in the table


class Search:
    """The beams of one sentence. Each step is run once, when it is first asked for."""

    def __init__(self, model: Model, source: Tensor, width: int, most: int) -> None:
        module: Any = model.twin if model.module is model.twin else _ByForward(model.module).eval()
        specials = Translator.bos_id, Translator.eos_id
        self._start = lambda: beam_steps(module, source, *specials, most, width)
        self._steps: Iterator[Beam] = self._start()
        self._beams: list[Beam] = []

    def first(self, count: int) -> list[Beam]:
        """The beam after each of the first `count` steps, or after all if there are fewer."""
        try:
            while len(self._beams) < count and (beam := next(self._steps, None)):
                self._beams.append(beam)
        except BaseException:  # a search that raised cannot go on
            self._steps, self._beams = self._start(), []
            raise
        return self._beams[:count]


class _ByForward(nn.Module):
    """Lets a search run a student's whole `forward`, as the other views do."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def encode(self, source: Tensor) -> Tensor:
        return source

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        return self.model(source, decoder_input)


def precisely(value: float) -> str:
    """Two decimals, or three significant digits near 0: a sure model's sums are all near 0."""
    if not 0 < abs(value) < 1:
        return number(value)
    return number(value, min(9, 2 - math.floor(math.log10(abs(value)))))


def fraction(hypothesis: Hypothesis, alpha: float) -> str:
    length, score = len(hypothesis.tokens), precisely(hypothesis.score(alpha))
    return f"{precisely(hypothesis.log_prob)} ÷ {length}^{alpha:g} = {score}"


def beam_picture(
    beams: list[Beam], best: Hypothesis, alpha: float, words: Callable[[list[int]], list[str]]
) -> Picture:
    """Every step so far as a tree, and below it what the length penalty does to the last beam."""
    nodes: dict[tuple[int, ...], tuple[str, str]] = {(): ("<start>", "")}
    for hypothesis in (h for beam in beams for h in beam):
        word = words(hypothesis.tokens[-1:])[0]
        nodes[tuple(hypothesis.tokens)] = (word, precisely(hypothesis.log_prob))
    alive = {tuple(h.tokens[:n]) for h in beams[-1] for n in range(len(h.tokens) + 1)}
    tree = stage_tree(
        nodes,
        lit=[tuple(best.tokens[:n]) for n in range(len(best.tokens) + 1)],
        dropped=[path for path in nodes if path not in alive],
        width=STAGE_WIDTH,
    )
    ranked = sorted(beams[-1], key=lambda h: -h.score(alpha))
    scores = word_table(
        [_row(h, alpha, words(h.tokens)) for h in ranked],
        columns=["hypothesis", "log-probability", "length", f"length^{alpha:g}", "score"],
        row_height=28,
        widest=LONGEST_TEXT,
        outlined=[(ranked.index(best), 4)],
        name="scores",
    )
    about = f"After step {len(beams)}. Each number is a summed log-probability. × means dropped."
    heading = lines_of_text([([about], MUTED)])
    return column(heading, placed(tree, STAGE_WIDTH, tree.height), scores, gap=8)


def _row(hypothesis: Hypothesis, alpha: float, words: list[str]) -> list[str]:
    length, text = len(words), " ".join(words)
    while len(words) > 1 and text_width(text, STAGE_TEXT) > LONGEST_TEXT:  # they differ at the end
        words = words[1:]
        text = " ".join(["…", *words])
    score = precisely(hypothesis.score(alpha))
    return [text, precisely(hypothesis.log_prob), str(length), number(length**alpha), score]
