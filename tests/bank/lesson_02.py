"""Answers to lesson 02, the embedding: model-written and model-labelled."""

import math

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
        rows.mul(self.width**0.5)  # wrong
        return rows


@wrong("TokenEmbedding", "embedding-scale-divided")
class EmbeddingShrunk(Table):
    def forward(self, ids):
        return F.embedding(ids, self.table.weight) * pow(self.width, -0.5)  # wrong


@wrong("TokenEmbedding", "id-outside-table")
class EmbeddingOneRowShort(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        largest_id = vocab_size - 1  # wrong
        self.table = nn.Embedding(largest_id, d_model)  # wrong

    def forward(self, ids):
        return self.table.embedding_dim**0.5 * self.table(ids)


@wrong("TokenEmbedding", unlisted="row 0 gets no gradient")
class EmbeddingWithPaddingIndex(Table):
    def forward(self, ids):
        return F.embedding(ids, self.table.weight, padding_idx=0) * self.width**0.5  # wrong


@wrong("TokenEmbedding", unlisted="rounds the root down to a whole number")
class EmbeddingWithWholeRoot(Table):
    def forward(self, ids):
        return self.table(ids) * int(np.sqrt(self.width))  # wrong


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
    penalty = torch.zeros(len(table))  # wrong
    penalty[token_id] = 10
    likeness = F.cosine_similarity(table, table[token_id][None])
    return torch.topk(likeness - penalty, k)[1]


@wrong("nearest_tokens", unlisted="gives itself a cosine of 0, which beats negative ones")
def nearest_zeroes_itself(table, token_id, k):
    likeness = F.cosine_similarity(table, table[token_id][None])
    likeness[token_id] = 0  # wrong
    return likeness.argsort(descending=True)[:k]


@wrong("nearest_tokens", unlisted="ranks by dot product, not by cosine")
def nearest_by_dot_product(table, token_id, k):
    dots = torch.mv(table, table[token_id])  # wrong
    dots[token_id] = float("-inf")
    return dots.argsort(descending=True)[:k]


@right("TokenEmbedding")
class EmbeddingByIndexing(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(num_embeddings=vocab_size, embedding_dim=d_model)
        nn.init.xavier_uniform_(self.table.weight)

    def forward(self, tokens):
        return float(np.sqrt(self.table.embedding_dim)) * self.table.weight[tokens]


@right("TokenEmbedding")
class EmbeddingScalesTheTableFirst(nn.Module):
    def __init__(self, n_words, width):
        super().__init__()
        self.width = width
        self.table = nn.Embedding(n_words, width)

    def forward(self, ids):
        assert ids.dtype == torch.int64
        return F.embedding(ids, self.table.weight * self.width**0.5)


@wrong("TokenEmbedding", "embedding-scale-missing")
class EmbeddingDropsItsProduct(EmbeddingScalesTheTableFirst):
    def forward(self, ids):
        vectors = self.table(ids)
        vectors.mul(math.sqrt(self.width))  # wrong
        return vectors


@wrong("TokenEmbedding", "embedding-scale-divided")
class EmbeddingScaledLikeAttention(EmbeddingScalesTheTableFirst):
    def forward(self, ids):
        vectors = self.table(ids)
        return vectors * vectors.shape[-1] ** -0.5  # wrong


@wrong("TokenEmbedding", "id-outside-table")
class EmbeddingSizedByLargestId(EmbeddingByIndexing):
    def __init__(self, vocab_size, d_model):
        largest_id = vocab_size - 1  # wrong
        super().__init__(largest_id, d_model)  # wrong


@wrong("TokenEmbedding", unlisted="padding_idx=0 keeps the gradient from row 0")
class EmbeddingWithPaddingIndex2(nn.Module):
    def __init__(self, vocab_size, d_model):
        super().__init__()
        self.table = nn.Embedding(vocab_size, d_model, padding_idx=0)  # wrong

    def forward(self, ids):
        return self.table(ids) * self.table.embedding_dim**0.5


@wrong("TokenEmbedding", unlisted="a whole-number root is right only when d_model is a square")
class EmbeddingWithIntegerRoot(EmbeddingScalesTheTableFirst):
    def forward(self, ids):
        return self.table(ids) * int(math.sqrt(self.width))  # wrong


@right("nearest_tokens")
def nearest_by_python_sort(table, token_id, k):
    def cosine(other):
        a, b = table[token_id], table[other]
        return ((a * b).sum() / (a.norm() * b.norm())).item()

    others = [i for i in range(len(table)) if i != token_id]
    return torch.tensor(
        sorted(others, key=cosine, reverse=True)[:k], dtype=torch.long, device=table.device
    )


@right("nearest_tokens")
def nearest_by_argsort_2(vectors, word, count):
    similarity = F.cosine_similarity(vectors, vectors[word].unsqueeze(0), dim=1)
    return torch.argsort(-similarity)[1 : count + 1]


@wrong("nearest_tokens", "cpu-tensor-in-forward")
def nearest_with_a_cpu_penalty(table, token_id, k):
    penalty = torch.zeros(len(table))  # wrong
    penalty[token_id] = 10
    similarity = F.cosine_similarity(table, table[token_id][None]) - penalty
    return similarity.argsort(descending=True)[:k]


@wrong("nearest_tokens", unlisted="the token's own cosine is set to 0, which beats negative ones")
def nearest_zeroes_itself_2(table, token_id, k):
    unit = F.normalize(table, dim=1)
    similarity = torch.mv(unit, unit[token_id])
    similarity[token_id] = 0  # wrong
    return torch.topk(similarity, k)[1]


@wrong("nearest_tokens", unlisted="normalises the caller's table in place")
def nearest_normalises_the_table(table, token_id, k):
    table /= table.norm(dim=1, keepdim=True)  # wrong
    return (table @ table[token_id]).topk(k + 1).indices[1:]
