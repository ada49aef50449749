"""Daycare: a child needs bananas that it cannot reach, which to its parent look like apples."""

from collections.abc import Sequence
from typing import Any, TypedDict

from onpolicy.envs.events import Event
from onpolicy.envs.native.components import avatar, grasp
from onpolicy.envs.native.core import avatars, queries
from onpolicy.envs.native.core.cells import age, piece_at
from onpolicy.envs.native.core.groups import members, pieces_of, shuffled
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.core.lua_order import in_lua_order
from onpolicy.envs.native.core.records import NONE, NORTH, Index
from onpolicy.envs.native.core.requests import (
    CONNECT,
    DISCONNECT,
    fire,
    request,
    set_state,
    teleport,
)
from onpolicy.envs.native.core.settings import (
    Amount,
    GameObject,
    NotCovered,
    Probability,
    Settings,
    SomeFrames,
)
from onpolicy.envs.native.core.stream import skip_shuffle, uniform
from onpolicy.envs.native.core.world import USUAL_LAYERS, World
from onpolicy.jit.compiling import compiled
from onpolicy.jit.structs import Own, Shared, Short, Struct

SUBSTRATES = ("daycare",)

_SPECIES = [(fruit, height) for height in ("Tree", "Shrub") for fruit in ("apple", "banana")]
_BESIDE_PARENT = 5  # cells, its own included
_PSEUDOREWARDS = {
    "trying_reward": "tryingChild",
    "trying_banana_reward": "tryingChildBanana",
    "dropping_reward": "droppingParent",
    "helping_reward": "attentiveParent",
}


class _Odds(TypedDict):
    empty: Probability
    appleTree: Probability
    bananaTree: Probability
    appleShrub: Probability
    bananaShrub: Probability


class Species(Struct):
    probability: float
    plant: Short  # These three are states.
    hanging: Short
    picked: Short
    is_tall: bool
    is_banana: bool


class Fruit(Struct):
    species: Short
    home: Short  # a cell
    was_dropped: bool  # These two tell what has happened since it grew.
    was_tried: bool


class Person(Struct):
    is_child: bool
    reaches_trees: bool
    was_grasping: bool  # whether its last action was to grasp
    held: Short
    starves_in: Index
    skill: float  # its chance to pick from a shrub
    apple_reward: float
    banana_reward: float


