import json
import shutil
from pathlib import Path

import pytest

from synshield.presets import CONFIG_DIR, read_config
from synshield.records.damage import DamagedError
from synshield.records.folder import read_examples, read_record, write_result
from synshield.records.roles import KEYS, Role, role_of

OLD_RUN = Path(__file__).parents[1] / "fixtures/format1_job/sweep/0"


def test_every_key_of_the_commands_is_given_one_role():
    listed = [key for keys in KEYS.values() for key in keys]
    assert len(listed) == len(set(listed))
    roots = [read_config(CONFIG_DIR / f"{name}.yaml") for name in ("shared", "attack", "train")]
    assert {key for root in roots for key in root} - {"hydra"} <= set(listed)
    assert role_of("trainer.max_epochs") is Role.TRAINING
    assert role_of("trainer.profiler") is Role.OPERATION
    assert role_of("something.new") is Role.CONDITION


def test_reading_and_writing_format_1_loses_no_key(tmp_path):
    record = read_record(OLD_RUN)
    write_result(tmp_path, record, read_examples(OLD_RUN, record))
    old, new = (json.loads((folder / "metrics.json").read_text()) for folder in (OLD_RUN, tmp_path))
    assert new.pop("model")["weights"]
    assert new == old | {"format": 2}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"attacked_accuracy": 1.5}, "attacked_accuracy cannot be 1.5"),
        ({"attacked_accuracy": None}, "it has no attacked_accuracy"),
        ({"clean_accuracy": True}, "clean_accuracy cannot be True"),
        ({"attack_seconds": float("nan")}, "attack_seconds cannot be nan"),
        ({"data": {"split": "test"}}, "it has no 'data.fingerprint'"),
        ({"format": 3}, "another version"),
    ],
)
def test_a_record_of_another_shape_is_named(change, cause, tmp_path):
    metrics = json.loads((OLD_RUN / "metrics.json").read_text())
    (tmp_path / "metrics.json").write_text(json.dumps(metrics | change))
    with pytest.raises(DamagedError, match=f"metrics.json cannot be read: {cause}"):
        read_record(tmp_path)


def test_only_a_repeat_replaces_a_result(tmp_path):
    folder = shutil.copytree(OLD_RUN, tmp_path / "run")
    record = read_record(folder)
    verdicts = read_examples(folder, record)
    write_result(folder, record, verdicts)
    assert not (folder / "earlier").exists()
    write_result(folder, record.model_copy(update={"settings": {"max_queries": 9}}), verdicts)
    assert read_record(folder / "earlier/1").settings == record.settings
    assert read_examples(folder / "earlier/1", record) == verdicts


def test_a_format_1_record_names_its_filters_as_a_new_one_does(tmp_path):
    metrics = json.loads((OLD_RUN / "metrics.json").read_text())
    old = {"_target_": "synshield.threat.surroundings.Surroundings"}
    metrics["settings"]["threat"]["filters"] = {"surroundings": old}
    (tmp_path / "metrics.json").write_text(json.dumps(metrics))
    record = read_record(tmp_path)
    for settings in record.settings, record.model.training_inputs:
        assert settings["threat"]["filters"] == {"surroundings": {"type": "orthography"}}
