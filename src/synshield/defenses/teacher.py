"""A quick, accurate and undefended classifier, whose soft labels a robust model learns from."""

import zlib

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from synshield.data.source import Examples
from synshield.text.batch import TextBatch, length_buckets
from synshield.text.cache import cached_corpus

NO_GRAM = 0
FEWEST_TEXTS = 3  # that a word or pair must occur in to get a weight
WEIGHT_PENALTY = 10.0  # on the squares, against the sum of the texts' losses
ITERATIONS = 60
TEMPERATURE = 0.7  # a piece of a text holds less evidence than the whole texts that it is fitted to
WORDS_AT_ONCE = 1 << 18


class NgramTeacher:
    """Logistic regression on which words and word pairs occur, scaled by naive Bayes ratios.

    The scaling is that of Wang and Manning (2012), taken for each class against the rest.
    """

    def __init__(self, examples: Examples) -> None:
        from scipy.sparse import csr_array

        corpus, keys, texts = cached_corpus(examples.texts), [], []
        for bucket in length_buckets(corpus.lengths, WORDS_AT_ONCE):
            grams = _distinct_grams(corpus.batch(bucket)).numpy()
            keys.append(grams[grams != NO_GRAM])
            texts.append(bucket.repeat((grams != NO_GRAM).sum(1)))
        known, column, counts = np.unique(
            np.concatenate(keys), return_inverse=True, return_counts=True
        )
        occurs = csr_array(
            (np.ones(len(column)), (np.concatenate(texts), column)), (len(corpus), len(known))
        )
        common = (counts >= FEWEST_TEXTS).nonzero()[0]
        targets = np.eye(len(examples.classes))[examples.labels]
        weights, bias = _fitted(occurs[:, common], targets)
        # Row 0 is for no gram, and for those without a weight.
        self._keys = F.pad(torch.from_numpy(known[common]), (1, 0), value=NO_GRAM)
        self._weights = F.pad(torch.from_numpy(weights).float(), (0, 0, 1, 0))
        self._bias = torch.from_numpy(bias).float()

    def probabilities(self, batch: TextBatch) -> Tensor:
        """Return (B, C) soft labels, on the batch's device."""
        grams = _distinct_grams(batch).cpu()
        rows = torch.searchsorted(self._keys, grams).clamp_(max=len(self._keys) - 1)
        rows *= self._keys[rows] == grams
        logits = self._weights[rows].sum(1) + self._bias
        return (logits / TEMPERATURE).softmax(1).to(batch.words.device)


def _distinct_grams(batch: TextBatch) -> Tensor:
    """Return a positive number for each word and pair of a text, once, among NO_GRAMs."""
    words = batch.lexicon.look_up(batch.words, NgramTeacher, _hashes)
    pairs = ((words[:, :-1] << 31) + words[:, 1:]) * (words[:, 1:] != NO_GRAM)
    grams = torch.cat([words, pairs], 1).sort(1).values
    return grams * (grams != F.pad(grams[:, :-1], (1, 0)))


def _hashes(words: list[str]) -> list[int]:
    return [zlib.crc32(word.encode()) >> 1 if word else NO_GRAM for word in words]


def _fitted(occurs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (G, C) weights and (C,) biases, for a sparse (N, G) matrix and one-hot targets."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    within, outside = (occurs.T @ side + 1 for side in (targets, 1 - targets))
    ratios = np.log(within / within.sum(0)) - np.log(outside / outside.sum(0))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(-1, targets.shape[1])
        free, bias = table[:-1], table[-1]
        log_shares = log_softmax(occurs @ (free * ratios) + bias, axis=1)
        errors = np.exp(log_shares) - targets
        loss = WEIGHT_PENALTY * np.square(free).sum() - (targets * log_shares).sum()
        gradient = (occurs.T @ errors) * ratios + 2 * WEIGHT_PENALTY * free
        return loss, np.append(gradient, errors.sum(0))

    start = np.zeros(ratios.size + targets.shape[1])
    found = minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    table = found.x.reshape(-1, targets.shape[1])
    return table[:-1] * ratios, table[-1]
