import pytest
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from synshield.cli.config import plain
from synshield.presets import CONFIG_DIR, choices_of

CHOOSING = ("sem_delta", "sem_k", "sem_order", "atfl_alpha", "atfl_lambda")


def composed(name, *overrides):
    """Compose an experiment for the command that its opening comment names."""
    text = (CONFIG_DIR / "experiment" / f"{name}.yaml").read_text(encoding="utf-8")
    command = "train" if "For synshield-train" in text else "attack"
    with initialize_config_dir(str(CONFIG_DIR), version_base="1.3"):
        return compose(command, [f"experiment={name}", *overrides])


def swept(name):
    config = OmegaConf.load(CONFIG_DIR / "experiment" / f"{name}.yaml")
    params = OmegaConf.select(config, "hydra.sweeper.params", default={})
    assert not params or config.hydra.mode == "MULTIRUN"
    parsed = OverridesParser.create().parse_overrides([f"{k}={v}" for k, v in params.items()])
    return {
        override.get_key_element(): (
            list(override.sweep_string_iterator())
            if override.is_sweep_override()
            else [override.get_value_element_as_str()]
        )
        for override in parsed
    }


@pytest.mark.parametrize("name", choices_of("experiment"))
def test_an_experiment_composes_and_sweeps_choices_that_exist(name):
    axes = swept(name)
    settings = plain(composed(name, *(f"{key}={values[0]}" for key, values in axes.items())))
    for key, values in axes.items():
        if choices := choices_of(key):
            assert set(values) <= set(choices)
    assert not any(settings[group]["path"] for group in ("dataset", "synonyms", "embeddings"))
    if name in CHOOSING:
        assert settings["split"] == "validation"


def test_the_attackers_delta_stays_fixed_and_typed_keys_win():
    settings = composed("sem_delta", "defense.delta=1.2", "dataset=ag_news")
    assert (settings.defense.delta, settings.threat.delta) == (1.2, 0.5)
    assert settings.dataset.name == "ag_news"
