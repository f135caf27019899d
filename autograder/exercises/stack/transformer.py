from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

import reference
from autograder.checks import (
    Case,
    Drawn,
    Exercise,
    Mistake,
    Trial,
    finite_at,
    floats,
    given,
    rules,
    tokens,
)
from autograder.exercises.common import mistakes

PAD = 9
SMALL = reference.Config(13, 11, PAD, layers=1, d_model=8, heads=2, d_ff=6, dropout=0.25)
DEEP = replace(SMALL, layers=2, max_length=7)
TIED = replace(SMALL, pad_id=0, heads=1, tie_embeddings=True)
JOINT = replace(TIED, source_vocab_size=11)
LONG = replace(SMALL, pad_id=0, heads=1, max_length=520)


def encode(model: Any, pad_id: int, source: Tensor) -> Any:
    return finite_at(model.encode(source), padded=source == pad_id)


def decode(model: Any, pad_id: int, decoder_input: Tensor, memory: Tensor, source: Tensor) -> Any:
    return finite_at(model.decode(decoder_input, memory, source), padded=decoder_input == pad_id)


def forward(model: Any, pad_id: int, source: Tensor, decoder_input: Tensor) -> Any:
    return finite_at(model(source, decoder_input), padded=decoder_input == pad_id)


def calling(
    method: Callable[..., Any],
    title: str,
    config: reference.Config,
    source: Drawn,
    target: Drawn | None = None,
    train: bool = False,
) -> Case:
    """A case for one of the three methods. `decode` gets a memory that no encoder made."""
    inputs: dict[str, Any] = {"decoder_input": target} if target else {}
    if method is decode:
        inputs["memory"] = floats(**source.axes, d_model=config.d_model)
    return Case(
        f"`{method.__name__}`, {title}",
        build={"config": config},
        call=lambda model, **inputs: method(model, config.pad_id, **inputs),
        train=train,
        sizes={
            name: getattr(config, name)
            for name in ("d_model", "source_vocab_size", "target_vocab_size")
        },
        source=source,
        **inputs,
    )


def tables_start_small(trial: Trial) -> bool:
    model: Any = trial.new_module()
    tables = (model.source_embedding.table.weight, model.target_embedding.table.weight)
    return all(0.7 < table.std() * SMALL.d_model**0.5 < 1.4 for table in tables)


SOURCE = given([[4, 8, 6]], "batch", "source")
START, TARGET = given([[1]], "batch", "target"), given([[1, 10, 5, 6]], "batch", "target")
LONG_SOURCE = tokens(13, 0, batch=1, source=LONG.max_length)
SOURCES = tokens(13, PAD, [7, 2, 4], batch=3, source=7)
TARGETS = tokens(11, PAD, [5, 5, 3], batch=3, target=5)
SQUARE = (
    given([[0, 5, PAD], [6, 1, 8]], "batch", "source"),
    given([[1, 0, 5], [1, 7, PAD]], "batch", "target"),
)
GAP = given([[1, PAD, 5, 6]], "batch", "target")
encoded = calling(encode, "on three words", SMALL, SOURCE)
a_batch = calling(forward, "on a padded batch", SMALL, SOURCES, TARGETS)
decoded = calling(decode, "on a padded batch", SMALL, SOURCES, TARGETS)

SOURCE_X, TARGET_X = "self.source_embedding(source)", "self.target_embedding(decoder_input)"
SOURCE_MASK = "padding_mask(source, self.config.pad_id, x.dtype)"
TARGET_MASK = "decoder_mask(decoder_input, self.config.pad_id, x.dtype)"
ENCODE = f"self.encoder(x, {SOURCE_MASK})"
DECODE = "x = self.decoder(x, memory, self_mask, memory_mask)"
ONLY_PADDING = "padding_mask(decoder_input, self.config.pad_id, x.dtype)"
UNMASKED = [{TARGET_MASK: "None"}, {TARGET_MASK: ONLY_PADDING}]
LAYER_BY_LAYER = {
    DECODE: """memories = memory if isinstance(memory, list) else [memory] * self.config.layers
        for layer, memory in zip(self.decoder.layers, memories):
            x = layer(x, memory, self_mask, memory_mask)""",
    "def forward(": f"""def memories(self, source):
        x = self.positions({SOURCE_X})
        return [x := layer(x, {SOURCE_MASK}) for layer in self.encoder.layers]

    def forward(""",
}

