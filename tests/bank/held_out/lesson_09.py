"""Answers to lesson 09: model-written and model-labelled."""

import copy
from functools import reduce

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
    softmax,
)
from tests.bank.labels import right, wrong


def clones(module, n):
    return nn.ModuleList([copy.deepcopy(module) for _ in range(n)])


@right("Decoder")
class DecoderFromClones(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.N = layers
        self.layers = clones(DecoderLayer(d_model, heads, d_ff, dropout), layers)

    def forward(self, x, memory, self_mask, memory_mask):
        for i in range(self.N):
            x = self.layers[i](x, memory, self_mask, memory_mask)
        return x


@right("Decoder")
class DecoderReduced(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = nn.Sequential()
        for index in range(layers):
            self.layers.add_module(str(index), DecoderLayer(d_model, heads, d_ff, dropout))

    def forward(self, x, memory, self_mask, memory_mask):
        return reduce(lambda h, block: block(h, memory, self_mask, memory_mask), self.layers, x)


@wrong("Decoder", unlisted="every layer gets the stack's input, so only the last one counts")
class DecoderNotChained(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = nn.ModuleList(
            DecoderLayer(d_model, heads, d_ff, dropout) for _ in range(layers)
        )

    def forward(self, x, memory, self_mask, memory_mask):
        output = x
        for mod in self.layers:
            output = mod(x, memory, self_mask, memory_mask)  # wrong
        return output


@wrong("Decoder", unlisted="one layer is made outside the loop, and appended again and again")
class DecoderOneLayerRepeated(nn.Module):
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


@wrong("Decoder", unlisted="the return is inside the loop, so only the first layer runs")
class DecoderReturnsEarly(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        blocks = [DecoderLayer(d_model, heads, d_ff, dropout) for _ in range(layers)]
        self.layers = nn.ModuleList(blocks)

    def forward(self, x, memory, self_mask, memory_mask):
        for layer in self.layers:
            x = layer(x, memory, self_mask=self_mask, memory_mask=memory_mask)
            return x  # wrong


@wrong("Decoder", unlisted="the layers get a fixed dropout rate, not the given one")
class DecoderFixedRate(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = nn.ModuleList([])
        for _ in range(layers):
            layer = DecoderLayer(d_model=d_model, heads=heads, d_ff=d_ff, dropout=0.1)  # wrong
            self.layers.append(layer)

    def forward(self, x, memory, self_mask, memory_mask):
        hidden = x
        for layer in self.layers:
            hidden = layer(hidden, memory, self_mask, memory_mask)
        return hidden


@right("OutputHead")
class HeadThroughLogSoftmax(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size, bias=True)

    def forward(self, x):
        return self.proj(x)

    def probabilities(self, x):
        return F.log_softmax(self.forward(x), dim=2).exp()


@right("OutputHead")
class HeadByHand(nn.Module):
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


@wrong("OutputHead", unlisted="forward returns log-probabilities instead of logits")
class HeadReturnsLogProbabilities(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return torch.log_softmax(self.proj(x), dim=-1)  # wrong

    def probabilities(self, x):
        return self(x).exp()


@wrong("OutputHead", unlisted="the softmax runs over the positions, not the vocabulary")
class HeadSoftmaxOverTime(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)
        self.softmax = nn.Softmax(dim=1)  # wrong

    def forward(self, x):
        return self.proj(x)

    def probabilities(self, x):
        logits = self.proj(x)
        return self.softmax(logits)


@wrong("OutputHead", unlisted="takes the softmax of the vectors, without projecting them")
class HeadSoftmaxOfVectors(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        logits = self.proj(x)
        return logits

    def probabilities(self, x):
        probs = softmax(x, dim=-1)  # wrong
        return probs


@wrong("OutputHead", unlisted="subtracts the whole batch's largest logit, so low rows give NaN")
class HeadGlobalMaximum(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return self.proj(x)

    def probabilities(self, x):
        z = self(x)
        z = z - z.max()  # wrong
        exps = z.exp()
        return exps / exps.sum(-1, keepdim=True)


@right("Transformer")
class TransformerWithMaskMethods(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        c = config
        sizes = dict(
            layers=c.layers, d_model=c.d_model, heads=c.heads, d_ff=c.d_ff, dropout=c.dropout
        )
        self.encoder = Encoder(**sizes)
        self.decoder = Decoder(**sizes)
        self.source_embedding = TokenEmbedding(c.source_vocab_size, c.d_model)
        self.target_embedding = TokenEmbedding(c.target_vocab_size, c.d_model)
        self.positions = PositionalEncoding(c.d_model, c.max_length, c.dropout)
        self.head = OutputHead(c.d_model, c.target_vocab_size)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def make_src_mask(self, src, like):
        mask = like.new_zeros(src.shape).masked_fill(src == self.config.pad_id, float("-inf"))
        return mask[:, None, None, :]

    def make_trg_mask(self, trg, like):
        n = trg.shape[1]
        return self.make_src_mask(trg, like) + like.new_full((n, n), float("-inf")).triu(1)

    def encode(self, source):
        src = self.positions(self.source_embedding(source))
        return self.encoder(src, self.make_src_mask(source, src))

    def decode(self, decoder_input, memory, source):
        trg = self.positions(self.target_embedding(decoder_input))
        trg_mask, src_mask = self.make_trg_mask(decoder_input, trg), self.make_src_mask(source, trg)
        return self.head(self.decoder(trg, memory, trg_mask, src_mask))

    def forward(self, source, decoder_input):
        enc_src = self.encode(source)
        return self.decode(decoder_input, enc_src, source)


@right("Transformer")
class TransformerStepByStep(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        d = config.d_model
        self.source_embedding = TokenEmbedding(config.source_vocab_size, d)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, d)
        self.positions = PositionalEncoding(d, config.max_length, config.dropout)
        self.encoder = Encoder(config.layers, d, config.heads, config.d_ff, config.dropout)
        self.decoder = Decoder(config.layers, d, config.heads, config.d_ff, config.dropout)
        self.head = OutputHead(d, config.target_vocab_size)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        words = self.source_embedding(source)
        placed = self.positions(words)
        mask = padding_mask(source, self.config.pad_id).to(words.dtype)
        memory = self.encoder(placed, mask)
        return memory

    def decode(self, decoder_input, memory, source):
        pad, dtype = self.config.pad_id, memory.dtype
        future = causal_mask(decoder_input.size(1), device=memory.device, dtype=dtype)
        self_mask = torch.minimum(future, padding_mask(decoder_input, pad, dtype))
        memory_mask = padding_mask(source, pad, dtype)
        words = self.target_embedding(decoder_input)
        placed = self.positions(words)
        vectors = self.decoder(placed, memory, memory_mask=memory_mask, self_mask=self_mask)
        logits = self.head(vectors)
        return logits

    def forward(self, source, decoder_input):
        return self.decode(decoder_input, memory=self.encode(source), source=source)


@wrong("Transformer", unlisted="the decoder's input is looked up in the source's table")
class TransformerOneTable(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        stack = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        self.encoder, self.decoder = Encoder(*stack), Decoder(*stack)
        self.head = OutputHead(config.d_model, config.target_vocab_size)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        x = self.source_embedding(source)
        x = self.positions(x)
        return self.encoder(x, padding_mask(source, self.config.pad_id, x.dtype))

    def decode(self, decoder_input, memory, source):
        x = self.source_embedding(decoder_input)  # wrong
        x = self.positions(x)
        tgt_mask = decoder_mask(decoder_input, self.config.pad_id, x.dtype)
        src_mask = padding_mask(source, self.config.pad_id, x.dtype)
        x = self.decoder(x, memory, tgt_mask, src_mask)
        return self.head(x)

    def forward(self, source, decoder_input):
        return self.decode(decoder_input, self.encode(source), source)


@wrong("Transformer", unlisted="self-attention blocks the future, but not the target's padding")
class TransformerCausalOnly(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = cfg = config
        self.pad_id = cfg.pad_id
        self.source_embedding = TokenEmbedding(cfg.source_vocab_size, cfg.d_model)
        self.target_embedding = TokenEmbedding(cfg.target_vocab_size, cfg.d_model)
        self.positions = PositionalEncoding(cfg.d_model, cfg.max_length, cfg.dropout)
        self.encoder = Encoder(cfg.layers, cfg.d_model, cfg.heads, cfg.d_ff, cfg.dropout)
        self.decoder = Decoder(cfg.layers, cfg.d_model, cfg.heads, cfg.d_ff, cfg.dropout)
        self.head = OutputHead(cfg.d_model, cfg.target_vocab_size)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        h = self.positions(self.source_embedding(source))
        return self.encoder(h, padding_mask(source, self.pad_id, dtype=h.dtype))

    def decode(self, decoder_input, memory, source):
        h = self.positions(self.target_embedding(decoder_input))
        look_ahead = causal_mask(h.size(1), device=h.device, dtype=h.dtype)  # wrong
        source_padding = padding_mask(source, self.pad_id, dtype=h.dtype)
        h = self.decoder(h, memory, look_ahead, source_padding)
        return self.head(h)

    def forward(self, source, decoder_input):
        memory = self.encode(source)
        return self.decode(decoder_input, memory, source)


@wrong("Transformer", unlisted="decode uses the mask that the latest encode kept, not its source's")
class TransformerKeepsMask(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        width, rate = config.d_model, config.dropout
        self.source_embedding = TokenEmbedding(config.source_vocab_size, width)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, width)
        self.positions = PositionalEncoding(width, config.max_length, rate)
        self.encoder = Encoder(config.layers, width, config.heads, config.d_ff, rate)
        self.decoder = Decoder(config.layers, width, config.heads, config.d_ff, rate)
        self.head = OutputHead(width, config.target_vocab_size)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        x = self.positions(self.source_embedding(source))
        self.src_mask = padding_mask(source, self.config.pad_id, x.dtype)  # wrong
        return self.encoder(x, self.src_mask)

    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        tgt_mask = decoder_mask(decoder_input, self.config.pad_id, y.dtype)
        y = self.decoder(y, memory, tgt_mask, self.src_mask)  # wrong
        return self.head(y)

    def forward(self, source, decoder_input):
        return self.decode(decoder_input, self.encode(source), source)


@wrong("Transformer", unlisted="the target gets no positions, and the source is scaled twice")
class TransformerTwoEmbeddingSlips(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        args = [config.layers, config.d_model, config.heads, config.d_ff, config.dropout]
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        self.encoder = Encoder(*args)
        self.decoder = Decoder(*args)
        self.head = OutputHead(config.d_model, config.target_vocab_size)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source):
        src_emb = self.source_embedding(source) * self.config.d_model**0.5  # wrong
        src_emb = self.positions(src_emb)
        mask = padding_mask(source, self.config.pad_id, src_emb.dtype)
        return self.encoder(src_emb, mask)

    def decode(self, decoder_input, memory, source):
        tgt_emb = self.target_embedding(decoder_input)  # wrong
        self_mask = decoder_mask(decoder_input, self.config.pad_id, memory.dtype)
        memory_mask = padding_mask(source, self.config.pad_id, memory.dtype)
        outs = self.decoder(tgt_emb, memory, self_mask, memory_mask)
        return self.head(outs)

    def forward(self, source, decoder_input):
        memory = self.encode(source)
        logits = self.decode(decoder_input, memory, source)
        return logits
