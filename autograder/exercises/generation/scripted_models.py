"""Stand-ins for a trained model, whose every choice is known, and the rules for using a model."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from autograder.checks import Case, Mistake, Refusal, Trial, rules
from reference import Config

LONGEST_PREFIX, MOST_CALLS = 24, 300  # far above what any case needs
NEVER_STOPS = "Your loop was still calling `decode` long after `max_length`, so it was stopped."

Ids = tuple[int, ...]


@dataclass(frozen=True)
class Specials:
    bos_id: int = 1
    eos_id: int = 2
    pad_id: int = 0


class ScriptedModel(nn.Module):
    """Each row's logits follow from its own source and prefix, so any batching is fine."""

    def __init__(self, ids: Specials, vocab_size: int) -> None:
        super().__init__()
        self.ids = ids
        self.config = Config(vocab_size, vocab_size, ids.pad_id, max_length=LONGEST_PREFIX)
        # Looking ids up here refuses what a real model would: floats, or another device.
        self.zeros = nn.Parameter(torch.zeros(vocab_size, vocab_size))
        self.sentences_encoded = 0
        self.prefix_lengths: list[int] = []
        self.ran_in_train_mode = self.ran_with_gradients = False

    def next_logits(self, sentence: Ids, prefix: Ids) -> list[float]:
        raise NotImplementedError

    def encode(self, source: Tensor) -> Tensor:
        self._note_call(source, "encode")
        self.sentences_encoded += len(source)
        return nn.functional.embedding(source, self.zeros) + source[..., None]

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        self._note_call(decoder_input, "decode")
        rows, time = decoder_input.shape
        self.prefix_lengths.append(time)
        if time > LONGEST_PREFIX or len(self.prefix_lengths) > MOST_CALLS:
            raise Refusal(NEVER_STOPS)
        zeros = nn.functional.embedding(decoder_input, self.zeros)  # (rows, time, vocab)
        logits = [
            [self.next_logits(sentence, tuple(row[: end + 1])) for end in range(time)]
            for sentence, row in zip(
                self._sentences(memory, source, rows), decoder_input.tolist(), strict=True
            )
        ]
        return zeros + zeros.new_tensor(logits)

    def forward(self, source: Tensor, decoder_input: Tensor) -> Tensor:
        return self.decode(decoder_input, self.encode(source), source)

    def _sentences(self, memory: Tensor, source: Tensor, rows: int) -> list[Ids]:
        """As in a real model, the words come from the memory, and the padding from the source."""
        fits = source.dim() == 2 and memory.shape[1:] == (source.size(1), len(self.zeros))
        if not fits or {len(memory), len(source)} - {1, rows}:
            raise Refusal(
                "`decode(decoder_input, memory, source)` needs a whole row of memory and of source "
                f"for each of its {rows} input rows. It got the shapes {tuple(memory.shape)} and "
                f"{tuple(source.shape)}."
            )
        words = memory[..., 0].masked_fill(source == self.ids.pad_id, -1).expand(rows, -1)
        return [tuple(int(word) for word in row if word >= 0) for row in words.tolist()]

    def _note_call(self, ids: Tensor, method: str) -> None:
        if ids.dim() != 2:
            shape = tuple(ids.shape)
            raise Refusal(f"`{method}` takes ids of shape (batch, time), and was given {shape}.")
        self.ran_in_train_mode |= self.training
        self.ran_with_gradients |= torch.is_grad_enabled()


def afterwards(holds: Callable[..., bool], training: bool = True) -> Callable[[Trial], bool]:
    """A rule's test: `holds(model)`, once the answer has used a model that came in this mode."""

    def test(trial: Trial) -> bool:
        model = trial.arguments["model"].train(training)
        trial()
        return holds(model)

    return test


def encodes_once(case: Case) -> rules.Rule:
    holds = afterwards(lambda model: model.sentences_encoded == case.drawn["source"].axes["batch"])
    return rules.Rule("Each sentence should be encoded once.", case, holds)


def mode_rules(case: Case) -> list[rules.Rule]:
    """Eval mode and no gradients while it runs, and everything as it was afterwards."""
    restored = "The model should end in the mode that it came in."
    return [
        rules.Rule(
            "The model should run in eval mode.",
            case,
            afterwards(lambda model: not model.ran_in_train_mode),
        ),
        rules.Rule(
            "The model should run without gradients.",
            case,
            afterwards(lambda model: not model.ran_with_gradients),
        ),
        rules.Rule(restored, case, afterwards(lambda model: model.training)),
        rules.Rule(restored, case, afterwards(lambda model: not model.training, training=False)),
        rules.Rule(
            "Gradients are still switched off after your function has returned.",
            case,
            afterwards(lambda _: torch.is_grad_enabled()),
        ),
    ]


def breaks(rule_says: str) -> Callable[..., bool]:
    return lambda failure: rule_says in failure.says


MODE_MISTAKES = [
    Mistake(
        "decodes-in-train-mode",
        "The model runs in train mode, so dropout would give another translation each time.",
        "Switch to eval mode before you encode. `with evaluating(model):` does that.",
        sign=breaks("in eval mode"),
        sign_is_proof=True,
    ),
    Mistake(
        "decodes-with-gradients",
        "The model runs with gradients on, so torch keeps a graph that nobody will use.",
        "Encode and decode inside `with evaluating(model):` or `with torch.no_grad():`.",
        sign=breaks("without gradients"),
        sign_is_proof=True,
    ),
    Mistake(
        "mode-not-restored",
        "You leave the model in another mode than the one it came in. That would switch dropout "
        "off, or on, behind the caller's back.",
        "Note `model.training` first and put it back last, as `with evaluating(model):` does.",
        sign=breaks("mode that it came in"),
        sign_is_proof=True,
    ),
    Mistake(
        "encodes-every-step",
        "You encode the source more than once. The memory never changes, so that work is wasted.",
        "Call `model.encode` before the loop, and `model.decode` in it. `model(...)` does both.",
        sign=breaks("encoded once"),
        sign_is_proof=True,
    ),
]
BOS_IN_RESULT = Mistake(
    "bos-in-result",
    "Your result starts with BOS. That is the decoder's cue, and no part of the sentence.",
    "Leave it out when you return.",
)
PADS_WITH_ZERO = Mistake(
    "pads-with-literal-zero",
    "You pad with 0, and not with `pad_id`. In this vocabulary, 0 is another token.",
    "Fill with the `pad_id` argument.",
)
