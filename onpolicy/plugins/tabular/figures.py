"""Fitness over time, and the paper's Table I and Figure 2."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onpolicy.analysis.simplex import weights_text
from onpolicy.analysis.statistics import Z_95, plus_minus

Rows = Sequence[Mapping[str, float]]  # of metrics.jsonl

# Table I of Sequeira et al. (2011).
PAPER = {
    "single_food": {"optimal": 2355.8, "extrinsic": -4029.9},
    "equal_resource": {"optimal": 13969.9, "extrinsic": 13629.1},
    "stronger_agent": {"optimal": 8019.2, "extrinsic": 441.7},
}


def draw_fitness(panels: Mapping[str, Mapping[str, Rows]], *paths: Path) -> None:
    """A panel for each title, with each curve's mean and one standard deviation either side."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(1.5 + 3.5 * len(panels), 3.6), dpi=130, layout="constrained")
    for index, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), index)
        for label, rows in curves.items():
            steps, mean, spread = (
                np.array([0, *(row.get(key, 0) for row in rows)])
                for key in ("env_steps", "fitness/population", "fitness/population_std")
            )
            axes.plot(steps, mean, label=label)
            axes.fill_between(steps, mean - spread, mean + spread, alpha=0.2, lw=0)
        axes.axhline(0, color="0.8", lw=0.8, zorder=0)
        axes.set(title=title, xlabel="steps", ylabel="population fitness" * (index == 1))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    for path in paths:
        figure.savefig(path)


def table_row(
    scenario: str, agents: str, summary: Mapping[str, Any], best: float
) -> dict[str, Any]:
    error = summary["population_fitness_standard_error"]
    return {
        "scenario": scenario,
        "agents": agents,
        "weights": " and ".join(dict.fromkeys(map(weights_text, summary["weights"]))),
        "fitness": summary["population_fitness_mean"],
        "margin_95": None if error is None else Z_95 * error,
        "std": summary["population_fitness_std"],
        "agent_1": summary["agent_fitness_means"][0],
        "agent_2": summary["agent_fitness_means"][1],
        "paper": PAPER[scenario].get(agents),
        "best_possible": best,
    }


def write_table(rows: Sequence[Mapping[str, Any]], stem: Path) -> str:
    """Writes it as CSV, Markdown and LaTeX, and returns the Markdown."""
    with stem.with_suffix(".csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    header = ["Scenario", "Agents", "Weights", "Fitness (95% interval)"]
    header += ["Agent 1", "Agent 2", "Paper", "Best possible"]
    cells = [
        [
            row["scenario"].replace("_", " ").capitalize(),
            row["agents"],
            row["weights"],
            plus_minus(row["fitness"], row["margin_95"]),
            *(f"{row[key]:,.0f}" for key in ("agent_1", "agent_2")),
            "" if row["paper"] is None else f"{row['paper']:,.1f}",
            f"{row['best_possible']:,.0f}",
        ]
        for row in rows
    ]
    rule = ["---"] * 3 + ["--:"] * 5
    markdown = "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *cells))
    stem.with_suffix(".md").write_text(markdown, encoding="utf-8")
    symbols = str.maketrans({"%": r"\%", "±": r"$\pm$", "-": "$-$"})
    top, *body = (" & ".join(line).translate(symbols) + r" \\" for line in (header, *cells))
    latex = [r"\begin{tabular}{lllrrrrr}", r"\hline", top, r"\hline", *body, r"\hline"]
    stem.with_suffix(".tex").write_text("\n".join([*latex, r"\end{tabular}", ""]))
    return markdown
