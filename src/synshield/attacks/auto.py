"""The default attack: a cascade that gives each text a verdict."""

from synshield.attacks.attack import Attack
from synshield.attacks.beam import BeamSearch
from synshield.attacks.enumeration import Enumeration
from synshield.attacks.exact.search import EFFORT, ExactSearch
from synshield.attacks.fgpm import FGPM
from synshield.attacks.guided import Guided, quick_searches
from synshield.attacks.iga import IGA
from synshield.attacks.oracle import Oracle
from synshield.attacks.pruning import undo_needless_swaps
from synshield.attacks.pso import PSO
from synshield.validation import Count, checked

WIDE_ROUNDS = 24


@checked("attack")
class Auto(Attack):
    """Runs searches and proofs, best yield per second first, each on the undecided texts only.

    Args:
        thorough: search wide, at thousands of queries a text. None does so where they are cheap.
        effort: exact search's limit for one text, on the models that allow it.
    """

    name = "auto"
    proves = True

    def __init__(self, *, thorough: bool | None = None, effort: Count = EFFORT) -> None:
        self.thorough = thorough
        self.exact = ExactSearch(effort=effort)

    def stages(self, oracle: Oracle) -> list[tuple[str, Attack]]:
        model = oracle.model
        thorough = model.cheap_queries if self.thorough is None else self.thorough
        stages: list[tuple[str, Attack]]
        if oracle.scorer.estimates_edits:
            stages = [("guided", Guided(wide_rounds=WIDE_ROUNDS))]
            if not thorough:
                return [*stages, ("enumeration", Enumeration(limit=1_024))]
        elif model.cheap_queries and model.has_gradients:
            stages = [("fgpm", FGPM())]
        else:
            stages = quick_searches(model)
        stages += [
            ("enumeration", Enumeration(limit=256)),
            ("exact", ExactSearch(effort=self.exact.effort, quick=True)),
            ("greedy", BeamSearch(width=1, patience=2)),
            ("exact", self.exact),
        ]
        if thorough:
            stages += [
                ("beam", BeamSearch(width=4, patience=3)),
                ("iga", IGA()),
                ("pso", PSO()),
                ("enumeration", Enumeration(limit=16_384)),
            ]
        else:
            stages += [
                ("beam", BeamSearch(width=4, patience=3, shortlist=12)),
                ("iga", IGA(population=20, generations=10)),
                ("enumeration", Enumeration(limit=1_024)),
            ]
        return stages

    def search(self, oracle: Oracle) -> None:
        for name, stage in self.stages(oracle):
            if len(oracle.open_rows()):
                oracle.stage = name
                stage.search(oracle)
        undo_needless_swaps(oracle)
