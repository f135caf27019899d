"""Answers to lesson 17: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.bank.labels import right, wrong


@right("windows")
def windows_by_unfold(ids, context, stride):
    if ids.numel() <= context:
        return ids.new_empty((0, context)), ids.new_empty((0, context))
    return ids[:-1].unfold(0, context, stride), ids[1:].unfold(0, context, stride)


@right("windows")
def windows_filled_in(ids, context, stride):
    starts = []
    start = 0
    while start + context + 1 <= len(ids):
        starts.append(start)
        start += stride
    x = torch.zeros(len(starts), context, dtype=ids.dtype, device=ids.device)
    y = torch.zeros_like(x)
    for row, start in enumerate(starts):
        x[row] = ids[start : start + context]
        y[row] = ids[start + 1 : start + context + 1]
    return x, y


@wrong("windows", unlisted="the count rounds down, so the last window is often lost")
def windows_counted_by_stride(ids, context, stride):
    n = max(0, (len(ids) - context) // stride)  # wrong
    index = stride * torch.arange(n, device=ids.device)[:, None] + torch.arange(
        context, device=ids.device
    )
    return ids[index], ids[index + 1]


@wrong("windows", unlisted="a short text gives float32 tensors on the CPU")
def windows_float_when_empty(ids, context, stride):
    xs, ys = [], []
    for i in range(0, len(ids) - context, stride):
        xs.append(ids[i : i + context])
        ys.append(ids[i + 1 : i + context + 1])
    if not xs:
        return torch.empty(0, context), torch.empty(0, context)  # wrong
    return torch.stack(xs), torch.stack(ys)


@wrong("windows", unlisted="a text of exactly context tokens passes the guard, and unfold raises")
def windows_guard_too_small(ids, context, stride):
    if ids.size(0) < context:  # wrong
        empty = ids.new_zeros(0, context)
        return empty, empty.clone()
    both = ids.unfold(0, context + 1, stride)
    return both[:, :-1], both[:, 1:]


@wrong(
    "windows", unlisted="goes through Python lists and forgets the dtype, so the result is int64"
)
def windows_through_lists(ids, context, stride):
    text = ids.tolist()
    rows = [text[s : s + context + 1] for s in range(0, len(text) - context, stride)]
    table = torch.tensor(rows, dtype=torch.long, device=ids.device)  # wrong
    table = table.reshape(-1, context + 1)
    return table[:, :context], table[:, 1:]


@right("adamw_step")
def adamw_as_in_the_paper(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    b1, b2 = betas
    m = b1 * mean + (1 - b1) * grad
    v = b2 * square + (1 - b2) * grad**2
    m_hat = m / (1 - b1**step)
    v_hat = v / (1 - b2**step)
    return weight - lr * (m_hat / (v_hat**0.5 + eps) + weight_decay * weight), m, v


@right("adamw_step")
def adamw_on_copies(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    param, exp_avg, exp_avg_sq = weight.clone(), mean.clone(), square.clone()
    param.mul_(1 - lr * weight_decay)
    exp_avg.lerp_(grad, 1 - betas[0])
    exp_avg_sq.mul_(betas[1]).addcmul_(grad, grad, value=1 - betas[1])
    correction1, correction2 = (1 - beta**step for beta in betas)
    denom = exp_avg_sq.sqrt() / math.sqrt(correction2) + eps
    param.addcdiv_(exp_avg, denom, value=-lr / correction1)
    return param, exp_avg, exp_avg_sq


@wrong(
    "adamw_step", unlisted="folds the correction into the rate, so eps joins the uncorrected root"
)
def adamw_folded_correction(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    beta1, beta2 = betas
    mean = beta1 * mean + (1 - beta1) * grad
    square = beta2 * square + (1 - beta2) * grad * grad
    step_size = lr * math.sqrt(1 - beta2**step) / (1 - beta1**step)
    move = step_size * mean / (square.sqrt() + eps)  # wrong
    return weight * (1 - lr * weight_decay) - move, mean, square


@wrong("adamw_step", unlisted="decays the weight after the move, not the old weight")
def adamw_decays_last(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    new_mean = betas[0] * mean + (1 - betas[0]) * grad
    new_square = betas[1] * square + (1 - betas[1]) * grad.square()
    size = torch.sqrt(new_square / (1 - betas[1] ** step)) + eps
    weight = weight - lr * new_mean / (1 - betas[0] ** step) / size
    weight = weight - lr * weight_decay * weight  # wrong
    return weight, new_mean, new_square


@wrong("adamw_step", unlisted="copies the table's first-step correction, with no power of step")
def adamw_always_first_step(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    keep_mean, keep_square = betas
    mean = keep_mean * mean + (1 - keep_mean) * grad
    square = keep_square * square + (1 - keep_square) * grad.pow(2)
    true_mean = mean / (1 - keep_mean)  # wrong
    true_square = square / (1 - keep_square)  # wrong
    direction = true_mean / (true_square.sqrt() + eps)
    decayed = weight * (1 - lr * weight_decay)
    return decayed - lr * direction, mean, square


@wrong("adamw_step", unlisted="*= and -= change the caller's weight")
def adamw_moves_input(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    b1, b2 = betas
    m = mean * b1 + grad * (1 - b1)
    s = square * b2 + grad * grad * (1 - b2)
    weight *= 1 - lr * weight_decay  # wrong
    weight -= lr * (m / (1 - b1**step)) / ((s / (1 - b2**step)).sqrt() + eps)  # wrong
    return weight, m, s


@right("accumulate")
def accumulate_then_divide(model, inputs, labels, rows):
    for p in model.parameters():
        p.grad = None
    criterion = nn.CrossEntropyLoss(reduction="sum", ignore_index=-100)
    total, counted = 0.0, 0
    for x, y in zip(inputs.split(rows), labels.split(rows)):
        loss = criterion(model(x).transpose(1, 2), y)
        loss.backward()
        total += loss.item()
        counted += int(y.ne(-100).sum())
    for p in model.parameters():
        if p.grad is not None:
            p.grad /= counted
    return total / counted


@right("accumulate")
def accumulate_weighted_means(model, inputs, labels, rows):
    model.zero_grad()
    keep = labels != -100
    shares = []
    for start in range(0, len(inputs), rows):
        group = slice(start, start + rows)
        here = keep[group]
        if not here.any():
            continue
        mean = F.cross_entropy(model(inputs[group])[here], labels[group][here])
        share = mean * (here.sum().item() / keep.sum().item())
        share.backward()
        shares.append(share.detach())
    return float(sum(shares))


@wrong("accumulate", unlisted="weights each group's mean by its rows, not by its counted labels")
def accumulate_weighted_by_rows(model, inputs, labels, rows):
    model.zero_grad()
    result = 0.0
    for x, y in zip(torch.split(inputs, rows), torch.split(labels, rows)):
        if (y == -100).all():
            continue
        loss = F.cross_entropy(model(x).flatten(0, 1), y.flatten())
        loss = loss * len(x) / len(inputs)  # wrong
        loss.backward()
        result += loss.item()
    return result


@wrong("accumulate", unlisted="chunk makes `rows` groups, not groups of `rows` rows")
def accumulate_with_chunk(model, inputs, labels, rows):
    model.zero_grad()
    n = (labels != -100).sum()
    running = 0.0
    for xb, yb in zip(inputs.chunk(rows), labels.chunk(rows)):  # wrong
        logits = model(xb)
        loss = (
            F.cross_entropy(logits.reshape(-1, logits.size(-1)), yb.reshape(-1), reduction="sum")
            / n
        )
        loss.backward()
        running += loss.item()
    return running


@wrong("accumulate", unlisted="a group with no labels has a NaN mean, and NaN times 0 is NaN")
def accumulate_empty_group_nan(model, inputs, labels, rows):
    model.zero_grad()
    total_labels = (labels != -100).sum().item()
    total_loss = 0.0
    for i in range(0, inputs.shape[0], rows):
        target = labels[i : i + rows].reshape(-1)
        logits = model(inputs[i : i + rows]).flatten(0, 1)
        weight = (target != -100).sum().item() / total_labels
        loss = F.cross_entropy(logits, target) * weight  # wrong
        loss.backward()
        total_loss += loss.item()
    return total_loss


@wrong("accumulate", unlisted="floor division drops the last, short group")
def accumulate_full_groups_only(model, inputs, labels, rows):
    model.zero_grad()
    count = int((labels >= 0).sum())
    groups = max(1, len(inputs) // rows)  # wrong
    losses = []
    for g in range(groups):
        lo, hi = g * rows, (g + 1) * rows
        each = F.cross_entropy(
            model(inputs[lo:hi]).permute(0, 2, 1), labels[lo:hi], reduction="none"
        )
        loss = each.sum() / count
        loss.backward()
        losses.append(loss.item())
    return sum(losses)


@right("bits_per_byte")
def bits_label_by_label(logits, labels, tokens):
    total_bits = 0.0
    total_bytes = 0
    for row_logits, row_labels in zip(logits.detach(), labels.tolist()):
        for scores, label in zip(row_logits, row_labels):
            if tokens[label] == b"":
                continue
            nats = torch.logsumexp(scores, dim=0) - scores[label]
            total_bits += nats.item() / math.log(2)
            total_bytes += len(tokens[label])
    return total_bits / total_bytes


@right("bits_per_byte")
@torch.no_grad()
def bits_by_ignoring(logits, labels, tokens):
    sizes = labels.new_tensor([len(token) for token in tokens])[labels]
    targets = labels.masked_fill(sizes == 0, -100)
    nats = F.cross_entropy(logits.transpose(1, 2), targets, reduction="sum")
    return float(nats) * math.log2(math.e) / int(sizes.sum())


@wrong("bits_per_byte", unlisted="takes log2 after softmax, which is infinite for distant logits")
def bits_from_probabilities(logits, labels, tokens):
    p = logits.softmax(-1).gather(-1, labels.unsqueeze(-1)).squeeze(-1)  # wrong
    lengths = torch.tensor([len(t) for t in tokens], device=labels.device)[labels]
    bits = -torch.log2(p[lengths > 0])  # wrong
    return (bits.sum() / lengths.sum()).item()


@wrong("bits_per_byte", unlisted="averages each token's own bits per byte, not the two totals")
def bits_mean_of_ratios(logits, labels, tokens):
    flat = labels.reshape(-1)
    bits = F.cross_entropy(logits.flatten(0, 1), flat, reduction="none") / math.log(2)
    n_bytes = torch.tensor([len(tokens[i]) for i in flat.tolist()], device=flat.device)
    real = n_bytes > 0
    return (bits[real] / n_bytes[real]).mean().item()  # wrong


@wrong("bits_per_byte", unlisted="ignores only the first special token of the table")
def bits_one_special(logits, labels, tokens):
    special = tokens.index(b"") if b"" in tokens else -100  # wrong
    loss = F.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), ignore_index=special, reduction="sum"
    )
    text = b"".join(tokens[i] for i in labels.flatten().tolist())
    return loss.item() / math.log(2) / len(text)


@wrong("bits_per_byte", unlisted="multiplies nats by ln 2 where it should divide")
def bits_times_ln_two(logits, labels, tokens):
    log_probs = F.log_softmax(logits, dim=-1)
    picked = log_probs.gather(2, labels[:, :, None])[:, :, 0]
    size = torch.tensor(list(map(len, tokens)), device=logits.device)[labels]
    nats = -picked[size != 0].sum().item()
    bits = nats * math.log(2)  # wrong
    return bits / size.sum().item()
