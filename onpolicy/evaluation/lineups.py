"""Loads the policies that an evaluation names, and says who sits where."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from onpolicy.config.population import PAST
from onpolicy.errors import UserError
from onpolicy.evaluation import scenarios
from onpolicy.evaluation.arena import Arena
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.population.players import Player, Pool, RandomPlayer
from onpolicy.population.seating import Lineup
from onpolicy.population.seats import kinds_by_seat
from onpolicy.runs.folder import CHECKPOINT, run_folder_of, stored_provenance

if TYPE_CHECKING:
    from onpolicy.population.trained import TrainedRun, TrainedTeam

FOCAL, BACKGROUND = "focal", "background"


class Entrants:
    """The runs in `run_dir`, and those in the pools that other keys name.

    Torch is imported only if there are any, because a random policy does without it.
    """

    def __init__(self, config: EvalConfig) -> None:
        self._config = config
        self.runs: list[TrainedRun] = []
        self._pooled: dict[str, list[TrainedRun]] = {}
        if config.run_dirs or config.pools:
            from onpolicy.population import pools, trained

            self.runs = [trained.TrainedRun(path, config.trust_code) for path in config.run_dirs]
            for key, sources in config.pools.items():
                self._pooled[key] = pools.load_runs(key, sources, config.trust_code)

    @property
    def all_runs(self) -> list[TrainedRun]:
        return [*self.runs, *(run for runs in self._pooled.values() for run in runs)]

    def pool(self, key: str, arena: Arena) -> Pool:
        """Returns the pool that a key such as `cooperators` names."""
        from onpolicy.population.pools import FrozenPool

        sources = self._config.pools[key]
        if PAST in sources and len(self.runs) != 1:
            raise UserError(f"{key}={PAST} needs one run_dir, whose past it is.")
        past = _past_selves(self.runs[0]) if PAST in sources else []
        return FrozenPool(key, sources, self._pooled[key], arena.game, arena.spec, past)

    def focal_pool(self, arena: Arena) -> Pool:
        """Returns the policies of all the runs in `run_dir`, or else the random policy."""
        if self._config.policy == "random":
            random: list[Player] = [RandomPlayer(arena.spec)]
            return lambda role: random
        for run in self.runs:
            run.require_fit(arena.game, arena.spec)
        return lambda role: [player for run in self.runs for player in run(role)]

    def lineup(self, arena: Arena) -> Lineup:
        """Returns the line-up of a single score."""
        config, focal = arena.config, self.focal_pool(arena)
        if config.scenario and (scenario := scenarios.scenario_configs().get(config.scenario)):
            kinds = [FOCAL if is_focal else BACKGROUND for is_focal in scenario.is_focal]
            bots = scenarios.background(config.scenario, arena.substrate, arena.spec)
            return Lineup(kinds, {FOCAL: focal, BACKGROUND: bots}, [FOCAL], in_scenario=True)
        if config.population:
            return self._stated(arena, focal)
        if self._plays_as_trained():
            return self._as_trained(arena, focal)
        return Lineup([FOCAL] * arena.spec.num_agents, {FOCAL: focal}, [FOCAL])

    def _stated(self, arena: Arena, focal: Pool) -> Lineup:
        """The seats without a policy of their own are focal. If there are none, all seats are."""
        config = self._config
        has_focal = bool(self.runs) or config.policy == "random"
        kinds = kinds_by_seat(config.population, arena.spec.roles, FOCAL if has_focal else None)
        keys = {kind: f"population.{kind}.policy" for kind in kinds}
        frozen = {kind: self.pool(key, arena) for kind, key in keys.items() if key in config.pools}
        scored = [kind for kind in keys if kind not in frozen]
        if scored and not has_focal:
            raise UserError(f"Give population.{scored[0]}.policy, or a run_dir to play that kind.")
        pools = frozen | dict.fromkeys(scored, focal)
        return Lineup(kinds, pools, scored or list(keys), config.shuffle_seats)

    def _plays_as_trained(self) -> bool:
        """With `auto`, a team keeps its seats unless the user chose how it shares policies."""
        config = self._config
        if config.lineup != "auto" or config.scenario or len(self.runs) != 1:
            return config.lineup == "trained"
        trained = self.runs[0].config
        return bool(trained.population) or trained.algo.policies == "auto"

    def _as_trained(self, arena: Arena, focal: Pool) -> Lineup:
        """Each policy has the seats that it learned in, beside the run's own frozen partners."""
        from onpolicy.population.pools import FrozenPool, load_runs, members, pool_fingerprint

        (run,), config = self.runs, self._config
        folder, pools = run_folder_of(run.path), dict.fromkeys(run.seats.rewards, focal)
        stored = stored_provenance(folder)
        for kind, sources in run.seats.frozen.items():
            key = f"population.{kind}.policy"
            advice = "State a line-up with +population.NAME.policy=PATH, or use lineup=drawn."
            try:
                now = pool_fingerprint(members(key, sources), sources)
            except UserError as error:
                raise UserError(f"{run.path} had frozen partners. {error} {advice}") from None
            if stored and stored.inputs.get(key, now) != now:
                raise UserError(f"{key} has changed since {run.path} was trained. {advice}")
            partners = load_runs(key, sources, config.trust_code, folder)
            past = _past_selves(run) if PAST in sources else []
            pools[kind] = FrozenPool(key, sources, partners, arena.game, arena.spec, past)
        pinned = run.by_seat if config.policy == "run" else {}
        if not run.config.population:
            return Lineup([FOCAL] * arena.spec.num_agents, {FOCAL: focal}, [FOCAL], pinned=pinned)
        return Lineup(run.seats.kinds, pools, list(run.seats.rewards), pinned=pinned)


def _past_selves(run: TrainedRun) -> Sequence[TrainedTeam]:
    """Returns the copies that a run had made of itself by the time of these weights."""
    from onpolicy.population.partners import past_self
    from onpolicy.runs.checkpoint import checkpoint_at

    copies = checkpoint_at(run_folder_of(run.path) / CHECKPOINT, PAST)["learner"].get("past")
    if not copies:
        raise UserError(
            f"{run.path} was not trained with policy={PAST}. Its folder `checkpoints` is a pool."
        )
    until = run.updates * run.config.steps_per_update
    return [past_self(run.config, run.spec, at, copies[at]) for at in copies if at < until]
