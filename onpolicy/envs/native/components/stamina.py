"""Lua's `Stamina` and `StaminaBar`: acting tires a player, and a tired player has to pause.

Melting Pot gives each avatar four bars, one on each side, of which a viewer sees only the one that
lies in the direction in which it faces. No rule looks at them, so here they are signs and their
pieces stay off the board.
"""

from collections.abc import Callable
from typing import Annotated, Any, NotRequired, TypedDict

from pydantic import Field

from onpolicy.envs.native.components import avatar
from onpolicy.envs.native.core.avatars import action, is_alive, show
from onpolicy.envs.native.core.cells import neighbour
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.core.records import DIRECTIONS, NONE, NORTH, Index
from onpolicy.envs.native.core.requests import TELEPORT, request
from onpolicy.envs.native.core.settings import Count, NotCovered
from onpolicy.envs.native.core.stream import skip_shuffle
from onpolicy.envs.native.core.world import World
from onpolicy.jit.compiling import compiled, inlined
from onpolicy.jit.structs import Own, Shared, Short, Span, Struct

BAR_LAYER = "staminaBars"
RED, YELLOW, GREEN, FULL = range(4)  # The bands of stamina. Lua calls the last one `invisible`.


class _Class(TypedDict):
    name: str
    greenFreezeTime: Count
    yellowFreezeTime: Count
    redFreezeTime: Count
    decrementRate: NotRequired[Annotated[float, Field(gt=0, le=1)]]


class Body(Struct):
    value: Short
    shown: Short  # the value on its bars
    pause: Short  # the frames of its pause that are left
    exerted: bool  # whether its last action, pauses aside, was a costly one
    cannot_recover: bool
    efforts: Index  # costly actions since it last lost stamina
    efforts_per_point: float
    pauses: Annotated[Span[Short], FULL + 1]  # by band, the frames that follow a costly action


class Stamina(Struct):
    most: Short
    observation: Short  # the place of STAMINA among the extras
    spare_bar: Short  # a piece
    costly: Shared[Short]  # fields of the action
    bands: Shared[Short]  # by value
    bars: Shared[Short]  # [player, value] the state of its bars, or NONE if they show nothing
    bodies: Own[Body]


def share_layers(settings: dict[str, Any], layer: Callable[[int], str] | None = None) -> None:
    """Moves all bars from a layer for each player to `BAR_LAYER`, or else to `layer(player)`."""
    for item in settings["simulation"]["gameObjects"]:
        parts = {part["component"]: part.get("kwargs", {}) for part in item["components"]}
        if "StaminaBar" in parts:
            name = layer(parts["StaminaBar"]["playerIndex"] - 1) if layer else BAR_LAYER
            for state in parts["StateManager"]["stateConfigs"]:
                if "layer" in state:
                    state["layer"] = name


def read(level: Level, wall_layer: str) -> dict[str, Any]:
    """Returns the game's fields `stamina` and `signs`. Walls on `wall_layer` stop the players."""
    _require_walls(level, wall_layer)
    level.parameter("Stamina.classConfig", _Class)
    most, bars = level.fixed("Stamina.maxStamina"), level.having("StaminaBar")[::DIRECTIONS]
    sprites = bars[0]["Appearance"]["spriteNames"]
    for name in sprites:
        level.pixels[name] = level.pixels[name][[NORTH] * DIRECTIONS]
    visible = [level.pixels[name][..., 3].any() for name in sprites]
    widths = [level.fixed(f"Stamina.amount{band}") for band in ("Red", "Yellow", "Green")]
    stamina = {
        "most": most,
        "observation": level.extra("STAMINA"),
        "spare_bar": level.piece(bars[0]),
        "costly": list(map(level.action, level.fixed("Stamina.costlyActions"))),
        "bands": [
            sum(value >= sum(widths[: band + 1]) for band in range(FULL))
            for value in range(most + 1)
        ],
        "bars": [
            level.state(bar, f"level_{value}") if visible[value] else NONE
            for bar in bars
            for value in range(most + 1)
        ],
        "bodies": [_body(item["Stamina"]["classConfig"], most) for item in level.avatars],
    }
    return {"stamina": stamina, "signs": [{"cell": NONE}] * DIRECTIONS * level.players}


