"""Real DDP and sharded attacks, in processes that we start, torchrun starts, or submitit does."""

import csv
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch.distributed as dist
from commands import ATTACK, TINY, examples_in, jobs_in, same_weights, write_reviews

from synshield.data.module import LengthSampler
from synshield.jobs import processes

# One of each family: plain, encoder, adversarial loss, bounds, and two rounds of training.
FAMILIES = "defense=normal,sem,atfl,ibp,at"
SETTINGS = [*TINY, "trainer.accelerator=cpu", "optimizer.batch_size=8"]
SETTINGS += ["attack=fgpm", "split=validation"]

PREEMPTED = """
import os, pathlib, signal
import torch.distributed as dist
from synshield.defenses.defense import Defense

class Preempted(Defense):
    def step(self, model, batch, labels, progress):
        marker = pathlib.Path(__file__).with_name("preempted")
        if model.training and progress > 0.6 and dist.get_rank() == 0 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGTERM)  # in the order in which SLURM sends them
            os.kill(os.getpid(), signal.SIGUSR2)
        return super().step(model, batch, labels, progress)
"""


@pytest.mark.parametrize("texts", [2, 7, 64, 65])
@pytest.mark.parametrize("ranks", [1, 2])
def test_validation_counts_each_text_once_and_training_steps_pair_up(texts, ranks):
    lengths = np.random.default_rng(0).integers(1, 9, texts)
    for seed in (None, 0):
        samplers = [LengthSampler(lengths, 8, seed, rank, ranks) for rank in range(ranks)]
        batches = [list(sampler) for sampler in samplers]
        assert [len(sampler) for sampler in samplers] == [len(own) for own in batches]
        seen = sorted(index for own in batches for batch in own for index in batch)
        assert (seen if seed is None else sorted(set(seen))) == list(range(texts))
        assert seed is None or len({len(own) for own in batches}) == 1


def test_ddp_on_one_machine_and_on_two_nodes_trains_the_same_models(run, tmp_path):
    local = run("attack", "-m", *SETTINGS, "trainer.devices=2", FAMILIES).folder
    assert not dist.is_initialized()
    for number, job in enumerate(jobs_in(local)):
        assert job["shards"] == 2
        assert len({example["index"] for example in examples_in(local / str(number))}) == 105
        with (local / str(number) / "metrics.csv").open() as curves:
            rows = [row for row in csv.DictReader(curves) if row["validation/clean_accuracy"]]
        assert int(rows[-1]["step"]) < 30  # one process would take 50 steps or more
        assert float(rows[-1]["validation/clean_accuracy"]) == pytest.approx(job["clean_accuracy"])

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    job = [ATTACK[1], "-m", *SETTINGS, "trainer.num_nodes=2", FAMILIES, "store=other"]
    nodes = [subprocess.Popen([*torchrun, f"--node-rank={node}", *job]) for node in range(2)]
    assert [node.wait() for node in nodes] == [0, 0]
    (sweep,) = tmp_path.glob("multirun/*/*")
    assert len(jobs_in(sweep)) == 5
    for here, there in zip(jobs_in(local), jobs_in(sweep), strict=True):
        assert here["checkpoint"] != there["checkpoint"]
        assert same_weights(here["checkpoint"], there["checkpoint"])
        assert (there["shards"], there["outcomes"]) == (2, here["outcomes"])


def test_shards_give_the_verdicts_of_one_process(run, checkpoint, monkeypatch):
    shards, run_on_ranks = [], processes.run_on_ranks

    def watched(*arguments):
        shards.append(run_on_ranks(*arguments))
        return shards[-1]

    monkeypatch.setattr(processes, "run_on_ranks", watched)
    data = write_reviews(Path("many.csv"), count=300, copies=6)  # enough for two chunks
    settings = [f"checkpoint={checkpoint}", f"dataset.test={data}", "samples=all", "reuse=false"]
    sweep = run("attack", "-m", *settings, "shards=1,2", "attack=gsa,iga", "max_queries=40").folder
    assert all(shard.verdicts for pair in shards[2:] for shard in pair)
    assert [sum(len(shard.verdicts) for shard in each) for each in shards] == [1800] * 4
    assert examples_in(sweep / "2") == examples_in(sweep / "0")
    assert examples_in(sweep / "3") == examples_in(sweep / "1")


def test_submitit_requeues_a_preempted_job_of_two_tasks(run, tmp_path):
    (tmp_path / "mine/defense").mkdir(parents=True)
    (tmp_path / "mine/defense/preempted.yaml").write_text("_target_: preempting.Preempted")
    (tmp_path / "mine/preempting.py").write_text(PREEMPTED)
    launcher = ["hydra/launcher=submitit_local", "hydra.launcher.tasks_per_node=2"]
    own = ["--config-dir", "mine", "defense=preempted", "trainer.devices=2"]
    sweep = run("attack", "-m", *SETTINGS, *launcher, *own).folder
    (job,) = jobs_in(sweep)
    assert (job["status"], job["n"], job["shards"]) == ("done", 105, 2)
    assert (tmp_path / "mine/preempted").exists()
    assert "Resuming training" in (sweep / "0/attack.log").read_text()


def test_the_slurm_launcher_asks_for_a_task_per_device(run, capsys):
    shape = ["hydra/launcher=slurm", "trainer.devices=4", "trainer.num_nodes=3"]
    run("train", *shape, "--cfg", "all", "-p", "hydra.launcher.tasks_per_node", "--resolve")
    run("train", *shape, "--cfg", "all", "-p", "hydra.launcher.nodes", "--resolve")
    assert capsys.readouterr().out.split() == ["4", "3"]
