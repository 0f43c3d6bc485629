import pytest
import torch
from oracles import unbreakable_oracle
from toys import random_choices

from synshield.attacks import cache as cache_module
from synshield.attacks.cache import QueryCache


@pytest.mark.parametrize("slots", [2, 2**14])
def test_answers_equal_the_oracles_even_when_slots_are_taken_over(slots, monkeypatch):
    monkeypatch.setattr(cache_module, "SLOTS", slots)
    oracle, generator = unbreakable_oracle(), torch.Generator().manual_seed(0)
    cache = QueryCache(oracle, torch.arange(len(oracle.space)))
    for _ in range(4):
        rows, choices = random_choices(oracle.space, generator, copies=6)
        wanted = oracle.allowed[rows]
        torch.testing.assert_close(cache.score(rows, choices), oracle.score(rows, choices))
        torch.testing.assert_close(
            cache.score_swaps(rows, choices, wanted), oracle.score_swaps(rows, choices, wanted)
        )


def test_a_rewrite_is_paid_for_once_however_it_is_asked():
    oracle = unbreakable_oracle()
    rows = oracle.open_rows()
    cache, twice = QueryCache(oracle, rows), rows.repeat_interleave(2)
    cache.score_swaps(twice, oracle.space.unchanged()[twice], oracle.allowed[twice])
    assert torch.equal(oracle.queries, oracle.allowed.sum((1, 2)))

    texts, rewrites, _ = zip(*oracle.asked, strict=True)
    cache.score(torch.tensor(texts), torch.tensor(rewrites))
    assert len(oracle.asked) == len(texts)
