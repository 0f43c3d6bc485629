import itertools
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence
from toys import CLASSES, all_rewrites, random_choices, randomised, toy_texts, toy_threat

from synshield.errors import UserError
from synshield.models.checkpoint import load_checkpoint
from synshield.models.lstm import WordBiLSTM, WordLSTM
from synshield.models.lstm import scorer as lstm_scorer
from synshield.models.lstm.bounds import mean_output_bounds
from synshield.models.products import has_fast_bfloat16
from synshield.models.scorer import log_odds_against
from synshield.threat.model import ThreatModel
from synshield.threat.space import DELETED, MASKED, Edits

KINDS = pytest.mark.parametrize("kind", [WordLSTM, WordBiLSTM])
NEEDS_BFLOAT16 = pytest.mark.skipif(
    not has_fast_bfloat16(torch.device("cpu")), reason="this processor has no bfloat16"
)


def toy(kind, seed=0, *, spread=0.5, encoder=None, **settings):
    model = kind(CLASSES, **{"embedding_size": 6, "units": 5} | settings)
    return randomised(model, seed, spread=spread, encoder=encoder)


def space_of(model, texts, threat=None):
    return (threat or toy_threat()).space(model.read(texts).batch())


def random_edits(space, rows, generator):
    """Half of all the swaps, undoings, masks and deletions that the bases allow."""
    is_word = space.batch.words[rows, :, None] != 0
    mask = torch.cat([is_word, space.allowed[rows, :, 1:], is_word, is_word], 2)
    base, position, option = Edits.where(mask & (torch.rand(mask.shape, generator=generator) < 0.5))
    probes = option - mask.shape[2]
    return Edits(base, position, torch.where(probes >= DELETED, probes, option))


@KINDS
def test_logits_do_not_depend_on_the_batch(kind):
    model, texts = toy(kind), toy_texts(longest=12)
    alone = torch.cat([model.logits([text]) for text in texts])
    torch.testing.assert_close(model.logits(texts), alone)
    torch.testing.assert_close(model.logits([""])[0], model.output.bias.detach())


def test_the_bilstm_is_torchs_bidirectional_lstm():
    model, texts = toy(WordBiLSTM), toy_texts(longest=12)[1:]
    stock = torch.nn.LSTM(6, 5, bidirectional=True)
    stock.load_state_dict(
        {
            name + suffix: value
            for stack, suffix in zip(model.stacks, ["", "_reverse"], strict=True)
            for name, value in stack.state_dict().items()
        }
    )
    batch = model.read(texts).batch()
    ids = model.vocabulary.ids(batch.lexicon, batch.words)
    vectors = [model.embedding(row[:n]) for row, n in zip(ids, batch.lengths, strict=True)]
    outputs, lengths = pad_packed_sequence(stock(pack_sequence(vectors, enforce_sorted=False))[0])
    expected = model.output(outputs.sum(0) / lengths[:, None])
    torch.testing.assert_close(model.logits(texts), expected)


@KINDS
def test_a_checkpoint_keeps_the_shape(kind, tmp_path):
    model = toy(kind, layers=2, encoder={"w1": "w2"})
    model.save(tmp_path / "model.ckpt")
    loaded = load_checkpoint(tmp_path / "model.ckpt")
    assert type(loaded) is kind
    assert torch.equal(loaded.logits(toy_texts()), model.logits(toy_texts()))
    assert all(stack.training for stack in loaded.stacks), "cuDNN would refuse gradients"
    assert not loaded.dropout.training


@pytest.mark.parametrize("key", ["layers", "units"])
def test_an_impossible_shape_is_refused(key):
    with pytest.raises(UserError, match=f"model.{key}=0"):
        WordLSTM(CLASSES, **{key: 0})