def _body(settings: dict[str, Any], most: int) -> dict[str, Any]:
    return {
        "value": most,
        "efforts_per_point": 1 / settings.get("decrementRate", 1),
        "pauses": [settings[f"{band}FreezeTime"] for band in ("red", "yellow", "green", "green")],
    }


def _require_walls(level: Level, layer: str) -> None:
    """In dmlab2d a bar cannot leave the map, and so holds its avatar back from the edge."""
    spawn_groups = {item["Avatar"]["spawnGroup"] for item in level.avatars}
    walls, reached = set(), set()
    for placed in level.placed[len(level.others) :]:
        first, *others = placed.item["StateManager"]["stateConfigs"] if placed.item else [{}]
        if spawn_groups.intersection(first.get("groups", ())):
            reached.add(placed.cell)
        elif first.get("layer") == layer and not others and placed.depth == 0:
            walls.add(placed.cell)
    (rows, columns), frontier = level.shape, list(reached)
    for cell in frontier:
        if cell // columns in (0, rows - 1) or cell % columns in (0, columns - 1):
            raise NotCovered("its players can reach the edge of the map")
        fresh = {cell - columns, cell - 1, cell + 1, cell + columns} - walls - reached
        reached |= fresh
        frontier += fresh


@inlined
def band(stamina: Stamina, player: int) -> int:
    return stamina.bands[stamina.bodies[player].value]


@inlined
def drain(stamina: Stamina, player: int, amount: int) -> None:
    stamina.bodies[player].value = max(stamina.bodies[player].value - amount, 0)


@compiled
def put_on_bars(world: World, stamina: Stamina) -> None:
    """Takes the random draws with which dmlab2d teleports one player's bars to it."""
    for _ in range(DIRECTIONS):
        request(world, TELEPORT, stamina.spare_bar, NONE)


@compiled
def pause_tired(world: World, stamina: Stamina) -> None:
    """The updater of priority 200."""
    skip_shuffle(world.stream, world.players)
    for player in range(world.players):
        body = stamina.bodies[player]
        if body.pause > 0:
            body.pause -= 1
        elif body.exerted:
            body.pause = body.pauses[band(stamina, player)]
            avatar.freeze(world, player, body.pause)


@inlined
def turn_bars(world: World) -> None:
    """The bars' updater of priority 100, which keeps them from turning with their avatars."""
    skip_shuffle(world.stream, DIRECTIONS * world.players)


@compiled
def spend(world: World, stamina: Stamina) -> None:
    """The updater of priority 4. A player who takes no costly action recovers."""
    skip_shuffle(world.stream, world.players)
    for player in range(world.players):
        body = stamina.bodies[player]
        if body.pause > 0:
            continue
        body.exerted = False
        for field in stamina.costly:
            if action(world, player, field) != 0:
                body.exerted = True
                body.efforts += 1
                if body.efforts == body.efforts_per_point:
                    body.value, body.efforts = max(body.value - 1, 0), 0
        if not (body.exerted or body.cannot_recover):
            body.value = min(body.value + 1, stamina.most)


@compiled
def set_bars(world: World, stamina: Stamina) -> None:
    """The bars' updater of priority 2."""
    skip_shuffle(world.stream, DIRECTIONS * world.players)
    for body in stamina.bodies:
        body.shown = body.value


@inlined
def on_respawn(world: World, stamina: Stamina, player: int) -> None:
    """The bars show the old value for one more frame."""
    put_on_bars(world, stamina)
    body = stamina.bodies[player]
    body.value, body.pause, body.efforts = stamina.most, 0, 0
    body.exerted = body.cannot_recover = False


@compiled
def observe(world: World, stamina: Stamina) -> None:
    """Shows `STAMINA` and the bars."""
    for player in range(world.players):
        body, alive = stamina.bodies[player], is_alive(world, player)
        show(world, player, stamina.observation, body.value / stamina.most if alive else 0.0)
        state = stamina.bars[player * (stamina.most + 1) + body.shown] if alive else NONE
        for side in range(DIRECTIONS):
            sign = world.signs[side * world.players + player]
            sign.cell = NONE if state == NONE else neighbour(world, world.pieces[player].cell, side)
            sign.state = state
