"""Running the commands in tests, on tiny models."""

import csv
import json
import sys
from pathlib import Path

import torch

from synshield.data.demo import DemoSource, demo_synonyms

SMALL = [
    "model.embedding_size=16",
    "dataset.max_train=200",
    "optimizer.lr=0.02",
    "optimizer.batch_size=32",
    "trainer.max_epochs=2",
    "trainer.precision=32-true",
    "trainer.enable_progress_bar=false",
]
TINY = ["model.filters=8", *SMALL]
ATTACK = [sys.executable, str(Path(__file__).parents[1] / "attack.py")]


def metrics_in(folder):
    return json.loads((folder / "metrics.json").read_text())


def jobs_in(sweep):
    folders = sorted(sweep.glob("[0-9]*"), key=lambda folder: int(folder.name))
    return [metrics_in(folder) for folder in folders]


def examples_in(folder):
    with (folder / "examples.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def same_weights(first, second):
    one, other = (torch.load(path, weights_only=True)["weights"] for path in (first, second))
    return all(torch.equal(one[name], other[name]) for name in one)


def write_reviews(path, split="test", count=100, copies=1):
    """Write demo texts as a user's CSV file."""
    examples = DemoSource().split(split).sample(count, 0)
    rows = [
        (text, examples.classes[n]) for text, n in zip(examples.texts, examples.labels, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as stream:
        csv.writer(stream).writerows([("text", "label"), *rows * copies])
    return path


def write_synonyms(path):
    path.write_text(json.dumps(demo_synonyms()))
    return path
