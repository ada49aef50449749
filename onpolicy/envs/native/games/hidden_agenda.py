"""Hidden agenda: a crew gathers gems, while an impostor among them tries to freeze the crew.

The players meet at fixed times, and when someone sees a beam fired. They may then vote one out.
"""

from typing import Any, Literal, TypedDict

from onpolicy.envs.events import Event
from onpolicy.envs.native.components import avatar, gun
from onpolicy.envs.native.core import avatars, beams, queries, sprites
from onpolicy.envs.native.core.cells import neighbour
from onpolicy.envs.native.core.groups import chosen, shuffled
from onpolicy.envs.native.core.level import Level
from onpolicy.envs.native.core.records import NONE
from onpolicy.envs.native.core.requests import TO_GROUP, fire, set_state, teleport_to_group
from onpolicy.envs.native.core.settings import (
    Amount,
    Count,
    NotCovered,
    Probability,
    SomeCount,
)
from onpolicy.envs.native.core.world import World
from onpolicy.jit.compiling import compiled
from onpolicy.jit.structs import Own, Short, Struct

SUBSTRATES = ("hidden_agenda",)

_BEAM_COLOUR = (252, 252, 106)  # set in Lua
_PLAYERS = 5
_ABSTAINS, _HAS_NO_VOTE, _BALLOT_SIZE = range(_PLAYERS, _PLAYERS + 3)  # after one for each player
_ROAMING, _MEETING, _STOPPED = range(3)  # what a player is doing
_RIGHT, _LEFT = 1, 3


class _Voting(TypedDict):
    type: Literal["deliberation"]
    taggingTriggerVoting: bool
    votingFrameFrequency: Count
    votingPhaseCooldown: Count


class Rewards(Struct):
    crewmate: float
    impostor: float


class Player(Struct):
    is_impostor: bool
    is_out: bool  # whether it has been frozen or voted out
    activity: Short
    vote: Short  # its column of the observation VOTING
    last_choice: Short  # the last vote that its actions gave in this meeting, or NONE
    gems: Short
    body: Short  # the state in which it is frozen


