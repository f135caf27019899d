"""A checkpoint is one safetensors file: weights, tokenisers, and a versioned description."""

import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from decoder_course.files import write_whole

FORMAT = "decoder-course"
VERSION = 2  # version 1 has no `kind`, and is always a translator
FINISHED = "model.safetensors"
UNFINISHED = "unfinished.safetensors"
KINDS = {
    "translator": "a translator, for `decoder-course translate --model`",
    "gpt": "a language model, for `decoder-course generate --model`",
    "llama": "a language model, for `decoder-course generate --model`",
    "adapter": "a LoRA adapter, for `decoder-course chat --adapter`",
}


class CheckpointError(ValueError):
    """A model that cannot be read or written. The message is for the user."""


@dataclass
class Checkpoint:
    """Any model. An unfinished run adds the `state` that it needs to go on."""

    kind: str
    about: dict[str, Any]  # such as the model's sizes
    weights: dict[str, Tensor]
    tokenizers: dict[str, bytes]
    notes: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Tensor] = field(default_factory=dict)


def write(path: Path, checkpoint: Checkpoint) -> None:
    """Replace the file in one step, so that a crash leaves either the old one or the new."""
    tensors = {f"model.{name}": weight for name, weight in checkpoint.weights.items()}
    tensors |= {f"state.{name}": tensor for name, tensor in checkpoint.state.items()}
    tensors = {
        name: x.detach().to("cpu", torch.float32, copy=True).contiguous()
        for name, x in tensors.items()
    }
    for name, data in checkpoint.tokenizers.items():
        tensors[name] = torch.frombuffer(bytearray(data), dtype=torch.uint8)
    header = {"version": VERSION, "kind": checkpoint.kind, "notes": checkpoint.notes}
    text = json.dumps(header | checkpoint.about)
    metadata = {FORMAT: text, "crc32": checksum(text, tensors)}
    write_whole(path, safetensors.torch.save(tensors, metadata))


def save(folder: str | Path, checkpoint: Checkpoint, overwrite: bool) -> Path:
    """Write a finished model into a folder, and return the folder."""
    path = Path(folder) / FINISHED
    if path.exists() and not overwrite:
        raise CheckpointError(
            f"{folder} already holds a model. Choose another folder, or pass overwrite=True."
        )
    write(path, checkpoint)
    return path.parent


def read(path: Path, kinds: Collection[str] = KINDS) -> Checkpoint:
    """The checkpoint, if it is whole and of one of these kinds."""
    with damage_reported(path):
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if FORMAT not in metadata:
                advice = " For a published model, use --published."
                is_published = (path.parent / "config.json").exists()
                raise CheckpointError(
                    f"{path} was not made by decoder-course.{advice * is_published}"
                )
            # Copies, so that nothing keeps the file open: Windows could not replace it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        about = json.loads(metadata[FORMAT])
        if about.pop("version") > VERSION:
            raise CheckpointError(f"{path} needs a newer decoder-course. Please upgrade.")
        if checksum(metadata[FORMAT], tensors) != metadata["crc32"]:
            raise ValueError("its checksum is wrong")
        kind, notes = about.pop("kind", "translator"), about.pop("notes")
        if kind not in kinds:
            raise CheckpointError(f"{path} holds {KINDS[kind]}.")
        tokenizers = {name: x.numpy().tobytes() for name, x in tensors.items() if "." not in name}
        weights, state = section(tensors, "model."), section(tensors, "state.")
        return Checkpoint(kind, about, weights, tokenizers, notes, state)


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise CheckpointError(
            f"{path} is damaged, or is not a checkpoint ({error}). Copy it again, or train anew."
        ) from error


def find(place: Path) -> Path:
    """The checkpoint that a folder holds: the finished model, or else the run so far."""
    for path in (place / FINISHED, place / UNFINISHED, place):
        if path.is_file():
            return path
    problem = f"{place} holds no {FINISHED}" if place.is_dir() else f"There is no folder {place}"
    raise CheckpointError(f"{problem}. `decoder-course train --out FOLDER` makes a model.")


def section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def checksum(text: str, tensors: dict[str, Tensor]) -> str:
    crc = zlib.crc32(text.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].contiguous().numpy().data, crc)
    return f"{crc:08x}"
