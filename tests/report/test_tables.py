import random
import statistics

import pytest
from scipy.stats import binomtest

from synshield.report.curves import swept_curves


def test_a_figure_has_its_wilson_interval(sweep):
    sweep.add(range(5), wrong=[19], certified=[10, 11])
    (row,) = sweep.rows()
    interval = binomtest(14, 20).proportion_ci(method="wilson")
    assert (row["Clean"], row["gsa"], row["Certified"]) == (0.95, 0.7, 0.1)
    assert (row["gsa low"], row["gsa high"]) == pytest.approx(tuple(interval))


def test_the_worst_case_counts_the_texts_that_no_attack_flips(sweep):
    generator = random.Random(0)
    expected = []
    for seed in range(3):
        flips = [generator.sample(range(1, 20), 6) for _ in range(3)]
        for attack, broken in zip(["fgpm", "gsa", "pwws"], flips, strict=True):
            sweep.add(broken, wrong=[0], attack=attack, seed=seed)
        expected.append(sum(all(i not in each for each in flips) for i in range(1, 20)) / 20)
    (row,) = sweep.rows()
    assert row["Worst case"] == pytest.approx(statistics.mean(expected))
    assert row["Worst case sd"] == pytest.approx(statistics.stdev(expected))
    assert row["Worst case"] < row["gsa"] == pytest.approx(0.65)
    assert row["Seeds"] == "3"


def test_more_seeds_do_not_narrow_the_interval(sweep):
    sweep.add(range(5))
    (one,) = sweep.rows()
    sweep.add(range(5), seed=1)
    (two,) = sweep.rows()
    assert (two["gsa low"], two["gsa high"]) == (one["gsa low"], one["gsa high"])


def test_a_seed_that_met_only_a_weak_attack_does_not_raise_the_worst_case(sweep):
    sweep.add(range(10))
    sweep.add([0], attack="papernot")
    sweep.add([0], attack="papernot", seed=1)
    (row,) = sweep.rows()
    assert (row["Worst case"], row["Seeds"]) == (0.5, "1 to 2")


def test_doubtful_figures_are_marked_and_explained(sweep):
    (sweep.add([0, 1]) / "examples.jsonl").unlink()
    sweep.add([2], attack="pwws")
    sweep.add([0], defense="sem", cut_short=3)
    normal, sem = sweep.rows()
    assert (normal["Worst case"], normal["Worst case marks"]) == (0.9, "‡")
    assert (sem["gsa marks"], sem["Worst case marks"], sem["pwws"]) == ("†", "†§", None)
    assert {"†", "‡", "§"} <= {note[0] for note in sweep.tables()[0].notes}


def test_a_rerun_counts_once_and_its_lowest_figure_stands(sweep):
    sweep.add([0], settings={"store": "here", "trainer": {"enable_progress_bar": True}})
    sweep.add([0, 1], settings={"store": "there", "dataset": {"path": "moved"}})
    sweep.add([0, 1])
    (row,) = sweep.rows()
    assert row["gsa"] == 0.9
    assert "Seeds" not in row
    assert "Run 1 is shown. The same job scored higher in 0." in sweep.tables()[0].notes


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"threat": {"name": "strict", "fingerprint": "other"}}, "threat=strict"),
        ({"threat": {"name": "papers", "fingerprint": "other", "candidates": 8}}, "candidates=8"),
        ({"threat": {"name": "papers", "fingerprint": "other", "candidates": 4}}, "print=other"),
        ({"data": {"name": "demo", "split": "test", "fingerprint": "other"}}, "print=other"),
        ({"settings": {"max_queries": 50}}, "max_queries=50"),
        ({"settings": {"max_seconds": 9}}, "max_seconds=9"),
        ({"settings": {"a_future_key": 1}}, "a_future_key=1"),
        ({"labelled": False}, "labelled=false"),
    ],
)
def test_other_texts_rules_or_limits_make_another_table(sweep, change, named):
    sweep.add([0])
    sweep.add([0, 1], seed=1, **change)
    first, second = sweep.tables()
    assert named in second.title
    assert first.title != second.title
    assert [table.rows[0][-1].mean for table in (first, second)] == [0.95, 0.9]


