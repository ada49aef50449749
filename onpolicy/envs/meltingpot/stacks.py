"""Remembers which tile each stack of sprites makes, so that few frames have to be drawn."""

import numba
import numpy as np

_SLOT_BITS = 13
_CAPACITY = 2 ** (_SLOT_BITS - 1)
_GOLDEN_RATIO = np.uint32(0x9E3779B1)


class StackTable:
    """For one episode, since each engine numbers its sprites anew. Once full, it learns no more."""

    def __init__(self, layers: int) -> None:
        self._slots = np.full(2**_SLOT_BITS, -1, np.int16)
        self._stacks = np.empty((_CAPACITY, layers), np.int32)
        self._ids = np.empty(_CAPACITY, np.uint16)
        self._size = 0

    def look_up(self, stacks: np.ndarray, ids: np.ndarray) -> bool:
        """Fills `ids[row, column]` for `stacks[row, column, layer]`, if all of them are known."""
        return _look_up(stacks, ids, self._slots, self._stacks, self._ids)

    def learn(self, stacks: np.ndarray, ids: np.ndarray) -> None:
        self._size = _learn(stacks, ids, self._slots, self._stacks, self._ids, self._size)


@numba.njit(cache=True)
def _look_up(
    stacks: np.ndarray, ids: np.ndarray, slots: np.ndarray, known: np.ndarray, known_ids: np.ndarray
) -> bool:
    for row in range(stacks.shape[0]):
        for column in range(stacks.shape[1]):
            entry = slots[_slot(stacks, row, column, slots, known)]
            if entry < 0:
                return False
            ids[row, column] = known_ids[entry]
    return True


@numba.njit(cache=True)
def _learn(
    stacks: np.ndarray,
    ids: np.ndarray,
    slots: np.ndarray,
    known: np.ndarray,
    known_ids: np.ndarray,
    size: int,
) -> int:
    for row in range(stacks.shape[0]):
        for column in range(stacks.shape[1]):
            slot = _slot(stacks, row, column, slots, known)
            if slots[slot] < 0 and size < _CAPACITY:
                for layer in range(stacks.shape[2]):
                    known[size, layer] = stacks[row, column, layer]
                slots[slot], known_ids[size] = size, ids[row, column]
                size += 1
    return size


@numba.njit(inline="always")
def _slot(stacks: np.ndarray, row: int, column: int, slots: np.ndarray, known: np.ndarray) -> int:
    """The slot that holds a stack, or the empty one where it would go."""
    digest = 0
    for layer in range(stacks.shape[2]):
        digest = digest * 33 + stacks[row, column, layer]
    slot = (digest * _GOLDEN_RATIO >> (32 - _SLOT_BITS)) & (len(slots) - 1)
    while slots[slot] >= 0:
        difference = 0
        for layer in range(stacks.shape[2]):
            difference |= stacks[row, column, layer] ^ known[slots[slot], layer]
        if difference == 0:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return int(slot)
