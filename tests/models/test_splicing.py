"""Spliced pieces against the tokeniser, and the screening copy against the network."""

import pytest
import torch
import toys
import transformers
from tiny_transformers import tiny_transformer

from synshield.models.bert import FineTunedTransformer
from synshield.models.classifier import TrainingWords
from synshield.models.hf import HuggingFaceClassifier
from synshield.models.strings import Rewriter
from synshield.models.transformer.screening import screening_network
from synshield.models.transformer.splicing import OptionPieces
from synshield.threat.space import DELETED, MASKED

KINDS = ["bert", "distilbert", "roberta", "xlm-roberta"]
ENCODER = {word: toys.WORDS[number % 5] for number, word in enumerate(toys.WORDS) if number >= 5}
BART_SIZES = ("layers", "attention_heads", "ffn_dim")
AWKWARD = [
    *("...", " w1's  w2-w3,w20\tU1\n", "café w1😀 w2 [SEP] <pad> w2", "'w3' (w17,w7, w5)"),
    *("w3 w21 " * 40, "w1 \ud83d w2"),
]


@pytest.fixture(scope="module", params=KINDS)
def folder(request, tmp_path_factory):
    return tiny_transformer(tmp_path_factory.mktemp("tiny"), request.param)


def model_in(folder, encoder=None, **settings):
    model = FineTunedTransformer(toys.CLASSES, name=folder, **settings)
    model.adapt(TrainingWords({}, encoder or {}))
    return model


def rewrites_with_probes(model, texts):
    space = toys.toy_threat().space(model.read(texts).batch())
    generator = torch.Generator().manual_seed(0)
    rows, choices = toys.random_choices(space, generator, copies=12)
    lengths = space.batch.lengths[rows]
    for first, probe in enumerate((MASKED, DELETED)):
        probed = ((torch.arange(len(rows)) % 4 == first) & (lengths > 0)).nonzero().squeeze(1)
        places = (torch.rand(len(probed), generator=generator) * lengths[probed]).long()
        choices[probed, places] = probe
    return space, rows, choices


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("encoder", [None, ENCODER])
def test_pieces_that_are_called_exact_are_the_tokenisers(folder, encoder, side):
    model = model_in(folder, encoder, max_tokens=20)
    model.reader.tokenizer.truncation_side = side
    space, rows, choices = rewrites_with_probes(model, toys.toy_texts(1, 30, longest=12) + AWKWARD)
    options = OptionPieces(Rewriter(space, model.unknown_token), model.reader)
    exact = options.is_exact(rows, choices)
    assert exact[choices.amin(1) >= 0].float().mean() > 0.6
    rows, choices = rows[exact], choices[exact]
    spliced = options.spliced(rows, choices).pieces
    plain = model.reader.pieces(space.texts(rows, choices, model.unknown_token), rows.device)
    assert torch.equal(spliced.lengths, plain.lengths)
    assert torch.equal(spliced.table, plain.table)


def test_every_rewrite_is_screened_as_the_plain_model_reads_it(folder):
    model = model_in(folder)
    space, rows, choices = rewrites_with_probes(model, toys.toy_texts(2, 20) + AWKWARD)
    scorer = model.scorer(space)
    plain = model.logits(space.texts(rows, choices, model.unknown_token))
    for part in (slice(0, None, 2), slice(None)):  # the second time, half are remembered
        found = scorer.logits(rows[part], choices[part])
        torch.testing.assert_close(found, plain[part], rtol=0, atol=1e-3)


