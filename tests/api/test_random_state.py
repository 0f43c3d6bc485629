"""A call's first use imports libraries, which must not move the caller's random numbers on."""

import subprocess
import sys

from tiny_transformers import tiny_transformer

FIRST_CALLS = """
import random, sys
import numpy, torch

def state():
    return random.getstate(), str(numpy.random.get_state()), torch.get_rng_state().tolist()

numpy.random.seed(0)
before = state()
import synshield

texts, rules = ["bad film", "good film"] * 5, {"threat": "papers", "synonyms": {"good": ["fine"]}}
start = rules | {"embeddings": "random"}
for name, call in {
    "augment": lambda: synshield.augment(texts, **rules),
    "transformer": lambda: synshield.evaluate(sys.argv[1], texts, **rules),
    "train": lambda: synshield.train("cnn", texts, [0, 1] * 5, **start).save("m.ckpt"),
    "load": lambda: synshield.load("m.ckpt"),
    "evaluate": lambda: synshield.evaluate("m.ckpt", texts, attack="ga", **rules),
}.items():
    call()
    assert state() == before, name
"""


def test_the_first_calls_leave_every_generator_as_it_was(tmp_path):
    command = [sys.executable, "-c", FIRST_CALLS, tiny_transformer(tmp_path / "bert")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
