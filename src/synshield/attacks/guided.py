"""A search that prices every swap at once, and takes several of the best at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.beam import BeamSearch
from synshield.attacks.fgpm import FGPM
from synshield.attacks.oracle import Oracle
from synshield.attacks.population import text_keys
from synshield.attacks.pwws import PWWS
from synshield.attacks.randomness import is_repeat, rewrite_hashes
from synshield.attacks.ranking import first_best, ranking
from synshield.models.classifier import Classifier
from synshield.validation import Count, Whole, checked

# Chosen on validation texts of MR and AG's News.
FIRST_PACE, PACE = 2 / 3, 1 / 3  # the share of a text's budget that a round may add
PRICED_AGAIN = 0.5  # the share of the swaps, the best so far, that a later round prices
FEWEST_PRICED = 4
MOMENTUM = 0.5  # the weight of a swap's earlier prices, which stops the search from swinging
SHORTFALL = 5  # a sure model's estimates can be this many times too small
NOISE = 0.3  # the scale of the logistic noise on the logarithm of a swap's worth
NEAR = 0.6  # the share of the way to a flip that a text must have come to be searched to the end
ROUNDS_TO_GET_NEAR = 8


@checked("attack")
class Guided(Attack):
    """Each round prices the swaps of the present rewrite and moves to the best set of them.

    The prices are a transformer's estimate, or real scores where those are cheap. Any other model
    gets `quick_searches`.

    Args:
        rounds: how often a text's swaps are priced, at most.
        wide_rounds: then search the texts that held again, the nearest to a flip first, for this
            many rounds, in each of which `proposals` sets of swaps are put to the model.
    """

    name = "guided"

    def __init__(self, *, rounds: Count = 5, wide_rounds: Whole = 0, proposals: Count = 6) -> None:
        self.rounds = rounds
        self.wide_rounds = wide_rounds
        self.proposals = proposals

    def search(self, oracle: Oracle) -> None:
        if not (oracle.scorer.estimates_edits or oracle.model.cheap_queries):
            for _, search in quick_searches(oracle.model):
                search.search(oracle)
            return
        progress = torch.zeros(len(oracle.labels), device=oracle.labels.device)
        state = self.climb(oracle, progress)
        oracle.score(state.rows, state.choices)
        for wanted in (progress >= NEAR, progress < NEAR) if self.wide_rounds else ():
            rows = oracle.open_rows()
            self._search_wide(oracle, _State.start(oracle, rows[wanted[rows]]))

    def climb(self, oracle: Oracle, progress: Tensor) -> "_State":
        """Return the last rewrites, still unchecked, and note each text's best `progress`."""
        state = _State.start(oracle, oracle.open_rows())
        for turn in range(self.rounds):
            if not len(state.rows):
                break
            losses, worth = state.price(oracle, turn, PRICED_AGAIN if turn else 1.0)
            progress[state.rows] = state.progress
            budget, now = oracle.space.budget[state.rows], state.choices
            state.choices = _best_set(
                state.blended(worth), now, budget, PACE if turn else FIRST_PACE
            )
            going = oracle.is_open(state.rows) & (state.choices != now).any(1)
            if turn:
                reach = _total(worth, _best_set(worth, now, budget, 1.0)) - _total(worth, now)
                going &= losses + SHORTFALL * reach > 0
            state = state.select(going)
        return state

    def _search_wide(self, oracle: Oracle, state: "_State") -> None:
        """Check several noisy proposals a round, and move to the best that has not been tried."""
        tried = rewrite_hashes(state.choices)[:, None]
        for turn in range(self.wide_rounds):
            if not len(state.rows):
                break
            _, worth = state.price(oracle, turn, PRICED_AGAIN if turn % 3 else 1.0)
            proposed = self._proposals(oracle, state, worth, turn)
            hashes = rewrite_hashes(proposed)
            repeated = is_repeat(hashes, tried)
            text, member = (~repeated & oracle.is_open(state.rows)[:, None]).nonzero(as_tuple=True)
            losses = torch.full(hashes.shape, -torch.inf, device=hashes.device)
            losses[text, member] = oracle.score(state.rows[text], proposed[text, member])
            loss, best = first_best(losses)
            state.choices = proposed[torch.arange(len(best), device=best.device), best]
            state.note(loss)
            needed = NEAR * min(1.0, (turn - 1) / ROUNDS_TO_GET_NEAR)
            going = oracle.is_open(state.rows) & loss.isfinite() & (state.progress >= needed)
            state, tried = state.select(going), torch.cat([tried, hashes], 1)[going]

    def _proposals(self, oracle: Oracle, state: "_State", worth: Tensor, turn: int) -> Tensor:
        """Return (N, proposals, L) rewrites, by the blended and the latest prices in turn."""
        _, length, options = worth.shape
        count, device = self.proposals, worth.device
        keys = text_keys(oracle, state.rows).fold_in(self.name, turn).split(count)
        noise = keys.split(length).split(options).uniform().logit(1e-4).mul_(NOISE).exp_()
        noise[:, :2] = 1
        prices = torch.stack([state.blended(worth), worth], 1)[
            :, torch.arange(count, device=device) % 2
        ]
        now, budget = (
            part.repeat_interleave(count, 0)
            for part in (state.choices, oracle.space.budget[state.rows])
        )
        return _best_set((prices * noise).flatten(0, 1), now, budget, PACE).unflatten(
            0, (-1, count)
        )


