"""The loop that the two genetic algorithms share: select, cross, mutate."""

import torch
from torch import Tensor

from synshield.attacks.cache import QueryCache
from synshield.attacks.oracle import Oracle
from synshield.attacks.population import PopulationAttack, within_budget
from synshield.attacks.randomness import RandomKeys
from synshield.attacks.ranking import TIE, first_best
from synshield.threat.space import Edits
from synshield.validation import Count, Positive, checked


@checked("attack")
class GeneticAttack(PopulationAttack):
    """Keeps each text's best member, and replaces the others by mutated children.

    Members are (T, P, L) choices, with (T, P) losses that are −inf where a text has fewer than
    P members. `times` counts the mutations that each of a member's words has been through.

    Args:
        temperature: of the softmax over losses by which parents are drawn. The papers take it
            over 1 − F, which is nearly 0 for every member where the model is sure.
        tries: how many words a mutation tries in turn, until one raises the loss.
    """

    def __init__(
        self, population: Count, generations: Count, temperature: Positive, tries: Count
    ) -> None:
        super().__init__(population)
        self.generations = generations
        self.tries = tries
        self.temperature = temperature

    def first_generation(
        self, cache: QueryCache, rows: Tensor, keys: RandomKeys
    ) -> tuple[Tensor, Tensor]:
        """Return the first members and their losses."""
        raise NotImplementedError

    def from_second_parent(self, keys: RandomKeys, lengths: Tensor, width: int) -> Tensor:
        """Return (T, P, width): the words that each child takes from its second parent."""
        raise NotImplementedError

    def mutation_weights(self, oracle: Oracle, rows: Tensor, times: Tensor) -> Tensor:
        """Return (N, L) odds that a mutation takes each word, 0 where it must not."""
        raise NotImplementedError

    def evolve(self, cache: QueryCache, rows: Tensor, keys: RandomKeys) -> None:
        oracle = cache.oracle
        members, losses = self.first_generation(cache, rows, keys.fold_in("start"))
        times = (members != 0).short()
        for generation in range(self.generations):
            going = oracle.is_open(rows)
            rows, keys = rows[going], keys[going]
            members, times, losses = members[going], times[going], losses[going]
            if not len(rows):
                return
            own = keys.fold_in(generation).split(members.shape[1])
            best_loss, best = first_best(losses)
            members, times = self._children(oracle, rows, members, times, losses, best, own)
            losses[:, 0] = best_loss
            born = losses.isfinite()
            born[:, 0] = False
            text, _ = at = born.nonzero(as_tuple=True)
            members[at], times[at], losses[at] = self.mutated(
                cache, rows[text], members[at], times[at], own[at]
            )

    def _children(
        self,
        oracle: Oracle,
        rows: Tensor,
        members: Tensor,
        times: Tensor,
        losses: Tensor,
        best: Tensor,
        keys: RandomKeys,
    ) -> tuple[Tensor, Tensor]:
        """Cross pairs of parents. The first child is a copy of the member at `best`."""
        fitness = (losses / self.temperature).softmax(1)
        first, second = (keys.fold_in("parent", which).pick(fitness) for which in range(2))
        first[:, 0] = second[:, 0] = best
        lengths = oracle.space.batch.lengths[rows]
        crossed = self.from_second_parent(keys.fold_in("cross"), lengths, members.shape[2])
        parent = torch.where(crossed, second[..., None], first[..., None])
        budget = oracle.space.budget[rows, None]
        children = within_budget(members.gather(1, parent), budget, keys.fold_in("trim"))
        return children, times.gather(1, parent) * (children != 0)

    def mutated(
        self, cache: QueryCache, rows: Tensor, choices: Tensor, times: Tensor, keys: RandomKeys
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Give a random word of N rewrites its best synonym, in place, if that raises the loss.

        Returns the choices, the times and the (N,) losses.
        """
        oracle = cache.oracle
        changed = choices != 0
        room = changed.sum(1) < oracle.space.budget[rows]
        weights = self.mutation_weights(oracle, rows, times) * (changed | room[:, None])
        losses = torch.full(rows.shape, -torch.inf, device=rows.device)
        stuck = ~weights.any(1)
        losses[stuck] = cache.score(rows[stuck], choices[stuck])
        trying = (~stuck).nonzero().squeeze(1)
        for attempt in range(self.tries):
            trying = trying[oracle.is_open(rows[trying]) & weights[trying].any(1)]
            if not len(trying):
                break
            position = keys[trying, None].fold_in("word", attempt).pick(weights[trying]).squeeze(1)
            # The word as it stands is one of the options: an edit is cheaper than a whole text.
            present = choices[trying, position, None]
            wanted = oracle.allowed[rows[trying], position].scatter_(1, present, True)
            base, option = wanted.nonzero(as_tuple=True)
            edits = Edits(base, position[base], option)
            scores = losses.new_full(wanted.shape, -torch.inf)
            scores[base, option] = cache.score_edits(rows[trying], choices[trying], edits)
            before = scores.gather(1, present).squeeze(1)
            loss, option = first_best(scores)
            better = loss > before + TIE
            losses[trying] = torch.where(better, loss, before)
            choices[trying[better], position[better]] = option[better]
            times[trying[better], position[better]] += 1
            weights[trying, position] = 0
            trying = trying[~better]
        return choices, times, losses
