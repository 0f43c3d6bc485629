"""Summing a sweep up, in the process that launches it."""

import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synshield.cli.ledger import Cell, Ledger

log = logging.getLogger(__name__)


@dataclass
class Sweep:
    command: str
    folder: Path | None = None  # known once Hydra starts a sweep
    wandb: dict[str, Any] | None = None


running_sweep: ContextVar[Sweep] = ContextVar("sweep")


@contextmanager
def concluded(command: str) -> Iterator[None]:
    """If the block runs a sweep, sum it up afterwards, and exit non-zero if any cell failed."""
    token = running_sweep.set(sweep := Sweep(command))
    crash = None
    try:
        yield
    except Exception as error:
        # A launcher gives up when a job's process dies, and Optuna when every trial has failed.
        cells = Ledger(sweep.folder).cells() if sweep.folder else []
        hopeless = cells and all(cell.status in ("failed", "skipped") for cell in cells)
        if not (hopeless or _process_died(error)):
            raise
        crash = error
    finally:
        running_sweep.reset(token)
    if sweep.folder:
        _conclude(sweep, sweep.folder, crash)


def _process_died(error: Exception) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "UncompletedJobError"


def _conclude(sweep: Sweep, folder: Path, crash: Exception | None) -> None:
    cells = Ledger(folder).cells()
    counts = Counter(cell.status for cell in cells)
    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    for line in _named(cells, "skipped"):
        log.info("%s", line)
    if counts["done"] and sweep.command != "fetch":
        log.info("Jobs: %s. For tables and plots, run synshield-report on %s", tally, folder)
        if sweep.wandb:
            from synshield.cli.dashboard import log_sweep

            log_sweep(sweep.wandb, folder)
    problems = _named(cells, "failed", "unfinished")
    if crash and _process_died(crash):
        cause = str(crash).strip().partition("\n")[0]
        problems.append(f"The launcher gave up: {cause}\nRun the same command again to carry on.")
    if problems or crash:
        sys.exit(
            "\n".join([f"Error: not every job gave a result ({tally or 'none ran'}).", *problems])
        )


def _named(cells: list[Cell], *statuses: str) -> list[str]:
    """Give each reason once, after its cells. A cell is named by the settings that vary."""
    uses = Counter(override for cell in cells for override in cell.overrides)
    names = defaultdict(list)
    for cell in cells:
        if cell.status in statuses:
            own = [override for override in cell.overrides if uses[override] < len(cells)]
            names[cell.status, cell.reason].append(" ".join([f"#{cell.number}", *own]))
    return [
        f"{status.capitalize()} {', '.join(named)}" + (f"\n  {reason}" if reason else "")
        for (status, reason), named in names.items()
    ]
