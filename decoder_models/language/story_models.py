"""Makes the two tiny models that come with the course, for lessons and lectures with no network.

python -m decoder_models.language.story_models
"""

import random

import torch
from torch import Tensor, nn

from decoder_models.language.loading import SHIPPED
from decoder_models.language.model import LanguageModel
from decoder_models.language.run import zero_updates
from decoder_models.language.stories import stories, story
from decoder_models.language.template import Template
from decoder_models.language.tokenizer import Tokenizer
from decoder_models.optimizer import FlatOptimizer, Fuse
from decoder_models.schedule import Schedule
from decoder_models.trainer import Batch, Noise, Trainer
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
CONTEXT, BATCH_TOKENS = 256, 1024
STEPS = {"gpt": (333, 1000), "llama": (1000, 1500)}  # with short rows, and in all
RATES = Schedule(muon_rate=0.012, adam_rate=0.003, weight_decay=0.1)


class PlainTrainer(Trainer):
    """Runs the model's own forward pass."""

    def __init__(self, model: GPT | Llama) -> None:
        def arrange(fuse: Fuse) -> dict[str, Tensor]:
            return {name: fuse([weight]) for name, weight in model.named_parameters()}

        super().__init__(FlatOptimizer(arrange, [model.blocks], torch.float32))
        self.model = model

    def forward(self, batch: Batch, noise: Noise) -> tuple[Tensor, Tensor]:
        (rows,) = batch
        logits = torch.func.functional_call(self.model, self.optimizer.weights, rows[:, :-1])
        return logits.flatten(0, 1), rows[:, 1:].flatten()

    def noise_needed(self, batch: Batch) -> int:
        return 0


def document(rng: random.Random, chats: bool) -> str:
    """A story. For the Llama, every other one is asked for in a chat."""
    text, words = story(rng)
    if not chats or rng.random() < 0.5:
        return text + END
    request = {"role": "user", "content": rng.choice(REQUESTS).format(**words)}
    return CHATML.render([request, {"role": "assistant", "content": text}], for_reply=False) + END


def train(made: LanguageModel) -> float:
    """Returns the last loss. The rows are short at first, where looking back is soonest learnt."""
    zero_updates(made.model)
    nn.init.normal_(made.model.token_embedding.weight, std=0.1)
    trainer, rng = PlainTrainer(made.model), random.Random(0)
    short, steps = STEPS[made.kind]
    for step in range(1, steps + 1):
        time = CONTEXT // (4 if step < short else 1 if step % 4 == 0 else 2)
        texts = (
            "".join(document(rng, chats=bool(made.template)) for _ in range(time // 64))
            for _ in range(BATCH_TOKENS // time)
        )
        rows = torch.tensor([made.encode(text)[: time + 1] for text in texts])
        factor = RATES.rate_factor(step / steps)
        muon, adam = factor * RATES.muon_rate, factor * RATES.adam_rate
        trainer.optimizer.set_rates(step, muon, adam, RATES.weight_decay)
        trainer.take_loss()
        trainer.update([rows])
    return trainer.take_loss()[0]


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
        loss = train(made)
        print(
            made.save(SHIPPED / f"stories-{made.kind}", overwrite=True),
            f"loss {loss:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
