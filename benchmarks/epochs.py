"""Time a training epoch of each defense beside a normal one.

python benchmarks/epochs.py ibp,atfl dataset=ag_news dataset.max_train=10000

Each defense trains with its own recipe. Where that changes the model or the batch size, normal
training is timed with those settings as well. Loading and validation are not timed.
"""

import argparse
import time
from pathlib import Path
from typing import Any

from jobs import composed_job
from pytorch_lightning import Callback

from synshield.defenses.defense import Defense
from synshield.jobs.job import Job
from synshield.presets import build, factory
from synshield.training.fit import Training
from synshield.training.module import Optimization
from synshield.vectors.reading import load_vectors

SHAPE_KEYS = ("widths", "filters", "layers", "units", "embedding_size", "name")


class Stopwatch(Callback):
    def __init__(self) -> None:
        self.epochs: list[float] = []

    def on_train_epoch_start(self, *_: Any) -> None:
        self.start = time.perf_counter()

    def on_train_epoch_end(self, *_: Any) -> None:
        self.epochs.append(time.perf_counter() - self.start)


def configured(defense: str, overrides: list[str]) -> Job:
    if defense == "normal":
        overrides = [key for key in overrides if not key.startswith("defense.")]
    # As in a sweep, a key that one of the defenses does not use is no error.
    return composed_job("train", [f"defense={defense}", *overrides], Path(), sweep_folder=Path())


def timed_training(job: Job, epochs: int) -> tuple[Training, Stopwatch]:
    """Return the job's training without validation, and the stopwatch that will time it."""
    stopwatch, path = Stopwatch(), job.embeddings_file()
    timed = {"max_epochs": epochs, "limit_val_batches": 0, "enable_progress_bar": False}
    trainer = job["trainer"] | timed | {"callbacks": [stopwatch]}
    optimization = Optimization(**job["optimizer"])
    vectors = load_vectors(path) if path else None
    return Training(factory(job["model"]), optimization, trainer, vectors), stopwatch


def shape(job: Job) -> str:
    model = job["model"]
    sizes = [f"{key}={model[key]}" for key in SHAPE_KEYS if key in model]
    return " ".join([*sizes, f"batch_size={job['optimizer']['batch_size']}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("defenses", help="names, separated by commas")
    parser.add_argument("overrides", nargs="*", help="keys of synshield-train, for every run")
    parser.add_argument("--epochs", type=int, default=1, help="time this many; keep the quickest")
    args = parser.parse_intermixed_args()
    normal = configured("normal", args.overrides)

    def epoch_seconds(job: Job, defense: Defense) -> float:
        training, stopwatch = timed_training(job, args.epochs)
        training.run(normal.source, defense, job.threat if defense.uses_synonyms else None)
        return min(stopwatch.epochs)

    baselines = {shape(normal): epoch_seconds(normal, Defense())}
    texts = len(normal.source.split("train"))
    print(f"normal ({shape(normal)}): {baselines[shape(normal)]:.2f} s for {texts:,} texts")
    for name in args.defenses.split(","):
        job = configured(name, args.overrides)
        if shape(job) not in baselines:
            baselines[shape(job)] = epoch_seconds(job, Defense())
            print(f"normal ({shape(job)}): {baselines[shape(job)]:.2f} s")
        seconds = epoch_seconds(job, build(job["defense"]))
        ratios = f"{seconds / baselines[shape(normal)]:.2f} normal epochs"
        if shape(job) != shape(normal):
            ratios += f", {seconds / baselines[shape(job)]:.2f} of the same shape"
        print(f"{name} ({shape(job)}): {seconds:.2f} s, {ratios}")


if __name__ == "__main__":
    main()
