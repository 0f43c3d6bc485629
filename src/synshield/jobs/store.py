"""Trained models and attack results, each filed under a key of everything that decides it."""

import json
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from synshield.files import write_json
from synshield.models.classifier import Classifier
from synshield.records.damage import DamagedError, reading

log = logging.getLogger(__name__)


def stored_model(
    store: Path, key: str, train: Callable[[Path], Classifier]
) -> tuple[Path, float | None]:
    """Return the checkpoint filed under `key`, and the seconds spent training it, if any were.

    Jobs that want the same model wait for the one that trains it. The checkpoint appears whole or
    not at all.

    Args:
        train: trains the model. It may keep `*.ckpt` files for resuming in the folder it is given.
    """
    folder = store / key
    checkpoint, work = folder / "model.ckpt", folder / "unfinished"
    if not checkpoint.exists():
        with _alone_in(folder):
            if not checkpoint.exists():
                started = time.monotonic() - _start_clock(work)
                train(work).save(checkpoint)
                shutil.rmtree(work, ignore_errors=True)
                return checkpoint, time.monotonic() - started
    log.info("Reusing the model in %s", folder)
    return checkpoint, None


@contextmanager
def verdicts_folder(store: Path, key: str) -> Iterator[Path]:
    """Yield the folder for one attack's verdicts, once no other job is making them."""
    folder = store / "results" / key
    with _alone_in(folder):
        yield folder


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Lock a folder. The operating system frees the lock of a job that dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for the job that is working on %s", folder)
        lock.acquire()
    try:
        for leftover in folder.rglob(".*.partial"):  # of a job that was killed while writing
            leftover.unlink()
        yield
    finally:
        lock.release()


def _start_clock(work: Path) -> float:
    """Return the seconds that stopped runs spent on the progress that they saved."""
    clock, seconds = work / "clock.json", 0.0
    saves = [path.stat().st_mtime for path in work.glob("*.ckpt")]
    if saves:
        with suppress(DamagedError), reading(clock):  # only the count of seconds is lost
            seconds = json.loads(clock.read_bytes()) + max(0.0, max(saves) - clock.stat().st_mtime)
    write_json(clock, seconds)
    return seconds
