"""Sorts runs into groups that differ only in their seed, and labels the groups."""

import collections
import dataclasses
import itertools
import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

from onpolicy.errors import UserError, suggest
from onpolicy.runs.comparing import ABSENT, configuration, differing_keys, is_under
from onpolicy.runs.reading import StoredRun

Groups = dict[str, list[StoredRun]]  # by label
Games = dict[str, Groups]

CONTROL = "BLIND"  # the label of runs whose policies got a blank view

# Each of these names a whole config group, and the usual choice is drawn first.
_NAMES = {"arch.name": "baseline", "algo.name": "mappo", "reward.name": "selfish"}
_MAX_KEYS, _MAX_VALUE = 3, 24  # in a label: settings, and the characters of one value
_COLOURS = {"BASELINE": "black", "ENTROPY": "#1f4fd8", "RIM": "#d62020", "SCOFF": "#e69f00"}


@dataclasses.dataclass(frozen=True)
class Grouping:
    """The user's choices. By default, runs that differ in any setting are kept apart."""

    by: Sequence[str] = ()  # the settings that make a group and its label
    ignore: Sequence[str] = ()  # settings in which the runs of one group may differ
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)  # new ones, by old


def note(text: str) -> None:
    print(text, file=sys.stderr)


def require_keys(runs: Sequence[StoredRun], keys: Iterable[str]) -> None:
    known = {key for run in runs for key in run.settings}
    for key in keys:
        if not any(is_under(each, [key]) for each in known):
            nearest = min((each for each in known if each.endswith(f".{key}")), default=key)
            raise UserError(f"None of these runs has the setting {key}. {suggest(nearest, known)}")


def select(runs: Sequence[StoredRun], conditions: Sequence[str]) -> list[StoredRun]:
    """Keeps the runs that meet every condition, such as `arch=rim,scoff` or `algo.lr=1e-3`."""
    for condition in conditions:
        key, _, typed = condition.partition("=")
        key = _full_key(key)
        require_keys(runs, [key])
        try:
            wanted = list(map(_as_number, yaml.safe_load(f"[{typed}]")))
        except yaml.YAMLError, TypeError:
            wanted = [typed]
        present = dict.fromkeys(_text(run.settings[key]) for run in runs if key in run.settings)
        runs = [run for run in runs if _as_number(run.settings.get(key, ABSENT)) in wanted]
        if not runs:
            raise UserError(f"No run has {condition}. These runs have {', '.join(present)}.")
    return list(runs)


def _full_key(key: str) -> str:
    """`arch` stands for `arch.name`, as it does in `arch=rim`."""
    return f"{key}.name" if f"{key}.name" in _NAMES else key


