"""Holds back requests to stop until the run has been saved."""

import signal
import threading
from types import FrameType
from typing import Any, Self

# Submitit announces a timeout or a preemption with one of the last two.
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class HeldSignals:
    """A context manager. A second Ctrl-C is not held back."""

    def __enter__(self) -> Self:
        self.pending: list[int] = []
        self._before: dict[int, Any] = {}
        if threading.current_thread() is threading.main_thread():
            wanted = (n for n in _STOPS if signal.getsignal(n) not in (signal.SIG_IGN, None))
            self._before = {number: signal.signal(number, self._hold) for number in wanted}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _hold(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in self.pending:
            raise KeyboardInterrupt
        self.pending.append(number)

    def deliver(self, numbers: list[int]) -> None:
        """Does what each would have done. A launcher's handler may requeue the job, or go on."""
        for number in numbers:
            self.pending = [other for other in self.pending if other != number]
            if not callable(handler := self._before.get(number)):
                raise SystemExit(128 + number)
            handler(number, None)
