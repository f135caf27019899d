"""The exercise `greedy_decode`, judged on a model that copies its source."""

from dataclasses import asdict

from numpy.random import Generator
from torch import Tensor

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, Trial, given, rules
from autograder.exercises.common.mistakes import CPU_TENSOR
from autograder.exercises.generation import scripted_models
from autograder.exercises.generation.scripted_models import Ids, ScriptedModel, Specials

WORDS, LOST, VOCAB = [4, 5, 6, 7, 8], 9, 11
USUAL, UNUSUAL = Specials(), Specials(bos_id=10, eos_id=0, pad_id=3)


class CopyingModel(ScriptedModel):
    """Says its source, then EOS. After any other prefix it is lost, and says token 9."""

    def next_logits(self, sentence: Ids, prefix: Ids) -> list[float]:
        script = (self.ids.bos_id, *sentence, self.ids.eos_id)
        on_script = prefix == script[: len(prefix)] and len(prefix) < len(script)
        best = script[len(prefix)] if on_script else LOST
        # The best token only just wins, so that drawing at random gives another sentence.
        return [-1.0 if token == best else -1.5 - token / 16 for token in range(VOCAB)]


def copying(
    title: str,
    source: list[list[int]] | Drawn,
    max_length: int = 7,
    ids: Specials = USUAL,
) -> Case:
    return Case(
        f"{title} (the model says its source, then EOS; after any other prefix it says {LOST})",
        model=Drawn(lambda _: CopyingModel(ids, VOCAB).eval()),
        source=source if isinstance(source, Drawn) else given(source, "batch", "source"),
        **asdict(ids),
        max_length=max_length,
    )


def sentences(lengths: list[int], ids: Specials) -> Drawn:
    def make(rng: Generator) -> Tensor:
        return reference.pad_batch([rng.choice(WORDS, n).tolist() for n in lengths], ids.pad_id)

    return Drawn(make, {"batch": len(lengths), "source": max(lengths)})


def stops_when_all_have_ended(trial: Trial) -> bool:
    """With more room, it calls `decode` no more often. How wide each call is, is its own affair."""
    calls = []
    for max_length in (7, 12):
        model = trial.case.draw(0)["model"]
        trial(model=model, max_length=max_length)
        calls.append(len(model.prefix_lengths))
    return calls[0] == calls[1]


any_sentence = copying("other special ids", sentences([3], UNUSUAL), ids=UNUSUAL)
any_batch = copying("padding is 3, EOS is 0", sentences([2, 4, 1], UNUSUAL), ids=UNUSUAL)
LAST = "[:, -1]"
PAD, RESULT = ".masked_fill(ended, pad_id)", "return tokens[:, 1:]"
ENDED, STOP = "ended | (chosen == eos_id)", "ended.all()"

