"""`onpolicy-bench`."""

import argparse
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from onpolicy.config import Config
from onpolicy.scripts.common import compose, plain_errors

PAPERS = ["commons_harvest__open", "territory__rooms", "allelopathic_harvest__open"]
PARTS = ["env", "train", "memory"]
_ENV_SIZES = [("dmlab2d", 1), *(("native", envs) for envs in (16, 64, 256, 4096))]
_CUDA_WORK = ["device=cuda", "env.num_envs=4096", "algo.rollout_length=32", "total_steps=1310720"]
_CUDA_OPTIONS = (
    "precision=bf16",
    *(f"cuda.{key}=true" for key in ("pinned", "fused_adam", "overlap", "compile")),
)


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Measures speed against Melting Pot's stock environment and BenchMARL, "
        "and the default run's memory. Run nothing else meanwhile."
    )
    parser.add_argument(
        "--substrates", nargs="+", metavar="NAME", help="default: the native games; to train, three"
    )
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=[*PARTS, "cuda", "scale"])
    parser.add_argument("--output", type=argparse.FileType("a"), help="append rows as JSON lines")
    arguments = parser.parse_args()
    with plain_errors():
        for row in _measure(arguments.substrates, arguments.parts):
            print(_describe(row), flush=True)
            if arguments.output:
                print(json.dumps(row), file=arguments.output, flush=True)


def _measure(substrates: list[str] | None, parts: list[str]) -> Iterator[dict[str, Any]]:
    from onpolicy.bench.ours import env_rate, gpu_rate, training_rate
    from onpolicy.bench.peers import peer_rate
    from onpolicy.envs.native.games import GAMES

    for substrate in (substrates or GAMES) if "env" in parts else []:
        theirs = peer_rate("stock", _work(substrate, 6_000))
        for backend, envs in _ENV_SIZES:
            if backend == "dmlab2d" or substrate in GAMES:
                steps = max(2_000 * envs, 2_000_000) if backend == "native" else 20_000
                work = _work(substrate, steps, f"env.backend={backend}", f"env.num_envs={envs}")
                yield _comparison(f"{backend} x{envs}", substrate, env_rate(work), "stock", theirs)
    for substrate in (substrates or PAPERS) if "train" in parts else []:
        theirs = peer_rate("benchmarl", _work(substrate, 1_024))
        for backend in ("native", "dmlab2d") if substrate in GAMES else ("dmlab2d",):
            # Just short of 2,000 steps an env, where allelopathic harvest would reset again.
            rate = training_rate(_work(substrate, 15_872, f"env.backend={backend}"))
            yield _comparison(f"train {backend}", substrate, rate, "benchmarl", theirs)
    for substrate in (substrates or PAPERS[:1]) if "cuda" in parts else []:
        for arch, options in itertools.product(("baseline", "rim", "scoff"), ((), _CUDA_OPTIONS)):
            keys = [f"env.substrate={substrate}", f"arch={arch}", *_CUDA_WORK, *options]
            yield {"work": f"{substrate} {arch}", "options": options} | gpu_rate(compose(keys))
    for envs, steps in ((8, 1), (80, 1), (8, 10)) if "scale" in parts else []:
        total = 20_480 * steps * envs // 8
        yield {"work": f"{envs} envs, {total:,} steps"} | _cost(
            "arch=baseline", f"env.num_envs={envs}", f"total_steps={total}"
        )
    if "memory" in parts:
        yield {"work": "default run"} | _cost("total_steps=30000")


def _cost(*overrides: str) -> dict[str, float]:
    """Of the whole command."""
    from onpolicy.bench.memory import peak_bytes

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "onpolicy.scripts.train", f"run_dir='{folder}'"]
        began = time.monotonic()
        peak = peak_bytes([*command, *overrides])
        return {"peak_gb": peak / 1e9, "seconds": time.monotonic() - began}


def _work(substrate: str, steps: int, *overrides: str) -> Config:
    one_core = ["experiment=reference_work", "device=cpu", "threads=1", "env.workers=0"]
    return compose([*one_core, f"env.substrate={substrate}", f"total_steps={steps}", *overrides])


def _comparison(work: str, substrate: str, ours: float, peer: str, theirs: float) -> dict[str, Any]:
    return {"work": work, "substrate": substrate, "ours": ours, "peer": peer, "theirs": theirs}


def _describe(row: dict[str, Any]) -> str:
    if "peak_gb" in row:
        return f"{row['work']}: {row['seconds']:.0f} s, {row['peak_gb']:.2f} GB at its peak"
    if "gpu" in row:
        return (
            f"{row['work']} {' '.join(row['options'])}: {row['rate']:,.0f} steps/s "
            f"on {row['gpu']}, busy {row['busy']:.0%} of the time, {row['gpu_gb']:.1f} GB"
        )
    return (
        f"{row['work']:13} {row['substrate']:27} {row['ours']:9,.0f} steps per CPU-second, "
        f"{row['ours'] / row['theirs']:6,.1f}x {row['peer']} ({row['theirs']:,.0f})"
    )
