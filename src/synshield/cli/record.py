"""What `metrics.json` says about the job itself, so that it can be repeated and compared."""

import json
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from synshield.cli.job import Job
from synshield.cli.ledger import Cell
from synshield.data.source import Examples
from synshield.files import atomic_path, digest
from synshield.models.classifier import Classifier
from synshield.records.verdicts import Verdict, write_verdicts

FORMAT = 1
LIBRARIES = (
    *("synshield", "torch", "pytorch-lightning", "transformers"),
    *("lemminflect", "wordfreq", "regex", "scipy", "numpy"),  # under the filters and the solver
)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}


def chosen_axes(choices: dict[str, str], trains: bool) -> dict[str, str | None]:
    """Return a job's axes, as far as they are known before it has a model."""
    axes = {group: choices.get(group) for group in ("dataset", "threat", "attack")}
    return axes | {group: choices.get(group) if trains else None for group in ("model", "defense")}


def job_record(job: Job, command: str, model: Classifier, examples: Examples) -> dict[str, Any]:
    split = job.settings["split"]
    fingerprint = digest(job.source.fingerprint(split), examples.rows)
    data = {"name": job.source.name, "split": split, "fingerprint": fingerprint}
    return model_record(job, command, model) | {"data": data}


def model_record(job: Job, command: str, model: Classifier) -> dict[str, Any]:
    """Describe all but the data. The model's side comes from the origin that it carries."""
    origin = model.origin
    trained = origin.get("settings", {})
    model_side = ("model", "defense", "optimizer", "trainer", "embeddings", "seed")
    settings = {key: value for key, value in job.settings.items() if key not in model_side}
    settings |= {key: trained[key] for key in model_side if key in trained}
    axes = chosen_axes(job.choices, trains=False)
    axes |= {group: origin.get("choices", {}).get(group) for group in ("model", "defense")}
    return {
        "format": FORMAT,
        "command": command,
        "status": "done",
        "axes": axes,
        "seed": trained.get("seed"),
        "model_key": origin.get("key"),
        "settings": settings,
        "versions": versions(),
    }


def write_result(
    folder: Path, metrics: dict[str, Any], verdicts: Sequence[Verdict] | None = None
) -> None:
    """Write a job's files, such that `metrics.json` never sits beside another run's examples."""
    examples, record = folder / "examples.jsonl", folder / "metrics.json"
    with atomic_path(record) as new_record:
        new_record.write_text(json.dumps(metrics, indent=1) + "\n")
        if verdicts is None:
            examples.unlink(missing_ok=True)
            return
        with atomic_path(examples) as new_examples:
            write_verdicts(new_examples, verdicts)
            record.unlink(missing_ok=True)  # only now, so that a full disk costs nothing old


def write_no_result(command: str, config: DictConfig, cell: Cell) -> None:
    """Record a cell that was skipped or has failed."""
    runtime = HydraConfig.get().runtime
    settings: Any = OmegaConf.to_container(config)  # unresolved, as that may be what failed
    trains = not (settings.get("checkpoint") or settings.get("victim"))
    record = {
        "format": FORMAT,
        "command": command,
        "status": cell.status,
        "reason": cell.reason,
        "axes": chosen_axes(dict(runtime.choices), trains),
        "seed": settings["seed"] if trains else None,
        "overrides": cell.overrides,
        "settings": settings,
    }
    write_result(Path(runtime.output_dir), record)
