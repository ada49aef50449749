"""What this job may use of the machine, which on a cluster is less than the machine has."""

import contextlib
import contextvars
from pathlib import Path

import joblib
import psutil

from onpolicy.errors import UserError
from onpolicy.scoped import scoped

_SHARERS = contextvars.ContextVar("sharers", default=1)


def usable_cores() -> int:
    """Cores within the CPU affinity mask and the container's quota."""
    return max(int(joblib.cpu_count()) // _SHARERS.get(), 1)


def share_cores(jobs: int) -> contextlib.AbstractContextManager[None]:
    """Inside this, `usable_cores` is one job's share."""
    return scoped(_SHARERS, _SHARERS.get() * jobs)


def usable_memory() -> int:
    """Bytes that are free, within the limits of the job's control groups (version 2)."""
    limits = [psutil.virtual_memory().available]
    membership = Path("/proc/self/cgroup")
    if membership.exists():
        group = Path(membership.read_text().splitlines()[-1].split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            limit = "/sys/fs/cgroup" / folder / "memory.max"
            if limit.exists() and (text := limit.read_text().strip()).isdigit():
                limits.append(int(text))
    return int(min(limits))


def require_memory(needed: float, free: float, what: str, remedy: str) -> None:
    """Refuses an allocation before it is made."""
    if needed > free:
        raise UserError(
            f"{what} would take {needed / 1e9:,.1f} GB of memory, "
            f"but {free / 1e9:,.1f} GB is free. {remedy}"
        )
