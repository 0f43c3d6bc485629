"""The filters that run a model, held against plain passes over rewritten texts."""

import pickle
import shutil

import pytest
import torch
import torch.nn.functional as F
from toys import WORDS, self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.attacks.auto import Auto
from synshield.errors import UserError
from synshield.evaluation.evaluator import Evaluator
from synshield.presets import build, preset
from synshield.text.batch import Corpus
from synshield.text.tokens import Swap, apply_swaps, word_spans
from synshield.threat import packed_candidates
from synshield.threat.context import FitsContext
from synshield.threat.fluency import MostFluent, SentenceSimilarity
from synshield.threat.measures import fluency_change, likeness
from synshield.threat.packed_candidates import read_swaps
from synshield.threat.pretrained import FilterModel
from synshield.threat.space import Edits

CPU = torch.device("cpu")
TEXT = "W3 w17, u1 w12  w20 w5"
ODD = ["", " ", "w1", "w2 😀" + "!" * 900 + " w3", "x" * 900 + " w4", "w5 \ud83d [SEP] </s>\0 w6"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNSHIELD_CACHE", str(tmp_path / "cache"))
    with torch.no_grad():
        yield tmp_path / "cache"


@pytest.fixture(params=["fluent", "similar", "fits"])
def threat(request, language_model, encoder):
    threat = toy_threat()
    threat.filters["rule"] = {
        "fluent": MostFluent(language_model, keep=1),
        "similar": SentenceSimilarity(encoder, min_cosine=0.95, window=4),
        "fits": FitsContext(language_model, encoder, min_fit=0.001),
    }[request.param]
    return threat


def swaps_in(text, words=("w1", "w19", "u2")):
    return [Swap(a, b, text[a:b], new) for a, b in word_spans(text) for new in words]


def kept(threat, texts, **options):
    space = threat.space(Corpus.read(texts).batch(), **options)
    edits = Edits.where(space.allowed)
    found = [set() for _ in texts]
    spelled = space.swaps(edits.base, edits.applied(space.unchanged()))
    for row, swaps in zip(edits.base.tolist(), spelled, strict=True):
        found[row].update(swaps)
    return found


def plain_causal(model, text, start, end, vocabulary=None):
    """Return the word's last state, and the log-probability of it and of the next piece."""
    tokenizer, network = model.load(CPU)
    encoding = tokenizer(text, add_special_tokens=False)
    first, last = encoding.char_to_token(start), encoding.char_to_token(end - 1)
    pieces = encoding["input_ids"][: last + 2]
    output = network(torch.tensor([[tokenizer.bos_token_id, *pieces]]), output_hidden_states=True)
    total = 0
    for at in range(first, len(pieces)):
        logits = output.logits[0, at]
        rivals = sorted({*range(vocabulary or len(logits)), pieces[at]})
        total += logits[pieces[at]] - logits[rivals].logsumexp(0)
    return output.hidden_states[-2][0, last + 1], total


@pytest.mark.parametrize("vocabulary", [None, 60])
def test_causal_candidates_equal_passes_over_the_rewritten_text(
    language_model, vocabulary, monkeypatch
):
    monkeypatch.setattr(packed_candidates, "MOST_CANDIDATES", 5)
    model, text = FilterModel(language_model, causal=True), "w3 w17, w1 w12  w20 w5"
    swaps = swaps_in(text, ("w2", "w19", "w14"))
    head = model.load(CPU)[1].get_output_embeddings()
    readings = list(read_swaps(model, text, swaps, CPU))
    changes = torch.cat([fluency_change(reading, head, vocabulary) for reading in readings])
    cosines = torch.cat([likeness(reading, -2, last_piece=True) for reading in readings])
    for swap, change, cosine in zip(swaps, changes, cosines, strict=True):
        old = plain_causal(model, text, swap.start, swap.end, vocabulary)
        rewritten = apply_swaps(text, [swap])
        new = plain_causal(model, rewritten, swap.start, swap.start + len(swap.new), vocabulary)
        assert change == pytest.approx(float(new[1] - old[1]), abs=1e-3)
        assert cosine == pytest.approx(float(F.cosine_similarity(old[0], new[0], 0)), abs=1e-4)


def test_an_encoders_candidates_disturb_neither_the_text_nor_one_another(encoder):
    model, swaps = FilterModel(encoder, causal=False), swaps_in(TEXT)
    tokenizer, network = model.load(CPU)
    (together,) = read_swaps(model, TEXT, swaps, CPU)
    plain = network(**tokenizer(TEXT, return_tensors="pt"), output_hidden_states=True)
    torch.testing.assert_close(together.states[-1][: together.length], plain.hidden_states[-1][0])
    alone = [likeness(next(read_swaps(model, TEXT, [swap], CPU)), -1) for swap in swaps]
    torch.testing.assert_close(likeness(together, -1), torch.cat(alone))
    # After one layer, a candidate of equal length has seen exactly the rewritten text.
    rewritten = tokenizer(TEXT.replace("w12", "w1"), return_tensors="pt")
    expected = network(**rewritten, output_hidden_states=True).hidden_states[1][0]
    torch.testing.assert_close(together.states[1][together.new[9]], expected[together.old[9]])


def test_words_are_found_in_every_passage_of_a_long_text(language_model, encoder):
    text = " ".join(WORDS * 20)
    swaps = [Swap(a, b, text[a:b], text[a:b]) for a, b in word_spans(text)]
    for model in FilterModel(language_model, causal=True), FilterModel(encoder, causal=False):
        readings = list(read_swaps(model, text, swaps, CPU))
        cosines = torch.cat([likeness(reading, -1) for reading in readings])
        assert len(readings) > 3
        torch.testing.assert_close(cosines, torch.ones(len(swaps)))


def test_the_most_fluent_candidates_are_the_likeliest(language_model):
    rule, text = MostFluent(language_model, keep=2), "w3 w17, w1"
    swaps = swaps_in(text, ("w2", "w19", "w14"))
    scores = [
        plain_causal(rule.model, apply_swaps(text, [s]), s.start, s.start + len(s.new))[1]
        for s in swaps
    ]
    rivals = torch.tensor(scores).view(3, 3)
    expected = rivals > rivals.amin(1, keepdim=True)
    assert rule.keeps_in_text(text, swaps, CPU) == expected.flatten().tolist()


def test_similarity_compares_the_window_round_the_swap(encoder):
    rule = SentenceSimilarity(encoder, window=3)
    tokenizer, network = rule.model.load(CPU)
    windows = [("W3 w17, u1", "u2 w17, u1"), ("w17, u1 w12", "w17, u2 w12")]
    windows += [("w12  w20 w5", "w12  w20 u2")]
    expected = [
        F.cosine_similarity(
            *(network(**tokenizer(text, return_tensors="pt"))[0].mean(1) for text in pair)
        )
        for pair in windows
    ]
    cosines = rule.cosines(TEXT, swaps_in(TEXT, ["u2"]), CPU)
    torch.testing.assert_close(cosines[[0, 2, 5]], torch.cat(expected))


def test_asking_the_encoder_first_changes_no_answer(language_model, encoder):
    rule, swaps = FitsContext(language_model, encoder), swaps_in(TEXT, WORDS)
    odds = rule.encoder_odds(TEXT, swaps, CPU) + rule.language_model_odds(TEXT, swaps, CPU)
    for min_fit in 0.01, 0.5, 0.9, 1:
        rule.min_fit = min_fit
        assert torch.equal(rule.judge(TEXT, swaps, CPU), odds.sigmoid() >= min_fit)


def test_a_text_keeps_its_candidates_in_any_batch_and_precision(threat, cache):
    texts = [*toy_texts(), *ODD, " ".join(WORDS * 8)]
    together, unfiltered = kept(threat, texts), kept(threat, texts, in_context=False)
    assert all(some <= every for some, every in zip(together, unfiltered, strict=True))
    assert 0 < sum(map(len, together)) < sum(map(len, unfiltered))
    shutil.rmtree(cache)
    with torch.autocast("cpu", torch.bfloat16):
        assert [kept(threat, [text])[0] for text in texts] == together
    assert len(pickle.dumps(threat)) < 5_000  # no weights, though they are loaded


def test_answers_are_reused_until_the_rule_or_the_model_differs(
    language_model, tmp_path, monkeypatch
):
    swaps = swaps_in(TEXT)
    first = MostFluent(language_model, keep=1).keeps_in_text(TEXT, swaps, CPU)
    moved = shutil.copytree(language_model, tmp_path / "moved")
    changed = shutil.copytree(language_model, tmp_path / "changed")
    (changed / "config.json").write_text((changed / "config.json").read_text() + " ")
    monkeypatch.delattr(FilterModel, "load")
    assert MostFluent(str(moved), keep=1).keeps_in_text(TEXT, swaps, CPU) == first
    for rule, text, asked in [
        (MostFluent(language_model, keep=2), TEXT, swaps),
        (MostFluent(str(changed), keep=1), TEXT, swaps),
        (MostFluent(language_model, keep=1), TEXT + " w1", swaps),
        (MostFluent(language_model, keep=1), TEXT, swaps[1:]),
    ]:
        with pytest.raises(AttributeError, match="load"):
            rule.keeps_in_text(text, asked, CPU)


def test_successes_use_only_kept_swaps(threat):
    model, texts = toy_cnn(), toy_texts(count=20)
    results = Evaluator(model, Auto(thorough=False), threat).run(self_labelled(model, texts))
    assert results.having("broken")
    for verdict, legal in zip(results.examples, kept(threat, texts), strict=True):
        assert set(verdict.swaps) <= legal


def test_unusable_models_are_named(language_model, roberta, tmp_path):
    with pytest.raises(UserError, match=r"needs the model .* could not be loaded"):
        MostFluent(str(tmp_path)).keeps_in_text(TEXT, swaps_in(TEXT), CPU)
    with pytest.raises(UserError, match="does not place pieces as GPT-2 and BERT do"):
        FitsContext(language_model, roberta).keeps_in_text(TEXT, swaps_in(TEXT), CPU)
    with pytest.raises(UserError, match="min_fit=85"):
        FitsContext(language_model, roberta, min_fit=85)


@pytest.mark.download
def test_strict_tells_the_senses_of_a_word_apart():
    table = {"hard": ["difficult"], "coach": ["bus"], "quickly": ["rapidly"]}
    texts = [
        "It is hard to explain why the city grew so quickly.",
        "The football coach saved his notes on the hard drive.",
    ]
    found = kept(build(preset("threat", "strict"), synonyms=table), texts)
    assert [{swap.new for swap in swaps} for swaps in found] == [{"difficult", "rapidly"}, set()]
