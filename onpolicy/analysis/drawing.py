"""What the figures have in common."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure  # Only those who draw pay for this import.

    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def label_steps(axes: Axes) -> None:
    from matplotlib.ticker import EngFormatter

    axes.set_xlabel("env steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def legend_below(figure: Figure, title: str | None = None) -> None:
    """Adds one legend for all panels, under them, and makes the figure larger to hold it."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    width, height = figure.get_size_inches()
    for columns in range(min(len(entries), 6), 0, -1):
        legend = figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            title=title,
            title_fontsize="small",
        )
        _keep_as_text(figure)
        box = legend.get_window_extent()
        if box.width <= 0.97 * figure.bbox.width or columns == 1:
            break
        legend.remove()
    needed = box.width / figure.dpi + 0.3
    figure.set_size_inches(max(width, needed), height + box.height / figure.dpi)


def _keep_as_text(figure: Figure) -> None:
    """Names come from users, and matplotlib would take a $ for the start of a formula."""
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_parse_math(False)


def save(figure: Figure, *paths: Path) -> None:
    from matplotlib import rc_context

    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    _keep_as_text(figure)
    with rc_context({"pdf.fonttype": 42}):  # Many conferences reject the default Type 3 fonts.
        for path in paths:
            figure.savefig(path)


def with_ending(stem: Path, ending: str) -> Path:
    """Unlike `Path.with_suffix`, this keeps the whole of a name such as `lr0.1`."""
    return stem.with_name(f"{stem.name}.{ending}")


def pictures(stem: Path) -> tuple[Path, Path]:
    return with_ending(stem, "png"), with_ending(stem, "pdf")


def write_markdown(
    header: Sequence[str], rows: Iterable[Sequence[str]], names: int, stem: Path
) -> str:
    """Writes a table whose first `names` columns are text and the rest numbers, and returns it."""
    rule = ["---"] * names + ["--:"] * (len(header) - names)
    lines = ([cell.replace("|", r"\|") for cell in line] for line in (header, rule, *rows))
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    with_ending(stem, "md").write_text(text, encoding="utf-8")
    return text
