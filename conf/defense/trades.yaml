# TRADES with FGPM: clean cross-entropy, and clean and adversarial probabilities paired.
_target_: synshield.defenses.adversarial.TRADES
lam: 0.5  # weight of the pairing term
norm: l2  # or mse
k: null  # candidates per word in training; null is threat.candidates, and the paper takes 20
steps: ${recipe:1}  # FGPM gradients per batch, between which the swap budget is shared
smoothing: ${recipe:1}  # rounds of averaging each starting word vector with those of its synonyms
rare_count: 0  # before that, a word seen n times has its vector scaled by n / (n + rare_count)
word_dropout: ${recipe:0.2}  # share of words deleted from each training batch
