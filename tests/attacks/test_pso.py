import torch
from oracles import unbreakable_oracle

from synshield.attacks.cache import QueryCache
from synshield.attacks.pso import mutations
from synshield.attacks.randomness import RandomKeys


def test_words_are_mutated_in_proportion_to_the_fall_in_probability():
    oracle = unbreakable_oracle(30)
    rows = oracle.open_rows()
    unchanged, allowed = oracle.space.unchanged()[rows], oracle.allowed[rows]
    start, best = (
        oracle.score(rows, unchanged),
        oracle.score_swaps(rows, unchanged, allowed).amax(2),
    )
    fall = (best.double().sigmoid() - start.double().sigmoid()[:, None]) * (
        best > start[:, None] + 1e-4
    )
    stuck = ~fall.any(1)
    assert stuck.any()
    fall[stuck] = allowed.any(2)[stuck].double()

    keys = RandomKeys(rows).split(4000)
    mutants, losses = mutations(QueryCache(oracle, rows), rows, unchanged, start, keys)
    shares = (mutants != 0).double().mean(1)
    torch.testing.assert_close(shares, fall / fall.sum(1, keepdim=True), atol=0.03, rtol=0)
    torch.testing.assert_close(losses[:, 0], oracle.score(rows, mutants[:, 0]))
