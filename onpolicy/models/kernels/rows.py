"""Softmax and layer norm of one small matrix, for kernels to call.

Each makes several passes, since the processor overlaps short steps better than long ones.
"""

import math
from typing import Any

import numpy as np

from onpolicy.models.kernels import lanes
from onpolicy.models.kernels.lanes import LANES, first, inline, load, store, total, zeros

EPSILON = 1e-5  # layer norm's default


@inline
def dot(left: np.ndarray, right: np.ndarray, size: int) -> Any:
    sums = zeros(first(0, LANES))
    for index in range(0, size, LANES):
        mask = first(size - index, LANES)
        sums += load(left, index, mask) * load(right, index, mask)
    return total(sums)


@inline
def _sum(row: np.ndarray, size: int) -> Any:
    sums = zeros(first(0, LANES))
    for index in range(0, size, LANES):
        sums += load(row, index, first(size - index, LANES))
    return total(sums)


@inline
def softmax_along(scores: np.ndarray, size: int) -> None:
    """In place, over the first `size` columns. The rows' padding becomes 0."""
    whole = first(LANES, LANES)
    for row in range(len(scores)):
        highest = zeros(whole) - math.inf
        for index in range(0, size, LANES):
            some = load(scores[row], index, whole)
            some = lanes.where(first(size - index, LANES), some, -math.inf)
            highest = lanes.at_least(some, highest)
        peak = lanes.largest(highest)
        for index in range(0, size, LANES):
            store(scores[row], index, whole, load(scores[row], index, whole) - peak)
    for index in range(0, size, LANES):
        mask = first(size - index, LANES)
        for row in range(len(scores)):
            shares = lanes.exp(load(scores[row], index, whole))
            store(scores[row], index, whole, lanes.where(mask, shares, 0))
    for row in range(len(scores)):
        scale = np.float32(1) / _sum(scores[row], scores.shape[1])
        for index in range(0, size, LANES):
            store(scores[row], index, whole, load(scores[row], index, whole) * scale)


@inline
def softmax_along_back(weights: np.ndarray, gradient: np.ndarray) -> None:
    """Turns the weights' gradient into the scores', in place."""
    whole, size = first(LANES, LANES), weights.shape[1]
    for row in range(len(weights)):
        mean = dot(weights[row], gradient[row], size)
        for index in range(0, size, LANES):
            above = load(gradient[row], index, whole) - mean
            store(gradient[row], index, whole, load(weights[row], index, whole) * above)


@inline
def softmax_down(scores: np.ndarray, parts: int) -> None:
    """In place, across the equal parts of a contiguous matrix with padded rows."""
    whole, size = first(LANES, LANES), scores.size // parts
    for index in range(0, size, LANES):
        peak, sums = load(scores, index, whole), zeros(whole)
        for part in range(parts):
            peak = lanes.at_least(load(scores, part * size + index, whole), peak)
        for part in range(parts):
            shares = lanes.exp(load(scores, part * size + index, whole) - peak)
            store(scores, part * size + index, whole, shares)
            sums += shares
        scale = 1 / sums
        for part in range(parts):
            place = part * size + index
            store(scores, place, whole, load(scores, place, whole) * scale)


@inline
def softmax_down_back(weights: np.ndarray, parts: int, gradient: np.ndarray) -> None:
    whole, size = first(LANES, LANES), weights.size // parts
    for index in range(0, size, LANES):
        mean = zeros(whole)
        for part in range(parts):
            place = part * size + index
            mean += load(weights, place, whole) * load(gradient, place, whole)
        for part in range(parts):
            place = part * size + index
            above = load(gradient, place, whole) - mean
            store(gradient, place, whole, load(weights, place, whole) * above)


@inline
def layer_norm(features: np.ndarray, moments: np.ndarray, result: np.ndarray) -> None:
    """`moments` gets the rows' means, and one over their standard deviations."""
    (count, size), means, scales = features.shape, moments[0], moments[1]
    share = np.float32(1 / size)
    for row in range(count):
        means[row] = _sum(features[row], size) * share
    for row in range(count):
        squares = zeros(first(0, LANES))
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            apart = lanes.where(mask, load(features[row], index, mask) - means[row], 0)
            squares += apart * apart
        scales[row] = total(squares)
    for row in range(count):
        scales[row] = np.float32(1) / np.sqrt(scales[row] * share + np.float32(EPSILON))
    for index in range(0, size, LANES):
        mask = first(size - index, LANES)
        for row in range(count):
            apart = load(features[row], index, mask) - means[row]
            store(result[row], index, mask, apart * scales[row])


@inline
def layer_norm_back(
    normed: np.ndarray, moments: np.ndarray, gradient: np.ndarray, result: np.ndarray
) -> None:
    count, size = result.shape
    share = np.float32(1 / size)
    for row in range(count):
        mean = _sum(gradient[row], size) * share
        slope = dot(gradient[row], normed[row], size) * share
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            rest = load(gradient[row], index, mask) - mean - slope * load(normed[row], index, mask)
            store(result[row], index, mask, rest * moments[1, row])
