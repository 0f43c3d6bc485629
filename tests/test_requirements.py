"""The ranges in pyproject.toml admit the pinned versions, and none that is known to fail."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
LISTS = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
REQUIREMENTS = [Requirement(line) for lines in LISTS for line in lines]
KNOWN_TO_FAIL = [
    ("filelock", "3.13.4"),  # FileLock takes no `blocking`
    ("peft", "0.19.1"),  # see transformers
    ("pydantic", "2.7.0"),  # warns about every field named model_*
    ("torchmetrics", "1.6.0"),  # no nan_strategy="disable"
    ("transformers", "5.17.0"),  # can load a model without its adapter's weights
]


def admitted(name, version):
    return all(version in found.specifier for found in REQUIREMENTS if found.name == name)


@pytest.mark.parametrize(("name", "version"), KNOWN_TO_FAIL)
def test_a_version_that_fails_is_not_admitted(name, version):
    assert not admitted(name, version)


def test_the_pinned_versions_are_admitted():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pins = [line.split("==") for line in lines if line and not line.startswith("#")]
    assert [pin for pin in pins if not admitted(*pin)] == []
