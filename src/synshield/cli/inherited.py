"""Settings that come from a checkpoint."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from synshield.cli.job import Job
from synshield.presets import inherited, preset


def inherit(job: Job, origin: dict[str, Any]) -> None:
    """Take a checkpoint's dataset and threat settings, except where the user gave their own."""
    brought, choices = dict(origin.get("settings", {})), dict(origin.get("choices", {}))
    job.synonyms_of_demo = choices.get("dataset") == "demo"
    # A dataset other than the default was chosen by the user, if only through an experiment.
    if "dataset" in job.explicit or job.choices.get("dataset") != "demo":
        brought.pop("dataset", None)
    elif "dataset" in brought:
        choices["dataset"], brought["dataset"] = _data_needed(
            job, choices["dataset"], brought["dataset"]
        )
    own = OmegaConf.create(job.settings)
    for group in ("dataset", "threat", "synonyms"):
        if group in job.explicit or group not in brought:
            continue
        merged = OmegaConf.create(inherited(group, brought[group]))
        for key in job.explicit:
            if key.startswith(f"{group}."):
                value = OmegaConf.select(own, key)
                OmegaConf.update(merged, key.removeprefix(f"{group}."), value, force_add=True)
        job.settings[group] = OmegaConf.to_container(merged)
        if group in choices:
            job.choices[group] = choices[group]


def _data_needed(job: Job, choice: str, dataset: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Adapt a checkpoint's dataset to a new test file, or to a training file that has gone."""
    test = job.settings["dataset"].get("test") if "dataset.test" in job.explicit else None
    names_a_split = choice == "hub" and not Path(str(test)).suffix
    if test and choice != "file" and not names_a_split:
        return "file", preset("dataset", "file")
    if choice == "file" and job.settings["split"] == "test":
        gone = not Path(dataset["train"]).exists()
        if test or (gone and dataset["test"]):
            return choice, dataset | {"train": None}
    return choice, dataset
