"""Measures whole runs of `onpolicy-train`, as users start them."""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

_TRAIN = ["-m", "onpolicy.scripts.train"]


def command_cost(*arguments: str) -> tuple[float, float]:
    """Its seconds, and its peak gigabytes as the sum of its processes' resident sizes."""
    peak, began = 0, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *_TRAIN, f"run_dir='{folder}'", *arguments]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as parent:
            while parent.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    family = [parent, *parent.children(recursive=True)]
                    peak = max(peak, sum(process.memory_info().rss for process in family))
                time.sleep(0.05)
    if parent.returncode:
        raise subprocess.CalledProcessError(parent.returncode, command)
    return time.monotonic() - began, peak / 1e9


def command_rate(arguments: Sequence[str], ranks: int = 1, jobs: int = 1) -> float:
    """Env steps per second of wall time after the first update, summed over jobs side by side."""
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]

    def rate(job: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            own = [f"run_dir='{folder}'", f"seed={job}", "videos=0"]
            command = [sys.executable, *torchrun * (ranks > 1), *_TRAIN, *arguments, *own]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            rows = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines()[1:])
        return float(statistics.harmonic_mean([row["time/steps_per_second"] for row in rows]))

    with ThreadPoolExecutor(jobs) as pool:
        return sum(pool.map(rate, range(jobs)))
