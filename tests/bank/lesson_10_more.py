"""Answers to lesson 10: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import sequence_loss, shift_right
from tests.bank.labels import right, wrong


@right("sequence_loss")
def loss_on_real_rows(logits, labels, pad_id, smoothing=0.0):
    real = labels != pad_id
    criterion = nn.CrossEntropyLoss(label_smoothing=smoothing)
    return criterion(logits[real], labels[real])


@right("sequence_loss")
def loss_with_true_dist(logits, labels, pad_id, smoothing=0.0):
    n_class = logits.size(-1)
    log_prb = logits - logits.logsumexp(dim=-1, keepdim=True)
    one_hot = torch.zeros_like(logits).scatter(2, labels.unsqueeze(2), 1.0)
    true_dist = one_hot * (1 - smoothing) + smoothing / n_class
    per_token = -(true_dist * log_prb).sum(dim=-1)
    non_pad_mask = labels.ne(pad_id)
    return per_token.masked_select(non_pad_mask).mean()


@wrong("sequence_loss", unlisted="spreads the smoothing over the other V - 1 tokens only")
def loss_smoothing_the_others(logits, labels, pad_id, smoothing=0.0):
    pred = logits.reshape(-1, logits.size(-1))
    gold = labels.reshape(-1)
    n_class = pred.size(1)
    one_hot = torch.zeros_like(pred).scatter(1, gold.view(-1, 1), 1)
    one_hot = one_hot * (1 - smoothing) + (1 - one_hot) * smoothing / (n_class - 1)  # wrong
    log_prb = F.log_softmax(pred, dim=1)
    loss = -(one_hot * log_prb).sum(dim=1)
    return loss[gold.ne(pad_id)].mean()


@wrong("sequence_loss", unlisted="zeroes the padding's losses, but still counts them in the mean")
def loss_counting_padding(logits, labels, pad_id, smoothing=0.0):
    losses = F.cross_entropy(
        logits.transpose(1, 2), labels, reduction="none", label_smoothing=smoothing
    )
    mask = (labels != pad_id).to(losses.dtype)
    losses = losses * mask
    return losses.mean()  # wrong


@wrong("sequence_loss", unlisted="takes the log of a softmax, and averages sentence by sentence")
def loss_sentence_by_sentence(logits, labels, pad_id, smoothing=0.0):
    log_probs = torch.log(torch.softmax(logits, dim=-1))  # wrong
    nll = -log_probs.gather(-1, labels[..., None])[..., 0]
    uniform = -log_probs.mean(dim=-1)
    token_loss = (1 - smoothing) * nll + smoothing * uniform
    keep = labels != pad_id
    sentence_loss = (token_loss * keep).sum(dim=1) / keep.sum(dim=1)  # wrong
    return sentence_loss.mean()


@wrong("sequence_loss", unlisted="moves the vocabulary to axis 1 with a reshape, not a transpose")
def loss_reshaped_axes(logits, labels, pad_id, smoothing=0.0):
    B, T, V = logits.shape
    scores = logits.reshape(B, V, T)  # wrong
    loss = F.cross_entropy(scores, labels, ignore_index=pad_id, label_smoothing=smoothing)
    return loss


@right("learning_rate")
def rate_from_peak(step, d_model, warmup):
    if step >= warmup:
        return 1 / math.sqrt(d_model * step)
    peak = 1 / math.sqrt(d_model * warmup)
    slope = peak / warmup
    return slope * step


@right("learning_rate")
def rate_times_ramp(step, d_model, warmup):
    return min(1.0, step / warmup) * (d_model * max(step, warmup)) ** -0.5


@wrong("learning_rate", unlisted="adds one to a step that already counts from 1")
def rate_one_step_ahead(step, d_model, warmup):
    n_steps = step + 1  # wrong
    scale = min(n_steps ** (-0.5), n_steps * warmup ** (-1.5))
    return d_model ** (-0.5) * scale


@wrong("learning_rate", unlisted="the warm-up's exponent has lost its minus sign")
def rate_sign_lost(step, d_model, warmup):
    arg1 = 1 / math.sqrt(step)
    arg2 = step * warmup**1.5  # wrong
    return min(arg1, arg2) / math.sqrt(d_model)


@wrong("learning_rate", unlisted="ramps the falling curve, so the warm-up is a root and not a line")
def rate_curved_warmup(step, d_model, warmup):
    lr = 1.0 / math.sqrt(d_model * step)
    if step < warmup:
        lr *= step / warmup  # wrong
    return lr


@wrong("learning_rate", unlisted="returns a tensor, not a Python float")
def rate_as_tensor(step, d_model, warmup):
    t = torch.tensor(float(step))
    rising = t * warmup**-1.5
    falling = torch.rsqrt(t)
    return torch.minimum(rising, falling) * d_model**-0.5  # wrong


def clip_by_hand(parameters, limit):
    grads = [p.grad for p in parameters if p.grad is not None]
    total = torch.sqrt(sum((g**2).sum() for g in grads))
    if total > limit:
        for g in grads:
            g.mul_(limit / total)


@right("train_step")
def step_with_own_clipping(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    starts = torch.full_like(labels[:, :1], bos_id)
    tgt_in = torch.cat((starts, labels[:, :-1]), dim=1)
    loss = sequence_loss(model(source, tgt_in), labels, pad_id)
    model.zero_grad()
    loss.backward()
    clip_by_hand(model.parameters(), clip)
    optimizer.step()
    return float(loss.detach())


@right("train_step")
def step_like_a_tutorial(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    optimizer.zero_grad(set_to_none=True)
    if not model.training:
        model.train(True)
    output = model(source, shift_right(labels, bos_id))
    loss = sequence_loss(logits=output, labels=labels, pad_id=pad_id, smoothing=0.0)
    loss_value = loss.detach().cpu().item()
    loss.backward()
    params = list(model.parameters())
    torch.nn.utils.clip_grad_norm_(params, max_norm=clip, norm_type=2)
    optimizer.step()
    return loss_value


@wrong("train_step", unlisted="clears the gradients only after the step, so old ones get in")
def step_clearing_late(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    decoder_input = shift_right(labels, bos_id)
    logits = model(source, decoder_input)
    loss = sequence_loss(logits, labels, pad_id)
    loss.backward()  # wrong
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    optimizer.zero_grad()  # wrong
    return loss.item()


@wrong("train_step", unlisted="slices the labels as if they began with <start>")
def step_slicing_labels(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    optimizer.zero_grad()
    trg_input = labels[:, :-1]  # wrong
    trg_y = labels[:, 1:]  # wrong
    preds = model(source, trg_input)
    loss = sequence_loss(preds, trg_y, pad_id)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", unlisted="clips each parameter on its own, not the total norm")
def step_clipping_each(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    optimizer.zero_grad()
    loss = sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id)
    loss.backward()
    for p in model.parameters():  # wrong
        nn.utils.clip_grad_norm_(p, clip)  # wrong
    optimizer.step()
    return loss.item()


@wrong("train_step", unlisted="never calls model.train, and clips before there are gradients")
def step_clipping_early(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    optimizer.zero_grad()
    inputs = shift_right(labels, bos_id)
    outputs = model(source, inputs)  # wrong
    batch_loss = sequence_loss(outputs, labels, pad_id)
    nn.utils.clip_grad_norm_(model.parameters(), max_norm=clip)  # wrong
    batch_loss.backward()
    optimizer.step()
    return batch_loss.item()
