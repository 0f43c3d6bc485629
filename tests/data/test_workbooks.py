import datetime
import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from synshield.data.tables import workbook
from synshield.errors import UserError


def saved(book):
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def cells(*texts):
    return "".join(f'<c t="inlineStr"><is><t>{text}</t></is></c>' for text in texts)


def row(number, more=""):
    return f'<row r="{number}">{cells(f"text {number}", number % 2)}{more}</row>'


def with_rows(xml, prologue="", strings=""):
    """Return a workbook whose sheet has a header and then this XML."""
    empty, out = zipfile.ZipFile(io.BytesIO(saved(openpyxl.Workbook()))), io.BytesIO()
    parts = {name: empty.read(name).decode() for name in empty.namelist()}
    parts["xl/worksheets/sheet1.xml"] = (
        f'{prologue}<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        f"<sheetData><row>{cells('text', 'label')}</row>{xml}</sheetData></worksheet>"
    )
    parts["xl/strings.xml"] = f"<x:sst xmlns:x='a'>{strings}</x:sst>"
    link = '<Relationship Id="s" Type="a/sharedStrings" Target="strings.xml"/></Relationships>'
    links = "xl/_rels/workbook.xml.rels"
    parts[links] = parts[links].replace("</Relationships>", link)
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return out.getvalue()


def test_cells_read_as_the_sheet_shows_them(read):
    book = openpyxl.Workbook()
    rich = CellRichText("very ", TextBlock(InlineFont(b=True), "warm"))
    for value in ("text", "  a <b> & c ", rich, 12, 0.5, True, datetime.datetime(2024, 2, 1)):
        book.active.append([None, value])
    hidden = book.create_sheet("old")
    hidden.append(["text", "label"])
    hidden.sheet_state = "hidden"
    expected = ["  a <b> & c ", "very warm", "12", "0.5", "True", "2024-02-01 00:00:00"]
    assert read("a.xlsx", saved(book)).texts == expected


def test_shared_strings_escapes_and_formulas(read):
    strings = (
        "<x:si/><x:si><x:t>a_x000D_\nb _x005F_x0041_</x:t><x:rPh><x:t>aid</x:t></x:rPh></x:si>"
    )
    xml = '<row><c t="s"><v>1</v></c><c><f>1+1</f><v>2</v></c></row>'
    examples = read("a.xlsx", with_rows(xml, strings=strings))
    assert (examples.texts, examples.classes) == (["a\nb _x0041_"], ["2"])


def test_shared_strings_count_as_often_as_they_are_used(read, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10**6)
    xml = '<row><c t="s"><v>0</v></c><c><v>1</v></c></row>' * 11
    with pytest.raises(UserError, match="more than 1 MB"):
        read("a.xlsx", with_rows(xml, strings=f"<x:si><x:t>{'a' * 10**5}</x:t></x:si>"))


FAR = '<c r="XFD1"><v>1</v></c>'
CASES = {
    "empty_last_column.xlsx": (
        lambda: with_rows("".join(row(n, f'<c r="XFD{n}"/>') for n in range(2, 20_002))),
        "20000 rows",
    ),
    "far_corner.xlsx": (lambda: with_rows(row(2, FAR) + row(1_048_576, FAR)), "2 rows"),
    "two_billion.xlsx": (lambda: with_rows(row(2) + row(2 * 10**9)), "ends at 1,048,576"),
    "swollen.xlsx": (lambda: with_rows(f"<row>{cells('a' * 30_000, 1)}</row>" * 2000), "50 MB"),
    "swollen.xlsx.gz": (lambda: gzip.compress(bytes(6 * 10**7), 1), "50 MB"),
    "long_cell.xlsx": (lambda: with_rows(f"<row>{cells('a' * 10**7)}</row>"), "1,000,000 char"),
    "long_row.xlsx": (lambda: with_rows(f"<row>{'<c/>' * 10**6}</row>"), "16,384 columns"),
    "long_tag.xlsx": (lambda: with_rows(f'<row a="{"a" * 2 * 10**6}"/>'), "endless tag"),
    "nested.xlsx": (lambda: with_rows("<a>" * 10**6), "nested too deeply"),
    "entities.xlsx": (lambda: with_rows("", '<!DOCTYPE a [<!ENTITY b "c">]>'), "DOCTYPE"),
}
UNDER_CAPS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (500 * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from synshield.data.file import FileSource
from synshield.errors import UserError
for path in sys.argv[1:]:
    try:
        print(len(FileSource(test=path).split("test")), "rows")
    except UserError as error:
        print(repr(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_no_small_workbook_stalls_a_job(save):
    paths = [save(name, make()) for name, (make, _) in CASES.items()]
    command = [sys.executable, "-c", UNDER_CAPS, *paths]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for line, (_, expected) in zip(lines, CASES.values(), strict=True):
        assert expected in line


def test_empty_cells_count_against_the_limit(read, monkeypatch):
    monkeypatch.setattr(workbook, "ALWAYS_UNPACKED_BYTES", 10**6)
    with pytest.raises(UserError, match="50,000 XML tags"):
        read("a.xlsx", with_rows(f"<row>{'<c/>' * 10_000}</row>" * 6))
