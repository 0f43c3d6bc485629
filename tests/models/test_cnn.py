import pytest
import torch
import torch.nn.functional as F
from toys import random_choices, toy_cnn, toy_texts, toy_threat

from synshield.models.cnn import model as cnn_model
from synshield.models.cnn import scorer as cnn_scorer
from synshield.models.cnn import small_scorer
from synshield.models.products import project
from synshield.models.word.scorer import WordScorer
from synshield.threat.space import DELETED, MASKED, Edits

ENCODER = {"w1": "w2", "u0": "w3", "w4": "u1"}


def textbook_logits(model, text):
    """One text through `conv1d`, with none of the word tables."""
    batch = model.read([text]).batch()
    ids = model.vocabulary.ids(batch.lexicon, batch.words)[:, : int(batch.lengths)]
    vectors = F.embedding(ids, model.embedding.weight).transpose(1, 2)
    pooled = []
    for width, kernel, bias in zip(
        model.widths, model.kernels, model.bias.split(model.filters), strict=True
    ):
        weight = kernel.view(width, model.filters, -1).permute(1, 2, 0)
        pooled.append(F.conv1d(F.pad(vectors, (width, width)), weight, bias).relu().amax(2))
    return model.output(torch.cat(pooled, 1))[0]


@pytest.mark.parametrize("seed", range(3))
def test_logits_equal_a_textbook_cnn_whatever_the_batch(seed):
    model, texts = toy_cnn(seed, max_words=9), toy_texts(seed, 20, longest=14)
    expected = torch.stack([textbook_logits(model, text) for text in texts])
    torch.testing.assert_close(model.logits(texts), expected)
    torch.testing.assert_close(torch.cat([model.logits([text]) for text in texts]), expected)


def test_training_gradients_equal_a_textbook_cnn():
    model, texts = toy_cnn(), toy_texts(count=8)[1:]
    parameters = list(model.parameters())
    fast = torch.autograd.grad(model(model.read(texts).batch()).square().sum(), parameters)
    loss = sum(textbook_logits(model, text).square().sum() for text in texts)
    for found, expected in zip(fast, torch.autograd.grad(loss, parameters), strict=True):
        torch.testing.assert_close(found.to_dense(), expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 63, 64, 1000])
@pytest.mark.parametrize("with_gradients", [True, False])
def test_project_is_a_matrix_product(count, with_gradients):
    vectors, weight = torch.randn(count, 20), torch.randn(12, 20)
    with torch.set_grad_enabled(with_gradients):
        found = project(vectors, weight)
    torch.testing.assert_close(found, vectors @ weight.T, atol=1e-5, rtol=1e-5)


@pytest.fixture(params=["many texts", "whole rewrites", "edits"])
def _each_path(request, monkeypatch):
    monkeypatch.setattr(cnn_model, "MOST_WORDS", 0 if request.param == "many texts" else 10**9)
    monkeypatch.setattr(small_scorer, "FEW_WINDOWS", 0 if request.param == "edits" else 10**9)
    monkeypatch.setattr(small_scorer, "MANY_WINDOWS", 10**9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sites", ["all", "one each"])
@pytest.mark.usefixtures("_each_path")
def test_fast_edits_equal_the_plain_model_on_the_rebuilt_text(seed, sites, monkeypatch):
    monkeypatch.setattr(cnn_scorer, "EDITS_PER_BLOCK", 7)
    monkeypatch.setattr(cnn_scorer, "FEW_BASES", 0 if seed < 2 else 100)
    model = toy_cnn(seed, encoder=ENCODER if seed % 2 else None, widths=[1, 3, 5], max_words=9)
    model.tokens_per_call = 40
    space = toy_threat(seed).space(model.read(toy_texts(seed, longest=12)).batch())
    generator = torch.Generator().manual_seed(seed)
    rows, choices = random_choices(space, generator)
    wanted = space.options[rows] != 0
    if sites == "one each":
        position = torch.rand(len(rows), generator=generator) * space.batch.lengths[rows]
        wanted &= F.one_hot(position.long(), choices.shape[1]).bool()[..., None]
    edits = Edits.where(wanted)
    scorer = model.scorer(space)
    expected = model.logits(space.texts(rows[edits.base], edits.applied(choices)))
    torch.testing.assert_close(
        scorer.score_edits(rows, choices, edits), expected, atol=2e-5, rtol=0
    )
    expected = model.logits(space.texts(rows[edits.base], edits.applied(choices * 0)))
    found = scorer.score_edits(rows, choices * 0, edits)  # other bases, for the same scorer
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=0)
    expected = model.logits(space.texts(rows, choices))
    torch.testing.assert_close(scorer.logits(rows, choices), expected, atol=2e-5, rtol=0)


@pytest.mark.parametrize("probe", [MASKED, DELETED])
@pytest.mark.usefixtures("_each_path")
def test_probes_equal_the_text_with_the_word_unknown_or_gone(probe):
    model = toy_cnn()
    space = toy_threat().space(model.read(toy_texts()).batch())
    rows, choices = torch.arange(len(space)), space.unchanged()
    base, position = space.batch.words.nonzero(as_tuple=True)
    edits = Edits(base, position, torch.full_like(base, probe))
    expected = model.logits(space.texts(base, edits.applied(choices), masked="neverseen"))
    torch.testing.assert_close(model.scorer(space).score_edits(rows, choices, edits), expected)


@pytest.mark.parametrize("seed", range(3))
def test_fast_gradients_equal_autograd(seed):
    model = toy_cnn(seed)
    space = toy_threat(seed).space(model.read(toy_texts(seed)).batch())
    rows, choices = random_choices(space, torch.Generator().manual_seed(seed))
    labels = rows % 3
    logits, gradient = model.scorer(space).gradients(rows, choices, labels)
    plain_logits, plain = WordScorer(model, space).gradients(rows, choices, labels)
    words = space.batch.words[rows] != 0
    torch.testing.assert_close(logits, plain_logits)
    torch.testing.assert_close(gradient[words], plain[words])


def test_the_strided_scan_equals_cummax_at_every_length():
    for length in range(1, 70):
        values = torch.randn(length, 2, 3)
        forwards, backwards = values.cummax(0).values, values.flip(0).cummax(0).values.flip(0)
        assert torch.equal(cnn_scorer._running_maxima(values, backwards=False), forwards)
        assert torch.equal(cnn_scorer._running_maxima(values, backwards=True), backwards)
