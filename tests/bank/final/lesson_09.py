"""Answers to lesson 09's exercises, all model-written and model-labelled."""

import copy
import functools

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
    decoder_mask,
    padding_mask,
)
from tests.bank.labels import right, wrong


@right("Decoder")
class DecoderByReduce(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = nn.ModuleList()
        while len(self.layers) < layers:
            self.layers.append(DecoderLayer(d_model, heads, d_ff, dropout))

    def forward(self, x, memory, self_mask, memory_mask):
        return functools.reduce(lambda h, f: f(h, memory, self_mask, memory_mask), self.layers, x)


@right("Decoder")
class DecoderKeepsAListOfStates(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.depth = layers
        make = functools.partial(DecoderLayer, d_model=d_model, heads=heads, d_ff=d_ff)
        self.layers = nn.ModuleList([make(dropout=dropout) for _ in range(layers)])

    def forward(self, y, memory, self_mask, memory_mask):
        states = [y]
        for i in range(self.depth):
            states.append(
                self.layers[i](states[i], memory, memory_mask=memory_mask, self_mask=self_mask)
            )
        return states[-1]


@wrong("Decoder", "cross-source-mask-missing")
class DecoderWithholdsTheMemoryMask(DecoderByReduce):
    def forward(self, x, memory, self_mask, memory_mask):
        for block in self.layers:
            x = block(x, memory, self_mask=self_mask, memory_mask=None)
        return x


@wrong("Decoder", "layers-share-one-module")
class DecoderRepeatsOneLayer(DecoderByReduce):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        nn.Module.__init__(self)
        block = DecoderLayer(d_model, heads, d_ff, dropout)
        self.layers = nn.ModuleList([copy.copy(block) for _ in range(layers)])


@wrong("Decoder", "every-layer-gets-embedding")
class DecoderNeverChains(DecoderByReduce):
    def forward(self, x, memory, self_mask, memory_mask):
        outputs = [block(x, memory, self_mask, memory_mask) for block in self.layers]
        return outputs[-1]


@wrong("Decoder", unlisted="adds a norm without parameters after the stack")
class DecoderWithAFinalNorm(DecoderByReduce):
    def forward(self, x, memory, self_mask, memory_mask):
        for block in self.layers:
            x = block(x, memory, self_mask, memory_mask)
        return F.layer_norm(x, x.shape[-1:])


@right("OutputHead")
class HeadByEinsum(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, out_features=vocab_size)

    def forward(self, x):
        return torch.einsum("btd,vd->btv", x, self.proj.weight) + self.proj.bias

    def probabilities(self, x):
        return F.log_softmax(self.forward(x), dim=2).exp()


@right("OutputHead")
class HeadWithSoftmaxModule(nn.Module):
    def __init__(self, width, n_words):
        super().__init__()
        self.to_probabilities = nn.Softmax(dim=-1)
        self.proj = nn.Linear(width, n_words)

    def forward(self, hidden):
        return F.linear(hidden, self.proj.weight, self.proj.bias)

    def probabilities(self, hidden):
        return self.to_probabilities(self.proj(hidden))


@wrong("OutputHead", "softmax-global-sum")
class HeadSharesOneTotal(HeadByEinsum):
    def probabilities(self, x):
        logits = self.proj(x)
        return logits.flatten().softmax(0).view_as(logits)


@wrong("OutputHead", "softmax-axis-omitted")
class HeadLetsTorchPickTheAxis(HeadByEinsum):
    def probabilities(self, x):
        normalise = nn.Softmax()
        return normalise(self.proj(x))


@wrong("OutputHead", unlisted="its softmax overflows for logits in the hundreds")
class HeadWithNaiveSoftmax(HeadByEinsum):
    def probabilities(self, x):
        powers = self.proj(x).exp()
        return powers / powers.sum(2, keepdim=True)


@right("Transformer")
class TransformerWithOwnMasks(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = c = config
        sizes = {key: getattr(c, key) for key in ("layers", "d_model", "heads", "d_ff", "dropout")}
        self.head = OutputHead(c.d_model, c.target_vocab_size)
        self.decoder, self.encoder = Decoder(**sizes), Encoder(**sizes)
        self.positions = PositionalEncoding(c.d_model, c.max_length, dropout=c.dropout)
        self.source_embedding = TokenEmbedding(c.source_vocab_size, c.d_model)
        self.target_embedding = TokenEmbedding(c.target_vocab_size, c.d_model)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def pads(self, ids):
        return (ids != self.config.pad_id).to(self.head.proj.weight.dtype).log()[:, None, None]

    def future(self, y):
        return y.new_ones(y.shape[1], y.shape[1]).tril().log()

    def encode(self, source):
        return self.encoder(self.positions(self.source_embedding(source)), self.pads(source))

    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        own = self.future(y) + self.pads(decoder_input)
        return self.head(self.decoder(y, memory, own, self.pads(source)))

    def forward(self, source, decoder_input):
        memory = self.encode(source)
        return self.decode(decoder_input=decoder_input, memory=memory, source=source)


@right("Transformer")
class TransformerWithKeywordCalls(TransformerWithOwnMasks):
    def encode(self, src):
        assert src.shape[1] <= self.config.max_length
        vectors = self.source_embedding(src)
        mask = padding_mask(src, self.config.pad_id).to(vectors)
        return self.encoder(x=self.positions(vectors, start=0), mask=mask)

    def decode(self, tgt, memory, src):
        pad = self.config.pad_id
        masks = {
            "memory_mask": padding_mask(src, pad, dtype=memory.dtype),
            "self_mask": decoder_mask(tgt, pad, dtype=memory.dtype),
        }
        hidden = self.decoder(self.positions(self.target_embedding(tgt)), memory=memory, **masks)
        return self.head(hidden)

    def forward(self, src, tgt):
        return self.decode(tgt, self.encode(src), src)


@wrong("Transformer", "memory-layer-by-layer")
class TransformerPairsTheLayers(TransformerWithOwnMasks):
    def forward(self, source, decoder_input):
        x = self.positions(self.source_embedding(source))
        y = self.positions(self.target_embedding(decoder_input))
        for reader, writer in zip(self.encoder.layers, self.decoder.layers, strict=True):
            x = reader(x, self.pads(source))
            y = writer(y, x, self.future(y) + self.pads(decoder_input), self.pads(source))
        return self.head(y)


@wrong("Transformer", "head-uses-source-vocab")
class TransformerScoresSourceWords(TransformerWithOwnMasks):
    def __init__(self, config):
        super().__init__(config)
        vocab_size = config.source_vocab_size
        self.head = OutputHead(config.d_model, vocab_size)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight


@wrong("Transformer", "no-causal-mask-at-inference")
class TransformerMasksOnlyInTraining(TransformerWithOwnMasks):
    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        own = self.pads(decoder_input)
        if self.training:
            own = own + self.future(y)
        return self.head(self.decoder(y, memory, own, self.pads(source)))


@wrong("Transformer", unlisted="decode reuses the source mask of the latest encode call")
class TransformerRemembersTheSourceMask(TransformerWithOwnMasks):
    def encode(self, source):
        self.source_mask = self.pads(source)
        return self.encoder(self.positions(self.source_embedding(source)), self.source_mask)

    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        own = self.future(y) + self.pads(decoder_input)
        return self.head(self.decoder(y, memory, own, self.source_mask))


@wrong("Transformer", unlisted="does not block padding in the middle of the decoder's input")
class TransformerWithOnlyACausalMask(TransformerWithOwnMasks):
    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        return self.head(self.decoder(y, memory, self.future(y)[None, None], self.pads(source)))
