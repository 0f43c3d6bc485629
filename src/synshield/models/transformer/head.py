"""Fitting a pretrained model's classification head to the classes of new data."""

import logging
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from synshield.data.classes import class_key, listing
from synshield.errors import UserError
from synshield.models.outputs import ClassNames, head_names, order_warnings, output_names
from synshield.pretrained import Pretrained

log = logging.getLogger(__name__)

_KEY = "head_classes (model.head_classes in a command)"


def network_for(source: Pretrained, classes: Sequence[str], head_classes: ClassNames | None) -> Any:
    """Return a classifier with an output for each class, in order.

    A class keeps the trained output that has its name. Any other starts at random.
    """
    config = source.config()
    own = head_names(config)
    if not any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
        _relabel(config, classes)
    network, untrained = source.network(config)
    body = [key for key in untrained if key.startswith(f"{network.base_model_prefix}.")]
    if lacking := sorted(key for key in body if ".pooler." not in key):
        raise UserError(
            f"{source.title} lacks {len(lacking)} of the encoder's weights, such as {lacking[0]}. "
            "Give a model whose weights match its config.json."
        )
    path, layer = next(
        (path, layer)
        for path, layer in reversed(list(network.named_modules()))
        if isinstance(layer, nn.Linear) and layer.out_features == config.num_labels
    )
    trained: list[str] = []
    if f"{path}.weight" not in untrained:
        trained = output_names(head_classes, own, _KEY)
        for warning in order_warnings(trained, own, _KEY):
            log.warning("%s", warning)
    elif head_classes is not None:
        raise UserError(f"{source.title} has no trained head, so leave out {_KEY}.")
    outputs = {class_key(name): row for row, name in enumerate(trained)}
    rows = [outputs.get(class_key(name)) for name in classes]
    if trained and None in rows:
        new = [name for name, row in zip(classes, rows, strict=True) if row is None]
        log.warning(
            "%s has a trained head for %s, and the data has %s, so the outputs for %s start at "
            "random. If these are the same classes under other names, set %s to the data's label "
            "for each of the head's outputs, in order.",
            *(source.title, listing(trained), listing(classes), listing(new), _KEY),
        )
    if trained or layer.out_features != len(classes):
        _keep_rows(layer, rows, getattr(config, "initializer_range", 0.02))
    _relabel(network.config, classes)
    network.num_labels = len(classes)
    return network


def _relabel(config: Any, classes: Sequence[str]) -> None:
    config.id2label = dict(enumerate(classes))
    config.label2id = {name: number for number, name in enumerate(classes)}
    config.problem_type = "single_label_classification"


@torch.no_grad()
def _keep_rows(layer: nn.Linear, rows: Sequence[int | None], spread: float) -> None:
    """Give a layer these of its outputs, in this order. None is a new one."""
    values: torch.Tensor
    for name, values in list(layer.named_parameters()):
        if layer.out_features == 1:  # a sigmoid's z is the same as the two logits 0 and z
            values = torch.cat([torch.zeros_like(values), values])
        kept = values[[row or 0 for row in rows]]
        for new in (number for number, row in enumerate(rows) if row is None):
            kept[new] = spread * torch.randn_like(kept[new]) if name == "weight" else 0
        setattr(layer, name, nn.Parameter(kept))
    layer.out_features = len(rows)
