import torch
from oracles import unbreakable_oracle

from synshield.attacks.cache import QueryCache
from synshield.attacks.iga import IGA
from synshield.attacks.randomness import RandomKeys


def test_the_first_generation_is_the_best_swap_of_each_of_the_best_words():
    oracle = unbreakable_oracle()
    rows = oracle.open_rows()
    members, losses = IGA(population=5).first_generation(
        QueryCache(oracle, rows), rows, RandomKeys(rows)
    )
    singles = oracle.score_swaps(rows, oracle.space.unchanged()[rows], oracle.allowed[rows])
    torch.testing.assert_close(losses, singles.amax(2).topk(5).values, atol=1e-3, rtol=0)
    text, _ = alive = losses.isfinite().nonzero(as_tuple=True)
    assert ((members[alive] != 0).sum(1) == 1).all()
    torch.testing.assert_close(oracle.score(rows[text], members[alive]), losses[alive])


def test_crossover_cuts_once_and_within_the_text():
    second = IGA().from_second_parent(
        RandomKeys(torch.tensor([0])).split(200), torch.tensor([4]), 9
    )
    assert (second.int().diff() >= 0).all()
    assert set((~second).sum(2).flatten().tolist()) == {0, 1, 2, 3}


def test_a_word_is_swapped_again_until_its_turns_are_used_up():
    oracle = unbreakable_oracle(max_fraction=1.0)
    rows = oracle.open_rows()
    choices = oracle.allowed[rows].int().argmax(2)  # each word's first synonym
    for turns, changes in ((2, True), (1, False)):
        times = (choices != 0).short()
        attack = IGA(swaps_per_word=turns)
        mutants, *_ = attack.mutated(
            QueryCache(oracle, rows), rows, choices.clone(), times, RandomKeys(rows)
        )
        assert (mutants != choices).any() == changes
