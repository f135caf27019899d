"""Pretraining and generating on CUDA."""

import pytest
import torch

from decoder_models import language
from decoder_models.language.corpus import Corpus
from decoder_models.language.recipes import TINY
from decoder_models.language.run import TextRun
from decoder_models.language.scoring import nats_per_byte

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no CUDA device"),
]
CUDA = torch.device("cuda")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_run_learns_and_its_model_opens_on_the_cpu(tmp_path, dtype):
    run = TextRun(Corpus.of("\n".join(language.stories(500))), TINY, CUDA, dtype, {})
    assert run.train(tmp_path, steps=200) and run.trainer.graphs
    assert nats_per_byte(language.load(tmp_path), language.stories(5, seed=1)) < 0.5


@pytest.mark.parametrize("name", ["stories-gpt", "stories-llama"])
@pytest.mark.parametrize("precision", [None, "float32"])
def test_a_seed_gives_the_text_that_it_gives_on_the_cpu(name, precision):
    loaded, sampling = language.load(name), language.Sampling(0.8, top_k=20, seed=0)
    wanted = loaded.generate("Once there was", 30, sampling)
    loaded.model.to(CUDA)
    loaded.precision = precision
    assert loaded.generate("Once there was", 30, sampling) == wanted
