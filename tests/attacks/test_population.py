import pytest
import torch
from oracles import unbreakable_oracle
from toys import all_rewrites, toy_threat

from synshield.attacks import population
from synshield.attacks.ga import GA
from synshield.attacks.iga import IGA
from synshield.attacks.pso import PSO
from synshield.attacks.randomness import RandomKeys
from synshield.errors import UserError
from synshield.models.scorer import log_odds_against

every_search = pytest.mark.parametrize("search", [GA, IGA, PSO])


def questions(search, **settings):
    oracle = unbreakable_oracle(**settings)
    search(population=8).search(oracle)
    return sorted((row, choices) for row, choices, _ in oracle.asked)


@every_search
def test_questions_are_legal_new_and_about_open_texts(search):
    oracle = unbreakable_oracle()
    settled = oracle.open_rows()[::2]
    oracle.prove(settled)
    search().search(oracle)
    asked = [(row, choices) for row, choices, _ in oracle.asked]
    assert {row for row, _ in asked} == set(oracle.open_rows().tolist())
    assert len(set(asked)) > 0.98 * len(asked)  # a slot of the cache is taken over now and then
    for row, choices in asked:
        swaps = [(position, option) for position, option in enumerate(choices) if option]
        assert len(swaps) <= oracle.space.budget[row]
        assert all(oracle.allowed[row, position, option] for position, option in swaps)


@every_search
def test_the_worst_rewrite_is_nearly_always_found(search):
    oracle, threat = unbreakable_oracle(20), toy_threat(max_fraction=0.3)
    search().search(oracle)
    found = []
    for row in oracle.open_rows().tolist():
        logits = oracle.model.logits(all_rewrites(oracle.space.batch.texts[row], threat)[1:])
        worst = log_odds_against(logits, torch.zeros(len(logits), dtype=torch.long)).max()
        found.append(max(loss for asked, _, loss in oracle.asked if asked == row) > worst - 1e-3)
    assert sum(found) >= 0.85 * len(found)


@every_search
def test_the_seed_steers_the_search_and_the_grouping_does_not(search, monkeypatch):
    together = questions(search)
    assert questions(search, seed=1) != together
    monkeypatch.setattr(population, "TEXTS_PER_GROUP", 3)
    assert questions(search) == together


def test_trimming_undoes_just_enough_swaps_and_favours_none():
    choices = torch.tensor([[1, 0, 2, 3, 0, 1]]).repeat(3000, 1)
    budget = torch.tensor([1, 4, 5]).repeat(1000)
    trimmed = population.within_budget(choices, budget, RandomKeys(torch.tensor(0)).split(3000))
    assert torch.equal((trimmed != 0).sum(1), budget.clamp(max=4))
    assert ((trimmed == choices) | (trimmed == 0)).all()
    kept = (trimmed[budget == 1] != 0).float().mean(0)
    assert kept.tolist() == pytest.approx([0.25, 0, 0.25, 0.25, 0, 0.25], abs=0.05)


@pytest.mark.parametrize(
    ("search", "key", "value"),
    [
        (GA, "population", 0),
        (GA, "temperature", 0),
        (GA, "tries", 1.5),
        (IGA, "generations", "many"),
        (IGA, "swaps_per_word", 0),
        (PSO, "iterations", -1),
    ],
)
def test_a_bad_setting_is_named(search, key, value):
    with pytest.raises(UserError, match=f"attack.{key}={value}"):
        search(**{key: value})


@every_search
def test_a_population_of_one_works(search):
    oracle = unbreakable_oracle()
    search(population=1).search(oracle)
    assert oracle.queries[oracle.open_rows()].all()
