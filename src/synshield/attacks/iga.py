"""The Improved Genetic Algorithm (Wang, Jin and He, 2019)."""

import torch
from torch import Tensor

from synshield.attacks.cache import QueryCache
from synshield.attacks.genetic import GeneticAttack
from synshield.attacks.oracle import Oracle
from synshield.attacks.randomness import RandomKeys
from synshield.attacks.ranking import first_best, ranking
from synshield.validation import Count, Positive, checked


@checked("attack")
class IGA(GeneticAttack):
    """Starts from each word's best swap, crosses at one point, and may swap a word again.

    Args:
        population: a text has one member per swappable word, up to this many.
        swaps_per_word: how often one word of a member may be swapped.
    """

    name = "iga"

    def __init__(
        self,
        *,
        population: Count = 60,
        generations: Count = 20,
        temperature: Positive = 0.3,
        tries: Count = 4,
        swaps_per_word: Count = 5,
    ) -> None:
        super().__init__(population, generations, temperature, tries)
        self.swaps_per_word = swaps_per_word

    def first_generation(
        self, cache: QueryCache, rows: Tensor, keys: RandomKeys
    ) -> tuple[Tensor, Tensor]:
        unchanged, allowed = cache.oracle.space.unchanged()[rows], cache.oracle.allowed[rows]
        losses, options = first_best(cache.score_swaps(rows, unchanged, allowed))
        size = min(self.population, int(allowed.any(2).sum(1).max()))
        words = ranking(losses)[:, :size]
        members = unchanged[:, None].repeat(1, size, 1)
        members.scatter_(2, words[..., None], options.gather(1, words)[..., None])
        return members, losses.gather(1, words)

    def from_second_parent(self, keys: RandomKeys, lengths: Tensor, width: int) -> Tensor:
        cut = (keys.uniform() * lengths[:, None]).long()
        return torch.arange(width, device=cut.device) >= cut[..., None]

    def mutation_weights(self, oracle: Oracle, rows: Tensor, times: Tensor) -> Tensor:
        return oracle.allowed.any(2)[rows] * (self.swaps_per_word - times.long())
