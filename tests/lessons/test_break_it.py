"""The break-it lab: each ablation removes what it says, and students' tests are judged fairly."""

import math

import pytest
import torch

import reference
from autograder import evaluate
from autograder.catalogue import find
from figures.lessons.break_it import loss_curves, scoreboard
from reference.fault_tests import find_faults
from translator import PhrasebookData, ablations
from translator.ablations import REMOVABLE, SIZES, Ablated, train_without

PROBES = [("We are friends", "hum dost hain"), ("She went home", "vah ghar gayi")]
FOUND = {
    "causal mask": {"future"},
    "padding mask": {"padding"},
    "positions": {"order"},
    "cross-attention": {"source"},
}
TESTS = ["leaks_future", "leaks_padding", "ignores_source", "find_faults"]


@pytest.fixture(scope="module")
def data():
    return PhrasebookData("hindi")


def inputs(data, pairs=PROBES):
    source, labels = data.batch(pairs)
    return source, reference.shift_right(labels, data.bos_id)


def untrained(data, without):
    torch.manual_seed(0)
    return Ablated(data.config(**SIZES), without)


@pytest.mark.parametrize("without", REMOVABLE)
def test_each_ablation_has_its_own_fault_and_no_other(data, without):
    assert find_faults(untrained(data, without), *inputs(data)) == FOUND.get(without, set())


def test_with_nothing_removed_it_is_the_transformer(data):
    model, batch = untrained(data, "nothing"), inputs(data, data.train[::1000])
    assert model(*batch).equal(model.parts(*batch))


def test_without_scaling_the_scores_are_plain_dot_products(data, monkeypatch):
    unscaled = untrained(data, "scaling")(*inputs(data))
    monkeypatch.setattr(reference.dot_product, "attention_scores", lambda q, k: q @ k.mT)
    torch.testing.assert_close(unscaled, untrained(data, "nothing")(*inputs(data)))


@pytest.mark.slow
def test_in_the_lesson_the_lowest_losses_belong_to_models_that_cannot_translate(
    monkeypatch, run_cells
):
    """Every cell runs, but only the models that are compared here get their full training."""

    def train(without, data, pieces, seed):
        steps = ablations.STEPS if without in ("causal mask", "nothing") else 20
        return train_without(without, data, pieces, seed, 120 if without == "shift" else steps)

    monkeypatch.setattr(ablations, "train_without", train)
    names = run_cells("13_break_it")
    *cheats, correct = (names["runs"][without] for without in ("shift", "causal mask", "nothing"))
    for cheat in cheats:
        assert cheat.held_out_loss() < correct.held_out_loss()
        assert cheat.accuracy() == 0
    assert correct.accuracy() > 0.9
    assert correct.translate(["We are friends", ""]) == ["hum dost hain", ""]


@pytest.mark.parametrize("done", [0, 2])
def test_after_an_interrupt_the_lesson_goes_on_and_says_what_it_lacks(
    done, monkeypatch, run_cells, capsys
):
    def train(without, data, pieces, seed):
        if without == REMOVABLE[done]:
            raise KeyboardInterrupt
        return train_without(without, data, pieces, seed, steps=20)

    monkeypatch.setattr(ablations, "train_without", train)
    runs = run_cells("13_break_it")["runs"]
    assert f"Stopped after {done} of 7 models." in capsys.readouterr().out
    lacks = f"Missing: {', '.join(REMOVABLE[done:])}." if done else "No model has been trained"
    assert lacks in scoreboard(dict.fromkeys(runs, (1.0, 0.5))).alt
    assert lacks in loss_curves({removed: run.losses for removed, run in runs.items()}).alt


def test_no_translation_is_cut_short(data):
    short = data.shortened(ablations.MOST_WORDS)
    assert max(len(roman.split()) for _, roman in short.validation) < ablations.LONGEST


@pytest.mark.parametrize("name", TESTS)
def test_the_truth_about_each_model_does_not_depend_on_the_words_drawn(name):
    exercise = find(name)
    for case in exercise.cases():
        if case.title != "a mystery model":
            verdicts = [case.call(exercise.reference, **case.draw(seed)) for seed in range(8)]
            assert all(verdict == verdicts[0] for verdict in verdicts), case.title


def by_prefixes(model, source, decoder_input):
    with reference.evaluating(model):
        memory = model.encode(source)
        whole = model.decode(decoder_input, memory, source)
        return not all(
            torch.allclose(
                model.decode(decoder_input[:, :n], memory, source), whole[:, :n], atol=1e-4
            )
            for n in range(1, decoder_input.size(1))
        )


def by_next_id(model, source, decoder_input):
    model.eval()
    moved = []
    for n in range(1, decoder_input.size(1)):
        other = decoder_input.clone()
        other[:, n:] = (other[:, n:] + 1) % model.config.target_vocab_size
        moved.append((model(source, other) - model(source, decoder_input))[:, :n].abs().max())
    return torch.stack(moved).max() > 1e-4


def one_pad_on_one_sentence(model, source, decoder_input):
    padded = torch.nn.functional.pad(source[:1], (0, 1), value=model.config.pad_id)
    change = model.eval()(padded, decoder_input[:1]) - model(source, decoder_input)[:1]
    return change.detach().abs().numpy().max() > 1e-4


def rows_against_each_other(model, source, decoder_input):
    logits = model.eval()(source, decoder_input[:1].expand(len(source), -1))
    return math.isclose((logits[0] - logits[1]).abs().max(), 0, abs_tol=1e-4)


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("leaks_future", by_prefixes),
        ("leaks_future", by_next_id),
        ("leaks_padding", one_pad_on_one_sentence),
        ("ignores_source", rows_against_each_other),
    ],
)
def test_a_right_test_of_another_design_passes(name, test):
    report = evaluate(name, test)
    assert report.passed, report.message


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("verdict", [True, False, set(), {"future"}])
def test_a_fixed_verdict_earns_nothing(name, verdict):
    assert not any(evaluate(name, lambda *_: verdict).parts.values())
