"""Entry points. They import next to nothing, so that `--help` and mistyped keys answer at once."""

import signal
import sys
import tempfile
from collections.abc import Sequence

import hydra
from hydra.core.utils import env_override
from omegaconf import DictConfig

from synshield.cli import sweep
from synshield.cli.config import shown_as_used
from synshield.cli.errors import errors_in_brief
from synshield.cli.overrides import hydra_arguments, quoted, verbatim
from synshield.cli.task import run_task
from synshield.jobs import processes
from synshield.presets import CONFIG_DIR

FETCH_HELP = """\
synshield-fetch downloads the data, vectors and models that a job needs, and runs nothing.
Give it the settings of a synshield-train or synshield-attack command, sweeps included.
"""


def train(argv: Sequence[str] | None = None) -> None:
    _launch("train", "train", argv)


def attack(argv: Sequence[str] | None = None) -> None:
    _launch("attack", "attack", argv)


def fetch(argv: Sequence[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unseen = [quoted(f"hydra.{mode}.dir={scratch}", sweep=False) for mode in ("run", "sweep")]
        _launch("fetch", "attack", argv, [*unseen, verbatim("hydra.help.header", FETCH_HELP)])


def _launch(
    command: str, config_name: str, argv: Sequence[str] | None, fixed: Sequence[str] = ()
) -> None:
    """Run a command. Like a process, it either returns or raises SystemExit with a failure."""

    def job(config: DictConfig) -> float | None:
        return run_task(command, config)

    typed = sys.argv
    try:
        with errors_in_brief(), processes.launched() as is_rank_zero:
            if not is_rank_zero:
                return
            overrides, flags = hydra_arguments(typed[1:] if argv is None else argv)
            sys.argv = [typed[0], *overrides, *fixed, *flags]
            # Without this variable Hydra prints each error itself, and at length.
            with sweep.concluded(command), env_override({"HYDRA_FULL_ERROR": "1"}), shown_as_used():
                hydra.main(str(CONFIG_DIR), config_name, version_base="1.3")(job)()
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to carry on.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    finally:
        sys.argv = typed
