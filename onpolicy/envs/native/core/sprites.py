"""Melting Pot's sprites in pixels, and the looks that stack them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from onpolicy.envs.native.core.records import DIRECTIONS, LOOK_BITS
from onpolicy.envs.tiles import TILE

# A sprite's pixels are [facing, row, column, RGBA].
_CLEAR = [0, 0, 0, 0]


def square(colour: Sequence[int]) -> np.ndarray:
    return np.broadcast_to(np.array([*colour, 255][:4], np.uint8), (DIRECTIONS, TILE, TILE, 4))


def drawing(
    shape: str | Sequence[str], palette: Mapping[str, Sequence[int]], upright: bool = True
) -> np.ndarray:
    """From one text picture, which turns with its piece unless it is upright, or from four."""
    if not isinstance(shape, str):
        return np.stack([_picture(text, palette) for text in shape])
    picture = _picture(shape, palette)
    return np.stack([np.rot90(picture, 0 if upright else -turn) for turn in range(DIRECTIONS)])


def _picture(text: str, palette: Mapping[str, Sequence[int]]) -> np.ndarray:
    colours = {char: [*colour, 255][:4] for char, colour in palette.items()}
    rows = text.split()
    rows = [row.ljust(max(map(len, rows))) for row in rows]  # One of daycare's rows is too long.
    pixels = np.array([[colours.get(char, _CLEAR) for char in row] for row in rows])
    # dmlab2d scales a picture by averaging the area that each pixel of the tile covers.
    areas = pixels.repeat(TILE, 0).repeat(TILE, 1).reshape(TILE, len(pixels), TILE, -1, 4)
    return areas.mean((1, 3)).astype(np.uint8)


def drawn_by(components: Iterable[tuple[str, Mapping[str, Any]]]) -> dict[str, np.ndarray]:
    """The sprites of a game object's `Appearance` and `AdditionalSprites`."""
    pixels: dict[str, np.ndarray] = {}
    for component, given in components:
        if component in ("Appearance", "AdditionalSprites"):
            settings = {key.removeprefix("custom").lower(): value for key, value in given.items()}
            names = settings.get("spritenames", [])
            if settings.get("rendermode") == "ascii_shape":
                # Lua fills up a list that is too short with empty tables, which count as true.
                listed = settings.get("norotates", ())
                uprights = [*listed, *[bool(listed)] * len(names)]
                pictures = map(
                    drawing, settings["spriteshapes"], settings["palettes"], uprights, strict=False
                )
            elif settings.get("rendermode") == "invisible":
                continue
            else:
                pictures = map(square, settings.get("spritergbcolors", ()))
            pixels.update(zip(names, pictures, strict=False))
    return pixels


class SpriteSheet:
    """Gives each layer some bits of a look: a sprite's number, then two for its facing.

    `sights` are sprite maps, and the look starts at the word `first_word` of its cell.
    """

    def __init__(
        self,
        pixels: Mapping[str, np.ndarray],
        layers: Mapping[str, Iterable[str | None]],
        sights: Sequence[Mapping[str, str]],
        first_word: int,
    ) -> None:
        self._nothing = {"others": -1, "word": first_word}
        self._fields: dict[tuple[str | None, str | None], dict[str, int]] = {}
        self._layers: list[tuple[int, int, int, list[list[np.ndarray]]]] = []
        word, shift, clear = 0, 0, square(_CLEAR)
        for layer, names in layers.items():
            shown = {
                name: np.stack([pixels.get(sight.get(name, name), clear) for sight in sights])
                for name in dict.fromkeys(filter(None, names))
            }
            shown = {name: sprite for name, sprite in shown.items() if sprite[..., 3].any()}
            distinct = {sprite.tobytes(): sprite for sprite in shown.values()}
            if not distinct:
                continue
            width = len(distinct).bit_length() + 2
            if shift + width > LOOK_BITS:
                word, shift = word + 1, 0
            mask = (1 << width) - 1
            self._fields[layer, None] = {"others": ~(mask << shift), "word": first_word + word}
            for name, sprite in shown.items():
                self._fields[layer, name] = self._fields[layer, None] | {
                    "look": (1 + list(distinct).index(sprite.tobytes())) * DIRECTIONS << shift,
                    "turn": bool((sprite != sprite[:, :1]).any()) << shift,
                }
            terms = [list(map(_premultiplied, sprite)) for sprite in distinct.values()]
            self._layers.append((word, shift, mask, terms))
            shift += width
        self.words = word + 1

    def fields(self, layer: str | None, name: str | None) -> dict[str, int]:
        """Returns the values of a `Sprite`. One that was never drawn shows nothing."""
        return self._fields.get((layer, name)) or self._fields.get((layer, None), self._nothing)

    def composite(self, look: Sequence[int], sight: int) -> np.ndarray:
        """`[viewer's facing, 8, 8, 3]` uint8: the look's sprites blended onto black."""
        tiles = np.zeros((DIRECTIONS, TILE, TILE, 3), np.uint16)
        for word, shift, mask, sprites in self._layers:
            number, facing = divmod(look[word] >> shift & mask, DIRECTIONS)
            if number:
                clear, colour = sprites[number - 1][sight][facing]
                tiles = (clear * tiles + colour) // 255
        return tiles.astype(np.uint8)


def _premultiplied(sprite: np.ndarray) -> np.ndarray:
    """`[facing, term, viewer's facing, 8, 8, 3]`: the two terms of the blend, rounding included."""
    facing, viewer = np.indices((DIRECTIONS, DIRECTIONS))
    colour, alpha = np.split(sprite[(facing - viewer) % DIRECTIONS].astype(np.uint16), [3], -1)
    return np.stack(np.broadcast_arrays(255 - alpha, alpha * colour + 127), 1)