@KINDS
def test_gradients_match_finite_differences(kind):
    model, labels = toy(kind), torch.tensor([1, 2])
    space = space_of(model, ["w3 w4 w5", "w6 w7 w8 w9 w10"])
    arguments = torch.arange(2), space.unchanged()
    with model.evaluating():
        _, gradient = model.scorer(space).gradients(*arguments, labels)
        row, losses = model.scorer(space).ids(*arguments)[0, 1], []
        for step in (0.01, -0.02):
            model.embedding.weight[row, 2] += step
            losses.append(log_odds_against(model(space.batch), labels)[0].item())
    slope = (losses[0] - losses[1]) / 0.02
    assert gradient[0, 1, 2].item() == pytest.approx(slope, rel=0.02, abs=2e-5)
    assert not gradient[0, 3:].any()


@KINDS
@pytest.mark.parametrize(("seed", "count", "longest"), [(0, 3, 3), (1, 12, 9), (2, 30, 25)])
def test_edits_score_as_the_plain_model_does(kind, seed, count, longest):
    model, generator = toy(kind, seed), torch.Generator().manual_seed(seed)
    space = space_of(model, toy_texts(seed, count, longest=longest), toy_threat(seed))
    rows, choices = random_choices(space, generator)
    edits = random_edits(space, rows, generator)
    fast = model.scorer(space).score_edits(rows, choices, edits)
    texts = space.texts(rows[edits.base], edits.applied(choices), masked="unheard")
    torch.testing.assert_close(fast, model.logits(texts), atol=1e-5, rtol=0)
    assert count < 10 or {MASKED, DELETED} <= set(edits.option.tolist())


@KINDS
def test_rewrites_score_alike_in_any_order_and_block_size(kind, monkeypatch):
    model, generator = toy(kind), torch.Generator().manual_seed(0)
    # Texts that are one another's beginnings and ends share steps, but not their results.
    texts = ["", "", "w3 w4", "w3 w4 w5 w6", "w3 w4 w5 w6 w7", "w4 w5 w6 w7", "w7", ""]
    space = space_of(model, texts + toy_texts(longest=12))
    rows, choices = random_choices(space, generator, copies=40)
    choices[:320] = 0
    expected = model.logits(space.texts(rows, choices))
    shuffled = torch.randperm(len(rows), generator=generator)
    for order, size in itertools.product([slice(None), shuffled, slice(0, 3)], [1024, 50]):
        monkeypatch.setattr(lstm_scorer, "REWRITES_PER_BLOCK", size)
        fast = model.scorer(space).logits(rows[order], choices[order])
        torch.testing.assert_close(fast, expected[order], atol=1e-5, rtol=0)


@KINDS
def test_edits_share_the_steps_before_them(kind):
    model = toy(kind)
    space = space_of(model, [" ".join(["w5"] * 200)], ThreatModel({"w5": ["w6", "w7"]}))
    scorer = model.scorer(space)
    with mock.patch.object(scorer.reader, "read", wraps=scorer.reader.read) as read:
        scorer.score_edits(torch.arange(1), space.unchanged(), Edits.where(space.allowed))
    steps = sum(call.args[1].numel() for call in read.call_args_list)
    # Half of the plain steps, and some more because strides are whole.
    assert 0.5 < steps / (400 * 200 * len(model.stacks)) < 0.65


def test_threads_change_no_result_and_are_given_back():
    model = toy(WordBiLSTM)
    space = space_of(model, toy_texts(count=30, longest=25))
    question = torch.arange(30), space.unchanged(), Edits.where(space.allowed)
    alone = model.scorer(space).score_edits(*question)
    torch.set_num_threads(3)
    try:
        together = model.scorer(space).score_edits(*question)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    torch.testing.assert_close(together, alone)
    assert not together.requires_grad


@NEEDS_BFLOAT16
@KINDS
def test_bfloat16_keeps_within_its_tolerance(kind):
    model, generator = toy(kind, spread=0.1, units=64), torch.Generator().manual_seed(0)
    space = space_of(model, toy_texts(count=6, longest=60))
    rows, choices = random_choices(space, generator, copies=1)
    edits, scorer = random_edits(space, rows, generator), model.scorer(space)
    plain = scorer.plain_logits(rows[edits.base], edits.applied(choices))
    error = (scorer.score_edits(rows, choices, edits) - plain).abs().max()
    assert scorer.reader.dtype == torch.bfloat16
    assert 0 < error < scorer.tolerance / 8


