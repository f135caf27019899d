import reference
from autograder.checks import Exercise, Mistake, rules, stopped_with
from autograder.exercises.common import mistakes
from autograder.exercises.common.layers import decoding, reads_no_source_padding

both_padded = decoding("both sentences are padded", [5, 2, 4], [3, 7, 6], layers=2)
one_layer = decoding("one layer, with padding", [5, 2, 4], [3, 7, 6], layers=1)
LAYER = "DecoderLayer(d_model, heads, d_ff, dropout)"
EACH = f"{LAYER} for _ in range(layers)"
STEP = "x = layer(x, memory, self_mask, memory_mask)"
LOOP = "for layer in self.layers"

exercise = Exercise(
    "09_stack",
    reference.Decoder,
    points={"layers": 2},
    checks={
        "layers": [
            decoding("two layers, with nothing blocked", [4], [3], causal=False, layers=2),
            decoding("one layer, one position and one head", [1], [1], heads=1, layers=1),
            decoding("three layers, in training", [5], [5], causal=False, layers=3, train=True),
        ],
        "masks": [
            decoding("two layers, with equal lengths", [3, 2], [2, 3], layers=2),
            both_padded,
            rules.no_future_leak(both_padded),
            reads_no_source_padding(both_padded),
            one_layer,
            *rules.conventions(one_layer),
        ],
    },
    hints=(
        "`__init__` makes the layers, and `forward` is a loop. What changes from one turn of the "
        "loop to the next, and what stays?",
        "PyTorch finds parameters in an `nn.ModuleList`, but not in a plain list. Each item must "
        "come from its own call of `DecoderLayer(...)`.",
        "Fill an `nn.ModuleList` from a comprehension over `range(layers)`. In the loop, each "
        "layer's result becomes the new `x`. The memory and the masks are passed on unchanged.",
    ),
    mistakes=[
        Mistake(
            "every-layer-gets-embedding",
            "Every layer gets the original `x`, so only the last layer has any effect.",
            "Each layer reads the result of the layer before it.",
            code=[{"x = layer(": "y = layer(", "return x": "return y"}],
        ),
        mistakes.SOURCE_MASK_MISSING.with_code(
            {"self_mask, memory_mask)": "self_mask, None)"}, {STEP: f"{STEP}; memory_mask = None"}
        ),
        mistakes.CAUSAL_MASK_NOT_PASSED.with_code(
            {"memory, self_mask, memory_mask)": "memory, None, memory_mask)"},
            {STEP: f"{STEP}; self_mask = None"},
        ),
        Mistake(
            "layers-share-one-module",
            "One layer is used several times. Each place in the stack needs a layer with "
            "parameters of its own.",
            "`[layer] * n` repeats one object. Call `DecoderLayer(...)` once for each place, and "
            "run each layer once.",
            code=[
                {EACH: f"[{LAYER}] * layers"},
                {LOOP: "for layer in [self.layers[0]] * len(self.layers)"},
                {LOOP: "for layer in [self.layers[-1]] * len(self.layers)"},
            ],
            sign=stopped_with(
                r"^One tensor serves as .*layers\.1\.|lacks .* has the parameters `layers?\.cross_"
            ),
            sign_is_proof=True,
        ),
        Mistake(
            "layers-in-plain-list",
            "PyTorch finds no parameters in your module, as happens when layers are kept in a "
            "plain list. They would never be trained, saved or moved to a GPU.",
            "Keep them in an `nn.ModuleList`, as `self.layers`.",
            code=[{"nn.ModuleList": "list"}],
        ),
        Mistake(
            "stack-returns-early",
            "Only the first layer runs.",
            "Is `return` inside the loop?",
            code=[{"x = layer(": "return layer("}],
        ),
        Mistake(
            "stack-result-discarded",
            "You return `x` as it came in. A layer returns a new tensor, and leaves "
            "its input alone.",
            "Keep each layer's result.",
            code=[{"x = layer(": "layer("}],
        ),
        Mistake(
            "stack-wrong-depth",
            "Your stack does not have as many layers as `layers` asks for.",
            "Make exactly `layers` of them, and run them all.",
            code=[
                *({"range(layers)": f"range({n})"} for n in ("6", "layers - 1", "layers + 1")),
                {LOOP: f"{LOOP}[1:]"},
            ],
        ),
        Mistake(
            "stack-reversed",
            "Your layers run from last to first. A checkpoint expects `layers[0]` to come first.",
            "Loop over the layers in order.",
            code=[{LOOP: f"{LOOP}[::-1]"}],
        ),
        Mistake(
            "residual-added-twice",
            "You add a residual connection around each whole layer. A layer has its own inside.",
            "A layer's result replaces `x`.",
            code=[{"x = layer(": "x = x + layer("}],
        ),
        Mistake(
            "memory-overwritten",
            "After the first layer, the memory is replaced by the decoder's own result. Every "
            "layer reads the same memory.",
            "Only `x` changes in the loop.",
            code=[{"x = layer(": "x = memory = layer("}],
        ),
        Mistake(
            "extra-final-norm",
            "You have one more norm after the stack. Pre-norm models need that, but each of these "
            "layers already ends in a norm.",
            "Return the last layer's result as it is.",
            code=[
                {"__init__()": "__init__(); self.norm = LayerNorm(d_model)"},
                {"return x": "return nn.functional.layer_norm(x, x.shape[-1:])"},
            ],
            sign=stopped_with(r"^Your module has the parameters `\w*(norm|ln)\w*\.bias`"),
        ),
        Mistake(
            "sequential-takes-one-input",
            "`nn.Sequential` hands one tensor from layer to layer, and an `nn.ModuleList` cannot "
            "be called at all. A decoder layer needs four arguments.",
            "Write the loop yourself.",
            code=[{LOOP: "for layer in [nn.Sequential(*self.layers)]"}],
            sign=stopped_with(r"Sequential\.forward\(\) takes|Module \[ModuleList\] is missing"),
            sign_is_proof=True,
        ),
        mistakes.MASKS_SWAPPED.with_code(
            {"memory, self_mask, memory_mask)": "memory, memory_mask, self_mask)"}
        ),
        mistakes.DROPOUT_RATE_IGNORED.with_code(
            *({"d_ff, dropout)": f"d_ff, {rate})"} for rate in (0.0, 0.1))
        ),
        mistakes.SUPER_INIT_MISSING,
    ],
)
