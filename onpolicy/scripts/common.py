"""What the commands share: composing the config, and ending with a message."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from onpolicy.config import parse, unknown_key
from onpolicy.errors import UserError, suggest
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.runner.registry import config_folders, find_runner, runner_names

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once it is installed, and beside it in a checkout.
CONFIG_FOLDER = str((_PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent) / "conf")


class _RunnersFolders(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in config_folders():
            search_path.append("runner", f"file://{folder}")


Plugins.instance().register(_RunnersFolders)


def to_values(composed: DictConfig) -> dict[str, Any]:
    values = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    return cast(dict[str, Any], values)


def to_config(composed: DictConfig) -> Any:
    """An instance of the chosen runner's schema."""
    values = to_values(composed)
    return parse(values, find_runner(str(values.get("runner"))).schema)


def for_hydra(arguments: Sequence[str]) -> list[str]:
    """Puts an experiment's keys at the top level.

    Hydra would need `# @package _global_` for that, and overlooks it after a comment, a `---` or
    a byte-order mark.
    """
    pattern = r"^\+?experiment=(?!null$)"
    return [re.sub(pattern, "+experiment@_global_=", argument) for argument in arguments]


def refuse_shadowed_files() -> None:
    """Hydra silently prefers a built-in file to one of the same name in `--config-dir`."""
    runtime = HydraConfig.get().runtime
    folders = {
        Path(source.path).resolve() for source in runtime.config_sources if source.schema == "file"
    }
    for group, option in runtime.choices.items():
        paths = [folder / group.partition("@")[0] / f"{option}.yaml" for folder in folders]
        if len(found := sorted(str(path) for path in paths if path.exists())) > 1:
            raise UserError(f"{' and '.join(found)} have the same name. Rename yours.")


def compose(overrides: Sequence[str] = ()) -> Any:
    """The config that `onpolicy-train` would make of these arguments."""
    with hydra.initialize_config_dir(CONFIG_FOLDER, version_base="1.3"):
        return to_config(hydra.compose("config", for_hydra(overrides)))


def compose_eval(overrides: Sequence[str]) -> EvalConfig:
    with hydra.initialize_config_dir(CONFIG_FOLDER, version_base="1.3"):
        return parse(to_values(hydra.compose("eval", list(overrides))), EvalConfig)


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
