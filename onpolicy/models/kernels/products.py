"""Batches of small matrix products, in any layout."""

import functools
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import kernel
from onpolicy.models.kernels.lanes import LANES, first, inline, load, store, total, zeros
from onpolicy.models.kernels.tensors import Function, suits

_LARGE = 2**17  # elements of one matrix. Past this, torch's blocking and threads win.


def einsum(equation: str, left: Tensor, right: Tensor) -> Tensor:
    """`torch.einsum` for float32, where each term has three axes and one is in all three."""
    if suits(left):
        batch = left.shape[_plan(equation)[1][0]]
        if max(left.numel(), right.numel()) <= _LARGE * batch:
            return Product.run(equation, left, right)
    return torch.einsum(equation, left, right)


class Product(Function):
    @staticmethod
    def forward(context: Any, equation: str, left: Tensor, right: Tensor) -> Tensor:
        context.equation = equation
        context.save_for_backward(left, right)
        return _multiply(equation, left.numpy(), right.numpy())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        left, right, outer = (tensor.numpy() for tensor in (*context.saved_tensors, gradient))
        for_left, for_right = _plan(context.equation)[-1]
        return None, _multiply(for_left, outer, right), _multiply(for_right, left, outer)


@functools.cache
def _plan(equation: str) -> tuple[Any, ...]:
    """Whether the factors swap, each term's axes for `_kernel`, and the gradients' equations."""
    left, right, result = equation.replace("->", ",").split(",")
    (batch,) = set(left) & set(right) & set(result)
    (inner,) = set(left) - set(result)
    row, column = (axis for axis in result if axis != batch)
    assert result[-1] == column
    swap = row in right
    orders = (inner + column, row + inner) if swap else (row + inner, inner + column)
    axes = [
        tuple(map(term.index, batch + order))
        for term, order in zip((left, right, result), (*orders, row + column), strict=True)
    ]
    return swap, *axes, (f"{result},{right}->{left}", f"{left},{result}->{right}")


def _multiply(equation: str, left: np.ndarray, right: np.ndarray) -> Tensor:
    swap, left_axes, right_axes, axes, _ = _plan(equation)
    left, right = left.transpose(left_axes), right.transpose(right_axes)
    if swap:
        left, right = right, left
    (batch, rows, inner), columns = left.shape, right.shape[2]
    if right.shape[:2] != (batch, inner):
        raise ValueError(f"The sizes in {equation} do not match.")
    result = torch.empty((rows, batch, columns) if axes[0] else (batch, rows, columns))
    _kernel()(left, right, result.numpy().transpose(axes))
    return result


@functools.cache
def _kernel() -> Any:
    """One version for all layouts."""
    matrices = numba.float32[:, :, :]
    return kernel(_products, numba.void(matrices, matrices, matrices))


def _products(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    _, rows, inner = left.shape
    columns, size = right.shape[2], right.itemsize
    by_dots = left.strides[2] == right.strides[1] == size and rows < 8
    packed = np.empty((inner, columns), np.float32)
    for batch in range(len(left)):
        if by_dots:
            _dots(left[batch], right[batch].T, result[batch])
        elif right.strides[2] == size:
            _by_blocks(left[batch], right[batch], result[batch])
        else:
            for column in range(columns):
                for index in range(inner):
                    packed[index, column] = right[batch, index, column]
            _by_blocks(left[batch], packed, result[batch])


@inline
def _dots(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    """Each row of the one with each row of the other."""
    inner = left.shape[1]
    for row in range(len(left)):
        for column in range(len(right)):
            sums = zeros(first(0, LANES))
            for index in range(0, inner, LANES):
                mask = first(inner - index, LANES)
                sums += load(left[row], index, mask) * load(right[column], index, mask)
            result[row, column] = total(sums)


_TWO, _FOUR = 2 * LANES, 4 * LANES


@inline
def _by_blocks(left: np.ndarray, right: np.ndarray, result: np.ndarray) -> None:
    columns = right.shape[1]
    for column in range(0, columns, _FOUR):
        rest = columns - column
        if rest <= LANES:
            _block(left, right, result, column, first(rest, LANES))
        elif rest <= _TWO:
            _block(left, right, result, column, first(rest, _TWO))
        else:
            _block(left, right, result, column, first(rest, _FOUR))


@inline
def _block(left: np.ndarray, right: np.ndarray, result: np.ndarray, column: int, mask: Any) -> None:
    """Those columns, four rows at a time, so that the sums stay in registers."""
    last = len(left) - 1
    for row in range(0, last + 1, 4):
        a, b, c, d = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
        sum_a = sum_b = sum_c = sum_d = zeros(mask)
        for index in range(len(right)):
            lanes = load(right[index], column, mask)
            sum_a += left[a, index] * lanes
            sum_b += left[b, index] * lanes
            sum_c += left[c, index] * lanes
            sum_d += left[d, index] * lanes
        store(result[a], column, mask, sum_a)
        store(result[b], column, mask, sum_b)
        store(result[c], column, mask, sum_c)
        store(result[d], column, mask, sum_d)
