"""A translator's training run."""

from dataclasses import asdict

import numpy as np
import torch

from decoder_models.checkpoint import Checkpoint
from decoder_models.run import Run
from reference import Transformer
from translator.examples import Examples, Pairs, fingerprint, learn_tokenizers
from translator.packing import Batch, pack
from translator.recipes import Recipe
from translator.trainer import TranslationTrainer
from translator.translating import Translator


class TranslationRun(Run):
    def __init__(
        self,
        pairs: Pairs,
        recipe: Recipe,
        device: torch.device,
        dtype: torch.dtype,
        seed: int = 0,
        saved: Checkpoint | None = None,
    ) -> None:
        self.recipe, self.device = recipe, device
        self.translator = Translator.of(saved) if saved else untrained(pairs, recipe, seed)
        model = self.translator.model.to(device).eval()
        source, target = self.translator.source, self.translator.target
        self.examples = Examples.of(pairs, source, target, recipe.max_length)
        trainer = TranslationTrainer(model, dtype, recipe.smoothing)
        super().__init__(trainer, recipe, identity(pairs, recipe, seed), seed, saved)

    def one_pass(self, rng: np.random.Generator) -> list[Batch]:
        source, labels = self.examples.source, self.examples.labels
        return pack(source, labels, self.recipe.batch_tokens, rng, self.device)

    def checkpoint(self) -> Checkpoint:
        return self.translator.checkpoint()


def untrained(pairs: Pairs, recipe: Recipe, seed: int) -> Translator:
    source, target = learn_tokenizers(pairs, recipe)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Translator(Transformer(recipe.config(source, target)), source, target)


def identity(pairs: Pairs, recipe: Recipe, seed: int) -> dict[str, object]:
    """What must be the same for a run to be resumed."""
    sizes = {name: asdict(recipe)[name] for name in ("layers", "d_model", "heads", "d_ff")}
    return {"corpus": fingerprint(pairs), "size": sizes, "seed": seed}
