"""One network's optimiser: Adam, or Muon for its larger matrices and Adam for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from onpolicy.algorithms.ranks import Ranks
from onpolicy.config import Config

_SHORTEST_SIDE = 16  # Muon leaves narrower matrices to Adam.
_MOMENTUM = 0.95


def orthogonalize(matrices: Tensor) -> Tensor:
    """Moves the singular values of `[group, row, column]` close to 1, by Newton-Schulz steps.

    The coefficients are those of Jordan et al. 2024. Torch's own Muon takes no stacks of matrices.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)
    x = x.bfloat16() if x.is_cuda else x
    for _ in range(5):
        square = x @ x.mT
        polynomial = torch.baddbmm(square, square, square, beta=-4.7750, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x.to(matrices.dtype)


def as_matrices(weight: Tensor) -> Tensor:
    """Views a linear layer's, a grouped layer's or a convolution's weights as a stack."""
    return weight if weight.dim() == 3 else weight.flatten(1)[None]


def _deal_out(weights: Iterable[Tensor], ranks: int) -> dict[Tensor, int]:
    """Gives each weight to the rank that will orthogonalise it, so that all have as much to do."""
    costs = {weight: weight.numel() * min(as_matrices(weight).shape[1:]) for weight in weights}
    loads, owners = [0] * ranks, {}
    for weight in sorted(costs, key=costs.__getitem__, reverse=True):
        owners[weight] = rank = loads.index(min(loads))
        loads[rank] += costs[weight]
    return owners


class Optimizer:
    """Averages gradients over the ranks, clips them, and takes a step."""

    def __init__(self, modules: Iterable[nn.Module], lr: float, config: Config) -> None:
        named = [pair for module in modules for pair in module.named_parameters()]
        self.parameters = [weight for _, weight in named]
        self._ranks, self._config, self._initial_lr = Ranks(), config.algo, lr
        # Muon takes steps of a fixed size, which suits hidden layers but not output layers.
        self._momenta = {
            weight: torch.zeros_like(weight)
            for name, weight in named
            if config.algo.optimizer == "muon"
            and weight.dim() > 1
            and min(as_matrices(weight).shape[1:]) >= _SHORTEST_SIDE
            and not name.startswith("head.")
        }
        self._owners = _deal_out(self._momenta, self._ranks.count)
        first = self.parameters[0]
        self.lr = first.new_tensor(lr)  # As a tensor, it can change under a CUDA graph.
        self._adam = torch.optim.Adam(
            [weight for weight in self.parameters if weight not in self._momenta],
            self.lr if first.is_cuda else lr,
            eps=config.algo.adam_eps,
            fused=first.is_cpu or (first.is_cuda and config.cuda.fused_adam) or None,
            capturable=first.is_cuda,
        )

    def scale_lr(self, factor: float) -> None:
        """Sets the learning rate to that share of its initial value."""
        lr = self._initial_lr * factor
        self.lr.fill_(lr)
        self._adam.param_groups[0]["lr"] = self.lr if self.lr.is_cuda else lr

    def descend(self, loss: Tensor) -> Tensor:
        """Takes one step down the loss. Returns the norm of the gradient before clipping."""
        for weight in self.parameters:
            weight.grad = None
        loss.backward()
        self._ranks.average([weight.grad for weight in self.parameters if weight.grad is not None])
        norm = nn.utils.clip_grad_norm_(self.parameters, self._config.max_grad_norm)
        self._adam.step()
        self._step_muon()
        return norm

    @torch.no_grad()
    def _step_muon(self) -> None:
        directions = {}
        for weight, momentum in self._momenta.items():
            if weight.grad is None:
                continue
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            matrices = as_matrices(weight.grad.lerp(momentum, _MOMENTUM))
            own = self._owners[weight] == self._ranks.rank
            directions[weight] = orthogonalize(matrices) if own else torch.zeros_like(matrices)
        self._ranks.add_up(list(directions.values()))
        for weight, direction in directions.items():
            # With this factor, a step is about as large as Adam's (Liu et al. 2025).
            size = 0.2 * max(direction.shape[1:]) ** 0.5
            weight.addcmul_(direction.reshape(weight.shape), self.lr, value=-size)

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self._adam.state_dict()["state"], "muon": list(self._momenta.values())}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Takes the moments only. How the steps are computed depends on today's device."""
        self._adam.load_state_dict(self._adam.state_dict() | {"state": state["adam"]})
        for momentum, stored in zip(self._momenta.values(), state["muon"], strict=True):
            momentum.copy_(stored)
