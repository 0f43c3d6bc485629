"""From a folder of results to a written report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import regex
from rich.console import Console

from synshield.files import atomic_path, write_text
from synshield.report.formats import as_csv, as_latex, as_markdown, markdown_text
from synshield.report.grouping import arrange
from synshield.report.page import render_page
from synshield.report.plots import Plot, draw_plots
from synshield.report.runs import Problem, read_runs
from synshield.report.tables import ResultTable, comparison_tables, problems_table
from synshield.report.terminal import print_table

LATEX_HEADER = "% Needs \\usepackage{booktabs,graphicx}.\n"
WRITTEN = ".written"  # lists the last report's files, so that the next removes those and no others


@dataclass
class Report:
    tables: list[ResultTable]
    plots: list[Plot]
    problems: list[Problem]  # also the last table, if there are any
    page: Path

    def print(self, console: Console | None = None, *, costs: bool = True) -> None:
        """Print the tables; with `costs`, those of seconds and queries too."""
        console = console or Console(highlight=False)
        for table in self.tables:
            if costs or table.kind not in ("seconds", "queries"):
                print_table(table, console)


def write_report(folder: Path | str, output: Path | str | None = None) -> Report:
    """Report on every job under `folder`, as `report.html` and `report/` in `output` or there."""
    folder, output = Path(folder).expanduser(), Path(output or folder).expanduser()
    runs, problems = read_runs(folder)
    comparisons = arrange(runs)
    tables = comparison_tables(comparisons)
    if problems:
        tables.append(problems_table(problems))
    plots = draw_plots(comparisons)
    _name([*tables, *plots])

    files = {f"{table.name}.csv": as_csv(table).encode("utf-8-sig") for table in tables}
    for plot in plots:
        files |= {f"{plot.name}.{kind}": plot.rendered(kind) for kind in ("png", "pdf")}
        plot.path = output / "report" / f"{plot.name}.png"
    pictures = [f"![{markdown_text(plot.title)}]({plot.name}.png)\n" for plot in plots]
    files["report.md"] = "\n".join([*map(as_markdown, tables), *pictures]).encode()
    files["tables.tex"] = "\n".join([LATEX_HEADER, *map(as_latex, tables)]).encode()
    _replace_files(output / "report", files)

    page = output / "report.html"
    images = [(plot, files[f"{plot.name}.png"]) for plot in plots]
    write_text(page, render_page(folder.resolve().name, comparisons, tables, images))
    return Report(tables, plots, problems, page)


def _name(items: Sequence[ResultTable | Plot]) -> None:
    taken: Counter[str] = Counter()
    for item in items:
        name = regex.sub(r"[^a-z0-9]+", "-", f"{item.kind} {item.name}".lower()).strip("-")[:80]
        taken[name] += 1
        item.name = name if taken[name] == 1 else f"{name}.{taken[name]}"


def _replace_files(folder: Path, files: dict[str, bytes]) -> None:
    listing = folder / WRITTEN
    earlier = listing.read_text(encoding="utf-8").split() if listing.exists() else []
    for name, content in files.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_bytes(content)
    for path in folder.iterdir():
        if path.name in earlier and path.name not in files:
            path.unlink()
    write_text(listing, "\n".join(files) + "\n")
