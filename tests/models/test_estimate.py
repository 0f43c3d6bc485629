"""The estimate of each edit's effect, against a plain computation that shares no code with it."""

import copy

import pytest
import torch
import toys
from scipy.stats import spearmanr
from tiny_transformers import tiny_transformer

from synshield.attacks.oracle import Oracle
from synshield.models.hf import HuggingFaceClassifier
from synshield.models.transformer import scorer as transformer_scorer
from synshield.threat.model import ThreatModel
from synshield.threat.space import DELETED, Edits

# MiniLM is a narrow BERT.
KINDS = ["bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra"]
TABLE = {"w1": ["w2", "w20", "u0"], "w21": ["w3", "w22"], "w4": ["abcde"], "u1": ["w5"]}
TEXTS = ["w1 w21", "w3 w4 w1 w6 u1 w21 w9 w1", "w9", "w4 w23 w23 w21"]
PROJECTIONS = {"query": "q", "key": "k", "value": "v", "q_lin": "q", "k_lin": "k", "v_lin": "v"}


def watched_pass(network, ids, positions, sees, label):
    """Return each layer's (heads, pieces, d) q, k, v, and the attention's output and gradient."""
    seen, hooks = {name: [] for name in "qkvo"}, []
    for name, module in network.named_modules():
        if kind := PROJECTIONS.get(name.rpartition(".")[2]):
            hooks.append(module.register_forward_hook(lambda _, __, y, k=kind: seen[k].append(y)))
        elif name.endswith(("attention.output.dense", "out_lin")):
            hooks.append(module.register_forward_pre_hook(lambda _, x: seen["o"].append(x[0])))
    first = 2 if "roberta" in type(network).__module__ or "camem" in type(network).__module__ else 0
    logits = network(
        input_ids=torch.tensor([ids]),
        position_ids=torch.tensor([positions]) + first,
        attention_mask=torch.where(sees, 0.0, -1e9).double()[None, None],
    ).logits[0]
    for hook in hooks:
        hook.remove()
    rivals = torch.cat([logits[:label], logits[label + 1 :]])
    seen["g"] = torch.autograd.grad(rivals.logsumexp(0) - logits[label], seen["o"])
    heads = network.config.num_attention_heads
    parts = [
        [t[0].detach().unflatten(1, (heads, -1)).transpose(0, 1) for t in seen[n]] for n in "qkvog"
    ]
    return zip(*parts, strict=True)


def plain_gain(network, ids, start, end, new, label):
    """Append the new pieces, unseen by the text. Then redo each attention with them in place."""
    size, whole = len(ids), len(ids) + len(new)
    others = [at for at in range(size) if not start <= at < end]
    keys = [*others, *range(size, whole)]
    sees = torch.zeros(whole, whole, dtype=torch.bool)
    sees[:size, :size] = True
    sees[size:, keys] = True
    positions = [*range(size), *range(start, start + len(new))]
    gain = 0.0
    for q, k, v, o, g in watched_pass(network, ids + new, positions, sees, label):
        moved = (q[:, others] @ k[:, keys].mT / q.shape[2] ** 0.5).softmax(2) @ v[:, keys]
        gain += float((g[:, others] * (moved - o[:, others])).sum())
    return gain


def pieces_of(tokenizer, words, position):
    """Return a text's ids, and where the pieces of one of its words start and end."""
    start, end = (
        len(tokenizer(" ".join(words[:n])).input_ids) - 1 for n in (position, position + 1)
    )
    return tokenizer(" ".join(words)).input_ids, start, end


