# Prices every swap at once, and takes several a round. The quick search for transformers.
_target_: synshield.attacks.guided.Guided
rounds: 5  # how often a text's swaps are priced, at most
wide_rounds: 0  # further rounds for the texts that hold, nearest a flip first; `auto` takes 24
proposals: 6  # sets of swaps that each of those puts to the model
