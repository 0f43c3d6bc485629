import numpy as np
import pytest
import torch
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from toys import self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.data.source import Examples
from synshield.defenses import teacher as settings
from synshield.defenses.ibp import IBP
from synshield.defenses.teacher import NgramTeacher
from synshield.defenses.text_noise import PIECE_WORDS, with_texts_spliced
from synshield.models.lstm import WordBiLSTM
from synshield.text.batch import Corpus


def two_classes(texts):
    labels = [int(text.count("w1") > text.count("w2")) for text in texts]
    return Examples(texts, labels, list(range(len(texts))), ["no", "yes"])


def test_the_teacher_is_scikit_learns_logistic_regression_on_scaled_ngrams():
    examples, unseen = two_classes(toy_texts(0, 400)), [*toy_texts(1, 30), "", "novel w1 w1"]
    counter = CountVectorizer(ngram_range=(1, 2), binary=True, min_df=settings.FEWEST_TEXTS)
    occurs, labels = counter.fit_transform(examples.texts).toarray(), np.array(examples.labels)
    no, yes = (occurs[labels == label].sum(0) + 1 for label in (0, 1))
    ratios = np.log(yes / yes.sum() / (no / no.sum()))
    plain = LogisticRegression(C=1 / settings.WEIGHT_PENALTY, tol=1e-8).fit(occurs * ratios, labels)
    odds = plain.decision_function(counter.transform(unseen).toarray() * ratios)
    found = NgramTeacher(examples).probabilities(Corpus.read(unseen).batch())
    np.testing.assert_allclose(found[:, 1].logit() * settings.TEMPERATURE, odds, atol=2e-3)


def test_a_teacher_without_a_common_word_gives_the_class_shares():
    found = NgramTeacher(two_classes(["w1", "w2"])).probabilities(Corpus.read(["w1"]).batch())
    assert found.tolist() == [[0.5, 0.5]]


def test_a_splice_is_a_run_of_its_own_text_and_one_of_the_text_before():
    sizes = [0, 5, 400, 400, 60]
    texts = [" ".join(f"t{row}w{n}" for n in range(size)) for row, size in enumerate(sizes)]
    batch = Corpus.read(texts).batch()
    torch.manual_seed(0)
    spliced = with_texts_spliced(batch, torch.tensor([True, True, True, True, False]))
    for row in range(4):
        words = spliced.words[row, : spliced.lengths[row]]
        runs = [words[torch.isin(words, batch.words[source])] for source in (row, row - 1)]
        assert torch.equal(torch.cat(runs), words)
        for run, size in zip(runs, (sizes[row], sizes[row - 1]), strict=True):
            assert (run.diff() == 1).all()
            assert min(size, PIECE_WORDS[0]) <= len(run) <= min(size, PIECE_WORDS[1])
    assert torch.equal(spliced.words[4, :61], batch.words[4, :61])


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_soft_label_weighs_the_loss_of_each_class(recurrent):
    model, texts = toy_cnn(dropout=0.0), toy_texts(count=40)
    examples = self_labelled(model, texts)
    if recurrent:
        shape = {"units": 4, "dropout": 0.0, "embedding_size": 6}
        model = WordBiLSTM(model.classes, vocabulary=model.vocabulary.words, **shape)
        torch.nn.init.normal_(model.embedding.weight[1:])
    taught, plain = IBP(distillation=0.25, width_penalty=0.3), IBP(width_penalty=0.3)
    for defense in (taught, plain):
        defense.prepare(toy_threat(), 0)
        defense.train(lambda *_: model, examples)
    batch, label = model.read(texts[3:4]).batch(), torch.tensor(examples.labels[3:4])
    hard = torch.stack([plain.step(model, batch, torch.tensor([c]), 1).loss for c in range(3)])
    soft = taught.teacher.probabilities(batch)[0]
    expected = 0.75 * hard[label[0]] + 0.25 * soft @ hard
    torch.testing.assert_close(taught.step(model.train(), batch, label, 1).loss, expected)
    torch.testing.assert_close(taught.step(model.eval(), batch, label, 1).loss, hard[label[0]])
