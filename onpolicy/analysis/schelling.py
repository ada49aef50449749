"""Schelling diagrams, and the test for a social dilemma of Hughes et al. 2018 (1803.08884)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from onpolicy.analysis.drawing import legend_below, new_figure, save
from onpolicy.analysis.statistics import margin_of_error, plus_minus
from onpolicy.errors import UserError

KINDS = ("cooperator", "defector")
_C, _D, _NONE, _ALL = 0, 1, 0, -1  # the two kinds, and how many of the others cooperate
# Each condition says that the first return is higher than the second.
_CONDITIONS = {
    "cooperation_beats_defection": ((_C, _ALL), (_D, _NONE), "All cooperating beats all defecting"),
    "cooperation_beats_being_exploited": (
        (_C, _ALL),
        (_C, _NONE),
        "All cooperating beats cooperating alone",
    ),
    "fear": ((_D, _NONE), (_C, _NONE), "Fear: among defectors, it pays to defect"),
    "greed": ((_D, _ALL), (_C, _ALL), "Greed: among cooperators, it pays to defect"),
}


class Payoffs(NamedTuple):
    """The arrays are `[kind, number of other cooperators]`."""

    game: str
    means: np.ndarray
    margins: np.ndarray  # half of the 95% interval; NaN with a single sample
    samples: str  # what the intervals are across

    @classmethod
    def of(cls, results: Sequence[Mapping[str, Any]]) -> Payoffs:
        """With one evaluation the intervals are across episodes, and with several across those."""
        first, count = results[0], len(results)
        if len({(each["scenario"], len(each["defector_means"])) for each in results}) > 1:
            raise UserError("These Schelling diagrams differ in their game or its players.")
        means = np.array([[each[f"{kind}_means"] for kind in KINDS] for each in results], float)
        if count > 1:
            errors, samples = means.std(0, ddof=1) / count**0.5, f"{count} evaluations"
        else:
            errors = np.array([first[f"{kind}_standard_errors"] for kind in KINDS], float)
            count, samples = first["episodes"], f"{first['episodes']:,} episodes"
        return cls(first["scenario"], means.mean(0), margin_of_error(errors, count), samples)


def judge(payoffs: Payoffs) -> dict[str, Any]:
    """A condition holds if the whole 95% interval of its difference is above zero."""
    verdict: dict[str, Any] = {}
    for name, (first, second, _) in _CONDITIONS.items():
        difference = float(payoffs.means[first] - payoffs.means[second])
        margin = float(np.hypot(payoffs.margins[first], payoffs.margins[second]))
        verdict[name] = {
            "difference": difference,
            "margin": None if np.isnan(margin) else margin,
            "holds": difference > margin,
        }
    *needed, fear, greed = (condition["holds"] for condition in verdict.values())
    return verdict | {"is_dilemma": all(needed) and (fear or greed)}


def conclusion(verdict: Mapping[str, Any]) -> str:
    if not verdict["is_dilemma"]:
        return "no social dilemma is shown"
    motives = (motive for motive in ("fear", "greed") if verdict[motive]["holds"])
    return f"a social dilemma, through {' and '.join(motives)}"


def describe(payoffs: Payoffs) -> str:
    lines = [f"Return per player, with 95% intervals across {payoffs.samples}:"]
    lines.append(f"  {'other cooperators':>17}{KINDS[0]:>18}{KINDS[1]:>18}")
    for others, (means, margins) in enumerate(zip(payoffs.means.T, payoffs.margins.T, strict=True)):
        pairs = zip(means, [None if np.isnan(each) else each for each in margins], strict=True)
        lines.append(f"  {others:>17}" + "".join(f"{plus_minus(*pair, 1):>18}" for pair in pairs))
    verdict = judge(payoffs)
    for name, (*_, words) in _CONDITIONS.items():
        difference, margin, holds = verdict[name].values()
        is_sure = margin is not None and difference <= -margin
        answer = "yes" if holds else "no" if is_sure else "unclear"
        lines.append(f"{words}: {answer} (difference {plus_minus(difference, margin, 1)})")
    return "\n".join([*lines, f"{payoffs.game}: {conclusion(verdict)}."])


def draw_diagram(payoffs: Payoffs, *paths: Path, labels: Sequence[str] = KINDS) -> None:
    figure = new_figure(5.6, 3.8)
    axes, others = figure.subplots(), np.arange(payoffs.means.shape[1])
    for label, mean, margin, style in zip(
        labels, payoffs.means, payoffs.margins, ("C0o-", "C3s-"), strict=True
    ):
        axes.plot(others, mean, style, ms=4, label=label)
        axes.fill_between(others, mean - margin, mean + margin, color=style[:2], alpha=0.18, lw=0)
    axes.set(xlabel="number of other cooperators", ylabel="return per player", xticks=others)
    axes.set_title(f"{payoffs.game}: {conclusion(judge(payoffs))}", fontsize="medium")
    legend_below(figure, f"95% intervals across {payoffs.samples}")
    save(figure, *paths)
