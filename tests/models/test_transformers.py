import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
import toys
import transformers
from tiny_transformers import KINDS, MAX_TOKENS, WHOLE_WORDS, tiny_transformer

from synshield.attacks.gsa import GSA
from synshield.attacks.oracle import Oracle
from synshield.attacks.pwws import PWWS
from synshield.cli import export
from synshield.data.source import Examples
from synshield.defenses.adversarial import ATFL
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.models.bert import FineTunedTransformer
from synshield.models.checkpoint import load_checkpoint
from synshield.models.classifier import TrainingWords
from synshield.models.hf import HuggingFaceClassifier
from synshield.models.scorer import log_odds_against
from synshield.text.tokens import written_words
from synshield.threat.model import ThreatModel
from synshield.threat.space import DELETED, MASKED, Edits

ENCODER = {word: toys.WORDS[number % 5] for number, word in enumerate(toys.WORDS) if number >= 5}
AWKWARD = ["", "...", "W1's  w2-w3,w20\tU1\n", "café 😀 w1 [SEP] <pad> w2", "w3 " * 80]
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: tiny_transformer(tmp_path_factory.mktemp(kind), kind) for kind in KINDS}


@pytest.fixture(params=KINDS)
def folder(request, folders):
    return folders[request.param]


def fine_tuned(folder, encoder=None, **settings):
    model = FineTunedTransformer(toys.CLASSES, name=folder, **settings)
    model.adapt(TrainingWords({}, encoder or {}))
    return model


def pipeline_probabilities(name, texts):
    """One text at a time, by the library's own route."""
    pipeline = transformers.pipeline("text-classification", str(name), device="cpu")
    labels = pipeline.model.config.id2label.values()
    answers = pipeline(list(texts), top_k=None, truncation=True)
    scores = [{entry["label"]: entry["score"] for entry in answer} for answer in answers]
    return np.array([[score[label] for label in labels] for score in scores])


def with_config(folder, copy, **changes):
    shutil.copytree(folder, copy)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | changes))
    return copy


def rewrites(model, texts, copies=2):
    space = toys.toy_threat().space(model.read(texts).batch())
    return space, *toys.random_choices(space, torch.Generator().manual_seed(0), copies)


def test_predictions_equal_the_pipelines(folder):
    texts = toys.toy_texts(1) + AWKWARD[:-1]
    np.testing.assert_allclose(
        HuggingFaceClassifier(folder).predict_proba(texts),
        pipeline_probabilities(folder, texts),
        atol=1e-4,
    )


@pytest.mark.parametrize("encoder", [None, ENCODER])
@pytest.mark.parametrize("bfloat16", [False, True])
def test_screened_logits_are_within_tolerance_of_plain_ones(folder, encoder, bfloat16):
    model = fine_tuned(folder, encoder)
    model.screens_in_bfloat16 = bfloat16
    before = model.logits(AWKWARD)
    space, rows, choices = rewrites(model, toys.toy_texts(2) + AWKWARD)
    scorer = model.scorer(space)
    plain = model.logits(space.texts(rows, choices))
    close = partial(torch.testing.assert_close, rtol=0, atol=scorer.tolerance)
    torch.testing.assert_close(scorer.plain_logits(rows, choices), plain, rtol=0, atol=1e-4)
    close(scorer.logits(rows, choices), plain)
    close(scorer.gradients(rows, choices, torch.zeros_like(rows))[0], plain)
    base = (space.batch.lengths[rows] > 0).nonzero().squeeze(1)
    for probe in (MASKED, DELETED):
        edits = Edits(base, torch.zeros_like(base), torch.full_like(base, probe))
        texts = space.texts(rows[base], edits.applied(choices), model.reader.tokenizer.unk_token)
        close(scorer.score_edits(rows, choices, edits), model.logits(texts))
    assert torch.equal(model.logits(AWKWARD), before)  # the copy left the model alone
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


