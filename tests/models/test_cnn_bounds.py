import pytest
import torch
import torch.nn.functional as F
from toys import all_rewrites, toy_cnn, toy_texts, toy_threat

from synshield.models.word.intervals import option_extremes, option_sets


def bounded(model, texts, threat):
    space = threat.space(model.read(texts).batch())
    return space, torch.arange(len(texts)) % len(model.classes)


def plain_logits_and_bounds(model, space, labels, scale):
    """Interval bounds position by position, with every gradient left to autograd."""
    vectors = F.embedding(model.option_ids(space), model.embedding.weight, padding_idx=0)
    pooled = []
    for width, kernel in zip(model.widths, model.kernels, strict=True):
        products = (vectors @ kernel.T).unflatten(3, (width, -1))
        clean = products[:, :, 0]
        ends = [clean + scale * (end - clean) for end in (products.amin(2), products.amax(2))]
        taps = F.pad(torch.stack([clean, *ends]), (0, 0, 0, 0, width, width))
        windows = taps.shape[2] - width + 1
        pooled.append(sum(taps[:, :, tap : tap + windows, tap] for tap in range(width)).amax(2))
    clean, low, high = (torch.cat(pooled, 2) + model.bias).relu()
    weight = model.output.weight[labels, None] - model.output.weight
    worst = torch.minimum(weight * low[:, None], weight * high[:, None]).sum(2)
    return model.output(clean), worst + model.output.bias[labels, None] - model.output.bias


@pytest.mark.parametrize("max_words", [4, 250])
@pytest.mark.parametrize("widths", [[1], [2, 3]])
@pytest.mark.parametrize("seed", range(3))
def test_every_rewrite_lies_within_the_bounds(seed, widths, max_words):
    encoder = {"w3": "w4", "u0": "w5"} if seed == 2 else None
    model = toy_cnn(seed, widths=widths, max_words=max_words, encoder=encoder)
    threat, texts = toy_threat(seed, max_fraction=1.0), toy_texts(seed, longest=6)
    space, _ = bounded(model, texts, threat)
    rewritten = [model.logits(all_rewrites(text, threat)) for text in texts]
    for label in range(len(model.classes)):
        bounds = model.margin_bounds(space, torch.full((len(texts),), label))
        least = torch.stack([(logits[:, [label]] - logits).amin(0) for logits in rewritten])
        assert (bounds <= least + 1e-5).all()


def test_the_bound_is_reached_where_one_filter_can_only_do_harm():
    model = toy_cnn(filters=1, widths=[3])
    model.output.weight.data = torch.tensor([[-1.0], [0.5], [2.0]])
    threat, texts = toy_threat(max_fraction=1.0), toy_texts(longest=5)
    space, labels = bounded(model, texts, threat)
    rewritten = [model.logits(all_rewrites(text, threat)) for text in texts]
    least = torch.stack([(logits[:, :1] - logits).amin(0) for logits in rewritten])
    torch.testing.assert_close(model.margin_bounds(space, labels * 0), least)


@pytest.mark.parametrize("scale", [0.0, 0.3, 1.0])
def test_values_and_gradients_match_plain_autograd(scale, monkeypatch):
    monkeypatch.setattr("synshield.models.cnn.bounds.WINDOWS_PER_BLOCK", 50)
    model = toy_cnn(1, filters=8)
    space, labels = bounded(model, toy_texts(1, 20), toy_threat(1))
    # Words lose different candidates in different places, as under a context filter.
    generator = torch.Generator().manual_seed(0)
    space = space.keep(torch.rand(space.options.shape, generator=generator) < 0.8)
    pull = torch.randn(2, len(labels), len(model.classes), generator=generator)

    def outcome(outputs):
        gradients = torch.autograd.grad((torch.stack(outputs) * pull).sum(), [*model.parameters()])
        return [*outputs, *(gradient.to_dense() for gradient in gradients)]

    fast = outcome(model.logits_and_bounds(space, labels, scale))
    plain = outcome(plain_logits_and_bounds(model, space, labels, scale))
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(fast[0], model(space.batch))


def test_logits_and_bounds_drop_the_same_features_in_training():
    model = toy_cnn(filters=8).train()
    space, labels = bounded(model, toy_texts(), toy_threat())
    logits, bounds = model.logits_and_bounds(space, labels, 0.0)
    torch.testing.assert_close(bounds, logits.gather(1, labels[:, None]) - logits)
    assert not torch.allclose(logits, model.eval()(space.batch))


def test_extremes_and_their_gradients_match_a_plain_minimum_and_maximum():
    generator = torch.Generator().manual_seed(0)
    options = torch.randint(6, (5, 7, 4), generator=generator)
    table = torch.randn(6, 3, generator=generator, requires_grad=True)
    sets, index = option_sets(options)
    assert torch.equal(sets[index], options)
    assert not sets[0].any()
    fast = torch.stack(option_extremes(table, sets))[:, index]
    plain = torch.stack([table[options].amin(2), table[options].amax(2)])
    assert torch.equal(fast, plain)
    pull = torch.randn(plain.shape, generator=generator)
    torch.testing.assert_close(*(torch.autograd.grad(ends, table, pull) for ends in (fast, plain)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("most_words", [0, 10**9])
def test_the_scorers_bounds_are_the_models(seed, most_words, monkeypatch):
    monkeypatch.setattr("synshield.models.cnn.model.MOST_WORDS", most_words)
    model = toy_cnn(seed, encoder={"w3": "w4", "u0": "w5"} if seed else None)
    space, labels = bounded(model, toy_texts(seed, 20), toy_threat(seed))
    generator = torch.Generator().manual_seed(seed)
    space = space.keep(torch.rand(space.options.shape, generator=generator) < 0.8)
    rows = torch.tensor([7, 2, 19, 3])
    fast = model.scorer(space).margin_bounds(rows, labels[rows])
    torch.testing.assert_close(fast, model.margin_bounds(space, labels)[rows], atol=1e-5, rtol=0)
