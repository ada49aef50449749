"""What the commands share: composing the config, and ending with a message."""

import argparse
import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast
from unittest import mock

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from onpolicy.config import Config, parse, unknown_key
from onpolicy.errors import UserError, suggest
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.runner.registry import config_folders, find_runner, runner_names
from onpolicy.runs.migrations import group_of
from onpolicy.runs.resuming import resumed_settings
from onpolicy.scripts.arguments import for_hydra, quote, typed_keys

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once it is installed, and beside it in a checkout.
CONFIG_FOLDER = str((_PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent) / "conf")


class _RunnersFolders(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in config_folders():
            search_path.append("runner", f"file://{folder}")


Plugins.instance().register(_RunnersFolders)


def run_with_hydra(job: Callable[[], object]) -> None:
    """Runs a `hydra.main` function on the command line's arguments."""
    sys.argv[1:] = for_hydra(sys.argv[1:])
    # Python 3.14 checks that each option's help is a string, and one of Hydra 1.3's is not.
    with mock.patch.object(argparse.ArgumentParser, "_check_help"):
        job()


def to_values(composed: DictConfig) -> dict[str, Any]:
    container = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    values = cast(dict[str, Any], container)
    if isinstance(values.get("run_dir"), int) and OmegaConf.is_interpolation(composed, "run_dir"):
        values["run_dir"] = str(values["run_dir"])  # as in run_dir=${seed}
    return values


def to_config(composed: DictConfig, overrides: Sequence[str] = ()) -> Any:
    """Returns an instance of the chosen runner's schema. `overrides` are those that were typed."""
    values = _with_named_options(to_values(composed))
    if isinstance(source := values.get("resume"), str) and source.strip():
        values = resumed_settings(source, _typed_values(values, overrides))
    config: Any = parse(values, find_runner(str(values.get("runner", "deep"))).schema)
    if isinstance(config, Config) and config.warm_start and not config.resume:
        from onpolicy.runs.warm_start import with_stored_switches  # This imports torch.

        return with_stored_switches(config, typed_keys(overrides))
    return config


def _with_named_options(values: dict[str, Any]) -> dict[str, Any]:
    """In a YAML file, a kind of agent may name its reward or arch, as in `reward: collective`."""
    population = values.get("population")
    for kind in population.values() if isinstance(population, dict) else ():
        for group in ("reward", "arch"):
            if isinstance(kind, dict) and isinstance(kind.get(group), str):
                kind[group] = to_values(hydra.compose("config", [f"{group}={kind[group]}"])[group])
    return values


def _typed_values(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    typed = {}
    # A group comes before its keys, whatever the order on the command line.
    for key in sorted(typed_keys(overrides), key=lambda key: key.count(".")):
        if key != "launcher" and not re.match("hydra[./]", key):
            group, name = group_of(values, key)
            if name not in group:
                raise UserError(f"resume= takes the run's stored settings, so leave out {key}.")
            typed[key] = group[name]
    return typed


def check_chosen_files(runtime: Any) -> None:
    """Hydra would accept an empty file, and prefer a built-in file to a user's of the same name."""
    folders = {
        Path(source.path).resolve() for source in runtime.config_sources if source.schema == "file"
    }
    for group, option in runtime.choices.items():
        paths = [folder / group.partition("@")[0] / f"{option}.yaml" for folder in folders]
        if len(found := sorted(str(path) for path in paths if path.exists())) > 1:
            raise UserError(f"{' and '.join(found)} have the same name. Rename yours.")
        if found and not Path(found[0]).read_text(encoding="utf-8-sig").strip():
            raise UserError(f"{found[0]} is empty.")


def compose(overrides: Sequence[str] = (), config_dir: Path | None = None) -> Any:
    """Returns the config that `onpolicy-train` would make of these arguments."""
    if config_dir:
        if not config_dir.is_dir():
            raise UserError(f"There is no folder {config_dir}.")
        overrides = [*overrides, f"hydra.searchpath=[{quote(f'file://{config_dir.absolute()}')}]"]
    with _composing():
        composed = hydra.compose("config", for_hydra(overrides), return_hydra_config=True)
        check_chosen_files(composed.hydra.runtime)
        with open_dict(composed):
            del composed["hydra"]
        return to_config(composed, overrides)


def compose_eval(overrides: Sequence[str]) -> EvalConfig:
    with _composing(EvalConfig):
        return parse(to_values(hydra.compose("eval", for_hydra(overrides))), EvalConfig)


@contextlib.contextmanager
def _composing(schema: type | None = None) -> Iterator[None]:
    """The caller may be a Hydra app itself, whose state is then put back afterwards."""
    state = GlobalHydra.instance()
    callers, state.hydra = state.hydra, None
    try:
        with hydra.initialize_config_dir(CONFIG_FOLDER, version_base="1.3"):
            yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_explain(error, schema)) from None
    except yaml.YAMLError as error:
        raise UserError(str(error)) from None
    finally:
        GlobalHydra.instance().hydra = callers


@contextlib.contextmanager
def plain_errors(schema: type | None = None) -> Iterator[None]:
    """Ends the command with a message for bad input. A bug keeps its traceback.

    Misspelt keys are matched against `schema`, or else against those of all runners.
    """
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises errors instead of printing them.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for the ± in results, on an ASCII terminal
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {_explain(error, schema)}")
    except UnicodeDecodeError as error:
        sys.exit(f"Error: {error}. Save your YAML files as UTF-8.")
    except (UserError, OSError, UnicodeError, yaml.YAMLError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _explain(error: Exception, schema: type | None) -> str:
    text = str(error)
    if absent := re.match(
        r"(?s).*Could not find '(\w+)/(.*?)'\n\nAvailable.*?:(.*)Config search", text
    ):
        group, option, options = absent.groups()
        return f"Unknown {group} {option}. {suggest(option, options.split())}"
    # Hydra's own advice is to add a plus sign, which would not help.
    if misspelt := re.match(r"Could not override '(.*?)'", text):
        runners = (find_runner(name).schema for name in runner_names())
        return str(unknown_key(misspelt[1], [schema] if schema else runners))
    return text.partition("Config search path")[0].strip() or str(error.__cause__)
