"""Brings the settings and checkpoints that earlier versions stored up to date.

When you add a setting, add a row to `ADDED_SETTINGS` with the value under which the code behaves
as it did before. Stored runs then get that value, so they play and resume as they were trained,
and runs that have that value keep their folder names.
"""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from onpolicy.errors import UserError

FORMAT_VERSION = 2  # of the whole run folder


class Added(NamedTuple):
    """A setting of the deep runner that format 1 did not have."""

    key: str  # dotted, as on the command line
    old_value: Any  # the value that reproduces format 1's behaviour
    cores: tuple[str, ...] | None = None  # the values of `arch.core` that have it; None means all
    needs: str | None = None  # a key that only the runs with this setting have


_ATTENTION = ("rim", "scoff")

ADDED_SETTINGS = [
    Added("env.observations", "substrate", needs="env.substrate"),
    Added("env.smoothed_rewards", None, needs="env.substrate"),
    Added("env.random_ends", "terminate", needs="env.substrate"),
    Added("encoder.tile_norm", False),
    Added("encoder.centre", True, cores=("plain",)),
    Added("encoder.centre", False, cores=(*_ATTENTION, "custom")),
    Added("encoder.extras_last", False),
    Added("encoder.blind", False),
    Added("encoder.target", None),
    Added("encoder.options", {}),
    Added("arch.bind_positions", False, cores=_ATTENTION),
    Added("arch.read_norm", False, cores=_ATTENTION),
    Added("arch.balance", False, cores=_ATTENTION),
    Added("arch.query_gain", 1.0, cores=_ATTENTION),
    Added("arch.message_scale", 1.0, cores=_ATTENTION),
    Added("arch.detach_selection", False, cores=("scoff",)),
    Added("algo.centralized", "auto"),
    Added("algo.agent_specific", False),
    Added("algo.census", 0),
    Added("algo.scale_by_agent", False),
    Added("algo.noise_floor", 0.0),
    Added("algo.optimizer", "adam"),
    Added("algo.stagger", 0),
    Added("algo.target", None),
    Added("algo.options", {}),
    Added("exploration", False),
    Added("bonus.weight", 10.0),
    Added("bonus.min_count", 5.0),
    Added("bonus.until", 0.6),
]


def upgrade_learner_state(state: dict[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Turns the `Learner.state_dict()` of format 1 into today's. `config` is already upgraded."""
    upgraded = {name: part for name, part in state.items() if name != "optimizers"}
    if "optimizers" in state:  # A run that is kept only to be played may have dropped them.
        networks = [
            len({name.split(".")[2] for name in state["weights"] if name.startswith(f"{team}.")})
            for team in ("actor", "critic")
        ]
        pairs = zip(state["optimizers"], networks, strict=True)
        upgraded["algorithm"] = {
            "optimizers": [own for adam, count in pairs for own in _split_adam(adam, count)],
            "heads": [{}] * networks[0],
            "reward_sums": 0.0,
        }
    if "collector" in state:
        upgraded["collector"] = _upgrade_collector(state["collector"])
        upgraded["other_collectors"] = list(
            map(_upgrade_collector, state.get("other_collectors", []))
        )
    return upgraded


def _split_adam(adam: dict[str, Any], networks: int) -> Iterator[dict[str, Any]]:
    """Format 1 had one optimiser for all the policies, and one for all the critics."""
    size = len(adam["param_groups"][0]["params"]) // networks
    for network in range(networks):
        own = {n % size: moments for n, moments in adam["state"].items() if n // size == network}
        yield {"adam": own, "muon": []}


def _upgrade_collector(state: dict[str, Any]) -> dict[str, Any]:
    states = {
        f"{team}.{agent}": own
        for team in ("actor", "critic")
        for agent, own in enumerate(state[f"{team}_state"].unbind(1))
    }
    return {"reward_memory": 0.0, "states": states} | state


def upgrade_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a copy of a run's stored settings, with those that were added since filled in."""
    config = copy.deepcopy(dict(stored))
    for added in added_settings(config):
        group, name = group_of(config, added.key)
        group.setdefault(name, copy.deepcopy(added.old_value))
    if config.get("warm_start") == "":  # Format 1 took this for null.
        config["warm_start"] = None
    return config


def upgrade_checkpoint(stored: dict[str, Any], where: object) -> dict[str, Any]:
    """Returns the checkpoint in today's format. `where` names it in an error."""
    version = stored["format_version"]
    if version not in range(1, FORMAT_VERSION + 1):
        raise UserError(
            f"{where} has format {version}, and this onpolicy reads formats up to "
            f"{FORMAT_VERSION}. Upgrade onpolicy."
        )
    checkpoint = stored | {"config": upgrade_config(stored["config"])}
    if version == 1:
        checkpoint["learner"] = upgrade_learner_state(stored["learner"], checkpoint["config"])
    return checkpoint


def added_settings(config: Mapping[str, Any]) -> Iterator[Added]:
    """The rows of `ADDED_SETTINGS` that apply to a run, or to a kind of agent with its own arch."""
    if config.get("runner", "deep") != "deep":
        return
    yield from _rows_for(config)
    for name, kind in (config.get("population") or {}).items():
        for added in _rows_for(kind):
            if added.key.startswith("arch.") and kind.get("arch"):
                yield added._replace(key=f"population.{name}.{added.key}")


def _rows_for(config: Mapping[str, Any]) -> Iterator[Added]:
    for added in ADDED_SETTINGS:
        has_core = added.cores is None or _value_at(config, "arch.core") in added.cores
        if has_core and (added.needs is None or _value_at(config, added.needs) is not None):
            yield added


def _value_at(config: Any, key: str) -> Any:
    for name in key.split("."):
        config = config.get(name) if isinstance(config, Mapping) else None
    return config


def group_of(config: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    """Returns the mapping that holds a dotted key, made if need be, and the key's last part."""
    *groups, name = key.split(".")
    for group in groups:
        config = config.setdefault(group, {})
        if not isinstance(config, dict):
            raise UserError(f"There is no key {key}, because {group} is not a group of keys.")
    return config, name
