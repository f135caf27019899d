"""What the exercises of lesson 19 share."""

from autograder.checks import Mistake, stopped_with

BIAS_PRESENT = Mistake(
    "linear-bias-present",
    "A linear layer of yours has a bias. In a Llama none has, so the published weights could not "
    "fill it.",
    "`nn.Linear` makes a bias unless you pass `bias=False`.",
    code=[{", bias=False": ""}],
    sign=stopped_with(r"^Your module has the parameters? (`[\w.]+\.bias`, )+which [\w ]+\.$"),
    sign_is_proof=True,
)
STAYS_FLOAT32 = Mistake(
    "result-stays-float32",
    "Your result is float32 when `x` is in half precision. The next layer's weights are in half "
    "precision too, and it would refuse that.",
    "A float32 tensor times a half-precision one is float32. Convert back with `.to(x.dtype)`.",
)
POSITIONS_IGNORED = Mistake(
    "rope-positions-ignored",
    "You count the positions from 0, and do not use `positions`. With a KV cache, every new token "
    "would then stand at position 0.",
    "Make no `arange` of positions. The caller knows where each token stands.",
)
