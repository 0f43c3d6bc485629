"""How a search asks a model about rewrites: the plain way, which a model may speed up."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from synshield.errors import UserError
from synshield.models.precision import callers_dtype
from synshield.threat.space import Edits, SwapSpace


class PlainModel(Protocol):
    """What a scorer uses of a `Classifier`."""

    classes: list[str]

    @property
    def tokens_per_call(self) -> int: ...
    def forward_choices(self, space: SwapSpace, rows: Tensor, choices: Tensor) -> Tensor: ...
    def margin_bounds(self, space: SwapSpace, labels: Tensor) -> Tensor: ...


def check_finite(values: Tensor, text_of: Callable[[int], str], what: str = "output") -> Tensor:
    """Return (N, C) logits or bounds, or stop: every comparison with NaN would read as no flip."""
    if not math.isfinite(values.sum().item()) and not (sound := values.isfinite().all(1)).all():
        row = int(sound.to(torch.uint8).argmin())
        raise UserError(
            f"There is NaN or infinity in the model's {what}, {values[row].tolist()}, for the text "
            f"{text_of(row)[:80]!r} or a rewrite of it.\nNo verdict can rest on that. Check the "
            "model's weights, and that its arithmetic holds for any text and does not overflow."
        )
    return values


def log_odds_against(logits: Tensor, labels: Tensor) -> Tensor:
    """Return log((1 − F) / F), F being the true class's probability.

    It orders rewrites as F and the cross-entropy do, but keeps its precision where F rounds to 1.
    """
    true = labels.unsqueeze(1)
    return logits.scatter(1, true, -torch.inf).logsumexp(1) - logits.gather(1, true).squeeze(1)


class MaxPooledForm(NamedTuple):
    """A model as relu(the largest window sum + bias) for each filter, then a linear layer."""

    tables: list[Tensor]  # a tap table per width, as in `synshield.models.word.windows`
    slots: Tensor  # (N, L, K + 1) each option's row in the tables
    bias: Tensor  # (F,) for the filters of all widths in turn
    output_weight: Tensor  # (C, F)
    output_bias: Tensor  # (C,)


class Scorer:
    """A model with fixed weights, bound to one swap space of B texts and L positions.

    Methods take N rewrites: `rows` (N,) names each one's text and `choices` is (N, L).
    Logits are (N, C) float32.
    """

    # Fast logits may be this far from the plain ones. Closer calls are put to the plain model.
    tolerance = 0.0
    # Whether gradients may be taken in bfloat16. Training sets it, as no verdict rests on them.
    rough_gradients = False
    uses_autograd = True  # for `gradients`
    # Whether it has `estimate_edits`.
    estimates_edits = False

    def __init__(self, model: PlainModel, space: SwapSpace) -> None:
        self.model = model
        self.space = space

    def input_keys(self) -> Tensor:
        """Return (B, L, K + 1) integers, equal at a position where the model's input is equal."""
        return self.space.options

    @torch.no_grad()
    def plain_logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        """Run the model's own forward pass in full precision."""
        size = self.rewrites_per_call()
        parts = zip(rows.split(size), choices.split(size), strict=True)
        with callers_dtype():
            return torch.cat([self.model.forward_choices(self.space, *p) for p in parts]).float()

    def logits(self, rows: Tensor, choices: Tensor) -> Tensor:
        return self.plain_logits(rows, choices)

    def score_edits(self, rows: Tensor, choices: Tensor, edits: Edits) -> Tensor:
        """Return the (E, C) logits after each single edit."""
        size = 8 * self.rewrites_per_call()
        parts = (edits.select(slice(at, at + size)) for at in range(0, len(edits.base), size))
        return torch.cat([self.logits(rows[part.base], part.applied(choices)) for part in parts])

    def word_vectors(self) -> tuple[Tensor, Tensor]:
        """Return a (U, D) table of input vectors, and each option's (B, L, K + 1) row in it."""
        raise NotImplementedError

    def gradients(self, rows: Tensor, choices: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits, and the (N, L, D) gradient of `log_odds_against` at each word vector."""
        raise NotImplementedError

    def estimate_edits(
        self, rows: Tensor, choices: Tensor, labels: Tensor, edits: Edits
    ) -> tuple[Tensor, Tensor]:
        """Return logits, and about how much each edit would add to `log_odds_against`.

        The edits of a rewrite that is plainly flipped are not priced, and get 0.
        """
        raise NotImplementedError

    def margin_bounds(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Return the model's `margin_bounds` for these texts."""
        return self.model.margin_bounds(self.space.select(rows), labels)

    def max_pooled_form(self, rows: Tensor) -> MaxPooledForm | None:
        """Lay the model open for these texts, if it has the form that exact search needs."""
        return None

    def rewrites_per_call(self) -> int:
        return max(1, self.model.tokens_per_call // self.space.options.shape[1])