def test_exact_rewrites_are_not_tokenised_again(folder, monkeypatch):
    model = model_in(folder)
    space = toys.toy_threat().space(model.read(["w1 w2 w3 w4", "w5 w20"]).batch())
    scorer, asked = model.scorer(space), toys.random_choices(space, torch.Generator(), copies=5)
    plain = scorer.plain_logits(*asked)
    monkeypatch.setattr(model.reader, "encodings", None)
    torch.testing.assert_close(scorer.logits(*asked), plain, rtol=0, atol=1e-3)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_screening_copy_is_kept_and_follows_the_weights(folder, bfloat16):
    model = model_in(folder)
    model.screens_in_bfloat16 = bfloat16
    space = toys.toy_threat().space(model.read(toys.toy_texts(3)).batch())
    asked = torch.arange(len(space)), space.unchanged()
    before, copy = (
        model.scorer(space).logits(*asked),
        screening_network(model.network, bfloat16),
    )
    for name, weight in model.network.named_parameters():
        if ".layer.0." in name and weight.dim() == 2:
            weight.data.neg_()
    scorer = model.scorer(space)
    assert screening_network(model.network, bfloat16) is copy
    assert (scorer.logits(*asked) - before).abs().max() > 2 * scorer.tolerance
    plain = scorer.plain_logits(*asked)
    torch.testing.assert_close(scorer.logits(*asked), plain, rtol=0, atol=scorer.tolerance)


def test_training_on_packed_texts_has_the_plain_networks_gradients(tmp_path):
    steady = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    model, texts = model_in(tiny_transformer(tmp_path, "roberta", **steady)), toys.toy_texts(4, 40)
    found = []
    for training in (True, False):
        model.train(training).zero_grad()
        model.classify(texts).square().sum().backward()
        found.append([weight.grad.to_dense() for weight in model.parameters()])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-2)
    assert model.network.config._attn_implementation == "sdpa"


def test_a_float64_network_is_screened_in_float32(folder):
    model = model_in(folder).double()
    space = toys.toy_threat().space(model.read(toys.toy_texts(3)).batch())
    rows, scorer = torch.arange(len(space)), model.scorer(space)
    logits, _ = scorer.gradients(rows, space.unchanged(), rows * 0)
    torch.testing.assert_close(logits, model.logits(space.batch.texts), rtol=0, atol=1e-3)


def test_the_screening_copy_follows_a_layers_settings(folder):
    model = model_in(folder)
    space = toys.toy_threat().space(model.read(toys.toy_texts(3)).batch())
    asked = torch.arange(len(space)), space.unchanged()
    before = model.scorer(space).logits(*asked)
    for module in model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.eps = 1.0
    plain = model.logits(space.batch.texts)
    assert (plain - before).abs().max() > 0.1
    torch.testing.assert_close(model.scorer(space).logits(*asked), plain, rtol=0, atol=1e-3)


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_unread_part_of_a_long_text_is_not_kept(folder, side):
    model = model_in(folder, max_tokens=20)
    model.reader.tokenizer.truncation_side = side
    space = toys.toy_threat().space(model.read(["w1 w21 " * 2_000]).batch())
    options = OptionPieces(Rewriter(space, model.unknown_token), model.reader)
    assert options.sizes.sum(1).max() < 200


def test_a_text_may_spell_out_barts_end_piece(tmp_path):
    folder = tiny_transformer(tmp_path, "roberta")
    layers = {f"{side}_{key}": 2 for side in ("encoder", "decoder") for key in BART_SIZES}
    config = transformers.BartConfig(vocab_size=300, d_model=8, num_labels=3, **layers)
    transformers.BartForSequenceClassification(config).save_pretrained(folder)
    model, texts = HuggingFaceClassifier(folder), ["w1 </s> w2", "w1 w2"]
    torch.testing.assert_close(model.logits(texts), torch.cat([model.logits([t]) for t in texts]))


@pytest.mark.filterwarnings("ignore:.*is deprecated:FutureWarning")
def test_networks_that_return_tuples_or_recompute_layers_can_be_trained(tmp_path):
    model = model_in(tiny_transformer(tmp_path)).train()
    model.network.config.return_dict = False
    model.network.gradient_checkpointing_enable()
    model.classify(toys.toy_texts(4)).sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())
