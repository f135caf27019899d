"""All that the first release's docs, notebooks and `--help` showed is still there."""

import bz2
import io
import json
import re
import runpy

import pytest
import safetensors.torch
import sentencepiece
from traitlets.config import Config

import reference
from autograder import catalogue
from tests.promises import made_by_the_release as today
from translator import published

pytestmark = pytest.mark.slow

SENTENCES = ["We are friends", "I live in Chennai", "She went home"]
PAGES = [
    "adding-an-exercise",
    "checker",
    "data",
    "explorers",
    "instructors",
    "published-weights",
    "translator",
    "writing-lessons",
]
ONLY_IN_COLAB = ["students"]
ANSWER = """import torch
def causal_mask(length, past=0, device=None, dtype=torch.float32):
    blocked = torch.full((length, past + length), -torch.inf, device=device, dtype=dtype)
    return blocked.triu(past + 1)"""
# What a page takes from the lesson's notebook.
GIVEN = {
    "checker": ANSWER,
    "explorers": ANSWER,
    "instructors": "import math\nfrom torch import Tensor\nfrom autograder import check",
}


@pytest.fixture(scope="module")
def old(release, tmp_path_factory):
    return release.make("interface", tmp_path_factory.mktemp("interface"))


def test_every_command_and_flag_is_still_there(old):
    assert len(old["commands"]) == 10 and "--no-sandbox" in old["commands"]["grade"]
    assert old["commands"]["train"]["--size"]["choices"] == ["small", "medium", "paper"]
    commands = today.commands()
    for name, before in old["commands"].items():
        now = commands[name]
        assert before.keys() <= now.keys(), name
        for word, option in now.items():
            was = before.get(word, {"required": False, "choices": []})
            assert option["required"] <= was["required"], (name, word)
            assert set(was["choices"]) <= set(option["choices"]), (name, word)


def test_every_exercise_part_cell_and_mistake_keeps_its_id(old):
    assert {each.split()[0] for each in old["ids"]} == {"exercise", "part", "grade_id", "mistake"}
    assert set(old["ids"]) - set(today.ids()) == set()


def test_every_name_that_was_shown_takes_the_same_calls(old):
    some = {"autograder.grading.read_results", "autograder.checks.Drawn", "explorers.tracing.trace"}
    assert some <= old["names"].keys()
    faults = {name: fault(name, before) for name, before in old["names"].items()}
    assert {name: words for name, words in faults.items() if words} == {}


def fault(name, before):
    try:
        now = today.parameters(name)
    except (ImportError, AttributeError):
        return "is gone"
    for place, (parameter, kind, _) in enumerate(before):
        allowed = now if kind in ("KEYWORD_ONLY", "VAR_KEYWORD") else now[place : place + 1]
        if not any(p == parameter and k in (kind, "POSITIONAL_OR_KEYWORD") for p, k, _ in allowed):
            return f"has lost or moved {parameter}"
    needed = {p for p, _, must in now if must} - {p for p, _, must in before if must}
    return needed and f"now needs {needed}"


def blocks(page):
    found = re.findall(r"(?ms)^( *)```python\n(.*?)^\1```", page.read_text(encoding="utf-8"))
    return [re.sub(rf"(?m)^{indent}", "", code) for indent, code in found]


def test_no_page_with_code_is_left_out(release):
    pages = [release.files / "README.md", *release.files.glob("docs/*.md")]
    assert {page.stem for page in pages if blocks(page)} == {*PAGES, *ONLY_IN_COLAB}


@pytest.mark.parametrize("page", PAGES)
def test_the_code_on_a_page_runs(release, page, downloads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{sentence},हम दोस्त हैं\n" for sentence in SENTENCES)
    (tmp_path / "pairs.csv").write_text(rows, encoding="utf-8")
    code = [GIVEN.get(page, ""), *blocks(release.files / f"docs/{page}.md")]
    if page == "instructors":  # the grader loads private/, which gives `check` the new exercise
        code.insert(-2, "from autograder.catalogue import add\nadd(exercise)")
    (tmp_path / "example.py").write_text("\n\n".join(code), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        names = runpy.run_path("example.py", {"get_config": Config})
        assert OUTCOMES[page](names)
    finally:
        catalogue.reset()


OUTCOMES = {
    "adding-an-exercise": lambda names: names["exercise"].parts == ("values", "eps"),
    "checker": lambda names: names["report"].passed,
    "data": lambda names: len(names["train"] + names["held_out"]) == len(SENTENCES),
    "explorers": lambda names: all(
        hasattr(names["masks"], name) for name in ("picture", "note", "showing", "problems")
    ),
    "instructors": lambda names: names["exercise"].name == "window_mask",
    "published-weights": lambda names: len(names["opus"].translate(SENTENCES, beams=4)) == 3,
    "translator": lambda names: names["hindi"].translate(SENTENCES[:1]) == ["hum dost hain"],
    "writing-lessons": lambda names: "softmax" in names["pieces"].from_reference,
}


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    """Small stand-ins for Tatoeba's exports and OPUS-MT, where earlier downloads left theirs."""
    monkeypatch.setenv("DECODER_COURSE_CACHE", str(tmp_path))
    monkeypatch.setenv("DECODER_COURSE_TATOEBA_URL", (tmp_path / "nowhere").as_uri())
    (tmp_path / "tatoeba").mkdir()
    exports = {
        "eng_sentences": "1\teng\tWe are friends\n",
        "hin_sentences": "2\thin\tहम दोस्त हैं\n",
        "hin-eng_links": "2\t1\n",
    }
    for name, text in exports.items():
        (tmp_path / f"tatoeba/{name}.tsv.bz2").write_bytes(bz2.compress(text.encode()))

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    cached, commit = tmp_path / "models--Helsinki-NLP--opus-mt-en-hi", "0" * 40
    write_a_marian_model(cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit, encoding="utf-8")


def write_a_marian_model(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES), model_writer=model, model_type="char", minloglevel=2
    )
    tokens = ["</s>", "<unk>", *sorted(set("▁".join(SENTENCES)) - {" "}), "<pad>"]
    size, pad_id = len(tokens), len(tokens) - 1
    about = {"model_type": "marian", "activation_function": "swish", "scale_embedding": True}
    about |= {"vocab_size": size, "d_model": 8, "max_position_embeddings": 32}
    about |= {"eos_token_id": 0, "pad_token_id": pad_id, "decoder_start_token_id": pad_id}
    for stack in ("encoder", "decoder"):
        about |= {f"{stack}_layers": 1, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 16}
    config = reference.Config(
        size, size, pad_id=pad_id, layers=1, d_model=8, heads=2, d_ff=16, max_length=32
    )
    weights = {name: tensor.clone() for name, tensor in published.made_weights(config).items()}
    folder.mkdir(parents=True)
    for name, data in {
        "config.json": json.dumps(about).encode(),
        "vocab.json": json.dumps({token: index for index, token in enumerate(tokens)}).encode(),
        "source.spm": model.getvalue(),
        "target.spm": model.getvalue(),
        "model.safetensors": safetensors.torch.save(weights),
    }.items():
        (folder / name).write_bytes(data)
