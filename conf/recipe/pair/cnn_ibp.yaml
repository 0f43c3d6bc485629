# @package _global_
# Short windows and many filters, on word vectors that start close to their synonyms.
defaults:
  - _self_
  - optional cnn_ibp_on: ${dataset}  # changes for one dataset

model:
  widths: [3]
  filters: 256
  dropout: 0.3
defense:
  kappa: 0.4
  ramp: 0.3
  smoothing: 3
  width_penalty: 0.05
  word_dropout: 0.2
optimizer:
  batch_size: 256
  lr: 2e-3
  embedding_lr: 2.5e-3
trainer:
  max_epochs: 6
