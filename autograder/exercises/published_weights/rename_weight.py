from numpy.random import Generator

from autograder.checks import Case, Drawn, Exercise, Mistake
from reference import marian

ATTENTION = [f"{part}_proj" for part in ("q", "k", "v", "out")]
ENCODER_PARTS = [
    *(f"self_attn.{part}" for part in ATTENTION),
    *("self_attn_layer_norm", "fc1", "fc2", "final_layer_norm"),
]
DECODER_PARTS = [
    *ENCODER_PARTS,
    *(f"encoder_attn.{part}" for part in ATTENTION),
    "encoder_attn_layer_norm",
]


def in_any_layer(stack: str, part: str) -> Case:
    def name(rng: Generator) -> str:
        return f"model.{stack}.layers.{rng.integers(24)}.{part}.{rng.choice(['weight', 'bias'])}"

    return Case(f"the {stack}'s {part}", name=Drawn(name))


def keeps(*parts: str) -> list[dict[str, str]]:
    """Edits that each leave one part of a name as it was published."""
    return [{f'"{part}":': '"":'} for part in parts]


exercise = Exercise(
    "14_published_weights",
    marian.rename_weight,
    checks={
        "encoder": [
            Case("a query", name="model.encoder.layers.0.self_attn.q_proj.weight"),
            Case("the embedding", name="model.shared.weight"),
            *(in_any_layer("encoder", part) for part in ENCODER_PARTS),
        ],
        "decoder": [
            Case("the head's bias", name="final_logits_bias"),
            Case("a name with nothing to change", name="lm_head.weight"),
            *(in_any_layer("decoder", part) for part in DECODER_PARTS),
        ],
    },
    hints=(
        "A name is a path, with dots between its parts. Most parts stay as they are.",
        "Put the lesson's table in a dict. Split the name at its dots, look each part up, and join "
        "the parts again. Whole parts are safer than `replace`: one name begins another.",
        '`name.removeprefix("model.").split(".")` gives the parts, and `table.get(part, part)` '
        "leaves one alone if the table lacks it.",
    ),
    mistakes=[
        Mistake(
            "rename-inside-a-part",
            "You replace `self_attn` or `encoder_attn` inside the longer name of a norm, and then "
            "that norm's own entry no longer matches.",
            "Split the name at its dots and replace whole parts, or take the longer names first.",
            code=[
                {
                    '"self_norm.norm"': f'"{own}"',
                    '"cross_norm.norm"': f'"{cross}"',
                }
                for own, cross in [
                    ("self_attention_layer_norm", "cross_attention_layer_norm"),
                    ("self_attention_layer_norm", "cross_norm.norm"),
                    ("self_norm.norm", "cross_attention_layer_norm"),
                ]
            ],
        ),
        Mistake(
            "rename-keeps-prefix",
            "The published names start with `model.`, and yours still do.",
            "`removeprefix` takes it off, and leaves a name without it alone.",
            code=[{'.removeprefix("model.")': ""}],
        ),
        Mistake(
            "rename-prefix-cut-blindly",
            "You cut the start off every name, but not every name has a `model.` to lose.",
            "`removeprefix` takes off that exact text, and only if it is there.",
            code=[
                {'.removeprefix("model.")': "[6:]"},
                {'.removeprefix("model.").split(".")': '.split(".")[1:]'},
            ],
        ),
        Mistake(
            "rename-prefix-stripped",
            "You lose letters after the prefix. `strip` and `lstrip` take off any run of the "
            "characters that they are given, and not one exact text.",
            "Use `removeprefix`.",
            code=[{"removeprefix": "lstrip"}, {"removeprefix": "strip"}],
        ),
        Mistake(
            "rename-norm-not-nested",
            "Your name stops at the `AddNorm`. The weight and the bias belong to the `LayerNorm` "
            "inside it.",
            "Each norm's new name ends in `.norm`.",
            code=[{'.norm"': '"'}],
        ),
        Mistake(
            "rename-expand-and-contract-swapped",
            "You swap the feed-forward network's two maps.",
            "`fc1` runs first, and widens the vector.",
            code=[{'"fc1"': '"FC"', '"fc2"': '"fc1"', '"FC"': '"fc2"'}],
        ),
        Mistake(
            "rename-entry-missing",
            "One part of the name comes back as it was published, though the course calls it "
            "something else.",
            "Compare your entries with the lesson's table, letter by letter.",
            code=keeps("shared", "final_logits_bias", "encoder_attn", "final_layer_norm", "fc2"),
        ),
    ],
)
