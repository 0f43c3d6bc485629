"""Check FGPM's estimates and the bfloat16 screen on a transformer, against real swaps.

    python benchmarks/word_pieces.py checkpoint=model.ckpt samples=100

It takes any keys of `attack.py` that name a model and its texts.
"""

import sys
from typing import Any

import torch
from jobs import job_and_model
from scipy.stats import spearmanr
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.fgpm import FGPM
from synshield.attacks.oracle import Oracle
from synshield.evaluation.evaluator import Evaluator, model_labels
from synshield.threat.space import Edits

SCORED_TEXTS = 24  # every swap of these is tried
CONFIRMED_SWAPS = 150


class RandomSwaps(Attack):
    """FGPM's control: one more swap per query, up to the same budget, but drawn at random."""

    name = "random"

    def search(self, oracle: Oracle) -> None:
        choices, left = oracle.space.unchanged(), oracle.allowed.clone()
        while True:
            rows = oracle.open_rows()
            room = (choices[rows] != 0).sum(1) < oracle.space.budget[rows]
            if not len(rows := rows[room & left[rows].flatten(1).any(1)]):
                return
            cell = left[rows].flatten(1).float().multinomial(1).squeeze(1)
            position = cell // left.shape[2]
            choices[rows, position], left[rows, position] = cell % left.shape[2], False
            oracle.score(rows, choices[rows])


def same_piece_count(model: Any, oracle: Oracle) -> Tensor:
    """Return (B, L, K + 1): whether a swap leaves the text with as many pieces as it had."""
    edits, space = Edits.where(oracle.allowed), oracle.space
    texts = [*space.batch.texts, *space.texts(edits.base, edits.applied(space.unchanged()))]
    counts = torch.tensor([len(encoding) for encoding in model.reader.encodings(texts)])
    same = counts[len(space) :] == counts[edits.base]
    return torch.zeros_like(oracle.allowed).index_put_(tuple(edits), same)


def compare(estimated: Tensor, real: Tensor, among: Tensor) -> str:
    """Say, as means over texts, how well the estimates rank these swaps."""
    texts = [(guess[at], gain[at]) for guess, gain, at in zip(estimated, real, among, strict=True)]
    figures = [
        [spearmanr(guess, gain).statistic, gain[guess.argmax()], gain.mean(), gain.max()]
        for guess, gain in texts
        if len(gain) > 2
    ]
    rank, chosen, random, best = torch.tensor(figures).nanmean(0).tolist()
    return (
        f"{int(among.sum())} swaps, rank correlation {rank:.2f}; the loss rises by {chosen:.3f} "
        f"with FGPM's pick, {random:.3f} with a random swap, {best:.3f} with the best"
    )


def screening_error(oracle: Oracle, real: Tensor) -> float:
    """Return the largest error in a lead, over the swaps that move their texts most."""
    edits = Edits.where(oracle.allowed)
    edits = edits.select(real[oracle.allowed].abs().argsort(descending=True)[:CONFIRMED_SWAPS])
    asked = edits.base, edits.applied(oracle.space.unchanged())
    errors = oracle.scorer.logits(*asked) - oracle.scorer.plain_logits(*asked)
    return float((errors.amax(1) - errors.amin(1)).max())


def main() -> None:
    torch.manual_seed(0)
    job, model = job_and_model(sys.argv[1:])
    examples = job.sample()
    for attack in (FGPM(), RandomSwaps()):
        results = Evaluator(model, attack, job.threat).run(examples)
        print(
            f"{attack.name}: {results.clean_accuracy:.1%} to {results.attacked_accuracy:.1%} on "
            f"{results.n} texts, {results.queries / results.n:.1f} queries a text"
        )

    few = examples.sample(SCORED_TEXTS, 0)
    with model.evaluating():
        space = job.threat.space(model.read(few.texts).batch())
        oracle = Oracle(model, space, torch.tensor(model_labels(model, few)))
        asked = torch.arange(len(space)), space.unchanged(), oracle.allowed
        losses, estimated = oracle.estimate_swaps(*asked)
        real = oracle.score_swaps(*asked) - losses[:, None, None]
        same = same_piece_count(model, oracle)
        print("As many pieces:", compare(estimated, real, same))
        print("More or fewer pieces:", compare(estimated, real, oracle.allowed & ~same))
        print(f"Largest screening error: {screening_error(oracle, real):.3f}")


if __name__ == "__main__":
    main()
