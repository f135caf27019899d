"""The exercise `speculate`. Its drafts are wrong at known positions, so the rounds are known."""

from collections.abc import Callable, Collection
from itertools import pairwise
from typing import Any

import reference
from autograder.checks import Case, Drawn, Exercise, Failure, Mistake, Refusal, rules, stopped_with
from autograder.exercises.fast_inference import common, models
from autograder.exercises.fast_inference.models import SummingModel, continuation, random_prompt

DRAFT_UNUSED = "The draft is never called."
AGAIN = "again, although its cache held it."
ALWAYS = range(100)


def with_a_clean_cache(
    speculate: Callable[..., Any],
    model: SummingModel,
    draft: SummingModel,
    prompt: list[int],
    max_tokens: int,
    guesses: int,
) -> Any:
    """Run the answer. A wrong token in the cache tells more than the crash or text that follows."""
    start = list(prompt)

    def check_the_cache() -> None:
        for number, call in enumerate(model.calls, 1):
            for held in call.cached:
                text = (start + continuation(start, len(held)))[: len(held)]
                if held != text:
                    raise Refusal(
                        f"In the model's call {number}, its cache holds the tokens {held}. The "
                        f"right text starts with {text}."
                    )

    try:
        result = speculate(model, draft, prompt, max_tokens, guesses)
    except Exception:
        check_the_cache()
        raise
    check_the_cache()
    return result


def with_few_calls(
    speculate: Callable[..., Any],
    model: SummingModel,
    draft: SummingModel,
    prompt: list[int],
    max_tokens: int,
    guesses: int,
) -> Any:
    """Run the answer, and if its text is right, count its work."""
    start, expected = len(prompt), continuation(prompt, max_tokens)
    result = with_a_clean_cache(speculate, model, draft, prompt, max_tokens, guesses)
    if not isinstance(result, list) or result != expected:
        return result
    if not draft.calls:
        raise Refusal(DRAFT_UNUSED)
    for network, most in [(model, guesses + 1), (draft, guesses + 2)]:
        for number, call in enumerate(network.calls[1:], 2):
            if call.time > most:
                raise Refusal(
                    f"In its call {number}, the {network.name} reads {call.time} tokens. With a "
                    f"cache and {guesses} guesses, it needs at most {most}."
                )
        refuse_a_second_reading(network, start)
    rounds = rounds_needed(start, start + max_tokens, guesses, draft.wrong_at)
    if len(model.calls) > rounds + 1:  # an answer may read the prompt in a call of its own
        raise Refusal(
            f"The text is right, but the model is called {len(model.calls)} times. With this "
            f"draft, {rounds} rounds are enough."
        )
    return result


def refuse_a_second_reading(network: SummingModel, prompt_length: int) -> None:
    """A call may read its last token again, for the choice after it, and the prompt too."""
    for number, (earlier, call) in enumerate(pairwise(network.calls), 2):
        held, text = ([*next(iter(c.cached), []), *c.read[0]] for c in (earlier, call))
        first = max(len(text) - call.time, prompt_length)
        if first < len(text) - 1 and held[: first + 1] == text[: first + 1]:
            raise Refusal(
                f"In its call {number}, the {network.name} reads the token at position {first} "
                f"{AGAIN}"
            )


def is_too_long(failure: Failure) -> bool:
    got, wanted = failure.actual, failure.expected
    return len(got) > len(wanted) and got[: len(wanted)] == wanted


def rounds_needed(length: int, end: int, guesses: int, wrong_at: Collection[int]) -> int:
    rounds = 0
    while length < end:
        accepted = next((n for n in range(guesses) if length + n in wrong_at), guesses)
        length, rounds = length + accepted + 1, rounds + 1
    return rounds


def drafting(
    prompt: list[int] | Drawn,
    max_tokens: int,
    guesses: int,
    wrong_at: Collection[int] = (),
    call: Callable[..., Any] = with_a_clean_cache,
) -> Case:
    wrong = f"wrong at position{'s' * (len(wrong_at) > 1)} {', '.join(map(str, wrong_at))}"
    draft = "always wrong" if wrong_at is ALWAYS else wrong if wrong_at else "always right"
    return Case(
        f"the draft is {draft} ({models.SCRIPT})",
        call=call,
        model=models.summing(),
        draft=models.summing("draft", wrong_at),
        prompt=prompt,
        max_tokens=max_tokens,
        guesses=guesses,
    )


def prompt_of(length: int) -> Drawn:
    return Drawn(lambda rng: random_prompt(rng, length))


