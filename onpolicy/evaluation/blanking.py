"""Tests attention maps: does an agent lose more without the places that it attends to most?"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from onpolicy.analysis.statistics import plus_minus, standard_error
from onpolicy.errors import UserError
from onpolicy.evaluation.arena import Arena
from onpolicy.evaluation.attention import has_attention
from onpolicy.evaluation.crossplay import RESIDENT, VISITOR
from onpolicy.evaluation.lineups import Entrants
from onpolicy.models.network import Unrolled
from onpolicy.population.players import Player, Pool, Turn
from onpolicy.population.seating import Lineup
from onpolicy.population.trained import NetworkPlayer
from onpolicy.social.outcomes import focal_returns

CONDITIONS = ("nothing", "random", "attended")  # what is blanked


class BlankedPlayer(NetworkPlayer):
    """A policy whose core gets zeros in place of some positions of the feature map."""

    def __init__(self, player: NetworkPlayer, share: float, attended: bool) -> None:
        super().__init__(
            player.network, player.name, player.key, player.sees_withheld, player.num_extras
        )
        rows, columns = self.network.encoder.grid
        self._positions, self._attended = rows * columns, attended
        self._count = max(round(share * self._positions), 1)

    def forward(self, turn: Turn, states: Tensor) -> Unrolled:
        if self._attended:
            scores = self._attention(super().forward(turn, states))
        else:
            scores = torch.rand(len(states), self._positions)
        kept = torch.ones_like(scores).scatter_(1, scores.topk(self._count).indices, 0)
        encoder = self.network.encoder
        with encoder.register_forward_hook(lambda _, __, features: features * kept[..., None]):
            return super().forward(turn, states)

    def _attention(self, unblanked: Unrolled) -> Tensor:
        """Returns the largest share of its attention that any active head gives each position."""
        core = self.network.core
        shares = core.attended / core.attended.sum(-1, keepdim=True).clamp(min=1e-30)
        active = core.activity(unblanked.routing[0, :, 0]).amax(-1)
        return (shares * active[..., None, None]).amax((1, 2))


def blanking(arena: Arena, entrants: Entrants) -> dict[str, Any]:
    """Plays the same episodes under each condition. Only the visitors' seats are blanked."""
    config, seats, whole = arena.config, arena.spec.num_agents, entrants.focal_pool(arena)
    if config.visitors > seats:
        raise UserError(f"visitors={config.visitors} is more than the {seats} players.")
    pools = [whole, *(_blanked(arena, whole, attended) for attended in (False, True))]
    kinds = [VISITOR] * config.visitors + [RESIDENT] * (seats - config.visitors)
    returns = {}
    for condition, pool in zip(CONDITIONS, pools, strict=True):
        lineup = Lineup(kinds, {VISITOR: pool, RESIDENT: whole}, [VISITOR], shuffle_seats=True)
        returns[condition] = np.array([np.mean(focal_returns(e)) for e in arena.play(lineup)])
    returns["extra_loss"] = returns["random"] - returns["attended"]
    result: dict[str, Any] = {
        name: {"mean": float(values.mean()), "standard_error": standard_error(values)}
        for name, values in returns.items()
    }
    print(f"A visitor's return ± its standard error, with {config.blank:.0%} of positions blanked")
    labels = ["None blanked", "Random ones", "The most attended", "Random minus attended"]
    for label, each in zip(labels, result.values(), strict=True):
        print(f"  {label:22}{plus_minus(each['mean'], each['standard_error'], 1):>16}")
    return {"blank": config.blank, "episodes": config.episodes, "returns": result}


def _blanked(arena: Arena, pool: Pool, attended: bool) -> Pool:
    assert arena.config.blank is not None
    copies: dict[Player, Player] = {}
    for player in (player for role in arena.spec.roles for player in pool(role)):
        if not has_attention(player):
            raise UserError("blank= needs a run with attention, such as arch=rim or arch=scoff.")
        copies[player] = BlankedPlayer(player, arena.config.blank, attended)
    return lambda role: [copies[player] for player in pool(role)]
