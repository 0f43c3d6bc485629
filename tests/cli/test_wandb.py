"""The real wandb client, offline, and what it wrote."""

import json
import struct
from collections import defaultdict

import pytest
from commands import TINY, examples_in, jobs_in

from synshield.evaluation.evaluator import Evaluator
from synshield.training.module import DefendedClassifier

BLOCK, HEADER = 32_768, 7  # of the LevelDB log format, in which wandb keeps its records
WANDB = ["logger=wandb", "logger.offline=true"]


@pytest.fixture(autouse=True)
def _own_wandb_folders(tmp_path, monkeypatch):
    import wandb

    for name in ("CACHE", "CONFIG", "DATA", "ARTIFACT"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "wandb_home"))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")
    yield
    wandb.teardown()


def records(path):
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pending = path.read_bytes(), HEADER, b""
    while at + HEADER <= len(data):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, size, kind = struct.unpack_from("<IHB", data, at)
        pending += data[at + HEADER : at + HEADER + size]
        at += HEADER + size
        if kind in (1, 4):  # a whole record, or the last part of one
            yield Record.FromString(pending)
            pending = b""


class Written:
    def __init__(self, folder):
        self.files = folder / "files"
        self.config, self.summary, self.history = {}, {}, defaultdict(list)
        for record in records(next(folder.glob("run-*.wandb"))):
            if record.HasField("run"):
                self.run = record.run
            if record.HasField("exit"):
                self.exit_code = record.exit.exit_code
            self.config |= self._values([*record.run.config.update, *record.config.update])
            self.summary |= self._values(record.summary.update)
            for key, value in self._values(record.history.item).items():
                self.history[key].append(value)

    @staticmethod
    def _values(items):
        return {
            item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items
        }

    def table(self, pattern):
        (path,) = self.files.glob(f"media/table/{pattern}")
        table = json.loads(path.read_text())
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def runs_in(folder):
    return [Written(path) for path in sorted(folder.glob("wandb/offline-run-*"))]


def test_a_sweep_has_a_run_for_each_job_and_a_summary(run):
    settings = [*TINY, "defense=atfl", "+trainer.log_every_n_steps=5", "attack=gsa", "samples=60"]
    sweep = run(
        "attack", "-m", *WANDB, *settings, "defense.alpha=1", "defense.lam=0.1,0.5,1e39", fails=True
    ).folder
    (first,), (second,), (failed,), (summary,) = (runs_in(sweep / n) for n in ("0", "1", "2", ""))
    everyone = [first, second, failed, summary]
    assert len({written.run.run_id for written in everyone}) == 4
    assert {written.run.run_group for written in everyone} == {f"{sweep.parent.name}/{sweep.name}"}
    assert [written.exit_code for written in everyone] == [0, 0, 1, 0]
    assert failed.summary["status"] == "failed"

    jobs = jobs_in(sweep)
    assert jobs[1]["axes"].items() <= second.config.items()
    assert second.config["settings"]["defense"]["lam"] == 0.5
    assert second.summary["attacked_accuracy"] == jobs[1]["attacked_accuracy"]
    for stage in ("batch", "train", "validation"):
        for figure in ("clean_loss", "clean_accuracy", "adversarial_loss", "adversarial_accuracy"):
            assert len(first.history[f"{stage}/{figure}"]) == 2

    flips = [example["adversarial"] for example in examples_in(sweep / "1") if example["swaps"]]
    assert flips
    assert [row["adversarial"] for row in second.table("adversarial_examples*")] == flips
    shown = [row["gsa"] for row in summary.table("tables/attacks*")]
    assert shown == pytest.approx([job["attacked_accuracy"] for job in jobs[:2]], abs=1e-4)
    assert list(summary.files.glob("media/images/plots/*.png"))


@pytest.fixture
def attempt(run, checkpoint, monkeypatch):
    """Run one job in a fixed folder, against a server that refuses the ids of deleted runs."""
    import wandb

    def attempt(stopped=False, deleted=()):
        ids = []

        def init(**options):
            if options["id"] in deleted:
                raise wandb.errors.CommError("Run initialization has timed out after 90.0 sec.")
            ids.append(options["id"])
            return real_init(**options)

        def stop(*_):
            raise KeyboardInterrupt

        real_init = wandb.init
        settings = [f"checkpoint={checkpoint}", "attack=fgpm", "samples=5", "hydra.run.dir=fixed"]
        with monkeypatch.context() as patch:
            patch.setattr(wandb, "init", init)
            if stopped:
                patch.setattr(Evaluator, "sum_up", stop)
            run("attack", *WANDB, *settings, fails=stopped)
        return ids.pop()

    return attempt


def test_a_stopped_job_keeps_its_id_and_a_finished_one_does_not(attempt, tmp_path):
    first = attempt(stopped=True)
    assert attempt() == first
    assert attempt() != first  # offline, nothing tells whether the first has been deleted
    assert "cnn" in [written.config["model"] for written in runs_in(tmp_path / "fixed")]


def test_a_job_logs_again_after_its_run_was_deleted(attempt):
    first = attempt(stopped=True)
    with pytest.warns(UserWarning, match="cannot resume"):
        second = attempt(stopped=True, deleted=[first])
    assert attempt(deleted=[first]) == second != first


def test_a_job_outlives_wandbs_own_process(run, monkeypatch):
    import wandb

    def end_service(_):
        service = wandb.setup().assert_service()._proc._process
        service.terminate()
        service.wait()

    monkeypatch.setattr(DefendedClassifier, "on_train_start", end_service)
    with pytest.warns(UserWarning, match="wandb has failed"):
        sweep = run("train", "-m", *WANDB, *TINY).folder
    assert jobs_in(sweep)[0]["status"] == "done"
    assert [written.exit_code for written in runs_in(sweep)] == [0]


def test_wandb_is_not_started_unless_asked_for(run, tmp_path, monkeypatch):
    monkeypatch.setattr("wandb.init", lambda **_: pytest.fail("wandb was started"))
    sweep = run("train", "-m", *TINY).folder
    assert "validation/clean_accuracy" in (sweep / "0/metrics.csv").read_text()
    assert not list(tmp_path.rglob("wandb"))
