"""Bringing a `metrics.json` of format 1 up to date."""

from collections.abc import Sequence
from typing import Any

from synshield.files import digest
from synshield.records.record import FORMAT, Record
from synshield.records.roles import Role, flattened, with_role
from synshield.threat.filter_types import migrate_threat


def from_format_1(metrics: dict[str, Any]) -> dict[str, Any]:
    """Add `model`, as far as the settings tell it. They do not count the training texts."""
    if threat := metrics["settings"].get("threat"):
        metrics = metrics | {"settings": metrics["settings"] | {"threat": migrate_threat(threat)}}
    settings, key = flattened(metrics["settings"]), metrics.get("model_key")
    described = with_role(settings, Role.TRAINING, Role.VICTIM)
    names = [metrics.get("axes", {}).get(axis) for axis in ("model", "defense")]
    # A victim or a checkpoint can change under its name, which another accuracy gives away.
    model: dict[str, Any] = {
        "weights": digest(key or (names, described), metrics["clean_accuracy"])
    }
    # Otherwise the job's data need not be what the model was trained on.
    if metrics["command"] != "transfer" and not with_role(settings, Role.VICTIM):
        model["training"] = digest(names, described, with_role(settings, Role.INPUT))
        model["training_inputs"] = with_role(metrics["settings"], Role.INPUT)
    return metrics | {"model": model}


def aligned(records: Sequence[Record]) -> list[Record]:
    """Give each record of format 1 the `model` of a newer one that measured the same model."""

    def evidence(record: Record) -> object:
        name = record.model_key or digest(with_role(flattened(record.settings), Role.VICTIM))
        return name, record.data.fingerprint, record.clean_accuracy

    known = {evidence(record): record.model for record in records if record.format == FORMAT}
    return [
        record.model_copy(update={"model": known[evidence(record)]})
        if record.format != FORMAT and evidence(record) in known
        else record
        for record in records
    ]
