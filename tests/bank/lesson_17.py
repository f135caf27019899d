"""Answers to lesson 17, pretraining: model-written and model-labelled."""

import math

import torch
from torch.nn import functional as F

from tests.bank.labels import right, wrong


@right("windows")
def windows_by_slices(text, size, step):
    starts = range(0, len(text) - size, step)
    if not starts:
        return text.new_empty(0, size), text.new_empty(0, size)
    return [torch.stack([text[i + n : i + n + size] for i in starts]) for n in (0, 1)]


@right("windows")
def windows_by_unfold(ids, context, stride):
    if len(ids) <= context:
        none = torch.zeros((0, context), dtype=ids.dtype, device=ids.device)
        return none, none
    both = ids.unfold(0, context + 1, stride)
    return both[:, :-1], both[:, 1:]


@wrong("windows", "last-window-lost")
def windows_stop_early(ids, context, stride):
    starts = range(0, len(ids) - context - 1, stride)  # wrong
    if not starts:
        return ids.new_empty(0, context), ids.new_empty(0, context)
    both = torch.stack([ids[i : i + context + 1] for i in starts])
    return both[:, :-1], both[:, 1:]


@wrong("windows", "stride-one-too-long")
def windows_step_over_the_label(ids, context, stride):
    if len(ids) <= context:
        return ids.new_empty(0, context), ids.new_empty(0, context)
    both = ids.unfold(0, context + 1, stride + 1)  # wrong
    return both[:, :-1], both[:, 1:]


@wrong("windows", "short-text-not-handled")
def windows_stack_nothing(ids, context, stride):
    xs, ys = [], []
    for i in range(0, len(ids) - context, stride):
        xs.append(ids[i : i + context])
        ys.append(ids[i + 1 : i + context + 1])
    return torch.stack(xs), torch.stack(ys)  # wrong


@wrong("windows", "window-labels-wrap-around")
def windows_rolled(ids, context, stride):
    if len(ids) <= context:
        return ids.new_empty(0, context), ids.new_empty(0, context)
    inputs = ids[:-1].unfold(0, context, stride)
    return inputs, torch.roll(inputs, -1, dims=1)  # wrong


def moments(grad, mean, square, betas):
    return mean.lerp(grad, 1 - betas[0]), square.lerp(grad * grad, 1 - betas[1])


