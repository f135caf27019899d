"""Answers to lesson 02, the embedding: model-written and model-labelled."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from tests.bank.labels import right, wrong


class Table(nn.Module):
    def __init__(self, n_tokens, width):
        super().__init__()
        self.table = nn.Embedding(num_embeddings=n_tokens, embedding_dim=width)
        self.width = width


@right("TokenEmbedding")
class EmbeddingByOneHot(Table):
    def forward(self, tokens):
        weight = self.table.weight
        picks = F.one_hot(tokens, len(weight)).to(weight.dtype)
        return (picks @ weight) * np.sqrt(self.width)


@right("TokenEmbedding")
class EmbeddingWithScaleBuffer(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.register_buffer("root", torch.tensor(d_model, dtype=torch.float64).sqrt())
        self.table = nn.Embedding(vocab_size, d_model)
        nn.init.xavier_uniform_(self.table.weight)

    def forward(self, ids):
        return (self.root * self.table.weight)[ids]


@right("TokenEmbedding")
class EmbeddingScaledInPlace(Table):
    def forward(self, ids):
        rows = F.embedding(ids, self.table.weight)
        rows *= rows.shape[-1] ** 0.5
        return rows


@wrong("TokenEmbedding", "embedding-scale-missing")
class EmbeddingDropsTheProduct(Table):
    def forward(self, ids):
        rows = self.table.weight[ids]
        rows.mul(self.width**0.5)
        return rows


@wrong("TokenEmbedding", "embedding-scale-divided")
class EmbeddingShrunk(Table):
    def forward(self, ids):
        return F.embedding(ids, self.table.weight) * pow(self.width, -0.5)


@wrong("TokenEmbedding", "id-outside-table")
class EmbeddingOneRowShort(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        largest_id = vocab_size - 1
        self.table = nn.Embedding(largest_id, d_model)

    def forward(self, ids):
        return self.table.embedding_dim**0.5 * self.table(ids)


@wrong("TokenEmbedding", unlisted="row 0 gets no gradient")
class EmbeddingWithPaddingIndex(Table):
    def forward(self, ids):
        return F.embedding(ids, self.table.weight, padding_idx=0) * self.width**0.5


@wrong("TokenEmbedding", unlisted="rounds the root down to a whole number")
class EmbeddingWithWholeRoot(Table):
    def forward(self, ids):
        return self.table(ids) * int(np.sqrt(self.width))


@right("nearest_tokens")
def nearest_by_loop(vectors, token, count):
    def cosine(other):
        a, b = vectors[token].float(), vectors[other].float()
        return (a.dot(b) / (a.dot(a) * b.dot(b)).sqrt()).item()

    others = [row for row in range(len(vectors)) if row != token]
    ranked = sorted(others, key=cosine, reverse=True)
    return torch.tensor(ranked[:count], dtype=torch.long, device=vectors.device)


@right("nearest_tokens")
def nearest_by_argsort(table, token_id, k):
    likeness = F.cosine_similarity(table, table[token_id].unsqueeze(0), dim=1)
    order = likeness.argsort(descending=True)
    return order[order != token_id][:k]


@wrong("nearest_tokens", "cpu-tensor-in-forward")
def nearest_with_cpu_penalty(table, token_id, k):
    penalty = torch.zeros(len(table))
    penalty[token_id] = 10
    likeness = F.cosine_similarity(table, table[token_id][None])
    return torch.topk(likeness - penalty, k)[1]


@wrong("nearest_tokens", unlisted="gives itself a cosine of 0, which beats negative ones")
def nearest_zeroes_itself(table, token_id, k):
    likeness = F.cosine_similarity(table, table[token_id][None])
    likeness[token_id] = 0
    return likeness.argsort(descending=True)[:k]


@wrong("nearest_tokens", unlisted="ranks by dot product, not by cosine")
def nearest_by_dot_product(table, token_id, k):
    dots = torch.mv(table, table[token_id])
    dots[token_id] = float("-inf")
    return dots.argsort(descending=True)[:k]
