"""Measure how far an LSTM's fast scorer is from the plain model, over every single swap.

Give any keys of `attack.py` that name a model and its texts:

    python benchmarks/lstm_rounding.py dataset=ag_news model=lstm samples=50
"""

import sys

import torch
from jobs import job_and_model

from synshield.threat.space import Edits


def main() -> None:
    job, model = job_and_model(sys.argv[1:])
    sample = job.sample()
    space = job.threat.space(model.read(sample.texts).batch())
    edits, scorer = Edits.where(space.allowed), model.scorer(space)
    with model.evaluating():
        fast = scorer.score_edits(torch.arange(len(space)), space.unchanged(), edits)
        errors = (fast - scorer.plain_logits(edits.base, edits.applied(space.unchanged()))).abs()
    print(
        f"{len(errors):,} swaps in {scorer.reader.dtype}: logits differ by {errors.mean():.4f} "
        f"on average and {errors.max():.4f} at most; the tolerance is {scorer.tolerance}."
    )


if __name__ == "__main__":
    main()
