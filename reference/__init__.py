"""The right answer to every exercise, written to be read. Begin with `model.py`.

The lessons' answer cells are made from this code. Students get the statements marked `# given`.
"""

from reference.beam import Hypothesis, beam_search, beam_steps
from reference.cross_attention import DecoderLayer, cross_attend
from reference.dot_product import attention, attention_scores, softmax
from reference.embedding import TokenEmbedding, nearest_tokens
from reference.generation import evaluating, filter_logits, greedy_decode
from reference.kv_cache import DecoderCache, KeyValueCache, cached_attention, cached_decode
from reference.masks import causal_mask, decoder_mask, masked_softmax, padding_mask
from reference.model import Config, Decoder, Encoder, OutputHead, Transformer
from reference.multi_head import MultiHeadAttention, merge_heads, split_heads
from reference.positions import PositionalEncoding, sinusoidal_table
from reference.recency_attention import RecencyAttention
from reference.sublayers import AddNorm, EncoderLayer, FeedForward, LayerNorm
from reference.tokens import build_vocab, decode, encode, pad_batch, shift_right, tokenize
from reference.training import learning_rate, sequence_loss, train_step

__all__ = [
    "AddNorm",
    "Config",
    "Decoder",
    "DecoderCache",
    "DecoderLayer",
    "Encoder",
    "EncoderLayer",
    "FeedForward",
    "Hypothesis",
    "KeyValueCache",
    "LayerNorm",
    "MultiHeadAttention",
    "OutputHead",
    "PositionalEncoding",
    "RecencyAttention",
    "TokenEmbedding",
    "Transformer",
    "attention",
    "attention_scores",
    "beam_search",
    "beam_steps",
    "build_vocab",
    "cached_attention",
    "cached_decode",
    "causal_mask",
    "cross_attend",
    "decode",
    "decoder_mask",
    "encode",
    "evaluating",
    "filter_logits",
    "greedy_decode",
    "learning_rate",
    "masked_softmax",
    "merge_heads",
    "nearest_tokens",
    "pad_batch",
    "padding_mask",
    "sequence_loss",
    "shift_right",
    "sinusoidal_table",
    "softmax",
    "split_heads",
    "tokenize",
    "train_step",
]
