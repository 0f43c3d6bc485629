"""The small files that counter-fitting reads: word pairs, a vocabulary and SimLex ratings."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path

from synshield.errors import UserError
from synshield.text.tokens import normal_form
from synshield.user_files import open_text


def read_pairs(path: Path, key: str) -> list[tuple[str, str]]:
    """Read two entries a line, in normal form."""
    pairs = []
    for number, line in _lines(path, key):
        fields = _fields(line)
        if len(fields) != 2:
            raise UserError(
                f"{key}: {path}, line {number}: {line[:60]!r} is not a pair. "
                "Write two words a line, separated by a space, a tab or a comma."
            )
        pairs.append((fields[0], fields[1]))
    return pairs


def read_vocabulary(path: Path, key: str) -> set[str]:
    """Read one entry a line, in normal form."""
    return {normal_form(line.strip('"')) for _, line in _lines(path, key)}


def read_ratings(path: Path, key: str) -> list[tuple[str, str, float]]:
    """Read word pairs and their similarity from a file laid out like SimLex-999."""
    lines = _lines(path, key)
    header = _fields(next(lines, (1, ""))[1])
    try:
        first, second, score = map(header.index, ("word1", "word2", "simlex999"))
    except ValueError:
        raise UserError(
            f"{key}: the first line of {path} must name the columns word1, word2 and SimLex999."
        ) from None
    ratings = []
    for number, line in lines:
        fields = _fields(line)
        try:
            rating = float(fields[score]) if len(fields) == len(header) else math.nan
        except ValueError:
            rating = math.nan
        if not math.isfinite(rating):
            raise UserError(
                f"{key}: {path}, line {number}: expected {len(header)} columns, with a number "
                "such as 7.25 under SimLex999. Correct that line."
            )
        ratings.append((fields[first], fields[second], rating))
    return ratings


def _lines(path: Path, key: str) -> Iterator[tuple[int, str]]:
    with open_text(path, key) as stream:
        lines = [line.strip() for line in stream]
    if not any(lines):
        raise UserError(f"{key}: {path} is empty. Export or copy it again.")
    # A spreadsheet saves an empty row as bare separators.
    return (
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(',;"\t ') and not line.startswith("#")
    )


def _fields(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), " ")
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [normal_form(field.strip()) for field in fields if field.strip()]
