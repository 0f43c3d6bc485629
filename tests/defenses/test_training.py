"""Every defense in `conf/` trains every model through the real command, or refuses it."""

import pytest
from commands import SMALL, TINY, metrics_in
from tiny_transformers import tiny_transformer
from toys import self_labelled, toy_cnn, toy_texts, toy_threat

import synshield
from synshield.cli.main import attack, train
from synshield.defenses.augmentation import Augmentation
from synshield.presets import choices_of

PAIRS = [
    *(("cnn", defense) for defense in choices_of("defense")),
    *((model, name) for model in ("lstm", "bilstm") for name in ("sem", "atfl", "ibp")),
]


@pytest.mark.parametrize(("model", "defense"), PAIRS)
def test_a_word_model_learns(model, defense, tmp_path):
    shape = TINY if model == "cnn" else [*SMALL, "model.units=8", "model.layers=1"]
    settings = [*shape, "dataset.max_train=500", "trainer.max_epochs=3", "optimizer.batch_size=16"]
    if defense == "ibp":  # it can settle on a constant answer, so its own recipe is what counts
        settings = []
    places = [f"store={tmp_path}/store", f"hydra.run.dir={tmp_path}"]
    train([f"model={model}", f"defense={defense}", *settings, *places])
    metrics = metrics_in(tmp_path)
    assert metrics["intervals"]["clean_accuracy"][0] > 0.55  # chance is 0.5
    assert synshield.load(metrics["checkpoint"]).has_encoder == (defense == "sem")


def test_ibp_refuses_a_transformer_before_reading_any_data(tmp_path):
    settings = [f"model.name={tiny_transformer(tmp_path / 'bert')}", f"hydra.run.dir={tmp_path}"]
    with pytest.raises(SystemExit, match="needs interval bounds"):
        attack(["model=bert", "defense=ibp", "dataset=imdb", "dataset.path=nowhere", *settings])


def test_augmentation_trains_again_with_the_flips_added():
    model, rounds = toy_cnn(), []
    examples = self_labelled(model, toy_texts(0, 60, longest=12))

    def fit(given, defense):
        rounds.append((given, defense.name))
        return model

    defense = Augmentation(share=0.5)
    defense.prepare(toy_threat(), seed=0)
    defense.train(fit, examples)
    (first, plain), (second, _) = rounds
    assert (first, plain) == (examples, "normal")
    assert second.take(range(60)) == examples
    added = second.take(range(60, len(second)))
    assert 5 < len(added) <= 30
    assert added.labels == [examples.labels[row] for row in added.rows]
    predictions = model.logits(added.texts).argmax(1).tolist()
    assert all(p != label for p, label in zip(predictions, added.labels, strict=True))


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_augmentation_in_each_epoch_attacks_its_share(share):
    model = toy_cnn()
    batch = model.read(toy_texts(0, 30, longest=12)).batch()
    labels = model(batch).argmax(1)
    defense = Augmentation(share=share, each_epoch=True)
    defense.prepare(toy_threat(), seed=0)
    step = defense.step(model, batch, labels, 0.5)
    assert (step.logits.argmax(1) == labels).all()
    assert bool((step.adversarial_logits.argmax(1) != labels).any()) == bool(share)
