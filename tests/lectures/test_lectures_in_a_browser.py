"""Every lecture, given from start to end. One server and one page serve the module."""

import psutil
import pytest
import torch
from playwright.sync_api import expect

import reference
import translator
from course.lecturing import lectures
from course.lecturing.deck import read_deck
from explorers.masks import example_scores
from tests.support.explorers import PROJECTORS, Hands, assert_fits, assert_shows
from tests.support.voila import demo, show_screen, watched_page, write_lecture

pytestmark = [pytest.mark.browser, pytest.mark.slow]

DECKS = {path.stem: read_deck(path) for path in lectures()}


@pytest.fixture(scope="module")
def served(browser, tmp_path_factory):
    with demo(tmp_path_factory.mktemp("hall")) as address, watched_page(browser) as watched:
        yield address, *watched


@pytest.fixture
def lecture(served):
    """Open a lecture from the index, unless it is open. Afterwards, no error was logged."""
    address, page, complaints = served

    def take(name):
        if f"/lecture/{name}" not in page.url:
            page.goto(address)
            page.locator(f'[href="/lecture/{name}"]').click(no_wait_after=True)
            outputs = [b for s in DECKS[name].screens[1:] for b in s.blocks if b.form == "output"]
            expect(page.locator("[data-explorer]")).to_have_count(len(outputs), timeout=180_000)
        page.get_by_text("Reset lecture").click()
        return page

    with torch.no_grad():
        yield take
    assert complaints == []


def explorer_under(page, heading):
    headings = page.locator(".screen > :is(h1, h2)").all_text_contents()
    [number] = [n for n, words in enumerate(headings, 1) if words.startswith(heading)]
    return Hands(show_screen(page, number).locator("[data-explorer]"))


def example(language, english):
    """The model, a source, and the decoder's input for its translation."""
    loaded = translator.load(language)
    target = [loaded.bos_id, *loaded.target.encode(loaded.translate([english])[0])]
    return loaded.model, torch.tensor([loaded.source.encode(english)]), torch.tensor([target])


def weights_of(model, module, source, target):
    seen = []
    model.get_submodule(module).register_forward_hook(lambda _m, _x, out: seen.append(out[1]))
    model(source, target)
    return seen[0][0]  # (heads, query, key)


def decoder(page):
    walk = explorer_under(page, "Words")
    model, _, target = example("hindi", "We are friends")
    walk.press("Next")
    assert_shows(walk.numbers("output"), model.target_embedding(target)[0, :, :8])
    return walk


def context(page):
    heads = explorer_under(page, "Four trained heads")
    heads.choose("layer", 1)
    model, *batch = example("hindi", "She is not a doctor")
    for head, weights in enumerate(weights_of(model, "encoder.layers.1.self_attention", *batch)):
        assert_shows(heads.numbers(f"head{head}"), weights)
    return heads


def teacher_forcing(page):
    forcing = explorer_under(page, "The price")
    model, *batch = example("hindi", "I live in Chennai")
    forcing.choose("mistake", 0)
    assert_shows(forcing.bars("forced")[1], model(*batch)[0, 1].softmax(-1).topk(3).values)
    assert (forcing.flagged("forced"), forcing.flagged("free")) == ([(1, 0)], [(1, 0), (1, 1)])
    return forcing


def masks(page):
    masks = explorer_under(page, "Only exp")
    assert len(masks.flagged("weights")) == 6
    masks.choose("kind", "-inf")
    expected = (example_scores()[:4, :4] + reference.causal_mask(4)).softmax(-1)
    assert_shows(masks.numbers("weights"), expected)
    return masks


def cross_attention(page):
    attention = explorer_under(page, "Telugu")
    attention.type("sentence", "She lives in Delhi")
    model, *batch = example("telugu", "She lives in Delhi")
    expected = weights_of(model, "decoder.layers.1.cross_attention", *batch)[2]
    assert_shows(attention.numbers("weights"), expected)
    return attention


def generation(page):
    heated, (model, *batch) = explorer_under(page, "Heat"), example("hindi", "I live in Chennai")
    heated.control("temperature").locator("input").fill("9")  # the last stop, which is 10
    heated.settle()
    expected = (model(*batch)[0, 0] / 10).softmax(-1).topk(6).values
    assert_shows(heated.bars("filtered")[1], expected, 3)
    return heated


OPERATE = {
    "1_decoder": decoder,
    "2_context": context,
    "3_teacher_forcing": teacher_forcing,
    "4_masks": masks,
    "5_cross_attention": cross_attention,
    "6_generation": generation,
}


