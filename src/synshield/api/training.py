"""`synshield.train`."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from synshield.api.labels import examples_from
from synshield.api.settings import as_node, checked_keys, shows_progress
from synshield.api.threats import rules_from
from synshield.data.source import DataSource, Examples
from synshield.defenses.defense import Defense
from synshield.errors import UserError
from synshield.files import digest
from synshield.models.classifier import Classifier
from synshield.presets import (
    CONFIG_DIR,
    as_written,
    build,
    factory,
    given_arguments,
    merged,
    preset,
    read_config,
    target_class,
)
from synshield.recipes import SECTIONS, recipe_values
from synshield.text.cache import uncached
from synshield.text.inputs import listed
from synshield.threat.model import SynonymSource, ThreatModel
from synshield.training.host import host_restored
from synshield.training.origin import described, training_inputs
from synshield.validation import Seed, checked_value
from synshield.vectors.download import embeddings_file
from synshield.vectors.reading import load_vectors


def train(
    model: str | Classifier | type[Classifier],
    texts: Iterable[str],
    labels: Iterable[Any],
    *,
    defense: str | Defense = "normal",
    threat: str | ThreatModel | None = None,
    synonyms: SynonymSource | None = None,
    embeddings: Path | str | None = None,
    classes: Sequence[str] | None = None,
    model_settings: Mapping[str, Any] | None = None,
    defense_settings: Mapping[str, Any] | None = None,
    threat_settings: Mapping[str, Any] | None = None,
    optimizer: Mapping[str, Any] | None = None,
    trainer: Mapping[str, Any] | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Classifier:
    """Train a new model as `synshield-train` would, and return it.

    A recipe for the model and the defense fills in each setting that is not given.

    Args:
        model: a name, a class, or an untrained model whose constructor's arguments are used.
        threat, synonyms, threat_settings: as for `evaluate`, to which the model carries them.
        embeddings: a word model's starting vectors: a file, "random", or None to download GloVe.
        classes: the model's outputs, in order. None takes those that the labels name.
        optimizer, trainer: the keys of the commands' sections, such as `{"max_epochs": 1}`.
        progress: None shows a bar in a terminal or a notebook.
    """
    with host_restored():  # importing Lightning sets log levels
        from pytorch_lightning import Trainer
        from pytorch_lightning.callbacks import TQDMProgressBar

        from synshield.training.fit import RunningProcesses, Training
        from synshield.training.module import Optimization

    seed = checked_value("seed", seed, Seed)
    nodes = {"model": _model_node(model), "defense": _defense_node(defense)}
    changes = {
        "model": checked_keys("model_settings", model_settings, target_class(nodes["model"])),
        "defense": checked_keys(
            "defense_settings", defense_settings, target_class(nodes["defense"])
        ),
        "optimizer": checked_keys("optimizer", optimizer, Optimization),
        "trainer": {"enable_progress_bar": shows_progress(progress)}
        | checked_keys("trainer", trainer, Trainer),
    }
    settings = _settings(model, defense, nodes, changes)
    strategy = _defense(defense, settings["defense"], changes["defense"])
    model_class = target_class(settings["model"])
    strategy.check(model_class)
    if classes is None and isinstance(model, Classifier):
        classes = model.classes
    source = _GivenRows(texts, labels, classes)
    rules = rules_from(threat, threat_settings, synonyms)
    # Built where it can be without a download, so that a mistake shows before training.
    against = rules.built() if strategy.uses_synonyms or rules.synonyms is not None else None

    arguments = dict(settings["trainer"])
    if arguments["enable_progress_bar"] and not arguments.get("callbacks"):
        arguments["callbacks"] = [TQDMProgressBar()]  # which suits terminal and notebook alike
    # Lightning would otherwise take a SLURM or torchrun job that this runs in for its own.
    alone = RunningProcesses() if arguments["devices"] == arguments["num_nodes"] == 1 else None
    optimization = Optimization(**settings["optimizer"])
    training = Training(
        factory(settings["model"]), optimization, arguments, seed=seed, processes=alone
    )
    training.check()
    vectors = embeddings_file(embeddings) if model_class.uses_word_vectors else None
    training.vectors = load_vectors(vectors) if vectors else None

    settings["trainer"] = {k: v for k, v in arguments.items() if isinstance(v, str | int | float)}
    settings |= {"defense": strategy, "embeddings": {"path": embeddings}, "seed": seed}
    recorded = as_node(settings) | rules.recorded()
    choices = {
        "model": model if isinstance(model, str) else model_class.__name__,
        "defense": defense if isinstance(defense, str) else strategy.name,
        "threat": rules.node.get("name"),
    }
    origin = described(recorded, choices)
    # The caller's own code and objects may change unseen, so such models never count as seeds.
    built_in = all(c.__module__.startswith("synshield.") for c in (model_class, type(strategy)))
    if built_in and all(
        isinstance(v, str | int | float | None) for v in changes["trainer"].values()
    ):
        prepared = strategy.prepared(against, seed)
        origin["training"] = digest(
            training_inputs(recorded, model_class, source, prepared, vectors)
        )
    with uncached():  # the caller asked for no copy of its words on disk
        trained = training.run(source, strategy, against, origin)
    rules.attach(trained)
    return trained


def _model_node(model: Any) -> dict[str, Any]:
    if isinstance(model, type) and issubclass(model, Classifier):
        return {"_target_": model}
    if isinstance(model, str):
        return as_written("model", model)
    given = given_arguments(model) if isinstance(model, Classifier) else {}
    trainable = isinstance(model, Classifier) and type(model).adapt is not Classifier.adapt
    if not trainable or model.origin or given.keys() & {"vocabulary", "description"}:
        raise UserError(
            f"train makes a new model, and cannot start from this {type(model).__name__}. Give a "
            'name such as "cnn", an untrained model such as WordCNN(classes), or, for a Hugging '
            'Face model, "bert" with model_settings={"name": NAME_OR_FOLDER}.'
        )
    # Whatever it is called, the first parameter takes the classes.
    given.pop(list(inspect.signature(type(model).__init__).parameters)[1], None)
    return {"_target_": type(model)} | given


def _defense_node(defense: Any) -> dict[str, Any]:
    if isinstance(defense, Defense):
        return {"_target_": type(defense)} | given_arguments(defense)
    return as_written("defense", defense)


def _settings(
    model: object, defense: object, nodes: dict[str, Any], changes: dict[str, Any]
) -> dict[str, Any]:
    """Compose the training settings in the commands' order: files, recipes, then the caller's."""
    shared = read_config(CONFIG_DIR / "shared.yaml")
    written = nodes | {section: shared[section] for section in ("optimizer", "trainer")}
    names = [choice if isinstance(choice, str) else "" for choice in (model, defense)]
    for name in (f"model/{names[0]}", f"defense/{names[1]}", f"pair/{'_'.join(names)}"):
        if (path := CONFIG_DIR / "recipe" / f"{name}.yaml").is_file():
            written = merged(written, read_config(path))
    tuned = merged(written, recipe_values(written))
    if isinstance(model, str):  # its file may refer to other keys, such as dataset.max_words
        config = OmegaConf.create({"dataset": preset("dataset", "file"), "model": tuned["model"]})
        tuned["model"] = OmegaConf.to_container(config.model, resolve=True)
    return merged({section: tuned[section] for section in SECTIONS}, changes)


def _defense(defense: str | Defense, node: dict[str, Any], changes: dict[str, Any]) -> Defense:
    if isinstance(defense, str):
        return build(node)
    if changes:
        raise UserError("defense_settings is for a name. Pass them to the defense's constructor.")
    tuned, given = copy(defense), given_arguments(defense)
    if unset := node.keys() - given.keys() - {"_target_"}:
        new = type(defense)(**given)
        for key in unset:
            if getattr(defense, key) == getattr(new, key):  # or else it was assigned since
                setattr(tuned, key, node[key])
    return tuned


class _GivenRows(DataSource):
    name = "python"

    def __init__(self, texts: Any, labels: Any, classes: Sequence[str] | None) -> None:
        super().__init__()
        names = None if classes is None else list(map(str, listed(classes, "classes")))
        self.rows = examples_from(texts, labels, names)
        if len(set(self.rows.labels or ())) < 2:
            raise UserError("Training needs labels of two classes or more. Give one for each text.")

    def read_training(self) -> Examples:
        return self.rows

    def describe_training(self) -> object:
        return digest(self.rows.texts, self.rows.labels, self.rows.classes)

    def read_test(self) -> Examples:
        return self.rows.take([])

    def describe_test(self) -> object:
        return None