@pytest.mark.parametrize(
    ("settings", "label"),
    [
        ({"defense": {"k": 5}}, "sem (k=5)"),
        ({"optimizer": {"lr": 0.1}}, "sem (optimizer.lr=0.1)"),
        ({"model": {"widths": [3, 4]}}, "sem (model.widths=[3,4])"),
    ],
)
def test_other_training_settings_make_another_row(sweep, settings, label):
    sweep.add(defense="sem")
    sweep.add(defense="sem", seed=1, settings=settings)
    assert [row["Defense"] for row in sweep.rows()] == ["sem", label]


def test_other_attack_settings_make_another_column(sweep):
    for steps in (1, 50):
        sweep.add(range(steps // 10), attack="fgpm", settings={"attack": {"steps": steps}})
    (row,) = sweep.rows()
    assert (row["fgpm (steps=1)"], row["fgpm (steps=50)"]) == (1.0, 0.75)


@pytest.mark.parametrize("version", [1, 2])
def test_equal_settings_and_seeds_with_other_weights_are_two_models(sweep, version):
    for flips, key in enumerate(["before", "after"], 1):
        info = {"weights": key, "training": "same"}
        sweep.add(range(flips), model_key=key, info=info, format=version)
    rows = {row["Defense"]: row["gsa"] for row in sweep.rows()}
    assert rows == {"normal (model_key=before)": 0.95, "normal (model_key=after)": 0.9}


def test_checkpoints_of_one_training_are_its_seeds(sweep):
    for seed in (0, 1):
        sweep.add(seed=seed, settings={"checkpoint": f"/models/{seed}/model.ckpt"})
    assert [(row["Defense"], row["Seeds"]) for row in sweep.rows()] == [("normal", "2")]


def test_a_result_with_a_name_of_its_own_is_no_other_ones_seed(sweep):
    for seed, name in enumerate(["first", "second"]):
        sweep.add(seed=seed, settings={"victim": {"name": name}}, info={"training": "same"})
    assert [row["Model"] for row in sweep.rows()] == ["first", "second"]


def test_checkpoints_of_unknown_training_are_never_each_others_seeds(sweep):
    for name, seed, wrong in [("a", 0, []), ("b", 1, []), ("c", 1, [0])]:  # c has b's key
        settings = {"checkpoint": f"/models/{name}/model.ckpt"}
        sweep.add(seed=seed, wrong=wrong, settings=settings, format=1)
    labels = [row["Defense"] for row in sweep.rows()]
    assert labels == [
        f"normal (checkpoint={name}/model.ckpt, seed={seed})"
        for name, seed in [("a", 0), ("b", 1), ("c", 1)]
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_one_model_is_one_row_by_its_keys_or_its_checkpoint(sweep, version):
    sweep.add([0], settings={"checkpoint": "model.ckpt"}, format=version)
    sweep.add([1], attack="pwws", format=version)
    (row,) = sweep.rows()
    assert row["Worst case"] == 0.9


def test_the_weights_say_which_runs_are_of_one_model(sweep):
    sweep.victim("mine", [0], info={"weights": "a"})
    sweep.victim("a copy of mine", [1], attack="pwws", info={"weights": "a"})
    sweep.victim("mine", [2], attack="pwws", info={"weights": "b"})  # as accurate, but retrained
    rows = [(row["Model"], row["Defense"], row["Worst case"]) for row in sweep.rows()]
    assert rows == [("mine", "run=0", 0.9), ("mine", "run=2", 0.95)]


def test_outside_victims_of_format_1_are_told_apart_by_name_and_by_their_answers(sweep):
    sweep.victim("org/first", [0], format=1)
    sweep.victim("org/first", [1], attack="pwws", format=1)
    sweep.victim("org/second", [0], format=1)
    sweep.victim("org/second", [0], wrong=[5], format=1)  # retrained in place
    rows = [(row["Model"], row["Worst case"]) for row in sweep.rows()]
    assert rows == [("org/first", 0.9), ("org/second", 0.95), ("org/second", 0.9)]


def test_runs_that_cannot_be_of_one_model_raise_a_warning(sweep):
    sweep.add(certified=[0, 1], warnings=["The outputs are random."])
    sweep.add([1], wrong=[7], attack="pwws")
    proof, accuracy, own = sweep.tables()[0].warnings
    assert "certifies 1 texts that another flips" in proof
    assert "differ in clean accuracy" in accuracy
    assert own == "Warning for cnn normal: The outputs are random."


def test_transfer_is_a_matrix_of_targets_by_sources(sweep):
    sweep.add(range(19))
    for flips, (source, target) in enumerate(
        (s, t) for s in ("cnn", "lstm") for t in ("cnn", "lstm")
    ):
        made = {
            "axes": {"model": source, "defense": "normal", "attack": "gsa"},
            "model_key": source,
        }
        sweep.add(range(flips), model=target, command="transfer", source=made | {"seed": 0})
    matrix = [
        [row[f"gsa on {s} normal"] for s in ("cnn", "lstm")] for row in sweep.rows("transfer")
    ]
    assert matrix == [[1.0, 0.9], [0.95, 0.85]]
    assert [row["gsa"] for row in sweep.rows()] == [0.05]


def test_a_transfer_keeps_the_seeds_apart(sweep):
    source = {"axes": {"model": "cnn", "attack": "gsa"}, "model_key": "first", "seed": 0}
    for seed, flips in enumerate([10, 1]):
        sweep.add(range(flips), seed=seed, command="transfer", source=source)
    rows = {row["Defense"]: row["gsa on cnn"] for row in sweep.rows("transfer")}
    assert rows == {"normal (seed=0)": 0.5, "normal (seed=1)": 0.95}


def test_training_records_give_clean_and_noisy_accuracy_and_the_training_time(sweep):
    sweep.add(wrong=[0], command="train", train_seconds=7.5)
    sweep.add(wrong=[0], command="train", settings={"random_words": 0.1}, noisy_accuracy=0.8)
    sweep.add(queries=500)
    (row,) = sweep.rows("clean")
    assert (row["Clean"], row["random_words=0.1"]) == (0.95, 0.8)
    assert sweep.rows("seconds") == [
        {"Model": "cnn", "Defense": "normal", "gsa": 2, "Training": 7.5}
    ]
    assert sweep.rows("queries")[0]["gsa"] == 25


def means(curve):
    lines = curve.panels["Under attack"].items()
    return {name: {x: share.mean for x, share in line.items()} for name, line in lines}


def test_each_swept_setting_has_a_curve_that_holds_the_others_fixed(sweep):
    sweep.add()
    for flips, (delta, k) in enumerate([(0.3, 5), (0.3, 10), (0.5, 5), (0.5, 10)]):
        sweep.add(range(flips), defense="sem", settings={"defense": {"delta": delta, "k": k}})
    by_delta, by_k = swept_curves(sweep.comparisons())
    assert (by_delta.key, by_k.key) == ("defense.delta", "defense.k")
    assert means(by_delta) == {
        "cnn sem, gsa (defense.k=5)": {0.3: 1.0, 0.5: 0.9},
        "cnn sem, gsa (defense.k=10)": {0.3: 0.95, 0.5: 0.85},
    }


def test_a_curve_may_run_along_a_setting_of_the_threat_model(sweep):
    for k in (2, 4):
        threat = {"name": "papers", "fingerprint": f"k{k}", "candidates": k}
        sweep.victim("mine", range(k), threat=threat)
    (curve,) = swept_curves(sweep.comparisons())
    assert (curve.key, means(curve)) == ("threat.candidates", {"mine, gsa": {2: 0.9, 4: 0.8}})


def test_no_curve_joins_results_on_other_texts(sweep):
    for k in (5, 10):
        data = {"name": "demo", "split": "test", "fingerprint": f"sample {k}"}
        sweep.add(defense="sem", settings={"defense": {"k": k}}, data=data)
    assert swept_curves(sweep.comparisons()) == []
