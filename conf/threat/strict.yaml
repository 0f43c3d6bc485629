# Swaps that keep a text's meaning. English only.
_target_: synshield.threat.model.ThreatModel
name: strict
candidates: 8  # before the filters
max_fraction: 0.25  # of a text's words, rounded up
delta: null  # squared distance; null is 0.5 for vectors, and a table as it is
stop_words: null  # never swapped; null is the papers' list
protected: []  # your own words, never swapped out or in
filters:  # in order, cheapest first; set one to null to switch it off
  fixed_words:
    type: fixed_words
    kinds: [negations, numbers, units, dates, hedges, gendered, function_words]
  dictionary:
    type: same_word_form
    min_zipf: 3.0  # the rarest candidate: 3 is once in a million words
  surroundings:
    type: orthography
  context:
    type: fits_context
    language_model: distilbert/distilgpt2  # or a folder that holds it
    encoder: sentence-transformers/all-MiniLM-L6-v2
    min_fit: 0.85  # 0 to 1; lower keeps more swaps, and more of them change the meaning
