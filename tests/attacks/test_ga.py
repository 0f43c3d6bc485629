import torch
from oracles import unbreakable_oracle
from toys import random_choices

from synshield.attacks.cache import QueryCache
from synshield.attacks.ga import GA
from synshield.attacks.randomness import RandomKeys


def test_a_mutation_gives_one_unchanged_word_its_best_synonym_if_that_helps():
    oracle = unbreakable_oracle(max_fraction=1.0)
    rows, choices = random_choices(oracle.space, torch.Generator().manual_seed(0), copies=5)
    wanted = oracle.allowed[rows] & (choices == 0)[..., None]
    before, best = oracle.score(rows, choices), oracle.score_swaps(rows, choices, wanted).amax(2)

    cache, keys = QueryCache(oracle, rows.unique()), RandomKeys(torch.tensor(0)).split(len(rows))
    times = (choices != 0).short()
    mutants, _, losses = GA(tries=20).mutated(cache, rows, choices.clone(), times, keys)
    moved = mutants != choices
    assert torch.equal(moved.sum(1), (best.amax(1) > before + 1e-4).long())
    assert moved.any()
    assert not choices[moved].any()
    torch.testing.assert_close(losses[moved.any(1)], best[moved])
    torch.testing.assert_close(
        losses[oracle.is_open(rows)], oracle.score(rows, mutants)[oracle.is_open(rows)]
    )
