"""Finding a published model's files, and reading them."""

import json
import os
import pickle
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import sentencepiece
import torch
from torch import Tensor, nn

from reference import Config
from translator.checkpoint import CheckpointError

ENGLISH_HINDI = "Helsinki-NLP/opus-mt-en-hi"
SMALL_FILES = ("config.json", "vocab.json", "source.spm", "target.spm")
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # the first that is there is used
LANGUAGE_TAG = re.compile(r">>\w+<<")  # tells a model of many languages which one to write
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")  # owner/model
PATIENCE = 5  # seconds for the Hub to answer at all
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "swish": nn.functional.silu,
    "silu": nn.functional.silu,
    "gelu": nn.functional.gelu,
    "relu": torch.relu,
}


class PublishedError(CheckpointError):
    """A published model that cannot be had, or read. The message is for the user."""


class NotDownloadedError(PublishedError):
    """A model that is not on this machine, when no download was asked for."""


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
    folder = _find(str(name_or_folder), download)
    weights = next((folder / name for name in WEIGHT_FILES if (folder / name).is_file()), None)
    missing = [name for name in SMALL_FILES if not (folder / name).is_file()]
    if missing or weights is None:
        lacks = ", ".join(missing) or " or ".join(WEIGHT_FILES)
        raise PublishedError(f"{folder} is not a whole OPUS-MT model: it has no {lacks}.")
    try:
        about = json.loads((folder / "config.json").read_bytes())
        config, eos_id = _config(about), about["eos_token_id"]
        return Files(
            config,
            ACTIVATIONS[about["activation_function"]],
            about["decoder_start_token_id"],
            eos_id,
            Vocabulary(folder, eos_id, config.pad_id),
            _weights(weights),
        )
    except PublishedError:
        raise
    except pickle.UnpicklingError as error:
        raise PublishedError(f"{weights} is damaged, or holds more than tensors.") from error
    except (
        safetensors.SafetensorError,
        *(AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError),
    ) as error:
        raise PublishedError(
            f"A file in {folder} is damaged ({error!r}). Delete the folder, and get it again."
        ) from error


def _find(name: str, download: bool) -> Path:
    """The folder that a path or a name of the Hub stands for."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path raises for an unknown "~user")
    if path.is_dir():
        return path
    if path.is_file():
        raise PublishedError(f"{path} is a file. Give the folder that holds the model's files.")
    if not HUB_NAME.fullmatch(name):
        raise PublishedError(f"There is no folder {path.absolute()}.")
    return _from_hub(name, download)


def _from_hub(name: str, download: bool) -> Path:
    """The model's folder in the Hub's cache. One that is already there needs no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import (
        EntryNotFoundError,
        HFValidationError,
        LocalEntryNotFoundError,
    )

    def get(offline: bool) -> Path:
        for file in SMALL_FILES:
            hf_hub_download(name, file, local_files_only=offline)
        try:
            return Path(hf_hub_download(name, WEIGHT_FILES[0], local_files_only=offline)).parent
        except EntryNotFoundError:
            return Path(hf_hub_download(name, WEIGHT_FILES[1], local_files_only=offline)).parent

    # "models/opus" can be a mistyped folder as well as a name.
    no_folder = f"There is no folder {Path(name).absolute()}."
    also = "" if name.startswith("Helsinki-NLP/") else f"{no_folder} As a model of the Hub, "
    try:
        return get(offline=True)
    except HFValidationError as error:
        raise PublishedError(no_folder) from error
    except LocalEntryNotFoundError as error:
        if not download:
            message = f"{also}{name} has not been downloaded (about 300 MB)."
            raise NotDownloadedError(message) from error
    try:
        # Ask once first: without a network, a download would keep trying for minutes.
        get_hf_file_metadata(hf_hub_url(name, SMALL_FILES[0]), timeout=PATIENCE)
        return get(offline=False)
    except Exception as error:  # the Hub's client raises whatever its HTTP library does
        raise PublishedError(
            f"{also}{name} could not be downloaded from huggingface.co ({type(error).__name__}). "
            "Check the name and your network, or give a folder that holds a copy."
        ) from error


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


def _weights(path: Path) -> dict[str, Tensor]:
    if path.name.endswith(".safetensors"):
        return safetensors.torch.load_file(path)
    # `weights_only` reads tensors and plain containers, and refuses to run anything else.
    return dict(torch.load(path, map_location="cpu", weights_only=True))
