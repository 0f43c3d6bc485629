"""The fast scorer and the bounds that hold for a model as it is now, and else the plain path."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from synshield.errors import ImpossibleError
from synshield.models.classifier import Classifier
from synshield.models.overrides import Changes, owners, runs_the_model
from synshield.models.precision import callers_dtype
from synshield.models.scorer import Scorer, check_finite
from synshield.text.batch import TextBatch
from synshield.threat.space import SwapSpace

# Logits this close may come out in the other order when the same text is in another batch.
ROUNDING = 1e-4
HALF_ROUNDINGS = 16  # the same in half precision, in steps of its type at 1


class Shortcuts:
    """Attacks and proofs reach a model's shortcuts only through this.

    Attributes:
        changes: what rules out the model's scorer or bounds, in words.
        has_bounds: whether `Scorer.margin_bounds` may be asked.
        is_plain: whether every answer comes from the model's own layers, with nothing bounded.
        runs_outside_code: whether the model may do anything at all, such as answer by chance.
        rounding: how far the same text's logits may differ from one batch to another.
    """

    def __init__(self, model: Classifier) -> None:
        self.model = model
        found, candidates = Changes(model), owners(type(model), "scorer")
        # A subclass's own scorer may well be built on its parent's, which must then hold too.
        inherited = [c for c in candidates[1:] if not runs_the_model(c)]
        self.changes = next(filter(None, map(found.since, [candidates[0], *inherited])), [])
        self._owner: Any = candidates[0]
        if self.changes:
            plain = filter(runs_the_model, candidates)
            self._owner = next((c for c in plain if not found.since(c)), None)
        self._is_own = not self.changes
        unbounded = _bounds_changes(model, found)
        self.has_bounds = model.has_bounds and not unbounded
        self.changes = self.changes or unbounded
        self.is_plain = not self.has_bounds and (not self._owner or runs_the_model(self._owner))
        self.runs_outside_code = found.runs_outside_code
        half = found.half_dtype
        self.rounding = HALF_ROUNDINGS * torch.finfo(half).eps if half else ROUNDING
        self.given_up = False

    def give_up(self) -> None:
        """Take the plain path from now on."""
        self._owner, self.has_bounds, self.is_plain, self.given_up = None, False, True, True

    def batch_logits(self, batch: TextBatch) -> Tensor:
        if self._owner:  # then nothing stands between `forward` and `predict_proba`
            return self.model.batch_logits(batch)
        return plain_logits(self.model, batch.texts).to(self.model.device)

    def scorer(self, space: SwapSpace) -> Scorer:
        if self._owner and self._is_own:
            return self.model.scorer(space)
        if self._owner:
            scorer = self._owner.scorer(self.model, space)
            if _has_gradients(scorer) or not self.model.has_gradients:
                return scorer
        return PlainScorer(self.model, space)


def plain_logits(model: Classifier, texts: Sequence[str]) -> Tensor:
    """Return the logits behind the model's `predict_proba`, be that its own or the usual one."""
    own = "predict_proba" in vars(model) or len(owners(type(model), "predict_proba")) > 1
    with callers_dtype():
        if own and len(texts):
            probabilities = torch.as_tensor(model.predict_proba(texts)).double()
            logits = probabilities.clamp(min=torch.finfo(torch.double).tiny).log()
        else:
            logits = model.logits(texts)
    return check_finite(logits.float(), texts.__getitem__)


def require_bounds(model: Classifier) -> None:
    """Refuse to train against bounds that are not this model's."""
    if changes := _bounds_changes(model, Changes(model)):
        raise ImpossibleError(
            f"defense=ibp needs interval bounds, and this model's do not cover {changes[0]}. "
            "Define margin_bounds and logits_and_bounds for it, or choose another defense."
        )


class PlainScorer(Scorer):
    """Asks about whole rebuilt texts, as a user would. Only its gradients are a shortcut's."""

    model: Classifier

    @torch.no_grad()
    def plain_logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        size, model = 8 * self.rewrites_per_call(), self.model
        parts = zip(rows.split(size), choices.split(size), strict=True)
        found = [plain_logits(model, self.space.texts(*p, model.unknown_token)) for p in parts]
        return torch.cat(found).to(model.device)

    @cached_property
    def _estimator(self) -> Scorer:
        """Gradients only steer a search, so those of the simplest inherited scorer will do."""
        parents: list[Any] = owners(type(self.model), "scorer")[::-1]
        model = deepcopy(self.model).float() if Changes(self.model).half_dtype else self.model
        return next(filter(_has_gradients, (c.scorer(model, self.space) for c in parents)))

    def word_vectors(self) -> tuple[Tensor, Tensor]:
        return self._estimator.word_vectors()

    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        try:
            gradient = self._estimator.gradients(rows, choices, labels)[1]
        except NotImplementedError:  # it has `forward` and no `classify`; the checks will say so
            table = self.word_vectors()[0]
            gradient = table.new_zeros(*choices.shape, table.shape[1])
        return self.plain_logits(rows, choices), gradient


def _has_gradients(scorer: Scorer) -> bool:
    return type(scorer).gradients is not Scorer.gradients


def _bounds_changes(model: Classifier, found: Changes) -> list[str]:
    names = ("margin_bounds", "logits_and_bounds") if model.has_bounds else ()
    parents = {owners(type(model), name)[0] for name in names} - {Classifier}
    return sorted({change for parent in parents for change in found.since(parent)})
