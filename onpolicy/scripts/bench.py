"""`onpolicy-bench`."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from onpolicy.config import Config
from onpolicy.scripts.common import compose, plain_errors

SUBSTRATES = ["commons_harvest__open", "territory__rooms", "allelopathic_harvest__open"]
PARTS = ["env", "train", "memory"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Measures speed against Melting Pot's stock environment and BenchMARL, "
        "and the default run's memory. Run nothing else meanwhile."
    )
    parser.add_argument("--substrates", nargs="+", default=SUBSTRATES, metavar="NAME")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--output", type=argparse.FileType("a"), help="append rows as JSON lines")
    arguments = parser.parse_args()
    with plain_errors():
        for row in _measure(arguments.substrates, arguments.parts):
            print(_describe(row), flush=True)
            if arguments.output:
                print(json.dumps(row), file=arguments.output, flush=True)


def _measure(substrates: list[str], parts: list[str]) -> Iterator[dict[str, Any]]:
    from onpolicy.bench.memory import peak_bytes
    from onpolicy.bench.ours import env_rate, training_rate
    from onpolicy.bench.peers import peer_rate

    for substrate in substrates if "env" in parts else []:
        ours = {envs: env_rate(_work(substrate, 24_000, f"env.num_envs={envs}")) for envs in (1, 8)}
        theirs = peer_rate("stock", _work(substrate, 6_000))
        for envs, rate in ours.items():
            yield _comparison(f"env x{envs}", substrate, rate, "stock", theirs)
    for substrate in substrates if "train" in parts else []:
        # Just short of 2,000 steps an env, where allelopathic harvest would pay a second reset.
        rate = training_rate(_work(substrate, 15_872))
        theirs = peer_rate("benchmarl", _work(substrate, 1_024))
        yield _comparison("train", substrate, rate, "benchmarl", theirs)
    if "memory" in parts:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "onpolicy.scripts.train", f"run_dir='{folder}'"]
            command.append("total_steps=30000")  # Every env has been rebuilt by then.
            yield {"work": "default run", "peak_gb": peak_bytes(command) / 1e9}


def _work(substrate: str, steps: int, *overrides: str) -> Config:
    one_core = ["experiment=reference_work", "device=cpu", "threads=1", "env.workers=0"]
    return compose([*one_core, f"env.substrate={substrate}", f"total_steps={steps}", *overrides])


def _comparison(work: str, substrate: str, ours: float, peer: str, theirs: float) -> dict[str, Any]:
    return {"work": work, "substrate": substrate, "ours": ours, "peer": peer, "theirs": theirs}


def _describe(row: dict[str, Any]) -> str:
    if "peak_gb" in row:
        return f"{row['work']}: {row['peak_gb']:.2f} GB at its peak, workers included"
    return (
        f"{row['work']:7} {row['substrate']:27} {row['ours']:6,.0f} steps per CPU-second, "
        f"{row['ours'] / row['theirs']:4.1f}x {row['peer']} ({row['theirs']:,.0f})"
    )
