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
        vectors = self.table(ids)
        return vectors * vectors.size(-1) ** 0.5


@right("TokenEmbedding")
class ScaleThenLookUp(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.factor = math.sqrt(d_model)
        self.table = nn.Embedding(vocab_size, d_model)

    def forward(self, ids):
        scaled_table = self.factor * self.table.weight
        return F.embedding(ids, scaled_table)


@wrong("TokenEmbedding", unlisted="padding_idx keeps row 0 from getting its gradient")
class EmbeddingWithPaddingIndex(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.d_model = d_model
        self.table = nn.Embedding(vocab_size, d_model, padding_idx=0)  # wrong

    def forward(self, ids):
        return self.table(ids) * math.sqrt(self.d_model)


@wrong("TokenEmbedding", unlisted="scales by the root of the vocabulary's size, not of the width")
class EmbeddingScaledByRows(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model)

    def forward(self, ids):
        dim = self.table.weight.shape[0]  # wrong
        emb = self.table(ids)
        emb = emb * math.sqrt(dim)
        return emb


@wrong("TokenEmbedding", unlisted="the scale is a plain tensor that stays behind after .to()")
class EmbeddingWithTensorScale(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model)
        self.scale = torch.sqrt(torch.FloatTensor([d_model]))  # wrong

    def forward(self, ids):
        embedded = self.table(ids) * self.scale
        return embedded


@wrong("TokenEmbedding", unlisted="divides by the root of the width, and reads the table's .data")
class EmbeddingFromData(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model)
        self.scale = 1 / math.sqrt(d_model)  # wrong

    def forward(self, ids):
        rows = self.table.weight.data[ids]  # wrong
        return rows * self.scale


@right("nearest_tokens")
def nearest_by_argsort(table, token_id, k):
    sims = F.cosine_similarity(table, table[token_id].unsqueeze(0), dim=1)
    order = sims.argsort(descending=True)
    is_self = (order == token_id).long()
    return order[is_self.argsort(stable=True)][:k]


def _cosines(rows, vector):
    lengths = torch.linalg.vector_norm(rows, dim=-1) * torch.linalg.vector_norm(vector)
    return torch.einsum("vd,d->v", rows, vector) / lengths


@right("nearest_tokens")
def nearest_among_others(table, token_id, k):
    other_ids = [i for i in range(len(table)) if i != token_id]
    others = torch.tensor(other_ids, dtype=torch.long, device=table.device)
    exact = table if table.dtype == torch.float64 else table.float()
    similarity = _cosines(exact[others], exact[token_id])
    _, best = torch.topk(similarity, k)
    return others[best]


@wrong("nearest_tokens", unlisted="the token's own cosine becomes 0, which beats negative ones")
def nearest_self_zeroed(table, token_id, k):
    unit = F.normalize(table, p=2, dim=1)
    scores = unit.mv(unit[token_id])
    scores[token_id] = 0  # wrong
    values, indices = scores.topk(k)
    return indices


@wrong("nearest_tokens", unlisted="cuts out the token's row, so later ids are one too small")
def nearest_after_cutting(table, token_id, k):
    target = table[token_id]
    rest = torch.cat([table[:token_id], table[token_id + 1 :]])
    cos = (rest @ target) / (rest.norm(dim=1) * target.norm())
    return cos.topk(k).indices  # wrong


@wrong("nearest_tokens", unlisted="divides by the whole table's norm, so it ranks by dot product")
def nearest_with_one_norm(table, token_id, k):
    word = table[token_id]
    dots = table @ word
    norms = torch.norm(table)  # wrong
    cosine = dots / (norms * torch.norm(word))
    cosine[token_id] = float("-inf")
    return torch.topk(cosine, k)[1]


@wrong("nearest_tokens", unlisted="sorts the farthest first, and slices out only k - 1 ids")
def nearest_one_short(table, token_id, k):
    normed = table / table.pow(2).sum(-1, keepdim=True).sqrt()
    similarity = (normed * normed[token_id]).sum(-1)
    ranking = torch.sort(similarity).indices  # wrong
    return ranking[1:k]  # wrong
