"""Lays out a game's settings and declarations as the values of a `World`."""

import collections
from typing import Any, Literal, TypedDict

import numpy as np

from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.native.core import sprites
from onpolicy.envs.native.core.declarations import Declarations, StateKey
from onpolicy.envs.native.core.records import CHOICE_DEPTH, MAX_SIGHTS, NONE, Cell
from onpolicy.envs.native.core.settings import GameObject, NotCovered, Reach
from onpolicy.envs.native.core.windows import screen_fields
from onpolicy.jit.structs import offset, pack

# Components that react neither to beams nor to contacts, and those that react only to beams.
_INERT = {
    *("StateManager", "Transform", "Appearance", "AdditionalSprites", "Animation"),
    *("AvatarConnector", "StaminaBar"),
}
_ONLY_BEAMS = _INERT | {"BeamBlocker", "AllBeamBlocker", "GraduatedSanctionsMarking"}
_LONGEST_EPISODE = 5000  # frames
_SPARE_CARRIED = 2  # pieces that an avatar may pick up, beside those that the config gives it


class _View(TypedDict):
    left: Reach
    right: Reach
    forward: Reach
    backward: Reach
    centered: Literal[False]


class Level(Declarations):
    """Has a game read its settings. `template` is then the bytes of an env before its episode.

    `game` is a subclass of `World`. Values that its `read` returns for fields of `World`, such as
    a longer `queue`, replace the ones that are worked out here.
    """

    def __init__(self, substrate: Substrate, game: Any) -> None:
        super().__init__(substrate, game)
        self.game = game
        own = game.read(self)
        self._sights: list[dict[str, str]] = [self.raw["simulation"].get("worldSpriteMap", {})]
        self.values = self._avatar_values()
        self._look_start = -(-(offset(Cell, "occupants") + 2 * len(self._piece_layers)) // 8)
        self.sheet = self._make_sheet()
        self.values |= self._action_values() | self._beam_values() | self._map_values()
        self.values |= self._state_values() | self._group_values() | own
        self.require_covered()
        self.template, self._shared = pack(game, self.values)

    def queue_size(self, piling_up: int = 0) -> int:
        """Returns a size for `World.queue`, once all beams have been declared.

        A rule whose request is blocked may repeat it on each frame. `piling_up` is the number of
        such requests in a frame that the queue can take, through a whole episode of usual length.
        """
        usual = len(self.placed) + 4 * self._beam_area() + 16 * self.players + 8 * len(self.others)
        return usual + piling_up * min(self.raw["maxEpisodeLengthFrames"], _LONGEST_EPISODE)

    def _beam_area(self) -> int:
        return sum(beam.length * (2 * beam.radius + 1) for beams in self._beams for beam in beams)

    def _sight(self, avatar: GameObject) -> int:
        """Returns a sight that shows the map as this avatar sees it, adding one if there is none.

        A sprite that only this avatar has may be anything in it, because `own_sprite` covers it.
        """
        others = {
            key.sprite
            for item in self.copies
            if item is not avatar
            for key in self._states[item].values()
        }
        seen_as = avatar["Avatar"].get("spriteMap", {})
        wanted = {name: seen_as.get(name, name) for name in filter(None, others)}
        for index, sight in enumerate(self._sights):
            if all(sight.get(name, name) == shown for name, shown in wanted.items()):
                return index
        if len(self._sights) == MAX_SIGHTS:
            raise NotCovered(f"its players see the map in more than {MAX_SIGHTS} ways")
        # Showing its own sprite as another player sees it lets that player share the sight.
        another = self.avatars[self.avatars.index(avatar) - 1]
        self._sights.append(another["Avatar"].get("spriteMap", {}) | wanted)
        return len(self._sights) - 1

    def _make_sheet(self) -> sprites.SpriteSheet:
        names: dict[str | None, list[str | None]] = collections.defaultdict(list)
        for key in self._ids:
            names[key.layer].append(key.sprite)
            if "Avatar" in key.components and key.own_sprite in self.pixels:
                self.pixels[_unmapped(key)] = self.pixels[key.own_sprite]
                names[key.layer].append(_unmapped(key))
        for beams in self._beams:
            for beam in beams:
                names[beam.layer].append(beam.sprite)
        layers = {layer: names[layer] for layer in self._drawn_layers}
        return sprites.SpriteSheet(self.pixels, layers, self._sights, self._look_start)

    def _avatar_values(self) -> dict[str, Any]:
        avatars, spawn_groups = [], set()
        for item in self.avatars:
            settings, group = item["Avatar"], item["Avatar"]["spawnGroup"]
            spawn_groups.add(group)
            avatars.append(
                {
                    "action": len(self.substrate.config.action_set) * len(self._action_fields),
                    "first": self.first_state(item),
                    "alive": self.state(item, settings["aliveState"]),
                    "removed": self.state(item, settings["waitState"]),
                    "spawn_group": self.group(group),
                    "respawn_group": self.group(settings.get("postInitialSpawnGroup", group)),
                    "sight": self._sight(item),
                    "faces_north": not settings.get("randomizeInitialOrientation", True),
                    "always_rewarded": not settings.get("skipWaitStateRewards", True),
                }
            )
        extra_count = self.substrate.num_extras
        carry_limit = len(self.others) // self.players + _SPARE_CARRIED
        return {
            "players": self.players,
            "avatars": avatars,
            "spawn_order": self.spawn_order,
            "spawn_groups": list(map(self.group, sorted(spawn_groups))),
            "facts": self.players * len(self.game.fact_names),
            "extra_count": extra_count,
            "extras": self.players * extra_count,
            "carry_limit": carry_limit,
            "carried": self.players * carry_limit,
            "draws": len(self.game.python_draws(self, 0)),
            "frame_cap": min(self.raw["maxEpisodeLengthFrames"], 2**31 - 2),
        }

    def _action_values(self) -> dict[str, Any]:
        """The update before the first step is made with each field's default."""
        spec = self.avatars[0]["Avatar"].get("actionSpec", {})
        defaults = {name: field["default"] for name, field in spec.items()}
        actions = [*self.substrate.config.action_set, defaults]
        return {
            "actions": [action.get(name, 0) for action in actions for name in self._action_fields],
            "action_count": len(actions) - 1,
            "action_fields": len(self._action_fields),
        }

    def _beam_values(self) -> dict[str, Any]:
        by_player = [beams[player] for player in range(self.players) for beams in self._beams]
        area = self._beam_area()
        return {
            "beam_count": len(self._beams),
            "beams": [
                {
                    "sprite": self.sheet.fields(beam.layer, beam.sprite),
                    "length": beam.length,
                    "radius": beam.radius,
                }
                for beam in by_player
            ],
            "flashes": area,
            "notes": 4 * area + self.players * (self.players + 16),
            "queue": self.queue_size(),
        }

    def _map_values(self) -> dict[str, Any]:
        (rows, columns), torus = self.shape, self.raw["topology"] == "TORUS"
        index = np.arange(rows * columns).reshape(self.shape)
        framed = np.pad(index, 1, "wrap") if torus else np.pad(index, 1, constant_values=NONE)
        around = [framed[:-2, 1:-1], framed[1:-1, 2:], framed[2:, 1:-1], framed[1:-1, :-2]]
        cells = np.zeros((index.size + 1, self._look_start + self.sheet.words), np.int64)
        cells.view(np.int16)[:, offset(Cell, "occupants") // 2 : 4 * self._look_start] = NONE
        if any(placed.depth > CHOICE_DEPTH for placed in self.placed):
            raise NotCovered("its map's random choices are nested too deeply")
        kinds = {item: kind for kind, (_, items) in enumerate(self._kinds) for item in items}
        made: dict[GameObject | None, dict[str, int]] = {
            item: {
                "state": self.first_state(item),
                "item": self.objects.index(item),
                "kind": kinds.get(item, 0),
            }
            for item in self.copies
        }
        view = self.parameter("Avatar.view", _View)
        return screen_fields(self.shape, torus, view, len(self._sights)) | {
            "rows": rows,
            "columns": columns,
            "torus": torus,
            "neighbours": np.stack(around, -1),
            "cells": cells,
            "cell_size": cells.shape[1],
            "look_start": self._look_start,
            "stale_cells": len(cells) + 1,
            "found": len(cells),
            "pieces": [{"item": made[item]["item"]} for item in self.avatars]
            + [{}] * (self.copies.total() - self.players),
            "placements": [
                placed._asdict() | made.get(placed.item, {"item": NONE}) for placed in self.placed
            ],
        }

    def _state_values(self) -> dict[str, Any]:
        contact_layers = {key.layer for key in self._ids if key.contact}
        states, listed, starts = [], list[int](), dict[tuple[int, ...], int]()
        for key in self._ids:
            groups = tuple(group for group, (_, keys) in enumerate(self._groups) if key in keys)
            if groups not in starts:  # States with the same groups have the same stretch.
                starts[groups] = len(listed)
                listed += [*groups, NONE]
            states.append(
                {
                    "sprite": self.sheet.fields(key.layer, key.sprite),
                    "own_sprite": self.sheet.fields(key.layer, _unmapped(key)),
                    "layer": self.layer(key.layer),
                    "first_group": starts[groups],
                    "last_group": starts[groups] + len(groups),
                    "reactive": key.contact or not key.components <= _INERT,
                    "contact": key.contact,
                    "notices": bool(key.components - _ONLY_BEAMS and contact_layers - {key.layer}),
                    "alive": key.alive,
                    "blocks": self._blocked_by(key),
                }
            )
        return {"states": states, "state_groups": listed}

    def _blocked_by(self, key: StateKey) -> int:
        return sum(
            1 << index
            for index, beams in enumerate(self._beams)
            if "AllBeamBlocker" in key.components or all(beam.hit in key.blocks for beam in beams)
        )

    def _group_values(self) -> dict[str, Any]:
        """Each group has room for every piece that could join it."""
        kinds, groups, members = dict(self._kinds), [], list[int]()
        for group, (first, keys) in enumerate(self._groups):
            room = sum(
                copies
                for item, copies in self.copies.items()
                if item in kinds.get(group, ()) or not keys.isdisjoint(self._states[item].values())
            )
            groups.append({"start": len(members), "size": len(first)})
            members += first + [NONE] * room
        return {"groups": groups, "members": members, "kinds": list(kinds)}


def _unmapped(key: StateKey) -> str:
    """Returns a name for an avatar's own sprite that no sprite map changes a second time."""
    return f"{key.own_sprite} as it is"
