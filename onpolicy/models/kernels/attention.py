"""Dot-product attention, one sample at a time, so that all its steps stay in the cache."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels import rows
from onpolicy.models.kernels.lanes import inline
from onpolicy.models.kernels.matrices import (
    MAX_SCRATCH,
    multiply,
    multiply_onto,
    padded,
    scratch,
    transpose,
)
from onpolicy.models.kernels.tensors import Function, array, suits


def attend(terms: Tensor, size: int) -> Tensor:
    """What each slot reads from all, given `[batch, slot, query, key and value side by side]`."""
    if _suits(terms, *terms.shape[1:]):
        return Attend.run(terms, size)
    queries, keys, values = terms.tensor_split([size, 2 * size], -1)
    return (queries @ keys.mT).softmax(-1) @ values


def attend_to_positions(
    queries: Tensor, features: Tensor, constants: Tensor, compete: bool
) -> tuple[Tensor, Tensor]:
    """What `queries[batch, slot, head, width]` read, and their weights, which have no gradient.

    A position's key and value are its `features[batch, position, channel]`, layer-normalised,
    beside its `constants[position, more]`. Either the slots `compete` for each position, or each
    shares itself among the positions and a null element, which comes last and is all zeros.
    """
    (batch, slots, heads, width), count = queries.shape, features.shape[1] + (not compete)
    if (len(features), features.shape[1], width - features.shape[2]) != (batch, *constants.shape):
        raise ValueError("The queries, features and constants do not match.")
    if _suits(queries, count, width):
        weights = torch.empty(batch, slots, heads, padded(count))
        options = array(constants), count, slots * compete, _by_query(weights)
        return AttendToPositions.run(queries, features, options), weights[..., :count]
    normed = functional.layer_norm(features.float(), features.shape[-1:], eps=rows.EPSILON)
    positions = torch.cat([normed, constants.expand(batch, -1, -1)], 2)
    positions = functional.pad(positions, (0, 0, 0, int(not compete)))
    weights = torch.einsum("bshw,bpw->bshp", queries, positions).softmax(1 if compete else -1)
    return torch.einsum("bshp,bpw->bshw", weights, positions), weights.detach()


def _suits(queries: Tensor, count: int, width: int) -> bool:
    longest = max(width, queries.shape[1:-1].numel())
    return suits(queries) and padded(count) * padded(longest) <= MAX_SCRATCH


def _by_query(tensor: Tensor) -> np.ndarray:
    batch, slots, heads, width = tensor.shape
    return array(tensor).reshape(batch, slots * heads, width)


class Attend(Function):
    @staticmethod
    def forward(context: Any, terms: Tensor, size: int) -> Tensor:
        batch, slots, width = terms.shape
        context.save_for_backward(terms)
        context.arrays = array(terms), size, np.empty((batch, slots, padded(slots)), np.float32)
        result = torch.empty(batch, slots, width - 2 * size)
        _attend(*context.arrays, result.numpy())
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result = torch.empty(context.saved_tensors[0].shape)
        _attend_back(*context.arrays, array(gradient), result.numpy())
        return result, None


class AttendToPositions(Function):
    @staticmethod
    def forward(context: Any, queries: Tensor, features: Tensor, options: Any) -> Tensor:
        context.save_for_backward(queries, features)
        context.arrays = _by_query(queries), array(features), *options
        result = torch.empty(queries.shape)
        _attend_to_positions(context.arrays, _by_query(result))
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        queries, features = (torch.empty(t.shape, dtype=t.dtype) for t in context.saved_tensors)
        _positions_back(context.arrays, _by_query(gradient), _by_query(queries), array(features))
        return queries, features, None


@inline
def _read(terms: Any, rivals: int, turned: np.ndarray, result: np.ndarray) -> None:
    """One sample. `rivals` is the number of slots that compete, or 0."""
    queries, keys, values, weights = terms
    transpose(keys, turned)
    multiply(queries, turned, weights)
    if rivals:
        rows.softmax_down(weights, rivals)
    else:
        rows.softmax_along(weights, len(keys))
    multiply(weights[:, : len(keys)], values, result)


@inline
def _to_scores(
    terms: Any, rivals: int, turned: np.ndarray, gradient: np.ndarray, result: np.ndarray
) -> None:
    """The gradient of one sample's scores, from that of what it read."""
    _, _, values, weights = terms
    transpose(values, turned)
    multiply(gradient, turned, result)
    if rivals:
        rows.softmax_down_back(weights, rivals, result)
    else:
        rows.softmax_along_back(weights, result)


@lean_kernel
def _attend(terms: np.ndarray, size: int, weights: np.ndarray, result: np.ndarray) -> None:
    queries, keys, values = terms[..., :size], terms[..., size : 2 * size], terms[..., 2 * size :]
    turned = scratch(padded(size), weights.shape[2])
    for n in range(len(terms)):
        _read((queries[n], keys[n], values[n], weights[n]), 0, turned, result[n])


@lean_kernel
def _attend_back(
    terms: np.ndarray, size: int, weights: np.ndarray, gradient: np.ndarray, result: np.ndarray
) -> None:
    queries, keys, values = terms[..., :size], terms[..., size : 2 * size], terms[..., 2 * size :]
    batch, slots, count = weights.shape
    turned, room = scratch(padded(gradient.shape[2]), count), scratch(slots, count)
    to_scores = room[:, :slots]
    for n in range(batch):
        _to_scores((queries[n], keys[n], values[n], weights[n]), 0, turned, gradient[n], room)
        multiply(to_scores, keys[n], result[n, :, :size])
        multiply(to_scores.T, queries[n], result[n, :, size : 2 * size])
        multiply(weights[n].T, gradient[n], result[n, :, 2 * size :])


@inline
def _lay_out(constants: np.ndarray, positions: np.ndarray) -> None:
    """All but their features."""
    positions[:] = 0
    (count, more), width = constants.shape, positions.shape[1]
    for position in range(count):
        for index in range(more):
            positions[position, width - more + index] = constants[position, index]


@lean_kernel
def _attend_to_positions(arrays: Any, result: np.ndarray) -> None:
    queries, features, constants, count, rivals, weights = arrays
    width = queries.shape[2]
    positions = scratch(count, padded(width))[:, :width]
    _lay_out(constants, positions)
    turned, moments = scratch(padded(width), padded(count)), scratch(2, padded(count))
    for n in range(len(queries)):
        rows.layer_norm(features[n], moments, positions)
        _read((queries[n], positions, positions, weights[n]), rivals, turned, result[n])


@lean_kernel
def _positions_back(
    arrays: Any, gradient: np.ndarray, to_queries: np.ndarray, to_features: np.ndarray
) -> None:
    queries, features, constants, count, rivals, weights = arrays
    batch, readers, width = queries.shape
    positions = scratch(count, padded(width))[:, :width]
    _lay_out(constants, positions)
    turned, moments = scratch(padded(width), padded(count)), scratch(2, padded(count))
    room, to_normed = scratch(readers, padded(count)), scratch(len(constants), features.shape[2])
    to_scores = room[:, :count]
    for n in range(batch):
        rows.layer_norm(features[n], moments, positions)
        terms = queries[n], positions, positions, weights[n]
        _to_scores(terms, rivals, turned, gradient[n], room)
        multiply(to_scores, positions, to_queries[n])
        multiply(to_scores.T, queries[n], to_normed)
        multiply_onto(to_normed, weights[n].T, gradient[n], to_normed, False)
        rows.layer_norm_back(positions, moments, to_normed, to_features[n])
