"""Collaborative cooking: three tomatoes make a soup, and delivering it on a dish pays everyone."""

from typing import Any

from onpolicy.envs.events import Event
from onpolicy.envs.native.components import attachments, avatar, gun
from onpolicy.envs.native.core import avatars, sprites
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.core.records import NONE, Index
from onpolicy.envs.native.core.requests import set_state
from onpolicy.envs.native.core.settings import (
    Amount,
    Count,
    GameObject,
    NotCovered,
    Settings,
    SomeCount,
)
from onpolicy.envs.native.core.stream import skip_shuffle
from onpolicy.envs.native.core.world import USUAL_LAYERS, World
from onpolicy.jit.compiling import compiled
from onpolicy.jit.structs import Own, Shared, Short, Struct

SUBSTRATES = (
    "collaborative_cooking__asymmetric",
    "collaborative_cooking__circuit",
    "collaborative_cooking__cramped",
    "collaborative_cooking__crowded",
    "collaborative_cooking__figure_eight",
    "collaborative_cooking__forced",
    "collaborative_cooking__ring",
)

_ITEMS = ("empty", "tomato", "dish", "soup")
NOTHING, TOMATO, DISH, SOUP = range(len(_ITEMS))
_FULL_POT = 3  # tomatoes
_FULL_BAR = 10  # notches


class Container(Struct):
    """A counter or a dispenser."""

    inventory: Short  # the piece whose state is what lies on it
    first_item: Short
    endless: bool
    used_in: Index  # the frame; only one player can use it in each


class Pot(Struct):
    piece: Short
    bar: Short  # the piece that shows how far the soup is
    tomatoes: Short
    time: Short
    cooked: bool


