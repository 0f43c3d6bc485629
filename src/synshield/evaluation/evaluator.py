"""Runs an attack over texts in chunks, and believes nothing that it has not checked."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import PROOF_MARGIN, Oracle
from synshield.data.classes import match_classes
from synshield.data.source import Examples
from synshield.errors import UserError, checked_count
from synshield.evaluation.checks import evaluation_warnings
from synshield.evaluation.results import Results
from synshield.models.classifier import Classifier
from synshield.records.verdicts import Verdict
from synshield.text.batch import Corpus, length_buckets
from synshield.text.tokens import apply_swaps
from synshield.threat.model import ThreatModel
from synshield.threat.space import SwapSpace


def model_labels(model: Classifier, examples: Examples) -> list[int] | None:
    """Return each text's label as one of the model's outputs, matched by name."""
    if examples.labels is None:
        return None
    outputs = match_classes(model.classes, examples.classes)
    return [outputs[label] for label in examples.labels]


@dataclass
class Evaluator:
    """One model under one attack and one threat model.

    Args:
        max_queries: the most model evaluations per text, its clean prediction included.
        max_seconds: a limit on the whole search, shared out between the chunks.
        certify: also try for proofs, where the model offers bounds or an encoder. "first"
            spares the proved texts the search, which otherwise puts the bounds to the test.
    """

    model: Classifier
    attack: Attack
    threat: ThreatModel
    seed: int = 0
    max_queries: int | None = None
    max_seconds: float | None = None
    certify: bool | Literal["first"] = True
    progress: bool = False

    def __post_init__(self) -> None:
        self.attack.check(type(self.model))
        check_limits(self.max_queries, self.max_seconds)

    @property
    def tries_proofs(self) -> bool:
        offered = self.model.has_bounds or self.model.has_encoder
        return self.attack.proves or (bool(self.certify) and offered)

    def run(self, examples: Examples) -> Results:
        started = time.monotonic()
        verdicts: dict[int, Verdict] = {}
        for chunk in self.judge_chunks(examples):
            verdicts |= chunk
        results = self.sum_up(examples, verdicts)
        results.attack_seconds = time.monotonic() - started
        return results

    def judge_chunks(
        self,
        examples: Examples,
        done: frozenset[int] = frozenset(),
        shard: int = 0,
        shards: int = 1,
    ) -> Iterator[dict[int, Verdict]]:
        """Yield the verdicts by position in `examples`, a chunk at a time.

        The chunks that are not `done` are dealt out between `shards`. They are always cut the
        same way, so neither resuming nor sharding can change a verdict.
        """
        deadline = time.monotonic() + (self.max_seconds or math.inf)
        labels = model_labels(self.model, examples)
        corpus = self.model.read(examples.texts)
        buckets = length_buckets(corpus.lengths, self.model.tokens_per_search)
        chunks = [chunk for chunk in buckets if not done.issuperset(chunk.tolist())][shard::shards]
        words_left = sum(int(corpus.lengths[chunk].sum()) for chunk in chunks)
        texts, hidden = sum(map(len, chunks)), not self.progress or None
        with tqdm(total=texts, unit="text", leave=False, disable=hidden) as bar:
            for chunk in chunks:
                words, now = int(corpus.lengths[chunk].sum()), time.monotonic()
                share = now + (deadline - now) * (words + 1) / (words_left + 1)
                found = self.judge(corpus, chunk, examples.rows, labels, share)
                yield dict(zip(chunk.tolist(), found, strict=True))
                words_left -= words
                bar.update(len(chunk))

    def sum_up(self, examples: Examples, verdicts: Mapping[int, Verdict]) -> Results:
        """Return the checked results of all the chunks. The caller sets `attack_seconds`."""
        if not len(examples):
            raise UserError("There are no texts to attack. Give at least one.")
        results = Results(
            [verdicts[index] for index in range(len(examples))],
            attack=self.attack.name,
            threat=self.threat.describe(),
            attack_seconds=0.0,
            proofs_tried=self.tries_proofs,
            labelled=examples.labels is not None,
        )
        results.warnings = evaluation_warnings(self.model, self.threat, self.attack, results)
        return results

    def judge(
        self,
        corpus: Corpus,
        chunk: np.ndarray,
        rows: Sequence[int],
        labels: Sequence[int] | None,
        deadline: float = math.inf,
    ) -> list[Verdict]:
        """Return the verdicts on the texts of `corpus` at `chunk`."""
        model, cut = self.model, corpus.cut
        batch = corpus.batch(chunk).to(model.device)
        # cuDNN would otherwise round to TF32, which no proof's margin covers.
        with model.evaluating(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            predicted = model(batch).argmax(1)
            truth = (
                predicted if labels is None else predicted.new_tensor([labels[i] for i in chunk])
            )
            verdicts = [
                Verdict(
                    index=rows[index],
                    text=corpus.texts[index],
                    label=model.classes[label],
                    prediction=model.classes[prediction],
                    outcome="survived" if label == prediction else "misclassified",
                    words=int(corpus.lengths[index]),
                    truncated=bool(cut[index]),
                )
                for index, label, prediction in zip(
                    chunk.tolist(), truth.tolist(), predicted.tolist(), strict=True
                )
            ]
            right = (predicted == truth).nonzero().squeeze(1)
            if len(right):
                space = self.threat.space(batch.select(right))
                oracle = self._search(space, truth[right], deadline)
                self._record(space, oracle, [verdicts[row] for row in right.tolist()])
        return verdicts

    def _search(self, space: SwapSpace, labels: Tensor, deadline: float) -> Oracle:
        oracle = Oracle(
            self.model,
            space,
            labels,
            seed=self.seed,
            max_queries=self.max_queries,
            deadline=deadline,
        )
        oracle.queries += 1  # the clean prediction
        if self.tries_proofs:
            oracle.stage = "no other input"
            oracle.prove((~oracle.allowed.flatten(1).any(1)).nonzero().squeeze(1))
        if bounds_first := self.attack.proves or self.certify == "first":
            self._bound(oracle, ~oracle.proved)
        oracle.stage = self.attack.name
        self.attack.search(oracle)
        if not bounds_first and self._bound(oracle, ~oracle.broken & ~oracle.proved):
            self._bound(oracle, oracle.broken)  # tests the bounds: proving one of these raises
        return oracle

    def _bound(self, oracle: Oracle, texts: Tensor) -> int:
        """Try interval bounds on the texts in a mask, and return how many they prove."""
        rows = texts.nonzero().squeeze(1)
        if not (self.certify and self.model.has_bounds and len(rows)):
            return 0
        labels = oracle.labels[rows]
        margins = oracle.scorer.margin_bounds(rows, labels)
        proved = rows[margins.scatter(1, labels[:, None], torch.inf).amin(1) > PROOF_MARGIN]
        oracle.stage = "bounds"
        oracle.prove(proved)
        return len(proved)

    def _record(self, space: SwapSpace, oracle: Oracle, verdicts: list[Verdict]) -> None:
        """Fill in the verdicts, checking each flip for legality and by the plain model."""
        swappable = space.allowed.any(2).sum(1)
        state = torch.stack([oracle.queries, swappable, oracle.proved, oracle.cut_short], 1)
        for row, (queries, words, proved, cut_short) in enumerate(state.tolist()):
            verdict = verdicts[row]
            verdict.queries, verdict.swappable = queries, words
            if proved:
                verdict.outcome, verdict.decided_by = "certified", oracle.decided_by[row]
            verdict.cut_short = bool(cut_short) and not proved

        rows = oracle.broken.nonzero().squeeze(1)
        rewrites = space.swaps(rows, oracle.adversarial[rows])
        texts = []
        for row, swaps in zip(rows.tolist(), rewrites, strict=True):
            self.threat.verify(verdicts[row].text, space.batch.spans(row), swaps)
            texts.append(apply_swaps(verdicts[row].text, swaps))
        predictions = self.model.logits(texts).argmax(1).tolist()
        spent = oracle.queries_to_break.tolist()
        for row, swaps, text, new in zip(rows.tolist(), rewrites, texts, predictions, strict=True):
            verdict = verdicts[row]
            if self.model.classes[new] == verdict.label:
                verdict.unconfirmed = True
                continue
            verdict.outcome, verdict.decided_by = "broken", oracle.decided_by[row]
            verdict.adversarial, verdict.adversarial_prediction = text, self.model.classes[new]
            verdict.swaps, verdict.queries_to_break, verdict.cut_short = swaps, spent[row], False


def check_limits(max_queries: int | None, max_seconds: float | None) -> None:
    if max_queries is not None:
        checked_count("max_queries", max_queries)
    if max_seconds is not None and not (isinstance(max_seconds, int | float) and max_seconds > 0):
        raise UserError(f"max_seconds={max_seconds} must be a number above 0, or null.")
