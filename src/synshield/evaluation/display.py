"""Results as HTML, for a notebook. Every value is escaped."""

from collections.abc import Mapping, Sequence
from html import escape

from synshield.records.verdicts import Verdict
from synshield.text.tokens import Swap, encodable

FLIPS_SHOWN = 10
_CELL = 'dir="auto" style="text-align:start;vertical-align:top;white-space:pre-wrap"'


def results_html(
    figures: Sequence[Mapping[str, str]],
    summary: str,
    warnings: Sequence[str],
    flips: Sequence[Verdict],
) -> str:
    """Lay out figures, words and flips. A text and its rewrite each have a cell, to copy whole."""
    parts = [
        _table(list(figures[0]), [list(map(escape, row.values())) for row in figures]),
        f"<p>{escape(summary)}</p>",
        *(f"<p><b>Warning:</b> {escape(warning)}</p>" for warning in warnings),
    ]
    if flips:
        rows = [
            [
                str(flip.index),
                _marked(flip.text, flip.swaps, new=False),
                _marked(flip.text, flip.swaps, new=True),
                escape(f"{flip.label} → {flip.adversarial_prediction}"),
            ]
            for flip in flips[:FLIPS_SHOWN]
        ]
        parts.append(_table(["index", "text", "flipped by", "class"], rows))
    if len(flips) > FLIPS_SHOWN:
        parts.append(f"<p>{FLIPS_SHOWN} of {len(flips):,} flips. to_pandas() has them all.</p>")
    # The classes keep MathJax from typesetting whatever lies between two dollar signs.
    page = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
    return encodable(page)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["".join(f"<th {_CELL}>{escape(head)}</th>" for head in heads)]
    lines += ["".join(f"<td {_CELL}>{cell}</td>" for cell in row) for row in rows]
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _marked(text: str, swaps: Sequence[Swap], new: bool) -> str:
    parts: list[str] = []
    cursor = 0
    for swap in swaps:
        word = escape(swap.new if new else swap.old)
        parts += (escape(text[cursor : swap.start]), f"<mark>{word}</mark>")
        cursor = swap.end
    return "".join(parts) + escape(text[cursor:])
