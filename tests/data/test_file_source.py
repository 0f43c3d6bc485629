import csv
import gzip
import io
import json
import os
from collections import Counter
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from synshield.data.classes import MAX_CLASSES
from synshield.data.file import FileSource
from synshield.data.source import Examples
from synshield.data.tables.table import MAX_TEXT_CHARACTERS
from synshield.errors import UserError

TEXTS = ["Warm, dry; cheap", 'The "naïve" plan failed', "NA", "Late.\nCold too."]
LABELS = ["good", "bad", "good", "bad"]
HEADER = ["text", "label"]
ROWS = [list(row) for row in zip(TEXTS, LABELS, strict=True)]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
EXPECTED = Examples(TEXTS, [1, 0, 1, 0], [0, 1, 2, 3], ["bad", "good"])


def delimited(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def relabelled(*labels):
    return delimited([HEADER, *zip(TEXTS, labels, strict=True)])


def json_lines(records=RECORDS, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


def workbook(**sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def parquet(records=RECORDS):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out)
    return out.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


QUOTED = delimited(quoting=csv.QUOTE_ALL)
SAME = {
    "plain.csv": delimited(),
    "UPPER.CSV": delimited(),
    "excel.csv": "\ufeff" + delimited(delimiter=";").replace("\n", "\r\n") + ";\r\n;\r\n",
    "mark_before_quote.csv": "\ufeff" + QUOTED,
    "old_mac.csv": delimited().replace("\n", "\r"),
    "tabs.tsv": delimited(delimiter="\t"),
    "tabs.csv": delimited(delimiter="\t"),
    "pipes.txt": delimited(delimiter="|"),
    "sep_line.csv": "sep=;\n" + delimited(delimiter=";"),
    "padded.csv": QUOTED.replace('","', '", "').replace('"\n', '" \n'),
    "title.csv": "Reviews\nExported,Monday\n,\n" + delimited(),
    "blank_rows.csv": delimited([[], HEADER, ROWS[0], [], ["  "], *ROWS[1:], []]),
    "header_twice.csv": delimited([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "typed_header.csv": delimited([[" Review_Text", "SENTIMENT "], *ROWS]),
    "typed_labels.csv": relabelled("good", "BAD ", " Good.", "bad"),
    "index.csv": delimited([["", "label", "body"], *([0, label, text] for text, label in ROWS)]),
    "lone_column.csv": delimited([["id", "avis", "label"], *([7, *row] for row in ROWS)]),
    "more_columns.csv": delimited([[*HEADER, "title", ""], *([*row, "x", ""] for row in ROWS)]),
    "lines.jsonl": json_lines(),
    "windows.jsonl": "\ufeff" + json_lines(ensure_ascii=False).replace("\n", "\r\n\r\n"),
    "indented.json": json.dumps(RECORDS, indent=2),
    "key_case.jsonl": json_lines([*RECORDS[:3], {"Label": LABELS[3], "TEXT": TEXTS[3]}]),
    "array.json": json.dumps(RECORDS),
    "table.parquet": parquet(),
    "book.xlsx": workbook(data=[HEADER, *ROWS]),
    "notes_first.xlsx": workbook(
        notes=[["Read me"]], data=[["Title"], [], *([None, *row] for row in (HEADER, *ROWS))]
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_ordinary_savings_read_as_the_clean_file(name, read):
    assert read(name, SAME[name]) == EXPECTED
    assert read(f"{name}.gz", gzip.compress(as_bytes(SAME[name]))) == EXPECTED


TWO_SHEETS = workbook(old=[HEADER, ["stale", "bad"]], new=[HEADER, *ROWS])
REFUSED = {
    "ansi.csv": (delimited().encode("cp1252"), r"not utf-8 text near.*\n.*dataset\.encoding"),
    "no_label.csv": (delimited() + "one more,\n", "line 7: the label is missing"),
    "formula_error.csv": (relabelled("good", "#N/A", "good", "bad"), "line 3: the label is miss"),
    "word_among_numbers.csv": (relabelled(1, 2, "n/a", 2), "line 4: the label is 'n/a'"),
    "indented.jsonl": (json_lines(indent=2), r"line 1: .*\n.*jq -c"),
    "withheld.csv": (relabelled(-1, -1, -1, -1), "every label is -1"),
    "bare_comma.csv": ("label,text\ngood,warm, dry\n", "line 2 has 3 field"),
    "bare_break.csv": ("label,text\ngood,warm\ndry\n", "line 3 has 1 field"),
    "open_quote.csv": ('text,label\n"warm,good\n"cold",bad\n', "line 2: a quote is not closed"),
    "sorted_header.csv": (delimited([ROWS[0], HEADER, *ROWS[1:]]), "line 1 looks like data"),
    "no_header.csv": (delimited(ROWS), "dataset.header=false"),
    "yes_no.csv": ("warm,y\ncold,n\n", "dataset.header=false"),
    "bare_texts.txt": ("warm and dry\ncold and wet\n", "dataset.format=lines"),
    "two_texts.csv": ("title,body,label\na,b,c\n", r"\[title,body,label\].*\n.*dataset\.text="),
    "two_labels.csv": ("text,topic,sentiment\na,b,c\n", "dataset.label=NAME"),
    "odd_label.csv": ("text,stars\na,1\n", "dataset.label=NAME"),
    "header_only.csv": ("text,label\n", "no data rows"),
    "nothing.csv": ("", "is empty"),
    "no_texts.csv": ("text,label\n,a\n,b\n", "every text is empty"),
    "cut.csv.gz": (gzip.compress(delimited().encode())[:-12], "cannot be read"),
    "cut.jsonl": (json_lines()[:-9], "line 4: the record is not valid JSON"),
    "no_key.jsonl": (json_lines([*RECORDS, {"text": "a"}]), "line 5: the key 'label' is missing"),
    "first_no_key.jsonl": (json_lines([{"text": "a"}, *RECORDS]), "line 1: the key 'label'"),
    "lists.jsonl": (json_lines(ROWS), "line 1: the record is not a JSON object"),
    "multilabel.jsonl": (json_lines([{"text": "a", "label": [0, 1]}]), "line 1: .* several parts"),
    "tokens.jsonl": (json_lines([{"text": ["a"], "label": 0}]), "line 1: the text is a list"),
    "null.parquet": (parquet([*RECORDS, {"text": "a"}]), "row 5: the label is missing"),
    "cut.parquet": (parquet()[:-20], "cannot be read"),
    "no_label.xlsx": (workbook(data=[HEADER, *ROWS, ["a"]]), "row 6: the label is missing"),
    "two_sheets.xlsx": (TWO_SHEETS, r"\[old,new\].*dataset\.sheet"),
    "renamed.xlsx": (delimited(), "cannot be read"),
    "old.xls": ("", r"Save it as .*\.xlsx"),
    "long.csv": (f"text\n{'a' * (MAX_TEXT_CHARACTERS + 1)}\n", "line 2: .*limit"),
    "long.jsonl": (json_lines([{"text": "a" * (MAX_TEXT_CHARACTERS + 1)}]), "line 1: .*limit"),
    "many_classes.csv": (
        delimited([HEADER, *(["a", label] for label in range(MAX_CLASSES + 1))]),
        "more than 10,000 classes",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_file_and_cause_in_two_lines(name, read):
    content, message = REFUSED[name]
    with pytest.raises(UserError, match=message) as refusal:
        read(name, content)
    assert name in str(refusal.value)
    assert str(refusal.value).count("\n") <= 1


def test_the_keys_that_refusals_name_are_cures(read):
    for encoding in ("cp1252", "utf-16"):
        assert read("a.csv", delimited().encode(encoding), encoding=encoding) == EXPECTED
    assert read("a.csv", delimited(ROWS, delimiter=";"), header=False, text=1, label=2) == EXPECTED
    assert read("a.csv", delimited([["A", "B"], *ROWS]), text="a", label="b") == EXPECTED
    assert read("a.xlsx", TWO_SHEETS, sheet="New") == EXPECTED
    assert read("a.csv", "title,body,label\na,b,0\n,c,1\n", text=["body", "title"]).texts == [
        "b a",
        "c",
    ]
    assert read("a.csv", "text,stars\na,1\n", label="none").labels is None
    assert read("a.tsv", 'text\tlabel\n"No" he said\t0\n', quotes=False).texts == ['"No" he said']
    assert read("a.csv", relabelled(1, 2, "3+", 2), classes=[2, 1, "3+"]).labels == [1, 0, 2, 0]


def test_quotes_that_swallow_tsv_rows_are_reported(read, caplog):
    read("a.tsv", 'text\tlabel\n"it opens\t0\nit closes"\t1\n')
    assert "line 2" in caplog.text
    assert "dataset.quotes=false" in caplog.text


def test_numbers_are_one_class_however_written_and_sort_by_value(read):
    examples = read("a.csv", relabelled("10", "2.0", "-1", "2E+00"))
    assert (examples.classes, examples.labels) == (["-1", "2", "10"], [2, 1, 0, 1])


def test_odd_texts_are_kept_as_they_are(read, caplog):
    texts = ["", "  padded ", "null", "=1+1", "a\u2028b\x00", "İ 👍🏽", "a" * 200_000]
    content = json_lines([{"text": text} for text in texts], ensure_ascii=False)
    assert read("a.jsonl", content) == Examples(texts, None, list(range(7)), [])
    assert "line 1: the text is empty" in caplog.text
    assert read("a.csv", f"text\n{texts[-1]}\n").texts == texts[-1:]


def test_half_an_emoji_becomes_writable(read):
    assert read("a.jsonl", '{"text": "cut \\ud83d"}').texts == ["cut \ufffd"]


def numbered(labels):
    return delimited([HEADER, *([f"text {row}", label] for row, label in enumerate(labels))])


def test_one_file_is_split_three_ways_by_class(save):
    source = FileSource(train=save("a.csv", numbered("a" * 150 + "b" * 50)))
    train, validation, test = map(source.split, ("train", "validation", "test"))
    assert Counter(test.labels) == {0: 15, 1: 5}
    assert sorted(train.rows + validation.rows + test.rows) == list(range(200))
    assert test.texts == [f"text {row}" for row in test.rows]


def test_two_files_share_the_training_classes(save, caplog):
    source = FileSource(train=save("a.csv", numbered("abcabc")), test=save("b.csv", numbered("C")))
    assert source.split("test") == Examples(["text 0"], [2], [0], ["a", "b", "c"])
    assert source.split("train").classes == ["a", "b", "c"]
    assert "1 of the 1 test texts also occur" in caplog.text


def test_an_unknown_test_label_shows_before_training(save):
    source = FileSource(train=save("a.csv", numbered("abab")), test=save("b.csv", numbered("az")))
    with pytest.raises(UserError, match=r"b\.csv, line 3: the label 'z' is not among .*\[a,b\]"):
        source.split("train")


def test_declared_classes_spare_the_training_file(save):
    source = FileSource(train="gone.csv", test=save("b.csv", numbered("a")), classes=["b", "a"])
    assert source.split("test").labels == [1]


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("test", numbered("abab"), "need dataset.train"),
        ("train", numbered("aaaa"), r"only the class \[a\]"),
        ("train", numbered("abcd"), "no two rows of one class"),
        ("train", "text\na\nb\n", "no label column"),
    ],
)
def test_data_that_cannot_train_says_why(save, key, content, message):
    with pytest.raises(UserError, match=message):
        FileSource(**{key: save("a.csv", content)}).split("train")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "Set dataset.train, dataset.test or both"),
        ({"test": "gone.csv"}, "dataset.test=gone.csv does not exist"),
        ({"train": "."}, "is not a file"),
        ({"train": ".", "encoding": "excel"}, "dataset.encoding=excel"),
    ],
)
def test_wrong_keys_show_without_reading(keys, message):
    with pytest.raises(UserError, match=message):
        FileSource(**keys).check()


def test_fingerprints_follow_content_and_options_but_not_paths(save):
    train, test = save("a.csv", numbered("abab")), save("t.csv", numbered("ab"))

    def fingerprint(**keys):
        return FileSource(**{"train": train, "test": test, **keys}).fingerprint("train")

    assert fingerprint() == fingerprint(train=save("copy.csv", numbered("abab")))
    assert fingerprint() == fingerprint(test=save("other.csv", numbered("ba")))
    changes = [
        {},
        {"train": save("b.csv", numbered("abba"))},
        {"test": None},
        {"test": None, "test_fraction": 0.3},
        {"text": "title"},
        {"encoding": "cp1252"},
        {"classes": ["b", "a"]},
        {"validation_fraction": 0.2},
    ]
    assert len({fingerprint(**keys) for keys in changes}) == len(changes)


@pytest.mark.real_data
@pytest.mark.skipif("SYNSHIELD_SHARED" not in os.environ, reason="needs SYNSHIELD_SHARED")
def test_the_sample_inputs():
    def read_input(name, **keys):
        path = Path(os.environ["SYNSHIELD_SHARED"], "inputs", name)
        return FileSource(test=str(path), **keys).split("test")

    clean = read_input("clean.csv")
    for name in ("excel_semicolons", "title_above_header", "typed_labels", "pandas_index"):
        assert read_input(f"{name}.csv") == clean
    assert read_input("windows_1252.csv", encoding="cp1252") == clean
    assert read_input("two_text_columns.csv", text="comment") == clean
    assert read_input("numbers_from_one.tsv").classes == ["1", "2"]
    assert len(read_input("odd_texts.jsonl")) == 18
