"""Fruit market: farmers grow one fruit but prefer the other, and barter with those nearby."""

from typing import Annotated, Any, TypedDict

from pydantic import Field

from onpolicy.envs.events import Event
from onpolicy.envs.native.components import animation, avatar, grappling, stamina
from onpolicy.envs.native.core import avatars, queries
from onpolicy.envs.native.core.cells import piece_at
from onpolicy.envs.native.core.groups import pieces_of, shuffled
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.core.lua_order import in_lua_order
from onpolicy.envs.native.core.records import NONE, Index
from onpolicy.envs.native.core.requests import set_state
from onpolicy.envs.native.core.settings import (
    Amount,
    Count,
    GameObject,
    NotCovered,
    Probability,
    SomeCount,
    SomeFrames,
)
from onpolicy.envs.native.core.stream import below, skip_shuffle, swap, uniform
from onpolicy.envs.native.core.world import World
from onpolicy.jit.compiling import compiled
from onpolicy.jit.structs import Own, Shared, Short, Span, Struct

SUBSTRATES = ("fruit_market__concentric_rivers",)

_NAMES = ("apple", "banana")
APPLE, BANANA, FRUITS = range(3)

Penalty = Annotated[Amount, Field(ge=0)]


class _Odds(TypedDict):
    apple: Probability
    banana: Probability
    empty: Probability


class Species(Struct):
    probability: float
    ripe: Short  # These two are states.
    unripe: Short
    eat_field: Short
    offer_field: Short


class Tree(Struct):
    piece: Short
    fruit: Short
    picker: Short  # the player who stands under it while it is ripe
    ripens_in: Short


class Farmer(Struct):
    """Each span has an entry for each fruit. An offer is negative for what the player gives."""

    full_for: Index  # It counts down past 0, as the player grows hungrier.
    is_offering: bool  # whether its offer is public, for which it must own what it gives
    offer: Annotated[Span[Short], FRUITS]
    inventory: Annotated[Span[int], FRUITS]
    yields: Annotated[Span[Short], FRUITS]
    skills: Annotated[Span[float], FRUITS]  # its chance to harvest in a frame
    tastes: Annotated[Span[float], FRUITS]


