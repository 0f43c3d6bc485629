"""The attack of Papernot et al. (2016), restricted to synonyms."""

import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.population import text_keys
from synshield.attacks.randomness import RandomKeys
from synshield.attacks.ranking import first_best


class Papernot(Attack):
    """Each step moves a random word to the synonym whose direction has the gradient's signs."""

    name = "papernot"
    needs_gradients = True

    def search(self, oracle: Oracle) -> None:
        for rows in oracle.open_rows().split(oracle.scorer.rewrites_per_call()):
            self._search(oracle, rows, text_keys(oracle, rows).fold_in(self.name))

    def _search(self, oracle: Oracle, rows: Tensor, keys: RandomKeys) -> None:
        table, index = oracle.scorer.word_vectors()
        choices = oracle.space.unchanged()[rows]
        going = torch.arange(len(rows), device=rows.device)
        swaps = 0
        while len(going := going[oracle.is_open(rows[going])]):
            spent = oracle.space.budget[rows[going]] == swaps
            oracle.score(rows[going[spent]], choices[going[spent]])
            if not len(going := going[~spent]):
                return
            _, gradient = oracle.gradients(rows[going], choices[going])
            # A word without a gradient has no signs to match.
            free = oracle.allowed[rows[going]].any(2) & (choices[going] == 0) & gradient.any(2)
            live = free.any(1).nonzero().squeeze(1)
            going = going[live]
            position = keys[going, None].fold_in(swaps).pick(free[live]).squeeze(1)
            vectors = table[index[rows[going], position]]
            signs = gradient[live, position, None].sign()
            agreement = ((vectors - vectors[:, :1]).sign() * signs).sum(2)
            agreement.masked_fill_(~oracle.allowed[rows[going], position], -torch.inf)
            choices[going, position] = first_best(agreement)[1]
            swaps += 1