def _as_number(value: Any) -> Any:
    """YAML takes `1e-3` for a text."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def require_alike(runs: Sequence[StoredRun], ignore: Sequence[str] = ()) -> None:
    """Refuses runs that differ in more than their seed and `ignore`."""
    for run in runs:
        if keys := differing_keys([runs[0].settings, run.settings], ignore):
            raise UserError(
                f"{runs[0].path} and {run.path} differ in {', '.join(keys[:_MAX_KEYS])} too. "
                f"Choose runs with --where {keys[0]}=VALUE, or mix them with --ignore {keys[0]}."
            )


def group_runs(runs: Sequence[StoredRun], grouping: Grouping) -> Games:
    """Returns each game's groups, in the order in which they are drawn.

    If some of a group's seeds have finished, the others are left out.
    """
    by = list(map(_full_key, grouping.by))
    require_keys(runs, [*by, *grouping.ignore])
    sighted = [run.settings for run in runs if not is_control(run)]
    varying = [key for key in _NAMES if key in differing_keys(sighted, grouping.ignore)]
    games = {}
    for game in sorted({run.game for run in runs}):
        own = [run for run in runs if run.game == game]
        groups = _split([run for run in own if not is_control(run)], by, grouping.ignore)
        if by:
            labels = _words([seeds[0] for seeds in groups], by)
        else:
            labels = _default_labels(groups, varying or ["arch.name"], grouping.ignore)
        _note_hidden_differences(game, groups, labels, grouping)
        # The control is one line, whichever learner it was trained with.
        ignore = [*grouping.ignore, "arch", "algo"]
        controls = _split([run for run in own if is_control(run)], [], ignore)
        labels += [f"{CONTROL} {label}".strip() for label in _default_labels(controls, [], ignore)]
        games[game] = dict(
            zip(_distinct(labels), map(_finished_if_any, groups + controls), strict=True)
        )
    return _relabelled(games, grouping.labels)


def is_control(run: StoredRun) -> bool:
    return bool(run.settings.get("encoder.blind"))


def _split(
    runs: Sequence[StoredRun], by: Sequence[str], ignore: Sequence[str]
) -> list[list[StoredRun]]:
    groups = collections.defaultdict(list)
    for run in runs:
        chosen = json.dumps([run.settings.get(key) for key in by], default=str)
        groups[chosen if by else configuration(run.settings, ignore)].append(run)
    for seeds in groups.values():
        require_alike(seeds, ignore)
    keys = by or differing_keys([seeds[0].settings for seeds in groups.values()], ignore)
    keys = [*(key for key in _NAMES if key in keys and not by), *keys]

    def place(seeds: Sequence[StoredRun]) -> list[tuple[bool, bool, float, str]]:
        values = [(seeds[0].settings.get(key), _NAMES.get(key)) for key in keys]
        return [
            (
                value is not None,
                value != usual,
                value if isinstance(value, int | float) else 0,
                text,
            )
            for value, usual in values
            for text in [_text(value)]
        ]

    return sorted(groups.values(), key=place)


def _finished_if_any(seeds: list[StoredRun]) -> list[StoredRun]:
    finished = [run for run in seeds if run.finished]
    for run in seeds if finished else ():
        if not run.finished:
            note(f"Left out {run.path}, which has not finished, unlike other seeds of its group.")
    return finished or seeds


def _default_labels(
    groups: Sequence[Sequence[StoredRun]], names: Sequence[str], ignore: Sequence[str]
) -> list[str]:
    """Starts with `names`, and adds the settings that differ among groups of the same name."""
    runs = [seeds[0] for seeds in groups]
    labels = _words(runs, names)
    for name in dict.fromkeys(labels):
        indices = [index for index, label in enumerate(labels) if label == name]
        alike = [runs[index] for index in indices]
        keys = differing_keys([run.settings for run in alike], ignore)
        # `algo.critic_lr` follows `algo.lr`, and would only repeat it.
        columns = {key: [run.settings.get(key, ABSENT) for run in alike] for key in keys}
        keys = [key for n, key in enumerate(keys) if columns[key] not in map(columns.get, keys[:n])]
        shown = keys if len(keys) <= _MAX_KEYS else _telling_keys(alike, keys)
        for index, words in zip(indices, _words(alike, shown), strict=True):
            labels[index] = f"{name} {words}".strip()
    return labels


def _distinct(labels: Sequence[str]) -> list[str]:
    """Numbers the labels that would read alike, so that no group takes another's place."""
    return [
        (label or "default") + f" #{labels[: index + 1].count(label)}" * (labels.count(label) > 1)
        for index, label in enumerate(labels)
    ]


def _telling_keys(runs: Sequence[StoredRun], keys: Sequence[str]) -> list[str]:
    """Picks a few of `keys` that are enough to tell all the runs apart."""

    def distinct(chosen: Sequence[str]) -> int:
        return len({tuple(_text(run.settings.get(key, ABSENT)) for key in chosen) for run in runs})

    chosen: list[str] = []
    while distinct(chosen) < distinct(keys):
        chosen.append(max(keys, key=lambda key: distinct([*chosen, key])))
    return chosen


