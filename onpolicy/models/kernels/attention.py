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


def attend(queries: Tensor, sources: Tensor) -> Tensor:
    """`[batch, query, key]` and `[batch, source, key then value]` to `[batch, query, value]`."""
    if _suits(queries, *sources.shape[1:]):
        return Attend.run(queries, sources)
    keys, values = sources.tensor_split([queries.shape[-1]], -1)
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
    def forward(context: Any, queries: Tensor, sources: Tensor) -> Tensor:
        (batch, readers, size), (_, count, width) = queries.shape, sources.shape
        context.save_for_backward(queries, sources)
        weights = np.empty((batch, readers, padded(count)), np.float32)
        context.arrays = array(queries), array(sources), weights
        result = torch.empty(batch, readers, width - size)
        _attend(*context.arrays, result.numpy())
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        results = tuple(torch.empty(term.shape) for term in context.saved_tensors)
        _attend_back(*context.arrays, array(gradient), *map(array, results))
        return results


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
def _attend(
    queries: np.ndarray, sources: np.ndarray, weights: np.ndarray, result: np.ndarray
) -> None:
    size = queries.shape[2]
    turned = scratch(padded(size), weights.shape[2])
    for n in range(len(queries)):
        terms = queries[n], sources[n, :, :size], sources[n, :, size:], weights[n]
        _read(terms, 0, turned, result[n])


@lean_kernel
def _attend_back(
    queries: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    to_queries: np.ndarray,
    to_sources: np.ndarray,
) -> None:
    (batch, readers, count), size = weights.shape, queries.shape[2]
    turned, room = scratch(padded(gradient.shape[2]), count), scratch(readers, count)
    to_scores = room[:, : sources.shape[1]]
    for n in range(batch):
        terms = queries[n], sources[n, :, :size], sources[n, :, size:], weights[n]
        _to_scores(terms, 0, turned, gradient[n], room)
        multiply(to_scores, sources[n], to_queries[n])
        multiply(to_scores.T, queries[n], to_sources[n, :, :size])
        multiply(weights[n].T, gradient[n], to_sources[n, :, size:])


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
