"""The right answer to every exercise, written to be read. Begin with `model.py`, or `gpt.py`.

The lessons' answer cells are made from this code. Students get the statements marked `# given`.
"""

from reference.beam import Hypothesis, beam_search, beam_steps
from reference.bpe import (
    bpe_encode,
    bpe_tables,
    byte_tokens,
    merge_pair,
    split_chunks,
    stream_decode,
    train_bpe,
)
from reference.chat import chat_example, dpo_loss
from reference.cross_attention import DecoderLayer, cross_attend
from reference.dot_product import attention, attention_scores, softmax
from reference.embedding import TokenEmbedding, nearest_tokens
from reference.generation import evaluating, filter_logits, greedy_decode
from reference.gpt import GPT, Block, GPTConfig, gelu, model_cost
from reference.gpt2 import convert_gpt2, first_difference
from reference.inference import generate, speculate, tiled_attention
from reference.kv_cache import DecoderCache, KeyValueCache, cached_attention, cached_decode
from reference.llama import (
    GroupedAttention,
    Llama,
    LlamaBlock,
    LlamaConfig,
    RMSNorm,
    SwiGLU,
    apply_rope,
)
from reference.lora import LoRALinear, add_lora
from reference.masks import causal_mask, decoder_mask, masked_softmax, padding_mask
from reference.masks_today import left_pad, pack_documents, sliding_window_mask
from reference.model import Config, Decoder, Encoder, OutputHead, Transformer
from reference.model_cache import LayerCache, ModelCache, attend_with_cache
from reference.multi_head import MultiHeadAttention, merge_heads, split_heads
from reference.positions import PositionalEncoding, sinusoidal_table
from reference.pretraining import accumulate, adamw_step, bits_per_byte, windows
from reference.recency_attention import RecencyAttention
from reference.sublayers import AddNorm, EncoderLayer, FeedForward, LayerNorm
from reference.tokens import build_vocab, decode, encode, pad_batch, shift_right, tokenize
from reference.training import learning_rate, sequence_loss, train_step

__all__ = [
    "GPT",
    "AddNorm",
    "Block",
    "Config",
    "Decoder",
    "DecoderCache",
    "DecoderLayer",
    "Encoder",
    "EncoderLayer",
    "FeedForward",
    "GPTConfig",
    "GroupedAttention",
    "Hypothesis",
    "KeyValueCache",
    "LayerCache",
    "LayerNorm",
    "Llama",
    "LlamaBlock",
    "LlamaConfig",
    "LoRALinear",
    "ModelCache",
    "MultiHeadAttention",
    "OutputHead",
    "PositionalEncoding",
    "RMSNorm",
    "RecencyAttention",
    "SwiGLU",
    "TokenEmbedding",
    "Transformer",
    "accumulate",
    "adamw_step",
    "add_lora",
    "apply_rope",
    "attend_with_cache",
    "attention",
    "attention_scores",
    "beam_search",
    "beam_steps",
    "bits_per_byte",
    "bpe_encode",
    "bpe_tables",
    "build_vocab",
    "byte_tokens",
    "cached_attention",
    "cached_decode",
    "causal_mask",
    "chat_example",
    "convert_gpt2",
    "cross_attend",
    "decode",
    "decoder_mask",
    "dpo_loss",
    "encode",
    "evaluating",
    "filter_logits",
    "first_difference",
    "gelu",
    "generate",
    "greedy_decode",
    "learning_rate",
    "left_pad",
    "masked_softmax",
    "merge_heads",
    "merge_pair",
    "model_cost",
    "nearest_tokens",
    "pack_documents",
    "pad_batch",
    "padding_mask",
    "sequence_loss",
    "shift_right",
    "sinusoidal_table",
    "sliding_window_mask",
    "softmax",
    "speculate",
    "split_chunks",
    "split_heads",
    "stream_decode",
    "tiled_attention",
    "tokenize",
    "train_bpe",
    "train_step",
    "windows",
]
