"""Taking an output folder over, so that the files of another job or sweep in it are kept.

Hydra would write `.hydra` before any code of ours can look, so that is switched off and done here.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from synshield.cli.config import typed_keys, typed_overrides
from synshield.errors import UserError
from synshield.files import write_text
from synshield.records.folder import EARLIER, METRICS, set_aside
from synshield.records.roles import Role, deciding, role_of

log = logging.getLogger(__name__)

CURVES = "metrics.csv"
JOB_FILES = (".hydra", CURVES, "hparams.yaml")
SWEEP_FILES = ("multirun.yaml", "optimization_results.yaml")
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError)


@contextmanager
def claimed_for_job(folder: Path, config: DictConfig) -> Iterator[None]:
    hydra, saved = HydraConfig.get(), folder / ".hydra"
    overrides = typed_overrides()
    written: Any = OmegaConf.to_container(config)
    resolved: Any = written
    with suppress(OmegaConfBaseException):  # the job will say so
        resolved = OmegaConf.to_container(config, resolve=True)
    with _locked(folder, "job"):
        same = False
        with suppress(*UNREADABLE):
            # Format 1 saved the interpolations, and not their values.
            same = deciding(_loaded(saved / "config.yaml")) in map(deciding, (resolved, written))
            same &= _deciding(_loaded(saved / "overrides.yaml")) == _deciding(overrides)
        earlier = set(folder.glob(f"{EARLIER}/*"))
        if not same and (saved.exists() or (folder / METRICS).exists()):
            _close_log()  # Hydra has opened it, and written nothing
            logs = [folder / f"{name}.log" for name in {"train", "attack", hydra.job.name}]
            written_logs = [path.name for path in logs if path.exists() and path.stat().st_size]
            set_aside(folder, [*JOB_FILES, *written_logs])
        write_text(saved / "hydra.yaml", OmegaConf.to_yaml(HydraConfig.instance().cfg))
        for name, content in (("config", resolved), ("overrides", overrides)):
            write_text(saved / f"{name}.yaml", yaml.safe_dump(content, sort_keys=False))
        try:
            yield
        except (UserError, OmegaConfBaseException):
            if not (same or (folder / METRICS).exists() or (folder / CURVES).exists()):
                shutil.rmtree(saved)
                for kept in set(folder.glob(f"{EARLIER}/*")) - earlier:
                    _put_back(kept, folder)
            raise


def _put_back(kept: Path, folder: Path) -> None:
    log.warning("This job was refused, so the earlier run's files are back in %s", folder)
    _close_log()
    (folder / f"{HydraConfig.get().job.name}.log").unlink(missing_ok=True)
    for path in list(kept.iterdir()):
        path.replace(folder / path.name)
    kept.rmdir()
    with suppress(OSError):  # it holds other runs
        kept.parent.rmdir()


def _close_log() -> None:
    """Let the log's file be moved. A closed handler opens it again."""
    for handler in logging.getLogger().handlers:
        if isinstance(handler, logging.FileHandler):
            handler.close()


@contextmanager
def claimed_for_sweep(folder: Path, config: DictConfig) -> Iterator[None]:
    def asked(sweep: Any) -> object:
        hydra = sweep.pop("hydra")
        return _deciding(hydra["overrides"]["task"]), hydra["sweeper"], hydra["job"]["name"]

    with _locked(folder, "sweep"):
        same_jobs = same_defaults = False
        with suppress(*UNREADABLE):
            old, new = _loaded(folder / SWEEP_FILES[0]), OmegaConf.to_container(config)
            same_jobs = asked(old) == asked(new)
            same_defaults = deciding(old) == deciding(new)  # type: ignore[arg-type]
        if (folder / SWEEP_FILES[0]).exists() and not (same_jobs and same_defaults):
            # Numbers may mean other jobs now. Folders that are named by their settings can stay.
            jobs = [] if same_jobs else [path.parent.name for path in folder.glob("*/.hydra")]
            set_aside(folder, [*SWEEP_FILES, *filter(str.isdigit, jobs)])
        yield


def _loaded(path: Path) -> Any:
    return yaml.safe_load(path.read_bytes())


def _deciding(overrides: Iterable[str]) -> set[str]:
    return {each for each in overrides if role_of(*typed_keys([each])) is not Role.OPERATION}


@contextmanager
def _locked(folder: Path, kind: str) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / f".{kind}.lock").acquire(blocking=False)
    except Timeout:
        key = "hydra.sweep.dir" if kind == "sweep" else "hydra.run.dir"
        raise UserError(
            f"Another {kind} is writing to {folder}. Wait for it, or give another {key}."
        ) from None
    with lock:
        yield
