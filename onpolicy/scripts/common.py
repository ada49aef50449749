"""What the commands share: composing the config, and ending with a message."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from onpolicy.config import Config, parse, unknown_key
from onpolicy.errors import UserError, suggest

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once it is installed, and beside it in a checkout.
CONFIG_FOLDER = str((_PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent) / "conf")


def to_config(composed: DictConfig) -> Config:
    values = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    return parse(cast(dict[str, Any], values))


def compose(overrides: Sequence[str] = ()) -> Config:
    """The config that `onpolicy-train` would make of these arguments."""
    with hydra.initialize_config_dir(CONFIG_FOLDER, version_base="1.3"):
        return to_config(hydra.compose("config", list(overrides)))


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Ends the command with a message for bad input. A bug keeps its traceback."""
    try:
        yield
    except (UserError, OSError, UnicodeError, yaml.YAMLError) as error:
        sys.exit(f"Error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {_explain(error)}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _explain(error: Exception) -> str:
    text = str(error)
    if absent := re.match(
        r"(?s).*Could not find '(\w+)/(.*?)'\n\nAvailable.*?:(.*)Config search", text
    ):
        group, option, options = absent.groups()
        return f"Unknown {group} {option}. {suggest(option, options.split())}"
    # Hydra's own advice is to add a plus sign, which would not help.
    if misspelt := re.match(r"Could not override '(.*?)'", text):
        return str(unknown_key(misspelt[1]))
    return text.partition("Config search path")[0].strip() or str(error.__cause__)
