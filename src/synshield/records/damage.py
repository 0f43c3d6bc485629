"""One message for a result file that is not as it was written."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from synshield.errors import UserError


class DamagedError(UserError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path} cannot be read: {self.cause}.\nCopy it again, or run its job again."


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a file of another shape can raise into a DamagedError that names it."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = f"{key} cannot be {first['input']!r}" if key else first["msg"]
        cause = f"it has no {key!r}" if first["type"] == "missing" else cause
        raise DamagedError(path, cause.removeprefix("Value error, ")) from error
    except KeyError as error:
        raise DamagedError(path, f"it has no {error}") from error
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedError(path, str(error)) from error
