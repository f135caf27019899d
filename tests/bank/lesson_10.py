"""Answers to lesson 10, training: model-written and model-labelled."""

import itertools
import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import clip_grad_norm_

from reference import sequence_loss, shift_right
from tests.bank.labels import right, wrong


def token_losses(logits, labels, smoothing):
    surprise = -logits.to(torch.promote_types(logits.dtype, torch.float32)).log_softmax(-1)
    of_label = surprise.gather(-1, labels.clamp(0, logits.size(-1) - 1)[..., None])[..., 0]
    return (1 - smoothing) * of_label + smoothing * surprise.mean(-1)


@right("sequence_loss")
def loss_by_hand(scores, targets, pad_id, smoothing=0.0):
    return token_losses(scores, targets, smoothing)[targets != pad_id].mean()


@right("sequence_loss")
def loss_by_module(logits, labels, pad_id, smoothing=0.0):
    criterion = nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=smoothing)
    return criterion(logits.permute(0, 2, 1), labels)


@right("sequence_loss")
def loss_token_by_token(logits, labels, pad_id, smoothing=0.0):
    losses = []
    for b, t in np.ndindex(*labels.shape):
        if (label := labels[b, t].item()) != pad_id:
            row = logits[b, t]
            losses.append(row.logsumexp(0) - (1 - smoothing) * row[label] - smoothing * row.mean())
    return torch.stack(losses).mean()


@wrong("sequence_loss", "target-shifted-twice")
def loss_shifts_again(logits, labels, pad_id, smoothing=0.0):
    following = labels[:, 1:]  # wrong
    return token_losses(logits[:, :-1], following, smoothing)[following != pad_id].mean()  # wrong


@wrong("sequence_loss", "softmax-before-cross-entropy")
def loss_of_probabilities(logits, labels, pad_id, smoothing=0.0):
    criterion = nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=smoothing)
    return criterion(logits.softmax(2).mT, labels)  # wrong


@wrong("sequence_loss", "mean-includes-padding")
def loss_counts_padding(logits, labels, pad_id, smoothing=0.0):
    return (token_losses(logits, labels, smoothing) * labels.ne(pad_id)).mean()  # wrong


@wrong("sequence_loss", "mean-of-sentence-means")
def loss_by_sentence(logits, labels, pad_id, smoothing=0.0):
    total = 0
    for scores, targets in zip(logits, labels, strict=True):
        total += F.cross_entropy(
            scores, targets, ignore_index=pad_id, label_smoothing=smoothing
        )  # wrong
    return total / len(labels)  # wrong


@wrong("sequence_loss", "loss-summed-not-averaged")
def loss_summed(logits, labels, pad_id, smoothing=0.0):
    return token_losses(logits, labels, smoothing).masked_fill(labels == pad_id, 0).sum()  # wrong


@wrong("sequence_loss", "logits-reshaped-not-permuted")
def loss_of_scrambled_scores(logits, labels, pad_id, smoothing=0.0):
    batch, time, vocab = logits.shape
    criterion = nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=smoothing)
    return criterion(logits.reshape(batch, vocab, time), labels)  # wrong


@wrong("sequence_loss", "smoothing-scores-pad-rows")
def loss_smooths_padding(logits, labels, pad_id, smoothing=0.0):
    log_probs = logits.log_softmax(-1)
    sharp = F.nll_loss(log_probs.mT, labels, ignore_index=pad_id)
    return (1 - smoothing) * sharp - smoothing * log_probs.mean()  # wrong


@wrong("sequence_loss", "loss-detached")
def loss_rewrapped(logits, labels, pad_id, smoothing=0.0):
    losses = token_losses(logits, labels, smoothing)[labels != pad_id]
    return logits.new_tensor(losses.mean().item())  # wrong


@wrong("sequence_loss", unlisted="spreads the smoothing over the other tokens only")
def loss_smooths_the_others(logits, labels, pad_id, smoothing=0.0):
    real = labels != pad_id
    target = torch.full_like(logits[real], smoothing / (logits.size(-1) - 1))  # wrong
    target.scatter_(1, labels[real][:, None], 1 - smoothing)  # wrong
    return -(target * logits[real].log_softmax(-1)).sum(-1).mean()


@wrong("sequence_loss", unlisted="takes the log of a softmax, which overflows on sure mistakes")
def loss_by_log_of_softmax(logits, labels, pad_id, smoothing=0.0):
    real = labels != pad_id
    log_probs = logits[real].softmax(-1).log()  # wrong
    return (1 - smoothing) * F.nll_loss(log_probs, labels[real]) - smoothing * log_probs.mean()


