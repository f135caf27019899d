"""A reference model's weights, arranged for the tuned path: one product gives q, k and v."""

from typing import Any, NamedTuple

from torch import Tensor, nn

from decoder_models.linear import Affine
from decoder_models.optimizer import Fuse
from reference import Transformer


class Sublayer(NamedTuple):
    """Every sublayer is a linear map, some mixing, a second linear map, and Add & Norm."""

    enter: Affine
    leave: Affine
    norm: Affine


class EncoderWeights(NamedTuple):
    self_attention: Sublayer
    feed_forward: Sublayer


class DecoderWeights(NamedTuple):
    self_attention: Sublayer
    memory: Affine  # the keys and values of cross-attention
    cross_attention: Sublayer
    feed_forward: Sublayer


class Weights(NamedTuple):
    source_table: Tensor
    target_table: Tensor
    positions: Tensor
    encoder: list[EncoderWeights]
    decoder: list[DecoderWeights]
    head: Affine
    heads: int


def arrange(model: Transformer, fuse: Fuse) -> Weights:
    """Group the model's parameters, and let `fuse` turn each group into one tensor."""

    def affine(*modules: nn.Module | Any) -> Affine:
        weights: list[Any] = [module.weight for module in modules]
        biases: list[Any] = [module.bias for module in modules]
        return Affine(fuse(weights), fuse(biases))

    def self_attention(layer: Any) -> Sublayer:
        attend = layer.self_attention
        enter = affine(attend.q_proj, attend.k_proj, attend.v_proj)
        return Sublayer(enter, affine(attend.out_proj), affine(layer.self_norm.norm))

    def feed_forward(layer: Any) -> Sublayer:
        network, norm = layer.feed_forward, layer.feed_forward_norm.norm
        return Sublayer(affine(network.expand), affine(network.contract), affine(norm))

    def decoder_layer(layer: Any) -> DecoderWeights:
        attend, norm = layer.cross_attention, layer.cross_norm.norm
        memory = affine(attend.k_proj, attend.v_proj)
        cross_attention = Sublayer(affine(attend.q_proj), affine(attend.out_proj), affine(norm))
        return DecoderWeights(self_attention(layer), memory, cross_attention, feed_forward(layer))

    target_table = fuse([model.target_embedding.table.weight])
    return Weights(
        source_table=fuse([model.source_embedding.table.weight]),
        target_table=target_table,
        positions=model.positions.table.to(target_table.dtype),
        encoder=[EncoderWeights(self_attention(x), feed_forward(x)) for x in model.encoder.layers],
        decoder=[decoder_layer(layer) for layer in model.decoder.layers],
        head=affine(model.head.proj),
        heads=model.config.heads,
    )
