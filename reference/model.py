"""The two stacks, the head, and the whole encoder-decoder (lesson 09)."""

from dataclasses import dataclass

from torch import Tensor, nn

from reference.cross_attention import DecoderLayer
from reference.dot_product import softmax
from reference.embedding import TokenEmbedding
from reference.masks import decoder_mask, padding_mask
from reference.positions import PositionalEncoding
from reference.sublayers import EncoderLayer


@dataclass(frozen=True)
class Config:
    """A model's sizes. The defaults are those of the paper's base model.

    `tie_embeddings` makes the head share the target's table. If the two vocabularies have the same
    size, the source shares it too: for two different ones, add 1 to `source_vocab_size`.
    """

    source_vocab_size: int
    target_vocab_size: int
    pad_id: int = 0
    layers: int = 6
    d_model: int = 512
    heads: int = 8
    d_ff: int = 2048
    dropout: float = 0.1
    max_length: int = 512
    tie_embeddings: bool = False


class Encoder(nn.Module):
    """A stack of encoder layers, each with parameters of its own."""

    def __init__(self, layers: int, d_model: int, heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            EncoderLayer(d_model, heads, d_ff, dropout) for _ in range(layers)
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask)
        return x


class Decoder(nn.Module):
    """A stack of decoder layers. Every one of them reads the same memory."""

    def __init__(self, layers: int, d_model: int, heads: int, d_ff: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            DecoderLayer(d_model, heads, d_ff, dropout) for _ in range(layers)
        )

    def forward(self, x: Tensor, memory: Tensor, self_mask: Tensor, memory_mask: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, memory, self_mask, memory_mask)
        return x


class OutputHead(nn.Module):
    """The Linear and Softmax boxes: a logit, or a probability, for each target token."""

    def __init__(self, d_model: int, vocab_size: int) -> None:
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x: Tensor) -> Tensor:
        return self.proj(x)  # (batch, time, d_model) -> (batch, time, vocab)

    def probabilities(self, x: Tensor) -> Tensor:
        return softmax(self(x), dim=-1)


class Transformer(nn.Module):
    """The encoder-decoder of "Attention Is All You Need"."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config  # given
        sizes = (config.layers, config.d_model, config.heads, config.d_ff, config.dropout)
        self.source_embedding = TokenEmbedding(config.source_vocab_size, config.d_model)
        self.target_embedding = TokenEmbedding(config.target_vocab_size, config.d_model)
        self.positions = PositionalEncoding(config.d_model, config.max_length, config.dropout)
        self.encoder = Encoder(*sizes)
        self.decoder = Decoder(*sizes)
        self.head = OutputHead(config.d_model, config.target_vocab_size)

        # Rows start small, so that once scaled by sqrt(d_model) they don't drown the positions.
        for embedding in (self.source_embedding, self.target_embedding):  # given
            nn.init.normal_(embedding.table.weight, std=config.d_model**-0.5)
        if config.tie_embeddings:  # given
            self.head.proj.weight = self.target_embedding.table.weight
            if config.source_vocab_size == config.target_vocab_size:  # taken to be one vocabulary
                self.source_embedding.table.weight = self.target_embedding.table.weight

    def encode(self, source: Tensor) -> Tensor:
        x = self.positions(self.source_embedding(source))  # (batch, source, d_model)
        return self.encoder(x, padding_mask(source, self.config.pad_id, x.dtype))

    def decode(self, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        x = self.positions(self.target_embedding(decoder_input))  # (batch, target, d_model)
        self_mask = decoder_mask(decoder_input, self.config.pad_id, x.dtype)
        memory_mask = padding_mask(source, self.config.pad_id, x.dtype)
        x = self.decoder(x, memory, self_mask, memory_mask)
        return self.head(x)  # (batch, target, vocab)

    def forward(self, source: Tensor, decoder_input: Tensor) -> Tensor:
        return self.decode(decoder_input, self.encode(source), source)