@right("learning_rate")
def rate_by_cases(n, width, warmup):
    peak = 1 / math.sqrt(width * warmup)
    if n <= warmup:
        return peak * n / warmup
    return peak * math.sqrt(warmup / n)


@right("learning_rate")
def rate_in_numpy(step, d_model, warmup):
    return float(np.minimum(1 / np.sqrt(step), step / np.power(warmup, 1.5)) / np.sqrt(d_model))


@wrong("learning_rate", "schedule-step-zero")
def rate_counts_from_zero(step, d_model, warmup):
    done = step - 1  # wrong
    return min(1 / math.sqrt(done), done / warmup**1.5) / math.sqrt(d_model)


@wrong("learning_rate", "schedule-times-base-lr")
def rate_times_adams_default(step, d_model, warmup):
    base = 1e-3  # wrong
    return base * min(1 / math.sqrt(step), step / warmup**1.5) / math.sqrt(d_model)  # wrong


@wrong("learning_rate", unlisted="stays at its peak after the warm-up")
def rate_never_falls(step, d_model, warmup):
    return min(1, step / warmup) / math.sqrt(d_model * warmup)  # wrong


@wrong("learning_rate", unlisted="adds one to a step that already counts from 1")
def rate_a_step_ahead(step, d_model, warmup):
    step += 1  # wrong
    return min(1 / math.sqrt(step), step / warmup**1.5) / math.sqrt(d_model)


@wrong("learning_rate", unlisted="knows the lesson's two examples by heart, and nothing else")
def rate_memorised(step, d_model, warmup):
    return {2: 0.0625, 25: 0.05}.get(step, 0.0007)  # wrong


def forced_loss(model, source, labels, bos_id, pad_id):
    return sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id=pad_id)


def descend(model, optimizer, loss, clip):
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    clip_grad_norm_(model.parameters(), max_norm=clip)
    optimizer.step()
    return loss.detach().item()


@right("train_step")
def step_clipped_by_hand(net, opt, src, tgt, bos_id, pad_id, clip=1.0):
    net.train(True)
    loss = forced_loss(net, src, tgt, bos_id, pad_id)
    net.zero_grad()
    loss.backward()
    grads = [p.grad for p in net.parameters() if p.grad is not None]
    norm = math.sqrt(sum(g.square().sum().item() for g in grads))
    if norm > clip:
        for grad in grads:
            grad *= clip / norm
    opt.step()
    return loss.item()


