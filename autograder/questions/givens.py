"""All that a fragment reads, as the lines that a paper gives. It then runs on these alone."""

import builtins
import inspect
import math
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from fractions import Fraction
from random import Random
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

import reference
from autograder.questions.drawing import small_numbers
from autograder.questions.fragments import free_names
from autograder.questions.listing import Listing, wrapped
from autograder.questions.notation import write
from autograder.questions.question import MOST_GIVEN, WIDEST, NeverFit, Unfit
from autograder.questions.subject import Subject

KNOWN_MODULES = {"torch", "math", "itertools", "collections", "copy", "unicodedata"}
KNOWN_BUILT_INS = re.compile(
    "abs|all|any|bool|bytes|dict|divmod|enumerate|filter|float|int|isinstance|iter|len|list|map|"
    "max|min|next|range|reversed|round|slice|sorted|str|sum|tuple|zip|ValueError"
)
MOST_HELPERS = 2
MOST_NUMBERS = 24  # in one tensor
_DATA = Tensor | int | float | str | bytes | list | tuple | dict | set | ModuleType


class Givens:
    """`lines` say what `values` holds. `helpers` are the functions that it calls.

    A subclass says how a tensor and a layer are given.
    """

    is_small = True  # whether its inputs come from a small drawing
    preface = ""

    def __init__(
        self,
        reads: list[str],
        also: list[str],
        variables: dict[str, Any],
        subject: Subject,
        rng: Random,
    ) -> None:
        """`also` is what the code would read without its mistake."""
        self.values: dict[str, Any] = {}
        self.known: dict[str, Any] = {}  # what a reader needs no line for, such as `torch`
        self.helpers: list[Listing] = []
        self.texts: dict[str, str] = {}
        self._subject, self._rng = subject, rng
        self._found: dict[str, Any] = {}
        scope = ChainMap(variables, subject.scope, vars(reference), _USUAL)
        self._find(reads, scope)
        self.printed_helpers = list(self.helpers)
        self._find(also, scope)
        for path in list(self._found):
            if isinstance(self._found.get(path.rpartition(".")[0]), Tensor):
                del self._found[path]  # a dtype or a device, which the tensor itself has
        if any(other.startswith(f"{path}.") for path in self._found for other in self._found):
            raise NeverFit
        order = list(variables)
        for path in sorted(self._found, key=lambda p: _place(order, p.partition(".")[0])):
            self._give(path, self._found[path])
        self.lines = _packed(list(self.texts.values()))

    def _find(self, reads: list[str], scope: Mapping[str, Any]) -> None:
        for read in reads:
            path, *rest = read.split(".")
            if path not in scope:
                if hasattr(builtins, path) and not KNOWN_BUILT_INS.fullmatch(path):
                    raise NeverFit
                continue
            value = scope[path]
            while rest and not isinstance(value, _DATA | None) and not _is_known(value):
                path, value = f"{path}.{rest[0]}", getattr(value, rest.pop(0))
            if isinstance(value, Tensor) and rest in (["dtype"], ["device"]):
                self._found[f"{path}.{rest[0]}"] = getattr(value, rest[0])
            elif _is_known(value) and "." not in path:
                self.known[path] = value
            elif inspect.isfunction(value) and not self._stands_in_for(value):
                self._print_helper(path, value)
            else:
                self._found[path] = value

    def _print_helper(self, name: str, function: Any) -> None:
        if (helper := self._subject.helper(name, function)) is None:
            raise NeverFit
        if helper.listing not in self.helpers:
            self.helpers.append(helper.listing)
            if len(self.helpers) > MOST_HELPERS:
                raise NeverFit
            self._find(free_names([helper.listing.node]), helper.scope)

    def _stands_in_for(self, function: Any) -> bool:
        return False

    def _give(self, path: str, value: Any) -> None:
        if isinstance(value, Tensor):
            self._give_tensor(path, value)
        elif callable(value):
            self._give_layer(path, value)
        else:
            self._give_data(path, self._by_hand(path, value))

    def _give_tensor(self, path: str, tensor: Tensor) -> None:
        raise NotImplementedError

    def _give_layer(self, path: str, layer: Any) -> None:
        if not isinstance(layer, nn.Dropout):
            raise NeverFit
        self._give_code(path, "lambda x: x")

    def _give_data(self, path: str, value: Any) -> None:
        self.values[path], self.texts[path] = value, f"{path} = {write(value, as_code=True)}"

    def _give_code(self, path: str, code: str) -> None:
        value = eval(code, {"nn": nn, "tensor": torch.tensor, **self.values})
        self.values[path], self.texts[path] = value, f"{path} = {code}"

    def _by_hand(self, path: str, value: Any) -> Any:
        """A setting such as 0.999 becomes a half or a quarter, and a long dict a short one."""
        if isinstance(value, float) and path.endswith("eps"):
            return 0.0
        if isinstance(value, float) and 0 < value < 1 and Fraction(value).denominator > 4:
            return self._rng.choice([0.25, 0.5, 0.75])
        if type(value) is tuple:
            return tuple(self._by_hand(path, item) for item in value)
        if isinstance(value, dict) and (len(value) > 6 or Tensor in map(type, value.values())):
            atoms = [a for v in self._found.values() if not isinstance(v, dict) for a in _atoms(v)]
            if used := {k: v for k, v in value.items() if _is_used(k, v, atoms)}:
                return used
            if len(value) > 12:
                raise Unfit
        return value


