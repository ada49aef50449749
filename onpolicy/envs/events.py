"""What agents do to the game and to each other, as both backends report it."""

import enum


class Event(enum.IntEnum):
    """The last axis of an array of event counts."""

    ATE = 0
    ZAPPED = 1  # hit another player
    WAS_ZAPPED = 2
    WAS_EXPELLED = 3  # by a second zap, in the games where the first only freezes
    CLAIMED = 4
    DESTROYED = 5
    PLANTED = 6
    CLEANED = 7
