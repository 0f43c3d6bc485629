"""Each word's synonyms, from a table or from the nearest neighbours in a vector space."""

import json
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synshield.errors import UserError
from synshield.files import cached_arrays, cached_json, digest
from synshield.text.tokens import is_single_word, normal_form
from synshield.user_files import checked_digest, open_text
from synshield.validation import Count, Weight, checked
from synshield.vectors.reading import load_vectors

log = logging.getLogger(__name__)

DEFAULT_DELTA = 0.5
_PATH_KEY = "synonyms.path"
_CACHE = "synonyms-1"  # count up when the same file would give other synonyms
_MIN_DEPTH = 32  # neighbours cached per word, so that one search serves a sweep over k
_ROUNDING = 1e-6  # a word at exactly δ is a synonym, whichever way its distance was rounded
_TABLES_IN_MEMORY = 4


class Neighbours(Mapping[str, list[str]]):
    """Each word's first k synonyms. It hands out copies, as all users of a table share it."""

    def __init__(self, lists: dict[str, list[str]], k: int) -> None:
        self._lists, self._k = lists, k

    def __getitem__(self, word: str) -> list[str]:
        return self._lists[word][: self._k]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lists)

    def __len__(self) -> int:
        return len(self._lists)


@dataclass(frozen=True)
class SynonymTable:
    """Single words in normal form, each with its synonyms, nearest first.

    Attributes:
        neighbours: No word lists itself or lists another twice. Words with none are left out.
        k: The length of the longest list, which may be less than was asked for.
        delta: The limit on squared distance, or None for a table, which has no distances.
        fingerprint: Names the source's content, k and δ.
        left_out: How many of the source's entries were not single words.
    """

    neighbours: Mapping[str, Sequence[str]]
    k: int
    delta: float | None
    fingerprint: str
    left_out: int


class _Found(NamedTuple):
    neighbours: dict[str, list[str]]
    left_out: int
    content: str


@dataclass(frozen=True)
class _Source:
    """A file or a mapping as it is now: two are equal only if they hold the same."""

    version: object
    origin: Any = field(compare=False)
    name: str = field(compare=False)


_recent_mappings: deque[tuple[object, list[str], list[Any]]] = deque(maxlen=_TABLES_IN_MEMORY)


@checked()
def load_synonyms(
    source: Path | str | Mapping[str, Sequence[str]],
    *,
    k: Count | None,
    delta: Weight | None,
    keys: Sequence[str] = ("threat.candidates", "threat.delta"),
) -> SynonymTable:
    """Return up to k synonyms a word from a mapping, a JSON table or a file of vectors.

    Entries that are not single words go before the cut at k, so they never take up a place.
    Recent tables stay in memory for as long as their source is unchanged.

    Args:
        k: None takes all that a table holds.
        delta: Squared distance between unit vectors; None is 0.5. A table takes only None.
        keys: The user's names for k and δ, for messages.
    """
    if isinstance(source, Mapping):
        current = _Source(_mapping_version(source), source, "the synonym table")
    else:
        path = Path(source).expanduser()
        current = _Source(checked_digest(path, _PATH_KEY), path, str(path))
    is_table = isinstance(source, Mapping) or _is_table(path)
    name = current.name
    if is_table and delta is not None:
        raise UserError(
            f"{keys[1]}={delta} needs distances, and {name} is a table, which has none. "
            f"Leave {keys[1]} unset, or give {_PATH_KEY} a file of vectors."
        )
    if not is_table:
        if k is None:
            raise UserError(
                f"{name} holds vectors, so there is no list of synonyms to take whole. "
                f"Set {keys[0]} to a number, or give {_PATH_KEY} a JSON table."
            )
        delta = DEFAULT_DELTA if delta is None else float(delta)

    table, content = _table(current, k, delta)
    if table.left_out:
        _warn_once(content, f"Entries of {name} left out as not single words: {table.left_out:,}.")
    if k is not None and k > table.k:
        within = "" if delta is None else f" within {keys[1]}={delta}"
        message = f"{keys[0]}={k}, but the most that {name} gives a word{within} is {table.k}."
        _warn_once(content, message)
    return table


def _mapping_version(mapping: Mapping[str, Sequence[str]]) -> object:
    """Return a token that stays the same while the entries do. Comparing is faster than hashing."""
    words, lists = list(mapping), list(mapping.values())
    for version, known_words, known_lists in list(_recent_mappings):
        with suppress(ValueError):  # arrays do not compare, and are refused on reading
            if words == known_words and lists == known_lists:
                return version
    version = object()
    copies = [listed[:] if type(listed) in (list, tuple) else object() for listed in lists]
    _recent_mappings.append((version, words, copies))
    return version