class Shapes(Givens):
    """Only a tensor's shape is given, and a shape is asked for."""

    is_small = False

    def _give_tensor(self, path: str, tensor: Tensor) -> None:
        kind = "bool" if tensor.dtype == torch.bool else "int"
        kind = "float" if tensor.is_floating_point() else kind
        self.values[path] = tensor
        self.texts[path] = f"{path}: {kind} tensor of shape {tuple(tensor.shape)}"

    def _give_layer(self, path: str, layer: Any) -> None:
        if type(layer) is nn.Linear:
            self._give_code(path, f"nn.Linear({layer.in_features}, {layer.out_features})")
        elif type(layer) is nn.Embedding:
            self._give_code(path, f"nn.Embedding({layer.num_embeddings}, {layer.embedding_dim})")
        else:
            super()._give_layer(path, layer)


class Values(Givens):
    """Tensors are written out. Small whole numbers take the place of a run's long floats."""

    def _give_tensor(self, path: str, tensor: Tensor) -> None:
        self._give_data(path, self._whole(tensor))

    def _give_layer(self, path: str, layer: Any) -> None:
        if type(layer) is nn.Embedding:
            self._give_code(path, f"lambda ids: {write(self._whole(layer.weight), True)}[ids]")
        else:
            super()._give_layer(path, layer)

    def _by_hand(self, path: str, value: Any) -> Any:
        value = super()._by_hand(path, value)
        if type(value) is dict:
            return {k: self._whole(v) if isinstance(v, Tensor) else v for k, v in value.items()}
        return value

    def _whole(self, tensor: Tensor) -> Tensor:
        if tensor.is_floating_point() and not tensor.equal(tensor.round()):
            tensor = _like(tensor.detach(), self._rng)
        if not 0 < tensor.numel() <= MOST_NUMBERS:
            raise Unfit
        return tensor.detach()


class Wiring(Givens):
    """Each tensor is one number and each layer a sum, so only the connections are left."""

    preface = "Here each tensor is one number, and each layer is the small function given. "

    def __init__(self, *arguments: Any) -> None:
        self._layers = 0
        super().__init__(*arguments)
        if not self._layers:
            raise NeverFit

    def _stands_in_for(self, function: Any) -> bool:
        """A function of the course that is handed a layer is as hard to follow as a layer."""
        taken = getattr(_in_the_course(function), "__annotations__", {}).values()
        return any(isinstance(kind, type) and issubclass(kind, nn.Module) for kind in taken)

    def _give_tensor(self, path: str, tensor: Tensor) -> None:
        taken = [value for value in self.values.values() if isinstance(value, int)]
        self._give_data(path, self._rng.choice([n for n in range(1, 13) if n not in taken] or [1]))

    def _give_layer(self, path: str, layer: Any) -> None:
        if isinstance(layer, nn.ModuleList):
            names = [f"f{index}" for index in range(len(layer))]
            for name, each in zip(names, layer, strict=True):
                self._give_layer(name, each)
            self._give_code(path, f"[{', '.join(names)}]")
        else:
            self._layers += 1
            self._give_code(path, self._small_function(layer))

    def _small_function(self, layer: Any) -> str:
        rng, function = self._rng, _in_the_course(layer)
        if function is None:
            if not (type(layer) in (nn.Linear, nn.Dropout, nn.Embedding) or _is_known(layer)):
                raise NeverFit
            term, sign = rng.choice(["a", "2*a", "3*a"]), rng.choice("+-")
            return f"lambda a: {term} {sign} {rng.randint(1, 9)}"
        signature = inspect.signature(function)
        taken = [each for each in signature.parameters.values() if each.name != "self"]
        terms = [each.name for each in taken if "Tensor" in str(each.annotation)]
        if not terms:
            raise NeverFit
        doubled = rng.randrange(len(terms))
        terms[doubled] = f"{rng.choice('223')}*{terms[doubled]}"
        terms += [str(rng.randint(1, 9))] * (len(terms) == 1)
        signs = rng.sample("+-" * len(terms), len(terms) - 1) if len(terms) != 3 else ["+", "-"]
        total = terms[0] + "".join(f" {s} {t}" for s, t in zip(signs, terms[1:], strict=True))
        defaults = ["=0" if "Tensor" in str(each.annotation) else "=None" for each in taken]
        pairs = zip(taken, defaults, strict=True)
        names = ", ".join(p.name + text * (p.default is not p.empty) for p, text in pairs)
        is_a_pair = str(signature.return_annotation).startswith("tuple")
        return f"lambda {names}: {f'({total}, 0)' if is_a_pair else total}"


