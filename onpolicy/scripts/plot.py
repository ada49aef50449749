"""`onpolicy-plot`."""

import argparse
import glob
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onpolicy.scripts.common import plain_errors

_DEEP, _TABULAR = "onpolicy.analysis.architectures", "onpolicy.plugins.tabular.figures"
# Each function takes runs, a file name without an ending and a `Grouping`, and returns a text.
FIGURES = {
    "curves": ("onpolicy.analysis.comparison:draw_curves", "any logged measures, across seeds"),
    "figure1": (f"{_DEEP}:draw_figure1", "learning curves, and where they differ across seeds"),
    "results": ("onpolicy.analysis.results:draw_results", "final scores, with their intervals"),
    "controls": ("onpolicy.analysis.learning:controls_table", "scores beside blind and random"),
    "substrates": ("onpolicy.analysis.learning:substrates_table", "the same, a row for each game"),
    "blanking": ("onpolicy.analysis.results:blanking_table", "the test of attention maps"),
    "crossplay": (f"{_DEEP}:draw_crossplay", "the mean of cross-play matrices"),
    "schelling": ("", "the mean of Schelling diagrams"),
    "scenarios": ("onpolicy.analysis.scenarios:scenarios_table", "scores beside DeepMind's"),
    "best-published": (
        "onpolicy.analysis.scenarios:best_published_table",
        "scores beside DeepMind's best, on the scenarios with no-op bots",
    ),
    "figure-social": ("onpolicy.analysis.rewards:draw_rewards", "social rewards side by side"),
    "simplex": ("onpolicy.analysis.rewards:rank_weights", "fitness over three reward weights"),
    "table1": (f"{_TABULAR}:write_table1", "the foraging paper's Table I"),
    "figure2": (f"{_TABULAR}:draw_figure2", "the foraging paper's Figure 2"),
}
# These read the files that onpolicy-eval writes, and take labels in place of a `Grouping`.
_OF_FILES = {
    name: f"onpolicy.analysis.evaluations:plot_{name}" for name in ("crossplay", "schelling")
}
_OWNERS = {"published": ["scenarios"], "measure": ["curves", "results"]}  # of options
_UNGROUPED = ("scenarios", "best-published", "substrates", "simplex", "table1", "figure2")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Draws a figure from stored runs, finished or not, as PNG and PDF.",
        epilog="figures:\n"
        + "\n".join(f"  {name:14} {about}" for name, (_, about) in FIGURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("figure", choices=FIGURES, metavar="FIGURE", help="one of those below")
    about = "runs, or folders or zips of them; for crossplay and schelling, onpolicy-eval's output"
    add("sources", nargs="+", type=Path, metavar="RUNS", help=about)
    add("--output", type=Path, default=Path("figures"), metavar="FOLDER", help="default: figures")
    add("--name", help="of the files, without an ending; default: FIGURE")

    add = parser.add_argument_group("which runs, and in which groups").add_argument
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--where", **many, metavar="KEY=VALUE", help="only runs with these, as in arch=rim,scoff")
    add("--by", **many, metavar="KEY", help="group and label the runs by these settings")
    add("--ignore", **many, metavar="KEY", help="let the runs of one group differ in these")
    add("--label", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help="relabel")

    add = parser.add_argument_group("for curves", argument_default=argparse.SUPPRESS).add_argument
    about = "also for results; default: return"
    add("--measure", nargs="+", action="extend", metavar="NAME", help=about)
    add("--band", choices=["ci", "sem", "range", "none"], help="across seeds; default: ci (95%%)")
    add("--window", type=int, metavar="N", help="the episodes or updates to average over")
    add("--title", metavar="TEXT", help="default: the game")
    add("--ylabel", nargs="+", action="extend", metavar="TEXT", help="one for each measure")

    add = parser.add_argument_group(
        "for scenarios", argument_default=argparse.SUPPRESS
    ).add_argument
    add("--published", type=Path, metavar="FILE", help="DeepMind's results, as .feather")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = vars(parser.parse_args(argv))
    figure, sources, output, name = map(options.pop, ("figure", "sources", "output", "name"))
    where, by, ignore, labels = map(options.pop, ("where", "by", "ignore", "label"))
    of_files = _reads_files(figure, sources)
    for option in options:
        owners = _OWNERS.get(option, ["curves"])
        if figure not in owners and (option, figure, of_files) != ("measure", "crossplay", True):
            parser.error(f"--{option} is only for {' and '.join(owners)}")
    if of_files and (where or by or ignore):
        parser.error("--where, --by and --ignore choose runs, not the output of onpolicy-eval")
    if (by or labels) and figure in _UNGROUPED:
        parser.error(f"{figure} has its own rows, so it takes neither --by nor --label")
    if options.get("window", 1) < 1:
        parser.error("--window must be at least 1")
    with plain_errors():
        plot(figure, sources, output / (name or figure), where, by, ignore, labels, **options)


def _reads_files(figure: str, sources: Sequence[Path]) -> bool:
    is_json = any(source.suffix.lower() == ".json" for source in sources)
    return figure == "schelling" or (figure == "crossplay" and is_json)


def plot(
    figure: str,
    sources: Sequence[Path],
    stem: Path,
    where: Sequence[str] = (),
    by: Sequence[str] = (),
    ignore: Sequence[str] = (),
    labels: Sequence[tuple[str, str]] = (),
    **options: Any,
) -> None:
    from onpolicy.analysis.groups import Grouping, select
    from onpolicy.runs.reading import read_runs

    def files() -> dict[Path, int]:
        paths = sorted(stem.parent.glob(f"{glob.escape(stem.name)}.*"))
        return {path: path.stat().st_mtime_ns for path in paths}

    grouping, of_files = Grouping(by, ignore, dict(labels)), _reads_files(figure, sources)
    inputs = sources if of_files else select(read_runs(sources), where)
    stem.parent.mkdir(parents=True, exist_ok=True)
    draw = pkgutil.resolve_name(_OF_FILES[figure] if of_files else FIGURES[figure][0])
    before = files()
    if text := draw(inputs, stem, grouping.labels if of_files else grouping, **options):
        print(text)
    print("Wrote", *(path for path, time in files().items() if before.get(path) != time))


if __name__ == "__main__":
    main()
