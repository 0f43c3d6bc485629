"""A text is read as it was written, or the message names the key that is missing."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synshield.data.file import FileSource
from synshield.data.source import Examples
from synshield.data.tables.delimited import split_rows
from synshield.errors import UserError
from synshield.files import digest, file_digest

FIRST_COLUMN = {"header": False, "text": 1, "label": "none"}
LINES = {
    "some_commas": ["Slow at first, but warm.", "A quiet room.", "Long, and dull."],
    "a_comma_each": ["Slow, but warm.", "Long, and dull."],
    "a_semicolon_each": ["Slow; warm.", "Long; dull."],
    "like_a_header": ["Great text, really", "Long, and dull."],
    "quotes_and_spaces": ['"No," he said; twice  ', "  a, b, c"],
}


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("case", LINES)
def test_a_line_is_never_cut(case, name, read):
    content = "\r\n".join(LINES[case]) + "\n\n"
    for keys in ({}, FIRST_COLUMN):
        assert read(name, content, format="lines", **keys).texts == LINES[case]
    with pytest.raises(UserError, match=r"dataset\.format=lines"):
        read(name, content, **FIRST_COLUMN)


@pytest.mark.parametrize("case", LINES)
def test_plain_text_is_not_taken_for_a_table(case, read):
    for keys in ({}, {"label": "none"}):
        with pytest.raises(UserError, match=r"dataset\.format=lines"):
            read("a.txt", "\n".join(LINES[case]), **keys)


def test_a_label_then_its_text(read):
    content = '1 warm , dry \n0\t"cold"  room\n'
    for keys in ({}, {"header": False, "text": 2, "label": 1}):
        with pytest.raises(UserError, match=r"dataset\.format=label_text"):
            read("a.txt", content, **keys)
    expected = Examples(["warm , dry", '"cold"  room'], [1, 0], [0, 1], ["0", "1"])
    assert read("a.txt", content, format="label_text") == expected
    assert read("a.dev", content, format="label_text", label="none").labels is None


def test_fasttext_needs_no_key(read):
    content = "\n__label__good warm, dry\ncold  room __label__bad\n"
    expected = Examples(["warm, dry", "cold  room"], [1, 0], [0, 1], ["bad", "good"])
    assert read("a.txt", content) == read("a.train", content, format="fasttext") == expected
    for line, count in (("__label__a __label__b both", 2), ("neither", 0)):
        with pytest.raises(UserError, match=f"line 4 has {count} labels"):
            read("a.txt", content + line)


def test_the_format_is_for_the_file_whose_extension_names_none(save):
    train = save("a.csv", "text,label\nwarm,good\ncold,bad\n")
    source = FileSource(train=train, test=save("b.txt", "dry, warm\n"), format="lines")
    assert source.split("test") == Examples(["dry, warm"], None, [0], ["bad", "good"])


def test_spaces_stay_inside_quotes_and_go_outside(read):
    content = 'text,label\n"a ""good""  \nroom",x\n "  padded " , x\n  bare  ,x\n'
    assert read("a.csv", content).texts == ['a "good"  \nroom', "  padded ", "bare"]


def test_one_named_column_is_whole_lines(read):
    assert read("a.csv", 'text\nwarm, dry\n"a; b"\n').texts == ["warm, dry", "a; b"]


@pytest.mark.parametrize("mark", ",;\t|")
def test_a_title_that_names_a_column_is_no_header(mark, read):
    assert read("a.csv", f"Reviews\nid{mark}text\n1{mark}warm\n").texts == ["warm"]


def test_tabs_within_the_texts_of_a_csv_do_not_cut_them(read):
    content, keys = (
        '1,"Warm\tand dry"\n0,"Cold\tand wet"\n',
        {"header": False, "text": 2, "label": 1},
    )
    with pytest.raises(UserError, match=r"dataset\.delimiter"):
        read("a.csv", content, **keys)
    assert read("a.csv", content, delimiter="comma", **keys).texts[0] == "Warm\tand dry"


def test_an_open_delimiter_is_asked_for(read):
    content, keys = "warm, dry;good\ncold, wet;bad\n", {"header": False, "text": 1, "label": 2}
    with pytest.raises(UserError, match=r"dataset\.delimiter"):
        read("a.csv", content, **keys)
    assert read("a.csv", content, delimiter="semicolon", **keys).texts == ["warm, dry", "cold, wet"]
    assert read("a.txt", content.replace(";", "\t"), **keys).texts == ["warm, dry", "cold, wet"]


def test_a_last_text_may_be_the_word_total(read, caplog):
    assert read("a.csv", "text,label\na,1\nb,1\nTotal,2\n").texts[-1] == "Total"
    assert "line 4: some labels occur only once" in caplog.text


@pytest.mark.parametrize("keys", [{"format": "text"}, {"delimiter": "::"}])
def test_an_unknown_choice_lists_the_known(keys):
    with pytest.raises(UserError, match=r"is unknown\. Choose from"):
        FileSource(test="a.csv", **keys)


def test_a_long_field_leaves_the_csv_modules_limit_alone(read):
    before = csv.field_size_limit(1000)
    try:
        assert read("a.csv", f'text,label\n"{"a" * 200_000}",x\n').texts == ["a" * 200_000]
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(st.text('a ,;|\t"\n\\', max_size=6), min_size=1, max_size=3), max_size=4),
    st.sampled_from(",;\t|"),
)
def test_rows_come_back_as_the_csv_module_wrote_them(rows, mark):
    out = io.StringIO()
    csv.writer(out, delimiter=mark, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    found = [cells for _, cells in split_rows(io.StringIO(out.getvalue()), "a.csv", mark)]
    assert found == [row for row in rows if "".join(row).strip()]


@pytest.mark.parametrize(("text", "same"), [('"warm"', True), ('" warm"', False)])
def test_a_fingerprint_is_format_1s_only_where_the_texts_are(text, same, save):
    path = save("a.csv", f"text,label\n{text},a\ncold,b\n")
    table = file_digest(Path(path)), ".csv", ("utf-8", True, True, None)
    format_1 = digest("test", ((table, [], None, None), None))
    assert (FileSource(test=path).fingerprint("test") == format_1) == same
    assert FileSource(test=path, format="lines").fingerprint("test") != format_1
