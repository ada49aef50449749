"""The peak memory of a command and all that it starts."""

import contextlib
import subprocess
import time
from collections.abc import Sequence

import psutil


def peak_bytes(command: Sequence[str]) -> int:
    """The largest sum of resident sizes, so pages that processes share count several times."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as parent:
        while parent.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.05)
    if parent.returncode:
        raise subprocess.CalledProcessError(parent.returncode, command)
    return peak