@pytest.mark.parametrize("kind", KINDS)
def test_the_estimate_equals_a_plain_computation(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(transformer_scorer, "EDITS_PER_PASS", 7)
    shape = {"num_hidden_layers": 3, "embedding_size": 16}
    model = HuggingFaceClassifier(tiny_transformer(tmp_path, kind, **shape))
    network, tokenizer = copy.deepcopy(model.network).double(), model.reader.tokenizer
    network.set_attn_implementation("eager")
    space = ThreatModel(TABLE).space(model.read(TEXTS).batch())
    rows, choices = torch.tensor([0, 1, 1, 2, 3]), space.unchanged()[[0, 1, 1, 2, 3]]
    choices[2, 1] = choices[2, 2] = 1  # one base is itself a rewrite, whose swaps can be undone
    wanted = space.allowed[rows].scatter(2, choices[..., None], False)
    wanted[..., 0] = choices != 0
    edits, texts = Edits.where(wanted), space.texts(rows, choices)
    labels = model.logits(texts).argmax(1)

    with model.evaluating():
        logits, gains = model.scorer(space).estimate_edits(rows, choices, labels, edits)

    expected, sizes = [], set()
    edited = space.texts(rows[edits.base], edits.applied(choices))
    for base, at, text in zip(edits.base.tolist(), edits.position.tolist(), edited, strict=True):
        ids, start, end = pieces_of(tokenizer, texts[base].split(), at)
        new_ids, _, new_end = pieces_of(tokenizer, text.split(), at)
        expected.append(
            plain_gain(network, ids, start, end, new_ids[start:new_end], int(labels[base]))
        )
        sizes.add(new_end - end)
    assert min(sizes) < 0 < max(sizes) and 0 in sizes
    torch.testing.assert_close(logits, model.logits(texts), rtol=0, atol=1e-3)
    torch.testing.assert_close(gains, torch.tensor(expected), rtol=2e-3, atol=2e-3)


def test_a_deletion_is_an_option_of_no_pieces(tmp_path):
    model = HuggingFaceClassifier(tiny_transformer(tmp_path))
    network, words = copy.deepcopy(model.network).double(), TEXTS[1].split()
    network.set_attn_implementation("eager")
    space = ThreatModel(TABLE).space(model.read(TEXTS[1:2]).batch())
    label, places = model.logits(TEXTS[1:2]).argmax(1), torch.arange(len(words))
    edits = Edits(places * 0, places, torch.full_like(places, DELETED))
    _, gains = model.scorer(space).estimate_edits(places[:1], space.unchanged(), label, edits)
    spans = [pieces_of(model.reader.tokenizer, words, at) for at in range(len(words))]
    expected = [plain_gain(network, *span, [], int(label)) for span in spans]
    torch.testing.assert_close(gains, torch.tensor(expected), rtol=2e-3, atol=2e-3)


def test_an_architecture_with_relative_positions_gets_real_scores(tmp_path):
    folder = tiny_transformer(
        tmp_path, "deberta-v2", relative_attention=True, pooler_hidden_size=16
    )
    model = HuggingFaceClassifier(folder)
    space = toys.toy_threat().space(model.read(toys.toy_texts(1)).batch())
    rows, unchanged = torch.arange(len(space)), space.unchanged()
    oracle = Oracle(model, space, model.logits(space.batch.texts).argmax(1))
    assert not oracle.scorer.estimates_edits
    losses, gains = oracle.price_swaps(rows, unchanged, oracle.allowed)
    real = oracle.score_swaps(rows, unchanged, oracle.allowed) - losses[:, None, None]
    torch.testing.assert_close(gains[oracle.allowed], real[oracle.allowed])


@pytest.mark.download
def test_on_a_real_model_it_ranks_swaps_better_than_the_gradient():
    model = HuggingFaceClassifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    table = {
        "slow": ["sluggish", "leisurely", "gradual", "unhurried"],
        "story": ["tale", "narrative", "yarn", "fib"],
        "fine": ["good", "passable", "thin", "exquisite"],
        "cast": ["ensemble", "troupe", "mould", "actors"],
        "keeps": ["holds", "retains", "detains", "maintains"],
        "alive": ["living", "lively", "breathing", "extant"],
    }
    texts = ["The story is slow, but a fine cast keeps it alive."]
    space, row = ThreatModel(table).space(model.read(texts).batch()), torch.tensor([0])
    oracle = Oracle(model, space, model.logits(texts).argmax(1))
    asked, allowed = (row, space.unchanged(), oracle.allowed), oracle.allowed
    guesses = oracle.price_swaps(*asked)[1][allowed], oracle.estimate_swaps(*asked)[1][allowed]
    estimate, gradient = (spearmanr(g, oracle.score_swaps(*asked)[allowed])[0] for g in guesses)
    assert estimate > max(0.8, gradient)
