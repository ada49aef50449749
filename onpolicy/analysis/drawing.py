"""What the figures have in common."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure  # Only those who draw pay for this import.

    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def label_steps(axes: "Axes") -> None:
    from matplotlib.ticker import EngFormatter

    axes.set_xlabel("env steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def save(figure: "Figure", *paths: Path) -> None:
    from matplotlib.text import Text

    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    for text in figure.findobj(Text):  # Names come from users, and a $ would start a formula.
        text.set_parse_math(False)
    for path in paths:
        figure.savefig(path)


def pictures(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(f"{stem.name}.png"), stem.with_name(f"{stem.name}.pdf")


def write_markdown(
    header: Sequence[str], rows: Iterable[Sequence[str]], names: int, stem: Path
) -> str:
    """Writes a table whose first `names` columns are text and the rest numbers, and returns it."""
    rule = ["---"] * names + ["--:"] * (len(header) - names)
    lines = ([cell.replace("|", r"\|") for cell in line] for line in (header, rule, *rows))
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    stem.with_name(f"{stem.name}.md").write_text(text, encoding="utf-8")
    return text