def test_a_close_call_is_settled_in_full_precision(folders):
    model = HuggingFaceClassifier(folders["bert"], bfloat16=True)
    space, rows, choices = rewrites(model, toys.toy_texts(3, 60), copies=20)
    legal = choices.any(1) & ((choices != 0).sum(1) <= space.budget[rows])
    rows, choices = rows[legal], choices[legal]
    plain, screened = (model.scorer(space).plain_logits, model.scorer(space).logits)
    # Move the boundary between the two answers on the rewrite where they differ most.
    leads = [(logits := ask(rows, choices))[:, 1] - logits[:, 0] for ask in (plain, screened)]
    worst = int((leads[0] - leads[1]).abs().argmax())
    with torch.no_grad():
        middle = (leads[0][worst] + leads[1][worst]) / 2
        model.network.classifier.bias += torch.tensor([middle, 0, -100])
    asked = rows[worst, None], choices[worst, None]
    truth = int(model.scorer(space).plain_logits(*asked).argmax())
    assert int(model.scorer(space).logits(*asked).argmax()) != truth
    for label in (0, 1):
        oracle = Oracle(model, space, torch.full((len(space),), label))
        oracle.score(*asked)
        assert bool(oracle.broken.any()) == (label != truth)


def test_the_encoder_stands_in_front_and_keeps_case_and_punctuation(folder):
    coded = fine_tuned(folder, {"w5": "w20", "u1": "w2"})
    expected = fine_tuned(folder).logits(["W20, w20-w2 w3 w5's"])
    assert coded.has_encoder
    assert torch.equal(coded.logits(["W5, w5-u1 w3 w5's"]), expected)


def test_equal_keys_mean_equal_input_in_any_company(folder):
    model = fine_tuned(folder, ENCODER)
    space, rows, choices = rewrites(model, toys.toy_texts(4, 40) + AWKWARD)
    keys, usable = model.scorer(space).input_keys(), space.allowed
    usable[..., 0] = True
    same = (keys[..., None] == keys[..., None, :]) & usable[..., None] & usable[..., None, :]
    base, position, first, second = same.triu(1)[rows].nonzero(as_tuple=True)

    def ids(option):
        texts = space.texts(rows[base], Edits(base, position, option).applied(choices))
        return [encoding.ids for encoding in model.reader.encodings(texts)]

    assert len(base) > 20
    assert ids(first) == ids(second)


def test_a_spelling_that_the_encoder_does_not_restore_is_not_certified(folders):
    """`w1U` becomes `w2`, whose code is written `w1u`: to a cased model, another input."""
    model = fine_tuned(folders["bert"], {"w2": "w1u"})
    examples = toys.self_labelled(model, ["w1u", "w1U"])
    results = Evaluator(model, GSA(), ThreatModel({"w1u": ["w2"]})).run(examples)
    assert [verdict.outcome == "certified" for verdict in results.examples] == [True, False]


@pytest.mark.parametrize("encoder", [None, ENCODER])
def test_verdicts_agree_with_enumeration(folder, encoder):
    model, threat = fine_tuned(folder, encoder), toys.toy_threat()
    examples = toys.self_labelled(model, toys.toy_texts(5, 24, longest=4))  # one swap each
    results = Evaluator(model, PWWS(), threat).run(examples)
    flips = [toys.can_be_flipped(model, text, threat) for text in examples.texts]
    assert any(flips)
    assert [verdict.outcome == "broken" for verdict in results.examples] == flips


@pytest.mark.parametrize("encoder", [None, ENCODER])
def test_word_limits_end_at_the_last_word_that_is_read(folder, encoder):
    model = fine_tuned(folder, encoder, max_tokens=12)
    texts = toys.toy_texts(6, 40, longest=14)
    corpus = model.read(texts)
    assert 0 < corpus.cut.sum() < len(texts)
    for text, read in zip(texts, corpus.lengths.tolist(), strict=True):
        encoding, coded = model.reader.encodings([text])[0], model.reader.coded(text)
        assert read == len(written_words(coded[: max(end for _, end in encoding.offsets)]))


def test_max_tokens_never_exceeds_the_models_positions(folder):
    model = HuggingFaceClassifier(folder, max_tokens=500)
    assert len(model.reader.encodings(AWKWARD)[-1]) == MAX_TOKENS
    assert model.logits(AWKWARD).isfinite().all()


def test_a_words_gradient_is_that_of_moving_all_its_pieces(folder):
    model = fine_tuned(folder, {"w4": "w22"})
    text, words = "w1, (w4) w20!", ["w1", "w22", "w20"]
    space = toys.toy_threat().space(model.read([text]).batch())
    first = torch.tensor([0])
    _, gradient = model.scorer(space).gradients(first, space.unchanged(), first)

    coded = "w1, (w22) w20!"
    inputs = model.reader.tokenizer(coded, return_tensors="pt")
    offsets = torch.zeros(len(words), gradient.shape[2], requires_grad=True)
    owned = torch.zeros(inputs["input_ids"].shape[1], len(words))
    for position, word in enumerate(words):
        for character in range(coded.index(word), coded.index(word) + len(word)):
            owned[inputs.char_to_token(character), position] = 1
    table = model.network.get_input_embeddings()
    table.register_forward_hook(lambda _, __, vectors: vectors + owned @ offsets)
    log_odds_against(model.network(**inputs).logits, first).backward()
    assert owned.sum(0).max() > 1
    torch.testing.assert_close(gradient[0], offsets.grad, rtol=1e-3, atol=1e-4)


