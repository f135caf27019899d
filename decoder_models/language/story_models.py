"""Makes the two tiny models that come with the course, for lessons and lectures with no network.

python -m decoder_models.language.story_models
"""

import random

import torch
from torch.nn import functional as F

from decoder_models.language.loading import SHIPPED
from decoder_models.language.model import LanguageModel
from decoder_models.language.stories import stories, story
from decoder_models.language.template import Template
from decoder_models.language.tokenizer import Tokenizer
from decoder_models.optimizer import orthogonalize
from reference import GPT, GPTConfig, Llama, LlamaConfig

END, TURN_START, TURN_END = "<|endoftext|>", "<|im_start|>", "<|im_end|>"
CHATML = Template(
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
REQUESTS = [
    "Tell me a story about the {animal}.",
    "Tell me a story about the {animal} and the {thing}.",
    "Write about a {trait} {animal}.",
]
CONTEXT, ROWS, STEPS = 256, 4, 1200


def document(rng: random.Random, chats: bool) -> str:
    """A story. For the Llama, every other one is asked for in a chat."""
    text, words = story(rng)
    if not chats or rng.random() < 0.5:
        return text + END
    request = {"role": "user", "content": rng.choice(REQUESTS).format(**words)}
    return CHATML.render([request, {"role": "assistant", "content": text}], for_reply=False) + END


def train(model: GPT | Llama, ids: torch.Tensor) -> float:
    """Muon on the blocks' matrices, and Adam on the rest. Returns the last loss."""
    matrices = {x: torch.zeros_like(x) for x in model.blocks.parameters() if x.dim() == 2}
    adam = torch.optim.Adam([x for x in model.parameters() if x not in matrices])
    for step, rows in enumerate(ids[: STEPS * ROWS * (CONTEXT + 1)].view(STEPS, ROWS, -1)):
        rate = adam.param_groups[0]["lr"] = 0.01 * min((step + 1) / 30, 1 - step / STEPS)
        model.zero_grad()
        loss = F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())
        loss.backward()
        adam.step()
        for matrix, momentum in matrices.items():
            momentum.mul_(0.9).add_(matrix.grad)  # type: ignore[arg-type]
            matrix.data -= 2 * rate * orthogonalize(momentum[None])[0]
    return loss.item()


def main() -> None:
    sample = [*stories(500), *["user\n", "assistant\n", "Tell me a story about", "Write"] * 200]
    tokenizer = Tokenizer.learn(sample, 640, [END, TURN_START, TURN_END])
    stop_ids = [tokenizer.specials[END], tokenizer.specials[TURN_END]]
    torch.manual_seed(0)
    sizes = {"vocab_size": len(tokenizer), "context": CONTEXT, "layers": 3, "d_model": 64}
    gpt = GPT(GPTConfig(**sizes, heads=4, d_ff=256))
    llama = Llama(LlamaConfig(**sizes, heads=4, kv_heads=2, d_ff=160, rope_base=10_000.0))  # type: ignore[arg-type]
    for made in (
        LanguageModel(gpt, tokenizer, stop_ids[:1]),
        LanguageModel(llama, tokenizer, stop_ids, CHATML),
    ):
        rng = random.Random(0)
        text = "".join(document(rng, chats=bool(made.template)) for _ in range(16_000))
        loss = train(made.model, torch.tensor(tokenizer.encode(text)))
        print(made.save(SHIPPED / f"stories-{made.kind}", overwrite=True), f"loss {loss:.2f}")


if __name__ == "__main__":
    main()
