"""A table of scores, row against column, as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np


def draw_matrix(
    scores: np.ndarray, names: Sequence[str], title: str, rows: str, columns: str, path: Path
) -> None:
    from matplotlib.figure import Figure

    side = min(3.5 + 0.55 * len(names), 30)
    figure = Figure(figsize=(side + 0.5, side), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.imshow(scores)
    decimals = 0 if np.abs(scores).max() >= 100 else 1
    for (row, column), score in np.ndenumerate(scores):
        colour = "black" if 2 * score > scores.min() + scores.max() else "white"
        text = f"{score:,.{decimals}f}"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    # Names come from users, and a dollar sign would start a formula.
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(title=title, ylabel=rows, xlabel=columns)
    figure.savefig(path)
