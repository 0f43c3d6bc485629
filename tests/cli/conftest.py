import itertools
import logging
import sys
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from commands import TINY, examples_in, metrics_in

from synshield.cli import main
from synshield.vectors import download


class Run(NamedTuple):
    folder: object
    exit: object  # None, or what the command exited with: a message or a number

    @property
    def metrics(self):
        return metrics_in(self.folder)

    @property
    def examples(self):
        return examples_in(self.folder)


@contextmanager
def _logging_restored():
    """Hydra points the root logger at this test's streams."""
    root, own = logging.getLogger(), logging.getLogger("synshield")
    handlers, levels = root.handlers[:], (root.level, own.level)
    try:
        yield
    finally:
        root.handlers[:] = handlers
        root.setLevel(levels[0])
        own.setLevel(levels[1])


def _run(command, folder, arguments, fails=False):
    folders = [f"hydra.run.dir={folder}", f"hydra.sweep.dir={folder}"]
    try:
        with _logging_restored():
            getattr(main, command)([*folders, *map(str, arguments)])
    except SystemExit as error:
        assert bool(error.code) == fails, error.code
        return Run(folder, error.code)
    assert not fails, "the command should have failed"
    return Run(folder, None)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder, with new output each time."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    for name in ("GLOVE", "COUNTER_FITTED"):  # so that no default reaches for the network
        monkeypatch.setattr(download, name, None)
    numbers = itertools.count()

    def run(command, *arguments, fails=False):
        return _run(command, tmp_path / f"out{next(numbers)}", arguments, fails)

    return run


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return _run("train", folder, [*TINY, f"store={folder}"]).metrics["checkpoint"]
