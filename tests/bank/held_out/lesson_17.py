"""Answers to lesson 17: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.bank.labels import right, wrong


@right("windows")
def windows_by_while(ids, context, stride):
    xs, ys = [], []
    start = 0
    while start + context < len(ids):
        xs.append(ids[start : start + context])
        ys.append(ids[start + 1 : start + context + 1])
        start += stride
    if not xs:
        return ids.new_empty((0, context)), ids.new_empty((0, context))
    return torch.stack(xs), torch.stack(ys)


@right("windows")
def windows_by_index_grid(ids, context, stride):
    n = max(0, (ids.numel() - context - 1) // stride + 1)
    rows = stride * torch.arange(n, device=ids.device).unsqueeze(1)
    grid = rows + torch.arange(context, device=ids.device)
    return ids[grid], ids[grid + 1]


@wrong("windows", unlisted="a text of exactly context tokens passes the guard, and unfold raises")
def windows_loose_guard(ids, context, stride):
    if len(ids) < context:  # wrong
        empty = torch.empty(0, context, dtype=ids.dtype, device=ids.device)
        return empty, empty.clone()
    both = ids.unfold(0, context + 1, stride)
    return both[:, :-1], both[:, 1:]


@wrong("windows", unlisted="rounds the number of windows down, and loses the last one")
def windows_floor_count(ids, context, stride):
    count = max((len(ids) - context) // stride, 0)  # wrong
    inputs = ids.new_zeros(count, context)
    labels = ids.new_zeros(count, context)
    for w in range(count):
        inputs[w] = ids[w * stride : w * stride + context]
        labels[w] = ids[w * stride + 1 : w * stride + context + 1]
    return inputs, labels


@wrong("windows", unlisted="a short text gives shape (0,), not (0, context)")
def windows_through_lists(ids, context, stride):
    text = ids.tolist()
    starts = range(0, len(text) - context, stride)
    x = [text[s : s + context] for s in starts]
    y = [text[s + 1 : s + 1 + context] for s in starts]
    like = {"dtype": ids.dtype, "device": ids.device}
    return torch.tensor(x, **like), torch.tensor(y, **like)  # wrong


@wrong("windows", unlisted="the empty result is int64 on the CPU, whatever ids is")
def windows_empty_is_long(ids, context, stride):
    if ids.size(0) <= context:
        nothing = torch.zeros((0, context), dtype=torch.long)  # wrong
        return nothing, nothing
    return ids[:-1].unfold(0, context, stride), ids[1:].unfold(0, context, stride)


@right("adamw_step")
def adamw_like_the_paper(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    m = betas[0] * mean + (1 - betas[0]) * grad
    v = betas[1] * square + (1 - betas[1]) * grad**2
    m_hat = m / (1 - betas[0] ** step)
    v_hat = v / (1 - betas[1] ** step)
    theta = weight - lr * (m_hat / (torch.sqrt(v_hat) + eps) + weight_decay * weight)
    return theta, m, v


@right("adamw_step")
def adamw_fused_on_copies(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    fix1, fix2 = (1 - beta**step for beta in betas)
    beta1, beta2 = betas
    exp_avg = torch.lerp(mean, grad, 1 - beta1)
    exp_avg_sq = square.mul(beta2).addcmul_(grad, grad, value=1 - beta2)
    denom = exp_avg_sq.sqrt().div(math.sqrt(fix2)).add(eps)
    param = weight.mul(1 - lr * weight_decay).addcdiv_(exp_avg, denom, value=-lr / fix1)
    return param, exp_avg, exp_avg_sq


@wrong(
    "adamw_step", unlisted="folds the corrections into the rate, so eps meets the uncorrected root"
)
def adamw_folded_rate(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    b1, b2 = betas
    mean = b1 * mean + (1 - b1) * grad
    square = b2 * square + (1 - b2) * grad * grad
    step_size = lr * math.sqrt(1 - b2**step) / (1 - b1**step)
    move = step_size * mean / (square.sqrt() + eps)  # wrong
    return weight * (1 - lr * weight_decay) - move, mean, square


@wrong("adamw_step", unlisted="the correction is (1 - beta) ** step, right only at step 1")
def adamw_misplaced_bracket(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    beta1, beta2 = betas
    new_mean = mean * beta1 + grad * (1 - beta1)
    new_square = square * beta2 + grad.square() * (1 - beta2)
    corrected_mean = new_mean / (1 - beta1) ** step  # wrong
    corrected_square = new_square / (1 - beta2) ** step  # wrong
    direction = corrected_mean / (corrected_square.sqrt() + eps)
    decayed = weight * (1 - lr * weight_decay)
    return decayed - lr * direction, new_mean, new_square


@wrong("adamw_step", unlisted="decays the weight after it has moved")
def adamw_decay_last(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    m = betas[0] * mean + (1 - betas[0]) * grad
    s = betas[1] * square + (1 - betas[1]) * grad.pow(2)
    size = (s / (1 - betas[1] ** step)) ** 0.5 + eps
    w = weight - lr * m / (1 - betas[0] ** step) / size
    w = w - lr * weight_decay * w  # wrong
    return w, m, s


@wrong("adamw_step", unlisted="updates the caller's running means in place")
def adamw_means_in_place(
    weight, grad, mean, square, step, lr, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.01
):
    b1, b2 = betas
    mean += (1 - b1) * (grad - mean)  # wrong
    square += (1 - b2) * (grad**2 - square)  # wrong
    top = mean / (1 - b1**step)
    bottom = torch.sqrt(square / (1 - b2**step)) + eps
    return (1 - lr * weight_decay) * weight - lr * top / bottom, mean, square


@right("accumulate")
def accumulate_then_divide(model, inputs, labels, rows):
    for p in model.parameters():
        p.grad = None
    criterion = nn.CrossEntropyLoss(reduction="sum", ignore_index=-100)
    total, seen = 0.0, 0
    for x, y in zip(inputs.split(rows), labels.split(rows)):
        loss = criterion(model(x).transpose(1, 2), y)
        loss.backward()
        total += loss.item()
        seen += int(y.ne(-100).sum())
    for p in model.parameters():
        if p.grad is not None:
            p.grad /= seen
    return total / seen


@right("accumulate")
def accumulate_weighted_means(model, inputs, labels, rows):
    model.zero_grad()
    counted = labels != -100
    n_all = counted.sum().item()
    shares = []
    for first in range(0, inputs.shape[0], rows):
        group = slice(first, first + rows)
        keep = counted[group]
        n_here = keep.sum().item()
        if n_here == 0:
            continue
        logits = model(inputs[group])
        share = F.cross_entropy(logits[keep], labels[group][keep]) * (n_here / n_all)
        share.backward()
        shares.append(share.item())
    return sum(shares)


@wrong("accumulate", unlisted="a group with no labels has a NaN mean, and 0 times NaN is NaN")
def accumulate_nan_group(model, inputs, labels, rows):
    model.zero_grad()
    total = (labels != -100).sum()
    result = 0.0
    for x, y in zip(torch.split(inputs, rows), torch.split(labels, rows)):
        mean = F.cross_entropy(model(x).flatten(0, 1), y.flatten())  # wrong
        loss = mean * (y != -100).sum() / total  # wrong
        loss.backward()
        result += loss.item()
    return result


@wrong("accumulate", unlisted="chunk(rows) makes that many groups, not groups of that size")
def accumulate_by_chunk(model, inputs, labels, rows):
    model.zero_grad()
    count = int((labels != -100).sum())
    running = 0.0
    for xb, yb in zip(inputs.chunk(rows), labels.chunk(rows)):  # wrong
        logits = model(xb)
        loss = (
            F.cross_entropy(logits.reshape(-1, logits.size(-1)), yb.reshape(-1), reduction="sum")
            / count
        )
        loss.backward()
        running += loss.item()
    return running


@wrong("accumulate", unlisted="counts labels above 0, so id 0 is left out of the count")
def accumulate_positive_labels(model, inputs, labels, rows):
    model.zero_grad(set_to_none=True)
    n_valid = (labels > 0).sum().item()  # wrong
    total_loss = 0.0
    for i in range(0, len(inputs), rows):
        out = model(inputs[i : i + rows])
        each = F.cross_entropy(out.permute(0, 2, 1), labels[i : i + rows], reduction="none")
        part = each.sum() / n_valid
        part.backward()
        total_loss += part.item()
    return total_loss


@wrong("accumulate", unlisted="divides the returned loss by the count, but not the gradients")
def accumulate_unscaled_gradient(model, inputs, labels, rows):
    model.zero_grad()
    loss_sum = 0.0
    for start in range(0, labels.size(0), rows):
        end = start + rows
        logits = model(inputs[start:end]).flatten(0, 1)
        loss = F.cross_entropy(logits, labels[start:end].flatten(), reduction="sum")
        loss.backward()  # wrong
        loss_sum += loss.item()
    return loss_sum / (labels != -100).sum().item()


@right("bits_per_byte")
def bits_label_by_label(logits, labels, tokens):
    total_bits = 0.0
    total_bytes = 0
    for b, row in enumerate(labels.tolist()):
        for t, label in enumerate(row):
            if tokens[label] == b"":
                continue
            scores = logits[b, t].detach().cpu().double()
            nats = torch.logsumexp(scores, 0) - scores[label]
            total_bits += nats.item() * math.log2(math.e)
            total_bytes += len(tokens[label])
    return total_bits / total_bytes


@right("bits_per_byte")
def bits_with_ignore_index(logits, labels, tokens):
    sizes = labels.new_tensor(list(map(len, tokens)))[labels]
    targets = labels.masked_fill(sizes == 0, -100)
    nats = F.cross_entropy(logits.flatten(end_dim=1), targets.flatten(), reduction="sum")
    return nats.item() / (math.log(2) * sizes.sum().item())


@wrong("bits_per_byte", unlisted="averages each token's own ratio, not total over total")
def bits_mean_of_ratios(logits, labels, tokens):
    lengths = torch.tensor([len(t) for t in tokens], device=labels.device)[labels]
    bits = F.cross_entropy(logits.transpose(1, 2), labels, reduction="none") / math.log(2)
    real = lengths > 0
    return (bits[real] / lengths[real]).mean().item()  # wrong


@wrong(
    "bits_per_byte",
    unlisted="a small number inside the logarithm caps the cost of an unlikely label",
)
def bits_with_epsilon(logits, labels, tokens):
    probs = logits.softmax(dim=-1).gather(-1, labels.unsqueeze(-1)).squeeze(-1)
    bits = -torch.log2(probs + 1e-12)  # wrong
    n_bytes = torch.tensor(
        [[len(tokens[i]) for i in row] for row in labels.tolist()], device=logits.device
    )
    return float(bits[n_bytes > 0].sum() / n_bytes.sum())


@wrong("bits_per_byte", unlisted="ignores only the first special token of the vocabulary")
def bits_one_special(logits, labels, tokens):
    special = tokens.index(b"") if b"" in tokens else -100  # wrong
    flat = labels.reshape(-1)
    nats = F.cross_entropy(
        logits.reshape(len(flat), -1), flat, ignore_index=special, reduction="sum"
    )
    text = b"".join(tokens[i] for i in flat.tolist())
    return nats.item() / math.log(2) / len(text)


@wrong("bits_per_byte", unlisted="multiplies by ln 2 in place of dividing")
def bits_times_ln_two(logits, labels, tokens):
    log_p = F.log_softmax(logits, dim=-1).gather(2, labels[..., None]).flatten().tolist()
    lengths = [len(tokens[i]) for i in labels.flatten().tolist()]
    nats = -sum(lp for lp, n in zip(log_p, lengths) if n)
    bits = nats * math.log(2)  # wrong
    return bits / sum(lengths)
