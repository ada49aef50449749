"""A step of GRU cells in groups: their products and gates together, a block of rows at a time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels.lanes import LANES, add_to, exp, first, inline, load, store
from onpolicy.models.kernels.linear import ROWS, add_gradients, room_to_turn
from onpolicy.models.kernels.matrices import MAX_SIDE, multiply_onto, padded, scratch, transpose
from onpolicy.models.kernels.tensors import Function, array, suits

_SLOPES = 5  # of the new state, by: the gates' three inputs, the hidden product, the old state


def takes(inputs: Tensor, weight: Tensor, state: Tensor) -> bool:
    """Whether `Step` can take these, and is the faster way."""
    groups, gates, width = weight.shape
    batch, size = len(state), gates // 3
    return (
        suits(state)
        and suits(inputs)
        and inputs.shape in ((batch, groups, width), (batch, 1, width))
        and state.shape in ((batch, groups, size), (batch, 1, size))
        and max(width, gates) <= MAX_SIDE
    )


class Step(Function):
    """The terms are the inputs with their weight and bias, then the state with its own.

    `dtype` is that of the products' factors.
    """

    @staticmethod
    def forward(context: Any, dtype: torch.dtype, *terms: Tensor) -> Tensor:
        context.save_for_backward(*terms)
        inputs, weight, bias, state, hidden_weight, hidden_bias = map(array, terms)
        batch, (groups, _, size) = len(state), hidden_weight.shape
        rows = batch * any(context.needs_input_grad)
        context.arrays = (
            (inputs, weight, bias.reshape(groups, 1, -1)),
            (state, hidden_weight, hidden_bias.reshape(groups, 1, -1)),
            array(torch.empty(groups, rows, _SLOPES * size, dtype=dtype)),
        )
        result = torch.empty(batch, groups, size)
        turned = room_to_turn(weight), room_to_turn(hidden_weight)
        _advance(*context.arrays, turned, result.numpy())
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        results = [torch.zeros(term.shape) for term in context.saved_tensors]
        like = (*context.arrays[0], *context.arrays[1])
        arrays = tuple(a.numpy().reshape(b.shape) for a, b in zip(results, like, strict=True))
        _go_back(*context.arrays, array(gradient), arrays[:3], arrays[3:])
        return None, *results


@lean_kernel
def _advance(
    from_input: Any, from_hidden: Any, slopes: np.ndarray, room: Any, result: np.ndarray
) -> None:
    (inputs, weight, bias), (state, hidden_weight, hidden_bias) = from_input, from_hidden
    (batch, groups, size), bf16 = result.shape, slopes.itemsize == 2
    (turned, hidden_turned), width = room, padded(3 * size)
    sums, hidden_sums = scratch(ROWS, width), scratch(ROWS, width)
    for group in range(groups):
        transpose(weight[group], turned)
        transpose(hidden_weight[group], hidden_turned)
        for start in range(0, batch, ROWS):
            rows, count = slice(start, start + ROWS), min(ROWS, batch - start)
            given, old = inputs[rows, group % inputs.shape[1]], state[rows, group % state.shape[1]]
            multiply_onto(bias[group], given, turned, sums[:count, : 3 * size], bf16)
            multiply_onto(
                hidden_bias[group], old, hidden_turned, hidden_sums[:count, : 3 * size], bf16
            )
            _gates(sums, hidden_sums, old, slopes[group, rows], result[rows, group])


@inline
def _gates(
    sums: np.ndarray,
    hidden_sums: np.ndarray,
    state: np.ndarray,
    slopes: np.ndarray,
    result: np.ndarray,
) -> None:
    """Long chains of steps are slow, so each pass leaves its gate in `sums` for the next."""
    count, size = result.shape
    for unit in range(0, 2 * size, LANES):
        mask = first(2 * size - unit, LANES)
        for row in range(count):
            both = load(sums[row], unit, mask) + load(hidden_sums[row], unit, mask)
            store(sums[row], unit, mask, 1 / (1 + exp(0 - both)))
    for unit in range(0, size, LANES):
        mask = first(size - unit, LANES)
        for row in range(count):
            reset = load(sums[row], unit, mask)
            new = load(sums[row], 2 * size + unit, mask)
            new += reset * load(hidden_sums[row], 2 * size + unit, mask)
            store(sums[row], 2 * size + unit, mask, 1 - 2 / (1 + exp(2 * new)))  # tanh
    for row in range(count):
        for unit in range(0, size, LANES):
            mask = first(size - unit, LANES)
            reset, keep = load(sums[row], unit, mask), load(sums[row], size + unit, mask)
            new = load(sums[row], 2 * size + unit, mask)
            kept = keep * (load(state[row], unit, mask) - new)
            store(result[row], unit, mask, new + kept)
            if len(slopes):
                by_new = (1 - keep) * (1 - new * new)
                by_hidden = by_new * reset
                by_reset = by_hidden * load(hidden_sums[row], 2 * size + unit, mask) * (1 - reset)
                for part, slope in enumerate(
                    (by_reset, kept * (1 - keep), by_new, by_hidden, keep)
                ):
                    store(slopes[row], part * size + unit, mask, slope)


@lean_kernel
def _go_back(
    from_input: Any,
    from_hidden: Any,
    slopes: np.ndarray,
    gradient: np.ndarray,
    to_input: Any,
    to_hidden: Any,
) -> None:
    (batch, groups, size), bf16, to_state = gradient.shape, slopes.itemsize == 2, to_hidden[0]
    sums, hidden_sums = scratch(ROWS, padded(3 * size)), scratch(ROWS, padded(3 * size))
    for group in range(groups):
        own = group % to_state.shape[1]
        for start in range(0, batch, ROWS):
            count = min(ROWS, batch - start)
            for row in range(count):
                line = slopes[group, start + row]
                for unit in range(0, size, LANES):
                    mask = first(size - unit, LANES)
                    outer = load(gradient[start + row, group], unit, mask)
                    for gate in range(2):
                        part = outer * load(line, gate * size + unit, mask)
                        store(sums[row], gate * size + unit, mask, part)
                        store(hidden_sums[row], gate * size + unit, mask, part)
                    new = 2 * size + unit
                    store(sums[row], new, mask, outer * load(line, new, mask))
                    store(hidden_sums[row], new, mask, outer * load(line, new + size, mask))
                    kept = outer * load(line, new + 2 * size, mask)
                    add_to(to_state[start + row, own], unit, mask, kept)
            add_gradients(from_input, group, start, sums[:count, : 3 * size], to_input, bf16)
            add_gradients(
                from_hidden, group, start, hidden_sums[:count, : 3 * size], to_hidden, bf16
            )
