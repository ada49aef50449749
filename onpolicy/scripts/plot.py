"""`onpolicy-plot`."""

import argparse
from pathlib import Path

from onpolicy.scripts.common import plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description="Draws a figure from stored runs.")
    parser.add_argument(
        "figure", choices=["simplex"], help="population fitness over three reward weights"
    )
    parser.add_argument("folders", nargs="+", type=Path, help="runs, or folders that hold them")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: figures/FIGURE.png")
    arguments = parser.parse_args()
    with plain_errors():
        from onpolicy.analysis.rewards import rank_weights
        from onpolicy.analysis.runs import read_runs

        runs = read_runs(arguments.folders)
        output = arguments.output or Path(f"figures/{arguments.figure}.png")
        output.parent.mkdir(parents=True, exist_ok=True)
        print(rank_weights(runs, output), f"Wrote {output}", sep="\n")


if __name__ == "__main__":
    main()
