"""Answers to lesson 22, chat: model-written and model-labelled."""

import copy

import torch
from torch import nn
from torch.nn import functional as F

from tests.bank.labels import right, wrong


@right("chat_example")
def chat_with_a_boolean_mask(messages, encode, start_id, end_id):
    ids, spans = [], []
    for message in messages:
        ids += [start_id] + encode(message["role"]) + encode("\n")
        first = len(ids)
        ids += encode(message["content"]) + [end_id]
        if message["role"] == "assistant":
            spans.append(slice(first, len(ids)))
        ids += encode("\n")
    ids = torch.tensor(ids)
    labels = torch.full_like(ids, -100)
    for span in spans:
        labels[span] = ids[span]
    return ids[:-1], labels[1:]


@right("chat_example")
def chat_from_pairs(turns, tokenise, bos, eos):
    def tokens():
        for turn in turns:
            yield from ((t, False) for t in [bos, *tokenise(f"{turn['role']}\n")])
            yield from ((t, turn["role"] == "assistant") for t in [*tokenise(turn["content"]), eos])
            yield from ((t, False) for t in tokenise("\n"))

    pairs = list(tokens())
    inputs = [token for token, _ in pairs[:-1]]
    return torch.LongTensor(inputs), torch.LongTensor(
        [t if keep else -100 for t, keep in pairs[1:]]
    )


@wrong("chat_example", "chat-end-token-not-trained")
def chat_masks_the_pad_id(messages, encode, start_id, end_id):
    ids, labels = [], []
    for m in messages:
        head, text = [start_id] + encode(m["role"] + "\n"), encode(m["content"]) + [end_id]
        ids += head + text + encode("\n")
        labels += (
            [-100] * len(head) + [t if m["role"] == "assistant" else -100 for t in text] + [-100]
        )
    labels = [-100 if t == end_id else t for t in labels]  # wrong
    return torch.tensor(ids[:-1]), torch.tensor(labels[1:])


@wrong("chat_example", "chat-header-trained")
def chat_trains_whole_turns(messages, encode, start_id, end_id):
    ids, labels = [], []
    for m in messages:
        turn = (
            [start_id] + encode(m["role"] + "\n") + encode(m["content"]) + [end_id] + encode("\n")
        )
        ids += turn
        labels += turn if m["role"] == "assistant" else [-100] * len(turn)  # wrong
    return torch.tensor(ids[:-1]), torch.tensor(labels[1:])


@wrong("chat_example", "chat-merge-crosses-header")
def chat_counts_the_prompt(messages, encode, start_id, end_id):
    ids, labels = [], []
    for m in messages:
        turn = [start_id] + encode(f"{m['role']}\n{m['content']}") + [end_id]  # wrong
        skip = 1 + len(encode(m["role"] + "\n")) if m["role"] == "assistant" else len(turn)
        ids += turn + encode("\n")
        labels += [-100] * skip + turn[skip:] + [-100]
    return torch.tensor(ids[:-1]), torch.tensor(labels[1:])


@wrong("chat_example", "chat-prompt-trained")
def chat_trains_the_system(messages, encode, start_id, end_id):
    ids, labels = [], []
    for m in messages:
        head, text = [start_id] + encode(m["role"] + "\n"), encode(m["content"]) + [end_id]
        ids += head + text + encode("\n")
        hidden = len(head) + len(text) * (m["role"] == "user")  # wrong
        labels += [-100] * hidden + (head + text)[hidden:] + [-100]
    return torch.tensor(ids[:-1]), torch.tensor(labels[1:])


@right("LoRALinear")
class LoRAByWeights(nn.Module):
    def __init__(self, base, rank, alpha):
        super().__init__()
        self.base, self.rank, self.alpha = base, rank, alpha
        for weight in base.parameters():
            weight.requires_grad = False
        self.down = nn.Linear(base.in_features, rank, bias=False).to(base.weight)
        self.up = nn.Linear(rank, base.out_features, bias=False).to(base.weight)
        self.up.weight.data.zero_()

    def whole(self):
        return self.base.weight + self.up.weight @ self.down.weight * self.alpha / self.rank

    def forward(self, x):
        return F.linear(x, self.whole(), self.base.bias)

    def merged(self):
        layer = nn.Linear(self.base.in_features, self.base.out_features)
        layer.weight = nn.Parameter(self.whole().detach())
        layer.bias = copy.deepcopy(self.base.bias)
        return layer


