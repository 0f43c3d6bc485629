import pytest
from toys import self_labelled, toy_cnn, toy_texts, toy_threat

from synshield.evaluation import caveats
from synshield.evaluation.evaluator import Evaluator
from synshield.evaluation.journal import Journal
from synshield.presets import build, preset
from synshield.records.verdicts import Verdict

MODEL = toy_cnn()
EXAMPLES = self_labelled(MODEL, toy_texts(count=2))
CERTIFIED = {"outcome": "certified"}
RANDOM = {"outcome": "survived", "caveats": [caveats.RANDOM]}


def outcomes(folder, *chunks):
    """Run or resume an attack whose chunks, of one text each, end as given."""
    evaluator = Evaluator(MODEL, build(preset("attack", "gsa")), toy_threat(), max_seconds=9)
    journal, text = Journal(folder), {"text": "w1", "label": "a", "prediction": "a", "words": 1}
    evaluator.judge_chunks = lambda _, done, *shard: (
        {at: Verdict(at, **text, truncated=False, **chunk)}
        for at, chunk in enumerate(chunks)
        if at not in done
    )
    shards = [journal.judge(evaluator, EXAMPLES, 0, 1)] if chunks else []
    return [verdict.outcome for verdict in journal.results(evaluator, EXAMPLES, shards).examples]


@pytest.mark.parametrize("lost_by", ["time limit", "damage"])
def test_a_withdrawal_outlives_the_chunk_that_caused_it(lost_by, tmp_path):
    cause = RANDOM | {"cut_short": lost_by == "time limit"}
    assert outcomes(tmp_path, CERTIFIED, cause) == ["survived"] * 2
    if lost_by == "damage":
        (tmp_path / "1.json").write_text("{")
    assert outcomes(tmp_path, CERTIFIED, CERTIFIED) == ["survived"] * 2
    assert outcomes(tmp_path) == ["survived"] * 2


def test_a_withdrawal_hides_no_later_flip(tmp_path):
    outcomes(tmp_path, CERTIFIED, RANDOM)
    (tmp_path / "0.json").write_text("{")
    assert outcomes(tmp_path, {"outcome": "broken"}, RANDOM) == ["broken", "survived"]
    assert outcomes(tmp_path) == ["broken", "survived"]
