"""The store may reuse a model only while its key still trains the same weights.

If training is meant to change, raise a version in `synshield/jobs/keys.py`, and run this file as a
script. It records the cases whose key is new, and no others.
"""

import itertools
import json
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import synshield
from synshield.cli import main

RECORDED = Path(__file__).parents[1] / "fixtures/trained_models.json"
TOLERANCE = 1e-3  # CPUs round differently
TEXTS = [
    "The room was lovely and the staff friendly.",
    "A filthy lounge and a bland meal.",
    "w1 w2",
]
# A few steps, so that rounding cannot grow. Dropout's masks depend on the CPU's library.
SHORT = "dataset.max_train=48 optimizer.batch_size=8 trainer.max_epochs=1"
SHORT += " trainer.accelerator=cpu trainer.precision=32-true trainer.enable_progress_bar=false"
WORDS = "model.embedding_size=8 model.dropout=0 optimizer.lr=0.1 optimizer.embedding_lr=0.1"
DEFENSES = ("normal", "sem", "atfl", "ibp", "at", "standard", "trades", "mma", "mart", "clp")
CASES = {
    **{f"cnn {name}": f"{WORDS} model.filters=4 defense={name}" for name in DEFENSES},
    "cnn ibp teacher": f"{WORDS} model.filters=4 defense=ibp defense.distillation=0.5"
    " defense.splicing=0.5 optimizer.lr=0.02",
    **{
        f"{model} {name}": f"model={model} {WORDS} model.units=4 defense={name}"
        for model, name in [("lstm", "normal"), ("lstm", "ibp"), ("bilstm", "atfl")]
    },
    "bert atfl": "model=bert model.name=encoder model.max_tokens=40 defense=atfl optimizer.lr=1e-3",
}


def trained(case, train):
    """Return the model's key and its log-odds on a few texts."""
    if "bert" in case:
        from tiny_transformers import tiny_transformer

        steady = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
        tiny_transformer("encoder", classes=["negative", "positive"], **steady)
    path = Path(train([*SHORT.split(), *CASES[case].split()])["checkpoint"])
    key, model = path.parent.name, synshield.load(path)
    if "bert" in case:  # its key digests the encoder's files, whose last bits depend on the CPU
        from synshield.jobs.keys import TRAINING_VERSION, part_versions
        from synshield.presets import target_class

        defense = target_class(model.origin["settings"]["defense"])
        key = str([TRAINING_VERSION, *part_versions(type(model), defense, 1)])
    return key, np.diff(np.log(model.predict_proba(TEXTS))).ravel().tolist()


@pytest.mark.parametrize("case", CASES)
def test_a_key_trains_the_weights_that_it_always_has(case, run):
    key, odds = trained(case, lambda settings: run("train", *settings).metrics)
    recorded = json.loads(RECORDED.read_text())[case]
    assert key == recorded["key"], "Stored models would be trained again. If so meant, record it."
    assert odds == pytest.approx(recorded["odds"], abs=TOLERANCE), "Raise the training version."


def test_the_tolerance_tells_any_two_trainings_apart():
    odds = [entry["odds"] for entry in json.loads(RECORDED.read_text()).values()]
    for one, other in itertools.combinations(odds, 2):
        assert one != pytest.approx(other, abs=3 * TOLERANCE)


def record(cases):
    def train(settings):
        main.train([*settings, "hydra.run.dir=out"])
        return json.loads(Path("out/metrics.json").read_text())

    recorded = json.loads(RECORDED.read_text())
    for case in cases:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            key, odds = trained(case, train)
        if key != recorded.get(case, {}).get("key"):
            recorded[case] = {"key": key, "odds": [round(value, 6) for value in odds]}
    lines = [f"{json.dumps(case)}: {json.dumps(entry)}" for case, entry in recorded.items()]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    import sys

    sys.path.append(str(Path(__file__).absolute().parents[1]))
    record(sys.argv[1:] or CASES)
