"""GRU cells in groups: their products and gates together, a block of rows at a time."""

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
    """Whether `Steps` can take these, and is the faster way."""
    groups, gates, width = weight.shape
    batch, size = len(state), gates // 3
    return (
        suits(state)
        and suits(inputs)
        and inputs.shape in ((batch, groups, width), (batch, 1, width))
        and state.shape in ((batch, groups, size), (batch, 1, size))
        and max(width, gates) <= MAX_SIDE
    )


class Steps(Function):
    """The states after `inputs[time, batch, group, input]`. Where `starts` is set, 0 goes in.

    The terms are the inputs with their weight and bias, then the state with its own. `dtype` is
    that of the products' factors. Without `starts`, there is one step and no time axis.
    """

    @staticmethod
    def forward(context: Any, dtype: torch.dtype, starts: Tensor | None, *terms: Tensor) -> Tensor:
        context.save_for_backward(*terms)
        inputs, weight, bias, state, hidden_weight, hidden_bias = map(array, terms)
        batch, (groups, _, size) = len(state), hidden_weight.shape
        result = torch.empty(*inputs.shape[:-2], groups, size)
        inputs, after = _by_time(inputs), _by_time(result.numpy())
        rows = batch * any(context.needs_input_grad)
        slopes = array(torch.empty(len(inputs), groups, rows, _SLOPES * size, dtype=dtype))
        bias, hidden_bias = bias.reshape(groups, 1, -1), hidden_bias.reshape(groups, 1, -1)
        room = room_to_turn(weight), room_to_turn(hidden_weight)
        context.resets = (
            [None] if starts is None else [n if n.any() else None for n in starts.numpy()]
        )
        context.steps = []
        for time, reset in enumerate(context.resets):
            if reset is not None:
                state = np.where(reset[:, None, None], np.float32(0), state)
            step = (inputs[time], weight, bias), (state, hidden_weight, hidden_bias), slopes[time]
            _advance(*step, room, time == 0, after[time])
            context.steps.append(step)
            if starts is not None:  # A copy, since the caller may change the result in place.
                state = after[time].copy()
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        results = [torch.zeros(term.shape) for term in context.saved_tensors]
        to_inputs, weight, bias, to_first, hidden_weight, hidden_bias = map(array, results)
        bias, hidden_bias = (each.reshape(len(weight), 1, -1) for each in (bias, hidden_bias))
        own, carried = _by_time(array(gradient)), None
        for time, reset in reversed(list(enumerate(context.resets))):
            outer = own[time] if carried is None else own[time] + carried
            carried = np.zeros_like(outer) if time else to_first
            to_input = _by_time(to_inputs)[time], weight, bias
            _go_back(*context.steps[time], outer, to_input, (carried, hidden_weight, hidden_bias))
            if reset is not None:
                carried[reset] = 0
        return None, None, *results


def _by_time(steps: np.ndarray) -> np.ndarray:
    return steps if steps.ndim == 4 else steps[None]


@lean_kernel
def _advance(
    from_input: Any,
    from_hidden: Any,
    slopes: np.ndarray,
    room: Any,
    first_step: bool,
    result: np.ndarray,
) -> None:
    (inputs, weight, bias), (state, hidden_weight, hidden_bias) = from_input, from_hidden
    (batch, groups, size), bf16 = result.shape, slopes.itemsize == 2
    (turned, hidden_turned), width = room, padded(3 * size)
    sums, hidden_sums = scratch(ROWS, width), scratch(ROWS, width)
    for group in range(groups):
        if first_step or groups > 1:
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
