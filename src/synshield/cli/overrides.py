"""From what a user types to what Hydra's parsers accept."""

import os
from collections.abc import Sequence
from typing import NoReturn

from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from synshield.errors import UserError

PATH_KEYS = {"path", "train", "test", "checkpoint", "transfer", "store", "dir"}


def hydra_arguments(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the settings and the flags apart, since Hydra refuses a flag between settings."""
    parser = get_args_parser()
    parser.error = _refuse  # type: ignore[method-assign]
    parsed = parser.parse_intermixed_args(argv)
    flags = [argument for argument in argv if argument not in parsed.overrides]
    return [quoted(argument, parsed.multirun) for argument in parsed.overrides], flags


def _refuse(message: str) -> NoReturn:
    raise UserError(f"{message}.\nWrite settings as key=value, such as model=cnn. See --help.")


def verbatim(key: str, *values: str) -> str:
    """Return an override that takes each value letter for letter."""
    return f"{key}={','.join(map(_literal, values))}"


def _literal(text: str) -> str:
    if text.startswith("~/"):
        text = os.path.expanduser(text)  # noqa: PTH111 (a Path would tidy the rest of the text)
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()


def quoted(argument: str, sweep: bool) -> str:
    """Quote what Hydra's grammar would reject or misread, such as `~/résumés (1), final.csv`."""
    key, _, value = argument.partition("=")
    if key.startswith("~"):
        raise UserError(f"{argument} would delete a key. Set it instead, to null if it allows.")
    if not value:  # `checkpoint=$UNSET` must not attack some other model
        _refuse(f"{argument} has no value")
    is_path = key.lstrip("+").rpartition(".")[2] in PATH_KEYS
    parts = _paths(value) if is_path else value.split(",")
    if is_path and value != "null" and all(map(_exists, parts)):
        return verbatim(key, *parts)
    try:
        override = OverridesParser.create().parse_override(argument)
    except HydraException:
        if value.startswith("[") and value.endswith("]"):
            return f"{key}=[{','.join(_literal(item.strip()) for item in value[1:-1].split(','))}]"
    else:
        if sweep or not (is_path and override.is_sweep_override()):
            return argument
    return verbatim(key, *parts) if sweep and not key.startswith("hydra.") else verbatim(key, value)


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 (these never raise)


def _paths(value: str) -> list[str]:
    """Split at commas, except those within the name of a file that exists."""
    pieces, paths = value.split(","), []
    while pieces:
        longest = (end for end in range(len(pieces), 1, -1) if _exists(",".join(pieces[:end])))
        end = next(longest, 1)
        paths.append(",".join(pieces[:end]))
        del pieces[:end]
    return paths
