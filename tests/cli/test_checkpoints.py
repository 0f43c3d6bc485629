"""Attacking a checkpoint: the settings that it brings, the gate, and odd texts."""

import json
from pathlib import Path

import pytest
from commands import TINY, metrics_in, write_reviews, write_synonyms

import synshield
from synshield.presets import choices_of

ODD_TEXTS = [
    "nice",
    "",
    "… !!! ???",
    "<<<< nice >>>> room",
    "__ nice __ lower_case room",
    "We don't think it wasn't a nice, well-kept room",
    "niceties aside, a nice room; nice.",
    "NICE room, Nice bed",
    "nіce room, nice bed",
    "nice 🛏️ 酒店 nice",
    "İzmir has a nice room",
    " nice\u00a0room\twith   a clean bed\n",
    "N/A",
    "<img src=x onerror=alert(2)> nice room",
    "=SUM(A1:A2) nice room",
    "[red]nice[/red] room [/nothing]",
    "50% nice & clean_ room #2 {x} $y",
    "[CLS] <pad> <unk> nice room",
]


def test_a_checkpoint_brings_its_settings_and_explicit_keys_win(run):
    write_reviews(Path("train.csv"), "train")
    write_reviews(Path("test.csv"), count=12)
    write_synonyms(Path("table.json"))
    data = ["dataset=file", "dataset.train=train.csv", "dataset.test=test.csv"]
    threat = ["threat=papers", "threat.candidates=2", "threat.max_fraction=0.5"]
    vectors = ["synonyms.path=table.json", "embeddings.path=random"]
    path = run("train", *TINY, *data, *threat, *vectors).metrics["checkpoint"]

    def attacked(*settings):
        metrics = run("attack", f"checkpoint={path}", "attack=fgpm", *settings).metrics
        return metrics["n"], metrics["threat"]["candidates"], metrics["threat"]["max_fraction"]

    assert attacked() == (12, 2, 0.5)
    assert attacked("threat.candidates=1") == (12, 1, 0.5)
    assert attacked("threat.max_fraction=0.25") == (12, 2, 0.25)  # typed, though the default
    assert attacked("dataset=demo", "samples=7") == (7, 2, 0.5)

    Path("train.csv").rename("moved.csv")
    Path("new.csv").write_text("A nice room,positive\n")
    assert attacked() == (12, 2, 0.5)
    new = ["dataset.test=new.csv", "dataset.header=false", "dataset.text=1", "dataset.label=2"]
    assert attacked(*new) == (1, 2, 0.5)
    assert attacked("split=validation", "dataset.train=moved.csv") == (5, 2, 0.5)
    refusal = run("attack", f"checkpoint={path}", "split=validation", fails=True).exit
    assert "train.csv, which is no longer there.\nGive dataset.train=PATH" in refusal


def test_a_model_from_other_data_takes_a_test_file(run, checkpoint):
    data = write_reviews(Path("mine.csv"), count=9)
    metrics = run(
        "attack", f"checkpoint={checkpoint}", f"dataset.test={data}", "attack=fgpm"
    ).metrics
    assert (metrics["n"], metrics["axes"]["dataset"]) == (9, "file")
    assert metrics["axes"]["threat"] == "papers"


def test_a_model_from_python_brings_its_table_and_needs_texts(run):
    texts, table = ["a nice room", "a dirty room"] * 10, {"nice": ["fine"]}
    labels = ["positive", "negative"] * 10
    model = synshield.train(
        "cnn", texts, labels, threat="papers", synonyms=table, embeddings="random"
    )
    model.save("m.ckpt")
    assert "needs texts" in run("attack", "checkpoint=m.ckpt", fails=True).exit
    Path("t.csv").write_text("text,label\na nice room,positive\n")
    metrics = run("attack", "checkpoint=m.ckpt", "dataset.test=t.csv", "attack=gsa").metrics
    result = synshield.evaluate(model, texts[:1], labels[:1], attack="gsa")
    result.save("saved")
    assert metrics["threat"] == result.threat
    assert metrics["model"] == metrics_in(Path("saved"))["model"]


def test_the_gate_fails_below_its_figure_and_when_a_limit_leaves_it_open(run, checkpoint):
    settings = [f"checkpoint={checkpoint}", "attack=gsa", "samples=50", "certify=false"]
    figure = run("attack", *settings).metrics["attacked_accuracy"]
    run("attack", *settings, f"fail_under={figure}")
    below = run("attack", *settings, f"fail_under={figure + 0.01}", fails=True)
    assert "below" in below.exit
    assert below.metrics["status"] == "done"
    limited = run("attack", *settings, f"fail_under={figure + 0.01}", "max_queries=1", fails=True)
    assert limited.metrics["attacked_accuracy"] > figure + 0.01
    assert "Inconclusive" in limited.exit


@pytest.mark.parametrize("attack", choices_of("attack"))
def test_every_odd_text_gets_a_result(attack, run, checkpoint, capsys):
    Path("odd.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in ODD_TEXTS))
    table = {"nice": ["dirty", "great"], "room": ["awful", "superb"], "don": ["put"], "n": ["x"]}
    Path("table.json").write_text(json.dumps(table))
    files = [f"checkpoint={checkpoint}", "dataset.test=odd.jsonl", "synonyms.path=table.json"]
    examples = run("attack", *files, "dataset.label=none", f"attack={attack}").examples
    assert [example["text"] for example in examples] == ODD_TEXTS
    broken = [example for example in examples if example["outcome"] == "broken"]
    assert broken
    for example in broken:
        text = example["text"]
        for swap in reversed(example["swaps"]):
            assert text[swap["start"] : swap["end"]] == swap["old"]
            assert swap["old"].lower() in ("nice", "room")
            assert swap["new"].isupper() == swap["old"].isupper()
            text = text[: swap["start"]] + swap["new"] + text[swap["end"] :]
        assert text == example["adversarial"]
    assert "Under attack" in capsys.readouterr().out
