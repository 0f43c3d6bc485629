# Word-CNN (Kim, 2014).
_target_: synshield.models.cnn.WordCNN
widths: ${recipe:[3, 4, 5]}
filters: ${recipe:128}  # of each width
dropout: ${recipe:0.5}
embedding_size: ${recipe:300}
vocabulary_size: ${recipe:50000}
max_words: ${dataset.max_words}
