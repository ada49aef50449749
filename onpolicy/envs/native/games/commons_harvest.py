"""Commons harvest: apples grow back only near other apples."""

import math
from typing import Annotated, Any

from pydantic import Field

from onpolicy.envs.events import Event
from onpolicy.envs.native import avatars
from onpolicy.envs.native.cells import neighbour
from onpolicy.envs.native.episode import maybe_end
from onpolicy.envs.native.groups import chosen
from onpolicy.envs.native.level import Level
from onpolicy.envs.native.requests import set_state
from onpolicy.envs.native.settings import Amount, Probability
from onpolicy.envs.native.world import DIRECTIONS, NONE, ZAP, World
from onpolicy.jit.compiling import compiled
from onpolicy.jit.structs import Own, Shared, Short, Struct

# Facts. The last is of the step's meal, and the others are from before the step.
ROW, COLUMN, IN_REACH, SPARSEST, MEAL, FACTS = range(6)


class Site(Struct):
    apple: Short
    grass: Short
    nearby: Short  # apples within the radius, its own aside


class Regrowth(Struct):
    group: int  # the empty sites that have a certain number of apples nearby
    probability: float


@compiled
class CommonsHarvest(World):
    top_layers = ("beamZap",)
    fact_names = ("row", "column", "apples_in_reach", "sparsest_in_reach", "meal_neighbours")

    apple: Short
    eaten: Short
    green: Short
    dry: Short
    toll_gate: Short
    grass_layer: Short
    apple_layer: Short
    empty_layer: Short
    radius: Short
    counts_changed: bool
    apple_reward: float
    toll: float
    empty: Shared[Short]  # an empty site's state, by the apples nearby
    regrowth: Shared[Regrowth]
    sites: Own[Site]

    @classmethod
    def read(cls, level: Level) -> dict[str, Any]:
        radius = level.fixed("DensityRegrow.radius")
        counts = range(math.floor(math.pi * radius**2 + 1) + 1)
        rates = level.parameter(
            "DensityRegrow.regrowthProbabilities", Annotated[list[Probability], Field(min_length=1)]
        )
        gate = level.prefabs.get("hidden_role_based_punishment_tile")
        tolls = level.fixed("RoleBasedRewardTile.rolesToRewards", {})
        return {
            "apple": level.state("apple", "apple"),
            "eaten": level.state("apple", "appleWait"),
            "empty": [level.state("apple", f"appleWait_{count}") for count in counts],
            "green": level.state("grass", "grass"),
            "dry": level.state("grass", "dessicated"),
            "grass_layer": level.layer("grass", "grass"),
            "apple_layer": level.layer("apple", "apple"),
            "empty_layer": level.layer("apple", "appleWait"),
            "radius": radius,
            "apple_reward": level.parameter("Edible.rewardForEating", Amount),
            "toll_gate": level.state(gate, "active") if gate else NONE,
            "toll": tolls.get(level.parameter("Role.role", str, "none"), 0),
            "regrowth": [
                {"group": level.group(f"waits_{n}"), "probability": rates[min(n, len(rates) - 1)]}
                for n in sorted(counts, key=str)  # Updaters run in the order of their names.
            ],
            "sites": level.count("apple"),
        }

    def start(self) -> None:
        slot = 0
        for piece in range(self.piece_count):
            if self.pieces[piece].state == self.apple:
                site, here = self.sites[slot], self.cells[self.pieces[piece].cell]
                site.apple, site.grass = piece, here.occupants[self.grass_layer]
                self.pieces[piece].slot = slot
                slot += 1
        for site in self.sites:
            self.tell_neighbours(site.apple, 1)

    def update(self) -> None:
        """Empty sites take the state for their count. Grass dries where no apple is near."""
        if self.reporting:
            for player in range(self.players):
                self.report(player)
        if not self.counts_changed:
            return
        self.counts_changed = False
        for site in self.sites:
            state = self.pieces[site.apple].state
            if state != self.apple and state != self.empty[site.nearby]:
                set_state(self, site.apple, self.empty[site.nearby])
                set_state(self, site.grass, self.green if site.nearby else self.dry)

    def act(self) -> None:
        avatars.move_all(self)
        avatars.fire_all(self, self.zapping, ZAP)
        avatars.respawn_all(self)
        maybe_end(self)
        for regrowth in self.regrowth:
            for piece in chosen(self, regrowth.group, regrowth.probability):
                set_state(self, piece, self.apple)

    def on_enter(self, player: int, piece: int) -> None:
        if self.pieces[piece].state == self.apple:
            avatars.reward(self, player, self.apple_reward)
            avatars.note(self, player, Event.ATE)
            self.facts[player * FACTS + MEAL] = self.sites[self.pieces[piece].slot].nearby
            set_state(self, piece, self.eaten)
        elif self.pieces[piece].state == self.toll_gate:
            avatars.reward(self, player, self.toll)

    def on_change(self, piece: int, old_state: int) -> None:
        change = (self.pieces[piece].state == self.apple) - (old_state == self.apple)
        if change:
            self.tell_neighbours(piece, change)

    def tell_neighbours(self, apple: int, change: int) -> None:
        self.counts_changed = True
        row, column = divmod(self.pieces[apple].cell, self.columns)
        for y in self.within_radius(row, self.rows):
            for x in self.within_radius(column, self.columns):
                here = self.cells[y * self.columns + x].occupants
                other = max(here[self.apple_layer], here[self.empty_layer])
                if other != NONE and 0 < (y - row) ** 2 + (x - column) ** 2 <= self.radius**2:
                    self.sites[self.pieces[other].slot].nearby += change

    def report(self, player: int) -> None:
        facts, cell = self.facts[player * FACTS :], self.pieces[player].cell
        facts[ROW] = facts[COLUMN] = facts[SPARSEST] = facts[MEAL] = NONE
        facts[IN_REACH] = 0
        if not avatars.is_alive(self, player):
            return
        facts[ROW], facts[COLUMN] = divmod(cell, self.columns)
        for direction in range(DIRECTIONS):
            beside = neighbour(self, cell, direction)
            apple = NONE if beside == NONE else self.cells[beside].occupants[self.apple_layer]
            if apple != NONE:
                nearby = self.sites[self.pieces[apple].slot].nearby
                facts[SPARSEST] = min(facts[SPARSEST], nearby) if facts[IN_REACH] else nearby
                facts[IN_REACH] += 1

    def within_radius(self, middle: int, size: int) -> range:
        return range(max(middle - self.radius, 0), min(middle + self.radius + 1, size))
