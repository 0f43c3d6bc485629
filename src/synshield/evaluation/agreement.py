"""Checking a model's scorer and bounds against its forward pass, before they are trusted."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from synshield.attacks.oracle import PROOF_MARGIN, Oracle
from synshield.attacks.population import text_keys
from synshield.models.classifier import Classifier
from synshield.models.scorer import check_finite
from synshield.models.shortcuts import plain_logits
from synshield.threat.space import Edits, chosen

SAMPLED_TEXTS = 4  # where the code is all our own; otherwise every text is checked
SWAPPED_SHARES = (0.2, 1.0)  # of a text's words, in each of its rewrites

# For each model and kind of scorer, the weights with which the two last agreed.
_agreed: WeakKeyDictionary[Classifier, dict[type, list[tuple[int, int]]]] = WeakKeyDictionary()


def shortcuts_agree(oracle: Oracle) -> bool:
    """Check random rewrites of the oracle's texts. Our own code is checked once per weights."""
    model, shortcuts = oracle.model, oracle.shortcuts
    if shortcuts.is_plain:
        return True
    if shortcuts.runs_outside_code:
        return _agree_on(oracle, torch.arange(len(oracle.labels), device=model.device))
    weights = [(weight.data_ptr(), weight._version) for weight in model.parameters()]
    agreed = _agreed.setdefault(model, {})
    if agreed.get(type(oracle.scorer)) == weights:
        return True
    rows = oracle.scorer.space.allowed.flatten(1).any(1).nonzero().squeeze(1)[-SAMPLED_TEXTS:]
    if not len(rows):
        return True
    if agree := _agree_on(oracle, rows):
        agreed[type(oracle.scorer)] = weights
    return agree


def _agree_on(oracle: Oracle, texts: Tensor) -> bool:
    scorer, space = oracle.scorer, oracle.scorer.space
    rows = texts.repeat_interleave(len(SWAPPED_SHARES))
    keys = text_keys(oracle, texts).fold_in("agreement").split(len(SWAPPED_SHARES))
    keys = keys.split(space.options.shape[1])
    shares = torch.tensor(SWAPPED_SHARES, device=rows.device)[:, None]
    swapped = (keys.fold_in("where").uniform() < shares).flatten(0, 1)
    merits = (1 + keys.split(space.options.shape[2]).uniform()).flatten(0, 1) * space.allowed[rows]
    choices = merits.argmax(2) * swapped
    rewrites = space.texts(rows, choices)
    plain = plain_logits(oracle.model, rewrites).to(rows.device)

    # Ask about the first option with the same key, as a search would, to check those too.
    inputs = scorer.input_keys()
    same = inputs[rows] == chosen(inputs.contiguous(), rows, choices)[..., None]
    choices = same.to(torch.uint8).argmax(2)
    base, position = torch.arange(len(rows), device=rows.device), choices.argmax(1)
    edits = Edits(base, position, choices[base, position])
    bases = choices.scatter(1, position[:, None], 0)
    slack = PROOF_MARGIN + 1e-5 * plain.abs().amax(1, keepdim=True)
    for fast in (scorer.logits(rows, choices), scorer.score_edits(rows, bases, edits)):
        error = check_finite(fast, rewrites.__getitem__).log_softmax(1) - plain.log_softmax(1)
        if (error.abs() > 2 * scorer.tolerance + slack).any():
            return False
    if not oracle.shortcuts.has_bounds:
        return True
    margins = plain.gather(1, oracle.labels[rows, None]) - plain
    bounds = oracle.margin_bounds(texts).repeat_interleave(len(SWAPPED_SHARES), 0)
    return bool((bounds.scatter(1, oracle.labels[rows, None], 0) <= margins + slack).all())
