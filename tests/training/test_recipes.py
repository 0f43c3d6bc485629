"""What a job trains with follows from its configs' contents, whatever their files are called."""

import shutil
import sys

import pytest
import yaml

from synshield.cli.main import train
from synshield.presets import CONFIG_DIR

SUBCLASS = """
from synshield.defenses.adversarial import AdversarialTraining

class Mine(AdversarialTraining):
    def __init__(self, **settings):
        super().__init__(steps=2, **settings)
"""


@pytest.fixture
def shown(tmp_path, capsys, monkeypatch):
    """Return the training settings that `--cfg job` shows, given the user's own config files."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    for group in ("model", "defense", "dataset", "experiment", "recipe/pair"):
        (tmp_path / group).mkdir(parents=True)

    def show(*keys):
        train(["--cfg", "job", "--config-dir", str(tmp_path), *keys])
        config = yaml.safe_load(capsys.readouterr().out)
        return {name: config[name] for name in ("model", "defense", "optimizer", "trainer")}

    return show


@pytest.mark.parametrize(
    "choices",
    [
        {"defense": "atfl"},
        {"model": "bert", "defense": "trades"},
        {"model": "cnn", "defense": "ibp", "dataset": "imdb"},
    ],
)
def test_a_copy_under_another_name_trains_the_same(choices, shown, tmp_path):
    for group, name in choices.items():
        shutil.copy(CONFIG_DIR / group / f"{name}.yaml", tmp_path / group / "copy.yaml")
    original = shown(*(f"{group}={name}" for group, name in choices.items()))
    assert shown(*(f"{group}=copy" for group in choices)) == original
    assert original["optimizer"] != shown()["optimizer"] and "recipe" not in str(original)


def test_a_subclass_gets_its_parents_schedule(shown, tmp_path):
    (tmp_path / "my_subclass.py").write_text(SUBCLASS)
    (tmp_path / "defense/mine.yaml").write_text("_target_: my_subclass.Mine")
    mine, atfl = shown("defense=mine"), shown("defense=atfl")
    assert mine | {"defense": None} == atfl | {"defense": None}
    assert (atfl["optimizer"]["embedding_lr"], atfl["trainer"]["max_epochs"]) == (5e-3, 4)
    assert "steps" not in shown("defense=mine", "model=bert")["defense"]


def test_whatever_the_user_wrote_beats_the_recipe(shown, tmp_path):
    files = {
        "defense/mine.yaml": "_target_: synshield.defenses.ibp.IBP\nkappa: 0.8",
        "recipe/pair/cnn_mine.yaml": "# @package _global_\noptimizer: {lr: 0.5, batch_size: 7}",
        "experiment/study.yaml": "# @package _global_\nmodel: {dropout: 0.5}\noptimizer: {lr: 1.0}",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    used = shown("defense=mine", "experiment=study", "optimizer.embedding_lr=null")
    assert [used["defense"][key] for key in ("kappa", "ramp")] == [0.8, 0.3]
    assert [used["model"][key] for key in ("dropout", "widths")] == [0.5, [3]]
    assert [used["optimizer"][key] for key in ("batch_size", "lr", "embedding_lr")] == [7, 1, None]
