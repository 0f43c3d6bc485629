"""Time attacks against a clean pass over the same texts, and report the peak memory.

    python benchmarks/attack_cost.py fgpm,gsa dataset=ag_news samples=all
    python benchmarks/attack_cost.py pwws --texts 1,2500,25000 dataset=imdb

Both times run from raw texts to results; loading the model and the data is left out.
"""

import argparse
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from jobs import job_and_model

from synshield.evaluation.evaluator import Evaluator
from synshield.presets import build, preset


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Return the median seconds of up to five runs, as many as begin within two seconds."""
    seconds: list[float] = []
    while len(seconds) < 5 and sum(seconds) < 2:
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def peak_gigabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("attacks", help="comma-separated, such as fgpm,gsa")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for attack.py")
    parser.add_argument("--texts", default="", help="sample sizes, ascending; else `samples`")
    arguments = parser.parse_intermixed_args()
    job, model = job_and_model(arguments.overrides)
    for size in arguments.texts.split(","):
        examples = job.sample(size)
        clean, _ = timed(partial(model.predict_proba, examples.texts))
        print(f"clean pass over {len(examples):,} texts: {clean:.3f} s")
        for name in arguments.attacks.split(","):
            attack = build(preset("attack", name))
            evaluator = Evaluator(model, attack, job.threat, certify=job["certify"])
            seconds, results = timed(partial(evaluator.run, examples))
            print(
                f"{name}: {seconds:.3f} s = {seconds / clean:.1f} clean passes, "
                f"{results.queries / results.n:,.0f} queries a text, accuracy "
                f"{results.attacked_accuracy:.1%}, peak memory so far {peak_gigabytes():.2f} GB"
            )


if __name__ == "__main__":
    main()
