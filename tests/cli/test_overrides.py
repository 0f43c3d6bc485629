from pathlib import Path

import pytest
from commands import write_reviews
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from synshield.cli.overrides import hydra_arguments

ODD_NAMES = [
    "lr=0.1.csv",
    "export (1).csv",
    "#2.csv",
    "résumés.csv",
    "a,b.csv",
    "final, really.csv",
    "it's.csv",
    "[old].csv",
    "~$lock.csv",
    "back\\slash.csv",
    "数据.csv",
]


def values(*argv):
    """Return the values that Hydra takes from the one setting among these arguments."""
    (override,), _ = hydra_arguments(argv)
    parsed = OverridesParser.create().parse_override(override)
    if not parsed.is_sweep_override():
        return [OmegaConf.to_container(OmegaConf.create({"k": parsed.value()}), resolve=True)["k"]]
    return [values(f"k={text}")[0] for text in parsed.sweep_string_iterator()]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_an_odd_path_arrives_as_typed_though_it_does_not_exist_yet(name):
    assert values(f"hydra.run.dir={name}") == [name]


@pytest.mark.parametrize("name", [*ODD_NAMES, "${price}.csv", "007", "true", "range(1,3)"])
def test_files_are_swept_by_their_names(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).touch()
    Path("plain.csv").touch()
    assert values(f"dataset.test={name}") == [name]
    assert values("-m", f"dataset.test={name}") == [name]
    assert values("-m", f"dataset.test={name},plain.csv") == [name, "plain.csv"]


def test_hydras_own_grammar_is_left_alone():
    assert values("-m", "seed=range(0,3)") == [0, 1, 2]
    assert values("-m", "defense.alpha=0.25,0.5") == [0.25, 0.5]
    assert values("model.widths=[2,3]") == [[2, 3]]
    assert values("dataset.test=null") == [None]
    assert values("dataset.test='a,b.csv'") == ["a,b.csv"]


def test_lists_may_hold_accents_and_paths_start_at_home(monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    assert values("victim.classes=[négatif, très bon]") == [["négatif", "très bon"]]
    assert values("hydra.run.dir=~/runs") == ["/home/someone/runs"]


def test_flags_may_stand_between_settings():
    found = hydra_arguments(["seed=0,1", "-m", "model=cnn", "--config-dir", "mine", "attack=gsa"])
    assert found == (["seed=0,1", "model=cnn", "attack=gsa"], ["-m", "--config-dir", "mine"])


def test_odd_paths_work_throughout_a_job(run, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    odd = "données (v=2) #1, fin"
    write_reviews(tmp_path / odd / "t.csv", count=10)
    (tmp_path / odd / "m.ckpt").write_bytes(Path(checkpoint).read_bytes())
    places = [f"checkpoint=~/{odd}/m.ckpt", f"dataset.test={odd}/t.csv", f"store=~/{odd}/store"]
    run("attack", *places, "attack=fgpm", f"hydra.run.dir=~/{odd}/out")
    run("attack", "-m", *places, "attack=fgpm", f"hydra.sweep.dir={odd}/sweep")
    assert (tmp_path / odd / "out/metrics.json").exists()
    assert (tmp_path / odd / "sweep/0/metrics.json").exists()
    assert len(list((tmp_path / odd / "store/results").iterdir())) == 1
