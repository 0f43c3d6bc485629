"""`report.html`: one file that needs no other, and no network."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import Any

import jinja2

from synshield.records.verdicts import Verdict
from synshield.report.formats import MISSING
from synshield.report.grouping import Comparison
from synshield.report.labels import printable
from synshield.report.plots import Plot
from synshield.report.tables import CERTIFIED, WORST, ResultTable

# Each section's tables and plots, by kind.
SECTIONS = {
    "Results": ("attacks", "transfer", "clean"),
    "Left out": ("problems",),
    "Swept settings": ("curve",),
    "Examples": (),
    "Plots": ("accuracy", "swaps", "words"),
    "Cost": ("seconds", "queries"),
}


def render_page(
    name: str,
    comparisons: list[Comparison],
    tables: list[ResultTable],
    images: list[tuple[Plot, bytes]],
) -> str:
    runs, texts = _examples(comparisons)
    sections = [
        {
            "title": title,
            "id": title.lower().replace(" ", "-"),
            "tables": [table for table in tables if table.kind in kinds],
            "plots": [(plot, _base64(png)) for plot, png in images if plot.kind in kinds],
            "runs": runs if title == "Examples" else [],
        }
        for title, kinds in SECTIONS.items()
    ]
    assets = files("synshield.report") / "assets"
    script = (assets / "examples.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["embedded"] = _embedded
    return environment.from_string((assets / "page.html").read_text(encoding="utf-8")).render(
        name=printable(name),
        results=sum(len(comparison.runs) for comparison in comparisons),
        sections=[each for each in sections if each["tables"] or each["plots"] or each["runs"]],
        texts=texts,
        style=(assets / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_digest=_base64(hashlib.sha256(script.encode()).digest()),
        emphasised=(WORST, CERTIFIED),
        missing=MISSING,
    )


def _examples(comparisons: list[Comparison]) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the runs that have examples, and the texts, each once, that those refer to."""
    texts: dict[str, int] = {}

    def packed(verdict: Verdict) -> list[Any]:
        text = texts.setdefault(verdict.text, len(texts))
        answer = verdict.adversarial_prediction or verdict.prediction
        swaps = sorted((swap.start, swap.end, swap.new) for swap in verdict.swaps)
        return [verdict.index, text, verdict.outcome, verdict.label, answer, swaps]

    runs = [
        {
            "group": comparison.title,
            "name": f"{row.name} · {column}" + f" · seed {run.record.seed}" * (len(row.seeds) > 1),
            "n": comparison.n,
            "examples": list(map(packed, run.examples)),
        }
        for comparison in comparisons
        for row in comparison.rows
        for seed in row.seeds
        for column, run in seed.items()
        if run.examples is not None
    ]
    return runs, list(texts)


def _embedded(value: object) -> str:
    """Return JSON that cannot end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
