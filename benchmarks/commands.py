"""Time the commands as a user waits for them, and the same attack through the Python API.

    python benchmarks/commands.py dataset=ag_news

Each job runs twice and the second run counts, so that caches are warm. "Set-up" runs from the end
of the imports to the first batch of training or the first chunk of an attack.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from attack_cost import timed
from jobs import job_and_model

import synshield

# Imports all that a job will, runs the command, and stops when the work is about to begin.
UNTIL_WORK_STARTS = """
import os, sys, time
import synshield.cli.to_job, synshield.cli.output, synshield.jobs.run
from synshield.cli.main import {command} as run
from {module} import {owner}
def report(*_):
    print(time.perf_counter() - imported, flush=True)
    os._exit(0)
{owner}.{method} = report
imported = time.perf_counter()
run(sys.argv[1:])
"""
FIRST_WORK = {
    "train": ("synshield.training.fit", "DefendedClassifier", "training_step"),
    "attack": ("synshield.evaluation.evaluator", "Evaluator", "_judge"),
}


def second_run(*arguments: str | Path, succeeds: bool = True) -> tuple[float, str]:
    for _ in range(2):
        started = time.perf_counter()
        done = subprocess.run(arguments, capture_output=True, text=True, check=False)
        if succeeds and done.returncode:
            sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout


def set_up_seconds(command: str, keys: list[str]) -> float:
    module, owner, method = FIRST_WORK[command]
    script = UNTIL_WORK_STARTS.format(command=command, module=module, owner=owner, method=method)
    return float(second_run(sys.executable, "-c", script, *keys)[1].split()[-1])


def main() -> None:
    job, model = job_and_model(sys.argv[1:])
    sample, programs = job.sample(), Path(sys.executable).parent
    labels = [sample.classes[label] for label in sample.labels]
    attack, report = programs / "synshield-attack", programs / "synshield-report"
    with tempfile.TemporaryDirectory() as folder:
        keys = [*sys.argv[1:], f"hydra.run.dir={folder}/set-up"]
        pwws = [*sys.argv[1:], "attack=pwws", "reuse=false", f"hydra.run.dir={folder}/pwws"]
        seconds = {
            "--help": second_run(attack, "--help")[0],
            "a mistyped key": second_run(attack, "smaples=5", succeeds=False)[0],
            "set-up for training": set_up_seconds("train", [*keys, f"store={folder}/store"]),
            "set-up for an attack": set_up_seconds("attack", [*keys, "reuse=false"]),
            f"PWWS on {len(sample):,} texts, the whole command": second_run(attack, *pwws)[0],
            "the same by synshield.evaluate": timed(
                lambda: synshield.evaluate(model, sample.texts, labels, attack="pwws")
            )[0],
            "synshield-report on that run": second_run(report, f"{folder}/pwws")[0],
        }
    for name, value in seconds.items():
        print(f"{name}: {value:.2f} s")


if __name__ == "__main__":
    main()
