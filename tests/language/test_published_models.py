"""A published GPT-2 or Llama computes what transformers does, or is refused by name."""

import json
import os
from types import SimpleNamespace

import psutil
import pytest
import safetensors.torch
import torch
import transformers

from decoder_models import language
from decoder_models.checkpoint import CheckpointError
from decoder_models.language.template import ConversationEncoder
from tests.support.language import publish, run

IDS = torch.arange(3, 120, 3)[None]
YARN = {"rope_type": "yarn", "factor": 2.0, "rope_theta": 1e4}

# Every field of transformers' two configs, with values other than its default.
SAME = {
    "gpt2": {
        "vocab_size": [700],
        "n_positions": [48],
        "n_embd": [12],
        "n_layer": [1],
        "n_head": [4],
        "n_inner": [20],
        "activation_function": ["gelu_pytorch_tanh"],
        "layer_norm_epsilon": [0.1],
        "reorder_and_upcast_attn": [True],
        "resid_pdrop": [0.5],
        "embd_pdrop": [0.5],
        "attn_pdrop": [0.5],
    },
    "llama": {
        "vocab_size": [700],
        "hidden_size": [36],
        "intermediate_size": [8],
        "num_hidden_layers": [1],
        "num_attention_heads": [2],
        "num_key_value_heads": [1, 6, None],
        "hidden_act": ["swish"],
        "max_position_embeddings": [48],
        "rms_norm_eps": [0.1],
        "tie_word_embeddings": [True],
        "rope_parameters": [{"rope_type": "default", "rope_theta": 50.0}],
        "head_dim": [4],
        "pretraining_tp": [2],
        "attention_dropout": [0.5],
    },
}
REFUSED = {
    "gpt2": {
        "activation_function": ["gelu", "relu"],
        "scale_attn_weights": [False],
        "scale_attn_by_inverse_layer_idx": [True],
        "add_cross_attention": [True],
        "tie_word_embeddings": [False],
    },
    "llama": {
        "hidden_act": ["gelu"],
        "rope_parameters": [YARN, {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}],
        "attention_bias": [True],
        "mlp_bias": [True],
        "head_dim": [8],
    },
}
NO_EFFECT = {"initializer_range", "use_cache", "bos_token_id", "eos_token_id", "pad_token_id"}


def cases(table):
    return [(k, name, x) for k, fields in table.items() for name, xs in fields.items() for x in xs]


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")


def assert_same_logits(folder, theirs):
    with torch.no_grad():
        found, wanted = language.load_published(folder).model(IDS), theirs(IDS).logits
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_no_field_of_the_config_is_overlooked(kind):
    fields = transformers.AutoConfig.for_model(kind).to_dict().keys()
    fields -= transformers.PreTrainedConfig().to_dict().keys()
    unseen = fields - SAME[kind].keys() - REFUSED[kind].keys() - NO_EFFECT
    assert [name for name in unseen if not name.startswith("summary_")] == []


@pytest.mark.parametrize(("kind", "name", "value"), cases(SAME), ids=str)
def test_a_field_is_followed(tmp_path, kind, name, value):
    assert_same_logits(tmp_path, publish(tmp_path, kind, **{name: value}))


@pytest.mark.parametrize(("kind", "name", "value"), cases(REFUSED), ids=str)
def test_a_field_is_refused_by_name(tmp_path, kind, name, value):
    publish(tmp_path, kind, **{name: value})
    with pytest.raises(language.PublishedError, match=f"sets {name} to"):
        language.fetch(tmp_path)


def test_the_older_spelling_of_ropes_base_is_followed(tmp_path):
    theirs = publish(
        tmp_path, "llama", rope_parameters={"rope_type": "default", "rope_theta": 50.0}
    )
    edit_config(tmp_path, rope_parameters=None, rope_theta=50.0, rope_scaling=None)
    assert_same_logits(tmp_path, theirs)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "'bert' model, not a GPT-2 or a Llama"),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 32.0}}, "rope_scaling"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "architectures"),
        ({"num_hidden_layers": 1}, r"do not fit.*blocks\.1"),
        ({"num_hidden_layers": 3}, r"do not fit.*blocks\.2"),
        ({"num_hidden_layers": "two"}, "'two' for its layers"),
        ({"tie_word_embeddings": True}, "should be tied"),
        ({"vocab_size": 100}, "vocab_size is only 100"),
    ],
)
def test_a_config_that_does_not_fit_is_named(tmp_path, changes, message):
    publish(tmp_path, "llama")
    edit_config(tmp_path, **changes)
    with pytest.raises(CheckpointError, match=message):
        language.load_published(tmp_path)


