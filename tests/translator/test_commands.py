"""`decoder-course train` and `decoder-course translate`."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from course.cli import app
from decoder_course.files import LOCK, locked
from decoder_models import checkpoint
from decoder_models.checkpoint import FINISHED, UNFINISHED
from reference import Transformer
from tests.support.tuned import TINY
from translator import Translator, load, phrasebook, tatoeba
from translator.pairs import read_pairs
from translator.tokenizers import Subwords

SENTENCES = phrasebook.sentences("hindi")[::1100]


def run(*arguments, input=None):
    """In this process, which saves importing torch each time. A traceback fails the test."""
    return CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "pairs.csv"
    rows = [f"{s.english.rstrip('?')}.,{s.native}।\n" for s in SENTENCES]
    path.write_text("English,Hindi\n" + "".join(rows), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def trained(pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "new" / "hindi"
    return folder, run("train", "--pairs", pairs, "--steps", 60, "--out", folder)


def test_both_scripts_are_shown_whatever_the_systems_encoding(cli):
    result = cli("translate", "--to", "hindi", "We are friends", env={"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, result.stdout) == (0, "hum dost hain\tहम दोस्त हैं\n")
    assert result.stderr.startswith("Device: ")


def test_one_script():
    result = run("translate", "--to", "Telugu", "--script", "native", "I live in Chennai")
    assert result.stdout == "నేను చెన్నైలో నివసిస్తాను\n"


def test_unknown_words_are_named_and_their_line_is_left_empty():
    text = "I love pizza\nwe are friends\n"
    result = run("translate", "--to", "hindi", "--script", "roman", input=text)
    assert (result.exit_code, result.stdout) == (1, "\nhum dost hain\n")
    assert 'Line 1: The model never saw "love", "pizza"' in result.stderr
    assert "--tatoeba" in result.stderr


def test_a_doubt_is_a_remark_beside_the_translation():
    result = run("translate", "--to", "hindi", "--script", "roman", "You are a doctor?")
    assert (result.exit_code, result.stdout) == (0, "aap doctor hain\n")
    assert 'Line 1: The model sees no "?"' in result.stderr


def test_files_stay_aligned(tmp_path, monkeypatch):
    monkeypatch.setattr("course.commands.translate.LINES_AT_ONCE", 2)
    source, target = tmp_path / "in.txt", tmp_path / "out.txt"
    text = "\ufeffWe are friends\r\n\r\nwe are\u2028friends\r\n" + "we " * 99
    source.write_bytes(text.encode())
    files = ["--input", source, "--output", target]
    result = run("translate", "--to", "hindi", "--script", "native", *files)
    lines = target.read_text(encoding="utf-8").split("\n")
    assert (result.exit_code, result.stdout, len(lines)) == (1, "", 5)
    assert lines[:4] == ["हम दोस्त हैं", "", "हम दोस्त हैं", ""]
    assert "Line 4: A sentence has 99 tokens, and the model reads 64" in result.stderr


ROMAN = ("translate", "--to", "hindi", "--script", "roman")
FRIENDS = "hum dost hain"


def test_no_separator_inside_a_line_gives_another_line():
    lines = [f"We are{separator}friends" for separator in "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"]
    for result in (run(*ROMAN, input="\r\r\n".join(lines).encode()), run(*ROMAN, *lines)):
        assert (result.exit_code, result.stdout) == (0, f"{FRIENDS}\n" * len(lines))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig"])
def test_what_powershell_writes_is_read(tmp_path, encoding):
    data = "We are friends\r\n\r\nWe’re friends\r\n".encode(encoding)
    (path := tmp_path / "in.txt").write_bytes(data)
    for result in (run(*ROMAN, "--input", path), run(*ROMAN, input=data)):
        assert (result.exit_code, result.stdout) == (0, f"{FRIENDS}\n\n{FRIENDS}\n")


def test_a_long_line_is_translated_whole_or_left_empty_and_is_always_named():
    lines = ["I love pizza"] * 25 + ["We are friends. " * 100, "We are friends. " + "we " * 500]
    result = run(*ROMAN, input="\n".join(lines))
    assert result.stdout.splitlines() == [""] * 25 + [" ".join([FRIENDS] * 100), ""]
    assert "Line 26: It is long, so its 100 sentences" in result.stderr
    assert "Line 27: A sentence has 500 tokens" in result.stderr
    assert "remarks on 5 more" in result.stderr and "empty: 26 (1-25, 27)." in result.stderr
    assert result.exit_code == 1 and run(*ROMAN, lines[25]).exit_code == 0


def test_a_translation_that_is_cut_off_is_not_given(monkeypatch):
    monkeypatch.setattr(Translator, "translate_to_ids", lambda *_: [[5] * 64])
    result = run(*ROMAN, "We are friends")
    assert (result.exit_code, result.stdout) == (1, "\n")
    assert "Line 1: Its translation did not end within 64 tokens" in result.stderr


def test_an_output_is_replaced_only_when_asked(tmp_path):
    (path := tmp_path / "out.txt").write_bytes(b"mine")
    result = run(*ROMAN, "We are friends", "--output", path)
    assert (result.exit_code, path.read_bytes()) == (1, b"mine")
    assert "--overwrite" in result.stderr and "Device" not in result.stderr
    assert run(*ROMAN, "--output", path, "--overwrite", input=b"caf\xe9\n").exit_code == 1
    assert path.read_bytes() == b"mine"
    assert run(*ROMAN, "We are friends", "--output", path, "--overwrite").exit_code == 0
    assert path.read_bytes() == f"{FRIENDS}\n".encode()


def test_an_output_that_appears_meanwhile_is_kept(tmp_path, monkeypatch):
    path = tmp_path / "out.txt"
    monkeypatch.setattr(
        Translator, "translate_to_ids", lambda *_: path.write_bytes(b"mine") and [[5]]
    )
    assert run(*ROMAN, "We are friends", "--output", path).exit_code == 1
    assert path.read_bytes() == b"mine"


@pytest.mark.skipif(sys.platform == "win32", reason="has no /dev")
def test_a_stream_needs_no_overwrite(tmp_path):
    with (path := tmp_path / "redirected").open("wb") as file:
        for stream in (f"/dev/fd/{file.fileno()}", "/dev/null"):
            assert run(*ROMAN, "We are friends", "--output", stream).exit_code == 0
    assert path.read_bytes() == f"{FRIENDS}\n".encode()


def test_a_trained_model_that_makes_a_question_a_statement_gets_a_remark(tmp_path, monkeypatch):
    pieces = Subwords.learn(["you are a doctor?"], fold=True, size=50)
    Translator(Transformer(TINY.config(pieces, pieces)), pieces, pieces).save(tmp_path)
    written = [pieces.encode(text) for text in ("a doctor?", "a doctor", "a doctor")]
    monkeypatch.setattr(Translator, "translate_to_ids", lambda *_: written)
    lines = ["You are a doctor?", "You are a doctor?", "You are a doctor"]
    [_, remark] = run("translate", "--model", tmp_path, *lines).stderr.splitlines()
    assert remark.startswith("Line 2: This is a question")


def test_training_asks_which_columns_and_shows_those_it_uses(tmp_path):
    (path := tmp_path / "three.csv").write_bytes(b"en,fr,de\nI sing.,Je chante.,Ich singe.\n")
    command = ["train", "--pairs", path, "--steps", 1, "--out", tmp_path / "model"]
    result = run(*command)
    assert result.exit_code == 1 and "--columns 1,2" in result.stderr
    assert not (tmp_path / "model").exists()
    said = run(*command, "--columns", "de, 1").stderr
    assert said.index("  Ich singe.  ->  I sing.\n") < said.index("Training on")


def test_training_says_what_it_read_and_how_well_it_did(trained):
    folder, result = trained
    assert result.exit_code == 0
    assert f"Read {len(SENTENCES)} pairs" in result.stderr and "Device: " in result.stderr
    assert "held-out pairs: chrF" in result.stdout
    assert {path.name for path in folder.iterdir()} - {LOCK} == {FINISHED}


def test_a_trained_model_gives_the_corpus_own_script_and_nothing_else(trained):
    typed = "".join(f"{s.english.rstrip('?').upper()}\n" for s in SENTENCES)
    lines = run("translate", "--model", trained[0], input=typed).stdout.splitlines()
    right = [line == f"{s.native}।" for line, s in zip(lines, SENTENCES, strict=True)]
    assert sum(right) >= len(SENTENCES) - 3  # one was held out


def test_a_finished_model_is_replaced_only_when_asked(pairs, trained, tmp_path):
    before = (trained[0] / FINISHED).read_bytes()
    (tmp_path / FINISHED).write_bytes(before)
    command = ["train", "--pairs", pairs, "--steps", 1, "--out", tmp_path]
    result = run(*command)
    assert result.exit_code == 1 and "--overwrite" in result.stderr
    assert (tmp_path / FINISHED).read_bytes() == before
    assert run(*command, "--overwrite").exit_code == 0
    assert (tmp_path / FINISHED).read_bytes() != before


def test_the_phrasebook_trains_for_a_time(tmp_path):
    assert (
        run("train", "--phrasebook", "Telugu", "--minutes", 0.01, "--out", tmp_path).exit_code == 0
    )
    assert "nenu" in load(tmp_path).target.tokens


@pytest.mark.parametrize(("flags", "filtered"), [([], True), (["--no-filter"], False)])
def test_tatoeba_is_filtered_by_default(pairs, tmp_path, monkeypatch, flags, filtered):
    asked = []
    monkeypatch.setattr(tatoeba, "fetch_pairs", lambda *x: asked.append(x) or read_pairs(pairs))
    result = run("train", "--tatoeba", "hindi", "--steps", 1, "--out", tmp_path, *flags)
    assert (result.exit_code, asked) == (0, [("hindi", filtered)])


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_run_keeps_a_second_out_and_resumes_after_an_interruption(pairs, tmp_path, name, status):
    command = ["train", "--pairs", str(pairs), "--out", str(tmp_path)]
    line = [sys.executable, "-m", "course", *command, "--minutes", "3", "--save-every", "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, encoding="utf-8") as process:
        while not (tmp_path / UNFINISHED).exists() and process.poll() is None:
            time.sleep(0.05)
        second = run(*command, "--steps", 1, "--overwrite")
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert second.exit_code == 1 and not (tmp_path / FINISHED).exists()
    assert second.stderr.startswith(f"Cannot train into {tmp_path}: another decoder-course command")
    assert "unfinished" in run("translate", "--model", tmp_path, "We are friends").stderr
    step = checkpoint.read(tmp_path / UNFINISHED).notes["position"][0]
    result = run(*command, "--steps", step + 2)
    assert result.exit_code == 0 and f"Resuming at step {step}," in result.stderr
    assert checkpoint.read(tmp_path / FINISHED).notes["position"][0] == step + 2
    assert {path.name for path in tmp_path.iterdir()} - {LOCK} == {FINISHED}


@pytest.mark.parametrize(("ended", "message"), [(False, "is using it"), (True, "--overwrite")])
def test_a_run_that_began_during_the_download_is_kept(pairs, tmp_path, monkeypatch, ended, message):
    def fetch_pairs(*_):
        other.enter_context(locked(tmp_path))
        if ended:
            (tmp_path / FINISHED).write_bytes(b"the other's")
            other.close()
        return read_pairs(pairs)

    monkeypatch.setattr(tatoeba, "fetch_pairs", fetch_pairs)
    with ExitStack() as other:
        result = run("train", "--tatoeba", "hindi", "--steps", 1, "--out", tmp_path)
    assert result.exit_code == 1 and message in result.stderr
    assert [path.read_bytes() for path in tmp_path.glob("*.safetensors")] == [
        b"the other's"
    ] * ended


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("translate hello", "Give either --to"),
        ("translate --to hindi --model x hello", "Give either --to"),
        ("translate --to tamil hello", "hindi or telugu"),
        ("translate --model nowhere hello", "no folder nowhere"),
        ("translate --to hindi --device tpu hello", "Choose from auto"),
        ("translate --to hindi --input nothing.txt", "no file nothing.txt"),
        ("translate --to hindi --input old.txt", "Line 2 of old.txt is not UTF-8"),
        ("translate --to hindi --input old.txt --output old.txt", "would overwrite"),
        ("translate --to hindi --input old.txt hello", "not both"),
        ("translate --to hindi --output no/out.txt hello", "folder that exists"),
        ("translate --to hindi --output old.txt hello", "add --overwrite"),
        ("train --out x", "Give one of"),
        ("train --out x --phrasebook hindi --columns 1,2", "goes with --pairs"),
        ("train --out x --phrasebook hindi --pairs old.txt", "Give one of"),
        ("train --out x --phrasebook tamil", "hindi and telugu"),
        ("train --out x --phrasebook hindi --minutes 0", "more than 0"),
        ("train --out x --phrasebook hindi --minutes nan", "more than 0"),
        ("train --out x --phrasebook hindi --minutes 1 --steps 1", "not both"),
        ("train --out x --phrasebook hindi --precision half", "float32, bfloat16"),
        ("train --out old.txt --phrasebook hindi", "takes a folder"),
        ("train --out old.txt/x --phrasebook hindi", "Cannot train into"),
        ("train --out x --pairs nothing.txt", "nothing.txt"),
    ],
)
def test_a_mistake_gets_one_clear_line_and_changes_nothing(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    content = "We are friends\ncafé\n".encode("cp1252")
    (tmp_path / "old.txt").write_bytes(content)
    result = run(*line.split())
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]
