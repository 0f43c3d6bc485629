"""Probability Weighted Word Saliency (Ren et al., 2019)."""

import torch

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.ordered import probe_words, swap_in_order
from synshield.attacks.ranking import ranking
from synshield.threat.space import MASKED


class PWWS(Attack):
    """Orders words by softmax(saliency) × the drop in probability from their best synonym.

    The synonym is chosen afresh when a word's turn comes, as in TextAttack.
    """

    name = "pwws"

    def search(self, oracle: Oracle) -> None:
        rows = oracle.open_rows()
        unchanged = oracle.space.unchanged()[rows]
        best = oracle.score_swaps(rows, unchanged, oracle.allowed[rows]).amax(2)
        going = oracle.is_open(rows)
        rows, best = rows[going], best[going]
        start = oracle.score(rows, unchanged[going])
        # The sigmoid of a loss is 1 − F. Softmax's denominator cannot change the order.
        saliency = probe_words(oracle, rows, MASKED).sigmoid()
        # Dividing by the text's own 1 − F keeps tiny drops apart when the model is very sure.
        log_ratio = (
            torch.nn.functional.logsigmoid(best) - torch.nn.functional.logsigmoid(start)[:, None]
        )
        priority = saliency.exp() * log_ratio.double().expm1()
        order = ranking(priority.asinh().masked_fill(best.isinf(), -torch.inf))
        swap_in_order(oracle, rows, order, start)
