"""From logits to a sentence: one token at a time, as a beam, and with a cache."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import torch
from torch import Tensor

import reference
from explorers.controls import Button, Choice, Control, Slider
from explorers.explorer import Explorer, View
from explorers.student import Student
from explorers.translating import MOST_TOKENS, TranslatingExplorer
from figures import Picture, bars, column, grid, row, tree
from figures.picture import slot
from figures.svg import number
from reference.beam import beam_steps
from reference.kv_cache import DecoderCache, cached_decode

VIEWS = {"next": "next word", "beam": "beam", "cache": "cache"}
CANDIDATES = 6
ALPHA = 0.6  # the beam's length penalty


def explore_generation(
    filter_logits: Callable[..., Tensor] | None = None,
    *,
    model: Any = None,
    language: str = "hindi",
    sentence: str | None = None,
    view: str = "next",
) -> Explorer:
    """Write a translation word by word. `view` is "next", "beam" or "cache"."""
    filters = {"temperature": 1.0, "top_k": 0, "top_p": 1.0}
    writing: dict[str, Any] = {"view": view, "tokens": [], "force": None, "draws": 0}
    beam = {"width": 3, "steps": 1}
    student = Student(filter_logits=filter_logits)
    return GenerationExplorer(student, model, language, sentence, **filters, **writing, **beam)


class GenerationExplorer(TranslatingExplorer):
    name = "generation"

    # What the last drawing found, for the buttons to act on.
    _chances = torch.zeros(0)
    _candidates: tuple[int, ...] = ()
    _beam_ended = False

    def controls(self) -> list[Control]:
        now = self.settings
        shared = [Choice("view", "Show", VIEWS), *self.sentence_controls()]
        if now["view"] == "beam":
            back = Button("back", "◀ Back", now["steps"] > 1)
            onward = Button("next", "Next ▶", not self._beam_ended)
            return [*shared, back, onward, Slider("width", "Width", range(1, 6))]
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
        elif name == "sample":  # seeded, so that a lecture goes as it did in rehearsal
            now["draws"] += 1
            generator = torch.Generator().manual_seed(now["draws"])
            now["tokens"].append(int(torch.multinomial(self._chances, 1, generator=generator)))
        else:
            chosen = self._candidates[int(place[0])] if place else int(self._chances.argmax())
            now["tokens"].append(chosen)

    def draw(self) -> View:
        self._chances = torch.zeros(0)
        source = torch.tensor([self.source_ids()])
        # <end> is never fed back: the last picture shows the step that chose it.
        fed = [token for token in self.settings["tokens"] if token != self.base.eos_id]
        prefix = torch.tensor([[self.base.bos_id, *fed]])
        logits = self.run(source, prefix)["logits"].output[:, -1]  # (1, vocab)
        if self.settings["view"] == "next":
            return self._next_word(logits)
        if self.settings["view"] == "beam":
            return self._beam(source)
        return self._cache(source, prefix)

    def _so_far(self) -> Picture:
        words = self.words([self.base.bos_id, *self.settings["tokens"]])
        ahead = [] if self._ended() else ["?"]
        written = [f"{w} {self.native(w)}" if self.native(w) != w else w for w in words]
        return grid([*written, *ahead], ["so far"], name="tokens")

    def _next_word(self, logits: Tensor) -> View:
        now = self.settings
        top_k = min(now["top_k"], logits.size(-1)) or None
        top_p = now["top_p"] if now["top_p"] < 1 else None
        filtered = self.student.call("filter_logits", logits, now["temperature"], top_k, top_p)
        plain, self._chances = reference.softmax(torch.cat([logits, filtered]), dim=-1)
        ids = logits[0].topk(CANDIDATES).indices
        self._candidates = tuple(ids.tolist())
        words = self.words(ids)
        after = [f"{w} ×" if self._chances[i] == 0 else w for w, i in zip(words, ids, strict=True)]

        def panel(name: str, title: str, values: Tensor, labels: list[str], **look: Any) -> Picture:
            look |= {"width": 120, "clickable": True, "name": name, "title": title}
            return slot(bars(values[ids], labels, **look), 300)

        panels = row(
            panel("logits", "Logits", logits[0], list(map(self.glossed, words)), colour="grey"),
            "-> softmax",
            panel("model", "Probabilities", plain, words, limit=1, digits=3),
            "-> temperature,\ntop-k, top-p",
            panel(
                "filtered", "Drawn from", self._chances, after, limit=1, digits=3, colour="green"
            ),
            gap=8,
        )
        kept = (
            f"{int((self._chances > 0).sum())} of {logits.size(-1)} words can be drawn (× cannot)."
        )
        advice = f"{kept} Next takes the likeliest, Sample draws one, and a click forces a word."
        return View(column(self._so_far(), panels, gap=16), self._finished() or advice)

    def _finished(self) -> str:
        if not self._ended():
            return ""
        roman = self.base.target.decode(self.settings["tokens"])
        ended = self.base.eos_id in self.settings["tokens"]
        why = "<end> was chosen" if ended else f"{MOST_TOKENS} tokens is the limit here"
        return f"Finished, since {why}: {roman} ({self.native(roman)})."

    def _cache(self, source: Tensor, prefix: Tensor) -> View:
        cache, memory = DecoderCache(self.config), self.model.encode(source)
        for token in prefix.split(1, dim=1):
            logits = cached_decode(self.model, token, memory, source, cache)[0, -1]
        self._chances = reference.softmax(logits, dim=-1)
        own, cross = cache.self_attention[0], cache.cross_attention[0]
        words, length = self.words(prefix[0]), cache.length

        def panel(name: str, held: Any, rows: list[str], colour: str, new: bool) -> Picture:
            fresh = [(len(rows) - 1, j) for j in range(4)] if new else []
            return grid(
                held[0, 0, :, :4],
                rows,
                title=f"{name} {tuple(held.shape)}",
                outlined=fresh,
                colour=colour,
                digits=2,
                name=name.replace(" ", "-"),
            )

        panels = row(
            panel("keys", own.keys, words, "blue", True),
            panel("values", own.values, words, "purple", True),
            panel("memory keys", cross.keys, self.words(source[0], "source"), "green", False),
            caption="Layer 0, head 0, the first 4 columns. The framed row is this step's.",
            gap=36,
        )
        work = (
            f"Each step adds one row of keys and of values; the memory's are made once. Rows so "
            f"far: {length} with the cache, {length * (length + 1) // 2} without."
        )
        return View(column(self._so_far(), panels, gap=16), f"{work} {self._finished()}")

    def _beam(self, source: Tensor) -> View:
        now, eos_id = self.settings, self.base.eos_id
        search = beam_steps(self.model, source, self.base.bos_id, eos_id, MOST_TOKENS, now["width"])
        beams = list(islice(search, now["steps"]))
        now["steps"], last = len(beams), beams[-1]
        self._beam_ended = len(beams) == MOST_TOKENS or all(h.tokens[-1] == eos_id for h in last)
        nodes: dict[tuple[int, ...], str] = {(): "<start>"}
        for hypothesis in (h for beam in beams for h in beam):
            word = self.words(hypothesis.tokens)[-1]
            nodes[tuple(hypothesis.tokens)] = f"{word}\n{number(hypothesis.log_prob)}"
        best = max(last, key=lambda h: h.score(ALPHA))
        alive = {tuple(h.tokens[:n]) for h in last for n in range(len(h.tokens) + 1)}
        picture = tree(
            nodes,
            lit=[tuple(best.tokens[:n]) for n in range(len(best.tokens) + 1)],
            dropped=[path for path in nodes if path not in alive],
            title=f"A beam of width {now['width']}, after step {len(beams)}",
            caption="Each number is the summed log-probability. × marks what the beam has dropped.",
        )
        roman = self.base.target.decode(best.tokens)
        return View(
            picture,
            f"{'Finished. The best' if self._beam_ended else 'The best so far'} is “{roman}” "
            f"({self.native(roman)}), with the score {number(best.log_prob)} / "
            f"{len(best.tokens)}^{ALPHA} = {number(best.score(ALPHA))}.",
        )
