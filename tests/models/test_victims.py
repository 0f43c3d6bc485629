"""Transformers as their owners hold them."""

import copy
import shutil
import sys

import numpy as np
import peft
import pytest
import torch
import toys
import transformers
from tiny_transformers import tiny_transformer
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from synshield.attacks.auto import Auto
from synshield.attacks.fgpm import FGPM
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.models.bert import FineTunedTransformer
from synshield.models.hf import HuggingFaceClassifier
from synshield.models.victims import as_classifier

TEXTS = toys.toy_texts(1, 12, longest=9)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_transformer(tmp_path_factory.mktemp("bert"))


def loaded(folder, **options):
    model = AutoModelForSequenceClassification.from_pretrained(folder, **options)
    return model, AutoTokenizer.from_pretrained(folder)


def pipeline(folder, **options):
    return transformers.pipeline("text-classification", str(folder), device="cpu", **options)


@torch.no_grad()
def own_logits(model, tokenizer, texts):
    model = copy.deepcopy(model).eval()
    return torch.cat([model(**tokenizer(t, return_tensors="pt")).logits for t in texts]).float()


def with_adapter(model, config=None):
    """Return the model with an adapter and a head that both change its answers."""
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = peft.get_peft_model(model, config or peft.LoraConfig(task_type="SEQ_CLS", r=2))
        for weight in model.parameters():
            weight += 0.1 * weight.requires_grad * torch.randn_like(weight)
    return model


def state(model, tokenizer):
    weights = [
        (n, w.dtype, w.requires_grad, w.grad, w.tolist()) for n, w in model.named_parameters()
    ]
    modules = [(n, type(m), m.training, getattr(m, "merged", 0)) for n, m in model.named_modules()]
    return weights, modules, model.config.to_dict(), tokenizer.backend_tokenizer.to_str()


def test_a_folder_a_pair_a_pipeline_and_a_checkpoint(folder, tmp_path):
    expected = own_logits(*loaded(folder), TEXTS)
    for victim in (folder, str(folder), loaded(folder), pipeline(folder)):
        model = as_classifier(victim)
        assert model.classes == toys.CLASSES
        assert model.has_gradients
        torch.testing.assert_close(model.logits(TEXTS), expected, rtol=0, atol=1e-4)
    cnn = toys.toy_cnn()
    cnn.save(tmp_path / "model.ckpt")
    assert as_classifier(cnn) is cnn
    assert torch.equal(as_classifier(tmp_path / "model.ckpt").logits(TEXTS), cnn.logits(TEXTS))


def test_reordered_classes_are_warned_of(folder):
    for victim in (folder, loaded(folder)):
        assert "reorders" in as_classifier(victim, toys.CLASSES[::-1]).findings()[0]
        assert not as_classifier(victim, ["x", "y", "z"]).findings()


class MeanPooled(transformers.BertForSequenceClassification):
    def forward(self, **inputs):
        logits = self.classifier(self.bert(**inputs).last_hidden_state.mean(1))
        return transformers.modeling_outputs.SequenceClassifierOutput(logits=logits)


def hooked(model):
    model.classifier.register_forward_hook(lambda _, __, logits: logits.flip(1))
    return model


def switched_off(model):
    model = with_adapter(model)
    model.base_model.disable_adapter_layers()
    return model


PROMPT = peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=2)
HELD = {
    "float32": (lambda model: model, True),
    "bfloat16": (lambda model: model.bfloat16(), True),
    "float16": (lambda model: model.half(), True),
    "lora": (with_adapter, True),
    "lora on float16": (lambda model: with_adapter(model.half()), True),
    "adapter switched off": (switched_off, False),
    "prompt tuning": (lambda model: with_adapter(model, copy.copy(PROMPT)), False),
    "hook": (hooked, False),
    "subclass": (lambda model: MeanPooled.from_pretrained(model.name_or_path), False),
}


