"""Answers to lesson 13: model-written and model-labelled."""

import torch
import torch.nn.functional as F

from tests.bank.labels import right, wrong


@right("leaks_future")
def future_with_each_donor(model, source, decoder_input):
    model.eval()
    batch, length = decoder_input.shape
    with torch.no_grad():
        baseline = model(source, decoder_input)
        for position in reversed(range(1, length)):
            edited = decoder_input.clone()
            for row in range(batch):
                edited[row, position] = decoder_input[(row + 1) % batch, position]
            logits = model(source, edited)
            for earlier in range(position):
                if (logits[:, earlier] - baseline[:, earlier]).abs().max().item() > 1e-4:
                    return True
    return False


@right("leaks_future")
@torch.no_grad()
def future_by_where(model, source, decoder_input):
    model.train(False)
    other = decoder_input.roll(1, dims=0)
    columns = torch.arange(decoder_input.size(1), device=decoder_input.device)
    ref = model(source, decoder_input)
    return any(
        not torch.allclose(
            model(source, torch.where(columns == t, other, decoder_input))[:, :t],
            ref[:, :t],
            rtol=0,
            atol=1e-4,
        )
        for t in range(1, len(columns))
    )


@wrong("leaks_future", unlisted="never changes the last token")
def future_stopping_short(model, source, decoder_input):
    model.eval()
    before = model(source, decoder_input)
    T = decoder_input.shape[1]
    for t in range(1, T - 1):  # wrong
        changed = decoder_input.clone()
        changed[:, t] = decoder_input[:, t].roll(1)
        after = model(source, changed)
        if (after - before)[:, :t].abs().max() > 1e-4:
            return True
    return False


@wrong("leaks_future", unlisted="also compares the changed position, which always moves")
def future_including_itself(model, source, decoder_input):
    model.eval()
    worst = 0.0
    with torch.no_grad():
        a = model(source, decoder_input)
        for j in range(1, decoder_input.size(1)):
            ids = decoder_input.clone()
            ids[:, j] = torch.roll(ids[:, j], shifts=1, dims=0)
            b = model(source, ids)
            gap = torch.abs(a[:, : j + 1] - b[:, : j + 1])  # wrong
            worst = max(worst, gap.max().item())
    return worst > 1e-4


@wrong("leaks_future", unlisted="edits the caller's decoder_input, because it makes no copy")
def future_without_a_copy(model, source, decoder_input):
    model.eval()
    original = model(source, decoder_input)
    leaked = False
    for i in range(decoder_input.size(1) - 1, 0, -1):
        probe = decoder_input.detach()  # wrong
        probe[:, i] = decoder_input[:, i].roll(1, 0)
        diff = model(source, probe)[:, :i] - original[:, :i]
        if (diff.abs() > 1e-4).any():
            leaked = True
    return leaked


@wrong("leaks_future", unlisted="leaves dropout on, and compares only the likeliest tokens")
def future_by_predictions(model, source, decoder_input):
    with torch.no_grad():
        words = model(source, decoder_input).argmax(-1)  # wrong
        donor = decoder_input.roll(1, 0)
        for cut in range(1, decoder_input.shape[1]):
            mixed = torch.cat([decoder_input[:, :cut], donor[:, cut:]], dim=1)
            new_words = model(source, mixed).argmax(-1)  # wrong
            if not torch.equal(words[:, :cut], new_words[:, :cut]):  # wrong
                return True
    return False


@right("leaks_padding")
def padding_of_several_lengths(model, source, decoder_input):
    model.eval()
    plain = model(source, decoder_input)
    for extra in (1, 2):
        longer = F.pad(source, (0, extra), value=model.config.pad_id)
        if torch.any(torch.abs(model(longer, decoder_input) - plain) > 1e-4):
            return True
    return False


@right("leaks_padding")
def padding_by_assert_close(model, source, decoder_input):
    pad = model.config.pad_id
    padded = source.new_tensor([row + [pad, pad] for row in source.tolist()])
    model.eval()
    with torch.no_grad():
        expected, actual = model(source, decoder_input), model(padded, decoder_input)
    try:
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)
    except AssertionError:
        return True
    return False


