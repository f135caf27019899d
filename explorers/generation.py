"""From logits to a sentence: one token at a time, as a beam, and with a cache."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.beam import Search, beam_picture, fraction
from explorers.controls import Button, Choice, Control, Slider
from explorers.explorer import Explorer, View
from explorers.fitting import briefest
from explorers.student import Student
from explorers.tracing import ATTENTIONS, differing
from explorers.translating import MOST_TOKENS, TranslatingExplorer
from figures import Picture, column, row
from figures.flows import wrapped
from figures.picture import LINE, STAGE_HEIGHT, STAGE_WIDTH, lines_of_text, placed, stage_joint
from figures.plots import stage_bars
from figures.style import MUTED, RED
from figures.tables import LOWEST_ROW, divide_height, table

VIEWS = {"next": "next word", "beam": "beam", "cache": "cache"}
CANDIDATES = 6
ALPHAS = [0, 0.3, 0.6, 1.0, 1.5, 2.0]  # the beam's length penalty
CACHED_COLUMNS = 4


def explore_generation(
    filter_logits: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    sentence: str | None = None,
    view: str = "next",
    seed: int | None = None,
) -> Explorer:
    """Write a translation word by word. `view` is "next", "beam" or "cache".

    Sample is random. Two explorers with the same `seed` draw the same series of words.
    """
    filters = {"temperature": 1.0, "top_k": 0, "top_p": 1.0}
    writing: dict[str, Any] = {"view": view, "tokens": [], "force": None}
    beam = {"width": 3, "steps": 1, "alpha": 0.6}
    student = Student(filter_logits=filter_logits)
    explorer = GenerationExplorer(student, model, language, sentence, **filters, **writing, **beam)
    explorer.dice = torch.Generator()  # not a setting, so Reset does not repeat the draws
    explorer.dice.manual_seed(explorer.dice.seed() if seed is None else seed)
    return explorer


class GenerationExplorer(TranslatingExplorer):
    name = "generation"
    dice: torch.Generator

    # What the last drawing found, for the buttons to act on.
    _chances = torch.zeros(0)
    _candidates: tuple[int, ...] = ()
    _beam_ended = False
    _doubt = ""

    def controls(self) -> list[Control]:
        now = self.settings
        shared = [Choice("view", "Show", VIEWS), *self.sentence_controls()]
        if now["view"] == "beam":
            return [
                *shared,
                Button("back", "◀ Back", now["steps"] > 1),
                Button("next", "Next ▶", not self._beam_ended),
                Slider("width", "Width", range(1, 6)),
                Slider("alpha", "Length penalty α", ALPHAS),
            ]
        going = not self._ended()
        shared += [Button("back", "◀ Back", bool(now["tokens"])), Button("next", "Next ▶", going)]
        if now["view"] == "cache":
            return shared
        return [
            *shared,
            Button("sample", "Sample", going),
            Slider("temperature", "Temperature", [0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2, 3, 5, 10.0]),
            Slider("top_k", "Top-k", [0, 1, 2, 3, 4, 5, 10, 20, 50], zero="off"),
            Slider("top_p", "Top-p", [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0]),
            self.word_menu("force", "Force"),
        ]

    def _ended(self) -> bool:
        tokens = self.settings["tokens"]
        return self.base.eos_id in tokens or len(tokens) >= MOST_TOKENS

    def changed(self, name: str) -> None:
        now = self.settings
        if name in ("sentence", "language"):
            now.update(tokens=[], steps=1)
        if name == "force" and now["force"] is not None and not self._ended():
            now["tokens"].append(now["force"])
        now["force"] = None

    def pick(self, name: str, *place: str) -> None:
        now = self.settings
        if now["view"] == "beam":
            now["steps"] = max(1, now["steps"] + (-1 if name == "back" else 1))
        elif name == "back":
            now["tokens"] = now["tokens"][:-1]
        elif self._ended() or not self._chances.sum() > 0:
            return
        elif name == "sample":
            now["tokens"].append(int(torch.multinomial(self._chances, 1, generator=self.dice)))
        else:
            chosen = self._candidates[int(place[0])] if place else int(self._chances.argmax())
            now["tokens"].append(chosen)

    def note_doubt(self) -> str:
        return self._doubt

    def draw(self) -> View:
        self._chances = torch.zeros(0)
        source, tokens = torch.tensor([self.source_ids()]), self.settings["tokens"]
        if self.settings["view"] == "beam":
            return self._beam(source)
        # The last token is never fed back: the last picture shows the step that chose it.
        prefix = torch.tensor([[self.base.bos_id, *(tokens[:-1] if self._ended() else tokens)]])
        logits = self.run(source, prefix)["logits"].output[:, -1]  # (1, vocab)
        above = [self._so_far(), *self._doubt_line(tokens if self._ended() else None)]
        room = STAGE_HEIGHT - sum(picture.height + 6 for picture in above)
        if self.settings["view"] == "next":
            panels, notes = self._next_word(logits, room)
        else:
            self._chances = logits[0].double().softmax(dim=-1)
            panels, notes = self._cache(source, prefix, room)
        return View(column(*above, placed(panels, STAGE_WIDTH, room), gap=6), briefest(notes))

    def _doubt_line(self, finished: list[int] | None) -> list[Picture]:
        """The doubt about a finished translation; until then, about the English sentence."""
        self._doubt = self.doubt(finished or self.labels())
        return [lines_of_text([([self._doubt], RED)])] if self._doubt else []

    def _so_far(self) -> Picture:
        words = self.words([self.base.bos_id, *self.settings["tokens"]])
        ahead = [] if self._ended() else ["?"]
        both = [f"{w} {self.native(w)}" if self.native(w) != w else w for w in words]
        picture = wrapped([*both, *ahead], STAGE_WIDTH, name="tokens")
        if picture.height > 3 * LINE:  # over two lines
            picture = wrapped([*words, *ahead], STAGE_WIDTH, name="tokens")
        return picture

    def _finished(self) -> list[str]:
        """Ways to say why the writing stopped and what it gave, the fullest first."""
        tokens = self.settings["tokens"]
        ended = self.base.eos_id in tokens
        why = "<end> was chosen" if ended else f"{MOST_TOKENS} tokens is the limit here"
        texts = (self.spelt(tokens), self.base.target.decode(tokens))
        return [*(f"Finished, since {why}: {text}." for text in texts), f"Finished, since {why}."]

    def _next_word(self, logits: Tensor, room: float) -> tuple[Picture, list[str]]:
        now = self.settings
        top_k = min(now["top_k"], logits.size(-1)) or None
        filters = (now["temperature"], top_k, now["top_p"] if now["top_p"] < 1 else None)
        filtered = self.student.call("filter_logits", logits, *filters)[0]
        right = reference.filter_logits(logits, *filters)[0]
        # In double precision, so that a token that is kept never has a probability of exactly 0.
        plain, chances, wanted = torch.stack([logits[0], filtered, right]).double().softmax(dim=-1)
        kept = filtered > -math.inf
        wrong = differing(chances, wanted) | (kept != (right > -math.inf))
        self._chances = chances

        ids = logits[0].topk(min(CANDIDATES, logits.size(-1) - 1)).indices
        self._candidates = tuple(ids.tolist())
        tail = torch.ones_like(kept).index_fill(0, ids, False)
        labels = [*map(self.glossed, self.words(ids)), f"the other {int(tail.sum())}"]
        height = min(40, (room - LINE) / len(labels))

        def with_tail(values: Tensor) -> list[float]:
            return [*values[ids].tolist(), float(values[tail].sum())]

        def panel(name: str, title: str, values: list[float], **look: Any) -> Picture:
            look |= {"name": name, "title": title, "row_height": height, "clickable": len(ids)}
            return stage_bars(values, labels, **look)

        shares: dict[str, Any] = {"limit": 1, "digits": 3, "labelled": False}
        marks = {
            "crossed": [index for index, some in enumerate(with_tail(kept)) if not some],
            "marked": [index for index, some in enumerate(with_tail(wrong)) if some],
        }
        panels = row(
            panel("logits", "Logits", logits[0, ids].tolist(), colour="grey"),
            stage_joint("-> softmax"),
            panel("model", "Probabilities", with_tail(plain), **shares),
            stage_joint("-> temperature,\ntop-k, top-p"),
            panel("filtered", "Drawn from", with_tail(chances), colour="green", **shares, **marks),
            gap=6,
        )
        if wrong.any():
            self.student.report(
                "The probabilities in red are not what the reference's filters give."
            )
        elif "filter_logits" in self.student.differs:
            self.student.report(
                "Your filter_logits gives the right probabilities from other logits."
            )
        return panels, self._finished() if self._ended() else [_drawable(kept, chances)]

    def _cache(self, source: Tensor, prefix: Tensor, room: float) -> tuple[Picture, list[str]]:
        """What a KV cache would hold: the keys and values of the run that is on show."""
        runs = (
            (self.run(source, prefix), self.model),
            (self.expected(source, prefix), self.running.twin),
        )
        most = int((room - 3 * LINE) // LOWEST_ROW)
        words, english = self.words(prefix[0]), self.words(source[0], "source")
        height = divide_height(room - 2 * LINE, min(most, max(len(words), len(english))))[0]

        def panel(title: str, kind: str, projection: str, rows: list[str], colour: str) -> Picture:
            name = ATTENTIONS[kind].format(0)
            held, expected = (
                reference.split_heads(
                    model.get_submodule(f"{name}.{projection}")(calls[name].inputs[1]),
                    self.config.heads,
                )
                for calls, model in runs
            )  # (1, heads, time, d_head)
            values, ours = (each[0, 0, -most:, :CACHED_COLUMNS] for each in (held, expected))
            newest = [(len(values) - 1, j) for j in range(values.size(1))]
            return table(
                values,
                rows[-most:],
                row_height=height,
                title=f"{title} {tuple(held.shape)}",
                outlined=newest if kind == "masked" else [],
                marked=differing(values, ours),
                colour=colour,
                name=title.replace(" ", "-"),
            )

        panels = row(
            panel("keys", "masked", "k_proj", words, "blue"),
            panel("values", "masked", "v_proj", [], "purple"),
            panel("memory keys", "cross", "k_proj", english, "green"),
            gap=20,
            level=False,
        )
        window = f" and last {most} rows" if max(len(words), len(english)) > most else ""
        about = f"Layer 0, head 0: the first columns{window}. The framed row is this step's."
        length = len(words)
        work = f"Rows so far: {length} with the KV cache, {length * (length + 1) // 2} without."
        notes = [
            f"Each step adds one row of keys and of values; the memory's are made once. {work}"
        ]
        if self._ended():
            notes = [f"{work} {finished}" for finished in self._finished()]
        return column(panels, lines_of_text([([about], MUTED)]), gap=6), notes

    def _beam(self, source: Tensor) -> View:
        now, running = self.settings, self.running
        key = ("beam", now["width"], *source[0].tolist())
        search = running.remembered(key, lambda: Search(running, source, now["width"], MOST_TOKENS))
        beams = search.first(now["steps"])
        now["steps"], last = len(beams), beams[-1]
        ended = all(h.tokens[-1] == self.base.eos_id for h in last)
        self._beam_ended = ended or len(beams) == MOST_TOKENS
        best = max(last, key=lambda h: h.score(now["alpha"]))
        self.run(source, torch.tensor([[self.base.bos_id, *best.tokens[:-1]]]))  # to check it
        self.student.shown["search"] = "the reference beam search"
        doubt = self._doubt_line(best.tokens if self._beam_ended else None)
        picture = column(beam_picture(beams, best, now["alpha"], self.words), *doubt, gap=4)
        start = "Finished. The best" if self._beam_ended else "The best so far"
        score = f"log-probability ÷ length^α = {fraction(best, now['alpha'])}"
        texts = (self.spelt(best.tokens), self.base.target.decode(best.tokens), "framed")
        return View(
            picture, briefest(f"{start} is {text}. Its score is {score}." for text in texts)
        )


def _drawable(kept: Tensor, chances: Tensor) -> str:
    if chances.isnan().any():
        return "The probabilities are NaN, so no token can be drawn."
    crosses = "" if kept.all() else " (× cannot)"
    return (
        f"{int(kept.sum())} of {len(kept)} tokens can be drawn{crosses}. "
        "Next takes the likeliest, Sample draws one at random, and a click forces one."
    )