def test_a_weight_that_we_would_not_use_is_named(tmp_path):
    publish(tmp_path, "gpt2")
    edit_config(tmp_path, n_layer=1)
    with pytest.raises(CheckpointError, match=r"h\.1\."):
        language.load_published(tmp_path)


def test_weights_in_several_files_or_pickled_are_read(tmp_path):
    theirs = publish(tmp_path / "parts", "llama", saving={"max_shard_size": "40KB"})
    assert len(list(tmp_path.glob("parts/*.safetensors"))) > 1
    assert_same_logits(tmp_path / "parts", theirs)
    theirs = publish(tmp_path, "gpt2")
    (tmp_path / "model.safetensors").unlink()
    torch.save(theirs.state_dict(), tmp_path / "pytorch_model.bin")
    assert_same_logits(tmp_path, theirs)


def test_gpt2s_first_layout_of_tokeniser_is_read(tmp_path):
    publish(tmp_path, "gpt2")
    (tmp_path / "tokenizer.json").unlink()
    tokenizer = language.Tokenizer.from_merges([(b"t", b"h"), (b"th", b"e")])
    tokenizer.engine.model.save(str(tmp_path))
    assert language.fetch(tmp_path).tokenizer.encode("the हम") == tokenizer.encode("the हम")


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_cut_off_or_missing_file_is_named(tmp_path, name):
    publish(tmp_path, "gpt2")
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size // 2)
    result = run("generate", "--published", tmp_path, "The")
    assert result.exit_code == 1 and f"{name} is damaged or cut off" in result.stderr
    (tmp_path / name).unlink()
    assert f"it has no {name}" in run("generate", "--published", tmp_path, "The").stderr


def test_a_model_too_large_for_memory_is_refused_before_its_weights_are_sought(
    tmp_path, monkeypatch
):
    theirs = publish(tmp_path, "llama")
    (tmp_path / "model.safetensors").unlink()
    room = SimpleNamespace(available=0.95 * 4 * theirs.num_parameters())
    monkeypatch.setattr(psutil, "virtual_memory", lambda: room)
    with pytest.raises(language.PublishedError, match="GB of memory"):
        language.fetch(tmp_path)
    room.available *= 1.1
    with pytest.raises(language.PublishedError, match=r"no model\.safetensors"):
        language.fetch(tmp_path)


def test_half_precision_weights_run_in_float32(tmp_path):
    publish(tmp_path, "llama")
    path = tmp_path / "model.safetensors"
    halves = {name: x.bfloat16() for name, x in safetensors.torch.load_file(path).items()}
    safetensors.torch.save_file(halves, path, {"format": "pt"})
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    assert_same_logits(tmp_path, theirs)


@pytest.mark.slow
@pytest.mark.parametrize("name", [language.GPT2, language.SMOLLM2])
def test_a_real_model_gives_transformers_logits_and_greedy_text(name):
    ours = language.load_published(name, download=True)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    # AutoTokenizer would drop SmolLM2's own rule for digits, which is in its tokenizer.json.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(name)
    prompt = "The train left Chennai at 6:15, and"
    ids = tokenizer(prompt, return_tensors="pt").input_ids
    assert ours.encode(prompt) == ids[0].tolist()
    with torch.no_grad():
        assert (ours.model(ids) - theirs(ids).logits).abs().max() < 1e-3
    wanted = tokenizer.decode(
        theirs.generate(ids, do_sample=False, max_new_tokens=12)[0, ids.size(1) :]
    )
    assert ours.generate(prompt, 12) == wanted
    options = ["--temperature", 0, "--max-tokens", 12, "--device", "cpu"]
    assert run("generate", "--published", name, *options, prompt).stdout == wanted + "\n"
    if ours.template:
        turns = [{"role": role, "content": " Hi,\n\n2 "} for role in ("user", "assistant", "user")]
        wanted = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
        assert ConversationEncoder(ours.template, ours.tokenizer)(turns) == wanted
