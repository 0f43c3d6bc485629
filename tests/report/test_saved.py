"""Results that were saved from Python."""

import synshield

TEXTS, LABELS = ["a good film", "a bad film"] * 30, ["pos", "neg"] * 30
RULES = {"threat": "papers", "synonyms": {"good": ["fine"], "bad": ["poor"]}}
SMALL = {"model_settings": {"filters": 4, "embedding_size": 8}, "embeddings": "random"}


def test_saved_results_are_sorted_by_their_models_and_labelled(sweep):
    def save(folder, model, attack="gsa", **naming):
        result = synshield.evaluate(model, TEXTS[:6], LABELS[:6], attack=attack, **RULES)
        result.save(sweep.folder / folder, **naming)

    def trained(size, seed):
        data = TEXTS[:size], LABELS[:size]
        return synshield.train("cnn", *data, seed=seed, trainer={"max_epochs": 1}, **SMALL, **RULES)

    first = trained(40, 0)
    save("0", first)
    save("1", first, attack="pwws")
    save("2", trained(40, 1))
    save("3", trained(60, 0), name="candidate")
    assert [(row["Model"], row["Defense"], row["pwws"] is not None) for row in sweep.rows()] == [
        ("cnn", "normal (trained on 38 texts)", True),  # two seeds of one training
        ("candidate", "normal (trained on 57 texts)", False),
    ]
