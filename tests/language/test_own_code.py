"""`--code`: an exported file's pieces run, and nothing stands in for them."""

import re

import pytest
import torch

from autograder.catalogue import prerequisites
from course.exporting import export_answers
from decoder_models import language
from reference import add_lora
from tests.support.language import run
from tests.support.notebooks import save, solved

pytestmark = pytest.mark.slow

GREEDY = ["--temperature", 0, "--max-tokens", 40]
COMMANDS = {
    "gpt": ["generate", "--model", "stories-gpt", *GREEDY, "Once there was a shy"],
    "llama": ["chat", "--model", "stories-llama", *GREEDY],
    "translator": ["translate", "--to", "hindi", "--script", "roman", "I live in Chennai"],
}
SHARED = ["softmax", "attention_scores", "attention", "causal_mask", "split_heads", "merge_heads"]
LAYERS = ["MultiHeadAttention", "LayerNorm", "FeedForward"]
PIECES = {
    "gpt": [*SHARED, *LAYERS, "Block", "GPT", "stream_decode"],
    "llama": [*SHARED, "RMSNorm", "apply_rope", "SwiGLU", "GroupedAttention", "stream_decode"],
    "translator": [*SHARED, *LAYERS, "AddNorm", "DecoderLayer", "Transformer"],
}
# Appended to a file, this writes large numbers into every other column of one piece's result.
SPOIL = """
def _changed(x):
    columns = torch.arange(x.size(-1))
    return torch.where(columns % 2 == 0, 30.0 / (1 + columns), x)
def _spoilt(function):
    def wrong(*arguments, **options):
        result = function(*arguments, **options)
        if isinstance(result, tuple):
            return _changed(result[0]), *result[1:]
        return _changed(result) if torch.is_tensor(result) else (x[::-1] for x in result)
    return wrong
if isinstance({name}, type):
    {name}.forward = _spoilt({name}.forward)
else:
    {name} = _spoilt({name})
"""


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A student who skipped lesson 03, and wrote the rest of what these models need."""
    folder = tmp_path_factory.mktemp("course")
    lessons = {*prerequisites("09_stack"), "09_stack", "15_gpt", "16_bpe", "19_llama", "22_chat"}
    for lesson in lessons - {"00_tour", "01_tokens", "03_positions"}:
        save(solved(lesson), folder)
    return export_answers(folder).text


def with_code(tmp_path, text, command):
    (tmp_path / "mine.py").write_text(text, encoding="utf-8")
    return run(*command, "--code", tmp_path / "mine.py", input="Tell me a story about the owl.")


@pytest.mark.parametrize("kind", COMMANDS)
def test_right_pieces_give_the_tuned_paths_text_and_are_named(exported, tmp_path, kind):
    result = with_code(tmp_path, exported, COMMANDS[kind])
    assert result.exit_code == 0 and result.stdout.strip()
    assert result.stdout == run(*COMMANDS[kind], input="Tell me a story about the owl.").stdout
    named = set(re.search(r"Your pieces: (.*)\.", result.stderr)[1].split(", "))
    assert named >= set(PIECES[kind])
    assert kind == "translator" or named == set(PIECES[kind])
    assert bool(re.search("in place of yours: .*PositionalEncoding", result.stderr)) == (
        kind == "translator"
    )


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in PIECES for name in PIECES[kind] if name != "Transformer"],
)
def test_a_wrong_piece_changes_the_output(exported, tmp_path, kind, name):
    right = with_code(tmp_path, exported, COMMANDS[kind]).stdout
    assert with_code(tmp_path, exported + SPOIL.format(name=name), COMMANDS[kind]).stdout != right


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("del Llama", r"has no `Llama`\. Finish lesson 19_llama"),
        ("del softmax", r"Line \d+ of .*mine\.py needs `softmax`"),
        ("def broken(:", r"Line \d+ of .*mine\.py: invalid syntax"),
        ("import absent_module", r"Line \d+ of .*ModuleNotFoundError"),
        ("def merge_heads(x): return x.nothing", r"Line \d+ of .*AttributeError"),
        (
            "def softmax(x, dim): return x * float('nan')",
            r"\nThe model.s logits hold NaN.*makes them: .*softmax",
        ),
        ("SwiGLU.__init__ = lambda self, *_: torch.nn.Module.__init__(self)", "do not fit"),
    ],
)
def test_a_missing_or_broken_piece_is_named(exported, tmp_path, addition, message):
    result = with_code(tmp_path, f"{exported}\n{addition}\n", COMMANDS["llama"])
    assert (result.exit_code, result.stdout) == (1, "") and re.search(message, result.stderr)


def test_an_adapter_is_merged_by_the_students_own_layer(exported, tmp_path):
    model = language.load("stories-llama").model
    add_lora(model, ["down_proj"], 2, 8)
    torch.manual_seed(0)
    for block in model.blocks:
        torch.nn.init.normal_(block.feed_forward.down_proj.up.weight)
    command = [
        "chat",
        "--adapter",
        language.save_adapter(tmp_path, model, "stories-llama", 8),
        *GREEDY,
    ]
    right = with_code(tmp_path, exported, command)
    wrong = with_code(tmp_path, exported + "\nLoRALinear.merged = lambda self: self.base", command)
    assert "LoRALinear" in right.stderr and right.stdout != wrong.stdout
    assert wrong.stdout == with_code(tmp_path, exported, COMMANDS["llama"]).stdout
