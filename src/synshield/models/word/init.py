"""The word vectors that a new model starts from."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.errors import UserError
from synshield.models.classifier import TrainingWords

log = logging.getLogger(__name__)

UNTRAINED_SPREAD = 0.1
REDUCED_SPREAD = 0.3  # about GloVe's
# The principal components are those of this many words, the most frequent.
COMMON_WORDS = 8_000


def initial_vectors(words: Sequence[str], training: TrainingWords, size: int) -> Tensor:
    """Return (words, size) vectors for a vocabulary that lists its most frequent words first."""
    pretrained = training.vectors
    given = size if pretrained is None else pretrained.vectors.shape[1]
    if given < size:
        raise UserError(
            f"The vectors in embeddings.path have {given} dimensions, and the model expects "
            f"{size}. Set model.embedding_size={given}."
        )
    vectors = torch.empty(len(words), given).normal_(std=UNTRAINED_SPREAD)
    if not words:
        return vectors[:, :size]
    if pretrained is not None:
        rows = np.array([pretrained.index.get(word, -1) for word in words])
        found = torch.from_numpy(pretrained.vectors[rows[rows >= 0]]).float()
        # Fading and principal components both take the origin for the average word.
        centred = training.rare_count or given > size
        vectors[torch.from_numpy(rows >= 0)] = found - found.mean(0) if centred else found
    counts = torch.tensor([float(training.counts.get(word, 0)) for word in words])
    if training.rare_count:
        vectors *= (counts / (counts + training.rare_count))[:, None]
    if training.smoothing:
        weights = (counts + 1) ** training.count_power
        vectors = smoothed(vectors, _swappable_pairs(words, training), weights, training.smoothing)
    if given > size:
        log.info("Reducing the word vectors from %d to model.embedding_size=%d.", given, size)
        vectors = reduced(vectors, size)
    return vectors


def _swappable_pairs(words: Sequence[str], training: TrainingWords) -> Tensor:
    rows = {word: row for row, word in enumerate(words)}
    pairs = [
        (row, rows[other])
        for word, row in rows.items()
        if training.substitutes and word in training.counts
        for other in training.substitutes(word)
        if other in rows
    ]
    return torch.tensor(pairs, dtype=torch.long).view(-1, 2)


def smoothed(vectors: Tensor, pairs: Tensor, weights: Tensor, rounds: int) -> Tensor:
    """Replace each vector, round by round, by a mean over itself and its neighbours.

    Args:
        pairs: (P, 2) rows that are each other's neighbours.
        weights: (V,) how much each row counts in a mean.
    """
    rows = torch.arange(len(vectors))
    links = torch.cat([rows[:, None].expand(-1, 2), pairs, pairs.flip(1)])
    target, source = links[links[:, 0].argsort(stable=True)].T.contiguous()
    starts = torch.searchsorted(target, rows)
    shares = weights[source] / target.bincount(weights[source])[target]
    for _ in range(rounds):
        vectors = F.embedding_bag(source, vectors, starts, mode="sum", per_sample_weights=shares)
    return vectors


def reduced(vectors: Tensor, size: int) -> Tensor:
    """Keep the `size` leading principal components, each with the same spread."""
    common = vectors[:COMMON_WORDS].double()
    variances, axes = torch.linalg.eigh(common.T @ common)
    evening = variances[-size:].clamp(min=variances[-1] * 1e-6) ** -0.5
    components = vectors @ (axes[:, -size:] * evening).float()
    return components * (REDUCED_SPREAD / components[:COMMON_WORDS].square().mean().sqrt())