def quick_searches(model: Classifier) -> list[tuple[str, Attack]]:
    """Return the searches that break most texts soonest where no swap has a price, by name."""
    if not model.has_gradients:
        return [("pwws", PWWS())]
    return [
        ("fgpm", FGPM(steps=3, swaps_per_step=None)),  # most of what fifty would break
        ("guided greedy", BeamSearch(width=1, patience=0, shortlist=3)),
        ("guided greedy", BeamSearch(width=1, patience=1, shortlist=10)),
    ]


@dataclass
class _State:
    """N texts in a search. A swap's *worth* is what it adds to the loss over the original word."""

    rows: Tensor
    choices: Tensor  # (N, L)
    worth: Tensor  # (N, L, K + 1) each swap's running mean
    clean: Tensor  # (N,) the loss of the text as it stands
    progress: Tensor  # (N,) the best share of the way from there to a loss of 0

    @classmethod
    def start(cls, oracle: Oracle, rows: Tensor) -> "_State":
        worth = torch.zeros_like(oracle.allowed[rows], dtype=torch.float32)
        return cls(rows, oracle.space.unchanged()[rows], worth, *worth.new_zeros(2, len(rows)))

    def select(self, which: Tensor) -> "_State":
        return _State(*(part[which] for part in vars(self).values()))

    def note(self, losses: Tensor) -> None:
        self.progress = self.progress.fmax(1 - losses / self.clean.clamp(max=-1e-3))

    def price(self, oracle: Oracle, turn: int, share: float) -> tuple[Tensor, Tensor]:
        """Return the rewrites' losses, and the worth of a share of the swaps; −inf of the rest."""
        allowed, taken = oracle.allowed[self.rows], self.choices[..., None]
        others = allowed.scatter(2, taken, False)
        places = _places(self.worth.masked_fill(~others, -torch.inf).flatten(1)).view_as(allowed)
        count = (share * allowed.sum((1, 2), keepdim=True)).clamp(min=FEWEST_PRICED)
        wanted = others & (places < count)
        wanted[..., 0] = self.choices != 0
        losses, gains = oracle.price_swaps(self.rows, self.choices, wanted)
        gains = gains.scatter(2, taken, 0)
        worth = gains - gains[..., :1]
        priced = worth.isfinite() & allowed
        self.worth = torch.where(
            priced, worth.lerp(self.worth, MOMENTUM if turn else 0), self.worth
        )
        self.clean = self.clean if turn else losses
        self.note(losses)
        return losses, worth.where(priced, -torch.inf)

    def blended(self, worth: Tensor) -> Tensor:
        """Return the running means of the swaps that have just been priced."""
        return self.worth.where(worth.isfinite(), -torch.inf)


def _best_set(worth: Tensor, choices: Tensor, budget: Tensor, pace: float) -> Tensor:
    """Return the (N, L) choices of most worth, with at most `pace` × the budget of new words."""
    value, option = first_best(worth)
    changed = choices != 0
    entering = _places(value.masked_fill(changed, -torch.inf)) < (pace * budget - 1e-6)[:, None]
    value = value.masked_fill(~(changed | entering), -torch.inf)
    return option * ((_places(value) < budget[:, None]) & (value > 0))


def _total(worth: Tensor, choices: Tensor) -> Tensor:
    return worth.gather(2, choices[..., None]).squeeze(2).where(choices != 0, 0).sum(1)


def _places(scores: Tensor) -> Tensor:
    """Number the last axis from the best score down."""
    return ranking(scores).argsort(-1)
