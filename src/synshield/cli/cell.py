"""Run one job, alone or as a cell of a sweep."""

import importlib
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from synshield.cli import team
from synshield.cli.config import tuned
from synshield.cli.ledger import Cell, Ledger
from synshield.cli.mistakes import explained, mistakes_in_brief
from synshield.errors import GateError, ImpossibleError

log = logging.getLogger(__name__)


def run_cell(command: str, config: DictConfig) -> float | None:
    """Return the accuracy that a search maximises, or None if the cell gave no result."""
    with team.launched() as leads:  # submitit starts each of a job's tasks here
        if not leads:
            return None
        if HydraConfig.get().mode is RunMode.MULTIRUN:
            return _in_sweep(command, config)
        with mistakes_in_brief():
            return _score(_metrics(command, config))


def _metrics(command: str, config: DictConfig) -> dict[str, Any]:
    from synshield.cli.job import Job
    from synshield.cli.tracking import tracked

    job = Job.from_hydra(tuned(config, HydraConfig.get().runtime))
    run = importlib.import_module(f"synshield.cli.{command}_job").run
    if command == "fetch":
        return run(job)
    with tracked(job, command):
        return run(job)


def _score(metrics: dict[str, Any]) -> float:
    return metrics.get("attacked_accuracy", metrics.get("clean_accuracy", 0.0))


def _in_sweep(command: str, config: DictConfig) -> float | None:
    hydra = HydraConfig.get()
    ledger = Ledger(Path(hydra.runtime.cwd, hydra.sweep.dir))
    cell = Cell(hydra.job.num, list(hydra.overrides.task))
    ledger.note(cell)
    score = None
    try:
        score = _score(_metrics(command, config))
        cell.status = "done"
    except GateError as error:  # its results are whole, and stay
        cell.status, cell.reason = "failed", str(error)
    except Exception as error:
        from synshield.cli.record import write_no_result

        mistake = explained(error)
        cell.status = "skipped" if isinstance(error, ImpossibleError) else "failed"
        cell.reason = mistake or f"{type(error).__name__}: {error}"
        log.warning("#%d %s: %s", cell.number, cell.status, cell.reason, exc_info=not mistake)
        with suppress(OSError):  # the disk may be what failed
            write_no_result(command, config, cell)
    ledger.note(cell)
    return score
