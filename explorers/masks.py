"""Scores + mask -> softmax -> output, with every cell of the mask under the hand."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from explorers.controls import Choice, Control, Slider
from explorers.explorer import Explorer, View
from explorers.fitting import note_of, plural
from explorers.mask_findings import Findings, is_blocked, wrong_masks
from explorers.mask_panels import MaskPanels
from explorers.student import Student

WORDS = ["<start>", "hum", "dost", "hain", "aur", "saath", "rahte", "hain"]
LENGTHS = [2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256, 512]
PRESETS = {"causal": "causal", "padding": "padding", "both": "both"}
KINDS = {"none": "none", "zeros": "zeros", "large": "−1e9", "-inf": "−inf"}
LARGE = -1e9
PAD_ID = 0


def explore_masks(
    causal_mask: Callable[..., Tensor] | None = None,
    padding_mask: Callable[..., Tensor] | None = None,
    masked_softmax: Callable[..., Tensor] | None = None,
    *,
    length: int = 4,
    padding: int = 0,
    preset: str = "both",
    kind: str = "-inf",
) -> Explorer:
    """Block and open cells, and watch the weights.

    `preset` is "causal", "padding" or "both"; `kind` is "none", "zeros", "large" or "-inf".
    """
    pieces = Student(
        causal_mask=causal_mask, padding_mask=padding_mask, masked_softmax=masked_softmax
    )
    softmax = "plain" if masked_softmax is None else "masked"
    start = {"length": length, "padding": padding, "preset": preset, "kind": kind}
    return MaskExplorer(pieces, **start, softmax=softmax, flipped=set(), cell=None)


@cache
def example_scores() -> Tensor:
    """Made-up scores from -1 to 3, in tenths. A shorter sentence gets the top left corner."""
    i, j = torch.arange(LENGTHS[-1])[:, None], torch.arange(LENGTHS[-1])
    return ((7 * i * i + 17 * j + 11 * i * j + 5 * j * j + 30) % 41 - 10) / 10


class MaskExplorer(Explorer):
    name = "masks"

    def controls(self) -> list[Control]:
        return [
            Slider("length", "Length", LENGTHS),
            Slider("padding", "Padding", range(self.settings["length"])),
            Choice("preset", "Mask", PRESETS),
            Choice("kind", "Block with", KINDS),
            Choice("softmax", "Softmax", {"plain": "plain", "masked": "masked"}),
        ]

    def changed(self, name: str) -> None:
        now = self.settings
        if name in ("length", "padding", "preset"):
            now.update(flipped=set(), cell=None, padding=min(now["padding"], now["length"] - 1))

    def point(self, name: str, *place: str) -> None:
        query, key = map(int, place)
        if max(query, key) < self.settings["length"]:
            self.settings["cell"] = (query, key)

    def pick(self, name: str, *place: str) -> None:
        now = self.settings
        self.point(name, *place)
        # With no mask on the screen, a flip could not be seen.
        if now["cell"] == tuple(map(int, place)) and now["kind"] != "none":
            now["flipped"] ^= {now["cell"]}

    def draw(self) -> View:
        length, padding, kind = (self.settings[name] for name in ("length", "padding", "kind"))
        ids = torch.tensor([[1] * (length - padding) + [PAD_ID] * padding])
        scores, parts = example_scores()[:length, :length], self._parts(ids)
        mask = self._as_chosen(sum(parts.values(), torch.zeros(length, length)))
        multiplies = kind == "zeros"  # the tempting mistake: multiply the unwanted scores away
        total = scores * mask if multiplies else scores + mask
        if self.settings["softmax"] == "plain":
            weights = self.student.call("softmax", total, -1)
        elif multiplies:
            weights = self.student.call("masked_softmax", total, torch.zeros_like(mask))
        else:
            weights = self.student.call("masked_softmax", scores, mask)

        future = torch.arange(length) > torch.arange(length)[:, None]  # (query, key)
        blocked = mask == 0 if multiplies else is_blocked(mask)
        found = Findings(weights, blocked, future, ids == PAD_ID)
        wrong_cells = found.overblocked
        for name in parts.keys() & self.student.differs.keys():
            wrong_cells = wrong_cells | self.student.differs[name].reshape(-1, length)
        # What a softmax should make of NaN or +inf in its mask is not laid down.
        is_fair = "masked_softmax" in self.student.differs and bool((total < math.inf).all())
        wrong_weights = self.student.differs["masked_softmax"] if is_fair else None
        panels = MaskPanels(
            {"scores": scores, "mask": mask, "sum": total, "weights": weights},
            {
                "mask": wrong_cells,
                "weights": found.leaks if wrong_weights is None else found.leaks | wrong_weights,
            },
            self._words(),
            multiplies,
            self.settings["cell"],
            self._flipped(),
        )
        return View(panels.picture(), self._note(parts, mask, found, wrong_weights))

    def _parts(self, ids: Tensor) -> dict[str, Tensor]:
        """The masks of the preset, each from the student's function."""
        preset, parts = self.settings["preset"], {}
        if self.settings["kind"] != "none":
            if preset != "padding":
                parts["causal_mask"] = self.student.call("causal_mask", ids.size(1))
            if preset != "causal":  # (1, 1, 1, key) -> (1, key)
                parts["padding_mask"] = self.student.call("padding_mask", ids, PAD_ID)[0, 0]
        return parts

    def _as_chosen(self, mask: Tensor) -> Tensor:
        """The mask in the chosen numbers, with the clicked cells turned over.

        A student's value that neither opens nor blocks stays as it is, to be seen.
        """
        kind, opens, blocks = self.settings["kind"], 0.0, -math.inf
        if kind == "zeros":
            blocked, opens, blocks = is_blocked(mask), 1.0, 0.0
            is_additive = (blocked | (mask == 0)).all()
            mask = (~blocked).float() if is_additive else mask.masked_fill(blocked, 0)
        elif kind == "large":
            mask, blocks = mask.clamp(min=LARGE), LARGE
        for cell in self._flipped():
            was_blocked = mask[cell] == 0 if kind == "zeros" else is_blocked(mask[cell])
            mask[cell] = opens if was_blocked else blocks
        return mask

    def _flipped(self) -> list[tuple[int, int]]:
        return [] if self.settings["kind"] == "none" else sorted(self.settings["flipped"])

    def _words(self) -> list[str]:
        length, padding = self.settings["length"], self.settings["padding"]
        words = WORDS if length <= len(WORDS) else [str(index) for index in range(length)]
        return words[: length - padding] + ["<pad>"] * padding

    def _note(
        self, parts: dict[str, Tensor], mask: Tensor, found: Findings, wrong_weights: Tensor | None
    ) -> str:
        kind, blame = self.settings["kind"], [wrong_masks(self.student, parts)]
        if wrong_weights is not None:
            cells = plural(int(wrong_weights.count_nonzero()), "cell")
            blame.append(f"Your masked_softmax differs from the reference in {cells}.")
        faults = [self._empty_row(mask, found), *found.sentences()]
        if not any(blame + faults):
            sound = "No leak: no weight falls on the future or on padding, and the rest is open."
            return note_of(self.student, sound, "Click a cell to flip it.")
        reasons = []
        if flipped := self._flipped():
            reasons.append(f"You flipped {plural(len(flipped), 'cell')}.")
        if kind == "zeros" and (found.leaks & found.blocked).any():
            reasons.append("A score of 0 still gets weight, since exp(0) = 1.")
        if kind == "none":
            reasons.append("There is no mask, so there are no cells to flip.")
        return note_of(self.student, *blame, *faults, *reasons)

    def _empty_row(self, mask: Tensor, found: Findings) -> str:
        """What became of the first row in which every key is blocked."""
        rows = found.blocked.all(dim=-1).nonzero().flatten().tolist()
        if not rows or self.settings["kind"] == "zeros":
            return ""
        start, weights = f"Row “{self._words()[rows[0]]}” is wholly blocked", found.weights[rows[0]]
        if weights.isnan().any():
            if self.settings["softmax"] == "plain":
                advice = "" if self.student.differs else " Try the masked softmax."
                return f"{start}, so softmax divides 0 by 0.{advice}"
            return f"{start}, and gets NaN, not zeros."
        if not weights.any():
            return f"{start}, and masked_softmax gives it zeros."
        if mask[rows[0]].isfinite().any():
            return f"{start}, but a finite number cannot take its weight away."
        return f"{start}, but its weights are not zeros."