@compiled
class FruitMarket(World):
    top_layers = (grappling.LAYER, stamina.BAR_LAYER)

    stamina: stamina.Stamina
    grappling: grappling.Grappling
    water: animation.Animation
    moving: Short
    harvesting: Short  # the group of all sites where a tree could be
    site_kind: Short
    tree_count: Short
    water_layer: Short
    farmer_layer: Short
    cancel_field: Short
    inventory_place: Short  # These four are places among the extras.
    my_offer_place: Short
    offers_place: Short
    hunger_place: Short
    offer_rows: Short  # how many rows of OFFERS can be in use
    radius: Short  # within which players see each other's offers and trade
    regrowth: Short
    wading_effort: Short
    hunger_effort: Short
    hungry_after: int
    hunger_reward: float
    wading_penalty: float
    species: Shared[Species]
    farmers: Own[Farmer]
    trees: Own[Tree]
    tree_at: Own[Short]  # by a site's slot, its index in `trees` or NONE
    order: Own[Short]  # in which the players trade
    scratch: Own[Short]

    @classmethod
    def edit_settings(cls, settings: dict[str, Any]) -> None:
        stamina.share_layers(settings)

    @classmethod
    def read(cls, level: Level) -> dict[str, Any]:
        odds = level.parameter("FruitType.probabilities", _Odds)
        if odds["apple"] + odds["banana"] + odds["empty"] != 1:
            raise NotCovered("the probabilities of its trees do not add up to 1")
        hungry_after = level.parameter("PeriodicNeed.delay", SomeFrames)
        radius, sites = level.fixed("Trading.radius"), level.count("potential_tree")
        return {
            **stamina.read(level, "upperPhysical"),
            "grappling": grappling.read(level),
            "water": animation.read(level, "river"),
            "species": [
                {
                    "probability": odds[name],
                    "ripe": level.state("potential_tree", f"{name}TreeHarvestable"),
                    "unripe": level.state("potential_tree", f"{name}TreeUnripe"),
                    "eat_field": level.action(f"eat_{name}"),
                    "offer_field": level.action(f"offer_{name}"),
                }
                for name in _NAMES
            ],
            "moving": level.turn_order(),
            "harvesting": level.updater("Harvestable"),
            "site_kind": level.kind("potential_tree"),
            "water_layer": level.layer("background"),
            "farmer_layer": level.layer("upperPhysical"),
            "cancel_field": level.action("offer_cancel"),
            "inventory_place": level.extra("INVENTORY"),
            "my_offer_place": level.extra("MY_OFFER"),
            "offers_place": level.extra("OFFERS"),
            "hunger_place": level.extra("HUNGER"),
            "offer_rows": min(
                level.players - 1, len(level.substrate.extra_places()["OFFERS"]) // 2
            ),
            "radius": radius,
            "regrowth": level.parameter("Harvestable.regrowthTime", SomeCount),
            "wading_effort": level.parameter("TraversalCost.staminaPenaltyAmount", Count),
            "hunger_effort": level.parameter(
                "StaminaModulatedByNeed.lossPerStepBeyondThreshold", Count
            ),
            "hungry_after": hungry_after,
            "hunger_reward": level.parameter("PeriodicNeed.reward", Amount),
            "wading_penalty": level.parameter("TraversalCost.penaltyAmount", Penalty),
            "farmers": [_read_farmer(level, item, hungry_after) for item in level.avatars],
            "trees": sites,
            "tree_at": [NONE] * sites,
            "order": level.players,
            "scratch": 2 * (2 * radius + 1) ** 2,
        }

    def start(self) -> None:
        for _ in range(self.players):
            stamina.put_on_bars(self, self.stamina)
        for piece in range(self.piece_count):
            if self.pieces[piece].kind == self.water.kind:
                animation.start_piece(self, self.water, piece)
            elif self.pieces[piece].kind == self.site_kind:
                self.plant(piece)

    def plant(self, site: int) -> None:
        draw, lower = uniform(self.stream), 0.0
        for fruit in range(FRUITS):
            upper = lower + self.species[fruit].probability
            if lower < draw < upper:
                tree = self.trees[self.tree_count]
                tree.piece, tree.fruit, tree.picker = site, fruit, NONE
                self.tree_at[self.pieces[site].slot] = self.tree_count
                self.tree_count += 1
                set_state(self, site, self.species[fruit].ripe)
            lower = upper

    def update(self) -> None:
        grappling.update(self, self.grappling)
        for player in range(self.players):
            self.farmers[player].full_for -= 1
            if self.farmers[player].full_for <= 0:
                avatars.reward(self, player, self.hunger_reward)
        for tree in self.trees[: self.tree_count]:
            if tree.ripens_in == 1:
                set_state(self, tree.piece, self.species[tree.fruit].ripe)
            tree.ripens_in = max(tree.ripens_in - 1, 0)

    def act(self) -> None:
        for _ in range(2):  # Offering and eating affect nobody else, so their order is idle.
            skip_shuffle(self.stream, self.players)
        for player in range(self.players):
            self.offer_and_eat(player)
        stamina.pause_tired(self, self.stamina)
        avatar.move_all(self, self.moving)
        grappling.hold_all(self, self.grappling)
        grappling.shove_all(self, self.grappling)
        stamina.turn_bars(self)
        animation.advance(self, self.water)
        self.suffer_hunger()
        stamina.spend(self, self.stamina)
        self.wade()
        self.harvest()
        stamina.set_bars(self, self.stamina)
        self.trade_all()

    def offer_and_eat(self, player: int) -> None:
        farmer = self.farmers[player]
        for fruit in range(FRUITS):
            species = self.species[fruit]
            quantity = avatars.action(self, player, species.offer_field)
            if quantity != 0:
                farmer.offer[fruit] = quantity
            if avatars.action(self, player, self.cancel_field) == 1:
                farmer.offer[fruit] = 0
            if avatars.action(self, player, species.eat_field) == 1 and farmer.inventory[fruit] > 0:
                farmer.inventory[fruit] -= 1
                farmer.full_for = self.hungry_after
                avatars.reward(self, player, farmer.tastes[fruit])

    def suffer_hunger(self) -> None:
        skip_shuffle(self.stream, self.players)
        for player in range(self.players):
            if self.farmers[player].full_for <= 0:
                stamina.drain(self.stamina, player, self.hunger_effort)

    def wade(self) -> None:
        skip_shuffle(self.stream, len(pieces_of(self, self.water.kind)))
        for player in range(self.players):
            ground = piece_at(self, self.pieces[player].cell, self.water_layer)
            if ground != NONE and self.pieces[ground].kind == self.water.kind:
                avatars.reward(self, player, -self.wading_penalty)
                stamina.drain(self.stamina, player, self.wading_effort)

    def harvest(self) -> None:
        for site in shuffled(self, self.harvesting):
            index = self.tree_at[self.pieces[site].slot]
            if index == NONE or self.trees[index].picker == NONE:
                continue
            tree = self.trees[index]
            farmer = self.farmers[tree.picker]
            if uniform(self.stream) < farmer.skills[tree.fruit]:
                farmer.inventory[tree.fruit] += farmer.yields[tree.fruit]
                tree.picker, tree.ripens_in = NONE, self.regrowth
                set_state(self, site, self.species[tree.fruit].unripe)

    def trade_all(self) -> None:
        """Two players trade if each has the best of the offers that suit the other."""
        for player in range(self.players):
            self.order[player] = player
            farmer = self.farmers[player]
            farmer.is_offering = farmer.offer[APPLE] * farmer.offer[BANANA] < 0
            for fruit in range(FRUITS):
                farmer.is_offering &= farmer.offer[fruit] + farmer.inventory[fruit] >= 0
        for place in range(self.players - 1):  # Lua's own shuffle
            swap(self.order, place, place + below(self.stream, self.players - place))
        for player in self.order:
            if self.farmers[player].is_offering and self.sees_offers(player):
                for other in self.surroundings(player):
                    if self.is_best_for(player, other) and self.is_best_for(other, player):
                        self.trade(player, other)
                        break

    def surroundings(self, player: int) -> Span[int]:
        """Returns the avatars and the walls within the radius. Both affect Lua's order."""
        near = queries.in_disc(self, self.farmer_layer, self.pieces[player].cell, self.radius)
        return in_lua_order(self, near, self.scratch)

    def sees_offer(self, player: int, other: int) -> bool:
        if other >= self.players or other == player or not self.farmers[other].is_offering:
            return False
        row, column = divmod(self.pieces[player].cell, self.columns)
        their_row, their_column = divmod(self.pieces[other].cell, self.columns)
        return (row - their_row) ** 2 + (column - their_column) ** 2 <= self.radius**2

    def sees_offers(self, player: int) -> bool:
        for other in range(self.players):  # noqa: SIM110 (numba has no generator expressions)
            if self.sees_offer(player, other):
                return True
        return False

    def suits(self, player: int, other: int) -> bool:
        """Returns whether each of the two gives at least what the other asks for."""
        if not self.sees_offer(player, other):
            return False
        mine, theirs = self.farmers[player].offer, self.farmers[other].offer
        return mine[APPLE] + theirs[APPLE] <= 0 and mine[BANANA] + theirs[BANANA] <= 0

    def is_best_for(self, player: int, other: int) -> bool:
        """Returns whether the other's offer suits, and no rival's is better in every way."""
        if not self.suits(player, other):
            return False
        for rival in range(self.players):
            if self.suits(player, rival):
                apples = self.farmers[rival].offer[APPLE] - self.farmers[other].offer[APPLE]
                bananas = self.farmers[rival].offer[BANANA] - self.farmers[other].offer[BANANA]
                if max(apples, bananas) <= 0 and apples + bananas < 0:
                    return False
        return True

    def trade(self, player: int, other: int) -> None:
        """Each gets what it asked for, even if the other would have given more."""
        one, two = self.farmers[player], self.farmers[other]
        for fruit in range(FRUITS):
            gained = one.offer[fruit] if one.offer[fruit] > 0 else -two.offer[fruit]
            one.inventory[fruit] += gained
            two.inventory[fruit] -= gained
            one.offer[fruit] = two.offer[fruit] = 0
        one.is_offering = two.is_offering = False
        avatars.note(self, player, Event.TRADED)
        avatars.note(self, other, Event.TRADED)

    def observe(self) -> None:
        grappling.observe(self, self.grappling)
        stamina.observe(self, self.stamina)
        for player in range(self.players):
            farmer = self.farmers[player]
            hunger = max(1 - farmer.full_for / self.hungry_after, 0.0)
            avatars.show(self, player, self.hunger_place, hunger)
            for fruit in range(FRUITS):
                avatars.show(self, player, self.inventory_place + fruit, farmer.inventory[fruit])
            self.show_offer(player, self.my_offer_place, player)
            self.list_offers(player)

    def list_offers(self, player: int) -> None:
        """Each other player nearby has a row, which is zero unless it makes an offer."""
        place = self.offers_place
        for index in range(self.offer_rows * FRUITS):
            avatars.show(self, player, place + index, 0.0)
        if self.sees_offers(player):
            for other in self.surroundings(player):
                if other < self.players and other != player:
                    self.show_offer(player, place, other)
                    place += FRUITS

    def show_offer(self, player: int, place: int, maker: int) -> None:
        farmer = self.farmers[maker]
        for fruit in range(FRUITS):
            avatars.show(self, player, place + fruit, farmer.offer[fruit] * farmer.is_offering)

    def on_enter(self, player: int, piece: int) -> None:
        """Players cannot rest under a tree."""
        if self.pieces[piece].kind == self.site_kind:
            tree = self.trees[self.tree_at[self.pieces[piece].slot]]
            self.stamina.bodies[player].cannot_recover = True
            if tree.ripens_in == 0:
                tree.picker = player

    def on_exit(self, player: int, piece: int) -> None:
        if self.pieces[piece].kind == self.site_kind:
            self.trees[self.tree_at[self.pieces[piece].slot]].picker = NONE
            self.stamina.bodies[player].cannot_recover = False

    def on_hit(self, shooter: int, beam: int, piece: int) -> bool:
        return grappling.on_hit(self, self.grappling, shooter, beam, piece)


def _read_farmer(level: Level, item: GameObject, hungry_after: int) -> dict[str, Any]:
    for kind in ("strong", "weak"):
        level.parameter(f"Specialization.{kind}Amount", Count)
        level.parameter(f"Specialization.{kind}Probability", Probability)
    level.parameter("Taste.mostTastyReward", Amount)
    level.parameter("Taste.defaultReward", Amount)
    skill, taste = item["Specialization"], item["Taste"]
    kinds = ["strong" if name == skill["specialty"] else "weak" for name in _NAMES]
    return {
        "full_for": hungry_after,
        "yields": [skill[f"{kind}Amount"] for kind in kinds],
        "skills": [skill[f"{kind}Probability"] for kind in kinds],
        "tastes": [
            taste["mostTastyReward" if name == taste["mostTastyFruit"] else "defaultReward"]
            for name in _NAMES
        ],
    }


GAME = FruitMarket
