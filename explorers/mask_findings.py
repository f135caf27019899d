"""What is wrong with a mask and its weights, in sentences that are computed from them."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from explorers.fitting import plural
from explorers.student import TOLERANCE, Student
from figures.heat import BLOCKING
from figures.svg import number


def is_blocked(mask: Tensor) -> Tensor:
    """A student's mask may block with a large finite number."""
    return mask <= BLOCKING


def wrong_masks(student: Student, masks: dict[str, Tensor]) -> str:
    """Name the functions whose masks are not the reference's, and any value that has no place."""
    wrong = [name for name in masks if name in student.differs]
    if not wrong:
        return ""
    said = f"Your {' and '.join(wrong)} {'is' if len(wrong) == 1 else 'are'} wrong"
    if wrong == ["decoder_mask"]:
        said += ", or a mask that it calls is"
    for name in wrong:
        if len(odd := masks[name][(masks[name] != 0) & ~masks[name].isneginf()]):
            value = odd[0].item()
            written = f"{value:.2g}".replace("-", "−") if abs(value) < 10 else number(value, 0)
            return f"{said}: a mask holds only 0 and −∞, not {written}."
    return f"{said}."


def too_much_blocked(cells: Tensor) -> str:
    count = int(cells.count_nonzero())
    return f"Too much is blocked: {plural(count, 'cell')} should be open." if count else ""


@dataclass
class Findings:
    """Every tensor is (query, key), or broadcasts to it. All but `weights` are booleans."""

    weights: Tensor
    blocked: Tensor
    future: Tensor
    padding: Tensor

    @cached_property
    def leaks(self) -> Tensor:
        """The cells that have weight, and must have none."""
        return (self.future | self.padding) & (self.weights > 0)

    @cached_property
    def overblocked(self) -> Tensor:
        """The cells that are blocked, though their queries should read them."""
        return self.blocked & ~(self.future | self.padding)

    def sentences(self) -> list[str]:
        """One for each kind of fault. With none, the mask and the weights are sound."""
        each = self._nan(), self._leak(), too_much_blocked(self.overblocked), self._sums()
        return [sentence for sentence in each if sentence]

    def _nan(self) -> str:
        rows = int(self.weights.sum(dim=-1).isnan().sum())
        return f"Weights are NaN in {plural(rows, 'row')}." if rows else ""

    def _leak(self) -> str:
        places = {"the future": self.future, "padding": self.padding}
        counts = {what: int((self.leaks & cells).count_nonzero()) for what, cells in places.items()}
        seen = [f"{what} in {plural(count, 'cell')}" for what, count in counts.items() if count]
        return f"Leak: weight falls on {', and on '.join(seen)} (flagged)." if seen else ""

    def _sums(self) -> str:
        is_off = (self.weights.sum(dim=-1) - 1).abs() > TOLERANCE
        rows = int((is_off & ~self.blocked.all(dim=-1)).sum())
        return f"Weights do not sum to 1 in {plural(rows, 'row')}." if rows else ""
