"""Learning curves, from the rows of `episodes.jsonl`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.drawing import label_steps, new_figure, save
from onpolicy.analysis.runs import StoredRun

WINDOW = 20  # episodes

Episodes = Sequence[Mapping[str, Any]]


def recent_return(episodes: Episodes) -> float | None:
    """The mean return per agent over the last `WINDOW` episodes."""
    if not episodes:
        return None
    return float(np.mean([episode["returns"] for episode in episodes[-WINDOW:]]))


def trailing_mean(values: np.ndarray, window: int = WINDOW) -> np.ndarray:
    """The mean of each value and those before it, `window` of them at most."""
    sums = np.convolve(values, np.ones(window))[: len(values)]
    return np.asarray(sums / np.minimum(np.arange(len(values)) + 1, window))


def shared_steps(runs: Sequence[StoredRun]) -> np.ndarray:
    """The times at which runs are compared."""
    return np.linspace(0, max(run.episodes[-1]["env_steps"] for run in runs), 101)


def curve(episodes: Episodes, steps: np.ndarray, across: Callable[..., Any]) -> np.ndarray:
    """The trailing mean of `across(returns)`. NaN before the first episode and past the last."""
    window = max(WINDOW, len(episodes) // 50)  # Short episodes are many, and each is noisy.
    values = trailing_mean(np.array([across(episode["returns"]) for episode in episodes]), window)
    ends = np.array([episode["env_steps"] for episode in episodes])
    last = np.append(ends[1:] > ends[:-1], True)  # of those that ended together
    return np.asarray(np.interp(steps, ends[last], values[last], np.nan, np.nan))


def draw_learning_curve(episodes: Episodes, env_steps: int, title: str, path: Path) -> None:
    figure = new_figure(7, 4)
    axes = figure.subplots()
    if episodes:
        steps = [episode["env_steps"] for episode in episodes]
        returns = np.array([episode["returns"] for episode in episodes])
        low, high = trailing_mean(returns.min(axis=1)), trailing_mean(returns.max(axis=1))
        axes.fill_between(steps, low, high, alpha=0.15, lw=0, label="worst to best agent")
        axes.plot(steps, returns.mean(axis=1), "C0.", ms=3, alpha=0.5, label="episode, per capita")
        axes.plot(steps, trailing_mean(returns.mean(axis=1)), "C0", label=f"mean of last {WINDOW}")
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
    else:
        axes.text(0.5, 0.5, "No episode has ended", ha="center", transform=axes.transAxes)
    axes.set(title=title, ylabel="return", xlim=(0, env_steps))
    label_steps(axes)
    save(figure, path)
