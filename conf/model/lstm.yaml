# Stacked LSTM layers, the mean over time and a linear layer.
_target_: synshield.models.lstm.WordLSTM
layers: ${recipe:3}
units: ${recipe:128}
dropout: ${recipe:0.5}  # before the linear layer
embedding_size: 300
vocabulary_size: 50000
max_words: ${dataset.max_words}
