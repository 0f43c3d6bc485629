"""What a job prints. Users' text goes in as `Text`, so that markup in it shows as typed."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from synshield.evaluation.results import Results, wilson_interval
from synshield.records.verdicts import Verdict
from synshield.report import labels

EXAMPLES_SHOWN = 3
CONTEXT = 90  # characters shown on each side of a swap


def printable(text: str) -> Text:
    return Text(labels.printable(text))


def share_with_interval(share: float, count: int) -> str:
    low, high = wilson_interval(share, count)
    return f"{share:.1%} ({low:.1%} to {high:.1%})"


def show_results(title: str, results: Results) -> None:
    console = Console(highlight=False)
    table = Table("", "95% interval in brackets", box=None)
    table.add_row("Clean accuracy", share_with_interval(results.clean_accuracy, results.n))
    table.add_row("Under attack", share_with_interval(results.attacked_accuracy, results.n))
    if results.certified_accuracy is not None:
        table.add_row("Certified", share_with_interval(results.certified_accuracy, results.n))
    cost = (
        f"{results.queries / results.n:,.0f} queries a text, {results.attack_seconds:.1f} s in all"
    )
    table.add_row("Cost", cost)
    console.print(Text("\n") + printable(title), style="bold")
    console.print(table)
    for example in sorted(results.having("broken"), key=lambda e: len(e.swaps))[:EXAMPLES_SHOWN]:
        console.print(_highlighted(example))
    console.print(printable(results.summary()))
    for warning in results.warnings:
        console.print(printable(f"Warning: {warning}"), style="yellow")


def _highlighted(example: Verdict) -> Text:
    line = Text("  ") + printable(f"{example.label} → {example.adversarial_prediction}: ")
    cursor = 0
    for swap in example.swaps:
        line += _shortened(example.text[cursor : swap.start])
        line.append(f"[{swap.old} → {swap.new}]", "bold red")
        cursor = swap.end
    return line + _shortened(example.text[cursor:])


def _shortened(text: str) -> Text:
    return printable(text if len(text) <= 2 * CONTEXT else f"{text[:CONTEXT]} … {text[-CONTEXT:]}")
