"""The errors that a caller may want to tell apart."""


class UserError(ValueError):
    """A mistake in the user's input. Its message names cause and cure in one or two lines."""


class ImpossibleError(UserError):
    """Settings that are each valid but cannot go together. A sweep records these as skips."""


class SoundnessError(RuntimeError):
    """A proof and a counterexample disagree, or a claimed success is not legal: a bug in us."""


class GateError(Exception):
    """A result, fully written, that does not meet `fail_under`."""
