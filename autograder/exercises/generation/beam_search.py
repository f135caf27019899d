"""The exercise `beam_search`, judged on models whose probabilities come from a table."""

import math
import random
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from numpy.random import Generator
from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, given, rules, stopped_with
from autograder.checks.editing import edited
from autograder.exercises.common.mistakes import CPU_TENSOR
from autograder.exercises.generation import scripted_models
from autograder.exercises.generation.scripted_models import Ids, ScriptedModel, Specials

USUAL, UNUSUAL = Specials(), Specials(bos_id=2, eos_id=0, pad_id=1)
WORDS, VOCAB = (3, 4, 5, 6), 7
# Sources are drawn from a short list, so that a test can show that none leads to a near tie.
SOURCES = [[word] for word in WORDS] + [[first, second] for first in WORDS for second in WORDS]


class LessonModel(ScriptedModel):
    """The lesson's worked example, with A as 3 and B as 4."""

    def next_logits(self, sentence: Ids, prefix: Ids) -> list[float]:
        table: dict[Ids, tuple[float, ...]] = {
            (): (0.1, 0.5, 0.4),
            (3,): (0.4, 0.35, 0.25),
            (4,): (0.9, 0.06, 0.04),
        }
        end_a_b = table.get(prefix[1:], (0.7, 0.2, 0.1))
        return [-30.0, -31.0, *(math.log(p) + prefix[-1] for p in end_a_b)]


class TableModel(ScriptedModel):
    """Logits that look random, but are always the same for one source and one prefix."""

    def next_logits(self, sentence: Ids, prefix: Ids) -> list[float]:
        return arbitrary_logits(sentence, prefix, self.ids)


class NeverEndingModel(TableModel):
    """Never says EOS."""

    def next_logits(self, sentence: Ids, prefix: Ids) -> list[float]:
        logits = list(super().next_logits(sentence, prefix))
        logits[self.ids.eos_id] = -40.0
        return logits


@lru_cache(maxsize=20_000)
def arbitrary_logits(sentence: Ids, prefix: Ids, ids: Specials) -> list[float]:
    draw = random.Random(f"{sentence}{prefix}").random
    offset = 6 * draw()  # which softmax removes, and a sum of raw logits does not
    logits = [offset + 5 * draw() for _ in range(VOCAB)]
    logits[ids.pad_id], logits[ids.bos_id] = -30.0, -31.0
    return logits


def judged(beam_search: Callable[..., Any], **arguments: Any) -> Any:
    """The result, with scores of any float dtype."""
    result = beam_search(*arguments.values())
    match result:
        case (tokens, Tensor() as scores) if scores.is_floating_point():
            return tokens, scores.float()
    return result


def searching(
    title: str,
    source: list[list[int]] | int,
    width: int,
    alpha: float,
    max_length: int = 5,
    model: type[ScriptedModel] = TableModel,
    ids: Specials = USUAL,
) -> Case:
    """`source` is written out, or is a number of sentences to draw."""

    def drawn(rows: int) -> Drawn:
        def make(rng: Generator) -> Tensor:
            chosen = [SOURCES[index] for index in rng.choice(len(SOURCES), rows)]
            return reference.pad_batch(
                [[*chosen[0], *[ids.pad_id] * 2][:2], *chosen[1:]], ids.pad_id
            )

        return Drawn(make, {"batch": rows, "source": 2})

    return Case(
        title,
        call=judged,
        model=Drawn(lambda _: model(ids, 5 if model is LessonModel else VOCAB).eval()),
        source=drawn(source) if isinstance(source, int) else given(source, "batch", "source"),
        **asdict(ids),
        max_length=max_length,
        width=width,
        alpha=alpha,
    )


def wrong_steps(edits: dict[str, str], outer: dict[str, str] | None = None) -> Any:
    """`beam_search`, on top of an edited `beam_steps`."""
    steps = edited(reference.beam_steps, edits)
    return edited(reference.beam_search, outer or {}, beam_steps=steps)


def scored_by(formula: str) -> dict[str, str]:
    return {"h.score(alpha)": formula.replace("LENGTH", "len(h.tokens)")}


EXAMPLE = "the lesson's worked example, where A is 3 and B is 4"
any_sentence = searching("any sentence", 1, width=3, alpha=0.0)
any_batch = searching("a batch, with other special ids", 3, 2, 0.6, max_length=4, ids=UNUSUAL)
STILL_LIVE, ALL_ENDED = "live = [h for h in kept if h.tokens[-1] != eos_id]", "if not live:"
PLACES, LOG_PROBS = "width - len(ended)", ".log_softmax(dim=-1)"
LEADER = "max(ended + live, key=lambda h: h.log_prob)"
HAS_ENDED = "[h for h in beam if h.tokens[-1] == eos_id]"

