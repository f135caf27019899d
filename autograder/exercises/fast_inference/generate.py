"""The exercise `generate`. Its speed is judged by counting the model's calls, with no clock."""

from collections.abc import Callable, Collection
from typing import Any

import torch

import reference
from autograder.checks import Case, Drawn, Exercise, Failure, Mistake, rules, stopped_with
from autograder.exercises.fast_inference import common, models
from autograder.exercises.fast_inference.models import continuation, random_prompt
from autograder.exercises.generation.scripted_models import breaks


def summing(
    title: str,
    prompts: list[list[int]] | Drawn,
    max_tokens: int,
    stop_ids: Collection[int] = (),
    call: Callable[..., Any] | None = None,
) -> Case:
    return Case(
        f"{title} ({models.SCRIPT})",
        call=call,
        model=models.summing(),
        prompts=prompts,
        max_tokens=max_tokens,
        stop_ids=stop_ids,
    )


def prompts_of(*lengths: int) -> Drawn:
    return Drawn(lambda rng: [random_prompt(rng, length) for length in lengths])


def twice(generate: Callable[..., Any], model: models.SummingModel, **others: Any) -> Any:
    generate(model, *others.values())
    model.calls.clear()
    return generate(model, *others.values())


SHORT, LONG = [4], [2, 7, 1]
# The short prompt ends at its second token, and the long one at its fourth.
STOPS = [continuation(LONG, 4)[-1], continuation(SHORT, 2)[-1]]
ROWS, LENGTH, STEPS = 3, 5, 4
one = summing("any prompt", prompts_of(4), 5)
uneven = summing("three prompts", prompts_of(5, 2, 6), STEPS)
# These have no padding, so that a mistake with it costs only one part.
even = summing("three prompts of one length", prompts_of(*[LENGTH] * ROWS), STEPS)
ending_early = summing("the fourth token is a stop id", [LONG], 9, STOPS)
PAIR = [[3, 5], [6, 1]]
ending_apart = summing(
    "one row ends at its second token, and one at its fourth",
    PAIR,
    9,
    [continuation(PAIR[1], 4)[-1], continuation(PAIR[0], 2)[-1]],
)
WRITES_ZERO = [29]  # its second new token is 0
AFTER_THE_END = "The model is still called after every row has ended."
READS_AGAIN = "Some tokens go through the model more than once."

CALL, CACHE = "model(ids, positions, mask, cache)", "ModelCache(model.config.layers)"
NEXT_POSITION, NEXT_MASK = (
    "positions[:, -1:] + 1",
    "torch.nn.functional.pad(mask[:, :, -1:], (0, 1))",
)
LENGTH_SO_FAR = "(mask[:, 0, -1] == 0).sum(-1, True)"
PROMPT_LENGTH = "torch.tensor([[len(prompt)] for prompt in prompts])"
TOP_LEFT = "causal_mask(cache.length + 1)[None, None, :1]"
ENDED = "ended[row] = ended[row] or token in stop_ids"
WHOLE_TEXTS = "[p + o for p, o in zip(prompts, outputs)], 0, table.device, table.dtype"


def is_too_long(failure: Failure) -> bool:
    rows = list(zip(failure.actual, failure.expected, strict=True))
    is_over = any(len(got) > failure.arguments["max_tokens"] for got, _ in rows)
    return is_over and all(got[: len(wanted)] == wanted for got, wanted in rows)


