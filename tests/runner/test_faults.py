"""Whatever befalls a run, it ends as an undisturbed one does, and leaves nothing behind."""

import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
import torch

from onpolicy.errors import UserError
from onpolicy.scripts.common import compose
from tests.helpers import SMALL_GAME, TRAIN, read_rows, run_command, train

WORK = [*SMALL_GAME, "arch=baseline", "env.backend=dmlab2d", "env.workers=1", "total_steps=1600"]
WORK += ["env.frame_cap=150"]  # On dmlab2d, starting an episode takes longer than playing it.


def outcome(folder):
    rows = read_rows(folder / "metrics.jsonl")
    return (
        read_rows(folder / "episodes.jsonl"),
        [{key: value for key, value in row.items() if not key.startswith("time/")} for row in rows],
        [w.tolist() for w in torch.load(folder / "checkpoint.pt")["learner"]["weights"].values()],
    )


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    train(compose([*WORK, f"run_dir={folder}"]))
    return outcome(folder)


def logged(folder):
    log = folder / "metrics.jsonl"
    return log.read_text().count("\n") if log.exists() else 0


def wait_for(process, condition):
    while not condition():
        assert process.poll() is None
        time.sleep(0.0005)


def shared_memory(processes):
    """Only what these map: other tests use the same folder meanwhile."""
    paths = {Path(region.path) for process in processes for region in process.memory_maps()}
    return {path for path in paths if path.is_relative_to("/dev/shm")}


@contextlib.contextmanager
def training(folder, *arguments, rows):
    """The command, once it has logged so many rows. It and its children must then end."""
    command = [*TRAIN, *arguments, *WORK, f"run_dir={folder}"]
    with subprocess.Popen(command, cwd=folder.parent, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(process, lambda: logged(folder) >= rows)
            children = psutil.Process(process.pid).children(recursive=True)
            shared = shared_memory([psutil.Process(process.pid), *children])
            yield process
            process.errors = process.communicate(timeout=200)[1]
        finally:
            process.kill()
    _, alive = psutil.wait_procs(children, timeout=5)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    assert shared
    assert not any(path.exists() for path in shared)


@pytest.mark.slow
def test_sigkill_at_twenty_random_moments(tmp_path, undisturbed):
    folder, dice, mid_save = tmp_path / "run", random.Random(0), 0
    partial = folder / ".checkpoint.pt.partial"
    for kill in range(20):
        with training(folder, "checkpoint_seconds=0", rows=logged(folder) + 1) as process:
            if kill % 2:
                wait_for(process, partial.exists)
            else:
                time.sleep(dice.uniform(0, 0.05))
            process.kill()
        mid_save += partial.exists()
    assert mid_save >= 3
    train(compose([*WORK, f"run_dir={folder}"]))
    assert outcome(folder) == undisturbed


def test_sigterm_and_ctrl_c_save_and_a_second_process_is_refused(tmp_path, undisturbed):
    folder = tmp_path / "run"
    for number, rows in ((signal.SIGTERM, 3), (signal.SIGINT, 20)):
        with training(folder, rows=rows) as process:
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(UserError, match="Another process is training"):
                train(compose([*WORK, f"run_dir={folder}"]))
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
        assert process.returncode == 128 + number
        assert "Traceback" not in process.errors
        assert torch.load(folder / "checkpoint.pt")["learner"]["updates"] == logged(folder) >= rows
    train(compose([*WORK, f"run_dir={folder}"]))
    assert outcome(folder) == undisturbed


@pytest.mark.slow
def test_a_submitit_timeout_saves_and_the_job_goes_on(tmp_path, undisturbed):
    """The job gets the signal with which SLURM, and submitit's local mode, announce a timeout."""
    folder = tmp_path / "run"
    with training(folder, "-m", "hydra/launcher=submitit_local", rows=5) as process:
        family = psutil.Process(process.pid).children(recursive=True)
        (job,) = (p for p in family if p.cmdline()[2:4] == ["-m", "submitit.core._submit"])
        job.send_signal(signal.SIGUSR2)
    assert process.returncode == 0, process.errors
    printed = "".join(log.read_text() for log in tmp_path.glob("runs/.sweeps/*/.submitit/*/*.out"))
    assert printed.count("Saved at env step") == printed.count("Resuming") == 1
    assert outcome(folder) == undisturbed


def test_a_killed_worker_changes_nothing(tmp_path, undisturbed):
    with training(tmp_path / "run", rows=20) as process:  # By then, episodes have ended.
        assert read_rows(tmp_path / "run" / "episodes.jsonl")
        children = psutil.Process(process.pid).children()
        (worker,) = (child for child in children if "resource_tracker" not in str(child.cmdline()))
        worker.kill()
    assert "Another takes over" in process.errors
    assert outcome(tmp_path / "run") == undisturbed


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="nothing here acts as a full disk")
def test_a_full_disk_stops_the_run_and_the_last_checkpoint_stays(tmp_path, undisturbed):
    folder = tmp_path / "run"
    with training(folder, rows=5) as process:
        (folder / ".checkpoint.pt.partial").symlink_to("/dev/full")
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 1
    assert process.errors.endswith("checkpoint.pt: No space left on device.\n")
    assert torch.load(folder / "checkpoint.pt")["learner"]["updates"] == 0
    assert run_command(*WORK, f"run_dir={folder}").returncode == 0
    assert outcome(folder) == undisturbed
