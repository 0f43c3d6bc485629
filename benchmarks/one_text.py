"""How long `synshield.evaluate` takes with PWWS on one new text, after its first call.

    python benchmarks/one_text.py dataset=ag_news ... samples=200

It takes the keys of attack.py, and trains the model first if the store lacks it.
"""

import statistics
import sys
import time

from jobs import job_and_model

import synshield


def main() -> None:
    job, model = job_and_model(["samples=200", *sys.argv[1:]])
    examples, wall, cpu = job.sample(), [], []
    for text, label in zip(examples.texts, examples.labels, strict=True):
        started = time.perf_counter(), time.process_time()
        synshield.evaluate(model, [text], [examples.classes[label]], attack="pwws")
        wall.append(1e3 * (time.perf_counter() - started[0]))
        cpu.append(1e3 * (time.process_time() - started[1]))
    low, median, high = statistics.quantiles(wall[1:])
    print(
        f"The first call takes {wall[0]:.0f} ms. On {len(wall) - 1} more texts the median is "
        f"{median:.1f} ms (quartiles {low:.1f} and {high:.1f}), or "
        f"{statistics.median(cpu[1:]):.1f} ms of processor time."
    )


if __name__ == "__main__":
    main()
