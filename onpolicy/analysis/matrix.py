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
    known = scores[np.isfinite(scores)]  # An outcome may be undefined in a cell.
    largest, middle = (
        np.abs(known).max(initial=0),
        np.mean([known.min(), known.max()]) if len(known) else 0,
    )
    decimals = 0 if largest >= 100 else 1 if largest > 1 else 2
    for (row, column), score in np.ndenumerate(scores):
        colour = "white" if score <= middle else "black"
        text = f"{score:z,.{decimals}f}" if np.isfinite(score) else "undefined"
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(ylabel=rows, xlabel=columns)
    axes.set_title(title, fontsize="medium")