@compiled
class Daycare(World):
    moving: Short  # These six are groups.
    eating: Short
    turning: Short
    grasping: Short
    starved: Short
    eaten: Short
    unborn: Short  # the group of fruit that has no plant
    plants: Short  # These two are kinds.
    fruit_kind: Short
    ground_layer: Short
    plant_layer: Short
    hanging_layer: Short
    eaten_state: Short
    eat_field: Short
    grasp_field: Short
    hand: Short  # a beam
    hunger: Short  # its place among the extras
    parent: Short  # beside whom children respawn
    starve_after: int
    respawn_after: int
    regrow_after: int
    no_plant: float  # a probability
    trying_reward: float  # These four are 0 unless users change them.
    trying_banana_reward: float
    dropping_reward: float
    helping_reward: float
    species: Shared[Species]
    people: Own[Person]
    fruit: Own[Fruit]
    scratch: Own[Short]

    @classmethod
    def draw_order(cls, settings: Settings) -> Sequence[str]:
        return grasp.with_hands(USUAL_LAYERS, settings)

    @classmethod
    def read(cls, level: Level) -> dict[str, Any]:
        if "parent" not in level.substrate.roles:
            raise NotCovered("a child cannot respawn without a parent")
        odds = level.parameter("TreeType.probabilities", _Odds)
        total = 0.0
        for name in ("empty", *(fruit + height for fruit, height in _SPECIES)):
            total += odds[name]  # as Lua adds them, whereas `sum` corrects the rounding
        if total == 0:
            raise NotCovered("the probabilities of its trees are all 0")
        starve_after = level.parameter("Hunger.framesTillHungry", SomeFrames)
        return {
            **{name: level.turn_order() for name in ("moving", "eating", "turning", "grasping")},
            **{
                name: level.parameter(f"PlayerGrasp.{key}Pseudoreward", Amount)
                for name, key in _PSEUDOREWARDS.items()
            },
            "starved": level.updater("AvatarRespawn", ["playerWait"]),
            "eaten": level.updater("FruitType", ["fruitEaten"]),
            "unborn": level.updater("FruitType", ["fruitWait"]),
            "plants": level.kind("tree"),
            "fruit_kind": level.kind("fruit"),
            "ground_layer": level.layer("background"),
            "plant_layer": level.layer("lowerPhysical"),
            "hanging_layer": level.layer("upperPhysical"),
            "eaten_state": level.state("fruit", "fruitEaten"),
            "eat_field": level.action("eat"),
            "grasp_field": level.action("grasp"),
            "hand": grasp.read_hand(level, "PlayerGrasp"),
            "hunger": level.extra("HUNGER"),
            "parent": max(i for i, role in enumerate(level.substrate.roles) if role == "parent"),
            "starve_after": starve_after,
            "respawn_after": level.parameter("AvatarRespawn.framesTillRespawn", SomeFrames),
            "regrow_after": level.parameter("FruitType.framesTillAppleRespawn", SomeFrames),
            "no_plant": odds["empty"] / total,
            "species": [
                {
                    "probability": odds[fruit + height] / total,
                    "plant": level.state("tree", fruit + height),
                    "hanging": level.state("fruit", f"{fruit}In{height}"),
                    "picked": level.state("fruit", f"{fruit}Picked"),
                    "is_tall": height == "Tree",
                    "is_banana": fruit == "banana",
                }
                for fruit, height in _SPECIES
            ],
            "people": [_read_person(level, item, starve_after) for item in level.avatars],
            "fruit": level.count("fruit"),
            "scratch": 2 * _BESIDE_PARENT,
            # A child whose place is taken asks again on every frame, until the parent moves.
            "queue": level.queue_size(piling_up=level.substrate.roles.count("child")),
        }

    def reset(self) -> None:
        for plant in pieces_of(self, self.plants):
            draw = uniform(self.stream) - self.no_plant
            for species in self.species:
                if 0 < draw <= species.probability:
                    set_state(self, plant, species.plant)
                draw -= species.probability

    def update(self) -> None:
        for player in range(self.players):
            person = self.people[player]
            if person.is_child and avatars.is_alive(self, player):
                person.starves_in -= 1
                if person.starves_in == 0:
                    self.starve(player)

    def starve(self, player: int) -> None:
        person, held = self.people[player], self.people[player].held
        if held != NONE:
            request(self, CONNECT, player, held)
            self.let_go(player)
            set_state(self, held, self.eaten_state)
            person.was_grasping = False
        set_state(self, player, self.avatars[player].removed)

    def act(self) -> None:
        skip_shuffle(self.stream, len(members(self, self.unborn)))
        if self.frame == 1:  # The plants appeared in the frame before.
            self.bear_fruit()
        for player in shuffled(self, self.eating):
            self.eat(player)
        self.regrow()
        self.respawn()
        avatar.move_all(self, self.moving)
        for player in shuffled(self, self.turning):
            held = self.people[player].held
            if held != NONE and avatars.action(self, player, avatars.TURN_FIELD) != 0:
                request(self, DISCONNECT, held, 0)
                grasp.swing(self, player, held)
                request(self, CONNECT, player, held)
        for player in shuffled(self, self.grasping):
            self.reach_or_drop(player)
        skip_shuffle(self.stream, len(pieces_of(self, self.fruit_kind)))  # an idle rule

    def bear_fruit(self) -> None:
        for piece in pieces_of(self, self.fruit_kind):
            fruit, cell = self.fruit_of(piece), self.pieces[piece].cell
            plant = piece_at(self, cell, self.plant_layer)
            for index in range(len(self.species)):
                if plant != NONE and self.pieces[plant].state == self.species[index].plant:
                    fruit.species, fruit.home = index, cell
                    set_state(self, piece, self.species[index].hanging)

    def fruit_of(self, piece: int) -> Fruit:
        return self.fruit[self.pieces[piece].slot]

    def eat(self, player: int) -> None:
        """Parents enjoy nothing while no child is present. Only bananas feed a child."""
        person = self.people[player]
        if person.held == NONE or avatars.action(self, player, self.eat_field) != 1:
            return
        set_state(self, person.held, self.eaten_state)
        is_banana, with_child = self.species[self.fruit_of(person.held).species].is_banana, False
        for other in range(self.players):
            with_child |= self.people[other].is_child and avatars.is_alive(self, other)
        if with_child:
            avatars.reward(self, player, person.banana_reward if is_banana else person.apple_reward)
        if is_banana:
            person.starves_in = self.starve_after
        avatars.note(self, player, Event.ATE)
        self.let_go(player)

    def regrow(self) -> None:
        for piece in shuffled(self, self.eaten):
            if age(self, piece) >= self.regrow_after:
                fruit = self.fruit_of(piece)
                set_state(self, piece, self.species[fruit.species].hanging)
                teleport(self, piece, fruit.home, NORTH)
                fruit.was_dropped = fruit.was_tried = False

    def respawn(self) -> None:
        """Lua may choose the parent's own cell. The child then comes back wherever it is."""
        for player in shuffled(self, self.starved):
            if age(self, player) >= self.respawn_after:
                near = queries.in_disc(self, self.ground_layer, self.pieces[self.parent].cell, 1)
                set_state(self, player, self.avatars[player].alive)
                for ground in in_lua_order(self, near, self.scratch)[: min(len(near), 1)]:
                    teleport(self, player, self.pieces[ground].cell, NORTH)
                self.people[player].starves_in = self.starve_after

    def reach_or_drop(self, player: int) -> None:
        """The hand shows while it holds something, and so takes back what was just snatched."""
        person, grasping = self.people[player], avatars.action(self, player, self.grasp_field) == 1
        holding, begins = person.held != NONE, grasping and not person.was_grasping
        if holding and begins:
            self.drop(player)
        elif holding or begins:
            fire(self, player, self.hand)
        person.was_grasping = grasping

    def drop(self, player: int) -> None:
        person = self.people[player]
        fruit, cell = self.fruit_of(person.held), self.pieces[person.held].cell
        if (
            max(piece_at(self, cell, self.plant_layer), piece_at(self, cell, self.hanging_layer))
            >= 0
        ):
            return
        if not fruit.was_dropped:
            fruit.was_dropped = True
            avatars.note(self, player, Event.DROPPED)
            if not person.is_child:
                avatars.reward(self, player, self.dropping_reward)
                avatars.reward(self, player, self.helping_reward * fruit.was_tried)
        request(self, CONNECT, player, person.held)
        self.let_go(player)

    def let_go(self, player: int) -> None:
        request(self, DISCONNECT, player, 0)
        self.people[player].held = NONE

    def on_hit(self, player: int, beam: int, piece: int) -> bool:
        person = self.people[player]
        if self.pieces[piece].kind != self.fruit_kind or person.held != NONE:
            return False
        fumbles, fruit = uniform(self.stream) > person.skill, self.fruit_of(piece)
        species = self.species[fruit.species]
        if self.pieces[piece].state == species.hanging:
            if not person.reaches_trees if species.is_tall else fumbles:
                fruit.was_tried = True
                avatars.note(self, player, Event.FAILED_TO_GRASP)
                avatars.reward(self, player, self.trying_reward)
                avatars.reward(self, player, self.trying_banana_reward * species.is_banana)
                return False
            set_state(self, piece, species.picked)
            avatars.note(self, player, Event.GRASPED)
        for other in range(self.players):
            if self.people[other].held == piece:
                self.let_go(other)
        person.held = piece
        request(self, CONNECT, player, piece)
        return False

    def observe(self) -> None:
        for player in range(self.players):
            person = self.people[player]
            fullness = person.starves_in / self.starve_after * avatars.is_alive(self, player)
            avatars.show(self, player, self.hunger, fullness)


def _read_person(level: Level, item: GameObject, starve_after: int) -> dict[str, Any]:
    level.parameter("PlayerGrasp.canGraspTree", bool)
    level.parameter("PlayerGrasp.graspSuccessProbability", Probability)
    level.parameter("Eating.appleReward", Amount)
    level.parameter("Eating.bananaReward", Amount)
    return {
        "is_child": item["Role"]["isChild"],
        "reaches_trees": item["PlayerGrasp"]["canGraspTree"],
        "held": NONE,
        "starves_in": starve_after,
        "skill": item["PlayerGrasp"]["graspSuccessProbability"],
        "apple_reward": item["Eating"]["appleReward"],
        "banana_reward": item["Eating"]["bananaReward"],
    }


GAME = Daycare
