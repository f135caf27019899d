"""Windows, packing and left padding on a trained model, with every cell of the mask to click."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

import reference
from decoder_models import language
from decoder_models.language import LanguageModel
from explorers import arrangements
from explorers.arrangements import Arrangement
from explorers.controls import Choice, Control, Slider, Text, counted
from explorers.explorer import Explorer, NothingToShow, View
from explorers.fitting import note_of, plural
from explorers.mask_findings import is_blocked, too_much_blocked, wrong_masks
from explorers.masks_today_panels import Panels
from explorers.student import TOLERANCE, Student, differences, explain, quietly
from figures.spelling import spelt_id
from figures.svg import number

PIECES = {"window": "sliding_window_mask", "packed": "pack_documents", "left": "left_pad"}
VIEWS = {"window": "window", "packed": "packing", "left": "left padding"}
MODELS = {"stories-gpt": "GPT", "stories-llama": "Llama"}
MASKINGS = {"made": "as made", "causal": "only causal", "none": "none"}
COUNTINGS = {"made": "as made", "columns": "0, 1, 2, …"}
WINDOW = Slider("window", "Window", range(1, 17))
MOST_TOKENS = 96

shipped = cache(language.load)


def explore_masks_today(
    sliding_window_mask: Callable[..., Tensor] | None = None,
    pack_documents: Callable[..., tuple[Tensor, Tensor, Tensor]] | None = None,
    left_pad: Callable[..., tuple[Tensor, Tensor, Tensor]] | None = None,
    *,
    view: str | None = None,
    model: str | LanguageModel = "stories-gpt",
    first: str = "Once there was a shy fox",
    second: str = "A kind owl",
    window: int = 3,
) -> Explorer:
    """Cause a leak, and see what it does to each text's loss and logits.

    `view` is "window", "packed" or "left"; without it, that of the first function that is given.
    `model` is "stories-gpt", "stories-llama", or what `language.load` returns.
    """
    given = dict(zip(PIECES, (sliding_window_mask, pack_documents, left_pad), strict=True))
    if not isinstance(model, str | LanguageModel):
        raise ValueError(f"model is a name or a LanguageModel, not {type(model).__name__}.")
    return MasksTodayExplorer(
        Student(**{PIECES[name]: piece for name, piece in given.items()}),
        None if isinstance(model, str) else model,
        view=view or next((name for name, piece in given.items() if piece), "window"),
        model=model if isinstance(model, str) else "own",
        first=Text("first", "").checked(first),
        second=Text("second", "").checked(second),
        window=WINDOW.checked(window),
    )


class MasksTodayExplorer(Explorer):
    name = "masks_today"

    def __init__(self, student: Student, own: LanguageModel | None, **settings: Any) -> None:
        self.own = own
        self.models = Choice("model", "Model", MODELS | ({"own": "yours"} if own else {}), True)
        self.models.checked(settings["model"])
        start = {"past": 0, "masking": "made", "counting": "made", "layer": 0, "head": 0}
        super().__init__(student, **settings, **start, flipped=set(), cell=None)

    @property
    def loaded(self) -> LanguageModel:
        name = self.settings["model"]
        return self.own if self.own and name == "own" else shipped(name)

    def controls(self) -> list[Control]:
        config = self.loaded.model.config
        of_view: list[Control] = [WINDOW, Slider("past", "Past", range(16))]
        if self.settings["view"] != "window":
            of_view = [Text("second", "Text 2"), Choice("counting", "Positions", COUNTINGS, True)]
        return [
            Choice("view", "View", VIEWS, menu=True),
            Text("first", "Text 1"),
            *of_view,
            Choice("masking", "Mask", MASKINGS, menu=True),
            self.models,
            replace(counted("layer", "Layer", config.layers), menu=True),
            replace(counted("head", "Head", config.heads), menu=True),
        ]

    def changed(self, name: str) -> None:
        now, config = self.settings, self.loaded.model.config
        now.update(layer=min(now["layer"], config.layers - 1))
        now.update(head=min(now["head"], config.heads - 1))
        if name in ("view", "first", "second", "window", "masking") or (
            name == "model" and self.own
        ):
            now.update(flipped=set(), cell=None)

    def point(self, name: str, *place: str) -> None:
        query, key = map(int, place)
        if max(query, key) >= self._arranged(arrangements.call_reference).ids.size(1):
            raise IndexError("The last change took this cell away.")
        self.settings["cell"] = (query, key)

    def pick(self, name: str, *place: str) -> None:
        self.point(name, *place)
        self.settings["flipped"] ^= {self.settings["cell"]}

    def draw(self) -> View:
        right, made = map(self._arranged, (arrangements.call_reference, self.student.call))
        used, row = self._as_chosen(made), right.row
        logits, weights = self._run(used)
        losses = self._losses(logits, right)
        moved = [not gap <= TOLERANCE for gap in losses["logit gap"]]  # NaN has moved too

        mask, should_block = used.mask[row, 0], is_blocked(right.mask[row, 0])
        places = self._places(right)
        opened = {where: cells & ~is_blocked(mask) for where, cells in places.items()}
        leaks = torch.stack(list(opened.values())).any(dim=0)  # (query, key)
        overblocked = is_blocked(mask) & ~should_block
        wrong_cells = leaks | overblocked
        if self.settings["masking"] == "made":
            wrong_cells |= made.mask[row, 0] != right.mask[row, 0]
        misplaced = (used.positions != right.positions)[row, :, None]  # (time, 1)
        panels = Panels(
            {"positions": used.positions[row, :, None], "mask": mask, "weights": weights},
            {"positions": misplaced, "mask": wrong_cells, "weights": leaks & (weights > 0)},
            self._words(used, right),
            [*self.settings["flipped"], *filter(None, [self.settings["cell"]])],
            losses,
            moved,
        )
        blame = self._blame(made, right)
        if not made.ids.equal(right.ids):  # nothing is where the other findings expect it
            return View(panels.picture(), note_of(self.student, blame, self._effect(losses, moved)))
        faults = [
            self._empty_row(mask, panels.words) or too_much_blocked(overblocked),
            self._leak(opened),
            self._misplaced(used, right),
        ]
        sound = "" if blame or any(faults) else "No leak."
        advice = "Click a cell to flip it." if sound else ""
        if misplaced.any() and not any(moved) and self.loaded.kind == "llama":
            advice = "RoPE uses only the distances between positions."
        note = note_of(self.student, blame, sound, *faults, self._effect(losses, moved), advice)
        return View(panels.picture(), note)

    def _texts(self) -> list[list[int]]:
        names = ["first"] if self.settings["view"] == "window" else ["first", "second"]
        try:
            texts = [self.loaded.encode(self.settings[name]) for name in names]
        except ValueError as error:
            raise NothingToShow(str(error)) from error
        count, most = sum(map(len, texts)), min(MOST_TOKENS, self.loaded.context)
        if min(map(len, texts)) < 2:
            raise NothingToShow("A text needs at least two tokens to have a loss. Type some more.")
        if count > most:
            raise NothingToShow(f"That is {count} tokens, and at most {most} fit. Type less.")
        return texts

    def _arranged(self, call: arrangements.Call) -> Arrangement:
        now, texts = self.settings, self._texts()
        if now["view"] == "window":
            past = min(now["past"], len(texts[0]) - 1)
            return arrangements.windowed(call, texts[0], now["window"], past)
        if now["view"] == "packed":
            return arrangements.packed(call, texts)
        return arrangements.left_padded(call, texts, pad_id=[*self.loaded.stop_ids, 0][0])

    def _as_chosen(self, made: Arrangement) -> Arrangement:
        """With the mask and the positions that the controls ask for, and the clicked cells."""
        now, time = self.settings, made.ids.size(1)
        masks = {"causal": reference.causal_mask(time), "none": torch.zeros(time, time)}
        mask = masks.get(now["masking"], made.mask).expand_as(made.mask).clone()
        for cell in now["flipped"]:
            mask[made.row, 0][cell] = 0 if is_blocked(mask[made.row, 0][cell]) else -math.inf
        columns = torch.arange(time).expand_as(made.ids)
        positions = made.positions if now["counting"] == "made" else columns
        return replace(made, positions=positions, mask=mask)

    def _run(self, used: Arrangement) -> tuple[Tensor, Tensor]:
        """The logits, and the chosen head's weights in the row that is drawn."""
        model, seen = self.loaded.model, []
        ids = self._within(used.ids, model.config.vocab_size, "an id")
        positions = used.positions
        if self.loaded.kind == "gpt":  # RoPE has no table, and takes any position
            positions = self._within(positions, model.config.context, "a position")
        attention = model.blocks[self.settings["layer"]].attention
        with attention.register_forward_hook(lambda _, __, result: seen.append(result[1])):
            logits = self._logits(ids, positions, used.mask.to(next(model.parameters())))
        return logits, seen[0][used.row, self.settings["head"]].float().cpu()

    def _logits(self, *inputs: Tensor) -> Tensor:
        try:
            with quietly():
                logits = self.loaded.model(*(each.to(self.loaded.device) for each in inputs))
        except Exception as error:  # it may be built from a student's classes
            self.student.report(f"The model {explain(error)}")
            raise NothingToShow("The model failed. Choose another one.") from error
        return logits.float().cpu()  # (batch, time, vocab)

    def _within(self, indices: Tensor, rows: int, what: str) -> Tensor:
        inside = indices.clamp(0, rows - 1)
        if not inside.equal(indices):
            self.student.report(
                f"Your {PIECES[self.settings['view']]} gave {what} outside the model's table of "
                f"{rows:,} rows, which is an error. Here the nearest row is used."
            )
        return inside

    def _losses(self, logits: Tensor, right: Arrangement) -> dict[str, list[float]]:
        """Each text's loss here and alone, and the largest error in its logits."""
        columns = []
        for text, (row, start) in zip(self._texts(), right.starts, strict=True):
            ids, here = torch.tensor(text), logits[row, start : start + len(text)]
            runs = {"loss here": here, "loss alone": self._logits(ids[None])[0]}
            if self.settings["view"] == "window":  # a right window changes the logits too
                runs = {"loss here": here, "right window": self._run(right)[0][0]} | runs
            column = {name: F.cross_entropy(run[:-1], ids[1:]).item() for name, run in runs.items()}
            expected = runs.get("right window", runs["loss alone"])
            columns.append(column | {"logit gap": (here - expected).abs().max().item()})
        return {name: [column[name] for column in columns] for name in columns[0]}

    def _places(self, right: Arrangement) -> dict[str, Tensor]:
        """The (query, key) cells that would leak, by kind. Nothing reads what a pad sees."""
        columns = torch.arange(right.ids.size(1))
        cells = is_blocked(right.mask[right.row, 0]) & (columns[:, None] >= right.pads)
        future = columns > columns[:, None]
        kinds = {"window": "past the window", "packed": "into another document"}
        kind = kinds.get(self.settings["view"], "onto padding")
        return {kind: cells & ~future, "into the future": cells & future}

    def _words(self, used: Arrangement, right: Arrangement) -> list[str]:
        ids = used.ids[right.row].clamp(0, self.loaded.model.config.vocab_size - 1).tolist()
        words = [spelt_id(self.loaded.tokenizer, each) for each in ids]
        pad_id = int(right.ids[right.row, 0])
        return [
            "<pad>" if column < right.pads and ids[column] == pad_id else word
            for column, word in enumerate(words)
        ]

    def _blame(self, made: Arrangement, right: Arrangement) -> str:
        name, parts = PIECES[self.settings["view"]], ("ids", "positions", "mask")
        wrong = [p for p in parts if differences(getattr(made, p), getattr(right, p)) is not None]
        if wrong in ([], ["mask"]):
            return wrong_masks(self.student, {name: made.mask})
        return f"Your {name} gives wrong {' and '.join(wrong).replace('mask', 'a wrong mask')}."

    def _empty_row(self, mask: Tensor, words: list[str]) -> str:
        rows = mask.isneginf().all(dim=-1).nonzero().flatten().tolist()
        return f"Row “{words[rows[0]]}” is wholly blocked, so softmax gives NaN." if rows else ""

    def _leak(self, opened: dict[str, Tensor]) -> str:
        counts = {where: int(cells.sum()) for where, cells in opened.items()}
        seen = [f"{where} in {plural(count, 'cell')}" for where, count in counts.items() if count]
        return f"Leak: {', and '.join(seen)} (flagged)." if seen else ""

    def _misplaced(self, used: Arrangement, right: Arrangement) -> str:
        count = int((used.positions != right.positions)[right.row].sum())
        return f"The position is wrong for {plural(count, 'token')}." if count else ""

    def _effect(self, losses: dict[str, list[float]], moved: list[bool]) -> str:
        """What became of the last text whose logits moved."""
        is_window = self.settings["view"] == "window"
        if not any(moved):
            if is_window:
                return "The logits are those of the right window."
            return "Each text gets the logits that it gets alone."
        text = max(index for index, has_moved in enumerate(moved) if has_moved)
        here, gap = losses["loss here"][text], losses["logit gap"][text]
        if math.isnan(gap):
            return f"Text {text + 1} gets NaN in its logits."
        expected = losses["right window" if is_window else "loss alone"][text]
        return (
            f"Text {text + 1}: a logit moves by {number(gap, 3)}, and the loss is "
            f"{number(here, 3)} against {number(expected, 3)}."
        )
