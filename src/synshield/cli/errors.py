"""Tell a user's error from a bug, and say it in a line or two."""

import difflib
import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import CompactHydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from synshield.cli.config import key_owners
from synshield.errors import GateError, UserError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Users' errors for which Hydra and submitit have no special type, by how their text starts.
PLAIN_ERRORS = {
    "Config group override must": "Give the name of a choice; --help lists them.",
    "BasicSweeper does not support": "List the values, or add hydra/sweeper=optuna to search them.",
    'Could not detect "srun"': "On one machine, use hydra/launcher=joblib.",
    "sbatch: error": "Check the hydra.launcher.* keys, such as partition and gpus_per_node.",
}
# Read now, since the commands set it too.
WANTS_TRACEBACKS = os.environ.get("HYDRA_FULL_ERROR") == "1"


@contextmanager
def errors_in_brief() -> Iterator[None]:
    """Exit with a short message on a user's error. A bug keeps its traceback."""
    try:
        yield
    except Exception as error:
        if WANTS_TRACEBACKS or (message := explained(error)) is None:
            raise
        sys.exit(f"Error: {message}")


def explained(error: BaseException) -> str | None:
    """Return cause and cure, or None if the user can do nothing about this error."""
    if full := _no_room(error):
        where = f" for {full.filename}" if full.filename else ""
        return (
            f"There is no room on the disk{where} ({full.strerror}).\n"
            "Finished work is kept: free some space, and run the same command again."
        )
    if isinstance(error, UserError | GateError):
        return str(error)
    if isinstance(error, CompactHydraException):
        return _hydra_error(error)
    if isinstance(error, OmegaConfBaseException):
        key = f"{error.full_key}: " if error.full_key else ""
        return f"{key}{str(error).splitlines()[0]}. Check that value."
    if isinstance(error, YAMLError):
        return f"A config file is not valid YAML: {_one_line(error)}"
    if isinstance(error, PermissionError | NotADirectoryError | FileExistsError) or (
        isinstance(error, OSError) and error.errno in (errno.EROFS, errno.ENAMETOOLONG)
    ):
        return f"Cannot use {error.filename} ({error.strerror}). Give another path."
    for start, cure in PLAIN_ERRORS.items():
        if str(error).startswith(start):
            return f"{_one_line(error).rstrip('.')}\n{cure}"
    return None


def _no_room(error: BaseException | None) -> OSError | None:
    seen = []  # a chain of errors can be a loop
    while error and error not in seen:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            return error
        seen.append(error)
        error = error.__cause__ or error.__context__  # torch.save buries it under one of its own
    return None


def _hydra_error(error: CompactHydraException) -> str:
    message = str(error)
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if name == "optuna":
            return "hydra/sweeper=optuna is not installed. Install synshield with its optuna extra."
        return f"{group}={name} is unknown. Choose from {', '.join(error.options)}."
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write settings as key=value, such as model=cnn."
    if found := re.match(r"Could not override '(.*?)'", message):
        return unknown_key(found[1])
    if found := re.match(r"(?:Ambiguous value for argument|Sweep parameters) '(.*)'", message):
        return (
            f"{found[1]} has several values. Add -m to sweep over them, or write [a,b] for a list."
        )
    if found := re.match(r"Multiple values for (\S+)\.", message):
        return f"{found[1]} has a default already. Write {found[1]}=NAME, without a plus."
    cause = str(error.__cause__ or "").partition("\n")[0]
    return _one_line(f"{re.split('(?i)(config )?search path:', message)[0]} {cause}")


def unknown_key(key: str) -> str:
    if key.startswith("hydra."):
        return f"There is no key {key}. `--cfg hydra` lists those of the chosen hydra/launcher."
    owners = key_owners()
    if owners.get(key):
        return f"{key} is a key of {' and '.join(owners[key])}. Choose that, or leave the key out."
    same_name = [known for known in owners if known.rpartition(".")[2] == key.rpartition(".")[2]]
    similar = difflib.get_close_matches(key, owners, n=1, cutoff=0.8) or same_name
    similar = similar or difflib.get_close_matches(key, owners, n=1)
    cure = f"Did you mean {' or '.join(similar)}?" if similar else "--help lists the keys."
    if key.startswith("trainer."):
        cure += f"\nFor another argument of Lightning's Trainer, write +{key}=VALUE."
    return f"This command has no key {key}. {cure}"


def _one_line(message: object) -> str:
    return " ".join(str(message).split())
