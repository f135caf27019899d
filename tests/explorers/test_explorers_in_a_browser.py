"""Every explorer under real hands. One server, one kernel and one page serve the module."""

import math

import pytest
import torch
from PIL import Image

import reference
import translator
from explorers.embeddings import untrained
from explorers.masks import example_scores
from reference.beam import beam_steps
from tests.support.explorers import (
    LARGEST_CELLS,
    LARGEST_SETUP,
    PROJECTORS,
    Hands,
    as_tensor,
    assert_shows,
    faults_on_projector,
    parse_number,
)
from tests.support.voila import demo, show_screen, watched_page, write_lecture

pytestmark = [pytest.mark.browser, pytest.mark.slow]

NAMES = ["masks", "leaks", "padded-batch", "teacher-forcing", "embeddings", "positions"]
NAMES += ["attention", "decoder", "generation"]
BRITTLE = """
def causal_mask(length):
    assert length < 5, "<b>too long</b>"
    return reference.causal_mask(length).T
explore_masks(causal_mask)
"""
CELLS = [*(f"explore_{name.replace('-', '_')}()" for name in NAMES), BRITTLE]


@pytest.fixture(scope="module")
def served(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("explorers") / "all.ipynb"
    write_lecture(path, f"import reference{LARGEST_SETUP}", *CELLS, *LARGEST_CELLS)
    with demo(path.parent, path) as address, watched_page(browser) as (page, complaints):
        page.goto(address, timeout=180_000)
        page.locator(".explorer").nth(len(CELLS + LARGEST_CELLS) - 1).wait_for(state="attached")
        yield page, complaints


@pytest.fixture
def explorer(served):
    """An explorer as it first appeared. Afterwards, no error was logged and nothing printed."""
    page, complaints = served

    def take(name):
        screen = show_screen(page, [*NAMES, "brittle"].index(name) + 1)
        hands = Hands(screen.locator("[data-explorer]"))
        hands.press("Reset")
        return hands

    with torch.no_grad():
        yield take
    assert complaints == []
    assert page.locator(".output pre").count() == 0


@pytest.fixture(scope="module")
def hindi():
    return translator.load("hindi")


def batch(loaded, english="We are friends"):
    roman = loaded.target.encode(loaded.translate([english])[0])
    return torch.tensor([loaded.source.encode(english)]), torch.tensor([[loaded.bos_id, *roman]])


def spelt(loaded, ids):
    return [loaded.target.tokens[index] for index in ids]


def embedded(model, ids):
    return model.positions(model.target_embedding(ids))


def first_cross_attention(model, source, target):
    """The first layer's cross-attention, step by step: its input, the memory, and its results."""
    layer, x, memory = model.decoder.layers[0], embedded(model, target), model.encode(source)
    x = layer.self_norm(x, layer.self_attention(x, x, reference.decoder_mask(target, 0))[0])
    return x, memory, *reference.cross_attend(layer.cross_attention, x, memory, source, 0)


def test_masks_follow_their_controls(explorer):
    masks, scores = explorer("masks"), example_scores()[:5, :5]
    masks.slide("length", "ArrowRight")
    masks.slide("padding", "ArrowRight")
    mask = reference.decoder_mask(torch.tensor([[1, 1, 1, 1, 0]]), 0)[0, 0]
    weights = (scores + mask).softmax(-1)
    for name, expected in {"scores": scores, "mask": mask}.items():
        assert_shows(masks.numbers(name), expected)
    assert_shows(masks.numbers("weights"), weights)
    assert_shows(masks.numbers("output"), weights @ torch.arange(10.0, 60, 10)[:, None], 1)
    assert masks.flagged("weights") == []

    masks.choose("kind", "large")
    assert masks.words("mask")[0][1] == "−1e9"
    assert_shows(masks.numbers("weights"), weights)
    masks.choose("kind", "zeros")
    assert_shows(masks.numbers("weights"), (scores * (mask == 0)).softmax(-1))
    assert masks.flagged("weights") == [tuple(cell) for cell in mask.nonzero().tolist()]
    masks.choose("kind", "none")
    assert_shows(masks.numbers("weights"), scores.softmax(-1))
    masks.choose("kind", "-inf")
    masks.choose("preset", "causal")
    assert masks.flagged("weights") == [(4, 4)]


def test_a_click_opens_a_cell_and_a_wholly_blocked_row_is_explained(explorer):
    masks, mask = explorer("masks"), reference.causal_mask(4)
    masks.click("mask:1:3")
    mask[1, 3] = 0
    assert_shows(masks.numbers("weights"), (example_scores()[:4, :4] + mask).softmax(-1))
    assert masks.flagged("weights") == [(1, 3)]
    masks.click("weights:0:0")
    assert masks.words("weights")[0] == ["NaN"] * 4
    assert "wholly blocked" in masks.said()
    masks.choose("softmax", "masked")
    assert masks.words("weights")[0] == ["0.00"] * 4


def test_the_keyboard_alone_flips_a_cell_and_a_clicker_reaches_the_page(explorer):
    masks = explorer("masks")
    page = masks.root.page
    masks.control("softmax").locator("button").last.focus()
    for key in ["Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowDown", "Enter"]:
        masks.key(key)
    assert masks.flagged("weights") == [(1, 2)]
    masks.key("Space")
    assert masks.flagged("weights") == []
    masks.control("length").locator("input").press("PageDown")
    assert page.url.endswith("#2")
    masks.key("PageUp")
    assert len(masks.words("mask")) == 4


def test_a_mask_of_512_tokens_takes_clicks(explorer):
    masks = explorer("masks")
    masks.slide("length", "End")
    assert "No leak" in masks.said()
    masks.part("mask").click(position={"x": 120, "y": 20})
    masks.settle()
    assert "the future in 1 cell" in masks.said()
    for key in ["Tab", "Shift+Tab", "ArrowRight", "Enter"]:
        masks.key(key)
    assert "the future in 2 cells" in masks.said()


def test_a_students_mistake_is_drawn_and_their_error_is_shown_as_text(explorer):
    masks = explorer("brittle")
    assert "your causal_mask" in masks.said("showing")
    assert_shows(masks.numbers("mask"), reference.causal_mask(4).T)
    masks.slide("length", "ArrowRight")
    assert "AssertionError: <b>too long</b> (line " in masks.said("problems")
    assert "assert length < 5" in masks.said("problems")
    assert_shows(masks.numbers("mask"), reference.causal_mask(5))
    masks.slide("length", "ArrowLeft")
    assert masks.said("problems") == ""


def test_leaks(explorer, hindi):
    leaks, model, (source, before) = explorer("leaks"), hindi.model, batch(hindi)
    after = before.clone()
    after[0, 2] = hindi.target.tokens.index("ghar")
    leaks.click("moved:1:2")
    leaks.choose("word", int(after[0, 2]))

    def moved(mask):
        memory = model.encode(source)
        old, new = (model.decoder(embedded(model, i), memory, mask, None) for i in (before, after))
        return (new - old)[0].norm(dim=-1)

    table = leaks.words("moved")
    assert table[1] == spelt(hindi, after[0])
    expected = torch.stack([moved(reference.causal_mask(4)), moved(None)])
    assert_shows(as_tensor(table[2:]), expected, 3)
    assert leaks.flagged("moved") == [(3, 0), (3, 1)]


def test_padded_batch(explorer, hindi):
    padded, (source, target) = explorer("padded-batch"), batch(hindi, "I live in Chennai")
    padded.click("ids:1:0")
    padded.choose("head", 2)
    alone = first_cross_attention(hindi.model, source, target)[-1][0, 2]
    assert_shows(padded.numbers("weights")[: len(alone)], torch.nn.functional.pad(alone, (0, 1)))
    assert (padded.numbers("spread") == padded.numbers("mask")[1]).all()
    padded.choose("masking", "off")
    assert {key for _, key in padded.flagged("weights")} == {4}
    padded.choose("masking", "on")
    padded.choose("kind", "masked")
    padded.choose("row", 0)
    ids = torch.tensor([[int(word != "<pad>") for word in padded.words("ids")[0]]])
    assert_shows(padded.numbers("spread"), reference.decoder_mask(ids, 0)[0, 0])


def test_teacher_forcing(explorer, hindi):
    forcing, (source, target) = explorer("teacher-forcing"), batch(hindi)
    wrong = hindi.target.tokens.index("meri")
    forcing.choose("mistake", 0)
    forcing.choose("word", wrong)
    forcing.press("Next")
    free = [hindi.bos_id, wrong]
    for _ in range(2):
        logits = hindi.model(source, torch.tensor([free]))[0, -1]
        free.append(int(logits.argmax()))
        if free[-1] == hindi.eos_id:
            break
    assert forcing.words("forced")[0] == spelt(hindi, target[0])
    assert forcing.words("free")[1] == [*spelt(hindi, free[1:]), "", ""][:4]
    assert_shows(forcing.bars("free")[1], logits.softmax(-1).topk(3).values)
    forced = hindi.model(source, target)[0, 2].softmax(-1)
    assert_shows(forcing.bars("forced")[1], forced.topk(3).values)


def test_embeddings(explorer, hindi):
    embeddings, words = explorer("embeddings"), hindi.source.tokens
    trained = hindi.model.source_embedding.table.weight
    embeddings.type("word", "Delhi")
    for name, table in {"before": untrained(*trained.shape), "after": trained}.items():
        ids = reference.nearest_tokens(table, words.index("delhi"), 6)
        labels, cosines = embeddings.bars(name)
        assert labels == [words[index] for index in ids]
        assert_shows(cosines, torch.cosine_similarity(table[ids], table[words.index("delhi")]))
    embeddings.click("after:0:0")
    assert embeddings.control("word").locator("input").input_value() == labels[0]


def test_positions(explorer):
    positions, table = explorer("positions"), reference.sinusoidal_table(8, 8)
    for name in ("length", "d_model"):
        positions.slide(name, "Home", "ArrowRight")
    assert_shows(positions.numbers("table"), table)
    positions.click("table:5:3")
    assert f"holds {table[5, 3]:.3f}" in positions.said()
    assert f"cosine {torch.cosine_similarity(table[5], table[4], dim=0):.3f}" in positions.said()


def test_attention(explorer):
    attention, telugu = explorer("attention"), translator.load("telugu")
    attention.type("sentence", "I live in Chennai")
    attention.choose("language", "telugu")
    attention.choose("head", 1)
    attention.hover("weights:2:3")
    x, memory, _, weights = first_cross_attention(telugu.model, *batch(telugu, "I live in Chennai"))
    module = telugu.model.decoder.layers[0].cross_attention
    query = reference.split_heads(module.q_proj(x), module.heads)[0, 1, 2]
    key = reference.split_heads(module.k_proj(memory), module.heads)[0, 1, 3]
    assert_shows(attention.numbers("weights"), weights[0, 1])
    assert_shows(attention.numbers("qk"), torch.stack([query, key, query * key], dim=1)[:7])
    assert_shows(attention.numbers("row")[3, 0], query @ key / math.sqrt(len(key)))
    assert f"a weight of {weights[0, 1, 2, 3]:.2f}" in attention.said()
    attention.choose("script", "native")
    assert "నేను" in attention.root.locator('[data-grid="weights"]').text_content()
    attention.choose("head", "all")
    assert_shows(attention.numbers("head3"), weights[0, 3])


def test_typed_text_stays_text(explorer):
    attention = explorer("attention")
    attention.type("sentence", "<img src=x> we")
    assert "<img src=x> we" in attention.root.locator("svg").text_content()
    assert "never saw" in attention.root.locator("svg").text_content()
    assert attention.root.locator("img").count() == 0
    attention.type("sentence", "")
    assert "Type an English sentence" in attention.root.locator("svg").text_content()


def test_decoder(explorer, hindi):
    walk, (source, target) = explorer("decoder"), batch(hindi)
    walk.click("box:shift")
    assert walk.words("output")[2] == ["<start>", "hum", "dost", "hain"]
    walk.press("Next")
    walk.press("Next")
    assert walk.part("box:target_positions").get_attribute("aria-pressed") == "true"
    assert_shows(walk.numbers("output"), embedded(hindi.model, target)[0, :, :3])
    walk.click("box:cross_attention")
    *_, output, weights = first_cross_attention(hindi.model, source, target)
    assert_shows(walk.numbers("weights"), weights[0, 0])
    assert_shows(walk.numbers("output"), output[0, :, :1])
    assert_shows(walk.numbers("memory"), hindi.model.encode(source)[0, :, :1])
    walk.click("box:softmax")
    best = hindi.model(source, target)[0].softmax(-1).amax(-1)
    assert_shows(walk.numbers("output").amax(-1), best)


def test_generation(explorer, hindi):
    generation, (source, target) = explorer("generation"), batch(hindi)
    generation.press("Next")
    generation.slide("temperature", "End")
    generation.slide("top_k", *["ArrowRight"] * 4)
    generation.slide("top_p", *["ArrowLeft"] * 4)
    logits = hindi.model(source, target[:, :2])[:, -1]
    ids = logits[0].topk(6).indices
    filtered = reference.filter_logits(logits, 10.0, 4, 0.8)
    assert_shows(generation.bars("logits")[1], logits[0, ids])
    for name, scores in {"model": logits, "filtered": filtered}.items():
        likeliest = scores.softmax(-1)[0, ids]
        with_the_rest = torch.cat([likeliest, 1 - likeliest.sum()[None]])
        assert_shows(generation.bars(name)[1], with_the_rest, 3)
    generation.click("model:2:0")
    assert generation.words("tokens")[0][2].split()[0] == hindi.target.tokens[ids[2]]

    generation.choose("view", "cache")
    fed = torch.cat([target[:, :2], ids[None, 2:3]], dim=1)
    keys = hindi.model.decoder.layers[0].self_attention.k_proj(embedded(hindi.model, fed))
    assert_shows(generation.numbers("keys"), keys[0, :, :4])

    generation.choose("view", "beam")
    generation.press("Next")
    for hypothesis in list(beam_steps(hindi.model, source, hindi.bos_id, hindi.eos_id, 2, 3))[-1]:
        node = generation.root.locator(f'[data-node="{" ".join(map(str, hypothesis.tokens))}"]')
        word, log_prob = node.locator("text").text_content().split()
        assert word == hindi.target.tokens[hypothesis.tokens[-1]]
        assert parse_number(log_prob) == pytest.approx(hypothesis.log_prob, abs=0.0051)


def test_a_view_is_saved_as_svg_and_png(explorer):
    masks, saved = explorer("masks"), {}
    for kind in ("SVG", "PNG"):
        with masks.root.page.expect_download() as download:
            masks.press(f"Save {kind}")
        assert download.value.suggested_filename == f"masks.{kind.lower()}"
        saved[kind] = download.value.path()
    with Image.open(saved["PNG"]) as image:
        assert f'width="{image.width // 2}"' in saved["SVG"].read_text(encoding="utf-8")
        assert image.convert("L").entropy() > 1


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize(("width", "height"), PROJECTORS)
def test_each_can_be_read_on_a_projector_at_its_largest(served, width, height, theme):
    page, faults = served[0], []
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate("theme => (localStorage.theme = theme, showTheme())", theme)
    for number, source in enumerate([*CELLS, *LARGEST_CELLS], 1):
        screen = show_screen(page, number)
        if source in CELLS:
            Hands(screen.locator("[data-explorer]")).press("Reset")
        faults += [f"{source}: {fault}" for fault in faults_on_projector(screen)]
    assert faults == []