exercise = Exercise(
    "21_fast_inference",
    reference.generate,
    edges=False,
    points={"batch": 2, "less_work": 2},
    has_dropout=False,
    checks={
        "one_prompt": [
            summing("one new token", [LONG], 1),
            summing("four new tokens", [LONG], 4),
            ending_early,
            summing("the first token is a stop id", [SHORT], 3, set(continuation(SHORT, 1))),
            summing("the prompt ends in a stop id", [LONG], 2, LONG[-1:]),
            summing("no room for a token", [LONG], 0),
            summing("0 is the stop id", [WRITES_ZERO], 4, [0]),
            summing("the second of two calls on one model", [LONG], 2, call=twice),
            one,
        ],
        "batch": [
            summing("two prompts of one length", [[3, 5], [6, 1]], 3),
            summing("a short prompt and a long one", [SHORT, LONG], 3),
            summing("0 is a real token", [[0, 3, 0, 5], [0, 0]], 3),
            summing("a row writes the token 0", [WRITES_ZERO, LONG], 4),
            summing(
                "a row would meet a second stop id", [SHORT, LONG], 4, continuation(SHORT, 3)[:0:-1]
            ),
            summing("rows that end at different steps", [SHORT, LONG], 9, STOPS),
            summing("one row ends, and one is cut", [LONG, SHORT], 3, STOPS),
            Case("a GPT", model=models.TINY_GPT, prompts=prompts_of(1, 5, 3), max_tokens=4),
            Case("a Llama", model=models.TINY_LLAMA, prompts=prompts_of(5, 1, 3), max_tokens=4),
            summing("many stop ids", prompts_of(3, 1, 4, 2), 5, tuple(range(0, models.VOCAB, 4))),
            uneven,
            rules.KeepsInputs(uneven),
            rules.FollowsDtype(uneven, torch.bfloat16),
            rules.FollowsDevice(uneven),
        ],
        # A loop may make one last call whose logits it does not use.
        "less_work": [
            even,
            common.of_the_calls(
                READS_AGAIN,
                even,
                lambda calls: sum(c.rows * c.time for c in calls) <= ROWS * (LENGTH + STEPS),
            ),
            common.of_the_calls(
                "The model is called too often. One call should read all of the prompts, and each "
                "later call should serve every row.",
                even,
                lambda calls: len(calls) <= STEPS + 1,
            ),
            common.of_the_calls(
                AFTER_THE_END,
                ending_apart,
                lambda calls: len(calls) <= 4 + 1,
            ),
            common.keeps_no_gradients(even),
        ],
    },
    hints=(
        "Every call of the model takes ids, positions, a mask and the cache. `left_pad` gives the "
        "first three for the prefill. What must each be for one new token in every row?",
        "A row's new token stands one position after that row's last token. It may see all that "
        "the last token saw, and itself. Keep a flag for each row: has it ended?",
        "Loop `max_tokens` times: call the model, take the argmax at the last position, and give "
        "each running row its token or end it. Then the ids are the chosen tokens as a column, the "
        "positions are their own last column plus 1, and the mask is its own last row with a 0 "
        "added on the right.",
    ),
    mistakes=[
        Mistake(
            "cache-offset-counted-twice",
            "The earlier tokens are counted twice in a new token's position.",
            "The model adds nothing to the positions that you give it, and nor should you add "
            "`cache.length`. A new token stands one after its row's last token.",
            code=[
                {NEXT_POSITION: f"{start} + cache.length"}
                for start in (NEXT_POSITION, LENGTH_SO_FAR, PROMPT_LENGTH)
            ],
        ),
        Mistake(
            "cache-offset-miscounted",
            "The prefill is right, but the new tokens get the wrong positions.",
            "After a prompt of 3 tokens, the new ones stand at 3, 4, 5 and so on.",
            code=[
                {NEXT_POSITION: position}
                for position in (
                    "positions[:, -1:]",
                    "positions[:, -1:] * 0",
                    f"{LENGTH_SO_FAR} + 1",
                    f"{LENGTH_SO_FAR} - {PROMPT_LENGTH}",
                    PROMPT_LENGTH,
                )
            ],
        ),
        Mistake(
            "padding-counts-as-positions",
            "The padding counts in a short prompt's positions, so its text depends on the other "
            "prompts of the batch.",
            "Without `positions`, the model counts from `cache.length`, which includes the pads. "
            "Pass each row's own positions in every call.",
            code=[
                {CALL: "model(ids, None if cache.length else positions, mask, cache)"},
                {CALL: "model(ids, None, mask, cache)"},
                {NEXT_POSITION: "positions[:, -1:] * 0 + cache.length"},
            ],
        ),
        Mistake(
            "cache-causal-top-left",
            "After the prefill, your mask is the top row of a causal mask, so the new token sees "
            "only the first key.",
            "The new token is the last one, so its row is the bottom row: only pads are blocked.",
            code=[
                {NEXT_MASK: TOP_LEFT},
                {NEXT_MASK: f"{NEXT_MASK} + {TOP_LEFT}"},
            ],
        ),
        Mistake(
            "padding-seen-after-prefill",
            "The new tokens can see the padding. Its keys stay in the cache after the prefill.",
            "Pass a mask in every call, with the pads' columns still blocked.",
            code=[{CALL: "model(ids, positions, None if cache.length else mask, cache)"}],
        ),
        Mistake(
            "mask-not-grown",
            "The mask does not fit a decoding step, which has one query and one more key.",
            "Keep only the mask's last row, and add a column for the new token.",
            code=[
                *(
                    {NEXT_MASK: mask}
                    for mask in ("mask[:, :, -1:]", "mask", "torch.nn.functional.pad(mask, (0, 1))")
                ),
                {NEXT_MASK: "torch.nn.functional.pad(mask, (0, 1, 0, 1))"},
            ],
        ),
        Mistake(
            "cache-not-reset",
            "A cache is kept from one call of `generate` to the next, so a new prompt goes on from "
            "an old text.",
            "Make a new `ModelCache` inside the function.",
            code=[{CACHE: f"vars(model).setdefault('cache', {CACHE})"}],
            sign=stopped_with(models.CACHE_NOT_EMPTY),
            sign_is_proof=True,
        ),
        Mistake(
            "stop-id-kept",
            "Your result ends with the stop id. It should be left out.",
            "Test a token before you add it to its row.",
            code=[
                {
                    ENDED: "was, ended[row] = ended[row], ended[row] or token in stop_ids",
                    "if not ended[row]:": "if not was:",
                }
            ],
        ),
        Mistake(
            "stops-on-first-eos",
            "You stop the whole batch when one row ends, so the other rows are cut short.",
            "Go on until every row has ended.",
            code=[{"all(ended)": "any(ended)"}],
        ),
        Mistake(
            "ended-rows-forgotten",
            "A row goes on collecting tokens after its stop id.",
            "Once a row has ended, it stays ended. Keep a flag for each row.",
            code=[{ENDED: "ended[row] = token in stop_ids"}],
        ),
        common.PROMPT_IN_RESULT.with_code({"[[] for _ in prompts]": "[list(p) for p in prompts]"}),
        common.CACHE_NEVER_USED.with_code(
            {CALL: f"model(*left_pad({WHOLE_TEXTS}))"}, sign=breaks(READS_AGAIN), sign_is_proof=True
        ),
        Mistake(
            "more-than-max-tokens",
            "A row of yours has more than `max_tokens` tokens.",
            "The token from the prefill counts too, and `max_tokens` may be 0.",
            code=[
                {"range(max_tokens)": f"range({steps})"}
                for steps in ("max(1, max_tokens)", "max_tokens + 1")
            ],
            sign=is_too_long,
            sign_is_proof=True,
        ),
        Mistake(
            "one-token-too-few",
            "You stop one token before `max_tokens`.",
            "The last call's choice is a token of the result too.",
            code=[{"range(max_tokens)": "range(max_tokens - 1)"}],
        ),
        Mistake(
            "padding-found-by-id",
            "You find the padding by its id, so a real token with that id is hidden too.",
            "`left_pad`'s mask knows where the pads are. Grow that one.",
            code=[
                {
                    "outputs: list": "seen = ids\n    outputs: list",
                    NEXT_MASK: f"((seen := torch.cat([seen, {new}], 1)) != 0)"
                    ".to(mask).log()[:, None, None]",
                }
                for new in ("ids", "ids + 1")
            ],
        ),
        Mistake(
            "token-zero-dropped",
            "You leave the token 0 out of a row, or end the row there. It is a real token.",
            'Keep a flag for each row. No id means "nothing".',
            code=[
                {"if not ended[row]:": "if token and not ended[row]:"},
                {"token in stop_ids": "token in (0, *stop_ids)"},
            ],
        ),
        Mistake(
            "stop-ids-missed",
            "A row goes on past one of `stop_ids`.",
            "Ask whether the token is in `stop_ids`, as a Python int. A tensor is never found in "
            "a set.",
            code=[
                {"token in stop_ids": wrong}
                for wrong in (
                    "False",
                    "token in list(stop_ids)[:1]",
                    "token in stop_ids and not isinstance(stop_ids, set)",
                    "token in stop_ids and len(outputs[row]) > 0",
                )
            ],
        ),
        Mistake(
            "logits-of-wrong-position",
            "You read the logits of the first position. The next token comes from the last.",
            "Every prompt ends in the last column.",
            code=[{f"{CALL}[:, -1]": f"{CALL}[:, 0]"}],
        ),
        Mistake(
            "logits-as-if-padded-right",
            "You read a short prompt's logits at its length. With padding on the left, every "
            "prompt ends in the last column.",
            "Take position -1 in every row.",
            code=[
                {f"{CALL}[:, -1]": f"{CALL}[range(len(ids)), positions[:, -1] - positions[:, 0]]"}
            ],
        ),
        Mistake(
            "new-token-cannot-see-itself",
            "The mask's new column is blocked, so a new token does not see itself or the other "
            "new ones.",
            "The new column holds 0.",
            code=[{"(0, 1))": "(0, 1), value=-math.inf)"}],
        ),
        Mistake(
            "mask-grown-from-wrong-row",
            "You grow the mask from its first row. The new token sees what the last one saw.",
            "Keep the last row.",
            code=[{"mask[:, :, -1:]": "mask[:, :, :1]"}],
        ),
        Mistake(
            "runs-after-the-end",
            "You go on calling the model when every row has ended.",
            "Leave the loop once all the flags are set. Rows may end at different steps.",
            code=[{"all(ended)": "False"}],
            sign=breaks(AFTER_THE_END),
            sign_is_proof=True,
        ),
        Mistake(
            "mask-dtype-ignored",
            "Your mask does not have the model's dtype.",
            "Give `table.dtype` to `left_pad`, and to each new column.",
            code=[{", table.dtype)": ")"}],
            sign=stopped_with("^The mask has dtype"),
            sign_is_proof=True,
        ),
        common.GRADIENTS_KEPT,
    ],
)
