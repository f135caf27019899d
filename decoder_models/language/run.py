"""A language model's pretraining run."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import nn

from decoder_models.checkpoint import Checkpoint
from decoder_models.language.corpus import Corpus, Windows
from decoder_models.language.model import LanguageModel
from decoder_models.language.recipes import Recipe
from decoder_models.language.trainer import TextTrainer
from decoder_models.run import Run
from decoder_models.trainer import Batch
from reference import Llama


class TextRun(Run):
    """A resumed run keeps the recipe that it began with, whatever time it is given now."""

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        device: torch.device,
        dtype: torch.dtype,
        identity: dict[str, object],
        seed: int = 0,
        saved: Checkpoint | None = None,
    ) -> None:
        self.recipe = Recipe(**saved.about["recipe"]) if saved else recipe
        self.language_model = LanguageModel.of(saved) if saved else untrained(corpus, recipe, seed)
        self.ids, self.device = corpus.ids(self.language_model.tokenizer), device
        if len(self.ids) <= self.recipe.context:
            raise ValueError(
                f"This text makes only {len(self.ids):,} tokens, and one window takes "
                f"{self.recipe.context + 1:,}. Give a longer and more varied one."
            )
        trainer = TextTrainer(self.language_model.model.to(device), dtype)
        super().__init__(trainer, self.recipe, identity, seed, saved)

    def one_pass(self, rng: np.random.Generator) -> Sequence[Batch]:
        context = self.recipe.context
        return Windows(self.ids, self.recipe.batch_tokens // context, context, rng, self.device)

    def next_batch(self) -> Batch:
        (rows,), window = super().next_batch(), self.recipe.window_at(self.done)
        return [rows.unfold(1, window + 1, window).flatten(0, 1)]  # (more rows, window + 1)

    def checkpoint(self) -> Checkpoint:
        saved = self.language_model.checkpoint()
        return replace(saved, about=saved.about | {"recipe": asdict(self.recipe)})


def untrained(corpus: Corpus, recipe: Recipe, seed: int) -> LanguageModel:
    tokenizer = corpus.learn_tokenizer(recipe.vocab_size)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = Llama(recipe.config(len(tokenizer)))
    zero_updates(model)
    return LanguageModel(model.eval(), tokenizer)


def zero_updates(model: nn.Module) -> None:
    """Let each block begin by adding nothing, which trains faster."""
    for name, weight in model.named_parameters():
        if name.endswith(("out_proj.weight", "down_proj.weight", "contract.weight", "bias")):
            nn.init.zeros_(weight)


def identity(corpus: Corpus, size: str | None, seed: int) -> dict[str, object]:
    """What must be the same for a run to be resumed."""
    crc = 0
    for piece in [*corpus.training, *corpus.validation]:
        crc = zlib.crc32(piece.encode(), crc)
    return {"corpus": crc, "size": size, "seed": seed}
