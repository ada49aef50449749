"""Reads a scenario's map, and checks that it can be played."""

from typing import NamedTuple

from onpolicy.errors import UserError
from onpolicy.plugins.tabular.schema import Scenario

MAX_CELLS = 1000
_FLOOR, _WALL = ".", "#"
_STEPS = ((0, 1), (0, -1), (1, 0), (-1, 0), (0, 0))  # of the actions N, S, E, W and Eat


class Maze(NamedTuple):
    """Floor cells are numbered from 0."""

    moves: list[list[int]]  # [cell][action] where it leads
    food: list[bool]
    starts: list[int]


def read_maze(name: str, scenario: Scenario) -> Maze:
    where = f"In the scenario {name},"
    cells = {place: index for index, place in enumerate(_floor(where, scenario.map))}
    moves = [[cells.get((x + dx, y + dy), cells[x, y]) for dx, dy in _STEPS] for x, y in cells]

    def cell_at(what: str, x: int, y: int) -> int:
        if (x, y) not in cells:
            raise UserError(f"{where} the {what} at [{x}, {y}] is in a wall or off the map.")
        return cells[x, y]

    starts = [cell_at("start", *place) for place in scenario.starts]
    food = [cell_at("food", *place) for place in scenario.food]
    reached = list(set(starts))
    for cell in reached:
        reached += set(moves[cell]).difference(reached)
    for cell, place in zip(food, scenario.food, strict=True):
        if cell not in reached:
            raise UserError(f"{where} the food at {place} cannot be reached from either start.")
    return Maze(moves, [cell in food for cell in range(len(cells))], starts)


def _floor(where: str, text: str) -> list[tuple[int, int]]:
    rows, floor = text.split(), []
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise UserError(
                f"{where} row {number} of the map ({row[:20]}) has {len(row)} cells, and row 1 "
                f"has {len(rows[0])}. A row has no spaces."
            )
        y = len(rows) + 1 - number
        for x, char in enumerate(row, 1):
            if char not in (_FLOOR, _WALL):
                raise UserError(
                    f"{where} the map has {char!r} at [{x}, {y}]. "
                    f"Use {_FLOOR} for floor and {_WALL} for wall."
                )
            floor += [(x, y)] * (char == _FLOOR)
        if len(floor) > MAX_CELLS:
            raise UserError(f"{where} the map has more than {MAX_CELLS:,} floor cells.")
    return floor
