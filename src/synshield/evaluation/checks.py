"""Checks on the evaluation itself: signs that a robustness figure cannot be taken as it is."""

from collections import Counter

import torch

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.evaluation.caveats import caveat_warnings
from synshield.evaluation.results import Results, wilson_interval
from synshield.models.classifier import Classifier
from synshield.models.shortcuts import Shortcuts
from synshield.text.tokens import normal_form, written_words
from synshield.threat.model import ThreatModel

PROBED_TEXTS = 8
PROBED_SWAPS = 12  # of each text
MIN_COVERAGE = 0.05  # share of words with a legal swap
MIN_TEXTS_FOR_STATISTICS = 30
WIDE_MARGIN = 0.25  # share of all texts that only black-box search broke


def evaluation_warnings(
    shortcuts: Shortcuts, threat: ThreatModel, attack: Attack, results: Results
) -> list[str]:
    model = shortcuts.model
    findings = [
        *caveat_warnings(results.examples),
        *model.findings(),
        *threat.findings(),
        _lost_shortcuts(shortcuts),
        _unconfirmed_flips(results),
        _useless_gradients(model, threat, attack, results)
        if attack.needs_gradients or attack.proves
        else None,
        _black_box_wins(model, results) if attack.proves else None,
        _low_coverage(threat, results),
        _one_class_wins(model, results),
        _chance_accuracy(results),
    ]
    return [finding for finding in findings if finding]


def _lost_shortcuts(shortcuts: Shortcuts) -> str | None:
    if not shortcuts.changes:
        return None
    return (
        f"The model has {' and '.join(shortcuts.changes)}, which its inherited fast paths and "
        "proofs do not cover. It was searched without them, so fewer texts can be certified."
    )


def _unconfirmed_flips(results: Results) -> str | None:
    if not (unconfirmed := sum(example.unconfirmed for example in results.examples)):
        return None
    return (
        f"{unconfirmed:,} flips did not repeat when checked, and count as survived. "
        "The model's answer may depend on chance, or on the other texts in a batch."
    )


def _one_class_wins(model: Classifier, results: Results) -> str | None:
    winners = {example.prediction for example in results.examples}
    # A function that sorts its scores best first always has its first class win.
    sorted_scores = not model.has_gradients and winners == {model.classes[0]}
    enough = sorted_scores or results.n >= MIN_TEXTS_FOR_STATISTICS
    if len(winners) > 1 or results.having("broken") or not enough:
        return None
    return (
        f"One class, {winners.pop()!r}, wins on every text and rewrite, and a model that never "
        "changes its answer cannot be flipped. Check that it lists its scores in the same class "
        "order for every text, and not best first."
    )


def _useless_gradients(
    model: Classifier, threat: ThreatModel, attack: Attack, results: Results
) -> str | None:
    """Compare first-order estimates with what the same swaps really do, on a few texts."""
    probes = [example for example in results.having("broken", "survived") if example.swappable]
    probes = probes[:PROBED_TEXTS]
    if not (model.has_gradients and probes):
        return None
    batch = model.read([example.text for example in probes]).batch().to(model.device)
    labels = batch.lengths.new_tensor([model.classes.index(example.label) for example in probes])
    with model.evaluating():
        oracle = Oracle(model, threat.space(batch, in_context=False), labels)
        rows, choices = torch.arange(len(batch), device=model.device), oracle.space.unchanged()
        wanted = oracle.allowed & (oracle.allowed.flatten(1).cumsum(1) <= PROBED_SWAPS).view_as(
            oracle.allowed
        )
        if not wanted.any():
            return None
        priced = oracle.scorer.estimates_edits and attack.proves  # by what the attack went by
        estimate = oracle.price_swaps if priced else oracle.estimate_swaps
        losses, estimated = estimate(rows, choices, wanted)
        real = oracle.score_swaps(rows, choices, wanted) - losses[:, None, None]
    estimated, real = estimated[wanted], real[wanted]
    advice = "so gradient attacks overstate its robustness. Rely on auto or a black-box attack."
    if real.abs().max() < 1e-4:
        return None  # no swap matters, and a flat gradient is right to say so
    if not estimated.isfinite().all() or estimated.abs().max() < 1e-3 * real.abs().max():
        return f"The model's gradients are zero or not finite, {advice}"
    ranks = torch.stack([estimated, real]).argsort(stable=True).argsort().float()
    if len(real) >= MIN_TEXTS_FOR_STATISTICS and ranks.corrcoef()[0, 1] < 0.1:
        return f"The model's gradients do not predict what a swap does, {advice}"
    return None


def _black_box_wins(model: Classifier, results: Results) -> str | None:
    stages = Counter(example.decided_by for example in results.having("broken"))
    found = stages["fgpm"] + stages["guided"]
    missed = stages.total() - found - stages["guided greedy"] - stages["exact"]
    enough = model.has_gradients and results.n >= MIN_TEXTS_FOR_STATISTICS
    if enough and missed > WIDE_MARGIN * results.n and missed > found:
        return (
            f"Black-box search broke {missed:,} texts that the gradient attack missed, which "
            f"broke {found:,}. The gradients hide this model's weaknesses, so do not "
            "judge it by a gradient attack alone."
        )
    return None


def _low_coverage(threat: ThreatModel, results: Results) -> str | None:
    attacked = results.having("broken", "certified", "survived")
    words = sum(example.words for example in attacked)
    swappable = sum(example.swappable for example in attacked)
    if not words or swappable >= MIN_COVERAGE * words:
        return None
    listed = [
        bool(threat.table.neighbours.get(normal_form(word)))
        for example in attacked[:200]
        for word in written_words(example.text)
    ]
    if sum(listed) < MIN_COVERAGE * len(listed):
        cure = "The default synonyms are English: set synonyms.path to ones for this data."
    else:
        cure = f"threat={threat.name} rules most synonyms out: compare with threat=papers."
    return f"Only {swappable / words:.1%} of the words have a legal swap, a weak test. {cure}"


def _chance_accuracy(results: Results) -> str | None:
    if not results.labelled or results.n < MIN_TEXTS_FOR_STATISTICS:
        return None
    labels = Counter(example.label for example in results.examples)
    predictions = Counter(example.prediction for example in results.examples)
    # What a model with these same predictions would score if they had nothing to do with the texts.
    chance = sum(count * predictions[label] for label, count in labels.items()) / results.n**2
    if len(labels) > 1 and wilson_interval(results.clean_accuracy, results.n)[0] <= chance:
        return (
            f"Clean accuracy is {results.clean_accuracy:.1%}, no better than chance: {chance:.1%}. "
            "Either it has learned nothing, or the labels do not match its outputs: check "
            "victim.classes and dataset.label."
        )
    return None
