"""Answers to lesson 13, tests for broken models: model-written and model-labelled."""

import itertools

import torch
from torch.nn import functional as F

from reference import evaluating
from reference.fault_tests import ignores_source, leaks_future, leaks_padding
from tests.bank.labels import right, wrong


def run(model, source, decoder_input):
    with evaluating(model):
        return model(source, decoder_input)


def moved(a, b):
    return not torch.allclose(a, b, rtol=0, atol=1e-4)


def with_other_words(ids, columns):
    changed = ids.clone()
    changed[:, columns] = ids.roll(-1, 0)[:, columns]
    return changed


@right("leaks_future")
def future_by_tails(net, src, tgt):
    logits = run(net, src, tgt)
    return any(
        moved(logits[:, :t], run(net, src, with_other_words(tgt, slice(t, None)))[:, :t])
        for t in range(1, tgt.shape[1])
    )


@right("leaks_future")
@torch.no_grad()
def future_by_table(model, source, decoder_input):
    model.train(False)
    time, base = decoder_input.size(1), model(source, decoder_input)
    changes = [model(source, with_other_words(decoder_input, t)) - base for t in range(time)]
    table = torch.stack(changes).abs().amax(dim=(1, 3))  # (changed token, logits' position)
    print(table)
    return table.tril(-1).max().item() > 1e-4


@wrong("leaks_future", unlisted="changes only the last token")
def future_by_last_token(model, source, decoder_input):
    after = run(model, source, with_other_words(decoder_input, -1))  # wrong
    return moved(run(model, source, decoder_input)[:, :-1], after[:, :-1])


@wrong("leaks_future", unlisted="leaves dropout on")
def future_in_any_mode(model, source, decoder_input):
    logits = model(source, decoder_input)  # wrong
    return any(
        moved(logits[:, :t], model(source, with_other_words(decoder_input, t))[:, :t])
        for t in range(1, decoder_input.size(1))
    )


@wrong("leaks_future", unlisted="compares only the likeliest tokens")
def future_by_argmax(model, source, decoder_input):
    best = run(model, source, decoder_input).argmax(-1)  # wrong
    for t in range(1, decoder_input.size(1)):
        after = run(model, source, with_other_words(decoder_input, t)).argmax(-1)  # wrong
        if not torch.equal(best[:, :t], after[:, :t]):
            return True
    return False


@right("leaks_padding")
def padding_of_several_widths(net, src, tgt):
    plain = run(net, src, tgt)
    longer = [F.pad(src, (0, extra), value=net.config.pad_id) for extra in (1, 2, 3)]
    return any(moved(plain, run(net, padded, tgt)) for padded in longer)


@right("leaks_padding")
def padding_in_a_wider_tensor(model, source, decoder_input):
    batch, time = source.shape
    wider = source.new_full((batch, time + 2), model.config.pad_id)
    wider[:, :time] = source
    model.eval()
    gaps = torch.abs(model(source, decoder_input) - model(wider, decoder_input))
    return (gaps > 0.0001).any().item()


@wrong("leaks_padding", "pads-with-literal-zero")
def padding_with_zeros(model, source, decoder_input):
    padded = F.pad(source, (0, 2))  # wrong
    return moved(run(model, source, decoder_input), run(model, padded, decoder_input))


@wrong("leaks_padding", unlisted="pads on the left, which moves the words' positions")
def padding_on_the_left(model, source, decoder_input):
    padded = F.pad(source, (2, 0), value=model.config.pad_id)  # wrong
    return moved(run(model, source, decoder_input), run(model, padded, decoder_input))


@wrong("leaks_padding", unlisted="takes rounding for a leak")
def padding_by_exact_equality(model, source, decoder_input):
    padded = F.pad(source, (0, 3), value=model.config.pad_id)
    return not run(model, source, decoder_input).equal(run(model, padded, decoder_input))  # wrong


@right("ignores_source")
def source_against_every_other(net, src, tgt):
    own = run(net, src, tgt)
    return not any(moved(own, run(net, src.roll(n, 0), tgt)) for n in range(1, len(src)))


@right("ignores_source")
def source_with_one_target(model, source, decoder_input):
    for target in decoder_input:
        logits = run(model, source, target.repeat(len(source), 1))
        if (logits.amax(0) - logits.amin(0)).max().item() > 1e-4:
            return False
    return True


