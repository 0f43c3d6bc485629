"""The losses of adversarial training, on (B, C) clean and adversarial logits.

Each is a mean over the batch. `norm` is "l2" for the Euclidean distance that the FGPM paper
writes, or "mse" for the mean squared error that its authors' code uses.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Norm = Literal["l2", "mse"]


def distance(first: Tensor, second: Tensor, norm: str) -> Tensor:
    if norm == "mse":
        return F.mse_loss(first, second)
    return torch.linalg.vector_norm(first - second, dim=1).mean()


def standard_loss(clean: Tensor, adversarial: Tensor, labels: Tensor, *, alpha: float) -> Tensor:
    mixed = alpha * F.cross_entropy(clean, labels)
    return mixed + (1 - alpha) * F.cross_entropy(adversarial, labels)


def alp_loss(
    clean: Tensor, adversarial: Tensor, labels: Tensor, *, alpha: float, lam: float, norm: str
) -> Tensor:
    """Adversarial logit pairing, the loss of ATFL."""
    pairing = distance(clean, adversarial, norm)
    return standard_loss(clean, adversarial, labels, alpha=alpha) + lam * pairing


def trades_loss(
    clean: Tensor, adversarial: Tensor, labels: Tensor, *, lam: float, norm: str
) -> Tensor:
    pairing = distance(clean.softmax(1), adversarial.softmax(1), norm)
    return F.cross_entropy(clean, labels) + lam * pairing


def mma_loss(clean: Tensor, adversarial: Tensor, labels: Tensor) -> Tensor:
    right = clean.argmax(1) == labels
    return F.cross_entropy(torch.where(right[:, None], adversarial, clean), labels)


def mart_loss(clean: Tensor, adversarial: Tensor, labels: Tensor, *, lam: float) -> Tensor:
    log_clean, log_adversarial = clean.log_softmax(1), adversarial.log_softmax(1)
    rival = adversarial.scatter(1, labels[:, None], -torch.inf).argmax(1, keepdim=True)
    # log(1 − the rival's probability), as a sum over the other classes, stays finite.
    log_not_rival = log_adversarial.scatter(1, rival, -torch.inf).logsumexp(1)
    boosted = F.nll_loss(log_adversarial, labels, reduction="none") - log_not_rival
    divergence = (log_clean.exp() * (log_clean - log_adversarial)).sum(1)
    doubt = 1 - log_clean.gather(1, labels[:, None]).squeeze(1).exp()
    return (boosted + lam * divergence * doubt).mean()


def clp_loss(clean: Tensor, labels: Tensor, *, lam: float, norm: str) -> Tensor:
    """Clean logit pairing: each text with the one before it in the batch."""
    return F.cross_entropy(clean, labels) + lam * distance(clean, clean.roll(1, 0), norm)
