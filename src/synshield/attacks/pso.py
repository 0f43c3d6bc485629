"""Particle swarm optimisation over synonyms (Zang et al., 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.attacks.cache import QueryCache
from synshield.attacks.population import PopulationAttack, within_budget
from synshield.attacks.randomness import RandomKeys
from synshield.attacks.ranking import TIE, first_best
from synshield.validation import Count, checked

# Inertia, and the chance of a move towards a particle's own best, fall from HIGH to LOW.
HIGH, LOW = 0.8, 0.2
MAX_VELOCITY = 3.0


@checked("attack")
class PSO(PopulationAttack):
    """Particles copy words from their own best rewrite and from the swarm's, and then mutate."""

    name = "pso"

    def __init__(self, *, population: Count = 60, iterations: Count = 20) -> None:
        super().__init__(population)
        self.iterations = iterations

    def evolve(self, cache: QueryCache, rows: Tensor, keys: RandomKeys) -> None:
        oracle, size = cache.oracle, self.population
        unchanged = oracle.space.unchanged()[rows]
        start = cache.score(rows, unchanged)
        bests, best_losses = mutations(cache, rows, unchanged, start, keys.split(size))
        particles = bests.clone()  # (T, P, L)
        pace = (2 * keys.fold_in("velocity").split(size).uniform() - 1) * MAX_VELOCITY
        velocity = pace[..., None].expand_as(particles)
        for step in range(self.iterations):
            going = oracle.is_open(rows)
            rows, keys, particles = rows[going], keys[going], particles[going]
            velocity, bests, best_losses = velocity[going], bests[going], best_losses[going]
            if not len(rows):
                return
            own = keys.fold_in(step).split(size)
            leader = bests.take_along_dim(first_best(best_losses)[1][:, None, None], 1)
            inertia = HIGH - (HIGH - LOW) * step / self.iterations
            pull = (particles != bests).float() + (particles != leader) - 1
            velocity = inertia * velocity + (1 - inertia) * 2 * MAX_VELOCITY * pull
            chance = velocity.sigmoid()
            particles = _moved(particles, bests, inertia, chance, own.fold_in("own best"))
            particles = _moved(particles, leader, 1 - inertia, chance, own.fold_in("leader"))
            particles = within_budget(
                particles, oracle.space.budget[rows, None], own.fold_in("trim")
            )
            losses = _score_and_mutate(cache, rows, particles, own)
            better = losses > best_losses + TIE
            bests[better], best_losses[better] = particles[better], losses[better]


def _moved(
    particles: Tensor, goal: Tensor, moves: float, chance: Tensor, keys: RandomKeys
) -> Tensor:
    """Let a share `moves` of the particles take each of the goal's words with its `chance`."""
    taken = keys.split(particles.shape[2]).uniform() < chance
    return torch.where(taken & (keys.uniform() < moves)[..., None], goal, particles)


def _score_and_mutate(
    cache: QueryCache, rows: Tensor, particles: Tensor, keys: RandomKeys
) -> Tensor:
    """Mutate particles in place, the little changed ones most often, and return their losses."""
    oracle = cache.oracle
    texts, size, _ = particles.shape
    losses = cache.score(rows.repeat_interleave(size), particles.flatten(0, 1)).view(texts, size)
    swaps = (particles != 0).sum(2)
    mutates = (
        keys.fold_in("mutates").uniform() < 1 - 2 * swaps / oracle.space.batch.lengths[rows, None]
    )
    mutates &= (swaps < oracle.space.budget[rows, None]) & oracle.is_open(rows)[:, None]
    text, _ = at = mutates.nonzero(as_tuple=True)
    mutants, found = mutations(cache, rows[text], particles[at], losses[at], keys[at][:, None])
    particles[at], losses[at] = mutants.squeeze(1), found.squeeze(1)
    return losses


def mutations(
    cache: QueryCache, rows: Tensor, choices: Tensor, losses: Tensor, keys: RandomKeys
) -> tuple[Tensor, Tensor]:
    """Return (N, M, L) mutants of N rewrites with room for a swap, one per key, and their losses.

    A mutant gives one unchanged word its best synonym. The word is drawn in proportion to the
    fall in F that this brings, or evenly where no word brings any.
    """
    wanted = cache.oracle.allowed[rows] & (choices == 0)[..., None]
    best, option = first_best(cache.score_swaps(rows, choices, wanted))
    rise = (F.logsigmoid(best) - F.logsigmoid(losses)[:, None]).double().expm1()
    gains = torch.where(best > losses[:, None] + TIE, rise, 0)
    free = best.isfinite()
    words = keys.fold_in("word").pick(torch.where(gains.any(1, keepdim=True), gains, free.double()))
    option = torch.where(free, option, choices).gather(1, words)
    mutants = choices[:, None].repeat(1, words.shape[1], 1)
    mutants.scatter_(2, words[..., None], option[..., None])
    return mutants, torch.where(free, best, losses[:, None]).gather(1, words)
