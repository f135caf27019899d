"""Linear layers for decoding, where the time goes on reading each matrix from memory."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


class Matrix:
    """Layers that read the same input, as one product.

    Their parameters become views of the joined matrix, so that the model is in memory only once.
    """

    def __init__(self, *layers: Any) -> None:
        self.weight = joined([layer.weight for layer in layers])  # (outputs, inputs)
        self.inputs = self.weight.size(1)
        self.bias = None if layers[0].bias is None else joined([layer.bias for layer in layers])
        # A product with one row runs on one thread, which cannot read at the memory's full speed.
        # As a batch of parts, each thread gets one.
        self.count = torch.get_num_threads() if self.weight.is_cpu else 1
        even = len(self.weight) - len(self.weight) % self.count
        self.parts = self.weight[:even].view(self.count, -1, self.inputs).mT
        self.rest = self.weight[even:] if even < len(self.weight) else None

    def __call__(self, x: Tensor) -> Tensor:
        if x.size(0) > 1 or self.count == 1:
            return F.linear(x, self.weight, self.bias)
        y = torch.bmm(x.expand(self.count, 1, -1), self.parts).view(1, -1)
        if self.rest is not None:
            y = torch.cat([y, F.linear(x, self.rest)], dim=1)
        return y if self.bias is None else y.add_(self.bias)


class Int8Matrix(Matrix):
    """Each row as whole numbers from -127 to 127 and one scale: a quarter of the bytes to read."""

    def __init__(self, *layers: Any) -> None:
        super().__init__(*layers)
        scales = self.weight.abs().amax(dim=1).clamp(min=1e-12) / 127  # (outputs,)
        self.scales = scales.bfloat16()
        self.whole = (self.weight / self.scales[:, None]).round_().clamp_(-127, 127).to(torch.int8)

    def __call__(self, x: Tensor) -> Tensor:
        y = torch.ops.aten._weight_int8pack_mm(x.bfloat16(), self.whole, self.scales).float()
        return y if self.bias is None else y.add_(self.bias)


def joined(parameters: list[Tensor]) -> Tensor:
    if len(parameters) == 1:
        return parameters[0].detach()
    with torch.inference_mode(False):  # the model may still be trained afterwards
        whole = torch.cat([parameter.detach() for parameter in parameters])
        for parameter, part in zip(
            parameters, whole.split([len(x) for x in parameters]), strict=True
        ):
            parameter.data = part
    return whole
