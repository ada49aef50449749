"""`onpolicy-bench`."""

import argparse
import itertools
import json
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onpolicy.bench.commands import AVX2_ONLY, busy_neighbour, command_cost, command_rate, two_cores
from onpolicy.scripts.common import compose, plain_errors

_PAPERS = ["commons_harvest__open", "territory__rooms", "allelopathic_harvest__open"]
_ONE_CORE = ["device=cpu", "threads=1", "env.workers=0"]
_FURTHER = ["prisoners_dilemma_in_the_matrix__arena", "collaborative_cooking__cramped", "coins"]
_ARCHITECTURES = ("baseline", "rim", "scoff")
_CUDA_OPTIONS = {
    "": ["budget=paper"],
    ", graphs": ["experiment=gpu"],
    ", compiled": ["experiment=gpu", "cuda.compile=true"],
}
_RATE = "steps/CPU-s"
_COLUMNS = "{:32} {:38} {:>10} {:12} {:16} {:>7} {:>7}"


class Row(NamedTuple):
    work: str
    substrate: str
    ours: float
    unit: str
    against: str = ""
    theirs: float | None = None

    def __str__(self) -> str:
        ours, theirs, ratio = (
            "" if value is None else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
            for value in (self.ours, self.theirs, self.theirs and self.ours / self.theirs)
        )
        cells = self.work, self.substrate, ours, self.unit, self.against, theirs, ratio
        return _COLUMNS.format(*cells).rstrip()


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Measures speed against Melting Pot's stock environment, BenchMARL and the "
        "machine's arithmetic limit, and the cost of whole commands. Run nothing else meanwhile."
    )
    parser.add_argument(
        "--substrates", nargs="+", metavar="NAME", help="default: all 49 for env, or a few"
    )
    usual = [part for part in PARTS if part not in ("cuda", "scale")]
    parser.add_argument("--parts", nargs="+", default=usual, choices=PARTS)
    parser.add_argument("--output", type=argparse.FileType("a"), help="append rows as JSON lines")
    arguments = parser.parse_args()
    with plain_errors():
        from onpolicy.envs.meltingpot.substrate import Substrate

        for name in arguments.substrates or []:
            Substrate(name)  # This refuses a misspelt name before any peer is installed.
        print(_COLUMNS.format("work", "substrate", "ours", "", "against", "theirs", "ratio"))
        for part in arguments.parts:
            for row in PARTS[part](arguments.substrates or []):
                print(row, flush=True)
                if arguments.output:
                    print(json.dumps(row._asdict()), file=arguments.output, flush=True)