def _words(runs: Sequence[StoredRun], keys: Sequence[str]) -> list[str]:
    """Each run's values of `keys`, as in `RIM lr=0.001`."""
    words: list[list[str]] = [[] for _ in runs]
    endings = [key.rpartition(".")[2] for key in keys]
    for key, ending in zip(keys, endings, strict=True):
        texts = _shortened([_text(run.settings.get(key, ABSENT)) for run in runs])
        for own, text in zip(words, texts, strict=True):
            if text and key in _NAMES:
                own.append(text if key == "reward.name" else text.upper())
            elif text:
                own.append(f"{ending if endings.count(ending) == 1 else key}={text}")
    return [" ".join(own) for own in words]


def _text(value: Any) -> str:
    if value is ABSENT:
        return ""
    if isinstance(value, str) and value:
        return value
    return json.dumps(value, separators=(",", ":"), default=str)


def _shortened(texts: list[str]) -> list[str]:
    """Long paths lose the folders that they share. Other long values, such as maps, get numbers."""
    if all(len(text) <= _MAX_VALUE and "\n" not in text for text in texts):
        return texts
    folders = [os.path.dirname(text.lstrip("/")) for text in texts if "/" in text]
    shared = os.path.commonpath(folders or [""]) + "/"
    short = [text.lstrip("/").removeprefix(shared) for text in texts]
    long = list(dict.fromkeys(text for text in short if len(text) > _MAX_VALUE or "\n" in text))
    return [f"#{long.index(text) + 1}" if text in long else text for text in short]


def _note_hidden_differences(
    game: str, groups: Sequence[Sequence[StoredRun]], labels: Sequence[str], grouping: Grouping
) -> None:
    """A short label leaves settings out, so this names them."""
    settings = [seeds[0].settings for seeds in groups]
    keys = differing_keys(settings, [*grouping.ignore, *grouping.by])
    named = [key.removesuffix(".name") for key in _NAMES if key in keys]
    hidden = [
        key
        for key in keys
        if not is_under(key, named) and not any(f"{key.rpartition('.')[2]}=" in x for x in labels)
    ]
    if hidden:
        note(f"On {game}, the groups also differ in {', '.join(hidden)}.")


def _relabelled(games: Games, labels: Mapping[str, str]) -> Games:
    """Relabelled groups come first, in the order in which the user named them."""
    known = {label for groups in games.values() for label in groups}
    if unknown := [label for label in labels if label not in known]:
        raise UserError(f"No group has the label {unknown[0]}. {suggest(unknown[0], known)}")
    for game, groups in games.items():
        order = [label for label in dict.fromkeys([*labels, *groups]) if label in groups]
        games[game] = {labels.get(label, label): groups[label] for label in order}
        if len(games[game]) < len(groups):
            raise UserError(f"Two groups of {game} would have the same label.")
    return games


def styles(games: Games) -> dict[str, dict[str, str]]:
    """Each label's colour and line style, which are the same in every panel."""
    groups = {label: seeds for each in games.values() for label, seeds in each.items()}
    papers = all(label in _COLOURS or is_control(seeds[0]) for label, seeds in groups.items())
    others = itertools.cycle(itertools.product(["-", "-.", ":"], [0, 1, 2, 3, 4, 5, 6, 8, 9]))
    greys = itertools.cycle(["0.5", "0.7", "0.3"])
    chosen = {}
    for label, seeds in groups.items():
        if is_control(seeds[0]):
            chosen[label] = {"color": next(greys), "ls": "--"}
        else:
            line, number = next(others)
            chosen[label] = {"color": _COLOURS[label] if papers else f"C{number}", "ls": line}
    return chosen


def with_count(label: str, seeds: Sequence[StoredRun]) -> str:
    return f"{label} ({len(seeds)} run{'s' * (len(seeds) > 1)})"
