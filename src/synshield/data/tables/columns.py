"""Which columns of a table hold the text and the label."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from synshield.data.classes import listing
from synshield.errors import UserError

NO_LABEL = "none"
_TEXT = re.compile(
    r"(?!label).{0,10}text|(sentence|review|comment|content|message|tweet|post|body|document|summary"
    r"|title|headline|description|abstract|question|answer|utterance|feedback|input)s?"
)
_LABEL = re.compile(r".{0,10}labels?|class|category|sentiment|polarity|target|topic|intent")
_INDEX = re.compile(r"|id|idx|index|row|unnamed\d+|indexlevel\d+")


def column_key(name: object) -> str:
    """Return what `Review Text`, `review_text` and `reviewText` share."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


@dataclass(frozen=True)
class Selection:
    """Positions in a header."""

    text: list[int]
    label: int | None

    @property
    def indices(self) -> list[int]:
        return self.text if self.label is None else [*self.text, self.label]


class Columns:
    """The user's `dataset.text` and `dataset.label`; None finds the column by its name."""

    def __init__(self, text: str | int | Iterable[str | int] | None, label: str | int | None):
        names = [text] if isinstance(text, str | int | float) else text or []
        self.text = [str(name) for name in names]
        self.label = None if label is None else str(label)

    def recognised(self, header: Iterable[object]) -> int:
        """Count how many of text and label a row names, which tells a header from other rows."""
        keys = [column_key(name) for name in header if len(str(name)) < 100]
        text = [column_key(name) for name in self.text]
        has_text = any(key in text if text else _TEXT.fullmatch(key) for key in keys)
        label = None if self.label is None else column_key(self.label)
        return has_text + any(key == label if label else _LABEL.fullmatch(key) for key in keys)

    def select(self, header: Sequence[str], origin: str) -> Selection:
        """Choose the columns, or ask for them where more than one reading is possible."""
        named = [name for name in header if name]
        prefix = f"{origin} has the columns {listing(named)}"
        keys = [column_key(name) for name in header]

        def find(setting: str, name: str) -> int:
            found = [i for i, other in enumerate(header) if other == name]
            found = found or [i for i, key in enumerate(keys) if key and key == column_key(name)]
            if not found:
                raise UserError(f"{prefix}, and no {name!r}. Set dataset.{setting} to one of them.")
            if len(found) > 1:
                raise UserError(f"{prefix}, with {name!r} more than once. Rename all but one.")
            return found[0]

        def likely(plainest: str, pattern: re.Pattern[str], among: list[int]) -> list[int]:
            exact = [i for i in among if keys[i] == plainest]
            return exact or [i for i in among if pattern.fullmatch(keys[i])]

        text = [find("text", name) for name in self.text]
        free = [i for i, key in enumerate(keys) if i not in text and not _INDEX.fullmatch(key)]
        if self.label is None:
            labels = likely("label", _LABEL, free)
        else:
            labels = [] if self.label == NO_LABEL else [find("label", self.label)]
        free = [i for i in free if i not in labels]
        # Beside a label, a lone column is the text. Alone, its "name" may well be the first text.
        text = text or likely("text", _TEXT, free) or (free if labels else [])
        if not self.text and len(text) != 1:
            raise UserError(
                f"{prefix}, and which is the text is not clear.\nSet dataset.text=NAME, or "
                "dataset.text=[NAME,NAME] to join several (a file with no header row: "
                "dataset.header=false, and numbers from 1 for names; one that is no table: "
                "dataset.format=lines or label_text)."
            )
        if len(labels) > 1 or (self.label is None and not labels and set(free) - set(text)):
            raise UserError(
                f"{prefix}, and which is the label is not clear.\n"
                f"Set dataset.label=NAME, or dataset.label={NO_LABEL} if there is none."
            )
        if set(labels) & set(text):
            raise UserError("dataset.text includes the column dataset.label. Leave it out.")
        return Selection(text, labels[0] if labels else None)
