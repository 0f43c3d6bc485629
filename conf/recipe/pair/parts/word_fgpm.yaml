# @package _global_
# With synonyms started close together, one gradient a batch does the work of several.
defense:
  steps: 1
  smoothing: 1
  word_dropout: 0.2
