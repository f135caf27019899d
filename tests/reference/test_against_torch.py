"""With the same weights, the reference is PyTorch's own Transformer."""

import csv
import math
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import reference as ref

PAIRS = Path(__file__).parents[3] / "shared" / "data" / "tatoeba" / "eng-hin.test.tsv"
MADE_PAIRS = [
    ("We are friends", "hum dost hain"),
    ("I live in Chennai.", "main chennai mein rehta hoon ।"),
    ("Hello!", "namaste"),
    ("They do not live in Delhi, do they?", "ve dilli mein nahin rehte , hai na ?"),
]
SPECIALS = ["<unk>", "<start>", "<end>", "<pad>"]
UNK, BOS, EOS, PAD = range(4)


def in_torch_layout(layer, of=lambda parameter: parameter.detach()):
    """A reference layer's weights (or gradients), under the names that torch's layer uses."""
    modules = {"linear1": layer.feed_forward.expand, "linear2": layer.feed_forward.contract}
    attentions = {"self_attn": layer.self_attention}
    norms = [layer.self_norm, layer.feed_forward_norm]
    if isinstance(layer, ref.DecoderLayer):
        attentions["multihead_attn"] = layer.cross_attention
        norms.insert(1, layer.cross_norm)
    modules |= {f"norm{number}": add.norm for number, add in enumerate(norms, 1)}
    modules |= {f"{name}.out_proj": attend.out_proj for name, attend in attentions.items()}
    state = {}
    for kind in ("weight", "bias"):
        state |= {f"{name}.{kind}": of(getattr(module, kind)) for name, module in modules.items()}
        for name, attend in attentions.items():
            maps = (attend.q_proj, attend.k_proj, attend.v_proj)
            state[f"{name}.in_proj_{kind}"] = torch.cat([of(getattr(m, kind)) for m in maps])
    return state


def twin(layer):
    expand = layer.feed_forward.expand
    is_decoder = isinstance(layer, ref.DecoderLayer)
    kind = nn.TransformerDecoderLayer if is_decoder else nn.TransformerEncoderLayer
    sizes = (expand.in_features, layer.self_attention.heads, expand.out_features)
    theirs = kind(*sizes, dropout=0, batch_first=True, dtype=expand.weight.dtype)
    theirs.load_state_dict(in_torch_layout(layer), strict=True)
    return theirs


def disturbed(module):
    """Move norms off 1 and 0, where swapping two of them would not show."""
    for parameter in module.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    return module


def future(length):
    return torch.ones(length, length, dtype=torch.bool).triu(1)


def assert_same_values_and_gradients(ours, our_output, theirs, their_output, inputs):
    assert_close(our_output, their_output)
    direction = torch.randn_like(our_output)
    gradients = [
        torch.autograd.grad(output, inputs, direction, retain_graph=True)
        for output in (our_output, their_output)
    ]
    assert_close(*gradients)
    our_output.backward(direction)
    their_output.backward(direction)
    expected = {name: parameter.grad for name, parameter in theirs.named_parameters()}
    assert_close(in_torch_layout(ours, lambda parameter: parameter.grad), expected)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


SOURCE = torch.tensor([[5, 6, 7, 8, 9, 4, 5], [5, 6, PAD, PAD, PAD, PAD, PAD]])
TARGET = torch.tensor([[BOS, 6, 7, PAD, PAD], [BOS, 4, 5, 6, 7]])


def test_the_encoder_layer():
    ours = disturbed(ref.EncoderLayer(12, 3, 20, 0.0)).double()
    theirs = twin(ours)
    x = torch.randn(2, 7, 12, dtype=torch.float64, requires_grad=True)
    our_output = ours(x, ref.padding_mask(SOURCE, PAD, x.dtype))
    their_output = theirs(x, src_key_padding_mask=SOURCE == PAD)
    assert_same_values_and_gradients(ours, our_output, theirs, their_output, [x])


def test_the_decoder_layer():
    ours = disturbed(ref.DecoderLayer(12, 3, 20, 0.0)).double()
    theirs = twin(ours)
    x = torch.randn(2, 5, 12, dtype=torch.float64, requires_grad=True)
    memory = torch.randn(2, 7, 12, dtype=torch.float64, requires_grad=True)
    masks = ref.decoder_mask(TARGET, PAD, x.dtype), ref.padding_mask(SOURCE, PAD, x.dtype)
    their_output = theirs(x, memory, future(5), None, TARGET == PAD, SOURCE == PAD)
    assert_same_values_and_gradients(
        ours, ours(x, memory, *masks), theirs, their_output, [x, memory]
    )


def sentence_batches():
    """Padded batches of real sentences, or of made ones where those are absent."""
    pairs = MADE_PAIRS
    if PAIRS.exists():
        with PAIRS.open(encoding="utf-8-sig", newline="") as file:
            pairs = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[::21]
    sides = [[ref.tokenize(pair[side]) for pair in pairs] for side in (0, 1)]
    vocabs = [ref.build_vocab(sentences, SPECIALS) for sentences in sides]
    sources = [ref.encode(words, vocabs[0], UNK, EOS)[:-1] for words in sides[0]]
    labels = [ref.encode(words, vocabs[1], UNK, EOS) for words in sides[1]]
    batches = [
        (ref.pad_batch(sources[at : at + 16], PAD), ref.pad_batch(labels[at : at + 16], PAD))
        for at in range(0, len(pairs), 16)
    ]
    return [len(vocab) for vocab in vocabs], batches


def embedded(embedding, ids):
    """The paper's formulas, written out apart from the reference."""
    table = [
        [(math.sin, math.cos)[j % 2](at / 10000 ** (j // 2 * 2 / 512)) for j in range(512)]
        for at in range(ids.size(1))
    ]
    return embedding.table.weight[ids] * math.sqrt(512) + torch.tensor(table)


@torch.no_grad()
def test_the_whole_model_at_the_papers_sizes():
    vocab_sizes, batches = sentence_batches()
    model = disturbed(ref.Transformer(ref.Config(*vocab_sizes, pad_id=PAD))).eval()
    encoder, decoder = ([*map(twin, stack.layers)] for stack in (model.encoder, model.decoder))
    assert (len(encoder), len(decoder), decoder[0].linear1.weight.shape) == (6, 6, (2048, 512))
    assert decoder[0].self_attn.num_heads == 8
    for source, labels in batches:
        target = ref.shift_right(labels, BOS)
        assert (source == PAD).any() and (target == PAD).any()
        memory, x = (
            embedded(model.source_embedding, source),
            embedded(model.target_embedding, target),
        )
        for layer in encoder:
            memory = layer(memory, src_key_padding_mask=source == PAD)
        for layer in decoder:
            x = layer(x, memory, future(x.size(1)), None, target == PAD, source == PAD)
        assert_close(model(source, target), model.head.proj(x), atol=1e-4, rtol=1e-4)