@lru_cache(_TABLES_IN_MEMORY)
def _table(source: _Source, k: int | None, delta: float | None) -> tuple[SynonymTable, str]:
    """Return the table, and a digest of all that its source holds."""
    if k is not None and delta is not None:
        lists, left_out, content = _from_vectors(source.origin, str(source.version), k, delta)
    elif isinstance(source.origin, Path):
        lists, left_out, content = cached_json(
            _CACHE,
            str(source.version),
            lambda: _clean_table(_read_table(source.origin), source.name),
        )
    else:
        lists, left_out, content = _clean_table(source.origin.items(), source.name)
    held = max(map(len, lists.values()), default=0)
    held = min(held, k or held)
    fingerprint = digest(content, held, delta)
    return SynonymTable(Neighbours(lists, held), held, delta, fingerprint, left_out), content


def _is_table(path: Path) -> bool:
    return path.name.lower().endswith((".json", ".json.gz", ".json.zip"))


@cache
def _warn_once(content: str, message: str) -> None:
    log.warning(message)


def _read_table(path: Path) -> Iterable[tuple[str, Any]]:
    try:
        with open_text(path, _PATH_KEY) as lines:
            # As pairs, since a dict would keep only the last list of a word that is given twice.
            pairs = json.loads("".join(lines), object_pairs_hook=iter)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{_PATH_KEY}: {path}, line {error.lineno}, column {error.colno}: not JSON "
            f"({error.msg}). Correct it there, or copy the file again if it was cut short."
        ) from error
    if not isinstance(pairs, Iterator):
        raise UserError(
            f'{_PATH_KEY}: {path} must be one JSON object, such as {{"good": ["fine", "great"]}}.'
        )
    return pairs


def _clean_table(pairs: Iterable[tuple[Any, Any]], name: str) -> _Found:
    """Bring entries into normal form, and join the lists of a word's several spellings."""

    @cache
    def word_of(entry: str) -> str | None:
        form = normal_form(entry.strip())
        return form if is_single_word(form) else None

    plain: list[tuple[str, list[str]]] = []
    cased: list[tuple[str, list[str]]] = []
    left_out = 0
    for entry, listed in pairs:
        if not (
            isinstance(entry, str)
            and isinstance(listed, Sequence)
            and not isinstance(listed, str)
            and all(isinstance(synonym, str) for synonym in listed)
        ):
            raise UserError(
                f"{_PATH_KEY}: in {name}, the synonyms of {entry!r} are not a list of words. "
                'Write each entry like "good": ["fine", "great"].'
            )
        if (word := word_of(entry)) is None:
            left_out += bool(listed)  # with no synonyms, nothing is lost
            continue
        forms = [form for form in map(word_of, listed) if form is not None]
        left_out += len(listed) - len(forms)
        (plain if word == entry else cased).append((word, forms))

    neighbours: dict[str, list[str]] = {}
    for word, forms in plain + cased:
        if others := [form for form in forms if form != word]:
            neighbours[word] = list(dict.fromkeys(neighbours.get(word, []) + others))
    if not neighbours:
        raise UserError(
            f"{_PATH_KEY}: {name} gives no word a one-word synonym, so every model would look "
            'robust. Write entries like "good": ["fine", "great"].'
        )
    return _Found(neighbours, left_out, digest(neighbours))


def _from_vectors(path: Path, content: str, k: int, delta: float) -> _Found:
    depth = max(_MIN_DEPTH, 1 << (k - 1).bit_length())
    arrays = cached_arrays(_CACHE, f"{content}-{depth}", lambda: _search(path, depth))
    words = np.array(arrays["words"].tobytes().decode().split("\n"), dtype=object)
    counts = (arrays["distances"][:, :k] <= delta + _ROUNDING).sum(axis=1)
    nearest, left_out = arrays["nearest"], int(arrays["left_out"])
    rows = counts.nonzero()[0]
    lists = zip(words[rows], words[nearest[rows, :k]].tolist(), counts[rows].tolist(), strict=True)
    return _Found({word: listed[:count] for word, listed, count in lists}, left_out, content)


def _search(path: Path, depth: int) -> dict[str, Any]:
    from synshield.vectors.neighbours import nearest_neighbours, searchable_words, unit_vectors

    space = load_vectors(path, _PATH_KEY)
    rows = searchable_words(space, _PATH_KEY)
    log.info("Finding the neighbours of %s words in %s. This is done once.", f"{len(rows):,}", path)
    nearest, distances = nearest_neighbours(unit_vectors(space.vectors[list(rows.values())]), depth)
    return {
        "words": np.frombuffer("\n".join(rows).encode(), dtype=np.uint8),
        "nearest": nearest.int().numpy(),
        "distances": distances.numpy(),
        "left_out": sum(not is_single_word(word) for word in space.index),
    }
