"""A checkpoint is one safetensors file: weights, tokenisers, and a versioned description."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from decoder_course.files import write_whole
from reference import Config, Transformer
from translator.tokenizers import Subwords, Tokenizer, Words

FORMAT = "decoder-course"
VERSION = 1
FINISHED = "model.safetensors"
UNFINISHED = "unfinished.safetensors"
TOKENIZERS: dict[str, type[Tokenizer]] = {"words": Words, "subwords": Subwords}


class CheckpointError(ValueError):
    """A model that cannot be read or written. The message is for the user."""


@dataclass
class Checkpoint:
    """A model and its tokenisers. An unfinished run adds what it needs to go on."""

    model: Transformer
    source: Tokenizer
    target: Tokenizer
    notes: dict[str, Any] = field(default_factory=dict)
    state: dict[str, Tensor] = field(default_factory=dict)


def write(path: Path, checkpoint: Checkpoint) -> None:
    """Replace the file in one step, so that a crash leaves either the old one or the new."""
    weights = checkpoint.model.named_parameters()
    tensors: dict[str, Tensor] = {f"model.{name}": weight for name, weight in weights}
    tensors |= {f"state.{name}": tensor for name, tensor in checkpoint.state.items()}
    tensors = {name: x.detach().to("cpu", torch.float32, copy=True) for name, x in tensors.items()}
    about = {"version": VERSION, "config": asdict(checkpoint.model.config)}
    about["notes"] = checkpoint.notes
    for side, tokenizer in (("source", checkpoint.source), ("target", checkpoint.target)):
        kind = next(name for name, cls in TOKENIZERS.items() if isinstance(tokenizer, cls))
        about[side] = {"kind": kind, "fold": tokenizer.fold}
        tensors[side] = torch.frombuffer(bytearray(tokenizer.to_bytes()), dtype=torch.uint8)
    text = json.dumps(about)
    metadata = {FORMAT: text, "crc32": checksum(text, tensors)}
    write_whole(path, safetensors.torch.save(tensors, metadata))


def read(path: Path) -> Checkpoint:
    """The checkpoint, with its model on the CPU and in eval mode."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if FORMAT not in metadata:
                raise CheckpointError(f"{path} was not made by decoder-course.")
            # Copies, so that nothing keeps the file open: Windows could not replace it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        about = json.loads(metadata[FORMAT])
        if about["version"] > VERSION:
            raise CheckpointError(f"{path} needs a newer decoder-course. Please upgrade.")
        if checksum(metadata[FORMAT], tensors) != metadata["crc32"]:
            raise ValueError("its checksum is wrong")
        source, target = (
            TOKENIZERS[about[side]["kind"]].from_bytes(
                tensors[side].numpy().tobytes(), about[side]["fold"]
            )
            for side in ("source", "target")
        )
        model = rebuild(Config(**about["config"]), section(tensors, "model."))
        return Checkpoint(model, source, target, about["notes"], section(tensors, "state."))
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


def rebuild(config: Config, weights: dict[str, Tensor]) -> Transformer:
    """A reference Transformer with these weights. The random number generator is left alone."""
    with torch.random.fork_rng(devices=[]):
        model = Transformer(config)
    parameters: dict[str, nn.Parameter] = dict(model.named_parameters())
    wanted = {(name, parameter.shape) for name, parameter in parameters.items()}
    if odd := wanted ^ {(name, weight.shape) for name, weight in weights.items()}:
        names = ", ".join(sorted({name for name, _ in odd})[:3])
        raise CheckpointError(f"These weights do not fit the course's Transformer: see {names}.")
    with torch.no_grad():
        for name, parameter in parameters.items():
            parameter.copy_(weights[name])
    return model.eval()


def as_reference(model: Any) -> Transformer:
    """A reference Transformer with the sizes and the weights of a student's own."""
    config = Config(**asdict(model.config))
    with torch.device("meta"):
        names = dict(Transformer(config).named_parameters())
    every = dict(model.named_parameters(remove_duplicate=False))  # a layer may have two names
    known = {id(weight) for name, weight in every.items() if name in names}
    return rebuild(config, {n: w for n, w in every.items() if n in names or id(w) not in known})


def section(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def checksum(text: str, tensors: dict[str, Tensor]) -> str:
    crc = zlib.crc32(text.encode())
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].contiguous().numpy().data, crc)
    return f"{crc:08x}"
