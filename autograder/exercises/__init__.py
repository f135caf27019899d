"""Each exercise's points, checks, known mistakes and hints, in LESSON/NAME.py."""

from typing import NamedTuple


class Lesson(NamedTuple):
    """The lessons that this one builds on directly, and its exercises' modules in order.

    `skips` are lessons that it does without, although those in `needs` build on them.
    """

    needs: list[str]
    exercises: list[str]
    skips: tuple[str, ...] = ()


LESSONS = {
    "00_tour": Lesson([], ["last_position", "row_shares", "deal_cards", "dot_products"]),
    "01_tokens": Lesson(
        ["00_tour"], ["tokenize", "build_vocab", "encode", "decode", "pad_batch", "shift_right"]
    ),
    "02_embedding": Lesson(["01_tokens"], ["token_embedding", "nearest_tokens"]),
    "03_positions": Lesson(["02_embedding"], ["sinusoidal_table", "positional_encoding"]),
    "04_attention": Lesson(["03_positions"], ["softmax", "attention_scores", "attention"]),
    "05_masks": Lesson(
        ["04_attention"], ["causal_mask", "padding_mask", "decoder_mask", "masked_softmax"]
    ),
    "06_multi_head": Lesson(["05_masks"], ["split_heads", "merge_heads", "multi_head_attention"]),
    "07_add_norm": Lesson(
        ["06_multi_head"], ["layer_norm", "add_norm", "feed_forward", "encoder_layer"]
    ),
    "08_cross_attention": Lesson(["07_add_norm"], ["cross_attend", "decoder_layer"]),
    "09_stack": Lesson(["08_cross_attention"], ["decoder", "output_head", "transformer"]),
    "10_training": Lesson(["09_stack"], ["sequence_loss", "learning_rate", "train_step"]),
    "11_generation": Lesson(["10_training"], ["greedy_decode", "filter_logits", "beam_search"]),
    "12_speed": Lesson(
        ["11_generation"],
        ["key_value_cache", "cached_attention", "cached_decode", "recency_attention"],
    ),
    "13_break_it": Lesson(
        ["11_generation"], ["leaks_future", "leaks_padding", "ignores_source", "find_faults"]
    ),
    "14_published_weights": Lesson(
        ["11_generation"], ["marian_table", "rename_weight", "load_weights"]
    ),
    "15_gpt": Lesson(
        ["07_add_norm"],
        ["block", "gpt", "model_cost"],
        skips=("00_tour", "01_tokens", "02_embedding", "03_positions"),
    ),
    "16_bpe": Lesson(
        ["15_gpt"],
        ["train_bpe", "bpe_encode", "stream_decode"],
    ),
    "17_pretraining": Lesson(
        ["16_bpe"],
        ["windows", "adamw_step", "accumulate", "bits_per_byte"],
    ),
    "18_gpt2": Lesson(
        ["16_bpe"],
        ["convert_gpt2", "first_difference"],
    ),
    "19_llama": Lesson(
        ["18_gpt2"],
        ["rms_norm", "apply_rope", "swiglu", "grouped_attention"],
    ),
    "20_masks_today": Lesson(
        ["19_llama"],
        ["sliding_window_mask", "pack_documents", "left_pad"],
    ),
    "21_fast_inference": Lesson(
        ["20_masks_today"],
        ["generate", "tiled_attention", "speculate"],
    ),
    "22_chat": Lesson(
        ["17_pretraining", "21_fast_inference"],
        ["chat_example", "lora_linear", "dpo_loss"],
    ),
}
