"""Answers to lesson 10: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from reference import sequence_loss, shift_right
from tests.bank.labels import right, wrong


@right("sequence_loss")
def loss_with_criterion(logits, labels, pad_id, smoothing=0.0):
    criterion = nn.CrossEntropyLoss(ignore_index=pad_id, label_smoothing=smoothing)
    return criterion(logits.permute(0, 2, 1), labels)


@right("sequence_loss")
def loss_with_soft_targets(logits, labels, pad_id, smoothing=0.0):
    n_class = logits.shape[-1]
    scores = logits.float() if logits.element_size() < 4 else logits
    log_p = scores - scores.logsumexp(dim=-1, keepdim=True)
    true_dist = torch.full_like(log_p, smoothing / n_class)
    true_dist.scatter_(2, labels.unsqueeze(2), 1 - smoothing + smoothing / n_class)
    per_token = -(true_dist * log_p).sum(dim=-1)
    real = labels.ne(pad_id)
    return per_token.masked_fill(~real, 0).sum() / real.sum()


@wrong("sequence_loss", unlisted="averages each sentence, then the sentences, not all real tokens")
def loss_mean_of_means(logits, labels, pad_id, smoothing=0.0):
    each = F.cross_entropy(
        logits.transpose(1, 2), labels, reduction="none", label_smoothing=smoothing
    )
    mask = labels != pad_id
    per_sentence = (each * mask).sum(dim=1) / mask.sum(dim=1)  # wrong
    return per_sentence.mean()


@wrong("sequence_loss", unlisted="smoothing is spread over the other tokens only, by V - 1")
def loss_smooths_over_others(logits, labels, pad_id, smoothing=0.0):
    pred = logits.reshape(-1, logits.size(-1))
    gold = labels.reshape(-1)
    n_class = pred.size(1)
    one_hot = torch.zeros_like(pred).scatter(1, gold.view(-1, 1), 1)
    one_hot = one_hot * (1 - smoothing) + (1 - one_hot) * smoothing / (n_class - 1)  # wrong
    log_prb = F.log_softmax(pred, dim=1)
    loss = -(one_hot * log_prb).sum(dim=1)
    non_pad_mask = gold.ne(pad_id)
    return (loss * non_pad_mask).sum() / non_pad_mask.sum()


@wrong("sequence_loss", unlisted="takes the log of a softmax, and counts padding in the mean")
def loss_unstable_and_diluted(logits, labels, pad_id, smoothing=0.0):
    log_probs = torch.log(torch.softmax(logits, dim=-1))  # wrong
    nll = -log_probs.gather(-1, labels[..., None]).squeeze(-1)
    uniform = -log_probs.mean(dim=-1)
    loss = (1 - smoothing) * nll + smoothing * uniform
    loss = loss.masked_fill(labels == pad_id, 0.0)
    return loss.mean()  # wrong


@wrong("sequence_loss", unlisted="the gathered values keep their last axis, and broadcast wrongly")
def loss_unsqueezed_gather(logits, labels, pad_id, smoothing=0.0):
    lprobs = logits.log_softmax(-1).flatten(0, 1)
    target = labels.flatten()
    nll_loss = -lprobs.gather(dim=-1, index=target.unsqueeze(-1))  # wrong
    smooth_loss = -lprobs.mean(dim=-1)
    loss = (1.0 - smoothing) * nll_loss + smoothing * smooth_loss
    keep = target != pad_id
    return (loss * keep).sum() / keep.sum()


@right("learning_rate")
def rate_in_two_branches(step, d_model, warmup):
    if step >= warmup:
        return 1 / math.sqrt(d_model * step)
    peak = 1 / math.sqrt(d_model * warmup)
    slope = peak / warmup
    return slope * step


@right("learning_rate")
def rate_as_three_factors(step, d_model, warmup):
    lr = d_model**-0.5
    lr *= min(1.0, step / warmup)
    lr /= max(step, warmup) ** 0.5
    return lr


@wrong("learning_rate", unlisted="adds one to a step that already counts from 1")
def rate_one_step_ahead(step, d_model, warmup):
    n_steps = step + 1  # wrong
    arg1 = n_steps**-0.5
    arg2 = n_steps * warmup**-1.5
    return d_model**-0.5 * min(arg1, arg2)


@wrong("learning_rate", unlisted="the warm-up multiplies the falling rate, so it is not a line")
def rate_curved_warmup(step, d_model, warmup):
    rate = 1.0 / math.sqrt(d_model * step)
    if step < warmup:
        rate = rate * step / warmup  # wrong
    return rate


@wrong("learning_rate", unlisted="the warm-up's exponent is -0.5, where it should be -1.5")
def rate_wrong_exponent(step, d_model, warmup):
    scale = math.pow(d_model, -0.5)
    falling = math.pow(step, -0.5)
    rising = step * math.pow(warmup, -0.5)  # wrong
    return scale * min(falling, rising)


@wrong("learning_rate", unlisted="returns a tensor instead of a Python float")
def rate_as_tensor(step, d_model, warmup):
    t = torch.tensor(float(step))
    factor = torch.minimum(torch.rsqrt(t), t * warmup**-1.5)
    return factor / math.sqrt(d_model)  # wrong


@right("train_step")
def step_with_own_shift(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    trg_input = F.pad(labels[:, :-1], (1, 0), value=bos_id)
    preds = model(source, trg_input)
    loss = F.cross_entropy(preds.flatten(0, 1), labels.flatten(), ignore_index=pad_id)
    model.zero_grad(set_to_none=True)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), max_norm=clip)
    optimizer.step()
    return float(loss.detach())


def clip_by_hand(parameters, limit):
    grads = [p.grad for p in parameters if p.grad is not None]
    total = torch.sqrt(sum((g**2).sum() for g in grads))
    factor = (limit / (total + 1e-6)).clamp(max=1.0)
    for g in grads:
        g.mul_(factor)


@right("train_step")
def step_with_own_clipping(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    optimizer.zero_grad()
    model.train(True)
    loss = sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id, smoothing=0.0)
    before = loss.item()
    loss.backward()
    clip_by_hand(model.parameters(), clip)
    optimizer.step()
    return before


@wrong("train_step", unlisted="clears the gradients only after the step, so old ones are used")
def step_clears_afterwards(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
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
def step_slices_labels(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    optimizer.zero_grad()
    tgt_in, tgt_out = labels[:, :-1], labels[:, 1:]  # wrong
    output = model(source, tgt_in)
    loss = sequence_loss(output, tgt_out, pad_id)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()


@wrong("train_step", unlisted="clips each parameter on its own, and returns the loss as a tensor")
def step_clips_each_tensor(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    loss = sequence_loss(model(source, shift_right(labels, bos_id)), labels, pad_id)
    optimizer.zero_grad()
    loss.backward()
    for param in model.parameters():  # wrong
        nn.utils.clip_grad_norm_(param, clip)  # wrong
    optimizer.step()
    return loss.detach()  # wrong


@wrong("train_step", unlisted="the column of <start> is made on the CPU")
def step_start_on_cpu(model, optimizer, source, labels, bos_id, pad_id, clip=1.0):
    model.train()
    optimizer.zero_grad(set_to_none=True)
    batch_size = labels.size(0)
    bos = torch.full((batch_size, 1), bos_id, dtype=torch.long)  # wrong
    dec_input = torch.cat([bos, labels[:, :-1]], dim=1)
    y_hat = model(source, dec_input)
    loss = sequence_loss(y_hat, labels, pad_id)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), clip)
    optimizer.step()
    return loss.item()
