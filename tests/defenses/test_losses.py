import math
from statistics import mean

import pytest
import torch
from toys import toy_cnn, toy_texts, toy_threat

from synshield.defenses import losses
from synshield.presets import build, preset

CLEAN = [[1.0, 2.0, 0.0], [0.5, -1.0, 0.2], [0.0, 3.0, 4.0], [2.0, 0.0, -2.0]]
ADVERSARIAL = [[4.0, 1.0, 0.5], [0.5, -1.0, 0.2], [2.0, 3.0, 1.0], [0.0, 1.5, 1.0]]  # one is equal
LABELS = [1, 0, 1, 0]  # the third clean text is misclassified


def softmax(logits):
    return [math.exp(value) / sum(map(math.exp, logits)) for value in logits]


def entropy(logits, label):
    return -math.log(softmax(logits)[label])


def apart(first, second, norm):
    return math.dist(first, second) if norm == "l2" else math.dist(first, second) ** 2 / len(first)


def standard(z, adv, y, other, alpha):
    return alpha * entropy(z, y) + (1 - alpha) * entropy(adv, y)


def alp(z, adv, y, other, alpha, lam, norm):
    return standard(z, adv, y, other, alpha) + lam * apart(z, adv, norm)


def trades(z, adv, y, other, lam, norm):
    return entropy(z, y) + lam * apart(softmax(z), softmax(adv), norm)


def mma(z, adv, y, other):
    return entropy(adv if z.index(max(z)) == y else z, y)


def mart(z, adv, y, other, lam):
    p, q = softmax(z), softmax(adv)
    boosted = -math.log(q[y]) - math.log(1 - max(v for c, v in enumerate(q) if c != y))
    divergence = sum(a * math.log(a / b) for a, b in zip(p, q, strict=True))
    return boosted + lam * divergence * (1 - p[y])


def clp(z, adv, y, other, lam, norm):
    return entropy(z, y) + lam * apart(z, other, norm)


CASES = [
    (standard, {"alpha": 0.3}),
    (mma, {}),
    (mart, {"lam": 2.0}),
    *((alp, {"alpha": 0.3, "lam": 0.7, "norm": norm}) for norm in ("l2", "mse")),
    *((reference, {"lam": 0.7, "norm": n}) for reference in (trades, clp) for n in ("l2", "mse")),
]


@pytest.mark.parametrize(("reference", "settings"), CASES)
def test_loss_matches_plain_python(reference, settings):
    clean = torch.tensor(CLEAN, requires_grad=True)
    logits = [clean] if reference is clp else [clean, torch.tensor(ADVERSARIAL)]
    loss = getattr(losses, f"{reference.__name__}_loss")(*logits, torch.tensor(LABELS), **settings)
    loss.backward()
    rows = zip(CLEAN, ADVERSARIAL, LABELS, CLEAN[-1:] + CLEAN[:-1], strict=True)
    assert loss.item() == pytest.approx(mean(reference(*row, **settings) for row in rows), rel=1e-5)
    assert clean.grad.isfinite().all()


def test_mart_stays_finite_when_the_rival_is_certain():
    adversarial = torch.tensor([[0.0, 200.0]])
    assert losses.mart_loss(-adversarial, adversarial, torch.tensor([0]), lam=1).isfinite()


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("standard", "alpha"),
        ("atfl", "alpha"),
        *((n, "lam") for n in ("atfl", "trades", "mart", "clp")),
    ],
)
def test_the_config_key_changes_the_gradient(name, key):
    model, gradients = toy_cnn(), []
    batch = model.read(toy_texts()).batch()
    for value in (0.2, 0.8):
        defense = build(preset("defense", name) | {key: value})
        defense.prepare(toy_threat(), seed=0)
        loss = defense.step(model, batch, model(batch).argmax(1), 1.0).loss
        gradients.append(torch.autograd.grad(loss, model.output.weight)[0])
    assert not torch.allclose(*gradients, atol=1e-4)