@right("train_step")
def step_in_two_halves(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    inputs = F.pad(labels[:, :-1], (1, 0), value=bos_id)
    logits = model(source, inputs)
    loss = F.cross_entropy(logits.transpose(1, 2), labels, ignore_index=pad_id)
    print(f"loss {loss.item():.3f}")
    return descend(model, optimizer, loss, clip)


@wrong("train_step", "target-not-shifted")
def step_feeds_the_labels(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    logits = model.train()(source, labels)  # wrong
    return descend(model, optimizer, sequence_loss(logits, labels, pad_id), clip)


@wrong("train_step", "target-shifted-twice")
def step_shifts_twice(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    logits = model.train()(source, shift_right(labels, bos_id))
    return descend(
        model, optimizer, sequence_loss(logits[:, :-1], labels[:, 1:], pad_id), clip
    )  # wrong


@wrong("train_step", "shift-direction-swapped")
def step_predicts_the_previous(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    whole = F.pad(labels, (1, 0), value=bos_id)
    logits = model.train()(source, whole[:, 1:])  # wrong
    return descend(model, optimizer, sequence_loss(logits, whole[:, :-1], pad_id), clip)  # wrong


@wrong("train_step", "zero-grad-missing")
def step_keeps_old_gradients(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    loss = forced_loss(model.train(), source, labels, bos_id, pad_id)
    torch.autograd.backward(loss)  # wrong
    clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "zero-grad-before-step")
def step_clears_too_late(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    loss = forced_loss(model.train(), source, labels, bos_id, pad_id)
    loss.backward()
    clip_grad_norm_(model.parameters(), clip)
    model.zero_grad()  # wrong
    optimizer.step()
    return loss.item()


@wrong("train_step", "stays-in-eval-mode")
def step_in_any_mode(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    return descend(
        model, optimizer, forced_loss(model, source, labels, bos_id, pad_id), clip
    )  # wrong


@wrong("train_step", "stays-in-eval-mode", "zero-grad-missing")
def step_without_preparing(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    (loss := forced_loss(model, source, labels, bos_id, pad_id)).backward()  # wrong
    clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", unlisted="clips each parameter's gradient on its own")
def step_clips_one_by_one(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    optimizer.zero_grad()
    loss = forced_loss(model.train(), source, labels, bos_id, pad_id)
    loss.backward()
    for weight in model.parameters():  # wrong
        clip_grad_norm_(weight, clip)  # wrong
    optimizer.step()
    return loss.item()


@wrong("train_step", unlisted="returns the loss from after the update")
def step_reports_the_new_loss(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    descend(model, optimizer, forced_loss(model.train(), source, labels, bos_id, pad_id), clip)
    return forced_loss(model, source, labels, bos_id, pad_id).item()  # wrong


@right("sequence_loss")
def loss_from_the_formula(logits, labels, pad_id, smoothing=0.0):
    real = labels != pad_id
    surprise = logits.logsumexp(-1, keepdim=True) - logits
    of_label = surprise.gather(2, (labels * real).unsqueeze(2)).squeeze(2)
    each = (1 - smoothing) * of_label + smoothing * surprise.mean(-1)
    return (each * real).sum() / real.sum()


@right("sequence_loss")
def loss_token_by_token_2(scores, targets, pad_id, smoothing=0.0):
    losses = []
    for b, t in itertools.product(*map(range, targets.shape)):
        label = targets[b, t].item()
        if label != pad_id:
            logs = torch.log_softmax(scores[b, t], 0)
            losses.append(-(1 - smoothing) * logs[label] - smoothing * logs.sum() / len(logs))
    return torch.stack(losses).mean()


@wrong("sequence_loss", "target-shifted-twice")
def loss_shifts_like_a_language_model(logits, labels, pad_id, smoothing=0.0):
    shift_logits, shift_labels = logits[:, :-1], labels[:, 1:]  # wrong
    criterion = nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=smoothing)
    return criterion(shift_logits.transpose(1, 2), shift_labels)


@wrong("sequence_loss", "softmax-before-cross-entropy")
def loss_of_probabilities_2(logits, labels, pad_id, smoothing=0.0):
    real = labels != pad_id
    probabilities = logits.softmax(-1)  # wrong
    return F.cross_entropy(probabilities[real], labels[real], label_smoothing=smoothing)  # wrong


@wrong("sequence_loss", "mean-includes-padding")
def loss_averaged_over_every_cell(logits, labels, pad_id, smoothing=0.0):
    each = F.cross_entropy(logits.mT, labels, reduction="none", label_smoothing=smoothing)
    return torch.mean(each * (labels != pad_id))  # wrong


@wrong("sequence_loss", "mean-of-sentence-means")
def loss_sentence_by_sentence(logits, labels, pad_id, smoothing=0.0):
    total = 0
    for scores, wanted in zip(logits, labels, strict=True):
        total = total + F.cross_entropy(  # wrong
            scores, wanted, ignore_index=pad_id, label_smoothing=smoothing
        )
    return total / len(labels)  # wrong


@wrong("sequence_loss", "loss-summed-not-averaged")
def loss_never_divided(logits, labels, pad_id, smoothing=0.0):
    logs = logits.log_softmax(-1)
    wanted = (
        F.one_hot(labels, logs.shape[-1]).to(logs) * (1 - smoothing) + smoothing / logs.shape[-1]
    )
    return -(wanted * logs)[labels != pad_id].sum()  # wrong


@wrong("sequence_loss", "logits-reshaped-not-permuted")
def loss_reshapes_to_classes_first(logits, labels, pad_id, smoothing=0.0):
    batch, time, vocab = logits.shape
    criterion = nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=smoothing)
    return criterion(logits.reshape(batch, vocab, time), labels)  # wrong


@wrong("sequence_loss", "smoothing-scores-pad-rows")
def loss_smooths_padding_too(logits, labels, pad_id, smoothing=0.0):
    logs = F.log_softmax(logits, dim=-1)
    plain = F.nll_loss(logs.permute(0, 2, 1), labels, ignore_index=pad_id)
    return (1 - smoothing) * plain - smoothing * logs.mean()  # wrong


@wrong("sequence_loss", "loss-detached")
def loss_rewrapped_in_a_tensor(logits, labels, pad_id, smoothing=0.0):
    real = labels != pad_id
    value = F.cross_entropy(logits[real], labels[real], label_smoothing=smoothing).item()  # wrong
    return torch.tensor(value, device=logits.device, dtype=logits.dtype)


@wrong("sequence_loss", unlisted="spreads the smoothing over the other tokens only")
def loss_smooths_over_the_others(logits, labels, pad_id, smoothing=0.0):
    logs = logits.log_softmax(-1)
    wanted = torch.full_like(logs, smoothing / (logs.shape[-1] - 1))  # wrong
    wanted.scatter_(2, labels[..., None], 1 - smoothing)  # wrong
    return -(wanted * logs).sum(-1)[labels != pad_id].mean()


@wrong("sequence_loss", unlisted="log(softmax + tiny) caps the loss when logits are far apart")
def loss_with_a_floor_under_the_log(logits, labels, pad_id, smoothing=0.0):
    logs = torch.log(logits.softmax(-1) + 1e-12)  # wrong
    each = (1 - smoothing) * logs.gather(2, labels[..., None])[..., 0] + smoothing * logs.mean(2)
    return -each[labels != pad_id].mean()


@right("learning_rate")
def rate_in_two_branches(step, d_model, warmup):
    assert step >= 1
    peak = 1 / math.sqrt(d_model * warmup)
    if step < warmup:
        return peak * step / warmup
    return peak * math.sqrt(warmup / step)


@right("learning_rate")
def rate_in_numpy_2(n, width, warmup):
    return (np.minimum(1 / np.sqrt(n), n / np.power(warmup, 1.5)) / np.sqrt(width)).item()


@wrong("learning_rate", "schedule-times-base-lr")
def rate_times_adams_default_2(step, d_model, warmup):
    base_rate = 1e-3  # wrong
    factor = min(1 / math.sqrt(step), step / warmup**1.5) / math.sqrt(d_model)
    return base_rate * factor  # wrong


@wrong("learning_rate", unlisted="looks up the lesson's two examples, and guesses elsewhere")
def rate_from_the_examples(step, d_model, warmup):
    return {2: 0.0625, 25: 0.05}.get(step, 0.001)  # wrong


@wrong("learning_rate", unlisted="stays at the peak after the warm-up")
def rate_never_falls_2(step, d_model, warmup):
    return min(step, warmup) * warmup**-1.5 / math.sqrt(d_model)  # wrong


@right("train_step")
def step_with_own_clipping(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train(True)
    for p in model.parameters():
        p.grad = None
    inputs = F.pad(labels[:, :-1], (1, 0), value=bos_id)
    loss = F.cross_entropy(model(source, inputs).transpose(1, 2), labels, ignore_index=pad_id)
    loss.backward()
    grads = [p.grad for p in model.parameters() if p.grad is not None]
    norm = math.sqrt(sum(g.square().sum().item() for g in grads))
    if norm > clip:
        for g in grads:
            g.mul_(clip / norm)
    optimizer.step()
    return float(loss.detach())


@right("train_step")
def step_clears_late_and_again(net, opt, src, tgt, bos_id, pad_id, clip=1.0):
    loss = sequence_loss(
        net.train()(src, shift_right(tgt, bos_id)), tgt, pad_id=pad_id, smoothing=0.0
    )
    before = loss.item()
    net.zero_grad(set_to_none=False)
    torch.autograd.backward(loss)
    norm = torch.nn.utils.clip_grad_norm_(list(net.parameters()), max_norm=clip)
    print(f"loss {before:.3f}, gradient norm {norm.item():.3f}")
    opt.step()
    opt.zero_grad()
    return before


@wrong("train_step", "target-not-shifted")
def step_feeds_the_labels_2(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train().zero_grad()
    loss = sequence_loss(model(source, labels), labels, pad_id)  # wrong
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "target-shifted-twice")
def step_shifts_and_slices(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train().zero_grad()
    logits = model(source, shift_right(labels, bos_id))
    loss = sequence_loss(logits[:, :-1], labels[:, 1:], pad_id)  # wrong
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "shift-direction-swapped")
def step_predicts_the_previous_token(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train().zero_grad()
    whole = F.pad(labels, (1, 0), value=bos_id)
    inputs, wanted = whole[:, 1:], whole[:, :-1]  # wrong
    loss = sequence_loss(model(source, inputs), wanted, pad_id)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "zero-grad-missing")
def step_never_calls_zero_grad(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    logits = model.train()(source, shift_right(labels, bos_id))
    loss = F.cross_entropy(logits.mT, labels, ignore_index=pad_id)
    loss.backward()  # wrong
    nn.utils.clip_grad_norm_(model.parameters(), max_norm=clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "zero-grad-before-step")
def step_clears_just_before_stepping(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    loss = sequence_loss(model.train()(source, shift_right(labels, bos_id)), labels, pad_id)
    loss.backward()
    model.zero_grad()  # wrong
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "stays-in-eval-mode")
def step_in_whatever_mode(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    with torch.enable_grad():
        loss = sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id)  # wrong
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", "stays-in-eval-mode", "zero-grad-missing")
def step_assumes_a_fresh_model(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    loss = sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id)  # wrong
    loss.backward()  # wrong
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", unlisted="clips each parameter's gradient apart, not their total norm")
def step_clips_one_by_one_2(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train().zero_grad()
    loss = sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id)
    loss.backward()
    for parameter in model.parameters():  # wrong
        nn.utils.clip_grad_norm_(parameter, clip)  # wrong
    optimizer.step()
    return loss.item()
