"""What a game's `read` asks for: the numbers of its states, layers, groups, beams and actions."""

import collections
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.envs.native.core import sprites
from onpolicy.envs.native.core.records import MAX_LAYERS, NONE
from onpolicy.envs.native.core.settings import GameObject, NotCovered, Settings

type ByAvatar[T] = T | Callable[[GameObject], T]  # a value, or a function of the avatar

_MAX_PIECES = 2**15 - 1


class StateKey(NamedTuple):
    """States that are alike in all this are one state, whichever objects they come from."""

    item: str
    name: str
    layer: str | None
    sprite: str | None
    own_sprite: str | None
    groups: tuple[str, ...]
    contact: bool
    alive: bool
    components: frozenset[str]
    blocks: frozenset[str]


class DeclaredBeam(NamedTuple):
    hit: str
    layer: str
    sprite: str
    length: int
    radius: int


class Declarations(Settings):
    """`pixels` holds the sprites by name, and a game may add those that its Lua draws."""

    def __init__(self, substrate: Substrate, game: Any) -> None:
        super().__init__(substrate, game.edit_settings)
        self.copies = collections.Counter([*self.avatars, *(p.item for p in self.placed if p.item)])
        if max(self.copies.total(), self.shape[0] * self.shape[1]) > _MAX_PIECES:
            raise NotCovered(f"its map has more than {_MAX_PIECES:,} pieces")
        self._states = {item: _states(item) for item in self.objects if "StateManager" in item}
        keys = dict.fromkeys(key for states in self._states.values() for key in states.values())
        self._ids = {key: index for index, key in enumerate(keys)}
        self._drawn_layers = list(dict.fromkeys(game.draw_order(self)))
        used = {key.layer for key in keys if key.layer}
        hidden = sorted(used - set(self._drawn_layers))
        self._piece_layers = [layer for layer in self._drawn_layers if layer in used] + hidden
        if len(used) > MAX_LAYERS:
            raise NotCovered(f"its pieces lie on more than {MAX_LAYERS} layers")
        # Lua visits avatars in the order of their ids, which are strings. The scene is number 1.
        ids = [f"{item.name}_{self.listed.index(item) + 2}" for item in self.avatars]
        self.spawn_order = sorted(range(self.players), key=ids.__getitem__)
        self._groups: list[tuple[list[int], set[StateKey]]] = []  # first members, and states
        self._named_groups: dict[str, int] = {}
        self._kinds: list[tuple[int, list[GameObject]]] = [(NONE, [])]
        self._beams: list[list[DeclaredBeam]] = []
        self._action_fields = ["move", "turn"]
        self.pixels: dict[str, np.ndarray] = {}
        made = [*self.listed, *(placed.item for placed in self.placed[len(self.others) :])]
        for item in reversed(dict.fromkeys(reversed(made))):  # The last to draw a name has its way.
            self.pixels |= sprites.drawn_by(item.components) if item else {}

    def state(self, item: str | GameObject, name: str) -> int:
        """Returns the id of a state of a prefab or another game object."""
        return self._ids[self._states[self.item(item)][name]]

    def first_state(self, item: str | GameObject) -> int:
        return self.state(item, self.item(item)["StateManager"]["initialState"])

    def state_names(self) -> list[str]:
        """Returns `object.state` for each state's id."""
        return [f"{key.item}.{key.name}" for key in self._ids]

    def by_state[T](self, values: Mapping[int, T], default: T) -> list[T]:
        """Returns a table that compiled code can index with any state."""
        return [values.get(state, default) for state in range(len(self._ids))]

    def layer(self, name: str | None) -> int:
        """Returns the id of a layer, or NONE if no piece can be on it."""
        return self._piece_layers.index(name) if name in self._piece_layers else NONE

    def group(self, name: str) -> int:
        """Returns the id of a group that states name. Only those that are asked for are kept."""
        if name not in self._named_groups:
            states = {key for key in self._ids if name in key.groups}
            self._named_groups[name] = self._new_group([], states)
        return self._named_groups[name]

    def updater(self, component: str, states: Collection[str] | None = None) -> int:
        """Returns a new group for one of a component's updaters.

        It holds the pieces that have the component, while they are in one of the named states.
        """
        having = (key for key in self._ids if component in key.components)
        return self._new_group([], {key for key in having if states is None or key.name in states})

    def turn_order(self, *, by_index: bool = False) -> int:
        """Returns a new group of all players, for an updater that every avatar has in all states.

        With `by_index` it stands for an updater of an object that each player carries.
        """
        return self._new_group(list(range(self.players)) if by_index else self.spawn_order, set())

    def kind(self, *items: str | GameObject) -> int:
        """Returns a new value of `Piece.kind` for the pieces of these objects, avatars excepted.

        Each such piece gets a `slot`, counted from 0, and `groups.pieces_of` lists them.
        """
        objects = list(map(self.item, items))
        if any(item in others for item in objects for _, others in self._kinds):
            raise ValueError("An object can be of only one kind.")
        self._kinds.append((self._new_group([], set()), objects))
        return len(self._kinds) - 1

    def _new_group(self, members: list[int], states: set[StateKey]) -> int:
        self._groups.append((members, states))
        return len(self._groups) - 1

    def action(self, name: str) -> int:
        """Returns the number of an action's field, such as `fireZap`, for `avatars.action`."""
        if name not in self._action_fields:
            self._action_fields.append(name)
        return self._action_fields.index(name)

    def extra(self, name: str) -> int:
        """Returns where an observation starts among a player's extras, for `avatars.show`."""
        return int(self.substrate.extra_places()[name].min())

    def beam(
        self,
        hit: ByAvatar[str],
        layer: ByAvatar[str],
        sprite: ByAvatar[np.ndarray],
        length: ByAvatar[int],
        radius: ByAvatar[int],
    ) -> int:
        """Declares a beam and returns its number. A `BeamBlocker` stops it if it names `hit`."""
        beams = []
        for player, avatar in enumerate(self.avatars):
            name = f"beam {len(self._beams)} of player {player}"
            self.pixels[name] = _of(avatar, sprite)
            sizes = _of(avatar, length), _of(avatar, radius)
            beams.append(DeclaredBeam(_of(avatar, hit), _of(avatar, layer), name, *sizes))
        self._beams.append(beams)
        return len(self._beams) - 1


def _of(avatar: GameObject, value: Any) -> Any:
    return value(avatar) if callable(value) else value


def _states(item: GameObject) -> dict[str, StateKey]:
    avatar = item["Avatar"] if "Avatar" in item else {}
    live = [avatar.get("aliveState"), *avatar.get("additionalLiveStates", ())]
    blocked = (given["beamType"] for name, given in item.components if name == "BeamBlocker")
    shared = frozenset(name for name, _ in item.components), frozenset(blocked)
    return {
        state["state"]: StateKey(
            item.name,
            state["state"],
            state.get("layer") or None,
            state.get("sprite"),
            avatar.get("spriteMap", {}).get(state.get("sprite"), state.get("sprite")),
            tuple(state.get("groups", ())),
            bool(state.get("contact")),
            state["state"] in live,
            *shared,
        )
        for state in item["StateManager"]["stateConfigs"]
    }