def click_through(page, deck):
    """Use nothing but a clicker's one button, and look at every screen."""
    screen = page.locator(".screen:not([hidden])")
    for number, written in enumerate(deck.screens, 1):
        assert page.get_by_label("Screen", exact=True).text_content().startswith(f"{number} /")
        assert_fits(screen)
        if any(block.role == "answer" for block in written.blocks):
            assert screen.locator(".question").is_visible()
            assert screen.locator(".answer:visible").count() == 0
            page.keyboard.press("PageDown")
            assert screen.locator(".answer.words").is_visible()
            assert_fits(screen)
        page.keyboard.press("PageDown")


@pytest.mark.parametrize("name", sorted(DECKS, key="4_masks".__eq__))  # which the next tests use
def test_a_lecture_is_given_and_reset(lecture, name):
    page = lecture(name)
    pictures = page.locator(".explorer-stage > svg")
    untouched = pictures.all_text_contents()
    assert "explore_" not in page.locator("main").text_content()
    assert page.locator(".output pre, .explorer-problems:not(:empty)").count() == 0

    for width, height in PROJECTORS:
        page.set_viewport_size({"width": width, "height": height})
        page.get_by_text("Reset lecture").click()
        click_through(page, DECKS[name])

    hands = OPERATE[name](page)
    assert pictures.all_text_contents() != untouched
    page.get_by_text("Reset lecture").click()
    expect(pictures).to_have_text(untouched, timeout=60_000)
    assert page.url.endswith("#1") and not hands.root.is_visible()


def test_arrows_move_the_lecture_after_a_click_but_not_while_typing(lecture):
    page = lecture("4_masks")
    explorer_under(page, "Only exp").click("mask:0:1")
    for key, place in [("ArrowRight", 5), ("ArrowRight", 5), ("ArrowLeft", 5), ("ArrowLeft", 4)]:
        page.keyboard.press(key)
        assert page.url.endswith(f"#{place}")

    box = explorer_under(page, "The leak test").control("sentence").locator("input")
    box.click()
    box.press("End")
    box.press_sequentially(" b")
    assert box.input_value() == "We are friends b" and box.is_visible()
    page.keyboard.press("Enter")
    page.keyboard.press("End")
    assert page.url.endswith("#10")


def test_reveal_dark_blank_and_full_screen(lecture):
    page = lecture("4_masks")
    answer = show_screen(page, 3).locator(".answer.words")
    page.get_by_role("button", name="Reveal").click()
    assert "29%" in answer.inner_text()
    page.keyboard.press("b")
    assert not answer.is_visible()
    page.keyboard.press("PageDown")  # any key brings the same screen back
    assert answer.is_visible()
    page.keyboard.press("d")
    expect(page.locator(".explorer").first).to_have_css("background-color", "rgb(24, 27, 33)")
    page.keyboard.press("F5")
    page.wait_for_function("document.fullscreenElement")
    page.keyboard.press("f")


def test_the_notes_follow_the_lecture_in_a_window_of_their_own(lecture):
    page = lecture("4_masks")
    assert "Take a vote" not in page.content()
    show_screen(page, 3)
    with page.expect_popup() as opened:
        page.keyboard.press("n")
    notes = opened.value
    expect(notes.locator("[aria-current]")).to_contain_text("Take a vote", timeout=60_000)
    notes.keyboard.press("PageUp")
    expect(notes.locator("[aria-current] h2")).to_contain_text("2. In training", timeout=60_000)
    assert page.url.endswith("#2")
    notes.close()


def test_leaving_a_lecture_ends_its_kernel(lecture, served):
    def kernels():
        family = psutil.Process().children(recursive=True)
        return [p for p in family if "ipykernel_launcher" in str(p.as_dict(["cmdline"]))]

    page = lecture("4_masks")
    running = kernels()
    page.goto(served[0])
    assert running and psutil.wait_procs(running, timeout=30)[1] == []


def test_a_wrong_address_gets_the_index(served):
    address, page, _ = served
    for wrong in ("lecture/masks.ipynb", "notes/7", "voila/tree"):
        response = page.request.get(address.replace("?", f"{wrong}?"))
        assert response.status == 404
        assert "no such lecture" in response.text() and "/lecture/4_masks" in response.text()


def test_screens_work_before_the_kernel_does_and_a_failure_is_shown_as_text(browser, tmp_path):
    wait = "import pathlib, time\nwhile not pathlib.Path('go').exists(): time.sleep(0.1)"
    path = write_lecture(tmp_path / "my talk.ipynb", wait, "1", "raise OSError('<b>no</b>')", "2")
    with demo(tmp_path, path) as address, watched_page(browser) as (page, complaints):
        page.goto(address, wait_until="commit")
        page.get_by_label("Next").click()
        assert page.get_by_role("heading", name="Screen 2").is_visible()
        (tmp_path / "go").touch()
        expect(page.locator("nav")).to_contain_text("OSError: <b>no</b>", timeout=60_000)
        assert page.locator("[data-waiting]").count() == 0
    assert complaints == []
