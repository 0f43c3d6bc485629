"""`synshield-attack transfer=FOLDER`: score other runs' adversarial texts on this job's model."""

import json
from pathlib import Path
from typing import Any

from synshield.attacks.attack import Attack
from synshield.cli.display import show_results
from synshield.cli.job import Job
from synshield.cli.record import model_record
from synshield.cli.victims import load_victim
from synshield.errors import UserError
from synshield.evaluation.transfer import transfer
from synshield.files import write_json
from synshield.records.verdicts import read_verdicts, write_verdicts

# These describe the texts, and so stay as the source run had them.
SOURCE_SETTINGS = (
    "dataset",
    "threat",
    "synonyms",
    "attack",
    "split",
    "samples",
    "sample_seed",
    "max_queries",
    "max_seconds",
)


def run(job: Job) -> dict[str, Any]:
    """Write one result per source run, in numbered subfolders if there are several."""
    if job.settings["fail_under"] is not None:
        raise UserError("transfer searches nothing, so it cannot pass fail_under. Leave one out.")
    sources = _attack_runs(Path(str(job.settings["transfer"])).expanduser())
    victim = load_victim(job, Attack())
    model = victim.model.to(job.device)
    for number, (folder, source) in enumerate(sources):
        verdicts = read_verdicts(folder / "examples.jsonl")
        results = transfer(model, verdicts, source["threat"], labelled=source["labelled"])
        record = model_record(job, "transfer", model)
        record["axes"] |= {axis: source["axes"][axis] for axis in ("dataset", "threat", "attack")}
        record["settings"] |= {key: source["settings"][key] for key in SOURCE_SETTINGS}
        metrics = results.metrics() | {
            "checkpoint": victim.checkpoint and str(victim.checkpoint),
            "train_seconds": victim.train_seconds,
            "data": source["data"],
            "source": {key: source[key] for key in ("axes", "model_key", "seed")},
            **record,
        }
        target = job.folder / str(number) if len(sources) > 1 else job.folder
        write_verdicts(target / "examples.jsonl", results.examples)
        write_json(target / "metrics.json", metrics)
        show_results(f"Texts from {folder}", results)
    return metrics


def _attack_runs(folder: Path) -> list[tuple[Path, dict[str, Any]]]:
    found = [
        (path.parent, json.loads(path.read_bytes()))
        for path in sorted(folder.rglob("metrics.json"))
        if path.with_name("examples.jsonl").exists()
    ]
    runs = [(path, metrics) for path, metrics in found if metrics.get("command") == "attack"]
    if not runs:
        raise UserError(
            f"transfer={folder} holds no attack results. Give the output folder of an attack or "
            "of a sweep, with its metrics.json and examples.jsonl."
        )
    return runs
