"""Forks the ranks of a CPU run, and lets them share tensors through memory.

Rank 0 has a pipe to each other rank. The pipes carry Python objects, and tell the ranks when all
have written their tensors. A pipe closes when its process ends, so no rank waits for a dead one.
"""

import contextlib
import mmap
import multiprocessing
import pickle
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection

import torch
from torch import Tensor
from torch.nn import functional

from onpolicy.algorithms.ranks import joined
from onpolicy.errors import UserError

_PIECE = 2**20  # Tensors are passed in pieces of at most this many bytes.
_FINE, _FAILED = b"+", b"-"  # the first byte of a message to rank 0


class _ForkedGroup:
    def __init__(self, rank: int, memory: Tensor, pipes: Sequence[Connection]) -> None:
        """`memory` is `[2, rank, byte]`. The ranks use its two halves in turn, so that a fast rank
        never overwrites what a slow one is still reading.
        """
        self.rank, self.count = rank, memory.shape[1]
        self._halves, self._pipes = list(memory), pipes

    def gather(self, own: Tensor) -> Sequence[Tensor]:
        pieces = own.flatten().split(_PIECE // own.itemsize)
        everyones = torch.cat([self._exchange(piece).clone() for piece in pieces], 1)
        return everyones.view(self.count, *own.shape).unbind()

    def add_up(self, own: Tensor) -> None:
        # Each rank adds up one part, so that its work does not grow with the number of ranks.
        for piece in own.split(_PIECE // own.itemsize // self.count * self.count):
            even = functional.pad(piece, (0, -len(piece) % self.count))
            total = self._exchange(even).chunk(self.count, 1)[self.rank].sum(0)
            piece.copy_(self._exchange(total).flatten()[: len(piece)])

    def collect[T](self, value: T) -> list[T]:
        return list(map(pickle.loads, self._meet(pickle.dumps(value))))

    def _exchange(self, vector: Tensor) -> Tensor:
        """Returns a view of `[rank, element]`, which holds until the next exchange."""
        self._halves.reverse()
        rows = self._halves[0].view(vector.dtype)[:, : len(vector)]
        rows[self.rank] = vector
        self._meet(b"")
        return rows

    def _meet(self, message: bytes) -> list[bytes]:
        """Waits for all the ranks, and returns their messages."""
        if self.rank:
            self._pipes[0].send_bytes(_FINE + message)
            return list(self._pipes[0].recv())
        try:
            messages = [message, *map(self._receive, self._pipes)]
            for pipe in self._pipes:
                pipe.send(messages)
        except EOFError, ConnectionError:
            raise self._stopped("It was killed, perhaps for lack of memory.") from None
        return messages

    def _receive(self, pipe: Connection) -> bytes:
        message = pipe.recv_bytes()
        if message.startswith(_FAILED):
            raise self._stopped(message[1:].decode())
        return message[1:]

    def _stopped(self, reason: str) -> UserError:
        return UserError(f"One of the run's {self.count} processes has stopped. {reason}")


@contextlib.contextmanager
def forked_ranks(count: int, work: Callable[[], object]) -> Iterator[None]:
    """Inside this, the process is rank 0 of `count`, and the others do `work` beside it."""
    context = multiprocessing.get_context("fork")
    shared = mmap.mmap(-1, 2 * count * _PIECE)
    memory = torch.frombuffer(shared, dtype=torch.uint8).view(2, count, _PIECE)
    pipes: list[Connection] = []
    with contextlib.ExitStack() as exits:
        for rank in range(1, count):
            ours, theirs = context.Pipe()
            pipes.append(exits.enter_context(ours))
            with theirs:
                process = context.Process(target=_serve, args=(work, rank, memory, theirs, pipes))
                process.start()
            exits.callback(process.join)
            exits.callback(process.kill)
        with joined(_ForkedGroup(0, memory, pipes)):
            yield


def _serve(
    work: Callable[[], object],
    rank: int,
    memory: Tensor,
    pipe: Connection,
    inherited: Sequence[Connection],
) -> None:
    """Rank 0 alone reports errors and decides when to stop."""
    for other in inherited:
        other.close()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)
    try:
        with joined(_ForkedGroup(rank, memory, [pipe])):
            work()
    except BaseException as error:
        reason = str(error) if isinstance(error, UserError) else traceback.format_exc()
        with contextlib.suppress(ConnectionError):  # Rank 0 may be the one that has stopped.
            pipe.send_bytes(_FAILED + reason.encode(errors="replace"))
