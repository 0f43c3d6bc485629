"""What a run's record says about its model."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import torch

from synshield.files import digest
from synshield.models.classifier import Classifier
from synshield.records.record import ModelInfo
from synshield.records.roles import Role, with_role, without_role
from synshield.records.verdicts import Verdict

SAMPLED_WEIGHTS = 127
# What each model's tensors were last seen as, and their digest then.
_digested: WeakKeyDictionary[Classifier, tuple[object, object]] = WeakKeyDictionary()


def provenance(
    model: Classifier,
    axes: Mapping[str, str | None],
    settings: Mapping[str, Any],
    verdicts: Sequence[Verdict] = (),
) -> dict[str, Any]:
    """Return a Record's `axes`, `settings`, `seed`, `model_key` and `model`.

    Args:
        axes, settings: the run's own. The model's side of them comes from its `origin` instead.
        verdicts: tell apart functions, which show no weights.
    """
    origin, model_side = model.origin, (Role.TRAINING, Role.SEED)
    trained, chosen = origin.get("settings", {}), origin.get("choices", {})
    info = ModelInfo(
        weights=digest(model.classes, settings.get("victim"), _contents(model, verdicts)),
        training=origin.get("training"),
        training_texts=origin.get("training_texts"),
        training_data=origin.get("training_data"),
        training_inputs=with_role(trained, Role.INPUT),
    )
    return {
        "axes": {**axes, "model": chosen.get("model"), "defense": chosen.get("defense")},
        "settings": without_role(settings, *model_side) | with_role(trained, *model_side),
        "seed": trained.get("seed"),
        "model_key": origin.get("key"),
        "model": info,
    }


def current_weights(model: Classifier) -> str:
    """Name a model in memory as `provenance` does: as it is now, and not as it was trained.

    Its tensors are read again only once they have changed. Torch does not count an edit through
    `.data` as a change, so a sample of each tensor is compared too.
    """
    state = [
        (each.data_ptr(), each.is_inference() or each._version, _sample(each.detach().flatten()))
        for each in model.parameters()
    ]
    if model not in _digested or _digested[model][0] != state:
        _digested[model] = state, _contents(model, ())
    return digest(model.classes, None, _digested[model][1])


def _sample(values: torch.Tensor) -> list[float]:
    return values[:: len(values) // SAMPLED_WEIGHTS + 1].tolist()


def _contents(model: Classifier, verdicts: Sequence[Verdict]) -> object:
    if not (tensors := model.state_dict()):
        return [verdict.prediction for verdict in verdicts]
    hashed = hashlib.sha256()
    for tensor in tensors.values():
        if isinstance(tensor, torch.Tensor) and not tensor.is_quantized:
            hashed.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        else:  # packed weights have no plain bytes
            hashed.update(repr(tensor).encode())
    with suppress(NotImplementedError):  # the vocabulary and SEM's encoder, where there are any
        hashed.update(repr(model.settings()).encode())
    return hashed.hexdigest()
