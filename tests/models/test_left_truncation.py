"""Tokenisers that keep the end of a long text."""

import itertools

import pytest
import torch
import toys
from tiny_transformers import tiny_transformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from synshield.attacks.auto import Auto
from synshield.evaluation.evaluator import Evaluator
from synshield.models.bert import FineTunedTransformer
from synshield.models.checkpoint import load_checkpoint
from synshield.models.hf import HuggingFaceClassifier
from synshield.text.batch import Corpus
from synshield.text.tokens import Swap, apply_swaps, match_case, word_spans

LIMIT = 10
TEXTS = toys.toy_texts(6, 20, longest=16)


@pytest.fixture(scope="module", params=["bert", "roberta"])
def folder(request, tmp_path_factory):
    folder = tiny_transformer(tmp_path_factory.mktemp(request.param), request.param)
    options = {"truncation_side": "left", "model_max_length": LIMIT}
    AutoTokenizer.from_pretrained(folder, **options).save_pretrained(folder)
    return folder


def spans_read(tokenizer, text):
    pieces = tokenizer(text, truncation=True)
    return [
        span
        for span in word_spans(text)
        if any(pieces.char_to_token(character) is not None for character in range(*span))
    ]


def test_a_batch_holds_any_words_of_a_text():
    corpus = Corpus.read(["a b c d", "e f", "g h i"]).limited([range(2, 4), 5, [0, 2]])
    batch = corpus.batch([2, 1, 0]).select(torch.tensor([2, 0]))
    assert [[batch.lexicon.words[n] for n in row] for row in batch.words] == [[*"cd"], [*"gi"]]
    assert [batch.spans(0), batch.spans(1)] == [[(4, 5), (6, 7)], [(0, 1), (4, 5)]]
    assert corpus.cut.tolist() == [True, False, True]


def test_only_words_that_are_read_are_swapped_or_counted(folder):
    model, threat = HuggingFaceClassifier(folder), toys.toy_threat()
    network = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    results = Evaluator(model, Auto(), threat).run(toys.self_labelled(model, TEXTS))
    moved = 0
    for verdict in results.examples:
        text, spans = verdict.text, spans_read(tokenizer, verdict.text)
        slots = [
            [
                Swap(a, b, text[a:b], match_case(new, text[a:b]))
                for new in threat.candidates(text[a:b].lower())
            ]
            for a, b in spans
        ]
        rewrites = [
            apply_swaps(text, swaps)
            for count in range(threat.budget(len(spans)) + 1)
            for places in itertools.combinations(slots, count)
            for swaps in itertools.product(*places)
        ]
        inputs = tokenizer(rewrites, truncation=True, padding=True, return_tensors="pt")
        predictions = network(**inputs).logits.argmax(1)
        assert verdict.words == len(spans)
        assert verdict.outcome == ("broken" if len(predictions.unique()) > 1 else "certified")
        assert {swap[:2] for swap in verdict.swaps} <= set(spans)
        moved += any(len(spans_read(tokenizer, other)) != len(spans) for other in rewrites[:20])
    assert moved  # some swaps change how many words fit
    assert sum(verdict.truncated for verdict in results.examples) > len(TEXTS) / 2


def test_a_gradient_belongs_to_the_word_that_is_read(folder):
    model, first = HuggingFaceClassifier(folder), torch.tensor([0])

    def gradient(text):
        space = toys.toy_threat().space(model.read([text]).batch())
        return model.scorer(space).gradients(first, space.unchanged(), first)[1]

    end = " w1 w2 w3 w4 w5 w6 w7 w8"[: 24 if model.network.config.model_type == "bert" else 12]
    assert gradient(end).abs().sum(2).min() > 0
    torch.testing.assert_close(gradient("w9 w10 w11" + end), gradient(end))


def test_a_checkpoint_keeps_the_side(folder, tmp_path):
    FineTunedTransformer(toys.CLASSES, name=folder).save(tmp_path / "model.ckpt")
    batch = load_checkpoint(tmp_path / "model.ckpt").read(TEXTS).batch()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    assert list(map(batch.spans, range(len(TEXTS)))) == [spans_read(tokenizer, t) for t in TEXTS]
