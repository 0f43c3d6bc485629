"""What a threat model costs and keeps, and its successes written out for reading.

python benchmarks/threats.py cost CHECKPOINT --samples 50 --threats strict alzantot2018
python benchmarks/threats.py flips CHECKPOINT --samples 600 --threats strict > flips.txt

The checkpoint brings its dataset and synonyms. `flips` prints its figures to standard error.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from unittest.mock import patch

from synshield.attacks.auto import Auto
from synshield.attacks.gsa import GSA
from synshield.evaluation.evaluator import Evaluator
from synshield.models.checkpoint import load_checkpoint
from synshield.presets import build, preset
from synshield.text.tokens import apply_swaps


def cost(model, examples, node, synonyms) -> None:
    threat = build(node, synonyms=synonyms)
    threat.space(model.read(["A good film, with a great cast."]).batch())  # loads the models
    seconds = []
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, SYNSHIELD_CACHE=empty):
        for _ in "fresh", "cached":
            started = time.perf_counter()
            space = threat.space(model.read(examples.texts).batch())
            seconds.append((time.perf_counter() - started) / len(examples))
    by_pair = threat.space(space.batch, in_context=False)
    print(
        f"{threat.name}, a text: {space.batch.lengths.float().mean():.0f} words, "
        f"{by_pair.allowed.sum() / len(examples):.1f} candidates out of context, "
        f"{space.allowed.sum() / len(examples):.1f} in it, "
        f"on {space.allowed.any(2).sum() / len(examples):.1f} words; "
        f"{seconds[0]:.4f} s, then {seconds[1]:.4f} s from the cache"
    )


def flips(model, examples, node, synonyms) -> None:
    right = None
    if "context" in node.get("filters", {}):
        # The context filter leaves a sixth of the candidates, so it is run only on the texts that
        # GSA flips with all of them.
        wider = node | {"filters": node["filters"] | {"context": None}}
        screen = Evaluator(model, GSA(), build(wider, synonyms=synonyms), certify=False)
        outcomes = [verdict.outcome for verdict in screen.run(examples).examples]
        right = len(outcomes) - outcomes.count("misclassified")
        examples = examples.take(i for i, outcome in enumerate(outcomes) if outcome == "broken")
        print(f"without the context filter, GSA flips {len(examples)}", file=sys.stderr)
    results = Evaluator(model, Auto(), build(node, synonyms=synonyms)).run(examples)
    right = right or results.n - len(results.having("misclassified"))
    broken = results.having("broken")
    swaps = sum(len(verdict.swaps) for verdict in broken)
    print(f"{node['name']}: {len(broken)} flips of {right}, by {swaps} swaps", file=sys.stderr)
    random.Random(0).shuffle(broken)
    for verdict in broken:
        marked = [swap._replace(new=f"[{swap.old} → {swap.new}]") for swap in verdict.swaps]
        print(verdict.index, verdict.label, *apply_swaps(verdict.text, marked).split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["cost", "flips"])
    parser.add_argument("checkpoint")
    parser.add_argument("--threats", nargs="+", default=["strict"])
    parser.add_argument("--split", default="test")
    parser.add_argument("--samples", type=int, default=100)
    args = parser.parse_args()
    model = load_checkpoint(args.checkpoint)
    settings = model.origin["settings"]
    examples = build(settings["dataset"]).split(args.split).sample(args.samples, 0)
    for name in args.threats:
        measure = cost if args.measure == "cost" else flips
        measure(model, examples, preset("threat", name), settings["synonyms"]["path"])


if __name__ == "__main__":
    main()