@wrong("ignores_source", unlisted="reverses the words instead of replacing them")
def source_reversed(model, source, decoder_input):
    return not moved(
        run(model, source, decoder_input), run(model, source.flip(1), decoder_input)
    )  # wrong


@wrong("ignores_source", unlisted="replaces only the first word")
def source_first_word(model, source, decoder_input):
    changed = with_other_words(source, 0)  # wrong
    return not moved(run(model, source, decoder_input), run(model, changed, decoder_input))


TESTS = {"future": leaks_future, "padding": leaks_padding, "source": ignores_source}


def three_tests(model, source, decoder_input):
    return {name for name, test in TESTS.items() if test(model, source, decoder_input)}


@right("find_faults")
def faults_by_rotation(net, src, tgt):
    found, own = three_tests(net, src, tgt), run(net, src, tgt)
    rotations = (run(net, src.roll(n, 1), tgt) for n in range(1, src.size(1)))
    if "source" not in found and not any(moved(own, logits) for logits in rotations):
        found |= {"order"}
    return found


@right("find_faults")
def faults_by_swaps(model, source, decoder_input):
    found = three_tests(model, source, decoder_input)
    if "source" in found:
        return found
    for t in range(1, source.size(1)):
        swapped = source.clone()
        swapped[:, [0, t]] = source[:, [t, 0]]
        if moved(run(model, source, decoder_input), run(model, swapped, decoder_input)):
            return found
    return {*found, "order"}


@wrong("find_faults", unlisted="adds order to a model that ignores its source")
def faults_with_order_too(model, source, decoder_input):
    found = three_tests(model, source, decoder_input)
    if not moved(
        run(model, source, decoder_input), run(model, source.flip(1), decoder_input)
    ):  # wrong
        found.add("order")
    return found


@wrong("find_faults", unlisted="stops at the first fault")
def faults_first_only(model, source, decoder_input):
    for name, test in TESTS.items():
        if test(model, source, decoder_input):
            return {name}  # wrong
    flipped = run(model, source.flip(1), decoder_input)
    return set() if moved(run(model, source, decoder_input), flipped) else {"order"}


@right("leaks_future")
@torch.no_grad()
def future_by_replacing_each_tail(model, source, decoder_input):
    base, other = model.eval()(source, decoder_input), decoder_input.roll(-1, 0)
    verdicts = []
    for cut in range(1, decoder_input.shape[1]):
        mixed = torch.cat([decoder_input[:, :cut], other[:, cut:]], dim=1)
        verdicts.append(moved(model(source, mixed)[:, :cut], base[:, :cut]))
    return any(verdicts)


@right("leaks_future")
def future_one_cell_at_a_time(net, src, tgt):
    net.train(False)
    base, worst = net(src, tgt), 0.0
    for row, t in itertools.product(range(len(tgt)), range(1, tgt.shape[1])):
        probe = tgt.clone()
        probe[row, t] = tgt[row - 1, t]
        worst = max(worst, (net(src, probe) - base)[row, :t].abs().max().item())
    print("largest leak", worst)
    return worst > 1e-4


@wrong("leaks_future", unlisted="looks only at the position just before the changed token")
def future_of_the_neighbour_only(model, source, decoder_input):
    base = model.eval()(source, decoder_input)
    for t in range(1, decoder_input.shape[1]):
        probe = decoder_input.clone()
        probe[:, t] = decoder_input.roll(1, 0)[:, t]
        if moved(model(source, probe)[:, t - 1], base[:, t - 1]):  # wrong
            return True
    return False


@wrong("leaks_future", unlisted="never switches to eval mode, so dropout looks like a leak")
@torch.no_grad()
def future_under_dropout(model, source, decoder_input):
    base, other = model(source, decoder_input), decoder_input.roll(1, 0)  # wrong
    for t in range(1, decoder_input.shape[1]):
        probe = torch.cat([decoder_input[:, :t], other[:, t:]], 1)
        if moved(model(source, probe)[:, :t], base[:, :t]):
            return True
    return False


