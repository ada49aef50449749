"""Normalisations along a short axis, on which torch spends most of its time between rows."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels import lanes
from onpolicy.models.kernels.lanes import LANES, first, inline, load, store, total, zeros
from onpolicy.models.kernels.tensors import Function, array, suits

_EPSILON = 1e-5  # layer norm's default


def softmax(scores: Tensor) -> Tensor:
    """Over the last axis."""
    return Softmax.run(scores) if suits(scores) else scores.softmax(-1)


def layer_norm_beside(features: Tensor, constants: Tensor) -> Tensor:
    """`[batch, position, channel]`, normalised in float32, then `[position, more channels]`."""
    if suits(features) and len(constants) == features.shape[1]:
        return LayerNormBeside.run(features, constants)
    features = functional.layer_norm(features.float(), features.shape[-1:], eps=_EPSILON)
    return torch.cat([features, constants.expand(len(features), -1, -1)], 2)


def centre(values: Tensor, dtype: torch.dtype) -> Tensor:
    """Three axes, less their mean along the middle one."""
    if suits(values):
        return Centre.run(values, dtype)
    return (values - values.mean(1, keepdim=True)).to(dtype)


class Softmax(Function):
    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        weights = torch.empty(scores.shape)
        _softmax(_rows(scores), _rows(weights))
        context.save_for_backward(weights)
        return weights

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        result = torch.empty(gradient.shape)
        _softmax_back(_rows(*context.saved_tensors), _rows(gradient), _rows(result))
        return result


class LayerNormBeside(Function):
    @staticmethod
    def forward(context: Any, features: Tensor, constants: Tensor) -> Tensor:
        batch, positions, channels = features.shape
        result = torch.empty(batch, positions, channels + constants.shape[1])
        context.scales, context.like = np.empty(batch * positions, np.float32), features
        _layer_norm(_rows(features), array(constants), context.scales, _rows(result))
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result = torch.empty(context.like.shape, dtype=context.like.dtype)
        outputs = _rows(*context.saved_tensors), _rows(gradient)
        _layer_norm_back(*outputs, context.scales, _rows(result))
        return result, None


class Centre(Function):
    """It is its own transpose."""

    @staticmethod
    def forward(context: Any, values: Tensor, dtype: torch.dtype) -> Tensor:
        result = torch.empty(values.shape, dtype=dtype)
        _centre(array(values), array(result))
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return Centre.forward(context, gradient, torch.float32), None


def _rows(tensor: Tensor) -> np.ndarray:
    return array(tensor).reshape(-1, tensor.shape[-1])


@inline
def _dot(left: np.ndarray, right: np.ndarray, size: int) -> Any:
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


@lean_kernel
def _softmax(scores: np.ndarray, weights: np.ndarray) -> None:
    """Making each exponential twice is faster than reading back a masked store."""
    size = scores.shape[1]
    for row in range(len(scores)):
        highest = zeros(first(0, LANES)) - math.inf
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            some = lanes.where(mask, load(scores[row], index, mask), -math.inf)
            highest = lanes.at_least(some, highest)
        peak, sums = lanes.largest(highest), zeros(first(0, LANES))
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            sums += lanes.where(mask, lanes.exp(load(scores[row], index, mask) - peak), 0)
        scale = np.float32(1) / total(sums)
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            shares = lanes.exp(load(scores[row], index, mask) - peak) * scale
            store(weights[row], index, mask, shares)


@lean_kernel
def _softmax_back(weights: np.ndarray, gradient: np.ndarray, result: np.ndarray) -> None:
    size = weights.shape[1]
    for row in range(len(weights)):
        mean = _dot(weights[row], gradient[row], size)
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            above = load(gradient[row], index, mask) - mean
            store(result[row], index, mask, load(weights[row], index, mask) * above)


@lean_kernel
def _layer_norm(
    features: np.ndarray, constants: np.ndarray, scales: np.ndarray, result: np.ndarray
) -> None:
    size, (positions, more) = features.shape[1], constants.shape
    share = np.float32(1 / size)
    for row in range(len(features)):
        mean, squares = _sum(features[row], size) * share, zeros(first(0, LANES))
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            apart = lanes.where(mask, load(features[row], index, mask) - mean, 0)
            squares += apart * apart
        scale = scales[row] = np.float32(1) / np.sqrt(total(squares) * share + np.float32(_EPSILON))
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            store(result[row], index, mask, (load(features[row], index, mask) - mean) * scale)
        for index in range(0, more, LANES):
            mask = first(more - index, LANES)
            store(result[row], size + index, mask, load(constants[row % positions], index, mask))


@lean_kernel
def _layer_norm_back(
    normed: np.ndarray, gradient: np.ndarray, scales: np.ndarray, result: np.ndarray
) -> None:
    size = result.shape[1]
    share = np.float32(1 / size)
    for row in range(len(result)):
        mean = _sum(gradient[row], size) * share
        slope = _dot(gradient[row], normed[row], size) * share
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            rest = load(gradient[row], index, mask) - mean - slope * load(normed[row], index, mask)
            store(result[row], index, mask, rest * scales[row])


_PAIR = 2 * LANES


@lean_kernel
def _centre(values: np.ndarray, result: np.ndarray) -> None:
    count, rows, size = values.shape
    for matrix in range(count):
        for index in range(0, size, _PAIR):
            mask = first(size - index, _PAIR)
            sums = zeros(mask)
            for row in range(rows):
                sums += load(values[matrix, row], index, mask)
            mean = sums / rows
            for row in range(rows):
                centred = load(values[matrix, row], index, mask) - mean
                store(result[matrix, row], index, mask, centred)
