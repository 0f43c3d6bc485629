"""What the searches that keep many rewrites of each text have in common."""

import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.cache import QueryCache
from synshield.attacks.oracle import Oracle
from synshield.attacks.randomness import RandomKeys
from synshield.validation import Count, checked

# Limits on the texts searched together: on their caches, and on members × words × options.
TEXTS_PER_GROUP = 256
CELLS_PER_GROUP = 2**22


@checked("attack")
class PopulationAttack(Attack):
    """Searches the open texts group by group, so that memory does not grow with their number."""

    def __init__(self, population: Count) -> None:
        self.population = population

    def search(self, oracle: Oracle) -> None:
        waiting = oracle.open_rows()
        cells = self.population * oracle.allowed.shape[1:].numel()
        for group in waiting.split(min(TEXTS_PER_GROUP, max(1, CELLS_PER_GROUP // cells))):
            if len(rows := group[oracle.is_open(group)]):
                self.evolve(
                    QueryCache(oracle, rows), rows, text_keys(oracle, rows).fold_in(self.name)
                )

    def evolve(self, cache: QueryCache, rows: Tensor, keys: RandomKeys) -> None:
        """Search the texts at `rows`, each with its own key."""
        raise NotImplementedError


def text_keys(oracle: Oracle, rows: Tensor) -> RandomKeys:
    texts = oracle.space.batch.texts
    return RandomKeys.for_texts([texts[row] for row in rows.tolist()], oracle.seed, rows.device)


def within_budget(choices: Tensor, budget: Tensor, keys: RandomKeys) -> Tensor:
    """Undo random swaps of (..., L) choices until each rewrite is legal. The keys are (...)."""
    excess = (choices != 0).sum(-1) - budget
    over = (excess > 0).nonzero(as_tuple=True)
    trimmed = choices[over]
    lots = keys[over].split(choices.shape[-1]).uniform().masked_fill_(trimmed == 0, torch.inf)
    order = lots.argsort(dim=1, stable=True)
    undone = torch.arange(order.shape[1], device=order.device) < excess[over][:, None]
    return choices.index_put(over, trimmed.masked_fill_(undone.scatter(1, order, undone), 0))
