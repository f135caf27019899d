"""Answers to lesson 09, the stack and the head: model-written and model-labelled."""

import copy
import functools

import torch
from torch import nn
from torch.nn import functional as F

import reference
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


class Stack(nn.Module):
    def __init__(self, depth, width, n_heads, hidden, p):
        super().__init__()
        self.layers = nn.ModuleList()
        while len(self.layers) < depth:
            self.layers.append(DecoderLayer(width, n_heads, hidden, p))


@right("Decoder")
class StackByReduce(Stack):
    def forward(self, y, encoded, self_mask, memory_mask):
        return functools.reduce(
            lambda h, layer: layer(h, encoded, self_mask, memory_mask), self.layers, y
        )


@right("Decoder")
class StackOfClones(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        pattern = DecoderLayer(d_model=d_model, heads=heads, d_ff=d_ff, dropout=dropout)
        self.layers = nn.ModuleList([copy.deepcopy(pattern) for _ in range(layers)])
        for weight in self.parameters():
            if weight.dim() > 1:
                nn.init.xavier_uniform_(weight)

    def forward(self, x, memory, self_mask, memory_mask):
        states = [x]
        for i in range(len(self.layers)):
            states.append(
                self.layers[i](states[i], memory, memory_mask=memory_mask, self_mask=self_mask)
            )
        return states[-1]


@wrong("Decoder", "cross-source-mask-missing")
class StackOpensTheSource(Stack):
    def forward(self, x, memory, self_mask, memory_mask):
        for block in self.layers:
            x = block(x, memory, self_mask=self_mask, memory_mask=None)  # wrong
        return x


@wrong("Decoder", "layers-share-one-module")
class StackOfOneLayer(StackByReduce):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__(1, d_model, heads, d_ff, dropout)
        self.layers = nn.ModuleList(list(self.layers) * layers)  # wrong


@wrong("Decoder", "every-layer-gets-embedding")
class StackSideBySide(Stack):
    def forward(self, x, memory, self_mask, memory_mask):
        outputs = [block(x, memory, self_mask, memory_mask) for block in self.layers]  # wrong
        return outputs[-1]


@wrong("Decoder", unlisted="keeps its layers in a plain list, so it has no parameters")
class StackInAPlainList(nn.Module):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        super().__init__()
        self.layers = [DecoderLayer(d_model, heads, d_ff, dropout) for _ in range(layers)]  # wrong

    def forward(self, x, memory, self_mask, memory_mask):
        for block in self.layers:
            x = block(x, memory, self_mask, memory_mask)
        return x


@wrong("Decoder", unlisted="has an extra norm after the stack")
class StackWithAFinalNorm(StackByReduce):
    def forward(self, x, memory, self_mask, memory_mask):
        return F.layer_norm(
            super().forward(x, memory, self_mask, memory_mask), x.shape[-1:]
        )  # wrong


class Logits(nn.Module):
    def __init__(self, width, n_tokens):
        super().__init__()
        self.proj = nn.Linear(width, n_tokens, bias=True)

    def forward(self, h):
        return F.linear(h, self.proj.weight, self.proj.bias)


@right("OutputHead")
class HeadByLogSoftmax(Logits):
    def probabilities(self, h):
        return F.log_softmax(self.forward(h), dim=h.dim() - 1).exp()


@right("OutputHead")
class HeadWithASoftmaxModule(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.to_shares = nn.Softmax(dim=-1)
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        return x @ self.proj.weight.T + self.proj.bias

    def probabilities(self, x):
        return self.to_shares(self.proj(x))


@wrong("OutputHead", "softmax-global-sum")
class HeadSharesOneTotal(Logits):
    def probabilities(self, x):
        logits = self(x)
        return logits.flatten().softmax(0).view_as(logits)  # wrong


@wrong("OutputHead", "softmax-axis-omitted")
class HeadWithNoAxis(Logits):
    def probabilities(self, x):
        return F.softmax(self.proj(x))  # wrong


@wrong("OutputHead", unlisted="forward gives log-probabilities, not logits")
class HeadOfLogProbabilities(Logits):
    def forward(self, x):
        return self.proj(x).log_softmax(-1)  # wrong

    def probabilities(self, x):
        return self(x).exp()


@wrong("OutputHead", unlisted="the probabilities pass no gradient")
class HeadWithoutGradients(Logits):
    @torch.no_grad()  # wrong
    def probabilities(self, x):
        return self(x).softmax(-1)


class Whole(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = c = config
        self.head = reference.OutputHead(c.d_model, c.target_vocab_size)
        self.decoder = reference.Decoder(c.layers, c.d_model, c.heads, c.d_ff, c.dropout)
        self.encoder = reference.Encoder(c.layers, c.d_model, c.heads, c.d_ff, c.dropout)
        self.positions = reference.PositionalEncoding(c.d_model, c.max_length, c.dropout)
        self.source_embedding = reference.TokenEmbedding(c.source_vocab_size, c.d_model)
        self.target_embedding = reference.TokenEmbedding(c.target_vocab_size, c.d_model)
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.table.weight, std=c.d_model**-0.5)
        if c.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight
            if c.source_vocab_size == c.target_vocab_size:
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def hide_padding(self, ids):
        return padding_mask(ids, self.config.pad_id, self.head.proj.bias.dtype)

    def hide_future(self, ids):
        return decoder_mask(ids, self.config.pad_id, self.head.proj.bias.dtype)

    def encode(self, src):
        return self.encoder(self.positions(self.source_embedding(src)), mask=self.hide_padding(src))

    def decode(self, tgt, memory, src):
        y = self.positions(self.target_embedding(tgt), start=0)
        return self.head(self.decoder(y, memory, self.hide_future(tgt), self.hide_padding(src)))

    def forward(self, src, tgt):
        memory = self.encode(src)
        return self.decode(tgt, memory, src)


@right("Transformer")
class TransformerWithMaskMethods(Whole):
    """The plain model above, as it stands."""


@right("Transformer")
class TransformerWithAStoredTriangle(Whole):
    def __init__(self, config):
        super().__init__(config)
        self.register_buffer("triangle", causal_mask(config.max_length))

    def decode(self, decoder_input, memory, source):
        time = decoder_input.shape[1]
        own_mask = self.triangle[:time, :time] + self.hide_padding(decoder_input)
        y = self.positions(self.target_embedding(decoder_input))
        for layer in self.decoder.layers:
            y = layer(y, memory, own_mask, self.hide_padding(source))
        return self.head.proj(y)


@wrong("Transformer", "memory-layer-by-layer")
class TransformerPairsItsLayers(Whole):
    def encode(self, source):
        x, self.memories = self.positions(self.source_embedding(source)), []
        for layer in self.encoder.layers:
            x = layer(x, self.hide_padding(source))
            self.memories.append(x)
        return x

    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        for layer, own in zip(self.decoder.layers, self.memories, strict=True):  # wrong
            y = layer(y, own, self.hide_future(decoder_input), self.hide_padding(source))  # wrong
        return self.head(y)


@wrong("Transformer", "head-uses-source-vocab")
class TransformerSpeaksTheSource(Whole):
    def __init__(self, config):
        super().__init__(config)
        if not config.tie_embeddings:
            n_tokens = self.source_embedding.table.num_embeddings  # wrong
            self.head = reference.OutputHead(config.d_model, n_tokens)


@wrong("Transformer", "no-causal-mask-at-inference")
class TransformerMasksOnlyInTraining(Whole):
    def hide_future(self, ids):
        return super().hide_future(ids) if self.training else self.hide_padding(ids)  # wrong


@wrong("Transformer", unlisted="decode uses the mask of the last source that was encoded")
class TransformerRemembersItsSource(Whole):
    def encode(self, source):
        self.last_source = source
        return super().encode(source)

    def decode(self, decoder_input, memory, source):
        return super().decode(decoder_input, memory, self.last_source)  # wrong


@wrong("Transformer", "pad-id-from-wrong-vocab")
class TransformerPadsWithZero(Whole):
    def hide_padding(self, ids):
        return padding_mask(ids, 0, self.head.proj.bias.dtype)  # wrong


@wrong("Transformer", unlisted="the source gets no positions")
class TransformerReadsABagOfWords(Whole):
    def encode(self, source):
        return self.encoder(self.source_embedding(source), self.hide_padding(source))  # wrong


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
            x = block(x, memory, self_mask=self_mask, memory_mask=None)  # wrong
        return x


@wrong("Decoder", "layers-share-one-module")
class DecoderRepeatsOneLayer(DecoderByReduce):
    def __init__(self, layers, d_model, heads, d_ff, dropout):
        nn.Module.__init__(self)
        block = DecoderLayer(d_model, heads, d_ff, dropout)
        self.layers = nn.ModuleList([copy.copy(block) for _ in range(layers)])  # wrong


@wrong("Decoder", "every-layer-gets-embedding")
class DecoderNeverChains(DecoderByReduce):
    def forward(self, x, memory, self_mask, memory_mask):
        outputs = [block(x, memory, self_mask, memory_mask) for block in self.layers]  # wrong
        return outputs[-1]


@wrong("Decoder", unlisted="adds a norm without parameters after the stack")
class DecoderWithAFinalNorm(DecoderByReduce):
    def forward(self, x, memory, self_mask, memory_mask):
        for block in self.layers:
            x = block(x, memory, self_mask, memory_mask)
        return F.layer_norm(x, x.shape[-1:])  # wrong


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
class HeadSharesOneTotal2(HeadByEinsum):
    def probabilities(self, x):
        logits = self.proj(x)
        return logits.flatten().softmax(0).view_as(logits)  # wrong


@wrong("OutputHead", "softmax-axis-omitted")
class HeadLetsTorchPickTheAxis(HeadByEinsum):
    def probabilities(self, x):
        normalise = nn.Softmax()  # wrong
        return normalise(self.proj(x))


@wrong("OutputHead", unlisted="its softmax overflows for logits in the hundreds")
class HeadWithNaiveSoftmax(HeadByEinsum):
    def probabilities(self, x):
        powers = self.proj(x).exp()  # wrong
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
        for reader, writer in zip(self.encoder.layers, self.decoder.layers, strict=True):  # wrong
            x = reader(x, self.pads(source))
            y = writer(y, x, self.future(y) + self.pads(decoder_input), self.pads(source))  # wrong
        return self.head(y)


@wrong("Transformer", "head-uses-source-vocab")
class TransformerScoresSourceWords(TransformerWithOwnMasks):
    def __init__(self, config):
        super().__init__(config)
        vocab_size = config.source_vocab_size  # wrong
        self.head = OutputHead(config.d_model, vocab_size)
        if config.tie_embeddings:
            self.head.proj.weight = self.target_embedding.table.weight


@wrong("Transformer", "no-causal-mask-at-inference")
class TransformerMasksOnlyInTraining2(TransformerWithOwnMasks):
    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        own = self.pads(decoder_input)
        if self.training:  # wrong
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
        return self.head(self.decoder(y, memory, own, self.source_mask))  # wrong


@wrong("Transformer", unlisted="does not block padding in the middle of the decoder's input")
class TransformerWithOnlyACausalMask(TransformerWithOwnMasks):
    def decode(self, decoder_input, memory, source):
        y = self.positions(self.target_embedding(decoder_input))
        return self.head(
            self.decoder(y, memory, self.future(y)[None, None], self.pads(source))
        )  # wrong
