# @package _global_
# Long reviews of a few films are easy to memorise, so the vectors start closer and move less, and a
# teacher labels new texts spliced from the old.
model:
  widths: [4]
  filters: 128
  dropout: 0.1
  embedding_size: 128
  vocabulary_size: 28000
defense:
  kappa: 0.9
  smoothing: 40
  count_power: 1.0
  rare_count: 80
  width_penalty: 0.03
  word_dropout: 0.1
  distillation: 0.8
  splicing: 0.5
optimizer:
  batch_size: 64
  lr: 2e-3
  embedding_lr: 1e-3
  weight_decay: 0.3
trainer:
  max_epochs: 10
