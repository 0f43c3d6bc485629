# @package _global_
# Chosen for ATFL. The other losses share it, so that only the losses differ.
model:
  dropout: 0.3
optimizer:
  batch_size: 128
  lr: 3e-3
  embedding_lr: 4e-3
trainer:
  max_epochs: 4
