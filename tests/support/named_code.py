"""Running a piece inside the trained translator with no help from the explorers."""

import re
from xml.etree import ElementTree

import torch

import reference
import translator
from autograder import catalogue
from autograder.linking import Linked
from autograder.wrong_answers import with_inherited_mistakes, with_own_mistakes
from tests.support.explorers import parse_number

MOST = 12


def as_students(piece):
    """The same code, as if it had been written outside the reference."""
    if isinstance(piece, type):
        return type(piece.__name__, (piece,), {})
    return lambda *arguments: piece(*arguments)


def wrong_answers(name):
    """(label, piece) for each known wrong answer to an exercise."""
    exercise = catalogue.find(name)
    found = with_own_mistakes(exercise) + with_inherited_mistakes(exercise)
    return [(f"{name}-{n}-{w.mistakes[0].id}", w.answer.piece) for n, w in enumerate(found)]


def built_on(loaded, **pieces):
    """The whole model round these pieces, with the trained weights."""
    linked = Linked()
    linked.update(pieces)
    model = linked["Transformer"](loaded.model.config)
    model.load_state_dict(loaded.model.state_dict())
    return model.eval()


@torch.no_grad()
def greedy(model, source):
    ids = [translator.Translator.bos_id]
    while len(ids) <= MOST and ids[-1] != translator.Translator.eos_id:
        ids.append(int(model(source, torch.tensor([ids]))[0, -1].argmax()))
    return ids


@torch.no_grad()
def inside(model, name, source, decoder_input):
    """The arguments and the result of one module, while the model runs."""
    seen = []

    def keep(_, arguments, result):
        seen.append((arguments, result.clone() if isinstance(result, torch.Tensor) else result))

    with model.get_submodule(name).register_forward_hook(keep):
        model(source, decoder_input)
    return seen[-1]


def keys_of(model, source, decoder_input):
    """The first decoder layer's keys, (1, heads, time, d_head)."""
    name = "decoder.layers.0.self_attention"
    (_, context, *_), _ = inside(model, name, source, decoder_input)
    return reference.split_heads(model.get_submodule(name).k_proj(context), model.config.heads)


def press(explorer, name, times=1):
    for _ in range(times):
        explorer._on_event(explorer, {"kind": "pick", "name": name}, [])


def texts(picture):
    return [
        "".join(e.itertext()) for e in ElementTree.fromstring(picture.svg).findall(".//{*}text")
    ]


def shades(picture, name, shape):
    """The values that a table's colours stand for, as shares of its limit, to within 0.025."""
    values = torch.zeros(shape)
    for path in ElementTree.fromstring(picture.svg).find(f".//*[@data-shades='{name}']"):
        for j, i in re.findall(r"M(\d+) (\d+)", path.get("d")) if path.get("data-level") else ():
            values[int(i), int(j)] = int(path.get("data-level")) / 20
    return values


def bars(picture, name):
    """Each bar's number, and the indices of those that are crossed, and that are red."""
    found = ElementTree.fromstring(picture.svg).findall(".//*[@data-bar]")
    found = [bar for bar in found if bar.get("data-bar").startswith(f"{name}:")]
    written = [bar.findall("{*}text")[-1].text for bar in found]
    return (
        torch.tensor([parse_number(words.removesuffix(" ×")) for words in written]),
        [index for index, words in enumerate(written) if words.endswith("×")],
        [index for index, bar in enumerate(found) if bar.get("data-marked")],
    )
