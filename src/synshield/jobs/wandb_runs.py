"""Weights & Biases: a run for each job, and one that sums up each sweep."""

import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import wandb

from synshield.errors import UserError
from synshield.files import digest, write_text
from synshield.records.folder import EXAMPLES, METRICS, read_record
from synshield.records.verdicts import read_verdicts

EXAMPLES_LOGGED = 1_000
EXAMPLE_COLUMNS = ["index", "label", "new prediction", "swaps", "text", "adversarial", "queries"]


def sweep_group(settings: dict[str, Any], sweep_folder: Path | None) -> str | None:
    """Name a sweep by its folder, whose last two parts are by default its date and time."""
    if settings["group"] is not None:
        return str(settings["group"])
    return "/".join(sweep_folder.parts[1:][-2:]) if sweep_folder else None


@contextmanager
def opened_run(settings: dict[str, Any], folder: Path, **described: Any) -> Iterator[Any]:
    """Yield a run for a job. One that was stopped or requeued carries on in the same run.

    Any other gets a new id, since wandb refuses that of a deleted run.

    Args:
        settings: the `logger` section. Keys of the user's own go to `wandb.init`.
    """
    options = {key: value for key, value in settings.items() if key != "offline"} | described
    options |= {"mode": "offline"} if settings["offline"] else {"resume": "allow"}
    unfinished = folder / "wandb" / f"{digest(described.get('config'))}.id"
    try:
        run = _resumed_or_new(unfinished, dir=folder, **options)
    except (wandb.Error, TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"logger=wandb could not start: {cause}\n"
            "Check the logger.* keys and run `wandb login`, or set logger.offline=true."
        ) from error
    exit_code = 1
    try:
        yield run
        exit_code = 0
        unfinished.unlink(missing_ok=True)
    except Exception:
        unfinished.unlink(missing_ok=True)
        raise
    except SystemExit:  # how submitit ends a job that it has requeued
        with dispensable():
            run.mark_preempting()
        raise
    finally:
        _finish(run, exit_code)  # or a sweep's jobs would merge into one run


def _resumed_or_new(id_file: Path, **options: Any) -> Any:
    if id_file.exists():
        # The refusal of a deleted run reaches us only as a timeout, so any error counts.
        try:
            return wandb.init(id=id_file.read_text(encoding="utf-8"), **options)
        except (wandb.Error, ValueError) as error:
            warnings.warn(f"wandb cannot resume its run ({error}). Starting anew.", stacklevel=1)
    run = wandb.init(id=secrets.token_hex(10), **options)
    write_text(id_file, run.id)
    return run


@contextmanager
def dispensable() -> Iterator[None]:
    """Let the job go on without wandb's own process, which SLURM ends ahead of a requeue."""
    try:
        yield
    except Exception as error:  # the client raises several types, most of them private
        warnings.warn(f"wandb has failed ({error!r}). Results still go to disk.", stacklevel=1)


@dispensable()
def _finish(run: Any, exit_code: int) -> None:
    try:
        run.finish(exit_code)
    except Exception:
        wandb.teardown()  # the next run then starts a new process
        raise


@dispensable()
def log_result(run: Any, folder: Path) -> None:
    if not (folder / METRICS).exists():  # a transfer of many runs has subfolders
        return
    record = read_record(folder)
    # A checkpoint brings the model's side of the axes only once it is loaded.
    run.config.update(record.axes | {"seed": record.seed}, allow_val_change=True)
    metrics = record.model_dump(exclude_unset=True)
    run.summary.update({k: v for k, v in metrics.items() if isinstance(v, int | float | str)})
    if not (folder / EXAMPLES).exists():
        return
    rows = [
        [
            *(verdict.index, verdict.label, verdict.adversarial_prediction),
            ", ".join(f"{swap.old} → {swap.new}" for swap in verdict.swaps),
            *(verdict.text, verdict.adversarial, verdict.queries),
        ]
        for verdict in read_verdicts(folder / EXAMPLES)
        if verdict.outcome == "broken"
    ]
    run.log({"adversarial_examples": wandb.Table(EXAMPLE_COLUMNS, rows[:EXAMPLES_LOGGED])})


@dispensable()
def log_outcome(run: Any, **outcome: str) -> None:
    run.summary.update(outcome)


def curve_logger() -> Any:
    """Return a Lightning logger that writes to the open run."""
    from pytorch_lightning.loggers import WandbLogger

    class CurveLogger(WandbLogger):
        log_metrics = dispensable()(WandbLogger.log_metrics)

    for curves in ("batch/*", "train/*", "validation/*"):
        wandb.define_metric(curves, step_metric="trainer/global_step")
    return CurveLogger(experiment=wandb.run)


def log_sweep(settings: dict[str, Any], folder: Path) -> None:
    """Write the sweep's report, and log its tables and plots in a run of their own."""
    from synshield.report.build import write_report

    report = write_report(folder)
    described = {"name": "summary", "job_type": "summary", "group": sweep_group(settings, folder)}
    with opened_run(settings, folder, **described) as run:
        items = {}
        for table in report.tables:
            columns, rows = table.plain()
            items[f"tables/{table.name}"] = wandb.Table(columns, rows, allow_mixed_types=True)
        for plot in report.plots:
            items[f"plots/{plot.name}"] = wandb.Image(str(plot.path), caption=plot.title)
        run.log(items)
