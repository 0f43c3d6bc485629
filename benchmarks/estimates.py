"""Check a transformer's two estimates and its bfloat16 screening against real swaps.

    python benchmarks/estimates.py checkpoint=model.ckpt samples=24

It takes any keys of `attack.py` that name a model and its texts, and tries every swap of each text.
"""

import sys

import torch
from jobs import job_and_model
from scipy.stats import spearmanr
from torch import Tensor

from synshield.attacks.oracle import Oracle
from synshield.threat.space import Edits

CONFIRMED_SWAPS = 200


def compare(estimated: Tensor, real: Tensor, among: Tensor) -> str:
    """Say, as means over texts, how well the estimates rank these swaps."""
    texts = [(guess[at], gain[at]) for guess, gain, at in zip(estimated, real, among, strict=True)]
    figures = [
        [spearmanr(guess, gain).statistic, gain[guess.argmax()], gain.max()]
        for guess, gain in texts
        if len(gain) > 2
    ]
    rank, picked, best = torch.tensor(figures).nanmean(0).tolist()
    return (
        f"rank correlation {rank:.2f}; its pick has {picked / best:.0%} of the best swap's effect"
    )


def screening_error(oracle: Oracle, real: Tensor) -> float:
    """Return the largest error in a lead, over the swaps that move their texts most."""
    edits = Edits.where(oracle.allowed)
    edits = edits.select(real[oracle.allowed].abs().argsort(descending=True)[:CONFIRMED_SWAPS])
    asked = edits.base, edits.applied(oracle.space.unchanged())
    errors = oracle.scorer.logits(*asked) - oracle.scorer.plain_logits(*asked)
    return float((errors.amax(1) - errors.amin(1)).max())


def main() -> None:
    job, model = job_and_model(["samples=24", *sys.argv[1:]])
    texts = job.sample().texts
    with model.evaluating():
        space = job.threat.space(model.read(texts).batch().to(model.device))
        oracle = Oracle(model, space, model.logits(texts).argmax(1).to(model.device))
        asked = torch.arange(len(space), device=model.device), space.unchanged(), oracle.allowed
        losses, priced = oracle.price_swaps(*asked)
        real = oracle.score_swaps(*asked) - losses[:, None, None]
        print(f"{int(oracle.allowed.sum()):,} swaps of {len(texts)} texts")
        for name, gains in ("The estimate", priced), ("FGPM", oracle.estimate_swaps(*asked)[1]):
            print(f"{name}: {compare(gains.cpu(), real.cpu(), oracle.allowed.cpu())}")
        print(f"Largest screening error: {screening_error(oracle, real):.3f}")


if __name__ == "__main__":
    main()