exercise = Exercise(
    "11_generation",
    reference.greedy_decode,
    points={"sentence": 2, "batch": 2},
    checks={
        "sentence": [
            copying("one sentence", [[5, 8, 4]]),
            copying("`max_length` comes before EOS", [[5, 8, 4, 6, 7]], max_length=3),
            copying("EOS is the last token that fits", [[6, 4]], max_length=3),
            copying("room for one token", [[6, 4]], max_length=1),
            copying("a source of one word", [[7]]),
            copying("EOS comes first", [[2, 5]]),
            any_sentence,
            scripted_models.encodes_once(any_sentence),
        ],
        "batch": [
            copying("two rows that end at different steps", [[5, 0, 0], [6, 8, 4]]),
            copying("one row ends, and one is cut", [[7, 4, 4, 6, 5], [8, 0, 0, 0, 0]], 4),
            copying("two rows that end together", sentences([2, 2], USUAL)),
            any_batch,
            rules.Rule(
                "It goes on calling `decode` after every row has ended.",
                any_batch,
                stops_when_all_have_ended,
            ),
            *rules.conventions(any_batch, gradients=False),
        ],
        "eval_mode": [any_sentence, *scripted_models.mode_rules(any_sentence)],
    },
    hints=(
        "Start with one sentence. What is the decoder's first input, and which position of its "
        "output tells you the next token?",
        "Keep a (batch, so far) tensor of tokens, and a True or False for each row: has it ended? "
        "Each step adds one column, in which a row that had already ended gets padding.",
        "Inside `with evaluating(model):`, encode, and make a column of BOS. Then loop: decode, "
        "take the argmax at the last position, pad the ended rows, `torch.cat`, update the flags, "
        "and leave when all are set. Drop the first column at the end.",
    ),
    mistakes=[
        scripted_models.BOS_IN_RESULT.with_code(
            {RESULT: "return tokens"}, {RESULT: "return tokens[:, :max_length]"}
        ),
        Mistake(
            "tokens-kept-after-eos",
            "A row that has ended goes on collecting tokens while it waits for the others.",
            "Remember which rows have ended, and give those `pad_id` from then on.",
            code=[{PAD: ""}, {PAD: "", ENDED: "chosen == eos_id"}],
        ),
        Mistake(
            "stops-on-first-eos",
            "You stop the whole batch when one row ends, so longer rows are cut short.",
            "Go on until every row has ended.",
            code=[{STOP: "ended.any()"}, {STOP: "ended[0]"}, {STOP: "ended[0]", PAD: ""}],
        ),
        Mistake(
            "reads-first-position",
            "You read the logits at position 0, which always predicts the first token.",
            "The next token is predicted at the last position.",
            code=[{LAST: "[:, 0]"}],
        ),
        Mistake(
            "feeds-only-last-token",
            "You give the decoder only the newest token. It remembers nothing between calls, so "
            "it loses the earlier words, and its position too.",
            "Pass the whole prefix, from BOS on, at every step.",
            code=[{"decode(tokens,": "decode(tokens[:, -1:],"}],
        ),
        scripted_models.PADS_WITH_ZERO.with_code({PAD: ".masked_fill(ended, 0)"}),
        Mistake(
            "pads-with-eos",
            "A row that has ended gets more EOS tokens. It should get padding.",
            "Keep the first EOS, and put `pad_id` after it.",
            code=[{PAD: ".masked_fill(ended, eos_id)"}],
        ),
        Mistake(
            "eos-dropped",
            "Your result has lost its EOS. Keep it: it tells a finished row from one that was cut.",
            "Append the chosen token first, and only then mark the row as ended.",
            code=[
                {RESULT: "return tokens.masked_fill(tokens == eos_id, pad_id)[:, 1:]"},
                {RESULT: "return tokens[:, 1 : -1 if ended.all() else None]"},
                {
                    RESULT: "return tokens.masked_fill(tokens == eos_id, pad_id)"
                    "[:, 1 : -1 if ended.all() else None]"
                },
            ],
        ),
        Mistake(
            "ended-rows-forgotten",
            "You look for EOS only in the newest column, so a row that ended earlier counts as "
            "running again.",
            "Once a row has ended, it stays ended: join the old flags and the new with `|`.",
            code=[{ENDED: "chosen == eos_id"}, {STOP: "(chosen == eos_id).all()"}],
        ),
        Mistake(
            "never-stops-early",
            "You run to `max_length` even when every row has ended, or pad the result that far.",
            "Leave the loop as soon as all rows have ended, and return only those columns.",
            code=[
                {STOP: "False"},
                {STOP: "False", PAD: ""},
                {STOP: "False", RESULT: "return tokens[:, 1 : (tokens != pad_id).sum(1).max()]"},
            ],
        ),
        Mistake(
            "max-length-off-by-one",
            "Your limit is off by one. `max_length` counts the tokens of the result, without BOS.",
            "The loop should run at most `max_length` times.",
            code=[{"range(max_length)": f"range(max_length {sign} 1)"} for sign in "-+"],
        ),
        Mistake(
            "length-taken-from-reference",
            "You take the number of steps from the source's length. A translation may be longer "
            "or shorter, and only the model's EOS says when it is over.",
            "Stop at EOS, or after `max_length` tokens.",
            code=[
                {"range(max_length)": "range(source.size(1))"},
                {"range(max_length)": "range(min(max_length, source.size(1)))"},
            ],
        ),
        Mistake(
            "max-length-ignored",
            "`max_length` does not stop your loop. A model that never says EOS would run for ever.",
            "Count the steps, and stop after `max_length` of them.",
            code=[{"range(max_length)": "range(1000)"}],
            sign=lambda failure: failure.outcome.refusal == scripted_models.NEVER_STOPS,
            sign_is_proof=True,
        ),
        Mistake(
            "starts-from-wrong-id",
            "The decoder's first input is not `bos_id`.",
            "Fill the first column with the `bos_id` argument.",
            code=[{"1], bos_id)": f"1], {first})"} for first in ("pad_id", 1)],
        ),
        Mistake(
            "eos-id-fixed",
            "You look for a fixed id, and not for `eos_id`.",
            "Compare the chosen tokens with the `eos_id` argument.",
            code=[{"== eos_id": "== 2"}],
        ),
        Mistake(
            "greedy-samples",
            "You draw the next token at random. Greedy decoding always takes the likeliest.",
            "Take the `argmax` over the vocabulary.",
            code=[{"logits.argmax(dim=-1)": "torch.multinomial(logits.softmax(-1), 1)[:, 0]"}],
        ),
        CPU_TENSOR.with_code(
            {"torch.full_like(source[:, :1],": "torch.full((len(source), 1),"},
            {RESULT: f"{RESULT}.cpu()"},
            hint="Pass `device=source.device` wherever you make one.",
        ),
        *scripted_models.MODE_MISTAKES,
    ],
)
