"""A table of scores, row against column, as a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.drawing import new_figure, save


def draw_matrix(
    scores: np.ndarray, names: Sequence[str], title: str, rows: str, columns: str, path: Path
) -> None:
    side = min(3.5 + 0.55 * len(names), 30)
    figure = new_figure(side + 0.5, side)
    show_matrix(figure.subplots(), scores, names, title, rows, columns)
    save(figure, path)


def show_matrix(
    axes: Any, scores: np.ndarray, names: Sequence[str], title: str, rows: str, columns: str
) -> None:
    axes.imshow(scores)
    decimals = 0 if np.abs(scores).max() >= 100 else 1
    for (row, column), score in np.ndenumerate(scores):
        colour = "black" if 2 * score > scores.min() + scores.max() else "white"
        text = f"{score:,.{decimals}f}"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(ylabel=rows, xlabel=columns)
    axes.set_title(title, fontsize="medium")
