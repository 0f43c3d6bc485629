"""Short labels that say in which settings results differ."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import takewhile
from typing import TypeVar

import regex

from synshield.records.roles import Role, Settings, Value, with_role

Item = TypeVar("Item")

# These tell things apart but say little to a reader, so each is shown only if those before fail.
OPAQUE = ("_target_", "fingerprint", "model_key", "run")
TRAINING_TEXTS = "dataset.training_texts"


def printable(text: object) -> str:
    """Show control characters as spaces, since a terminal would obey them."""
    return regex.sub(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]", " ", str(text))


def shown(value: Value | None) -> str:
    return printable(value if isinstance(value, str) else json.dumps(value))


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def with_details(name: str, details: str) -> str:
    return f"{name} ({details})" if name and details else name or details


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Return the groups of items with equal keys, in order of first appearance."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def without(settings: Settings, *keys: str) -> Settings:
    """Leave out these keys, or whole sections."""
    prefixes = tuple(f"{key}." for key in keys)
    return {key: value for key, value in settings.items() if not f"{key}.".startswith(prefixes)}


def is_opaque(key: str) -> bool:
    return _opaque_name(key) is not None


def _opaque_name(key: str) -> str | None:
    name = key.rpartition(".")[2]
    return name if name in OPAQUE else None


def differences(names: Sequence[Hashable], settings: Sequence[Settings]) -> list[str]:
    """For each item, list the settings that set it apart from the others of the same name."""
    found = [""] * len(names)
    for opaque in (None, *OPAQUE):
        for peers in grouped(range(len(names)), lambda place: (names[place], found[place])):
            group = [settings[place] for place in peers]
            keys = [key for key in _varying(group) if _opaque_name(key) == opaque]
            for place, text in zip(peers, _listed(group, keys), strict=True):
                found[place] = joined(found[place], text)
    return found


def training_differences(
    names: Sequence[Hashable], settings: Sequence[Settings]
) -> tuple[list[str], list[str]]:
    """Label models that stand side by side, whatever their names.

    Returns:
        For each model, what belongs in its name: its training data if they had different data,
        and what sets it apart from others of that name. Then its recipe: the other training
        settings in which the models differ.
    """
    data = _training_data(settings)
    names = list(zip(names, data, strict=True))
    rest = [without(each, "dataset") for each in settings]
    named: dict[int, frozenset[str]] = {}
    for peers in grouped(range(len(names)), names.__getitem__):
        named |= dict.fromkeys(peers, frozenset(_varying([rest[place] for place in peers])))

    recipes = [""] * len(names)
    keys = with_role(dict.fromkeys(k for each in rest for k in each), Role.TRAINING, Role.INPUT)
    for section in sorted({key.partition(".")[0] for key in keys}):
        known = _sections(rest, section)
        # Two kinds of model, or two defenses, differ in their own keys as a matter of course.
        for peers in grouped(known, lambda place: rest[place].get(f"axes.{section}")):  # noqa: B023
            group = [known[place] for place in peers]
            said = frozenset.intersection(*(named[place] for place in peers))
            unsaid = [key for key in _varying(group) if key not in said and not is_opaque(key)]
            for place, text in zip(peers, _listed(group, unsaid, unset=True), strict=True):
                recipes[place] = joined(recipes[place], text)
    return list(map(joined, data, differences(names, rest))), recipes


def _training_data(settings: Sequence[Settings]) -> list[str]:
    known = _sections(settings, "dataset")
    counts = {each[TRAINING_TEXTS] for each in known.values() if TRAINING_TEXTS in each}
    group = [without(each, TRAINING_TEXTS) for each in known.values()]
    keys = [key for key in _varying(group) if not is_opaque(key)]
    if len(counts) > 1 and all(TRAINING_TEXTS in each for each in known.values()):
        keys = [key for key in keys if key != "dataset.max_train"]  # the count says it better
    labels = dict(zip(known, _listed(group, keys, unset=True), strict=True))
    for place, each in known.items():
        if len(counts) > 1 and TRAINING_TEXTS in each:
            labels[place] = joined(f"trained on {each[TRAINING_TEXTS]:,} texts", labels[place])
    # A file can change under its name and keep its length.
    digests = _sections(settings, "dataset.fingerprint")
    changed = differences([labels[place] for place in digests], list(digests.values()))
    labels |= {p: joined(labels[p], text) for p, text in zip(digests, changed, strict=True)}
    return [labels.get(place, "") for place in range(len(settings))]


def _sections(settings: Sequence[Settings], section: str) -> dict[int, Settings]:
    """Return, by place, one section of those settings that have it."""
    parts = ({k: v for k, v in s.items() if f"{k}.".startswith(f"{section}.")} for s in settings)
    return {place: part for place, part in enumerate(parts) if part}


def _varying(group: Sequence[Settings]) -> list[str]:
    keys = {key for settings in group for key in settings}
    return sorted(key for key in keys if len({settings.get(key) for settings in group}) > 1)


def _listed(group: Sequence[Settings], keys: list[str], *, unset: bool = False) -> list[str]:
    """Spell out each item's values. With `unset`, one that has none of the keys says so."""
    parts: list[list[str]] = [[] for _ in group]
    for key in keys:
        values = {place: shown(each[key]) for place, each in enumerate(group) if key in each}
        folders = zip(*(value.split("/")[:-1] for value in values.values()), strict=False)
        common = "".join(f"{names[0]}/" for names in takewhile(lambda n: len(set(n)) == 1, folders))
        for place, value in values.items():
            parts[place].append(f"{key}={value.removeprefix(common)}")
    none = [f"no {key}" for key in keys if unset]
    return [printable(joined(*(part or none))) for part in parts]