exercise = Exercise(
    "09_stack",
    reference.Transformer,
    points={"stages": 3, "masks": 2},
    checks={
        "stages": [
            encoded,
            calling(decode, "on `<start>` alone", SMALL, SOURCE, START),
            calling(forward, "with two layers", DEEP, SOURCE, START),
            rules.Afterwards(
                calling(forward, "with tied tables and one head", TIED, SOURCE, START)
            ),
            rules.Afterwards(calling(encode, "with one vocabulary for both sides", JOINT, SOURCE)),
            rules.Afterwards(calling(encode, "on `max_length` tokens", LONG, LONG_SOURCE)),
            rules.Rule(
                "The tables do not start at a standard deviation of d_model ** -0.5. Keep the "
                "given code at the end of `__init__`.",
                encoded,
                tables_start_small,
            ),
            rules.Rule(
                "Your model does not keep its config as `self.config`, where later lessons look "
                "for it. Keep that given line of `__init__`.",
                encoded,
                lambda trial: getattr(trial.subject, "config", None) == SMALL,
            ),
        ],
        "masks": [
            calling(forward, "where 0 is a word", SMALL, *SQUARE),
            calling(encode, "on a padded batch", SMALL, SOURCES),
            decoded,
            a_batch,
            calling(forward, "with two layers, on a padded batch", DEEP, SOURCES, TARGETS),
            calling(decode, "with padding inside the target", SMALL, SOURCE, GAP),
            rules.no_future_leak(decoded, "decoder_input"),
            rules.sentences_stay_apart(a_batch),
            *rules.conventions(a_batch),
        ],
        "training": [
            calling(encode, "in training", SMALL, SOURCE, train=True),
            calling(forward, "in training", SMALL, SOURCE, TARGET, train=True),
        ],
    },
    hints=(
        "Open the answer above the exercise: its picture shows `encode` and `decode`. "
        "Every size is a field of `config`.",
        "Each side embeds its ids, adds positions, and runs its stack. There are three masks: the "
        "source's padding in the encoder, the future and the target's padding in the decoder, and "
        "the source's padding again for cross-attention.",
        "`encode` needs `padding_mask(source, ...)`. `decode` needs that too, and "
        "`decoder_mask(decoder_input, ...)`, each with `config.pad_id` and the dtype of the "
        "vectors. It ends with the head. `forward` only calls the other two.",
    ),
    mistakes=[
        Mistake(
            "positions-missing",
            "Positions are not added on both sides. Without them, attention cannot tell where a "
            "word stands.",
            "The source's vectors and the target's both go through `self.positions`.",
            code=[
                {"self.positions(": "("},
                {f"self.positions({SOURCE_X})": SOURCE_X},
                {f"self.positions({TARGET_X})": TARGET_X},
            ],
        ),
        mistakes.SOURCE_MASK_MISSING.with_code(
            {f"memory_mask = {SOURCE_MASK}": "memory_mask = None"}
        ),
        Mistake(
            "encoder-mask-missing",
            "Your encoder reads the source's padding, so the memory of a sentence depends on how "
            "much padding it has.",
            "The encoder needs a padding mask of the source.",
            code=[{ENCODE: "self.encoder(x, None)"}],
        ),
        Mistake(
            "pad-id-from-wrong-vocab",
            "A mask of yours looks for a fixed id, and not for `config.pad_id`.",
            "Padding need not be 0. Read its id from the config.",
            code=[
                {"self.config.pad_id": "0"},
                {"source, self.config.pad_id": "source, 0"},
                {"input, self.config.pad_id": "input, 0"},
            ],
        ),
        Mistake(
            "decoder-mask-ignores-padding",
            "Your decoder's self-attention blocks the future, but not the target's padding. That "
            "shows as soon as a word stands after some padding.",
            "`decoder_mask` blocks both.",
            code=[{TARGET_MASK: "causal_mask(x.size(1), device=x.device, dtype=x.dtype)"}],
        ),
        mistakes.CAUSAL_MASK_NOT_PASSED.with_code(*UNMASKED),
        Mistake(
            "no-causal-mask-at-inference",
            "In eval mode, your decoder sees the future. It needs the causal mask even when only "
            "the last position is read: from the second layer on, that position reads the earlier "
            "ones, and they must be what they were in training.",
            "Build the same `decoder_mask` on every call, in either mode.",
            code=[
                *(
                    {TARGET_MASK: f"{TARGET_MASK} if self.training else {rest}"}
                    for rest in ("None", ONLY_PADDING)
                ),
                *UNMASKED,
            ],
        ),
        Mistake(
            "head-returns-probabilities",
            "You return probabilities, or their logarithms. The model returns logits: the loss "
            "takes a softmax of its own.",
            "Call the head itself, and not its `probabilities`.",
            code=[{"head(x)": f"head(x).{how}(-1)"} for how in ("softmax", "log_softmax")],
        ),
        Mistake(
            "head-skipped",
            "You return the decoder's vectors, and not a score for each word.",
            "`decode` ends with the head.",
            code=[{"self.head(x)": "x"}],
        ),
        mistakes.LAST_POSITION_ONLY.with_code(
            {"self.head(x)": "self.head(x[:, -1])"},
            hint="Give the head the whole of the decoder's result.",
        ),
        mistakes.SCALED_TWICE.with_code(
            {x: f"{x} * self.config.d_model**0.5" for x in (SOURCE_X, TARGET_X)},
            hint="Pass its result straight to `self.positions`.",
        ),
        Mistake(
            "embedding-of-wrong-language",
            "One language's ids are looked up in the other's table.",
            "`source` goes with `source_embedding`, and `decoder_input` with `target_embedding`.",
            code=[
                {TARGET_X: "self.source_embedding(decoder_input)"},
                {SOURCE_X: "self.target_embedding(source)"},
            ],
        ),
        mistakes.CAUSAL_MASK_IN_ENCODER.with_code(
            {"encoder(x, padding_mask": "encoder(x, decoder_mask"},
            hint="The encoder blocks only padding.",
        ),
        Mistake(
            "memory-mask-from-target",
            "Your cross-attention's mask is made from the target. Its keys are source positions.",
            "That is why `decode` is given `source`.",
            code=[{f"memory_mask = {SOURCE_MASK}": f"memory_mask = {ONLY_PADDING}"}],
        ),
        mistakes.MASKS_SWAPPED.with_code(
            {"memory, self_mask, memory_mask)": "memory, memory_mask, self_mask)"},
            {"memory, self_mask, memory_mask)": "memory, self_mask, self_mask)"},
        ),
        Mistake(
            "memory-layer-by-layer",
            "Each decoder layer reads the encoder layer of its own height. The memory is the "
            "result of the encoder's last layer, and every decoder layer reads that.",
            "Call `self.encoder` and `self.decoder` whole, and don't loop over their layers.",
            code=[
                LAYER_BY_LAYER | {"self.encode(source)": "self.memories(source)"},
                LAYER_BY_LAYER | {ENCODE: "self.memories(source)"},
            ],
        ),
        Mistake(
            "memory-recomputed",
            "Your `decode` runs the encoder again, and ignores the memory that it is given. "
            "Translating would then encode the source once for every word.",
            "`decode` needs `source` only for its mask.",
            code=[{"decoder(x, memory,": "decoder(x, self.encode(source),"}],
        ),
        Mistake(
            "head-uses-source-vocab",
            "Your head has a score for each source word. The model writes the target language.",
            "Size the head by `config.target_vocab_size`.",
            code=[{"d_model, config.target_vocab_size": "d_model, config.source_vocab_size"}],
        ),
        Mistake(
            "table-sized-by-wrong-vocab",
            "An embedding table has the size of the other language's vocabulary.",
            "The source's table and the target's each have their own size in `config`.",
            code=[
                {"Embedding(config.target": "Embedding(config.source"},
                {"Embedding(config.source": "Embedding(config.target"},
            ],
        ),
        mistakes.DROPOUT_RATE_IGNORED.with_code(
            {"config.dropout": "0.0"},
            {"config.dropout": "0.1"},
            {"max_length, config.dropout": "max_length, 0.0"},
        ),
        mistakes.MASK_DTYPE_IGNORED.with_code({", x.dtype": ""}),
        mistakes.CPU_TENSOR.with_code(
            {TARGET_MASK: f"causal_mask(x.size(1), dtype=x.dtype) + {ONLY_PADDING}"},
            hint="`decoder_mask` follows the device of its ids. `causal_mask` must be told the "
            "device.",
        ),
    ],
)