def real(title: str, model: Drawn, draft: Drawn) -> Case:
    return Case(title, model=model, draft=draft, prompt=prompt_of(4), max_tokens=3, guesses=2)


mixed = drafting(prompt_of(3), 6, 3, [4])
DRAFT_CALL = "choices(draft, tokens + guessed, draft_cache)"
MODEL_CALL = "choices(model, tokens + guessed, cache)"
ROLL_BACK, DRAFT_ROLL_BACK = (
    " cache.truncate(len(tokens) - 1)",
    "draft_cache.truncate(len(tokens) - 1)",
)
KEPT, GUESSES = "chosen[: accepted + 1]", "min(guesses, wanted - 1)"
CUT_AT_THE_END = {GUESSES: "guesses", "[len(prompt) :]": "[len(prompt) :][:max_tokens]"}
ONLY_THE_NEWEST = "[0] * draft_cache.length + (tokens + guessed)[-1 if draft_cache.length else 0 :]"


def either_ending(*edits: dict[str, str]) -> list[dict[str, str]]:
    """Each mistake in an answer that makes fewer guesses at the end, and in one that does not."""
    return [each | ending for ending in ({}, CUT_AT_THE_END) for each in edits]


exercise = Exercise(
    "21_fast_inference",
    reference.speculate,
    edges=False,
    points={"same_text": 2, "fewer_calls": 2},
    has_dropout=False,
    checks={
        "same_text": [
            drafting([2, 7], 5, 2),
            drafting([2, 7], 6, 3, [3]),
            drafting([4], 3, 2, ALWAYS),
            drafting([4], 1, 3),
            drafting([4], 0, 2),
            real("a GPT, with a Llama as its draft", models.TINY_GPT, models.TINY_LLAMA),
            real("a Llama, with a GPT as its draft", models.TINY_LLAMA, models.TINY_GPT),
            drafting(prompt_of(2), 4, 1, [2]),
            mixed,
            rules.KeepsInputs(mixed),
            rules.FollowsDevice(mixed),
            common.keeps_no_gradients(mixed),
        ],
        "fewer_calls": [
            drafting(prompt_of(5), 12, 1, call=with_few_calls),
            drafting(prompt_of(6), 14, 4, [7, 15], call=with_few_calls),
        ],
    },
    hints=(
        "Write one round first, with the example in the text. Which of the model's choices is "
        "compared with the first guess? It is the one made after the last token of the text.",
        "Keep one list: the prompt and all accepted tokens. With n guesses, the model's last n + 1 "
        "choices matter. The accepted guesses equal the first few, and the next is its own token.",
        "Loop until the list is long enough. Call `choices` on the draft once for each guess, with "
        "the list plus the guesses so far, and then once on the model. Count the guesses that "
        "match, up to the first that does not. Add that many choices and one more. Truncate both "
        "caches to one less than the list's length.",
    ),
    mistakes=[
        Mistake(
            "cache-not-rolled-back",
            "The refused guesses stay in the model's cache, so it goes on from a text that it "
            "never wrote.",
            "After each round, `truncate` the cache to the tokens that you kept and it has read.",
            code=either_ending({ROLL_BACK: " pass"}, {ROLL_BACK: " pass", DRAFT_ROLL_BACK: "pass"}),
        ),
        Mistake(
            "draft-cache-not-rolled-back",
            "The draft's cache keeps a refused guess.",
            "The draft has read its own guesses too. Roll its cache back as far as the model's.",
            code=either_ending(
                {DRAFT_ROLL_BACK: "pass"}, {DRAFT_ROLL_BACK: "draft_cache.truncate(len(tokens))"}
            ),
        ),
        Mistake(
            "own-token-counted-as-cached",
            "You roll back one token too few. The model has not read its own new token: at that "
            "position, its cache holds the refused guess.",
            "The caches should end one token before the text does.",
            code=either_ending(
                {ROLL_BACK: " cache.truncate(len(tokens))"},
                {"truncate(len(tokens) - 1)": "truncate(len(tokens))"},
            ),
        ),
        Mistake(
            "bonus-token-skips-a-guess",
            "After a round with a bonus token, the draft never reads its own last guess. Its cache "
            "has a gap, so its later guesses are wrong.",
            "The draft is then two tokens behind the text. Give it all that its cache has not "
            "seen, as `choices` does.",
            code=[{DRAFT_CALL: f"choices(draft, {ONLY_THE_NEWEST}, draft_cache)"}],
        ),
        Mistake(
            "bonus-token-dropped",
            "When every guess is accepted, you leave out the model's next token, which the same "
            "call has already chosen.",
            "Every round ends with one token of the model's own.",
            code=[{KEPT: f"{KEPT}[: len(guessed) or 1]"}],
        ),
        Mistake(
            "accepts-after-a-refusal",
            "You keep tokens from after the first wrong guess. They follow a token that is not in "
            "the text.",
            "Stop comparing at the first guess that differs from the model's choice.",
            code=[
                {KEPT: "chosen[: sum(map(int.__eq__, guessed, chosen)) + 1]"},
                {KEPT: "guessed[: (n := sum(map(int.__eq__, guessed, chosen)))] + [chosen[n]]"},
            ],
        ),
        Mistake(
            "guess-compared-with-next-choice",
            "You compare each guess with what the model chooses after reading it. That choice is "
            "for the next position.",
            "The first guess is checked by the choice after the last token of the text.",
            code=[
                {"== chosen[accepted]": "== chosen[accepted + 1]"},
                {"[-len(guessed) - 1 :]": "[-len(guessed) :]", **CUT_AT_THE_END},
            ],
        ),
        Mistake(
            "speculation-overshoots",
            "You return more than `max_tokens` tokens. The last round can go past that limit.",
            "Make fewer guesses in the last round, or cut the result.",
            code=[{GUESSES: "guesses"}, {GUESSES: "min(guesses, wanted)"}],
            sign=is_too_long,
            sign_is_proof=True,
        ),
        Mistake(
            "draft-ignored",
            "You never ask the draft, so the model is called once for each token.",
            "Let the draft guess first. Then give the model all of the guesses in one call.",
            code=[{GUESSES: "0"}],
            sign=stopped_with(DRAFT_UNUSED),
            sign_is_proof=True,
        ),
        common.PROMPT_IN_RESULT.with_code({"return tokens[len(prompt) :]": "return tokens"}),
        common.CACHE_NEVER_USED.with_code(
            {MODEL_CALL: "choices(model, tokens + guessed, ModelCache(model.config.layers))"},
            {DRAFT_CALL: "choices(draft, tokens + guessed, ModelCache(draft.config.layers))"},
        ),
        Mistake(
            "cache-rolled-back-too-far",
            "You roll a cache back too far, so a model reads accepted tokens again.",
            "Both caches keep all but the last token of the text. The draft has not read its own "
            "last guess, so it has less to forget.",
            code=[
                *either_ending(
                    {DRAFT_ROLL_BACK: "draft_cache.truncate(len(tokens) - 2)"},
                    {ROLL_BACK: " cache.truncate(len(tokens) - 2)"},
                    {"truncate(len(tokens) - 1)": "truncate(len(tokens) - len(prompt))"},
                )
            ],
            sign=stopped_with(AGAIN),
            sign_is_proof=True,
        ),
        Mistake(
            "speculation-cut-at-the-start",
            "When the last round goes past `max_tokens`, you cut tokens from the start of the "
            "result.",
            "Keep the first `max_tokens` new tokens.",
            code=[
                {GUESSES: "guesses", "[len(prompt) :]": "[len(prompt) :][-max_tokens:]"},
                {GUESSES: "guesses", "[len(prompt) :]": "[-max_tokens:]"},
            ],
        ),
        Mistake(
            "refused-guess-kept",
            "You keep a guess that the model refused.",
            "In its place goes the model's own choice.",
            code=[
                *either_ending(
                    {KEPT: "(guessed + chosen[-1:])[: accepted + 1]"},
                    {KEPT: "guessed + chosen[-1:]"},
                )
            ],
        ),
        Mistake(
            "own-token-from-wrong-place",
            "After a refused guess, the token that you add is not the model's choice for that "
            "position.",
            "With n guesses accepted, it is choice number n, counted from 0.",
            code=[*either_ending({KEPT: "chosen[:accepted] + chosen[-1:]"}, {KEPT: "chosen"})],
        ),
        Mistake(
            "choices-counted-from-the-start",
            "You count the model's choices from the start of its call. The first call also gives "
            "a choice for each token of the prompt.",
            "Count from the end: the last `len(guessed) + 1` matter.",
            code=[*either_ending({"[-len(guessed) - 1 :]": ""})],
        ),
        Mistake(
            "prompt-changed",
            "You add the new tokens to the caller's own `prompt`.",
            "Start from a copy: `list(prompt)`.",
            code=[{"tokens = list(prompt)": "tokens, prompt = prompt, list(prompt)"}],
        ),
        common.GRADIENTS_KEPT,
    ],
)
