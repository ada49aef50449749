import os
import subprocess
import sys

import pytest

GAME = """
import sys
from numba import types
from onpolicy.jit.compiling import compile_for, compiled, kernel as cached

class Toy: ...

@compiled
def rule(value):
    return value + {bonus}

def step(value):
    return rule(value)

kernel = {kernel}
print(kernel(1), "loaded" if kernel.stats.cache_hits else "compiled")
"""


def run_at_once(count, folder):
    settings = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, str(folder / "install" / "toy.py")]
    jobs = [subprocess.Popen(command, env=settings, stdout=subprocess.PIPE) for _ in range(count)]
    return sorted(job.communicate()[0].decode().strip() for job in jobs)


@pytest.mark.parametrize("kernel", ["compile_for(Toy, {step: (types.int64,)})[0]", "cached(step)"])
def test_first_runs_at_once_compile_once_and_write_nothing_beside_the_code(tmp_path, kernel):
    source = tmp_path / "install" / "toy.py"
    source.parent.mkdir()
    source.write_text(GAME.format(bonus=1, kernel=kernel))
    assert run_at_once(3, tmp_path) == ["2 compiled", "2 loaded", "2 loaded"]
    assert list(source.parent.iterdir()) == [source]

    # An edit that numba's own check, by size and time, would overlook.
    before = source.stat()
    source.write_text(GAME.format(bonus=2, kernel=kernel))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run_at_once(1, tmp_path) == ["3 compiled"]
