"""A choice among a few vectors, by hard Gumbel-softmax with a straight-through gradient."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.jit.compiling import lean_kernel
from onpolicy.models.kernels.lanes import LANES, first, load, store, zeros
from onpolicy.models.kernels.matrices import MAX_SIDE, scratch
from onpolicy.models.kernels.rows import dot, softmax_down, softmax_down_back
from onpolicy.models.kernels.tensors import Function, array, suits


def choose(queries: Tensor, options: Tensor, routing: Tensor | None) -> tuple[Tensor, Tensor]:
    """One of `options[..., option, size]` for each of `queries[..., key]`, and the routing.

    An option's key is its first numbers. The routing is the one-hot choice, then the noise behind
    it, and is drawn unless it is given.
    """
    if suits(options) and options.shape[-2] <= MAX_SIDE:
        if routing is None:
            logits = torch.empty(options.shape[:-1])
            _logits(*_flat(queries.detach(), options.detach(), logits))
            routing = _draw(logits)
        return Choose.run(queries, options, routing), routing
    logits = torch.einsum("...k,...ok->...o", queries, options[..., : queries.shape[-1]])
    routing = _draw(logits) if routing is None else routing
    hard, noise = routing.chunk(2, -1)
    soft = (logits + noise).softmax(-1)
    return torch.einsum("...o,...os->...s", hard + (soft - soft.detach()), options), routing


def _draw(logits: Tensor) -> Tensor:
    noise = -torch.empty_like(logits).exponential_().log()
    winners = (logits + noise).argmax(-1, keepdim=True)
    return torch.cat([torch.zeros_like(noise).scatter_(-1, winners, 1.0), noise], -1)


def _flat(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    """With one axis for all the first one's leading axes."""
    axes = tensors[0].dim() - 1
    rows = math.prod(tensors[0].shape[:axes])
    return tuple(array(tensor).reshape(rows, *tensor.shape[axes:]) for tensor in tensors)


class Choose(Function):
    @staticmethod
    def forward(context: Any, queries: Tensor, options: Tensor, routing: Tensor) -> Tensor:
        context.save_for_backward(queries, options, routing)
        result = torch.empty(*queries.shape[:-1], options.shape[-1])
        _take(*_flat(routing, options, result))
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        terms = context.saved_tensors
        results = torch.empty(terms[0].shape), torch.empty(terms[1].shape)
        _go_back(*_flat(*terms, gradient, *results))
        return *results, None


@lean_kernel
def _logits(queries: np.ndarray, options: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(queries)):
        for option in range(options.shape[1]):
            result[row, option] = dot(queries[row], options[row, option], queries.shape[1])


@lean_kernel
def _take(routing: np.ndarray, options: np.ndarray, result: np.ndarray) -> None:
    rows, count, size = options.shape
    for row in range(rows):
        for index in range(0, size, LANES):
            mask = first(size - index, LANES)
            sums = zeros(mask)
            for option in range(count):
                sums += routing[row, option] * load(options[row, option], index, mask)
            store(result[row], index, mask, sums)


@lean_kernel
def _go_back(
    queries: np.ndarray,
    options: np.ndarray,
    routing: np.ndarray,
    gradient: np.ndarray,
    to_queries: np.ndarray,
    to_options: np.ndarray,
) -> None:
    """The softmax takes `LANES` rows at a time, side by side."""
    (rows, count, size), key = options.shape, queries.shape[1]
    soft, to_logits = scratch(count, LANES), scratch(count, LANES)
    soft[:], to_logits[:] = 0, 0
    for start in range(0, rows, LANES):
        stop = min(start + LANES, rows)
        for row in range(start, stop):
            for option in range(count):
                logit = dot(queries[row], options[row, option], key)
                soft[option, row - start] = logit + routing[row, count + option]
                to_logits[option, row - start] = dot(gradient[row], options[row, option], size)
        softmax_down(soft, count)
        softmax_down_back(soft, count, to_logits)
        for row in range(start, stop):
            for index in range(0, size, LANES):
                mask, in_key = first(size - index, LANES), first(key - index, LANES)
                query, outer = load(queries[row], index, in_key), load(gradient[row], index, mask)
                sums = zeros(mask)
                for option in range(count):
                    slope = to_logits[option, row - start]
                    sums += slope * load(options[row, option], index, in_key)
                    part = routing[row, option] * outer + slope * query
                    store(to_options[row, option], index, mask, part)
                store(to_queries[row], index, in_key, sums)
