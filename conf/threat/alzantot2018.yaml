# The rules that GA was published with (Alzantot et al., 2018). Use with attack=ga.
# Departs from the paper: distilgpt2 replaces the One Billion Word language model, and it
# reads the original text, not the text with earlier swaps in it.
_target_: synshield.threat.model.ThreatModel
name: alzantot2018
candidates: 8
max_fraction: 0.2  # of a text's words, rounded up
delta: null  # squared distance; null is 0.5 for vectors, and a table as it is
stop_words: null  # never swapped; null is the papers' list
protected: []  # your own words, never swapped out or in
filters:
  fluency:
    type: most_fluent
    model: distilbert/distilgpt2
    keep: 4  # of each word's candidates
