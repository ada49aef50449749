"""Dot-product attention, one sample at a time, so that all its steps stay in the cache."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels import softmax
from onpolicy.models.kernels.dispatch import HAS_AVX, Kernel, are_float32, array
from onpolicy.models.kernels.lanes import LANES, first, inline, load, store
from onpolicy.models.kernels.matrices import (
    MAX_SCRATCH,
    multiply,
    multiply_onto,
    padded,
    scratch,
    transpose,
)


class Attention(Kernel):
    written_for = "37191cb9"

    def suits(self, *arguments: Any) -> bool:
        queries, keys, values, _, _ = arguments
        if not (HAS_AVX and queries.dim() == 4 and keys.dim() == values.dim() == 3):
            return False
        (batch, slots, heads, size), count = queries.shape, keys.shape[1]
        longest = max(size, values.shape[2], slots * heads)
        return (
            are_float32(queries)
            and keys.dtype == values.dtype in (torch.float32, torch.bfloat16)
            and keys.shape == (batch, count, size)
            and values.shape[:2] == (batch, count)
            and padded(count + 1) * padded(longest) <= MAX_SCRATCH
        )

    def forward(self, *arguments: Any) -> tuple[Tensor, Tensor]:
        queries, keys, values, compete, null = arguments
        read = torch.empty(*queries.shape[:3], values.shape[2])
        weights = torch.empty(*queries.shape[:3], keys.shape[1] + null)
        rivals = queries.shape[1] * compete
        _forward(*map(_by_sample, (queries, keys, values, weights, read)), rivals)
        return read, weights

    def backward(self, arguments: Any, kept: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        queries, keys, values, compete, _ = arguments
        shared = keys is values  # Their gradients are then added here, which saves a pass.
        results = tuple(torch.empty_like(each) for each in arguments[: 2 if shared else 3])
        terms = queries, keys, values, kept[1], gradient, *results[:2], results[-1]
        _backward(*map(_by_sample, terms), queries.shape[1] * compete, shared)
        return results


def _by_sample(tensor: Tensor) -> np.ndarray:
    whole = array(tensor)
    return whole.reshape(len(whole), -1, whole.shape[-1])


@inline
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    columns = min(source.shape[1], target.shape[1])
    for column in range(0, columns, LANES):
        mask = first(columns - column, LANES)
        for row in range(len(source)):
            store(target[row], column, mask, load(source[row], column, mask))


@inline
def _products(left: np.ndarray, right: np.ndarray, room: np.ndarray, result: np.ndarray) -> None:
    """Writes `left @ right.T`. Any further columns, such as the null element's, become zero."""
    transpose(right, room)
    multiply(left, room, result[:, : len(right)])
    for column in range(len(right), result.shape[1], LANES):
        mask, nothing = first(result.shape[1] - column, LANES), first(0, LANES)
        for row in range(len(result)):
            store(result[row], column, mask, load(result[row], column, nothing))


@lean_kernel
def _forward(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    read: np.ndarray,
    rivals: int,
) -> None:
    """`rivals` is the number of slots that compete, or 0."""
    batch, readers, count = weights.shape
    room, scores = scratch(padded(keys.shape[2]), padded(count)), scratch(readers, padded(count))
    own_keys, own_values = scratch(*keys.shape[1:]), scratch(*values.shape[1:])  # in float32
    for n in range(batch):
        _copy(keys[n], own_keys)
        _copy(values[n], own_values)
        _products(queries[n], own_keys, room, scores)
        if rivals:
            softmax.down(scores, rivals)
        else:
            softmax.along(scores, count)
        multiply(scores[:, : keys.shape[1]], own_values, read[n])
        _copy(scores, weights[n])


@lean_kernel
def _backward(
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    to_queries: np.ndarray,
    to_keys: np.ndarray,
    to_values: np.ndarray,
    rivals: int,
    shared: bool,
) -> None:
    (batch, readers, count), elements = weights.shape, keys.shape[1]
    room = scratch(padded(values.shape[2]), padded(count))
    shares, to_scores = scratch(readers, padded(count)), scratch(readers, padded(count))
    shares[:] = 0
    own_keys, own_values = scratch(*keys.shape[1:]), scratch(*values.shape[1:])  # in float32
    for n in range(batch):
        _copy(keys[n], own_keys)
        _copy(values[n], own_values)
        _copy(weights[n], shares)
        _products(gradient[n], own_values, room, to_scores)
        if rivals:
            softmax.down_backward(shares, rivals, to_scores)
        else:
            softmax.along_backward(shares, to_scores)
        multiply(to_scores[:, :elements], own_keys, to_queries[n])
        # The keys and values are no longer needed, so their room takes their gradients.
        multiply(to_scores.T, queries[n], own_keys)
        multiply_onto(own_keys[: elements * shared], shares.T, gradient[n], own_values, False)
        _copy(own_values, to_values[n])
        if not shared:
            _copy(own_keys, to_keys[n])
