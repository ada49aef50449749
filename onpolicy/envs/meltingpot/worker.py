"""Runs a shard of envs in a process of its own. dmlab2d holds the GIL, so threads would not help.

Workers are plain subprocesses: unlike `multiprocessing` they never import the user's main
script, and they start from inside any job launcher.
"""

import contextlib
import mmap
import os
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from onpolicy.envs.meltingpot.shard import Shard
from onpolicy.envs.meltingpot.substrate import Substrate
from onpolicy.errors import UserError


class WorkerLost(Exception):
    """A worker died or stopped answering. The message says which."""


class Worker:
    """The parent's handle on a worker, which exits whenever the parent's socket closes."""

    def __init__(
        self, substrate: Substrate, seed: int, envs: range, records_file: int, dtype: np.dtype
    ) -> None:
        ours, theirs = socket.socketpair()
        program = f"from {__name__} import serve; serve({theirs.fileno()}, {records_file})"
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                pass_fds=(theirs.fileno(), records_file),
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                stdin=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the parent.
            )
        self._connection = Connection(ours.detach())
        self._send((substrate, seed, envs, dtype))

    def request(self, method: str, *arguments: Any) -> None:
        """Starts a method of the worker's `Shard`."""
        self._send((method, arguments))

    def reply(self, seconds: float) -> np.ndarray:
        """Waits for that method's result."""
        try:
            if not self._connection.poll(seconds):
                raise WorkerLost(f"was silent for {seconds:g} seconds")
            result = self._connection.recv()
        except (EOFError, OSError) as error:
            raise WorkerLost(f"died with exit code {self._process.wait()}") from error
        if isinstance(result, UserError):
            raise result
        return np.asarray(result)

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # If the worker has died, `reply` reports it.
            self._connection.send(message)


def serve(socket_file: int, records_file: int) -> None:
    connection = Connection(socket_file)
    try:
        substrate, seed, envs, dtype = connection.recv()
        records = np.frombuffer(mmap.mmap(records_file, 0), dtype)
        shard = Shard(substrate, seed, envs, records)
        while True:
            method, arguments = connection.recv()
            try:
                connection.send(getattr(shard, method)(*arguments))
            except UserError as error:
                connection.send(error)
    except EOFError, ConnectionError:
        pass  # The parent has gone.
