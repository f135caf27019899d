"""A linear map for decoding, where a fixed matrix meets a few rows at a time, again and again."""

import math
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

# oneDNN ships inside PyTorch. A call costs more than `addmm`'s, but it can keep a matrix packed.
ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
WORTH_PACKING = 2**22  # multiplications in one product
WORTH_SHARING = 2**18  # numbers in a matrix


class Affine(NamedTuple):
    weight: Tensor
    bias: Tensor


class Linear:
    """Maps (rows, inputs) to (rows, outputs). Each layout of the matrix is made when first used."""

    def __init__(self, affine: Affine) -> None:
        self.weight, self.bias = affine
        size = self.weight.numel()
        packable = ONEDNN and self.weight.is_cpu and self.weight.dtype == torch.float32
        self.many = WORTH_PACKING / size if packable else float("inf")
        self.count = math.gcd(len(self.bias), torch.get_num_threads())  # of parts
        self.large = self.weight.is_cpu and size >= WORTH_SHARING

    @cached_property
    def matrix(self) -> Tensor:
        return self.weight.t().contiguous()  # (inputs, outputs)

    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, 32)

    @cached_property
    def parts(self) -> tuple[Tensor, Tensor]:
        matrices = self.weight.unflatten(0, (self.count, -1)).mT.contiguous()
        return self.bias.view(self.count, 1, -1), matrices

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.shape[0]
        if rows == 1 and self.large:  # one thread cannot read it fast enough: give each a part
            bias, matrices = self.parts
            return torch.baddbmm(bias, x.expand(self.count, 1, -1), matrices).view(1, -1)
        if rows >= self.many:
            return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return torch.addmm(self.bias, x, self.matrix)