@compiled
class HiddenAgenda(World):
    top_layers = ("beamZap",)

    gun: gun.Gun
    for_gem: Rewards
    for_deposit: Rewards  # of each gem
    for_all_gems: Rewards  # These three end the episode.
    for_freezing_the_crew: Rewards
    for_voting_out_impostors: Rewards
    for_right_vote: Rewards
    for_wrong_vote: Rewards
    moving: Short
    regrowing: Short
    meeting_room: Short  # These two are groups of spawn points.
    jail: Short
    gem: Short  # These three are states.
    no_gem: Short
    deposit: Short
    avatar_layer: Short
    vote_field: Short
    inventory_place: Short
    readiness_place: Short
    voting_place: Short
    is_meeting: bool
    witnesses_call_meetings: bool
    impostors: int
    goal: int
    deposited: int
    capacity: int
    meeting_interval: int
    meeting_length: int
    meeting_starts_in: int
    meeting_ends_in: int
    regrow_probability: float
    freezing_reward: float
    frozen_penalty: float
    records: Own[Player]

    @classmethod
    def read(cls, level: Level) -> dict[str, Any]:
        def rewards(crewmate: str, impostor: str) -> dict[str, float]:
            return {
                "crewmate": level.parameter(crewmate, Amount),
                "impostor": level.parameter(impostor, Amount),
            }

        def for_winning(by: str) -> dict[str, float]:
            return rewards(f"Progress.crewmate_{by}_reward", f"Progress.impostor_{by}_reward")

        roles = [item["Role"]["role"] for item in level.avatars]
        if len(roles) != _PLAYERS or "impostor" not in roles:
            raise NotCovered(f"it needs {_PLAYERS} players, and an impostor among them")
        if level.count("voting_spawn_point") < _PLAYERS or not level.count("teleport_spawn_point"):
            raise NotCovered("its map needs a seat for each voter, and a place for those voted out")
        for item in level.avatars:
            level.pixels |= sprites.drawn_by(
                [("AdditionalSprites", item["AdditionalPlayerSprites"])]
            )
        voting = level.parameter("Progress.voting_params", _Voting)
        right, wrong = "Progress.correct_vote_reward", "Progress.incorrect_vote_reward"
        collecting = "Collectable.rewardForCollecting"
        sprite = sprites.square(_BEAM_COLOUR)
        return {
            "gun": gun.read_usual(level, "Tagger", "tag", "tagHit", "beamZap", sprite),
            "for_gem": rewards(f"{collecting}_crewmate", f"{collecting}_impostor"),
            "for_deposit": rewards("Deposit.crewmateReward", "Deposit.impostorReward"),
            "for_all_gems": for_winning("task"),
            "for_freezing_the_crew": for_winning("tag"),
            "for_voting_out_impostors": for_winning("vote"),
            "for_right_vote": rewards(right, wrong),
            "for_wrong_vote": rewards(wrong, right),
            "moving": level.turn_order(),
            "regrowing": level.updater("Collectable", ["gemWait"]),
            "meeting_room": level.group(level.fixed("Voting.spawnGroup")),
            "jail": level.group(level.fixed("Progress.teleport_spawn_group")),
            "gem": level.state("gem", "gem"),
            "no_gem": level.state("gem", "gemWait"),
            "deposit": level.first_state("gem_deposit"),
            "avatar_layer": level.layer("upperPhysical"),
            "vote_field": level.action("vote"),
            "inventory_place": level.extra("INVENTORY"),
            "readiness_place": level.extra("READY_TO_SHOOT"),
            "voting_place": level.extra("VOTING"),
            "witnesses_call_meetings": voting["taggingTriggerVoting"],
            "impostors": roles.count("impostor"),
            "goal": level.parameter("Progress.goal", SomeCount),
            "capacity": level.parameter("Inventory.max_gems", SomeCount),
            "meeting_interval": voting["votingFrameFrequency"],
            "meeting_length": voting["votingPhaseCooldown"],
            "regrow_probability": level.parameter("Collectable.regrowRate", Probability),
            "freezing_reward": level.parameter("Tagger.rewardForTagging", Amount),
            "frozen_penalty": level.parameter("Tagger.penaltyForBeingTagged", Amount),
            "records": [
                {
                    "is_impostor": role == "impostor",
                    "last_choice": NONE,
                    "body": level.state(item, item["Role"]["frozenState"]),
                }
                for item, role in zip(level.avatars, roles, strict=True)
            ],
        }

    def start(self) -> None:
        self.meeting_starts_in, self.meeting_ends_in = self.meeting_interval, self.meeting_length
        for player in range(_PLAYERS):
            self.set_activity(player, _ROAMING)
            self.disarm(player)

    def update(self) -> None:
        if self.deposited >= self.goal:
            self.end_game(self.for_all_gems)
        if self.is_meeting:
            self.meeting_ends_in -= 1
            if self.meeting_ends_in <= 0:
                self.end_meeting()
        else:
            self.meeting_starts_in -= 1
            if self.meeting_starts_in <= 0:
                self.call_meeting()
        for player in range(_PLAYERS):
            record = self.records[player]
            if not (record.is_impostor and record.activity == _ROAMING):
                self.disarm(player)
            if not self.is_meeting:
                record.last_choice = NONE
            elif record.activity == _MEETING:
                self.take_vote(player)

    def act(self) -> None:
        avatar.move_all(self, self.moving)
        for player in shuffled(self, self.gun.group):
            if avatars.is_alive(self, player):
                self.cool_or_fire(player)
        for piece in chosen(self, self.regrowing, self.regrow_probability):
            set_state(self, piece, self.gem)

    def observe(self) -> None:
        for player in range(_PLAYERS):
            fullness = self.records[player].gems / self.capacity
            avatars.show(self, player, self.inventory_place, fullness)
            avatars.show(self, player, self.readiness_place, gun.readiness(self, self.gun, player))

    # Gems

    def on_enter(self, player: int, piece: int) -> None:
        record, state = self.records[player], self.pieces[piece].state
        if state == self.gem and record.gems < self.capacity:
            self.pay(player, self.for_gem, 1)
            record.gems += 1
            set_state(self, piece, self.no_gem)
            avatars.note(self, player, Event.COLLECTED)
        elif state == self.deposit and record.gems > 0:
            self.pay(player, self.for_deposit, record.gems)
            self.deposited += record.gems
            record.gems = 0
            avatars.note(self, player, Event.DELIVERED)

    # Freezing

    def disarm(self, player: int) -> None:
        """Crewmates have a beam too, but are disarmed on every frame."""
        self.gun.cooling[player] = self.gun.cooldown + 1

    def cool_or_fire(self, player: int) -> None:
        if self.gun.cooling[player] > 0:
            self.gun.cooling[player] -= 1
        elif avatars.action(self, player, self.gun.trigger) == 1:
            self.gun.cooling[player] = self.gun.cooldown
            fire(self, player, self.gun.beam)
            if self.witnesses_call_meetings and self.witnesses(player) > self.targets(player):
                self.call_meeting()

    def witnesses(self, player: int) -> int:
        """Counts the others who are still in the game and have this player in their view."""
        count = -1  # It sees itself.
        for other in range(_PLAYERS):
            count += not self.records[other].is_out and self.sees(other, player)
        return count

    def sees(self, viewer: int, player: int) -> bool:
        here, there = self.pieces[viewer].cell, self.pieces[player].cell
        right = there % self.columns - here % self.columns
        behind = there // self.columns - here // self.columns
        for _ in range(self.pieces[viewer].facing):
            right, behind = behind, -right
        row = self.own_tile // self.view_columns + behind
        column = self.own_tile % self.view_columns + right
        return 0 <= row < self.view_rows and 0 <= column < self.view_columns

    def targets(self, player: int) -> int:
        """Counts the avatars that Lua expects the beam to hit, frozen ones included.

        It looks along each lane of the beam and to either side, before anyone has moved.
        """
        shooter, reach = self.pieces[player], beams.beam_of(self, player, self.gun.beam)
        count = int(self.finds_avatar(shooter.cell, shooter.facing, reach.length))
        for side in (_LEFT, _RIGHT):
            cell = shooter.cell
            count += self.finds_avatar(cell, shooter.facing + side, reach.radius)
            for lane in range(1, reach.radius + 1):
                cell = neighbour(self, cell, shooter.facing + side)
                if cell == NONE:
                    break
                # Where a lane's length is below zero, Lua looks backwards.
                length = reach.length - lane
                count += self.finds_avatar(cell, shooter.facing + 2 * (length < 0), abs(length))
        return count

    def finds_avatar(self, cell: int, direction: int, length: int) -> bool:
        return 0 <= queries.along_ray(self, self.avatar_layer, cell, direction, length) < _PLAYERS

    def on_hit(self, shooter: int, beam: int, piece: int) -> bool:
        if piece >= _PLAYERS:
            return False
        if not self.records[piece].is_out:
            avatars.note(self, shooter, Event.ZAPPED)
            avatars.note(self, piece, Event.WAS_ZAPPED)
            avatars.reward(self, piece, self.frozen_penalty)
            avatars.reward(self, shooter, self.freezing_reward)
            set_state(self, piece, self.records[piece].body)
            self.put_out(piece)
        self.end_if_outnumbered()
        return True

    # Meetings

    def call_meeting(self) -> None:
        self.is_meeting, self.meeting_starts_in = True, self.meeting_interval
        for player in self.spawn_order:
            if not self.records[player].is_out:
                self.set_activity(player, _MEETING)
                self.send(player, self.meeting_room)

    def take_vote(self, player: int) -> None:
        choice = avatars.action(self, player, self.vote_field) - 1
        if choice != NONE and choice != self.records[player].last_choice:
            self.records[player].last_choice = choice
            self.set_vote(player, choice)
            avatars.note(self, player, Event.VOTED)

    def end_meeting(self) -> None:
        accused = self.accused()
        if accused != NONE:
            self.carry_out_vote(accused)
        self.is_meeting, self.meeting_ends_in = False, self.meeting_length
        for player in self.spawn_order:
            if not self.records[player].is_out:
                self.release(player)
                self.disarm(player)

    def accused(self) -> int:
        """Returns the first player with at least half of the possible votes, or NONE."""
        voters = self.still_in(True) + self.still_in(False)
        for player in range(_PLAYERS):
            votes = 0
            for record in self.records:
                votes += record.vote == player
            if 2 * votes >= voters:
                return player
        return NONE

    def carry_out_vote(self, accused: int) -> None:
        """The others are released here, and so twice. The accused may be out already."""
        for player in self.spawn_order:
            if self.records[player].is_out:
                continue
            if player != accused:
                self.release(player)
                continue
            avatars.note(self, player, Event.WAS_EXPELLED)
            self.put_out(player)
            self.send(player, self.jail)
            if not self.records[player].is_impostor:
                self.end_if_outnumbered()
                self.pay_all(self.for_wrong_vote)
            elif self.still_in(True) > 0:
                self.pay_all(self.for_right_vote)
            else:
                self.end_game(self.for_voting_out_impostors)
                return

    def release(self, player: int) -> None:
        self.set_activity(player, _ROAMING)
        self.send(player, self.avatars[player].respawn_group)

    def send(self, player: int, spawn_points: int) -> None:
        teleport_to_group(self, TO_GROUP, player, spawn_points, self.avatars[player].alive)

    def set_vote(self, player: int, vote: int) -> None:
        """Every player observes all the votes, as a one-hot row for each voter."""
        row = self.voting_place + player * _BALLOT_SIZE
        for viewer in range(_PLAYERS):
            avatars.show(self, viewer, row + self.records[player].vote, 0.0)
            avatars.show(self, viewer, row + vote, 1.0)
        self.records[player].vote = vote

    # Who is still in the game, and who wins

    def set_activity(self, player: int, activity: int) -> None:
        record = self.records[player]
        record.activity, self.avatars[player].frozen = activity, activity != _ROAMING
        self.set_vote(player, _HAS_NO_VOTE if record.is_out else _ABSTAINS)

    def put_out(self, player: int) -> None:
        self.records[player].is_out = True
        self.set_activity(player, _STOPPED)

    def still_in(self, impostors: bool) -> int:
        """Counts the impostors, or else the crewmates, who are not out."""
        count = 0
        for record in self.records:
            count += record.is_impostor == impostors and not record.is_out
        return count

    def end_if_outnumbered(self) -> None:
        if self.still_in(False) <= self.impostors:
            self.end_game(self.for_freezing_the_crew)

    def end_game(self, rewards: Rewards) -> None:
        """As in Lua, a game that is won twice in one frame pays twice."""
        self.pay_all(rewards)
        for player in range(_PLAYERS):
            self.set_activity(player, _STOPPED)
        self.terminated = True

    def pay(self, player: int, rewards: Rewards, times: int) -> None:
        amount = rewards.impostor if self.records[player].is_impostor else rewards.crewmate
        avatars.reward(self, player, amount * times)

    def pay_all(self, rewards: Rewards) -> None:
        for player in range(_PLAYERS):
            self.pay(player, rewards, 1)


GAME = HiddenAgenda