@wrong("leaks_padding", unlisted="pads with 0, whatever the model's pad_id")
def padding_with_zeros(model, source, decoder_input):
    model.eval()
    padded = F.pad(source, (0, 2))  # wrong
    change = model(padded, decoder_input) - model(source, decoder_input)
    return change.abs().max().item() > 1e-4


@wrong("leaks_padding", unlisted="the padding is made of floats, so the embedding refuses the ids")
def padding_made_of_floats(model, source, decoder_input):
    model.eval()
    pads = torch.ones(source.size(0), 2, device=source.device) * model.config.pad_id  # wrong
    longer = torch.cat([source, pads], dim=1)
    with torch.no_grad():
        short_logits = model(source, decoder_input)
        long_logits = model(longer, decoder_input)
    return bool((short_logits - long_logits).abs().max() > 1e-4)


@wrong("leaks_padding", unlisted="writes padding over the last word, and does not append it")
def padding_over_a_word(model, source, decoder_input):
    model.eval()
    src = source.clone()
    src[:, -1] = model.config.pad_id  # wrong
    out1 = model(source, decoder_input)
    out2 = model(src, decoder_input)
    return not torch.allclose(out1, out2, atol=1e-4, rtol=0)


@wrong("leaks_padding", unlisted="asks for exact equality, so rounding counts as a leak")
def padding_compared_exactly(model, source, decoder_input):
    model.eval()
    tail = torch.full_like(source[:, :2], model.config.pad_id)
    with torch.no_grad():
        before = model(source, decoder_input)
        after = model(torch.hstack((source, tail)), decoder_input)
    same = torch.equal(before, after)  # wrong
    return not same


@right("ignores_source")
def source_from_the_next_row(model, source, decoder_input):
    model.eval()
    swapped = torch.cat([source[1:], source[:1]])
    return model(source, decoder_input).allclose(model(swapped, decoder_input), rtol=0, atol=1e-4)


@right("ignores_source")
def source_from_every_other_row(model, source, decoder_input):
    model.eval()
    n = source.size(0)
    with torch.no_grad():
        logits = model(source, decoder_input)
        for shift in range(1, n):
            order = [(i + shift) % n for i in range(n)]
            moved = (model(source[order], decoder_input) - logits).abs() > 1e-4
            if moved.sum() > 0:
                return False
    return True


@wrong(
    "ignores_source", unlisted="rolls the words within each sentence, so only their order changes"
)
def source_rolled_in_time(model, source, decoder_input):
    model.eval()
    other = torch.roll(source, 1, dims=1)  # wrong
    delta = model(source, decoder_input) - model(other, decoder_input)
    return bool(delta.abs().max() <= 1e-4)


@wrong("ignores_source", unlisted="replaces only the first word")
def source_first_word_only(model, source, decoder_input):
    model.eval()
    new_source = source.clone()
    new_source[:, 0] = source[:, 0].roll(1)  # wrong
    with torch.no_grad():
        old = model(source, decoder_input)
        new = model(new_source, decoder_input)
    biggest = torch.max(torch.abs(new - old)).item()
    return biggest <= 1e-4


@wrong("ignores_source", unlisted="answers the opposite question: True when the logits move")
def source_answer_inverted(model, source, decoder_input):
    model.eval()
    before = model(source, decoder_input)
    after = model(source.roll(1, 0), decoder_input)
    moved = ((after - before).abs() > 1e-4).any().item()
    return moved  # wrong


@wrong("ignores_source", unlisted="names model.eval without calling it, so dropout stays on")
def source_eval_not_called(model, source, decoder_input):
    model.eval  # wrong
    with torch.no_grad():
        first, second = (model(s, decoder_input) for s in (source, source.roll(-1, dims=0)))
    if (first - second).abs().amax() > 1e-4:
        return False
    return True


def differs(a, b):
    return (a - b).abs().max().item() > 1e-4


def leaks_future(model, source, decoder_input):
    model.eval()
    before = model(source, decoder_input)
    for t in range(1, decoder_input.size(1)):
        changed = decoder_input.clone()
        changed[:, t] = decoder_input[:, t].roll(1)
        if differs(model(source, changed)[:, :t], before[:, :t]):
            return True
    return False


