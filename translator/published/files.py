"""Finding a published model's files, and reading them."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from torch import Tensor, nn

from decoder_models import hub
from decoder_models.hub import PublishedError
from reference import Config

ENGLISH_HINDI = "Helsinki-NLP/opus-mt-en-hi"
SMALL_FILES = ("config.json", "vocab.json", "source.spm", "target.spm")
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # the first that is there is used
LANGUAGE_TAG = re.compile(r">>\w+<<")  # tells a model of many languages which one to write
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "swish": nn.functional.silu,
    "silu": nn.functional.silu,
    "gelu": nn.functional.gelu,
    "relu": torch.relu,
}


class Vocabulary:
    """Each language has its own subwords, and one table numbers those of both."""

    def __init__(self, folder: Path, eos_id: int, pad_id: int) -> None:
        self.ids: dict[str, int] = json.loads((folder / "vocab.json").read_bytes())
        self._unk_id, self._eos_id = self.ids["<unk>"], eos_id
        silent = (self._unk_id, eos_id, pad_id)
        self._pieces = {index: piece for piece, index in self.ids.items() if index not in silent}
        self._source, self._target = (
            sentencepiece.SentencePieceProcessor(model_proto=(folder / name).read_bytes())
            for name in ("source.spm", "target.spm")
        )

    def encode(self, text: str) -> list[int]:
        """A source's ids. Unlike the course's own sources, it ends in EOS."""
        tag = LANGUAGE_TAG.match(text)
        pieces = self._source.encode(text[tag.end() :] if tag else text, out_type=str)
        pieces = [tag[0], *pieces] if tag else pieces
        return [self.ids.get(piece, self._unk_id) for piece in pieces] + [self._eos_id]

    def decode(self, ids: Iterable[int]) -> str:
        """A translation's text, without its special tokens."""
        pieces = [self._pieces[index] for index in ids if index in self._pieces]
        return self._target.decode_pieces(pieces).replace("▁", " ").strip()


@dataclass(repr=False)
class Files:
    """What a published folder holds. The weights still have their published names."""

    config: Config
    activation: Callable[[Tensor], Tensor]
    start_id: int
    eos_id: int
    vocabulary: Vocabulary
    weights: dict[str, Tensor]


def fetch(name_or_folder: str | Path = ENGLISH_HINDI, download: bool = False) -> Files:
    """Read a folder, or a model of the Hugging Face Hub. Only `download=True` uses the network."""
    weights = hub.gather(name_or_folder, download, _locate)
    folder = weights.parent
    with hub.damage_reported(folder):
        about = json.loads((folder / "config.json").read_bytes())
        config, eos_id = _config(about), about["eos_token_id"]
        return Files(
            config,
            ACTIVATIONS[about["activation_function"]],
            about["decoder_start_token_id"],
            eos_id,
            Vocabulary(folder, eos_id, config.pad_id),
            hub.read_weights(weights),
        )


def _locate(lookup: hub.Lookup) -> Path:
    """The file of weights. The others lie beside it."""
    for name in SMALL_FILES:
        hub.first_of(lookup, name)
    return hub.first_of(lookup, *WEIGHT_FILES)


def _config(about: dict[str, Any]) -> Config:
    """The model's sizes, if the course's layers can compute it."""
    if about.get("model_type") != "marian":
        raise PublishedError(f"This is a {about.get('model_type')!r} model, not a Marian one.")
    sizes = ("layers", "attention_heads", "ffn_dim")
    needs = {
        "two stacks of one size": all(
            about[f"encoder_{x}"] == about[f"decoder_{x}"] for x in sizes
        ),
        "one embedding for both languages": about.get("share_encoder_decoder_embeddings", True),
        "a head that is tied to the embedding": about.get("tie_word_embeddings", True),
        "a scaled embedding": about.get("scale_embedding", False),
        f"an activation of {', '.join(ACTIVATIONS)}": about["activation_function"] in ACTIVATIONS,
    }
    if lacks := [need for need, met in needs.items() if not met]:
        raise PublishedError(f"The course's layers need {lacks[0]}, which this model lacks.")
    return Config(
        source_vocab_size=about["vocab_size"],
        target_vocab_size=about["vocab_size"],
        pad_id=about["pad_token_id"],
        layers=about["decoder_layers"],
        d_model=about["d_model"],
        heads=about["decoder_attention_heads"],
        d_ff=about["decoder_ffn_dim"],
        max_length=about["max_position_embeddings"],
        tie_embeddings=True,
    )
