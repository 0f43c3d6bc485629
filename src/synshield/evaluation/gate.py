"""Whether a result passes `fail_under`."""

from synshield.evaluation.caveats import SHORTCUTS_FAILED
from synshield.evaluation.results import Results
from synshield.records.verdicts import Verdict


def shortfall(results: Results, fail_under: float) -> str | None:
    """Say why a result does not pass a gate on accuracy under attack, or return None."""
    if results.attacked_accuracy < fail_under:
        return f"Accuracy under attack is {results.attacked_accuracy:.1%}, below {fail_under:.1%}."
    held = results.having("certified", "survived")
    doubtful = sum(map(_is_doubtful, held))
    # A text with no legal swap cannot fail, so it counts neither for the model nor against it.
    untested = sum(not (example.swappable or _is_doubtful(example)) for example in held)
    right = len(results.having("broken", "certified", "survived"))
    if 2 * untested > right or not right:
        return (
            f"Inconclusive: only {right - untested:,} of the {right:,} texts that the model gets "
            "right have a legal swap, so little or nothing was tested. Use synonyms and a threat "
            "model that fit these texts."
        )
    # Scaled by clean accuracy, or leaving out only right answers would lower the figure by itself.
    settled = (len(held) - doubtful - untested) * right / ((right - untested) * results.n)
    if settled >= fail_under:
        return None
    causes = []
    if untested:
        causes.append(f"{untested:,} have no legal swap")
    if cut_short := results.cut_short:
        causes.append(f"{cut_short:,} were cut short (raise max_queries or max_seconds)")
    if doubtful > cut_short:
        causes.append(f"{doubtful - cut_short:,} are in doubt (see the warnings)")
    return (
        f"Inconclusive: of the texts that held, {' and '.join(causes)}. Without them accuracy "
        f"under attack is {settled:.1%}, below {fail_under:.1%}."
    )


def _is_doubtful(example: Verdict) -> bool:
    caveats = set(example.caveats) - {SHORTCUTS_FAILED}  # the plain model was searched instead
    return example.outcome == "survived" and bool(
        example.cut_short or example.unconfirmed or caveats
    )