@right("leaks_padding")
def padding_of_several_lengths(model, source, decoder_input):
    with evaluating(model):
        base = model(source, decoder_input)
        longer = [F.pad(source, (0, n), value=model.config.pad_id) for n in (1, 2, 3)]
        return any(moved(model(padded, decoder_input), base) for padded in longer)


@right("leaks_padding")
def padding_through_lists(net, src, tgt):
    net.eval()
    padded = src.new_tensor([row + [net.config.pad_id] * 2 for row in src.tolist()])
    gap = net(src, tgt).detach() - net(padded, tgt).detach()
    return torch.count_nonzero(gap.abs() > 1e-4).item() > 0


@wrong("leaks_padding", unlisted="pads with 0, whatever the model's padding id is")
def padding_with_zeros_2(model, source, decoder_input):
    model.eval()
    return moved(model(F.pad(source, (0, 2)), decoder_input), model(source, decoder_input))  # wrong


@wrong("leaks_padding", unlisted="compares the likeliest tokens, so it misses faint leaks")
def padding_judged_by_argmax(model, source, decoder_input):
    padded = F.pad(source, (0, 2), value=model.eval().config.pad_id)
    return not torch.equal(
        model(padded, decoder_input).argmax(-1),
        model(source, decoder_input).argmax(-1),  # wrong
    )


@right("ignores_source")
def source_against_every_rotation(model, source, decoder_input):
    with evaluating(model):
        runs = [model(source.roll(n, 0), decoder_input) for n in range(len(source))]
    return not any(moved(run, runs[0]) for run in runs[1:])


@right("ignores_source")
def source_in_one_double_batch(net, src, tgt):
    net.eval()
    both = net(torch.cat([src, src[1:], src[:1]]), tgt.repeat(2, 1))
    own, borrowed = both.chunk(2)
    return (own - borrowed).abs().le(1e-4).all().item()


@wrong(
    "ignores_source", unlisted="reorders the words, so a bag-of-words reader seems to ignore them"
)
def source_reversed_not_replaced(model, source, decoder_input):
    model.eval()
    return not moved(model(source.flip(1), decoder_input), model(source, decoder_input))  # wrong


@wrong("ignores_source", unlisted="replaces only the first word of each source")
def source_first_word_only(model, source, decoder_input):
    model.eval()
    probe = torch.cat([source.roll(1, 0)[:, :1], source[:, 1:]], 1)  # wrong
    return not moved(model(probe, decoder_input), model(source, decoder_input))


@right("find_faults")
def faults_from_a_table(model, source, decoder_input):
    tests = {"source": ignores_source, "padding": leaks_padding, "future": leaks_future}
    found = {name for name, test in tests.items() if test(model, source, decoder_input)}
    with evaluating(model):
        same = not moved(model(source.roll(1, 1), decoder_input), model(source, decoder_input))
    return found | {"order"} if same and "source" not in found else found


@right("find_faults")
def faults_by_swapping_neighbours(net, src, tgt):
    base = net.eval()(src, tgt)

    def swap_matters(i):
        order = list(range(src.shape[1]))
        order[i], order[i + 1] = i + 1, i
        return moved(net(src[:, order], tgt), base)

    deaf = ignores_source(net, src, tgt)
    unordered = not deaf and not any(map(swap_matters, range(src.shape[1] - 1)))
    verdicts = [leaks_future(net, src, tgt), leaks_padding(net, src, tgt), deaf, unordered]
    return set(itertools.compress(["future", "padding", "source", "order"], verdicts))


@wrong("find_faults", unlisted="also reports order for a model that ignores its source")
def faults_with_order_and_source(model, source, decoder_input):
    tests = {"source": ignores_source, "padding": leaks_padding, "future": leaks_future}
    found = {name for name, test in tests.items() if test(model, source, decoder_input)}
    if not moved(model(source.flip(1), decoder_input), model(source, decoder_input)):  # wrong
        found.add("order")
    return found


@wrong("find_faults", unlisted="returns only the first fault that it finds")
def faults_first_only_2(model, source, decoder_input):
    for name, test in [
        ("future", leaks_future),
        ("padding", leaks_padding),
        ("source", ignores_source),
    ]:
        if test(model, source, decoder_input):
            return {name}  # wrong
    matters = moved(model(source.flip(1), decoder_input), model(source, decoder_input))
    return set() if matters else {"order"}