@compiled
class CollaborativeCooking(World):
    fact_names = ("useful_item",)  # what the player holds, numbered in the order of the recipe

    reach: gun.Gun
    moving: Short
    container_kind: Short
    pot_kind: Short
    hatch: Short  # the state of the place to which soup is delivered
    cooked_pot: Short
    cooking_time: Short
    shares_pay: bool
    pay: float
    pot_reward: float
    item_in: Shared[Short]  # by an inventory's state
    lying: Shared[Short]  # an inventory's states, by item
    held: Shared[Short]
    filled_pot: Shared[Short]  # states, by the number of tomatoes
    bar_at: Shared[Short]  # states, by the time that a pot has cooked
    hands: Own[attachments.Attachment]  # each player's inventory
    pots: Own[Pot]
    containers: Own[Container]

    @classmethod
    def draw_order(cls, settings: Settings) -> list[str]:
        return [*USUAL_LAYERS, *map(_beam_layer, settings.avatars)]

    @classmethod
    def read(cls, level: Level) -> dict[str, Any]:
        beam = level.beam("interact", _beam_layer, _beam_sprite, length=1, radius=0)
        cooking_time = level.parameter("CookingPot.cookingTime", Count)
        notch = level.parameter("LoadingBarVisualiser.totalTime", SomeCount) / _FULL_BAR
        notches = [int(time / notch) for time in range(cooking_time + 2)]
        if notches[-1] > _FULL_BAR:
            raise NotCovered("its soup cooks for longer than the bar on the pot can show")
        lying = [level.state("inventory", item) for item in _ITEMS]
        held = [level.state("inventory", f"{item}_offset") for item in _ITEMS]
        fillings = [["tomato"] * n + ["empty"] * (_FULL_POT - n) for n in range(_FULL_POT + 1)]
        inventories = [item for item in level.others if "Inventory" in item]
        hands = [item for item in inventories if item["Inventory"]["playerIndex"] != -1]
        shelves = [item for item in inventories if item not in hands]
        bars = [item for item in level.others if "LoadingBarVisualiser" in item]
        return {
            "reach": gun.read(
                level, beam, "interact", level.parameter("InteractBeam.cooldownTime", Count)
            ),
            "moving": level.turn_order(),
            "container_kind": level.kind(*level.having("Container")),
            "pot_kind": level.kind("cooking_pot"),
            "hatch": level.first_state("delivery_location"),
            "cooked_pot": level.state("cooking_pot", "cooking_pot_cooked"),
            "cooking_time": cooking_time,
            "shares_pay": level.parameter("Receiver.globalReward", bool),
            "pay": level.parameter("Receiver.reward", Amount),
            "pot_reward": level.parameter("CookingPot.reward", Amount),
            "item_in": level.by_state(
                {state: item for states in (lying, held) for item, state in enumerate(states)}, NONE
            ),
            "lying": lying,
            "held": held,
            "filled_pot": [
                level.state("cooking_pot", "_".join(["cooking_pot", *each])) for each in fillings
            ],
            "bar_at": [level.state("loading_bar", f"loading_bar_{count}") for count in notches],
            "hands": [
                {"piece": level.piece(item), "player": player, "worn": lying[NOTHING], "side": NONE}
                for player, item in enumerate(hands)
            ],
            "pots": [
                {"piece": piece, "bar": bar} for piece, _, bar in _under(level, "CookingPot", bars)
            ],
            "containers": [
                {
                    "inventory": inventory,
                    "first_item": _ITEMS.index(settings.get("startingItem", "empty")),
                    "endless": settings.get("infinite", False),
                }
                for _, settings, inventory in _under(level, "Container", shelves)
            ],
        }

    def start(self) -> None:
        for container in self.containers:
            set_state(self, container.inventory, self.lying[container.first_item])
        attachments.start(self, self.hands)

    def act(self) -> None:
        avatar.move_all(self, self.moving)
        skip_shuffle(self.stream, len(self.containers))  # Lua marks them as not yet used.
        self.cook()
        gun.fire_all(self, self.reach)
        self.show_progress()

    def cook(self) -> None:
        skip_shuffle(self.stream, len(self.pots))
        for pot in self.pots:
            if pot.tomatoes == _FULL_POT and not pot.cooked:
                if pot.time == self.cooking_time:
                    pot.cooked = True
                    set_state(self, pot.piece, self.cooked_pot)
                pot.time += 1

    def show_progress(self) -> None:
        skip_shuffle(self.stream, len(self.pots))
        for pot in self.pots:
            if self.pieces[pot.bar].state != self.bar_at[pot.time]:
                set_state(self, pot.bar, self.bar_at[pot.time])

    def observe(self) -> None:
        if not self.reporting:
            return
        full_pots = 0
        for pot in self.pots:
            full_pots += pot.tomatoes == _FULL_POT
        for player in range(self.players):
            item = self.item(self.hands[player].piece)
            useless = (item == TOMATO and full_pots == len(self.pots)) or (
                item == DISH and full_pots == 0
            )
            self.facts[player] = NOTHING if useless else item

    def on_hit(self, shooter: int, beam: int, piece: int) -> bool:
        target, item = self.pieces[piece], self.item(self.hands[shooter].piece)
        if target.kind == self.container_kind:
            self.take_or_put_down(shooter, item, self.containers[target.slot])
        elif target.kind == self.pot_kind:
            self.fill_or_serve(shooter, item, self.pots[target.slot])
        elif target.state == self.hatch and item == SOUP:
            self.deliver(shooter)
        return False

    def item(self, inventory: int) -> int:
        return self.item_in[self.pieces[inventory].state]

    def hold(self, player: int, item: int) -> None:
        set_state(self, self.hands[player].piece, self.held[item])

    def take_or_put_down(self, player: int, item: int, container: Container) -> None:
        if container.used_in == self.frame:
            return
        container.used_in, there = self.frame, self.item(container.inventory)
        if (item == NOTHING) != (there == NOTHING):
            self.hold(player, there)
            if not container.endless:
                set_state(self, container.inventory, self.lying[item])

    def fill_or_serve(self, player: int, item: int, pot: Pot) -> None:
        if item == TOMATO and pot.tomatoes < _FULL_POT:
            pot.tomatoes += 1
            self.hold(player, NOTHING)
            avatars.note(self, player, Event.FILLED_POT)
        elif item == DISH and pot.cooked:
            pot.tomatoes, pot.time, pot.cooked = 0, 0, False
            self.hold(player, SOUP)
            avatars.note(self, player, Event.TOOK_SOUP)
        else:
            return
        avatars.reward(self, player, self.pot_reward)
        set_state(self, pot.piece, self.filled_pot[pot.tomatoes])

    def deliver(self, player: int) -> None:
        if self.shares_pay:
            skip_shuffle(self.stream, self.players)
            for other in range(self.players):
                avatars.reward(self, other, self.pay)
        else:
            avatars.reward(self, player, self.pay)
        self.hold(player, NOTHING)
        avatars.note(self, player, Event.DELIVERED)


def _beam_layer(item: GameObject) -> str:
    """Each player's beam has a layer of its own."""
    return f"interact_{item['Avatar']['index']}"


def _beam_sprite(item: GameObject) -> Any:
    return sprites.drawing(item["InteractBeam"]["shapes"][0], item["InteractBeam"]["palettes"][0])


def _under(
    level: Level, component: str, overlays: list[GameObject]
) -> list[tuple[int, dict[str, Any], int]]:
    """Returns each piece that has the component, its settings, and the overlay that lies on it."""
    overlay_at = {level.cells_of(item)[0]: level.piece(item) for item in overlays}
    return [
        (piece, placed.item[component], overlay_at[placed.cell])
        for piece, placed in enumerate(level.placed, level.players)
        if placed.item and component in placed.item
    ]


GAME = CollaborativeCooking
