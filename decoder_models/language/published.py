"""A published GPT-2's or Llama's files, and the names that its weights have in our models."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch
from tokenizers.models import BPE
from torch import Tensor

from decoder_models import hub
from decoder_models.hub import PublishedError
from decoder_models.language.configs import Config, read_config
from decoder_models.language.template import Template
from decoder_models.language.tokenizer import Tokenizer, byte_level
from reference import GPTConfig, convert_gpt2

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

WEIGHTS = ("model.safetensors", "pytorch_model.bin")
INDEXES = tuple(f"{name}.index.json" for name in WEIGHTS)  # of weights in several files
CONSTANTS = re.compile(r"\.(attn\.bias|attn\.masked_bias|rotary_emb\.inv_freq)$")  # not learned
LLAMA_NAMES = {
    "embed_tokens.": "token_embedding.",
    "layers.": "blocks.",
    ".input_layernorm.": ".attention_norm.",
    ".self_attn.": ".attention.",
    ".o_proj.": ".out_proj.",
    ".post_attention_layernorm.": ".feed_forward_norm.",
    ".mlp.": ".feed_forward.",
    "lm_head.": "head.",
}


@dataclass(repr=False)
class Files:
    """What a published folder holds. The weights still have their published names."""

    config: Any  # a GPTConfig or a LlamaConfig
    weights: dict[str, Tensor]
    tokenizer: Tokenizer
    stop_ids: list[int]
    template: Template | None

    def converted(self) -> dict[str, Tensor]:
        """The weights, under the names of `reference.GPT` or `reference.Llama`."""
        is_gpt2 = isinstance(self.config, GPTConfig)
        weights = dict(self.weights)
        table = weights.get("wte.weight" if is_gpt2 else "embed_tokens.weight")
        if (is_gpt2 or self.config.tie_embeddings) and "lm_head.weight" in weights:
            head = weights.pop("lm_head.weight")
            if table is None:
                weights["wte.weight" if is_gpt2 else "embed_tokens.weight"] = head
            elif not head.equal(table):
                raise PublishedError("This model's lm_head.weight should be tied, and is not.")
        if not is_gpt2:
            return {_llama_name(name): weight for name, weight in weights.items()}
        try:
            ours = convert_gpt2(weights, self.config.layers)
        except KeyError as error:
            raise PublishedError(f"This model's weights lack {error}.") from error
        used = {weight.data_ptr() for weight in ours.values()}
        return ours | {name: x for name, x in weights.items() if x.data_ptr() not in used}


def fetch(name_or_folder: str | Path, download: bool = False) -> Files:
    """Read a folder, or a model of the Hugging Face Hub. Only `download=True` uses the network."""
    return hub.gather(name_or_folder, download, _collect)


def fetch_tokenizer(name_or_folder: str | Path, download: bool = False) -> Tokenizer:
    """As `fetch`, but only the tokeniser, which is small. The weights are not downloaded."""
    return hub.gather(name_or_folder, download, _tokenizer)


def _collect(lookup: hub.Lookup) -> Files:
    """The weights come last, so that a model which cannot run here is refused at once."""
    path = hub.first_of(lookup, "config.json")
    about = _json(path)
    with hub.damage_reported(path):
        config = read_config(about)
        _check_memory(config)
    settings = _json(lookup("tokenizer_config.json"))
    generation = _json(lookup("generation_config.json"))
    names = {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in settings.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }
    tokenizer = _tokenizer(lookup)
    if len(tokenizer.tokens) > config.vocab_size:
        raise PublishedError(
            f"This model's tokeniser has {len(tokenizer.tokens):,} tokens, and its vocab_size is "
            f"only {config.vocab_size:,}."
        )
    ends = generation.get("eos_token_id", about.get("eos_token_id"))
    ends = [*(ends if isinstance(ends, list) else [ends])]
    source = _template(lookup("chat_template.jinja"), settings.get("chat_template"))
    if source:  # a chat model's turn may end in another token than its base model's text does
        ends.append(tokenizer.specials.get(names.get("eos_token", "")))
    stop_ids = [end for end in dict.fromkeys(ends) if end in range(config.vocab_size)]
    template = Template(source, names) if source else None
    return Files(config, _weights(lookup), tokenizer, stop_ids, template)


def _check_memory(config: Config) -> None:
    d_model = config.d_model
    if isinstance(config, GPTConfig):
        block, tables = 4 * d_model + 2 * config.d_ff, config.vocab_size + config.context
    else:
        block = 2 * d_model + 2 * d_model * config.kv_heads // config.heads + 3 * config.d_ff
        tables = config.vocab_size * (1 if config.tie_embeddings else 2)
    needed = torch.float32.itemsize * d_model * (config.layers * block + tables)
    if needed > (free := psutil.virtual_memory().available):
        raise PublishedError(
            f"This model needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"Close other programs, or try a smaller model, such as {SMOLLM2}."
        )


def _tokenizer(lookup: hub.Lookup) -> Tokenizer:
    path = hub.first_of(lookup, "tokenizer.json", "vocab.json")
    if path.name == "tokenizer.json":
        with hub.damage_reported(path):
            return Tokenizer.from_bytes(path.read_bytes())
    merges = hub.first_of(lookup, "merges.txt")  # GPT-2's first layout
    with hub.damage_reported(path.parent):
        engine = byte_level(BPE.from_file(str(path), str(merges)))
        if engine.token_to_id("<|endoftext|>") is not None:
            engine.add_special_tokens(["<|endoftext|>"])
        return Tokenizer(engine)


def _template(path: Path | None, setting: str | list[dict[str, str]] | None) -> str | None:
    if path:
        with hub.damage_reported(path):
            return path.read_text(encoding="utf-8")
    if isinstance(setting, list):
        return next((named["template"] for named in setting if named["name"] == "default"), None)
    return setting


def _weights(lookup: hub.Lookup) -> dict[str, Tensor]:
    paths = [hub.first_of(lookup, WEIGHTS[0], INDEXES[0], WEIGHTS[1], INDEXES[1])]
    if paths[0].name in INDEXES:
        with hub.damage_reported(paths[0]):
            shards = sorted({Path(name).name for name in _json(paths[0])["weight_map"].values()})
        paths = [hub.first_of(lookup, name) for name in shards]
    return {
        name.removeprefix("transformer.").removeprefix("model."): weight
        for path in paths
        for name, weight in hub.read_weights(path).items()
        if not CONSTANTS.search(name)
    }


def _llama_name(name: str) -> str:
    for theirs, ours in LLAMA_NAMES.items():
        name = name.replace(theirs, ours)
    return f"final_{name}" if name.startswith("norm.") else name


def _json(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    with hub.damage_reported(path):
        return {**json.loads(path.read_bytes())}