def _envs(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.envs import comparisons

    for work, substrate, ours, against, theirs in comparisons(substrates):
        yield Row(work, substrate, ours, _RATE, against, theirs)


def _training(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.limit import limit_rate
    from onpolicy.bench.peers import peer_rate

    for substrate in substrates or _PAPERS + _FURTHER:
        work = ["experiment=reference_work", f"env.substrate={substrate}", "device=cpu"]
        alike = ["precision=fp32", "algo.chunk_length=64"]
        with two_cores():
            peer = "BenchMARL", peer_rate("benchmarl", compose([*work, "total_steps=1024"]))
            for name, own in (("training", []), ("training, fp32, chunks of 64", alike)):
                rate = command_rate([*work, *own, "total_steps=15872"])
                yield Row(name, substrate, rate, "steps/s", *peer)
        yield Row("arithmetic limit", substrate, 2 * limit_rate(compose(work)), "steps/s", *peer)


def _architectures(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.ours import training_rate

    for substrate in substrates or _PAPERS[1:2]:
        work = [f"env.substrate={substrate}", "total_steps=12288", *_ONE_CORE]
        configs = [compose([*work, f"arch={arch}"]) for arch in _ARCHITECTURES]
        # In turns, so that a machine whose speed drifts treats them alike.
        rounds = [[1e6 / training_rate(config) for config in configs] for _ in range(3)]
        baseline, *others = map(statistics.mean, zip(*rounds, strict=True))
        for arch, cost in zip(("rim", "scoff"), others, strict=True):
            yield Row(f"default {arch}", substrate, cost, "CPU-µs/step", "baseline", baseline)


def _kernels(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.kernels import kernel_costs

    for substrate, arch in itertools.product(substrates or _PAPERS[1:2], _ARCHITECTURES[:2]):
        config = compose([f"env.substrate={substrate}", f"arch={arch}", *_ONE_CORE])
        for name, without, usual in kernel_costs(config):
            yield Row(f"{arch} without {name}", substrate, without, "CPU-µs/step", "with it", usual)


def _avx2(substrates: Sequence[str]) -> Iterator[Row]:
    for substrate, arch in itertools.product(substrates or _PAPERS[1:2], _ARCHITECTURES):
        work = [f"env.substrate={substrate}", f"arch={arch}", "total_steps=12288", *_ONE_CORE]
        ours, usual = (1e6 / command_rate(work, variables) for variables in (AVX2_ONLY, {}))
        yield Row(f"{arch}, AVX2 alone", substrate, ours, "µs/step", "this processor", usual)


def _cores(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.kernels import update_seconds

    for substrate in substrates or _PAPERS[1:2]:
        work = [f"env.substrate={substrate}", "device=cpu", "total_steps=24576"]
        with two_cores() as cores:
            one = "1 core", command_rate([*work, *_ONE_CORE])
            yield Row("default, 2 cores", substrate, command_rate(work), "steps/s", *one)
            with busy_neighbour(cores[-1]):
                yield Row(
                    "the same, one of them busy", substrate, command_rate(work), "steps/s", *one
                )
        # Each rank repeats whatever does not shrink with its share of the envs.
        config = compose([*work, *_ONE_CORE])
        envs = config.env.num_envs
        whole, part = (update_seconds(config, share) for share in (envs, envs // 16))
        serial = (16 * part - whole) / 15 / whole
        yield Row("serial share of an update", substrate, 100 * serial, "%")
        yield Row("any cores, at best (estimate)", substrate, 1 / serial, "x 1 core")


def _host(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.kernels import host_work

    for substrate in substrates or _PAPERS[:1]:
        keys = [f"env.substrate={substrate}", "budget=paper", "kernels=off", *_ONE_CORE]
        operations, rate = host_work(compose(keys))
        yield Row("rim, budget=paper", substrate, operations, "ops/step")
        yield Row("the host's limit (estimate)", substrate, rate, "steps/s")


def _start(substrates: Sequence[str]) -> Iterator[Row]:
    yield Row("onpolicy-train --help", "", command_cost("--help")[0], "s")
    for substrate in substrates or _PAPERS[1:2]:
        game = f"env.substrate={substrate}"
        seconds = [
            command_cost(game, "total_steps=1", "videos=0", "evaluation.episodes=0")[0]
            for _ in ("cold", "warm")
        ][-1]
        yield Row("a whole run of one update", substrate, seconds, "s")


def _memory(substrates: Sequence[str]) -> Iterator[Row]:
    for substrate in substrates or _PAPERS[1:2]:
        _, peak = command_cost(f"env.substrate={substrate}", "total_steps=15000")
        yield Row("default run's peak memory", substrate, peak, "GB")


def _scale(substrates: Sequence[str]) -> Iterator[Row]:
    """Ten times the work, by envs and by steps."""
    for substrate in substrates or _PAPERS[1:2]:
        small, *large = (
            command_cost(f"env.substrate={substrate}", "arch=baseline", *size.split())
            for size in (
                "total_steps=15e3",
                "total_steps=15e4 env.num_envs=640",
                "total_steps=15e4",
            )
        )
        for work, costs in zip(("10x envs and steps", "10x steps"), large, strict=True):
            for ours, unit, theirs in zip(costs, ("s", "GB"), small, strict=True):
                yield Row(work, substrate, ours, unit, "15k steps", theirs)


def _cuda(substrates: Sequence[str]) -> Iterator[Row]:
    from onpolicy.bench.ours import gpu_rate

    works = substrates or _PAPERS[:1], _ARCHITECTURES, _CUDA_OPTIONS.items()
    for substrate, arch, (name, options) in itertools.product(*works):
        keys = [f"env.substrate={substrate}", f"arch={arch}", "device=cuda"]
        card, figures = gpu_rate(compose([*keys, *options]))
        for unit, value in figures.items():
            yield Row(f"{arch}{name}, {card}", substrate, value, unit)


PARTS = {
    "env": _envs,
    "train": _training,
    "arch": _architectures,
    "kernels": _kernels,
    "avx2": _avx2,
    "cores": _cores,
    "host": _host,
    "start": _start,
    "memory": _memory,
    "scale": _scale,
    "cuda": _cuda,
}
