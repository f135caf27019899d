"""The sizes that `decoder-course train` offers, each with the settings that suit it."""

from dataclasses import dataclass, replace

from decoder_models.schedule import Schedule
from reference import Config
from translator.tokenizers import PAD_ID, Tokenizer


@dataclass(frozen=True)
class Recipe(Schedule):
    layers: int = 2
    d_model: int = 128
    heads: int = 4
    d_ff: int = 512
    max_length: int = 256
    subwords: int = 3000  # for each language; 0 takes whole words
    batch_tokens: int = 768
    smoothing: float = 0.1

    def config(self, source: Tokenizer, target: Tokenizer) -> Config:
        source_size, target_size = len(source.tokens), len(target.tokens)
        return Config(
            # Equal sizes would mean one joint vocabulary, and these are two: add a spare row.
            source_vocab_size=source_size + (source_size == target_size),
            target_vocab_size=target_size,
            pad_id=PAD_ID,
            layers=self.layers,
            d_model=self.d_model,
            heads=self.heads,
            d_ff=self.d_ff,
            dropout=self.dropout,
            max_length=self.max_length,
            tie_embeddings=True,
        )


SMALL = Recipe()
MEDIUM = Recipe(layers=3, d_model=256, d_ff=1024, subwords=4000, batch_tokens=4096)
PAPER = Recipe(
    layers=6,
    d_model=512,
    heads=8,
    d_ff=2048,
    subwords=8000,
    batch_tokens=8192,
    muon_rate=1e-3,
    adam_rate=1e-3,
)
PHRASEBOOK = Recipe(
    d_model=64,
    d_ff=256,
    max_length=64,
    subwords=0,
    batch_tokens=512,
    smoothing=0.0,
    dropout=0.1,
    dropout_per_epoch=0.1,
)
SIZES = {"small": SMALL, "medium": MEDIUM, "paper": PAPER}


def choose(size: str | None, whole_words: bool) -> Recipe:
    """The named size, or else the one that suits the corpus."""
    if size is None:
        return PHRASEBOOK if whole_words else SMALL
    return replace(SIZES[size], subwords=0) if whole_words else SIZES[size]
