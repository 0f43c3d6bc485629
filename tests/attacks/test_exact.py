import dataclasses
import random

import numpy as np
import pytest
import torch
from toys import (
    WORDS,
    all_rewrites,
    can_be_flipped,
    randomised,
    self_labelled,
    toy_cnn,
    toy_texts,
    toy_threat,
)

from synshield.attacks.enumeration import list_rewrites
from synshield.attacks.exact import branching, chain, search
from synshield.attacks.exact.branching import Branching
from synshield.attacks.exact.chain import ChainBound
from synshield.attacks.exact.effort import Effort
from synshield.attacks.exact.hull import HullBound
from synshield.attacks.exact.margin import Sites, open_margins
from synshield.attacks.exact.search import ExactSearch
from synshield.attacks.exact.trellis import Trellis, edge_count
from synshield.attacks.oracle import Oracle
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.models.cnn import WordCNN
from synshield.models.function import FunctionClassifier
from synshield.threat.model import ThreatModel

MODELS = {
    "plain": toy_cnn,
    "sem": lambda seed: toy_cnn(seed, encoder={"w1": "w2", "w3": "w2", "u0": "w4"}),
    "truncating": lambda seed: toy_cnn(seed, max_words=4),
    "one word wide": lambda seed: toy_cnn(seed, widths=[1], filters=12),
    "one filter": lambda seed: toy_cnn(seed, widths=[2], filters=1),
    "wide": lambda seed: toy_cnn(seed, widths=[5, 1, 3], filters=8),
    "14 classes": lambda seed: randomised(
        WordCNN(list("abcdefghijklmn"), embedding_size=6, filters=6, widths=[2, 4]), seed
    ),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Make toy texts need several blocks and a working set, as real ones do."""
    monkeypatch.setattr(chain, "EDGES_PER_BLOCK", 16)
    monkeypatch.setattr(branching, "EDGES_PER_BLOCK", 16)
    monkeypatch.setattr(search, "WORKING_EDGES_PER_STEP", 4)
    with torch.no_grad():
        yield


def outcomes(model, texts, threat, attack=None, **limits):
    evaluator = Evaluator(model, attack or ExactSearch(), threat, certify=False, **limits)
    return [verdict.outcome for verdict in evaluator.run(self_labelled(model, texts)).examples]


def truths(model, texts, threat):
    return ["broken" if can_be_flipped(model, text, threat) else "certified" for text in texts]


def oracle_for(model, texts, threat, **limits):
    batch = model.read(texts).batch()
    return Oracle(model, threat.space(batch), model(batch).argmax(1), **limits)


def enumerated_margins(kind, max_fraction, count=5):
    """Yield margins with every legal rewrite's choices and its margin by the plain model."""
    seed = len(kind) + int(max_fraction * 20)
    model, threat = MODELS[kind](seed), toy_threat(seed, max_fraction=max_fraction)
    for text in toy_texts(seed, count + 1, longest=9)[1:]:
        oracle = oracle_for(model, [text], threat)
        if not len(rows := oracle.open_rows()):
            continue
        form, label = oracle.scorer.max_pooled_form(rows), int(oracle.labels)
        choices = list_rewrites(oracle.allowed, oracle.space.budget)[1]
        choices = torch.cat([oracle.space.unchanged(), choices])
        logits = model.logits(oracle.space.texts(rows.expand(len(choices)), choices))
        rival = (label + 1) % len(model.classes)
        pair = [label, rival]
        form = form._replace(
            output_weight=form.output_weight[pair], output_bias=form.output_bias[pair]
        )
        sites = Sites(oracle.allowed[0], int(oracle.space.budget), max(model.widths))
        (margin,) = open_margins(form, form.slots[0], sites, 0, least=torch.inf)
        margin = dataclasses.replace(margin, rounding=0.0)
        yield margin, choices, (logits[:, label] - logits[:, rival]).numpy()


@pytest.mark.parametrize("max_fraction", [0.1, 0.25, 0.5, 1.0])
@pytest.mark.parametrize("kind", MODELS)
def test_the_verdict_equals_full_enumeration(kind, max_fraction):
    seed = int(max_fraction * 20)
    model, threat = MODELS[kind](seed), toy_threat(seed, max_fraction=max_fraction)
    texts = toy_texts(seed, 16)
    truth = truths(model, texts, threat)
    assert outcomes(model, texts, threat) == truth
    assert set(truth) == {"broken", "certified"}


@pytest.mark.parametrize("max_fraction", [0.25, 1.0])
@pytest.mark.parametrize("kind", MODELS)
def test_every_bound_on_the_way_is_below_the_enumerated_minimum(kind, max_fraction):
    gaps = []
    for margin, choices, margins in enumerated_margins(kind, max_fraction):
        hull, sites = HullBound(margin), margin.sites
        taken = (choices[:, sites.positions[sites.site]] == sites.choice).numpy()
        least = np.where(taken, margins[:, None], np.inf).min(0)
        for _ in range(6):
            assert hull.value() <= margins.min() + 1e-4
            assert (hull.through.numpy() <= least + 1e-4).all()
            hull.improve()

        options = torch.arange(len(sites.site))
        trellis, bound = Trellis.of(sites, options), ChainBound(hull)
        assert len(trellis) == edge_count(sites, options)
        # Each rewrite's edges: those whose words it has, and option 0 where a word is fixed.
        free = np.zeros((trellis.steps, sites.windows.shape[1]), dtype=bool)
        free[sites.windows, np.arange(free.shape[1])] = True
        uses = (taken[:, trellis.options] | ~free[trellis.step]).all(2)
        assert (uses.sum(1) == trellis.steps).all()
        least = np.where(uses, margins[:, None], np.inf).min(0)
        for _ in range(4):
            through = bound.through(trellis, bound.costs(trellis))
            assert (through <= least + 1e-4).all()
            bound.improve(trellis, 4)
        by_intervals = margin.constant - float(margin.enemies.span.sum())
        assert by_intervals <= margins.min() + 1e-4
        gaps.append(margins.min() - np.array([by_intervals, through.min()]))
    loose, tight = np.sum(gaps, 0)
    if kind != "one filter":  # where intervals lose next to nothing
        assert tight < loose / 2  # a bound of minus infinity would pass all the above


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("max_fraction", [0.25, 0.5, 1.0])
@pytest.mark.parametrize("kind", ["plain", "sem", "wide"])
def test_exactly_the_rewrites_below_a_level_are_suspected(kind, max_fraction, tuned):
    torch.manual_seed(0)
    checked = 0
    for margin, choices, margins in enumerated_margins(kind, max_fraction):
        level = float(np.quantile(margins, 0.1)) + 1e-3
        lowered = dataclasses.replace(margin, constant=margin.constant - level)
        effort = Effort(np.inf, np.inf)
        if tuned:
            found = search.suspects(search.unproved_hull(lowered, effort), effort)
        else:  # any parameters at all must do
            hull, options = HullBound(lowered), torch.arange(len(margin.sites.site))
            hull.thresholds, hull.price = torch.rand_like(hull.thresholds) * 2, 0.3
            hull.merits = torch.randn_like(hull.merits) * 30
            trellis, bound = Trellis.of(margin.sites, options), ChainBound(hull)
            found = Branching(bound, trellis, bound.costs(trellis)).suspects(effort)
        suspected = [tuple(row) for block in found for row in block.tolist()]
        surely, maybe = (
            {tuple(row) for row in choices[margins < level + slack].tolist()}
            for slack in (-1e-4, 1e-4)
        )
        assert surely <= set(suspected) <= maybe
        assert len(suspected) == len(set(suspected))
        checked += len(surely)
    assert checked


@pytest.mark.parametrize(
    ("lead", "expected"),
    [(0.01, "certified"), (4e-4, "certified"), (2e-5, "survived"), (-4e-4, "broken")],
)
def test_near_ties_go_to_the_plain_model_and_the_closest_stay_undecided(lead, expected):
    threat, checked = toy_threat(3, max_fraction=0.5), 0
    for text in toy_texts(3, 10)[2:]:
        model = toy_cnn(3)
        logits = model.logits(all_rewrites(text, threat))
        label = int(logits[0].argmax())
        margins = logits[:, label] - logits.index_fill(1, torch.tensor(label), -torch.inf).amax(1)
        if margins[0] > margins.min() + 0.1:
            model.output.bias[label] += lead - margins.min()
            assert outcomes(model, [text], threat) == [expected]
            checked += 1
    assert checked > 3


def test_fifty_candidates_are_searched_exactly():
    rng, words = random.Random(0), [*WORDS, *(f"x{number}" for number in range(40))]
    table = {word: rng.sample(words, 50) for word in WORDS[::3]}
    threat = ThreatModel(table, candidates=None, max_fraction=0.25, stop_words=[])
    model, texts = toy_cnn(), toy_texts(0, 14, longest=5)
    assert outcomes(model, texts, threat) == truths(model, texts, threat)


@pytest.mark.parametrize(
    ("attack", "limits"),
    [
        (ExactSearch(effort=1), {}),
        (ExactSearch(effort=3000), {}),
        (ExactSearch(quick=True), {}),
        (ExactSearch(), {"max_queries": 1}),
        (ExactSearch(), {"max_seconds": 1e-9}),
    ],
)
def test_a_limit_leaves_texts_undecided_and_never_wrong(attack, limits):
    model, texts, threat = toy_cnn(), toy_texts(0, 24), toy_threat(max_fraction=0.5)
    found = outcomes(model, texts, threat, attack, **limits)
    assert "survived" in found
    for outcome, truth in zip(found, truths(model, texts, threat), strict=True):
        assert outcome in (truth, "survived")


def test_only_the_clock_and_not_the_effort_marks_a_text_as_cut_short(monkeypatch):
    model, texts, threat = toy_cnn(), toy_texts(0, 12), toy_threat()
    oracle = oracle_for(model, texts, threat)
    ExactSearch(effort=1).search(oracle)
    assert len(oracle.open_rows()) and not oracle.cut_short.any()

    def slow_effort(left, _):
        oracle.deadline = 0
        return Effort(left, 0)

    rows = oracle.open_rows()
    monkeypatch.setattr(search, "Effort", slow_effort)
    ExactSearch().search(oracle)
    assert oracle.cut_short[rows].all()


def test_the_quick_pass_uses_the_budget_that_intervals_ignore():
    model, texts, threat = toy_cnn(), toy_texts(0, 40, longest=9), toy_threat(max_fraction=0.1)
    oracle = oracle_for(model, texts, threat)
    bounds = model.margin_bounds(oracle.space, oracle.labels)
    ExactSearch(quick=True).search(oracle)
    assert (oracle.proved & (bounds.amin(1) < 0)).any()
    assert not oracle.queries.any()


def test_a_verdict_does_not_depend_on_the_other_texts():
    model, texts, threat = toy_cnn(), toy_texts(0, 16, longest=20), toy_threat(max_fraction=0.1)
    attack = ExactSearch(effort=6000)
    together = outcomes(model, texts, threat, attack)
    assert together == [outcomes(model, [text], threat, attack)[0] for text in texts]
    assert set(together) == {"broken", "certified", "survived"}


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_numbers_prove_nothing(value):
    model = toy_cnn()
    model.bias[0] = value
    oracle = oracle_for(model, toy_texts(), toy_threat())
    with pytest.raises(UserError, match="NaN or infinity"):
        ExactSearch().search(oracle)
    assert not oracle.proved.any()


def test_a_model_of_another_form_is_left_alone():
    cnn = toy_cnn()
    oracle = oracle_for(
        FunctionClassifier(cnn.predict_proba, cnn.classes), toy_texts(), toy_threat()
    )
    ExactSearch().search(oracle)
    assert not (oracle.proved | oracle.broken).any() and not oracle.queries.any()
