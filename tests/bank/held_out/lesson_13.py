"""Answers to lesson 13: model-written and model-labelled."""

import itertools

import torch
import torch.nn.functional as F

from tests.bank.labels import right, wrong

# Correct helpers, which several answers use.


def moved(before, after):
    return (before - after).abs().max().item() > 1e-4


@torch.no_grad()
def sees_future(model, source, decoder_input):
    model.eval()
    base = model(source, decoder_input)
    for t in range(1, decoder_input.size(1)):
        edited = decoder_input.clone()
        edited[:, t] = decoder_input[:, t].roll(1)
        if moved(base[:, :t], model(source, edited)[:, :t]):
            return True
    return False


@torch.no_grad()
def sees_padding(model, source, decoder_input):
    model.eval()
    padded = F.pad(source, (0, 2), value=model.config.pad_id)
    return moved(model(source, decoder_input), model(padded, decoder_input))


@torch.no_grad()
def blind_to_source(model, source, decoder_input):
    model.eval()
    return not moved(model(source, decoder_input), model(source.roll(1, 0), decoder_input))


@right("leaks_future")
def future_one_cell_at_a_time(model, source, decoder_input):
    model.eval()
    batch, length = decoder_input.shape
    with torch.inference_mode():
        original = model(source, decoder_input)
        for row, col in itertools.product(range(batch), range(1, length)):
            changed = decoder_input.clone()
            changed[row, col] = decoder_input[(row + 1) % batch, col]
            logits = model(source, changed)
            if not torch.allclose(logits[row, :col], original[row, :col], atol=1e-4, rtol=0):
                return True
    return False


@right("leaks_future")
def future_largest_change(model, source, decoder_input):
    model.train(False)
    others = torch.cat([decoder_input[1:], decoder_input[:1]])
    columns = torch.arange(decoder_input.shape[1], device=decoder_input.device)
    clean = model(source, decoder_input).detach()
    changes = [
        (model(source, torch.where(columns == j, others, decoder_input)) - clean)[:, :j].abs().max()
        for j in range(1, len(columns))
    ]
    return bool(max(changes) > 1e-4)


@wrong("leaks_future", unlisted="compares the changed position too, which always moves")
def future_includes_own_position(model, source, decoder_input):
    model.eval()
    before = model(source, decoder_input)
    for i in range(1, decoder_input.shape[1]):
        other = decoder_input.clone()
        other[0, i] = decoder_input[1, i]
        after = model(source, other)
        difference = (after - before)[:, : i + 1].abs()  # wrong
        if difference.max() > 1e-4:
            return True
    return False


@wrong("leaks_future", unlisted="never copies the decoder's input, so it changes the caller's")
def future_edits_input(model, source, decoder_input):
    model.eval()
    leak = False
    with torch.no_grad():
        for pos in range(1, decoder_input.size(1)):
            expected = model(source, decoder_input)
            perturbed = decoder_input  # wrong
            perturbed[:, pos] = perturbed[:, pos].roll(1)
            actual = model(source, perturbed)
            leak = leak or moved(expected[:, :pos], actual[:, :pos])
    return leak


@wrong("leaks_future", unlisted="the loop stops before the last token, and misses a leak from it")
def future_skips_last_token(model, source, decoder_input):
    model.eval()
    T = decoder_input.size(1)
    reference_logits = model(source, decoder_input)
    flags = []
    for t in range(1, T - 1):  # wrong
        tgt = decoder_input.clone()
        tgt[:, t] = torch.roll(decoder_input, shifts=1, dims=0)[:, t]
        delta = model(source, tgt)[:, :t] - reference_logits[:, :t]
        flags.append(delta.abs().max().item() > 1e-4)
    return any(flags)


@wrong("leaks_future", unlisted="takes no_grad for eval mode, so dropout looks like a leak")
def future_in_train_mode(model, source, decoder_input):
    with torch.no_grad():  # wrong
        base = model(source, decoder_input)  # wrong
        for k in range(1, decoder_input.size(1)):
            variant = decoder_input.clone()
            variant[0, k], variant[1, k] = decoder_input[1, k], decoder_input[0, k]
            out = model(source, variant)
            if ((out[:, :k] - base[:, :k]).abs() > 1e-4).any():
                return True
    return False


