"""The interface of an attack."""

from typing import ClassVar

from synshield.attacks.oracle import Oracle
from synshield.errors import ImpossibleError
from synshield.models.classifier import Classifier


class Attack:
    """A search, and nothing else: the oracle counts its queries and notes its successes."""

    name: ClassVar[str] = "custom"
    needs_gradients: ClassVar[bool] = False
    # An attack that proves things itself leaves certified texts alone. The others try them all
    # the same, which puts the bounds to the test.
    proves: ClassVar[bool] = False

    def search(self, oracle: Oracle) -> None:
        """Look for flips of `oracle.open_rows()`."""
        raise NotImplementedError

    def check(self, model_class: type[Classifier]) -> None:
        """Refuse, before any work, a model that this attack cannot face."""
        if self.needs_gradients and not model_class.has_gradients:
            raise ImpossibleError(
                f"attack={self.name} needs gradients, and this victim gives only probabilities. "
                "Use attack=auto, or a black-box attack such as pwws or gsa."
            )
