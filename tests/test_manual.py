"""Follows the manual as a reader would, page after page in one folder, but with short runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST = ["README", "tutorial", "evaluation"]  # Other pages use the runs and files of these.
# These install something, never end, or need a cluster or a GPU. `make` has tests of its own.
NOT_RUN = r"^(make (?!train)|pip |source |tensorboard |.*(launcher=slurm|runner=coin|=gpu))"
SHORT_RUNS = """
set -e
make() { onpolicy-train; }
onpolicy-train() {
    short="total_steps=2048 env.num_envs=16 evaluation.episodes=2"
    case "$*" in
        *resume=*total_steps*) short="total_steps=4096" ;;
        *resume=*) short="" ;;
        *experiment=imrl*) short="total_steps=2000 trials=2" ;;
        *n_trials*) short="$short env.frame_cap=32 hydra.sweeper.n_trials=2" ;;
        *simple_spread* | *pettingzoo* | *=leader* | *=dilemma*) ;;
        *) short="$short env.frame_cap=32" ;;
    esac
    command onpolicy-train "$@" $short
}
onpolicy-eval() { command onpolicy-eval "$@" episodes=2 frame_cap=32; }
onpolicy-paper() { command onpolicy-paper "$@" --seeds 1 total_steps=2048; }
torchrun() { command torchrun "$@" experiment=debug; }
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_every_picture_is_shown():
    linked = set()
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text(encoding="utf-8")):
            path, _, anchor = link.partition("#")
            linked.add(target := (page.parent / path if path else page).resolve())
            assert target.exists(), (page.name, link)
            assert not anchor or anchor in anchors(target), (page.name, link)
    assert {picture.resolve() for picture in ROOT.glob("docs/pictures/*")} <= linked


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    for name in ("examples", "runs/pretrained", "runs/published"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(ROOT / name)
    experiment = folder / "myconf/experiment/big_lstm.yaml"
    experiment.parent.mkdir(parents=True)
    experiment.write_text(blocks(ROOT / "docs/configuration.md", "yaml")[0])
    return folder


@pytest.mark.slow
def test_the_commands_work(folder):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    failures = []
    for page in sorted(PAGES, key=lambda page: [*FIRST, page.stem].index(page.stem)):
        lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
        script = "\n".join([SHORT_RUNS, *(x for x in lines if not re.match(NOT_RUN, x))])
        done = subprocess.run(
            ["bash", "-c", script], cwd=folder, env=os.environ | path, capture_output=True
        )
        failures += [f"{page.name}: {done.stderr.decode()[-1000:]}"] * (done.returncode != 0)
    assert not failures, "\n\n".join(failures)
