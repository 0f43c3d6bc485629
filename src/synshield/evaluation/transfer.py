"""Scoring the adversarial texts made against one model on another."""

import time
from collections.abc import Sequence
from typing import Any

from synshield.data.classes import match_classes
from synshield.evaluation.results import Results
from synshield.models.classifier import Classifier
from synshield.records.verdicts import Verdict


def transfer(
    model: Classifier, sources: Sequence[Verdict], threat: dict[str, Any], *, labelled: bool = True
) -> Results:
    """Return `model`'s verdicts when each text may be replaced by the source run's flip of it."""
    started = time.monotonic()
    names = list(dict.fromkeys(source.label for source in sources))
    own_name = {
        name: model.classes[output]
        for name, output in zip(names, match_classes(model.classes, names), strict=True)
    }

    def predict(texts: list[str]) -> list[str]:
        return [model.classes[output] for output in model.logits(texts).argmax(1).tolist()]

    texts = [source.text for source in sources]
    corpus = model.read(texts)
    changed = iter(predict([source.adversarial for source in sources if source.adversarial]))
    verdicts = []
    for source, prediction, words, cut in zip(
        sources, predict(texts), corpus.lengths.tolist(), corpus.cut.tolist(), strict=True
    ):
        label = own_name[source.label] if labelled else prediction
        outcome: Any = "survived" if prediction == label else "misclassified"
        verdict = Verdict(source.index, source.text, label, prediction, outcome, words, cut)
        if source.adversarial:
            verdict.queries, new = 2, next(changed)
            if prediction == label != new:
                verdict.outcome, verdict.decided_by = "broken", "transfer"
                verdict.adversarial, verdict.adversarial_prediction = source.adversarial, new
                verdict.swaps, verdict.queries_to_break = source.swaps, 2
        verdicts.append(verdict)
    seconds = time.monotonic() - started
    return Results(verdicts, "transfer", threat, seconds, proofs_tried=False, labelled=labelled)