def test_a_words_vector_is_the_mean_of_its_pieces_in_place(folder):
    model = fine_tuned(folder)
    space = ThreatModel({"w1": ["w20"]}).space(model.read(["w3 w1"]).batch())
    vectors, index = model.scorer(space).word_vectors()
    table = model.network.get_input_embeddings().weight
    for option, text in enumerate(["w3 w1", "w3 w20"]):
        ids = model.reader.tokenizer(text[2:], add_special_tokens=False)["input_ids"]
        torch.testing.assert_close(vectors[index[0, 1, option]], table[ids].mean(0))


def test_estimates_predict_swaps_between_close_words(folders):
    model = fine_tuned(folders["distilbert"])
    table = model.network.get_input_embeddings().weight.data
    ids = model.reader.tokenizer.convert_tokens_to_ids(WHOLE_WORDS)
    table[ids] = table[ids[0]] + 0.003 * table[ids]
    threat = ThreatModel(dict.fromkeys(WHOLE_WORDS, WHOLE_WORDS[:4]))
    space = threat.space(model.read(["w5, w20 w6", "W7 w8 w9 w10"]).batch())
    oracle, rows = Oracle(model, space, torch.tensor([0, 1])), torch.arange(2)
    losses, estimated = oracle.estimate_swaps(rows, space.unchanged(), oracle.allowed)
    real = oracle.score_swaps(rows, space.unchanged(), oracle.allowed) - losses[:, None, None]
    estimated, real = estimated[oracle.allowed], real[oracle.allowed]
    assert (estimated - real).norm() < 0.05 * real.norm()


@pytest.mark.parametrize("bfloat16", [False, True])
def test_adversarial_training_reaches_every_weight(folder, bfloat16):
    model, defense = fine_tuned(folder).train(), ATFL()
    model.screens_in_bfloat16 = bfloat16
    defense.prepare(toys.toy_threat(), 0)
    examples = toys.self_labelled(model, toys.toy_texts(7))
    with torch.autocast("cpu", enabled=bfloat16):
        batch = model.read(examples.texts).batch()
        step = defense.step(model, batch, torch.tensor(examples.labels), 0.5)
    step.loss.backward()
    assert model.network.training
    assert all(weight.grad is not None for weight in model.parameters())


@pytest.mark.parametrize("encoder", [None, ENCODER])
def test_a_checkpoint_needs_no_other_file(folder, encoder, tmp_path):
    model = fine_tuned(shutil.copytree(folder, tmp_path / "start"), encoder, max_tokens=20)
    model.save(tmp_path / "model.ckpt")
    shutil.rmtree(tmp_path / "start")
    loaded, texts = load_checkpoint(tmp_path / "model.ckpt"), toys.toy_texts(8) + AWKWARD
    assert loaded.classes == toys.CLASSES
    assert torch.equal(loaded.logits(texts), model.logits(texts))


def test_a_head_of_another_size_is_replaced(folder):
    assert FineTunedTransformer(["x", "y"], name=folder).logits(["w1"]).shape == (1, 2)


def test_the_fingerprint_follows_the_weights(folders, tmp_path):
    def fingerprint(folder):
        return FineTunedTransformer.pretrained_fingerprint({"name": str(folder)})

    copy = shutil.copytree(folders["bert"], tmp_path / "copy")
    assert fingerprint(copy) == fingerprint(folders["bert"])
    assert fingerprint(tiny_transformer(copy, seed=1)) != fingerprint(folders["bert"])


def test_an_export_predicts_the_same_without_synshield(folder, tmp_path):
    model, texts = fine_tuned(folder, max_tokens=12), toys.toy_texts(9) + AWKWARD
    model.save(tmp_path / "model.ckpt")
    export.main([str(tmp_path / "model.ckpt"), str(tmp_path / "out")])
    expected = model.predict_proba(texts)
    np.testing.assert_allclose(pipeline_probabilities(tmp_path / "out", texts), expected, atol=1e-4)
    assert HuggingFaceClassifier(tmp_path / "out").classes == toys.CLASSES
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.ckpt", "out"]


