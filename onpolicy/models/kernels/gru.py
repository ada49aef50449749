"""A GRU's gates in one pass, for one step or a sequence."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels.lanes import LANES, add_to, exp, first, inline, load, store
from onpolicy.models.kernels.tensors import Function, array, suits


def gru(
    from_input: Tensor, input_bias: Tensor, from_hidden: Tensor, hidden_bias: Tensor, state: Tensor
) -> Tensor:
    """The next state, from products `[batch, group, 3 * hidden]` and their flat biases.

    The state is `[batch, group, hidden]`. Any term may have one group, which then serves all.
    """
    (batch, groups, size), shape = from_input.shape, (-1, from_input.shape[2])
    only_state_is_shared = (
        from_hidden.shape == from_input.shape
        and len(input_bias) == len(hidden_bias) == groups * size
        and state.shape in ((batch, groups, size // 3), (batch, 1, size // 3))
    )
    if suits(state) and only_state_is_shared:
        return Gates.run(from_input, input_bias, from_hidden, hidden_bias, state)
    input_reset, input_keep, input_new = (from_input + input_bias.view(shape)).chunk(3, -1)
    hidden_reset, hidden_keep, hidden_new = (from_hidden + hidden_bias.view(shape)).chunk(3, -1)
    new = torch.addcmul(input_new, (input_reset + hidden_reset).sigmoid(), hidden_new).tanh()
    return torch.lerp(new, state, (input_keep + hidden_keep).sigmoid())


class Gates(Function):
    @staticmethod
    def forward(context: Any, *terms: Tensor) -> Tensor:
        batch, groups, size = terms[0].shape
        context.save_for_backward(*terms)
        context.arrays = tuple(map(array, terms))
        result = torch.empty(batch, groups, size // 3)
        _advance(context.arrays, result.numpy())
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        gradients = tuple(
            torch.empty(term.shape, dtype=term.dtype) for term in context.saved_tensors
        )
        for summed in (1, 3, 4):  # the biases' and the state's
            gradients[summed].zero_()
        _go_back(context.arrays, array(gradient), tuple(map(array, gradients)))
        return gradients


class Sequence(Function):
    """One GRU through `[time, batch, 1, ...]`, whose state is zeroed where `starts` is set.

    As one node of the graph, it saves each step's bookkeeping, and `weight[hidden, 3 * hidden]`
    gets its gradient from one product.
    """

    @staticmethod
    def forward(context: Any, *terms: Tensor) -> Tensor:
        from_input, input_bias, weight, hidden_bias, state, starts = terms
        before, after = (torch.empty(len(starts), *state.shape) for _ in range(2))
        factors = torch.empty(*starts.shape, len(weight), dtype=weight.dtype)
        from_hidden = torch.empty(*starts.shape, weight.shape[1], dtype=weight.dtype)
        context.arrays = tuple(
            map(array, (from_input, input_bias, from_hidden[:, :, None], hidden_bias, before))
        )
        context.starts, last = starts.numpy(), state.numpy()
        steps = zip(before[:, :, 0], factors, from_hidden, after.numpy(), strict=True)
        for time, (old, factor, product, new) in enumerate(steps):
            *_, carried = arrays = _at(context.arrays, time)
            carried[:] = last
            carried[context.starts[time]] = 0
            torch.mm(factor.copy_(old), weight, out=product)
            _advance(arrays, last := new)
        context.save_for_backward(*terms[:4], factors)
        return after

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from_input, input_bias, weight, hidden_bias, factors = context.saved_tensors
        to_input, to_hidden = torch.empty(2, *from_input.shape, dtype=from_input.dtype)
        to_input_bias, to_hidden_bias = map(torch.zeros_like, (input_bias, hidden_bias))
        # Each state's gradient: its own, to which the next step adds.
        to_states = torch.cat([torch.zeros_like(gradient[:1]), gradient]).contiguous()
        results = tuple(map(array, (to_input, to_input_bias, to_hidden, to_hidden_bias, to_states)))
        steps = enumerate(zip(to_states[:-1, :, 0], to_hidden[:, :, 0], strict=True))
        for time, (to_old, to_product) in reversed(list(steps)):
            *_, carried = arrays = _at(results, time)
            own = carried[starts := context.starts[time]]  # Nothing flows back past a reset.
            _go_back(_at(context.arrays, time), results[-1][time + 1], arrays)
            if time or context.needs_input_grad[4]:
                to_old += to_product @ weight.T
            carried[starts] = own
        to_weight = (to_hidden.flatten(0, 2).T @ factors.flatten(0, 1)).T
        return to_input, to_input_bias, to_weight, to_hidden_bias, to_states[0], None


def _at(terms: tuple[np.ndarray, ...], time: int) -> tuple[np.ndarray, ...]:
    from_input, input_bias, from_hidden, hidden_bias, state = terms
    return from_input[time], input_bias, from_hidden[time], hidden_bias, state[time]


@inline
def _gates(terms: Any, product: int, bias: int, size: int, mask: Any) -> tuple[Any, ...]:
    """The reset and keep gates, the hidden part of the new state, and the new state."""
    from_input, input_bias, from_hidden, hidden_bias, _ = terms

    def from_one(products: np.ndarray, biases: np.ndarray, gate: int) -> Any:
        return load(products, product + gate * size, mask) + load(biases, bias + gate * size, mask)

    def sigmoid(gate: int) -> Any:
        both = from_one(from_input, input_bias, gate) + from_one(from_hidden, hidden_bias, gate)
        return 1 / (1 + exp(0 - both))

    reset, hidden_new = sigmoid(0), from_one(from_hidden, hidden_bias, 2)
    new = 1 - 2 / (1 + exp(2 * (from_one(from_input, input_bias, 2) + reset * hidden_new)))  # tanh
    return reset, sigmoid(1), hidden_new, new


@lean_kernel
def _advance(terms: Any, result: np.ndarray) -> None:
    (batch, groups, size), state = result.shape, terms[4]
    for sample in range(batch):
        for group in range(groups):
            row, old = sample * groups + group, state[sample, min(group, state.shape[1] - 1)]
            for unit in range(0, size, LANES):
                mask = first(size - unit, LANES)
                product, bias = 3 * row * size + unit, 3 * group * size + unit
                _, keep, _, new = _gates(terms, product, bias, size, mask)
                store(result, row * size + unit, mask, new + keep * (load(old, unit, mask) - new))


@lean_kernel
def _go_back(terms: Any, gradient: np.ndarray, results: Any) -> None:
    """Making the gates again is faster than having stored them."""
    (batch, groups, size), state = gradient.shape, terms[4]
    to_input, to_input_bias, to_hidden, to_hidden_bias, to_state = results
    for sample in range(batch):
        for group in range(groups):
            row, own = sample * groups + group, min(group, state.shape[1] - 1)
            for unit in range(0, size, LANES):
                mask = first(size - unit, LANES)
                product, bias = 3 * row * size + unit, 3 * group * size + unit
                reset, keep, hidden_new, new = _gates(terms, product, bias, size, mask)
                outer = load(gradient, row * size + unit, mask)
                add_to(to_state[sample, own], unit, mask, outer * keep)
                to_new = outer * (1 - keep) * (1 - new * new)
                to_keep = outer * (load(state[sample, own], unit, mask) - new) * keep * (1 - keep)
                to_reset = to_new * hidden_new * reset * (1 - reset)
                place = product, bias, size, mask
                _give(to_input, to_input_bias, place, to_reset, to_keep, to_new)
                _give(to_hidden, to_hidden_bias, place, to_reset, to_keep, to_new * reset)


@inline
def _give(
    products: np.ndarray, biases: np.ndarray, place: Any, reset: Any, keep: Any, new: Any
) -> None:
    product, bias, size, mask = place
    for gate, lanes in enumerate((reset, keep, new)):
        store(products, product + gate * size, mask, lanes)
        add_to(biases, bias + gate * size, mask, lanes)
