"""Small linear maps, one for each group."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels.lanes import LANES, first, inline, load, store
from onpolicy.models.kernels.matrices import (
    MAX_SIDE,
    multiply_onto,
    padded,
    transpose,
)
from onpolicy.models.kernels.tensors import Function, array, suits

ROWS = 72  # of the batch at a time, which stay in the cache
_FOUR = 4 * LANES
_NO_BIAS = torch.empty(0)


def group_linear(
    inputs: Tensor, weight: Tensor, bias: Tensor | None = None, dtype: torch.dtype = torch.float32
) -> Tensor:
    """`[..., in]` to `[..., out]` in float32, by `weight[group, out, in]` and a flat bias.

    The inputs' rows take turns among the groups, so their last axis but one is usually the group.
    The products' factors are rounded to `dtype`.
    """
    groups, outputs, width = weight.shape
    if inputs.shape[-1] != width or inputs.numel() % (groups * width):
        raise ValueError(f"Inputs {list(inputs.shape)} do not match weights {list(weight.shape)}.")
    if takes(inputs, outputs):
        bf16 = dtype != torch.float32
        return Linear.run(inputs, weight, _NO_BIAS if bias is None else bias, bf16)
    factors, weight = inputs.reshape(-1, groups, width).to(dtype), weight.to(dtype)
    if groups == 1:
        result = factors @ weight.squeeze(0).T
    else:
        result = torch.einsum("bgi,goi->bgo", factors, weight)
    result = result.float() if bias is None else result + bias.view(groups, outputs)
    return result.reshape(*inputs.shape[:-1], outputs)


def takes(inputs: Tensor, outputs: int) -> bool:
    """Whether `group_linear` uses the kernel, whose weights must be float32."""
    return suits(inputs) and max(inputs.shape[-1], outputs) <= MAX_SIDE


def room_to_turn(weight: np.ndarray) -> np.ndarray:
    """For one group's transposed weight. Unlike numpy, torch aligns it."""
    return torch.empty(padded(weight.shape[2]), padded(weight.shape[1])).numpy()


class Linear(Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, bf16: bool) -> Tensor:
        (groups, outputs, width), context.bf16 = weight.shape, bf16
        context.save_for_backward(inputs, weight)
        context.arrays = terms = (
            array(inputs).reshape(-1, groups, width),
            array(weight),
            array(bias).reshape(groups, -1, outputs),
        )
        result = torch.empty(*inputs.shape[:-1], outputs)
        _apply(terms, room_to_turn(terms[1]), result.numpy().reshape(-1, groups, outputs), bf16)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), terms = context.saved_tensors, context.arrays
        results = to_inputs, to_weight, to_bias = tuple(np.zeros(t.shape, t.dtype) for t in terms)
        _go_back(terms, array(gradient).reshape(-1, *weight.shape[:2]), results, context.bf16)
        shaped = to_inputs.reshape(inputs.shape), to_weight, to_bias.ravel()
        return *map(torch.from_numpy, shaped), None


@lean_kernel
def _apply(terms: Any, turned: np.ndarray, result: np.ndarray, bf16: bool) -> None:
    inputs, weight, bias = terms
    for group in range(len(weight)):
        transpose(weight[group], turned)
        for start in range(0, len(inputs), ROWS):
            rows = slice(start, start + ROWS)
            multiply_onto(bias[group], inputs[rows, group], turned, result[rows, group], bf16)


@lean_kernel
def _go_back(terms: Any, gradient: np.ndarray, results: Any, bf16: bool) -> None:
    batch, groups, _ = gradient.shape
    for group in range(groups):
        for start in range(0, batch, ROWS):
            add_gradients(terms, group, start, gradient[start : start + ROWS, group], results, bf16)


@inline
def add_gradients(
    terms: Any, group: int, start: int, outer: np.ndarray, results: Any, bf16: bool
) -> None:
    """To those of inputs, weight and bias, from that of one group's outputs from row `start` on."""
    (inputs, weight, _), (to_inputs, to_weight, to_bias) = terms, results
    rows, own = slice(start, start + len(outer)), group % inputs.shape[1]
    multiply_onto(to_inputs[rows, own], outer, weight[group], to_inputs[rows, own], bf16)
    multiply_onto(to_weight[group], outer.T, inputs[rows, own], to_weight[group], bf16)
    for column in range(0, outer.shape[1] * to_bias.shape[1], _FOUR):
        mask = first(outer.shape[1] - column, _FOUR)
        sums = load(to_bias[group], column, mask)
        for row in range(len(outer)):
            sums += load(outer[row], column, mask)
        store(to_bias[group], column, mask, sums)
