"""Runs an attack over texts in chunks, and believes nothing that it has not checked."""

import copy
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from synshield.attacks.attack import Attack
from synshield.attacks.oracle import PROOF_MARGIN, Oracle
from synshield.attacks.repeats import Repeats
from synshield.data.classes import match_classes
from synshield.data.source import Examples
from synshield.errors import UserError
from synshield.evaluation import caveats
from synshield.evaluation.agreement import shortcuts_agree
from synshield.evaluation.checks import evaluation_warnings
from synshield.evaluation.results import Results
from synshield.models.classifier import Classifier
from synshield.models.overrides import is_ours
from synshield.models.precision import full_precision
from synshield.models.scorer import log_odds_against
from synshield.models.shortcuts import Shortcuts, plain_logits
from synshield.models.word import WordClassifier
from synshield.records.verdicts import Verdict
from synshield.text.batch import Corpus, TextBatch, length_buckets
from synshield.text.tokens import apply_swaps
from synshield.threat.model import ThreatModel
from synshield.threat.space import SwapSpace
from synshield.validation import Count, Positive, Seed, checked

PROBED_TEXTS = 8  # of a chunk, whose answers are repeated even though they get no certificate
CLEAN_REPEATS = 3


def model_labels(model: Classifier, examples: Examples) -> list[int] | None:
    """Return each text's label as one of the model's outputs, matched by name."""
    if examples.labels is None:
        return None
    outputs = match_classes(model.classes, examples.classes)
    return [outputs[label] for label in examples.labels]


