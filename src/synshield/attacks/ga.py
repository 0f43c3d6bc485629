"""The genetic algorithm of Alzantot et al. (2018)."""

from torch import Tensor

from synshield.attacks.cache import QueryCache
from synshield.attacks.genetic import GeneticAttack
from synshield.attacks.oracle import Oracle
from synshield.attacks.randomness import RandomKeys
from synshield.validation import Count, Positive, checked


@checked("attack")
class GA(GeneticAttack):
    """Starts from mutations of the text, crosses word by word, and never swaps a word twice."""

    name = "ga"

    def __init__(
        self,
        *,
        population: Count = 60,
        generations: Count = 20,
        temperature: Positive = 0.3,
        tries: Count = 2,
    ) -> None:
        super().__init__(population, generations, temperature, tries)

    def first_generation(
        self, cache: QueryCache, rows: Tensor, keys: RandomKeys
    ) -> tuple[Tensor, Tensor]:
        copies = rows.repeat_interleave(self.population)
        unchanged = cache.oracle.space.unchanged()[copies]
        own = RandomKeys(keys.split(self.population).values.flatten())
        members, _, losses = self.mutated(cache, copies, unchanged, unchanged.short(), own)
        return members.view(len(rows), self.population, -1), losses.view(len(rows), -1)

    def from_second_parent(self, keys: RandomKeys, lengths: Tensor, width: int) -> Tensor:
        return keys.split(width).uniform() < 0.5

    def mutation_weights(self, oracle: Oracle, rows: Tensor, times: Tensor) -> Tensor:
        return oracle.allowed.sum(2)[rows] * (times == 0)
