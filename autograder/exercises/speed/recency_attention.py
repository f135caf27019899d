"""The exercise `RecencyAttention`. It may have several faults, so each is known by its error."""

import torch

import reference
from autograder.checks import Case, Drawn, Exercise, Mistake, floats, given, rules, stopped_with


def attending(title: str, x: Drawn, max_length: int) -> Case:
    return Case(title, build={"d_model": x.axes["d_model"], "max_length": max_length}, x=x)


AXES = ("batch", "time", "d_model")
three_tokens = attending("three tokens", given([[[1.0, 0], [0, 1], [1, 1]]], *AXES), max_length=4)
a_batch = attending("a batch", floats(batch=2, time=5, d_model=6), max_length=9)
full_length = attending("as long as `max_length`", floats(batch=3, time=7, d_model=4), max_length=7)

exercise = Exercise(
    "12_speed",
    reference.RecencyAttention,
    checks={
        "device": [
            three_tokens,
            a_batch,
            rules.no_future_leak(a_batch),
            *rules.conventions(a_batch, dtypes=False),
        ],
        "dtype": [
            three_tokens,
            full_length,
            *(
                rules.FollowsDtype(full_length, dtype)
                for dtype in (torch.float16, torch.bfloat16, torch.float64)
            ),
        ],
    },
    hints=(
        "Ask of each tensor: who made it, on which device, and in which dtype? And of each "
        "constant: does it fit in float16?",
        "`.to()` moves parameters and buffers, and nothing else. A tensor that is made in "
        "`forward` must follow `x`. There are four faults, each on a line of its own.",
        "Register the distances as a buffer. Give the mask the device of `x`. Block with `-inf`. "
        "And don't leave the weights in float32 when they are about to meet `x`.",
    ),
    mistakes=[
        Mistake(
            "table-not-a-buffer",
            "A tensor that goes into the scores is still on the CPU. `.to()` moves parameters and "
            "buffers, but not a tensor that is a plain attribute.",
            "Store the distances with `register_buffer`.",
            sign=stopped_with("`r?sub` got one tensor on the GPU"),
            sign_is_proof=True,
        ),
        Mistake(
            "cpu-tensor-in-forward",
            "The mask is made on the CPU, while `x` may be on a GPU.",
            "Pass `device=x.device` where you make it.",
            sign=stopped_with("`(masked_fill|where|add)` got one tensor on the GPU"),
        ),
        Mistake(
            "fp16-mask-constant-overflow",
            "You block with a huge finite number. Float16 stops at 65,504, so it overflows.",
            "`-inf` fits every float dtype.",
            sign=stopped_with("without overflow"),
            sign_is_proof=True,
        ),
        Mistake(
            "float32-meets-half",
            "A matrix product gets two different dtypes: something in your module stays float32 "
            "when the rest is cast.",
            "Look for `.float()`, and for a tensor that `.to()` does not know about.",
            sign=stopped_with("expected scalar type|same dtype"),
            sign_is_proof=True,
        ),
        Mistake(
            "device-hard-coded",
            "You name a GPU in the code, so the module no longer works without one.",
            "Name no device. Follow `x`, and let the caller's `.to()` do the rest.",
            sign=stopped_with("not compiled with CUDA|NVIDIA driver|support for (cuda|mps)"),
            sign_is_proof=True,
        ),
        Mistake(
            "table-is-a-parameter",
            "Your module has a parameter of its own beside `proj`. As a parameter, the table of "
            "distances would move with the module, but training would change it too.",
            "A buffer moves, and is never trained.",
            sign=stopped_with("^Your module has the parameter `\\w+`, which"),
        ),
        Mistake(
            "recency-penalty-lost",
            "The distances no longer count against the scores as they did. Your fix must not "
            "change what the module computes.",
            "Subtract the first `time` rows and columns of the table, as the original does.",
            code=[{" - self.distance[:time, :time]": ""}, {" - self.distance": " + self.distance"}],
        ),
        Mistake(
            "causal-mask-not-passed",
            "The future is no longer blocked.",
            "Keep the mask, and make it where `x` is.",
            code=[{".masked_fill(future, -math.inf)": ""}],
        ),
    ],
)
