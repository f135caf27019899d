"""Answers to lesson 02: model-written and model-labelled."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from tests.bank.labels import right, wrong


@right("TokenEmbedding")
class InputEmbeddings(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(num_embeddings=vocab_size, embedding_dim=d_model)
        nn.init.normal_(self.table.weight, mean=0.0, std=d_model**-0.5)

    def forward(self, ids):
        rows = self.table.weight[ids]
        return rows * rows.size(-1) ** 0.5


@right("TokenEmbedding")
class OneHotEmbedding(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.vocab_size = vocab_size
        self.embed_scale = math.sqrt(d_model)
        self.table = nn.Embedding(vocab_size, d_model)

    def forward(self, ids):
        weight = self.table.weight
        one_hot = ids.unsqueeze(-1) == torch.arange(self.vocab_size, device=ids.device)
        return self.embed_scale * torch.einsum("btv,vd->btd", one_hot.to(weight.dtype), weight)


@wrong("TokenEmbedding", unlisted="padding_idx keeps row 0 from getting its gradient")
class WordEmbedding(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.d_model = d_model
        self.table = nn.Embedding(vocab_size, d_model, padding_idx=0)  # wrong

    def forward(self, ids):
        return self.table(ids) * math.sqrt(self.d_model)


@wrong("TokenEmbedding", unlisted="the scale is a plain float32 tensor that .to() leaves behind")
class ScaledEmbedding(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model)
        self.scale = torch.sqrt(torch.FloatTensor([d_model]))  # wrong

    def forward(self, ids):
        embedded = self.table(ids)
        return embedded * self.scale


@wrong("TokenEmbedding", unlisted="scales by the root of the vocabulary's size, not of d_model")
class Embedder(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model)

    def forward(self, ids):
        width = self.table.weight.size(0)  # wrong
        vectors = self.table(ids)
        return math.sqrt(width) * vectors


@wrong("TokenEmbedding", unlisted="multiplies by 1 / sqrt(d_model) instead of by sqrt(d_model)")
class TokenLookup(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.factor = d_model**-0.5  # wrong
        self.table = nn.Embedding(vocab_size, d_model)

    def forward(self, ids):
        x = F.embedding(ids, self.table.weight)
        x = x * self.factor
        return x


@right("nearest_tokens")
def nearest_tokens_others(table, token_id, k):
    others = torch.cat([table[:token_id], table[token_id + 1 :]]).float()
    sims = F.cosine_similarity(others, table[token_id].float().unsqueeze(0), dim=1)
    best = sims.argsort(descending=True)[:k]
    return best + (best >= token_id).long()


@right("nearest_tokens")
def nearest_tokens_angles(table, token_id, k):
    rows = table.to(torch.promote_types(table.dtype, torch.float32))
    lengths = rows.pow(2).sum(dim=1).sqrt()
    cosines = torch.einsum("vd,d->v", rows, rows[token_id]) / (lengths * lengths[token_id])
    distance = 1 - cosines
    distance[token_id] = float("inf")
    _, ids = torch.topk(distance, k, largest=False)
    return ids


@wrong("nearest_tokens", unlisted="the token's own cosine is set to 0, which beats negative ones")
def nearest_tokens_zeroed(table, token_id, k):
    unit = F.normalize(table, dim=1)
    similarity = unit @ unit[token_id]
    similarity[token_id] = 0  # wrong
    return similarity.topk(k).indices


@wrong("nearest_tokens", unlisted="normalises the caller's table in place")
def nearest_tokens_unit_rows(table, token_id, k):
    norms = table.norm(dim=-1, keepdim=True)
    table /= norms  # wrong
    scores = torch.mv(table, table[token_id])
    scores[token_id] = -math.inf
    return torch.topk(scores, k)[1]


@wrong("nearest_tokens", unlisted="divides by the whole table's norm, so it ranks by dot product")
def nearest_tokens_formula(table, token_id, k):
    query = table[token_id]
    dots = table @ query
    lengths = torch.norm(table)  # wrong
    cos = dots / (lengths * torch.norm(query))
    cos[token_id] = float("-inf")
    values, indices = cos.topk(k)
    return indices


@wrong(
    "nearest_tokens",
    unlisted="two bugs: sorts the farthest first, and makes the result on the CPU",
)
def nearest_tokens_looped(table, token_id, k):
    target = table[token_id]
    scored = []
    for i, row in enumerate(table):
        if i != token_id:
            scored.append((F.cosine_similarity(row, target, dim=0).item(), i))
    scored.sort()  # wrong
    return torch.tensor([i for _, i in scored[:k]], dtype=torch.long)  # wrong