@pytest.mark.parametrize("kind", HELD)
def test_verdicts_are_about_the_held_model_which_stays_as_it_was(folder, kind):
    change, has_gradients = HELD[kind]
    (model, tokenizer), threat = loaded(folder), toys.toy_threat()
    model = change(model).train()
    model.get_input_embeddings().eval().requires_grad_(False)
    texts = toys.toy_texts(5, 8, longest=4)
    expected = own_logits(model, tokenizer, texts)

    def flips(text, label):
        return bool(
            (own_logits(model, tokenizer, toys.all_rewrites(text, threat)).argmax(1) != label).any()
        )

    outcomes = ["broken" if flip else "certified" for flip in map(flips, texts, expected.argmax(1))]
    tokenizer.backend_tokenizer.enable_truncation(5)
    tokenizer.backend_tokenizer.enable_padding(length=9)
    before, seed = state(model, tokenizer), torch.get_rng_state()
    victim = as_classifier((model, tokenizer))
    results = Evaluator(victim, Auto(), threat).run(toys.self_labelled(victim, texts))
    torch.testing.assert_close(victim.logits(texts), expected, rtol=0, atol=1e-4)
    assert [verdict.outcome for verdict in results.examples] == outcomes
    assert victim.has_gradients == has_gradients
    victim.double().train()
    assert state(model, tokenizer) == before
    assert torch.equal(torch.get_rng_state(), seed)


def test_a_model_loaded_under_inference_mode_still_gives_gradients(folder):
    with torch.inference_mode():
        victims = [as_classifier(folder), as_classifier(loaded(folder))]
    for victim in victims:
        examples = toys.self_labelled(victim, TEXTS)
        assert Evaluator(victim, FGPM(), toys.toy_threat()).run(examples).having("broken")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"truncation": True},
        {"max_length": 6},
        {"max_length": 20, "truncation": True, "padding": "max_length", "top_k": None},
        {"max_length": 6, "truncation": False, "function_to_apply": "none"},
    ],
)
def test_a_pipelines_own_settings_count(folder, settings):
    pipe = pipeline(folder, **settings)
    pipe.tokenizer.model_max_length = 10
    found = as_classifier(pipe).predict_proba(TEXTS)
    assert pipe.tokenizer.model_max_length == 10
    as_function = as_classifier(lambda texts: pipe(texts, top_k=None, function_to_apply="softmax"))
    np.testing.assert_allclose(found, as_function.predict_proba(TEXTS), atol=1e-4)


def test_function_to_apply_decides_what_a_head_is(folder, tmp_path):
    single = tiny_transformer(tmp_path, classes=["toxic"], problem_type="regression")
    pipe = pipeline(single, function_to_apply="sigmoid")
    expected = [answer["score"] for answer in pipe(TEXTS)]
    np.testing.assert_allclose(as_classifier(pipe).predict_proba(TEXTS)[:, 1], expected, atol=1e-4)
    assert pipe.model.config.problem_type == "regression"
    pipe = pipeline(single, function_to_apply="none")
    pipe.model.config.problem_type = None
    with pytest.raises(UserError, match="regression"):
        as_classifier(pipe)
    with pytest.raises(UserError, match="multi-label"):
        as_classifier(pipeline(folder, function_to_apply="sigmoid"))


