"""Subtracts a mean and changes the type, in one pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels.lanes import LANES, first, load, store, zeros
from onpolicy.models.kernels.tensors import Function, array, suits


def centre(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Three axes, less their mean along the middle one."""
    if suits(values):
        return Centre.run(values, dtype)
    return (values - values.mean(1, keepdim=True)).to(dtype)


class Centre(Function):
    """It is its own transpose."""

    @staticmethod
    def forward(context: Any, values: Tensor, dtype: torch.dtype) -> Tensor:
        result = torch.empty(values.shape, dtype=dtype)
        _centre(array(values), array(result))
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return Centre.forward(context, gradient, torch.float32), None


_PAIR = 2 * LANES


@lean_kernel
def _centre(values: np.ndarray, result: np.ndarray) -> None:
    count, rows, size = values.shape
    for matrix in range(count):
        for index in range(0, size, _PAIR):
            mask = first(size - index, _PAIR)
            sums = zeros(mask)
            for row in range(rows):
                sums += load(values[matrix, row], index, mask)
            mean = sums / rows
            for row in range(rows):
                centred = load(values[matrix, row], index, mask) - mean
                store(result[matrix, row], index, mask, centred)
