"""The files that an evaluation writes, and the check that none of them destroys another."""

import itertools
from pathlib import Path

from onpolicy.errors import UserError
from onpolicy.evaluation.schema import EvalConfig
from onpolicy.runs.folder import CONFIG, RUN_FILES

ATTENTION_FILES = ("attention.mp4", "attention.png", "activity.png", "events.png", "events.json")


def picture(config: EvalConfig) -> Path:
    """Returns where the cross-play matrix or the Schelling diagram is drawn."""
    return Path(config.output or config.mode).expanduser().with_suffix(".png")


def prepared(name: str | Path) -> Path:
    """Makes a file's folder. If that cannot be done, it is best known before the episodes."""
    path = Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def check_outputs(config: EvalConfig) -> None:
    """Refuses outputs that would replace a checkpoint, a run's own files, or each other."""
    files = [
        (f"{key}={name}", Path(name).expanduser())
        for key, name in (("output", config.output), ("video", config.video))
        if name
    ]
    for setting, path in files:
        if path.is_dir():
            raise UserError(f"{setting} is a folder. Give the name of a file.")
    if config.mode in ("crossplay", "schelling"):
        files.append(("the picture", picture(config)))
    if config.attention:
        folder = Path(config.attention).expanduser()
        files += [(f"attention={config.attention}", folder / name) for name in ATTENTION_FILES]

    names = itertools.chain(config.run_dirs, *config.pools.values(), [config.published])
    inputs = {Path(name).expanduser().resolve() for name in names if name}
    writers: dict[Path, str] = {}
    for setting, path in files:
        real = path.resolve()
        is_checkpoint = real in inputs or (real.suffix == ".pt" and real.exists())
        if is_checkpoint or (real.name in RUN_FILES and real.with_name(CONFIG).exists()):
            raise UserError(f"{setting} would overwrite {path}, which a run needs. Rename it.")
        for taken, other in writers.items():
            if real.is_relative_to(taken) or taken.is_relative_to(real):
                raise UserError(f"{other} and {setting} would both write {path}. Rename one.")
        writers[real] = setting