@NEEDS_BFLOAT16
def test_a_model_that_amplifies_rounding_is_scored_in_float32():
    model = toy(WordLSTM, spread=2.0, units=64)
    assert model.scorer(space_of(model, toy_texts(longest=30))).reader.dtype == torch.float32


@KINDS
@pytest.mark.parametrize(("seed", "spread", "layers"), [(0, 0.2, 3), (1, 0.5, 2), (2, 1.5, 1)])
@pytest.mark.parametrize("encoder", [None, {"w1": "w2", "w3": "w2", "u0": "w4"}])
def test_every_substitution_lies_inside_the_bounds(kind, seed, spread, layers, encoder):
    model = toy(kind, seed, spread=spread, layers=layers, encoder=encoder, max_words=5)
    threat, texts = toy_threat(seed, max_fraction=1.0), toy_texts(seed, 14, longest=7)
    assert model.read(texts).cut.any()
    space = space_of(model, texts, threat)
    with model.evaluating():
        labels = [torch.full((len(texts),), label) for label in range(len(CLASSES))]
        bounds = torch.stack([model.margin_bounds(space, label) for label in labels], 1)
    for text, bound in zip(texts, bounds, strict=True):
        logits = model.logits(all_rewrites(text, threat, 5))
        least = (logits[:, :, None] - logits[:, None]).amin(0)
        assert (bound <= least + 1e-5).all()
        if len(logits) == 1:
            torch.testing.assert_close(bound, least, atol=1e-4, rtol=0)


@pytest.mark.parametrize("seed", range(4))
def test_every_unit_is_bounded_tightly_where_weights_are_small(seed):
    """Loose bounds would hide a wrong end of an interval, so hold each unit to account."""
    stack = toy(WordLSTM, seed, spread=0.3, layers=1 + seed % 2).stacks[0]
    vectors = torch.randn(9, 6, generator=torch.Generator().manual_seed(seed))
    vectors[5:] = vectors[1:5] + vectors[5:] / 20
    sets = torch.tensor([[0, 0], [1, 5], [2, 6], [3, 7], [4, 8]])
    with torch.no_grad():
        low, high = mean_output_bounds(stack, vectors, sets, torch.tensor([[1, 2, 3, 4]]), 1.0)
        means = stack(vectors[torch.cartesian_prod(*sets[1:]).T])[0].mean(0)
    assert (low - 1e-6 <= means).all()
    assert (means <= high + 1e-6).all()
    assert (high - low).sum() < (15 if seed % 2 else 4) * (means.amax(0) - means.amin(0)).sum()


@KINDS
def test_bounds_shrink_to_the_clean_margins_and_train_every_weight(kind):
    model = toy(kind)
    space, labels = space_of(model, toy_texts()), torch.arange(12) % 3
    logits, none = model.logits_and_bounds(space, labels, 0.0)
    half, whole = (model.margin_bounds(space, labels, scale) for scale in (0.5, 1.0))
    torch.testing.assert_close(logits, model(space.batch))
    torch.testing.assert_close(none, logits.gather(1, labels[:, None]) - logits)
    assert (whole <= half + 1e-5).all()
    assert whole.sum() < half.sum() < none.sum()
    with torch.no_grad():  # the extreme candidates are then found in another way
        torch.testing.assert_close(model.margin_bounds(space, labels, 0.5), half)
    F.cross_entropy(-whole, labels).backward()
    for parameter in model.parameters():
        assert 0 < parameter.grad.to_dense().abs().sum() < torch.inf


def test_without_recurrent_weights_intervals_do_not_grow_along_a_text():
    widths = []
    for recurrent_scale in (0.0, 1.0):
        torch.manual_seed(0)
        stack = WordLSTM(CLASSES, layers=1, recurrent_scale=recurrent_scale).stacks[0]
        vectors, sets = torch.randn(3, 300) / 100, torch.tensor([[0, 0], [1, 2]])
        low, high = mean_output_bounds(stack, vectors, sets, torch.ones(1, 30).long(), 1.0)
        widths.append((high - low).mean())
    assert widths[0] < 0.05 < 0.5 < widths[1]
