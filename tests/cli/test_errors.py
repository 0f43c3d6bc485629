import subprocess
import sys

import pytest
from commands import TINY

from synshield.training.fit import Training

MISTAKES = [
    ("sampels=10", "Did you mean samples?"),
    ("max_epochs=3", "Did you mean trainer.max_epochs?"),
    ("trainer.gradient_clip_val=1", "+trainer.gradient_clip_val=VALUE"),
    ("victim.name=x", "a key of victim=hf"),
    ("model=cnnn", "model=cnnn is unknown. Choose from "),
    ("model=null", "Give the name of a choice"),
    ("defense=normal,sem", "Add -m"),
    ("seed=range(0,3)", "Add -m"),
    ("--model cnn", "key=value"),
    ("reviews.csv", "key=value"),
    ("~seed", "would delete a key"),
    ("+samples=3", "remove + prefix"),
    ("--config-dir nowhere", "nowhere' not found"),
    ("seed=${sed}", "seed: Interpolation key 'sed' not found"),
    ("synonyms=table.json", "like synonyms.path"),
    ("synonyms.path=nowhere.json", "nowhere.json"),
    ("dataset.test=reviews.csv", "choose dataset=file"),
    ("defense.alpha=0.3", "defense=normal does not use defense.alpha"),
    ("certify=no", "certify=no must be true or false"),
    ("samples=ten", "must be a whole number of 1 or more, or all"),
    ("samples=0", "samples=0"),
    ("split=dev", "test or validation"),
    ("fail_under=80", "such as 0.8"),
    ("model.filters=many", "model.filters=many must be a whole number"),
    ("model.filters=null", "model.filters=null must be a whole number"),
    ("model.widths=3", "must be a list"),
    ("model.widths=[a]", "model.widths=['a'] must be a list of whole numbers"),
    ("model.dropout=2", "model.dropout=2"),
    ("model.filters=-1", "model.filters=-1"),
    ("threat.stop_words=the", "must be a list"),
    ("optimizer.lr=fast", "optimizer.lr=fast must be a number"),
    ("+optimizer.momentum=0.9", "no key optimizer.momentum"),
    ("+trainer.epochs=3", "epochs"),
    ("trainer.precision=half", "half"),
    ("trainer.devices=two", "trainer.devices=two"),
    ("trainer.num_nodes=2", "needs a launcher"),
    ("trainer.enable_progress_bar=no", "must be true or false"),
    ("trainer.strategy=fast", "Lightning refuses"),
    ("checkpoint=", "checkpoint= has no value"),
    ("+model=lstm", "without a plus"),
    ("-m seed=interval(0,1)", "add hydra/sweeper=optuna"),
    ("threat=strict threat.filters.dictionary.min_zipf=x", "min_zipf=x"),
    ("shards=0", "shards=0"),
    ("store=a_file/store", "Give another path"),
    ("hydra.run.dir=a_file", "Give another path"),
    ("checkpoint=a_file", "not a whole synshield checkpoint"),
    ("--config-dir mine attack=broken", "not valid YAML"),
    ("--config-dir mine attack=absent", "no_such_module.Attack cannot be imported"),
    ("-m hydra/sweeper=optuna", "Add split=validation"),
]


@pytest.mark.parametrize(("typed", "expected"), MISTAKES)
def test_a_mistake_gets_two_lines_before_any_training(
    typed, expected, run, tmp_path, monkeypatch, capsys
):
    if "optuna" in typed:
        pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    monkeypatch.setattr(Training, "run", lambda *_: pytest.fail("it started to train"))
    (tmp_path / "a_file").write_text("text")
    (tmp_path / "mine/attack").mkdir(parents=True)
    (tmp_path / "mine/attack/broken.yaml").write_text("a: [")
    (tmp_path / "mine/attack/absent.yaml").write_text("_target_: no_such_module.Attack")
    message = run("attack", *typed.split(), fails=True).exit
    assert expected in message
    assert len(message.splitlines()) <= 2
    assert capsys.readouterr().err == ""


def test_a_bug_keeps_its_traceback(run, monkeypatch):
    monkeypatch.setattr(Training, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("train", *TINY)


def test_help_and_a_mistyped_key_need_no_heavy_import(tmp_path):
    script = """if True:
        import sys
        from synshield.cli import main
        for command, word in ("train", "--help"), ("fetch", "--help"), ("attack", "modle=cnn"):
            try:
                getattr(main, command)([word])
            except SystemExit as error:
                print("exit:", error.code)
        print("imported:", sorted({"torch", "numpy", "wandb"} & set(sys.modules)))
    """
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "synshield-train trains" in shown
    assert "synshield-fetch downloads" in shown
    assert "defense: at, atfl" in shown
    assert "no key modle. Did you mean model?" in shown
    assert "imported: []" in shown
    assert not list(tmp_path.iterdir())
