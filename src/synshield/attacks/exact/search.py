"""Exact search: three bounds of rising cost, the last of which ends in the rewrites themselves."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.exact.branching import Branching
from synshield.attacks.exact.chain import ChainBound
from synshield.attacks.exact.effort import Effort, GaveUpError
from synshield.attacks.exact.hull import HullBound
from synshield.attacks.exact.margin import Margin, Sites, open_margins
from synshield.attacks.exact.trellis import Trellis, edge_count
from synshield.attacks.oracle import PROOF_MARGIN, Oracle
from synshield.models.scorer import MaxPooledForm, check_finite
from synshield.validation import Count, checked

EFFORT = 4_000_000  # two or three seconds on one core, for the default CNN
MOST_EDGES = 2_000_000  # in one trellis, for memory's sake

# When to pass from one bound to the next. These affect the time taken, never a verdict's truth.
HULL_STEPS = 60
HULL_PATIENCE = (8, 80)  # go on while so many steps at the present pace would do
CHAIN_ROUNDS = 8
CHAIN_STEPS = 5  # in a round, on the edges of the cheapest paths only
WORKING_EDGES_PER_STEP = 32
NEAR = 0.5  # branching soon closes a gap of this many units
LEAST_GAIN = 0.1  # the share of the gap that a round must close to earn another


@checked("attack")
class ExactSearch(Attack):
    """Proves that no legal rewrite flips a text's label, or finds one that does.

    It leaves alone the models that have no `max_pooled_form`.

    Args:
        effort: the most windows to evaluate for one text, which stays undecided beyond that.
        quick: try only the cheapest bound, which proves the easy texts and breaks none.
    """

    name = "exact"
    proves = True

    def __init__(self, *, effort: Count = EFFORT, quick: bool = False) -> None:
        self.effort = effort
        self.quick = quick

    @torch.no_grad()
    def search(self, oracle: Oracle) -> None:
        rows = oracle.open_rows()
        form = oracle.scorer.max_pooled_form(rows)
        if form is None:
            return
        for row, slots in zip(rows[:, None], form.slots, strict=True):
            if oracle.is_open(row) and self._rules_out_flips(oracle, row, form, slots):
                oracle.prove(row)

    def _rules_out_flips(
        self, oracle: Oracle, row: Tensor, form: MaxPooledForm, slots: Tensor
    ) -> bool:
        length, width = int(oracle.space.batch.lengths[row]), max(t.shape[1] for t in form.tables)
        sites = Sites(oracle.allowed[row][0], int(oracle.space.budget[row]), width)
        effort = Effort(self.effort, oracle.deadline)
        label, text = int(oracle.labels[row]), oracle.space.batch.texts[int(row)]
        try:
            for margin in open_margins(form, slots[:length], sites, label, PROOF_MARGIN):
                ends = torch.tensor([[margin.constant, margin.rounding]])
                check_finite(ends, [text].__getitem__, "bounds")
                hull = unproved_hull(margin, effort, quick=self.quick)
                if hull is None:
                    continue
                if self.quick:
                    return False
                for choices in suspects(hull, effort):
                    effort.spend(len(choices) * length)
                    oracle.score(row.expand(len(choices)), choices, plain=True)
                    if not oracle.is_open(row):
                        return False
        except GaveUpError:
            oracle.is_open(row)  # notes it, if the cause was the deadline
            return False
        return not oracle.near_tie[row]


def unproved_hull(margin: Margin, effort: Effort, *, quick: bool = False) -> HullBound | None:
    """Raise the hull bound until it proves the margin, or has too far to go at its pace."""
    hull, values = HullBound(margin), []
    step_cost = 2 * margin.sites.windows.shape[1] * len(margin.sites.site)
    for _ in range(HULL_STEPS):
        effort.spend(step_cost)
        values.append(hull.value())
        _give_up_unless_finite(values[-1] + margin.rounding)
        options = hull.open_options()
        if not len(options):
            return None
        if len(values) > 4:
            # A large trellis is worth more steps, which also shrink it by ruling out options.
            worth = 0 if quick else edge_count(margin.sites, options) / step_cost / 2
            pace = (values[-1] - values[-3]) / 2
            if pace * np.clip(worth, *HULL_PATIENCE) < margin.rounding - values[-1]:
                break
        hull.improve()
    return hull


def suspects(hull: HullBound, effort: Effort) -> Iterator[Tensor]:
    """Yield (N, L) choices until the margin of every other legal rewrite is proved."""
    margin, options = hull.margin, hull.open_options()
    if edge_count(margin.sites, options) > min(MOST_EDGES, effort.left):
        raise GaveUpError
    trellis, bound = Trellis.of(margin.sites, options), ChainBound(hull)
    # The first paths to tune on are the rewrites that the hull bound found cheapest.
    guide, lowest = -np.log(hull.shares.cpu().numpy())[trellis.options[:, 0]], -np.inf
    for _ in range(CHAIN_ROUNDS):
        working = trellis.cheapest(guide, WORKING_EDGES_PER_STEP * trellis.steps)
        effort.spend(CHAIN_STEPS * len(working) + len(trellis))
        bound.improve(working, CHAIN_STEPS)
        costs = bound.costs(trellis)
        _give_up_unless_finite(costs.sum() + bound.constant)
        through = bound.through(trellis, costs)
        kept = through <= margin.rounding
        if not kept.any():
            return
        trellis, costs = trellis.select(kept), costs[kept]
        guide = costs + bound.price * trellis.swaps
        gain, lowest = through.min() - lowest, through.min()
        if -lowest < NEAR * margin.unit or gain < LEAST_GAIN * -lowest:
            break
    yield from Branching(bound, trellis, costs).suspects(effort)


def _give_up_unless_finite(value: float) -> None:
    """Comparing with NaN would rule every rewrite out."""
    if not np.isfinite(value):
        raise GaveUpError