def test_export_refuses_to_drop_sem_or_replace_files(folders, tmp_path):
    checkpoint = tmp_path / "model.ckpt"
    for model, target, message in [
        (fine_tuned(folders["bert"], ENCODER), tmp_path / "out", "SEM's encoder"),
        (toys.toy_cnn(), tmp_path / "out", "only model=bert"),
        (fine_tuned(folders["bert"]), tmp_path, "new or empty"),
    ]:
        model.save(checkpoint)
        with pytest.raises(SystemExit, match=message):
            export.main([str(checkpoint), str(target)])
        assert list(tmp_path.iterdir()) == [checkpoint]


def test_a_sigmoid_head_has_two_classes(tmp_path):
    folder, texts = tiny_transformer(tmp_path, classes=["toxic"]), toys.toy_texts(1, 24)
    model = HuggingFaceClassifier(folder)
    assert model.classes == ["not toxic", "toxic"]
    expected = pipeline_probabilities(folder, texts)
    np.testing.assert_allclose(model.predict_proba(texts)[:, 1:], expected, atol=1e-4)
    assert (
        Evaluator(model, GSA(), toys.toy_threat())
        .run(toys.self_labelled(model, texts))
        .having("broken")
    )


def test_numbered_labels_need_a_mapping(folders, tmp_path):
    names = {number: f"LABEL_{number}" for number in range(3)}
    folder = with_config(folders["bert"], tmp_path / "model", id2label=names, label2id=None)
    examples = Examples(["w1 w2"], [0], [0], ["0", "1", "2"])
    with pytest.raises(UserError, match=r"LABEL_0[\s\S]*victim\.classes=\[0,1,2\]"):
        Evaluator(HuggingFaceClassifier(folder), GSA(), toys.toy_threat()).run(examples)
    assert HuggingFaceClassifier(folder, [2, 0, 1]).classes == ["2", "0", "1"]
    with pytest.raises(UserError, match="has 2 names"):
        HuggingFaceClassifier(folder, ["neg", "pos"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problem_type": "regression"}, "regression head"),
        ({"problem_type": "multi_label_classification"}, "multi-label head"),
        ({"architectures": ["BertForTokenClassification"]}, "BertForTokenClassification"),
        ({"id2label": {0: "x", 1: "y"}, "label2id": None}, "no trained weights for classifier"),
        ({"auto_map": {"AutoModelForSequenceClassification": "own.Model"}}, "code of its own"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "code of its own"),
    ],
)
def test_other_kinds_of_model_are_refused_by_name(folders, tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        HuggingFaceClassifier(with_config(folders["bert"], tmp_path / "model", **changes))


@pytest.mark.parametrize(
    ("missing", "message"),
    [("token*", "no tokeniser files"), ("model.*", "cannot be loaded"), ("*", "config.json")],
)
def test_an_incomplete_folder_is_refused(folder, tmp_path, missing, message):
    copy = shutil.copytree(folder, tmp_path / "model", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(UserError, match=message):
        HuggingFaceClassifier(copy)


def test_a_model_that_cannot_pad_reads_one_text_at_a_time(folders, tmp_path):
    folder = with_config(folders["bert"], tmp_path / "model", pad_token_id=None)
    model, texts = HuggingFaceClassifier(folder), toys.toy_texts(1)
    batches = model.reader.batches(model.reader.pieces(texts, model.device), 1_000)
    assert [len(bucket) for bucket, _ in batches] == [1] * len(texts)


def test_half_an_emoji_is_read_as_a_question_mark(folders):
    model = HuggingFaceClassifier(folders["roberta"])
    assert torch.equal(model.logits(["w1 \ud83d w2"]), model.logits(["w1 ? w2"]))


@pytest.mark.download
def test_a_real_sentiment_model_is_matched_and_flipped():
    texts = ["The plot was odd, but the acting is great.", "A dull, tiresome film.", "Fine. " * 400]
    model = HuggingFaceClassifier(SST2, ["neg", "pos"])
    expected = pipeline_probabilities(SST2, texts)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-4)
    threat = ThreatModel({"great": ["huge", "gargantuan", "overblown"], "film": ["movie"]})
    examples = Examples(texts[:2], [0, 1], [0, 1], ["pos", "neg"])
    results = Evaluator(model, PWWS(), threat).run(examples)
    assert [verdict.outcome for verdict in results.examples] == ["broken", "survived"]
    assert len(HuggingFaceClassifier.pretrained_fingerprint({"name": SST2})) == 40  # a commit
