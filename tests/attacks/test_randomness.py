import pytest
import torch

from synshield.attacks.randomness import RandomKeys


def keys(*texts, seed=0):
    return RandomKeys.for_texts(texts, seed, torch.device("cpu"))


def test_the_stream_is_scrambled():
    def reference(state):
        while True:
            z = state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield z ^ z >> 31

    for state in (0, 1234567, -1, -(2**63)):
        found = RandomKeys(torch.tensor(state)).split(20).values.tolist()
        assert all(a % 2**64 == b for a, b in zip(found, reference(state), strict=False))


def test_a_text_draws_the_same_in_any_company_and_at_any_width():
    alone = keys("é\ud800").fold_in("x", 3).split(5).uniform()
    together = keys("b", "é\ud800").fold_in("x", 3).split(9).uniform()
    assert torch.equal(alone[0], together[1, :5])


def test_texts_seeds_and_purposes_give_unrelated_uniform_numbers():
    sources = [keys("a"), keys("b"), keys("a", seed=1), keys("a").fold_in(0), keys("a").fold_in(1)]
    draws = torch.cat([source.split(20_000).uniform() for source in sources])
    assert (draws.corrcoef() - torch.eye(5)).abs().max() < 0.03
    assert 0 <= draws.min() <= draws.max() < 1
    assert (draws.histc(10, 0, 1) / draws.numel() - 0.1).abs().max() < 0.005


def test_picks_follow_the_weights_and_ignore_padding():
    many, weights = keys("a").split(20_000), torch.tensor([[0.0, 1, 0, 3]])
    picks = many.pick(weights)
    assert (picks[0].bincount() / 20_000).tolist() == pytest.approx([0, 0.25, 0, 0.75], rel=0.04)
    assert torch.equal(picks, many.pick(torch.nn.functional.pad(weights, (0, 7))))