@right("leaks_padding")
def padding_of_several_lengths(model, source, decoder_input):
    model.eval()
    with torch.no_grad():
        plain = model(source, decoder_input)
        longer = source
        for _ in range(3):
            longer = torch.cat([longer, torch.full_like(source[:, :1], model.config.pad_id)], 1)
            if (model(longer, decoder_input) - plain).abs().gt(1e-4).any():
                return True
    return False


@right("leaks_padding")
def padding_with_assert_close(model, source, decoder_input):
    model.eval()
    rows = [row + [model.config.pad_id] * 2 for row in source.tolist()]
    before = model(source, decoder_input)
    after = model(source.new_tensor(rows), decoder_input)
    try:
        torch.testing.assert_close(after, before, atol=1e-4, rtol=0)
    except AssertionError:
        return True
    return False


@wrong("leaks_padding", unlisted="pads with 0, whatever the model's padding id is")
def padding_with_zeros(model, source, decoder_input):
    model.eval()
    padded = F.pad(source, (0, 2))  # wrong
    a = model(source, decoder_input)
    b = model(padded, decoder_input)
    return bool(torch.max(torch.abs(a - b)) > 1e-4)


@wrong("leaks_padding", unlisted="overwrites the last word with padding, instead of adding some")
def padding_replaces_a_word(model, source, decoder_input):
    model.eval()
    with torch.no_grad():
        src_padded = source.clone()  # wrong
        src_padded[:, -1] = model.config.pad_id  # wrong
        return moved(model(source, decoder_input), model(src_padded, decoder_input))


@wrong("leaks_padding", unlisted="the padding is a float tensor, so the ids become floats")
def padding_as_floats(model, source, decoder_input):
    model.eval()
    pads = torch.ones(source.size(0), 3, device=source.device) * model.config.pad_id  # wrong
    extended = torch.cat((source, pads), dim=1)
    without_pads = model(source, decoder_input)
    with_pads = model(extended, decoder_input)
    return (with_pads - without_pads).abs().max().item() > 1e-4


@wrong("leaks_padding", unlisted="pads in front of the words, and allows nothing for rounding")
def padding_in_front_and_exact(model, source, decoder_input):
    model.eval()
    padded = F.pad(source, (2, 0), value=model.config.pad_id)  # wrong
    with torch.no_grad():
        first, second = model(source, decoder_input), model(padded, decoder_input)
    return not torch.equal(first, second)  # wrong


@right("ignores_source")
def source_from_next_row(model, source, decoder_input):
    model.eval()
    n = len(source)
    swapped = source[[(i + 1) % n for i in range(n)]]
    with torch.no_grad():
        return model(swapped, decoder_input).allclose(model(source, decoder_input), 0, 1e-4)


@right("ignores_source")
def source_one_row_at_a_time(model, source, decoder_input):
    model.eval()
    baseline = model(source, decoder_input)
    replaced = source.clone()
    for i, sentence in enumerate(source):
        for j in range(len(sentence)):
            replaced[i, j] = source[i - 1, j]
        biggest = (model(replaced, decoder_input) - baseline).abs().max()
        if biggest > 1e-4:
            return False
    return True


@wrong("ignores_source", unlisted="reverses each sentence, so a bag of words seems to ignore it")
def source_only_reordered(model, source, decoder_input):
    model.eval()
    other_source = source.flip(1)  # wrong
    with torch.no_grad():
        gap = model(source, decoder_input) - model(other_source, decoder_input)
    return gap.abs().max().item() <= 1e-4


@wrong("ignores_source", unlisted="answers the opposite question: True when the logits move")
def source_answer_inverted(model, source, decoder_input):
    model.eval()
    before = model(source, decoder_input)
    after = model(torch.roll(source, 1, dims=0), decoder_input)
    return moved(before, after)  # wrong


@wrong("ignores_source", unlisted="compares the likeliest tokens, and so misses small changes")
def source_compares_argmax(model, source, decoder_input):
    model.eval()
    new_source = source.roll(shifts=-1, dims=0)
    with torch.no_grad():
        predicted = [model(s, decoder_input).argmax(-1) for s in (source, new_source)]  # wrong
    return torch.equal(*predicted)  # wrong


