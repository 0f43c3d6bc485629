"""What loading a Hugging Face model may fetch, and what it may change in its process."""

import json
import logging
import random
import tomllib
from pathlib import Path

import pytest
import sentencepiece
import torch
import toys
import transformers
from huggingface_hub.utils import are_progress_bars_disabled
from huggingface_hub.utils.tqdm import progress_bar_states
from tiny_transformers import tiny_transformer

from synshield.models.bert import FineTunedTransformer
from synshield.models.checkpoint import load_checkpoint
from synshield.models.victims import as_classifier
from synshield.threat.pretrained import FilterModel


def load_every_way(folder):
    model = FineTunedTransformer(toys.CLASSES, name=folder)
    model.save(folder / "model.ckpt")
    models = [model, load_checkpoint(folder / "model.ckpt"), as_classifier(folder)]
    _, encoder = FilterModel(str(folder), causal=False).load(torch.device("cpu"))
    return [encoder, *(model.network for model in models)]


def test_no_kernel_is_fetched(tmp_path, monkeypatch):
    """On CUDA, `kernelize` downloads code, and config.json can name a kernel for attention."""
    folder = tiny_transformer(tmp_path)
    pipe = transformers.pipeline("text-classification", str(folder), device="cpu")
    was_on = pipe.model.use_kernels
    held = as_classifier(pipe)
    config = json.loads((folder / "config.json").read_text())
    config["attn_implementation"] = "kernels-community/flash-attn2"
    (folder / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr("transformers.modeling_utils.kernelize", pytest.fail, raising=False)
    for network in (held.network, *load_every_way(folder)):
        assert not network.train().eval().use_kernels
        assert network.config._attn_implementation == "sdpa"
    assert pipe.model.use_kernels == was_on


def test_loading_is_silent_and_leaves_seeds_and_logging_alone(tmp_path, monkeypatch, capfd):
    folder = tiny_transformer(tmp_path, "roberta")  # as an encoder, it lacks a pooler
    logger = transformers.utils.logging.get_logger()
    monkeypatch.setattr(logger, "level", logging.NOTSET)
    monkeypatch.setitem(progress_bar_states, "uploads", False)

    def state():
        seeds = torch.get_rng_state().tolist(), random.getstate()
        return seeds, logger.level, are_progress_bars_disabled("uploads")

    before, _ = state(), capfd.readouterr()
    load_every_way(folder)
    assert state() == before
    assert not capfd.readouterr().err


def test_a_model_with_only_a_sentencepiece_file_loads(tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    for package in ("sentencepiece", "protobuf"):  # transformers needs both, and brings neither
        assert any(line.startswith(package) for line in project["dependencies"])
    texts = toys.toy_texts(0, 100)
    with (tmp_path / "spm.model").open("wb") as stream:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=stream,
            vocab_size=30,
            hard_vocab_limit=False,
            minloglevel=2,
            pad_id=0,
            bos_id=1,
            eos_id=2,
            unk_id=3,
            pad_piece="[PAD]",
            bos_piece="[CLS]",
            eos_piece="[SEP]",
            unk_piece="[UNK]",
        )
    shape = {"hidden_size": 8, "pooler_hidden_size": 8, "intermediate_size": 8, "vocab_size": 40}
    config = transformers.DebertaV2Config(num_hidden_layers=1, num_attention_heads=1, **shape)
    transformers.DebertaV2ForSequenceClassification(config).save_pretrained(tmp_path)
    model = as_classifier(tmp_path)
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "spm.model")).encode("w1 w23")
    assert model.reader.tokenizer("w1 w23")["input_ids"] == [1, *pieces, 2]
    assert model.logits(texts[:3]).isfinite().all()
