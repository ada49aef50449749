"""`onpolicy-paper`: the runs behind each published figure."""

import argparse
import shlex
from pathlib import Path

from onpolicy.runs.reading import read_runs
from onpolicy.scripts.common import plain_errors
from onpolicy.scripts.plot import plot
from onpolicy.scripts.studies.catalogue import STUDIES
from onpolicy.scripts.studies.jobs import carry_out, list_runs


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Trains whatever is missing of a study's runs under runs/, keeps their curves "
        "in an archive, and draws its figures. The same command again continues it."
    )
    add = parser.add_argument
    add("study", choices=[*STUDIES, "all"])
    add("overrides", nargs="*", metavar="KEY=VALUE", help="for all of the runs")
    add("--seeds", type=int, metavar="N", help="train only the study's first N seeds")
    about = "train only the runs that mention this, as in clean_up; it can be repeated"
    add("--only", action="append", default=[], metavar="WORD", help=about)
    add("--jobs", type=int, metavar="N", help="jobs at a time; default: one for each GPU or core")
    add("--list", action="store_true", help="print the training commands, and stop")
    add("--output", type=Path, default=Path("figures"), metavar="FOLDER")
    add("--kept", type=Path, metavar="FOLDER", help="only draw, from its archives")
    arguments = parser.parse_intermixed_args()
    for name in ("seeds", "jobs"):
        if (count := getattr(arguments, name)) is not None and count < 1:
            parser.error(f"--{name} must be at least 1")
    choices = arguments.overrides, arguments.seeds, arguments.only, arguments.list
    if arguments.kept and any(choices):
        parser.error("--kept trains nothing, so it takes no KEY=VALUE, --seeds, --only or --list")
    if {"run_dir", "seed"} & {override.partition("=")[0] for override in arguments.overrides}:
        parser.error("a study chooses each run's run_dir and seed")
    return arguments


def main() -> None:
    arguments = _arguments()
    with plain_errors():
        from onpolicy.analysis.archive import write_archive

        names = list(STUDIES) if arguments.study == "all" else [arguments.study]
        if arguments.kept:  # Not every study's runs are kept.
            names = [name for name in names if (arguments.kept / f"{name}.zip").exists()] or names
        for name in names:
            study, archive = STUDIES[name], (arguments.kept or arguments.output) / f"{name}.zip"
            if not arguments.kept:
                runs = list_runs(study, arguments.overrides, arguments.seeds, arguments.only)
                if arguments.list:
                    print(*(shlex.join(["onpolicy-train", *run]) for run in runs), sep="\n")
                    continue
                arguments.output.mkdir(parents=True, exist_ok=True)
                write_archive(read_runs(carry_out(study, runs, arguments.jobs)), archive)
            for stem, figure in study.figures.items():
                plot(figure.kind, [archive], arguments.output / stem, **figure.options)


if __name__ == "__main__":
    main()
