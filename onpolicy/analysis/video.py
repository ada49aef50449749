"""Frames of a game as a video."""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from onpolicy.errors import UserError

_FRAMES_PER_SECOND = 10
_GAP, _LABEL = 4, 14  # pixels
_BACKGROUND = (32, 32, 32)
_FORMATS: dict[str, dict[str, Any]] = {
    ".mp4": {"quality": 6, "output_params": ["-preset", "veryfast"]},
    ".gif": {
        "codec": "gif",
        "quality": None,
        "pix_fmt_out": "pal8",
        "output_params": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"],
    },
}


def enlarged(pixels: np.ndarray, factor: int) -> np.ndarray:
    return pixels.repeat(factor, 0).repeat(factor, 1)


def panels(pictures: Iterable[np.ndarray], labels: list[str], rows: int) -> np.ndarray:
    """Labelled pictures of one size, row after row."""
    pictures = list(pictures)
    columns = math.ceil(len(pictures) / rows)
    height, width = np.add(pictures[0].shape[:2], (_LABEL, _GAP)).tolist()
    sheet = Image.new("RGB", (columns * width, rows * height), _BACKGROUND)
    for index, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        left, top = index % columns * width, index // columns * height
        sheet.paste(Image.fromarray(picture), (left + _GAP // 2, top + _LABEL))
        sheet.paste(_label(label), (left + _GAP // 2, top))
    return np.asarray(sheet)


@functools.cache
def _label(text: str) -> Image.Image:
    image = Image.new("RGB", (7 * len(text), _LABEL), _BACKGROUND)
    ImageDraw.Draw(image).text((0, 1), text, fill="white")
    return image


def mosaic(world: np.ndarray, views: np.ndarray) -> np.ndarray:
    """The world at twice its size, and beside it each player's view."""
    left = panels([enlarged(world, 2)], ["world"], 1)
    rows = min(max(round(len(left) / (views.shape[1] + _LABEL)), 1), len(views))
    right = panels(views, [f"player {index}" for index in range(len(views))], rows)
    height = max(len(left), len(right))
    return np.hstack([_padded(side, height, side.shape[1]) for side in (left, right)])


def _padded(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    padding = ((0, height - pixels.shape[0]), (0, width - pixels.shape[1]), (0, 0))
    return np.pad(pixels, padding, constant_values=_BACKGROUND[0])


def require_video_name(name: str | Path) -> None:
    if Path(name).suffix.lower() not in _FORMATS:
        raise UserError(f"A video's name must end in {' or '.join(_FORMATS)}, unlike {name}.")


def write_video(path: Path, frames: Iterable[np.ndarray]) -> None:
    import imageio_ffmpeg

    first = next(frames := iter(frames))
    height, width = (side + side % 2 for side in first.shape[:2])  # H.264 needs even sides.
    # An absolute path, since ffmpeg would take `-x.mp4` for an option and `a:b.mp4` for a URL.
    writer = imageio_ffmpeg.write_frames(
        str(path.absolute()),
        (width, height),
        fps=_FRAMES_PER_SECOND,
        macro_block_size=1,
        **_FORMATS[path.suffix.lower()],
    )
    with contextlib.closing(writer):
        writer.send(None)
        for frame in itertools.chain([first], frames):
            writer.send(_padded(frame, height, width))
