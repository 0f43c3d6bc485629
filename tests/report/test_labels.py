"""Rows that were trained differently say so, whatever their models and defenses are called."""

import html
import io
from pathlib import Path

import pytest
from rich.console import Console

from synshield.report.build import write_report
from synshield.report.curves import swept_curves

LOSSES = Path(__file__).parents[2] / "results/losses"


def labels(sweep):
    return [row["Defense"] for row in sweep.rows()]


def test_the_published_losses_say_which_rows_had_all_the_texts(tmp_path, no_plots):
    table = write_report(LOSSES, tmp_path).tables[0]
    *subset, whole = [row[1] for row in table.plain()[1]]
    losses = ["standard", "trades", "mma", "mart", "clp", "atfl"]
    assert subset == [f"{loss} (dataset.max_train=20000)" for loss in losses]
    assert whole == "atfl (no dataset.max_train)"


def test_every_output_has_the_training_data_and_the_recipe(sweep):
    for defense, texts, epochs in [("mart", 20_000, 2), ("atfl", 61_104, 7)]:
        settings = {"trainer": {"max_epochs": epochs}, "dataset": {"max_train": texts}}
        sweep.add([0], defense=defense, settings=settings, info={"training_texts": texts})
    report = write_report(sweep.folder)
    console = Console(file=io.StringIO(), width=200)
    report.print(console)
    files = ["attacks.csv", "seconds.csv", "queries.csv", "report.md", "tables.tex"]
    paths = [report.page, *(sweep.folder / "report" / name for name in files)]
    outputs = [console.file.getvalue(), *(path.read_text(encoding="utf-8") for path in paths)]
    names = ["mart (trained on 20,000 texts)", "atfl (trained on 61,104 texts)"]
    for output in outputs:
        for label in [*names, "trainer.max_epochs=2", "trainer.max_epochs=7"]:
            assert label in html.unescape(output).replace("\\_", "_")
    assert [row["Recipe"] for row in sweep.rows()] == [f"trainer.max_epochs={n}" for n in (2, 7)]

    assert f"{names[0]} [A]" in outputs[0]
    in_full = [f"cnn {names[0]}, recipe A", f"cnn {names[1]}, recipe B"]
    assert all(f">{name} · gsa</option>" in outputs[1] for name in in_full)
    bars, steps = (plot.figure for plot in report.plots)
    assert [tick.get_text() for tick in bars.axes[0].get_yticklabels()] == in_full
    legend = [" ".join(text.get_text().split()) for text in steps.legends[0].texts]
    assert legend == [f"{name}, gsa" for name in in_full]


def test_another_training_file_is_named_though_it_is_as_long(sweep):
    for defense, name in [("normal", "old"), ("sem", "new")]:
        info = {"training_texts": 50, "training_data": name}
        sweep.add(defense=defense, settings={"dataset": {"train": f"/d/{name}.csv"}}, info=info)
    assert labels(sweep) == ["normal (dataset.train=old.csv)", "sem (dataset.train=new.csv)"]


def test_a_training_file_that_changed_in_place_is_shown_by_its_fingerprint(sweep):
    for defense, content in [("normal", "1f"), ("sem", "2e")]:
        sweep.add(defense=defense, info={"training_texts": 50, "training_data": content})
    assert labels(sweep) == ["normal (dataset.fingerprint=1f)", "sem (dataset.fingerprint=2e)"]


def test_a_model_whose_training_is_unknown_gets_no_label_and_causes_none(sweep):
    sweep.add(settings={"optimizer": {"lr": 0.1}}, info={"training_texts": 9, "training_data": "a"})
    sweep.add(defense="sem", settings={"optimizer": {"lr": 0.1}}, format=1)
    sweep.victim("theirs")
    assert labels(sweep) == ["normal", "sem", ""]
    assert "Recipe" not in sweep.rows()[0]


@pytest.mark.parametrize(
    ("first", "second", "recipes"),
    [
        (
            {"optimizer": {"lr": 0.1}},
            {"optimizer": {"lr": 1}},
            ["optimizer.lr=0.1", "optimizer.lr=1"],
        ),
        (
            {"model": {"filters": 8}},
            {"model": {"filters": 9}},
            ["model.filters=8", "model.filters=9"],
        ),
        ({"trainer": {"a": 1, "b": 2}}, {"trainer": {"a": 1}}, ["trainer.b=2", "no trainer.b"]),
        ({"defense": {"k": 5}}, {"defense": {"alpha": 1}}, [None, None]),
        ({"trainer": {"profiler": "a"}}, {"trainer": {"profiler": "b"}}, [None, None]),
    ],
)
def test_a_recipe_holds_the_settings_in_which_two_defenses_were_not_equal(
    sweep, first, second, recipes
):
    sweep.add(defense="sem", settings=first)
    sweep.add(defense="atfl", settings=second)
    assert labels(sweep) == ["sem", "atfl"]
    assert [row.get("Recipe") for row in sweep.rows()] == recipes


def test_a_setting_that_every_name_shows_makes_no_recipe(sweep):
    for model in ("cnn", "lstm"):
        for k in (5, 10):
            sweep.add(model=model, defense="sem", settings={"defense": {"k": k}})
    assert labels(sweep) == ["sem (k=5)", "sem (k=10)"] * 2
    assert "Recipe" not in sweep.rows()[0]


def test_the_lines_of_a_curve_are_labelled_too(sweep):
    for defense, texts, lr in [("normal", 100, 0.1), ("atfl", 900, 0.2)]:
        for steps in (1, 2):
            settings = {"attack": {"steps": steps}, "optimizer": {"lr": lr}}
            sweep.add(defense=defense, settings=settings, info={"training_texts": texts})
    (curve,) = swept_curves(sweep.comparisons())
    assert list(curve.panels["Clean"]) == [
        "cnn normal, gsa (trained on 100 texts, optimizer.lr=0.1)",
        "cnn atfl, gsa (trained on 900 texts, optimizer.lr=0.2)",
    ]


def test_a_curve_may_run_along_the_size_of_the_training_set(sweep):
    for size in (100, 200):
        info = {"training_texts": size, "training_data": f"first {size}"}
        sweep.add(settings={"dataset": {"max_train": size}}, info=info)
    assert [curve.key for curve in swept_curves(sweep.comparisons())] == ["dataset.max_train"]
