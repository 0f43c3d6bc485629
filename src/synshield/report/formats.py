"""A table as CSV, Markdown and LaTeX. In each, users' text stays text."""

import csv
import io
from collections.abc import Sequence

import regex

from synshield.report.estimates import Estimate
from synshield.report.tables import Entry, PlainEntry, ResultTable

MISSING = "–"
LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # a line break would read these
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "→": r"$\to$",
    "α": r"$\alpha$",
    "δ": r"$\delta$",
    "λ": r"$\lambda$",
    "–": "--",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "§": r"\S{}",
}


def as_csv(table: ResultTable) -> str:
    headers, rows = table.plain()
    stream = io.StringIO()
    writer = csv.writer(stream)
    writer.writerow(map(_no_formula, headers))
    writer.writerows(map(_no_formula, row) for row in rows)
    return stream.getvalue()


def as_markdown(table: ResultTable) -> str:
    def shown(entry: Entry) -> str:
        if isinstance(entry, Estimate):
            return entry.text() + (f" ({entry.interval_text()})" if entry.interval else "")
        return MISSING if entry is None else markdown_text(entry)

    rule = ["---"] * table.labels + ["---:"] * (len(table.columns) - table.labels)
    rows: list[Sequence[str]] = [[shown(column) for column in table.columns], rule]
    rows += [[shown(entry) for entry in row] for row in table.rows]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    parts = [
        f"## {markdown_text(table.title)}",
        body,
        *map(markdown_text, table.notes + table.legend + table.warnings),
    ]
    return "\n\n".join(parts) + "\n"


def markdown_text(text: str) -> str:
    # An underscore inside a word is not emphasis. The last three would make links.
    return regex.sub(
        r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|@|:(?=//)|(?<=www)\.", r"\\\g<0>", text
    )


def as_latex(table: ResultTable) -> str:
    """Return a `table` environment, which needs the booktabs and graphicx packages."""

    def shown(entry: Entry) -> str:
        if isinstance(entry, Estimate):
            interval = rf" {{\scriptsize ({_latex(entry.interval_text())})}}"
            return _latex(entry.text()) + (interval if entry.interval else "")
        return _latex(MISSING if entry is None else entry)

    def line(rows: Sequence[Entry]) -> str:
        return " & ".join(map(shown, rows)) + r" \\"

    caption = " ".join([f"{table.title}.", *table.notes, *table.legend, *table.warnings])
    alignment = "l" * table.labels + "r" * (len(table.columns) - table.labels)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        line(table.columns),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def _no_formula(entry: PlainEntry) -> PlainEntry:
    # A spreadsheet may also split the line at semicolons.
    return regex.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", entry) if isinstance(entry, str) else entry
