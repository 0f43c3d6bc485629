"""Say how far the main paths are from this machine's limit.

    python benchmarks/limits.py dataset=ag_news model=lstm samples=300

Peaks are measured here, with large matrix products and a large sum. A path's limit is the time that
its unavoidable work would take at those peaks. For attacks the path is one round of queries, every
single swap of every text, which is what GSA, PWWS and the population searches repeat.
"""

import sys

import torch
from attack_cost import timed
from epochs import timed_training
from jobs import job_and_model

from synshield.defenses.defense import Defense
from synshield.memory import keep_freed_memory
from synshield.models.classifier import Classifier
from synshield.models.cnn import WordCNN
from synshield.models.lstm import WordLSTM
from synshield.models.products import has_fast_bfloat16, project
from synshield.models.word import WordClassifier
from synshield.text.batch import length_buckets
from synshield.threat.space import Edits, SwapSpace

SIDE = 2048
# For a word in a batch, Adam reads its vector and two moments, and writes them back.
ADAM_PASSES = 6


def measure_peaks() -> dict[str, float]:
    """Return operations a second in float32 and in the fastest precision, and bytes a second."""
    square, long = torch.randn(SIDE, SIDE), torch.ones(1 << 26)
    peaks = {"float32": 2 * SIDE**3 / timed(lambda: project(square, square))[0]}
    peaks["fastest"] = peaks["float32"]
    if has_fast_bfloat16(square.device):
        rounded = square.bfloat16()
        peaks["fastest"] = 2 * SIDE**3 / timed(lambda: rounded @ rounded.T)[0]
    return peaks | {"memory": long.nbytes / timed(long.sum)[0]}


def weights(model: Classifier) -> tuple[int, int]:
    """Count the weights that meet each distinct word once, and those that meet every position."""
    if isinstance(model, WordCNN):
        return sum(kernel.numel() for kernel in model.kernels), 0
    if isinstance(model, WordLSTM):
        first = sum(stack.weight_ih_l0.numel() for stack in model.stacks)
        return first, sum(w.numel() for w in model.stacks.parameters() if w.ndim == 2) - first
    layers = (m for m in model.network.base_model.modules() if isinstance(m, torch.nn.Linear))
    return 0, sum(layer.weight.numel() for layer in layers)


def round_limit(model: Classifier, space: SwapSpace, peaks: dict[str, float]) -> float:
    edits, (per_word, per_position) = Edits.where(space.allowed), weights(model)
    tables = 2 * per_word * len(space.options.unique())
    if isinstance(model, WordCNN):  # a float32 row of the word table for each word and each swap
        rows = len(edits.base) + int(space.batch.lengths.sum())
        row_bytes = 4 * per_word / model.embedding_size
        return tables / peaks["float32"] + rows * row_bytes / peaks["memory"]
    if isinstance(model, WordLSTM):  # each direction reads on from the swap
        after = (space.batch.lengths[edits.base] - edits.position).sum()
        before = (edits.position + 1).sum()
        steps = [before if backwards else after for backwards in model.directions]
        positions = float(sum(steps)) / len(steps)
    else:
        texts = space.texts(edits.base, edits.applied(space.unchanged()))
        positions = sum(map(len, model.reader.encodings(texts)))
    return (tables + 2 * per_position * positions) / peaks["fastest"]


def epoch_limit(model: WordClassifier, texts: list[str], size: int, peaks: dict) -> float:
    """Three products for each weight, and Adam's traffic. The CNN's gradients are sparse."""
    corpus, (per_word, per_position) = model.read(texts), weights(model)
    batches = torch.arange(len(corpus)).split(size)
    distinct = sum(len(corpus.batch(rows.numpy()).words.unique()) for rows in batches)
    passes = 1 if isinstance(model, WordCNN) else 3
    products = 2 * passes * (per_word * distinct + per_position * int(corpus.lengths.sum()))
    updated = distinct * model.embedding_size + len(batches) * (per_word + per_position)
    return products / peaks["fastest"] + 4 * ADAM_PASSES * updated / peaks["memory"]


def one_round(model: Classifier, spaces: list[SwapSpace]) -> None:
    for space in spaces:
        rows, edits = torch.arange(len(space)), Edits.where(space.allowed)
        model.scorer(space).score_edits(rows, space.unchanged(), edits)


def main() -> None:
    job, model = job_and_model(sys.argv[1:])
    peaks = measure_peaks()
    print(", ".join(f"{name} {peak / 1e9:.0f}" for name, peak in peaks.items()), "(×10⁹ a second)")
    corpus = model.read(job.sample().texts)
    chunks = length_buckets(corpus.lengths, model.tokens_per_search)
    spaces = [job.threat.space(corpus.batch(chunk)) for chunk in chunks]
    spaces = [space for space in spaces if space.allowed.any()]
    keep_freed_memory()
    with model.evaluating():
        seconds, _ = timed(lambda: one_round(model, spaces))
    queries = sum(int(space.allowed.sum()) for space in spaces)
    paths = {f"{queries:,} swaps": (seconds, sum(round_limit(model, s, peaks) for s in spaces))}
    if isinstance(model, WordClassifier) and not job["checkpoint"]:
        training, stopwatch = timed_training(job, epochs=1)
        training.run(job.source, Defense())
        texts, size = job.source.split("train").texts, training.optimization.batch_size
        limit = epoch_limit(model, texts, size, peaks)
        paths[f"an epoch of {len(texts):,} texts"] = stopwatch.epochs[0], limit
    for name, (seconds, limit) in paths.items():
        print(f"{name}: {seconds:.3f} s, {seconds / limit:.1f} times the limit of {limit:.3f} s")


if __name__ == "__main__":
    main()