@pytest.mark.parametrize(
    ("victim", "cure"),
    [
        (lambda folder: loaded(folder)[0], r"Give \(model, tokenizer\)"),
        (lambda folder: with_adapter(loaded(folder)[0]), r"Give \(model, tokenizer\)"),
        (lambda folder: loaded(folder)[1], r"Give \(model, tokenizer\)"),
        (lambda folder: loaded(folder)[::-1], "in that order"),
        (lambda folder: (torch.nn.Linear(1, 1), loaded(folder)[1]), "Give a function"),
        (lambda folder: (AutoModel.from_pretrained(folder), loaded(folder)[1]), "is a BertModel"),
        (lambda folder: (loaded(folder)[0], transformers.ByT5Tokenizer()), "no character offsets"),
        (lambda folder: transformers.pipeline("feature-extraction", str(folder)), "text-classif"),
        (lambda folder: pipeline(folder, add_special_tokens=False), "top_k=None"),
        (lambda folder: folder / "nothing", "not a folder"),
        (lambda folder: folder / "nothing.ckpt", "no checkpoint"),
    ],
)
def test_a_victim_that_cannot_work_is_told_the_cure(folder, victim, cure):
    with pytest.raises(UserError, match=cure):
        as_classifier(victim(folder))


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_an_adapters_folder_brings_a_head_of_its_own_size(kind, tmp_path):
    base = tiny_transformer(tmp_path / "base", kind)
    names = dict(enumerate("wxyz"))
    model, tokenizer = loaded(base, id2label=names, ignore_mismatched_sizes=True)
    lora = peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules=["query", "q_lin"])
    model = with_adapter(model, lora)
    model.save_pretrained(tmp_path / "adapter")
    expected, seed = own_logits(model, tokenizer, TEXTS), torch.get_rng_state()
    victim = HuggingFaceClassifier(tmp_path / "adapter")
    assert torch.equal(torch.get_rng_state(), seed)
    assert victim.classes == [f"LABEL_{number}" for number in range(4)]
    torch.testing.assert_close(victim.logits(TEXTS), expected, rtol=0, atol=1e-4)
    model.config.save_pretrained(tmp_path / "adapter")
    assert as_classifier(tmp_path / "adapter").classes == list("wxyz")


def test_an_adapter_that_transformers_loads(folder, tmp_path):
    model, tokenizer = loaded(folder)
    model = with_adapter(model)
    model.save_pretrained(tmp_path / "adapter")
    whole = shutil.copytree(folder, tmp_path / "whole")
    model.save_pretrained(whole)
    expected = own_logits(model, tokenizer, TEXTS)
    for victim in ((AutoModelForSequenceClassification.from_pretrained(whole), tokenizer), whole):
        found = as_classifier(victim)
        assert found.has_gradients
        torch.testing.assert_close(found.logits(TEXTS), expected, rtol=0, atol=1e-4)


def test_an_adapter_that_cannot_work_is_told_the_cure(folder, tmp_path, monkeypatch):
    base, adapter = shutil.copytree(folder, tmp_path / "base"), tmp_path / "adapter"
    with_adapter(loaded(base)[0], copy.copy(PROMPT)).save_pretrained(tmp_path / "prompt")
    with pytest.raises(UserError, match=r"\(model, tokenizer\)"):
        as_classifier(tmp_path / "prompt")
    with_adapter(loaded(base)[0]).save_pretrained(adapter)
    fingerprint = HuggingFaceClassifier.pretrained_fingerprint({"name": adapter})
    AutoModel.from_config(loaded(base)[0].config, add_pooling_layer=False).save_pretrained(base)
    assert HuggingFaceClassifier.pretrained_fingerprint({"name": adapter}) != fingerprint
    with pytest.raises(UserError, match=r"no trained weights for bert\.pooler"):
        as_classifier(adapter)
    shutil.rmtree(base)
    with pytest.raises(UserError, match="base_model_name_or_path"):
        as_classifier(adapter)
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(UserError, match="pip install peft"):
        as_classifier(adapter)


def test_an_adapter_is_found_by_its_name_on_the_hub(folder, tmp_path, monkeypatch):
    """From the Hub client's cache, offline."""
    repository, commit = tmp_path / "models--owner--adapter", "a" * 40
    model, tokenizer = loaded(folder)
    model = with_adapter(model)
    model.save_pretrained(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    expected = own_logits(model, tokenizer, TEXTS)
    for found in (
        as_classifier("owner/adapter"),
        FineTunedTransformer(toys.CLASSES, name="owner/adapter"),
    ):
        torch.testing.assert_close(found.logits(TEXTS), expected, rtol=0, atol=1e-4)
    assert all(weight.requires_grad for weight in found.parameters())
    assert HuggingFaceClassifier.pretrained_fingerprint({"name": "owner/adapter"})
    with pytest.raises(UserError, match="Check the name and the connection"):
        as_classifier("owner/other")
