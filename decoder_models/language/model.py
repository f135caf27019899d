"""A language model with its tokeniser: text in, text out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

import reference
from decoder_models import checkpoint
from decoder_models.checkpoint import Checkpoint
from decoder_models.language.matrices import Int8Matrix, Matrix
from decoder_models.language.stepper import PlainStepper, TextStepper
from decoder_models.language.template import Template
from decoder_models.language.tokenizer import Tokenizer
from decoder_models.language.tuned import GPTStepper, LlamaStepper
from decoder_models.language.writer import Writer
from decoder_models.sampling import Sampling
from decoder_models.weights import as_built_by, rebuild

# Each kind of checkpoint: its model's name among the pieces, and the class of its sizes.
ARCHITECTURES = {"gpt": ("GPT", reference.GPTConfig), "llama": ("Llama", reference.LlamaConfig)}
TUNED = {"gpt": GPTStepper, "llama": LlamaStepper}
MATRICES = {"float32": Matrix, "int8": Int8Matrix}
GREEDY = Sampling()


@dataclass(repr=False)
class LanguageModel:
    """`model` maps (batch, time) ids to logits: the reference's GPT or Llama, or your own."""

    model: Any
    tokenizer: Tokenizer
    stop_ids: list[int] = field(default_factory=list)
    template: Template | None = None
    stream_decode: Callable[[Iterable[int], list[bytes]], Iterator[str]] = reference.stream_decode
    precision: str | None = None  # "float32" or "int8" for the tuned path; None runs `model`'s code

    @property
    def context(self) -> int:
        """The most tokens that the model reads at once."""
        return self.model.config.context

    @property
    def kind(self) -> str:
        return kind_of(self.model.config)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text)

    def decode(self, ids: Iterable[int]) -> str:
        return self.tokenizer.decode(ids)

    def generate(self, prompt: str, max_tokens: int = 50, sampling: Sampling = GREEDY) -> str:
        """The text that follows the prompt."""
        return "".join(self.stream(prompt, max_tokens, sampling))

    def stream(self, prompt: str, max_tokens: int, sampling: Sampling = GREEDY) -> Iterator[str]:
        """`generate`'s text, piece by piece. An empty prompt begins a new text."""
        ids = (
            self.tokenizer.encode(prompt, as_prompt=True) or self.stop_ids[:1] or self.encode("\n")
        )
        if len(ids) > self.context:
            raise ValueError(
                f"The prompt has {len(ids):,} tokens, and this model reads at most "
                f"{self.context:,}. Shorten it."
            )
        return self.text_of(self.writer().write(ids, max_tokens, self.stop_ids, sampling.chooser()))

    def text_of(self, ids: Iterable[int]) -> Iterator[str]:
        spare = self.model.config.vocab_size - len(self.tokenizer.tokens)  # rows that pad a table
        return self.stream_decode(ids, self.tokenizer.tokens + [b""] * spare)

    def writer(self) -> Writer:
        return Writer(self.stepper(), self.context, self.device)

    def stepper(self) -> TextStepper:
        if self.precision is None:
            return PlainStepper(self.model)
        return TUNED[self.kind](self.model, MATRICES[self.precision])

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        """Write a folder that `load` and `decoder-course generate --model` can read."""
        return checkpoint.save(folder, self.checkpoint(), overwrite)

    def checkpoint(self) -> Checkpoint:
        name, sizes = ARCHITECTURES[self.kind]
        config = asdict(self.model.config)
        model = as_built_by(getattr(reference, name), sizes(**config), self.model)
        template = self.template and asdict(self.template)
        about = {"config": config, "stop_ids": self.stop_ids, "template": template}
        tokenizers = {"tokenizer": self.tokenizer.to_bytes()}
        return Checkpoint(self.kind, about, dict(model.named_parameters()), tokenizers)

    @classmethod
    def of(cls, saved: Checkpoint, pieces: Any = reference) -> "LanguageModel":
        name, sizes = ARCHITECTURES[saved.kind]
        model = rebuild(getattr(pieces, name), sizes(**saved.about["config"]), saved.weights)
        template = saved.about["template"] and Template(**saved.about["template"])
        tokenizer = Tokenizer.from_bytes(saved.tokenizers["tokenizer"])
        return cls(model, tokenizer, saved.about["stop_ids"], template)


def kind_of(config: Any) -> str:
    """Told by its fields, since a notebook or an exported file has its own copy of the class."""
    return "llama" if hasattr(config, "rope_base") else "gpt"
