import math
import re
from typing import Annotated

import numpy as np
import pytest
from toys import toy_cnn, toy_texts, toy_threat

import synshield
from synshield.api import training
from synshield.attacks.ga import GA
from synshield.data.demo import DemoSource
from synshield.defenses.adversarial import ATFL
from synshield.defenses.ibp import IBP
from synshield.defenses.sem import SEM
from synshield.errors import UserError
from synshield.models.cnn import WordCNN
from synshield.models.function import FunctionClassifier
from synshield.models.lstm import WordBiLSTM
from synshield.threat.model import ThreatModel
from synshield.validation import checked_value

CLASSES = ["a", "b"]
TABLE = {"w1": ["w2"]}


def evaluated(**settings):
    return synshield.evaluate(toy_cnn(), toy_texts(0, 2), threat=toy_threat(), **settings)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: WordCNN(CLASSES, filters=0), "model.filters=0 must be a whole number of 1 or"),
        (lambda: WordCNN(CLASSES, filters=True), "model.filters=True must be a whole number"),
        (lambda: WordCNN(CLASSES, filters=4.0), "model.filters=4.0 must be a whole number"),
        (lambda: WordCNN(CLASSES, widths=()), "model.widths=[] must be a list"),
        (lambda: WordCNN(CLASSES, widths=(3, 0)), "model.widths=[3, 0] must be a list"),
        (lambda: WordCNN("ab"), "model.classes=ab must be a list"),
        (lambda: WordBiLSTM(CLASSES, embedding_size=0), "model.embedding_size=0 must be"),
        (lambda: ATFL(lam=-1), "defense.lam=-1 must be a number of 0 or more."),
        (lambda: ATFL(lam="0.5"), "defense.lam='0.5' must be a number"),
        (lambda: ATFL(lam=math.nan), "defense.lam=nan must be a number"),
        (lambda: ATFL(lam=math.inf), "defense.lam=inf must be a number"),
        (lambda: ATFL(alpha=np.True_), "defense.alpha=True must be a number"),
        (lambda: ATFL(steps=0), "defense.steps=0 must be"),
        (lambda: ATFL(norm="l1"), "defense.norm=l1 must be l2 or mse."),
        (lambda: IBP(word_dropout=1), "defense.word_dropout=1 must be a number from 0 to below 1"),
        (lambda: IBP(kappa=math.nan), "defense.kappa=nan must be"),
        (lambda: SEM(k=0), "defense.k=0 must be"),
        (lambda: GA(temperature=0), "attack.temperature=0 must be a number above 0."),
        (lambda: DemoSource(validation_fraction=1), "dataset.validation_fraction=1 must be"),
        (lambda: ThreatModel(TABLE, stop_words="the"), "threat.stop_words=the must be a list"),
        (lambda: ThreatModel(TABLE, max_fraction=True), "threat.max_fraction=True must be"),
        (lambda: evaluated(max_seconds=0), "max_seconds=0 must be a number above 0, or null"),
        (lambda: evaluated(certify="no"), "certify=no must be true or false, or first."),
    ],
)
def test_a_wrong_setting_is_named_with_what_it_must_be(make, message):
    with pytest.raises(UserError, match=re.escape(message)):
        make()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": {"lr": "x"}}, "optimizer.lr=x must be a number"),
        ({"model_settings": {"filters": 0}}, "model.filters=0 must be"),
        ({"defense": "atfl", "defense_settings": {"lam": -1}}, "defense.lam=-1 must be"),
        ({"trainer": {"enable_progress_bar": "no"}}, "trainer.enable_progress_bar=no must be"),
        ({"trainer": {"accumulate_grad_batches": 0}}, "trainer.accumulate_grad_batches=0 must"),
        ({"seed": 2**63}, "must be a whole number from 0"),
    ],
)
def test_training_refuses_a_setting_before_it_reads_vectors(settings, message, monkeypatch):
    monkeypatch.setattr(training, "load_vectors", lambda _: pytest.fail("it read the vectors"))
    with pytest.raises(UserError, match=re.escape(message)):
        synshield.train(
            "cnn", toy_texts(0, 8), CLASSES * 4, synonyms=TABLE, embeddings="v.txt", **settings
        )


def test_numpy_numbers_become_plain_ones_that_a_checkpoint_can_hold(tmp_path):
    sizes = {"filters": np.int64(2), "embedding_size": np.int32(4), "dropout": np.float32(0.5)}
    model = WordCNN(np.array(CLASSES), widths=[np.int64(2), 3], **sizes)
    model.save(tmp_path / "model.ckpt")
    assert synshield.load(tmp_path / "model.ckpt").widths == [2, 3]
    assert evaluated(seed=np.int64(1), max_queries=np.uint8(9), max_seconds=np.float64(9)).n == 2


def test_a_value_keeps_its_type_since_keys_digest_it():
    assert (repr(ATFL(lam=1).lam), repr(ATFL(lam=1.0).lam)) == ("1", "1.0")


def test_a_users_own_annotations_pass_unless_a_config_can_spell_them():
    thing = object()
    for annotation in None, WordCNN, WordCNN | int, Annotated[object, []]:
        assert checked_value("key", thing, annotation) is thing
    with pytest.raises(UserError, match=r"key=x must be a whole number\."):
        checked_value("key", "x", Annotated[int, {"unit": "words"}])


def test_a_set_does_not_pass_for_the_order_of_a_models_outputs():
    with pytest.raises(UserError, match="not a list"):
        FunctionClassifier(lambda texts: [[0.4, 0.6]] * len(texts), set(CLASSES))
    assert ThreatModel(TABLE, stop_words={"the"}).stop_words == {"the"}
