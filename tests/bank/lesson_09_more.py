"""Answers to lesson 09: model-written and model-labelled."""

import copy

import torch
import torch.nn.functional as F
from torch import nn

from reference import (
    Decoder,
    DecoderLayer,
    Encoder,
    OutputHead,
    PositionalEncoding,
    TokenEmbedding,
    causal_mask,
    decoder_mask,
    padding_mask,
)
from tests.bank.labels import right, wrong


def clones(module, n):
    return nn.ModuleList([copy.deepcopy(module) for _ in range(n)])


@right("Decoder")
class ClonedDecoder(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = clones(DecoderLayer(d_model, heads, d_ff, dropout), layers)

    def forward(self, x, memory, self_mask, memory_mask):
        output = x
        for mod in self.layers:
            output = mod(output, memory, self_mask=self_mask, memory_mask=memory_mask)
        return output


@right("Decoder")
class SequentialDecoder(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.depth = layers
        self.layers = nn.Sequential()
        for i in range(layers):
            self.layers.add_module(str(i), DecoderLayer(d_model, heads, d_ff, dropout))

    def forward(self, x, memory, self_mask, memory_mask):
        for i in range(self.depth):
            x = self.layers[i](x, memory, self_mask, memory_mask)
        return x


@wrong("Decoder", unlisted="appends the same layer every time, so all share their parameters")
class OneLayerDecoder(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        block = DecoderLayer(d_model, heads, d_ff, dropout)  # wrong
        self.layers = nn.ModuleList()
        for _ in range(layers):
            self.layers.append(block)  # wrong

    def forward(self, x, memory, self_mask, memory_mask):
        for block in self.layers:
            x = block(x, memory, self_mask, memory_mask)
        return x


@wrong("Decoder", unlisted="every layer gets the stack's input, so only the last one counts")
class UnchainedDecoder(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = nn.ModuleList(
            DecoderLayer(d_model, heads, d_ff, dropout) for _ in range(layers)
        )

    def forward(self, x, memory, self_mask, memory_mask):
        out = x
        for dec_layer in self.layers:
            out = dec_layer(x, memory, self_mask, memory_mask)  # wrong
        return out


@wrong("Decoder", unlisted="returns from inside the loop, after the first layer")
class EarlyReturnDecoder(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        stack = [DecoderLayer(d_model, heads, d_ff, dropout) for n in range(layers)]
        self.layers = nn.ModuleList(stack)

    def forward(self, x, memory, self_mask, memory_mask):
        for layer in self.layers:
            x = layer(x, memory, self_mask, memory_mask)
            return x  # wrong


@wrong("Decoder", unlisted="hands the two masks to each layer in the wrong order")
class SwappedMasksDecoder(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = nn.ModuleList(
            [DecoderLayer(d_model, heads, d_ff, dropout=dropout) for _ in range(layers)]
        )

    def forward(self, x, memory, self_mask, memory_mask):
        shared = (memory, memory_mask, self_mask)  # wrong
        for layer in self.layers:
            x = layer(x, *shared)
        return x


@right("OutputHead")
class Generator(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(in_features=d_model, out_features=vocab_size)

    def forward(self, x):
        return self.proj(x)

    def probabilities(self, x):
        return F.log_softmax(self.forward(x), dim=2).exp()


@right("OutputHead")
class EinsumHead(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return torch.einsum("btd,vd->btv", x, self.proj.weight) + self.proj.bias

    def probabilities(self, x):
        scores = self(x)
        top = scores.max(dim=-1, keepdim=True).values
        e = torch.exp(scores - top)
        return e / e.sum(dim=-1, keepdim=True)


@wrong("OutputHead", unlisted="forward returns log-probabilities, not logits")
class LogSoftmaxHead(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return torch.log_softmax(self.proj(x), dim=-1)  # wrong

    def probabilities(self, x):
        return torch.softmax(self.proj(x), dim=-1)


@wrong("OutputHead", unlisted="the softmax runs over time, not over the vocabulary")
class TimeSoftmaxHead(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)
        self.softmax = nn.Softmax(dim=1)  # wrong

    def forward(self, x):
        logits = self.proj(x)
        return logits

    def probabilities(self, x):
        logits = self.forward(x)
        return self.softmax(logits)


@wrong("OutputHead", unlisted="takes exp of the raw logits, which overflows in the hundreds")
class OverflowingHead(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return self.proj(x)

    def probabilities(self, x):
        exps = self(x).exp()  # wrong
        totals = exps.sum(-1, keepdim=True)
        return exps / totals


@wrong("OutputHead", unlisted="the projection has no bias")
class BiasFreeHead(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size, bias=False)  # wrong

    def forward(self, x):
        return self.proj(x)

    def probabilities(self, x):
        return self(x).softmax(-1)


@right("Transformer")
class OwnMasksTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        self.head = OutputHead(config.d_model, config.target_vocab_size)

        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    @staticmethod
    def additive(blocked, like):
        return like.new_zeros(blocked.shape).masked_fill(blocked, float("-inf"))

    def is_pad(self, ids):
        return (ids == self.config.pad_id)[:, None, None, :]

    def encode(self, source):
        src = self.positions(self.source_embedding(source))
        return self.encoder(src, self.additive(self.is_pad(source), src))

    def decode(self, decoder_input, memory, source):
        trg = self.positions(self.target_embedding(decoder_input))
        steps = torch.arange(decoder_input.size(1), device=decoder_input.device)
        future = steps[None, :] > steps[:, None]
        trg_mask = self.additive(future | self.is_pad(decoder_input), trg)
        src_mask = self.additive(self.is_pad(source), trg)
        return self.head(self.decoder(trg, memory, trg_mask, src_mask))

    def forward(self, source, decoder_input):
        enc_src = self.encode(source)
        return self.decode(decoder_input, enc_src, source)


@right("Transformer")
class KeywordTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = c = config
        stack = dict(
            layers=c.layers, d_model=c.d_model, heads=c.heads, d_ff=c.d_ff, dropout=c.dropout
        )
        self.head = OutputHead(c.d_model, c.target_vocab_size)
        self.encoder, self.decoder = Encoder(**stack), Decoder(**stack)
        self.positions = PositionalEncoding(c.d_model, c.max_length, c.dropout)
        self.source_embedding = TokenEmbedding(c.source_vocab_size, c.d_model)
        self.target_embedding = TokenEmbedding(c.target_vocab_size, c.d_model)

        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        words = self.source_embedding(source)
        mask = padding_mask(source, self.config.pad_id, dtype=words.dtype)
        return self.encoder(self.positions(words), mask)

    def decode(self, decoder_input, memory, source):
        pad = self.config.pad_id
        y = self.target_embedding(decoder_input)
        y = self.positions(y)
        look_ahead = causal_mask(y.size(1), device=y.device, dtype=y.dtype)
        y = self.decoder(
            y,
            memory,
            self_mask=look_ahead + padding_mask(decoder_input, pad, y.dtype),
            memory_mask=padding_mask(source, pad, y.dtype),
        )
        return self.head(y)

    def forward(self, source, decoder_input):
        return self.decode(decoder_input, memory=self.encode(source), source=source)


@wrong("Transformer", unlisted="the decoder's self-attention blocks the future but not the padding")
class CausalOnlyTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        self.head = OutputHead(config.d_model, config.target_vocab_size)

        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        x = self.positions(self.source_embedding(source))
        return self.encoder(x, padding_mask(source, self.config.pad_id, x.dtype))

    def decode(self, decoder_input, memory, source):
        x = self.positions(self.target_embedding(decoder_input))
        batch, length = decoder_input.shape
        tgt_mask = causal_mask(length, device=x.device, dtype=x.dtype)  # wrong
        src_mask = padding_mask(source, self.config.pad_id, x.dtype)
        x = self.decoder(x, memory, tgt_mask, src_mask)
        return self.head(x)

    def forward(self, source, decoder_input):
        return self.decode(decoder_input, self.encode(source), source)


@wrong("Transformer", unlisted="a shared helper looks the target up in the source's table")
class OneTableTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        self.head = OutputHead(config.d_model, config.target_vocab_size)

        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def embed(self, ids):
        return self.positions(self.source_embedding(ids))  # wrong

    def encode(self, source):
        h = self.embed(source)
        mask = padding_mask(source, self.config.pad_id, h.dtype)
        return self.encoder(h, mask)

    def decode(self, decoder_input, memory, source):
        h = self.embed(decoder_input)  # wrong
        own = decoder_mask(decoder_input, self.config.pad_id, h.dtype)
        cross = padding_mask(source, self.config.pad_id, h.dtype)
        return self.head(self.decoder(h, memory, own, cross))

    def forward(self, source, decoder_input):
        memory = self.encode(source)
        logits = self.decode(decoder_input, memory, source)
        return logits


@wrong("Transformer", unlisted="cross-attention's mask takes 0 for the padding id")
class ZeroPadTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        self.head = OutputHead(config.d_model, config.target_vocab_size)

        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def make_masks(self, src, tgt, dtype):
        tgt_mask = decoder_mask(tgt, self.config.pad_id, dtype)
        memory_mask = padding_mask(src, 0, dtype)  # wrong
        return tgt_mask, memory_mask

    def encode(self, source):
        emb = self.source_embedding(source)
        emb = self.positions(emb)
        return self.encoder(emb, padding_mask(source, self.config.pad_id, emb.dtype))

    def decode(self, decoder_input, memory, source):
        emb = self.target_embedding(decoder_input)
        emb = self.positions(emb)
        out = self.decoder(emb, memory, *self.make_masks(source, decoder_input, emb.dtype))
        return self.head(out)

    def forward(self, source, decoder_input):
        return self.decode(decoder_input, self.encode(source), source)


@wrong("Transformer", unlisted="scales the embeddings again, and gives the target no positions")
class RescaledTransformer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        self.head = OutputHead(config.d_model, config.target_vocab_size)

        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        src = self.source_embedding(source) * self.config.d_model**0.5  # wrong
        src = self.positions(src)
        src_mask = padding_mask(source, self.config.pad_id, src.dtype)
        return self.encoder(src, src_mask)

    def decode(self, decoder_input, memory, source):
        tgt = self.target_embedding(decoder_input) * self.config.d_model**0.5  # wrong
        tgt_mask = decoder_mask(decoder_input, self.config.pad_id, tgt.dtype)
        src_mask = padding_mask(source, self.config.pad_id, tgt.dtype)
        dec_output = self.decoder(tgt, memory, tgt_mask, src_mask)  # wrong
        return self.head(dec_output)

    def forward(self, source, decoder_input):
        enc_output = self.encode(source)
        return self.decode(decoder_input, enc_output, source)
