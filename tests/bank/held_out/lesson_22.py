"""Answers to lesson 22: model-written and model-labelled."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.bank.labels import right, wrong


@right("chat_example")
def chat_by_spans(messages, encode, start_id, end_id):
    tokens = []
    spans = []
    for message in messages:
        tokens.append(start_id)
        tokens.extend(encode(message["role"] + "\n"))
        begin = len(tokens)
        tokens.extend(encode(message["content"]))
        tokens.append(end_id)
        if message["role"] == "assistant":
            spans.append((begin, len(tokens)))
        tokens.extend(encode("\n"))
    ids = torch.tensor(tokens, dtype=torch.long)
    labels = torch.full((len(tokens) - 1,), -100, dtype=torch.long)
    for begin, end in spans:
        labels[begin - 1 : end - 1] = ids[begin:end]
    return ids[:-1], labels


@right("chat_example")
def chat_by_generator(messages, encode, start_id, end_id):
    def segments():
        for m in messages:
            yield [start_id, *encode(f"{m['role']}\n")], False
            yield [*encode(m["content"]), end_id], m["role"] == "assistant"
            yield encode("\n"), False

    pairs = torch.tensor([(t, t if scored else -100) for part, scored in segments() for t in part])
    return pairs[:-1, 0].contiguous(), pairs[1:, 1].contiguous()


@wrong("chat_example", unlisted="scores every role but the user's, so the system message too")
def chat_scores_system(messages, encode, start_id, end_id):
    ids, targets = [], []
    for msg in messages:
        header = [start_id] + encode(msg["role"] + "\n")
        body = encode(msg["content"]) + [end_id]
        newline = encode("\n")
        ids += header + body + newline
        targets += [-100] * len(header)
        targets += [-100] * len(body) if msg["role"] == "user" else body  # wrong
        targets += [-100] * len(newline)
    return torch.tensor(ids[:-1]), torch.tensor(targets[1:])


@wrong("chat_example", unlisted="assumes that every header is three tokens long")
def chat_header_of_three(messages, encode, start_id, end_id):
    all_ids, all_labels = [], []
    for turn in messages:
        ids = [start_id] + encode(turn["role"] + "\n") + encode(turn["content"]) + [end_id]
        if turn["role"] == "assistant":
            labels = [-100] * 3 + ids[3:]  # wrong
        else:
            labels = [-100] * len(ids)
        tail = encode("\n")
        all_ids += ids + tail
        all_labels += labels + [-100] * len(tail)
    return torch.LongTensor(all_ids[:-1]), torch.LongTensor(all_labels[1:])


@wrong("chat_example", unlisted="shifts the tokens, but not the flags that say which count")
def chat_unshifted_flags(messages, encode, start_id, end_id):
    tokens, counts = [], []

    def add(ids, flag):
        tokens.extend(ids)
        counts.extend([flag] * len(ids))

    for message in messages:
        add([start_id] + encode(message["role"] + "\n"), False)
        add(encode(message["content"]) + [end_id], message["role"] == "assistant")
        add(encode("\n"), False)
    ids, keep = torch.tensor(tokens), torch.tensor(counts)
    return ids[:-1], torch.where(keep[:-1], ids[1:], -100)  # wrong


@wrong("chat_example", unlisted="strips the content's outer white space")
def chat_strips_content(messages, encode, start_id, end_id):
    sequence, labels = [], []
    for entry in messages:
        role = entry["role"]
        content = entry["content"].strip()  # wrong
        prefix, reply, suffix = (
            [start_id, *encode(role + "\n")],
            [*encode(content), end_id],
            encode("\n"),
        )
        sequence.extend(prefix + reply + suffix)
        scored = reply if role == "assistant" else [-100 for _ in reply]
        labels.extend([-100 for _ in prefix] + scored + [-100 for _ in suffix])
    return torch.tensor(sequence)[:-1], torch.tensor(labels)[1:]


@right("LoRALinear")
class LoRAWithFreshLayer(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base
        for p in self.base.parameters():
            p.requires_grad = False
        self.rank, self.alpha = rank, alpha
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        nn.init.kaiming_uniform_(self.down.weight, a=math.sqrt(5))
        self.up.weight.data.zero_()

    def forward(self, x):
        frozen = self.base(x)
        update = self.up(self.down(x))
        return frozen + update * self.alpha / self.rank

    @torch.no_grad()
    def merged(self):
        w, b = self.base.weight, self.base.bias
        layer = nn.Linear(
            w.shape[1], w.shape[0], bias=b is not None, device=w.device, dtype=w.dtype
        )
        layer.weight.copy_(w + self.alpha / self.rank * self.up.weight @ self.down.weight)
        if b is not None:
            layer.bias.copy_(b)
        return layer


@right("LoRALinear")
class LoRAWithAddmm(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        n_out, n_in = base.weight.shape
        self.base = base.requires_grad_(False)
        self.down, self.up = (
            nn.Linear(n_in, rank, False, **like),
            nn.Linear(rank, n_out, False, **like),
        )
        nn.init.normal_(self.down.weight, std=n_in**-0.5)
        nn.init.constant_(self.up.weight, 0)
        self.scaling = alpha / rank

    def forward(self, x):
        return torch.add(self.base(x), self.up(self.down(x)), alpha=self.scaling)

    def merged(self):
        plain = copy.deepcopy(self.base)
        plain.weight.data.addmm_(self.up.weight.data, self.down.weight.data, alpha=self.scaling)
        return plain


@wrong("LoRALinear", unlisted="sets an attribute on the module, which freezes no parameter")
class LoRAFlagOnModule(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base
        self.base.requires_grad = False  # wrong
        self.scale = alpha / rank
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.base(x) + self.scale * self.up(self.down(x))

    def merged(self):
        layer = copy.deepcopy(self.base)
        with torch.no_grad():
            layer.weight += self.scale * (self.up.weight @ self.down.weight)
        return layer


@wrong("LoRALinear", unlisted="the merged layer has a random bias when the base has none")
class LoRAStrayBias(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        self.like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base.requires_grad_(False)
        self.factor = alpha / rank
        self.down = nn.Linear(base.in_features, rank, bias=False, **self.like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **self.like)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x)) * self.factor

    def merged(self):
        new = nn.Linear(self.base.in_features, self.base.out_features, **self.like)  # wrong
        delta = self.factor * self.up.weight @ self.down.weight
        new.weight.data = (self.base.weight + delta).detach()
        if self.base.bias is not None:
            new.bias.data = self.base.bias.data.clone()
        return new


@wrong("LoRALinear", unlisted="a shallow copy shares the weight, so merging changes the base")
class LoRAShallowCopy(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        base.requires_grad_(False)
        self.base, self.scale = base, alpha / rank
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        with torch.no_grad():
            self.up.weight.fill_(0.0)

    def forward(self, x):
        low_rank = self.up(self.down(x))
        return self.base(x) + self.scale * low_rank

    def merged(self):
        result = copy.copy(self.base)  # wrong
        result.weight.data += self.scale * self.up.weight.data @ self.down.weight.data
        return result


@wrong("LoRALinear", unlisted="floor division rounds the scale down")
class LoRAWholeScale(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base
        for parameter in base.parameters():
            parameter.requires_grad_(False)
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        torch.nn.init.zeros_(self.up.weight)
        self.strength = alpha // rank  # wrong

    def forward(self, x):
        return self.base(x) + self.strength * self.up(self.down(x))

    def merged(self):
        linear = copy.deepcopy(self.base)
        update = torch.matmul(self.up.weight, self.down.weight)
        linear.weight = nn.Parameter((self.base.weight + self.strength * update).detach())
        return linear


@right("dpo_loss")
def dpo_by_cross_entropy(logits, reference_logits, labels, beta=0.1):
    def nll(scores):
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        each = F.cross_entropy(scores.flatten(0, 2), labels.flatten(), reduction="none")
        return each.view(labels.shape).sum(-1)

    chosen, rejected = (nll(reference_logits) - nll(logits)).unbind(1)
    return F.softplus(beta * (rejected - chosen)).mean()


@right("dpo_loss")
def dpo_pair_by_pair(logits, reference_logits, labels, beta=0.1):
    losses = []
    for b in range(labels.shape[0]):
        gains = []
        for reply in (0, 1):
            where = (labels[b, reply] != -100).nonzero().squeeze(1)
            targets = labels[b, reply, where]
            policy = torch.log_softmax(logits[b, reply].float(), dim=-1)[where, targets].sum()
            frozen = torch.log_softmax(reference_logits[b, reply].float(), dim=-1)[
                where, targets
            ].sum()
            gains.append(policy - frozen.detach())
        margin = gains[0] - gains[1]
        losses.append(-F.logsigmoid(beta * margin))
    return torch.stack(losses).mean()


@wrong("dpo_loss", unlisted="makes the mask after clamping, so ignored labels count as id 0")
def dpo_mask_after_clamp(logits, reference_logits, labels, beta=0.1):
    labels = labels.clamp(min=0)
    mask = labels != -100  # wrong
    index = labels.unsqueeze(-1)
    logp = (logits.log_softmax(-1).gather(-1, index).squeeze(-1) * mask).sum(-1)
    ref = (reference_logits.log_softmax(-1).gather(-1, index).squeeze(-1) * mask).sum(-1)
    gain = logp - ref
    return -F.logsigmoid(beta * (gain[:, 0] - gain[:, 1])).mean()


@wrong("dpo_loss", unlisted="takes cross-entropy as the log-probability, which flips the margin")
def dpo_loss_as_log_prob(logits, reference_logits, labels, beta=0.1):
    def log_prob(x):
        return F.cross_entropy(x.permute(0, 3, 1, 2), labels, reduction="none").sum(dim=2)  # wrong

    gains = log_prob(logits) - log_prob(reference_logits)
    margins = gains[:, 0] - gains[:, 1]
    return torch.mean(-F.logsigmoid(beta * margins))


@wrong("dpo_loss", unlisted="log(1 + exp(-z)) overflows for a very negative margin")
def dpo_log_one_plus_exp(logits, reference_logits, labels, beta=0.1):
    valid = labels != -100
    safe = labels.masked_fill(~valid, 0)[..., None]
    difference = F.log_softmax(logits, -1) - F.log_softmax(reference_logits, -1)
    gain = difference.gather(3, safe)[..., 0].masked_fill(~valid, 0).sum(2)
    z = beta * (gain[:, 0] - gain[:, 1])
    return torch.log1p(torch.exp(-z)).mean()  # wrong


@wrong("dpo_loss", unlisted="sums the whole batch's replies into one margin")
def dpo_one_margin(logits, reference_logits, labels, beta=0.1):
    def total(scores, side):
        flat, targets = scores[:, side].flatten(0, 1), labels[:, side].flatten()
        return -F.cross_entropy(flat, targets, reduction="sum")  # wrong

    chosen_gain = total(logits, 0) - total(reference_logits, 0)
    rejected_gain = total(logits, 1) - total(reference_logits, 1)
    return -F.logsigmoid(beta * (chosen_gain - rejected_gain)).mean()
