"""What a sweep checks and settles before its first job."""

import shutil
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from synshield.cli.config import plain
from synshield.cli.errors import errors_in_brief
from synshield.cli.sweep import STATUS_FOLDER, running_sweep
from synshield.errors import UserError
from synshield.jobs.processes import launched_world

BASIC_LAUNCHER = "hydra._internal.core_plugins.basic_launcher.BasicLauncher"


class SweepStart(Callback):
    """Checks a sweep's engines, and replaces those of their defaults that would be wrong here."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from synshield.cli.output import claimed_for_sweep

        with errors_in_brief():  # Hydra would turn an exception into a warning
            sweep, hydra = running_sweep.get(), config.hydra
            typed = {override.partition("=")[0] for override in hydra.overrides.hydra}
            if sweep.command == "fetch":
                OmegaConf.update(hydra, "launcher", {"_target_": BASIC_LAUNCHER}, merge=False)
            if launched_world() and hydra.launcher._target_ != BASIC_LAUNCHER:
                raise UserError(
                    "This command was started as several processes, which run each job together. "
                    "Leave out hydra/launcher, or start it once, without srun or torchrun."
                )
            if "optuna" in hydra.sweeper._target_:
                _prepare_search(config, typed)
            if "joblib" in hydra.launcher._target_ and "hydra.launcher.n_jobs" not in typed:
                _one_job_per_gpu(config)
            if hydra.runtime.choices.get("logger") == "wandb" and sweep.command != "fetch":
                sweep.wandb = plain(config.logger)
            folder = Path(hydra.sweep.dir).absolute()
            sweep.held.enter_context(claimed_for_sweep(folder, config))
            shutil.rmtree(folder / STATUS_FOLDER, ignore_errors=True)
            sweep.folder = folder


def _prepare_search(config: DictConfig, typed: set[str]) -> None:
    if config.split != "validation":
        raise UserError(
            "A search on the test split would flatter the settings that it picks. "
            "Add split=validation."
        )
    sweeper = config.hydra.sweeper
    if "hydra.sweeper.direction" not in typed:
        sweeper.direction = "maximize"
    if sweeper.sampler.get("seed", 0) is None:
        sweeper.sampler.seed = 0  # a second run then asks for the trials that are in the store


def _one_job_per_gpu(config: DictConfig) -> None:
    from synshield.jobs.devices import Devices

    if config.hydra.launcher.n_jobs == -1:
        config.hydra.launcher.n_jobs = Devices.described(plain(config.trainer)).room_for_jobs
