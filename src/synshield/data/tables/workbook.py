"""Excel workbooks, read as a stream of filled cells, so that empty space costs nothing.

openpyxl visits every empty cell and row before the last one, and calamine holds them all in
memory, so one stray cell in a far corner stalls the one and can abort the other.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO
from xml.parsers import expat

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from synshield.data.classes import listing
from synshield.data.tables.header import TOP_ROWS, Header, Layout, SparseRow, find_header
from synshield.data.tables.table import MAX_TEXT_CHARACTERS, DataTable
from synshield.errors import UserError

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384  # Excel's own
MAX_UNPACKED_BYTES = 2 * 10**9
MAX_EXPANSION = 100  # real workbooks unpack to 5 to 20 times their size
ALWAYS_UNPACKED_BYTES = 50 * 10**6
_BYTES_PER_TAG = 20  # what a tag counts for against these limits, as parsing time goes by tags
_MAX_DEPTH = 100  # of XML elements; Excel writes about 10
_MAX_TAG_BYTES = 10**6
_BLOCK = 2**16
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")

_Attributes = dict[str, str]


def _too_large(origin: str, limit: int) -> UserError:
    return UserError(
        f"{origin} unpacks to more than {limit / 1e6:,.0f} MB or {limit // _BYTES_PER_TAG:,} XML "
        "tags, the limit for a workbook of its size. Save the sheet as CSV."
    )


def workbook_table(
    stream: IO[bytes], origin: str, layout: Layout, file_size: int, packed: bool
) -> DataTable:
    """Read the named sheet, or the only visible one that has the right columns."""
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * file_size))
    if packed:
        stream = io.BytesIO(stream.read(limit))
        if len(stream.getbuffer()) == limit:
            raise _too_large(origin, limit)
    book = _Workbook(zipfile.ZipFile(stream), origin, limit)

    def top(title: str) -> list[SparseRow]:
        return list(islice(book.rows(title), TOP_ROWS))

    if layout.sheet is not None:
        titles = [title for title in book.sheets if title.casefold() == layout.sheet.casefold()]
    elif len(titles := book.visible) > 1:
        fits = {t: find_header(rows, layout.columns)[1] for t in titles if (rows := top(t))}
        best = max(fits.values(), default=0)
        titles = [title for title, fit in fits.items() if fit == best]
    if len(titles) != 1:
        raise UserError(
            f"{origin} has the sheets {listing(list(book.sheets))}. "
            "Set dataset.sheet to the one with the data."
        )
    origin = origin if len(book.sheets) == 1 else f"{origin}, sheet {titles[0]}"
    header = Header(top(titles[0]), origin, "row", layout)
    indices = header.selection.indices

    def selected() -> Iterator[tuple[int, list[str]]]:
        size = 0
        for number, cells in book.rows(titles[0]):
            if number >= header.first_data:
                chosen = [cells.get(index, "") for index in indices]
                # Cells can share one stored string, so the texts may outgrow the XML.
                if (size := size + sum(map(len, chosen))) > MAX_UNPACKED_BYTES:
                    raise _too_large(origin, MAX_UNPACKED_BYTES)
                yield number, chosen

    return header.table(selected())


class _Workbook:
    def __init__(self, archive: zipfile.ZipFile, origin: str, limit: int) -> None:
        # zipfile never unpacks more than these declared sizes.
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise _too_large(origin, limit)
        self.archive, self.origin, self.limit = archive, origin, limit
        main = self._links("")["officeDocument"]
        links = self._links(main)
        self.sheets: dict[str, str] = {}  # the part that holds each
        self.visible: list[str] = []
        self.epoch = WINDOWS_EPOCH
        for tag, attributes, _ in self._elements(main, "workbookPr", "sheet"):
            if tag == "workbookPr" and attributes.get("date1904") in ("1", "true"):
                self.epoch = MAC_EPOCH
            elif tag == "sheet":
                link = next((v for k, v in attributes.items() if k.endswith(":id")), "")
                if part := links.pop(link, None):
                    self.sheets[attributes["name"]] = part
                    if attributes.get("state", "visible") == "visible":
                        self.visible.append(attributes["name"])
        if len(set(self.sheets.values())) < len(self.sheets):
            raise ValueError("two sheets are stored as one")
        self.date_styles = self._date_styles(links["styles"]) if "styles" in links else set()
        strings = self._elements(links["sharedStrings"], "si") if "sharedStrings" in links else ()
        self.strings = [text for _, _, text in strings]

    def rows(self, title: str) -> Iterator[SparseRow]:
        """Yield the rows of a sheet that are not blank."""
        number, column = 0, 0
        cells: dict[int, str] = {}
        for tag, attributes, text in self._elements(self.sheets[title], "c", "row"):
            if tag == "row":
                number = int(float(attributes.get("r", number + 1)))
                if cells and number > MAX_ROWS:
                    raise UserError(
                        f"{self.origin} has a row numbered {number:,}, and a sheet ends at "
                        f"{MAX_ROWS:,}. Remove that row, or save the sheet as CSV."
                    )
                if cells:
                    yield number, cells
                cells, column = {}, 0
                continue
            letters = attributes.get("r", "").rstrip("0123456789")
            column = column_index_from_string(letters) if letters else column + 1
            if column > MAX_COLUMNS:
                raise ValueError(f"a row has more than {MAX_COLUMNS:,} columns")
            if text and (text := self._shown(attributes, text)) and not text.isspace():
                cells[column - 1] = text

    def _shown(self, cell: _Attributes, value: str) -> str:
        kind = cell.get("t", "n")
        if kind == "s":
            return self.strings[int(value)]
        if kind == "b":
            return str(value in ("1", "true"))
        if kind != "n":
            return value
        number = int(value) if value.lstrip("-").isdigit() else float(value)
        if cell.get("s", "0") in self.date_styles:
            with suppress(OverflowError, ValueError):
                return str(from_excel(number, self.epoch))
        return str(number)

    def _links(self, part: str) -> dict[str, str]:
        """Return the parts that a part refers to, by each link's id and by its type."""
        folder, name = posixpath.split(part)
        listed = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            key: posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/")
            for _, link, _ in self._elements(listed, "Relationship")
            for key in (link["Id"], posixpath.basename(link["Type"]))
        }

    def _date_styles(self, part: str) -> set[str]:
        dates = {str(number): is_date_format(code) for number, code in BUILTIN_FORMATS.items()}
        styles: list[bool] = []
        for tag, attributes, _ in self._elements(part, "numFmt", "cellStyleXfs", "xf"):
            if tag == "numFmt":
                dates[attributes["numFmtId"]] = is_date_format(
                    attributes.get("formatCode", "")[:255]
                )
            elif tag == "cellStyleXfs":
                styles = []  # those were named styles, which no cell refers to
            else:
                styles.append(dates.get(attributes.get("numFmtId", "0"), False))
        return {str(index) for index, is_date in enumerate(styles) if is_date}

    def _elements(self, part: str, *tags: str) -> Iterator[tuple[str, _Attributes, str]]:
        """Yield these XML elements as they end, each with the cell text since the one before."""
        found: list[tuple[str, _Attributes, str]] = []
        opened: list[tuple[str, _Attributes]] = [("", {})]
        text = io.StringIO()

        def start(name: str, attributes: _Attributes) -> None:
            opened.append((name.rpartition(":")[2], attributes))
            if len(opened) > _MAX_DEPTH:
                raise ValueError("its XML is nested too deeply")

        def characters(piece: str) -> None:
            if opened[-1][0] in ("t", "v") and opened[-2][0] != "rPh":  # a reading aid in Japanese
                text.write(piece)
                if text.tell() > MAX_TEXT_CHARACTERS:
                    raise UserError(
                        f"{self.origin} has a cell past the limit of {MAX_TEXT_CHARACTERS:,} "
                        "characters. Shorten it."
                    )

        def end(name: str) -> None:
            nonlocal text
            tag, attributes = opened.pop()
            if tag in tags:
                found.append((tag, attributes, _unescaped(text.getvalue()) if text.tell() else ""))
                text = io.StringIO() if text.tell() else text

        def doctype(*_: object) -> None:
            raise ValueError("its XML has a DOCTYPE")  # whose entities could expand without end

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = characters, doctype
        with self.archive.open(part) as stream:
            marks = 0
            while True:
                block = stream.read(_BLOCK)
                if (marks := marks + block.count(b"<")) * _BYTES_PER_TAG > self.limit:
                    raise _too_large(self.origin, self.limit)
                parser.Parse(block, not block)
                yield from found
                found.clear()
                if not block:
                    return
                # expat scans an unfinished tag again with each block.
                if stream.tell() - parser.CurrentByteIndex > _MAX_TAG_BYTES:
                    raise ValueError("its XML has an endless tag")


def _unescaped(text: str) -> str:
    """Excel writes a character that XML cannot hold as _x000D_."""
    if "_x" in text:
        text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n")
