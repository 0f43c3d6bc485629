# The rules that TextFooler was published with (Jin et al., 2020). Use with attack=textfooler.
# Departs from the paper: MiniLM replaces the Universal Sentence Encoder and compares each swap
# alone with the original, and parts of speech come from a dictionary, not from a tagger.
_target_: synshield.threat.model.ThreatModel
name: jin2020
candidates: 50
max_fraction: 1.0
delta: null  # null is 0.5, and suits tables too; with vectors, 0.6 is the paper's cosine of 0.7
stop_words: []
protected: []  # your own words, never swapped out or in
filters:
  fixed_words:
    type: fixed_words
    kinds: [function_words]
  dictionary:
    type: same_part_of_speech
  similarity:
    type: sentence_similarity
    model: sentence-transformers/all-MiniLM-L6-v2
    min_cosine: 0.7
    window: 15  # words