_USUAL = {"math": math, "torch": torch, "nn": nn}  # which a known mistake may use


def _like(tensor: Tensor, rng: Random) -> Tensor:
    """Small numbers in the same order of size. Probabilities become sixteenths that sum to one."""
    if tensor.numel() > MOST_NUMBERS:  # such as a model's logits
        sizes = [size if size <= 4 else 3 if size % 3 == 0 else 4 for size in tensor.shape]
        tensor = tensor[tuple(slice(size) for size in sizes)]
    if tensor.numel() > MOST_NUMBERS or tensor.dim() == 0:
        raise Unfit
    is_positive = bool((tensor >= 0).all())
    numbers = small_numbers(tuple(tensor.shape), rng, is_positive)
    if is_positive and tensor.sum(-1).allclose(torch.ones(())):
        numbers = numbers.sort().values.masked_fill(tensor.sort().values == 0, 0)
        numbers = (16 * numbers / numbers.sum(-1, keepdim=True)).floor()
        numbers[..., -1] += 16 - numbers.sum(-1)
        numbers /= 16
    ranks = tensor.argsort(stable=True).argsort()
    return numbers.sort().values.gather(-1, ranks).where(~tensor.isinf(), tensor)


def _in_the_course(layer: Any) -> Any:
    """The reference's function, or `forward`, of the same name: it has annotations."""
    if isinstance(layer, nn.Module):
        known = (getattr(reference, kind.__name__, None) for kind in type(layer).__mro__)
        return next((kind.forward for kind in known if kind), None)
    return getattr(reference, layer.__name__, None) if inspect.isfunction(layer) else None


def _is_known(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in KNOWN_MODULES
    is_a_routine = isinstance(value, type) or inspect.isbuiltin(value) or inspect.isfunction(value)
    return is_a_routine and str(value.__module__).partition(".")[0] in KNOWN_MODULES


def _place(order: list[str], name: str) -> int:
    return order.index(name) if name in order else len(order)


def _atoms(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        yield from (atom for item in value for atom in _atoms(item))
    elif isinstance(value, int | str | bytes):
        yield value


def _is_used(key: Any, value: Any, atoms: list[Any]) -> bool:
    """Whether a dict's entry has to do with the other inputs."""
    if isinstance(key, str):
        return key in atoms or (isinstance(value, int) and value in atoms)
    texts = [a.encode() if isinstance(a, str) else a for a in atoms if not isinstance(a, int)]
    return b"".join(_atoms(key)) in b"".join(texts)


def _packed(texts: list[str]) -> list[str]:
    """A line for each, or else the short ones side by side."""
    lines = [part for text in texts for part in wrapped(text)]
    if len(lines) > MOST_GIVEN:
        lines = [part for text in texts if len(text) > 24 for part in wrapped(text)]
        short: list[str] = []
        for text in (text for text in texts if len(text) <= 24):
            fits = short and len(short[-1]) + len(text) + 3 <= WIDEST
            short += [f"{short.pop()};  {text}" if fits else text]
        lines += short
    if not 0 < len(lines) <= MOST_GIVEN or sum(map(len, lines)) > 5 * WIDEST:
        raise Unfit
    return lines
