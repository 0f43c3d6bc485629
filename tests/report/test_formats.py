import csv
import html
import io
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

from synshield.report.build import write_report
from synshield.report.formats import as_csv, as_latex, as_markdown
from synshield.report.terminal import print_table

NAMES = [
    "=1+1",
    " @SUM(A1)",
    "a;-2",
    "[bold]x[/red] :smile:",
    "a|b *c* _d_ `e` ~~f~~ &amp;",
    "![x](y) <b>z</b>",
    r"\undefined{x} 5% $a_b^c$ #1 &",
    "[1] two\nlines\x1b[2J",
]
SHOWN = [re.sub("[\n\x1b]", " ", name) for name in NAMES]
AWKWARD = '😀 </script><!-- <img src=x onerror="document.title=1"> a good film'


@pytest.fixture
def table(sweep):
    for name in NAMES:
        sweep.victim(name, [0])
    return sweep.tables()[0]


def printed(table, width):
    console = Console(file=io.StringIO(), width=width)
    print_table(table, console)
    return console.file.getvalue()


def test_csv_holds_numbers_and_no_formula(table):
    rows = list(csv.DictReader(io.StringIO(as_csv(table))))
    assert [row["Model"] for row in rows] == ["'=1+1", "' @SUM(A1)", "a;'-2", *SHOWN[3:]]
    assert {float(row["gsa"]) for row in rows} == {0.95}


def test_markdown_renders_names_as_typed(table):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(table))
    cells = re.findall(r"<tr>\n<td>(.*)</td>", page)
    assert not any("<" in cell for cell in cells)
    assert [html.unescape(cell) for cell in cells] == [name.strip() for name in SHOWN]
    assert "95.0 (76.4–99.1)" in page


def test_latex_escapes_names(table):
    escaped = r"\textbackslash{}undefined\{x\} 5\% \$a\_b\textasciicircum{}c\$ \#1 \& & 100.0"
    assert escaped in as_latex(table)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(table, sweep, tmp_path):
    sweep.add(cut_short=1)
    sweep.add(attack="pwws", seed=1)
    body = "".join(as_latex(each) for each in [table, *sweep.tables()])
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_the_terminal_shows_names_as_typed(table):
    output = printed(table, 200)
    assert "\x1b" not in output
    assert all(name.strip() in output for name in SHOWN)


def test_a_narrow_terminal_cuts_no_figure(sweep):
    for flips in range(1, 11):
        sweep.add(range(flips), attack=f"attack{flips}")
    (table,) = sweep.tables()
    words = printed(table, 60).split()
    for figure in table.rows[0][table.labels :]:
        assert {figure.text(), figure.interval_text()} <= set(words)


def test_the_page_needs_no_other_file_and_takes_no_markup_from_users(sweep):
    sweep.victim(
        "<b>$\\frac$ 模型</b>", [0], text=AWKWARD + "\ud800", label="<i>", warnings=["<u>"]
    )
    page = write_report(sweep.folder).page.read_text(encoding="utf-8")
    assert not re.search("<b>|<i>|<u>|<img src=x|<!--", page)
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
