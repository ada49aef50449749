"""Small linear maps, one for each group."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels.dispatch import HAS_AVX, Kernel, are_float32, array
from onpolicy.models.kernels.lanes import LANES, first, inline, load, store
from onpolicy.models.kernels.matrices import MAX_SIDE, multiply_onto, padded, transpose

ROWS = 72  # This many rows of the batch are taken at a time, so that they stay in the cache.
_FOUR = 4 * LANES


class GroupLinear(Kernel):
    written_for = "fa657741"

    def suits(self, *arguments: Any) -> bool:
        inputs, weight, bias, dtype = arguments
        return (
            HAS_AVX
            and are_float32(inputs, weight, bias)
            and dtype in (None, torch.bfloat16)
            and weight.dim() == 3
            and inputs.shape[1:] == weight.shape[::2]
            and (bias is None or bias.shape == weight.shape[:2])
            and max(weight.shape[1:]) <= MAX_SIDE
        )

    def forward(self, *arguments: Any) -> tuple[Tensor]:
        inputs, weight, bias, dtype = arguments
        groups, outputs, _ = weight.shape
        result = torch.empty(inputs.shape[0], groups, outputs)
        biases = np.empty((groups, 0, outputs), np.float32) if bias is None else array(bias)
        terms = array(inputs), array(weight), biases.reshape(groups, -1, outputs)
        _forward(*terms, room_to_transpose(weight), result.numpy(), dtype is not None)
        return (result,)

    def backward(self, arguments: Any, kept: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, bias, dtype = arguments
        results = (
            torch.empty(inputs.shape),
            torch.zeros(weight.shape),
            torch.zeros(weight.shape[:2]),
        )
        terms = array(inputs), array(weight), None
        _backward(terms, array(gradient), tuple(map(array, results)), dtype is not None)
        return results[: 2 if bias is None else 3]


def room_to_transpose(weight: Tensor) -> np.ndarray:
    """Makes room for one group's transposed weight. Unlike numpy, torch aligns it."""
    return torch.empty(padded(weight.shape[2]), padded(weight.shape[1])).numpy()


@lean_kernel
def _forward(
    inputs: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    transposed: np.ndarray,
    result: np.ndarray,
    bf16: bool,
) -> None:
    for group in range(len(weight)):
        transpose(weight[group], transposed)
        for start in range(0, len(inputs), ROWS):
            rows = slice(start, start + ROWS)
            multiply_onto(bias[group], inputs[rows, group], transposed, result[rows, group], bf16)


@lean_kernel
def _backward(terms: Any, gradient: np.ndarray, results: Any, bf16: bool) -> None:
    batch, groups, _ = gradient.shape
    for start in range(0, batch, ROWS):
        for group in range(groups):
            add_gradients(terms, group, start, gradient[start : start + ROWS, group], results, bf16)


@inline
def add_gradients(
    terms: Any, group: int, start: int, outer: np.ndarray, results: Any, bf16: bool
) -> None:
    """Adds to the gradients of the inputs, the weight and the bias.

    `outer` is the gradient of one group's outputs, from row `start` on.
    """
    (inputs, weight, _), (to_inputs, to_weight, to_bias) = terms, results
    rows, own = slice(start, start + len(outer)), group % inputs.shape[1]
    base = to_inputs[rows, own][: len(outer) * (own < group)]  # The first group overwrites.
    multiply_onto(base, outer, weight[group], to_inputs[rows, own], bf16)
    multiply_onto(to_weight[group], outer.T, inputs[rows, own], to_weight[group], bf16)
    for column in range(0, outer.shape[1], _FOUR):
        mask = first(outer.shape[1] - column, _FOUR)
        sums = load(to_bias[group], column, mask)
        for row in range(len(outer)):
            sums += load(outer[row], column, mask)
        store(to_bias[group], column, mask, sums)
