"""`synshield-attack transfer=FOLDER`: score other runs' adversarial texts on this job's model."""

from pathlib import Path

from synshield.attacks.attack import Attack
from synshield.errors import UserError
from synshield.evaluation.provenance import provenance
from synshield.evaluation.transfer import transfer
from synshield.jobs.display import show_results
from synshield.jobs.job import Job
from synshield.jobs.victim import load_victim
from synshield.records.folder import (
    EARLIER,
    EXAMPLES,
    METRICS,
    read_examples,
    read_record,
    set_aside,
    write_result,
)
from synshield.records.record import Record, SourceInfo
from synshield.records.roles import Role, with_role
from synshield.records.verdicts import Verdict

# These describe the texts, and so stay as the source run had them.
SOURCE_ROLES = (Role.INPUT, Role.SAMPLE, Role.METHOD, Role.CONDITION)


def run(job: Job) -> Record:
    """Write one result per source run, in numbered subfolders if there are several."""
    if job["fail_under"] is not None:
        raise UserError("transfer searches nothing, so it cannot pass fail_under. Leave one out.")
    sources = _attack_runs(Path(str(job["transfer"])).expanduser())
    victim = load_victim(job, Attack())
    model = victim.model.to(job.device)
    if len(sources) > 1:
        set_aside(job.folder)  # the result of a time when there was one source
    for number, (folder, source, verdicts) in enumerate(sources):
        results = transfer(model, verdicts, source.threat, labelled=source.labelled)
        settings = job.settings | with_role(source.settings, *SOURCE_ROLES)
        settings["transfer"] = job["transfer"]
        record = Record(
            command="transfer",
            data=source.data,
            source=SourceInfo(
                axes=source.axes,
                model_key=source.model_key,
                seed=source.seed,
                weights=source.model.weights,
            ),
            **results.metrics(),
            **victim.files_and_time(),
            **provenance(model, source.axes, settings, results.examples),
        )
        output = job.folder / str(number) if len(sources) > 1 else job.folder
        write_result(output, record, results.examples)
        show_results(f"Texts from {folder}", results)
    return record


def _attack_runs(root: Path) -> list[tuple[Path, Record, list[Verdict]]]:
    """Read every attack under a folder. Of one that was set aside and repeated, take the repeat."""
    runs: list[tuple[Path, Record, list[Verdict]]] = []
    folders = [path.parent for path in root.rglob(METRICS) if path.with_name(EXAMPLES).exists()]
    for is_earlier, folder in sorted((EARLIER in f.relative_to(root).parts, f) for f in folders):
        record = read_record(folder)
        if not (isinstance(record, Record) and record.command == "attack"):
            continue
        if not (is_earlier and any(record.repeats(other) for _, other, _ in runs)):
            runs.append((folder, record, read_examples(folder, record)))
    if not runs:
        raise UserError(
            f"transfer={root} holds no attack results. Give the output folder of an attack or "
            f"of a sweep, with its {METRICS} and {EXAMPLES}."
        )
    return runs
