"""A result from Python, written as the commands write theirs."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synshield.data.classes import class_key
from synshield.errors import UserError
from synshield.evaluation.provenance import provenance
from synshield.files import digest
from synshield.models.classifier import Classifier
from synshield.records.folder import write_result
from synshield.records.record import DataInfo, Record
from synshield.records.verdicts import Verdict


def save_run(
    folder: Path,
    metrics: dict[str, Any],
    verdicts: Sequence[Verdict],
    attack: str,
    run: Mapping[str, Any],
    name: str | None,
) -> None:
    """Write a run's files. A result holds no model, which may since have changed or gone."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder, which need not exist yet.")
    described = Classifier([])  # type: ignore[abstract]  # it only carries the origin
    described.origin, settings = run.get("origin", {}), dict(run.get("settings", {}))
    known = run.get("weights")
    if name or not known:
        settings["victim"] = {"name": name or run.get("name") or folder.resolve().name}
    axes = {"dataset": None, "threat": metrics["threat"]["name"], "attack": attack}
    fields = provenance(described, axes, settings, verdicts)
    if known:
        fields["model"] = fields["model"].model_copy(update={"weights": known})
    labels = [class_key(verdict.label) for verdict in verdicts] if metrics["labelled"] else None
    data = DataInfo(split="test", fingerprint=digest([v.text for v in verdicts], labels))
    write_result(folder, Record(command="attack", data=data, **metrics, **fields), verdicts)