@right("adamw_step")
def adamw_on_copies(w, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    w, m, v = w.clone(), m.clone(), v.clone()
    m.mul_(betas[0]).add_(g, alpha=1 - betas[0])
    v.mul_(betas[1]).addcmul_(g, g, value=1 - betas[1])
    below = v.sqrt() / math.sqrt(1 - betas[1] ** t) + eps
    return w.mul_(1 - lr * weight_decay).addcdiv_(m, below, value=-lr / (1 - betas[0] ** t)), m, v


@right("adamw_step")
@torch.no_grad()
def adamw_in_one_move(w, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    m, v = moments(g, m, v, betas)
    move = m / (1 - betas[0] ** t) / ((v / (1 - betas[1] ** t)) ** 0.5 + eps)
    return w - lr * (move + weight_decay * w), m, v


@wrong("adamw_step", "adam-eps-before-correction")
def adamw_corrects_the_rate(w, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    m, v = moments(g, m, v, betas)
    rate = lr * math.sqrt(1 - betas[1] ** t) / (1 - betas[0] ** t)
    return w - lr * weight_decay * w - rate * m / (v.sqrt() + eps), m, v  # wrong


@wrong("adamw_step", "decay-after-update")
def adamw_decays_last(w, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    m, v = moments(g, m, v, betas)
    w = w - lr * m / (1 - betas[0] ** t) / ((v / (1 - betas[1] ** t)).sqrt() + eps)
    return w - lr * weight_decay * w, m, v  # wrong


@wrong("adamw_step", "adam-returns-corrected-means")
def adamw_overwrites(w, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    m, v = moments(g, m, v, betas)
    m, v = m / (1 - betas[0] ** t), v / (1 - betas[1] ** t)  # wrong
    return w - lr * (m / (v.sqrt() + eps) + weight_decay * w), m, v  # wrong


@wrong("adamw_step", unlisted="changes the weight in place")
def adamw_in_place(w, g, m, v, t, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01):
    m, v = moments(g, m, v, betas)
    move = m / (1 - betas[0] ** t) / ((v / (1 - betas[1] ** t)).sqrt() + eps)
    w -= lr * (move + weight_decay * w)  # wrong
    return w, m, v


@right("accumulate")
def accumulate_and_divide_last(model, inputs, labels, rows):
    for parameter in model.parameters():
        parameter.grad = None
    total, count = 0.0, 0
    for at in range(0, len(inputs), rows):
        loss = F.cross_entropy(
            model(inputs[at : at + rows]).mT, labels[at : at + rows], reduction="sum"
        )
        loss.backward()
        total, count = total + loss.item(), count + int((labels[at : at + rows] >= 0).sum())
    for parameter in model.parameters():
        parameter.grad /= count
    return total / count


@right("accumulate")
def accumulate_row_by_row(net, x, y, most):
    net.train()
    net.zero_grad(set_to_none=False)
    shares, losses = y.ne(-100).sum(1) / y.ne(-100).sum(), []
    for row, share in enumerate(shares):
        if share > 0:
            loss = share * F.cross_entropy(net(x[row][None])[0], y[row])
            loss.backward()
            losses.append(loss.item())
    return sum(losses)


@wrong("accumulate", "mean-of-group-means")
def accumulate_means(model, inputs, labels, rows):
    model.zero_grad()
    groups, total = list(zip(inputs.split(rows), labels.split(rows))), 0.0
    for x, y in groups:
        loss = F.cross_entropy(model(x).mT, y) / len(groups)  # wrong
        loss.backward()
        total += loss.item()
    return total


@wrong("accumulate", "last-group-dropped")
def accumulate_whole_groups(model, inputs, labels, rows):
    model.zero_grad()
    total = 0.0
    for group in range(len(inputs) // rows):  # wrong
        x, y = (part[group * rows : (group + 1) * rows] for part in (inputs, labels))
        loss = F.cross_entropy(model(x).mT, y, reduction="sum") / (labels != -100).sum()
        loss.backward()
        total += loss.item()
    return total


@wrong("accumulate", "one-backward-for-all-groups")
def accumulate_the_logits(model, inputs, labels, rows):
    model.zero_grad()
    logits = torch.cat([model(x) for x in inputs.split(rows)])  # wrong
    loss = F.cross_entropy(logits.mT, labels)
    loss.backward()
    return loss.item()


@wrong("accumulate", "empty-group-nan")
def accumulate_weighted_means(model, inputs, labels, rows):
    model.zero_grad()
    total = 0.0
    for x, y in zip(inputs.split(rows), labels.split(rows)):
        loss = F.cross_entropy(model(x).mT, y) * (y >= 0).sum() / (labels >= 0).sum()  # wrong
        loss.backward()
        total += loss.item()
    return total


@right("bits_per_byte")
def bits_token_by_token(logits, labels, tokens):
    bits, text = 0.0, b""
    for row, label in zip(logits.flatten(0, 1), labels.flatten().tolist()):
        if tokens[label]:
            bits += (row.logsumexp(0) - row[label]).item() * math.log2(math.e)
            text += tokens[label]
    return bits / len(text)


@right("bits_per_byte")
def bits_by_ignoring(scores, targets, table):
    sizes = targets.new_tensor([[len(table[i]) for i in row] for row in targets.tolist()])
    nats = F.cross_entropy(scores.mT, targets.masked_fill(sizes == 0, -100), reduction="sum")
    return float(nats / math.log(2) / sizes.sum())


@wrong("bits_per_byte", "broken-character-counts-three")
def bits_of_decoded_tokens(logits, labels, tokens):
    texts = [token.decode("utf-8", "replace") for token in tokens]  # wrong
    sizes = labels.new_tensor([len(text.encode()) for text in texts])[labels]  # wrong
    nats = F.cross_entropy(logits.mT, labels, reduction="none")
    return float((nats * (sizes > 0)).sum() / sizes.sum() / math.log(2))


@wrong("bits_per_byte", "special-loss-counted")
def bits_of_every_label(logits, labels, tokens):
    nats = F.cross_entropy(logits.mT, labels, reduction="sum").item()  # wrong
    return nats / math.log(2) / sum(len(tokens[i]) for i in labels.flatten().tolist())


@wrong("bits_per_byte", "nats-for-bits")
def bits_that_are_nats(logits, labels, tokens):
    sizes = labels.new_tensor([len(token) for token in tokens])[labels]
    nats = F.cross_entropy(logits.mT, labels, reduction="none")
    return (nats[sizes > 0].sum() / sizes.sum()).item()  # wrong


@wrong("bits_per_byte", "mean-of-ratios")
def bits_of_each_token(logits, labels, tokens):
    sizes = labels.new_tensor([len(token) for token in tokens])[labels]
    bits = F.cross_entropy(logits.mT, labels, reduction="none") / math.log(2)
    return (bits[sizes > 0] / sizes[sizes > 0]).mean().item()  # wrong
