import math
import statistics

import numpy as np
import pytest
import torch
from toys import all_rewrites, self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.defenses.ibp import IBP, ibp_losses
from synshield.defenses.text_noise import with_words_dropped
from synshield.errors import UserError
from synshield.models.classifier import TrainingWords
from synshield.models.word.init import initial_vectors, reduced, smoothed
from synshield.text.batch import Corpus
from synshield.vectors.reading import WordVectors


def stepped(model, texts, progress=1.0, **settings):
    defense = IBP(**settings)
    defense.prepare(toy_threat(), 0)
    labels = torch.tensor(self_labelled(model, texts).labels)
    return defense.step(model, model.read(texts).batch(), labels, progress), labels


def test_the_loss_matches_plain_python():
    logits, labels = [[2.0, 0.5, -1.0], [0.0, 1.0, 3.0]], [0, 1]
    bounds = [[0.0, 1.0, 0.5], [-0.5, 0.0, -2.25]]

    def entropy(margins):
        return math.log(sum(math.exp(-margin) for margin in margins))

    clean = statistics.mean(map(entropy, [[0, 1.5, 3], [1, 0, -2]]))
    worst = statistics.mean(map(entropy, bounds))
    width = statistics.mean([0.5, 2.5, 1.5, 0.25])
    losses = ibp_losses(*map(torch.tensor, (logits, bounds, labels)), kappa=0.7, width_penalty=0.2)
    assert losses.mean().item() == pytest.approx(0.3 * clean + 0.7 * worst + 0.2 * width)


def test_the_ramp_starts_from_normal_training_and_ends_at_the_full_bounds():
    model, texts = toy_cnn(), toy_texts()
    (start, labels), (middle, _), (end, _), (later, _) = (
        stepped(model, texts, progress, ramp=0.4, width_penalty=1) for progress in (0, 0.2, 0.4, 1)
    )
    torch.testing.assert_close(start.loss, torch.nn.functional.cross_entropy(start.logits, labels))
    assert start.loss < middle.loss < end.loss == later.loss


def test_validation_drops_no_words_and_counts_only_robust_texts():
    model, texts = toy_cnn(), toy_texts(count=30, longest=4)
    step, labels = stepped(model, texts, word_dropout=0.5)
    torch.testing.assert_close(step.logits, model.logits(texts))
    certified = (step.adversarial_logits.argmax(1) == labels).nonzero().flatten().tolist()
    assert 2 < len(certified) < len(texts)
    for row in certified:
        rewrites = all_rewrites(texts[row], toy_threat(max_fraction=1.0))
        assert (model.logits(rewrites).argmax(1) == labels[row]).all()


def test_training_drops_words():
    model, texts = toy_cnn(dropout=0.0).train(), toy_texts()
    torch.manual_seed(0)
    step, _ = stepped(model, texts, word_dropout=0.5)
    assert not torch.allclose(step.logits, model.logits(texts))


def test_dropped_words_leave_the_rest_in_order_and_no_gaps():
    batch = Corpus.read([" ".join(f"w{n}" for n in range(size)) for size in (0, 1, 400)]).batch()
    torch.manual_seed(0)
    dropped = with_words_dropped(batch, 0.25)
    assert dropped.lengths[2].item() == pytest.approx(300, abs=30)
    for words, length in zip(dropped.words.tolist(), dropped.lengths.tolist(), strict=True):
        assert words[:length] == sorted(set(words) - {0})
        assert not any(words[length:])


@pytest.mark.parametrize(
    ("key", "value"),
    [("smoothing", -1), ("rare_count", "few"), ("width_penalty", -0.1), ("word_dropout", 1)],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(UserError, match=f"defense.{key}={value}"):
        IBP(**{key: value})


def test_smoothing_takes_weighted_means_in_both_directions_and_leaves_loners():
    vectors, weights = torch.tensor([[0.0], [4.0], [10.0], [7.0]]), torch.tensor([3.0, 1, 1, 1])
    once = smoothed(vectors, torch.tensor([[0, 1], [2, 1]]), weights, 1)
    assert once.flatten().tolist() == pytest.approx([1, 2.8, 7, 7])


def test_synonyms_start_together_and_rare_words_small():
    words = ["w1", "w2", "lone", "rare", "unseen"]
    pretrained = WordVectors(words, np.random.default_rng(0).normal(size=(5, 8)).astype("f"))
    counts = {"w1": 90, "w2": 90, "lone": 90, "rare": 10}
    swaps = {"w1": ["w2", "unseen"]}
    training = TrainingWords(counts, {}, lambda word: swaps.get(word, []), pretrained, 50, 10)
    vectors = initial_vectors(words, training, 8)
    centred = torch.from_numpy(pretrained.vectors - pretrained.vectors.mean(0))
    torch.testing.assert_close(vectors[2:4], centred[2:4] * torch.tensor([[0.9], [0.5]]))
    torch.testing.assert_close(vectors[[1, 4]], vectors[[0, 0]])
    plain = initial_vectors(words, TrainingWords(counts, vectors=pretrained), 8)
    assert np.array_equal(plain, pretrained.vectors)
    assert initial_vectors(words, training, 6).isfinite().all()  # fewer words than dimensions
    with pytest.raises(UserError, match=r"model\.embedding_size=8"):
        initial_vectors(words, training, 9)


def test_reducing_keeps_the_directions_that_vary_most():
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn(200, 5, generator=generator) * torch.tensor([0.01, 3, 0.01, 1, 0.01])
    kept = reduced(vectors, 2)
    rebuilt = kept @ torch.linalg.lstsq(kept, vectors).solution
    torch.testing.assert_close(rebuilt, vectors, atol=0.05, rtol=0)
