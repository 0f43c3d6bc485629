"""Writes a model, texts and their legal swaps in a form that TextAttack's environment can read."""

import pickle
import re
from pathlib import Path
from typing import Any

import torch
from peer_models import JOINERS, STAND_INS, restored

from synshield.data.source import DataSource, Examples
from synshield.errors import SoundnessError, UserError
from synshield.evaluation.evaluator import model_labels
from synshield.files import digest, write_json
from synshield.models.classifier import Classifier
from synshield.models.cnn import WordCNN
from synshield.models.function import FunctionClassifier
from synshield.models.lstm import WordLSTM
from synshield.models.transformer.classifier import TransformerClassifier
from synshield.models.word import WordClassifier
from synshield.models.word.vocabulary import FIRST_WORD, UNKNOWN
from synshield.records.verdicts import Verdict
from synshield.text.tokens import Swap, match_case, normal_form, word_spans
from synshield.threat.model import ThreatModel

# The words that TextAttack reads as one, as we do: no curly apostrophes, marks or Chinese.
_SHARED_WORD = re.compile(r"(?:(?![\u4e00-\u9fff])[\w'])+")
_HIDE = str.maketrans(JOINERS, STAND_INS)
CHECKED_TEXTS = 32


class TfidfVictim(FunctionClassifier):
    """TF-IDF and logistic regression, fitted here, and attacked as any plain function is."""

    def __init__(self, source: DataSource) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        train = source.split("train")
        pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=200))
        super().__init__(pipeline.fit(train.texts, train.labels), train.classes)
        self.pipeline = pipeline


def export_task(
    model: Classifier, threat: ThreatModel, examples: Examples, folder: Path
) -> tuple[Examples, str]:
    """Write `task.json` and the model. Return the texts in it, and a name for its content."""
    corpus = model.read(examples.texts)
    space = threat.space(corpus.batch())
    labels = model_labels(model, examples) or model.logits(examples.texts).argmax(1).tolist()
    kept, entries = [], []
    for row, text in enumerate(examples.texts):
        spans = space.batch.spans(row)
        words = [text[start:end] for start, end in spans]
        if not words or restored(text) != text or not all(map(_SHARED_WORD.fullmatch, words)):
            continue
        candidates = [
            [match_case(corpus.lexicon.words[number], word) for number in numbers if number]
            for word, numbers in zip(words, space.options[row, :, 1:].tolist(), strict=False)
        ]
        end = spans[-1][1] if corpus.cut[row] else len(text)
        kept.append(row)
        entries.append(
            {
                "text": _with_joiners_hidden(text[:end], spans),
                "tail": "" if isinstance(model, WordClassifier) else text[end:],
                "label": labels[row],
                "words": words,
                "candidates": candidates,
                "budget": int(space.budget[row]),
            }
        )
    examples = examples.take(kept)
    written = {word for entry in entries for word in entry["words"]}
    checks = model.logits(examples.texts[:CHECKED_TEXTS]).log_softmax(1)
    task = {
        "model": _export_model(model, folder),
        "texts": entries,
        "stop_words": sorted(word for word in written if normal_form(word) in threat.stop_words),
    }
    write_json(folder / "task.json", task | {"log_probabilities": checks.tolist()})
    return examples, digest(task, (checks * 10).round().int().tolist())


def _with_joiners_hidden(text: str, spans: list[tuple[int, int]]) -> str:
    """Hide the hyphens and the like between words, so that TextAttack parts words as we do."""
    hidden = list(text.translate(_HIDE))
    for start, end in spans:
        hidden[start:end] = text[start:end]
    return "".join(hidden)


def _export_model(model: Classifier, folder: Path) -> dict[str, Any]:
    if isinstance(model, WordCNN | WordLSTM):
        vocabulary = model.vocabulary
        own = {word: row for row, word in enumerate(vocabulary.words, FIRST_WORD)}
        coded = {word: own.get(code, UNKNOWN) for word, code in vocabulary.encoder.items()}
        torch.save({"rows": own | coded, "weights": model.state_dict()}, folder / "model.pt")
        if isinstance(model, WordCNN):
            return {"kind": "cnn", "widths": model.widths}
        return {"kind": "lstm", "layers": model.layers, "directions": len(model.directions)}
    if isinstance(model, TransformerClassifier) and not model.has_encoder:
        reader = model.reader
        model.network.save_pretrained(folder / "model")
        reader.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
        return {
            "kind": "transformer",
            "max_pieces": reader.max_tokens,
            "padding": reader.padding,
            "unknown": model.unknown_token,
        }
    if isinstance(model, TfidfVictim):
        (folder / "model.pickle").write_bytes(pickle.dumps(model.pipeline.predict_proba))
        return {"kind": "function"}
    raise UserError(
        f"TextAttack's side cannot copy this {type(model).__name__}. Give a CNN, an LSTM, a "
        "transformer without SEM, or --tfidf."
    )


def is_legal_flip(model: Classifier, threat: ThreatModel, clean: Verdict, adversarial: str) -> bool:
    """Put a flip that TextAttack claims to the check that our own must pass."""
    spans = word_spans(clean.text, clean.words)
    swaps = [
        Swap(start, end, clean.text[start:end], adversarial[slice(*span)])
        for (start, end), span in zip(spans, word_spans(adversarial), strict=False)
    ]
    try:
        threat.verify(clean.text, spans, [swap for swap in swaps if swap.old != swap.new])
    except SoundnessError:
        return False
    return model.classes[int(model.logits([adversarial]).argmax())] != clean.label
