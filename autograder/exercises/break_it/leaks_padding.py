from autograder.checks import Exercise, Mistake, rules
from autograder.exercises.break_it import common
from autograder.exercises.break_it.specimens import Trait, specimen
from reference import fault_tests

weak_padding = specimen("a padding mask that adds only -4", Trait.WEAK_PADDING_MASK)
masks_zero = specimen("a model that masks id 0, while its padding id is 7", Trait.MASKS_ID_ZERO)
PADS = "torch.full_like(source, model.config.pad_id)"

exercise = Exercise(
    "13_break_it",
    fault_tests.leaks_padding,
    edges=False,
    checks={
        "plain": [
            specimen("cross-attention has no padding mask", Trait.CROSS_SEES_PADDING, pad_id=0),
            specimen("the encoder has no padding mask", Trait.ENCODER_SEES_PADDING, pad_id=0),
            common.sound,
            rules.KeepsInputs(common.sound),
        ],
        "subtle": [
            common.sound_with_7,
            common.sound_in_training,
            specimen("a model that sees the future, but not padding", Trait.NO_CAUSAL_MASK),
            specimen("a model that reads no source, nor its padding", Trait.NO_CROSS_ATTENTION),
            masks_zero,
            weak_padding,
        ],
    },
    hints=(
        "A sentence should get the same logits alone as in a batch with a longer one. What does "
        "such a batch do to it?",
        "Run the model on the source as it is, and on the source with some padding after it. The "
        "two results have the same shape, so compare them, allowing for rounding.",
        "`torch.cat` along `dim=1` can append columns that hold `model.config.pad_id`. Then ask "
        "whether the largest absolute difference is above 1e-4.",
    ),
    mistakes=[
        Mistake(
            "test-always-alarms",
            "Your test finds a leak even in a correct model. Either it allows too little for "
            "rounding, or it changes the real words too, by replacing or moving them.",
            "Keep every word where it is, put the padding after them, and allow 1e-4 for rounding.",
            code=[{"> ROUNDING": "> 0"}, {f"source, {PADS}": f"{PADS}, source"}],
        ),
        Mistake(
            "test-never-alarms",
            "Your test finds no leak in any model. Usually that means that the source was not "
            "padded. Padding after the decoder's input is hidden by the causal mask anyway.",
            "Pad `source`, and check that the second run is given the padded one.",
            code=[{"model(padded": "model(source"}],
        ),
        common.INVERTED.with_code({"> ROUNDING": "<= ROUNDING"}),
        Mistake(
            "pads-with-literal-zero",
            "Your test acts as if padding were always 0. For another model, 0 is a real word.",
            "Pad with `model.config.pad_id`.",
            code=[{"model.config.pad_id": "0"}],
        ),
        common.dropout_left_on(common.sound_in_training),
        common.too_coarse(weak_padding),
    ],
)
