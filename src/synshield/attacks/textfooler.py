"""The search of TextFooler (Jin et al., 2020)."""

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import Oracle
from synshield.attacks.ordered import probe_words, swap_in_order
from synshield.attacks.ranking import ranking
from synshield.threat.space import DELETED


class TextFooler(Attack):
    """Orders words by how much deleting them hurts, and gives each in turn its best synonym."""

    name = "textfooler"

    def search(self, oracle: Oracle) -> None:
        rows = oracle.open_rows()
        start = oracle.score(rows, oracle.space.unchanged()[rows])
        swap_in_order(oracle, rows, ranking(probe_words(oracle, rows, DELETED)), start)
