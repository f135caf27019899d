"""Loading a saved or a published language model, and saving and loading LoRA adapters.

`pieces` is whatever has the classes to build on, as attributes: `reference`, a lesson's `pieces`,
or an exported file.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import nn

import reference
from decoder_models import checkpoint
from decoder_models.checkpoint import Checkpoint, CheckpointError
from decoder_models.hub import PublishedError
from decoder_models.language.model import ARCHITECTURES, LanguageModel, kind_of
from decoder_models.language.published import GPT2, fetch
from decoder_models.weights import rebuild

SHIPPED = Path(__file__).parent / "checkpoints"


def load(
    name_or_folder: str | Path, pieces: Any = reference, download: bool = False
) -> LanguageModel:
    """The shipped "stories-gpt" or "stories-llama", or the model or the adapter in a folder.

    It is on the CPU, in eval mode. An adapter comes merged into the model that it was made for.
    """
    shipped = {folder.name: folder for folder in SHIPPED.iterdir()}
    name = name_or_folder.lower() if isinstance(name_or_folder, str) else ""
    path = checkpoint.find(shipped.get(name, Path(name_or_folder)))
    saved = checkpoint.read(path, [*ARCHITECTURES, "adapter"])
    if saved.kind != "adapter":
        return LanguageModel.of(saved, pieces)
    base = saved.about["base"]
    is_ours = base in shipped or (Path(base).is_dir() and not Path(base, "config.json").exists())
    loaded = load(base, pieces) if is_ours else load_published(base, pieces, download)
    load_adapter(path, loaded.model, pieces)
    return loaded


def load_published(
    name_or_folder: str | Path, pieces: Any = reference, download: bool = False
) -> LanguageModel:
    """A published GPT-2 or Llama, on the CPU and in eval mode."""
    files = fetch(name_or_folder, download)
    build = getattr(pieces, ARCHITECTURES[kind_of(files.config)][0])
    model = rebuild(build, files.config, files.converted())
    return LanguageModel(model, files.tokenizer, files.stop_ids, files.template)


def load_or_tiny(name: str, pieces: Any = reference) -> LanguageModel:
    """For a lesson: a published model or, where it cannot be had, a tiny one, and a line on why."""
    tiny = "stories-gpt" if name == GPT2 else "stories-llama"
    if not getattr(pieces, "grading", False):
        try:
            return load_published(name, pieces, download=True)
        except PublishedError as error:
            print(f"{error}\nThe lesson carries on with {tiny}, which knows only animal stories.")
    return load(tiny, pieces)


def save_adapter(
    folder: str | Path, model: Any, base: str | Path, alpha: float, overwrite: bool = False
) -> Path:
    """Write the `down` and `up` matrices of the model's LoRA layers.

    `base` is the name or the folder from which the model was loaded.
    """
    ends = (".down.weight", ".up.weight")
    weights = {name: x for name, x in model.named_parameters() if name.endswith(ends)}
    if not weights:
        raise CheckpointError("This model has no LoRA layers. Save it before you merge them.")
    place = str(Path(base).resolve() if Path(base).is_dir() else base)
    about = {"base": place, "alpha": alpha, "config": asdict(model.config)}
    return checkpoint.save(folder, Checkpoint("adapter", about, weights, {}), overwrite)


def load_adapter(folder: str | Path, model: Any, pieces: Any = reference) -> None:
    """Merge a saved adapter into the model's weights."""
    saved = checkpoint.read(checkpoint.find(Path(folder)), ["adapter"])
    if saved.about["config"] != asdict(model.config):
        raise CheckpointError(f"{folder} is an adapter for another model: {saved.about['base']}.")
    for name in sorted({name.rsplit(".", 2)[0] for name in saved.weights}):
        down, up = saved.weights[f"{name}.down.weight"], saved.weights[f"{name}.up.weight"]
        layer: nn.Linear = model.get_submodule(name)
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            lora = pieces.LoRALinear(layer, len(down), saved.about["alpha"])
            lora.down.weight.copy_(down)
            lora.up.weight.copy_(up)
            layer.weight.copy_(lora.merged().weight)
