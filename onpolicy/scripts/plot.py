"""`onpolicy-plot`."""

import argparse
import pkgutil
from collections.abc import Sequence
from pathlib import Path

from onpolicy.scripts.common import plain_errors

_DEEP, _TABULAR = "onpolicy.analysis.architectures", "onpolicy.plugins.tabular.figures"
# Each function takes runs and its files' name without an ending, and returns what to print.
FIGURES = {
    "figure1": (f"{_DEEP}:draw_figure1", "learning curves, and where they differ across seeds"),
    "results": (f"{_DEEP}:draw_results", "final returns: interquartile means and their intervals"),
    "crossplay": (f"{_DEEP}:draw_crossplay", "the mean of cross-play matrices"),
    "scenarios": ("onpolicy.analysis.scenarios:scenarios_table", "scores beside DeepMind's"),
    "figure-social": ("onpolicy.analysis.rewards:draw_rewards", "social rewards side by side"),
    "simplex": ("onpolicy.analysis.rewards:rank_weights", "fitness over three reward weights"),
    "table1": (f"{_TABULAR}:write_table1", "the foraging paper's Table I"),
    "figure2": (f"{_TABULAR}:draw_figure2", "the foraging paper's Figure 2"),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Draws a figure from stored runs, finished or not, as PNG and PDF.",
        epilog="\n".join(f"  {name:14} {about}" for name, (_, about) in FIGURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("figure", choices=FIGURES, metavar="FIGURE", help="one of those below")
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="RUNS", help="runs, or folders or archives of them"
    )
    parser.add_argument("--output", type=Path, default=Path("figures"), metavar="FOLDER")
    arguments = parser.parse_args()
    with plain_errors():
        plot(arguments.figure, arguments.sources, arguments.output / arguments.figure)


def plot(figure: str, sources: Sequence[Path], stem: Path) -> None:
    from onpolicy.analysis.runs import read_runs

    runs = read_runs(sources)
    stem.parent.mkdir(parents=True, exist_ok=True)
    print(pkgutil.resolve_name(FIGURES[figure][0])(runs, stem))
    print("Wrote", *sorted(stem.parent.glob(f"{stem.name}.*")))


if __name__ == "__main__":
    main()
