"""Answers to lesson 22: model-written and model-labelled."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.bank.labels import right, wrong


@right("chat_example")
def chat_by_spans(messages, encode, start_id, end_id):
    tokens, spans = [], []
    for message in messages:
        tokens += [start_id, *encode(message["role"] + "\n")]
        begin = len(tokens)
        tokens += [*encode(message["content"]), end_id]
        if message["role"] == "assistant":
            spans.append((begin, len(tokens)))
        tokens += encode("\n")
    ids = torch.tensor(tokens, dtype=torch.int64)
    labels = torch.full_like(ids[:-1], -100)
    for begin, end in spans:
        labels[begin - 1 : end - 1] = ids[begin:end]
    return ids[:-1], labels


@right("chat_example")
def chat_from_a_stream(messages, encode, start_id, end_id):
    def stream():
        for turn in messages:
            scored = turn["role"] == "assistant"
            yield [start_id], False
            yield encode(turn["role"]), False
            yield encode("\n"), False
            yield encode(turn["content"]), scored
            yield [end_id], scored
            yield encode("\n"), False

    pairs = [(token, scored) for piece, scored in stream() for token in piece]
    inputs = [token for token, _ in pairs[:-1]]
    labels = [token if scored else -100 for token, scored in pairs[1:]]
    return torch.LongTensor(inputs), torch.LongTensor(labels)


@wrong("chat_example", unlisted="scores all that is not the user's, so system messages count too")
def chat_scores_the_system(messages, encode, start_id, end_id):
    ids, targets = [], []
    newline = encode("\n")
    for m in messages:
        header = [start_id] + encode(f"{m['role']}\n")
        body = encode(m["content"]) + [end_id]
        ids += header + body + newline
        targets += [-100] * len(header)
        targets += [-100] * len(body) if m["role"] == "user" else body  # wrong
        targets += [-100] * len(newline)
    return torch.tensor(ids[:-1]), torch.tensor(targets[1:])


@wrong("chat_example", unlisted="encodes header and content together, so a token can cross them")
def chat_encoded_together(messages, encode, start_id, end_id):
    tokens, counts = [], []
    for message in messages:
        header = message["role"] + "\n"
        turn = [start_id] + encode(header + message["content"]) + [end_id]  # wrong
        skip = 1 + len(encode(header))
        counts += [message["role"] == "assistant" and i >= skip for i in range(len(turn))]
        counts += [False] * len(encode("\n"))
        tokens += turn + encode("\n")
    tokens = torch.tensor(tokens)
    labels = torch.where(torch.tensor(counts), tokens, -100)
    return tokens[:-1], labels[1:]


@wrong("chat_example", unlisted="shifts the labels but not their mask, so it is one place late")
def chat_mask_unshifted(messages, encode, start_id, end_id):
    ids, keep = [], []

    def add(piece, flag=False):
        ids.extend(piece)
        keep.extend([flag] * len(piece))

    for msg in messages:
        add([start_id] + encode(msg["role"] + "\n"))
        add(encode(msg["content"]) + [end_id], msg["role"] == "assistant")
        add(encode("\n"))
    inputs, labels = torch.tensor(ids[:-1]), torch.tensor(ids[1:])
    labels[~torch.tensor(keep[:-1])] = -100  # wrong
    return inputs, labels


@wrong("chat_example", unlisted="the labels are a view of the ids, so -100 gets into the inputs")
def chat_labels_share_memory(messages, encode, start_id, end_id):
    sequence, ignored = [], []
    for message in messages:
        role, content = message["role"], message["content"]
        head = [start_id, *encode(role), *encode("\n")]
        reply, tail = [*encode(content), end_id], encode("\n")
        sequence += head + reply + tail
        ignored += [True] * len(head) + [role != "assistant"] * len(reply) + [True] * len(tail)
    ids = torch.tensor(sequence, dtype=torch.long)
    inputs, labels = ids[:-1], ids[1:]  # wrong
    labels[torch.tensor(ignored[1:])] = -100  # wrong
    return inputs, labels


@right("LoRALinear")
class LoRAByDeepCopy(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base.requires_grad_(False)
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        self.up.weight.data.zero_()
        self.rank, self.alpha = rank, alpha

    def forward(self, x):
        return torch.add(self.base(x), self.up(self.down(x)), alpha=self.alpha / self.rank)

    @torch.no_grad()
    def merged(self):
        layer = copy.deepcopy(self.base)
        layer.weight.addmm_(self.up.weight, self.down.weight, alpha=self.alpha / self.rank)
        return layer


@right("LoRALinear")
class LoRAByStateDict(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        n_out, n_in = base.weight.shape
        self.scaling = alpha / rank
        self.up = nn.Linear(rank, n_out, bias=False, **like)
        self.down = nn.Linear(n_in, rank, bias=False, **like)
        nn.init.normal_(self.down.weight, std=1 / math.sqrt(n_in))
        nn.init.constant_(self.up.weight, 0.0)
        self.base = base
        for parameter in base.parameters():
            parameter.requires_grad = False

    def forward(self, x):
        narrow = F.linear(x, self.down.weight) * self.scaling
        return self.base(x) + F.linear(narrow, self.up.weight)

    def merged(self):
        state = dict(self.base.state_dict())
        update = torch.einsum("or,ri->oi", self.up.weight, self.down.weight).detach()
        state["weight"] = state["weight"] + self.scaling * update
        n_out, n_in = update.shape
        plain = nn.Linear(n_in, n_out, "bias" in state, device=update.device, dtype=update.dtype)
        plain.load_state_dict(state)
        return plain


@wrong("LoRALinear", unlisted="sets requires_grad on the module, which freezes no parameter")
class LoRANotFrozen(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base
        self.base.requires_grad = False  # wrong
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        nn.init.zeros_(self.up.weight)
        self.scale = alpha / rank

    def forward(self, x):
        return self.base(x) + self.scale * self.up(self.down(x))

    def merged(self):
        new = copy.deepcopy(self.base)
        new.weight.data += self.scale * (self.up.weight.data @ self.down.weight.data)
        return new


@wrong("LoRALinear", unlisted="runs the base under no_grad, so x gets no gradient through it")
class LoRABaseWithoutGradient(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        base.requires_grad_(False)
        self.base, self.factor = base, alpha / rank
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        with torch.no_grad():  # wrong
            frozen = self.base(x)
        return frozen + self.up(self.down(x)) * self.factor

    def merged(self):
        result = copy.deepcopy(self.base)
        with torch.no_grad():
            result.weight += self.factor * self.up.weight @ self.down.weight
        return result


@wrong("LoRALinear", unlisted="the merged layer keeps its own random bias when the base has none")
class LoRAStrayBias(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.base = base
        for p in self.base.parameters():
            p.requires_grad_(False)
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        nn.init.zeros_(self.up.weight)
        self.scale = alpha / rank

    def forward(self, x):
        update = self.up(self.down(x))
        return self.base(x) + self.scale * update

    def merged(self):
        w = self.base.weight
        out = nn.Linear(w.size(1), w.size(0), device=w.device, dtype=w.dtype)  # wrong
        with torch.no_grad():
            out.weight.copy_(w + self.scale * (self.up.weight @ self.down.weight))
            if self.base.bias is not None:
                out.bias.copy_(self.base.bias)
        return out


@wrong("LoRALinear", unlisted="a shallow copy shares the weight, so merging changes the base")
class LoRAShallowCopy(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        like = {"device": base.weight.device, "dtype": base.weight.dtype}
        self.rank = rank
        self.alpha = alpha
        self.base = base.requires_grad_(False)
        self.down = nn.Linear(base.in_features, rank, bias=False, **like)
        self.up = nn.Linear(rank, base.out_features, bias=False, **like)
        with torch.no_grad():
            self.up.weight.fill_(0)

    def forward(self, x):
        return self.base(x) + (self.alpha / self.rank) * self.up(self.down(x))

    def merged(self):
        layer = copy.copy(self.base)  # wrong
        delta = (self.alpha / self.rank) * torch.mm(self.up.weight, self.down.weight)
        layer.weight = nn.Parameter(self.base.weight + delta.detach(), requires_grad=False)
        return layer


@right("dpo_loss")
def dpo_by_cross_entropy(logits, reference_logits, labels, beta=0.1):
    def surprise(z):
        each = F.cross_entropy(z.flatten(0, 2), labels.flatten(), reduction="none")
        return each.reshape(labels.shape).sum(dim=-1)

    chosen, rejected = (surprise(reference_logits) - surprise(logits)).unbind(dim=1)
    return F.softplus(beta * (rejected - chosen)).mean()


@right("dpo_loss")
def dpo_pair_by_pair(logits, reference_logits, labels, beta=0.1):
    losses = []
    for b in range(labels.shape[0]):
        gains = []
        for reply in (0, 1):
            steps = torch.nonzero(labels[b, reply] != -100)[:, 0]
            targets = labels[b, reply, steps]
            ours = logits[b, reply].float().log_softmax(-1)[steps, targets]
            theirs = reference_logits[b, reply].float().log_softmax(-1)[steps, targets]
            gains.append(ours.sum() - theirs.sum())
        z = beta * (gains[0] - gains[1])
        losses.append(torch.logaddexp(torch.zeros_like(z), -z))
    return sum(losses) / len(losses)


@wrong("dpo_loss", unlisted="averages each reply's log-probabilities, where it should sum them")
def dpo_mean_over_tokens(logits, reference_logits, labels, beta=0.1):
    counted = labels != -100
    index = labels.clamp(min=0).unsqueeze(-1)
    ratio = (logits.log_softmax(-1) - reference_logits.log_softmax(-1)).gather(-1, index)[..., 0]
    gain = (ratio * counted).sum(-1) / counted.sum(-1).clamp(min=1)  # wrong
    return -F.logsigmoid(beta * (gain[:, 0] - gain[:, 1])).mean()


@wrong("dpo_loss", unlisted="guards the log with an epsilon, which caps the loss of a bad margin")
def dpo_log_with_epsilon(logits, reference_logits, labels, beta=0.1):
    def log_prob(scores):
        return -F.cross_entropy(scores.permute(0, 3, 1, 2), labels, reduction="none").sum(2)

    policy, reference = log_prob(logits), log_prob(reference_logits)
    margin = (policy[:, 0] - reference[:, 0]) - (policy[:, 1] - reference[:, 1])
    losses = -torch.log(torch.sigmoid(beta * margin) + 1e-8)  # wrong
    return losses.mean()


@wrong(
    "dpo_loss", unlisted="makes the mask after replacing -100 by 0, so real labels of 0 are lost"
)
def dpo_drops_label_zero(logits, reference_logits, labels, beta=0.1):
    safe = labels.masked_fill(labels == -100, 0)
    mask = safe != 0  # wrong
    totals = []
    for z in (logits, reference_logits):
        picked = torch.gather(F.log_softmax(z, dim=-1), 3, safe[..., None]).squeeze(3)
        totals.append(picked.masked_fill(~mask, 0.0).sum(dim=2))
    gain = totals[0] - totals[1]
    return torch.mean(-F.logsigmoid(beta * (gain[:, 0] - gain[:, 1])))


@wrong("dpo_loss", unlisted="averages the margins before the sigmoid, not the pairs' losses")
def dpo_of_mean_margin(logits, reference_logits, labels, beta=0.1):
    vocab = logits.size(-1)
    nll = nn.CrossEntropyLoss(ignore_index=-100, reduction="none")
    own = nll(logits.reshape(-1, vocab), labels.reshape(-1))
    ref = nll(reference_logits.reshape(-1, vocab), labels.reshape(-1))
    gains = (ref - own).view(labels.shape).sum(-1)
    margin = (gains[:, 0] - gains[:, 1]).mean()  # wrong
    return -F.logsigmoid(beta * margin)
