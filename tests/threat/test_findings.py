import synshield


def test_entries_that_were_left_out_are_among_a_results_warnings():
    def warnings(table):
        def victim(texts):
            return [[0.2, 0.8] if "good" in text else [0.8, 0.2] for text in texts]

        result = synshield.evaluate(victim, ["good"], [1], synonyms=table, threat="papers")
        return [warning for warning in result.warnings if "not single words" in warning]

    assert warnings({"good": ["fine"]}) == []
    for _ in range(2):  # also when the table comes from memory
        assert warnings({"good": ["all right", "top_notch", "fine"]})[0].endswith(": 2.")
