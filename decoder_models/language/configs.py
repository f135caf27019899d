"""From a published `config.json` to our sizes. What we do not implement is refused by name."""

from typing import Any

from decoder_models.hub import PublishedError
from reference import GPTConfig, LlamaConfig

Config = GPTConfig | LlamaConfig

# The settings that change what a model computes, each with the values that ours match. The first
# is what a file means by leaving the setting out.
NEITHER: dict[str, list[Any]] = {
    "quantization_config": [None],
    "auto_map": [None],  # the model's own code
    "is_causal": [True],
    "pruned_heads": [{}, None],
    "sliding_window": [None],
    "attention_chunk_size": [None],
}
GPT2_SETTINGS: dict[str, list[Any]] = {
    "architectures": [["GPT2LMHeadModel"], ["GPT2Model"], None],
    "activation_function": ["gelu_new", "gelu_pytorch_tanh"],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
    "add_cross_attention": [False],
    "tie_word_embeddings": [True],
}
LLAMA_SETTINGS: dict[str, list[Any]] = {
    "architectures": [["LlamaForCausalLM"], ["LLaMAForCausalLM"], None],
    "hidden_act": ["silu", "swish"],
    "attention_bias": [False],
    "mlp_bias": [False],
    "rope_interleaved": [False],
    "partial_rotary_factor": [1.0, None],
}
GPT2_ALIASES = {
    "hidden_size": "n_embd",
    "max_position_embeddings": "n_positions",
    "num_attention_heads": "n_head",
    "num_hidden_layers": "n_layer",
}


def read_config(about: dict[str, Any]) -> Config:
    kind = about.get("model_type")
    if kind not in ("gpt2", "llama"):
        advice = " Try `decoder-course translate --published`." * (kind == "marian")
        raise PublishedError(f"This is a {kind!r} model, not a GPT-2 or a Llama.{advice}")
    _demand(about, NEITHER)
    config = _gpt2(about) if kind == "gpt2" else _llama(about)
    for name, size in vars(config).items():
        if not isinstance(size, bool) and not (isinstance(size, int | float) and size > 0):
            raise PublishedError(f"This model's config.json gives {size!r} for its {name}.")
    return config


def _gpt2(about: dict[str, Any]) -> GPTConfig:
    _demand(about, GPT2_SETTINGS)
    about = about | {ours: about[alias] for alias, ours in GPT2_ALIASES.items() if alias in about}
    d_model = about.get("n_embd", 768)
    return GPTConfig(
        vocab_size=about.get("vocab_size", 50257),
        context=about.get("n_positions", 1024),
        layers=about.get("n_layer", 12),
        d_model=d_model,
        heads=about.get("n_head", 12),
        d_ff=about.get("n_inner") or 4 * d_model,
        eps=about.get("layer_norm_epsilon", 1e-5),
    )


def _llama(about: dict[str, Any]) -> LlamaConfig:
    d_model, heads = about["hidden_size"], about["num_attention_heads"]
    _demand(about, LLAMA_SETTINGS | {"head_dim": [d_model // heads, None]})
    base = about.get("rope_theta", 10_000.0)
    for name in ("rope_parameters", "rope_scaling"):
        rope = dict(about.get(name) or {})
        base = rope.pop("rope_theta", base)
        plain = {"rope_type": "default", "type": "default", "partial_rotary_factor": 1.0}
        if any(plain.get(key) != value for key, value in rope.items()):
            raise _refusal(name, rope)
    return LlamaConfig(
        vocab_size=about["vocab_size"],
        context=about.get("max_position_embeddings", 2048),
        layers=about["num_hidden_layers"],
        d_model=d_model,
        heads=heads,
        kv_heads=about.get("num_key_value_heads") or heads,
        d_ff=about["intermediate_size"],
        eps=about.get("rms_norm_eps", 1e-6),
        rope_base=base,
        tie_embeddings=about.get("tie_word_embeddings", False),
    )


def _demand(about: dict[str, Any], settings: dict[str, list[Any]]) -> None:
    for name, values in settings.items():
        if about.get(name, values[0]) not in values:
            raise _refusal(name, about[name])


def _refusal(name: str, value: Any) -> PublishedError:
    return PublishedError(
        f"This model's config.json sets {name} to {value!r:.200}, which the course's layers do "
        "not implement."
    )