@wrong("ignores_source", unlisted="replaces only the first word of each sentence")
def source_first_word_only(model, source, decoder_input):
    model.eval()
    changed = source.clone()
    changed[:, 0] = source.roll(1, 0)[:, 0]  # wrong
    logits1 = model(source, decoder_input)
    logits2 = model(changed, decoder_input)
    return bool(((logits1 - logits2).abs() <= 1e-4).all())


@right("find_faults")
def faults_by_neighbour_swaps(model, source, decoder_input):
    model.eval()
    tests = {"future": sees_future, "padding": sees_padding, "source": blind_to_source}
    found = {name for name, test in tests.items() if test(model, source, decoder_input)}
    if "source" in found:
        return found
    base = model(source, decoder_input)
    for i in range(source.size(1) - 1):
        swapped = source.clone()
        swapped[:, [i, i + 1]] = source[:, [i + 1, i]]
        if moved(base, model(swapped, decoder_input)):
            return found
    return found | {"order"}


@right("find_faults")
def faults_by_rotations(model, source, decoder_input):
    model.eval()
    faults = []
    if blind_to_source(model, source, decoder_input):
        faults.append("source")
    else:
        with torch.no_grad():
            logits = model(source, decoder_input)
            orders = [source.roll(k, dims=1) for k in range(1, source.shape[1])]
            orders.append(source.fliplr())
            if all(not moved(logits, model(s, decoder_input)) for s in orders):
                faults.append("order")
    if sees_padding(model, source, decoder_input):
        faults.append("padding")
    if sees_future(model, source, decoder_input):
        faults.append("future")
    return set(faults)


@wrong("find_faults", unlisted="a model that ignores its source gets 'order' as well")
def faults_order_with_source(model, source, decoder_input):
    model.eval()
    faults = set()
    if sees_future(model, source, decoder_input):
        faults.add("future")
    if sees_padding(model, source, decoder_input):
        faults.add("padding")
    if blind_to_source(model, source, decoder_input):
        faults.add("source")
    shuffled = source.roll(1, dims=1)
    if not moved(model(source, decoder_input), model(shuffled, decoder_input)):  # wrong
        faults.add("order")
    return faults


@wrong("find_faults", unlisted="an elif skips the padding test once the future leaks")
def faults_in_elif_chain(model, source, decoder_input):
    model.eval()
    args = model, source, decoder_input
    result = set()
    if sees_future(*args):
        result.add("future")
    elif sees_padding(*args):  # wrong
        result.add("padding")
    if blind_to_source(*args):
        result.add("source")
    elif not moved(model(source, decoder_input), model(source.roll(1, 1), decoder_input)):
        result.add("order")
    return result


def order_is_ignored(model, source, decoder_input):
    model.eval()
    reordered = torch.flip(source, dims=[0])  # wrong
    with torch.no_grad():
        return not moved(model(source, decoder_input), model(reordered, decoder_input))


@wrong("find_faults", unlisted="the order test reverses the batch, not the words")
def faults_flip_the_batch(model, source, decoder_input):
    deaf = blind_to_source(model, source, decoder_input)
    verdicts = {
        "future": sees_future(model, source, decoder_input),
        "padding": sees_padding(model, source, decoder_input),
        "source": deaf,
        "order": not deaf and order_is_ignored(model, source, decoder_input),
    }
    return {name for name in verdicts if verdicts[name]}


@wrong("find_faults", unlisted="starts from {}, which is a dict and not a set")
def faults_in_a_dict(model, source, decoder_input):
    model.eval()
    problems = {}  # wrong
    for name, test in [("future", sees_future), ("padding", sees_padding)]:
        if test(model, source, decoder_input):
            problems.add(name)
    rotated = torch.cat([source[:, 1:], source[:, :1]], dim=1)
    if blind_to_source(model, source, decoder_input):
        problems.add("source")
    elif not moved(model(source, decoder_input), model(rotated, decoder_input)):
        problems.add("order")
    return problems