exercise = Exercise(
    "11_generation",
    reference.beam_search,
    returns=("the tokens", "the scores"),
    helpers=[reference.beam_steps],
    checks={
        "search": [
            searching(EXAMPLE, [[3]], width=2, alpha=0.0, model=LessonModel),
            searching("a beam of one, which is greedy", [[4, 6]], width=1, alpha=0.0),
            searching("the best hypothesis ends before the others", [[5]], width=3, alpha=0.0),
            searching("an ended hypothesis keeps its place", [[4, 6]], width=3, alpha=0.0),
            searching("no hypothesis ever ends", [[6, 3]], 3, 0.0, 3, model=NeverEndingModel),
            any_sentence,
            scripted_models.encodes_once(any_sentence),
            *scripted_models.mode_rules(any_sentence),
        ],
        "length_penalty": [
            searching(EXAMPLE, [[3]], width=2, alpha=1.0, model=LessonModel),
            searching("a longer hypothesis wins", [[3]], width=2, alpha=1.0),
            searching("the leader ends, and is overtaken", [[6, 6]], width=2, alpha=1.0),
            searching("a hypothesis that was cut short wins", [[4, 5]], 3, 1.0, max_length=3),
            searching("any sentence, with a strong penalty", 1, width=3, alpha=1.5),
        ],
        "batch": [
            searching("two sentences", [[3, 5], [5, 0]], width=2, alpha=0.0),
            any_batch,
            rules.sentences_stay_apart(
                searching("two sentences", 2, 2, 0.0, 3, model=NeverEndingModel)
            ),
            rules.KeepsInputs(any_batch),
            rules.KeepsNoState(any_batch),
            rules.FollowsDevice(any_batch),
        ],
    },
    hints=(
        "Do one sentence at a time, with plain Python lists. Follow the worked example on paper, "
        "and note what you need to remember about each hypothesis.",
        "Keep two lists of (tokens, log-probability): `live`, which starts with one empty "
        "hypothesis, and `ended`. Each step makes a new `live` out of the old one.",
        "For each live hypothesis, decode BOS and its tokens, and take `log_softmax` at the last "
        "position. List every extension, sort, and keep `width - len(ended)`. At the end, take "
        "the `max` of both lists by score. `pad_batch` joins the winners.",
    ),
    mistakes=[
        Mistake(
            "beam-extends-finished",
            "You go on extending a hypothesis after its EOS.",
            "Move it to a list of ended ones, where it stays as it is.",
            code=[
                wrong_steps({STILL_LIVE: "live = kept", PLACES: "width"}),
                wrong_steps({STILL_LIVE: "live = kept", PLACES: "width", "ended + kept": "kept"}),
                wrong_steps(
                    {
                        STILL_LIVE: "live = kept",
                        PLACES: "width",
                        "ended + kept": "kept",
                        ALL_ENDED: "if all(h.tokens[-1] == eos_id for h in live):",
                    }
                ),
            ],
        ),
        Mistake(
            "beam-drops-finished",
            "A hypothesis that ends before the others is lost, even when it is the best.",
            "Keep the ended ones in a list of their own, and let them compete at the end.",
            code=[
                wrong_steps({"ended + kept": "kept"}),
                wrong_steps({"ended + kept": "kept", PLACES: "width"}),
            ],
        ),
        Mistake(
            "beam-sums-raw-logits",
            "You add up raw logits. Each step's logits have an arbitrary offset, so their sums "
            "cannot be compared between hypotheses.",
            "Take `log_softmax` first.",
            code=[wrong_steps({LOG_PROBS: ""})],
        ),
        Mistake(
            "beam-sums-probabilities",
            "You add up probabilities. A sentence's probability is their product, so it is their "
            "logarithms that add.",
            "Use `log_softmax`, and not `softmax`.",
            code=[wrong_steps({LOG_PROBS: ".softmax(dim=-1)"})],
        ),
        Mistake(
            "beam-forgets-earlier-steps",
            "You rank a hypothesis by its newest token alone.",
            "Add that token's log-probability to the total so far.",
            code=[wrong_steps({"h.log_prob + value": "value"})],
        ),
        Mistake(
            "beam-identical-starts",
            "Your search gives what greedy decoding gives. If it starts from `width` copies of "
            "BOS, they all choose the same token, and stay copies to the end.",
            "Start from one hypothesis, and offer more than one extension of each.",
            code=[wrong_steps({"[Hypothesis([], 0.0)]": "[Hypothesis([], 0.0)] * width"})],
        ),
        Mistake(
            "beam-never-narrows",
            "You refill the beam to `width` after a hypothesis ends. Some libraries do; by this "
            "lesson's rule, an ended hypothesis keeps its place.",
            "Keep `width` minus the number that have ended.",
            code=[
                wrong_steps({PLACES: "width"}),
                wrong_steps({PLACES: "width", ALL_ENDED: "if len(ended) >= width:"}),
            ],
        ),
        Mistake(
            "beam-stops-at-first-eos",
            "You stop while some hypotheses are still live. One of them could yet win.",
            "Go on until all have ended, or until `max_length`.",
            code=[
                wrong_steps({ALL_ENDED: "if kept[0].tokens[-1] == eos_id:"}),
                wrong_steps({ALL_ENDED: f"if {LEADER}.tokens[-1] == eos_id:"}),
                wrong_steps({ALL_ENDED: "if ended:"}),
                wrong_steps({ALL_ENDED: "if ended:"}, {"max(beam,": f"max({HAS_ENDED} or beam,"}),
            ],
        ),
        Mistake(
            "beam-length-off-by-one",
            "The length in your penalty is off by one. It counts EOS, and does not count BOS.",
            "Use the number of tokens that you return for that hypothesis.",
            code=[
                scored_by("h.log_prob / (LENGTH + 1) ** alpha"),
                scored_by("h.log_prob / max(1, LENGTH - 1) ** alpha"),
                scored_by("h.log_prob / max(1, LENGTH - (eos_id in h.tokens)) ** alpha"),
            ],
        ),
        Mistake(
            "beam-penalty-missing",
            "The length penalty is missing from your choice of winner, or from the score that "
            "you return.",
            "Both use log-probability / length ** alpha.",
            code=[
                scored_by("h.log_prob"),
                {"[h.score(alpha) for": "[h.log_prob for"},
                {"h: h.score(alpha)": "h: h.log_prob"},
            ],
        ),
        Mistake(
            "beam-other-penalty",
            "Your length penalty is not this lesson's.",
            "Divide the log-probability by length ** alpha.",
            code=[
                scored_by("h.log_prob / ((5 + LENGTH) / 6) ** alpha"),
                scored_by("h.log_prob * LENGTH ** alpha"),
                scored_by("h.log_prob / LENGTH"),
            ],
        ),
        Mistake(
            "beam-crashes-without-eos",
            "You choose only among hypotheses that said EOS, and there may be none. Those that "
            "`max_length` cuts short compete too.",
            "After the loop, choose among the ended and the live ones together.",
            code=[
                {"max(beam,": f"max({HAS_ENDED},"},
                {"max(beam,": f"max({HAS_ENDED} or beam,"},
            ],
            sign=lambda failure: (
                isinstance(failure.arguments["model"], NeverEndingModel)
                and failure.outcome.stopped.startswith(("IndexError", "ValueError"))
            ),
        ),
        Mistake(
            "beam-memory-tiled-wrongly",
            "In a batch, some hypotheses read another sentence's memory.",
            "Give each sentence its own row of memory and of source. If you search all at once, "
            "note that `repeat` gives a b a b, and `repeat_interleave` gives a a b b.",
            code=[
                {"source.split(1)": "[source[:1]] * len(source)"},
                wrong_steps(
                    {".repeat(rows, 1, 1)": "[:rows]", ".repeat(rows, 1)": "[:rows]"},
                    {"source.split(1)": "source.repeat(width, 1).split(width)"},
                ),
            ],
        ),
        scripted_models.BOS_IN_RESULT.with_code({"[h.tokens for": "[[bos_id, *h.tokens] for"}),
        scripted_models.PADS_WITH_ZERO.with_code({"winners], pad_id)": "winners], 0)"}),
        Mistake(
            "beam-parent-true-division",
            "You index with something that is not a whole number.",
            "If you find an extension's parent by dividing by the vocabulary's size, use `//`: "
            "`/` gives a float.",
            code=[wrong_steps({"best.indices[row]": "best.indices[torch.tensor(row) / 1]"})],
            sign=stopped_with(
                "used as indices must be|indices must be integers.* not float|only integer tensors"
            ),
            sign_is_proof=True,
        ),
        CPU_TENSOR.with_code(
            wrong_steps({", device=source.device": ""}),
            {".to(source.device)": ""},
            hint="The prefixes, and both results, belong on `source.device`.",
        ),
        *scripted_models.MODE_MISTAKES,
    ],
)