@right("LoRALinear")
class LoRAByEinsum(nn.Module):
    def __init__(self, linear, r, a):
        super().__init__()
        like = {"device": linear.weight.device, "dtype": linear.weight.dtype}
        self.up = nn.Linear(r, linear.out_features, False, **like)
        self.down = nn.Linear(linear.in_features, r, False, **like)
        nn.init.normal_(self.down.weight, std=1 / r)
        nn.init.constant_(self.up.weight, 0)
        self.base, self.factor = linear.requires_grad_(False), a / r

    def forward(self, x):
        y = self.base(x)
        y += torch.einsum("...r,or->...o", self.down(x) * self.factor, self.up.weight)
        return y

    @torch.no_grad()
    def merged(self):
        layer = copy.deepcopy(self.base)
        layer.weight.addmm_(self.up.weight, self.down.weight, alpha=self.factor)
        return layer


@wrong("LoRALinear", "lora-alpha-not-divided")
class LoRAWithPlainAlpha(LoRAByEinsum):
    def __init__(self, base, rank, alpha):
        super().__init__(base, rank, alpha)
        self.factor = alpha  # wrong


@wrong("LoRALinear", "lora-merge-scale-differs")
class LoRAMergedWithAlpha(LoRAByWeights):
    def merged(self):
        layer = copy.deepcopy(self.base)
        layer.weight.data += self.alpha * self.up.weight.data @ self.down.weight.data  # wrong
        return layer


@wrong("LoRALinear", "lora-merge-changes-base")
class LoRAWithAShallowCopy(LoRAByWeights):
    def merged(self):
        layer = copy.copy(self.base)  # wrong
        layer.weight.data = self.whole().detach()
        return layer


@wrong("LoRALinear", "lora-base-cuts-gradient")
class LoRAWithNoGrad(LoRAByEinsum):
    def forward(self, x):
        with torch.no_grad():  # wrong
            y = self.base(x)  # wrong
        return y + self.factor * self.up(self.down(x))


@wrong("LoRALinear", "lora-both-zero")
class LoRAFromNothing(LoRAByWeights):
    def __init__(self, base, rank, alpha):
        super().__init__(base, rank, alpha)
        self.down.weight.data.zero_()  # wrong


def token_losses(logits, labels):
    return F.cross_entropy(logits.flatten(0, 2), labels.flatten(), reduction="none").view_as(labels)


@right("dpo_loss")
def dpo_by_cross_entropy(logits, reference_logits, labels, beta=0.1):
    gains = token_losses(reference_logits.detach().float(), labels) - token_losses(
        logits.float(), labels
    )
    chosen, rejected = gains.sum(-1).unbind(1)
    return F.softplus(beta * (rejected - chosen)).mean()


@right("dpo_loss")
def dpo_by_loops(policy, frozen, labels, beta=0.1):
    losses = []
    for b in range(len(labels)):
        margin = policy.new_zeros(())
        for reply, sign in enumerate([1, -1]):
            for t, label in enumerate(labels[b, reply].tolist()):
                if label != -100:
                    gain = policy[b, reply, t].log_softmax(0) - frozen[b, reply, t].log_softmax(0)
                    margin = margin + sign * gain[label]
        losses.append(-F.logsigmoid(beta * margin))
    return torch.stack(losses).mean()


@wrong("dpo_loss", "dpo-no-reference")
def dpo_alone(logits, reference_logits, labels, beta=0.1):
    chosen, rejected = token_losses(logits, labels).sum(-1).unbind(1)  # wrong
    return F.softplus(beta * (chosen - rejected)).mean()


@wrong("dpo_loss", "dpo-prompt-counted")
def dpo_with_clamped_labels(logits, reference_logits, labels, beta=0.1):
    labels = labels.clamp(min=0)  # wrong
    gains = (token_losses(reference_logits, labels) - token_losses(logits, labels)).sum(-1)
    return -F.logsigmoid(beta * (gains[:, 0] - gains[:, 1])).mean()


@wrong("dpo_loss", "dpo-mean-for-sum")
def dpo_for_each_token(logits, reference_logits, labels, beta=0.1):
    gains = token_losses(reference_logits, labels) - token_losses(logits, labels)
    gains = gains.sum(-1) / (labels >= 0).sum(-1)  # wrong
    return -F.logsigmoid(beta * (gains[:, 0] - gains[:, 1])).mean()


@wrong("dpo_loss", "dpo-log-of-sigmoid")
def dpo_as_in_the_formula(logits, reference_logits, labels, beta=0.1):
    gains = (token_losses(reference_logits, labels) - token_losses(logits, labels)).sum(-1)
    return -torch.log(torch.sigmoid(beta * (gains[:, 0] - gains[:, 1]))).mean()  # wrong
