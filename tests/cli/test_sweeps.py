import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch
from commands import ATTACK, SMALL, TINY, examples_in, jobs_in
from joblib.externals.loky import get_reusable_executor
from omegaconf import OmegaConf

from synshield.attacks.gsa import GSA
from synshield.errors import UserError
from synshield.jobs.devices import Devices, worker_number


@pytest.fixture
def joblib():
    yield ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def test_a_killed_joblib_sweep_ends_as_an_unbroken_one(run, joblib, tmp_path):
    axes = ["model=cnn,lstm", "defense=normal,sem,atfl", "attack=fgpm,gsa,pwws"]
    sweep = ["-m", *joblib, *SMALL, "dataset.max_train=100", "samples=20", *axes]
    unbroken = run("attack", *sweep, f"store={tmp_path}/unbroken").folder
    assert [job["status"] for job in jobs_in(unbroken)] == ["done"] * 18
    assert sum(job["train_seconds"] is not None for job in jobs_in(unbroken)) == 6
    assert len(list(tmp_path.glob("unbroken/*/model.ckpt"))) == 6

    sweep.append(f"store={tmp_path}/store")
    with subprocess.Popen([*ATTACK, *sweep], start_new_session=True) as process:
        # Wait until some jobs are finished, and a model is half trained.
        while process.poll() is None and not (
            any(tmp_path.glob("store/results/*/end.json"))
            and any(tmp_path.glob("store/*/unfinished/round0.ckpt"))
        ):
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    finished = len(list(tmp_path.glob("store/results/*/end.json")))
    trained = len(list(tmp_path.glob("store/*/model.ckpt")))
    assert 0 < finished < 18

    resumed = run("attack", *sweep).folder
    assert sum(job["reused_texts"] == 20 for job in jobs_in(resumed)) >= finished
    assert sum(job["train_seconds"] is not None for job in jobs_in(resumed)) == 6 - trained
    for number in map(str, range(18)):
        assert examples_in(resumed / number) == examples_in(unbroken / number)


def test_a_failed_job_is_named_and_stops_no_other(run, monkeypatch, capsys):
    monkeypatch.setattr(GSA, "search", lambda *_: 1 / 0)
    sweep = run("attack", "-m", *TINY, "attack=gsa,fgpm", "samples=0,5", fails=True)
    jobs = jobs_in(sweep.folder)
    assert [job["status"] for job in jobs] == ["failed", "failed", "failed", "done"]
    assert jobs[1]["reason"] == "ZeroDivisionError: division by zero"
    assert (jobs[1]["axes"]["attack"], jobs[1]["axes"]["model"]) == ("gsa", "cnn")
    assert sweep.exit.splitlines() == [
        "Error: not every job gave a result (1 done, 3 failed).",
        "Failed #0 attack=gsa samples=0, #2 attack=fgpm samples=0",
        "  samples=0 must be a whole number of 1 or more, or all.",
        "Failed #1 attack=gsa samples=5",
        "  ZeroDivisionError: division by zero",
    ]
    assert capsys.readouterr().out.count("Traceback") == 1  # for the bug, and not the mistakes


def test_an_impossible_job_is_a_recorded_skip(run, capsys):
    Path("plain_victim.py").write_text("def predict(texts): return [[0.3, 0.7] for _ in texts]")
    victim = ["victim=function", "victim.target=plain_victim:predict", "dataset=demo"]
    classes = "victim.classes=[negative,positive]"
    sweep = run("attack", "-m", *victim, classes, "attack=fgpm,gsa", "samples=3")
    skipped, done = jobs_in(sweep.folder)
    assert (skipped["status"], done["status"]) == ("skipped", "done")
    assert "needs gradients" in skipped["reason"]
    assert skipped["axes"] == done["axes"] | {"attack": "fgpm"}
    assert "Skipped #0 attack=fgpm" in capsys.readouterr().out


def test_a_job_under_the_gate_keeps_its_result(run, checkpoint):
    settings = [f"checkpoint={checkpoint}", "attack=gsa", "samples=30", "fail_under=1,0"]
    sweep = run("attack", "-m", *settings, fails=True)
    assert [job["status"] for job in jobs_in(sweep.folder)] == ["done", "done"]
    assert "Failed #0 fail_under=1\n" in sweep.exit


def test_a_worker_that_dies_is_named(run, joblib):
    Path("dying_victim.py").write_text("import os\nos._exit(9)")
    victim = ["victim=function", "victim.target=dying_victim:predict", "dataset=demo"]
    message = run("attack", "-m", *joblib, *victim, "attack=gsa", fails=True).exit
    assert "Unfinished #0" in message
    assert "Run the same command again" in message


def test_optuna_maximises_validation_robustness_and_can_be_run_again(run):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "split=validation"]
    search += [
        *TINY,
        "trainer.max_epochs=1",
        "optimizer.batch_size=8",
        "defense=atfl",
        "attack=fgpm",
    ]
    search += ["defense.alpha=interval(0,1)", "defense.lam=interval(0,2)", "defense.k=range(1,4)"]
    first, second = (run("attack", *search).folder for _ in range(2))
    figures = [job["attacked_accuracy"] for job in jobs_in(first)]
    assert {job["data"]["split"] for job in jobs_in(first)} == {"validation"}
    best = OmegaConf.load(first / "optimization_results.yaml").best_value
    assert best == max(figures) > min(figures)
    assert all(job["reused_texts"] == job["n"] for job in jobs_in(second))


def test_jobs_that_share_a_machine_get_gpus_of_their_own(tmp_path, monkeypatch):
    workers = [worker_number.__wrapped__(tmp_path) for _ in range(3)]
    assert [worker for worker, _ in workers] == [0, 1, 2]
    workers[1][1].release()
    assert worker_number.__wrapped__(tmp_path)[0] == 1

    def described(devices, worker=0):
        return Devices.described(
            {"accelerator": "auto", "devices": devices, "num_nodes": 1}, worker
        )

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert [described(1, worker).device(0).index for worker in range(5)] == [0, 1, 2, 3, 0]
    pairs = [described(2, worker).trainer_arguments()["devices"] for worker in range(2)]
    assert pairs == [[0, 1], [2, 3]]
    assert [described(n).room_for_jobs for n in (1, 2, 3, "auto", [1, 3])] == [4, 2, 1, 1, 1]
    assert described([1, 3]).device(1) == torch.device("cuda", 3)
    with pytest.raises(UserError, match="this machine's 4 GPUs"):
        described(5)