@checked()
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
    seed: Seed = 0
    max_queries: Count | None = None
    max_seconds: Positive | None = None
    certify: bool | Literal["first"] = True
    progress: bool = False

    def __post_init__(self) -> None:
        self.attack.check(type(self.model))
        model = self.model
        looks_words_up = type(model).forward is WordClassifier.forward
        if isinstance(model, WordClassifier) and looks_words_up and not model.vocabulary.words:
            raise UserError(
                f"This {type(model).__name__} knows no words, so no swap could change its "
                "answer. Train it, and evaluate the new model that training returns: "
                "model = synshield.train(model, texts, labels)."
            )
        self._shortcuts: Shortcuts | None = None  # as the last search found them
        if any(weight.is_inference() for weight in self.model.parameters()):
            with full_precision():  # weights made in inference mode allow no gradients
                self.model = copy.deepcopy(self.model)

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
        shortcuts = self._shortcuts = Shortcuts(self.model)
        repeats = Repeats(shortcuts)
        for chunk in _with_progress(chunks) if self.progress else chunks:
            words, now = int(corpus.lengths[chunk].sum()), time.monotonic()
            share = now + (deadline - now) * (words + 1) / (words_left + 1)
            with self.model.evaluating():
                found = self._judge(corpus, chunk, examples.rows, labels, shortcuts, repeats, share)
            yield dict(zip(chunk.tolist(), found, strict=True))
            words_left -= words

    def sum_up(self, examples: Examples, verdicts: Mapping[int, Verdict]) -> Results:
        """Return the checked results of all the chunks. The caller sets `attack_seconds`."""
        if not len(examples):
            raise UserError("There are no texts to attack. Give at least one.")
        ordered = [verdicts[index] for index in range(len(examples))]
        caveats.withdraw_certificates(ordered)
        shortcuts = self._shortcuts or Shortcuts(self.model)
        results = Results(
            ordered,
            attack=self.attack.name,
            threat=self.threat.describe(),
            attack_seconds=0.0,
            proofs_tried=self._tries_proofs(shortcuts),
            labelled=examples.labels is not None,
        )
        results.warnings = evaluation_warnings(shortcuts, self.threat, self.attack, results)
        return results

    def _tries_proofs(self, shortcuts: Shortcuts) -> bool:
        offered = shortcuts.has_bounds or self.model.has_encoder
        return self.attack.proves or (bool(self.certify) and offered)

    def _judge(
        self,
        corpus: Corpus,
        chunk: np.ndarray,
        rows: Sequence[int],
        labels: Sequence[int] | None,
        shortcuts: Shortcuts,
        repeats: Repeats,
        deadline: float,
    ) -> list[Verdict]:
        """Return the verdicts on the texts of `corpus` at `chunk`."""
        model, cut = self.model, corpus.cut
        batch = corpus.batch(chunk).to(model.device)
        logits = shortcuts.batch_logits(batch)
        predicted = logits.argmax(1).tolist()
        truth = predicted if labels is None else [labels[index] for index in chunk]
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
            for index, label, prediction in zip(chunk.tolist(), truth, predicted, strict=True)
        ]
        if right := [row for row, verdict in enumerate(verdicts) if verdict.outcome == "survived"]:
            as_tensor = batch.lengths.new_tensor
            space = self.threat.space(batch.select(as_tensor(right)))
            ask = partial(
                Oracle,
                model,
                space,
                as_tensor([truth[row] for row in right]),
                seed=self.seed,
                max_queries=self.max_queries,
                deadline=deadline,
                shortcuts=shortcuts,
                repeats=repeats,
            )
            if not shortcuts_agree(oracle := ask()):
                shortcuts.give_up()
                oracle = ask()
            with _quickest_mode(self.attack, oracle):
                self._search(oracle)
            self._record(space, oracle, [verdicts[row] for row in right])
        if repeats.needed:
            _repeat_clean_texts(shortcuts, repeats, batch, logits, verdicts)
        for verdict in verdicts:
            if shortcuts.given_up:
                verdict.caveats.append(caveats.SHORTCUTS_FAILED)
            if repeats.differ:
                caveats.withhold(verdict, caveats.RANDOM)
        return verdicts

    def _search(self, oracle: Oracle) -> None:
        oracle.queries += 1  # the clean prediction
        if self._tries_proofs(oracle.shortcuts):
            oracle.stage = "no other input"
            oracle.prove((~oracle.allowed.flatten(1).any(1)).nonzero().squeeze(1))
        if bounds_first := self.attack.proves or self.certify == "first":
            self._bound(oracle, ~oracle.proved)
        oracle.stage = self.attack.name
        self.attack.search(oracle)
        if not bounds_first and self._bound(oracle, ~oracle.broken & ~oracle.proved):
            self._bound(oracle, oracle.broken)  # tests the bounds: proving one of these raises

    def _bound(self, oracle: Oracle, texts: Tensor) -> int:
        """Try interval bounds on the texts in a mask, and return how many they prove."""
        rows = texts.nonzero().squeeze(1)
        if not (self.certify and oracle.shortcuts.has_bounds and len(rows)):
            return 0
        proved = rows[oracle.margin_bounds(rows).amin(1) > PROOF_MARGIN]
        oracle.stage = "bounds"
        oracle.prove(proved)
        return len(proved)

    def _record(self, space: SwapSpace, oracle: Oracle, verdicts: list[Verdict]) -> None:
        """Fill in the verdicts, checking each flip for legality and by the plain model."""
        swappable = space.allowed.any(2).sum(1)
        unasked = (oracle.queries == 1) & oracle.allowed.flatten(1).any(1)
        state = [oracle.queries, swappable, oracle.proved, oracle.broken, oracle.cut_short, unasked]
        for row, values in enumerate(torch.stack(state, 1).tolist()):
            verdict = verdicts[row]
            verdict.queries, verdict.swappable, proved, broken, cut_short, not_searched = values
            verdict.cut_short = bool(cut_short) and not proved
            if proved:
                verdict.outcome, verdict.decided_by = "certified", oracle.decided_by[row]
            elif not_searched and not cut_short:
                caveats.withhold(verdict, caveats.NOT_SEARCHED)
            if not broken and (caveat := caveats.missed_words(verdict.text, self.threat)):
                caveats.withhold(verdict, caveat)

        rows = oracle.broken.nonzero().squeeze(1)
        if not len(rows):
            return
        rewrites = space.swaps(rows, oracle.adversarial[rows])
        texts = []
        for row, swaps in zip(rows.tolist(), rewrites, strict=True):
            self.threat.verify(verdicts[row].text, space.batch.spans(row), swaps)
            texts.append(apply_swaps(verdicts[row].text, swaps))
        predictions = plain_logits(self.model, texts).argmax(1).tolist()
        spent = oracle.queries_to_break.tolist()
        for row, swaps, text, new in zip(rows.tolist(), rewrites, texts, predictions, strict=True):
            verdict = verdicts[row]
            if self.model.classes[new] == verdict.label:
                verdict.unconfirmed = True
                # A scorer that takes no shortcut saw this very text flip, and by a clear margin.
                if oracle.repeats and oracle.shortcuts.is_plain and not oracle.near_tie[row]:
                    oracle.repeats.differ = True
                continue
            verdict.outcome, verdict.decided_by = "broken", oracle.decided_by[row]
            verdict.adversarial, verdict.adversarial_prediction = text, self.model.classes[new]
            verdict.swaps, verdict.queries_to_break, verdict.cut_short = swaps, spent[row], False


def _quickest_mode(attack: Attack, oracle: Oracle) -> AbstractContextManager[object]:
    """Small operations are a tenth quicker in inference mode, which others' code may not bear."""
    ours = is_ours(type(attack)) and not oracle.shortcuts.runs_outside_code
    return torch.inference_mode() if ours and not oracle.scorer.uses_autograd else nullcontext()


def _repeat_clean_texts(
    shortcuts: Shortcuts,
    repeats: Repeats,
    batch: TextBatch,
    logits: Tensor,
    verdicts: list[Verdict],
) -> None:
    """Ask again about every certified text, and once about a few others."""
    certified = [row for row, verdict in enumerate(verdicts) if verdict.outcome == "certified"]
    probed = sorted({*certified, *range(min(PROBED_TEXTS, len(verdicts)))})
    for listed in filter(None, [probed, *[certified] * (CLEAN_REPEATS - 1)]):
        rows = batch.lengths.new_tensor(listed)
        labels = logits[rows].argmax(1)
        again = shortcuts.batch_logits(batch.select(rows))
        repeats.compare(log_odds_against(logits[rows], labels), log_odds_against(again, labels))


def _with_progress(chunks: list[np.ndarray]) -> Iterator[np.ndarray]:
    from tqdm.auto import tqdm  # looks for a notebook

    with tqdm(total=sum(map(len, chunks)), unit="text", leave=False, delay=1) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))
