import torch
from oracles import unbreakable_oracle


def test_one_position_scores_as_it_does_among_all_swaps():
    oracle = unbreakable_oracle()
    rows = oracle.open_rows()
    choices, positions = oracle.space.unchanged()[rows], oracle.allowed[rows].sum(2).argmax(1)
    every = oracle.score_swaps(rows, choices, oracle.allowed[rows])
    expected = every[torch.arange(len(rows)), positions]
    torch.testing.assert_close(oracle.score_position(rows, choices, positions), expected)