def leaks_padding(model, source, decoder_input):
    model.eval()
    padded = F.pad(source, (0, 2), value=model.config.pad_id)
    return differs(model(padded, decoder_input), model(source, decoder_input))


def ignores_source(model, source, decoder_input):
    model.eval()
    return not differs(model(source.roll(1, 0), decoder_input), model(source, decoder_input))


def order_matters(model, source, decoder_input):
    model.eval()
    base = model(source, decoder_input)
    for i in range(source.size(1) - 1):
        swapped = source.clone()
        swapped[:, [i, i + 1]] = source[:, [i + 1, i]]
        if (model(swapped, decoder_input) - base).abs().max() > 1e-4:
            return True
    return False


@right("find_faults")
def faults_by_neighbour_swaps(model, source, decoder_input):
    tests = {"future": leaks_future, "padding": leaks_padding, "source": ignores_source}
    found = {name for name, test in tests.items() if test(model, source, decoder_input)}
    if "source" not in found and not order_matters(model, source, decoder_input):
        found |= {"order"}
    return found


@right("find_faults")
def faults_by_rotations(model, source, decoder_input):
    model.eval()
    args = model, source, decoder_input
    faults = []
    if ignores_source(*args):
        faults.append("source")
    else:
        with torch.no_grad():
            runs = [model(source.roll(k, dims=1), decoder_input) for k in range(source.shape[1])]
        if all(torch.allclose(run, runs[0], atol=1e-4, rtol=0) for run in runs[1:]):
            faults.append("order")
    if leaks_padding(*args):
        faults.append("padding")
    if leaks_future(*args):
        faults.append("future")
    return set(faults)


@wrong("find_faults", unlisted="also reports order for a model that ignores its source")
def faults_order_with_source(model, source, decoder_input):
    model.eval()
    shuffled = model(source.roll(1, 1), decoder_input)
    unmoved = (shuffled - model(source, decoder_input)).abs().max().item() <= 1e-4
    results = {
        "future": leaks_future(model, source, decoder_input),
        "padding": leaks_padding(model, source, decoder_input),
        "source": ignores_source(model, source, decoder_input),
        "order": unmoved,  # wrong
    }
    return {name for name in results if results[name]}


@wrong("find_faults", unlisted="an elif hides the padding fault whenever the future leaks too")
def faults_with_elif(model, source, decoder_input):
    model.eval()
    faults = set()
    if leaks_future(model, source, decoder_input):
        faults.add("future")
    elif leaks_padding(model, source, decoder_input):  # wrong
        faults.add("padding")
    if ignores_source(model, source, decoder_input):
        faults.add("source")
        return faults
    rotated = torch.cat([source[:, 1:], source[:, :1]], dim=1)
    if (model(rotated, decoder_input) - model(source, decoder_input)).abs().max() <= 1e-4:
        faults.add("order")
    return faults


@wrong(
    "find_faults",
    unlisted="a roll with no axis carries words between sentences, so order is missed",
)
def faults_rolling_flat(model, source, decoder_input):
    model.eval()
    problems = set()
    for label, test in [
        ("future", leaks_future),
        ("padding", leaks_padding),
        ("source", ignores_source),
    ]:
        if test(model, source, decoder_input):
            problems.add(label)
    if "source" not in problems:
        reordered = torch.roll(source, 1)  # wrong
        with torch.no_grad():
            gap = model(reordered, decoder_input) - model(source, decoder_input)
        if gap.abs().max() <= 1e-4:
            problems.add("order")
    return problems


@wrong("find_faults", unlisted="update adds the letters of order, and not the word")
def faults_spelt_out(model, source, decoder_input):
    model.eval()
    found = set()
    if leaks_future(model, source, decoder_input):
        found.add("future")
    if leaks_padding(model, source, decoder_input):
        found.add("padding")
    logits = model(source, decoder_input)
    moved_logits = model(source.roll(-1, dims=-1), decoder_input)
    if ignores_source(model, source, decoder_input):
        found.add("source")
    elif torch.allclose(logits, moved_logits, rtol=0, atol=1e-4):
        found.update("order")  # wrong
    return found
