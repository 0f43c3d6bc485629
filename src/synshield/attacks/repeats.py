"""Finding out that a model is random, by asking it again."""

import torch
from torch import Tensor

from synshield.models.shortcuts import Shortcuts

# Two answers differ if their probabilities or their log-odds are this many roundings apart.
PROBABILITY_ROUNDINGS, LOG_ODDS_ROUNDINGS = 1, 100


class Repeats:
    """Compares repeated answers. A proof speaks of one fixed function, so one difference voids it.

    Attributes:
        differ: whether the model has answered the same question in two ways.
    """

    def __init__(self, shortcuts: Shortcuts) -> None:
        self.differ = False
        self._shortcuts = shortcuts
        self._generators = self._generator_states()

    @property
    def needed(self) -> bool:
        """Stock layers that have drawn no random number cannot have answered by chance."""
        return not self.differ and (
            self._shortcuts.runs_outside_code or self._generators != self._generator_states()
        )

    def compare(self, first: Tensor, second: Tensor) -> None:
        """Take two answers to the same questions, as log-odds against one class."""
        rounding = self._shortcuts.rounding
        apart = (first.sigmoid() - second.sigmoid()).abs() > PROBABILITY_ROUNDINGS * rounding
        # Far from the boundary, rounding a probability moves its logarithm without limit.
        moderate = torch.maximum(first.abs(), second.abs()) < 8
        apart |= moderate & ((first - second).abs() > LOG_ODDS_ROUNDINGS * rounding)
        self.differ |= bool(apart.any())

    def _generator_states(self) -> list[bytes]:
        device = self._shortcuts.model.device
        states = [torch.get_rng_state()]
        if device.type != "cpu" and torch.accelerator.is_available():
            states.append(torch.get_device_module(device).get_rng_state(device))
        return [state.numpy().tobytes() for state in states]
